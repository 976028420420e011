//! Decisions are a person's: who that person is, and the rule that no step may stand in for one.

use super::Project;
use crate::git::Git;
use crate::problem::{Code, Problem};
use crate::store::RunFolder;

/// Refuses if this process was started by a step, of this run or of any other.
pub fn require_person(run: &RunFolder) -> Result<(), Problem> {
    if run.owner().is_some_and(crate::process::descends_from) { Err(not_a_person()) } else { refuse_step() }
}

/// Refuses if the environment is that of a step.
pub fn refuse_step() -> Result<(), Problem> {
    let is_step = std::env::var_os("RUNNER_STEP").is_some() || std::env::var_os("RUNNER_RUN").is_some();
    if is_step { Err(not_a_person()) } else { Ok(()) }
}

fn not_a_person() -> Problem {
    let problem = Problem::error(Code::NotAPerson, "a step of a run cannot decide for a person");
    problem.help("give this command in your own terminal")
}

impl Project {
    /// The name under which a decision is recorded.
    pub(super) fn user_name(&self) -> String {
        let from_git = Git::new(&self.store.project, ["config", "user.name"]).text().ok();
        from_git
            .filter(|name| !name.is_empty())
            .or_else(|| std::env::var("USER").ok())
            .unwrap_or_else(|| "a person".to_owned())
    }
}
