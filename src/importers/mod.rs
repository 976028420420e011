//! Readers and editors for the files of other tools. Their general helpers are in [`crate::formats`].

pub mod ack;
pub mod autopilot;
pub mod req;
