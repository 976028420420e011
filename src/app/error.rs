//! Why a request could not be carried out.

use crate::problem::{Code, Problem, Problems};

#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub problems: Problems,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request, or a file that it names, has a mistake.
    Invalid,
    /// The plan is no longer the one that was reviewed.
    PlanChanged,
    /// Something failed that was no mistake of the user's, such as git or the disk.
    Broken,
}

impl Error {
    pub fn broken(error: impl ToString) -> Self {
        Self { kind: ErrorKind::Broken, problems: Problem::error(Code::Broken, error.to_string()).into() }
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        Self { kind: ErrorKind::Invalid, problems }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::broken(error)
    }
}

impl From<crate::git::GitError> for Error {
    fn from(error: crate::git::GitError) -> Self {
        Self::broken(error)
    }
}

impl From<crate::journal::JournalError> for Error {
    fn from(error: crate::journal::JournalError) -> Self {
        Self::broken(error)
    }
}
