//! A backlog says what the work must be, so no worker may change it, wherever it lies.

use serde::Deserialize as _;

use crate::formats::tickets::Backlog;
use crate::plan::Resources;
use crate::policy::{Globs, PathRules};

/// Folders that hold nothing but tickets, so that a new file in one is a new ticket.
const TICKET_FOLDERS: [&str; 5] = ["issues", "tickets", "tasks", "stories", "backlog"];

/// Those of the `changed` files that belong to one of the pipeline's backlogs, and that the worker's `paths` do not name.
pub fn touched<'a>(rules: &PathRules, resources: &Resources, changed: &'a [String]) -> Vec<&'a String> {
    let candidates = resources.data.values().filter(|value| !changed.is_empty() && value.get("tickets").is_some());
    let backlogs: Vec<_> =
        candidates.filter_map(|value| Backlog::deserialize(value).ok()).filter(|it| it.local).collect();
    let folder_of = |path: &str| path.rsplit_once('/').map(|(folder, _)| folder.to_owned());
    let is_in_backlog = |path: &str| {
        let is_ticket_folder = |folder: &String| TICKET_FOLDERS.contains(&folder.rsplit('/').next().unwrap_or(folder));
        let folder = folder_of(path).filter(|folder| is_ticket_folder(folder) && path.ends_with(".md"));
        backlogs.iter().any(|backlog| {
            let mut tickets = backlog.tickets.iter().map(|ticket| ticket.path.as_str());
            backlog.spec_file.as_deref() == Some(path)
                || tickets.any(|ticket| ticket == path || folder.is_some() && folder_of(ticket) == folder)
        })
    };
    let is_granted = |path: &str| {
        let names_it =
            |globs: &Globs| globs.matches(path) && !globs.patterns().iter().any(|glob| glob == "**" || glob == ".");
        rules.paths.iter().any(names_it)
    };
    changed.iter().filter(|path| is_in_backlog(path) && !is_granted(path)).collect()
}
