//! Finds the agents that a plan can start, and says what each cannot promise.

use std::collections::BTreeMap;

use super::{Agent, Folder, Outline, Plan, all_clear};
use crate::agent;
use crate::config::Config;
use crate::formats::Files as _;
use crate::pipeline::Workspace;
use crate::problem::{Code, Problem, Problems};
use crate::store::Store;

/// Pins each agent of the outline's workers, and adds its limits and billing to them.
pub(super) fn find(
    plan: &Plan,
    store: &Store,
    outline: &mut Outline,
    config: &Config,
    warnings: &mut Problems,
) -> Result<BTreeMap<String, Agent>, Problems> {
    let (mut found, mut pinned, mut problems) = (BTreeMap::new(), BTreeMap::<_, Agent>::new(), Problems::new());
    let profiles: Vec<_> = outline.workers.iter().map(|staff| staff.profile.clone()).collect();
    for staff in &mut outline.workers {
        let worker = &staff.profile;
        // A worker that stands in for another gets that one's servers.
        let relieved = profiles.iter().filter(|other| other.fallback.contains(&staff.name));
        let mcp: Vec<_> = relieved.chain([worker]).flat_map(|profile| profile.mcp.clone()).collect();
        let agent = found.entry(worker.agent.clone()).or_insert_with(|| {
            let (agent, pin) =
                pin(plan, store, &worker.agent, config, warnings).map_err(|why| problems.push(why)).ok()?;
            pinned.insert(worker.agent.clone(), pin);
            Some(agent)
        });
        let Some(agent) = agent else { continue };
        staff.unenforced = agent.unenforced(worker.access, &worker.commands, worker.web, staff.effort);
        staff.billing = agent.billing(&staff.variables);
        let wanted = agent::Wanted {
            access: worker.access,
            pass_env: &staff.variables,
            skills: worker.skills.as_deref(),
            mcp: &mcp,
        };
        match agent.setup(wanted, &plan.project) {
            Ok(setup) => staff.setup = setup,
            Err(why) => {
                let problem = agent.bad_settings(why);
                if problems.iter().all(|known| known.message != problem.message) {
                    problems.push(problem);
                }
            }
        }
        for skill in &staff.setup.missing_skills {
            let message =
                format!("the worker `{}` lists the skill `{skill}`, which {} does not have", staff.name, worker.agent);
            warnings.push(Problem::warning(Code::AgentSettings, message));
        }
        pinned.get_mut(&worker.agent).into_iter().for_each(|pin| pin.setup.extend(staff.setup.digests.clone()));
    }
    all_clear(problems)?;
    Ok(pinned)
}

fn pin(
    plan: &Plan,
    store: &Store,
    name: &str,
    config: &Config,
    warnings: &mut Problems,
) -> Result<(agent::Agent, Agent), Problem> {
    let agent = agent::find(name, config)?;
    let list =
        |folder: &str| match plan.base.as_ref().filter(|_| plan.workspace == Workspace::Worktree && !folder.is_empty())
        {
            Some(base) => store.objects().folder(base, folder).ok().flatten().unwrap_or_default(),
            None => Folder(&plan.project).list(folder).unwrap_or_default(),
        };
    let version = agent.version()?;
    agent.check_project(&version, list).map_err(|why| Problem::error(Code::AgentSettings, why))?;
    if plan.caps.usd.is_some() && !agent.reports_cost() {
        let caps = &plan.caps;
        if caps.tokens.is_none() && caps.time.is_none() && plan.root().pipeline.budget.agent_calls.is_none() {
            return Err(Problem::error(Code::Uncapped, format!("`usd` is the only cap, but `{name}` reports no cost"))
                .help("add `time` or `agent_calls` to the `budget`, or `tokens` if it reports those"));
        }
        warnings.push(Problem::warning(
            Code::Uncapped,
            format!("`{name}` reports no cost, so `usd` does not cap its calls"),
        ));
    }
    let pin =
        Agent { program: agent.program().into(), version, settings: agent.settings_digest(), setup: BTreeMap::new() };
    Ok((agent, pin))
}

pub(super) fn none_installed() -> Problem {
    Problem::error(Code::NoAgent, "no coding agent is installed").help(format!(
        "install one of {} (`npm install -g @anthropic-ai/claude-code`), or name your own in runner/config.yaml",
        agent::BUILT_IN.join(", ")
    ))
}
