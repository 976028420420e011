//! `overlap`: a `for_each` whose items are those of the one before it, and start as each comes out of that one.
//!
//! The two steps are walked side by side only if the first takes time. A walk that merely recalls it sees no difference.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Notify;

use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{Item, VisitedStep};
use crate::engine::flow::Halt;
use crate::engine::interpreter;
use crate::ids::StepPath;
use crate::pipeline::compiled::{Action, Step};

type Walked = Result<Arc<VisitedStep>, Halt>;

/// Passes items from the first step to the second.
#[derive(Default)]
pub struct Handoff {
    pub from: StepPath,
    pub to: StepPath,
    /// The first step's items before any of their steps has run.
    listed: RefCell<Vec<Arc<Item>>>,
    ended: RefCell<HashMap<String, Arc<Item>>>,
    /// An item has ended that an earlier walk had not finished.
    has_news: Cell<bool>,
    /// Set once the first step is over: how the items that it has not passed on must stop.
    closed: Cell<Option<Halt>>,
    changed: Notify,
}

impl Handoff {
    pub fn list(&self, items: Vec<Arc<Item>>) {
        self.listed.replace(items);
    }

    pub fn pass_on(&self, item: &Arc<Item>, is_new: bool) {
        self.ended.borrow_mut().insert(item.key.clone(), Arc::clone(item));
        self.has_news.set(self.has_news.get() || is_new);
        self.changed.notify_waiters();
    }

    /// The first step, as far as the second needs it for the keys and prerequisites of its items.
    pub fn as_listed(&self) -> VisitedStep {
        let mut step = VisitedStep { path: self.from.clone(), ..VisitedStep::default() };
        step.inside.items = self.listed.borrow().clone();
        step
    }

    /// Waits for the item at `place` in the list.
    pub async fn item(&self, place: usize) -> Result<Arc<Item>, Halt> {
        let key = self.listed.borrow()[place].key.clone();
        self.until(|| self.ended.borrow().get(&key).cloned().map(Ok).or(self.closed.get().map(Err))).await
    }

    async fn until<T>(&self, ready: impl Fn() -> Option<T>) -> T {
        loop {
            match ready() {
                Some(found) => return found,
                None => self.changed.notified().await,
            }
        }
    }
}

/// Whether `second` may begin before `first` has ended.
pub fn applies(scope: &Scope<'_>, first: &Step, second: &Step) -> bool {
    let (Action::ForEach(earlier), Action::ForEach(later)) = (&first.action, &second.action) else { return false };
    later.overlaps.as_ref() == Some(&first.id)
        && earlier.partial
        && earlier.needs.is_none()
        && second.when.is_none()
        && scope.engine.until.as_ref() != Some(&first.id)
}

/// Walks `first` with `walk_first`, and `second` beside it. It gives no result for `second` if `first` was over too soon.
pub async fn run<T>(
    scope: &Scope<'_>,
    [first, second]: [&Step; 2],
    walk_first: impl AsyncFnOnce(&Scope<'_>) -> Result<T, Halt>,
) -> (Result<T, Halt>, Option<Walked>) {
    let (from, to) = (scope.path.child(&first.id), scope.path.child(&second.id));
    let handoff = Rc::new(Handoff { from, to, ..Handoff::default() });
    let scope = scope.clone().with(|it| it.schedule.handoff = Some(Rc::clone(&handoff)));
    let earlier = async {
        let walked = walk_first(&scope).await;
        handoff.closed.set(Some(walked.as_ref().err().copied().unwrap_or(Halt::Parked)));
        handoff.changed.notify_waiters();
        walked
    };
    let later = async {
        handoff.until(|| (handoff.has_news.get() || handoff.closed.get().is_some()).then_some(())).await;
        if handoff.closed.get().is_some() { None } else { Some(interpreter::step(&scope, second).await) }
    };
    tokio::join!(earlier, later)
}
