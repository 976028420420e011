//! Whether `setup` has to run in a worktree, and what it left there.

use std::path::PathBuf;

use super::OpenWorktree;
use crate::executor::Broken;
use crate::executor::secrets::KnownSecrets;
use crate::executor::worktree::pool::{self, Pool};
use crate::executor::worktree::prepared::SavedSetup;
use crate::executor::worktree::stat_cache::Moment;
use crate::executor::worktree::{files, setup_inputs};
use crate::job::{Job, Preparation};
use crate::toolchain::python;

impl OpenWorktree {
    pub fn needs(&self, setup: &Preparation) -> bool {
        (setup.run.is_some() || !setup.copy.is_empty()) && self.prepared.by.as_ref() != Some(setup)
    }

    /// Makes `setup` needed again if its inputs have changed since it ran in `folder`.
    pub fn notice_changed_inputs(&mut self, pool: &Pool, folder: Option<&str>) -> Result<(), Broken> {
        let (Some(setup), Some(then), Some(layout)) = (&self.prepared.by, &self.prepared.on, &self.layout) else {
            return Ok(());
        };
        let Some(program) = setup.run.as_ref().filter(|_| *then != layout.target) else { return Ok(()) };
        let mut changed = pool.repo.changed_files(then, &layout.target)?;
        let is_affected = match &setup.inputs {
            Some(inputs) => changed.iter().any(|path| inputs.matches(path)),
            None => {
                // The command also names the files that it writes.
                if let Some((before, after)) = &self.prepared.residue {
                    let written = pool.repo.changed_files(before, after)?;
                    changed.retain(|path| !written.contains(path));
                }
                setup_inputs::is_affected(program, &self.path().join(folder.unwrap_or_default()), &changed)
            }
        };
        if is_affected {
            self.prepared.by = None;
        } else {
            self.prepared.on = Some(layout.target.clone());
        }
        Ok(())
    }

    /// Whether `setup` has succeeded here before, so that a failure of it now is the fault of the work since.
    pub fn was_prepared(&self) -> bool {
        self.prepared.on.is_some()
    }

    /// The first half of `setup`: brings the files to copy. What happens from here on is no step's edit.
    pub fn begin_setup(&mut self, pool: &Pool, setup: &Preparation) -> Result<(), Broken> {
        self.claim.record.writing.iter_mut().for_each(|writing| writing.laid = None);
        self.claim.save()?;
        self.prepared.by = None;
        let copied = files::bring(&pool.project, self.path(), &setup.copy)?;
        self.prepared.copied.extend(copied);
        Ok(self.prepared.store(self.path())?)
    }

    /// The second half: notes what its command left. Unless that has `succeeded`, it runs again before the next job.
    pub fn end_setup(&mut self, pool: &Pool, setup: &Preparation, succeeded: bool) -> Result<(), Broken> {
        let mut layout = self.layout.take().ok_or("the worktree was not laid out")?;
        if let Some(after) = self.files_now(pool, &layout, &KnownSecrets::default())? {
            let after = self.without_copies(pool, &layout.target, &after)?;
            self.prepared.residue = Some((layout.target.clone(), after.clone()));
            self.claim.tree.set_index(&layout.base)?;
            layout.laid = after;
        }
        if succeeded {
            self.refuse_copied_environments(pool)?;
            (self.prepared.by, self.prepared.on) = (Some(setup.clone()), Some(layout.target.clone()));
        }
        self.prepared.store(self.path())?;
        self.claim.record.writing.iter_mut().for_each(|writing| writing.laid = Some(layout.laid.clone()));
        self.layout = Some(layout);
        self.share_caches(pool);
        Ok(self.claim.save()?)
    }

    /// A copy of a Python environment that still has the checkout installed would make checks test the checkout.
    fn refuse_copied_environments(&self, pool: &Pool) -> Result<(), Broken> {
        let mut environments =
            self.prepared.copied.iter().filter(|file| file.ends_with("pyvenv.cfg")).filter_map(|file| file.parent());
        match environments.find(|folder| python::has_installed(&self.path().join(folder), &pool.project)) {
            Some(folder) => Err(format!(
                "`setup.copy` brings `{}`, which has your checkout installed, so checks would not test the change: make \
                 the environment with `setup.run` instead",
                folder.display()
            )
            .into()),
            None => Ok(()),
        }
    }

    /// Saves what `setup` has just made, for the next leases of the run that get this worktree.
    pub fn save_setup(&mut self, job: &Job, setup: &Preparation) -> Result<(), Broken> {
        let can_be_reused = setup.inputs.is_some() && setup.run.is_some() && self.claim.record.agent_free;
        let Some((layout, began)) = self.layout.as_ref().zip(self.laid_at).filter(|_| can_be_reused) else {
            return Ok(());
        };
        let tree = &self.claim.tree;
        tree.set_index(&layout.laid)?;
        let others = [tree.others()?, tree.others_in_submodules()?].concat();
        tree.set_index(&layout.base)?;
        let others = others.iter().map(|name| name.components().collect::<PathBuf>());
        let (mut entries, untouched): (Vec<_>, Vec<_>) =
            others.partition(|name| setup.cache.is_empty() || began.has_seen_change_in(&tree.path.join(name)));
        // `setup` may have changed git's settings too.
        entries.push(PathBuf::from(".git/config"));
        let saved = SavedSetup {
            run: job.run.clone(),
            prepared: self.prepared.clone(),
            entries,
            relies_on_cache: !untouched.is_empty(),
            has_clean_caches: self.claim.record.clean_caches,
        };
        // Without the copy, the next lease only runs `setup` again.
        if saved.save(&tree.path, &pool::tool_folders(&tree.path)).is_ok() {
            self.claim.record.restored = Some(Moment::now(&self.claim.file)?);
        }
        Ok(self.claim.save()?)
    }

    /// Lets other worktrees start with this one's downloads, if no agent's code can have touched them.
    pub fn share_caches(&self, pool: &Pool) {
        if self.claim.record.clean_caches {
            // Without them, others only download again.
            _ = pool.caches.replace_with(&pool::tool_folders(self.path()));
        }
    }
}
