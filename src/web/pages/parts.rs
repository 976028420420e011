//! What several pages of a run show: its heading, what needs a person, what is at work, and rows of steps.

use serde::Serialize;

use crate::app::WatchedRun;
use crate::ids::{RunStatus, Status, StepKind, StepPath};
use crate::job::{self, LOG_FILE};
use crate::journal::{AskKind, NextAction};
use crate::report::html::read_end;
use crate::report::text::{brief, duration, last_lines, moment, tone};
use crate::report::{Node, View};
use crate::web::tickets::{Tickets, is_at_work, known_cost, step_name};
use crate::web::version;

#[derive(Serialize)]
pub struct Heading<'a> {
    id: &'a str,
    pipeline: &'a str,
    status: RunStatus,
    tone: Status,
    started: String,
    branch: Option<&'a str>,
    reason: Option<&'a str>,
    live: bool,
    seen: String,
}

impl<'a> Heading<'a> {
    pub fn of(view: &View<'a>, run: &WatchedRun) -> Self {
        Self {
            id: view.id(),
            pipeline: &view.state.header.name,
            status: view.status,
            tone: tone(view.status),
            started: moment(view.state.opened),
            branch: view.state.header.branch.as_deref(),
            reason: view.reason(),
            live: view.status == RunStatus::Running,
            seen: version::run(run),
        }
    }
}

/// A step as people know it: by its ticket and its name.
#[derive(Serialize)]
pub struct Subject {
    pub step: StepPath,
    /// Makes the ids of its elements.
    slug: String,
    name: String,
    pub ticket: Option<StepPath>,
    ticket_name: String,
}

impl Subject {
    pub fn of(view: &View, tickets: &Tickets, path: &StepPath) -> Self {
        let ticket = tickets.of_step(view, path);
        Self {
            step: path.clone(),
            slug: path.slug(),
            name: step_name(view, path),
            ticket: ticket.map(|ticket| ticket.id.clone()),
            ticket_name: ticket.map(|ticket| ticket.name()).unwrap_or_default(),
        }
    }
}

/// A gate or a failure.
#[derive(Serialize)]
pub struct Need<'a> {
    pub subject: Subject,
    kind: NeedKind,
    /// The gate's own title, where that says more than its step and its ticket.
    title: &'a str,
    reason: &'a str,
    detail: String,
    who: &'a str,
    options: &'a [String],
    needs_note: bool,
    /// The words on the button that resumes the run for it.
    remedy: String,
    /// Whether that resume takes a note.
    takes_note: bool,
    seen: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum NeedKind {
    /// A hard gate or a blocked worker, which takes a yes or a no.
    Question,
    /// An interrupted step that may have had its effect.
    Reconcile,
    /// Anything else that holds the run up until it is resumed.
    Stop,
    Failure,
    SignOff,
}

/// All that needs a person, with what holds the run up first.
pub fn needs<'a>(view: &View<'a>, run: &WatchedRun, tickets: &Tickets) -> Vec<Need<'a>> {
    let need = |kind, path: &StepPath, reason, action: &NextAction| Need {
        subject: Subject::of(view, tickets, path),
        kind,
        title: "",
        reason,
        detail: String::new(),
        who: "",
        options: &[],
        needs_note: false,
        remedy: remedy(action),
        takes_note: matches!(action, NextAction::Redo { .. }),
        seen: if matches!(kind, NeedKind::Question | NeedKind::SignOff) {
            version::gate(run, path)
        } else {
            version::run(run)
        },
    };
    let mut needs = Vec::new();
    for gate in view.gates() {
        let kind = match gate.kind {
            _ if gate.decision.is_some() => NeedKind::Stop,
            AskKind::SignOff => NeedKind::SignOff,
            AskKind::Reconcile => NeedKind::Reconcile,
            kind if kind.takes_decision() => NeedKind::Question,
            _ => NeedKind::Stop,
        };
        let plain = need(kind, gate.path, gate.reason, &gate.action);
        let is_known = [gate.id, gate.reason].contains(&gate.title) || plain.subject.ticket_name.contains(gate.title);
        needs.push(Need {
            title: if is_known { "" } else { gate.title },
            detail: gate.verdict().map(|verdict| format!("It was {verdict}.")).unwrap_or_default(),
            who: gate.who,
            options: gate.options,
            needs_note: view.state.steps[gate.path].ask.as_ref().is_some_and(|ask| ask.needs_note),
            ..plain
        });
    }
    for failure in view.failures() {
        let detail = last_lines(failure.detail, 12).join("\n");
        needs.push(Need { detail, ..need(NeedKind::Failure, failure.path, failure.summary, &failure.action) });
    }
    needs.sort_by_key(|need| need.kind);
    needs
}

fn remedy(action: &NextAction) -> String {
    match action {
        NextAction::Allow { grants } => format!("Grant {} and resume", grants.join(", ")),
        NextAction::RaiseBudget { cap } => format!("Raise the budget to {cap} and resume"),
        NextAction::Redo { .. } => "Run it again".to_owned(),
        NextAction::Resume | NextAction::Approve { .. } | NextAction::ReadReport => "Resume".to_owned(),
    }
}

/// A process that is running now.
#[derive(Serialize)]
pub struct Job {
    pub subject: Subject,
    /// The agent and its model, or the command.
    what: String,
    time: String,
    /// The agent's latest action, or else the end of the output.
    latest: String,
    /// The version for a message to it, if it is an agent that can be told something.
    seen: Option<String>,
}

pub fn jobs(view: &View, run: &WatchedRun, tickets: &Tickets) -> Vec<Job> {
    let job = |node: &Node| {
        let is_agent = view.state.is_agent_at_work(node.step);
        let model = node.calls.last().filter(|_| is_agent).map(|call| format!("{} {}", call.agent, call.model));
        let end_of_log = || {
            let log = job::folder(&view.run.folder.path, node.path, node.step.attempts).join(LOG_FILE);
            let (text, _) = read_end(view.run.folder, &log, 2000).unwrap_or_default();
            last_lines(&text, 3).iter().map(|line| brief(line, 200)).collect::<Vec<_>>().join("\n")
        };
        Job {
            subject: Subject::of(view, tickets, node.path),
            what: brief(model.as_deref().or(node.step.start.command.as_deref()).unwrap_or_default(), 100),
            time: view.took(node).map(duration).unwrap_or_default(),
            latest: run.activity.get(node.path).and_then(|it| it.action.clone()).unwrap_or_else(end_of_log),
            seen: (is_agent && !node.step.start.reconcile).then(|| version::call(run, node.path)),
        }
    };
    view.steps().into_iter().filter(|node| is_at_work(node)).map(job).collect()
}

/// A step in a table.
#[derive(Serialize)]
pub struct StepRow {
    step: StepPath,
    name: String,
    status: Status,
    /// Whether it still counts. A later round replaces an earlier one.
    stands: bool,
    summary: String,
    time: String,
    cost: String,
}

impl StepRow {
    /// Whether a step has something of its own to show, and does not only hold others.
    pub fn is_worth_showing(node: &Node) -> bool {
        !node.kind().is_compound() && node.status != Status::Skipped
    }

    pub fn of(view: &View, node: &Node) -> Self {
        let key = node.path.key().filter(|_| node.kind() == StepKind::Item).unwrap_or_default();
        Self {
            step: node.path.clone(),
            name: format!("{} {key}", step_name(view, node.path)).trim_end().to_owned(),
            // A control is meant to fail, so it is neither a pass nor a failure of the work.
            status: if node.is_control() && node.status != Status::Error { Status::Skipped } else { node.status },
            stands: node.stands,
            summary: brief(node.summary, 300),
            time: view.took(node).map(duration).unwrap_or_default(),
            cost: known_cost(&node.cost),
        }
    }
}
