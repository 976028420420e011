//! A backlog of tickets, from Markdown files, from another tool's files or from issues. Each ticket is read by rule. Whatever the rules cannot
//! settle holds the ticket back with a reason, and with it every ticket that waits for it.

mod blockers;
mod conventions;
mod criteria;
mod edit;
mod folder;
mod hold;
mod layout;
mod lines;
mod markup;
mod names;
mod page;
mod status;
#[cfg(test)]
mod tests;
mod tools;
mod words;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::conventions::{Conventions, Tracker};
pub use self::edit::{close, comment, not_written};
pub use self::hold::{Draft, resolve_holds};
pub use self::names::{Elsewhere, Numbering};
pub use self::page::{Entry, Page};
pub use self::status::{Standing, Status};
pub use self::tools::{Tool, candidates, close as close_in_tool};
use super::{Files, Reading};
use crate::problem::Problems;

/// The value of the format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    /// The same however the source was spelt: the feature's folder, or the URL of the parent issue.
    pub id: String,
    /// The spec's title, or else the folder's name.
    pub title: String,
    /// Whether the tickets are files.
    pub local: bool,
    /// Whether it is a map of decisions, with nothing to build.
    pub decisions: bool,
    /// The tool that keeps the backlog. It is left out for a plain folder of tickets and for issues.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<Tool>,
    /// The spec's path or URL.
    pub spec_file: Option<String>,
    /// The spec's text, which is empty if there is none.
    pub spec: String,
    pub tickets: Vec<Ticket>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ticket {
    /// The number that the file's name starts with, the issue's, or the id that its tool gave it.
    pub id: String,
    /// The id, or the file's name where two tickets share an id.
    pub key: String,
    /// The file's name, or the URL.
    pub file: String,
    /// The file's path, or the URL.
    pub path: String,
    pub title: String,
    pub state: State,
    /// The status as it was written, without remarks.
    pub status: String,
    /// The ids of the declared blockers, finished or not.
    pub blocked_by: Vec<String>,
    /// The keys of the blockers in this backlog that are not done.
    pub needs: Vec<String>,
    pub criteria: Vec<String>,
    /// Why it will not run. A finished ticket has no reason, unless it is a decision.
    pub held: Option<String>,
    /// Whether it is open and not held.
    pub ready: bool,
    /// Whether it is done and was built, rather than dropped or decided.
    pub built: bool,
    /// For a ready ticket, the length of the longest chain of ready tickets that ends in it. Otherwise 0.
    pub depth: usize,
    /// A hash of what it asks for. Its status, ticks and comments do not count.
    pub version: String,
    pub body: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Open,
    Done,
    NeedsDecision,
}

crate::display_as_serialized!(State);

/// Reads a backlog that is files: a folder of tickets, or what another tool keeps.
pub fn read(source: &str, files: &dyn Files) -> Result<Reading, Problems> {
    match tools::locate(source, files) {
        Some(location) => tools::read(&location, files),
        None => folder::read(source, files),
    }
}

impl Backlog {
    pub fn into_reading(self, warnings: Problems) -> Reading {
        Reading { value: json!(self), warnings, ..Reading::default() }
    }

    /// The path or URL of the ticket with this key, or without a key that of the spec.
    pub fn path_of(&self, key: Option<&str>) -> Option<&str> {
        let Some(key) = key else { return self.spec_file.as_deref() };
        self.tickets.iter().find(|ticket| ticket.key == key).map(|ticket| ticket.path.as_str())
    }
}
