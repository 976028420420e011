//! Systems on which nothing is contained.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use super::{Sandbox, Writable};

pub fn availability() -> Result<(), String> {
    Err("runner can contain steps only on Linux and macOS".to_owned())
}

pub fn has_private_ports() -> bool {
    false
}

pub fn spawn<T>(_: &Sandbox, _: bool, _: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn needs_own_process(_: &Writable) -> bool {
    false
}

pub fn contained_command(_: &Writable, _: OsString) -> io::Result<Command> {
    Err(io::ErrorKind::Unsupported.into())
}
