//! Runs YAML pipelines of coding agents. The command line is the product, so [`main`] is the whole public surface.
//!
//! Data flows one way: files → `Pipeline` → `Plan` → journal → report. Modules are listed by floor, lowest first, and
//! each imports only from the floors before its own.

// Floor 0: vocabulary.
mod credentials;
mod digest;
mod ids;
mod inert;
mod order;
mod policy;
mod private;
mod problem;
mod redact;
mod remove;
mod retry;
mod selector;
mod shape;

// Floor 1: plumbing, and the job that crosses the executor seam.
mod job;
mod process;
mod sandbox;
mod schema;
mod template;
mod toolchain;
mod yaml;

// Floor 2: outside programs, their files, and our journal.
mod agent;
mod config;
mod forge;
mod formats;
mod git;
mod journal;
mod test_runners;

// Floor 3: the language, one attempt at a job, and state on disk.
mod executor;
mod pipeline;
mod store;

// Floor 4: what a run will do, and other machines to do it on.
#[cfg(feature = "temporal")]
mod fleet;
mod plan;

// Floor 5: doing it, and telling people about it.
mod engine;
mod report;

// Floor 6: what front ends can do with a project, and scripted runs.
mod app;
mod scenario;

// Floor 7: the command line.
mod cli;

pub use cli::main;
