//! Any agent that speaks the Agent Client Protocol: JSON-RPC over its standard input and output, a message a line.

mod known;
mod permission;
mod session;
mod shell;

use std::ffi::OsString;
use std::io::{self, BufRead as _, BufReader, Read as _, Write as _};
use std::os::unix::process::CommandExt as _;
use std::sync::mpsc;
use std::thread;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::InitializeResponse;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize as _;

pub use self::known::{Known, recognise};
use self::session::{Incoming, Session};
use super::adapter::{Adapter, Request, Vendor};
use super::reader::Stream;
use super::{Launch, probe};
use crate::policy::{Access, Effort};

/// The model of an ACP agent for which the matrix names none. The agent then keeps its own choice.
pub const OWN_MODEL: &str = "default";

pub struct Acp;

impl Adapter for Acp {
    fn vendor(&self) -> Option<&'static Vendor> {
        None
    }

    fn unenforced(&self, _: Access, _: &[String], _: bool, effort: Option<Effort>) -> Vec<&'static str> {
        let mut gaps = vec![
            "`commands`, `web` and `mcp` hold only where it asks for permission, which it decides itself",
            "it loads its own settings, instructions and skills, so `skills` narrows nothing",
            "it keeps its own model if it offers no choice of one",
        ];
        gaps.extend(effort.map(|_| "`effort` counts only if it offers that level"));
        gaps
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        recognise(&request.call.agent_version).into_iter().for_each(|known| known.prepare(request, launch));
        Ok(())
    }

    fn stream(&self, request: &Request) -> Box<dyn Stream> {
        Box::new(Session::new(request))
    }
}

/// Starts the agent and asks who it is, which also shows that it speaks the protocol. It may give no name.
pub fn identify(argv: &[OsString], environment: Vec<(String, OsString)>) -> Result<Option<String>, String> {
    let (answer, stderr) = first_answer(argv, environment).map_err(|error| format!("cannot run it: {error}"))?;
    let answer = answer.map_err(|why| match stderr.trim() {
        "" => format!("it {why} the Agent Client Protocol's `initialize`"),
        said => format!("it {why} the Agent Client Protocol's `initialize`: {said:.400}"),
    })?;
    if let Some(error) = answer.error {
        return Err(format!("it refused `initialize`: {:.400}", error.message));
    }
    let response = InitializeResponse::deserialize(&answer.result)
        .map_err(|error| format!("its answer to `initialize` does not fit the protocol: {error}"))?;
    check_version(&response)?;
    Ok(response.agent_info.map(|agent| format!("{} {}", agent.name, agent.version)))
}

fn check_version(response: &InitializeResponse) -> Result<(), String> {
    match response.protocol_version {
        version if version == ProtocolVersion::V1 => Ok(()),
        version => {
            Err(format!("it speaks version {version} of the Agent Client Protocol, and runner speaks version 1"))
        }
    }
}

/// The agent's answer to `initialize` or why there is none, and its standard error.
fn first_answer(
    argv: &[OsString],
    environment: Vec<(String, OsString)>,
) -> io::Result<(Result<Incoming, &'static str>, String)> {
    let ((their_input, mut input), (output, their_output)) = (io::pipe()?, io::pipe()?);
    // A file, because a process that the agent leaves behind could keep a pipe open.
    let mut stderr = tempfile::NamedTempFile::new()?;
    let child = duct::cmd(&argv[0], &argv[1..])
        .full_env(environment)
        .dir("/")
        .stdin_file(their_input)
        .stdout_file(their_output)
        .stderr_path(stderr.path())
        .unchecked()
        .before_spawn(|command| {
            command.process_group(0);
            Ok(())
        })
        .start()?;
    // If it has ended already, its output says so.
    _ = input.write_all(session::initialize().as_bytes());
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let lines = BufReader::new(output.take(16 << 20)).split(b'\n').map_while(Result::ok);
        let mut messages = lines.filter_map(|line| serde_json::from_slice::<Incoming>(&line).ok());
        _ = sender.send(messages.find(Incoming::is_answer));
    });
    let answer = match receiver.recv_timeout(probe::PATIENCE) {
        Ok(answer) => answer.ok_or("ended without answering"),
        Err(_) => Err("was silent for a minute after"),
    };
    for group in child.pids().into_iter().filter_map(|id| Pid::from_raw(id.cast_signed())) {
        _ = kill_process_group(group, Signal::KILL);
    }
    child.wait()?;
    let mut said = Vec::new();
    stderr.as_file_mut().take(4096).read_to_end(&mut said)?;
    Ok((answer, String::from_utf8_lossy(&said).into_owned()))
}
