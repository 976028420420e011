//! Instructions for agents that git ignores, such as a personal `CLAUDE.md`. No worktree would have them, so they join
//! the files that `setup.copy` brings, which the plan lists and fingerprints.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::within_project;
use crate::git::{Git, GitError};

const NAMES: [&str; 5] = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"];
/// Where notes lie inside a folder that is often ignored as a whole.
const IN_FOLDERS: [&str; 2] = [".claude/CLAUDE.md", ".claude/rules"];

/// Globs of the ignored notes in `project`, and of the ignored Markdown files that any notes import as `@path`.
pub fn find(project: &Path) -> Result<Vec<String>, GitError> {
    // With `--directory`, an ignored folder such as `node_modules` is one entry, and the notes in it stay out.
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let ignored = Git::new(project, list).fields()?;
    let is_ignored = |path: &String| ignored.iter().any(|entry| Path::new(path).starts_with(entry));

    let nested = ignored.iter().filter(|path| NAMES.iter().any(|name| Path::new(path).ends_with(name))).cloned();
    let mut unread: Vec<_> = NAMES.iter().chain(&IN_FOLDERS).map(|&name| name.to_owned()).chain(nested).collect();
    let mut notes = BTreeSet::new();
    while let Some(path) = unread.pop() {
        if !project.join(&path).exists() || !notes.insert(path.clone()) {
            continue;
        }
        let text = fs::read_to_string(project.join(&path)).unwrap_or_default();
        let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
        let imports = imports.map(|name| name.trim_end_matches(['.', ','])).filter(|name| name.ends_with(".md"));
        let beside = |name: &str| Path::new(&path).with_file_name("").join(name).to_string_lossy().into_owned();
        unread.extend(imports.filter_map(|name| within_project(project, &beside(name)).ok()));
    }
    Ok(notes.into_iter().filter(is_ignored).map(|path| globset::escape(&path)).collect())
}
