//! `runner skip` and `runner tell`.

use std::process::Child;

use crate::support::backlog::FEATURE;
use crate::support::{Ran, Sandbox, eventually};

/// Each implementer leaves a draft, and then waits for a file in `$OUT` unless it has been told something.
const WAITS: &str = r#"case $step:$PROMPT in
implement:*ZEBRA*) mv draft "told-$key" ;;
implement:*) touch draft "$OUT/in-$key"; until [ -e "$OUT/go-$key" ]; do sleep 0.05; done; rm draft ;;
esac"#;

fn start(project: &Sandbox, running: &[&str]) -> Child {
    let source = format!("source={FEATURE}");
    let run = project.spawn(&["launch", "flock", "--yes", "--json", "-i", &source, "-i", "deliver=integration"]);
    eventually("the implementers run", || running.iter().all(|key| project.out.join(format!("in-{key}")).exists()));
    run
}

fn finish(project: &Sandbox, key: &str, run: Child) -> Ran {
    std::fs::write(project.out.join(format!("go-{key}")), "").unwrap();
    run.wait_with_output().unwrap().into()
}

#[test]
fn a_running_item_is_stopped_with_its_dependant_and_keeps_its_edits() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "None"), ("03", "02")]);
    let run = start(project.builder(WAITS), &["01", "02"]);
    project.runner(&["tell", "latest", "02"]).exits(2).says("no message follows");
    project.runner(&["skip", "latest", "02", "--note", "Not today"]).exits(0);
    let ran = finish(&project, "01", run).exits(5);
    assert_eq!(project.subjects(&ran.field("branch")), ["Build 01"]);
    assert_eq!(ran.step("build[02]")["summary"], "skipped by Test: Not today");
    assert_eq!([&ran.step("build[03]")["status"], &ran.json()["verified"].to_string().into()], ["skipped", "true"]);
    let rescue = ran.json()["rescues"].as_object().unwrap().keys().next().unwrap().clone();
    project.git(&["cat-file", "-e", &format!("{rescue}:draft")]);
    assert_eq!(project.calls().iter().filter(|call| call.starts_with("implement")).count(), 2);

    project.morning("resume", &[]).exits(5);
    assert!(project.calls().is_empty());
    project.builder("rm -f draft").morning("resume", &["--redo", "build[02]"]).exits(0);
}

#[test]
fn an_item_that_has_landed_is_taken_off_with_its_dependant() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "01"), ("03", "None")]);
    project.flock("-i deliver=integration").exits(0);
    let ran = project.morning("skip", &["01", "--resume"]).exits(5);
    assert_eq!((project.subjects(&ran.field("branch")), project.calls()), (vec!["Build 03".to_owned()], vec![]));
    assert_eq!(ran.json()["verified"], true);
    project.morning("skip", &["01"]).exits(2).says("already skipped");

    let ran = project.morning("resume", &["--redo", "build[01]"]).exits(0);
    assert_eq!((project.subjects(&ran.field("branch")).len(), project.calls()), (3, vec![]));
}

#[test]
fn the_report_names_a_closed_ticket_whose_work_was_then_skipped() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "None")]);
    project.flock("-i deliver=integration --allow close").exits(0);
    project.morning("skip", &["02", "--resume"]).exits(5);
    project.runner(&["report"]).says(&format!("it has already closed {FEATURE}/issues/02-part.md"));
}

#[test]
fn an_item_that_is_skipped_in_one_list_is_skipped_in_those_that_pass_it_on() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "None")]);
    project.flock("--until triage").exits(3);
    let ran = project.morning("skip", &["02", "--resume"]).exits(5);
    assert_eq!(project.calls(), ["implement 01", "verify 01"]);
    assert_eq!(ran.step("build[02]")["status"], "skipped");
}

#[test]
fn on_a_shared_branch_the_commits_of_a_skipped_item_are_not_delivered() {
    let project = Sandbox::new();
    project.pipeline(
        "phases:
  - id: each
    for_each:
      items: \"['a', 'b']\"
      steps:
        - {id: make, write: {file: '{{ item }}', text: x}}
        - {id: ask, when: item == 'b', gate: hard, reason: Look}",
    );
    project.launch(&[]).exits(3);
    project.morning("skip", &["a"]).exits(2).says("no branch of its own");
    let ran = project.morning("skip", &["b", "--resume"]).exits(5);
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "a");
    assert_eq!(ran.json()["gates"], serde_json::json!([]));
}

#[test]
fn a_message_starts_one_worker_again_with_its_edits() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "None")]);
    let run = start(project.builder(WAITS), &["01", "02"]);
    project.runner(&["tell", "latest", "ZEBRA"]).exits(2).says("2 workers are running");
    project.runner(&["tell", "latest", "02", "ZEBRA"]).exits(0);
    let ran = finish(&project, "01", run).exits(0);
    project.delivered(&ran, "told-02");
    let implementers: Vec<_> = project.calls().into_iter().filter(|call| call.starts_with("implement")).collect();
    assert_eq!(implementers, ["implement 01", "implement 02", "implement 02"]);
    project.runner(&["tell", "latest", "02", "Late"]).exits(2).says("runner revise");
}

#[test]
fn a_step_can_give_none_of_the_commands() {
    let mut project = Sandbox::with_backlog(&[("01", "None")]);
    project.flock("").exits(0);
    project.env.push(("RUNNER_STEP".to_owned(), "build".to_owned()));
    for line in ["revise 01 --note x", "accept 01 --note x", "rebase", "skip 01", "tell 01 x"] {
        let words: Vec<_> = line.split(' ').collect();
        project.morning(words[0], &words[1..]).exits(2).says("not-a-person");
    }
}

#[test]
fn a_message_outlives_a_kill() {
    let project = Sandbox::with_backlog(&[("01", "None")]);
    // The worker that was told hangs in turn, until the runner is killed.
    let hangs = r#"case $PROMPT in *ZEBRA*) [ -e "$OUT/killed" ] || { touch "$OUT/told"; sleep 600; } ;; esac"#;
    let mut run = start(project.builder(&format!("{hangs}\n{WAITS}")), &["01"]);
    project.runner(&["tell", "latest", "ZEBRA"]).exits(0);
    eventually("the worker is told", || project.out.join("told").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    std::fs::write(project.out.join("killed"), "").unwrap();
    project.delivered(&project.morning("resume", &[]).exits(0), "told-01");
}
