//! Proves without git that nothing in a worktree has changed.
//!
//! Every write moves a file's change time, which no program can set back, and every new, removed or renamed name moves
//! that of its folder. The one gap is a write within the same tick of the clock as the one before. So a snapshot is taken
//! only if every entry is older than a reading of the file system's own clock; otherwise git has to look.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::io;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// A time as the file system gives it to files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(i64, i64);

impl Moment {
    /// Reads the clock by touching `file`.
    pub fn now(file: &File) -> io::Result<Self> {
        // Recent kernels give a finer time to a file whose last one has been looked at.
        file.metadata()?;
        file.set_modified(SystemTime::now())?;
        Ok(Self::of(&file.metadata()?))
    }

    /// Whether `path` is a plain file that was last written before this moment.
    pub fn is_after_write_of(self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|entry| entry.is_file() && Self::of(&entry) < self)
    }

    /// Whether anything at or below `path` has changed from this moment on.
    pub fn has_seen_change_in(self, path: &Path) -> bool {
        let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
        entries.filter_map(|entry| entry.path().symlink_metadata().ok()).any(|entry| Self::of(&entry) >= self)
    }

    /// When an entry was last changed.
    pub fn of(entry: &Metadata) -> Self {
        Self(entry.ctime(), entry.ctime_nsec())
    }
}

#[derive(Debug)]
pub struct StatSnapshot {
    root: PathBuf,
    skipped: HashSet<PathBuf>,
    before: Moment,
    sum: u64,
}

impl StatSnapshot {
    /// Stamps all under `root` but `.git` and the `ignored` folders, if none of it has changed since `before`.
    pub fn take(root: &Path, ignored: &[PathBuf], before: Moment) -> Option<Self> {
        let skipped = ignored.iter().map(|folder| root.join(folder)).chain([root.join(".git")]).collect();
        let snapshot = Self { root: root.to_owned(), skipped, before, sum: 0 };
        Some(Self { sum: snapshot.survey()?, ..snapshot })
    }

    pub fn holds(&self) -> bool {
        self.survey() == Some(self.sum)
    }

    /// The sum of all fingerprints. It gives up at the first entry that is too new, or cannot be read.
    fn survey(&self) -> Option<u64> {
        let old = |entry: &Metadata| (Moment::of(entry) < self.before).then(|| fingerprint(entry));
        let mut sum = old(&self.root.symlink_metadata().ok()?)?;
        let mut folders = vec![self.root.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).ok()? {
                let entry = entry.ok()?;
                let found = entry.metadata().ok()?;
                if found.is_dir() {
                    let path = entry.path();
                    if self.skipped.contains(&path) {
                        continue;
                    }
                    folders.push(path);
                }
                sum = sum.wrapping_add(old(&found)?);
            }
        }
        Some(sum)
    }
}

/// Differs once the entry has been written or replaced.
pub fn fingerprint(entry: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (entry.ino(), entry.mode(), entry.size(), entry.mtime(), entry.mtime_nsec(), entry.ctime(), entry.ctime_nsec())
        .hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot_of(root: &Path) -> StatSnapshot {
        let clock = tempfile::tempfile().unwrap();
        std::iter::repeat_with(|| StatSnapshot::take(root, &["target/".into()], Moment::now(&clock).unwrap()))
            .flatten()
            .next()
            .unwrap()
    }

    #[test]
    fn an_edit_that_keeps_size_and_time_is_seen_and_an_ignored_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let (root, file) = (folder.path(), folder.path().join("src/a"));
        ["src/empty", "target"].iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
        fs::write(&file, "one").unwrap();

        let snapshot = snapshot_of(root);
        fs::write(root.join("target/out"), "").unwrap();
        assert!(snapshot.holds());
        let modified = file.metadata().unwrap().modified().unwrap();
        fs::write(&file, "two").unwrap();
        File::open(&file).unwrap().set_modified(modified).unwrap();
        assert!(!snapshot.holds());

        let snapshot = snapshot_of(root);
        fs::write(root.join("src/empty/new"), "").unwrap();
        assert!(!snapshot.holds());
    }
}
