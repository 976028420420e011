//! `approve`, `reject` and `cancel`: a person's word, to a run that is live or parked.

use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::exit::{Exit, Failure};
use super::own::{self, Owned, RunOptions};
use super::{inspect, output, resume};
use crate::engine::{event_of, find_step};
use crate::ids::{RunStatus, StepPath};
use crate::journal::{self, Ask, AskKind, Decision, Record, RunState};
use crate::problem::{Problem, suggest};
use crate::report::{self, Run, printable};
use crate::store::{Message, Ownership, RunFolder, Store, write_private};

#[derive(Debug, Args)]
pub struct DecideArgs {
    /// The run's id, or its start or end
    run: String,
    /// The gate's id, or its path where the id is ambiguous
    gate: String,
    /// Your reason. After a rejection, or for a blocked worker, the worker is told it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// One of the gate's options, or its number
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    choose: Option<String>,
    /// Go on with the run at once
    #[arg(long)]
    resume: bool,
}

#[derive(Debug, Args)]
pub struct CancelArgs {
    /// The run's id, or its start or end [default: the latest run]
    run: Option<String>,
}

/// What a person says to a gate.
pub struct Word {
    pub approved: bool,
    pub note: Option<String>,
    pub choice: Option<String>,
}

pub fn decide(args: DecideArgs, approved: bool, json: bool) -> Result<Exit, Failure> {
    let store = inspect::store()?;
    let folder = store.run(Some(&args.run))?;
    refuse_steps(&folder)?;
    let state = journal::read(&folder.journal())?;
    let path = open_gate(&state, &args.gate)?;
    let live = deliver(&store, &folder, &state, &path, Word { approved, note: args.note, choice: args.choose })?;
    if args.resume && !live {
        return resume::go_on(store, folder, &RunOptions::default(), json);
    }
    let (run, verb) = (&folder.id, if approved { "approved" } else { "rejected" });
    let holds_up = state.steps[&path].status.is_parked();
    let next = (holds_up && !live).then(|| format!("runner resume {run}"));
    if json {
        output::json(&json!({"run": run, "gate": path, "decision": verb, "next": next}))?;
    } else {
        let next = next.map_or(String::new(), |next| format!(" Go on with: {next}"));
        output::text(&format!("{} is {verb}.{next}\n", printable(path.as_str())))?;
    }
    Ok(Exit::Succeeded)
}

/// The gates that `approve` and `reject` can answer now.
pub fn undecided(state: &RunState) -> Vec<(&StepPath, &Ask)> {
    let open = state.gates().into_iter().filter(|(_, step, ask)| ask.kind.takes_decision() && step.decision.is_none());
    open.map(|(path, _, ask)| (path, ask)).collect()
}

fn open_gate(state: &RunState, name: &str) -> Result<StepPath, Problem> {
    let (open, all) = (undecided(state), state.gates());
    find_step(name, open.iter().map(|(path, _)| *path), "open gate").map_err(|unknown| {
        match all
            .iter()
            .find(|(path, ..)| path.as_str() == name || path.id() == name)
            .filter(|_| open.iter().all(|(path, _)| path.id() != name))
        {
            Some((_, step, ask)) if step.decision.is_none() => {
                unknown.help(format!("it waits for something else: {}", ask.next))
            }
            Some(_) => unknown.help(format!("it has been decided; go on with `runner resume {}`", state.header.run)),
            None => unknown,
        }
    })
}

/// Gets a decision into the journal, through the run's owner or as its owner. It says whether the run is live.
pub fn deliver(
    store: &Store,
    folder: &RunFolder,
    state: &RunState,
    path: &StepPath,
    word: Word,
) -> Result<bool, Failure> {
    let step = &state.steps[path];
    let note = word.note.filter(|note| !note.trim().is_empty());
    let choice =
        step.ask.as_ref().map(|ask| choice(ask, word.approved, word.choice, note.is_some())).transpose()?.flatten();
    // An approval is of the content that the person can see now, their own commits included.
    let commit = match &step.start.branch {
        Some(branch) => store.objects().branch(branch)?,
        None if step.ask.as_ref().is_some_and(|ask| ask.kind == AskKind::Gate) => {
            Some(store.objects().snapshot(&store.project, &tempfile::tempdir()?.path().join("index"))?)
        }
        None => None,
    };
    let decision =
        Decision { approved: word.approved, note, choice, by: person(store), made: Timestamp::now(), commit };
    let Some(ownership) = send(folder, &Message::Decide { path: path.clone(), decision })? else { return Ok(true) };
    let Owned { plan, journal: (mut writer, mut state), ownership: _held, .. } =
        Owned::open(store.clone(), folder.clone(), ownership)?;
    let redactor = crate::redact::Redactor::new(&plan.secret_values(store).unwrap_or_default());
    for (file, mut message) in folder.inbox() {
        if let Message::Decide { decision: Decision { note: Some(note), .. }, .. } = &mut message {
            *note = redactor.mask(note).into_owned();
        }
        if let Some(event) = event_of(message, &state) {
            let record = Record { at: Timestamp::now(), event };
            writer.push(&record);
            writer.sync()?;
            state.apply(record);
        }
        std::fs::remove_file(file)?;
    }
    write_private(
        &folder.report(),
        report::markdown(&Run { plan: &plan, state: &state, folder, live: false }).as_bytes(),
    )?;
    Ok(false)
}

/// The option that was chosen. An approval of a gate with options needs one, or an answer in words.
fn choice(ask: &Ask, approved: bool, chosen: Option<String>, has_note: bool) -> Result<Option<String>, Problem> {
    let options = || ask.options.iter().map(String::as_str);
    if approved && ask.needs_note && !has_note {
        return Err(Problem::error("usage", "this gate is approved only with a reason").help("add --note TEXT"));
    }
    let Some(chosen) = chosen else {
        let missing = Problem::error("usage", "this gate asks for a choice")
            .help(format!("add --choose: {}", suggest("", options())));
        return if approved && !has_note && !ask.options.is_empty() { Err(missing) } else { Ok(None) };
    };
    let by_text = options()
        .find(|option| *option == chosen)
        .or_else(|| options().find(|option| option.eq_ignore_ascii_case(chosen.trim())));
    let by_number = || options().nth(chosen.parse::<usize>().ok()?.checked_sub(1)?);
    let unknown =
        || Problem::error("usage", format!("the gate has no option `{chosen}`")).help(suggest(&chosen, options()));
    by_text.or_else(by_number).map(|option| Some(option.to_owned())).ok_or_else(unknown)
}

/// Leaves a message and waits until the run's owner has taken it. If there is no owner, this process becomes it.
fn send(folder: &RunFolder, message: &Message) -> Result<Option<Ownership>, Failure> {
    let file = folder.send(message)?;
    while file.exists() {
        if let Some(ownership) = folder.own()? {
            return Ok(Some(ownership));
        }
    }
    Ok(None)
}

pub fn cancel(args: &CancelArgs, json: bool) -> Result<Exit, Failure> {
    let store = inspect::store()?;
    let folder = store.run(args.run.as_deref())?;
    let mut ownership = send(&folder, &Message::Cancel)?;
    // Nothing of the run is alive once its owner has let go.
    let ownership = loop {
        match ownership {
            Some(ownership) => break ownership,
            None => ownership = folder.own()?,
        }
    };
    let owned = Owned::open(store, folder, ownership)?;
    let status = owned.journal.1.status(false);
    if matches!(status, RunStatus::Waiting | RunStatus::Interrupted) {
        own::with_engine(owned, &RunOptions::default(), json, async |engine| engine.cancel().await)?;
        return Ok(Exit::Succeeded);
    }
    let run = Run { plan: &owned.plan, state: &owned.journal.1, folder: &owned.folder, live: false };
    if json { output::json(&report::summary(&run)) } else { output::text(&report::outcome(&run)) }?;
    Ok(Exit::Succeeded)
}

/// Refuses a step of any run the say that is a person's.
pub fn refuse_steps(folder: &RunFolder) -> Result<(), Problem> {
    let is_step = std::env::var_os("RUNNER_STEP").is_some() || std::env::var_os("RUNNER_RUN").is_some();
    if is_step || folder.owner().is_some_and(crate::process::descends_from) {
        let problem = Problem::error("not-a-person", "a step of a run cannot decide for a person");
        return Err(problem.help("give this command in your own terminal"));
    }
    Ok(())
}

/// Who is deciding, for the record.
pub fn person(store: &Store) -> String {
    let name =
        crate::git::Git::new(&store.project, ["config", "user.name"]).text().ok().filter(|name| !name.is_empty());
    name.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "a person".to_owned())
}
