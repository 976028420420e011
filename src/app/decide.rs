//! A person's answer to a gate, in a run that is live or parked.

use jiff::Timestamp;

use super::{Error, Project, require_person};
use crate::engine::find_step;
use crate::ids::{Oid, StepPath};
use crate::journal::{self, Ask, AskKind, Decision, Event, NextAction, RunState, StepState};
use crate::problem::{Code, Problem, suggest};
use crate::report;
use crate::store::{Message, RunFolder};

#[derive(Debug, Clone)]
pub struct GateAnswer {
    pub approved: bool,
    pub note: Option<String>,
    /// One of the gate's options, or its number.
    pub choice: Option<String>,
}

/// An answer that is in the journal.
#[derive(Debug)]
pub struct Decided {
    pub gate: StepPath,
    /// A process is driving the run, and acts on the answer by itself.
    pub run_is_live: bool,
    /// What it takes for the run to act on the answer.
    pub next: Option<NextAction>,
}

/// The gates that can be answered now.
pub fn open_gates(state: &RunState) -> Vec<(&StepPath, &Ask)> {
    let open = state.gates().into_iter().filter(|(_, step, ask)| ask.kind.takes_decision() && step.decision.is_none());
    open.map(|(path, _, ask)| (path, ask)).collect()
}

impl Project {
    /// Answers the gate that has this path or id, and returns once the answer is in the journal.
    pub fn decide(&self, run: &RunFolder, gate: &str, answer: GateAnswer) -> Result<Decided, Error> {
        require_person(run)?;
        let state = journal::read(&run.journal())?;
        let gate = find_open_gate(&state, gate)?;
        let step = &state.steps[&gate];
        let decision = self.decision(step, answer)?;
        let run_is_live = self.deliver(run, &Message::Decide { path: gate.clone(), decision: decision.clone() })?;
        require_recorded(run, &gate, &decision)?;
        let next = (step.status.is_parked() && !run_is_live).then_some(NextAction::Resume);
        Ok(Decided { gate, run_is_live, next })
    }

    fn decision(&self, step: &StepState, answer: GateAnswer) -> Result<Decision, Error> {
        let answer = GateAnswer { note: answer.note.filter(|note| !note.trim().is_empty()), ..answer };
        let choice = match &step.ask {
            Some(ask) => chosen_option(ask, &answer)?,
            None => None,
        };
        Ok(Decision {
            approved: answer.approved,
            note: answer.note,
            choice,
            by: self.user_name(),
            made: Timestamp::now(),
            commit: self.visible_content(step)?,
        })
    }

    /// An approval is of the content that the person can see now, their own commits included.
    fn visible_content(&self, step: &StepState) -> Result<Option<Oid>, Error> {
        let objects = self.store.objects();
        if let Some(branch) = &step.start.branch {
            return Ok(objects.branch(branch)?);
        }
        if step.ask.as_ref().is_some_and(|ask| ask.kind == AskKind::Gate) {
            let scratch = tempfile::tempdir()?;
            return Ok(Some(objects.snapshot(&self.store.project, &scratch.path().join("index"))?));
        }
        Ok(None)
    }
}

/// Refuses a decision that the journal did not take, because another reached the gate first.
fn require_recorded(run: &RunFolder, gate: &StepPath, own: &Decision) -> Result<(), Error> {
    let mut decisions = Vec::new();
    journal::Reader::new(&run.journal()).catch_up(|record| match record.event {
        Event::Decided { path, decision } if path == *gate => decisions.push(decision),
        _ => {}
    })?;
    // A command that was killed may have left the very same answer behind.
    let is_same =
        |it: &Decision| (it.approved, &it.by, &it.choice, &it.note) == (own.approved, &own.by, &own.choice, &own.note);
    if decisions.iter().any(|it| (it.made, it.approved) == (own.made, own.approved))
        || decisions.last().is_some_and(is_same)
    {
        return Ok(());
    }
    let instead = decisions.last().map_or("closed".to_owned(), |first| {
        format!("{} by {}", if first.approved { "approved" } else { "rejected" }, first.by)
    });
    let problem =
        Problem::error(Code::UnknownStep, format!("{gate} was {instead} a moment ago, so your answer does not count"));
    Err(problem.help(format!("see where the run stands with `runner status {}`", run.id)).into())
}

fn find_open_gate(state: &RunState, name: &str) -> Result<StepPath, Problem> {
    let open = open_gates(state);
    let unknown = match find_step(name, open.iter().map(|(path, _)| *path), "open gate") {
        Ok(path) => return Ok(path),
        Err(ambiguous) if open.iter().any(|(path, _)| path.id() == name) => return Err(ambiguous),
        Err(unknown) => unknown,
    };
    let command = |action| report::command_line(&state.header.run, action);
    let waiting = state.gates().into_iter().find(|(path, ..)| path.as_str() == name || path.id() == name);
    Err(match waiting {
        Some((_, step, _)) if step.decision.is_some() => {
            unknown.help(format!("it has been decided; go on with `{}`", command(&NextAction::Resume)))
        }
        Some((_, _, ask)) => unknown.help(format!("it waits for something else: {}", command(&ask.next))),
        None => unknown,
    })
}

/// The option that the answer chooses. To approve a gate that has options, a person chooses one or answers in words.
fn chosen_option(ask: &Ask, answer: &GateAnswer) -> Result<Option<String>, Problem> {
    let options = || ask.options.iter().map(String::as_str);
    let is_bare_approval = answer.approved && answer.note.is_none();
    if is_bare_approval && ask.needs_note {
        return Err(Problem::error(Code::Usage, "this gate is approved only with a reason").help("add --note TEXT"));
    }
    let Some(choice) = &answer.choice else {
        if is_bare_approval && !ask.options.is_empty() {
            let help = format!("add --choose: {}", suggest("", options()));
            return Err(Problem::error(Code::Usage, "this gate asks for a choice").help(help));
        }
        return Ok(None);
    };
    let exact = options().find(|option| option == choice);
    let in_any_case = || options().find(|option| option.eq_ignore_ascii_case(choice.trim()));
    let by_number = || options().nth(choice.parse::<usize>().ok()?.checked_sub(1)?);
    match exact.or_else(in_any_case).or_else(by_number) {
        Some(option) => Ok(Some(option.to_owned())),
        None => {
            Err(Problem::error(Code::Usage, format!("the gate has no option `{choice}`"))
                .help(suggest(choice, options())))
        }
    }
}
