//! The places that a contained process may write.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What ordinary programs write to in passing. A process's own output goes to pipes, which need no rule.
const DEVICES: [&str; 11] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
    "/dev/dri",
    "/dev/kvm",
    "/proc",
];

/// Where a process may write. Of the places that hold a file, the innermost one decides. If a place is in both lists,
/// it is open.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Writable {
    pub open: Vec<PathBuf>,
    /// Read-only, even inside an open place.
    pub protected: Vec<PathBuf>,
}

impl Writable {
    /// The same places without links in their paths, plus the devices. Those that do not exist are left out.
    pub(super) fn resolved(&self) -> Self {
        let devices = DEVICES.map(PathBuf::from).into_iter().filter(|device| device.exists());
        let open: Vec<_> = self.open.iter().filter_map(|path| path.canonicalize().ok()).chain(devices).collect();
        let protected = self.protected.iter().filter_map(|path| path.canonicalize().ok());
        Self { protected: protected.filter(|place| !open.contains(place)).collect(), open }
    }
}

/// Landlock and seccomp cannot be given nested rules, so these work them out.
#[cfg(any(target_os = "linux", test))]
impl Writable {
    /// Whether `path`, which has no links in it, may be written.
    pub(super) fn allows(&self, path: &std::path::Path) -> bool {
        let is_listed = |list: &[PathBuf], place: &std::path::Path| list.iter().any(|listed| listed == place);
        let innermost =
            path.ancestors().find(|place| is_listed(&self.open, place) || is_listed(&self.protected, place));
        innermost.is_some_and(|place| is_listed(&self.open, place))
    }

    /// The protected places that lie inside an open one.
    pub(super) fn nested_protected(&self) -> impl Iterator<Item = &PathBuf> {
        self.protected.iter().filter(|place| self.open.iter().any(|open| place.starts_with(open)))
    }

    /// The same rules as a list of whole trees. A folder that holds a protected place is replaced by its other
    /// entries, so nothing can be added to or removed from that folder itself.
    pub(super) fn whole_trees(&self) -> Vec<PathBuf> {
        let (mut trees, mut pending) = (Vec::new(), self.open.clone());
        while let Some(path) = pending.pop() {
            if self.protected.contains(&path) {
                continue;
            }
            if self.protected.iter().any(|place| place.starts_with(&path)) {
                // A rule for a link would open its target, which is judged where it really lies.
                let entries = path.read_dir().into_iter().flatten().flatten();
                let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
                pending.extend(entries.map(|entry| entry.path()));
            } else {
                trees.push(path);
            }
        }
        trees
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_place_decides_and_a_link_opens_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["home/state/worktree", "home/state/runs", "home/cache", "tmp/deep"] {
            std::fs::create_dir_all(root.join(name)).unwrap();
        }
        std::os::unix::fs::symlink(root.join("home/state"), root.join("link")).unwrap();
        let open = vec![root.clone(), root.join("home/state/worktree"), root.join("missing")];
        let writable = Writable { open, protected: vec![root.join("link")] }.resolved();

        let mut trees: Vec<_> = writable.whole_trees().into_iter().filter(|tree| tree.starts_with(&root)).collect();
        trees.sort();
        assert_eq!(trees, ["home/cache", "home/state/worktree", "tmp"].map(|name| root.join(name)));
        let allowed =
            ["home/new", "home/state/runs/a", "home/state/worktree/a"].map(|it| writable.allows(&root.join(it)));
        assert_eq!(allowed, [true, false, true]);
    }
}
