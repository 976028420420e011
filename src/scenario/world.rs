//! The scratch world of one scenario: a project, its remote, and a HOME and PATH that hold nothing of the user's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::os::unix::process::ExitStatusExt as _;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::judge::{Run, quote};
use super::{Files, Found, worker};
use crate::job::Program;

/// The programs that a scenario's PATH has, where the machine has them.
const TOOLS: &str = "awk basename cat chmod cksum cmp comm cp cut date dd diff dirname du echo env expr false find fold \
                     grep head id join kill ln ls mkdir mkfifo mktemp mv nl nohup od paste printf pwd readlink rm rmdir \
                     sed seq sleep sort tail tee test touch tr true uname uniq wc xargs";

/// Asks for `runner` to be killed, and waits to be swept away with it.
pub const KILL_PROGRAM: &str = "kill-runner";

/// How long one command may take. It only keeps a broken scenario from hanging.
const PATIENCE: Duration = Duration::from_secs(600);

const GIT_IDENTITY: &str = "[user]\nname = Scenario\nemail = scenario@example.invalid\n";

/// A relative path that stays inside its folder.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Inside(String);

impl TryFrom<String> for Inside {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let inside = Path::new(&path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if inside && !path.is_empty() {
            Ok(Self(path))
        } else {
            Err(format!("`{path}` is not a path inside the project"))
        }
    }
}

impl Inside {
    pub fn under(&self, folder: &Path) -> PathBuf {
        folder.join(&self.0)
    }
}

/// The name of a program or a file, without a folder.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let plain = Path::new(&name).file_name().is_some_and(|file| *file == *name);
        if plain { Ok(Self(name)) } else { Err(format!("`{name}` is not a plain name: it may have no folder")) }
    }
}

impl std::fmt::Display for Inside {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// A command that has ended.
#[derive(Debug, Default)]
pub struct Ran {
    pub code: i32,
    pub output: String,
}

pub struct World {
    pub root: PathBuf,
    pub repo: PathBuf,
    pub remote: PathBuf,
    /// What scripted workers and programs keep their logs in.
    pub book: PathBuf,
    /// `$STATE`.
    pub state: PathBuf,
    pub env: BTreeMap<OsString, OsString>,
}

/// Writes a file with its folders. One that starts with `#!` is executable, as carried files have no mode of their own.
pub fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, bytes)?;
    if bytes.starts_with(b"#!") { fs::set_permissions(path, fs::Permissions::from_mode(0o755)) } else { Ok(()) }
}

pub fn write_files(folder: &Path, files: &Files) -> Result<(), String> {
    files.iter().try_for_each(|(path, text)| {
        match text {
            Some(text) => write_file(&path.under(folder), text.as_bytes()),
            None => fs::remove_file(path.under(folder)),
        }
        .map_err(|error| format!("cannot change `{path}`: {error}"))
    })
}

pub fn shell_word(text: &str) -> String {
    Program::Argv(vec![text.to_owned()]).to_string()
}

impl World {
    /// Builds the world of `found` in the empty folder `root`.
    pub fn build(found: &Found, root: &Path) -> Result<Self, String> {
        let world = Self::furnish(found, root).map_err(|error| format!("cannot make the scratch folder: {error}"))?;
        let scenario = &found.scenario;
        if let Some(project) = &found.project {
            copy_project(project, &world.repo, &found.file)
                .map_err(|error| format!("cannot copy {}: {error}", project.display()))?;
        }
        write_files(&world.repo, &scenario.files)?;
        if scenario.git != Some(false) {
            world.git(&world.repo, &["init", "--quiet", "--initial-branch=main"])?;
            world.commit(&world.repo, "Start the project")?;
        }
        if !scenario.remote.is_empty() {
            world.git(&world.root, &["init", "--quiet", "--bare", "--initial-branch=main", "origin.git"])?;
            world.git(&world.repo, &["remote", "add", "origin", &world.remote.to_string_lossy()])?;
        }
        for branch in &scenario.remote {
            world.git(&world.repo, &["push", "--quiet", "origin", &format!("main:refs/heads/{branch}")])?;
        }
        write_files(&world.repo, &scenario.uncommitted)?;
        Ok(world)
    }

    fn furnish(found: &Found, root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let [repo, book, state, home, bin] =
            ["project", "book", "book/state", "home", "bin"].map(|name| root.join(name));
        [&repo, &state, &home, &bin].into_iter().try_for_each(fs::create_dir_all)?;
        fs::write(home.join(".gitconfig"), GIT_IDENTITY)?;

        let folders = [
            ("PATH", bin),
            ("STATE", state.clone()),
            ("XDG_CONFIG_HOME", home.join(".config")),
            ("XDG_STATE_HOME", root.join("state")),
            ("GIT_CEILING_DIRECTORIES", root.clone()),
            ("HOME", home),
        ];
        let mut env: BTreeMap<OsString, OsString> = folders.map(|(name, path)| (name.into(), path.into())).into();
        env.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
        env.extend(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR".into(), folder)));
        env.extend(found.scenario.env.iter().map(|(name, value)| (name.into(), value.0.as_str().into())));

        let world = Self { remote: root.join("origin.git"), root, repo, book, state, env };
        world.install_programs(found)?;
        worker::open_book(&world.book, &found.scenario.workers)?;
        Ok(world)
    }

    fn install_programs(&self, found: &Found) -> io::Result<()> {
        let bin = self.root.join("bin");
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        for (name, script) in &found.scenario.programs {
            let body = self.root.join("programs").join(&name.0);
            let opening = if script.starts_with("#!") { "" } else { "#!/bin/sh -e\n" };
            write_file(&body, format!("{opening}{}\n", script.0).as_bytes())?;
            let record =
                format!("printf '%s\\n' \"$(printf %s \"$*\" | tr '\\n' ' ')\" >> {}", word(&self.program_log(name)));
            write_file(&bin.join(&name.0), format!("#!/bin/sh\n{record}\nexec {} \"$@\"\n", word(&body)).as_bytes())?;
        }
        let kill = format!("#!/bin/sh\n: > {}\nexec sleep {}\n", word(&self.kill_request()), PATIENCE.as_secs());
        write_file(&bin.join(KILL_PROGRAM), kill.as_bytes())?;
        symlink(std::env::current_exe()?, bin.join("runner"))?;

        let installed = |tool: &str| {
            let missing = |_| io::Error::other(format!("it needs `{tool}`, which is not installed"));
            std::path::absolute(which::which(tool).map_err(missing)?)
        };
        // Version managers put a shim on the PATH, which finds the real program through these two variables.
        let own = |name| format!("{name}={}", shell_word(&std::env::var(name).unwrap_or_default()));
        for Name(tool) in found.scenario.tools.iter().filter(|Name(tool)| !bin.join(tool).exists()) {
            let (path, home, program) = (own("PATH"), own("HOME"), word(&installed(tool)?));
            write_file(
                &bin.join(tool),
                format!("#!/bin/sh\nexport {path} {home}\nexec {program} \"$@\"\n").as_bytes(),
            )?;
        }
        for tool in ["sh", "git"].into_iter().chain(TOOLS.split(' ')).filter(|tool| !bin.join(tool).exists()) {
            match installed(tool) {
                Ok(program) => symlink(program, bin.join(tool))?,
                Err(missing) if matches!(tool, "sh" | "git") => return Err(missing),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Makes the scripted worker the custom agent of each of these names.
    pub fn stand_in_for<'a>(&self, agents: impl Iterator<Item = &'a str>) -> io::Result<()> {
        // The agent's program is hashed for every plan, so it is a few lines of shell instead of this whole binary.
        let program = self.root.join("programs/scripted-worker");
        write_file(&program, b"#!/bin/sh\nexec runner scripted-worker \"$@\"\n")?;
        let agent = json!({"command": [program, self.book], "env": {"STATE": self.state}, "reports_cost": true});
        let agents: BTreeMap<_, _> = agents.map(|name| (name, &agent)).collect();
        // A scenario starts no real agent, so it also plays where nothing can be contained.
        let (writable, contained) = ([&self.book], crate::sandbox::availability().is_ok());
        let config =
            json!({"default_agent": "scripted", "agents": agents, "writable": writable, "contained": contained});
        write_file(&self.root.join("home/.config/runner/config.yaml"), format!("{config:#}\n").as_bytes())
    }

    pub fn program_log(&self, name: &Name) -> PathBuf {
        self.book.join(format!("{name}.log"))
    }

    fn kill_request(&self) -> PathBuf {
        self.book.join("kill")
    }

    fn command(&self, program: &str, args: &[impl AsRef<str>], folder: &Path) -> duct::Expression {
        let args = args.iter().map(AsRef::as_ref);
        duct::cmd(self.root.join("bin").join(program), args).dir(folder).full_env(&self.env).stdin_null().unchecked()
    }

    /// The standard output of a command, however it ends.
    pub fn printed(&self, program: &str, args: &[impl AsRef<str>], folder: &Path) -> Result<String, String> {
        self.command(program, args, folder)
            .stderr_null()
            .read()
            .map_err(|error| format!("cannot run {program}: {error}"))
    }

    /// The standard output of git, which must succeed.
    pub fn git(&self, folder: &Path, args: &[&str]) -> Result<String, String> {
        let command = self.command("git", args, folder).stdout_capture().stderr_capture();
        let ran = command.run().map_err(|error| format!("cannot run git: {error}"))?;
        let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        if ran.status.success() { Ok(stdout) } else { Err(format!("git failed:{}", quote(&(stdout + &stderr)))) }
    }

    pub fn commit(&self, folder: &Path, message: &str) -> Result<(), String> {
        self.git(folder, &["add", "--all"])?;
        self.git(folder, &["commit", "--quiet", "--allow-empty", "--message", message]).map(drop)
    }

    /// Runs a scenario's shell, which must succeed.
    pub fn shell(&self, script: &str, folder: &Path, run: Option<&Run>) -> Result<(), String> {
        let variables = [
            format!("REMOTE={}", self.remote.display()),
            format!("RUN={}", run.map_or("", |run| run.run.as_str())),
            format!("BRANCH={}", run.and_then(|run| run.branch.as_deref()).unwrap_or_default()),
        ];
        let args: Vec<_> = variables.iter().map(String::as_str).chain(["sh", "-e", "-x", "-c", script]).collect();
        match self.watch(&self.command("env", &args, folder), &mut io::sink())? {
            Ran { code: 0, .. } => Ok(()),
            Ran { code, output } => Err(format!("the shell exited with {code}:{}", quote(&output))),
        }
    }

    /// Runs `runner` in the project as a person would, and copies what it prints to `screen`.
    /// With `live`, its standard error is ours instead.
    pub fn runner(&self, args: &[String], screen: &mut dyn Write, live: bool) -> Result<Ran, String> {
        let command = self.command("runner", args, &self.repo);
        match live.then(|| rustix::io::fcntl_dupfd_cloexec(io::stderr(), 0)) {
            Some(Ok(terminal)) => self.watch(&command.stderr_file(terminal), screen),
            _ => self.watch(&command, screen),
        }
    }

    fn watch(&self, command: &duct::Expression, screen: &mut dyn Write) -> Result<Ran, String> {
        let mut watch = || -> io::Result<Ran> {
            // A file, since a service that the command leaves running would hold a pipe open.
            let log = tempfile::NamedTempFile::new_in(&self.root)?;
            let mut unseen = File::open(log.path())?;
            let process = command.stderr_to_stdout().stdout_file(log.reopen()?).start()?;
            let started = Instant::now();
            let status = loop {
                let ended = process.wait_timeout(Duration::from_millis(20))?.map(|ended| ended.status);
                io::copy(&mut unseen, screen)?;
                match ended {
                    Some(status) => break status,
                    None if started.elapsed() > PATIENCE || fs::remove_file(self.kill_request()).is_ok() => {
                        process.kill()?;
                    }
                    None => {}
                }
            };
            let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
            let output = String::from_utf8_lossy(&fs::read(log.path())?).into_owned();
            if started.elapsed() > PATIENCE {
                let limit = humantime::format_duration(PATIENCE);
                return Err(io::Error::other(format!("it was stopped after {limit}:{}", quote(&output))));
            }
            Ok(Ran { code, output })
        };
        watch().map_err(|error| format!("a command did not run to its end: {error}"))
    }
}

/// Copies a project without its history, and without the scenario if that lies in it.
fn copy_project(from: &Path, to: &Path, scenario: &Path) -> io::Result<()> {
    let wanted = |entry: &walkdir::DirEntry| {
        entry.file_name() != ".git" && entry.path() != scenario && !to.starts_with(entry.path())
    };
    for entry in walkdir::WalkDir::new(from).min_depth(1).into_iter().filter_entry(wanted) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(copy)?,
            kind if kind.is_symlink() => symlink(fs::read_link(entry.path())?, copy)?,
            kind if kind.is_file() => drop(fs::copy(entry.path(), copy)?),
            _ => {}
        }
    }
    Ok(())
}
