//! What people ask of a run: to accept work, to skip an item, or to pass a note to a worker.

pub(super) mod acceptance;
pub(super) mod notes;
pub(super) mod skip;
