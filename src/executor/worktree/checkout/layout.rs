//! Laying out the files that a job starts with.
//!
//! Nothing is undone when a job ends. The next job's files are laid over whatever is there, unless a [`StatSnapshot`] shows
//! that they are right already. So a run of jobs that change nothing starts no git after its first.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Layout, OpenWorktree};
use crate::executor::worktree::files;
use crate::executor::worktree::pool::{self, Pool, Writing};
use crate::executor::worktree::prepared::{self, Prepared, SavedSetup};
use crate::executor::worktree::stat_cache::{Moment, StatSnapshot};
use crate::executor::{Broken, caches, secrets};
use crate::ids::Oid;
use crate::job::{Action, Checkout, Edits, Job};
use crate::policy::Globs;
use crate::remove::remove_all;

/// What stays of a worktree's untracked files when it passes to another lease.
#[derive(Clone, Copy)]
struct Handover<'a> {
    cache: &'a Globs,
    saved: Option<&'a SavedSetup>,
}

impl OpenWorktree {
    /// Makes the worktree hold what `checkout` asks for. One that was damaged or deleted is made anew.
    pub fn lay(&mut self, pool: &Pool, job: &Job, checkout: &Checkout) -> Result<(), Broken> {
        let (base, target) = (&checkout.base, checkout.carry.as_ref().unwrap_or(&checkout.base));
        let writing = |laid| Writing { step: job.step.clone(), base: base.clone(), target: target.clone(), laid };
        let (is_writing, is_new_lease) = (checkout.edits == Edits::Keep, self.claim.record.lease.is_none());
        let mut saved = None;
        if !(self.layout.as_ref().is_some_and(|it| (&it.base, &it.target) == (base, target)) && self.is_untouched()) {
            (self.layout, self.snapshot, self.steps_git) = (None, None, None);
            self.claim.record.writing = is_writing.then(|| writing(None));
            self.claim.save()?;
            // What an agent may have touched is kept only for another agent.
            let keeps_cache = self.claim.record.agent_free || matches!(job.action, Action::Agent(_));
            let cache = if keeps_cache { checkout.setup.cache.clone() } else { Globs::default() };
            if is_new_lease {
                saved = SavedSetup::find(self.path(), &job.run, &checkout.setup, &pool.repo, target);
                saved.take_if(|saved| saved.relies_on_cache && !keeps_cache);
            }
            let handover = is_new_lease.then_some(Handover { cache: &cache, saved: saved.as_ref() });
            let over_old = self.claim.tree.exists().then(|| self.lay_over(pool, base, target, handover));
            match over_old {
                Some(laid) if laid.is_ok() || !self.is_expendable() => laid?,
                _ => {
                    saved = None;
                    self.lay_anew(pool, base, target)?;
                }
            }
        }
        if is_new_lease || !pool::tool_folders(self.path()).caches.exists() {
            self.reset_tool_folders(pool, saved.as_ref())?;
        }
        if self.secrets.is_none() {
            self.secrets = Some(pool.secrets.and(&secrets::in_copied_files(&pool.project, &checkout.setup.copy)));
        }
        let laid = self.layout.as_ref().map(|layout| layout.laid.clone());
        let record = &mut self.claim.record;
        (record.lease, record.run) = (Some(checkout.lease.clone()), Some(job.run.clone()));
        record.writing = is_writing.then(|| writing(laid));
        record.clean_caches &= job.start.as_ref() == Some(target);
        Ok(self.claim.save()?)
    }

    /// Resets the caches and the build folder, except for those that were just restored from `saved`.
    fn reset_tool_folders(&mut self, pool: &Pool, saved: Option<&SavedSetup>) -> Result<(), Broken> {
        let (tools, record) = (pool::tool_folders(&self.claim.tree.path), &mut self.claim.record);
        let takes_clean_caches = saved.is_none_or(|saved| saved.has_clean_caches);
        if saved.is_none() {
            caches::renew_build_folder(&tools)?;
        }
        if takes_clean_caches {
            pool.caches.restore(&tools, record.restored)?;
        }
        record.clean_caches = takes_clean_caches && record.agent_free;
        // A saved copy that was not restored just now may have been strayed from at any time before.
        if saved.is_none() {
            remove_all(&prepared::saved_folder(&self.claim.tree.path))?;
        }
        record.restored = Some(Moment::now(&self.claim.file)?);
        Ok(())
    }

    /// Whether a failure to lay the files out is a reason to throw the worktree away.
    pub fn is_expendable(&self) -> bool {
        let stopped = self.claim.tree.cancel.as_ref().is_some_and(|cancel| cancel.is_cancelled());
        !stopped && !pool::has_service(self.path())
    }

    fn lay_anew(&mut self, pool: &Pool, base: &Oid, target: &Oid) -> Result<(), Broken> {
        pool.make(&mut self.claim, base)?;
        self.claim.tree.renew_steps_git(base)?;
        (self.prepared, self.claim.record.agent_free) = (Prepared::default(), true);
        self.put(pool, base, target, false)?;
        self.finish(base, target, target.clone(), &[], Moment::now(&self.claim.file)?)
    }

    /// With a `handover`, the files are another lease's.
    fn lay_over(
        &mut self,
        pool: &Pool,
        base: &Oid,
        target: &Oid,
        handover: Option<Handover<'_>>,
    ) -> Result<(), Broken> {
        self.claim.tree.unlock()?;
        if let Some(Handover { saved, .. }) = handover {
            self.claim.tree.renew_steps_git(base)?;
            self.prepared = saved.map(|saved| saved.prepared.clone()).unwrap_or_default();
            remove_all(&prepared::record_file(self.path()))?;
        }
        let laid = self.with_residue(pool, target)?;
        self.put(pool, base, &laid, handover.is_some())?;
        let tree = &self.claim.tree;
        if let Some(Handover { cache, saved }) = handover {
            tree.remove_nested_repositories(&laid)?;
            let spare = |stayed, name: &PathBuf| files::remove_except(&tree.path, name, cache).map(|it| it | stayed);
            let mut others = tree.others()?;
            others.retain(|name| saved.is_none_or(|saved| !saved.entries.contains(name)));
            let has_stayed = others.iter().try_fold(false, spare)?;
            self.claim.record.agent_free |= !has_stayed;
            if let Some(saved) = saved {
                saved.restore(&tree.path, &pool::tool_folders(&tree.path), self.claim.record.restored)?;
                self.prepared.store(&tree.path)?;
            } else if !has_stayed {
                return self.finish(base, target, laid, &[], Moment::now(&self.claim.file)?);
            }
        }
        // Removing an ignore file can bring more to light.
        for _ in 0..10 {
            let (now, status) = self.status()?;
            if status.untracked.is_empty() {
                return self.finish(base, target, laid, &status.ignored, now);
            }
            tree.remove_files(&status.untracked)?;
        }
        // Only a service can go on making files like this. They are the next job's edits.
        self.finish(base, target, laid, &[], Moment::now(&self.claim.file)?).map(|()| self.snapshot = None)
    }

    /// Sets `HEAD` to `base`, and the index and tracked files to `content`.
    fn put(&self, pool: &Pool, base: &Oid, content: &Oid, wipe: bool) -> Result<(), Broken> {
        let tree = &self.claim.tree;
        if content == base {
            tree.check_out(base)?;
        } else {
            tree.set_files(content)?;
            tree.set_head(base)?;
        }
        if pool.lfs_works.get().is_none() {
            if let Some(file) = tree.unfiltered_lfs_file()? {
                let help = "install git-lfs and run `git lfs install`";
                return Err(format!("`{file}` is stored in Git LFS, which is not set up here: {help}").into());
            }
            _ = pool.lfs_works.set(());
        }
        Ok(tree.fill_submodules(&pool.project, wipe)?)
    }

    fn finish(&mut self, base: &Oid, target: &Oid, laid: Oid, ignored: &[PathBuf], at: Moment) -> Result<(), Broken> {
        if laid != *base {
            self.claim.tree.set_index(base)?;
        }
        // Most writers do change their fresh files. If this one does not, collecting its edits takes the snapshot.
        let can_wait = self.claim.record.writing.is_some() && laid == *base;
        self.snapshot = if can_wait { None } else { StatSnapshot::take(self.path(), ignored, at) };
        self.layout = Some(Layout { base: base.clone(), target: target.clone(), laid });
        self.laid_at = Some(at);
        Ok(())
    }

    /// `target` with what `setup` left, in the files that no commit has changed since.
    fn with_residue(&self, pool: &Pool, target: &Oid) -> Result<Oid, Broken> {
        let Some((before, after)) = &self.prepared.residue else { return Ok(target.clone()) };
        let mut left: HashSet<_> = pool.repo.changed_files(before, after)?.into_iter().collect();
        pool.repo.changed_files(before, target)?.iter().for_each(|path| _ = left.remove(path));
        Ok(pool.repo.with_files_from(target, after, |path| left.contains(path))?)
    }
}
