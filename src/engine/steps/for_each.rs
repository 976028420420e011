//! `for_each`: the same steps for each item of a list, in the order that the items' needs and conflicts allow.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use minijinja::Value;

use super::compound::{self, Body};
use super::gate;
use crate::engine::branch::{item_branch, stacking};
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{Item, Shortfall, VisitedStep, feedback};
use crate::engine::flow::{Break, Flow, Halt};
use crate::engine::interpreter;
use crate::engine::limits::schedule::{self, History, Seat, Task};
use crate::engine::requests::skip;
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::{Event, Start, StepResult};
use crate::order;
use crate::pipeline::OptionalSetting as _;
use crate::pipeline::compiled::{ForEach, Step};
use crate::plan::items::{self, Evaluator as _, ListItem};

/// An item once it has ended, or parked.
type Ended = (Arc<Item>, Arc<VisitedStep>);

pub async fn run(scope: &Scope<'_>, each: &ForEach) -> Flow<Body> {
    let handoff = scope.schedule.handoff.as_deref();
    let (outgoing, incoming) = (handoff.filter(|it| it.from == scope.path), handoff.filter(|it| it.to == scope.path));
    let (entries, mut tasks) = match incoming {
        Some(handoff) => {
            let early = scope.nested();
            early.frame.insert(handoff.from.id(), Arc::new(handoff.as_listed()));
            list(&early, each)?
        }
        None => list(scope, each)?,
    };
    outgoing.inspect(|handoff| handoff.list(entries.iter().map(|entry| unstarted(scope, each, entry)).collect()));
    let items: Vec<_> = entries.iter().map(|entry| scope.path.indexed(&entry.key)).collect();
    if let Some(before) = scope.state(|state| (state.listed != items).then(|| state.listed.clone())) {
        let has_begun = |item: &&StepPath| scope.engine.ledger.step(item, |state| state.began).is_some();
        for item in before.iter().filter(has_begun).filter(|item| !items.contains(item)) {
            scope.record(Event::Noted { text: left_the_list(scope, item) });
        }
        scope.record(Event::Listed { path: scope.path.clone(), items });
    }
    let branches = each.worktree.resolve(&scope.context)?;
    let stacks = branches && stacking::will_be_integrated(scope);
    if stacks {
        stacking::restore_order(scope, &entries, &mut tasks);
    }
    // With `overlap`, an item's value and footprint are replaced once it has been through the earlier step.
    let (listed, entries, tasks) = (tasks.clone(), RefCell::new(entries), RefCell::new(tasks));
    let arrived = async |place: usize| {
        if let Some(handoff) = incoming {
            let value = Value::from_dyn_object(handoff.item(place).await?);
            tasks.borrow_mut()[place].footprint =
                items::conflicts(each, &scope.context.with_item(each, value.clone()))?;
            entries.borrow_mut()[place].value = value;
        }
        Flow::Ok(entries.borrow()[place].clone())
    };
    let count = listed.len();
    let questions = (0..count).filter(|_| branches).map(async |place| {
        arrived(place).await.iter().for_each(|entry| ask_early(scope, each, entry));
    });
    let limit = match each.concurrency.resolve(&scope.context)? {
        _ if !branches && !scope.workspace.is_here() && each.steps.iter().any(compound::squashes) => 1,
        set => set.map_or(scope.engine.admission.jobs, usize::from),
    };
    let scope = &scope.clone().with(|it| it.commits.continues_on_failure |= each.partial).among(limit.min(count));
    let edited = Cell::new(scope.schedule.last_edit.get());
    let ended = RefCell::new(vec![None::<Ended>; count]);
    let halts = schedule::run(&listed, limit, async |place, seat| {
        incoming.inspect(|_| seat.vacate());
        let entry = match arrived(place).await {
            Ok(entry) => entry,
            Err(why) => return (Err(why), false),
        };
        if incoming.is_some() {
            let task = tasks.borrow()[place].clone();
            seat.retake_with(task).await;
        }
        let has_begun =
            scope.engine.ledger.step(&scope.path.indexed(&entry.key), |state| state.start.base.clone()).is_some();
        let has_passed =
            |other: usize| ended.borrow()[other].as_ref().is_some_and(|(_, visited)| visited.status().passed());
        let after =
            if stacks { stacking::predecessors(&tasks.borrow(), place, has_begun, has_passed) } else { Vec::new() };
        let needed =
            listed[place].needs.iter().chain(&after).filter_map(|&need| ended.borrow()[need].clone()).collect();
        let own = scope.clone().apart();
        let (item, halt) = Box::pin(run_item(&own, each, &entry, needed, branches, seat)).await;
        edited.set(edited.get().max(if branches { 0 } else { own.schedule.last_edit.get() }));
        let passed = item.1.status().passed();
        if let Some(handoff) = outgoing.filter(|_| halt.is_none_or(|halt| halt == Halt::Parked)) {
            handoff.pass_on(&item.0, listed[place].history != History::Finished);
        }
        ended.borrow_mut()[place] = Some(item);
        (Ok(halt), passed)
    });
    let (_, halts) = tokio::join!(biased; futures::future::join_all(questions), halts);
    let halt = halts.into_iter().flatten().collect::<Flow<Vec<_>>>()?.into_iter().flatten().max();
    let (entries, tasks) = (entries.take(), tasks.take());
    scope.schedule.last_edit.set(edited.get());
    if let Some(halt) = halt.filter(|&halt| halt != Halt::Parked) {
        return Err(halt.into());
    }
    let mut ended = ended.take();
    for place in order::sorted(&tasks.iter().map(|task| task.needs.clone()).collect::<Vec<_>>()) {
        if ended[place].is_none() {
            let behind = tasks[place].needs.iter().filter_map(|&need| ended[need].as_ref().map(|(item, _)| item));
            let holder =
                behind.filter(|item| !item.result.status.passed()).min_by_key(|item| item.result.status.is_parked());
            ended[place] = holder.cloned().map(|holder| hold(scope, each, &entries[place], &holder));
        }
    }
    if halt.is_some() && !each.partial {
        return Err(Halt::Parked.into());
    }
    let mut body = sum_up(ended.into_iter().flatten().collect(), each.partial, "passed");
    if each.alternatives && body.inside.items.iter().any(|item| item.result.status.passed()) {
        body.result = StepResult::new(Status::Ok, body.result.summary);
        return Ok(body);
    }
    let skipped = body.inside.items.iter().filter(|item| skip::request(scope.engine, &item.path, &item.item).is_some());
    let skipped: Vec<_> = skipped.map(|item| item.key.as_str()).collect();
    if !skipped.is_empty() {
        body.result.summary += &format!("; skipped {}", skipped.join(", "));
        body.inside.shortfall = body.inside.shortfall.max(Some(Shortfall::Partial));
    }
    Ok(body)
}

/// The items, and each as the scheduler sees it.
fn list(scope: &Scope<'_>, each: &ForEach) -> Flow<(Vec<ListItem>, Vec<Task>)> {
    let expansion = items::expand(each, &scope.context)?.expect("during a run, everything is known");
    if let Some(mistake) = expansion.mistakes.into_iter().next() {
        return Err(mistake.error.into());
    }
    let task = |item: &ListItem| {
        let history = scope.engine.ledger.step(&scope.path.indexed(&item.key), |state| match state.status {
            Status::Skipped => None,
            _ if state.result.is_some() => Some(History::Finished),
            _ => Some(History::Begun),
        });
        Task {
            needs: item.need_indexes.clone(),
            after: Vec::new(),
            footprint: item.conflicts.clone(),
            history: history.unwrap_or_default(),
        }
    };
    let tasks = expansion.items.iter().map(task).collect();
    Ok((expansion.items, tasks))
}

fn item_scope<'e>(scope: &Scope<'e>, each: &ForEach, entry: &ListItem) -> Scope<'e> {
    let mut item = scope
        .nested()
        .nested()
        .at(scope.path.indexed(&entry.key), StepKind::Item)
        .with_variable(&each.item_name, entry.value.clone())
        .defining(&each.r#let);
    item.schedule.needs = entry.needs.iter().map(|need| scope.path.indexed(need)).collect();
    item.rounds.earlier = None;
    item
}

/// An item before any of its steps has run.
fn unstarted(outer: &Scope<'_>, each: &ForEach, entry: &ListItem) -> Arc<Item> {
    let scope = item_scope(outer, each, entry);
    each.steps.iter().for_each(|step| interpreter::show_as_skipped(&scope, &scope.path, step));
    as_item(&scope, entry, None, VisitedStep::default()).0
}

fn item_start(scope: &Scope<'_>, entry: &ListItem) -> Start {
    Start { name: name_of(&entry.value), ..scope.start(&Step::default(), "").unwrap_or_default() }
}

/// An item that is a map with a `title` or a `name` goes by that in reports, also when a later list passes it on.
fn name_of(item: &Value) -> Option<String> {
    let own = ["title", "name"].iter().find_map(|field| item.get_attr(field).ok()?.as_str().map(str::to_owned));
    own.or_else(|| name_of(&item.downcast_object_ref::<Item>()?.item))
}

/// Opens the gate that an item begins with, so that its question does not wait for the item's turn.
fn ask_early(outer: &Scope<'_>, each: &ForEach, entry: &ListItem) {
    let Some(first) = each.steps.first().filter(|first| first.kind() == StepKind::Gate) else { return };
    let scope = item_scope(outer, each, entry);
    let is_past_it = scope.state(|state| Some(state.start.base.is_some() || state.result.is_some())) == Some(true);
    if is_past_it || skip::request(scope.engine, &scope.path, &entry.value).is_some() {
        return;
    }
    let begin_item = || {
        if scope.state(|_| Some(())).is_none() {
            scope.begin(Start { base: None, branch: None, ..item_start(&scope, entry) });
        }
    };
    let gate = scope.clone().with(|it| it.schedule.needs.clear()).at(scope.path.child(&first.id), StepKind::Gate);
    // Whatever cannot be evaluated yet is evaluated, and reported, when the item gets there.
    if gate::open_early(&gate, first, begin_item).unwrap_or_default()
        && scope.state(|state| Some(state.status)) != Some(Status::Waiting)
    {
        let (path, kind, summary) =
            (scope.path.clone(), scope.kind, "it has a question, and waits for its turn".to_owned());
        scope.record(Event::Suspended { path, kind, status: Status::Waiting, summary, edits: None, rescue: None });
    }
}

async fn run_item(
    outer: &Scope<'_>,
    each: &ForEach,
    entry: &ListItem,
    needed: Vec<Ended>,
    own_branch: bool,
    seat: Seat,
) -> (Ended, Option<Halt>) {
    let around = item_scope(outer, each, entry);
    let mut scope =
        Scope { cancel: outer.cancel.child_token(), ..around.clone() }.with(|it| it.schedule.seat = Some(seat));
    let _stoppable = outer.engine.stoppable.register(&scope.path, &scope.cancel);
    let walked = async {
        if skip::request(scope.engine, &scope.path, &entry.value).is_some() {
            if scope.state(|_| Some(())).is_none() {
                scope.begin(Start { base: None, branch: None, ..item_start(&scope, entry) });
            }
            return Err(Halt::Stopped.into());
        }
        // An item that began now would take as its base what a person is about to put right.
        if scope.state(|state| state.began).is_none() {
            scope.unpaused().await?;
        }
        let mut start = item_start(&scope, entry);
        if own_branch {
            let needed: Vec<_> = needed.into_iter().map(|(item, _)| item).collect();
            start.after = needed
                .iter()
                .map(|item| item.path.clone())
                .filter(|path| !scope.schedule.needs.contains(path))
                .collect();
            if let Some(failure) = item_branch::enter(&mut scope, each, &entry.key, &needed, &mut start).await? {
                return Ok(scope.finish("", failure));
            }
            if scope.state(|state| Some(state.is_in_base)) == Some(true) && scope.head() == start.base {
                let result = StepResult::new(Status::Ok, "its work is in the new base already");
                return Ok(scope.finish("", StepResult { base: scope.head(), commit: scope.head(), ..result }));
            }
        }
        walk_item(&scope, each, start).await
    };
    let mut walked = walked.await;
    if matches!(walked, Err(Break::Halt(Halt::Stopped)))
        && !outer.cancel.is_cancelled()
        && let Some(why) = skip::reason(&around, &entry.value)
    {
        walked = skip::finish(&around, why).await;
    }
    let (visited, halt) = match walked {
        Ok(visited) => (visited, None),
        Err(Break::Error(why)) => (scope.finish("", StepResult::new(Status::Error, why)), None),
        Err(Break::Halt(halt)) => {
            let (status, base) = (interpreter::suspend(&scope, halt), scope.state(|state| state.start.base.clone()));
            (
                VisitedStep::new(
                    &scope.path,
                    StepResult { status, base, commit: scope.head(), ..StepResult::default() },
                ),
                Some(halt),
            )
        }
    };
    if visited.inside.children.is_empty() && halt.is_none() {
        each.steps.iter().for_each(|step| interpreter::show_as_skipped(&scope, &scope.path, step));
    }
    let branch = scope.workspace.branch().filter(|&branch| Some(branch) != outer.workspace.branch()).map(str::to_owned);
    // An item that will go on keeps its worktree, with its ignored files.
    if branch.is_some() && halt.is_none() {
        scope.engine.release(&scope.workspace.lease).await;
    }
    (as_item(&scope, entry, branch, visited), halt)
}

async fn walk_item(scope: &Scope<'_>, each: &ForEach, start: Start) -> Flow<VisitedStep> {
    let plain = Step::default();
    let inner = compound::open_as(scope, &plain, start).await?;
    // Seen from inside an item, the `for_each` starts where the item does.
    let base =
        scope.state(|state| state.start.base.clone()).or_else(|| scope.frame.get(scope.path.id())?.result.base.clone());
    let running = VisitedStep::new(&scope.path, StepResult { status: Status::Running, base, ..StepResult::default() });
    scope.frame.outer().inspect(|around| around.insert(scope.path.id(), Arc::new(running)));
    compound::close(scope, &plain, interpreter::sequence(&inner, &each.steps).await?).await
}

fn as_item(scope: &Scope<'_>, entry: &ListItem, branch: Option<String>, visited: VisitedStep) -> Ended {
    let (key, item, needs) = (entry.key.clone(), entry.value.clone(), entry.needs.clone());
    let (path, result) = (scope.path.clone(), Arc::clone(&visited.result));
    let item = Item { path, key, item, needs, branch, result, steps: scope.frame.own_steps() };
    (Arc::new(item), Arc::new(visited))
}

/// Records an item that cannot start, because of `holder`.
fn hold(outer: &Scope<'_>, each: &ForEach, entry: &ListItem, holder: &Item) -> Ended {
    let scope = item_scope(outer, each, entry);
    each.steps.iter().for_each(|step| interpreter::show_as_skipped(&scope, &scope.path, step));
    if scope.state(|_| Some(())).is_none() {
        scope.begin(Start { base: None, branch: None, ..item_start(&scope, entry) });
    }
    let visited = if holder.result.status.is_parked() {
        let (status, summary) = (Status::Waiting, format!("it waits for {}", holder.key));
        scope.engine.pass.note_parked(scope.path.clone());
        let first = each.steps.first().map(|first| scope.path.child(&first.id));
        let is_open = |path: &StepPath| {
            scope.engine.ledger.step(path, |step| Some(step.status.is_parked() && step.decision.is_none()))
                == Some(true)
        };
        first.into_iter().filter(is_open).for_each(|gate| scope.engine.pass.note_parked(gate));
        if scope.state(|state| Some(state.status)) != Some(status) {
            let (path, kind, summary) = (scope.path.clone(), scope.kind, summary.clone());
            scope.record(Event::Suspended { path, kind, status, summary, edits: None, rescue: None });
        }
        VisitedStep::new(&scope.path, StepResult::new(status, summary))
    } else {
        scope.finish("", StepResult::new(Status::Skipped, format!("it needs {}, which did not pass", holder.key)))
    };
    as_item(&scope, entry, None, visited)
}

/// What a list of items came to. With `partial`, those that passed are enough to go on with.
pub fn sum_up(ended: Vec<Ended>, partial: bool, verb: &str) -> Body {
    let with =
        |wanted: fn(Status) -> bool| ended.iter().map(|(item, _)| item).filter(move |item| wanted(item.result.status));
    let (passed, waiting) = (with(Status::passed).count(), with(Status::is_parked).count());
    let bad: Vec<_> = with(|status| matches!(status, Status::Failed | Status::Error)).collect();
    let mut body = Body::new(Status::Ok, format!("{passed} of {} {verb}", ended.len()));
    if !bad.is_empty() {
        let keys: Vec<_> = bad.iter().take(10).map(|item| item.key.as_str()).collect();
        body.result.summary += &format!("; not {}{}", keys.join(", "), if bad.len() > keys.len() { ", …" } else { "" });
        let told: Vec<_> =
            bad.iter().take(10).map(|item| format!("{}: {}", item.key, feedback(&item.result))).collect();
        body.result.detail = told.join("\n\n");
        body.result.status =
            if bad.iter().any(|item| item.result.status == Status::Error) { Status::Error } else { Status::Failed };
    }
    let own = if waiting > 0 {
        Some(Shortfall::Waiting)
    } else {
        (!bad.is_empty()).then_some(if passed > 0 { Shortfall::Partial } else { Shortfall::Failed })
    };
    if partial && own.is_some() {
        body.result.status = Status::Warning;
    }
    body.inside.shortfall =
        ended.iter().filter_map(|(_, visited)| visited.shortfall()).chain(own.filter(|_| partial)).max();
    (body.inside.items, body.inside.children) = ended.into_iter().unzip();
    body
}

/// What the report says of an item that has begun and is no longer listed. A ticket that it closed is still closed.
fn left_the_list(scope: &Scope<'_>, item: &StepPath) -> String {
    let state = scope.engine.ledger.state.read();
    let steps = state.steps.iter().filter(|(path, _)| path.is_within(item)).map(|(_, step)| step);
    let published = steps.filter(|step| step.start.kind == StepKind::Publish && step.status.passed());
    let published: Vec<_> = published.map(|step| step.summary.as_str()).collect();
    match published.is_empty() {
        true => format!("{item} is no longer on its list. What it did stays."),
        false => format!(
            "{item} is no longer on its list, but it has already {}. Undo that yourself if it no longer holds.",
            published.join(", and ")
        ),
    }
}
