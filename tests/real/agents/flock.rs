//! The flock example, with real agents making the edits that its demo scripts.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::sandbox;
use crate::model::{Model, Move, Protocol, Turn};
use crate::support::{Ran, Sandbox, eventually};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/flock");

/// The demo's script for each worker, by the path of its step.
fn scripts() -> Value {
    serde_yaml::from_str::<Value>(&fs::read_to_string(format!("{EXAMPLE}/demo.yaml")).unwrap()).unwrap()["workers"]
        .take()
}

fn ticket(turn: &Turn) -> &str {
    &turn.prompt.split_once("<ticket id=\"").unwrap().1[..2]
}

/// What the demo's worker does at this turn. Whoever may run commands first runs `commands`.
fn follow_demo(turn: &Turn, commands: &[&str]) -> Move {
    let (scripts, key) = (scripts(), ticket(turn));
    if turn.prompt.contains("Size one ticket") {
        return Move::ok(scripts.get(format!("triage[{key}]/size")).unwrap_or(&scripts["size"])["outputs"].clone());
    }
    let mut moves: Vec<_> = commands.iter().map(|command| Move::run(command)).collect();
    let mut script = &scripts["verify"];
    if turn.prompt.contains("You own one ticket") {
        script = &scripts[format!("build[{key}]/implement")];
        script = script.get(0).unwrap_or(script);
        // The demo leaves this one for its verifier to find, which would only cost two more calls here.
        let files = script["write"].as_object().unwrap().iter().filter(|(path, _)| *path != "debug.txt");
        moves.extend(files.map(|(path, text)| Move::write(path, text.as_str().unwrap())));
        moves.push(if script["run"] == "sh index.sh" {
            Move::run("sh index.sh")
        } else {
            Move::Run(format!("edit {key}"))
        });
    }
    moves.push(Move::ok(script["outputs"].clone()));
    turn.play(&moves)
}

/// The example, with these `workers`. Its workers may also run `edit KEY`, which is the demo's shell text for a ticket.
fn project(model: &Model, workers: &str) -> Sandbox {
    let sandbox = sandbox(model);
    duct::cmd!("cp", "-R", format!("{EXAMPLE}/project/."), &sandbox.repo).run().unwrap();
    let case = |key| format!("{key}) {} ;;\n", scripts()[format!("build[{key}]/implement")]["run"].as_str().unwrap());
    sandbox.program("edit", &format!("#!/bin/sh\ncase $1 in\n{}{}esac\n", case("06"), case("07")));
    let own = format!("version: 1\nextends: ./flock.yaml\nvars: {{commands: [edit *]}}\n{workers}");
    sandbox.write(".runner/test.yaml", own).commit("The example");
    sandbox
}

/// As in the demo, six tickets land on one branch and the hollow tests of 08 are caught.
fn finishes(sandbox: &Sandbox, agent: &str) -> Ran {
    let ran = sandbox.launch(&[
        "--agent",
        agent,
        "--jobs",
        "3",
        "-i",
        "source=.scratch/reports",
        "-i",
        "deliver=integration",
    ]);
    let ran = ran.exits(5);
    assert_eq!(ran.step("build[08]/attempt[2]/test")["status"], "failed", "{}", ran.stderr);
    assert_eq!(sandbox.git(&["rev-list", "--count", &format!("main..{}", ran.field("branch"))]), "6", "{}", ran.stderr);
    ran
}

/// A model that builds no ticket until `count` are being built.
fn at_a_time(count: usize) -> Model {
    let started = Mutex::new(BTreeSet::new());
    Model::start(move |turn| {
        if turn.prompt.contains("You own one ticket") {
            started.lock().unwrap().insert(ticket(turn).to_owned());
            eventually("tickets are being built side by side", || started.lock().unwrap().len() >= count);
        }
        follow_demo(turn, &[])
    })
}

fn several_at_a_time(agent: &str) {
    let model = at_a_time(3);
    let ran = finishes(&project(&model, ""), agent);
    assert_eq!(ran.json()["cost"]["calls"], 21, "{}", ran.stderr);
}

/// For the agents that take seconds to start: only three tickets, of which two share a file and take turns.
fn three_tickets(agent: &str) {
    let model = at_a_time(2);
    let sandbox = project(&model, "");
    sandbox.git(&["rm", "--quiet", ".scratch/reports/issues/0[34589]*", ".scratch/reports/issues/10*"]);
    let inputs =
        ["source=.scratch/reports", "deliver=integration", "tier=standard"].map(|input| ["-i", input]).concat();
    let ran =
        sandbox.commit("Fewer tickets").launch(&[&["--agent", agent, "--jobs", "3"], &inputs[..]].concat()).exits(0);
    assert_eq!(sandbox.git(&["rev-list", "--count", &format!("main..{}", ran.field("branch"))]), "3", "{}", ran.stderr);
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn finishes_on_copilot_over_acp() {
    several_at_a_time("copilot");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn finishes_on_codex() {
    several_at_a_time("codex");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn finishes_on_gemini() {
    three_tickets("gemini");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn finishes_on_opencode() {
    three_tickets("opencode");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn finishes_on_claude() {
    several_at_a_time("claude");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn finishes_on_codex_when_claude_reaches_its_limit_halfway_through_a_ticket() {
    let resets_at = jiff::Timestamp::now().as_second() + 7200;
    let model = Model::start(move |turn| match turn.protocol {
        Protocol::Anthropic if !turn.results.is_empty() => Move::Limit { resets_at },
        _ => follow_demo(turn, &[]),
    });
    let workers = "workers: {spare: {agent: codex}, implementer: {fallback: [spare]}, verifier: {fallback: [spare]}}";
    let ran = finishes(&project(&model, workers), "claude");
    let agents = ["triage[02]/size", "build[05]/attempt[1]/implement"].map(|path| ran.step(path)["agent"].take());
    assert_eq!(agents, ["claude", "codex"]);
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn implementer_and_verifier_can_run_the_projects_tools_with_claude() {
    let tools = [
        ("sh test.sh", "test files passed"),
        ("sh test.sh tests/list.sh", "1 test files passed"),
        ("npm install --offline --no-audit", "added 1 package|up to date"),
        ("npm run typecheck", "types are fine"),
        ("git log --oneline -1 main", "A package"),
    ];
    let model = Model::start(move |turn| follow_demo(turn, &tools.map(|(command, _)| command)));
    let sandbox = project(&model, "");
    sandbox.link("npm");
    let package = json!({"scripts": {"typecheck": "checker"}, "devDependencies": {"checker": "file:checker"}});
    sandbox.write("package.json", package.to_string()).write(".gitignore", "node_modules\npackage-lock.json\n");
    sandbox.write("checker/package.json", json!({"name": "checker", "version": "1.0.0", "bin": "main.js"}).to_string());
    let checker = sandbox.program("checker.js", "#!/usr/bin/env node\nconsole.log('types are fine')\n");
    fs::rename(checker, sandbox.repo.join("checker/main.js")).unwrap();
    sandbox.git(&["rm", "--quiet", ".scratch/reports/issues/0[3-9]*", ".scratch/reports/issues/10*"]);
    sandbox.commit("A package").launch(&["--agent", "claude", "-i", "source=.scratch/reports"]).exits(0);

    for role in ["You own one ticket", "Decide whether a change"] {
        let results = model.turns().into_iter().rfind(|turn| turn.prompt.contains(role)).unwrap().results;
        for ((command, expected), result) in tools.iter().zip(&results) {
            assert!(expected.split('|').any(|it| result.contains(it)), "{role}: `{command}` gave {result}");
        }
    }
}
