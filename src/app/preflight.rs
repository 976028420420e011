//! What can be found out for free before a run spends or detaches: logins, secrets, and access for granted writes.

use std::collections::BTreeSet;

use serde::Deserialize as _;

use crate::agent;
use crate::config::Config;
use crate::forge;
use crate::formats::tickets::{Backlog, Tool};
use crate::git::remote::Remote;
use crate::job::Secrets;
use crate::pipeline::Publish;
use crate::plan::{Plan, Planned};
use crate::problem::{Code, Problem, Problems};
use crate::store::Store;

pub fn check(planned: &Planned, secrets: &Secrets, store: &Store, config: &Config) -> Result<(), Problems> {
    let (plan, needs) = (&planned.plan, planned.needs());
    let logins: BTreeSet<_> =
        planned.outline.workers.iter().map(|staff| (&staff.profile.agent, &staff.variables)).collect();
    let signed_out = logins
        .into_iter()
        .filter_map(|(name, pass_env)| agent::find(name, config).and_then(|agent| agent.check_login(pass_env)).err());
    let unset =
        needs.secrets.iter().chain(&plan.setup.secrets).filter(|name| !secrets.contains_key(*name)).map(|name| {
            Problem::error(Code::MissingSecret, format!("the secret {name} is not set"))
                .help(format!("export {name} where you launch the run"))
        });
    // Hosts have their own logins and secrets, and refuse a job for which they lack one.
    let mut problems: Problems =
        if plan.request.queue.is_some() { Vec::new() } else { signed_out.chain(unset).collect() };
    if needs.publishes.iter().any(Publish::pushes_own_branch) {
        problems.extend(push_access(plan, store).err());
    }
    if needs.publishes.iter().any(|publish| uses_forge(plan, publish)) {
        let refused = forge::connect(&plan.project, None, forge::PATIENCE).err();
        let needs_forge = |error| Problem::error(Code::NoAccess, format!("a granted write needs the forge: {error}"));
        problems.extend(refused.map(needs_forge));
    }
    problems.extend(beads_access(plan, &needs.publishes).err());
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

/// Only Beads' own program can close its issues.
fn beads_access(plan: &Plan, publishes: &[Publish]) -> Result<(), Problem> {
    let is_beads = |name: &String| {
        let data = plan.units.values().filter_map(|unit| unit.resources.as_ref()?.data.get(name));
        data.filter_map(|value| Backlog::deserialize(value).ok()).any(|backlog| backlog.tool == Some(Tool::Beads))
    };
    let closes = |publish: &Publish| matches!(publish, Publish::Close(it) if it.data.as_ref().is_some_and(is_beads));
    match forge::beads::program() {
        Err(error) if publishes.iter().any(closes) => {
            let problem = Problem::error(Code::NoAccess, format!("closing tickets is granted, but {error}"));
            Err(problem.help("install Beads, or leave the grant out"))
        }
        _ => Ok(()),
    }
}

fn push_access(plan: &Plan, store: &Store) -> Result<(), Problem> {
    let (Some(remote), Some(base)) = (plan.push_remote(), &plan.base) else {
        let problem = Problem::error(Code::NoAccess, "pushing is granted, but the repository has no remote");
        return Err(problem.help("add one with `git remote add origin URL`"));
    };
    Remote { repo: &store.objects(), checkout: &plan.project, name: remote }.check_access(base).map_err(|error| {
        Problem::error(Code::NoAccess, format!("pushing is granted, but {remote} does not let you push: {error}"))
            .help("mend the remote or its credentials so that git needs no prompt, or leave the grant out")
    })
}

fn uses_forge(plan: &Plan, publish: &Publish) -> bool {
    let is_local = |name: &String| {
        let data = plan.units.values().filter_map(|unit| unit.resources.as_ref()?.data.get(name));
        data.filter_map(|value| Backlog::deserialize(value).ok()).all(|backlog| backlog.local)
    };
    match publish {
        Publish::Push(push) => push.pr.is_some(),
        Publish::Pr(_) | Publish::Update(_) | Publish::Reply(_) => true,
        Publish::Comment(remark) | Publish::Close(remark) => !remark.data.as_ref().is_some_and(is_local),
    }
}
