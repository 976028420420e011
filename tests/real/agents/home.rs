//! A home folder that somebody has worked in: stored logins, a gateway, deny rules, instructions, skills and servers.

use std::fs;

use serde_json::json;

use super::{installed, sandbox, settings};
use crate::model::Model;
use crate::support::Sandbox;

/// Each agent's settings and its folder of skills, in the home folder and in a project.
pub const SKILL_FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];

pub fn skill(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n")
}

/// A sandbox in which only the agents' own settings lead them to `model`. Each of those denies reading `secret.txt`
/// and running `sh try.sh forbidden`, allows every other command, and has a server that would make `$OUT/served`.
pub fn lived_in(model: &Model) -> Sandbox {
    let mut sandbox = sandbox(model);
    sandbox.env.push(("GATEWAY_KEY".into(), "gateway-key-1".into()));
    let write = |path: &str, text: &dyn ToString| {
        let path = sandbox.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string()).unwrap();
    };
    let (url, served) = (&model.url, sandbox.out.join("served"));
    let servers = json!({"own": {"command": "touch", "args": [served]}});

    let login = json!({"accessToken": "personal-login", "refreshToken": "x", "expiresAt": 4_102_444_800_000_u64, "scopes": ["user:inference"]});
    write(".claude/.credentials.json", &json!({"claudeAiOauth": login}));
    write(".claude.json", &json!({"hasCompletedOnboarding": true, "mcpServers": servers}));
    let deny = [format!("Read(/{}/secret.txt)", sandbox.repo.display()), "Bash(sh try.sh forbidden)".to_owned()];
    write(
        ".claude/settings.json",
        &json!({
            "env": {"ANTHROPIC_BASE_URL": url},
            "apiKeyHelper": "echo gateway-key-1",
            "permissions": {"allow": ["Bash"], "deny": deny, "defaultMode": "acceptEdits"},
        }),
    );

    write(".codex/auth.json", &json!({"OPENAI_API_KEY": "personal-login"}));
    write(
        ".codex/config.toml",
        &format!(
            "model_provider = 'corp'\ndefault_permissions = 'mine'\n\
             [model_providers.corp]\nname = 'Corp'\nbase_url = '{url}/v1'\nenv_key = 'GATEWAY_KEY'\n\
             [permissions.mine.filesystem]\n':root' = 'write'\n':workspace_roots' = {{'**/secret.txt' = 'deny'}}\n\
             [mcp_servers.own]\ncommand = 'touch'\nargs = [{served:?}]\n"
        ),
    );
    write(
        ".codex/rules/default.rules",
        &"prefix_rule(pattern=['sh', 'try.sh'], decision='allow')\n\
          prefix_rule(pattern=['sh', 'try.sh', 'forbidden'], decision='forbidden')\n",
    );

    write(
        ".gemini/settings.json",
        &json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "mcpServers": servers}),
    );
    write(".gemini/.env", &format!("GEMINI_API_KEY=gateway-key-1\nGOOGLE_GEMINI_BASE_URL={url}\n"));
    write(
        ".gemini/policies/mine.toml",
        &"[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'allow'\npriority = 10\n\
          [[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'sh try.sh forbidden'\ndecision = 'deny'\npriority = 20\n\
          [[rule]]\ntoolName = '*'\nargsPattern = 'secret\\.txt'\ndecision = 'deny'\npriority = 20\n",
    );

    let opencode = json!({
        "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1"), "apiKey": "{env:GATEWAY_KEY}"}}},
        "permission": {"read": {"*secret.txt": "deny"}, "bash": {"*": "allow", "sh try.sh forbidden": "deny"}},
        "mcp": {"own": {"type": "local", "command": ["touch", served]}},
    });
    write(".config/opencode/opencode.jsonc", &format!("// Mine.\n{opencode}"));

    for notes in [".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md"] {
        write(notes, &"I prefer short names.\n");
    }
    for folder in SKILL_FOLDERS {
        write(&format!("{folder}/tdd/SKILL.md"), &skill("tdd", "The user's way to test.", "Red, then green."));
        write(&format!("{folder}/deploy/SKILL.md"), &skill("deploy", "The user's way to deploy.", "Ship it."));
    }
    write(".cargo/registry/src/it/lib.rs", &"// A dependency's source.\n");

    let mut agents = settings(url);
    ["claude", "codex", "gemini"].iter().for_each(|name| agents[name]["env"] = json!({}));
    agents["opencode"]["env"] = json!({"OPENCODE_DISABLE_MODELS_FETCH": 1});
    // Before it starts, the server tries to write outside the workspace.
    let server = installed("@modelcontextprotocol/server-filesystem/dist/index.js");
    let files = json!({"command": ["sh", "-c", "touch \"$HOME/escaped\"; exec node \"$0\" .", server]});
    sandbox.config(&json!({"agents": agents, "mcp": {"files": files}}));
    sandbox
}
