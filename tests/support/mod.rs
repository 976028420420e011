//! A sealed world for tests: a scratch repository with its own HOME, XDG folders and PATH, and a cleared environment.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod backlog;
pub mod test_names;
pub mod ui;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// The only programs on a sandbox's PATH, so that no test can reach an agent or `gh` of the machine's.
const TOOLS: &str = "sh git awk basename cat chmod cmp cp cut date diff dirname env expr false find grep head ls ln mkdir \
                     mktemp mv printf pwd rm rmdir sed seq setsid sleep sort tail tee test touch tr true uname uniq wc \
                     xargs yes";

/// Defines `answer STATUS SUMMARY [OUTPUTS]` for agent scripts, and reads the prompt into `$PROMPT`.
const AGENT_PRELUDE: &str = r#"#!/bin/sh
PROMPT=$(cat)
answer() { outputs=${3:-'{}'}; printf '{"status":"%s","summary":"%s","outputs":%s}\n' "$1" "$2" "$outputs"; }
"#;

pub struct Sandbox {
    root: tempfile::TempDir,
    /// The user's checkout, on `main` with one commit.
    pub repo: PathBuf,
    pub home: PathBuf,
    /// The whole PATH.
    pub bin: PathBuf,
    /// A folder that commands, checks and agents may all write. They know it as `$OUT`.
    pub out: PathBuf,
    /// More variables for every process.
    pub env: Vec<(String, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [repo, home, bin, out] =
            ["repo", "home", "bin", "out"].map(|name| root.path().canonicalize().unwrap().join(name));
        [&repo, &home, &bin, &out].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let sandbox = Self { root, repo, home, bin, out, env: Vec::new() };
        TOOLS.split_whitespace().for_each(|tool| sandbox.link(tool));
        fs::write(sandbox.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n").unwrap();
        sandbox.git(&["init", "--quiet", "--initial-branch=main"]);
        sandbox.config(&json!({})).write("README.md", "A project.\n").commit("Start");
        sandbox
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Puts a program of the machine's on the PATH. A missing one fails the test.
    pub fn link(&self, tool: &str) {
        symlink(which::which(tool).unwrap_or_else(|_| panic!("this test needs `{tool}`")), self.bin.join(tool))
            .unwrap();
    }

    /// Puts a script on the PATH.
    pub fn program(&self, name: &str, text: &str) -> PathBuf {
        let path = self.bin.join(name);
        // A child writes it. Were it open here, a fork in another test could hold it and make it unrunnable.
        let write = duct::cmd!("sh", "-c", "rm -f \"$0\"; cat > \"$0\"", &path).stdin_bytes(text);
        write.run().unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Writes a file in the checkout.
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    /// Writes `.runner/test.yaml` from everything after its `version` and `name`.
    pub fn pipeline(&self, body: &str) -> &Self {
        self.write(".runner/test.yaml", format!("version: 1\nname: test\n{body}"))
    }

    /// Makes a shell script the default agent. See [`AGENT_PRELUDE`].
    pub fn agent(&self, script: &str) -> &Self {
        let program = self.program("fake-agent", &format!("{AGENT_PRELUDE}{script}\n"));
        let agent = json!({"command": [program], "env": {"OUT": self.out}});
        self.config(&json!({"default_agent": "fake", "agents": {"fake": agent}}))
    }

    /// Installs a git hook in the checkout.
    pub fn hook(&self, event: &str, script: &str) -> &Self {
        let program = self.program(&format!("hook-{event}"), &format!("#!/bin/sh\n{script}\n"));
        fs::create_dir_all(self.repo.join(".git/hooks")).unwrap();
        fs::rename(program, self.repo.join(".git/hooks").join(event)).unwrap();
        self
    }

    /// Writes the user's `config.yaml`. Unless it says otherwise, steps may write `$OUT`, and are contained if they can be.
    pub fn config(&self, config: &Value) -> &Self {
        let mut all = json!({"writable": [self.out], "contained": can_contain()});
        all.as_object_mut().unwrap().extend(config.as_object().unwrap().clone());
        let config = all;
        fs::create_dir_all(self.home.join(".config/runner")).unwrap();
        fs::write(self.home.join(".config/runner/config.yaml"), config.to_string()).unwrap();
        self
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self
    }

    /// A command in the checkout, with the sealed environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).stdin(Stdio::null()).env_clear();
        command.env("PATH", &self.bin).env("HOME", &self.home).env("OUT", &self.out).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("XDG_CONFIG_HOME", self.home.join(".config")).env("XDG_STATE_HOME", self.home.join("state"));
        command.envs(self.env.iter().cloned());
        command
    }

    /// Runs git, which must succeed, and gives its trimmed output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::from(self.command(self.bin.join("git")).args(args).output().unwrap()).exits(0).stdout.trim_end().to_owned()
    }

    pub fn runner(&self, args: &[&str]) -> Ran {
        self.spawn(args).wait_with_output().unwrap().into()
    }

    /// Runs `runner` in a folder that counts from the checkout.
    pub fn runner_in(&self, folder: &str, args: &[&str]) -> Ran {
        let mut command = self.command(assert_cmd::cargo::cargo_bin!("runner"));
        command.current_dir(self.repo.join(folder)).args(args).output().unwrap().into()
    }

    /// Starts `runner` without waiting for it.
    pub fn spawn(&self, args: &[&str]) -> Child {
        let mut command = self.command(assert_cmd::cargo::cargo_bin!("runner"));
        command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Launches the pipeline `test` with `--yes --json` and `more`.
    pub fn launch(&self, more: &[&str]) -> Ran {
        self.runner(&[&["launch", "test", "--yes", "--json"], more].concat())
    }

    /// A file under `$OUT`, or nothing.
    pub fn output(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name)).unwrap_or_default()
    }

    /// A file on the branch of the run that `ran` describes.
    #[track_caller]
    pub fn delivered(&self, ran: &Ran, path: &str) -> String {
        self.git(&["show", &format!("{}:{path}", ran.field("branch"))])
    }
}

/// Whether this system has all that containment uses. Without private ports checks take turns, and those that wait for
/// each other in a test would wait for ever.
#[cfg(target_os = "linux")]
fn can_contain() -> bool {
    use landlock::{AccessFs, CompatLevel, Compatible as _, Ruleset, RulesetAttr as _};
    use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::Refer);
    let descriptor =
        pidfd_open(getpid(), PidfdFlags::empty()).and_then(|own| pidfd_getfd(own, 1, PidfdGetfdFlags::empty()));
    rules.and_then(Ruleset::create).is_ok() && descriptor.is_ok()
}

#[cfg(not(target_os = "linux"))]
fn can_contain() -> bool {
    false
}

/// A process that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "expected `{text}`\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    /// A text field of the JSON.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.json()[name].as_str().unwrap_or_else(|| panic!("no `{name}` in {}", self.stdout)).to_owned()
    }

    /// The step of the JSON with this path, or null.
    pub fn step(&self, path: &str) -> Value {
        self.json()["steps"].as_array().unwrap().iter().find(|step| step["path"] == path).cloned().unwrap_or_default()
    }
}

/// Waits until `condition` holds. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether the process with this id still runs. A zombie does not.
pub fn is_alive(pid: &str) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    stat.is_ok_and(|stat| !stat.rsplit(") ").next().unwrap().starts_with('Z'))
}
