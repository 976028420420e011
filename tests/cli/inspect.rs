//! Looking at runs: progress, `status`, `runs` and `logs`.

use std::fs;
use std::io::{BufRead as _, BufReader, Read as _};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, eventually};

/// Launches a run whose step `hold/wait` goes on until the file `$OUT/go` exists.
fn held(sandbox: &Sandbox) -> Child {
    sandbox.pipeline(
        r#"phases:
  - id: hold
    steps: [{id: wait, run: 'echo early; touch "$OUT/up"; until [ -e "$OUT/go" ]; do sleep 0.05; done; printf late'}]
  - {id: last, check: 'echo closing; false'}
"#,
    );
    let launch = sandbox.spawn(&["launch", "test", "--yes"]);
    eventually("the step runs", || sandbox.out.join("up").exists());
    launch
}

fn ended(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[test]
fn steps_are_flat_with_items_in_the_order_of_their_list() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        "phases:
  - {id: each, for_each: {items: \"['a', 'b']\", needs: \"['b'] if item == 'a' else []\", steps: [{id: one, check: 'true'}, {id: two, check: 'echo'}]}}
  - {id: never, when: 'false', run: 'true'}",
    );
    let launched = sandbox.launch(&[]).exits(0).json();
    let paths: Vec<_> = launched["steps"].as_array().unwrap().iter().map(|step| &step["path"]).collect();
    let expected = ["each", "each[a]", "each[a]/one", "each[a]/two", "each[b]", "each[b]/one", "each[b]/two", "never"];
    assert_eq!(paths, expected);
    assert_eq!(sandbox.runner(&["status", "--json"]).exits(0).json(), launched);
}

#[test]
fn a_killed_run_is_interrupted_and_nothing_of_it_runs() {
    let sandbox = Sandbox::new();
    let mut launch = held(&sandbox);
    let live = sandbox.runner(&["status", "--json"]).exits(0);
    assert_eq!((live.field("status").as_str(), &live.step("hold/wait")["status"]), ("running", &json!("running")));

    launch.kill().unwrap();
    launch.wait().unwrap();
    let dead = sandbox.runner(&["status", "--json"]).exits(0);
    assert_eq!(dead.field("status"), "interrupted");
    assert_eq!(dead.field("next"), format!("runner resume {}", dead.field("run")));
    assert!(!dead.stdout.contains("\"running\""), "{}", dead.stdout);
    assert!(fs::read_to_string(dead.field("report")).unwrap().starts_with("# test: interrupted"));
    sandbox.runner(&["runs"]).exits(0).says("interrupted");
}

#[test]
fn gates_say_their_type_and_a_decided_one_points_at_resume() {
    let sandbox = Sandbox::new();
    sandbox
        .pipeline("phases: [{id: size, gate: soft, reason: Large}, {id: ship, gate: hard, reason: Ready, who: Ops}]");
    let parked = sandbox.launch(&[]).exits(3);
    let (run, gates) = (parked.field("run"), parked.json()["gates"].clone());
    assert_eq!([&gates[0]["type"], &gates[0]["who"], &gates[1]["type"]], ["hard", "Ops", "soft"]);
    assert!(gates[0]["next"].as_str().unwrap().starts_with(&format!("runner approve {run} ship")));

    sandbox.runner(&["approve", &run, "ship"]).exits(0);
    let decided = sandbox.runner(&["status", "--json"]).json();
    assert_eq!(decided["gates"][0]["next"], format!("runner resume {run}"));
    sandbox.runner(&["status"]).says("approved by");
}

#[test]
fn a_stop_has_five_parts_in_the_pipelines_language() {
    let english =
        ["Stopped at: ship", "Reason: Ready", "Done so far: 1 of 2", "Next command: runner", "Who decides: Ops"];
    let chinese = ["卡点：ship", "原因：Ready", "已做到哪：已完成 1/2", "下一步命令：runner", "需要谁确认：Ops"];
    for (language, parts) in [("en", english), ("zh", chinese)] {
        let sandbox = Sandbox::new();
        let phases = "phases: [{id: test, check: 'true'}, {id: ship, gate: hard, reason: Ready, who: Ops}]";
        let ran =
            sandbox.pipeline(&format!("language: {language}\n{phases}")).runner(&["launch", "test", "--yes"]).exits(3);
        let lines: Vec<_> = ran.stdout.lines().skip_while(|line| !line.starts_with(parts[0])).collect();
        assert!(
            lines.len() >= 5 && lines.iter().zip(parts).all(|(line, part)| line.starts_with(part)),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn a_damaged_journal_is_named_and_hides_no_other_run() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: a, run: 'true'}]");
    let [damaged, whole] = [(); 2].map(|()| sandbox.launch(&[]).exits(0));
    let journal = PathBuf::from(damaged.field("report")).with_file_name("journal.jsonl");
    fs::write(&journal, fs::read_to_string(&journal).unwrap().replacen('\n', "\nnonsense\n", 1)).unwrap();

    sandbox.runner(&["runs"]).exits(0).says(&whole.field("run")).says("damaged at line 2");
    let listed = sandbox.runner(&["runs", "--json"]).json();
    assert_eq!(listed["runs"][0]["run"], whole.field("run"));
    assert_eq!(listed["damaged"][0]["run"], damaged.field("run"));
    sandbox.runner(&["status", &damaged.field("run")]).exits(1).says("damaged at line 2");
}

#[test]
fn looking_before_any_run_says_how_to_start() {
    let sandbox = Sandbox::new();
    sandbox.runner(&["runs"]).exits(0).says("runner plan");
    for command in ["status", "logs", "report"] {
        sandbox.runner(&[command]).exits(2).says("no runs yet");
    }
}

#[test]
fn logs_are_found_by_id_or_path() {
    let sandbox = Sandbox::new();
    sandbox.agent("answer ok Done").pipeline(
        "workers: {reader: {}}
phases:
  - {id: each, for_each: {items: \"['a', 'b']\", steps: [{id: say, run: [printf, 'said %s', '{{ item }}']}]}}
  - {id: ask, worker: reader, prompt: What is here?}",
    );
    let run = sandbox.launch(&[]).exits(0).field("run");
    assert_eq!(sandbox.runner(&["logs", "say"]).stdout, "── each[a]/say\nsaid a\n── each[b]/say\nsaid b\n");
    assert_eq!(sandbox.runner(&["logs", &run, "each[b]"]).stdout, "── each[b]/say\nsaid b\n");
    sandbox.runner(&["logs", "--prompts"]).exits(0).says("What is here?");
    sandbox.runner(&["logs", &run, "sya"]).exits(2).says("did you mean `say`?");
    let file = sandbox.runner(&["logs", "each[a]", "--json"]).json()["logs"][0]["file"].clone();
    assert_eq!(fs::read_to_string(file.as_str().unwrap()).unwrap(), "said a");
}

#[test]
fn follow_and_watch_stay_until_the_run_stops() {
    let sandbox = Sandbox::new();
    let launch = held(&sandbox);
    let (watch, mut follow) = (sandbox.spawn(&["status", "--watch"]), sandbox.spawn(&["logs", "--follow"]));
    let (mut followed, mut text) = (BufReader::new(follow.stdout.take().unwrap()), String::new());
    while !text.contains("early") {
        assert_ne!(followed.read_line(&mut text).unwrap(), 0, "it ended after {text}");
    }
    fs::write(sandbox.out.join("go"), "").unwrap();
    followed.read_to_string(&mut text).unwrap();
    assert_eq!(text, "── hold/wait\nearly\nlate\n── last\nclosing\n");
    ended(follow).exits(0);
    ended(watch).exits(1).says("last failed");
    ended(launch).exits(1);
}

#[test]
fn progress_in_a_pipe_is_plain_lines_that_no_agent_can_colour() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"printf '\033[2Jnoise\n'; answer ok '\u001b]0;title\u0007\u001b[31mred'"#).pipeline(
        r#"workers: {reader: {}}
phases:
  - id: build
    loop:
      max: 2
      steps:
        - {id: ask, worker: reader, prompt: Look.}
        - {id: test, check: 'printf "\033[1mbold\n"; [ "$ROUND" = 2 ]', env: {ROUND: "{{ round.number }}"}}
  - {id: ship, gate: hard, reason: "{{ steps.ask.summary }}"}"#,
    );
    let launched = sandbox.runner(&["launch", "test", "--yes"]).exits(3);
    let labels: Vec<_> = launched.stderr.lines().skip_while(|line| !line.contains("LAUNCH")).collect();
    let labels: Vec<_> = labels.iter().filter_map(|line| line.split_whitespace().next()).collect();
    let expected = "LAUNCH START OK START FAILED │ ROUND START OK START OK OK WAITING";
    assert_eq!(labels.into_iter().filter(|label| !label.starts_with("build")).collect::<Vec<_>>().join(" "), expected);
    for ran in ["status", "logs", "report"].map(|command| sandbox.runner(&[command])).into_iter().chain([launched]) {
        assert!(!(ran.stdout.clone() + &ran.stderr).contains(['\x1b', '\x07']), "{ran:?}");
    }
}

#[test]
fn events_are_one_json_object_a_line() {
    let sandbox = Sandbox::new();
    let ran = sandbox.pipeline("phases: [{id: a, run: echo hello}]").runner(&["launch", "test", "--yes", "--events"]);
    let events: Vec<Value> = ran.exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let finished = events.iter().find(|event| event["event"] == "finished").unwrap();
    assert_eq!([&finished["path"], &finished["result"]["status"]], ["a", "ok"]);
    let (first, last) = (&events[0], events.last().unwrap());
    assert!(first["event"] == "opened" && first["run"].is_string(), "{first}");
    assert_eq!([&last["event"], &last["status"]], ["stopped", "succeeded"]);
}

#[test]
fn a_run_goes_on_when_nobody_reads_its_progress() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: a, run: echo one > file}, {id: b, check: test -f file}]");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut launch = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    let status = launch.args(["launch", "test", "--yes"]).stdout(Stdio::null()).stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(0));
    assert_eq!(sandbox.runner(&["status", "--json"]).json()["verified"], true);
}

#[test]
fn watching_a_detached_run_shows_what_its_agent_is_doing() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"echo Reading the parser; until [ -e "$OUT/go" ]; do sleep 0.05; done; answer ok Done"#);
    sandbox.pipeline("workers: {reader: {}}\nphases: [{id: ask, worker: reader, prompt: Look.}]");
    sandbox.launch(&["--detach"]).exits(0);
    eventually("the run is live", || sandbox.runner(&["status", "--json"]).step("ask")["status"] == "running");
    let mut watch = sandbox.spawn(&["status", "--watch"]);
    let mut progress = BufReader::new(watch.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.ends_with("ask  Reading the parser")));
    fs::write(sandbox.out.join("go"), "").unwrap();
    ended(watch).exits(0).says("succeeded");
}
