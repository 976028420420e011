//! Systems on which nothing is contained.

use std::io;

use super::{Sandbox, Writable};

pub fn availability() -> Result<(), String> {
    Err("runner can contain steps only on Linux".to_owned())
}

pub fn has_private_ports() -> bool {
    false
}

pub fn spawn<T>(_: &Sandbox, _: bool, _: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn contain_this_process(_: &Writable) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
