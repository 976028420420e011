//! Replacing a file of the user's checkout in one step.

use std::fs;
use std::io::{self, Write as _};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

/// New bytes on disk beside the file that they will replace, with its permissions.
pub struct Staged {
    file: tempfile::NamedTempFile,
    /// Where the file really is, behind any links.
    target: PathBuf,
}

impl Staged {
    pub fn new(project: &Path, name: &str, bytes: &[u8]) -> io::Result<Self> {
        let path = project.join(name);
        let real =
            path.ancestors().find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)));
        let target: PathBuf = real.ok_or(io::ErrorKind::NotFound)?.components().collect();
        if !target.starts_with(project.canonicalize()?) {
            return Err(io::Error::other("a link leads out of the project"));
        }
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        if let Ok(existing) = fs::metadata(&target) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        Ok(Self { file, target })
    }

    pub fn replace(self) -> io::Result<()> {
        self.file.persist(self.target).map(drop).map_err(|error| error.error)
    }
}
