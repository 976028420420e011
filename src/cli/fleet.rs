//! `runner host`, and the choice of executor. Without the feature `temporal`, both say how to get it.

use std::num::NonZeroUsize;

use clap::Args;

pub use self::feature::{check_server, executor, host, require};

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
mod feature {
    use super::HostArgs;
    use crate::cli::exit::{Exit, Failure};
    use crate::cli::own::stop_on_signals;
    use crate::config::Config;
    use crate::executor::Local;
    use crate::fleet::{self, Fleet, HostSettings};
    use crate::job::Executor;
    use crate::plan::Plan;
    use crate::problem::Problem;
    use crate::store::{RunFolder, Store, state_home};

    pub fn require() -> Result<(), Problem> {
        Ok(())
    }

    /// What runs the plan's jobs.
    pub fn executor(
        plan: &Plan,
        store: &Store,
        folder: &RunFolder,
        local: Local,
    ) -> Result<Box<dyn Executor>, Problem> {
        Ok(match plan.request.queue.clone().zip(plan.remote_address()) {
            Some((queue, url)) => Box::new(Fleet::new(local, store.objects(), url, queue, folder.path.clone())),
            None => Box::new(local),
        })
    }

    /// Fails unless the server answers.
    pub fn check_server() -> Result<(), Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(fleet::connect()).map(drop).map_err(|why| Problem::error("no-access", why))?)
    }

    pub fn host(args: HostArgs) -> Result<Exit, Failure> {
        let config = Config::load()?;
        if config.host.repositories.is_empty() {
            let file = Config::path().unwrap_or_default();
            let help = format!("list them in {}, as `host: {{repositories: [{{url: URL}}]}}`", file.display());
            return Err(Problem::error("config", "this host is allowed no repositories").help(help).into());
        }
        let name = args.name.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
        let greeting = format!("{name} serves the queue `{}`, {} jobs at once.", args.queue, args.jobs);
        let settings =
            HostSettings { name, queue: args.queue, jobs: args.jobs.get(), config, state_home: state_home()? };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let _inside = runtime.enter();
        let (drain, abort) = stop_on_signals()?;
        let _awake = crate::process::stay_awake();
        // Whatever still runs is ended by its supervisor once this process is gone.
        match runtime.block_on(abort.run_until_cancelled(fleet::serve(settings, drain, || eprintln!("{greeting}")))) {
            Some(served) => served.map(|()| Exit::Succeeded).map_err(Failure::broken),
            None => Ok(Exit::Interrupted),
        }
    }
}

#[cfg(not(feature = "temporal"))]
mod feature {
    use super::HostArgs;
    use crate::cli::exit::{Exit, Failure};
    use crate::executor::Local;
    use crate::job::Executor;
    use crate::plan::Plan;
    use crate::problem::Problem;
    use crate::store::{RunFolder, Store};

    pub fn require() -> Result<(), Problem> {
        Err(Problem::error("usage", "this runner was built without Temporal")
            .help("install it again with the feature: `cargo install --locked --path . --features temporal`"))
    }

    pub fn executor(plan: &Plan, _: &Store, _: &RunFolder, local: Local) -> Result<Box<dyn Executor>, Problem> {
        plan.request.queue.as_ref().map_or(Ok(()), |_| require()).map(|()| Box::new(local) as _)
    }

    pub fn check_server() -> Result<(), Failure> {
        Ok(require()?)
    }

    pub fn host(_: HostArgs) -> Result<Exit, Failure> {
        Ok(require().map(|()| Exit::Succeeded)?)
    }
}
