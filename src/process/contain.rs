//! Limits where a child may write, with Landlock. Reading, running and the network are not limited.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Where a process may write. A place that does not exist is left out.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Bounds {
    /// Writable with all that is in them, even inside a `protected` place.
    pub open: Vec<PathBuf>,
    /// Writable except for the `protected` places in them.
    pub around: Vec<PathBuf>,
    pub protected: Vec<PathBuf>,
}

/// Whether this kernel can hold a process to its [`Bounds`], and if not, why.
pub fn containment() -> Result<(), String> {
    system::available()
}

impl Bounds {
    /// Calls `start` so that the process which it starts is held to these bounds, where the kernel can do that.
    pub(super) fn confine<T: Send>(&self, start: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        if containment().is_err() {
            return start();
        }
        // A restriction binds one thread and its children for good, so it gets a thread that ends with the spawn.
        let confined = || system::restrict_thread(&self.writable()).and_then(|()| start());
        std::thread::scope(|scope| {
            std::thread::Builder::new().spawn_scoped(scope, confined)?.join().map_err(|_| io::ErrorKind::Other)?
        })
    }

    /// Landlock can only allow. So a folder that holds a protected place is replaced by its other entries, level by
    /// level, and nothing new can be made directly in it.
    fn writable(&self) -> Vec<PathBuf> {
        let real = |paths: &[PathBuf]| paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>();
        let (mut writable, mut pending, protected) = (real(&self.open), real(&self.around), real(&self.protected));
        while let Some(path) = pending.pop() {
            if protected.iter().any(|place| path.starts_with(place)) {
                continue;
            }
            if protected.iter().any(|place| place.starts_with(&path)) {
                // A rule for a link would open its target, which is judged where it really lies.
                let entries = path.read_dir().into_iter().flatten().flatten();
                let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
                pending.extend(entries.map(|entry| entry.path()));
            } else {
                writable.push(path);
            }
        }
        writable
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::path::PathBuf;

    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible as _, Ruleset, RulesetAttr as _, RulesetCreatedAttr as _, RulesetError,
        path_beneath_rules,
    };

    pub fn available() -> Result<(), String> {
        // The first version of Landlock refuses every move between folders, which no build tool survives.
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let probe = ruleset.handle_access(AccessFs::from_write(ABI::V2)).and_then(Ruleset::create);
        probe.map(drop).map_err(|_| "this kernel has no usable Landlock, which needs Linux 5.19 or later".to_owned())
    }

    pub fn restrict_thread(writable: &[PathBuf]) -> io::Result<()> {
        let restrict = || -> Result<_, RulesetError> {
            let writing = AccessFs::from_write(ABI::V3);
            let ruleset = Ruleset::default().handle_access(writing)?.create()?;
            ruleset.add_rules(path_beneath_rules(writable, writing))?.restrict_self()
        };
        restrict().map(drop).map_err(io::Error::other)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::path::PathBuf;

    pub fn available() -> Result<(), String> {
        Err("only Linux has Landlock".to_owned())
    }

    pub fn restrict_thread(_writable: &[PathBuf]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_protected_place_is_cut_out_and_a_link_to_it_opens_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["home/state/worktree", "home/state/runs", "home/cache", "tmp/deep"] {
            std::fs::create_dir_all(root.join(name)).unwrap();
        }
        std::os::unix::fs::symlink(root.join("home/state"), root.join("link")).unwrap();
        let bounds = Bounds {
            open: vec![root.join("home/state/worktree"), root.join("missing")],
            around: vec![root.clone()],
            protected: vec![root.join("link")],
        };
        let mut writable = bounds.writable();
        writable.sort();
        assert_eq!(writable, ["home/cache", "home/state/worktree", "tmp"].map(|name| root.join(name)));
    }
}
