//! A checkout as a run will see it: without the files that git ignores.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use crate::formats::Files;
use crate::formats::detect::Survey;
use crate::git::{Git, GitError};
use crate::plan::Folder;
use crate::store::Store;

/// An ignored lock file or environment is missing from every worktree, so no command may be chosen because of it.
pub struct Tracked<'a> {
    project: &'a Path,
    /// The names in each folder. Without a repository there is no such list, and every file counts.
    folders: Option<BTreeMap<String, BTreeSet<String>>>,
}

impl<'a> Tracked<'a> {
    pub fn of(store: &'a Store) -> Result<Self, GitError> {
        let project = &store.project;
        if store.repo.is_none() {
            return Ok(Self { project, folders: None });
        }
        let mut folders = BTreeMap::<_, BTreeSet<_>>::new();
        for file in Git::new(project, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).fields()? {
            for path in Path::new(&file).ancestors() {
                let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
                let [folder, name] = [folder.as_os_str(), name].map(|text| text.to_string_lossy().into_owned());
                folders.entry(folder).or_default().insert(name);
            }
        }
        Ok(Self { project, folders: Some(folders) })
    }
}

impl Tracked<'_> {
    /// The package of a monorepo that the current folder belongs to. It is empty where that is the whole project.
    pub fn current_package(&self) -> io::Result<String> {
        let folder = std::env::current_dir()?;
        let inside = folder.strip_prefix(self.project).unwrap_or(Path::new(""));
        Ok(Survey::package_around(self, &inside.to_string_lossy()))
    }
}

impl Files for Tracked<'_> {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        match &self.folders {
            Some(folders) if !folders.get(folder).is_some_and(|names| names.contains(name)) => {
                Err(io::ErrorKind::NotFound.into())
            }
            _ => Folder(self.project).read(path),
        }
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let Some(folders) = &self.folders else { return Folder(self.project).list(folder) };
        Ok(folders.get(folder).ok_or(io::ErrorKind::NotFound)?.iter().cloned().collect())
    }

    fn is_executable(&self, path: &str) -> bool {
        which::which(self.project.join(path)).is_ok()
    }
}
