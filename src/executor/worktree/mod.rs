//! The worktrees that jobs run in: leasing one, preparing its files and collecting the edits.

pub(super) mod checkout;
pub(super) mod files;
pub(super) mod ignored;
pub(super) mod leases;
pub(super) mod mirror;
pub(super) mod pool;
pub(super) mod prepared;
pub(super) mod setup_inputs;
pub(super) mod stat_cache;
