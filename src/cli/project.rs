//! The project that a command is about: the one around the current folder.

use super::exit::Failure;
use crate::app::Project;
use crate::store::Store;

pub fn current() -> Result<Project, Failure> {
    Ok(Project::find(&std::env::current_dir()?)?)
}

pub fn store() -> Result<Store, Failure> {
    Ok(current()?.store().clone())
}
