//! The engine's dealings with git and the executor, each off the runtime's thread and counted as work.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use super::hooks::CommitRules;
use crate::engine::Engine;
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Flow, Halt};
use crate::git::{self, Repo};
use crate::ids::{Oid, StepPath};
use crate::job::Salvage;
use crate::journal::{Event, Move};
use crate::policy::Globs;

/// What the engine knows of the repository beside what the journal says.
#[derive(Default)]
pub struct Repository {
    /// The branches that people had checked out when the run was resumed, or when one was to move.
    pub checked_out: RefCell<HashMap<String, PathBuf>>,
    /// Those of them that the journal has moved and git has not, each with where git has it.
    pub unmoved: RefCell<BTreeMap<String, Oid>>,
    /// The leases of jobs that work on no branch. They are released when the run stops.
    pub side_leases: RefCell<BTreeSet<String>>,
    commit_rules: tokio::sync::OnceCell<CommitRules>,
    snapshots: tokio::sync::Mutex<()>,
}

impl Engine {
    pub(in crate::engine) async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _busy = self.parking.busy();
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    pub(in crate::engine) async fn git<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repo) -> git::Result<T> + Send + 'static,
    ) -> git::Result<T> {
        let repo = self.store.objects();
        self.blocking(move || work(&repo)).await
    }

    pub(in crate::engine) async fn changed_files(&self, from: &Oid, to: &Oid) -> git::Result<Vec<String>> {
        if from == to {
            return Ok(Vec::new());
        }
        let (from, to) = (from.clone(), to.clone());
        self.git(move |git| git.changed_files(&from, &to)).await
    }

    pub(in crate::engine) async fn is_ancestor(&self, older: &Oid, newer: &Oid) -> git::Result<bool> {
        if older == newer {
            return Ok(true);
        }
        let (older, newer) = (older.clone(), newer.clone());
        self.git(move |git| git.is_ancestor(&older, &newer)).await
    }

    /// Whether two commits differ in what `covers` matches, or without it in anything.
    pub(in crate::engine) async fn differs(&self, from: &Oid, to: &Oid, covers: Option<&Globs>) -> git::Result<bool> {
        Ok(self.changed_files(from, to).await?.iter().any(|path| covers.is_none_or(|covers| covers.matches(path))))
    }

    /// A commit of the project's folder as it is now, on no branch.
    pub(in crate::engine) async fn snapshot(&self) -> git::Result<Oid> {
        let _one_at_a_time = self.repository.snapshots.lock().await;
        let (project, index) = (self.plan.project.clone(), self.folder.path.join("snapshot.index"));
        self.git(move |git| git.snapshot(&project, &index)).await
    }

    pub(in crate::engine) async fn commit_rules(&self) -> git::Result<&CommitRules> {
        let project = self.plan.project.clone();
        self.repository.commit_rules.get_or_try_init(|| self.blocking(move || CommitRules::of(&project))).await
    }

    pub(in crate::engine) async fn rescue(&self, step: &StepPath, commit: &Oid) -> git::Result<String> {
        let name = format!("refs/runner/{}/rescue/{}-{}", self.folder.id, step.slug(), commit.short());
        let commit = commit.clone();
        self.git(move |git| git.set_ref(&name, &commit).map(|()| name)).await
    }

    pub(in crate::engine) async fn make_branch(&self, name: &str, base: &Oid) -> Result<(), Halt> {
        let moved = Move { branch: name.to_owned(), from: None, to: base.clone() };
        self.ledger.record(Event::Moved { path: None, moved: moved.clone() });
        self.make_move(moved).await
    }

    /// Makes a move that has been recorded. If git refuses, someone else moved the branch, and the run must not go on.
    pub(in crate::engine) async fn make_move(&self, moved: Move) -> Result<(), Halt> {
        self.rechecks.note_work();
        self.ledger.synced().await?;
        let Err(error) = self.move_unless_in_use(moved.clone()).await else { return Ok(()) };
        let kept = self.rescue(&StepPath::new(&moved.branch), &moved.to).await.unwrap_or_else(|_| moved.to.to_string());
        self.shutdown.fail(format!(
            "{} could not be moved, so nothing more is done; the work is in {kept}: {error}",
            moved.branch
        ));
        Err(Halt::Stopped)
    }

    /// Moving a branch that a person has checked out would change their checkout under them, so that move is put off.
    pub(in crate::engine) async fn move_unless_in_use(&self, moved: Move) -> git::Result<()> {
        let Move { branch, from, to } = moved;
        let from = self.repository.unmoved.borrow().get(&branch).cloned().or(from);
        let (name, old, new) = (branch.clone(), from.clone(), to.clone());
        let user = self.git(move |git| {
            let users = if old.is_some() { git.checked_out()? } else { Vec::new() };
            match users.into_iter().find(|(used, _)| *used == name) {
                None => git.move_branch(&name, old.as_ref(), &new).map(|()| None),
                user => Ok(user),
            }
        });
        let Some(((_, folder), from)) = user.await?.zip(from) else {
            self.repository.unmoved.borrow_mut().remove(&branch);
            self.repository.checked_out.borrow_mut().remove(&branch);
            return Ok(());
        };
        let kept = self.rescue(&StepPath::new(&branch), &to).await?;
        if self.repository.unmoved.borrow_mut().insert(branch.clone(), from).is_none() {
            let text = format!(
                "{branch} was checked out, so its next commits waited in {kept} until it was free for a resume."
            );
            self.ledger.record(Event::Noted { text });
        }
        self.repository.checked_out.borrow_mut().insert(branch, folder);
        Ok(())
    }

    pub(in crate::engine) async fn salvage(&self, lease: &str, step: &StepPath) -> Result<Option<Oid>, String> {
        let _busy = self.parking.busy();
        let Salvage { edits, stranded } = self.executor.salvage(lease, step).await?;
        if let Some(why) = stranded {
            self.ledger.record(Event::Noted { text: format!("{step} was interrupted, and {why}.") });
        }
        Ok(edits)
    }

    /// Lets go of a lease, once the journal has whatever it held.
    pub(in crate::engine) async fn release(&self, lease: &str) {
        let _busy = self.parking.busy();
        if self.ledger.synced().await.is_ok() {
            self.executor.release(lease).await;
        }
    }
}

impl Scope<'_> {
    /// A commit with the files that the workspace holds now.
    pub async fn content(&self) -> Flow<Oid> {
        match self.head() {
            Some(head) => Ok(head),
            None => Ok(self.engine.snapshot().await?),
        }
    }
}
