//! A real Temporal server, a bare remote and `runner host` processes that share nothing else.
#![allow(dead_code, reason = "the tests and the benchmark each use their own part")]

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Sandbox, eventually};

/// The flags that send a plan to the fleet.
pub const ON_FLEET: [&str; 4] = ["--executor", "temporal", "--allow", "fleet"];

/// A process that is killed when the test ends.
pub struct Process(pub Child);

impl Process {
    fn start(command: &mut Command, log: &Path) -> Self {
        let log = File::options().create(true).append(true).open(log).unwrap();
        Self(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A coordinator's project with its remote and its server.
pub struct Fleet {
    pub server: Option<Process>,
    pub project: Sandbox,
    pub remote: PathBuf,
    port: u16,
}

/// A host with a home, a state folder and a PATH of its own.
pub struct Host {
    pub process: Process,
    pub machine: Sandbox,
}

impl Fleet {
    pub fn without_server() -> Self {
        let interfaces = fs::read_to_string("/proc/net/route").unwrap();
        assert_eq!(
            interfaces.lines().skip(1).count(),
            0,
            "this must run with no network but loopback: see .ci/temporal"
        );
        let mut project = Sandbox::new();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        project.env.push(("TEMPORAL_ADDRESS".to_owned(), format!("127.0.0.1:{port}")));
        let remote = project.repo.with_file_name("remote.git");
        project.git(&["clone", "--quiet", "--bare", ".", remote.to_str().unwrap()]);
        project.git(&["remote", "add", "origin", "../remote.git"]);
        Self { server: None, project, remote, port }
    }

    pub fn new() -> Self {
        let mut fleet = Self::without_server();
        fleet.start_server();
        fleet
    }

    pub fn start_server(&mut self) {
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/temporal/bin/temporal");
        let mut command = self.project.command(program);
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &self.port.to_string()]);
        command.args(["--dynamic-config-value", "activity.enableStandalone=false"]);
        command.arg("--db-filename").arg(self.project.root().join("temporal.db"));
        let log = self.project.root().join("server.log");
        fs::write(&log, "").unwrap();
        self.server = Some(Process::start(&mut command, &log));
        let is_ready = || {
            fs::read_to_string(&log).unwrap().contains("Server:")
                && TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        };
        eventually("the server is ready", is_ready);
    }

    /// The user's settings that the coordinator has.
    pub fn settings(&self) -> Value {
        let file = fs::read_to_string(self.project.home.join(".config/runner/config.yaml"));
        file.map_or(json!({}), |text| serde_json::from_str(&text).unwrap())
    }

    /// Starts a host that serves the remote with the coordinator's agents.
    pub fn host(&self, name: &str, jobs: usize) -> Host {
        self.host_with(name, jobs, |_, _| ())
    }

    pub fn host_with(&self, name: &str, jobs: usize, adjust: impl FnOnce(&mut Sandbox, &mut Value)) -> Host {
        let (mut machine, mut settings) = (Sandbox::new(), self.settings());
        settings["host"] = json!({"repositories": [{"url": self.remote}]});
        // Only the test looks at what steps leave in `$OUT`.
        machine.env = vec![self.project.env[0].clone(), ("OUT".to_owned(), self.project.out.display().to_string())];
        adjust(&mut machine, &mut settings);
        let log = machine.config(&settings).root().join("host.log");
        let mut command = machine.command(assert_cmd::cargo::cargo_bin!("runner"));
        let mut process = Process::start(command.args(["host", "--name", name, "--jobs", &jobs.to_string()]), &log);
        eventually("the host serves", || {
            let said = fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "the host ended: {said}");
            said.contains("serves the queue")
        });
        Host { process, machine }
    }

    /// Starts `launch test` on the fleet.
    pub fn launch(&self, more: &[&str]) -> Child {
        self.project.spawn(&[&["launch", "test", "--yes", "--json"], &ON_FLEET[..], more].concat())
    }
}
