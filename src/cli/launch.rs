//! `launch`: from a reviewed plan to a new run.

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::exit::{Exit, Failure};
use super::own::{self, Owned, RunOptions};
use super::plan::PlanArgs;
use super::{dialogue, fleet, inspect, preflight};
use crate::config::Config;
use crate::ids::RunId;
use crate::journal::{self, Event, Header, Record, Writer};
use crate::pipeline::Workspace;
use crate::plan::{self, Plan, Planned, Request};
use crate::problem::Problem;
use crate::report::{diagnostics, preview};
use crate::store::{RunFolder, Store, write_private};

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
    let (store, config) = (inspect::store()?, Config::load()?);
    let planned = match &args.fingerprint {
        Some(expected) => reviewed(&args, expected, &store, &config)?,
        None => plan::make(&args.plan.request(args.pipeline.clone().unwrap_or_default())?, &store, &config)?,
    };
    args.options.check_until(&planned.plan)?;
    if args.fingerprint.is_none() && !agreed(&planned, args.yes)? {
        return Err(Problem::error("not-launched", "nothing was launched").into());
    }
    let secrets = planned.plan.secret_values(&store)?;
    preflight::check(&planned, &secrets, &store, &config)?;
    if args.options.detach && planned.plan.request.queue.is_some() {
        // In the foreground the first job says so within seconds, and leaves a run that can be resumed.
        fleet::check_server()?;
    }
    let folder_lock = own::lock_folder(&store, &planned.plan)?;
    let owned = create(&store, planned.plan)?;
    own::carry_out(Owned { folder_lock, ..owned }, None, &args.options, json)
}

/// Plans again what was reviewed, with anything that was typed now, and refuses unless it comes out the same.
fn reviewed(args: &LaunchArgs, expected: &str, store: &Store, config: &Config) -> Result<Planned, Failure> {
    let stored = plan::find(store, expected);
    let typed = args.plan.request(args.pipeline.clone().unwrap_or_default())?;
    let request = match (&stored, &args.pipeline) {
        (Ok(stored), _) => amend(stored.request.clone(), typed),
        (Err(_), Some(_)) => typed,
        (Err(unknown), None) => return Err(unknown.clone().into()),
    };
    let changed = |problems| Failure { exit: Exit::PlanChanged, problems };
    let again = "review it again with `runner plan`; nothing was started";
    let planned = match plan::make(&request, store, config) {
        Ok(planned) => planned,
        Err(problems) if stored.is_err() => return Err(problems.into()),
        Err(problems) => {
            let broken = Problem::error("plan-changed", "the plan has changed, and can no longer be made").help(again);
            return Err(changed([vec![broken], problems].concat()));
        }
    };
    if planned.plan.fingerprint.starts_with(expected) {
        return Ok(planned);
    }
    let changes = stored.map(|stored| plan::changes(&stored, &planned.plan)).unwrap_or_default();
    let listed: String = changes.iter().map(|change| format!("\n  {change}")).collect();
    let message = format!(
        "the plan has changed: its fingerprint is now {:.12}, not {expected:.12}{listed}",
        planned.plan.fingerprint
    );
    Err(changed(Problem::error("plan-changed", message).help(again).into()))
}

/// The stored request, with whatever was typed in place of its own.
fn amend(mut stored: Request, typed: Request) -> Request {
    if !typed.pipeline.is_empty() {
        (stored.pipeline, stored.folder) = (typed.pipeline, typed.folder);
    }
    stored.inputs.retain(|(name, _)| typed.inputs.iter().all(|(given, _)| given != name));
    stored.inputs.extend(typed.inputs);
    if !typed.grants.is_empty() {
        stored.grants = typed.grants;
    }
    Request {
        agent: typed.agent.or(stored.agent),
        base: typed.base.or(stored.base),
        queue: typed.queue.or(stored.queue),
        ..stored
    }
}

/// Whether a plan that nobody has reviewed may be launched.
fn agreed(planned: &Planned, yes: bool) -> Result<bool, Failure> {
    let by_fingerprint = "review it with `runner plan`, which ends with the command that launches it by its fingerprint: \
                          `runner launch --expected-launch-fingerprint FINGERPRINT`";
    if planned.plan.fingerprint_only() {
        let message = "this pipeline is launched only by the fingerprint of a reviewed plan";
        return Err(Problem::error("fingerprint-required", message).help(by_fingerprint).into());
    }
    if yes {
        diagnostics::show(&planned.warnings);
        return Ok(true);
    }
    if !dialogue::is_possible() {
        let message = "there is no terminal to confirm the plan at";
        return Err(Problem::error("not-launched", message).help(format!("pass --yes, or {by_fingerprint}")).into());
    }
    Ok(dialogue::confirm(&format!("{}\nLaunch this plan?", preview::text(planned, preview::Depth::Short))))
}

/// Makes the run's folder: its frozen plan first, and then the journal by which it exists.
fn create(store: &Store, plan: Plan) -> Result<Owned, Failure> {
    let name = plan.root().pipeline.name.0.clone();
    let mut stem = slug::slugify(&name);
    stem.truncate(24);
    let id = format!(
        "{stem}-{}-{:06x}",
        Timestamp::now().to_zoned_datetime(TimeZone::system()).strftime("%m%d"),
        fastrand::u32(..1 << 24)
    );
    let folder: RunFolder = store.run_folder(RunId::new(id.trim_start_matches('-')));
    let ownership = own::take(&folder)?;
    write_private(&folder.plan(&plan.fingerprint), &plan.to_bytes())?;
    let header = Header {
        format: journal::FORMAT,
        run: folder.id.clone(),
        name,
        fingerprint: plan.fingerprint.clone(),
        base: plan.base.clone(),
        branch: (plan.workspace == Workspace::Worktree).then(|| format!("runner/{}", folder.id)),
        grants: plan.request.grants.clone(),
        caps: plan.caps,
        memory: plan.memory.clone(),
    };
    Writer::create(&folder.journal(), &Record { at: Timestamp::now(), event: Event::Opened(header) })?;
    let journal = Writer::open(&folder.journal())?;
    Ok(Owned { store: store.clone(), folder, plan, journal, ownership, folder_lock: None })
}
