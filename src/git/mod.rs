//! git, run with a deadline and without the variables that could point it at another repository.

pub mod diff;
pub mod driver;
mod history;
pub mod hooks;
mod merge;
mod recent;
pub mod remote;
pub mod settings;
mod steps_folder;
mod submodule;
mod target;
mod worktree;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

pub use self::history::{branch_moves, signs_commits};
pub use self::hooks::Hooks;
pub use self::merge::Merged;
pub use self::steps_folder::StepsGit;
pub use self::target::Target;
pub use self::worktree::{Status, Worktree};
use crate::process::GuardedChild;

/// Variables through which an enclosing hook or agent could redirect git. `git rev-parse --local-env-vars` lists them.
pub const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// How long one git command may take.
const DEADLINE: Duration = Duration::from_secs(600);
/// How long it may go on once it is no longer wanted.
const GRACE: Duration = Duration::from_secs(2);

/// With a full path, the standard library can spawn without forking this whole process.
static PROGRAM: LazyLock<OsString> =
    LazyLock::new(|| which::which("git").map_or("git".into(), PathBuf::into_os_string));

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}")]
    Start(#[from] std::io::Error),
    #[error("`git {command}` did not finish within {} minutes", DEADLINE.as_secs() / 60)]
    TimedOut { command: String },
    #[error("`git {command}` was stopped")]
    Stopped { command: String },
    #[error("`git {command}` failed: {stderr}")]
    Failed { command: String, stderr: String },
}

pub type Result<T> = std::result::Result<T, GitError>;

/// A repository's shared objects and refs. Nothing here touches a work tree or its index.
#[derive(Debug, Clone)]
pub struct Repo {
    /// The common git folder.
    pub dir: PathBuf,
}

impl Repo {
    /// The repository around `folder`, with the top of that checkout.
    pub fn discover(folder: &Path) -> Result<Option<(Self, PathBuf)>> {
        let args = ["rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel"];
        match Git::new(folder, args).text() {
            Ok(found) => Ok(found.split_once('\n').map(|(dir, top)| (Self { dir: dir.into() }, top.into()))),
            Err(GitError::Failed { stderr, .. }) if stderr.contains("not a git repository") => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn git<A: Into<OsString>>(&self, args: impl IntoIterator<Item = A>) -> Git {
        Git::new(&self.dir, args).env("GIT_DIR", &self.dir)
    }

    /// Like [`Self::git`], for a command that could run a hook, a filter or a merge driver.
    pub fn tamed_git<A: Into<OsString>>(&self, args: impl IntoIterator<Item = A>) -> Result<Git> {
        Ok(self.git(args).overridden(&self.overrides()?))
    }
}

/// One git command, ready to run.
#[derive(Debug)]
#[must_use]
pub struct Git {
    hides_terminal: bool,
    folder: PathBuf,
    settings: Vec<String>,
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    stdin: Vec<u8>,
    cancel: Option<CancellationToken>,
}

impl Git {
    pub fn new<A: Into<OsString>>(folder: &Path, args: impl IntoIterator<Item = A>) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        let settings = ["gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false", "core.quotePath=false"];
        Self {
            hides_terminal: false,
            folder: folder.to_owned(),
            settings: settings.map(str::to_owned).into(),
            args,
            env: Vec::new(),
            stdin: Vec::new(),
            cancel: None,
        }
    }

    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Overrides a setting, given as `name=value`.
    pub fn config(mut self, setting: impl Into<String>) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// Applies [`Repo::overrides`].
    pub fn overridden(self, overrides: &[String]) -> Self {
        overrides.iter().fold(self, Self::config)
    }

    pub fn index(self, file: PathBuf) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.retain(|(earlier, _)| *earlier != name);
        self.env.push((name, value.into()));
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Lets `cancel` stop it, for a command that may wait on a filter or the network.
    pub fn stopped_by(self, cancel: Option<CancellationToken>) -> Self {
        Self { cancel, ..self }
    }

    /// Its output, if it exits with 0.
    pub fn bytes(self) -> Result<Vec<u8>> {
        self.run(&[0]).map(|(_, stdout)| stdout)
    }

    /// Its output without the last line end, if it exits with 0.
    pub fn text(self) -> Result<String> {
        self.bytes().map(|stdout| trimmed(&stdout))
    }

    /// The fields of its `-z` output.
    pub fn fields(self) -> Result<Vec<String>> {
        Ok(self.text()?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// For commands that may start ssh, which would ask for a passphrase where nobody answers.
    pub fn without_terminal(self) -> Self {
        Self { hides_terminal: true, ..self }
    }

    /// For commands that say no with exit 1: whether it said yes, and its output.
    pub fn ask(self) -> Result<(bool, String)> {
        self.run(&[0, 1]).map(|(code, stdout)| (code == 0, trimmed(&stdout)))
    }

    fn run(self, expected: &[i32]) -> Result<(i32, Vec<u8>)> {
        let settings = self.settings.iter().flat_map(|setting| ["-c".into(), OsString::from(setting)]);
        let mut git = duct::cmd(&*PROGRAM, settings.chain(self.args.iter().cloned())).dir(&self.folder);
        // duct lets the innermost setting win, so ours come before the removals.
        for (name, value) in &self.env {
            git = git.env(name, value);
        }
        for name in REPOSITORY_VARIABLES {
            git = git.env_remove(name);
        }
        git = git.env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0").env("LC_ALL", "C");
        git = if self.stdin.is_empty() { git.stdin_null() } else { git.stdin_bytes(self.stdin) };
        let start = if self.hides_terminal { GuardedChild::start_without_terminal } else { GuardedChild::start };
        let child = start(&git.stdout_capture().stderr_capture().unchecked())?;
        let command = || self.args.first().map(|arg| arg.to_string_lossy().into_owned()).unwrap_or_default();
        let (started, mut unwanted) = (Instant::now(), false);
        while child.process.wait_timeout(GRACE)?.is_none() {
            if unwanted || started.elapsed() > DEADLINE {
                child.stop()?;
                let command = command();
                return Err(if unwanted { GitError::Stopped { command } } else { GitError::TimedOut { command } });
            }
            unwanted = self.cancel.as_ref().is_some_and(CancellationToken::is_cancelled);
        }
        let output = child.process.wait()?;
        match output.status.code() {
            Some(code) if expected.contains(&code) => Ok((code, output.stdout.clone())),
            _ => Err(GitError::Failed { command: command(), stderr: trimmed(&output.stderr) }),
        }
    }
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}
