//! Where agents and checks may write. `docs/security.md` says the same for users.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Settings;
use crate::process::{Bounds, build_caches};

/// What ordinary programs write to in passing. Their own output streams are pipes, which need no rule.
const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx", "/dev/pts", "/dev/shm"];

/// A job's own temporary folder. It is not in the state, because a socket's path may have only about 100 bytes.
pub fn scratch() -> io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt as _;

    tempfile::Builder::new().prefix("runner-").permissions(std::fs::Permissions::from_mode(0o700)).tempdir()
}

impl Settings {
    /// An agent may write only what is listed.
    pub(super) fn agent_bounds(&self, workspace: &Path, scratch: &Path, writable: &[PathBuf]) -> Bounds {
        let mut bounds = self.bounds(workspace, scratch, build_caches(workspace));
        bounds.around.extend(DEVICES.map(PathBuf::from));
        bounds.open.extend_from_slice(writable);
        bounds
    }

    /// A check may write all but what is protected.
    pub(super) fn check_bounds(&self, workspace: &Path, scratch: &Path) -> Bounds {
        let mut bounds = self.bounds(workspace, scratch, build_caches(workspace));
        bounds.around.push("/".into());
        bounds
    }

    /// Even `git status` runs the LFS filter, which stores what it reads. This sends that to `scratch`, so that the
    /// repository's own large files can stay out of reach.
    pub(super) fn lfs_variable(&self, scratch: &Path) -> Option<(String, String)> {
        self.repo.as_ref().filter(|repo| repo.dir.join("lfs").is_dir())?;
        let storage = scratch.join("lfs").display().to_string().replace('\'', r"'\''");
        Some(("GIT_CONFIG_PARAMETERS".to_owned(), format!("'lfs.storage={storage}'")))
    }

    fn bounds(&self, workspace: &Path, scratch: &Path, around: Vec<PathBuf>) -> Bounds {
        let mut protected = vec![self.state_home.clone(), self.project.clone()];
        if let Some(repo) = &self.repo {
            protected.push(repo.dir.clone());
            // The run may have been launched from a linked worktree of the user's. This is the main one.
            protected.extend(repo.dir.parent().filter(|_| repo.dir.ends_with(".git")).map(Path::to_owned));
        }
        Bounds { open: vec![workspace.to_owned(), scratch.to_owned()], around, protected }
    }
}
