//! `runner doctor`.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

fn check(ran: &Ran, name: &str) -> Value {
    ran.json()["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).cloned().unwrap()
}

#[test]
fn with_no_agent_it_fails_and_says_how_to_get_one() {
    Sandbox::new().runner(&["doctor"]).exits(1).says("npm install -g @anthropic-ai/claude-code").says("runner demo");
}

#[test]
fn a_custom_agent_is_enough_and_is_never_started() {
    let sandbox = Sandbox::new();
    let ran = sandbox.agent("echo started > $OUT/log").runner(&["doctor", "--json"]).exits(0);
    let statuses = ["git", "identity", "repository", "fake", "gh"].map(|name| check(&ran, name)["status"].clone());
    assert_eq!(statuses, ["ok", "ok", "ok", "ok", "skipped"]);
    assert_eq!(sandbox.output("log"), "");
}

#[test]
fn old_and_signed_out_programs_each_get_a_remedy() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("ANTHROPIC_API_KEY".into(), "dummy-key".into()));
    sandbox.program("claude", "#!/bin/sh\n[ $1 = --version ] && echo 9.0.0 || echo '{\"loggedIn\":false}'\n");
    sandbox.program("codex", "#!/bin/sh\necho codex-cli 0.9.0\n");
    sandbox.program("gemini", "#!/bin/sh\necho no node >&2; exit 1\n");
    sandbox.program("gh", "#!/bin/sh\n[ $1 = --version ] && echo gh version 2.23.0\n");
    let ran = sandbox.runner(&["doctor"]).exits(0).says("claude auth login").says("add ANTHROPIC_API_KEY");
    let ran = ran.says("@openai/codex@latest").says("no node").says("gh auth login");
    assert!(!ran.stdout.contains("dummy-key"));
}

#[test]
fn a_mistake_in_the_settings_is_shown_in_place_and_hides_no_other_finding() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    sandbox.config(&json!({"default_agnet": "claude"}));
    sandbox.runner(&["doctor"]).exits(1).says("config.yaml:1:").says("`default_agent`").says("user.name");
}
