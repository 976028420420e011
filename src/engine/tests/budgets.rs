//! A budget parks the run when it is used up, and counts over resumes.

use super::{Scripted, TestRun};
use crate::ids::RunStatus;
use crate::job::{Action, Usage};
use crate::journal::{AskKind, Caps};

const THREE_CALLS: &str = "phases:
  - {id: a, worker: reader, prompt: One}
  - {id: b, worker: reader, prompt: Two}
  - {id: c, worker: reader, prompt: Three}";

fn costing(usd: f64) -> Scripted {
    let usage = Usage { input_tokens: Some(400), output_tokens: Some(100), usd: Some(usd) };
    Scripted { usage, ..Scripted::passes() }
}

#[test]
fn each_cap_parks_the_run_until_it_is_raised_and_no_call_is_repeated() {
    type Raise = fn(&mut Caps);
    let raises: [(&str, Raise); 3] = [
        ("agent_calls: 2", |caps| caps.agent_calls = 3),
        ("usd: 2", |caps| caps.usd = Some(2.5)),
        ("tokens: 1000", |caps| caps.tokens = Some(1001)),
    ];
    for (cap, raise) in raises {
        let mut run = TestRun::new(&format!("budget: {{{cap}}}\n{THREE_CALLS}"), |_, _| costing(1.0));
        assert_eq!(run.launch(), RunStatus::Waiting, "{cap}");
        assert_eq!(run.asks("c"), Some(AskKind::Budget), "{cap}");
        assert_eq!(run.resume(), RunStatus::Waiting, "{cap}");
        assert_eq!(run.log.started(), ["a", "b"], "{cap}");
        assert_eq!(run.resume_with_caps(raise), RunStatus::Succeeded, "{cap}");
        assert_eq!(run.log.started(), ["a", "b", "c"], "{cap}");
    }
}

#[test]
fn calls_that_could_start_together_do_not_pass_the_cap_together() {
    let pipeline = "budget: {agent_calls: 3}
concurrency: 8
phases: [{id: each, for_each: {items: range(8), steps: [{id: ask, worker: reader, prompt: Go}]}}]";
    let mut run = TestRun::new(pipeline, |_, _| Scripted::passes());
    assert_eq!(run.launch(), RunStatus::Waiting);
    assert_eq!(run.log.started().len(), 3);
}

#[test]
fn a_call_that_passes_the_cap_while_it_runs_is_stopped_and_keeps_its_edits() {
    let pipeline = "budget: {usd: 1}\nphases: [{id: code, worker: coder, prompt: Go}]";
    let mut run = TestRun::new(pipeline, |_, earlier| match earlier {
        0 => Scripted { runs_until_cancelled: true, edit: Some(("half.txt", "half".to_owned())), ..costing(1.5) },
        _ => Scripted::passes(),
    });
    assert_eq!(run.launch(), RunStatus::Waiting);
    assert_eq!((run.asks("code"), run.state.usage().usd), (Some(AskKind::Budget), Some(1.5)));
    let edits = run.step("code").edits.clone().unwrap();
    assert_eq!(run.store.objects().file(&edits, "half.txt").unwrap().unwrap(), b"half");
    assert_eq!(run.resume_with_caps(|caps| caps.usd = Some(5.0)), RunStatus::Succeeded);
}

#[test]
fn each_call_is_told_what_is_left() {
    let mut run = TestRun::new(&format!("budget: {{usd: 10}}\n{THREE_CALLS}"), |job, _| {
        let Action::Agent(call) = &job.action else { panic!("only agents run here") };
        costing(call.max_usd.unwrap() / 2.0)
    });
    assert_eq!(run.launch(), RunStatus::Succeeded);
    assert_eq!(run.state.usage().usd, Some(5.0 + 2.5 + 1.25));
}

#[test]
fn a_spent_budget_holds_up_agents_but_not_commands() {
    let pipeline = "budget: {usd: 1}\nphases: [{id: ask, worker: reader, prompt: Go}, {id: test, check: x}]";
    let mut run = TestRun::new(pipeline, |_, _| costing(3.0));
    assert_eq!(run.launch(), RunStatus::Succeeded);
    assert_eq!(run.log.started(), ["ask", "test"]);
}
