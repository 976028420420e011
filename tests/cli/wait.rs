//! `wait` steps.

use std::fs;

use crate::support::{Ran, Sandbox, eventually};

fn journal(sandbox: &Sandbox) -> String {
    let files = walkdir::WalkDir::new(sandbox.home.join("state")).into_iter().flatten();
    let journal = files.map(walkdir::DirEntry::into_path).find(|file| file.ends_with("journal.jsonl"));
    journal.map(|file| fs::read_to_string(file).unwrap()).unwrap_or_default()
}

#[test]
fn polls_leave_nothing_in_the_journal_and_hold_no_permit() {
    let records = |polls: usize| {
        let sandbox = Sandbox::new();
        sandbox.pipeline(&format!(
            r#"concurrency: 1
phases:
  - id: both
    parallel:
      - {{id: poll, wait: {{until: 'test -e "$OUT/ready"; echo >> "$OUT/polls"; test $(wc -l < "$OUT/polls") = {polls}', every: 10ms}}}}
      - {{id: work, check: 'touch "$OUT/ready"'}}"#
        ));
        sandbox.launch(&[]).exits(0);
        assert_eq!(sandbox.output("polls").lines().count(), polls);
        journal(&sandbox).lines().count()
    };
    assert_eq!(records(2), records(20));
}

#[test]
fn a_wait_keeps_its_end_over_a_kill_shows_in_status_and_can_be_cancelled() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: night, wait: {for: 8h}}]");
    let ends = || -> Vec<String> {
        journal(&sandbox)
            .split("\"waits_until\":")
            .skip(1)
            .map(|rest| rest.split('"').nth(1).unwrap().to_owned())
            .collect()
    };
    let mut first = sandbox.spawn(&["launch", "test", "--yes"]);
    eventually("the wait begins", || ends().len() == 1);
    sandbox.runner(&["status"]).says("night, at most until");
    first.kill().unwrap();
    first.wait().unwrap();

    let second = sandbox.spawn(&["resume", "--json"]);
    eventually("the wait goes on", || ends().len() == 2);
    assert_eq!(ends()[0], ends()[1]);
    sandbox.runner(&["cancel"]);
    assert_eq!(Ran::from(second.wait_with_output().unwrap()).field("status"), "cancelled");
}

#[test]
fn a_poll_fails_at_its_timeout_with_its_last_output_and_a_redo_waits_anew() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"phases: [{id: poll, timeout: 2s, wait: {every: 100ms, until: 'echo not yet; echo >> "$OUT/polls"; test -e "$OUT/up" -a $(wc -l < "$OUT/polls") -gt 1'}}]"#,
    );
    sandbox.launch(&[]).exits(1).says("the wait timed out").says("not yet");
    fs::rename(sandbox.out.join("polls"), sandbox.out.join("up")).unwrap();
    sandbox.runner(&["resume", "--redo", "poll"]).exits(0);
}

#[test]
fn a_program_that_is_missing_is_not_waited_for() {
    let sandbox = Sandbox::new();
    let ran = sandbox.pipeline("phases: [{id: poll, wait: {until: no-such-program}}]").launch(&[]);
    assert_eq!(ran.step("poll")["status"], "error");
}

#[test]
fn keys_that_have_no_effect_on_a_wait_are_refused() {
    for (step, message) in [
        ("wait: {}", "needs `for`, `until` or `pull_request`"),
        ("wait: {for: 1s, until: 'true'}", "`until` has no effect"),
        ("wait: {for: 1s, every: 1s}", "`every` has no effect"),
        ("wait: {for: 1s}, timeout: 1s", "`timeout` has no effect"),
        ("wait: {until: 'true', ci_within: 1s}", "`ci_within` has no effect"),
        ("wait: {pull_request: '1'}, env: {A: b}", "`env` has no effect"),
        ("wait: {until: 'test {{ run.id }}'}", "{{"),
    ] {
        Sandbox::new().pipeline(&format!("phases: [{{id: a, {step}}}]")).runner(&["validate"]).exits(2).says(message);
    }
}

#[test]
fn a_poll_gets_no_more_time_than_the_whole_wait() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: poll, wait: {until: sleep 50}, timeout: 1s}]");
    sandbox.launch(&[]).exits(1).says("the wait timed out");
}
