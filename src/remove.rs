//! Removing what a step left behind.

use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Removes a file or a folder, if it is there. It follows no link, and read-only folders do not stop it.
pub fn remove_all(path: &Path) -> io::Result<()> {
    // A slash at the end would make a link stand for its target.
    let path: &Path = &path.components().collect::<PathBuf>();
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        fs::read_dir(path)?.try_for_each(|entry| remove_all(&entry?.path()))?;
        fs::remove_dir(path)
    })
}
