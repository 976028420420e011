//! What the protocol does not tell about certain agents: where they keep their state, and which files of a
//! repository they run.

use serde_json::{Map, json};

use crate::agent::Launch;
use crate::agent::adapter::{Connections, Obeyed, Request, Vendor};
use crate::agent::mcp::{SHELL, Transport};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Known {
    Copilot,
    Gemini,
    Claude,
    Codex,
    Opencode,
}

/// The agent whose version, as the plan has it, is `version`. That starts with the name that the agent gave.
pub fn recognise(version: &str) -> Option<Known> {
    let names = [
        ("copilot", Known::Copilot),
        ("gemini", Known::Gemini),
        ("claude", Known::Claude),
        ("codex", Known::Codex),
        ("opencode", Known::Opencode),
    ];
    names.into_iter().find(|(name, _)| version.to_lowercase().contains(name)).map(|(_, known)| known)
}

impl Known {
    /// The built-in agent that it is, or that it wraps.
    fn vendor(self) -> Option<&'static Vendor> {
        let name = match self {
            Self::Copilot => return None,
            Self::Gemini => "gemini",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
        };
        crate::agent::adapter(name).vendor()
    }

    pub fn connections(self) -> Connections {
        const COPILOT: Connections = &[
            ("COPILOT_PROVIDER_BASE_URL", &["COPILOT_PROVIDER_*", "COPILOT_MODEL", "COPILOT_OFFLINE"]),
            ("COPILOT_GH_HOST", &[]),
            ("GH_HOST", &[]),
        ];
        self.vendor().map_or(COPILOT, |vendor| vendor.connections)
    }

    /// The files of a repository that would start programs or widen the agent's rights.
    pub fn obeys(self) -> &'static [Obeyed] {
        match self {
            Self::Copilot => &[Obeyed::Only(".github", &["hooks", "copilot", "extensions", "lsp.json"])],
            Self::Gemini => &[crate::agent::gemini::OBEYED],
            Self::Claude => {
                &[Obeyed::Only(".claude", &["settings.json", "settings.local.json"]), Obeyed::Only("", &[".mcp.json"])]
            }
            Self::Codex => &[Obeyed::Only(".codex", &["config.toml", "hooks.json", "rules"])],
            Self::Opencode => &[crate::agent::opencode::OBEYED, Obeyed::Only("", &["opencode.json", "opencode.jsonc"])],
        }
    }

    pub(super) fn prepare(self, request: &Request, launch: &mut Launch) {
        for name in self.vendor().map_or(&["COPILOT_HOME"][..], |vendor| vendor.homes) {
            if let Some(folder) = std::env::var_os(name) {
                launch.env.entry((*name).to_owned()).or_insert(folder);
            }
        }
        let variables = &request.variables;
        match self {
            Self::Copilot => prepare_copilot(request, launch),
            Self::Gemini => launch.writable.push(variables.folder("GEMINI_CLI_HOME", "").join(".gemini")),
            Self::Claude => launch.writable.extend(crate::agent::claude::state(variables)),
            Self::Codex => launch.writable.push(variables.folder("CODEX_HOME", ".codex")),
            Self::Opencode => launch.writable.extend(crate::agent::opencode::state(variables)),
        }
    }
}

fn prepare_copilot(request: &Request, launch: &mut Launch) {
    let variables = &request.variables;
    launch.writable.push(variables.folder("COPILOT_HOME", ".copilot"));
    // It unpacked itself there when it was asked for its version. Otherwise each workspace would get a copy.
    if cfg!(target_os = "linux") && variables.get("COPILOT_PKG_CACHE_HOME").is_none() {
        launch.set("COPILOT_PKG_CACHE_HOME", variables.home().join(".cache/copilot"));
    }
    // The built-in servers can write to GitHub, which takes a grant.
    launch.args(["--no-auto-update", "--no-ask-user", "--disable-builtin-mcps"]);
    // With a provider of the user's own, its sessions offer no choice of model.
    if request.call.model != super::OWN_MODEL {
        launch.option("model", &request.call.model);
    }
    // It starts no server that a session names, and its requests for permission do not say whose tool they are for.
    let mut servers = Map::new();
    for server in &request.servers {
        let mut entry = match &server.transport {
            Transport::Script(script) => json!({"type": "local", "command": SHELL, "args": [script]}),
            Transport::Http { url, headers } => json!({"type": "http", "url": url, "headers": headers}),
        };
        entry["tools"] = server.tools.as_ref().map_or(json!(["*"]), |tools| json!(tools));
        servers.insert(server.name.clone(), entry);
        launch.option("allow-tool", &server.name);
    }
    if !servers.is_empty() {
        let file = launch.file(request, "mcp.json", json!({"mcpServers": servers}).to_string());
        launch.option("additional-mcp-config", format!("@{}", file.display()));
    }
}
