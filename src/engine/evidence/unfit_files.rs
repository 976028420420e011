//! Files that belong in no commit: very large ones, installed dependencies, caches, and those that held a secret.

use std::collections::BTreeMap;

use crate::engine::Engine;
use crate::engine::flow::Flow;
use crate::git::{self, Repo};
use crate::ids::{Oid, Status};
use crate::job::REMOVED_SECRET;
use crate::journal::StepResult;

/// GitHub warns of a file above this size, and refuses one of twice the size.
const LARGEST_FILE: u64 = 50 << 20;
/// The most paths that a message names.
const MOST_NAMED: usize = 10;

const DEPENDENCY_FOLDERS: &[&str] =
    &["node_modules", "bower_components", ".pnpm-store", ".venv", "site-packages", "__pypackages__", ".eggs"];
const CACHE_FOLDERS: &[&str] = &[
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".gradle",
    ".parcel-cache",
    ".turbo",
    ".next",
    ".nyc_output",
    "_cacache",
];
/// Files by which a tool marks the folder that holds them as its own, whatever that folder is called.
const MARKERS: [(&str, &str); 3] =
    [("CACHEDIR.TAG", "a cache"), (".rustc_info.json", "a cache"), ("pyvenv.cfg", "installed dependencies")];

/// The files and folders of a worker's edits that cannot be committed, each with the reason.
pub struct UnfitFiles(BTreeMap<String, String>);

impl UnfitFiles {
    /// Looks at what `edits` adds to `base`. What the project already commits is its own business.
    pub async fn find(engine: &Engine, base: &Oid, edits: &Oid) -> Flow<Option<Self>> {
        let (base, edits) = (base.clone(), edits.clone());
        let found = engine.git(move |git| find(git, &base, &edits)).await?;
        Ok((!found.is_empty()).then_some(Self(found)))
    }

    /// What the worker is told when it gets its edits back.
    pub fn request(&self) -> String {
        format!(
            "## Files that cannot be committed\n\nYour edits are in place, but they hold {}. Delete these, or have git \
             ignore them. Then give your answer for the whole task again.",
            self.list()
        )
    }

    /// The result of a worker that kept them.
    pub fn failure(&self) -> StepResult {
        StepResult {
            detail: "They were left out of the edits. Do the work without them, or have git ignore them.".to_owned(),
            ..StepResult::new(Status::Failed, format!("left files that cannot be committed: {}", self.list()))
        }
    }

    /// The edits without these files.
    pub async fn remove_from(self, engine: &Engine, base: &Oid, edits: &Oid) -> Flow<Oid> {
        let (base, edits) = (base.clone(), edits.clone());
        let cleaned = engine.git(move |git| {
            let is_unfit = |path: &str| levels(path).any(|level| self.0.contains_key(level));
            git.checkpoint(&git.with_files_from(&edits, &base, is_unfit)?, &[&base])
        });
        Ok(cleaned.await?)
    }

    fn list(&self) -> String {
        let mut named: Vec<_> = self.0.iter().take(MOST_NAMED).map(|(path, why)| format!("{path} ({why})")).collect();
        if self.0.len() > MOST_NAMED {
            named.push(format!("and {} more", self.0.len() - MOST_NAMED));
        }
        named.join(", ")
    }
}

fn find(git: &Repo, base: &Oid, edits: &Oid) -> git::Result<BTreeMap<String, String>> {
    let (mut unfit, mut folders) = (BTreeMap::new(), BTreeMap::new());
    for file in git.differences(base, edits)? {
        let Some(new) = file.new else { continue };
        if new.size > LARGEST_FILE && file.old.as_ref().is_none_or(|old| old.size <= LARGEST_FILE) {
            unfit.insert(file.path.clone(), format!("{} MiB; the limit is {}", new.size >> 20, LARGEST_FILE >> 20));
        }
        if let Some((folder, why)) = tool_folder(&file.path).filter(|_| file.old.is_none()) {
            folders.insert(folder.to_owned(), why);
        }
    }
    for (folder, why) in folders {
        if git.folder(base, &folder)?.is_none() {
            unfit.insert(folder, why.to_owned());
        }
    }
    for file in git.files_gaining(base, edits, REMOVED_SECRET)? {
        unfit.insert(file, format!("a secret, which now reads {REMOVED_SECRET}; taking that out is enough"));
    }
    Ok(unfit)
}

/// The outermost folder of `path` that a tool fills, and what it holds. A test's fixture may imitate one.
pub fn tool_folder(path: &str) -> Option<(&str, &'static str)> {
    for level in levels(path) {
        let (folder, name) = level.rsplit_once('/').unwrap_or(("", level));
        if ["fixtures", "__fixtures__", "testdata"].contains(&name) {
            return None;
        }
        if DEPENDENCY_FOLDERS.contains(&name) {
            return Some((level, "installed dependencies"));
        }
        if CACHE_FOLDERS.contains(&name) {
            return Some((level, "a cache"));
        }
        if let Some((_, why)) = MARKERS.iter().find(|(marker, _)| *marker == name && !folder.is_empty()) {
            return Some((folder, why));
        }
    }
    None
}

/// `a`, `a/b` and `a/b/c` for `a/b/c`.
fn levels(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
