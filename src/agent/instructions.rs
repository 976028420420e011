//! Instructions for agents, such as `CLAUDE.md`. An agent whose settings are switched off loses them, so they are
//! found here and handed back. The plan lists them for every agent.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::adapter::Places;
use crate::problem::Source;

/// Instructions for parts of the project are sent whole up to this size in all. The rest are named, to be read later.
const MOST_NESTED_BYTES: usize = 48 << 10;
/// Folders that hold other people's code, or what a build made.
const FOREIGN: [&str; 6] = ["node_modules", "vendor", "target", "dist", "build", "__pycache__"];

/// One file of instructions.
pub struct Note {
    /// Its path from the top of the project, or its full path if it is the user's.
    pub name: String,
    pub text: String,
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The user's own, which no commit holds.
    User,
    Project,
    /// It is for the folder that it lies in.
    Folder,
}

/// The user's instructions and those of the project at `top`, with the files that they import as `@path`.
pub fn find(places: &Places, top: &Path, checkout: &Path, home: &Path) -> Vec<Note> {
    let mut notes = Notes { found: Vec::new(), seen: BTreeSet::new(), home };
    notes.add(places.user_notes.iter().flat_map(|path| markdown_files(path)), None, Reach::User);
    let Ok(top) = top.canonicalize() else { return notes.found };
    notes.add(places.notes.iter().flat_map(|name| markdown_files(&top.join(name))), Some(&top), Reach::Project);
    if let (Some(name), Ok(checkout)) = (places.local_notes, checkout.canonicalize()) {
        notes.add([checkout.join(name)], Some(&checkout), Reach::User);
    }
    if let Some(name) = places.notes.first() {
        let walk = WalkDir::new(&top).sort_by_file_name().into_iter().filter_entry(is_projects_own).flatten();
        notes.add(walk.filter(|entry| entry.file_name() == *name).map(DirEntry::into_path), Some(&top), Reach::Folder);
    }
    notes.found
}

/// The file at `path`, or the Markdown files below it if it is a folder of rules.
fn markdown_files(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(path).follow_links(true).max_depth(8).sort_by_file_name().into_iter().flatten();
    walk.map(DirEntry::into_path).filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

fn is_projects_own(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_marked = || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|sign| entry.path().join(sign).exists());
    entry.depth() == 0
        || !entry.file_type().is_dir()
        || !(name.starts_with('.') || FOREIGN.contains(&&*name) || is_marked())
}

struct Notes<'a> {
    found: Vec<Note>,
    seen: BTreeSet<PathBuf>,
    home: &'a Path,
}

impl Notes<'_> {
    /// Neither a link nor an import reaches outside `within`, so a repository cannot have the user's files sent to a
    /// provider.
    fn add(&mut self, files: impl IntoIterator<Item = PathBuf>, within: Option<&Path>, reach: Reach) {
        let mut queue: VecDeque<_> = files.into_iter().collect();
        while let Some(path) = queue.pop_front() {
            let Ok(path) = path.canonicalize() else { continue };
            let Ok(name) = within.map_or(Ok(path.as_path()), |top| path.strip_prefix(top)) else { continue };
            if !path.is_file() || !self.seen.insert(path.clone()) {
                continue;
            }
            let Ok(bytes) = fs::read(&path) else { continue };
            let text = Source::decode("", &bytes).with_lf();
            for import in text.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
                let import = Path::new(import.trim_end_matches(['.', ',']));
                let beside = || path.with_file_name("").join(import);
                queue.push_back(import.strip_prefix("~").map_or_else(|_| beside(), |rest| self.home.join(rest)));
            }
            self.found.push(Note { name: name.display().to_string(), text, reach });
        }
    }
}

/// The notes as one text for a system prompt, unless there are none.
pub fn join<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Option<String> {
    let mut room = MOST_NESTED_BYTES;
    let section = |Note { name, text, reach }: &Note| match reach {
        Reach::User => format!("The user's instructions, from {name}:\n\n{text}"),
        Reach::Project if text.starts_with("---") && text.contains("\npaths:") => {
            format!("The project's instructions for the files that match their `paths`, from {name}:\n\n{text}")
        }
        Reach::Project => format!("The project's instructions, from {name}:\n\n{text}"),
        Reach::Folder if text.len() <= room => {
            room -= text.len();
            format!("The project's instructions for work in the folder of {name}:\n\n{text}")
        }
        Reach::Folder => format!("Read {name} before you work in its folder."),
    };
    Some(notes.into_iter().map(section).collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_followed_once_and_never_out_of_the_workspace() {
        let root = tempfile::tempdir().unwrap();
        let workspace = root.path().join("repo");
        fs::create_dir(&workspace).unwrap();
        fs::write(root.path().join("private"), "PRIVATE").unwrap();
        std::os::unix::fs::symlink("../private", workspace.join("link")).unwrap();
        fs::write(workspace.join("CLAUDE.md"), "See @AGENTS.md, @link and @../private").unwrap();
        fs::write(workspace.join("AGENTS.md"), "Use tabs. @CLAUDE.md").unwrap();
        let gather = |notes| join(&find(&Places { notes, ..Places::default() }, &workspace, &workspace, root.path()));
        let notes = gather(&["CLAUDE.md", "absent.md"]).unwrap();
        assert_eq!((notes.matches("Use tabs").count(), notes.contains("PRIVATE")), (1, false));
        assert_eq!(gather(&["absent.md"]), None);
    }
}
