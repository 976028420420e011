//! What is tried again, how often, and what never is.

use super::{Scripted, TestRun};
use crate::ids::{RunStatus, Status};
use crate::job::{Answer, Ending, Fault};
use crate::journal::AskKind;

const ONE_CALL: &str = "phases: [{id: ask, worker: reader, prompt: Go}]";

fn lost() -> Scripted {
    Scripted::ends(Ending::Lost("the host went away".to_owned()))
}

#[test]
fn a_failing_check_runs_again_as_often_as_reruns_allows() {
    for (failures, status, jobs) in [(0, Status::Ok, 1), (2, Status::Warning, 3), (3, Status::Failed, 3)] {
        let mut run = TestRun::new("phases: [{id: test, reruns: 2, check: x}]", move |_, earlier| {
            if earlier < failures { Scripted::fails() } else { Scripted::passes() }
        });
        run.launch();
        assert_eq!((run.step("test").status, run.log.started().len()), (status, jobs));
    }
}

#[test]
fn a_job_whose_host_is_lost_is_tried_three_times() {
    for pipeline in ["phases: [{id: ask, run: x}]", "phases: [{id: ask, check: x}]", ONE_CALL] {
        for (losses, status) in [(2, Status::Ok), (3, Status::Error)] {
            let mut run =
                TestRun::new(pipeline, move |_, earlier| if earlier < losses { lost() } else { Scripted::passes() });
            run.launch();
            assert_eq!((run.step("ask").status, run.log.started().len()), (status, 3), "{pipeline}");
        }
    }
}

#[test]
fn a_lost_job_that_may_have_had_an_effect_waits_for_a_person() {
    let mut run = TestRun::new("phases: [{id: deploy, run: x, on_interrupt: reconcile}]", |_, _| lost());
    assert_eq!((run.launch(), run.resume()), (RunStatus::Waiting, RunStatus::Waiting));
    assert_eq!((run.asks("deploy"), run.log.started().len()), (Some(AskKind::Reconcile), 1));
}

#[test]
fn an_unreadable_answer_is_asked_for_once_more() {
    for (unfit, status) in [(1, Status::Ok), (2, Status::Failed)] {
        let mut run = TestRun::new(ONE_CALL, move |_, earlier| match earlier < unfit {
            true => Scripted::answers(Answer::Unfit { why: "it is no JSON".to_owned(), text: "Done!".to_owned() }),
            false => Scripted::passes(),
        });
        run.launch();
        assert_eq!((run.step("ask").status, run.log.started().len()), (status, 2));
    }
}

#[test]
fn the_fallback_takes_over_from_an_agent_at_its_usage_limit() {
    let resets_at = Some(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1));
    let mut run = TestRun::new(ONE_CALL, move |_, earlier| match earlier {
        0 => Scripted::answers(Answer::Fault { fault: Fault::Limit { resets_at }, detail: "used up".to_owned() }),
        _ => Scripted::passes(),
    });
    assert_eq!(run.launch(), RunStatus::Succeeded);
    assert_eq!(run.state.calls.iter().map(|call| call.agent.as_str()).collect::<Vec<_>>(), ["first", "second"]);
}

#[test]
fn a_loop_repeats_a_failure_but_not_an_error() {
    for (exit_code, status, jobs) in [(1, Status::Failed, 4), (127, Status::Error, 1)] {
        let pipeline = "phases: [{id: tries, loop: {max: 4, steps: [{id: test, check: x}]}}]";
        let mut run = TestRun::new(pipeline, move |_, _| Scripted::ends(Ending::Exited(exit_code)));
        assert_eq!(run.launch(), RunStatus::Failed);
        assert_eq!((run.step("tries").status, run.log.started().len()), (status, jobs));
    }
}

#[test]
fn a_loop_that_changes_nothing_stops() {
    let pipeline =
        "phases: [{id: build, loop: {max: 50, steps: [{id: code, worker: coder, prompt: Go}, {id: test, check: x}]}}]";
    let mut run = TestRun::new(pipeline, |job, _| match job.step.id() {
        // What the check prints differs in each round, as a timing would.
        "test" => Scripted { stdout: job.step.to_string(), ..Scripted::fails() },
        _ => Scripted::passes(),
    });
    assert_eq!(run.launch(), RunStatus::Failed);
    assert!(run.stop_reason().contains("changed nothing"), "{}", run.stop_reason());
    assert_eq!(run.state.calls.len(), 3);
}

#[test]
fn a_resume_tries_an_error_again_but_keeps_a_failure() {
    for (exit_code, status, jobs) in [(1, RunStatus::Failed, 1), (127, RunStatus::Succeeded, 2)] {
        let mut run = TestRun::new("phases: [{id: make, run: x}]", move |_, earlier| {
            Scripted::ends(Ending::Exited(if earlier == 0 { exit_code } else { 0 }))
        });
        assert_eq!((run.launch(), run.resume()), (RunStatus::Failed, status));
        assert_eq!(run.log.started().len(), jobs);
    }
}
