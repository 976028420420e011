//! What `setup` did to a worktree, and a saved copy of that, which spares the next lease of the run a `setup` of its own.
//!
//! Each worktree has its own copy, because environments hold absolute paths. No step can write it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::mirror::{make_folders, mirror};
use super::stat_cache::Moment;
use crate::git::Repo;
use crate::ids::{Oid, RunId};
use crate::job::Preparation;
use crate::private::make_private;
use crate::remove::remove_all;
use crate::toolchain::caches::ToolFolders;

/// What `setup` did to the worktree. None of it is any step's edit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Prepared {
    /// Set once it has succeeded.
    pub by: Option<Preparation>,
    /// The content for which it last succeeded.
    pub on: Option<Oid>,
    pub copied: BTreeSet<PathBuf>,
    /// The content before and after its command, if that changed files which are not ignored.
    pub residue: Option<(Oid, Oid)>,
}

/// A copy of what `setup` made in a worktree that no agent had touched.
#[derive(Serialize, Deserialize)]
pub struct SavedSetup {
    /// Another run may find other tools on the machine, or other files to copy.
    pub run: RunId,
    pub prepared: Prepared,
    /// The untracked files and folders that it made.
    pub entries: Vec<PathBuf>,
    /// Whether it found files of `setup.cache` and left them as they were. The copy lacks those.
    pub relies_on_cache: bool,
    /// Whether its downloads went into the project's clean caches. Otherwise the copy has them.
    pub has_clean_caches: bool,
}

pub fn record_file(worktree: &Path) -> PathBuf {
    worktree.with_extension("setup")
}

pub fn saved_folder(worktree: &Path) -> PathBuf {
    worktree.with_extension("saved")
}

impl Prepared {
    pub fn load(worktree: &Path) -> Self {
        read_json(&record_file(worktree)).unwrap_or_default()
    }

    pub fn store(&self, worktree: &Path) -> io::Result<()> {
        write_json(&record_file(worktree), self)
    }

    fn changes_any(&self, repo: &Repo, content: &Oid, matters: impl Fn(&str) -> bool) -> bool {
        let changes =
            |on: &Oid| repo.changed_files(on, content).map_or(true, |paths| paths.iter().any(|it| matters(it)));
        self.on.as_ref().is_none_or(|on| on != content && changes(on))
    }
}

impl SavedSetup {
    /// The worktree's copy, if running `setup` on `content` would make the same.
    pub fn find(worktree: &Path, run: &RunId, setup: &Preparation, repo: &Repo, content: &Oid) -> Option<Self> {
        let inputs = setup.inputs.as_ref()?;
        let saved: Self = read_json(&saved_folder(worktree).join("saved.json"))?;
        // The copy must also still be ignored, and must not lie where the content has files.
        let matters = |path: &str| {
            let is_in_the_way = |entry: &PathBuf| Path::new(path).starts_with(entry) || entry.starts_with(path);
            inputs.matches(path) || path.ends_with(".gitignore") || saved.entries.iter().any(is_in_the_way)
        };
        let is_same_setup = saved.run == *run && saved.prepared.by.as_ref() == Some(setup);
        (is_same_setup && !saved.prepared.changes_any(repo, content, matters)).then_some(saved)
    }

    pub fn save(&self, worktree: &Path, tools: &ToolFolders) -> io::Result<()> {
        let folder = saved_folder(worktree);
        remove_all(&folder.join("saved.json"))?;
        remove_all(&folder)?;
        make_private(&folder.join("files"))?;
        self.copy_entries(worktree, &folder.join("files"), None)?;
        mirror(&tools.builds, &folder.join("builds"), None)?;
        if !self.has_clean_caches {
            mirror(&tools.caches, &folder.join("caches"), None)?;
        }
        write_json(&folder.join("saved.json"), self)
    }

    /// Undoes what steps did to these files after the moment `since`.
    pub fn restore(&self, worktree: &Path, tools: &ToolFolders, since: Option<Moment>) -> io::Result<()> {
        let folder = saved_folder(worktree);
        self.copy_entries(&folder.join("files"), worktree, since)?;
        mirror(&folder.join("builds"), &tools.builds, since)?;
        if self.has_clean_caches { Ok(()) } else { mirror(&folder.join("caches"), &tools.caches, since) }
    }

    fn copy_entries(&self, from: &Path, to: &Path, since: Option<Moment>) -> io::Result<()> {
        for entry in &self.entries {
            if !make_folders(to, entry) {
                return Err(io::ErrorKind::NotADirectory.into());
            }
            mirror(&from.join(entry), &to.join(entry), since)?;
        }
        Ok(())
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(&serde_json::to_vec(value)?)?;
    Ok(file.persist(path).map(drop)?)
}
