//! The user's git hooks that judge a commit or a push, whether they are files or are defined in git's configuration.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use walkdir::WalkDir;

use super::settings::{self, Setting};
use super::{Git, Result};
use crate::digest;

/// The hooks that run for a commit, in their order. `post-commit` is not among them: it cannot refuse, and may push.
pub const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
pub const PUSH_HOOK: &str = "pre-push";

#[derive(Debug, Clone)]
pub struct Hooks {
    checkout: PathBuf,
    /// Where git looks for the checkout's hooks.
    pub folder: PathBuf,
    /// The `hook.NAME.*` settings, which git knows from version 2.54 on.
    configured: Vec<Setting>,
}

impl Hooks {
    pub fn of(checkout: &Path) -> Result<Self> {
        let folder = Git::new(checkout, ["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).text()?.into();
        let mut configured = settings::read(Git::new(checkout, settings::LIST))?;
        configured.retain(|setting| matches!(setting.parts(), ("hook", Some(_), _)));
        Ok(Self { checkout: checkout.to_owned(), folder, configured })
    }

    pub fn has(&self, event: &str) -> bool {
        self.digest(event).is_some()
    }

    pub fn judge_commits(&self) -> bool {
        COMMIT_HOOKS.iter().any(|event| self.has(event))
    }

    /// Each event that has a hook, with a hash of what runs for it.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let events = COMMIT_HOOKS.into_iter().chain([PUSH_HOOK]);
        events.filter_map(|event| Some((event.to_owned(), self.digest(event)?))).collect()
    }

    fn digest(&self, event: &str) -> Option<String> {
        let is_active = access(self.folder.join(event), Access::EXEC_OK).is_ok();
        let script = fs::read(self.scripts().join(event)).ok().filter(|_| is_active).map(digest::of_bytes);
        let named = self.configured.iter().filter(|setting| setting.parts().2 == "event" && setting.value == event);
        let names: Vec<_> = named.map(|setting| setting.parts().1).collect();
        let definitions = self.configured.iter().filter(|setting| names.contains(&setting.parts().1));
        let definitions: Vec<_> = definitions.map(|setting| (&setting.key, &setting.value)).collect();
        (script.is_some() || !definitions.is_empty()).then(|| digest::of_value(&(script, definitions)))
    }

    /// The folder of the scripts that people write. husky's own folder, `_`, has a stub for every event, which runs the
    /// script of that name in the folder above if there is one.
    fn scripts(&self) -> &Path {
        self.folder.parent().filter(|_| self.folder.ends_with("_")).unwrap_or(&self.folder)
    }

    /// The folder of hooks for a commit in `worktree`. It is always the user's version that judges. Where the worktree
    /// has an exact copy, that one runs, because a script may find the project from its own place.
    pub fn folder_for(&self, worktree: &Path) -> PathBuf {
        let in_worktree = |path: &Path| {
            let relative = path
                .strip_prefix(&self.checkout)
                .ok()
                .filter(|relative| !relative.starts_with(".git") || *relative == Path::new(".git/hooks"));
            relative.map(|relative| worktree.join(relative))
        };
        let is_copy = in_worktree(self.scripts()).is_some_and(|theirs| contents(&theirs) == contents(self.scripts()));
        in_worktree(&self.folder).filter(|_| is_copy).unwrap_or_else(|| self.folder.clone())
    }
}

/// Whether a file among the hooks has a say in commits or pushes. Those that run after the event, and may push, have none.
pub(super) fn is_wanted(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    !name.starts_with(b"post-") && !name.ends_with(b".sample")
}

/// Each such file in `folder`, whether it can be run, and its bytes.
fn contents(folder: &Path) -> Vec<(PathBuf, bool, Vec<u8>)> {
    let files = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
        .flatten()
        .filter(|entry| entry.path().is_file());
    let read = |path: &Path| {
        Some((path.strip_prefix(folder).ok()?.to_owned(), access(path, Access::EXEC_OK).is_ok(), fs::read(path).ok()?))
    };
    files.filter_map(|entry| read(entry.path())).collect()
}
