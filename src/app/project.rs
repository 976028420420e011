//! The project that a request is about. The other files of this module add its actions.

use std::path::Path;

use super::Error;
use crate::config::Config;
use crate::plan::{self, Planned, Request};
use crate::store::{RunFolder, Store};

/// A user's checkout, with the plans and runs that are stored for it.
#[derive(Debug, Clone)]
pub struct Project {
    pub(super) store: Store,
}

impl Project {
    /// Finds the project around `folder`. Nothing is written.
    pub fn find(folder: &Path) -> Result<Self, Error> {
        Ok(Self { store: Store::find(folder)? })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The run whose id is, starts with or ends with `name`. Without a name it is the latest run.
    pub fn find_run(&self, name: Option<&str>) -> Result<RunFolder, Error> {
        Ok(self.store.run(name)?)
    }

    /// Makes a plan for review, and stores it so that its fingerprint is enough to launch it.
    pub fn plan(&self, request: &Request) -> Result<Planned, Error> {
        let planned = plan::make(request, &self.store, &Config::load()?)?;
        plan::save(&self.store, &planned.plan)?;
        Ok(planned)
    }
}
