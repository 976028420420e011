//! The files that instruct coding agents although their own names do not say so.

use std::collections::BTreeSet;

use super::code::pattern;
use crate::git::{self, Repo};
use crate::ids::Oid;

/// The files of `commit` that an instruction file imports as `@path`, or is a link to.
pub fn imported(git: &Repo, commit: &Oid) -> git::Result<BTreeSet<String>> {
    let mut imported = BTreeSet::new();
    let mut unread: Vec<_> = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md"].map(str::to_owned).into();
    while let Some(path) = unread.pop() {
        let text = String::from_utf8_lossy(&git.file(commit, &path)?.unwrap_or_default()).into_owned();
        let folder = path.rfind('/').map_or("", |end| &path[..=end]);
        let names = pattern!(r"(?:\A|@)(?:\./)?(\w[\w./-]*\.md)").captures_iter(&text);
        let paths = names.map(|name| format!("{folder}{}", &name[1])).filter(|path| !path.contains(".."));
        unread.extend(paths.filter(|path| imported.insert(path.clone())));
    }
    Ok(imported)
}
