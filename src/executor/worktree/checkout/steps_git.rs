//! Keeping the git folder that steps see in line with the job.

use super::OpenWorktree;
use crate::executor::Broken;
use crate::executor::worktree::pool::Pool;
use crate::executor::worktree::stat_cache::fingerprint;
use crate::git::{self, StepsGit};
use crate::job::{Action, Job, Purpose};

impl OpenWorktree {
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

    pub(super) fn step_used_git(&self) -> bool {
        self.steps_git.is_none_or(|(known, _)| known != self.steps_git_fingerprint())
    }

    fn steps_git_fingerprint(&self) -> u64 {
        let folder = self.claim.tree.steps_git_dir();
        let places = ["HEAD", "index", "packed-refs", "MERGE_HEAD", "index.lock", "objects/info/alternates"];
        let found = places.iter().filter_map(|name| folder.join(name).symlink_metadata().ok());
        found.fold(0, |sum, entry| fingerprint(&entry).wrapping_add(sum))
    }
}
