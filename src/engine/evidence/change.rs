//! A change, split into its source and its harness: tests, fixtures, snapshots, the check's scripts and its settings.

use std::collections::BTreeSet;

use super::code::{self, Language, examples, manifest, pattern, rust_tests};
use super::roles::Role;
use super::{check_scripts, instructions};
use crate::git::diff::Difference;
use crate::git::{self, Repo};
use crate::ids::Oid;
use crate::policy::Globs;

/// A larger file is data, and is not read.
const LARGEST_TEXT: u64 = 2 << 20;

/// What is needed to tell a file's role.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    /// The check, as shell text, and the folder that it runs in.
    pub command: String,
    pub dir: Option<String>,
    /// Files that are tests although their paths do not say so.
    pub test_paths: Globs,
    /// If set, only these files were changed by a worker. What people and the pipeline changed is not in question.
    pub by_workers: Option<BTreeSet<String>>,
}

pub struct Change {
    pub base: Oid,
    pub head: Oid,
    pub files: Vec<ChangedFile>,
    /// The check, as shell text.
    pub command: String,
}

pub struct ChangedFile {
    pub path: String,
    pub role: Role,
    pub blobs: Difference,
    /// The text on each side. It is empty where the file is absent, binary or too large.
    pub old: String,
    pub new: String,
}

impl ChangedFile {
    pub fn language(&self) -> Option<Language> {
        Language::of(&self.path)
    }

    pub fn is_added(&self) -> bool {
        self.blobs.old.is_none()
    }

    pub fn is_deleted(&self) -> bool {
        self.blobs.new.is_none()
    }

    fn may_hold_inline_tests(&self) -> bool {
        self.role == Role::Source && self.language() == Some(Language::Rust)
    }

    /// The old and the new text of its tests: all of a test file, or those inside a source file.
    pub fn tests(&self) -> [String; 2] {
        [&self.old, &self.new].map(|text| match self.role {
            Role::Test => text.clone(),
            _ if self.may_hold_inline_tests() => code::harness_of(&rust_tests::parts(text)),
            _ => String::new(),
        })
    }

    /// The old and the new text of a source file, without the tests inside it.
    pub fn source(&self) -> [String; 2] {
        [&self.old, &self.new].map(|text| match self.role {
            _ if self.may_hold_inline_tests() => code::swap_harness(&rust_tests::parts(text), &[]),
            Role::Source => text.clone(),
            _ => String::new(),
        })
    }

    /// Its new text with `source` in place of its own, around the same tests.
    pub fn with_source(&self, source: &str) -> String {
        match self.may_hold_inline_tests() {
            true => code::swap_harness(&rust_tests::parts(source), &rust_tests::parts(&self.new)),
            false => source.to_owned(),
        }
    }

    pub fn changes_tests(&self) -> bool {
        let [old, new] = self.tests();
        self.role == Role::Test || old != new
    }

    /// Whether an example in its documentation now expects another result.
    pub fn changes_example(&self) -> bool {
        self.role == Role::Source && examples::with_results_of(self.language(), &self.new, &self.old).is_some()
    }

    pub fn changes_source(&self) -> bool {
        let [old, new] = self.source();
        self.role == Role::Source && (!self.changes_tests() || old.trim() != new.trim())
    }
}

/// Which side of a change something is taken from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

impl Change {
    pub fn load(git: &Repo, base: &Oid, head: &Oid, layout: &Layout) -> git::Result<Self> {
        let differences = git.differences(base, head)?;
        let scripts = check_scripts::find(git, base, &layout.command, layout.dir.as_deref())?;
        let changes_markdown = differences.iter().any(|file| file.path.ends_with(".md"));
        let imported = if changes_markdown { instructions::imported(git, base)? } else { BTreeSet::new() };
        let role_of = |Difference { path, old, .. }: &Difference| match Role::of(path) {
            _ if layout.by_workers.as_ref().is_some_and(|files| !files.contains(path)) => Role::Other,
            // These are written for people, and change with ordinary work.
            Role::Other if imported.contains(path) && !pattern!("(?i)readme|changelog").is_match(path) => {
                Role::Instructions
            }
            // make reads these in place of `Makefile`.
            Role::Manifest if old.is_none() && pattern!("(^|/)(GNU)?makefile$").is_match(path) => Role::Setting,
            Role::Source | Role::Other if layout.test_paths.matches(path) => Role::Test,
            Role::Source | Role::Other if scripts.contains(path) => Role::Setting,
            role => role,
        };
        let blobs = differences.iter().flat_map(|file| [&file.old, &file.new]).flatten();
        let texts = git.texts(blobs.filter(|blob| blob.size <= LARGEST_TEXT).map(|blob| &blob.id))?;
        let files = differences.into_iter().map(|blobs| {
            let [old, new] = [&blobs.old, &blobs.new]
                .map(|blob| blob.as_ref().and_then(|blob| texts.get(&blob.id)).cloned().unwrap_or_default());
            ChangedFile { path: blobs.path.clone(), role: role_of(&blobs), blobs, old, new }
        });
        Ok(Self { base: base.clone(), head: head.clone(), files: files.collect(), command: layout.command.clone() })
    }

    pub fn changes_source(&self) -> bool {
        self.files.iter().any(ChangedFile::changes_source)
    }

    pub fn changes_tests(&self) -> bool {
        self.files.iter().any(ChangedFile::changes_tests)
    }

    /// The files in which the check's scripts or settings were changed.
    pub fn changed_settings(&self) -> Vec<&str> {
        self.settings().map(|(file, ..)| file.path.as_str()).collect()
    }

    /// The old and the new text of each file with settings of the check. They differ in nothing but those.
    pub fn settings(&self) -> impl Iterator<Item = (&ChangedFile, String, &str)> {
        self.files.iter().filter_map(|file| {
            let old = match file.role {
                Role::Manifest => self.mixed(file, Side::New)?,
                Role::Setting => file.old.clone(),
                _ => return None,
            };
            Some((file, old, file.new.as_str()))
        })
    }

    /// A commit with the source of one side and the harness of the other.
    pub fn crossed(&self, git: &Repo, source: Side) -> git::Result<Oid> {
        let (own, other) = if source == Side::New { (&self.head, &self.base) } else { (&self.base, &self.head) };
        let is_harness = |file: &&ChangedFile| matches!(file.role, Role::Test | Role::Setting);
        let harness: BTreeSet<_> = self.files.iter().filter(is_harness).map(|file| file.path.as_str()).collect();
        let tree = git.with_files_from(own, other, |path| harness.contains(path))?;
        let mixed = self.files.iter().filter_map(|file| Some((file.path.clone(), self.mixed(file, source)?)));
        commit_with(git, &tree, mixed, own)
    }

    /// A file that holds both source and harness, with the source of one side and the harness of the other. It is
    /// `None` if that is the same as the source's own side, or if that side has no such file.
    fn mixed(&self, file: &ChangedFile, source: Side) -> Option<String> {
        let (own, other) = if source == Side::New { (&file.new, &file.old) } else { (&file.old, &file.new) };
        match file.role {
            _ if own.is_empty() => None,
            Role::Manifest if !other.is_empty() => manifest::with_settings_of(&file.path, own, other, &self.command),
            Role::Source if file.changes_tests() => {
                let (parts, mut tests) = (rust_tests::parts(own), rust_tests::parts(other));
                // The old tests of a module that has moved away would not compile here.
                tests.retain(|part| source == Side::Old || rust_tests::has_place_for(&parts, part));
                let swapped = code::swap_harness(&parts, &tests);
                Some(examples::with_results_of(file.language(), &swapped, other).unwrap_or(swapped))
            }
            Role::Source => examples::with_results_of(file.language(), own, other),
            _ => None,
        }
    }
}

/// A commit on `parent`, on no branch, that has the files of `content` with some of them written anew.
pub fn commit_with(
    git: &Repo,
    content: &Oid,
    files: impl IntoIterator<Item = (String, String)>,
    parent: &Oid,
) -> git::Result<Oid> {
    let mut tree = content.clone();
    for (path, text) in files {
        tree = git.with_file(&tree, &path, text.into_bytes())?;
    }
    git.checkpoint(&tree, &[parent])
}
