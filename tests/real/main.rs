//! The real binary with real outside programs. Each module is run by the script of its name in `.ci/`, which installs
//! what it needs.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod browser;
#[cfg(feature = "temporal")]
mod fleet;
mod git;
mod gitea;
mod github;
mod gitlab;
mod model;
mod openspec;
mod req;
#[cfg(feature = "temporal")]
mod temporal;
mod test_runners;
mod toolchains;
