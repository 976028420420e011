//! The Agent Client Protocol, spoken by a shell script.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, eventually};

/// The client's messages go to `$OUT/heard`. A test defines `turn`, which ends with `finish`, and may set `$SESSION`.
const AGENT: &str = r#"#!/bin/sh
hear() { IFS= read -r LINE || exit 9; printf '%s\n' "$LINE" >> "$OUT/heard"; }
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send "\"id\":$ID,\"result\":$1"; }
fail() { send "\"id\":$ID,\"error\":{\"code\":$1,\"message\":\"$2\"}"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s1\",\"update\":$1}"; }
say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}}"; }
finish() { say '{\"status\":\"ok\",'; say '\"summary\":\"done\"}'; reply "{\"stopReason\":\"end_turn\"$1}"; }
ask() {
  options='{"optionId":"always","name":"","kind":"allow_always"},{"optionId":"yes","name":"","kind":"allow_once"}'
  options="$options"',{"optionId":"no","name":"","kind":"reject_once"}'
  send "\"id\":\"ask\",\"method\":\"session/request_permission\",\"params\":{\"sessionId\":\"s1\",\"toolCall\":$1,\"options\":[$options]}"
  hear; printf '%s\n' "$LINE" | sed 's/.*"optionId":"\([a-z]*\)".*/\1/' >> "$OUT/decisions"
}
SCRIPT
echo 'A banner that is no message.'
while hear; do
  ID=$(printf '%s' "$LINE" | sed 's/^[^i]*id":\([0-9]*\).*/\1/')
  case $LINE in
    *'"initialize"'*) reply '{"protocolVersion":'${VERSION:-1}',"agentCapabilities":{"loadSession":true},"agentInfo":{"name":"script","version":"1.2"}}' ;;
    *'"session/new"'*) ${OPEN:-reply} "{\"sessionId\":\"s1\"$SESSION}" ;;
    *'"session/load"'*) say 'An old message.'; reply null ;;
    *'"session/prompt"'*) turn ;;
    *) reply '{}' ;;
  esac
done
"#;

fn project(script: &str, profile: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let program = sandbox.program("acp-agent", &AGENT.replace("SCRIPT", script));
    let agent = json!({"acp": [program], "env": {"OUT": sandbox.out}});
    let mcp = json!({"docs": {"command": ["cat"]}});
    sandbox.config(&json!({"default_agent": "mine", "agents": {"mine": agent}, "mcp": mcp}));
    sandbox.pipeline(&format!("workers: {{it: {{{profile}}}}}\nphases: [{{id: work, worker: it, prompt: The task.}}]"));
    sandbox
}

/// The parameters of the client's messages with this method.
fn heard(sandbox: &Sandbox, method: &str) -> Vec<Value> {
    let messages = sandbox.output("heard").lines().map(|line| line.parse::<Value>().unwrap()).collect::<Vec<_>>();
    messages
        .into_iter()
        .filter(|message| message["method"] == method)
        .map(|mut message| message["params"].take())
        .collect()
}

#[test]
fn a_call_does_its_work_and_records_its_usage_or_calls_it_unknown() {
    let cost = r#"update '{"sessionUpdate":"usage_update","used":5,"size":9,"cost":{"amount":0.25,"currency":"USD"}}'"#;
    let tokens = r#"',"usage":{"totalTokens":130,"inputTokens":100,"outputTokens":20,"cachedReadTokens":10}'"#;
    let sandbox = project(&format!("turn() {{ echo x > made; {cost}; finish {tokens}; }}"), "access: write");
    sandbox.runner(&["plan", "test"]).exits(0).says("script 1.2").says("only where it asks").says("may obey settings");
    sandbox.runner(&["doctor"]).says("script 1.2 over ACP");
    let ran = sandbox.launch(&[]).exits(0);
    let cost = ran.json()["cost"].take();
    assert_eq!((&cost["input_tokens"], &cost["output_tokens"], &cost["usd"]), (&json!(110), &json!(20), &json!(0.25)));
    assert_eq!(sandbox.delivered(&ran, "made"), "x");
    assert!(heard(&sandbox, "session/prompt")[0]["prompt"][0]["text"].as_str().unwrap().contains("\nThe task.\n"));

    let cost = project("turn() { finish; }", "").launch(&[]).exits(0).json()["cost"].take();
    assert_eq!((&cost["input_tokens"], &cost["usd"]), (&Value::Null, &Value::Null));
}

/// Has the agent ask about each call, and holds the answers against what is expected.
fn check_decisions(profile: &str, calls: &[(Value, bool)]) -> Ran {
    let sandbox =
        project("turn() { while IFS= read -r call <&3; do ask \"$call\"; done 3< $OUT/calls; finish; }", profile);
    std::os::unix::fs::symlink(&sandbox.home, sandbox.repo.join("link")).unwrap();
    let mut lines = String::new();
    for (number, (call, _)) in calls.iter().enumerate() {
        let mut call = call.clone();
        call["toolCallId"] = json!(number.to_string());
        lines += &format!("{call}\n");
    }
    fs::write(sandbox.out.join("calls"), lines).unwrap();
    let ran = sandbox.commit("A link").launch(&[]).exits(0);
    let decisions = sandbox.output("decisions");
    assert_eq!(decisions.lines().count(), calls.len());
    for ((call, is_allowed), decision) in calls.iter().zip(decisions.lines()) {
        assert_eq!(decision, if *is_allowed { "yes" } else { "no" }, "{call}");
    }
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("curl x"));
    ran
}

fn run(command: &str) -> Value {
    json!({"kind": "execute", "title": "make test", "rawInput": {"command": command}})
}

fn on_file(kind: &str, path: &str) -> Value {
    json!({"kind": kind, "title": "A file", "locations": [{"path": path}]})
}

#[test]
fn a_writers_requests_are_answered_from_its_profile() {
    let allowed = [
        "make test",
        "cd . && make test 'a;b' 2>&1 | tail -n 5",
        "make test > log 2>/dev/null",
        "rm -r old && git mv a b; chmod +x b",
        "git log main..HEAD --format=%s",
    ];
    let refused = [
        "curl x",
        "make testing",
        "make test && curl x",
        "make test & curl x",
        "make test\ncurl x",
        "make test $(curl x)",
        "make test \"`curl x`\"",
        "make test <(curl x)",
        "make test > /etc/passwd",
        "make test >& /etc/passwd",
        "make test > .git/config",
        "make test # '\ncurl x\n'",
        "A=b make test",
        "rm ../a",
        "rm ~/a",
        "rm $HOME/a",
        "rm link/a",
        "rm {/etc/passwd,a}",
        "cd && rm a",
        "cd / && rm a",
        "cat /etc/passwd",
        "git diff --output=a",
        "make test 'unclosed",
    ];
    let mut calls: Vec<_> =
        allowed.iter().map(|it| (run(it), true)).chain(refused.iter().map(|it| (run(it), false))).collect();
    calls.extend([
        (json!({"kind": "execute", "title": "make test"}), true),
        (json!({"kind": "execute", "title": "make test", "rawInput": {"script": "curl x"}}), false),
        (json!({"kind": "execute", "rawInput": {"command": ["bash", "-lc", "make test"]}}), true),
        (on_file("edit", "new/file"), true),
        (on_file("delete", "new/../../file"), false),
        (on_file("edit", "link/file"), false),
        (on_file("read", "/etc/passwd"), false),
        (json!({"kind": "fetch", "title": "A page"}), false),
        (json!({"kind": "switch_mode", "title": "Allow all"}), false),
        (json!({"kind": "other", "title": "search (docs MCP Server)"}), true),
        (json!({"kind": "other", "title": "mcp__docs__delete"}), false),
    ]);
    check_decisions("access: write, commands: [make test *], mcp: [docs/search]", &calls);
}

#[test]
fn a_reader_may_read_git_and_change_nothing() {
    let calls = [
        (run("git diff main | head"), true),
        (on_file("read", "README.md"), true),
        (json!({"kind": "fetch", "title": "A page"}), true),
        (run("git diff > a"), false),
        (run("rm a"), false),
        (run("curl x"), false),
        (on_file("edit", "README.md"), false),
    ];
    check_decisions("web: true", &calls);
}

#[test]
fn an_agent_that_ends_its_turn_at_a_refusal_is_told_to_go_on() {
    let ask = r#"ask '{"toolCallId":"1","kind":"execute","title":"curl x"}'; reply '{"stopReason":"end_turn"}'"#;
    let sandbox = project(&format!("turn() {{ if mkdir $OUT/once; then {ask}; else finish; fi; }}"), "");
    assert_eq!(sandbox.launch(&[]).exits(0).json()["cost"]["calls"], 1);
    assert!(heard(&sandbox, "session/prompt")[1].to_string().contains("curl x"));
}

#[test]
fn the_mode_that_asks_and_the_model_and_effort_are_chosen() {
    let select = |id: &str, values: [&str; 2]| {
        let options = values.map(|value| json!({"value": value, "name": value}));
        json!({"type": "select", "id": id, "name": id, "category": id, "currentValue": values[0], "options": options})
    };
    let modes =
        json!({"currentModeId": "yolo", "availableModes": [{"id": "yolo", "name": ""}, {"id": "default", "name": ""}]});
    let options = json!([select("model", ["small", "large"]), select("thought_level", ["low", "high"])]);
    let sandbox =
        project(&format!("SESSION=',\"modes\":{modes},\"configOptions\":{options}'\nturn() {{ finish; }}"), "");
    let launch = |model: &str| {
        let rest = "workers: {it: {effort: high}}\nphases: [{id: work, worker: it, prompt: x}]";
        sandbox.pipeline(&format!("models: {{standard: {{mine: {model}}}}}\n{rest}")).launch(&[])
    };
    launch("large").exits(0);
    let values: Vec<_> = heard(&sandbox, "session/set_config_option").iter().map(|it| it["value"].clone()).collect();
    assert_eq!(
        (json!(values), &heard(&sandbox, "session/set_mode")[0]["modeId"]),
        (json!(["large", "high"]), &json!("default"))
    );
    launch("lagre").exits(1).says("did you mean `large`?");
    assert_eq!(heard(&sandbox, "session/prompt").len(), 1);
}

#[test]
fn an_answer_that_does_not_fit_is_restated_in_the_same_session() {
    let first = r#"say 'All is well.'; reply '{"stopReason":"end_turn"}'"#;
    let sandbox = project(&format!("turn() {{ if mkdir $OUT/once; then {first}; else finish; fi; }}"), "");
    sandbox.launch(&[]).exits(0);
    assert_eq!(
        (heard(&sandbox, "session/new").len(), &heard(&sandbox, "session/load")[0]["sessionId"]),
        (1, &json!("s1"))
    );
    assert!(!heard(&sandbox, "session/prompt")[1].to_string().contains("The task."));
}

#[test]
fn cancelling_asks_the_agent_to_stop_and_keeps_its_edits_and_usage() {
    let answer = r#"reply '{"stopReason":"cancelled","usage":{"totalTokens":7,"inputTokens":7,"outputTokens":0}}'"#;
    let first = format!("echo x > begun; touch $OUT/started; hear; {answer}");
    let sandbox = project(&format!("turn() {{ if [ -e begun ]; then finish; else {first}; fi; }}"), "access: write");
    let runner = sandbox.spawn(&["launch", "test", "--yes", "--json"]);
    eventually("the agent works", || sandbox.out.join("started").exists());
    sandbox.runner(&["cancel"]).exits(0);
    Ran::from(runner.wait_with_output().unwrap()).exits(130);
    assert_eq!(heard(&sandbox, "session/cancel"), [json!({"sessionId": "s1"})]);
    let ran = sandbox.runner(&["resume", "--json"]).exits(0);
    assert_eq!((&*sandbox.delivered(&ran, "begun"), &ran.json()["cost"]["input_tokens"]), ("x", &json!(7)));
}

#[test]
fn a_broken_or_silent_agent_is_a_clear_error() {
    for (script, code, message) in [
        ("echo 'unknown option' >&2; exit 2", 2, "unknown option"),
        ("VERSION=2", 2, "version 2"),
        ("OPEN=:", 1, "did not answer `session/new`"),
        ("turn() { exit 3; }", 1, "code 3 before it answered `session/prompt`"),
        ("turn() { reply '{\"stopReason\":5}'; }", 1, "does not fit the protocol"),
        ("turn() { sleep 600; }", 1, "without an answer"),
        ("turn() { fail -32000 'Authentication required'; }", 3, "sign in to `mine`"),
    ] {
        let is_silent = script.contains("sleep") || script.contains("OPEN");
        project(script, if is_silent { "idle_timeout: 3s" } else { "" }).launch(&[]).exits(code).says(message);
    }
}
