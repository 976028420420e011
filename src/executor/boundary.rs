//! The one boundary around every process of a job: where it may write, and what it is told when it tries elsewhere.
//! `docs/security.md` says the same for users.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use super::worktree::pool;
use super::{Attempt, Local};
use crate::config::Config;
use crate::git::Worktree;
use crate::job::{Ending, Outcome};
use crate::process;
use crate::remove::remove_all;
use crate::sandbox::{self, Sandbox, Writable};
use crate::toolchain::caches::ToolFolders;

/// What programs print when the kernel refuses a write or a signal, in small letters.
const REFUSALS: [&str; 7] = [
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "eacces",
    "eperm",
    "erofs",
    "accessdenied",
];

/// A workspace that is ready for a job.
#[derive(Clone)]
pub struct Workplace {
    pub path: PathBuf,
    pub tools: ToolFolders,
    /// Not set in the user's checkout.
    pub worktree: Option<Worktree>,
}

/// A job's own temporary folder. It is not in the state, because a socket's path may have only about 100 bytes.
pub struct Scratch(Option<PathBuf>);

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("runner-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        Ok(Self(Some(folder.keep())))
    }

    pub fn path(&self) -> &Path {
        self.0.as_deref().unwrap_or(Path::new(""))
    }

    /// Leaves it to the supervisor of a service, which removes it when the service ends.
    pub fn hand_over(mut self) {
        self.0 = None;
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = self.0.as_deref().map(remove_all);
    }
}

impl Local {
    /// Whether steps are contained on this machine.
    pub(super) fn contains(&self) -> bool {
        self.settings.config.contained && sandbox::availability().is_ok()
    }

    /// What every step may write besides its workspace and its temporary folder.
    pub(super) fn also_writable(&self, place: &Workplace) -> Vec<PathBuf> {
        let own = [&place.tools.caches, &place.tools.builds];
        own.into_iter().chain(&self.settings.config.writable).cloned().collect()
    }

    /// The sandbox for a process that may write its workspace and `more`, if steps are contained here.
    pub(super) fn sandbox(&self, place: &Workplace, more: Vec<PathBuf>, private_ports: bool) -> Option<Sandbox> {
        let settings = &self.settings;
        // These stay read-only even where the user has opened a folder around them.
        let mut protected = vec![settings.state_home.clone(), settings.project.clone(), settings.project.join(".git")];
        protected.extend(settings.repo.iter().map(|repo| repo.dir.clone()).chain(Config::path()));
        if place.worktree.is_none() {
            // A submodule that was cloned before it was added has a git folder of its own.
            let declared = std::fs::read_to_string(place.path.join(".gitmodules")).unwrap_or_default();
            let paths = declared.lines().filter_map(|line| line.trim().strip_prefix("path = "));
            protected.extend(paths.map(|path| place.path.join(path).join(".git")).filter(|folder| folder.is_dir()));
        }
        let open = more.into_iter().chain([place.path.clone()]).collect();
        let services = process::services(&pool::service_markers(&place.path));
        let services = services.iter().filter_map(|id| id.parse().ok()).collect();
        self.contains().then_some(Sandbox { writable: Some(Writable { open, protected }), private_ports, services })
    }
}

impl Attempt<'_> {
    /// If a contained process failed and seems to have met the boundary, adds to its output how to allow what it tried.
    pub(super) fn explain_refusal(&self, outcome: &mut Outcome) {
        let output = outcome.tail.to_lowercase();
        let has_failed = !matches!(outcome.ending, Ending::Exited(0) | Ending::Cancelled);
        if has_failed && REFUSALS.iter().any(|words| output.contains(words)) {
            outcome.tail += &format!(
                "\nrunner: a step may write only its workspace, $TMPDIR and runner's caches, and may signal only its own \
                 processes. To open a folder, list it under `writable` in {}. A `run` or `check` step that must act on \
                 the machine can say `contained: false`.\n",
                Config::file_name()
            );
        }
    }
}
