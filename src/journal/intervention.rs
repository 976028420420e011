//! What a person has asked of a run with `revise`, `accept`, `rebase`, `skip` or `tell`.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{RunState, StepState};
use crate::ids::{Oid, Status, StepKind, StepPath};

/// One request of a person's.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intervention {
    /// The item or step that it is about. The empty path is the run itself.
    pub path: StepPath,
    pub by: String,
    pub made: Timestamp,
    pub note: Option<String>,
    #[serde(flatten)]
    pub action: Action,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// The steps in `again` run again, and their workers get the note.
    Revise {
        again: Vec<StepPath>,
        /// The worker that runs even if its `when` is false.
        implementer: Option<StepPath>,
    },
    /// The person's word replaces that of the workers, and the checks in `again` run again.
    Accept {
        again: Vec<StepPath>,
        implementer: StepPath,
        /// The loop around the implementer, or else the item or the run. Its commits become one.
        steps: StepPath,
    },
    Rebase {
        onto: Oid,
    },
    Skip,
    /// A skip is withdrawn, and the item goes on from where it was.
    Restore,
    /// The note is a message for a worker that is running.
    Tell,
}

impl Intervention {
    /// What was done and by whom, such as `accepted by Ada: Mended by hand`.
    pub fn describe(&self) -> String {
        let by = &self.by;
        let what = match &self.action {
            Action::Revise { .. } => format!("a change was asked for by {by}"),
            Action::Accept { .. } => format!("accepted by {by}"),
            Action::Rebase { onto } => format!("a rebase onto {} was asked for by {by}", onto.short()),
            Action::Skip => format!("skipped by {by}"),
            Action::Restore => format!("taken up again by {by}"),
            Action::Tell => format!("told by {by}"),
        };
        self.note.as_ref().map_or(what.clone(), |note| format!("{what}: {note}"))
    }
}

impl RunState {
    pub(super) fn intervene(&mut self, intervention: Intervention) {
        let path = &intervention.path;
        match &intervention.action {
            Action::Revise { again, .. } => {
                self.take_up_again(path);
                self.invalidate(again.clone(), "a person asked for a change");
            }
            Action::Accept { again, implementer, steps } => {
                self.take_up_again(path);
                self.invalidate(again.clone(), "it checks what a person accepted");
                if self.steps.contains_key(steps) {
                    self.reopen(steps.clone(), Status::Running).round_before_rebase = 0;
                }
                self.count_own_commits_as(implementer, steps);
                self.overrides.push(intervention.clone());
            }
            Action::Rebase { onto } => self.rebase_onto = Some(onto.clone()),
            Action::Skip => self.overrides.push(intervention.clone()),
            Action::Restore => {
                self.overrides.retain(|earlier| earlier.path != *path || earlier.action != Action::Skip);
                self.reopen(path.clone(), Status::Running);
            }
            Action::Tell => self.steps.entry(path.clone()).or_default().has_unheard_message = true,
        }
        self.interventions.push(intervention);
    }

    /// Whether the request, or a skip of the same item, is in the journal. Notes are not compared, since secrets are
    /// masked there.
    pub fn has_recorded(&self, request: &Intervention) -> bool {
        let is_same =
            |it: &Intervention| (&it.path, it.made, &it.action) == (&request.path, request.made, &request.action);
        self.interventions.iter().any(is_same) || (request.action == Action::Skip && self.skip(&request.path).is_some())
    }

    /// Withdraws whatever keeps the steps of an item from running.
    fn take_up_again(&mut self, path: &StepPath) {
        self.overrides.retain(|earlier| earlier.path != *path);
        if let Some(item) = self.steps.get_mut(path) {
            item.is_in_base = false;
        }
    }

    /// Withdraws the skips and acceptances that running `paths` again would contradict.
    pub(super) fn withdraw_overrides(&mut self, paths: &[StepPath]) {
        let is_worker = |path: &StepPath| self.steps.get(path).is_some_and(|step| step.start.kind == StepKind::Worker);
        self.overrides.retain(|earlier| {
            !paths.iter().any(|path| match &earlier.action {
                Action::Accept { steps, .. } => steps.is_within(path) || (path.is_within(steps) && is_worker(path)),
                _ => earlier.path.is_within(path),
            })
        });
    }

    /// Ends the acceptance of a loop that starts another round, because a rebase broke the accepted work.
    pub(super) fn end_acceptance(&mut self, rounds: &StepPath) {
        self.overrides.retain(|earlier| !matches!(&earlier.action, Action::Accept { steps, .. } if steps == rounds));
    }

    /// Adds a person's further commits to accepted work that has not passed its checks yet.
    pub(super) fn extend_acceptances(&mut self) {
        for acceptance in self.overrides.clone() {
            if let Action::Accept { implementer, steps, .. } = &acceptance.action
                && self.steps.get(steps).is_some_and(|step| !step.status.passed())
            {
                self.count_own_commits_as(implementer, steps);
            }
        }
    }

    /// Makes a person's latest commits part of the implementer's work, so that a squash of `steps` takes them in.
    /// Commits that were pushed stay as they are.
    fn count_own_commits_as(&mut self, implementer: &StepPath, steps: &StepPath) {
        let name = self.branch_around(implementer).map(str::to_owned);
        let Some(branch) = name.and_then(|name| self.branches.get_mut(&name)) else { return };
        for (by, moved) in branch.moves.iter_mut().rev() {
            match by {
                Some(step) if step.is_within(steps) => {}
                None if moved.from.as_ref().is_some_and(|from| *from != moved.to) => *by = Some(implementer.clone()),
                _ => break,
            }
        }
    }

    /// The branch that a step works on.
    pub fn branch_around(&self, path: &StepPath) -> Option<&str> {
        let mut levels = [path.clone()].into_iter().chain(path.ancestors());
        levels.find_map(|level| self.steps.get(&level)?.start.branch.as_deref()).or(self.header.branch.as_deref())
    }

    /// The acceptance that covers a step.
    pub fn acceptance(&self, path: &StepPath) -> Option<&Intervention> {
        let covers = |it: &&Intervention| matches!(it.action, Action::Accept { .. }) && path.is_within(&it.path);
        self.overrides.iter().rfind(covers).filter(|_| self.is_pipeline_step(path))
    }

    /// The request to skip exactly this item.
    pub fn skip(&self, item: &StepPath) -> Option<&Intervention> {
        self.overrides.iter().find(|it| it.action == Action::Skip && it.path == *item)
    }

    /// An item that a person skipped, and that `item` builds on at any remove.
    pub fn skipped_prerequisite<'a>(&'a self, item: &'a StepPath) -> Option<&'a StepPath> {
        let (mut pending, mut visited) = (vec![item], HashSet::new());
        while let Some(next) = pending.pop().filter(|_| !self.overrides.is_empty()) {
            for need in self.steps.get(next).into_iter().flat_map(|step| &step.start.needs) {
                if self.skip(need).is_some() {
                    return Some(need);
                }
                pending.extend(visited.insert(need).then_some(need));
            }
        }
        None
    }

    /// The changes that were asked for in the work that a step is part of, oldest first.
    pub fn revisions(&self, path: &StepPath) -> impl Iterator<Item = &Intervention> {
        self.interventions.iter().filter(move |it| {
            matches!(it.action, Action::Revise { .. }) && path.is_within(&it.path) && self.is_pipeline_step(path)
        })
    }

    /// Whether a revision needs this step to run, whatever its `when` says.
    pub fn is_demanded(&self, path: &StepPath) -> bool {
        self.interventions.iter().any(|it| match &it.action {
            Action::Revise { again, implementer: Some(implementer) } => {
                implementer.is_within(path) && again.iter().any(|steps| path.is_within(steps))
            }
            _ => false,
        })
    }

    /// The messages for a worker. One that it got in an earlier round of its loop still holds.
    pub fn messages(&self, worker: &StepPath) -> impl Iterator<Item = &Intervention> {
        self.interventions
            .iter()
            .filter(move |it| it.action == Action::Tell && self.in_first_round(&it.path) == self.in_first_round(worker))
    }

    /// Whether the step's agent has been started and has not answered yet.
    pub fn is_agent_at_work(&self, step: &StepState) -> bool {
        step.status == Status::Running
            && step.in_flight
            && step.calls.last().is_some_and(|&call| self.calls[call].ended.is_none())
    }
}
