//! `launch`: from a reviewed plan to a new run.

use clap::Args;

use super::drive::{self, RunOptions};
use super::exit::{Exit, Failure};
use super::plan::PlanArgs;
use super::{detach, project, prompt};
use crate::plan::Planned;
use crate::problem::{Code, Problem};
use crate::report::{diagnostics, preview};

#[derive(Debug, Args)]
pub struct LaunchArgs {
    /// A path, or the name of a pipeline in .runner/ or of a bundled one. A fingerprint is enough without it
    #[arg(required_unless_present = "fingerprint")]
    pipeline: Option<String>,
    /// Launch only the plan with this fingerprint, or its first 12 digits. If anything changed, exit with 4
    #[arg(long = "expected-launch-fingerprint", visible_alias = "fingerprint", value_name = "FINGERPRINT", value_parser = fingerprint)]
    fingerprint: Option<String>,
    /// Launch without showing the plan and asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    options: RunOptions,
}

fn fingerprint(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let fits = (12..=64).contains(&text.len()) && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    fits.then_some(text).ok_or("give the fingerprint that `runner plan` printed, or at least its first 12 digits")
}

pub fn launch(args: LaunchArgs, json: bool) -> Result<Exit, Failure> {
    args.options.check_output(json)?;
    let project = project::current()?;
    let request = args.plan.request(args.pipeline.unwrap_or_default())?;
    let launch = match &args.fingerprint {
        Some(fingerprint) => project.prepare_reviewed_launch(fingerprint, request)?,
        None => project.prepare_launch(&request)?,
    };
    args.options.for_app().check(&launch.planned().plan)?;
    if args.fingerprint.is_none() {
        confirm(launch.planned(), args.yes)?;
    }
    if args.options.detach {
        launch.check_fleet_server()?;
        return detach::hand_over(launch.start()?, args.options.to_arguments(), json);
    }
    drive::in_foreground(&project, launch.start()?, &args.options, json)
}

/// Shows a plan that nobody has reviewed, and refuses unless the user agrees to it.
fn confirm(planned: &Planned, yes: bool) -> Result<(), Problem> {
    if yes {
        diagnostics::show(&planned.warnings);
        return Ok(());
    }
    if !prompt::is_possible() {
        let help = "pass --yes, or review it with `runner plan`, which ends with the command that launches it by its \
                    fingerprint: `runner launch --expected-launch-fingerprint FINGERPRINT`";
        return Err(Problem::error(Code::NotLaunched, "there is no terminal to confirm the plan at").help(help));
    }
    let question = format!("{}\nLaunch this plan?", preview::text(planned, preview::Depth::Short));
    if prompt::confirm(&question) { Ok(()) } else { Err(Problem::error(Code::NotLaunched, "nothing was launched")) }
}
