//! One worktree in use: laying out the files that a job starts with, and collecting what it made of them.
//!
//! Nothing is undone when a job ends. The next job's files are laid over whatever is there, unless a [`StatSnapshot`] shows
//! that they are right already. So a run of jobs that change nothing starts no git after its first.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::pool::{self, Claim, Pool, Standing, Writing};
use super::prepared::{self, Prepared, SavedSetup};
use super::stat_cache::{Moment, StatSnapshot, fingerprint};
use super::{files, ignored, setup_inputs};
use crate::executor::boundary::Workplace;
use crate::executor::secrets::{self, KnownSecrets};
use crate::executor::{Broken, caches};
use crate::git::{self, Status, StepsGit, Worktree};
use crate::ids::Oid;
use crate::job::{Action, Checkout, Edits, Job, Preparation, Purpose, Salvage};
use crate::policy::Globs;
use crate::redact::Redactor;
use crate::remove::remove_all;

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

/// What stays of a worktree's untracked files when it passes to another lease.
#[derive(Clone, Copy)]
struct Handover<'a> {
    cache: &'a Globs,
    saved: Option<&'a SavedSetup>,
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

    /// Notes that an agent is about to work here.
    pub fn admit_agent(&mut self) -> Result<(), Broken> {
        (self.claim.record.agent_free, self.claim.record.clean_caches) = (false, false);
        self.agent_came_at = Some(Moment::now(&self.claim.file)?);
        Ok(self.claim.save()?)
    }

    /// Copies the source files that the latest agent wrote and git ignores into `archive`.
    pub fn keep_ignored_source(&self, archive: &Path, redactor: &Redactor) -> Result<(), Broken> {
        let Some(since) = self.agent_came_at else { return Ok(()) };
        let mut found = self.claim.tree.ignored()?;
        found.retain(|path| !self.prepared.copied.contains(path));
        Ok(ignored::keep_source(self.path(), &found, since, archive, redactor)?)
    }

    /// Lets other worktrees start with this one's downloads, if no agent's code can have touched them.
    pub fn share_caches(&self, pool: &Pool) {
        if self.claim.record.clean_caches {
            // Without them, others only download again.
            _ = pool.caches.replace_with(&pool::tool_folders(self.path()));
        }
    }

    /// Readies the steps' git folder for `job`, or with no job for `setup`.
    pub fn prepare_steps_git(&mut self, pool: &Pool, job: Option<&Job>) -> Result<(), Broken> {
        let base = self.layout.as_ref().ok_or("the worktree was not laid out")?.base.clone();
        let (tree, users, action) = (&self.claim.tree, pool.users_git()?, job.map(|job| &job.action));
        if let Some(Action::CommitHooks { content, .. }) = action {
            tree.set_index(content)?;
            (self.snapshot, self.steps_git) = (None, None);
        }
        let moves = git::branch_moves();
        if self.steps_git != Some((self.steps_git_fingerprint(), moves)) {
            tree.update_steps_git(&base)?;
        }
        // No step can switch off the user's hooks, or leave hooks of its own for a step that has all the user's rights.
        let runs_hooks = matches!(action, Some(Action::CommitHooks { .. } | Action::PushHook(_)));
        if runs_hooks || job.is_some_and(|job| !job.contained && !self.claim.record.agent_free) {
            tree.reset_steps_settings(&base)?;
        }
        let hooks = runs_hooks.then(|| users.hooks.folder_for(&tree.path));
        let may_push = matches!(action, Some(Action::Command(command)) if command.purpose != Purpose::Measure);
        tree.configure_steps_git(&StepsGit { settings: &users.settings, hooks: hooks.as_deref(), may_push })?;
        self.steps_git = Some((self.steps_git_fingerprint(), moves));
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
            (self.prepared.by, self.prepared.on) = (Some(setup.clone()), Some(layout.target.clone()));
        }
        self.prepared.store(self.path())?;
        self.claim.record.writing.iter_mut().for_each(|writing| writing.laid = Some(layout.laid.clone()));
        self.layout = Some(layout);
        self.share_caches(pool);
        Ok(self.claim.save()?)
    }

    /// Saves what `setup` has just made, for the next leases of the run that get this worktree.
    pub fn save_setup(&mut self, job: &Job, setup: &Preparation) -> Result<(), Broken> {
        let can_be_reused = setup.inputs.is_some() && setup.run.is_some() && self.claim.record.agent_free;
        let Some((layout, began)) = self.layout.as_ref().zip(self.laid_at).filter(|_| can_be_reused) else {
            return Ok(());
        };
        let tree = &self.claim.tree;
        tree.set_index(&layout.laid)?;
        let others = tree.others()?;
        tree.set_index(&layout.base)?;
        let others = others.iter().map(|name| name.components().collect::<PathBuf>());
        let (entries, untouched): (Vec<_>, Vec<_>) =
            others.partition(|name| setup.cache.is_empty() || began.has_seen_change_in(&tree.path.join(name)));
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

    /// The tree of the files, through an index of its own.
    fn files_aside(&self, pool: &Pool, layout: &Layout, secrets: &KnownSecrets) -> Result<Oid, Broken> {
        let scratch = tempfile::tempdir()?;
        let aside = pool.repo.files_with_index(self.path(), &scratch.path().join("index"))?;
        aside.set_index(&layout.laid)?;
        self.stage(pool, &aside, aside.status()?, layout, secrets)
    }

    /// The tree of the files, or nothing if they are as they were laid.
    fn files_now(&mut self, pool: &Pool, layout: &Layout, secrets: &KnownSecrets) -> Result<Option<Oid>, Broken> {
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
    fn without_copies(&self, pool: &Pool, target: &Oid, content: &Oid) -> Result<Oid, Broken> {
        if self.prepared.copied.is_empty() {
            return Ok(content.clone());
        }
        Ok(pool.repo.with_files_from(target, content, |path| !self.prepared.copied.contains(Path::new(path)))?)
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

    fn step_used_git(&self) -> bool {
        self.steps_git.is_none_or(|(known, _)| known != self.steps_git_fingerprint())
    }

    fn steps_git_fingerprint(&self) -> u64 {
        let folder = self.claim.tree.steps_git_dir();
        let places = ["HEAD", "index", "packed-refs", "MERGE_HEAD", "index.lock", "objects/info/alternates"];
        let found = places.iter().filter_map(|name| folder.join(name).symlink_metadata().ok());
        found.fold(0, |sum, entry| fingerprint(&entry).wrapping_add(sum))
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

/// A commit of `content` on `base` and `merged`, unless it would change nothing.
fn candidate(pool: &Pool, base: &Oid, content: &Oid, merged: &[Oid]) -> Result<Option<Oid>, Broken> {
    let differs = !pool.repo.changed_files(base, content)?.is_empty();
    let parents: Vec<_> = [base].into_iter().chain(merged).collect();
    Ok(differs.then(|| pool.repo.checkpoint(content, &parents)).transpose()?)
}
