//! Where steps work: a branch, scratch commits or the current folder, and who may be there at once.

use std::cell::{Cell, RefCell};

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::engine::context::scope::Scope;
use crate::engine::flow::{Break, Flow};
use crate::ids::Oid;
use crate::job::{Checkout, Edits, Site};
use crate::journal::{Ask, AskKind, NextAction, StepResult};

pub struct Workspace {
    place: Place,
    /// Names its worktree to the executor.
    pub lease: String,
    /// A step that writes holds it alone. Checks and reading workers share it.
    lock: RwLock<()>,
    /// In the current folder: how many commands have started and how many have ended.
    pub commands: Cell<(u64, u64)>,
}

enum Place {
    Here,
    Branch(String),
    /// Commits that are on no branch yet, such as a merge being settled or tried.
    Scratch(RefCell<Oid>),
}

impl Workspace {
    fn new(place: Place, lease: String) -> Self {
        Self { place, lease, lock: RwLock::default(), commands: Cell::default() }
    }

    pub fn here() -> Self {
        Self::new(Place::Here, String::new())
    }

    pub fn on_branch(branch: String) -> Self {
        Self::new(Place::Branch(branch.clone()), branch)
    }

    pub fn scratch(commit: Oid, lease: String) -> Self {
        Self::new(Place::Scratch(RefCell::new(commit)), lease)
    }

    /// The same branch in another worktree.
    pub fn in_lease(&self, lease: String) -> Self {
        Self::new(self.branch().map_or(Place::Here, |branch| Place::Branch(branch.to_owned())), lease)
    }

    pub fn is_here(&self) -> bool {
        matches!(self.place, Place::Here)
    }

    pub fn is_scratch(&self) -> bool {
        matches!(self.place, Place::Scratch(_))
    }

    pub fn branch(&self) -> Option<&str> {
        match &self.place {
            Place::Branch(name) => Some(name),
            Place::Here | Place::Scratch(_) => None,
        }
    }

    /// Moves scratch work on to where a step left it.
    pub fn follow(&self, result: &StepResult) {
        if let (Place::Scratch(head), Some(commit)) = (&self.place, &result.commit) {
            head.replace(commit.clone());
        }
    }
}

impl Scope<'_> {
    /// The commit that the next step starts from. The current folder has none.
    pub fn head(&self) -> Option<Oid> {
        match &self.workspace.place {
            Place::Here => None,
            Place::Branch(name) => self.engine.ledger.state.read().branches.get(name).map(|branch| branch.head.clone()),
            Place::Scratch(head) => Some(head.borrow().clone()),
        }
    }

    /// The head, for what cannot be done in the current folder.
    pub fn head_for(&self, what: &str) -> Flow<Oid> {
        self.head()
            .ok_or_else(|| Break::Error(format!("{what} needs a worktree, and this run works in the current folder")))
    }

    pub fn site(&self, edits: Edits, carry: Option<Oid>) -> Site {
        let checkout = |base| Checkout {
            lease: self.workspace.lease.clone(),
            base,
            carry,
            edits,
            setup: self.engine.plan.setup.clone(),
        };
        self.head().map_or(Site::Here, |base| Site::Worktree(checkout(base)))
    }

    /// A lease for a side job of this step.
    pub fn side_lease(&self) -> String {
        format!("runner/{}-{}-side", self.engine.folder.id, self.path.slug())
    }

    pub async fn share(&self) -> RwLockReadGuard<'_, ()> {
        self.workspace.lock.read().await
    }

    /// Takes the workspace in order to move its branch. That would change a person's checkout under them if they have
    /// the branch checked out, so the step then parks.
    pub async fn lock_exclusively(&self) -> Flow<RwLockWriteGuard<'_, ()>> {
        if let Some(ask) = self.workspace.branch().and_then(|branch| self.in_use(branch)) {
            return self.park(ask);
        }
        Ok(self.workspace.lock.write().await)
    }

    /// Asks for a branch that a person has checked out, if they have.
    pub fn in_use(&self, branch: &str) -> Option<Ask> {
        let folder = self.engine.repository.checked_out.borrow().get(branch)?.display().to_string();
        let reason = format!("{branch} must move, but it is checked out in {folder}: switch to another branch there");
        Some(self.question(AskKind::CheckedOut, "The run's branch is in use", reason, NextAction::Resume))
    }
}
