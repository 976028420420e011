//! What decides a run besides its pipeline and its commit: where pushes go, hooks, copied files, the boundary, and the
//! variables that steer tools. A plan shows and fingerprints them, and `resume` compares them again.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Plan;
use super::repository::{git_failed, push_target};
use crate::config::Config;
use crate::git::Hooks;
use crate::pipeline::Workspace;
use crate::policy::Globs;
use crate::problem::{Code, Problem};
use crate::redact::Redactor;
use crate::store::Store;
use crate::toolchain::{python, steering};
use crate::{credentials, digest, executor, sandbox};

/// With more copied files than this, they are listed by the folders at the top of the project.
const MOST_FILES_LISTED: usize = 50;
/// A larger copied file is known by its size and time, not by its content.
const LARGEST_FILE_READ: u64 = 4 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    pub push: Option<PushTarget>,
    /// Each event that has a hook, with a hash of the hook.
    pub hooks: BTreeMap<String, String>,
    /// What `setup.copy` brings, each with a hash.
    pub copied: BTreeMap<String, String>,
    pub contained: bool,
    pub writable: Vec<PathBuf>,
    /// The variables that steer tools, with their values.
    pub variables: BTreeMap<String, String>,
}

/// Where `git push` would send a branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PushTarget {
    pub remote: String,
    /// Without any credentials that they hold.
    pub urls: Vec<String>,
}

impl Surroundings {
    /// Looks at them as they are now.
    pub fn of(plan: &Plan, store: &Store, config: &Config) -> Result<Self, Problem> {
        let has_worktrees = plan.workspace == Workspace::Worktree;
        let hooks = has_worktrees.then(|| Hooks::of(&plan.project)).transpose().map_err(git_failed)?;
        let redactor = Redactor::new(&credentials::to_mask(&BTreeMap::new()));
        let mut variables = steering::variables();
        variables.retain(|name, _| !plan.secrets.contains(name));
        variables.values_mut().for_each(|value| redactor.mask_in_place(value));
        Ok(Self {
            push: push_target(plan, store).map_err(git_failed)?,
            hooks: hooks.map(|hooks| hooks.digests()).unwrap_or_default(),
            copied: copied_files(&plan.project, &plan.setup.copy),
            contained: config.contained && sandbox::availability().is_ok(),
            writable: config.writable.clone(),
            variables,
        })
    }
}

fn copied_files(checkout: &Path, copy: &Globs) -> BTreeMap<String, String> {
    let names = executor::find_files(checkout, copy);
    let mut listed = BTreeMap::<String, String>::new();
    for name in &names {
        let path = checkout.join(name);
        let content = match fs::metadata(&path) {
            Ok(file) if file.len() > LARGEST_FILE_READ => digest::of_value(&(file.len(), file.modified().ok())),
            _ => digest::of_bytes(fs::read(&path).unwrap_or_default()),
        };
        let shown = if names.len() > MOST_FILES_LISTED { name.split('/').next().unwrap_or(name) } else { name };
        let hash = listed.entry(shown.to_owned()).or_default();
        *hash = digest::of_value(&(&*hash, name, content));
    }
    listed
}

/// Refuses a plan with agents where those cannot be contained, unless the user has accepted that.
pub(super) fn check_containment(plan: &Plan, config: &Config) -> Result<(), Problem> {
    // Hosts contain their own jobs, and refuse those that they cannot.
    let is_needed = config.contained && !plan.agents.is_empty() && plan.request.queue.is_none();
    match sandbox::availability() {
        Err(why) if is_needed => {
            Err(Problem::error(Code::NoContainment, format!("agents cannot be contained here: {why}"))
                .help(format!("use a newer Linux, or, {}", Config::how_to_go_uncontained())))
        }
        _ => Ok(()),
    }
}

/// Warns of each Python environment that steps will not be given.
pub(super) fn unused_environments(plan: &Plan) -> Vec<Problem> {
    if plan.workspace == Workspace::Here {
        return Vec::new();
    }
    let help = match plan.setup.run {
        Some(_) => "steps use the environment that `setup` makes in each worktree",
        None => {
            "have `setup` make one in each worktree, such as `setup: {run: python3 -m venv .venv && .venv/bin/pip install \
             -e .}`, and start the check with `.venv/bin/python`"
        }
    };
    let warning = |environment: PathBuf| {
        let place = environment.display();
        let message = format!("the Python environment {place} has your checkout installed, so it is not used");
        Problem::warning(Code::UnusedEnvironment, message).help(help)
    };
    python::environments_with(&plan.project).into_iter().map(warning).collect()
}
