//! Makes one folder an exact copy of another, copying only what differs.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::Path;

use super::stat_cache::Moment;
use crate::remove::remove_all;

/// Makes `to` what `from` is: a file, a link or a folder. Files count as equal if their sizes, modes and times are, and
/// the copy has not been changed `since`. No link is followed, and one that leads into `from` by its full path is made to
/// lead into `to`.
pub fn mirror(from: &Path, to: &Path, since: Option<Moment>) -> io::Result<()> {
    Mirror { from, to, since }.entry(from, to, &from.symlink_metadata()?, to.symlink_metadata().ok())
}

struct Mirror<'a> {
    from: &'a Path,
    to: &'a Path,
    since: Option<Moment>,
}

impl Mirror<'_> {
    fn entry(&self, source: &Path, copy: &Path, wanted: &Metadata, found: Option<Metadata>) -> io::Result<()> {
        if wanted.is_dir() {
            make_writable_folder(copy, found)?;
            self.folder(source, copy)?;
        } else if wanted.is_symlink() {
            let target = fs::read_link(source)?;
            let target = target.strip_prefix(self.from).map_or(target.clone(), |inside| self.to.join(inside));
            if fs::read_link(copy).ok().as_ref() != Some(&target) {
                remove_all(copy)?;
                symlink(target, copy)?;
            }
        } else if wanted.is_file() && !found.is_some_and(|found| self.is_same_file(wanted, &found)) {
            // Writing in place would also change the hard links that a package manager made to it.
            remove_all(copy)?;
            fs::copy(source, copy)?;
            File::open(copy)?.set_modified(wanted.modified()?)?;
        }
        Ok(())
    }

    fn folder(&self, source: &Path, copy: &Path) -> io::Result<()> {
        let mut present = HashMap::new();
        for entry in fs::read_dir(copy)? {
            let entry = entry?;
            present.insert(entry.file_name(), entry.metadata()?);
        }
        for entry in fs::read_dir(source)? {
            let entry = entry?;
            let name = entry.file_name();
            self.entry(&entry.path(), &copy.join(&name), &entry.metadata()?, present.remove(&name))?;
        }
        present.into_keys().try_for_each(|name| remove_all(&copy.join(name)))
    }

    fn is_same_file(&self, wanted: &Metadata, found: &Metadata) -> bool {
        let summary = |file: &Metadata| (file.is_file(), file.len(), file.permissions(), file.modified().ok());
        summary(wanted) == summary(found) && self.since.is_none_or(|since| Moment::of(found) < since)
    }
}

/// Go makes the folders of its cache read-only. Their copies need not be.
fn make_writable_folder(path: &Path, found: Option<Metadata>) -> io::Result<()> {
    match found.filter(Metadata::is_dir) {
        Some(folder) if folder.permissions().mode() & 0o700 == 0o700 => Ok(()),
        Some(_) => fs::set_permissions(path, fs::Permissions::from_mode(0o700)),
        None => remove_all(path).and_then(|()| fs::create_dir(path)),
    }
}

/// Makes the folders above `file` in `root`, and says whether all of them are real ones. A step may have left links.
pub fn make_folders(root: &Path, file: &Path) -> bool {
    let mut folder = root.to_owned();
    file.parent().into_iter().flatten().all(|name| {
        folder.push(name);
        folder.symlink_metadata().map_or_else(|_| fs::create_dir(&folder).is_ok(), |found| found.is_dir())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_additions_and_links_in_a_copy_are_undone_and_no_link_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let [from, to, outside] = ["from", "to", "outside"].map(|name| folder.path().join(name));
        [from.join("a"), from.join("b"), outside.clone()].iter().for_each(|it| fs::create_dir_all(it).unwrap());
        ["a/file", "b/file"].iter().for_each(|name| fs::write(from.join(name), "one").unwrap());
        symlink(from.join("a/file"), from.join("link")).unwrap();
        mirror(&from, &to, None).unwrap();
        assert_eq!(fs::read_link(to.join("link")).unwrap(), to.join("a/file"));

        fs::write(to.join("a/file"), "other").unwrap();
        fs::write(to.join("a/new"), "").unwrap();
        fs::remove_dir_all(to.join("b")).unwrap();
        symlink(&outside, to.join("b")).unwrap();
        mirror(&from, &to, None).unwrap();
        assert_eq!(["a/file", "b/file"].map(|name| fs::read_to_string(to.join(name)).unwrap()), ["one", "one"]);
        assert!(!to.join("a/new").exists() && outside.read_dir().unwrap().next().is_none());
    }
}
