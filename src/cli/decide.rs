//! `approve` and `reject`.

use clap::Args;
use serde_json::json;

use super::drive::{self, RunOptions};
use super::exit::{Exit, Failure};
use super::{output, project};
use crate::app::{Decided, GateAnswer, ResumeRequest};
use crate::report::{command_line, printable};

#[derive(Debug, Args)]
pub struct DecideArgs {
    /// The run's id, or a prefix or suffix of it
    run: String,
    /// The gate's id, or its path where the id is ambiguous
    gate: String,
    /// Your reason. After a rejection, or for a blocked worker, it goes into the next prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// One of the gate's options, or its number
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    choose: Option<String>,
    /// Go on with the run at once
    #[arg(long)]
    resume: bool,
}

pub fn decide(args: DecideArgs, approved: bool, json: bool) -> Result<Exit, Failure> {
    let project = project::current()?;
    let run = project.find_run(Some(&args.run))?;
    let answer = GateAnswer { approved, note: args.note, choice: args.choose };
    let Decided { gate, run_is_live, next } = project.decide(&run, &args.gate, answer)?;
    if args.resume && !run_is_live {
        let session = project.resume(run, &ResumeRequest::default())?.session;
        return drive::in_foreground(&project, session, &RunOptions::default(), json);
    }
    let verb = if approved { "approved" } else { "rejected" };
    let next = next.map(|action| command_line(&run.id, &action));
    if json {
        output::json(&json!({"run": run.id, "gate": gate, "decision": verb, "next": next}))?;
    } else {
        let next = next.map_or(String::new(), |next| format!(" Go on with: {next}"));
        output::text(&format!("{} is {verb}.{next}\n", printable(gate.as_str())))?;
    }
    Ok(Exit::Succeeded)
}
