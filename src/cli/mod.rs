//! The command line: arguments and dispatch. Each command's file reads its arguments, calls `app` and shows the result.

mod cancel;
mod clean;
mod decide;
mod detach;
mod doctor;
mod drive;
mod eject;
mod exit;
mod help;
mod host;
mod init;
mod inspect;
mod launch;
mod list;
mod logs;
mod output;
mod plan;
mod project;
mod prompt;
mod resume;
mod review;
mod signals;
mod steer;
mod test;
mod tickets;
mod ui;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory as _, Parser, Subcommand};

use self::exit::{Exit, Failure};
use crate::problem::{Code, Problem};

/// Runs YAML pipelines of coding agents: review a plan in the evening, find verified branches in the morning.
#[derive(Debug, Parser)]
#[command(name = "runner", version, after_help = help::overview(), mut_subcommands = help::with_examples)]
struct Cli {
    /// Print one JSON object on standard output
    #[arg(long, global = true, display_order = 900)]
    json: bool,

    /// Run as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 901)]
    folder: Option<std::path::PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Write a pipeline for this project, with its own commands
    Init(init::InitArgs),
    /// Replace a pipeline that extends another with a full copy, to change freely
    Eject(eject::EjectArgs),
    /// List the pipelines that can be started, with their inputs
    List,
    /// Check git, the agents, gh and the sandbox, without calling a model
    Doctor,
    /// Find every mistake in pipelines, without running anything
    Validate(validate::ValidateArgs),
    /// Show what a pipeline would do, and the command that launches exactly that
    Plan(plan::ShowArgs),
    /// Show how the tickets of a folder or a parent issue are read
    Tickets(tickets::TicketsArgs),
    /// Start a run of the plan that you reviewed
    Launch(launch::LaunchArgs),
    /// Go on with a run that is parked, was interrupted or could not run a step
    Resume(resume::ResumeArgs),
    /// Approve a gate, so that the run can go on, or give a sign-off
    Approve(decide::DecideArgs),
    /// Reject a gate. In a loop, the next round gets your note
    Reject(decide::DecideArgs),
    /// Ask the implementer for a change, and have it checked and reviewed again
    Revise(review::ChangeArgs),
    /// Take a branch as it stands, with your commits, in place of the reviewer's verdict
    Accept(review::ChangeArgs),
    /// Move a run's work to a newer base, and check it again
    Rebase(review::RebaseArgs),
    /// Stop one item and those that need it, and let the others go on
    Skip(steer::SkipArgs),
    /// Get a message to a running worker
    Tell(steer::TellArgs),
    /// Stop a run and keep its work
    Cancel(cancel::CancelArgs),
    /// Show where a run stands and what it needs
    Status(inspect::StatusArgs),
    /// List this project's runs, newest first
    Runs {
        /// List the runs of every project on this machine
        #[arg(long, short)]
        all: bool,
    },
    /// Watch, review and steer this project's runs in a browser
    Ui(ui::UiArgs),
    /// Show what a run's commands and agents printed
    Logs(logs::LogsArgs),
    /// Print a run's report
    Report(inspect::ReportArgs),
    /// Remove idle worktrees and merged branches, and say why the rest stays
    Clean(clean::CleanArgs),
    /// Print the JSON Schema of pipelines, for editors
    Schema(validate::SchemaArgs),
    /// Test pipelines with scenarios, in which scripts take the place of agents
    Test(test::TestArgs),
    /// Watch a pipeline work in a scratch repository, with no agent, key or setting
    Demo(test::DemoArgs),
    /// Serve jobs from a Temporal queue, as one host of a fleet
    Host(host::HostArgs),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ScriptedWorker { book: std::path::PathBuf },
}

/// Runs the command that the process was started with, and gives its exit code.
pub fn main() -> ExitCode {
    let served = crate::process::serve_if_asked().or_else(crate::git::driver::serve_if_asked);
    if let Some(code) = served.or_else(crate::test_runners::relay::serve_if_asked) {
        return code;
    }
    let Cli { json, folder, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") => {
            let message = error.to_string();
            return Failure::from(Problem::error(Code::Usage, message.trim().trim_start_matches("error: ")))
                .show(true)
                .into();
        }
        Err(error) => error.exit(),
    };
    project::enter(folder.as_deref())
        .and_then(|()| dispatch(command, json))
        .unwrap_or_else(|failure| failure.show(json))
        .into()
}

fn dispatch(command: Command, json: bool) -> Result<Exit, Failure> {
    match command {
        Command::Init(args) => init::init(args, json),
        Command::Eject(args) => eject::eject(&args, json),
        Command::List => list::list(json),
        Command::Doctor => doctor::doctor(json),
        Command::Completions { shell } => completions(shell),
        Command::Validate(args) => validate::validate(&args, json),
        Command::Plan(args) => plan::plan(args, json),
        Command::Tickets(args) => tickets::tickets(args, json),
        Command::Schema(args) => validate::schema(&args),
        Command::Launch(args) => launch::launch(args, json),
        Command::Resume(args) => resume::resume(args, json),
        Command::Approve(args) => decide::decide(args, true, json),
        Command::Reject(args) => decide::decide(args, false, json),
        Command::Revise(args) => review::revise(&args, json),
        Command::Accept(args) => review::accept(&args, json),
        Command::Rebase(args) => review::rebase(&args, json),
        Command::Skip(args) => steer::skip(&args, json),
        Command::Tell(args) => steer::tell(&args, json),
        Command::Cancel(args) => cancel::cancel(&args, json),
        Command::Host(args) => host::host(args),
        Command::Status(args) => inspect::status(args, json),
        Command::Clean(args) => clean::clean(args, json),
        Command::Runs { all } => inspect::runs(all, json),
        Command::Ui(args) => ui::ui(&args, json),
        Command::Logs(args) => logs::logs(args, json),
        Command::Report(args) => inspect::report(args, json),
        Command::Test(args) => test::test(args, json),
        Command::Demo(args) => test::demo(args, json),
        Command::ScriptedWorker { book } => test::scripted_worker(&book),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "runner", &mut script);
    output::text(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Succeeded)
}
