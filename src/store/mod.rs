//! State on disk, under `$XDG_STATE_HOME/runner/`: for each project its plans, runs and worktrees. It is private to
//! its owner.

pub mod clean;
mod home;
mod run;
mod staged;

use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy as _;

pub use self::run::{FileLock, Message, RunFolder};
pub use self::staged::Staged;
use crate::git::{GitError, Repo};
use crate::ids::RunId;
use crate::private::make_private;
use crate::problem::{Code, Problem, suggest};

/// The project that a command is about, and its state.
#[derive(Debug, Clone)]
pub struct Store {
    /// The top of the user's checkout, or the current folder where there is no repository.
    pub project: PathBuf,
    pub repo: Option<Repo>,
    /// The project's state. All checkouts of one repository share it. It may not exist yet.
    pub folder: PathBuf,
}

impl Store {
    /// Finds the project around `folder`. Nothing is written.
    pub fn find(folder: &Path) -> Result<Self, Problem> {
        let (repo, project) = match Repo::discover(folder) {
            // In one of our own worktrees, git finds the steps' git folder, but the runs are those of the user's repository.
            Ok(Some((repo, top))) if top.parent().is_some_and(|pool| pool.ends_with("worktrees")) => {
                (Some(Repo::behind_worktree(&top).unwrap_or(repo)), top)
            }
            Ok(Some((repo, top))) => (Some(repo), top),
            Ok(None) | Err(GitError::Start(_)) => (None, folder.to_owned()),
            Err(error) => return Err(Problem::error(Code::Git, error.to_string())),
        };
        let folder = home::folder_of(&state_home()?, repo.as_ref().map_or(&project, |repo| &repo.dir));
        Ok(Self { project, repo, folder })
    }

    pub fn plans(&self) -> PathBuf {
        self.folder.join("plans")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.folder.join("worktrees")
    }

    /// Where snapshots go: the repository, or without one a private object store, made on first use.
    pub fn objects(&self) -> Repo {
        self.repo.clone().unwrap_or_else(|| Repo { dir: self.folder.join("snapshots.git") })
    }

    /// Every run, oldest first.
    pub fn runs(&self) -> Vec<RunFolder> {
        let folders = fs::read_dir(self.folder.join("runs")).into_iter().flatten().flatten();
        let runs = folders.map(|entry| self.run_folder(RunId::new(entry.file_name().to_string_lossy())));
        let mut runs: Vec<_> = runs.filter_map(|run| Some((run.launched()?, run))).collect();
        runs.sort_by_key(|(launched, _)| *launched);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// The run whose id is, starts with or ends with `name`, or else the latest.
    pub fn run(&self, name: Option<&str>) -> Result<RunFolder, Problem> {
        let mut runs = self.runs();
        let Some(name) = name.filter(|name| *name != "latest") else {
            let none = Problem::error(Code::UnknownRun, "this project has no runs yet");
            return runs.pop().ok_or(none.help(
                "start with `runner plan PIPELINE`; if the repository was moved to another disk, its runs are found once it is back",
            ));
        };
        let ids = || runs.iter().rev().map(|run| run.id.as_str());
        let fits: Vec<_> = ids().filter(|id| id.starts_with(name) || id.ends_with(name)).collect();
        match fits[..] {
            [id] => Ok(self.run_folder(RunId::new(id))),
            [] => Err(Problem::error(Code::UnknownRun, format!("there is no run `{name}`")).help(suggest(name, ids()))),
            _ => Err(Problem::error(Code::UnknownRun, format!("`{name}` fits several runs")).help(suggest("", fits))),
        }
    }

    pub fn run_folder(&self, id: RunId) -> RunFolder {
        RunFolder { path: self.folder.join("runs").join(id.as_str()), id }
    }
}

/// The folder that holds the state of all projects.
pub fn state_home() -> Result<PathBuf, Problem> {
    let home = etcetera::base_strategy::Xdg::new().ok().and_then(|xdg| xdg.state_dir());
    let missing = || Problem::error(Code::State, "there is no home folder to keep state in").help("set HOME");
    Ok(home.ok_or_else(missing)?.join("runner"))
}

/// Replaces a file of the state in one step, so that a reader or a crash never sees half of it.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    make_private(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
