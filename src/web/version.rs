//! Versions: each form carries a hash of what it was drawn for, and is refused if that hash is no longer the same.
//!
//! A version covers only what its action is about, so that other tickets can go on while a person reads one.

use serde::Serialize;

use super::tickets::Ticket;
use crate::app::WatchedRun;
use crate::digest;
use crate::ids::{StepKind, StepPath};
use crate::journal::SIGN_OFF;

fn of(value: &impl Serialize) -> String {
    digest::of_value(value)[..24].to_owned()
}

/// For an answer: the question, and the content that it is about.
pub fn gate(run: &WatchedRun, path: &StepPath) -> String {
    let state = &run.stored.state;
    let question = state.steps.get(path).map(|step| (&step.ask, &step.start.key, step.answers.len()));
    let content = state.branch_around(path).and_then(|branch| run.heads.get(branch)).or(run.checkout.as_ref());
    // A gate after a list of items is also about their branches. A sign-off is about its own branch alone.
    let earlier = state.steps.iter().take_while(|(step, _)| *step != path && !path.as_str().starts_with(SIGN_OFF));
    let is_finished_list = |list: StepPath| {
        state.steps.get(&list).is_some_and(|it| it.result.is_some())
            && state.branch_around(&list) == state.branch_around(path)
    };
    let items = earlier.filter(|(_, step)| step.start.kind == StepKind::Item);
    let items = items.filter(|(item, _)| state.has_own_branch(item) && item.parent().is_some_and(is_finished_list));
    let items: Vec<_> =
        items.map(|(_, item)| item.start.branch.as_ref().and_then(|name| run.heads.get(name))).collect();
    of(&(path, question, content, items))
}

/// For `revise` and `accept`: the commits of the diff.
pub fn change(ticket: &Ticket) -> String {
    of(&(&ticket.id, &ticket.span))
}

/// For `skip`: whether the ticket has finished work that would be left out.
pub fn progress(ticket: &Ticket) -> String {
    of(&(&ticket.id, ticket.work.as_ref().map(|work| work.commit)))
}

/// For `tell`: the call that is running.
pub fn call(run: &WatchedRun, path: &StepPath) -> String {
    of(&(path, run.stored.state.steps.get(path).map(|step| step.attempts)))
}

/// For `resume`, `rebase` and `cancel`: the stop that the run is at, or the stretch of work after it.
pub fn run(run: &WatchedRun) -> String {
    let state = &run.stored.state;
    of(&(&state.header.fingerprint, state.stops, run.stored.status()))
}
