//! The adapters without their programs: what they would start, and what they make of recorded and made-up output.

mod envelopes;
mod launches;
mod streams;

use std::path::Path;
use std::time::Duration;

use proptest::test_runner::{Config as Trials, RngSeed};

use super::*;
use crate::job::{Answer, Reply};

const OK: &str = r#"{"status":"ok","summary":"done"}"#;

fn trials() -> Trials {
    Trials { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Trials::default() }
}

fn call(agent: &str) -> Call {
    Call {
        agent: agent.to_owned(),
        agent_version: String::new(),
        model: "model".to_owned(),
        effort: None,
        access: Access::Write,
        commands: Vec::new(),
        web: false,
        pass_env: Vec::new(),
        skills: None,
        mcp: Vec::new(),
        prompt: "/task".to_owned(),
        outputs: Default::default(),
        idle_timeout: Duration::from_secs(60),
        max_usd: None,
        conversation: None,
    }
}

fn launch_in(call: &Call, workspace: &Path) -> Result<Launch, String> {
    let mut agent = Agent::new(&call.agent, "/agent".into(), &Config::default());
    // The settings of whoever runs the tests must not count.
    for name in ["HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "OPENCODE_CONFIG"] {
        agent.settings.env.insert(name.to_owned(), crate::config::Word("/no/home".to_owned()));
    }
    let folders = Folders {
        workspace,
        start: workspace,
        scratch: Path::new("/scratch"),
        writable: &[],
        checkout: workspace,
        downloads: &[],
        variables: &BTreeMap::new(),
        sandbox_command: "",
    };
    agent.launch(call, &folders)
}

fn launch(call: &Call) -> Launch {
    launch_in(call, Path::new("/no/workspace")).unwrap()
}

fn hear(call: &Call, output: &str, exit: Option<i32>) -> Reply {
    let mut reader = launch(call).reader;
    output.lines().for_each(|line| drop(reader.line(line)));
    reader.finish(exit, "")
}

/// One word for an answer: the envelope's status, `Unfit`, `None`, or the fault.
fn kind(answer: &Answer) -> String {
    let described = match answer {
        Answer::Envelope(envelope) => format!("{:?}", envelope.status),
        Answer::Fault { fault, .. } => format!("{fault:?}"),
        other => format!("{other:?}"),
    };
    described.split(' ').next().unwrap().to_owned()
}
