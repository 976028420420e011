//! What a run needs from a person: its gates and its failures, each with the command that goes on.

use serde::Serialize;

use super::text::{command, count};
use super::view::{Node, View};
use super::{Run, command_line};
use crate::ids::{RunStatus, Status, StepKind, StepPath};
use crate::journal::{AskKind, Decision, NextAction};
use crate::pipeline::{GateKind, Language};

/// A question that is still open.
#[derive(Debug, Serialize)]
pub struct Gate<'a> {
    pub id: &'a str,
    pub path: &'a StepPath,
    #[serde(rename = "type")]
    pub hardness: GateKind,
    pub kind: AskKind,
    pub title: &'a str,
    /// Whether it is about one item, such as a ticket, whose title people know better than its path.
    #[serde(skip)]
    is_about_item: bool,
    pub reason: &'a str,
    pub who: &'a str,
    pub options: &'a [String],
    /// A decision that the run has yet to act on.
    pub decision: Option<&'a Decision>,
    #[serde(skip)]
    pub action: NextAction,
    /// The same, as a command.
    pub next: String,
}

impl Gate<'_> {
    pub fn is_hard(&self) -> bool {
        self.hardness == GateKind::Hard
    }

    /// `approved by ada`, once it is decided.
    pub fn verdict(&self) -> Option<String> {
        self.decision.map(verdict)
    }

    /// Its path, and its title where that says more.
    pub fn name(&self) -> String {
        match self.title {
            title if title.is_empty() || title == self.id || title == self.path.as_str() => self.path.to_string(),
            title if self.is_about_item => format!("{title} ({})", self.path),
            title => format!("{} ({title})", self.path),
        }
    }
}

pub fn verdict(decision: &Decision) -> String {
    format!("{} by {}", if decision.approved { "approved" } else { "rejected" }, decision.by)
}

/// A failure that ended the run or one of its items.
#[derive(Debug, Serialize)]
pub struct Failure<'a> {
    /// The innermost step that failed.
    pub path: &'a StepPath,
    /// The name of the item that it is part of.
    pub item: Option<&'a str>,
    pub status: Status,
    pub summary: &'a str,
    /// The end of its output.
    pub detail: &'a str,
    /// The command that shows all of its output, if it started a process.
    pub logs: Option<String>,
    #[serde(skip)]
    pub action: NextAction,
    /// The same, as a command.
    pub next: String,
}

impl<'a> View<'a> {
    /// Hard gates, then soft ones.
    pub fn gates(&self) -> Vec<Gate<'a>> {
        let gates = self.state.gates().into_iter().map(|(path, step, ask)| {
            let action = if step.decision.is_some() { NextAction::Resume } else { ask.next.clone() };
            Gate {
                id: path.id(),
                path,
                hardness: if ask.kind == AskKind::SignOff { GateKind::Soft } else { GateKind::Hard },
                kind: ask.kind,
                title: &ask.title,
                is_about_item: path.as_str().starts_with(crate::journal::SIGN_OFF)
                    || self.get(path).is_some_and(|node| self.is_in_item(node)),
                reason: &ask.reason,
                who: &ask.who,
                options: &ask.options,
                decision: step.decision.as_ref(),
                next: self.command_line(&action),
                action,
            }
        });
        gates.collect()
    }

    pub fn command_line(&self, action: &NextAction) -> String {
        command_line(&self.state.header.run, action)
    }

    pub fn resume(&self) -> String {
        self.command_line(&NextAction::Resume)
    }

    /// The first thing that would take the run further.
    pub fn next(&self) -> Option<NextAction> {
        match self.gates().into_iter().find(Gate::is_hard) {
            _ if self.was_cut_short() => Some(NextAction::Resume),
            Some(gate) => Some(gate.action),
            None => self.failures().into_iter().next().map(|failure| failure.action),
        }
    }

    /// Whether the run stopped short for no reason of its own, so that `resume` is all it needs.
    pub fn was_cut_short(&self) -> bool {
        matches!(self.status, RunStatus::Interrupted | RunStatus::Cancelled)
    }

    /// The failures that nothing mended or excused.
    pub fn failures(&self) -> Vec<Failure<'a>> {
        let last = self.phases().filter(|phase| phase.failed()).max_by_key(|phase| phase.step.finished_at);
        let stopper = self.stop.and_then(|stop| self.get(stop.by.as_ref()?));
        let mut found = Vec::new();
        if let Some(cause) = stopper.or(last).filter(|_| self.status == RunStatus::Failed) {
            self.trace(cause, None, &mut found);
        }
        let items = self.steps().into_iter().filter(|node| node.kind() == StepKind::Item && node.failed());
        for item in items.filter(|item| item.stands && !item.is_checkpoint()) {
            // A list ends as `ok` in spite of a failed item only if its items are alternatives.
            let is_excused = |list: &Node| list.step.status == Status::Ok && item.step.status == Status::Failed;
            if self.parent(item).is_some_and(|parent| !parent.failed() && !is_excused(parent)) {
                self.trace(item, None, &mut found);
            }
        }
        found
    }

    /// Follows a failure inwards. `rounds` is the outermost loop on the way: only repeating that gives new rounds.
    fn trace(&self, node: &Node<'a>, rounds: Option<&StepPath>, found: &mut Vec<Failure<'a>>) {
        let rounds = rounds.or((node.kind() == StepKind::Loop).then_some(node.path));
        let mut causes: Vec<_> = self.children(node).filter(|child| child.failed() && child.stands).collect();
        // A cross-check only explains the failure of its check.
        causes.retain(|_| node.kind() != StepKind::Check);
        if !matches!(node.kind(), StepKind::Parallel | StepKind::ForEach | StepKind::Integrate) {
            causes = causes.into_iter().max_by_key(|child| child.step.finished_at).into_iter().collect();
        }
        causes.iter().for_each(|cause| self.trace(cause, rounds, found));
        if causes.is_empty() {
            let tried_again = node.status == Status::Error || node.kind() == StepKind::Publish;
            let step = rounds.unwrap_or_else(|| self.source(node)).clone();
            let action = if tried_again { NextAction::Resume } else { NextAction::Redo { step } };
            found.push(Failure {
                path: node.path,
                item: self.around(node).find(|outer| outer.kind() == StepKind::Item).and_then(|item| item.name),
                status: node.status,
                summary: node.summary,
                detail: node.result().map_or("", |result| &result.detail),
                logs: (node.step.attempts > 0).then(|| command(&["logs", self.id(), node.path.as_str()])),
                next: self.command_line(&action),
                action,
            });
        }
    }

    /// What must be done again for a step to end differently. An `assert` only judges what came before it: a step that
    /// failed, or else the last one that started a process.
    fn source(&self, node: &Node<'a>) -> &'a StepPath {
        if node.kind() != StepKind::Assert {
            return node.path;
        }
        let parent = self.parent(node);
        let mut before: Vec<_> = parent.map_or_else(|| self.phases().collect(), |above| self.children(above).collect());
        before.retain(|other| other.step.finished_at < node.step.finished_at);
        before.retain(|other| self.within(other).iter().any(|inner| inner.step.attempts > 0));
        let source = before.into_iter().max_by_key(|other| (other.failed(), other.step.finished_at));
        source.or(parent).unwrap_or(node).path
    }

    /// How far the run got: the phases that passed, and the latest evidence.
    pub fn reached(&self, language: Language) -> String {
        // A `partial` list of items lets the run go on while some of them wait.
        let is_over = |phase: &&Node<'a>| self.within(phase).iter().all(|inner| !inner.status.is_parked());
        let passed: Vec<_> = self.phases().take_while(is_over).filter(|phase| phase.status.passed()).collect();
        let (done, all) = (passed.len(), self.run.plan.root().pipeline.phases.len());
        let phases = match (passed.last(), language) {
            (None, Language::En) => "no phase is finished yet".to_owned(),
            (None, Language::Zh) => "尚未完成任何阶段".to_owned(),
            (Some(last), Language::En) => format!("{done} of {} passed, up to {}", count(all, "phase"), last.path),
            (Some(last), Language::Zh) => format!("已完成 {done}/{all} 个阶段，最后一个是 {}", last.path),
        };
        let latest = self.checks().into_iter().rfind(|(node, evidence)| node.status.passed() && !evidence.historical);
        match (latest.map(|(node, evidence)| (node.path, evidence.commit.short())), language) {
            (None, Language::En) => format!("{phases}; no check has passed"),
            (None, Language::Zh) => format!("{phases}；尚无通过的检查"),
            (Some((check, commit)), Language::En) => format!("{phases}; the check {check} passed on {commit}"),
            (Some((check, commit)), Language::Zh) => format!("{phases}；检查 {check} 已在 {commit} 上通过"),
        }
    }
}

/// What takes a run further, or shows a finished one.
pub fn next_action(run: &Run) -> NextAction {
    let view = View::new(run);
    match view.status {
        RunStatus::Succeeded | RunStatus::Partial => NextAction::ReadReport,
        _ => view.next().unwrap_or(NextAction::Resume),
    }
}

/// The labels of the five parts of a stop: what, why, how far, which command, and who.
pub fn stop_labels(language: Language) -> [&'static str; 5] {
    match language {
        Language::En => ["Stopped at: ", "Reason: ", "Done so far: ", "Next command: ", "Who decides: "],
        Language::Zh => ["卡点：", "原因：", "已做到哪：", "下一步命令：", "需要谁确认："],
    }
}
