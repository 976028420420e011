//! `runner host`. In a build without the feature `temporal`, it says how to get it.

use std::num::NonZeroUsize;

use clap::Args;

use super::exit::{Exit, Failure};

/// The task queue that is used unless another is named.
pub const QUEUE: &str = "runner";

#[derive(Debug, Args)]
pub struct HostArgs {
    /// The most jobs at once
    #[arg(long, short, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
    /// The task queue to serve
    #[arg(long, value_name = "NAME", default_value = QUEUE)]
    queue: String,
    /// What reports call this host [default: the machine's name]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

#[cfg(feature = "temporal")]
pub fn host(args: HostArgs) -> Result<Exit, Failure> {
    use crate::config::Config;
    use crate::fleet::{self, HostSettings};
    use crate::problem::{Code, Problem};
    use crate::store::state_home;

    let config = Config::load()?;
    if config.host.repositories.is_empty() {
        let file = Config::path().unwrap_or_default();
        let help = format!("list them in {}, as `host: {{repositories: [{{url: URL}}]}}`", file.display());
        return Err(Problem::error(Code::Config, "this host is allowed no repositories").help(help).into());
    }
    let name = args.name.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
    let greeting = format!("{name} serves the queue `{}`, {} jobs at once.", args.queue, args.jobs);
    let settings = HostSettings { name, queue: args.queue, jobs: args.jobs.get(), config, state_home: state_home()? };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let _inside = runtime.enter();
    let stop = super::signals::listen()?;
    let _awake = crate::process::stay_awake();
    let serving = fleet::serve(settings, stop.graceful, || eprintln!("{greeting}"));
    // Whatever still runs is ended by its supervisor once this process is gone.
    match runtime.block_on(stop.immediate.run_until_cancelled(serving)) {
        Some(served) => served.map(|()| Exit::Succeeded).map_err(Failure::broken),
        None => Ok(Exit::Interrupted),
    }
}

#[cfg(not(feature = "temporal"))]
pub fn host(_: HostArgs) -> Result<Exit, Failure> {
    Ok(crate::app::require_fleet_support().map(|()| Exit::Succeeded)?)
}
