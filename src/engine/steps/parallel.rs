//! `parallel`: steps that run at once, ordered only by their `needs`.

use std::sync::Arc;

use super::compound::{self, Body};
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{Frame, VisitedStep};
use crate::engine::flow::{Flow, Halt};
use crate::engine::interpreter;
use crate::engine::limits::schedule::{self, Task};
use crate::ids::{Status, StepKind};
use crate::order;
use crate::pipeline::compiled::{Parallel, Step};

pub async fn run(scope: &Scope<'_>, parallel: &Parallel) -> Flow<Body> {
    let Parallel { steps, needs } = parallel;
    let squashes = |step: &Step| !scope.workspace.is_here() && compound::squashes(step);
    let take_turns = steps.iter().any(squashes);
    // No other sibling may commit while one that squashes is under way.
    let footprint = |step: &Step| match take_turns && compound::may_commit(scope, step) {
        true if squashes(step) => vec!["**".to_owned()],
        true => vec![format!("{}.step", step.id)],
        false => Vec::new(),
    };
    let task = |(step, needs): (_, &Vec<usize>)| Task {
        needs: needs.clone(),
        footprint: footprint(step).try_into().unwrap_or_default(),
        ..Task::default()
    };
    let tasks: Vec<_> = steps.iter().zip(needs).map(task).collect();
    let ended = Frame::inside(&scope.frame);
    let frames = std::cell::RefCell::new(vec![None::<Arc<Frame>>; steps.len()]);
    let edited = std::cell::Cell::new(scope.schedule.last_edit.get());
    // A command that only waits for a permit gains nothing by being started early, and costs memory.
    let only_commands = steps.iter().all(|step| matches!(step.kind(), StepKind::Run | StepKind::Check));
    let limit = if only_commands { scope.engine.admission.jobs.saturating_mul(2) } else { usize::MAX };
    let results = schedule::run(&tasks, limit, async |place, _| {
        // Where several siblings have a step with one id inside, the one in a sibling that is needed wins.
        let needed = Frame::inside(&ended);
        needs[place].iter().filter_map(|&need| frames.borrow()[need].clone()).for_each(|frame| needed.absorb(&frame));
        let paths = needs[place].iter().map(|&need| scope.path.child(&steps[need].id)).collect();
        let branch = scope.clone().among(steps.len()).in_frame(Frame::inside(&needed));
        let mut branch = branch.apart();
        (branch.schedule.seat, branch.schedule.needs) = (None, paths);
        let walked = interpreter::step(&branch, &steps[place]).await;
        edited.set(edited.get().max(branch.schedule.last_edit.get()));
        ended.absorb(&branch.frame);
        frames.borrow_mut()[place] = Some(Arc::clone(&branch.frame));
        let passed =
            walked.as_ref().is_ok_and(|visited| interpreter::allows_next_step(&branch, &steps[place], visited));
        (walked.map(|visited| (visited, passed)), passed)
    });
    let mut results = results.await;
    scope.schedule.last_edit.set(edited.get());
    frames.take().iter().flatten().for_each(|frame| scope.frame.absorb(frame));
    for place in order::sorted(needs) {
        if results[place].is_none() {
            let behind = needs[place].iter().filter_map(|&need| Some((need, results[need].as_ref()?)));
            let failed = behind.clone().find(|(_, result)| matches!(result, Ok((_, false))));
            let halt = behind.filter_map(|(_, result)| result.as_ref().err().copied()).max().unwrap_or(Halt::Parked);
            let why = failed.map(|(need, _)| format!("it needs `{}`, which did not pass", steps[need].id));
            results[place] = Some(why.map(|why| (interpreter::skip(scope, &steps[place], why), false)).ok_or(halt));
        }
    }
    let results: Vec<Result<(Arc<VisitedStep>, bool), Halt>> = results.into_iter().flatten().collect();
    if let Some(halt) = results.iter().filter_map(|result| result.as_ref().err()).max() {
        return Err((*halt).into());
    }
    let ended: Vec<_> = results.into_iter().flatten().collect();
    let mut body = Body::passed();
    let stoppers = ended.iter().filter(|(_, passed)| !passed).map(|(visited, _)| visited);
    let worst = [Status::Error, Status::Failed, Status::Withheld]
        .into_iter()
        .find_map(|status| stoppers.clone().find(|visited| visited.status() == status));
    if let Some(worst) = worst {
        body = body.ended_by(worst.path.id(), &worst.result);
        // The next round should hear of every failure, not of one at a time.
        for other in stoppers.filter(|visited| visited.status() == Status::Failed && visited.path != worst.path) {
            body.result.detail +=
                &format!("\n\n{}: {}", other.path.id(), crate::engine::context::visited::feedback(&other.result));
        }
    }
    body.inside.children = ended.into_iter().map(|(visited, _)| visited).collect();
    body.inside.shortfall = body.inside.children.iter().filter_map(|visited| visited.shortfall()).max();
    Ok(body)
}
