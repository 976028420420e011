//! Keeps a recheck from paying for finished work.
//!
//! A check that runs again prints something else, if only a timing, and that changes what later steps are given. Were
//! they done again for it, their edits would make the check due once more. So while a walk has met nothing new but
//! rechecks that passed, agents and edits stand.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use crate::engine::context::scope::Scope;
use crate::ids::{StepKind, StepPath};

#[derive(Default)]
pub struct Reuse {
    /// The workers and `run` steps that this walk has reached.
    reached: RefCell<HashSet<StepPath>>,
    /// Those of the walk before, whose results were thus up to date. It is emptied when something new happens.
    current: RefCell<HashSet<StepPath>>,
    /// How many walks in a row have met nothing new.
    idle_walks: Cell<usize>,
}

impl Reuse {
    /// Begins a walk, and gives the number of those before it that met nothing new.
    pub fn begin_walk(&self) -> usize {
        self.current.replace(self.reached.take());
        self.idle_walks.replace(self.idle_walks.get() + 1)
    }

    /// Notes a failure, or a step that has no result yet.
    pub fn note_new_work(&self) {
        self.current.take();
        self.idle_walks.set(0);
    }
}

/// Records the step's result under its new `key`, if only a recheck can have changed that.
pub fn carry_over(scope: &Scope<'_>, key: &str) {
    let reuse = &scope.engine.reuse;
    if matches!(scope.kind, StepKind::Worker | StepKind::Run) {
        reuse.reached.borrow_mut().insert(scope.path.clone());
    }
    match scope.state(|state| Some((state.result.clone()?, state.start.key == key))) {
        Some((_, true)) => {}
        Some((known, false)) => {
            let is_costly = scope.kind == StepKind::Worker || !known.changed_files.is_empty();
            if is_costly && known.status.passed() && reuse.current.borrow().contains(&scope.path) {
                scope.finish(key, (*known).clone());
            }
        }
        None if scope.engine.rechecks.has_repeated(&scope.path) && scope.kind == StepKind::Check => {}
        None => reuse.note_new_work(),
    }
}
