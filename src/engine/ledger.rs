//! Recalls and records. It is the only thing that writes a journal or changes a run's state, and it does so synchronously.
//!
//! Records reach the disk whenever the walk has nothing more to do, so everything that happened in one turn of the
//! runtime shares one sync. Whatever is about to act on the world waits for [`Ledger::synced`] first.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::task::{Poll, Waker};

use jiff::Timestamp;

use super::Observer;
use super::flow::Halt;
use crate::ids::StepPath;
use crate::job::Secrets;
use crate::journal::{Action, Event, Header, JournalError, Record, RunState, StepState, Writer};
use crate::redact::Redactor;
use crate::store::Message;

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
    observer: Option<Rc<dyn Observer>>,
    /// How many records are on disk.
    on_disk: Cell<u64>,
    waiters: RefCell<Vec<Waker>>,
    /// Set once a write has failed. Nothing is written, and so nothing starts, after that.
    failure: RefCell<Option<String>>,
}

impl Ledger {
    /// Starts the journal of a new run. The caller holds the run's lock.
    pub fn create(journal: &Path, header: Header) -> Result<Self, JournalError> {
        Writer::create(journal, &Record { at: Timestamp::now(), event: Event::Opened(header) })?;
        Self::open(journal)
    }

    /// Reads a run's journal, and opens it for more. The caller holds the run's lock.
    pub fn open(journal: &Path) -> Result<Self, JournalError> {
        let (writer, state) = Writer::open(journal)?;
        Ok(Self {
            on_disk: Cell::new(state.records),
            state: SharedState(Arc::new(RwLock::new(state))),
            redactor: Redactor::new(&Secrets::new()),
            writer: RefCell::new(writer),
            observer: None,
            waiters: RefCell::default(),
            failure: RefCell::default(),
        })
    }

    /// Masks these secrets in what is recorded from now on.
    pub fn mask_secrets(&mut self, secrets: &Secrets) {
        self.redactor = Redactor::new(&crate::credentials::to_mask(secrets));
    }

    pub(super) fn set_observer(&mut self, observer: Rc<dyn Observer>) {
        self.observer = Some(observer);
    }

    /// Closes the journal, and gives the run's state.
    pub fn into_state(self) -> RunState {
        std::mem::take(&mut self.state.0.write().unwrap_or_else(PoisonError::into_inner))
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
        if let Some(observer) = &self.observer {
            observer.recorded(&record, &self.state.read());
        }
    }

    /// Records what a message from the run's inbox calls for, and removes its `file` once that is on disk. A decision
    /// on a question that is no longer open calls for nothing, nor does a message for a worker that has ended.
    pub fn record_message(&self, file: &Path, message: Message) {
        match message {
            Message::Decide { path, decision } => {
                let is_open =
                    |step: &StepState| Some(step.ask.as_ref()?.kind.takes_decision() && step.decision.is_none());
                if self.step(&path, is_open) == Some(true) {
                    self.record(Event::Decided { path, decision });
                }
            }
            Message::Intervene(intervention) => {
                let applies = {
                    let state = self.state.read();
                    let is_at_work =
                        state.steps.get(&intervention.path).is_some_and(|step| state.is_agent_at_work(step));
                    (is_at_work || intervention.action != Action::Tell) && !state.has_recorded(&intervention)
                };
                if applies {
                    self.record(Event::Intervened(intervention));
                }
            }
            Message::Cancel => {}
        }
        if self.flush() {
            // If the file stays, its message is taken again and then calls for nothing.
            let _ = std::fs::remove_file(file);
        }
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
            Event::Intervened(intervention) => intervention.note.iter_mut().collect(),
            Event::Decided { decision, .. } => decision.note.iter_mut().collect(),
            Event::Suspended { summary: text, .. } | Event::Noted { text } => vec![text],
            Event::Finished { result, .. } => {
                self.redactor.mask_value(&mut result.outputs);
                let command = result.evidence.as_mut().map(|evidence| &mut evidence.command);
                let audit = result.audit.iter_mut().flat_map(|audit| audit.texts_mut());
                let criteria = result.review.iter_mut().flat_map(|review| &mut review.criteria).map(|it| &mut it.text);
                [&mut result.summary, &mut result.detail]
                    .into_iter()
                    .chain(command)
                    .chain(audit)
                    .chain(criteria)
                    .collect()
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
