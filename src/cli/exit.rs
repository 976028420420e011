//! The one place where errors are shown and exit codes are chosen.

use std::process::ExitCode;

use crate::app::{self, ErrorKind};
use crate::ids::RunStatus;
use crate::problem::Problems;
use crate::report::diagnostics;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Succeeded = 0,
    Failed = 1,
    Invalid = 2,
    Waiting = 3,
    PlanChanged = 4,
    Partial = 5,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Running | RunStatus::Succeeded => Self::Succeeded,
            RunStatus::Partial => Self::Partial,
            RunStatus::Failed => Self::Failed,
            RunStatus::Waiting => Self::Waiting,
            RunStatus::Interrupted | RunStatus::Cancelled => Self::Interrupted,
        }
    }
}

/// Why a command could not do its job.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub problems: Problems,
}

impl<E: Into<app::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let app::Error { kind, problems } = error.into();
        let exit = match kind {
            ErrorKind::Invalid => Exit::Invalid,
            ErrorKind::PlanChanged => Exit::PlanChanged,
            ErrorKind::Broken => Exit::Failed,
        };
        Self { exit, problems }
    }
}

impl Failure {
    /// Something went wrong that was no mistake in the user's input.
    pub fn broken(error: impl ToString) -> Self {
        app::Error::broken(error).into()
    }

    /// Shows the problems, and gives the exit code.
    pub fn show(self, json: bool) -> Exit {
        diagnostics::show(&self.problems);
        if json {
            // With standard output closed there is nobody to tell, and the exit code still says it.
            let _ = super::output::json(&diagnostics::to_json(false, &diagnostics::place(&self.problems)));
        }
        self.exit
    }
}
