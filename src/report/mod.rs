//! Tells people about plans, runs and mistakes. It reads a `Plan` and a `RunState`, and changes neither.

mod command_line;
mod cost;
pub mod diagnostics;
mod facts;
pub mod html;
mod markdown;
pub mod mermaid;
mod needs;
pub mod preview;
mod progress;
mod suggestions;
mod summary;
mod terminal;
pub mod text;
mod view;
mod work;

pub use self::command_line::command_line;
pub use self::cost::{Cost, dollars, tokens};
pub use self::html::html;
pub use self::markdown::markdown;
pub use self::needs::next_action;
pub use self::progress::{Mode, Progress, receive_news};
pub use self::summary::summary;
pub use self::terminal::{outcome, status};
pub use self::text::printable;
pub use self::view::{Node, View};
pub use self::work::{Verdict, Work, for_templates as work_for_templates};
use crate::journal::RunState;
use crate::plan::Plan;
use crate::store::RunFolder;

/// A run to tell about.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    pub plan: &'a Plan,
    pub state: &'a RunState,
    pub folder: &'a RunFolder,
    /// Whether a process owns it now. Without one, a run that has not stopped was interrupted.
    pub live: bool,
}
