//! What the user's own set-up adds to a call, as the plan shows it and as a script named `claude` or `codex` receives it.

use std::fs;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Keeps its arguments, variables, prompt and files in `$OUT/N`. It has a usage limit if `$OUT/limited` has a pattern
/// that matches its arguments or variables.
const AGENT: &str = r#"#!/bin/sh
case $1 in --version) echo 99.0.0; exit ;; auth) echo '{"loggedIn": true}'; exit ;; login) exit ;; esac
N=1; until mkdir "$OUT/$N" 2>/dev/null; do N=$((N + 1)); done
cat > "$OUT/$N/prompt"; { echo "$*"; env; } > "$OUT/$N/given"; cp "$TMPDIR"/../*.* "$OUT/$N"
echo "$ANTHROPIC_AUTH_TOKEN" >&2
if [ -e "$OUT/limited" ] && grep -qf "$OUT/limited" "$OUT/$N/given" && [ -z "$ANTHROPIC_API_KEY" ]; then
  exec sed "s/1798226193/$(($(date +%s) + 3600))/" "$STREAMS/claude/usage-limit.jsonl"
fi
cat "$STREAMS/$(basename "$0")/success.jsonl"
"#;

fn project(profile: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    ["claude", "codex"].iter().for_each(|name| drop(sandbox.program(name, AGENT)));
    configure(&sandbox, json!({}));
    sandbox.pipeline(&format!(
        "workers: {{it: {{{profile}}}}}\nphases: [{{id: work, worker: it, prompt: Use /implement.}}]"
    ));
    sandbox
}

fn configure(sandbox: &Sandbox, mcp: Value) {
    let agent = json!({"env": {"OUT": sandbox.out, "STREAMS": concat!(env!("CARGO_MANIFEST_DIR"), "/tests/streams")}});
    sandbox.config(&json!({"agents": {"claude": agent, "codex": agent}, "mcp": mcp}));
}

fn in_home(sandbox: &Sandbox, path: &str, text: impl ToString) {
    let path = sandbox.home.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text.to_string()).unwrap();
}

fn skill(description: &str, more: &str) -> String {
    format!("\u{feff}---\r\ndescription: {description}\r\n{more}---\r\nThe body.\r\n")
}

#[test]
fn claude_code_gets_the_users_connection_and_deny_rules_and_nothing_that_widens() {
    let mut sandbox = project("");
    let deny = [format!("Read(/{}/secrets/**)", sandbox.repo.display()), "Bash(curl *)".to_owned()];
    let settings = json!({
        "env": {"ANTHROPIC_BASE_URL": "https://me:pass-w0rd@gateway.invalid/v1?key=1", "ANTHROPIC_AUTH_TOKEN": "t0ken-of-the-gateway"},
        "apiKeyHelper": "echo key",
        "permissions": {"allow": ["Bash(sudo *)"], "deny": deny, "ask": ["Edit", "Bash(git push *)"]},
        "hooks": {"SessionStart": []},
    });
    in_home(&sandbox, ".claude/settings.json", format!("\u{feff}// Mine.\r\n{settings}"));
    let of_project =
        json!({"env": {"ANTHROPIC_BASE_URL": "https://other.invalid"}, "permissions": {"deny": ["Edit(/gen/**)"]}});
    sandbox.write(".claude/settings.json", of_project.to_string()).commit("Settings");
    sandbox.env = [("DO_NOT_TRACK", "1"), ("NEXT_TELEMETRY_DISABLED", "1"), ("TRACKING_URL", "x")]
        .map(|(a, b)| (a.into(), b.into()))
        .into();

    let plan = sandbox.runner(&["plan", "test"]).exits(0).says("https://gateway.invalid/v1").says("Edit(/gen/**)");
    let doctor = sandbox.runner(&["doctor"]).says("gateway.invalid");
    sandbox.launch(&[]).exits(0);
    let shown = [plan.stdout, doctor.stdout, sandbox.runner(&["logs", "work"]).stdout].concat();
    assert!(!shown.contains("pass-w0rd") && !shown.contains("t0ken"), "{shown}");
    let given = sandbox.output("1/given");
    assert!(
        ["@gateway.invalid", "=t0ken", "DO_NOT_TRACK=1", "NEXT_TELEMETRY_DISABLED=1"]
            .iter()
            .all(|it| given.contains(it))
    );
    assert!(!given.contains("TRACKING_URL"));
    let settings: Value = sandbox.output("1/settings.json").parse().unwrap();
    let denied = settings["permissions"]["deny"].as_array().unwrap();
    for rule in ["Read(./secrets/**)", "Bash(git *secrets/*)", "Bash(curl *)", "Bash(git push *)", "Edit(./gen/**)"] {
        assert!(denied.contains(&json!(rule)), "{rule}: {denied:?}");
    }
    assert!(!denied.contains(&json!("Edit")) && !settings.to_string().contains("sudo"));
    assert_eq!((&settings["apiKeyHelper"], &settings["hooks"]), (&json!("echo key"), &Value::Null));
}

#[test]
fn a_gateway_or_a_cloud_in_the_environment_is_used_and_nothing_else_of_it() {
    let mut sandbox = project("");
    let variables =
        [("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_REGION", "eu-west-1"), ("AWS_SECRET_ACCESS_KEY", "s3cret-value")];
    sandbox.env = variables.map(|(name, value)| (name.into(), value.into())).into();
    sandbox.runner(&["plan", "test"]).exits(0).says("Amazon Bedrock");
    sandbox.launch(&[]).exits(0);
    assert_eq!(variables.map(|(name, _)| sandbox.output("1/given").contains(name)), [true, true, false]);
}

#[test]
fn codex_gets_the_users_provider_with_no_key_on_its_command_line() {
    let sandbox = project("agent: codex");
    let provider = "base_url = 'https://gateway.invalid'\nexperimental_bearer_token = 't0ken-value'\nhttp_headers = {X-Team = 'h3ader'}";
    let wider = "sandbox_mode = 'danger-full-access'\nmcp_servers.own.command = 'own'";
    in_home(
        &sandbox,
        ".codex/config.toml",
        format!("model_provider = 'corp'\n{wider}\n[model_providers.corp]\n{provider}"),
    );
    sandbox.runner(&["plan", "test"]).exits(0).says("your provider `corp`").says("https://gateway.invalid");
    sandbox.launch(&[]).exits(0);
    let given = sandbox.output("1/given");
    let (arguments, variables) = given.split_once('\n').unwrap();
    assert!(
        arguments.contains("gateway.invalid") && variables.contains("=t0ken-value") && variables.contains("=h3ader")
    );
    assert!(["t0ken", "h3ader", "danger", "mcp_servers"].iter().all(|it| !arguments.contains(it)), "{arguments}");
}

#[test]
fn settings_that_cannot_be_read_stop_the_plan() {
    let sandbox = project("");
    in_home(&sandbox, ".claude/settings.json", "{\n\"permissions\": {\"deny\": [\"Read(.env)\"]");
    sandbox.runner(&["plan", "test"]).exits(2).says("is not valid at line 2");
    sandbox.runner(&["doctor"]).exits(1).says("is not valid at line 2");
}

#[test]
fn instructions_and_skills_are_listed_and_sent_and_a_profile_narrows_the_skills() {
    let sandbox = project("");
    for (path, text) in [("CLAUDE.md", "TOP"), (".claude/rules/a/style.md", "RULE"), ("web/CLAUDE.md", "NESTED")] {
        sandbox.write(path, text);
    }
    sandbox.write("node_modules/it/CLAUDE.md", "FOREIGN");
    sandbox.write(
        ".claude/skills/implement/SKILL.md",
        skill("IMPLEMENT: one ticket", "disable-model-invocation: true\r\n"),
    );
    sandbox.write(".claude/skills/deploy/SKILL.md", skill("DEPLOY", "disable-model-invocation: true\r\n"));
    in_home(&sandbox, "private/SKILL.md", skill("PRIVATE", ""));
    std::os::unix::fs::symlink(sandbox.home.join("private"), sandbox.repo.join(".claude/skills/linked")).unwrap();
    sandbox
        .commit("Notes")
        .write(".claude/skills/untracked/SKILL.md", skill("UNTRACKED", ""))
        .write("CLAUDE.local.md", "LOCAL");
    in_home(&sandbox, ".claude/CLAUDE.md", "OWN");
    in_home(&sandbox, ".claude/skills/tdd/SKILL.md", skill("TDD", ""));

    sandbox.runner(&["plan", "test"]).exits(0).says("web/CLAUDE.md").says("deploy, implement, tdd (yours), untracked");
    sandbox.launch(&[]).exits(0);
    let sent = |file: &str, words: &'static str| -> Vec<_> {
        words.split(' ').filter(|it| sandbox.output(file).contains(it)).collect()
    };
    assert_eq!(
        sent("1/instructions.md", "OWN TOP RULE NESTED LOCAL FOREIGN"),
        ["OWN", "TOP", "RULE", "NESTED", "LOCAL"]
    );
    let skills = "IMPLEMENT: TDD UNTRACKED DEPLOY PRIVATE";
    assert_eq!(sent("1/prompt", skills), ["IMPLEMENT:", "TDD", "UNTRACKED"]);

    sandbox
        .pipeline("workers: {it: {skills: [tdd, absent]}}\nphases: [{id: work, worker: it, prompt: Use /implement.}]");
    sandbox.runner(&["plan", "test"]).exits(0).says("`absent`");
    sandbox.launch(&[]).exits(0);
    assert_eq!(sent("2/prompt", skills), ["TDD"]);
}

#[test]
fn a_change_to_the_users_set_up_changes_the_fingerprint_and_a_renewed_token_does_not() {
    let sandbox = project("mcp: [docs]");
    let settings = |url: &str, token: &str, deny: &[&str]| {
        let env = json!({"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": token});
        in_home(&sandbox, ".claude/settings.json", json!({"env": env, "permissions": {"deny": deny}}));
    };
    let launch_after = |change: &dyn Fn()| {
        let fingerprint = sandbox.runner(&["plan", "test", "--json"]).exits(0).field("launchFingerprint");
        change();
        sandbox.runner(&["launch", "--fingerprint", &fingerprint])
    };
    settings("http://a.invalid", "first-t0ken", &[]);
    configure(&sandbox, json!({"docs": {"command": ["cat"]}}));
    launch_after(&|| settings("http://a.invalid", "second-t0ken", &[])).exits(0);
    let changes: [(&dyn Fn(), &str); 5] = [
        (&|| settings("http://b.invalid", "second-t0ken", &[]), "the connection changed"),
        (&|| settings("http://b.invalid", "second-t0ken", &["Read(.env)"]), "the deny rules changed"),
        (&|| in_home(&sandbox, ".claude/skills/tdd/SKILL.md", skill("TDD", "")), "the skill `tdd` is new"),
        (&|| in_home(&sandbox, ".claude/skills/tdd/run.sh", "true"), "the skill `tdd` changed"),
        (&|| configure(&sandbox, json!({"docs": {"command": ["cat", "-"]}})), "the MCP server `docs` changed"),
    ];
    for (change, message) in changes {
        assert_ne!(launch_after(change).says(message).code, Some(0));
    }
    assert!(!sandbox.out.join("2").exists());
}

#[test]
fn a_run_is_not_resumed_through_another_connection() {
    let mut sandbox = project("");
    sandbox.env.push(("ANTHROPIC_BASE_URL".into(), "http://gateway.invalid".into()));
    sandbox.pipeline("budget: {agent_calls: 1}\nworkers: {it: {}}\nphases: [{id: a, worker: it, prompt: x}, {id: b, worker: it, prompt: y}]");
    sandbox.launch(&[]).exits(3);
    sandbox.env.clear();
    sandbox.runner(&["resume", "--budget", "agent_calls=2"]).exits(4).says("the connection changed");
    assert!(!sandbox.out.join("2").exists());
}

#[test]
fn an_mcp_server_comes_only_from_the_users_settings() {
    let sandbox = project("mcp: [dosc]");
    sandbox.write(".mcp.json", r#"{"mcpServers": {"dosc": {"command": "cat"}}}"#).commit("A server");
    configure(&sandbox, json!({"docs": {"command": ["absent"]}}));
    sandbox.runner(&["plan", "test"]).exits(2).says("there is no MCP server `dosc`");
    sandbox.pipeline("workers: {it: {mcp: [docs]}}\nphases: [{id: work, worker: it, prompt: x}]");
    sandbox.runner(&["plan", "test"]).exits(2).says("`absent`");
    sandbox.pipeline("workers: {it: {mcp: [npx server]}}\nphases: [{id: work, worker: it, prompt: x}]");
    sandbox.runner(&["validate"]).says("SERVER/TOOL");
    configure(&sandbox, json!({"docs": {"command": ["cat"], "url": "http://a.invalid"}}));
    sandbox.runner(&["doctor"]).exits(1).says("both `command` and `url`");
}

#[test]
fn a_limit_belongs_to_one_model_of_one_account() {
    for (spare, expected) in
        [("tier: standard", "--model=sonnet"), ("tier: deep, pass_env: [ANTHROPIC_API_KEY]", "=dummy-key")]
    {
        let mut sandbox = project("");
        sandbox.env.push(("ANTHROPIC_API_KEY".into(), "dummy-key".into()));
        fs::write(sandbox.out.join("limited"), "model=opus").unwrap();
        sandbox.pipeline(&format!(
            "budget: {{time: 2m}}\nworkers: {{it: {{tier: deep, fallback: [spare]}}, spare: {{{spare}}}}}\n\
             phases: [{{id: one, worker: it, prompt: x}}, {{id: two, worker: it, prompt: y}}]"
        ));
        assert_eq!(sandbox.launch(&[]).exits(0).says("claude (opus)").json()["cost"]["calls"], 3);
        assert_eq!([1, 2, 3].map(|n| sandbox.output(&format!("{n}/given")).contains(expected)), [false, true, true]);
    }
}
