//! Chooses where a run's jobs are executed: on this machine, or on a fleet of hosts.

use super::Error;
use crate::config::Config;
use crate::executor::{Local, Settings};
use crate::job::{Executor, Secrets};
use crate::plan::Plan;
use crate::problem::{Code, Problem};
use crate::store::{RunFolder, Store, state_home};

pub(super) fn for_plan(
    plan: &Plan,
    store: &Store,
    folder: &RunFolder,
    secrets: &Secrets,
) -> Result<Box<dyn Executor>, Error> {
    let local = Local::new(Settings {
        project: plan.project.clone(),
        repo: store.repo.clone(),
        state_home: state_home()?,
        worktrees: store.worktrees(),
        runs: store.folder.join("runs"),
        config: Config::load()?,
        secrets: secrets.clone(),
    })?;
    match plan.request.queue.clone().zip(plan.remote_address()) {
        Some((queue, remote)) => on_fleet(local, store, folder, queue, remote),
        None => Ok(Box::new(local)),
    }
}

/// Refuses in a build without the feature `temporal`, and says how to get it.
pub fn require_fleet_support() -> Result<(), Problem> {
    if cfg!(feature = "temporal") { Ok(()) } else { Err(no_fleet_support()) }
}

fn no_fleet_support() -> Problem {
    Problem::error(Code::Usage, "this runner was built without Temporal")
        .help("install it again with the feature: `cargo install --locked --path . --features temporal`")
}

#[cfg(feature = "temporal")]
fn on_fleet(
    local: Local,
    store: &Store,
    folder: &RunFolder,
    queue: String,
    remote: String,
) -> Result<Box<dyn Executor>, Error> {
    Ok(Box::new(crate::fleet::Fleet::new(local, store.objects(), remote, queue, folder.path.clone())))
}

#[cfg(not(feature = "temporal"))]
fn on_fleet(_: Local, _: &Store, _: &RunFolder, _: String, _: String) -> Result<Box<dyn Executor>, Error> {
    Err(no_fleet_support().into())
}

#[cfg(feature = "temporal")]
pub(super) fn check_fleet_server() -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(crate::fleet::connect()).map_err(|why| Problem::error(Code::NoAccess, why))?;
    Ok(())
}

#[cfg(not(feature = "temporal"))]
pub(super) fn check_fleet_server() -> Result<(), Error> {
    Err(no_fleet_support().into())
}
