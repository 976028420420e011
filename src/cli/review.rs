//! `revise`, `accept` and `rebase`: each goes on with the run, and prints what `resume` prints.

use clap::Args;

use super::drive::{self, RunOptions};
use super::exit::{Exit, Failure};
use super::{detach, project};
use crate::app::{self, Project, Resumed};
use crate::store::RunFolder;

#[derive(Debug, Args)]
pub struct ChangeArgs {
    /// The run's id, a prefix or suffix of it, or `latest`
    run: String,
    /// The item's key, such as a ticket's number. Leave it out for a run with one change
    item: Option<String>,
    /// What should change, or why you accept the work
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: String,
    #[command(flatten)]
    going_on: GoingOn,
}

#[derive(Debug, Args)]
pub struct RebaseArgs {
    /// The run's id, or a prefix or suffix of it [default: the latest run]
    run: Option<String>,
    /// The new base [default: the head of the branch that the run started from]
    #[arg(long, value_name = "REVISION")]
    onto: Option<String>,
    #[command(flatten)]
    going_on: GoingOn,
}

#[derive(Debug, Args)]
struct GoingOn {
    #[command(flatten)]
    options: RunOptions,
    /// Leave the terminal's session first
    #[arg(long, hide = true)]
    new_session: bool,
}

pub fn revise(args: &ChangeArgs, json: bool) -> Result<Exit, Failure> {
    let request = |project: &Project, run| project.revise(run, args.item.as_deref(), &args.note);
    args.going_on.with(Some(&args.run), request, ("revise", args.to_arguments()), json)
}

pub fn accept(args: &ChangeArgs, json: bool) -> Result<Exit, Failure> {
    let request = |project: &Project, run| project.accept(run, args.item.as_deref(), &args.note);
    args.going_on.with(Some(&args.run), request, ("accept", args.to_arguments()), json)
}

pub fn rebase(args: &RebaseArgs, json: bool) -> Result<Exit, Failure> {
    let request = |project: &Project, run| project.rebase(run, args.onto.as_deref());
    let arguments = args.onto.iter().map(|onto| format!("--onto={onto}")).collect();
    args.going_on.with(args.run.as_deref(), request, ("rebase", arguments), json)
}

impl ChangeArgs {
    fn to_arguments(&self) -> Vec<String> {
        [format!("--note={}", self.note), "--".to_owned()].into_iter().chain(self.item.clone()).collect()
    }
}

impl GoingOn {
    /// Makes the request and drives the run. `command` and `arguments` make the same request in the background.
    fn with(
        &self,
        run: Option<&str>,
        request: impl FnOnce(&Project, RunFolder) -> Result<Resumed, app::Error>,
        (command, arguments): (&str, Vec<String>),
        json: bool,
    ) -> Result<Exit, Failure> {
        if self.new_session {
            rustix::process::setsid().map_err(std::io::Error::from)?;
        }
        self.options.check_output(json)?;
        let project = project::current()?;
        let session = request(&project, project.find_run(run)?)?.session;
        self.options.for_app().check(session.plan())?;
        if self.options.detach {
            return detach::hand_over_to(command, session, [self.options.to_arguments(), arguments].concat(), json);
        }
        drive::in_foreground(&project, session, &self.options, json)
    }
}
