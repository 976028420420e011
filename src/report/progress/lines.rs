//! The lines that scroll by: one for each thing that happened.

use std::time::Duration;

use console::Style;

use super::Mode;
use crate::ids::{Status, StepKind, StepPath};
use crate::job::Answer;
use crate::journal::{AskKind, Event, Receipt, Record, RunState, StepResult, StepState};
use crate::report::needs::verdict;
use crate::report::text::{between, brief, colour, duration, last_lines, moment, wrap};

/// A line in the columns that the board has too: a label, a time, a subject, and what there is to say of it.
pub fn line(label: &str, tone: Status, time: Option<Duration>, subject: &str, text: &str) -> String {
    let label = colour(tone).for_stderr().apply_to(format!("{:>9}", label.to_uppercase()));
    let time = time.map_or(" ".repeat(9), |time| format!("[{:>7}]", duration(time)));
    let subject = Style::new().bold().for_stderr().apply_to(brief(subject, 200));
    format!("{label} {time} {subject}  {}", brief(text, 300)).trim_end().to_owned()
}

/// What a process is, in a few words: the model, the step's name, or the command.
pub fn subject(step: &StepState, call: Option<&Receipt>) -> String {
    let model = call.map(|call| format!("{} {}", call.agent, call.model));
    brief(model.as_ref().or(step.start.name.as_ref()).or(step.start.command.as_ref()).map_or("", |text| text), 80)
}

/// A line, with its text on a second one if it is bad news that a narrow terminal would cut.
fn told(mode: Mode, label: &str, tone: Status, time: Option<Duration>, subject: &str, text: &str) -> Vec<String> {
    let whole = line(label, tone, time, subject, text);

    if mode == Mode::Live
        && !matches!(tone, Status::Ok | Status::Skipped)
        && let width = usize::from(console::Term::stderr().size().1)
        && console::measure_text_width(&whole) > width
    {
        return [line(label, tone, time, subject, "")]
            .into_iter()
            .chain(wrap(&" ".repeat(10), &brief(text, 200), width))
            .collect();
    }
    vec![whole]
}

pub fn of_action(path: &StepPath, action: &str) -> String {
    line("", Status::Running, None, path.as_str(), action)
}

pub fn of_record(record: &Record, state: &RunState, mode: Mode) -> Vec<String> {
    let say = |label, tone, subject: &str, text: &str| told(mode, label, tone, None, subject, text);
    let run = state.header.run.as_str();
    match &record.event {
        Event::Opened(_) => say("launch", Status::Running, run, ""),
        Event::Resumed { .. } => say("resume", Status::Running, run, ""),
        // At a terminal the board shows what runs.
        Event::Attempted { path, call, .. } if mode == Mode::Plain => {
            say("start", Status::Running, path.as_str(), &subject(&state.steps[path], call.as_deref()))
        }
        Event::Called { path, receipt, .. } => match &receipt.answer {
            Answer::Fault { detail, .. } => say("fault", Status::Warning, path.as_str(), detail),
            Answer::Unfit { why, .. } => say("unclear", Status::Warning, path.as_str(), why),
            Answer::Envelope(_) | Answer::None => Vec::new(),
        },
        Event::Round { path, number, feedback } if *number > 1 => {
            let cause = feedback.lines().next().unwrap_or_default();
            vec![line(&format!("round {number}"), Status::Warning, None, path.as_str(), cause)]
        }
        Event::Asked { path, ask, .. } if ask.kind == AskKind::SignOff => {
            say("sign-off", Status::Waiting, path.as_str(), &ask.reason)
        }
        Event::Asked { path, ask, .. } => say("waiting", Status::Waiting, path.as_str(), &ask.reason),
        // A note to `--redo` answers no question.
        Event::Decided { path, .. } if state.steps.get(path).is_none_or(|step| step.ask.is_none()) => Vec::new(),
        Event::Decided { path, decision } => say("decided", Status::Running, path.as_str(), &verdict(decision)),
        Event::Suspended { path, status: Status::Cancelled, summary, .. } if !kind(state, path).is_compound() => {
            say("stopped", Status::Cancelled, path.as_str(), summary)
        }
        Event::Finished { path, kind, result, .. } => finished(record, state, mode, path, *kind, result),
        Event::Invalidated { paths, why } => {
            paths.iter().map(|path| line("again", Status::Warning, None, path.as_str(), why)).collect()
        }
        Event::ProviderWait { agent, until, why } => {
            say("paused", Status::Waiting, agent, &format!("until {}: {why}", moment(*until)))
        }
        Event::Slept { time } => {
            vec![line("slept", Status::Skipped, Some(*time), run, "the machine or the runner was suspended")]
        }
        Event::Intervened(it) => say(
            "person",
            Status::Running,
            if it.path.as_str().is_empty() { run } else { it.path.as_str() },
            &it.describe(),
        ),
        Event::Rebased(rebase) => {
            say("rebased", Status::Ok, &rebase.moved.branch, &format!("onto {}", rebase.base.short()))
        }
        Event::Unlanded { path, .. } => {
            say("again", Status::Warning, path.as_str(), "its items have changed, so the branch is made again")
        }
        Event::Noted { text } => say("note", Status::Warning, run, text),
        _ => Vec::new(),
    }
}

fn kind(state: &RunState, path: &StepPath) -> StepKind {
    state.steps.get(path).map(|step| step.start.kind).unwrap_or_default()
}

fn finished(
    record: &Record,
    state: &RunState,
    mode: Mode,
    path: &StepPath,
    kind: StepKind,
    result: &StepResult,
) -> Vec<String> {
    let failed = matches!(result.status, Status::Failed | Status::Error);
    let step = state.steps.get(path);
    let worked =
        matches!(kind, StepKind::Run | StepKind::Check | StepKind::Worker | StepKind::Publish | StepKind::Wait);
    let newsworthy = match result.status {
        _ if path.is_checkpoint() => failed && !kind.is_compound(),
        Status::Ok if kind == StepKind::Item => result.commit != result.base,
        _ if kind == StepKind::Item || path.parent().is_none() => true,
        Status::Skipped => false,
        Status::Ok => worked,
        _ => !kind.is_compound() || kind == StepKind::Loop,
    };
    if !newsworthy {
        return Vec::new();
    }
    let time = step.and_then(|step| step.began).map(|began| between(began, record.at));
    let flaky = result.evidence.as_ref().is_some_and(|evidence| evidence.flaky);
    let is_control =
        result.evidence.as_ref().is_some_and(|evidence| evidence.historical) && result.status != Status::Error;
    let (label, tone) = match result.status {
        _ if flaky => ("flaky".to_owned(), Status::Warning),
        _ if is_control => ("control".to_owned(), Status::Skipped),
        status => (status.to_string(), status),
    };
    let mut lines = told(mode, &label, tone, time, path.as_str(), &result.summary);
    if failed && !kind.is_compound() {
        let margin = Style::new().dim().for_stderr().apply_to("│");
        lines.extend(last_lines(&result.detail, 4).iter().map(|text| format!("{:8}{margin} {text}", "")));
    }
    lines
}
