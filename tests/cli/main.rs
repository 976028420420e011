//! The real binary, with real git and real processes, in a sealed world. It needs only Rust and git.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[path = "../support/mod.rs"]
mod support;

mod ack;
mod agents;
mod audit;
mod autopilot;
mod backlogs;
mod boundary;
mod choices;
mod crash;
mod data;
mod detect;
mod doctor;
mod faults;
mod fingerprint;
mod flock;
mod init;
mod inspect;
mod items;
mod language;
mod launch;
mod layers;
mod morning;
mod named_expressions;
mod patches;
mod plan;
mod projects;
mod report;
mod req;
mod resume;
mod scenarios;
mod setup_inputs;
mod sign_off;
mod steps;
mod stored;
mod terminal;
mod tickets;
mod ui;
mod unfit_files;
mod validate;
mod verdicts;
mod wait;
mod workflows;
