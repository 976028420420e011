//! Runs YAML pipelines of coding agents. The command line is the product, so [`main`] is the whole public surface.
//!
//! Data flows one way: files → `Pipeline` → `Plan` → journal → report. Modules are listed by layer, lowest first, and
//! each imports only from the layers before its own.

// Layer 0: vocabulary.
mod credentials;
mod digest;
mod ids;
mod order;
mod policy;
mod private;
mod problem;
mod redact;
mod remove;
mod retry;
mod sanitize;
mod selector;
mod shape;

// Layer 1: plumbing, and the job that crosses the executor seam.
mod job;
mod process;
mod sandbox;
mod schema;
mod template;
mod toolchain;
mod yaml;

// Layer 2: outside programs, their files, and our journal.
mod agent;
mod config;
mod data_format;
mod forge;
mod formats;
mod git;
mod importers;
mod journal;
mod test_runners;

// Layer 3: the language, one attempt at a job, and state on disk.
mod executor;
mod pipeline;
mod store;

// Layer 4: what a run will do, and other machines to do it on.
#[cfg(feature = "temporal")]
mod fleet;
mod plan;

// Layer 5: doing it, and telling people about it.
mod engine;
mod report;

// Layer 6: what front ends can do with a project, and scripted runs.
mod app;
mod scenario;

// Layer 7: the review page.
mod web;

// Layer 8: the command line.
mod cli;

pub use cli::main;
