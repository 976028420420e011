//! `skip` and `tell`.

use clap::Args;
use serde_json::json;

use super::drive::{self, RunOptions};
use super::exit::{Exit, Failure};
use super::{output, project};
use crate::app::{Delivered, ResumeRequest};
use crate::ids::RunId;
use crate::report::{command_line, printable};

#[derive(Debug, Args)]
pub struct SkipArgs {
    /// The run's id, a prefix or suffix of it, or `latest`
    run: String,
    /// The item's key, such as a ticket's number
    item: String,
    /// Your reason, for the report
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// If the run has stopped, go on with it at once
    #[arg(long)]
    resume: bool,
}

#[derive(Debug, Args)]
#[command(override_usage = "runner tell [OPTIONS] <RUN> [ITEM] <TEXT>")]
pub struct TellArgs {
    /// The run's id, a prefix or suffix of it, or `latest`
    run: String,
    /// The item's key. Leave it out if only one worker is running
    #[arg(value_name = "ITEM")]
    item_or_text: String,
    /// The message
    text: Option<String>,
}

pub fn skip(args: &SkipArgs, json: bool) -> Result<Exit, Failure> {
    let project = project::current()?;
    let run = project.find_run(Some(&args.run))?;
    let delivered = project.skip(&run, &args.item, args.note.as_deref())?;
    if args.resume && !delivered.run_is_live {
        let session = project.resume(run, &ResumeRequest::default())?.session;
        return drive::in_foreground(&project, session, &RunOptions::default(), json);
    }
    show(&run.id, &delivered, "is skipped, with the items that need it. Its edits are kept.", json)
}

pub fn tell(args: &TellArgs, json: bool) -> Result<Exit, Failure> {
    let (item, text) = match &args.text {
        Some(text) => (Some(args.item_or_text.as_str()), text),
        None => (None, &args.item_or_text),
    };
    let project = project::current()?;
    let run = project.find_run(Some(&args.run))?;
    show(&run.id, &project.tell(&run, item, text)?, "starts again with its edits and your message.", json)
}

fn show(run: &RunId, Delivered { path, next, .. }: &Delivered, what: &str, json: bool) -> Result<Exit, Failure> {
    let next = next.as_ref().map(|action| command_line(run, action));
    if json {
        output::json(&json!({"run": run, "path": path, "next": next}))?;
    } else {
        let next = next.map_or(String::new(), |next| format!(" Go on with: {next}"));
        output::text(&format!("{} {what}{next}\n", printable(path.as_str())))?;
    }
    Ok(Exit::Succeeded)
}
