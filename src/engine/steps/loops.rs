//! Loops: rounds of steps, each told why the last one failed.

use std::rc::Rc;
use std::sync::Arc;

use minijinja::Value;

use super::compound::Body;
use super::until;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{EarlierRounds, VisitedStep, feedback};
use crate::engine::flow::Flow;
use crate::engine::interpreter;
use crate::engine::requests::acceptance;
use crate::ids::Status;
use crate::job::Answer;
use crate::journal::Event;
use crate::pipeline::compiled::Loop;
use crate::pipeline::template_fields::{Field as _, PastRoundField, RoundField};
use crate::template::value;

/// How many rounds in a row must fail alike before a loop gives up early.
const ALIKE: usize = 3;

pub async fn run(scope: &Scope<'_>, rounds: &Loop) -> Flow<Body> {
    let max = rounds.max.resolve(&scope.context)?.get();
    // Work that passed and was then rebased gets rounds to mend what that broke. Until then, accepted work gets none.
    let (latest, rebased_in) = scope.state(|state| Some((state.round, state.round_before_rebase))).unwrap_or_default();
    let last_round = match rebased_in {
        0 if latest > 0 && acceptance::covers(scope) => latest,
        0 => max,
        _ => rebased_in + (max - 1).max(1),
    };
    let (mut history, mut children, mut traces) = (Vec::<Value>::new(), Vec::new(), Vec::new());
    let (mut told, mut failed_rounds) = (String::new(), scope.rounds.failed);
    let (mut number, mut frames) = (0, Vec::new());
    let (mut body, last) = loop {
        number += 1;
        if scope.state(|state| Some(state.round)).unwrap_or_default() < number {
            scope.record(Event::Round { path: scope.path.clone(), number, feedback: told.clone() });
        }
        let earlier_rounds = Some(Rc::new(EarlierRounds { now: scope.path.indexed(number), frames: frames.clone() }));
        let mut round = in_round(scope, number, number, max.max(number), &told, &history);
        (round.rounds.failed, round.rounds.earlier) = (failed_rounds, earlier_rounds);
        round.rounds.repeatable.take_if(|_| number == last_round || number == rebased_in);
        frames.push(Arc::clone(&round.frame));
        let walked = interpreter::sequence(&round, &rounds.steps).await;
        let mut body = walked.inspect_err(|_| scope.frame.absorb(&round.frame))?;
        failed_rounds += u32::from(body.result.status == Status::Failed);
        if let Some(until) = rounds.until.as_ref().filter(|_| body.result.status.passed())
            && let Some(failure) = until::failure(&round, until)?
        {
            body.result = failure;
        }
        told = feedback(&body.result);
        history.push(PastRoundField::record(|field| match field {
            PastRoundField::Number => value(&number),
            PastRoundField::Status => value(&body.result.status),
            PastRoundField::Feedback => value(&told),
            PastRoundField::Steps => round.frame.own_steps(),
        }));
        traces.push(Trace::of(&body));
        children.append(&mut body.inside.children);
        if body.result.status != Status::Failed || number >= last_round || is_stuck(&traces) {
            break (body, round);
        }
    };
    scope.frame.absorb(&last.frame);
    let took = if number == 1 { "1 round".to_owned() } else { format!("{number} rounds") };
    if body.result.status == Status::Failed {
        let why = if number < last_round {
            format!("{took} failed alike and changed nothing")
        } else {
            format!("{took} ran out")
        };
        body.result.summary = format!("{why}; {}", body.result.summary);
        if !rounds.exhausted.is_empty() {
            let earlier_rounds = Some(Rc::new(EarlierRounds { now: scope.path.indexed("exhausted"), frames }));
            let mut after = in_round(scope, "exhausted", number, max, &told, &history);
            (after.rounds.failed, after.rounds.earlier) = (failed_rounds, earlier_rounds);
            let walked = interpreter::sequence(&after, &rounds.exhausted).await;
            scope.frame.absorb(&after.frame);
            let mut ending = walked?;
            children.append(&mut ending.inside.children);
            body.inside.shortfall = ending.inside.shortfall;
            match ending.result.status {
                Status::Ok | Status::Warning => body.result.status = Status::Warning,
                Status::Withheld => {}
                _ => body = body.ended_by(&why, &ending.result),
            }
        }
    } else if body.result.status.passed() {
        body.result.summary = format!("passed in {took}");
    }
    (body.result.rounds, body.inside.rounds, body.inside.children) = (Some(number), history, children);
    Ok(body)
}

fn in_round<'e>(
    scope: &Scope<'e>,
    index: impl std::fmt::Display,
    number: u32,
    max: u32,
    told: &str,
    history: &[Value],
) -> Scope<'e> {
    let fields = RoundField::record(|field| match field {
        RoundField::Number => value(&number),
        RoundField::Max => value(&max),
        RoundField::Feedback => told.into(),
        RoundField::History => history.to_vec().into(),
    });
    // A failure in a round leads to the next one, whatever lies around the loop.
    let path = scope.path.indexed(index);
    let mut round = scope.nested();
    round.commits.continues_on_failure = false;
    round.rounds.repeatable = (number < max).then(|| path.clone());
    round.at(path, scope.kind).with_variable("round", fields)
}

/// What a round did, as far as that tells whether another could go differently.
#[derive(Default)]
struct Trace {
    /// Where it ended, which models it asked, and what its steps gave.
    course: Vec<String>,
    asked_an_agent: bool,
    /// It changed a file or heard from a person.
    moved: bool,
}

impl Trace {
    fn of(body: &Body) -> Self {
        let mut trace = Self::default();
        body.inside.children.iter().for_each(|step| trace.add(step));
        trace
    }

    fn add(&mut self, step: &VisitedStep) {
        let result = &step.result;
        self.course.push(format!("{} {} {} {:?}", step.path.id(), result.status, result.outputs, result.tests));
        for receipt in
            step.receipts.iter().filter(|receipt| !matches!(receipt.answer, Answer::Fault { .. } | Answer::None))
        {
            self.asked_an_agent = true;
            self.course.push(format!("{} {:?}", receipt.model, receipt.effort));
        }
        self.moved |=
            !result.changed_files.is_empty() && !result.reverted || result.note.is_some() || result.choice.is_some();
        step.inside.children.iter().for_each(|child| self.add(child));
    }
}

/// Whether the loop only pays for the same failure again. A loop with no agent in it may be waiting for something.
fn is_stuck(traces: &[Trace]) -> bool {
    traces.last_chunk::<ALIKE>().is_some_and(|[first, later @ ..]| {
        first.asked_an_agent && later.iter().all(|trace| !trace.moved && trace.course == first.course)
    })
}
