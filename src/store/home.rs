//! Which folder of the state belongs to a project, also after the project's own folder was renamed or moved.
//!
//! The folder is named after the place where the project was first seen. Its `project.json` says where it was last
//! seen, and holds the inode and creation time by which it is recognised elsewhere on the same file system.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Store, write_private};
use crate::ids::safe_name;

const FILE: &str = "project.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Sighting {
    format: u32,
    /// The repository's common git folder, or the project's folder where there is no repository.
    place: PathBuf,
    inode: u64,
    created: Option<SystemTime>,
    /// The places that it has moved from.
    former: Vec<PathBuf>,
}

impl Sighting {
    fn of(place: &Path) -> io::Result<Self> {
        let found = fs::metadata(place)?;
        Ok(Self {
            format: 1,
            place: place.to_owned(),
            inode: found.ino(),
            created: found.created().ok(),
            former: Vec::new(),
        })
    }

    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()
    }

    /// An inode alone would not do: that of a deleted folder is soon given to another.
    fn is_same_folder(&self, other: &Self) -> bool {
        self.created.is_some() && (self.inode, self.created) == (other.inode, other.created)
    }
}

/// The checkout whose git folder is `place`.
fn top(place: &Path) -> &Path {
    place.parent().filter(|_| place.ends_with(".git")).unwrap_or(place)
}

/// The folder under `home` that has the state of the project at `place`, or that will have it.
pub(super) fn folder_of(home: &Path, place: &Path) -> PathBuf {
    let text = place.to_string_lossy();
    let name = text.trim_end_matches("/.git").rsplit('/').next().unwrap_or_default();
    let name = format!("{}-{}", safe_name(name), &crate::digest::of_bytes(text.as_bytes())[..12]);
    let is_free = |folder: &PathBuf| Sighting::read(folder).is_none_or(|seen| seen.place == place);
    let usual = home.join(&name);
    if usual.exists() && is_free(&usual) {
        return usual;
    }
    let here = Sighting::of(place).ok();
    let is_ours = |seen: Sighting| seen.place == place || here.as_ref().is_some_and(|here| seen.is_same_folder(here));
    let known = folders(home).find(|folder| Sighting::read(folder).is_some_and(is_ours));
    // The usual folder may belong to a project that was here before.
    let mut unused = [usual.clone()].into_iter().chain((2..).map(|number| home.join(format!("{name}-{number}"))));
    known.or_else(|| unused.find(is_free)).unwrap_or(usual)
}

fn folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(home).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Store {
    /// The state of every project that has runs. A `project` is empty if it was never recorded, and no `repo` is set.
    pub fn all(home: &Path) -> Vec<Self> {
        let with_runs = folders(home).filter(|folder| folder.join("runs").is_dir());
        let project =
            |folder: &Path| Sighting::read(folder).map(|seen| top(&seen.place).to_owned()).unwrap_or_default();
        with_runs.map(|folder| Self { project: project(&folder), repo: None, folder }).collect()
    }

    /// Records where the project is now.
    pub fn note_place(&self) -> io::Result<()> {
        let mut now = Sighting::of(self.repo.as_ref().map_or(&self.project, |repo| &repo.dir))?;
        let before = Sighting::read(&self.folder);
        if let Some(before) = &before {
            now.former.extend(before.former.iter().chain([&before.place]).filter(|it| **it != now.place).cloned());
        }
        if before.as_ref() == Some(&now) {
            return Ok(());
        }
        write_private(&self.folder.join(FILE), &serde_json::to_vec(&now)?)
    }

    /// Where `path` is now, if it lay in the project before that was moved.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        let seen = Sighting::read(&self.folder).filter(|seen| !path.starts_with(top(&seen.place)))?;
        let inside = seen.former.iter().find_map(|former| path.strip_prefix(top(former)).ok())?;
        Some(top(&seen.place).join(inside).components().collect())
    }
}
