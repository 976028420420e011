//! Control is prompt and truthful, and nothing is paid for twice.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Ran, Sandbox, eventually};

#[test]
fn of_two_decisions_at_once_one_is_refused() {
    let project = Sandbox::new();
    project.pipeline("phases: [{id: ship, gate: hard, reason: Ready?}]");
    for _ in 0..4 {
        project.launch(&[]).exits(3);
        let both = ["approve", "reject"].map(|verb| project.spawn(&[verb, "latest", "ship"]));
        let [approved, rejected] = both.map(|child| Ran::from(child.wait_with_output().unwrap()).code == Some(0));
        assert_ne!(approved, rejected);
        project.runner(&["resume"]).exits(i32::from(rejected));
    }
}

#[test]
fn cancel_says_that_the_run_is_suspended_and_takes_effect_when_it_goes_on() {
    let project = Sandbox::new();
    project.pipeline("phases: [{id: a, run: 'touch \"$OUT/in\"; sleep 600'}]");
    let run = project.spawn(&["launch", "test", "--yes", "--json"]);
    eventually("the step runs", || project.out.join("in").exists());
    kill_process(Pid::from_child(&run), Signal::STOP).unwrap();
    let said = project.runner(&["cancel"]);
    kill_process(Pid::from_child(&run), Signal::CONT).unwrap();
    said.exits(2).says("is suspended");
    assert_eq!(Ran::from(run.wait_with_output().unwrap()).field("status"), "cancelled");
}

#[test]
fn long_output_stays_out_of_the_journal_and_templates_still_read_it() {
    let project = Sandbox::new();
    project.pipeline(
        "phases:
  - {id: loud, check: seq 100000}
  - {id: wait, gate: hard, reason: Look}
  - {id: last, assert: \"(steps.loud.stdout | trim | lines | last) == '100000'\"}",
    );
    let journal = PathBuf::from(project.launch(&[]).exits(3).field("report")).with_file_name("journal.jsonl");
    project.runner(&["approve", "latest", "wait", "--resume"]).exits(0);
    assert!(fs::metadata(journal).unwrap().len() < 20_000);
}

#[test]
fn a_conflict_is_settled_once_however_often_other_items_are_left_out() {
    let project = Sandbox::new();
    project.write("list", "start\n").commit("Add a list").agent(
        r#"key=${RUNNER_STEP#*[}; key=${key%%]*}
case $RUNNER_STEP in
*resolve) echo resolve >> "$OUT/calls"; printf 'start\nc1\nc2\n' > list ;;
*\[c*) echo "$key" >> list ;;
*) touch "$key" ;;
esac
answer ok Done"#,
    );
    project.pipeline(
        "workers: {w: {access: write}}
phases:
  - id: build
    for_each: {items: \"['bad1', 'bad2', 'c1', 'c2']\", worktree: true, steps: [{id: code, worker: w, prompt: Go.}]}
  - {id: land, integrate: {from: build, resolve: {worker: w}, check: '! test -e bad2'}}",
    );
    let ran = project.launch(&[]).exits(5);
    assert_eq!((project.delivered(&ran, "list"), project.calls().len()), ("start\nc1\nc2".to_owned(), 1));
}

#[test]
fn another_folder_is_reached_with_capital_c() {
    let project = Sandbox::new();
    let run = project.pipeline("phases: [{id: a, run: 'true'}]").launch(&[]).exits(0).field("run");
    let mut command = project.command(assert_cmd::cargo::cargo_bin!("runner"));
    command.current_dir(&project.home).args(["-C", "../repo", "status", "--json"]);
    assert_eq!(Ran::from(command.output().unwrap()).exits(0).field("run"), run);
    project.runner(&["status", "-C", "nowhere"]).exits(2).says("cannot work in `nowhere`");
}

#[test]
fn a_renamed_project_keeps_its_runs_and_a_new_one_in_its_place_has_none() {
    let mut project = Sandbox::new();
    project.pipeline("phases: [{id: a, run: touch a}, {id: ask, gate: hard, reason: Look}, {id: b, run: touch b}]");
    let run = project.launch(&[]).exits(3).field("run");
    let renamed = project.repo.with_file_name("renamed");
    let old = std::mem::replace(&mut project.repo, renamed.clone());
    fs::rename(&old, &renamed).unwrap();
    let ran = project.runner(&["approve", "latest", "ask", "--resume", "--json"]).exits(0);
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "a\nb");

    project.git(&["init", "--quiet", old.to_str().unwrap()]);
    project.repo = old;
    assert_eq!(project.runner(&["runs", "--json"]).json()["runs"], serde_json::json!([]));
    let all = project.runner(&["runs", "--all", "--json"]).exits(0).json();
    assert_eq!([&all["runs"][0]["run"], &all["runs"][0]["project"]], [&run, renamed.to_str().unwrap()]);
}

#[test]
fn time_spent_suspended_fails_no_step() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases: [{id: a, timeout: 4s, check: 'touch "$OUT/in"; until [ -e "$OUT/go" ]; do sleep 0.05; done'}]"#,
    );
    let run = project.spawn(&["launch", "test", "--yes", "--json"]);
    eventually("the step runs", || project.out.join("in").exists());
    kill_process(Pid::from_child(&run), Signal::STOP).unwrap();
    fs::write(project.out.join("go"), "").unwrap();
    std::thread::sleep(std::time::Duration::from_secs(5));
    kill_process(Pid::from_child(&run), Signal::CONT).unwrap();
    Ran::from(run.wait_with_output().unwrap()).exits(0);
}

#[test]
fn a_question_opens_before_its_item_has_its_turn_and_the_checkpoint_tells_of_it() {
    let project = Sandbox::new();
    project.pipeline(
        r#"checkpoint: [{id: tell, when: run.gates | length > 0, run: 'touch "$OUT/told"'}]
phases:
  - id: each
    for_each:
      items: "['a', 'b']"
      needs: "'a' if item == 'b' else []"
      worktree: true
      steps:
        - {id: ask, when: item == 'b', gate: hard, reason: Which?, covers: []}
        - {id: work, run: 'until [ -e "$OUT/go" ]; do sleep 0.05; done'}"#,
    );
    let run = project.spawn(&["launch", "test", "--yes", "--json"]);
    eventually("the checkpoint has run", || project.out.join("told").exists());
    project.runner(&["approve", "latest", "ask"]).exits(0);
    fs::write(project.out.join("go"), "").unwrap();
    Ran::from(run.wait_with_output().unwrap()).exits(0);
}

#[test]
fn tickets_that_take_turns_on_a_file_build_on_each_other_only_for_one_branch() {
    const SHARES: &str = r#"files='"shared"'; [ "$step" != implement ] || echo "$key" >> shared"#;
    let tickets = || {
        let project = Sandbox::with_backlog(&[("01", "None"), ("02", "None"), ("03", "None")]);
        project.write("shared", "start\n").commit("Share a file").builder(SHARES);
        project
    };
    let project = tickets();
    let ran = project.flock("-i deliver=integration").exits(0);
    assert_eq!(project.delivered(&ran, "shared"), "start\n01\n02\n03");
    project.write("other", "more\n").commit("Move on");
    let ran = project.morning("rebase", &[]).exits(0);
    let again = project.flock("-i deliver=integration").exits(0);
    assert_eq!((project.delivered(&again, "shared"), project.calls()), (project.delivered(&ran, "shared"), vec![]));

    let project = tickets();
    let ran = project.flock("").exits(0);
    assert_eq!(project.subjects(&ran.ticket_branch("03")), ["Build 03"]);
}

#[test]
fn work_that_was_edited_and_squash_merged_is_not_built_again() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "None")]);
    project.builder(r#"[ "$step" != implement ] || seq -f "line %g of $key" 6 > "work/$key""#);
    let first = project.flock("").exits(0);
    project.git(&["merge", "--quiet", "--squash", &first.ticket_branch("01")]);
    project
        .write("work/01", project.git(&["show", ":work/01"]).replace("line 3", "LINE three"))
        .commit("Part one (#7)");
    fs::write(project.out.join("calls"), "").unwrap();
    let ran = project.flock("-i deliver=integration").exits(0);
    assert_eq!((project.subjects(&ran.field("branch")), project.calls()), (vec!["Build 02".to_owned()], vec![]));
}

#[test]
fn an_interrupted_item_is_not_called_cancelled_while_the_run_goes_on() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - id: each
    for_each:
      items: "['a', 'b']"
      worktree: true
      steps: [{id: work, run: 'echo >> "$OUT/in"; sleep 600'}]"#,
    );
    for (command, started) in [(&["launch", "test", "--yes", "-j", "2"][..], 2), (&["resume", "-j", "1"], 3)] {
        let run = project.spawn(command);
        eventually("the steps run", || project.output("in").len() == started);
        let items = project.runner(&["status", "--json"]).json()["items"].to_string();
        project.runner(&["cancel"]).exits(0);
        run.wait_with_output().unwrap();
        assert!(!items.contains("cancelled"), "{items}");
    }
}

/// A project whose git does `sabotage` the first time that it gets `command` after the worker has answered.
fn sabotaged(command: &str, sabotage: &str) -> Sandbox {
    let project = Sandbox::new();
    project.agent(r#"echo call >> "$OUT/calls"; echo edit >> file; answer ok Done"#);
    project.pipeline("workers: {w: {access: write}}\nphases: [{id: a, worker: w, prompt: Go., commit: Edit}]");
    let git = which::which("git").unwrap();
    let once = format!(r#"[ -e "{0}/calls" ] && mkdir "{0}/once" 2> /dev/null"#, project.out.display());
    let script = format!("case $* in {command}) if {once}; then {sabotage}; exit 128; fi ;; esac");
    project.program("git", &format!("#!/bin/sh\n{script}\nexec {} \"$@\"\n", git.display()));
    project
}

#[test]
fn a_worker_whose_edits_git_could_not_store_is_not_paid_again() {
    for command in ["*write-tree*", "*--first-parent*"] {
        let project = sabotaged(command, "echo 'No space left on device' >&2");
        project.launch(&[]).exits(1).says("No space left");
        let ran = project.runner(&["resume", "--json"]).exits(0);
        assert_eq!((project.delivered(&ran, "file"), project.calls().len()), ("edit".to_owned(), 1), "{command}");
    }
}

#[test]
fn an_answer_that_was_not_yet_judged_survives_a_kill_and_git_gc() {
    let project = sabotaged("*--first-parent*", "kill -9 $PPID");
    assert_eq!(project.launch(&[]).code, None);
    project.git(&["gc", "--quiet", "--prune=now"]);
    let ran = project.runner(&["resume", "--json"]).exits(0);
    assert_eq!((project.delivered(&ran, "file"), project.calls().len()), ("edit".to_owned(), 1));
    assert_eq!(project.git(&["for-each-ref", "refs/runner"]), "");
}
