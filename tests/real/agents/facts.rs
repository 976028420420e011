//! What the adapters assume of each program, held against the program.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{installed, sandbox, settings};
use crate::model::{Model, Move};
use crate::support::Ran;

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn doctor_knows_who_is_signed_in() {
    let model = Model::playing([Move::Refuse(500)]);
    let sandbox = sandbox(&model);
    let mut agents = settings(&model.url);
    agents.as_object_mut().unwrap().retain(|_, agent| agent.get("acp").is_none());
    sandbox.config(&json!({"agents": agents}));
    let statuses = || {
        let checks = sandbox.runner(&["doctor", "--json"]).exits(0).json()["checks"].take();
        let status = |name| checks.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["status"].clone();
        ["claude", "codex", "gemini", "opencode"].map(status)
    };
    assert_eq!(statuses(), ["ok"; 4]);
    let mut keyless = agents;
    keyless.as_object_mut().unwrap().values_mut().for_each(|agent| agent["env"] = json!({}));
    sandbox.config(&json!({"agents": keyless}));
    assert_eq!(statuses(), ["warning", "warning", "warning", "ok"]);
    assert!(model.turns().is_empty());
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn each_agent_knows_the_bundled_models() {
    let model = Model::playing([Move::ok(json!({}))]);
    let sandbox = sandbox(&model);
    sandbox.pipeline(
        "workers: {it: {}}\nphases:\n  - {id: fast, worker: it, tier: fast, prompt: x}\n  \
         - {id: standard, worker: it, prompt: x}\n  - {id: deep, worker: it, tier: deep, prompt: x}\n",
    );
    let catalogue = Ran::from(sandbox.command(installed(".bin/codex")).args(["debug", "models"]).output().unwrap());
    for (agent, family) in [("claude", "claude-"), ("codex", "gpt-"), ("gemini", "gemini-"), ("opencode", "claude-")] {
        let before = model.turns().len();
        sandbox.launch(&["--agent", agent]).exits(0);
        // Claude Code and Gemini CLI expand the names that they know, and opencode refuses those that it does not.
        let mut asked: Vec<_> = model.turns()[before..].iter().map(|turn| turn.model()).collect();
        asked.dedup();
        assert!(asked.len() == 3 && asked.iter().all(|model| model.starts_with(family)), "{agent}: {asked:?}");
        let listed = |model: &String| catalogue.stdout.contains(&Value::from(model.as_str()).to_string());
        assert!(agent != "codex" || asked.iter().all(listed), "{asked:?}");
    }
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn patterns_allow_what_they_say_and_no_more() {
    let patterns =
        ["sh m bare *", "sh m exact", "sh m test:*", "sh m 'f(a, b)' *", "sh m 'g*h' *", "sh m x), Bash(sh *"];
    let allowed = ["sh m bare", "sh m exact", "sh m test:unit", "sh m 'f(a, b)' more", "sh m 'g*h'"];
    let denied =
        ["sh m barely", "sh m exact more", "sh m bare && sh m chained", "sh m bare $(sh m inner)", "sh m 'g12h'"];
    let moves = allowed.iter().chain(&denied).map(|command| Move::run(command));
    let model = Model::playing(moves.chain([Move::ok(json!({}))]).collect::<Vec<_>>());
    let sandbox = sandbox(&model);
    sandbox.write("m", "echo \"$*\" >> log\n").commit("A script").pipeline(&format!(
        "workers:\n  it: {{access: write, commands: {}}}\nphases:\n  - {{id: work, worker: it, prompt: x}}\n",
        json!(patterns)
    ));
    for agent in ["claude", "gemini", "opencode"] {
        let log = sandbox.delivered(&sandbox.launch(&["--agent", agent]).exits(0), "log");
        assert_eq!(log, "bare\nexact\ntest:unit\nf(a, b) more\ng*h", "{agent}: {:#?}", model.last_turn().results);
    }
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn claude_code_stops_itself_at_the_budget() {
    let model = Model::playing([Move::run("ls")]);
    let sandbox = sandbox(&model);
    sandbox.pipeline(
        "budget: {usd: 0.002}\nworkers: {it: {agent: claude, commands: [ls]}}\n\
         phases:\n  - {id: work, worker: it, prompt: x}\n",
    );
    sandbox.launch(&[]).exits(3).says("--budget");
    assert!(model.turns().len() < 10);
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn claude_code_calls_side_by_side_share_the_budget_and_go_on_in_their_conversations() {
    let launch = |usd: f64, moves: usize| {
        let play = (0..moves).map(|turn| Move::run(&format!("echo {turn}"))).chain([Move::ok(json!({}))]);
        let model = Model::playing(play.collect::<Vec<_>>());
        let sandbox = sandbox(&model);
        sandbox.pipeline(&format!(
            "budget: {{usd: {usd}}}\nworkers: {{it: {{agent: claude, commands: [echo *]}}}}\nphases:\n  - id: all\n    \
             for_each: {{items: range(4) | list, steps: [{{id: work, when: {when}, worker: it, prompt: x}}]}}\n",
            when = if moves > 100 { "true" } else { "item == 0" },
        ));
        let ran = sandbox.launch(&[]);
        (ran.code, ran.json()["cost"].take(), model.turns().len())
    };
    let (_, cost, turns) = launch(1000.0, 19);
    let whole = cost["usd"].as_f64().unwrap();
    // One call needs half of the budget, and starts with a quarter.
    let (code, cost, again) = launch(whole * 2.0, 19);
    assert_eq!((code, &cost["calls"], again), (Some(0), &json!(2), turns), "{cost}");
    assert!((cost["usd"].as_f64().unwrap() / whole - 1.0).abs() < 0.01, "{cost}");
    // Four endless calls together stop near the cap, not at four times it.
    let (code, cost, _) = launch(whole * 2.0, 1000);
    assert!(code == Some(3) && cost["usd"].as_f64().unwrap() < whole * 2.6, "{cost}");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn the_reset_of_a_usage_limit_is_read() {
    let model =
        Model::playing([Move::Limit { resets_at: "2099-03-02T15:04:00Z".parse::<Timestamp>().unwrap().as_second() }]);
    let mut sandbox = sandbox(&model);
    // Codex writes the time in the local zone, and only to the minute.
    sandbox.env.push(("TZ".into(), "EST5".into()));
    sandbox.pipeline("workers: {it: {}}\nphases: [{id: work, worker: it, prompt: x}]");
    for (agent, until) in [("claude", "2099-03-02T15:04:00Z"), ("codex", "2099-03-02T15:05:00Z")] {
        sandbox.launch(&["--agent", agent]).exits(3).says(until);
    }
}
