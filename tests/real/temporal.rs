//! Runs on several hosts through a real Temporal server, and what happens when parts of that fail.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Child;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fleet::{Fleet, Host, ON_FLEET};
use crate::support::{Ran, eventually, is_alive};

/// Each call says that it began, waits for `$OUT/go` if its step is in `$OUT/hold`, and leaves a file.
const WORKER: &str = r#"name=$(printf %s "$RUNNER_STEP" | tr -cd a-z)
echo "$name" >> "$OUT/calls"; echo edit >> "$name"; echo "log of $name"
if grep -qs "$name" "$OUT/hold"; then
  echo "$$" > "$OUT/pid"; echo "$HOME" > "$OUT/home"
  until [ -e "$OUT/go" ]; do sleep 0.1; done
fi
answer ok done"#;

const THREE_STEPS: &str = "workers: {coder: {access: write}}
phases:
  - {id: first, worker: coder, prompt: Go.}
  - {id: second, worker: coder, prompt: Go.}
  - {id: third, worker: coder, prompt: Go.}
  - {id: test, check: test -f third}";

fn ended(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// A run on two hosts, whose second step is under way. The host that has it comes first.
fn midway() -> (Fleet, [Host; 2], Child) {
    let fleet = Fleet::new();
    fleet.project.agent(WORKER).pipeline(THREE_STEPS);
    fs::write(fleet.project.out.join("hold"), "second").unwrap();
    let mut hosts = [fleet.host("one", 1), fleet.host("two", 1)];
    let running = fleet.launch(&[]);
    eventually("the second step runs", || fleet.project.output("home").ends_with('\n'));
    hosts.sort_by_key(|host| host.machine.home.to_str() != Some(fleet.project.output("home").trim()));
    (fleet, hosts, running)
}

fn let_go(fleet: &Fleet) {
    fs::write(fleet.project.out.join("go"), "").unwrap();
}

/// Asserts that the run succeeded with these calls, and that each step's edit was accepted exactly once.
#[track_caller]
fn assert_finished(fleet: &Fleet, ran: Ran, calls: &str) {
    let ran = ran.exits(0);
    assert_eq!(fleet.project.output("calls").split_whitespace().collect::<Vec<_>>().join(" "), calls);
    assert_eq!(["first", "second", "third"].map(|file| fleet.project.delivered(&ran, file)), ["edit"; 3]);
    assert_eq!(fleet.project.git(&["rev-list", "--count", &format!("main..{}", ran.field("branch"))]), "3");
    assert_eq!(ran.json()["verified"], true);
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn code_logs_and_artifacts_travel_by_git_and_no_payload_holds_a_secret() {
    let fleet = Fleet::new();
    let project = &fleet.project;
    project.agent(r#"printf %s "$PROMPT" | wc -c > size; answer ok done"#).pipeline(
        r#"secrets: [TOKEN]
workers: {coder: {access: write}}
phases:
  - {id: loud, run: "yes 0123456789 | head -c 3000000"}
  - {id: read, worker: coder, prompt: "{{ steps.loud.stdout }}"}
  - {id: test, check: 'echo "token $TOKEN" | tee report.log; test "$(cat size)" -gt 3000000', secrets: [TOKEN], artifacts: [report.log]}
outputs: {kept: steps.test.artifacts}"#,
    );
    let _host = fleet.host_with("one", 2, |machine, settings| {
        machine.env.push(("TOKEN".to_owned(), "only-the-host-has-this".to_owned()));
        settings["host"]["secrets"] = json!(["TOKEN"]);
    });
    project.launch(&["--executor", "temporal"]).exits(2).says("--allow fleet");
    let fingerprint =
        project.runner(&[&["plan", "test", "--json"], &ON_FLEET[..]].concat()).exits(0).field("launchFingerprint");
    let ran = project.runner(&["launch", "--fingerprint", &fingerprint, "--json"]).exits(0);
    assert_eq!(ran.step("test")["host"], "one");
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("one"));
    assert!(fs::read_to_string(ran.json()["outputs"]["kept"][0].as_str().unwrap()).unwrap().starts_with("token "));
    assert!(!project.runner(&["logs", "latest", "test"]).exits(0).says("token ").stdout.contains("only-the-host"));
    let leaks =
        project.command(project.bin.join("grep")).args(["-r", "only-the-host"]).arg(project.root()).output().unwrap();
    assert_eq!(leaks.status.code(), Some(1), "the server's database and the coordinator's state hold no secret");

    let travelling = || project.git(&["ls-remote", "origin", "refs/runner-fleet/*"]).lines().count();
    assert_eq!(travelling(), 0);
    // This is what a job leaves behind whose host was lost.
    project.git(&["push", "--quiet", "origin", &format!("main:refs/runner-fleet/{}/lost-1/job", ran.field("run"))]);
    project.runner(&["clean"]).exits(0);
    assert_eq!(travelling(), 0);
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn a_killed_hosts_job_goes_to_another() {
    let (fleet, [busy, _other], running) = midway();
    let pid = fleet.project.output("pid");
    busy.process.signal(Signal::KILL);
    eventually("the agent is gone with its host", || !is_alive(&pid));
    let_go(&fleet);
    assert_finished(&fleet, ended(running), "first second second third");
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn a_host_that_thaws_cannot_win_with_its_stale_attempt() {
    let (fleet, [busy, _other], running) = midway();
    busy.process.signal(Signal::STOP);
    eventually("the other host has the step", || fleet.project.output("calls").matches("second").count() == 2);
    busy.process.signal(Signal::CONT);
    let_go(&fleet);
    assert_finished(&fleet, ended(running), "first second second third");
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn a_restarted_server_repeats_nothing() {
    let (mut fleet, _hosts, running) = midway();
    fleet.server = None;
    let_go(&fleet);
    fleet.start_server();
    assert_finished(&fleet, ended(running), "first second third");
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn a_killed_coordinator_takes_up_the_job_that_went_on_without_it() {
    let (fleet, _hosts, mut running) = midway();
    running.kill().unwrap();
    running.wait().unwrap();
    let_go(&fleet);
    eventually("the job has ended", || !is_alive(&fleet.project.output("pid")));
    let ran = fleet.project.runner(&["resume", "--json"]);
    assert_eq!(ran.json()["cost"]["calls"], 3, "{ran:?}");
    assert_finished(&fleet, ran, "first second third");
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn cancel_reaches_the_host_and_brings_the_edits_back_also_with_no_coordinator() {
    for kill_first in [false, true] {
        let (fleet, _hosts, mut running) = midway();
        if kill_first {
            running.kill().unwrap();
        }
        assert_eq!(fleet.project.runner(&["cancel", "--json"]).exits(0).field("status"), "cancelled");
        running.wait().unwrap();
        assert!(!is_alive(&fleet.project.output("pid")));
        fleet.project.runner(&["logs", "latest", "second"]).says("log of second");
        let_go(&fleet);
        let ran = fleet.project.runner(&["resume", "--json"]).exits(0);
        assert_eq!(fleet.project.delivered(&ran, "second"), "edit\nedit");
    }
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn a_host_drains_on_sigterm() {
    let (fleet, [mut busy, _other], running) = midway();
    busy.process.signal(Signal::TERM);
    let_go(&fleet);
    assert!(busy.process.0.wait().unwrap().success());
    assert_finished(&fleet, ended(running), "first second third");
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn each_missing_part_is_named_and_the_run_resumes_once_it_is_there() {
    let mut fleet = Fleet::without_server();
    fleet.project.agent(WORKER).pipeline(THREE_STEPS);
    ended(fleet.launch(&["--detach"])).exits(2).says("cannot reach Temporal");
    ended(fleet.launch(&[])).exits(1).says("cannot reach Temporal");
    fleet.start_server();
    let resume = || fleet.project.runner(&["resume", "--json"]);

    let hook = fleet.remote.join("hooks/pre-receive");
    std::os::unix::fs::symlink(fleet.project.bin.join("false"), &hook).unwrap();
    resume().exits(1).says("cannot send the job");
    fs::remove_file(hook).unwrap();
    resume().exits(1).says("no host served the queue");

    let stop = |mut host: Host| {
        host.process.signal(Signal::TERM);
        host.process.0.wait().unwrap();
    };
    let elsewhere = fleet.host_with("elsewhere", 1, |machine, settings| {
        settings["host"]["repositories"][0]["url"] = json!(machine.repo)
    });
    resume().exits(1).says("is not among its `host.repositories`");
    stop(elsewhere);
    let outdated = fleet.host_with("outdated", 1, |machine, settings| {
        settings["agents"]["fake"]["command"] = json!([machine.program("other-agent", "#!/bin/sh\n")]);
    });
    resume().exits(1).says("and the plan was made with");
    stop(outdated);

    let _host = fleet.host("right", 1);
    assert_finished(&fleet, resume(), "first second third");
}

/// The example's project, with its scripted workers as the agent.
fn with_flock_example(fleet: &Fleet) {
    let (project, example) = (&fleet.project, Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/flock"));
    duct::cmd!("cp", "-R", example.join("project/."), &project.repo).run().unwrap();
    // It shares a file with 06. Whichever is sized first is built first, so their trees would differ from run to run.
    fs::remove_file(project.repo.join(".scratch/reports/issues/07-thousands.md")).unwrap();
    let demo: Value = serde_yaml::from_str(&fs::read_to_string(example.join("demo.yaml")).unwrap()).unwrap();
    fs::write(project.out.join("scripts.json"), demo["workers"].to_string()).unwrap();
    fs::write(project.out.join("calls.jsonl"), "").unwrap();
    let runner = assert_cmd::cargo::cargo_bin!("runner").display();
    project
        .commit("Add the example")
        .agent(&format!(r#"printf %s "$PROMPT" | '{runner}' scripted-worker "$OUT"; exit"#));
}

#[test]
#[ignore = "needs Temporal; run .ci/temporal"]
fn the_flock_example_gives_the_same_trees_on_two_hosts_as_locally() {
    let deliver = |fleet: &Fleet, more: &[&str]| {
        let launch =
            ["launch", "flock", "--yes", "--json", "-i", "source=.scratch/reports", "-i", "deliver=integration"];
        let ran = fleet.project.runner(&[&launch, more].concat()).exits(5);
        let trees = fleet.project.git(&["for-each-ref", "--format=%(tree) %(refname)", "refs/heads/runner"]);
        let steps = ran.json()["steps"].as_array().unwrap().clone();
        let hosts: BTreeSet<_> = steps.iter().filter_map(|step| step["host"].as_str().map(str::to_owned)).collect();
        (trees.replace(&ran.field("run"), "RUN"), Vec::from_iter(hosts))
    };
    let (alone, fleet) = (Fleet::without_server(), Fleet::new());
    [&alone, &fleet].into_iter().for_each(with_flock_example);
    let _hosts = [fleet.host("one", 2), fleet.host("two", 2)];
    let (expected, _) = deliver(&alone, &[]);
    assert_eq!(expected.lines().count(), 7, "{expected}");
    assert_eq!(deliver(&fleet, &ON_FLEET), (expected, vec!["one".to_owned(), "two".to_owned()]));
}
