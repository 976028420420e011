//! Shows a run while it goes: a live board at a terminal, plain lines in a pipe, or JSON lines for a program.
//!
//! Nothing here can fail or slow a run. A closed terminal or pipe is ignored, each record costs the same however
//! large the run is, and a terminal is redrawn by the clock, never by the record.

mod board;
mod lines;
mod relay;

pub use self::relay::receive as receive_news;
use std::io::{IsTerminal as _, Write as _};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use serde::Serialize;

use self::board::Board;
use crate::ids::StepPath;
use crate::job::{self, Usage};
use crate::journal::{Event, Record, RunState};
use crate::store::RunFolder;

const REDRAW: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Finished steps scroll by on standard error, above a board of what runs.
    Live,
    /// A line on standard error for each thing that happens.
    Plain,
    /// A JSON object a line on standard output.
    Events,
}

impl Mode {
    /// The mode for people that suits standard error.
    pub fn for_people() -> Self {
        let in_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty() && value != "false");
        if std::io::stderr().is_terminal() && !console::is_dumb() && !in_ci { Self::Live } else { Self::Plain }
    }
}

pub struct Progress {
    mode: Mode,
    screen: Arc<Mutex<Screen>>,
    relay: Option<relay::Sender>,
}

#[derive(Default)]
struct Screen {
    board: Board,
    /// Set while the board is on the terminal.
    bar: Option<ProgressBar>,
    /// Lines that the next redraw prints above the board.
    pending: Vec<String>,
}

/// News from a job as an event.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum News<'a> {
    Action { at: Timestamp, path: &'a StepPath, action: &'a str },
    Usage { at: Timestamp, path: &'a StepPath, usage: Usage },
    Host { at: Timestamp, path: &'a StepPath, host: &'a str },
}

impl Progress {
    pub fn new(mode: Mode) -> Self {
        let bar = (mode == Mode::Live).then(|| {
            ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg}").expect("the template is valid"))
        });
        let screen = Arc::new(Mutex::new(Screen { bar, ..Screen::default() }));
        if mode == Mode::Live {
            let screen = Arc::clone(&screen);
            std::thread::spawn(move || {
                while lock(&screen).redraw() {
                    std::thread::sleep(REDRAW);
                }
            });
        }
        Self { mode, screen, relay: None }
    }

    /// For a run's owner: also passes its jobs' news on to whoever watches.
    pub fn relaying(mut self, run: &RunFolder) -> Self {
        self.relay = relay::Sender::open(run);
        self
    }

    /// For whoever watches: shows the news that the owner has passed on after `offset`, and gives the next offset.
    pub fn overhear(&self, run: &RunFolder, offset: u64) -> u64 {
        relay::receive(run, offset, |at, path, news| {
            let is_current = lock(&self.screen).board.since(&path).is_some_and(|since| since <= at);
            if is_current {
                self.job(&path, &news);
            }
        })
    }

    /// Starts from a run whose journal has been read. A new run's first record is shown too, since it names the run.
    pub fn attach(&self, state: &RunState) {
        lock(&self.screen).board = Board::of(state);
        if state.records == 1 {
            self.record(&Record { at: state.opened, event: Event::Opened(state.header.clone()) }, state);
        }
    }

    /// Shows a record that `state` has just taken in.
    pub fn record(&self, record: &Record, state: &RunState) {
        if self.mode == Mode::Events {
            return emit_record(record, state);
        }
        let mut screen = lock(&self.screen);
        screen.board.record(record, state);
        screen.print(lines::of_record(record, state, self.mode));
    }

    /// Shows news from a running job.
    pub fn job(&self, path: &StepPath, news: &job::Progress) {
        self.relay.iter().for_each(|relay| relay.send(path, news));
        if self.mode == Mode::Events {
            let at = Timestamp::now();
            return emit(&match news {
                job::Progress::Action(action) => News::Action { at, path, action },
                job::Progress::Usage(usage) => News::Usage { at, path, usage: *usage },
                job::Progress::Host(host) => News::Host { at, path, host },
            });
        }
        let mut screen = lock(&self.screen);
        screen.board.job(path, news);
        if let (Mode::Plain, job::Progress::Action(action)) = (self.mode, news)
            && screen.board.is_due(path)
        {
            screen.print(vec![lines::of_action(path, action)]);
        }
    }

    /// Prints what is left and takes the board away.
    pub fn finish(&self) {
        let mut screen = lock(&self.screen);
        screen.redraw();
        if let Some(bar) = screen.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Screen {
    fn print(&mut self, lines: Vec<String>) {
        if self.bar.is_some() {
            self.pending.extend(lines);
        } else if !lines.is_empty() {
            let _ = std::io::stderr().write_all((lines.join("\n") + "\n").as_bytes());
        }
    }

    /// Brings the terminal up to date, and says whether the board is still on it.
    fn redraw(&mut self) -> bool {
        let Some(bar) = &self.bar else { return false };
        let (height, width) = console::Term::stderr().size();
        let fit = |lines: Vec<String>| {
            lines.iter().map(|line| console::truncate_str(line, width.into(), "…")).collect::<Vec<_>>().join("\n")
        };
        bar.set_message(fit(self.board.draw(usize::from(height) / 2)));
        if !self.pending.is_empty() {
            bar.println(fit(std::mem::take(&mut self.pending)));
        }
        true
    }
}

fn lock(screen: &Mutex<Screen>) -> MutexGuard<'_, Screen> {
    screen.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prints a record as it is in the journal, except that a question's `next` is a command.
fn emit_record(record: &Record, state: &RunState) {
    let Event::Asked { ask, .. } = &record.event else { return emit(record) };
    let mut event = serde_json::json!(record);
    event["ask"]["next"] = super::command_line(&state.header.run, &ask.next).into();
    emit(&event);
}

fn emit(event: &impl Serialize) {
    if let Ok(line) = serde_json::to_string(event) {
        let _ = std::io::stdout().write_all((line + "\n").as_bytes());
    }
}
