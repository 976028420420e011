//! `test` and `demo`: pipelines through the real engine, with scripted workers.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::Instant;

use clap::Args;
use console::style;
use serde::Serialize;
use serde_json::json;

use super::exit::{Exit, Failure};
use super::output;
use crate::report::text;
use crate::scenario::{self, Found, demo};

#[derive(Debug, Args)]
pub struct TestArgs {
    /// Scenario files, or folders to search for `scenarios/*.yaml` and `demo.yaml`
    #[arg(default_value = ".runner", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The most scenarios at once [default: the number of processors]
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
    /// Keep each scenario's scratch folder, and print where it is
    #[arg(long)]
    keep: bool,
}

#[derive(Debug, Args)]
pub struct DemoArgs {
    /// Which demo to play
    #[arg(default_value = "fix")]
    name: String,
    /// List the demos instead
    #[arg(long)]
    list: bool,
}

/// How one scenario ended.
#[derive(Serialize)]
struct Verdict<'a> {
    file: &'a str,
    /// What was expected and what happened.
    failure: Option<String>,
    seconds: f64,
    kept: Option<PathBuf>,
}

pub fn test(args: TestArgs, json: bool) -> Result<Exit, Failure> {
    let scenarios = scenario::find(&args.paths)?;
    let jobs = args.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let waiting = Mutex::new(scenarios.iter());
    let next = || waiting.lock().ok()?.next();
    let (sender, ended) = mpsc::channel();
    let mut verdicts = std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, jobs.min(scenarios.len())) {
            let verdicts = std::iter::from_fn(next).map(|found| try_one(found, args.keep));
            scope.spawn(move || verdicts.map(|verdict| sender.send(verdict)).all(|sent| sent.is_ok()));
        }
        let shown = |verdict: &Verdict<'_>| if json { Ok(()) } else { output::text(&verdict.to_string()) };
        ended.into_iter().map(|verdict| shown(&verdict).map(|()| verdict)).collect::<io::Result<Vec<_>>>()
    })?;

    verdicts.sort_by_key(|verdict| verdict.file);
    let failed = verdicts.iter().filter(|verdict| verdict.failure.is_some()).count();
    let passed = verdicts.len() - failed;
    if json {
        output::json(&json!({"ok": failed == 0, "passed": passed, "failed": failed, "scenarios": verdicts}))?;
    } else {
        output::text(&format!("\n{passed} passed, {failed} failed\n"))?;
    }
    Ok(if failed == 0 { Exit::Succeeded } else { Exit::Failed })
}

fn try_one(found: &Found, keep: bool) -> Verdict<'_> {
    let started = Instant::now();
    let (failure, kept) = match tempfile::Builder::new().prefix("runner-test-").disable_cleanup(keep).tempdir() {
        Ok(scratch) => (scenario::play(found, scratch.path()).err(), keep.then(|| scratch.path().to_owned())),
        Err(error) => (Some(format!("cannot make a scratch folder: {error}")), None),
    };
    Verdict { file: &found.name, failure, seconds: started.elapsed().as_secs_f64(), kept }
}

impl std::fmt::Display for Verdict<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let word = if self.failure.is_some() { style("FAIL").red() } else { style("ok  ").green() };
        writeln!(f, "{} {} ({:.1}s)", word.bold(), text::printable(self.file), self.seconds)?;
        let failure = text::printable(self.failure.as_deref().unwrap_or_default());
        failure.lines().try_for_each(|line| writeln!(f, "     {line}"))?;
        self.kept.iter().try_for_each(|folder| writeln!(f, "     kept in {}", folder.display()))
    }
}

pub fn demo(args: DemoArgs, json: bool) -> Result<Exit, Failure> {
    if args.list {
        let demos = demo::all()?;
        let rows: Vec<_> = demos.iter().map(|demo| [demo.name.clone(), text::brief(&demo.description, 110)]).collect();
        if json { output::json(&json!({"demos": demos})) } else { output::text(&text::columns(&rows)) }?;
        return Ok(Exit::Succeeded);
    }
    let demo = demo::named(&args.name)?;
    let scratch = tempfile::Builder::new().prefix("runner-demo-").tempdir()?.keep();
    let remains = demo
        .play(&scratch, &mut Screen { json })
        .map_err(|why| Failure::broken(format!("the demo in {} went wrong: {why}", scratch.display())))?;
    if json {
        output::json(&remains)?;
    }
    Ok(Exit::Succeeded)
}

/// Where a demo is watched. It plays to its end, and cleans up, even if nobody reads on.
struct Screen {
    json: bool,
}

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = if self.json { io::stderr().write_all(bytes) } else { io::stdout().write_all(bytes) };
        output::quietly(written).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        output::quietly(io::stdout().flush())
    }
}

/// The agent that scenarios start.
pub fn scripted_worker(book: &Path) -> Result<Exit, Failure> {
    output::text(&format!("{}\n", scenario::worker::answer(book)?))?;
    Ok(Exit::Succeeded)
}
