//! `resume`: takes a run over again, with whatever a person has to say about it.

use std::ffi::OsString;

use clap::Args;
use jiff::Timestamp;

use super::exit::{Exit, Failure};
use super::own::{self, Owned, RunOptions};
use super::{detach, inspect, steer};
use crate::config::Config;
use crate::engine::{Steering, find_step};
use crate::ids::StepPath;
use crate::journal::{Caps, Decision};
use crate::pipeline::Span;
use crate::plan;
use crate::problem::Problem;
use crate::report::printable;
use crate::store::{RunFolder, Store, write_private};

#[derive(Debug, Default, Args)]
pub struct ResumeArgs {
    /// The run's id, or its start or end [default: the latest run]
    run: Option<String>,
    /// Run this step again, with all the steps inside it
    #[arg(long, value_name = "PATH")]
    redo: Vec<String>,
    /// Say that this interrupted step did its work
    #[arg(long, value_name = "PATH")]
    done: Vec<String>,
    /// A note for the steps of --redo and --done. A worker is told it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Give more grants
    #[arg(long, value_name = "GRANTS", value_delimiter = ',')]
    allow: Vec<String>,
    /// Set a cap anew: usd=40, tokens=5000000, time=12h or agent_calls=2000
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = cap)]
    budget: Vec<Cap>,
    /// Adopt the pipeline, prompts and data as they are now, and keep the steps that did not change
    #[arg(long)]
    replan: bool,
    #[command(flatten)]
    options: RunOptions,
    /// Leave the terminal's session first
    #[arg(long, hide = true)]
    new_session: bool,
}

#[derive(Debug, Clone, Copy)]
enum Cap {
    Usd(f64),
    Tokens(u64),
    Time(Span),
    AgentCalls(u64),
}

fn cap(text: &str) -> Result<Cap, String> {
    let count = |value: &str| value.parse().map_err(|_| format!("`{value}` is not a whole number"));
    match text.split_once('=') {
        Some(("usd", value)) => {
            let dollars = value.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0);
            dollars.map(Cap::Usd).ok_or_else(|| format!("`{value}` is not an amount of dollars"))
        }
        Some(("tokens", value)) => count(value).map(Cap::Tokens),
        Some(("time", value)) => value.to_owned().try_into().map(Cap::Time),
        Some(("agent_calls", value)) => count(value).map(Cap::AgentCalls),
        _ => Err("write usd=…, tokens=…, time=… or agent_calls=…".to_owned()),
    }
}

pub fn resume(args: ResumeArgs, json: bool) -> Result<Exit, Failure> {
    if args.new_session {
        rustix::process::setsid().map_err(std::io::Error::from)?;
    }
    args.options.check_output(json)?;
    let store = inspect::store()?;
    let folder = store.run(args.run.as_deref())?;
    if args.replan || !(args.allow.is_empty() && args.done.is_empty() && args.budget.is_empty()) {
        steer::refuse_steps(&folder)?;
    }
    take_over(store, folder, args, json)
}

/// Resumes with nothing more to say.
pub fn go_on(store: Store, folder: RunFolder, options: &RunOptions, json: bool) -> Result<Exit, Failure> {
    take_over(store, folder, ResumeArgs { options: options.clone(), ..ResumeArgs::default() }, json)
}

fn take_over(store: Store, folder: RunFolder, args: ResumeArgs, json: bool) -> Result<Exit, Failure> {
    let ownership = own::take(&folder)?;
    let mut owned = Owned::open(store, folder, ownership)?;
    let mut caps = owned.journal.1.header.caps;
    if args.replan {
        caps = replan(&mut owned, caps)?;
    }
    if !owned.plan.project.is_dir() {
        let gone = format!("{}, where the run was launched, is gone", owned.plan.project.display());
        return Err(Problem::error("plan-changed", gone).help("to go on from this checkout, add --replan").into());
    }
    args.options.check_until(&owned.plan)?;
    owned.plan.check_grants(&args.allow.iter().cloned().collect())?;
    let steering = steering(&owned, &args, caps)?;
    owned.folder_lock = own::lock_folder(&owned.store, &owned.plan)?;
    if args.options.detach {
        return detach::hand_over(owned, args.for_detached(), json);
    }
    own::carry_out(owned, Some(steering), &args.options, json)
}

/// Plans the run's request again, says what changed, and gives the caps that hold from here on.
fn replan(owned: &mut Owned, caps: Caps) -> Result<Caps, Failure> {
    let old = &owned.plan;
    let new = plan::make_again(old, &old.request, &owned.store, &Config::load()?)?.plan;
    if new.workspace != old.workspace {
        return Err(Problem::error("plan-changed", "a run cannot change its `workspace`")
            .help("launch a new run")
            .into());
    }
    let changes = plan::changes(old, &new);
    let listed: String = changes.iter().map(|change| format!("\n  {}", printable(change))).collect();
    eprintln!(
        "The plan is now {:.12}.{}",
        new.fingerprint,
        if changes.is_empty() { " Nothing has changed." } else { &listed }
    );
    write_private(&owned.folder.plan(&new.fingerprint), &new.to_bytes())?;
    let caps = if new.caps == old.caps { caps } else { new.caps };
    owned.plan = new;
    Ok(caps)
}

fn steering(owned: &Owned, args: &ResumeArgs, mut caps: Caps) -> Result<Steering, Problem> {
    let state = &owned.journal.1;
    for cap in &args.budget {
        match *cap {
            Cap::Usd(usd) => caps.usd = Some(usd),
            Cap::Tokens(tokens) => caps.tokens = Some(tokens),
            Cap::Time(time) => caps.time = Some(time.0),
            Cap::AgentCalls(calls) => caps.agent_calls = calls,
        }
    }
    let interrupted =
        state.steps.iter().filter(|(_, step)| step.in_flight && step.start.reconcile).map(|(path, _)| path);
    let done = args.done.iter().map(|name| find_step(name, interrupted.clone(), "indeterminate step"));
    let redo = args.redo.iter().map(|name| find_step(name, state.steps.keys(), "step"));
    let (done, redo): (Vec<StepPath>, Vec<StepPath>) =
        (done.collect::<Result<_, _>>()?, redo.collect::<Result<_, _>>()?);
    if let Some(both) = done.iter().find(|path| redo.iter().any(|again| path.is_within(again))) {
        return Err(Problem::error("usage", format!("{both} cannot be both done and done again")));
    }
    if args.note.is_some() && done.is_empty() && redo.is_empty() {
        let problem = Problem::error("usage", "--note belongs to a step of --redo or --done");
        return Err(problem.help("to answer a gate, use `runner approve RUN GATE --note TEXT`"));
    }
    let word = Decision {
        approved: true,
        note: args.note.clone(),
        choice: None,
        by: steer::person(&owned.store),
        made: Timestamp::now(),
        commit: None,
    };
    Ok(Steering {
        grants: state.header.grants.iter().chain(&args.allow).cloned().collect(),
        caps,
        redo,
        done,
        word,
        remarks: updated_agents(&owned.plan)
            .chain(moved_remote(owned))
            .filter(|text| !state.notes.contains(text))
            .collect(),
    })
}

/// Agents update themselves, which must not strand a parked run. The report says that it happened, once.
fn updated_agents(plan: &plan::Plan) -> impl Iterator<Item = String> {
    let config = Config::load().unwrap_or_default();
    plan.agents.iter().filter_map(move |(name, planned)| {
        let version = crate::agent::find(name, &config).ok()?.version().ok().filter(|now| *now != planned.version)?;
        Some(format!(
            "The agent {name} was {:.40} in the plan, and {version:.40} when the run was resumed.",
            planned.version
        ))
    })
}

/// Mending a remote's address is how a refused push is put right, so that too is only noted.
fn moved_remote(owned: &Owned) -> Option<String> {
    let planned = owned.plan.remote.as_ref()?;
    let now = plan::remote_url(&owned.plan.project, &planned.name).ok().filter(|now| *now != planned.url)?;
    Some(format!("The remote {} was {} in the plan, and {now} when the run was resumed.", planned.name, planned.url))
}

impl ResumeArgs {
    /// The same arguments, for the process that takes over in the background.
    fn for_detached(&self) -> Vec<OsString> {
        let caps = self.budget.iter().map(|cap| match cap {
            Cap::Usd(usd) => format!("usd={usd}"),
            Cap::Tokens(tokens) => format!("tokens={tokens}"),
            Cap::Time(time) => format!("time={time}"),
            Cap::AgentCalls(calls) => format!("agent_calls={calls}"),
        });
        let (caps, note) = (caps.collect::<Vec<_>>(), Vec::from_iter(self.note.clone()));
        let flags =
            [("redo", &self.redo), ("done", &self.done), ("note", &note), ("allow", &self.allow), ("budget", &caps)];
        let flags =
            flags.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")));
        flags
            .chain(self.replan.then(|| "--replan".to_owned()))
            .map(OsString::from)
            .chain(self.options.for_detached())
            .collect()
    }
}
