//! The project that a command is about: the one around the current folder.

use super::exit::Failure;
use crate::app::Project;
use crate::problem::{Code, Problem};
use crate::store::Store;

pub fn current() -> Result<Project, Failure> {
    Ok(Project::find(&std::env::current_dir()?)?)
}

pub fn store() -> Result<Store, Failure> {
    Ok(current()?.store().clone())
}

/// Makes the folder of `-C` the current one.
pub fn enter(folder: Option<&std::path::Path>) -> Result<(), Failure> {
    let Some(folder) = folder else { return Ok(()) };
    let refuse = |error| Problem::error(Code::Usage, format!("cannot work in `{}`: {error}", folder.display())).into();
    std::env::set_current_dir(folder).map_err(refuse)
}
