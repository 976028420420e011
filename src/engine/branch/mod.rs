//! Branches and workspaces: how edits become commits, and how commits are merged and pushed.

pub(super) mod adoption;
pub(super) mod commits;
pub(super) mod conflicts;
pub(super) mod hooks;
pub(super) mod item_branch;
pub(super) mod known_conflicts;
pub(super) mod push;
pub(super) mod rebase;
pub(super) mod repository;
pub(super) mod stacking;
pub(super) mod trailers;
pub(super) mod workspace;
