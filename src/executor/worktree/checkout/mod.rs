//! One worktree in use, from the start of its lease to the end.

mod edits;
mod layout;
mod setup;
mod steps_git;

use std::path::Path;

use super::pool::{self, Claim, Pool, Standing, Writing};
use super::prepared::Prepared;
use super::stat_cache::{Moment, StatSnapshot};
use crate::executor::Broken;
use crate::executor::boundary::Workplace;
use crate::executor::secrets::KnownSecrets;
use crate::git::Status;
use crate::ids::Oid;

pub struct OpenWorktree {
    pub claim: Claim,
    prepared: Prepared,
    /// What was laid out last. Not set while the files are a stranger's, or half laid.
    layout: Option<Layout>,
    /// While it holds, the files are still as they were laid.
    snapshot: Option<StatSnapshot>,
    /// When this process last finished laying them.
    laid_at: Option<Moment>,
    /// When the latest agent began to work here.
    agent_came_at: Option<Moment>,
    /// The steps' git folder as this process last left it: its fingerprint, and how often a branch had moved by then.
    steps_git: Option<(u64, u64)>,
    /// The values in the files that `setup.copy` brings, together with the run's other secrets.
    secrets: Option<KnownSecrets>,
}

#[derive(Clone)]
struct Layout {
    base: Oid,
    target: Oid,
    laid: Oid,
}

impl OpenWorktree {
    /// A worktree as its lease left it, or a free one.
    pub fn own(claim: Claim) -> Self {
        let prepared = Prepared::load(&claim.tree.path);
        let layout = claim
            .record
            .writing
            .clone()
            .and_then(|Writing { base, target, laid, .. }| Some(Layout { base, target, laid: laid? }));
        Self {
            claim,
            prepared,
            layout,
            snapshot: None,
            laid_at: None,
            agent_came_at: None,
            steps_git: None,
            secrets: None,
        }
    }

    pub fn path(&self) -> &Path {
        &self.claim.tree.path
    }

    pub fn workplace(&self) -> Workplace {
        let tree = &self.claim.tree;
        Workplace { path: tree.path.clone(), tools: pool::tool_folders(&tree.path), worktree: Some(tree.clone()) }
    }

    /// Notes that an agent is about to work here.
    pub fn admit_agent(&mut self) -> Result<(), Broken> {
        (self.claim.record.agent_free, self.claim.record.clean_caches) = (false, false);
        self.agent_came_at = Some(Moment::now(&self.claim.file)?);
        Ok(self.claim.save()?)
    }

    /// The status less the copied files, and a moment before it was taken.
    fn status(&self) -> Result<(Moment, Status), Broken> {
        let (now, mut status) = (Moment::now(&self.claim.file)?, self.claim.tree.status()?);
        status.untracked.retain(|path| !self.prepared.copied.contains(path));
        Ok((now, status))
    }

    fn is_untouched(&self) -> bool {
        self.snapshot.as_ref().is_some_and(StatSnapshot::holds)
    }

    /// Frees the worktree for another lease, or with a reason, sets it aside for a person.
    pub fn leave(mut self, kept: Option<String>) -> Result<(), Broken> {
        let record = &mut self.claim.record;
        record.kept_from = record.lease.take().filter(|_| kept.is_some());
        record.writing.take_if(|_| kept.is_none());
        record.kept = kept;
        Ok(self.claim.save()?)
    }

    /// Gives a worktree that was set aside back to its lease.
    pub fn return_to(&mut self, lease: &str) -> Result<(), Broken> {
        let record = &mut self.claim.record;
        (record.lease, record.kept, record.kept_from) = (Some(lease.to_owned()), None, None);
        Ok(self.claim.save()?)
    }

    /// Whether removing the worktree would lose anything. It changes neither the files nor their index.
    pub fn standing(&self, pool: &Pool) -> Standing {
        let (record, tree) = (&self.claim.record, &self.claim.tree);
        let has_edits = |layout: &Layout| -> Result<bool, Broken> {
            let now = self.files_aside(pool, layout, &KnownSecrets::default())?;
            Ok(!pool.repo.changed_files(&layout.laid, &now)?.is_empty() || tree.edited_submodule()?.is_some())
        };
        match (&record.kept, record.writing.as_ref().zip(self.layout.as_ref())) {
            _ if !tree.path.exists() => Standing::Free,
            (Some(why), _) => Standing::Kept(why.clone()),
            (None, Some((writing, layout))) if has_edits(layout).unwrap_or(true) => {
                Standing::Edited(writing.step.clone())
            }
            _ if record.lease.is_some() => Standing::Reserved,
            _ => Standing::Free,
        }
    }
}
