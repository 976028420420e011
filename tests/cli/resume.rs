//! Gates, stops and resumes.

use std::fs;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Ran, Sandbox, eventually, is_alive};

/// Launches, waits until a step has written its pid to `$OUT/pid`, and sends `runner` a signal.
fn stop_midway(project: &Sandbox, more: &[&str], signal: Signal) -> Ran {
    let running = project.spawn(&[&["launch", "test", "--yes", "--json"], more].concat());
    eventually("the step has started", || project.output("pid").ends_with('\n'));
    kill_process(Pid::from_child(&running), signal).unwrap();
    let ran = running.wait_with_output().unwrap().into();
    eventually("the step is gone", || !is_alive(&project.output("pid")));
    ran
}

/// Shell that hangs the first time it runs.
const HANG_ONCE: &str = r#"[ -e "$OUT/pid" ] || { echo $$ > "$OUT/pid"; sleep 600; }"#;

/// Commits a file on a parked run's branch, as a person would.
fn commit_on(project: &Sandbox, branch: &str, file: &str, text: &str) {
    project.git(&["switch", "--quiet", branch]);
    project.write(file, text).git(&["add", file]);
    project.git(&["commit", "--quiet", "--message", "By hand"]);
    project.git(&["switch", "--quiet", "main"]);
}

#[test]
fn approval_gate() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - {id: work, run: 'echo work >> "$OUT/ran"'}
  - {id: ship, gate: hard, reason: Ready to go, who: the author, options: [now, later]}
  - {id: after, run: 'echo "$SAID" >> "$OUT/ran"', env: {SAID: "{{ steps.ship.choice }} {{ steps.ship.note }}"}}"#,
    );
    let ran = project.launch(&[]).exits(3);
    let (run, gate) = (ran.field("run"), ran.json()["gates"][0].clone());
    assert_eq!(
        [&gate["path"], &gate["type"], &gate["reason"], &gate["who"]],
        ["ship", "hard", "Ready to go", "the author"]
    );
    assert_eq!(gate["next"], format!("runner approve {run} ship --choose now --resume"));
    project.runner(&["resume"]).exits(3).says("Ready to go").says("the author");
    project.runner(&["approve", &run, "ship"]).exits(2).says("--choose");
    project.runner(&["approve", &run, "ship", "--choose", "latr"]).exits(2).says("later");
    project.runner(&["approve", &run, "ship", "--choose", "later", "--note", "after lunch"]).exits(0);
    project.runner(&["reject", &run, "ship"]).exits(2);
    project.runner(&["resume"]).exits(0);
    assert_eq!(project.output("ran"), "work\nlater after lunch\n");
}

#[test]
fn a_rejection_goes_back_to_the_worker_and_so_does_the_answer_to_a_blocked_one() {
    let project = Sandbox::new();
    project.agent(
        r#"case $PROMPT in
  *"Use red"*) echo red >> colour; answer ok red ;;
  *"Use blue"*) echo blue >> colour; answer ok blue ;;
  *) echo draft > colour; answer blocked 'Which colour?' ;;
esac"#,
    );
    project.pipeline(
        "workers: {coder: {access: write}}
phases:
  - id: rounds
    loop: {max: 2, steps: [{id: paint, worker: coder, prompt: 'Paint. {{ round.feedback }}'}, {id: look, gate: hard, reason: Look}]}",
    );
    let ran = project.launch(&[]).exits(3).says("Which colour?");
    let run = ran.field("run");
    project.runner(&["approve", &run, "paint", "--note", "Use blue", "--resume"]).exits(3);
    project.runner(&["reject", &run, "look", "--note", "Use red", "--resume"]).exits(3);
    project.runner(&["approve", &run, "look", "--resume"]).exits(0);
    assert_eq!(project.delivered(&ran, "colour"), "draft\nblue\nred");
}

#[test]
fn a_step_cannot_approve_a_gate() {
    let project = Sandbox::new();
    std::os::unix::fs::symlink(assert_cmd::cargo::cargo_bin!("runner"), project.bin.join("runner")).unwrap();
    project.pipeline(
        r#"phases:
  - id: all
    parallel:
      - {id: ship, gate: hard, reason: Look}
      - {id: cheat, on_failure: continue, run: 'runner approve latest ship || env -u RUNNER_RUN -u RUNNER_STEP runner approve latest ship'}"#,
    );
    assert_eq!(project.launch(&[]).exits(3).step("all/cheat")["status"], "failed");
    project.runner(&["logs", "latest", "all/cheat"]).says("cannot decide for a person");
}

#[test]
fn dead_run() {
    let project = Sandbox::new();
    project.agent(&format!(r#"echo call >> "$OUT/calls"; echo edit >> work.txt; {HANG_ONCE}; await; answer ok done"#));
    project.program("await", "#!/bin/sh\nuntil [ -e \"$OUT/go\" ]; do sleep 0.05; done");
    project.pipeline(
        r#"workers: {coder: {access: write}}
phases: [{id: before, run: 'echo before >> "$OUT/calls"'}, {id: code, worker: coder, prompt: Go.}]"#,
    );
    stop_midway(&project, &[], Signal::KILL);
    assert_eq!(project.runner(&["status", "--json"]).field("status"), "interrupted");
    let mut resumes = [project.spawn(&["resume", "--json"]), project.spawn(&["resume", "--json"])];
    eventually("one resume is refused", || resumes.iter_mut().any(|resume| resume.try_wait().unwrap().is_some()));
    fs::write(project.out.join("go"), "").unwrap();
    let mut ended = resumes.map(|resume| Ran::from(resume.wait_with_output().unwrap()));
    ended.sort_by_key(|ran| ran.code);
    let [proceeded, refused] = ended;
    refused.exits(2).says("already running");
    assert_eq!(project.delivered(&proceeded.exits(0), "work.txt"), "edit\nedit");
    assert_eq!(project.output("calls"), "before\ncall\ncall\n");
}

#[test]
fn lost_work() {
    let project = Sandbox::new();
    project.pipeline(&format!(
        "phases: [{{id: first, run: echo a > committed}}, {{id: second, run: 'echo b > README.md; echo c > untracked; {HANG_ONCE}'}}]"
    ));
    let ran = stop_midway(&project, &[], Signal::INT).exits(130);
    assert_eq!(project.runner(&["cancel", "--json"]).exits(0).field("status"), "cancelled");
    project.runner(&["clean"]).exits(0);
    let rescue = project.git(&["for-each-ref", "--format=%(refname)", "refs/runner"]);
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains(&rescue));
    assert_eq!(
        ["committed", "README.md", "untracked"].map(|file| project.git(&["show", &format!("{rescue}:{file}")])),
        ["a", "b", "c"]
    );
}

#[test]
fn cancel_stops_a_detached_run() {
    let project = Sandbox::new();
    let ran = project.pipeline(&format!("phases: [{{id: slow, run: '{HANG_ONCE}'}}]")).launch(&["--detach"]).exits(0);
    assert_eq!(ran.field("status"), "running");
    eventually("the step has started", || project.output("pid").ends_with('\n'));
    assert_eq!(project.runner(&["cancel", &ran.field("run"), "--json"]).exits(0).field("status"), "cancelled");
    assert!(!is_alive(&project.output("pid")));
    project.runner(&["resume"]).exits(0);
}

#[test]
fn resume_repeats() {
    for (answer, effects) in [("--done", "deploy\nafter\n"), ("--redo", "deploy\ndeploy\nafter\n")] {
        let project = Sandbox::new();
        project.pipeline(&format!(
            r#"phases:
  - {{id: deploy, grant: staging, run: 'echo deploy >> "$OUT/ran"; {HANG_ONCE}'}}
  - {{id: after, run: 'echo after >> "$OUT/ran"'}}"#
        ));
        stop_midway(&project, &["--allow", "staging"], Signal::KILL);
        for _ in 0..2 {
            assert_eq!(project.runner(&["resume", "--json"]).exits(3).step("deploy")["status"], "indeterminate");
        }
        project.runner(&["resume", "--done", "after"]).exits(2);
        project.runner(&["resume", answer, "deploy"]).exits(0);
        project.runner(&["resume"]).exits(0);
        assert_eq!(project.output("ran"), effects);
    }
}

const GUARDED: &str = r#"phases:
  - id: build
    loop:
      max: 2
      steps:
        - {id: code, run: 'echo code >> "$OUT/ran"; echo good > code.txt'}
        - {id: test, check: 'echo test >> "$OUT/ran"; grep -q good code.txt', covers: [code.txt]}
  - {id: ship, gate: hard, reason: Look, covers: ["*.txt"]}
  - {id: last, run: 'echo last >> "$OUT/ran"; touch last'}"#;

#[test]
fn resume_skips() {
    let project = Sandbox::new();
    let ran = project.pipeline(GUARDED).launch(&[]).exits(3);
    let (run, branch) = (ran.field("run"), ran.field("branch"));
    project.runner(&["approve", &run, "ship"]).exits(0);
    commit_on(&project, &branch, "other.txt", "uncovered by the check\n");
    project.runner(&["resume"]).exits(3).says("changed since it was approved");
    assert_eq!(project.output("ran"), "code\ntest\n");

    commit_on(&project, &branch, "code.txt", "broken\n");
    project.runner(&["resume"]).exits(3);
    assert_eq!(project.output("ran"), "code\ntest\ntest\ncode\ntest\n");
    project.runner(&["approve", &run, "ship", "--resume"]).exits(0);
    assert_eq!(project.delivered(&ran, "code.txt"), "good");

    fs::remove_file(project.out.join("ran")).unwrap();
    project.launch(&[]).exits(3);
    assert_eq!(project.output("ran"), "code\ntest\n", "a fresh run inherits nothing");
}

#[test]
fn a_later_step_that_breaks_checked_content_fails_the_run_before_anything_is_pushed() {
    let project = Sandbox::new();
    project.git(&["init", "--quiet", "--bare", "../remote.git"]);
    project.git(&["remote", "add", "origin", "../remote.git"]);
    project.pipeline(
        "phases: [{id: test, check: test ! -e bad}, {id: spoil, run: touch bad}, {id: share, publish: {push: {}}}]",
    );
    assert_eq!(project.launch(&["--allow", "push"]).exits(1).step("test")["status"], "failed");
    assert_eq!(project.git(&["ls-remote", "origin"]), "");
}

#[test]
fn expired_checks_and_those_whose_artifacts_vanished_run_again() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - {id: health, check: 'echo health >> "$OUT/ran"', expires: 0s}
  - {id: smoke, check: 'echo smoke >> "$OUT/ran"; echo fine > smoke.log', artifacts: [smoke.log]}
  - {id: ship, gate: hard, reason: Look}"#,
    );
    let report = project.launch(&[]).exits(3).field("report");
    project.runner(&["resume"]).exits(3);
    fs::remove_dir_all(std::path::Path::new(&report).with_file_name("steps")).unwrap();
    project.runner(&["resume"]).exits(3);
    assert_eq!(project.output("ran"), "health\nsmoke\nhealth\nhealth\nsmoke\n");
}

#[test]
fn rewritten_history_is_refused_and_a_checked_out_branch_is_not_moved() {
    let project = Sandbox::new();
    let ran = project.pipeline(GUARDED).launch(&[]).exits(3);
    let (run, branch) = (ran.field("run"), ran.field("branch"));
    let head = project.git(&["rev-parse", &branch]);
    project.git(&["branch", "--force", &branch, "main"]);
    project.runner(&["resume"]).exits(2).says("rewritten");
    project.git(&["branch", "--force", &branch, &head]);
    project.git(&["switch", "--quiet", &branch]);
    project.runner(&["approve", &run, "ship", "--resume"]).exits(3).says("checked out");
    assert_eq!(project.git(&["rev-parse", "HEAD"]), head);
    project.git(&["switch", "--quiet", "main"]);
    project.runner(&["resume"]).exits(0);
}

#[test]
fn a_run_keeps_its_frozen_plan_until_it_is_planned_again() {
    let project = Sandbox::new();
    let pipeline = |second: &str| {
        format!(
            r#"phases:
  - {{id: one, run: 'echo one >> "$OUT/ran"'}}
  - {{id: two, run: 'echo {second} >> "$OUT/ran"'}}
  - {{id: three, run: 'echo three >> "$OUT/ran"'}}"#
        )
    };
    project.pipeline(&pipeline("two")).launch(&["--until", "nope"]).exits(2);
    project.launch(&["--until", "one"]).exits(3);
    project.pipeline(&pipeline("changed")).runner(&["resume", "--until", "two"]).exits(3);
    project.runner(&["resume", "--replan"]).exits(0);
    assert_eq!(project.output("ran"), "one\ntwo\nchanged\nthree\n");
}

#[test]
fn a_failure_is_kept_until_it_is_redone_but_an_error_is_tried_again() {
    let project = Sandbox::new();
    project.pipeline(r#"phases: [{id: tool, run: mended-tool}, {id: test, check: 'test -e "$OUT/fine"'}]"#);
    assert_eq!(project.launch(&[]).exits(1).step("tool")["status"], "error");
    project.program("mended-tool", "#!/bin/sh\n");
    assert_eq!(project.runner(&["resume", "--json"]).exits(1).step("tool")["status"], "ok");
    fs::write(project.out.join("fine"), "").unwrap();
    project.runner(&["resume"]).exits(1);
    project.runner(&["resume", "--redo", "test"]).exits(0);
}

#[test]
fn a_missing_grant_or_secret_parks_a_step_that_waits_and_otherwise_stops_the_launch() {
    let mut project = Sandbox::new();
    project.pipeline("secrets: [TOKEN]\nphases: [{id: deploy, run: 'test -n \"$TOKEN\"', secrets: [TOKEN]}]");
    project.launch(&[]).exits(2).says("TOKEN");
    project.pipeline("secrets: [TOKEN]\nphases: [{id: deploy, run: 'test -n \"$TOKEN\"', secrets: [TOKEN], grant: staging, on_withheld: wait}]");
    let ran = project.launch(&[]).exits(3);
    assert_eq!(ran.json()["gates"][0]["next"], format!("runner resume {} --allow staging", ran.field("run")));
    project.runner(&["resume", "--allow", "staging"]).exits(3).says("TOKEN");
    project.env.push(("TOKEN".to_owned(), "dummy-token".to_owned()));
    project.runner(&["resume"]).exits(0);
}

#[test]
fn a_spent_budget_parks_the_run_over_resumes_until_it_is_raised() {
    let project = Sandbox::new();
    project.agent("echo x >> work; answer ok done").pipeline(
        "budget: {agent_calls: 1}
workers: {coder: {access: write}}
phases: [{id: one, worker: coder, prompt: Go.}, {id: two, worker: coder, prompt: Go on.}]",
    );
    let ran = project.launch(&[]).exits(3).says("--budget agent_calls=2");
    project.runner(&["resume"]).exits(3);
    project.runner(&["resume", "--budget", "agent_calls=2"]).exits(0);
    assert_eq!(project.delivered(&ran, "work"), "x\nx");

    project.pipeline(&format!("budget: {{time: 2s}}\nphases: [{{id: slow, run: 'echo x >> work; {HANG_ONCE}'}}]"));
    let ran = project.launch(&[]).exits(3).says("time budget");
    fs::write(project.out.join("pid"), "").unwrap();
    project.runner(&["resume", "--budget", "time=1h"]).exits(0);
    assert!(project.delivered(&ran, "work").ends_with('x'));
}

#[test]
fn disk_full_torn_state() {
    let project = Sandbox::new();
    let steps: Vec<_> =
        (0..40).map(|n| json!({"id": format!("s{n}"), "run": format!("echo {n} >> \"$OUT/ran\"")})).collect();
    project.pipeline(&format!("workspace: here\nphases: {}", json!(steps)));
    // A limit on file size stands in for a full disk: the plan fits under it, and the journal outgrows it.
    let mut limited = project.command(project.bin.join("sh"));
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 24; exec \"$0\" launch test --yes"])
        .arg(assert_cmd::cargo::cargo_bin!("runner"));
    Ran::from(limited.output().unwrap()).exits(1).says("Nothing more was started");
    let started = project.output("ran").lines().count();
    assert!((1..40).contains(&started), "{started} steps ran");

    let journal = std::path::Path::new(&project.runner(&["resume", "--json"]).exits(0).field("report"))
        .with_file_name("journal.jsonl");
    assert!(
        (40..=41).contains(&project.output("ran").lines().count()),
        "only a step whose outcome was lost runs twice"
    );
    let mut lines: Vec<_> = fs::read_to_string(&journal).unwrap().lines().map(|line| format!("{line}\n")).collect();
    lines[3] = "damage\n".to_owned();
    fs::write(&journal, lines.concat()).unwrap();
    project.runner(&["resume"]).exits(1).says("damaged at line 4");
}

#[test]
fn a_run_under_nohup_outlives_a_hang_up() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases: [{id: slow, run: 'touch "$OUT/began"; until [ -e "$OUT/go" ]; do sleep 0.05; done; sleep 0.2'}]"#,
    );
    let mut nohup = project.command(which::which("nohup").unwrap());
    nohup.arg(assert_cmd::cargo::cargo_bin!("runner")).args(["launch", "test", "--yes"]);
    let running = nohup.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the step has started", || project.out.join("began").exists());
    kill_process(Pid::from_child(&running), Signal::HUP).unwrap();
    fs::write(project.out.join("go"), "").unwrap();
    Ran::from(running.wait_with_output().unwrap()).exits(0);
}

#[test]
fn a_branch_that_moved_behind_the_runs_back_is_not_delivered() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - {id: work, run: touch work}
  - {id: test, check: test -f work}
  - {id: meddle, run: 'git -C "$OUT/../repo" branch --force "$BRANCH" main', env: {BRANCH: "{{ run.branch }}"}}"#,
    );
    assert_eq!(project.launch(&[]).exits(1).says("was moved").json()["verified"], false);
}

#[test]
fn a_check_after_a_redone_step_runs_again_before_anything_after_it() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - {id: work, run: 'test -e "$OUT/bad" && echo bad > file || echo good > file'}
  - {id: test, check: grep good file}
  - {id: ship, gate: hard}"#,
    );
    project.launch(&[]).exits(3);
    let redo = || project.runner(&["resume", "--redo", "work", "--json"]);
    fs::write(project.out.join("bad"), "").unwrap();
    assert_eq!(redo().exits(1).step("test")["status"], "failed");
    fs::remove_file(project.out.join("bad")).unwrap();
    assert_eq!(redo().exits(3).step("test")["status"], "ok");
}

#[test]
fn a_reverted_step_starts_over_when_any_part_of_it_is_done_again() {
    let pipeline = |last: &str| {
        format!(
            "phases:
  - {{id: try, on_failure: revert, steps: [{{id: work, run: echo made > file}}, {{id: last, {last}}}]}}
  - {{id: other, run: touch other}}"
        )
    };
    let waits = r#"check: 'test -e "$OUT/ready"'"#;
    for (before, after, flags) in [
        (waits, waits, &["--redo", "try/last"][..]),
        (waits, "check: grep made file", &["--replan"]),
        ("assert: 1 == 2", "assert: 1 == 1", &["--replan"]),
    ] {
        let project = Sandbox::new();
        project.pipeline(&pipeline(before)).launch(&[]).exits(0);
        assert_eq!(project.runner(&["resume", "--json"]).exits(0).step("try")["status"], "failed");
        fs::write(project.out.join("ready"), "").unwrap();
        let ran = project.pipeline(&pipeline(after)).runner(&[&["resume", "--json"], flags].concat()).exits(0);
        assert_eq!(project.delivered(&ran, "file"), "made", "{after}");
    }
}

#[test]
fn what_a_recheck_prints_pays_no_agent_again() {
    let project = Sandbox::new();
    project.agent(r#"echo more >> README.md; echo >> "$OUT/calls"; answer ok done"#).pipeline(
        r#"workers: {coder: {access: write}}
phases:
  - {id: measure, check: wc -l README.md}
  - {id: improve, worker: coder, prompt: "It has {{ steps.measure.stdout }}"}"#,
    );
    assert_eq!(project.launch(&[]).exits(0).json()["verified"], true);
    project.runner(&["resume"]).exits(0);
    assert_eq!(project.output("calls"), "\n");
}

#[test]
fn a_redone_step_makes_a_later_check_due_also_past_a_stop_and_in_the_current_folder() {
    for workspace in ["worktree", "here"] {
        let project = Sandbox::new();
        project.agent(r#"test -e "$OUT/bad" && echo bad > file || echo good > file; answer ok done"#).pipeline(
            &format!(
                r#"workspace: {workspace}
workers: {{coder: {{access: write}}}}
phases:
  - {{id: work, worker: coder, prompt: Go.}}
  - {{id: look, gate: hard}}
  - {{id: test, check: grep good file}}
  - {{id: deploy, run: 'cp file "$OUT/deployed"', grant: deploy, on_withheld: wait}}"#
            ),
        );
        project.launch(&[]).exits(3);
        project.runner(&["approve", "latest", "look", "--resume"]).exits(3);
        fs::write(project.out.join("bad"), "").unwrap();
        project.runner(&["resume", "--redo", "work", "--redo", "look", "--allow", "deploy"]).exits(3);
        project.runner(&["approve", "latest", "look", "--resume"]).exits(1);
        assert_eq!(project.output("deployed"), "", "{workspace}");
    }
}

#[test]
fn the_report_passed_through_a_use_repeats_no_step() {
    let project = Sandbox::new();
    let part = r#"{version: 1, name: tell, inputs: {text: {}}, phases: [{id: tell, run: 'wc -c >> "$OUT/told"', stdin: "{{ inputs.text }}"}]}"#;
    project.write(".runner/tell.yaml", part);
    project.pipeline(r#"phases: [{id: a, use: tell.yaml, with: {text: "{{ run.report }}"}}, {id: b, run: touch b}]"#);
    project.launch(&[]).exits(0);
    project.runner(&["resume"]).exits(0);
    assert!(project.output("told").trim().parse::<usize>().unwrap() > 0);
}
