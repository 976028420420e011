//! Records that rewrite a branch: moving its work to another base, and taking landed items off it again.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Branch, Move, RunState};
use crate::ids::{Oid, Status, StepKind, StepPath};

/// A branch's work has a new base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rebase {
    /// The item whose branch it is, or the empty path for the run's own.
    pub path: StepPath,
    pub moved: Move,
    pub base: Oid,
    pub method: RebaseMethod,
    /// Each old commit with the one that takes its place, oldest first. The first pair is that of the bases.
    pub commits: Vec<(Oid, Oid)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RebaseMethod {
    /// Each commit was made again.
    Replayed,
    /// The branch had been pushed, so the new base was merged into it.
    Merged,
    /// A person did it.
    ByHand,
}

impl Branch {
    /// Whether others may have commits of its work.
    pub fn is_pushed(&self) -> bool {
        let is_push = |moved: &Move| moved.from.as_ref() == Some(&moved.to) && moved.to != self.base;
        self.moves.iter().any(|(by, moved)| by.is_none() && is_push(moved))
    }

    /// Whether the journal has moved it away from `commit`.
    pub fn has_been_at(&self, commit: &Oid) -> bool {
        self.former_heads.contains(commit) || self.moves.iter().any(|(_, moved)| moved.from.as_ref() == Some(commit))
    }

    /// Rewrites its moves as if the work had been done on the new base.
    fn rebase(&mut self, rebase: &Rebase, commits: &BTreeMap<&Oid, &Oid>) {
        let Rebase { moved: Move { branch, from, to }, base, method, .. } = rebase;
        let step = |from: Option<&Oid>, to: &Oid| Move { branch: branch.clone(), from: from.cloned(), to: to.clone() };
        match method {
            RebaseMethod::Replayed => {
                let mut head = base;
                for (by, old) in std::mem::replace(&mut self.moves, vec![(None, step(None, base))]) {
                    if let Some(&new) = commits.get(&old.to).filter(|new| **new != head) {
                        self.moves.push((by, step(Some(head), new)));
                        head = new;
                    }
                }
            }
            // The second move is that of a push, so that no squash or acceptance reaches below the merge.
            RebaseMethod::Merged => self.moves.extend([(None, rebase.moved.clone()), (None, step(Some(to), to))]),
            RebaseMethod::ByHand => self.moves.extend([(None, step(None, base)), (None, step(Some(base), to))]),
        }
        self.former_heads.extend(from.clone());
        (self.base, self.head) = (base.clone(), to.clone());
    }
}

impl RunState {
    pub(super) fn apply_rebase(&mut self, rebase: Rebase) {
        // Reversed, so that the first pair wins where an old commit has two.
        let commits: BTreeMap<_, _> = rebase.commits.iter().rev().map(|(old, new)| (old, new)).collect();
        let name = &rebase.moved.branch;
        if let Some(branch) = self.branches.get_mut(name) {
            branch.rebase(&rebase, &commits);
        }
        self.note_moved_items(&rebase, &commits);
        let renew = |commit: &mut Option<Oid>| {
            if let Some(&new) = commit.as_ref().and_then(|old| commits.get(old)) {
                *commit = Some(new.clone());
            }
        };
        for (_, step) in self.steps.iter_mut().filter(|(path, _)| path.is_within(&rebase.path)) {
            // What was published is still the old commit.
            if step.start.branch.as_ref().is_some_and(|own| own != name) || step.start.kind == StepKind::Publish {
                continue;
            }
            renew(&mut step.start.base);
            if let Some(result) = step.result.as_mut().map(Arc::make_mut) {
                renew(&mut result.base);
                renew(&mut result.commit);
            }
            if step.start.kind == StepKind::Loop && step.status.passed() {
                step.round_before_rebase = step.round;
            }
        }
        if let Some(item) = self.steps.get_mut(&rebase.path) {
            let had_work =
                rebase.commits.first().is_some_and(|(old_base, _)| rebase.moved.from.as_ref() != Some(old_base));
            item.is_in_base |= had_work && item.status.passed() && rebase.moved.to == rebase.base;
            item.outer_moved_to = None;
            self.reopen(rebase.path.clone(), Status::Running);
        } else if self.header.branch.as_ref() == Some(name) {
            self.header.base = Some(rebase.base.clone());
            self.rebase_onto.take_if(|onto| *onto == rebase.base);
        }
        self.rebases.push((self.records, rebase));
    }

    /// Notes, for each item that branched off the rebased branch, where it would branch off now.
    fn note_moved_items(&mut self, rebase: &Rebase, commits: &BTreeMap<&Oid, &Oid>) {
        let items = self
            .steps
            .iter()
            .enumerate()
            .filter(|(_, (path, _))| path.is_within(&rebase.path) && self.has_own_branch(path));
        let moved = items.filter_map(|(index, (path, item))| {
            let list = &self.steps.get(&path.parent()?)?.start;
            let starts = [&item.outer_moved_to, &item.start.base, &list.base];
            let new = starts.into_iter().flatten().find_map(|old| commits.get(old))?;
            (list.branch.as_ref() == Some(&rebase.moved.branch)).then(|| (index, (*new).clone()))
        });
        for (index, new) in moved.collect::<Vec<_>>() {
            self.steps[index].outer_moved_to = Some(new);
        }
    }

    /// The number of the record that last gave `branch` a new base.
    pub fn rebased_at(&self, branch: &str) -> Option<u64> {
        self.rebases.iter().rfind(|(_, rebase)| rebase.moved.branch == branch).map(|(record, _)| *record)
    }

    /// The `integrate` whose landings are the last commits on `branch`, and the commit before the first of them. There
    /// is none if those cannot be dropped, because they were pushed or something else came after one of them.
    pub fn last_landings(&self, branch: &str) -> Option<(StepPath, Oid)> {
        let moves = &self.branches.get(branch)?.moves;
        let step = moves.last()?.0.as_ref()?.parent().filter(|it| self.kind_of(it) == Some(StepKind::Integrate))?;
        let is_landing = |(by, _): &(Option<StepPath>, Move)| by.as_ref().is_some_and(|by| by.is_within(&step));
        let landings = &moves[moves.iter().position(is_landing)?..];
        let before = landings[0].1.from.clone().filter(|_| landings.iter().all(is_landing))?;
        Some((step, before))
    }

    /// Forgets what the `integrate` at `path` has landed. The conflicts that it settled stay settled.
    pub(super) fn unland(&mut self, path: StepPath, moved: Move) {
        if let Some(branch) = self.branches.get_mut(&moved.branch) {
            branch.moves.retain(|(by, _)| !by.as_ref().is_some_and(|by| by.is_within(&path)));
            branch.former_heads.extend(moved.from);
            branch.head = moved.to;
        }
        for (_, landing) in self
            .steps
            .iter_mut()
            .filter(|(item, step)| step.start.kind == StepKind::Item && item.parent().as_ref() == Some(&path))
        {
            (landing.status, landing.result) = (Status::Skipped, None);
            "it was taken off the branch again".clone_into(&mut landing.summary);
            landing.start.key.clear();
        }
        self.reopen(path, Status::Running);
    }
}
