//! Merges and cherry-picks without a work tree, so that a conflict leaves nothing half done anywhere.

use super::{Repo, Result};
use crate::ids::Oid;

/// The result of a merge. Where there are conflicts, the tree holds those files with their markers.
#[derive(Debug, Clone)]
pub struct Merged {
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

impl Repo {
    /// Merges two commits from their common history.
    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        let merge =
            ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.as_str(), theirs.as_str()];
        // With no work tree, git reads `.gitattributes` only from a tree that is named.
        let (clean, output) = self.git(merge).config(format!("attr.tree={ours}")).ask()?;
        let mut fields = output.split_terminator('\0').map(str::to_owned);
        let merged = Merged { tree: Oid::new(fields.next().unwrap_or_default()), conflicts: fields.collect() };
        if !clean && merged.conflicts.is_empty() {
            let stderr = format!("{} and {} conflict in the places of their folders", ours.short(), theirs.short());
            return Err(super::GitError::Failed { command: "merge-tree".to_owned(), stderr });
        }
        Ok(merged)
    }

    /// Applies the change from `before` to `after` on top of `onto`.
    pub fn apply(&self, before: &Oid, after: &Oid, onto: &Oid) -> Result<Merged> {
        if before == onto {
            return Ok(Merged { tree: self.tree(after)?, conflicts: Vec::new() });
        }
        // git 2.39 has no `--merge-base`. Two children of `before` have it as their only possible base.
        self.merge(&self.checkpoint(onto, &[before])?, &self.checkpoint(after, &[before])?)
    }
}
