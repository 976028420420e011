//! The backlogs of other tools. Each has a reader that gives [`Item`]s, and marks a ticket as done in its own way.

mod backlog_md;
mod beads;
mod checklist;
mod item;
mod json;
mod locate;
mod ralph;
mod task_master;
mod tasks;

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::item::{Item, Listing};
use self::locate::Location;
pub use self::locate::{candidates, locate};
use super::{Backlog, Ticket};
use crate::formats::{Files, Reading, generic};
use crate::problem::{Code, Problem, Problems, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    SpecKit,
    Openspec,
    Kiro,
    BacklogMd,
    Beads,
    TaskMaster,
    Ralph,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SpecKit => "spec-kit",
            Self::Openspec => "OpenSpec",
            Self::Kiro => "Kiro",
            Self::BacklogMd => "Backlog.md",
            Self::Beads => "Beads",
            Self::TaskMaster => "Task Master",
            Self::Ralph => "Ralph",
        })
    }
}

pub fn read(location: &Location, files: &dyn Files) -> Result<Reading, Problems> {
    let path = location.path.as_str();
    let listing = match location.tool {
        Tool::SpecKit | Tool::Openspec | Tool::Kiro => checklist::read(location.tool, path, files)?,
        Tool::BacklogMd => backlog_md::read(path, files)?,
        Tool::Beads => beads::read(&generic::source(path, files)?),
        Tool::TaskMaster => task_master::read(&generic::source(path, files)?, location.tag.as_deref(), files)?,
        Tool::Ralph => ralph::read(&generic::source(path, files)?)?,
    };
    if listing.items.is_empty() {
        let empty = Problem::error(Code::Tickets, format!("there are no tickets in `{path}`"));
        let help = match location.tool {
            Tool::SpecKit | Tool::Openspec | Tool::Kiro => "a task is a line such as `- [ ] 1.1 Add the form`",
            Tool::Beads => "the file is an export, which `bd export -o .beads/issues.jsonl` writes",
            Tool::BacklogMd | Tool::TaskMaster | Tool::Ralph => "add some with the tool that keeps the backlog",
        };
        return Err([vec![empty.help(help)], listing.warnings].concat());
    }
    Ok(listing.into_reading(location.tool))
}

/// The file of `ticket`, which holds `current`, with that ticket marked as done and nothing else changed.
pub fn close(
    tool: Tool,
    backlog: &Backlog,
    ticket: &Ticket,
    current: &[u8],
    files: &dyn Files,
) -> Result<Vec<u8>, Problem> {
    generic::rewrite(&ticket.path, Some(current), |source| match tool {
        Tool::SpecKit | Tool::Openspec | Tool::Kiro => checklist::close(tool, source, ticket),
        Tool::BacklogMd => backlog_md::close(&backlog.id, source, files),
        Tool::TaskMaster => task_master::close(source, &backlog.id, ticket),
        Tool::Ralph => ralph::close(source, ticket),
        Tool::Beads => Err(cannot_close(ticket, "the file is an export, and only `bd close` changes the database")),
    })
}

/// A Markdown file. One that is not text is refused, since its tasks might be misread.
fn markdown(path: &str, files: &dyn Files) -> Result<Arc<Source>, Problem> {
    let source = generic::source(path, files)?;
    // Generated files often have the replacement character itself, where an emoji was lost.
    let is_damaged = || files.read(path).is_ok_and(|bytes| encoding_rs::UTF_8.decode(&bytes).2);
    match source.text.find('\0').or(source.text.find('\u{FFFD}').filter(|_| is_damaged())) {
        Some(at) => {
            let line = source.text[..at].matches('\n').count() + 1;
            let problem = Problem::error(Code::Tickets, format!("line {line} of `{path}` is not UTF-8 text"));
            Err(problem.help("save the file as UTF-8"))
        }
        None => Ok(source),
    }
}

fn cannot_close(ticket: &Ticket, why: &str) -> Problem {
    Problem::error(Code::Tickets, format!("cannot close {} in `{}`: {why}", ticket.id, ticket.path))
}
