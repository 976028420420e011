//! The ways in which a walk leaves a step without an outcome.

use crate::git::GitError;
use crate::problem::Problems;
use crate::template::TemplateError;

/// Why a step has no outcome yet. Where several apply, the greatest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Halt {
    /// It needs a person.
    Parked,
    /// Evidence that it rests on must be checked again first.
    Stale,
    /// The run is being stopped.
    Stopped,
}

#[derive(Debug)]
pub enum Break {
    /// The step could not run, and ends as `error`.
    Error(String),
    Halt(Halt),
}

pub type Flow<T> = Result<T, Break>;

impl From<Halt> for Break {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<Problems> for Break {
    fn from(problems: Problems) -> Self {
        Self::Error(describe(&problems))
    }
}

/// The errors among `problems`, on one line.
pub fn describe(problems: &Problems) -> String {
    let lines = problems.iter().filter(|problem| problem.is_error()).map(|problem| {
        let file = problem.source.as_ref().map(|source| format!("{}: ", source.name)).unwrap_or_default();
        let help = problem.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
        format!("{file}{}{help}", problem.message)
    });
    lines.collect::<Vec<_>>().join("; ")
}

macro_rules! errors {
    ($($error:ty),+) => {$(
        impl From<$error> for Break {
            fn from(error: $error) -> Self {
                Self::Error(error.to_string())
            }
        }
    )+};
}

errors!(TemplateError, GitError, std::io::Error, String);
