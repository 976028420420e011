//! Collecting what a job made of its files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Layout, OpenWorktree};
use crate::executor::Broken;
use crate::executor::secrets::{self, KnownSecrets};
use crate::executor::worktree::ignored;
use crate::executor::worktree::pool::Pool;
use crate::executor::worktree::stat_cache::StatSnapshot;
use crate::git::{Status, Worktree};
use crate::ids::Oid;
use crate::job::Salvage;
use crate::redact::Redactor;

impl OpenWorktree {
    /// The job's edits, as a commit on its base and on what it merged. Only a command, and no agent, can bring in
    /// commits that the repository does not have yet, since nothing has looked at what those hold.
    pub fn collect(&mut self, pool: &Pool, is_command: bool) -> Result<Salvage, Broken> {
        let Some(layout) = self.layout.clone() else {
            // Killed before its files were all there, the job has no edits but those that it brought.
            let brought = self.claim.record.writing.as_ref().filter(|writing| writing.target != writing.base);
            let edits = brought.map(|it| candidate(pool, &it.base, &it.target, &[])).transpose()?.flatten();
            return Ok(Salvage { edits, stranded: None });
        };
        let Layout { base, target, laid } = &layout;
        let secrets = self.secrets.clone().unwrap_or_else(|| self.secrets_of_earlier_process(pool));
        let (mut now, mut stranded, mut merged) = (None, None, Vec::new());
        if !self.claim.tree.exists() {
            now = self.path().is_dir().then(|| self.files_aside(pool, &layout, &secrets)).transpose()?;
        } else if !self.is_untouched() || self.step_used_git() {
            self.claim.tree.unlock()?;
            stranded = self.claim.tree.edited_submodule()?.map(|edit| format!("{edit} cannot be committed"));
            now = self.files_now(pool, &layout, &secrets)?;
            merged = self.claim.tree.merged_by_step(base, is_command)?;
            self.snapshot.take_if(|_| stranded.is_some());
        }
        let mut content = target.clone();
        if let Some(mut now) = now {
            if laid != target {
                let edited: HashSet<_> = pool.repo.changed_files(laid, &now)?.into_iter().collect();
                now = pool.repo.with_files_from(target, &now, |path| edited.contains(path))?;
            }
            content = self.without_copies(pool, target, &now)?;
        }
        if target != base {
            merged.extend(pool.repo.merged_between(base, target)?);
        }
        Ok(Salvage { edits: candidate(pool, base, &content, &pool.repo.independent(merged)?)?, stranded })
    }

    fn secrets_of_earlier_process(&self, pool: &Pool) -> KnownSecrets {
        let copy = self.prepared.by.as_ref().map(|setup| setup.copy.clone()).unwrap_or_default();
        pool.secrets.and(&secrets::in_copied_files(&pool.project, &copy))
    }

    /// The content that commit hooks were given, with their changes to `files`, if there are any.
    pub fn as_hooks_left_it(&mut self, pool: &Pool, files: &HashSet<String>) -> Result<Option<Oid>, Broken> {
        let Some(Layout { base, target, .. }) = self.layout.clone().filter(|_| !files.is_empty()) else {
            return Ok(None);
        };
        let now = self.collect(pool, false)?.edits.unwrap_or_else(|| base.clone());
        let content = pool.repo.with_files_from(&target, &now, |path| files.contains(path))?;
        let differs = !pool.repo.changed_files(&target, &content)?.is_empty();
        Ok(differs.then(|| pool.repo.checkpoint(&content, &[&base])).transpose()?)
    }

    /// Copies the source files that the latest agent wrote and git ignores into `archive`.
    pub fn keep_ignored_source(&self, archive: &Path, redactor: &Redactor) -> Result<(), Broken> {
        let Some(since) = self.agent_came_at else { return Ok(()) };
        let mut found = self.claim.tree.ignored()?;
        found.retain(|path| !self.prepared.copied.contains(path));
        Ok(ignored::keep_source(self.path(), &found, since, archive, redactor)?)
    }

    /// The tree of the files, through an index of its own.
    pub(super) fn files_aside(&self, pool: &Pool, layout: &Layout, secrets: &KnownSecrets) -> Result<Oid, Broken> {
        let scratch = tempfile::tempdir()?;
        let aside = pool.repo.files_with_index(self.path(), &scratch.path().join("index"))?;
        aside.set_index(&layout.laid)?;
        self.stage(pool, &aside, aside.status()?, layout, secrets)
    }

    /// The tree of the files, or nothing if they are as they were laid.
    pub(super) fn files_now(
        &mut self,
        pool: &Pool,
        layout: &Layout,
        secrets: &KnownSecrets,
    ) -> Result<Option<Oid>, Broken> {
        self.snapshot = None;
        if layout.laid != layout.base {
            self.claim.tree.set_index(&layout.laid)?;
        }
        let (now, mut status) = self.status()?;
        // git also lists a file that it would store differently today, as after a new rule about line ends.
        let is_old = |file: &&PathBuf| self.laid_at.is_some_and(|laid| laid.is_after_write_of(&self.path().join(file)));
        let untouched = self.claim.tree.verbatim(status.modified.iter().filter(is_old))?;
        status.modified.retain(|file| !untouched.contains(file));
        if self.step_used_git() {
            status.untracked.extend(self.claim.tree.force_added_by_step()?);
        }
        if layout.laid == layout.base && status.is_clean() {
            self.snapshot = StatSnapshot::take(self.path(), &status.ignored, now);
            return Ok(None);
        }
        self.stage(pool, &self.claim.tree, status, layout, secrets).map(Some)
    }

    /// Stores the changed files, without the copied ones and with their secrets taken out, and gives the tree.
    fn stage(
        &self,
        pool: &Pool,
        tree: &Worktree,
        status: Status,
        layout: &Layout,
        secrets: &KnownSecrets,
    ) -> Result<Oid, Broken> {
        let status = tree.with_new_repositories_opened(status, |path| self.prepared.copied.contains(path))?;
        let changed = [&status.modified[..], &status.untracked].concat();
        secrets.remove_from(self.path(), &changed, &pool.repo, &layout.base)?;
        Ok(tree.stage(status)?)
    }

    /// A command may have forced a copied file into the index.
    pub(super) fn without_copies(&self, pool: &Pool, target: &Oid, content: &Oid) -> Result<Oid, Broken> {
        if self.prepared.copied.is_empty() {
            return Ok(content.clone());
        }
        Ok(pool.repo.with_files_from(target, content, |path| !self.prepared.copied.contains(Path::new(path)))?)
    }
}

/// A commit of `content` on `base` and `merged`, unless it would change nothing.
fn candidate(pool: &Pool, base: &Oid, content: &Oid, merged: &[Oid]) -> Result<Option<Oid>, Broken> {
    let differs = !pool.repo.changed_files(base, content)?.is_empty();
    let parents: Vec<_> = [base].into_iter().chain(merged).collect();
    Ok(differs.then(|| pool.repo.checkpoint(content, &parents)).transpose()?)
}
