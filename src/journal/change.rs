//! Finds, in any pipeline, the parts of a run that people think in: a change, and the worker that made it.

use indexmap::IndexSet;

use super::{RunState, StepState};
use crate::ids::{Status, StepKind, StepPath};

/// The work of one item, or of a run that has no items.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// The item, or the empty path.
    pub path: StepPath,
    /// The worker that makes the change, in the first round of any loop.
    pub implementer: StepPath,
    /// The outermost loop around that worker within `path`.
    pub rounds: Option<StepPath>,
}

impl StepState {
    /// Whether it is a worker that is known to write.
    pub fn is_writer(&self) -> bool {
        let has_edited = self.edits.is_some() || self.result.as_ref().is_some_and(|it| !it.changed_files.is_empty());
        self.start.kind == StepKind::Worker && (self.start.lease.is_some() || has_edited)
    }
}

impl RunState {
    pub fn kind_of(&self, path: &StepPath) -> Option<StepKind> {
        self.steps.get(path).map(|step| step.start.kind)
    }

    /// Whether the step is one of the pipeline's phases or lies in one. Checkpoints do not, and nor do the steps that
    /// the engine adds to settle a conflict.
    pub fn is_pipeline_step(&self, path: &StepPath) -> bool {
        let is_added =
            |above: StepPath| above.id() == "merge" && above.index().is_none() && !self.steps.contains_key(&above);
        !path.is_checkpoint() && !path.ancestors().any(is_added)
    }

    /// Whether the step is an item with a branch of its own.
    pub fn has_own_branch(&self, path: &StepPath) -> bool {
        let around = path.parent().and_then(|each| self.steps.get(&each));
        self.steps.get(path).zip(around).is_some_and(|(item, around)| {
            item.start.kind == StepKind::Item && item.start.branch.is_some() && item.start.branch != around.start.branch
        })
    }

    /// The same step in the first round of each loop around it.
    pub fn in_first_round(&self, path: &StepPath) -> StepPath {
        path.ancestors().filter(|above| above.index().is_some()).fold(path.clone(), |path, round| {
            match round.parent().filter(|rounds| self.kind_of(rounds) == Some(StepKind::Loop)) {
                Some(rounds) => {
                    StepPath::new(format!("{}{}", rounds.indexed(1), &path.as_str()[round.as_str().len()..]))
                }
                None => path,
            }
        })
    }

    /// The items of every list, those that have not begun included.
    pub fn listed_items(&self) -> impl Iterator<Item = &StepPath> {
        let lists = self.steps.iter().filter(|(path, _)| !path.is_checkpoint());
        lists.flat_map(|(_, step)| &step.listed).filter(|item| self.stands(item))
    }

    /// The paths of the run's changes: its items with branches of their own, or else the run itself if a worker has
    /// written outside of any item, or else its other items.
    pub fn change_paths(&self) -> Vec<StepPath> {
        let (mut apart, mut sharing, mut is_run) = (IndexSet::new(), IndexSet::new(), false);
        for (path, _) in self.steps.iter().filter(|(path, step)| self.may_implement(path, step)) {
            let mut items = path.ancestors().filter(|above| self.kind_of(above) == Some(StepKind::Item)).peekable();
            match (items.peek().cloned(), items.find(|item| self.has_own_branch(item))) {
                (_, Some(item)) => _ = apart.insert(item),
                (Some(item), None) => _ = sharing.insert(item),
                (None, None) => is_run = true,
            }
        }
        let items = match (apart.is_empty(), is_run) {
            (true, true) => return vec![StepPath::default()],
            (true, false) => sharing,
            (false, _) => apart,
        };
        items.into_iter().filter(|item| self.stands(item)).collect()
    }

    /// A worker that writes, or one that a loop has passed over, which is how work from an earlier run looks.
    fn may_implement(&self, path: &StepPath, step: &StepState) -> bool {
        let was_passed_over = step.start.kind == StepKind::Worker
            && step.status == Status::Skipped
            && path.ancestors().any(|above| self.kind_of(&above) == Some(StepKind::Loop))
            && path.ancestors().any(|above| self.steps.get(&above).is_some_and(|it| it.start.remembered.is_some()));
        (step.is_writer() || was_passed_over) && self.is_pipeline_step(path) && !path.as_str().contains("[exhausted]")
    }

    /// The change that the steps within `path` make, if a worker has been asked to make one.
    ///
    /// Of several workers that write, the last whose loop checks or reviews its work is taken for the implementer.
    pub fn change(&self, path: &StepPath) -> Option<Change> {
        let inside: Vec<_> = self.steps.iter().filter(|(inner, _)| inner.is_within(path)).collect();
        let levels = |step: &StepPath| {
            step.ancestors().filter(|above| above.is_within(path) && above != path).collect::<Vec<_>>()
        };
        let loop_around = |step: &StepPath| {
            let below_items = levels(step).into_iter().take_while(|above| self.kind_of(above) != Some(StepKind::Item));
            below_items.filter(|above| self.kind_of(above) == Some(StepKind::Loop)).last()
        };
        let is_judged = |rounds: &StepPath| {
            let judges = |step: &StepState| {
                step.start.kind == StepKind::Check || step.result.as_ref().is_some_and(|it| it.review.is_some())
            };
            inside.iter().any(|(inner, step)| inner.is_within(rounds) && judges(step))
        };
        let writers = || inside.iter().filter(|(inner, step)| self.may_implement(inner, step));
        let &(last, _) = writers().max_by_key(|(inner, step)| {
            let is_in_item = levels(inner).iter().any(|above| self.kind_of(above) == Some(StepKind::Item));
            (!is_in_item, step.is_writer(), loop_around(inner).is_some_and(|rounds| is_judged(&rounds)))
        })?;
        let Some(rounds) = loop_around(last) else {
            return Some(Change { path: path.clone(), implementer: last.clone(), rounds: None });
        };
        // Later workers of the same loop only mend what the first one made.
        let &(first, _) = writers().find(|(inner, _)| inner.is_within(&rounds))?;
        let in_loop = self.in_first_round(first);
        let own_part = &in_loop.as_str()[self.in_first_round(&rounds).as_str().len()..];
        Some(Change {
            path: path.clone(),
            implementer: StepPath::new(format!("{rounds}{own_part}")),
            rounds: Some(rounds),
        })
    }

    /// The steps of a change that stand and came after its implementer began.
    pub fn steps_after(&self, change: &Change) -> impl Iterator<Item = (&StepPath, &StepState)> {
        let later = self.steps.iter().skip(self.steps.get_index_of(&change.implementer).map_or(0, |index| index + 1));
        later.filter(|(path, _)| path.is_within(&change.path) && self.stands(path) && self.is_pipeline_step(path))
    }
}
