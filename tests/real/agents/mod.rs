//! The real agents, driven through `runner` against the scripted model server.

mod acp;
mod conversation;
mod each;
mod facts;
mod fix;
mod flock;
mod home;
mod sleep;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;

use serde_json::{Value, json};

use crate::model::Model;
use crate::support::Sandbox;

/// A `runner` that is killed when this is dropped, so that a failing test leaves none behind.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// A sandbox whose `config.yaml` points every agent at `model`, each with a dummy key. The custom agent
/// `stand_in` always answers ok.
pub fn sandbox(model: &Model) -> Sandbox {
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "real agents run only where there is no network but loopback: run .ci/agents");
    let sandbox = Sandbox::new();
    ["node", "bash"].iter().for_each(|tool| sandbox.link(tool));
    let stand_in = sandbox.program("stand-in", "#!/bin/sh\necho '{\"status\":\"ok\",\"summary\":\"stood in\"}'\n");
    let mut agents = settings(&model.url);
    agents["stand_in"] = json!({"command": [stand_in]});
    sandbox.config(&json!({"agents": agents}));
    sandbox
}

fn settings(url: &str) -> Value {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    json!({
        "claude": {
            "program": installed(&format!("@anthropic-ai/claude-code-linux-{arch}/claude")),
            "env": {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_OAUTH_TOKEN": "dummy"},
        },
        "codex": {
            "program": installed(".bin/codex"),
            "env": {"OPENAI_BASE_URL": format!("{url}/v1"), "CODEX_API_KEY": "dummy"},
        },
        "gemini": {
            "program": installed(".bin/gemini"),
            "env": {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"},
        },
        "copilot": {
            "acp": [installed(&format!("@github/copilot-linux-{arch}/copilot")), "--acp"],
            "env": {
                "COPILOT_OFFLINE": true, "COPILOT_PROVIDER_TYPE": "anthropic", "COPILOT_PROVIDER_BASE_URL": url,
                "COPILOT_PROVIDER_API_KEY": "dummy", "COPILOT_MODEL": "claude-sonnet-4.5",
            },
        },
        "gemini_acp": {"acp": [installed(".bin/gemini"), "--acp", "--skip-trust"], "env": {"GEMINI_CLI_NO_RELAUNCH": true}},
        "opencode": {
            "program": installed(&format!("opencode-linux-{arch}/bin/opencode")),
            "env": {"ANTHROPIC_BASE_URL": format!("{url}/v1"), "ANTHROPIC_API_KEY": "dummy", "OPENCODE_DISABLE_MODELS_FETCH": 1},
        },
    })
}

fn installed(program: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/agents/node_modules").join(program);
    assert!(path.exists(), "{} is missing: run .ci/agents", path.display());
    path
}
