//! `resume`: takes a run over again, with whatever a person has to say about it.

use clap::Args;

use super::drive::{self, RunOptions};
use super::exit::{Exit, Failure};
use super::{detach, project};
use crate::app::{Replanned, ResumeRequest};
use crate::journal::Cap;
use crate::pipeline::Span;
use crate::report::printable;

#[derive(Debug, Args)]
pub struct ResumeArgs {
    /// The run's id, or a prefix or suffix of it [default: the latest run]
    run: Option<String>,
    /// Run this step again, with all the steps inside it
    #[arg(long, value_name = "PATH")]
    redo: Vec<String>,
    /// Say that this interrupted step did its work
    #[arg(long, value_name = "PATH")]
    done: Vec<String>,
    /// A note for the steps of --redo and --done. Their workers get it in their prompts
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Give more grants
    #[arg(long, value_name = "GRANTS", value_delimiter = ',')]
    allow: Vec<String>,
    /// Change a limit of the budget: usd=40, tokens=5000000, time=12h or agent_calls=2000
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = cap)]
    budget: Vec<Cap>,
    /// Use the pipeline, prompts and data as they are now, and keep the steps that did not change
    #[arg(long)]
    replan: bool,
    #[command(flatten)]
    options: RunOptions,
    /// Leave the terminal's session first
    #[arg(long, hide = true)]
    new_session: bool,
}

fn cap(text: &str) -> Result<Cap, String> {
    let count = |value: &str| value.parse().map_err(|_| format!("`{value}` is not a whole number"));
    match text.split_once('=') {
        Some(("usd", value)) => {
            let dollars = value.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0);
            dollars.map(Cap::Usd).ok_or_else(|| format!("`{value}` is not an amount of dollars"))
        }
        Some(("tokens", value)) => count(value).map(Cap::Tokens),
        Some(("time", value)) => Span::try_from(value.to_owned()).map(|span| Cap::Time(span.0)),
        Some(("agent_calls", value)) => count(value).map(Cap::AgentCalls),
        _ => Err("write usd=…, tokens=…, time=… or agent_calls=…".to_owned()),
    }
}

pub fn resume(args: ResumeArgs, json: bool) -> Result<Exit, Failure> {
    if args.new_session {
        rustix::process::setsid().map_err(std::io::Error::from)?;
    }
    args.options.check_output(json)?;
    let ResumeArgs { run, redo, done, note, allow, budget, replan, options, new_session: _ } = args;
    let request = ResumeRequest { redo, done, note, allow, budget, replan };
    let project = project::current()?;
    let resumed = project.resume(project.find_run(run.as_deref())?, &request)?;
    options.for_app().check(resumed.session.plan())?;
    if let Some(replanned) = &resumed.replanned {
        eprintln!("{}", describe(replanned));
    }
    if options.detach {
        let arguments = [to_arguments(&request), options.to_arguments()].concat();
        return detach::hand_over(resumed.session, arguments, json);
    }
    drive::in_foreground(&project, resumed.session, &options, json)
}

fn describe(Replanned { fingerprint, changes }: &Replanned) -> String {
    let listed: String = changes.iter().map(|change| format!("\n  {}", printable(change))).collect();
    let changes = if changes.is_empty() { " Nothing has changed." } else { &listed };
    format!("The plan is now {fingerprint:.12}.{changes}")
}

/// The same request as arguments, for the process that takes over in the background.
pub fn to_arguments(request: &ResumeRequest) -> Vec<String> {
    let ResumeRequest { redo, done, note, allow, budget, replan } = request;
    let mut arguments = Vec::new();
    arguments.extend(redo.iter().map(|step| format!("--redo={step}")));
    arguments.extend(done.iter().map(|step| format!("--done={step}")));
    arguments.extend(note.iter().map(|note| format!("--note={note}")));
    arguments.extend(allow.iter().map(|grant| format!("--allow={grant}")));
    arguments.extend(budget.iter().map(|cap| format!("--budget={cap}")));
    arguments.extend(replan.then(|| "--replan".to_owned()));
    arguments
}
