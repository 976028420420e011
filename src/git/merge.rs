//! Merges and cherry-picks without a work tree, so that a conflict leaves nothing half done anywhere.

use super::{Git, Repo, Result};
use crate::ids::Oid;

/// The result of a merge. Where there are conflicts, the tree holds those files with their markers.
#[derive(Debug, Clone)]
pub struct Merged {
    pub tree: Oid,
    pub conflicts: Vec<String>,
    /// Those of them that cannot stay as they are: both sides have their own version, or a folder took the name.
    pub unusable: Vec<String>,
}

impl Repo {
    /// Merges two commits from their common history.
    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        let merge = ["merge-tree", "--write-tree", "-z", "--no-messages", ours.as_str(), theirs.as_str()];
        // A merge driver works on files in the current folder, which is all that it may write.
        let folder = tempfile::tempdir()?;
        let git = Git::new(folder.path(), merge).env("GIT_DIR", &self.dir).overridden(&self.overrides()?);
        // With no work tree, git reads `.gitattributes` only from a tree that is named.
        let (clean, output) = git.config(format!("attr.tree={ours}")).ask()?;
        let mut fields = output.split_terminator('\0');
        let tree = Oid::new(fields.next().unwrap_or_default());
        // Each is `MODE ID STAGE<tab>PATH`, in the order of the paths. Stage 2 is our version, and 3 is theirs.
        let versions: Vec<_> = fields.filter_map(|field| field.split_once('\t')).collect();
        let mut merged = Merged { tree, conflicts: Vec::new(), unusable: Vec::new() };
        for file in versions.chunk_by(|a, b| a.1 == b.1) {
            let (path, sides) = (file[0].1, file.iter().filter(|(entry, _)| !entry.ends_with(" 1")).count());
            let is_displaced = [ours, theirs].iter().any(|side| path.ends_with(&format!("~{side}")));
            merged.conflicts.push(path.to_owned());
            merged.unusable.extend((sides == 2 || is_displaced).then(|| path.to_owned()));
        }
        if !clean && merged.conflicts.is_empty() {
            let stderr = format!("{} and {} conflict in the places of their folders", ours.short(), theirs.short());
            return Err(super::GitError::Failed { command: "merge-tree".to_owned(), stderr });
        }
        Ok(merged)
    }

    /// Applies the change from `before` to `after` on top of `onto`.
    pub fn apply(&self, before: &Oid, after: &Oid, onto: &Oid) -> Result<Merged> {
        if before == onto {
            return Ok(Merged { tree: self.tree(after)?, conflicts: Vec::new(), unusable: Vec::new() });
        }
        // git 2.39 has no `--merge-base`. Two children of `before` have it as their only possible base.
        self.merge(&self.checkpoint(onto, &[before])?, &self.checkpoint(after, &[before])?)
    }
}
