//! Faults of providers and of agents' programs, played by scripts that replay what the real programs printed.

use std::fs;
use std::process::Child;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{finish, signal, start};
use crate::support::{Sandbox, eventually};

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
const ONE_STEP: &str =
    "workers: {it: {access: write, fallback: []}}\nphases: [{id: work, worker: it, prompt: The task.}]";
/// One round only, so that a fault which spent a round would fail the run.
const ONE_ROUND: &str = "phases: [{id: try, loop: {max: 1, steps: [{id: work, worker: it, prompt: The task.}]}}]";
const OK: &str = r#"{"status":"ok","summary":"done"}"#;

/// Answers the free questions, and notes each call. `$N` counts the calls, and `play CASE` prints a recording.
const PRELUDE: &str = r#"#!/bin/sh
NAME=$(basename "$0")
case $1 in --version) echo 99.0.0; exit ;; auth | login) cat "$OUT/login"; exit ;; esac
N=1; until mkdir "$OUT/$NAME.$N" 2>/dev/null; do N=$((N + 1)); done
cat > "$OUT/$NAME.$N/prompt"; echo "$*" > "$OUT/$NAME.$N/arguments"; env > "$OUT/$NAME.$N/env"
play() { cat "$STREAMS/$NAME/$1.jsonl"; }
"#;

/// A sandbox in which each named agent is a script. The first is the default.
fn fakes(scripts: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let streams = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/streams");
    let env = json!({"OUT": sandbox.out, "STREAMS": streams, "GEMINI_API_KEY": "dummy"});
    let entry = |(name, script): &(&str, &str)| {
        sandbox.program(name, &format!("{PRELUDE}{script}\n"));
        (name.to_string(), json!({"env": env, "writable": [sandbox.out]}))
    };
    sandbox.config(&json!({"default_agent": scripts[0].0, "agents": scripts.iter().map(entry).collect::<Value>()}));
    sandbox.pipeline(ONE_STEP);
    sandbox
}

fn calls(sandbox: &Sandbox, agent: &str) -> usize {
    (1..).take_while(|n| sandbox.out.join(format!("{agent}.{n}")).exists()).count()
}

/// Claude Code's usage limit, which ends this many seconds after it is met.
fn limit_for(seconds: u32) -> String {
    format!("play usage-limit | sed s/1798226193/$(($(date +%s) + {seconds}))/")
}

fn launch_and_await_the_limit(sandbox: &Sandbox) -> Child {
    let runner = start(sandbox);
    eventually("the wait is shown", || sandbox.runner(&["status"]).stdout.contains("usage limit"));
    runner
}

/// The events with which `agent` ends a call on these words.
fn saying(agent: &str, text: &str) -> String {
    let events = match agent {
        "claude" => json!([{"type": "result", "subtype": "success", "is_error": false, "result": text}]),
        "codex" => {
            json!([{"type": "item.completed", "item": {"type": "agent_message", "text": text}}, {"type": "turn.completed"}])
        }
        "gemini" => {
            json!([{"type": "message", "role": "assistant", "content": text}, {"type": "result", "status": "success"}])
        }
        _ => json!([{"type": "text", "part": {"text": text}}, {"type": "step_finish", "part": {"reason": "stop"}}]),
    };
    let lines: String = events.as_array().unwrap().iter().map(|event| format!("{event}\n")).collect();
    format!("cat <<'END'\n{lines}END")
}

#[test]
fn usage_limit_is_waited_out_whatever_the_exit_code_and_spends_no_round() {
    for code in [0, 1] {
        let script = format!(
            "[ $N = 2 ] && exec cat $STREAMS/claude/success.jsonl; echo x > begun; {}; exit {code}",
            limit_for(1)
        );
        let sandbox = fakes(&[("claude", &script)]);
        let ran = sandbox.pipeline(&format!("workers: {{it: {{access: write}}}}\n{ONE_ROUND}")).launch(&[]).exits(0);
        assert_eq!((calls(&sandbox, "claude"), &*sandbox.delivered(&ran, "begun")), (2, "x"));
    }
}

#[test]
fn usage_limit_falls_back_and_keeps_later_steps_away() {
    let sandbox = fakes(&[("claude", &limit_for(3600)), ("codex", "play success")]);
    sandbox.pipeline(
        "workers: {it: {fallback: [spare]}, spare: {agent: codex}}\n\
         phases: [{id: one, worker: it, prompt: x}, {id: two, worker: it, prompt: y}]",
    );
    assert_eq!(sandbox.launch(&[]).exits(0).step("two")["agent"], "codex");
    assert_eq!((calls(&sandbox, "claude"), calls(&sandbox, "codex")), (1, 2));
}

#[test]
fn usage_limit_wait_survives_a_restart_and_can_be_cancelled() {
    let sandbox = fakes(&[("claude", &limit_for(3600))]);
    let mut first = launch_and_await_the_limit(&sandbox);
    first.kill().unwrap();
    first.wait().unwrap();
    let second = sandbox.spawn(&["resume", "--json"]);
    eventually("it runs again", || sandbox.runner(&["status", "--json"]).field("status") == "running");
    sandbox.runner(&["status"]).says("usage limit");
    sandbox.runner(&["cancel"]).exits(0);
    assert_eq!(finish(second).exits(130).field("status"), "cancelled");
    assert_eq!(calls(&sandbox, "claude"), 1);
}

#[test]
fn usage_limit_of_a_week_parks_the_run() {
    fakes(&[("claude", &limit_for(7 * 24 * 3600))]).launch(&[]).exits(3).says("unavailable until");
}

#[test]
fn usage_limit_in_a_file_that_the_agent_read_is_nothing() {
    let words = "You've hit your usage limit: 429 rate_limit, quota exceeded";
    for agent in AGENTS {
        let sandbox =
            fakes(&[(agent, &format!("echo \"{words}\" >&2; play success | sed \"s/1 file changed/{words}/\""))]);
        sandbox.launch(&[]).exits(0);
        assert_eq!(calls(&sandbox, agent), 1);
    }
}

#[test]
fn login_expiry_parks_ten_queued_tasks_and_resume_continues_them() {
    let script = "if [ $N -le 2 ] || [ -e $OUT/renewed ]; then play success; else play auth-failure; exit 1; fi";
    let sandbox = fakes(&[("claude", script)]);
    sandbox.pipeline(
        "workers: {it: {}}\nphases:\n  - id: all\n    for_each:\n      items: range(10) | list\n      concurrency: 2\n      \
         steps: [{id: work, worker: it, prompt: 'Task {{ item }}'}]",
    );
    let ran = sandbox.launch(&[]).exits(3).says("claude auth login");
    assert!(ran.json()["steps"].as_array().unwrap().iter().all(|step| step["status"] != "failed"), "{}", ran.stdout);
    let before = calls(&sandbox, "claude");
    assert!((4..=6).contains(&before), "{before} calls");
    fs::write(sandbox.out.join("renewed"), "").unwrap();
    sandbox.runner(&["resume"]).exits(0);
    assert_eq!(calls(&sandbox, "claude") - before, 8);
}

#[test]
fn login_expiry_that_is_known_beforehand_stops_the_launch_even_for_a_fallback() {
    let sandbox = fakes(&[("codex", "play success"), ("claude", "play success")]);
    fs::write(sandbox.out.join("login"), r#"{"loggedIn": false}"#).unwrap();
    sandbox.pipeline(&format!("workers: {{it: {{fallback: [spare]}}, spare: {{agent: claude}}}}\n{ONE_ROUND}"));
    sandbox.launch(&[]).exits(2).says("claude auth login");
    assert_eq!(calls(&sandbox, "codex"), 0);
}

#[test]
fn bad_launch_environment_names_a_missing_program_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        "workers: {it: {agent: codex}}\nphases: [{id: first, run: touch $OUT/ran}, {id: work, worker: it, prompt: x}]",
    );
    sandbox.launch(&[]).exits(2).says("npm install -g @openai/codex");
    assert!(!sandbox.out.join("ran").exists());
}

#[test]
fn bad_launch_environment_shows_a_rejected_flag_and_is_not_tried_again() {
    let sandbox = fakes(&[("claude", "echo \"error: unknown option '--tools'\" >&2; exit 1")]);
    let ran =
        sandbox.pipeline(&format!("workers: {{it: {{}}}}\n{}", ONE_ROUND.replace("max: 1", "max: 3"))).launch(&[]);
    assert_eq!(ran.exits(1).says("unknown option '--tools'").step("try[1]/work")["status"], "error");
    assert_eq!(calls(&sandbox, "claude"), 1);
}

#[test]
fn bad_launch_environment_of_a_git_hook_or_an_enclosing_agent_is_not_passed_on() {
    let (mut sandbox, other) = (fakes(&[("claude", "echo x > made; play success")]), Sandbox::new());
    let before = other.git(&["for-each-ref"]);
    let variables = [("GIT_DIR", ".git"), ("GIT_WORK_TREE", ""), ("GIT_INDEX_FILE", ".git/index"), ("CLAUDECODE", "")];
    sandbox.env = variables.map(|(name, path)| (name.to_owned(), other.repo.join(path).display().to_string())).into();
    let ran = sandbox.launch(&[]).exits(0);
    sandbox.env.clear();
    assert_eq!((&*sandbox.delivered(&ran, "made"), other.git(&["for-each-ref"])), ("x", before));
    assert!(!sandbox.output("claude.1/env").contains(other.repo.to_str().unwrap()));
}

#[test]
fn runaway_cost_of_one_failure_repeated_ends_early() {
    let sandbox = fakes(&[("claude", &saying("claude", r#"{"status":"failed","summary":"I cannot"}"#))]);
    sandbox
        .pipeline(&format!("workers: {{it: {{}}}}\n{}", ONE_ROUND.replace("max: 1", "max: 50")))
        .launch(&[])
        .exits(1);
    assert_eq!(calls(&sandbox, "claude"), 3);
}

#[test]
fn runaway_cost_is_stopped_within_a_step_and_the_work_is_kept() {
    let endless = "echo x > begun; while sleep 0.05; do play success | grep tool-calls; done";
    for (budget, raised) in [("usd: 0.005", "usd=9"), ("tokens: 1000", "tokens=99999")] {
        let sandbox =
            fakes(&[("opencode", &format!("[ $N = 1 ] || exec cat $STREAMS/opencode/success.jsonl; {endless}"))]);
        sandbox.pipeline(&format!("budget: {{{budget}}}\n{ONE_STEP}")).launch(&[]).exits(3).says("--budget");
        sandbox.runner(&["resume"]).exits(3);
        assert_eq!(calls(&sandbox, "opencode"), 1);
        let ran = sandbox.runner(&["resume", "--json", "--budget", raised]).exits(0);
        assert_eq!(sandbox.delivered(&ran, "begun"), "x");
        assert!(ran.json()["cost"]["input_tokens"].as_u64().unwrap() > 1000, "{}", ran.stdout);
    }
}

#[test]
fn runaway_cost_adds_up_across_parallel_work() {
    let sandbox = Sandbox::new();
    // No call reaches the cap alone, and none ends by itself.
    let script = r#"cat > /dev/null; echo '{"usage":{"usd":0.3}}'; sleep 600"#;
    sandbox.config(&json!({"agents": {"mine": {"command": ["sh", "-c", script], "reports_cost": true}}}));
    sandbox.pipeline(
        "budget: {usd: 1}\nworkers: {it: {}}\nphases:\n  - id: all\n    \
         for_each: {items: range(8) | list, concurrency: 4, steps: [{id: work, worker: it, prompt: x}]}",
    );
    let cost = sandbox.launch(&[]).exits(3).json()["cost"].take();
    assert_eq!((&cost["calls"], (cost["usd"].as_f64().unwrap() * 10.0).round()), (&json!(4), 12.0));
}

#[test]
fn runaway_cost_that_is_reported_late_is_held_to_a_share_of_the_budget() {
    let sandbox = fakes(&[("claude", "if [ $N = 1 ]; then play max-budget; exit 1; fi; play success")]);
    sandbox.pipeline(
        "budget: {usd: 100}\nworkers: {it: {}}\nphases:\n  - id: all\n    \
         for_each: {items: range(4) | list, steps: [{id: work, when: item == 0, worker: it, prompt: x}]}",
    );
    sandbox.launch(&[]).exits(0);
    let [first, second] = [1, 2].map(|n| sandbox.output(&format!("claude.{n}/arguments")));
    assert!(first.contains("--max-budget-usd=25.0"), "{first}");
    assert!(second.contains("--max-budget-usd=49.") && second.contains("--resume"), "{second}");
}

#[test]
fn runaway_cost_that_is_unknown_is_never_zero() {
    let sandbox = fakes(&[("codex", "play success")]);
    assert_eq!(sandbox.launch(&[]).exits(0).json()["cost"]["usd"], Value::Null);
    sandbox.runner(&["report"]).says("unknown");
    sandbox.pipeline(&format!("budget: {{usd: 5}}\n{ONE_STEP}")).launch(&[]).exits(2).says("codex");
}

#[test]
fn surprise_billing_needs_pass_env_and_is_stated_beforehand() {
    let mut sandbox = fakes(&[("claude", "play success")]);
    sandbox.env.push(("ANTHROPIC_API_KEY".into(), "dummy-key".into()));
    sandbox.runner(&["plan", "test"]).exits(0).says("stored login");
    sandbox.launch(&[]).exits(0);
    sandbox.pipeline(&ONE_STEP.replace("fallback: []", "pass_env: [ANTHROPIC_API_KEY]"));
    sandbox.runner(&["plan", "test"]).exits(0).says("an API key");
    sandbox.launch(&[]).exits(0);
    assert_eq!(["claude.1/env", "claude.2/env"].map(|env| sandbox.output(env).contains("dummy-key")), [false, true]);
    let as_secret = ONE_STEP.replace("prompt:", "secrets: [ANTHROPIC_API_KEY], prompt:");
    sandbox.pipeline(&format!("secrets: [ANTHROPIC_API_KEY]\n{as_secret}"));
    sandbox.runner(&["plan", "test"]).exits(0).says("an API key");
}

#[test]
fn bad_launch_environment_of_settings_that_an_agent_would_obey_is_refused_by_the_plan() {
    let sandbox = fakes(&[("gemini", "play success")]);
    sandbox.write(".gemini/styleguide.md", "Be brief.").commit("A harmless file");
    sandbox.runner(&["plan", "test"]).exits(0);
    sandbox.write(".gemini/settings.json", "{}").commit("Settings");
    sandbox.runner(&["plan", "test"]).exits(2).says(".gemini/settings.json");
}

/// Moving the wall clock alone takes libfaketime, so `tests/real/agents/sleep.rs` has the rest of this kind.
#[test]
fn sleep_through_a_reset_ends_the_wait_on_waking() {
    let sandbox = fakes(&[("claude", &format!("if [ -e $OUT/awake ]; then play success; else {}; fi", limit_for(2)))]);
    let runner = launch_and_await_the_limit(&sandbox);
    signal(&runner, Signal::STOP);
    std::thread::sleep(std::time::Duration::from_secs(2));
    fs::write(sandbox.out.join("awake"), "").unwrap();
    signal(&runner, Signal::CONT);
    finish(runner).exits(0);
}

#[test]
fn stale_conversation_is_dropped_for_one_fresh_attempt_with_the_whole_task() {
    let stale = json!({"type": "result", "subtype": "error_during_execution", "is_error": true, "session_id": "ID",
        "errors": ["No conversation found with session ID: ID"]});
    let script = format!(
        "case $N in 1) echo x > begun; play schema-missing ;; 2) echo '{stale}'; exit 1 ;; *) [ -e begun ] && play success ;; esac"
    );
    let sandbox = fakes(&[("claude", &script)]);
    let ran = sandbox.launch(&[]).exits(0);
    let resumed = [1, 2, 3].map(|n| sandbox.output(&format!("claude.{n}/arguments")).contains("--resume"));
    assert_eq!((resumed, &*sandbox.delivered(&ran, "begun")), ([false, true, false], "x"));
    assert!(sandbox.output("claude.3/prompt").contains("The task."));
    sandbox.runner(&["report"]).says("forgotten the conversation");
}

#[test]
fn completion_signal_counts_only_as_the_final_answer() {
    let pipeline = format!("workers: {{it: {{}}}}\nphases: [{{id: work, worker: it, prompt: 'Finish with {OK}'}}]");
    let echo = Sandbox::new();
    echo.agent("echo \"$PROMPT\"").pipeline(&pipeline).launch(&[]).exits(1);

    let elsewhere = [
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": OK}]}}),
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": OK}]}}),
        OK.parse().unwrap(),
        json!({"type": "result", "subtype": "success", "is_error": false, "result": "I was refused.",
            "permission_denials": [{"tool_name": "Bash", "tool_input": {"command": OK}}]}),
    ];
    let script: String = elsewhere.iter().map(|event| format!("printf '%s\\n' '{event}'\n")).collect();
    fakes(&[("claude", &script)]).pipeline(&pipeline).launch(&[]).exits(1).says("does not fit");
}

#[test]
fn completion_signal_on_the_last_round_succeeds_and_running_out_does_not() {
    for (max, code) in [(3, 0), (2, 1)] {
        let sandbox = Sandbox::new();
        sandbox.agent("echo x >> rounds; [ $(wc -l < rounds) = 3 ] && answer ok done || answer failed 'not yet'");
        let phases = ONE_ROUND.replace("max: 1", &format!("max: {max}"));
        sandbox.pipeline(&format!("workers: {{it: {{access: write}}}}\n{phases}")).launch(&[]).exits(code);
    }
}

#[test]
fn json_in_prose_is_found_by_every_adapter() {
    let text =
        format!("For example {OK}, but mine is:\n```json\n{}\n```\n", r#"{"status":"warning","summary":"a ``` b"}"#);
    let custom = Sandbox::new();
    custom.agent(&format!("cat <<'END'\n{text}END")).pipeline(ONE_STEP);
    for sandbox in AGENTS.map(|agent| fakes(&[(agent, &saying(agent, &text))])).iter().chain([&custom]) {
        let step = sandbox.launch(&[]).exits(0).step("work");
        assert_eq!((&step["status"], &step["summary"]), (&json!("warning"), &json!("a ``` b")));
    }
}

#[test]
fn json_in_prose_that_does_not_fit_is_asked_for_once_more_and_kept() {
    for (agent, text) in AGENTS.into_iter().zip([
        r#"Raw words {"status":"ok","summ"#,
        r#"Raw words {"status":"ok","summary":5}"#,
        r#"Raw words {"status":"passed","summary":""}"#,
        "Raw words: all is ok.",
    ]) {
        let sandbox = fakes(&[(agent, &saying(agent, text))]);
        sandbox.launch(&[]).exits(1);
        assert_eq!(calls(&sandbox, agent), 2);
        assert!(sandbox.output(&format!("{agent}.2/prompt")).contains("Restate"));
        sandbox.runner(&["logs"]).says("Raw words");
    }
}
