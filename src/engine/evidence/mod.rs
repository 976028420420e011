//! What stands between an agent's word and "verified". `docs/verified.md` says the same for users.
//!
//! A check that passed is followed by an [`audit`]. That splits the [`change`] into source and harness, reads what was
//! done to the tests, and runs the check again on commits that mix the two sides ([`cross_check`]). What it finds ends
//! in a [`sign_off`].

pub mod audit;
pub mod backlog;
pub mod change;
mod check_scripts;
mod code;
pub mod comparison;
pub mod cross_check;
mod file_findings;
mod harness;
pub mod ignored_source;
mod instructions;
mod names;
pub mod outdated;
mod proof;
pub(super) mod recheck;
pub mod resolution;
pub(super) mod reuse;
pub mod review;
pub mod roles;
pub mod sign_off;
mod test_edits;
pub mod unfit_files;
