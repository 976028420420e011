//! A repository's notes for agents, which are lost when its settings are switched off and so are handed back.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use crate::problem::Source;

/// The text of those of `names` that exist, and of the files that they import as `@path`. Neither a link nor an
/// import reaches outside `workspace`, so a repository cannot have the user's files sent to a provider.
pub fn gather(workspace: &Path, names: &[&str]) -> Option<String> {
    let top = workspace.canonicalize().ok()?;
    let mut queue: VecDeque<PathBuf> = names.iter().map(|name| top.join(name)).collect();
    let (mut seen, mut notes) = (BTreeSet::new(), Vec::new());
    while let Some(path) = queue.pop_front() {
        let Ok(path) = path.canonicalize() else { continue };
        let Ok(name) = path.strip_prefix(&top) else { continue };
        if !path.is_file() || !seen.insert(path.clone()) {
            continue;
        }
        let Ok(bytes) = fs::read(&path) else { continue };
        let source = Source::decode(name.display().to_string(), &bytes);
        let imports = source.text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
        queue.extend(imports.map(|import| path.with_file_name("").join(import.trim_end_matches(['.', ',']))));
        notes.push(format!("The project's instructions, from {}:\n\n{}", source.name, source.text));
    }
    (!notes.is_empty()).then(|| notes.join("\n\n"))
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
        let notes = gather(&workspace, &["CLAUDE.md", "absent.md"]).unwrap();
        assert_eq!((notes.matches("Use tabs").count(), notes.contains("PRIVATE")), (1, false));
        assert_eq!(gather(&workspace, &["absent.md"]), None);
    }
}
