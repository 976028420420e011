//! A check runs again when what it covers has changed, and that costs no agent call.

use super::{Scripted, TestRun};
use crate::ids::{RunStatus, StepPath};

#[test]
fn a_check_runs_again_only_if_a_later_step_changes_what_it_covers() {
    for (file, started) in [("src/a.c", ["test", "edit", "test"].as_slice()), ("docs/a.md", &["test", "edit"])] {
        let pipeline = "phases: [{id: test, check: x, covers: [src]}, {id: edit, run: x}]";
        let mut run = TestRun::new(pipeline, move |job, _| match job.step.id() {
            "edit" => Scripted::writes(file, "new"),
            _ => Scripted::passes(),
        });
        assert_eq!((run.launch(), run.resume()), (RunStatus::Succeeded, RunStatus::Succeeded));
        assert_eq!(run.log.started(), started);
        assert!(run.is_verified());
    }
}

#[test]
fn a_check_that_fails_when_it_runs_again_fails_the_run() {
    let pipeline = "phases: [{id: test, check: x}, {id: edit, run: x}]";
    let mut run = TestRun::new(pipeline, |job, earlier| match (job.step.id(), earlier) {
        ("edit", _) => Scripted::writes("a.c", "broken"),
        (_, 0) => Scripted::passes(),
        _ => Scripted::fails(),
    });
    assert_eq!(run.launch(), RunStatus::Failed);
    assert!(!run.is_verified());
}

#[test]
fn a_check_that_prints_something_else_when_it_runs_again_costs_no_call() {
    let pipeline = "phases:
  - {id: measure, check: x}
  - {id: improve, worker: coder, prompt: 'It takes {{ steps.measure.stdout }}'}";
    let mut run = TestRun::new(pipeline, |job, earlier| match job.step.id() {
        "improve" => Scripted::writes("notes.md", earlier),
        _ => Scripted { stdout: format!("{earlier} seconds"), ..Scripted::passes() },
    });
    assert_eq!((run.launch(), run.resume()), (RunStatus::Succeeded, RunStatus::Succeeded));
    assert_eq!(run.log.started().iter().filter(|step| *step == "measure").count(), 2);
    assert_eq!((run.state.calls.len(), run.is_verified()), (1, true));
}

#[test]
fn checks_that_never_settle_end_the_run() {
    let pipeline = "phases:
  - {id: measure, check: x}
  - {id: note, write: {file: notes.md, text: '{{ steps.measure.stdout }}'}}";
    let mut run = TestRun::new(pipeline, |_, earlier| Scripted { stdout: earlier.to_string(), ..Scripted::passes() });
    assert_eq!(run.launch(), RunStatus::Failed);
    assert!(run.stop_reason().contains("never settle"), "{}", run.stop_reason());
}

#[test]
fn a_step_that_is_done_again_makes_the_check_after_it_due_before_the_next_step() {
    let pipeline = "phases: [{id: edit, run: x}, {id: test, check: x}, {id: ship, run: x}]";
    let mut run = TestRun::new(pipeline, |job, earlier| match job.step.id() {
        "edit" => Scripted::writes("a.c", earlier),
        _ => Scripted::passes(),
    });
    assert_eq!(run.launch(), RunStatus::Succeeded);
    let redo = ["edit", "ship"].map(StepPath::new).to_vec();
    assert_eq!(run.resume_with(|request| request.redo = redo), RunStatus::Succeeded);
    assert_eq!(run.log.started(), ["edit", "test", "ship", "edit", "test", "ship"]);
}
