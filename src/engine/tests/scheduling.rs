//! What starts when, and what a failure or a missing grant holds up.

use super::{Scripted, TestRun};
use crate::ids::RunStatus;
use crate::ids::Status::{Failed, Ok, Skipped, Withheld};

#[test]
fn a_parallel_step_starts_when_its_own_needs_pass_and_a_failure_skips_only_dependants() {
    let pipeline = "phases:
  - id: all
    parallel:
      - {id: slow, check: x}
      - {id: quick, check: x}
      - {id: late, needs: [quick], check: x}
      - {id: bad, check: x}
      - {id: behind, needs: [bad, quick], check: x}";
    let mut run = TestRun::new(pipeline, |job, _| match job.step.id() {
        "slow" => Scripted::after(&["end all/late"]),
        "bad" => Scripted::fails(),
        _ => Scripted::passes(),
    });
    assert_eq!(run.launch(), RunStatus::Failed);
    assert_eq!(run.statuses(["all/slow", "all/late", "all/bad", "all/behind"]), [Ok, Ok, Failed, Skipped]);
    assert!(run.log.is_in_order("end all/quick", "start all/late"));
}

#[test]
fn items_with_overlapping_paths_never_run_together() {
    let pipeline = r#"vars: {files: {a: src, b: src/a.rs, c: "src/*.rs", d: docs}}
phases:
  - id: each
    for_each: {items: vars.files | list, conflicts: "vars.files[item]", steps: [{id: work, check: x}]}"#;
    let mut run = TestRun::new(pipeline, |job, _| match job.step.as_str() {
        "each[d]/work" => Scripted::after(&["end each[a]/work", "end each[b]/work", "end each[c]/work"]),
        _ => Scripted::after(&["start each[d]/work"]),
    });
    assert_eq!(run.launch(), RunStatus::Succeeded);
    assert_eq!(run.log.most_at_once(), 2, "one of the three at a time, beside the fourth");
}

#[test]
fn the_lower_of_the_runs_and_the_lists_concurrency_holds() {
    for (of_run, of_list) in [(2, 5), (5, 2)] {
        let pipeline = format!(
            "concurrency: {of_run}
phases: [{{id: each, for_each: {{items: range(6), concurrency: {of_list}, steps: [{{id: work, check: x}}]}}}}]"
        );
        let mut run = TestRun::new(&pipeline, |job, _| match job.step.as_str() {
            "each[0]/work" => Scripted::after(&["end each[5]/work"]),
            _ => Scripted::after(&["start each[0]/work"]),
        });
        assert_eq!(run.launch(), RunStatus::Succeeded);
        assert_eq!((run.log.started().len(), run.log.most_at_once()), (6, 2));
    }
}

#[test]
fn steps_that_write_take_turns_in_one_workspace() {
    let pipeline =
        "phases: [{id: all, parallel: [{id: a, run: x}, {id: b, worker: coder, prompt: Go}, {id: c, run: x}]}]";
    let mut run = TestRun::new(pipeline, |_, _| Scripted::passes());
    assert_eq!(run.launch(), RunStatus::Succeeded);
    assert_eq!((run.log.started().len(), run.log.most_at_once()), (3, 1));
}

#[test]
fn a_failed_item_holds_up_only_the_items_that_need_it() {
    for (partial, status, reaches_last) in [(false, RunStatus::Failed, false), (true, RunStatus::Partial, true)] {
        let pipeline = format!(
            "vars: {{needs: {{a: [], b: [a], c: []}}}}
phases:
  - id: each
    for_each: {{items: vars.needs | list, needs: 'vars.needs[item]', partial: {partial}, steps: [{{id: work, check: x}}]}}
  - {{id: last, run: x}}"
        );
        let mut run = TestRun::new(&pipeline, |job, _| match job.step.as_str() {
            "each[a]/work" => Scripted::fails(),
            _ => Scripted::passes(),
        });
        assert_eq!(run.launch(), status);
        assert_eq!(run.statuses(["each[a]", "each[b]", "each[c]"]), [Failed, Skipped, Ok]);
        assert_eq!(run.log.started().contains(&"last".to_owned()), reaches_last);
    }
}

#[test]
fn on_failure_decides_what_runs_after_a_failure() {
    for (on_failure, status, started) in [
        ("fail", RunStatus::Failed, ["tries[1]/bad", "tries[2]/bad"].as_slice()),
        ("stop", RunStatus::Failed, &["tries[1]/bad"]),
        ("continue", RunStatus::Succeeded, &["tries[1]/bad", "tries[1]/next"]),
        ("revert", RunStatus::Succeeded, &["tries[1]/bad", "tries[1]/next"]),
    ] {
        let steps = format!("[{{id: bad, run: x, on_failure: {on_failure}}}, {{id: next, run: x}}]");
        let pipeline = format!("phases: [{{id: tries, loop: {{max: 2, steps: {steps}}}}}]");
        let mut run =
            TestRun::new(
                &pipeline,
                |job, _| if job.step.id() == "bad" { Scripted::fails() } else { Scripted::passes() },
            );
        assert_eq!(run.launch(), status, "{on_failure}");
        assert_eq!(run.log.started(), started, "{on_failure}");
    }
}

#[test]
fn a_withheld_step_skips_the_rest_of_its_own_sequence_until_it_is_granted() {
    let pipeline = "phases:
  - {id: ship, steps: [{id: deploy, grant: staging, run: x}, {id: smoke, check: x}]}
  - {id: share, publish: {push: {}}}
  - {id: last, run: x}";
    let mut run =
        TestRun::new(pipeline, |job, _| if job.step.id() == "smoke" { Scripted::fails() } else { Scripted::passes() });
    assert_eq!(run.launch(), RunStatus::Succeeded);
    assert_eq!(run.statuses(["ship/deploy", "ship/smoke", "share", "last"]), [Withheld, Skipped, Withheld, Ok]);
    assert_eq!(run.log.started(), ["last"]);
    assert_eq!(run.resume_with(|request| request.grants.extend(["staging".to_owned()])), RunStatus::Failed);
    assert_eq!(run.log.started(), ["last", "ship/deploy", "ship/smoke"]);
}

#[test]
fn a_workers_name_may_end_in_a_line_break() {
    let pipeline = "vars: {who: reader}\nphases:\n  - id: ask\n    prompt: Go\n    worker: |\n      {{ vars.who }}\n";
    assert_eq!(TestRun::new(pipeline, |_, _| Scripted::passes()).launch(), RunStatus::Succeeded);
}

#[test]
fn with_overlap_an_item_starts_as_it_comes_out_of_the_step_before_and_sees_its_results() {
    let pipeline = r#"phases:
  - id: first
    for_each: {items: "['a', 'b', 'c']", partial: true, steps: [{id: size, check: x}]}
  - id: second
    for_each:
      items: steps.first.items
      overlap: true
      key: item.key
      conflicts: "['shared'] if item.steps.size.status == 'ok' else []"
      steps: [{id: sized, assert: item.steps.size.status == 'ok'}, {id: work, check: x}]"#;
    let mut run = TestRun::new(pipeline, |job, _| match job.step.as_str() {
        "first[c]/size" => Scripted::after(&["end second[a]/work", "end second[b]/work"]),
        "second[a]/work" => Scripted::after(&["end first[b]/size"]),
        _ => Scripted::passes(),
    });
    assert_eq!(run.launch(), RunStatus::Succeeded);
    assert!(run.log.is_in_order("end second[a]/work", "start second[b]/work"), "they share a file");
    assert!(run.log.is_in_order("end first[c]/size", "start second[c]/work"));
}
