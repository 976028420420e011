//! Recalls and records. It is the only thing that changes a run's state, and it does so synchronously.
//!
//! Records reach the disk whenever the walk has nothing more to do, so everything that happened in one turn of the
//! runtime shares one sync. Whatever is about to act on the world waits for [`Ledger::synced`] first.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::task::{Poll, Waker};

use jiff::Timestamp;

use super::Observer;
use super::flow::Halt;
use crate::ids::StepPath;
use crate::journal::{Event, Record, RunState, StepState, Writer};
use crate::redact::Redactor;

/// The state, shared with the templates that look at it.
#[derive(Debug, Clone)]
pub struct SharedState(Arc<RwLock<RunState>>);

impl SharedState {
    pub fn read(&self) -> RwLockReadGuard<'_, RunState> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Ledger {
    pub state: SharedState,
    pub redactor: Redactor,
    writer: RefCell<Writer>,
    observer: Rc<dyn Observer>,
    /// How many records are on disk.
    on_disk: Cell<u64>,
    waiters: RefCell<Vec<Waker>>,
    /// Set once a write has failed. Nothing is written, and so nothing starts, after that.
    failure: RefCell<Option<String>>,
}

impl Ledger {
    pub fn new(writer: Writer, state: RunState, redactor: Redactor, observer: Rc<dyn Observer>) -> Self {
        Self {
            on_disk: Cell::new(state.records),
            state: SharedState(Arc::new(RwLock::new(state))),
            redactor,
            writer: RefCell::new(writer),
            observer,
            waiters: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    /// Looks at one step's state, if the run has met the step.
    pub fn step<T>(&self, path: &StepPath, look: impl FnOnce(&StepState) -> Option<T>) -> Option<T> {
        self.state.read().steps.get(path).and_then(look)
    }

    pub fn record(&self, mut event: Event) {
        self.mask_event(&mut event);
        let record = Record { at: Timestamp::now(), event };
        self.writer.borrow_mut().push(&record);
        self.state.0.write().unwrap_or_else(PoisonError::into_inner).apply(record.clone());
        self.observer.recorded(&record, &self.state.read());
    }

    /// Writes and syncs what has been recorded. It says whether the journal is still sound.
    pub fn flush(&self) -> bool {
        if self.failure.borrow().is_none() {
            match self.writer.borrow_mut().sync() {
                Ok(()) => self.on_disk.set(self.state.read().records),
                Err(error) => *self.failure.borrow_mut() = Some(error.to_string()),
            }
        }
        self.waiters.take().into_iter().for_each(Waker::wake);
        self.failure.borrow().is_none()
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    /// Waits until everything recorded so far is on disk.
    pub async fn synced(&self) -> Result<(), Halt> {
        let needed = self.state.read().records;
        std::future::poll_fn(|task| {
            if self.failure.borrow().is_some() {
                Poll::Ready(Err(Halt::Stopped))
            } else if self.on_disk.get() >= needed {
                Poll::Ready(Ok(()))
            } else {
                self.waiters.borrow_mut().push(task.waker().clone());
                Poll::Pending
            }
        })
        .await
    }

    /// Masks the text that came from people or templates. What came from a job was masked there, and paths, keys and
    /// commit ids must stay as they are even if a short secret happens to occur in them.
    pub fn mask_event(&self, event: &mut Event) {
        let texts: Vec<&mut String> = match event {
            Event::Started { start, .. } => start.name.iter_mut().chain(&mut start.command).collect(),
            Event::Asked { ask, .. } => vec![&mut ask.title, &mut ask.reason, &mut ask.who],
            Event::Decided { decision, .. } => decision.note.iter_mut().collect(),
            Event::Suspended { summary: text, .. } | Event::Noted { text } => vec![text],
            Event::Finished { result, .. } => {
                self.redactor.mask_value(&mut result.outputs);
                let command = result.evidence.as_mut().map(|evidence| &mut evidence.command);
                [&mut result.summary, &mut result.detail].into_iter().chain(command).collect()
            }
            Event::Stopped(stop) => {
                stop.outputs.values_mut().for_each(|value| self.redactor.mask_value(value));
                stop.reason.iter_mut().collect()
            }
            _ => Vec::new(),
        };
        texts.into_iter().for_each(|text| self.redactor.mask_in_place(text));
    }
}
