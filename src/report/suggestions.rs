//! What a person can do with the work of a run that has stopped.

use super::text::command;
use super::view::View;
use crate::ids::RunStatus;

/// A command, and what it is for.
pub struct Suggestion {
    pub purpose: &'static str,
    pub command: String,
}

impl View<'_> {
    /// The commands that apply to this run. They name the first item that failed, as it is the likeliest to need one.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let changes = self.state.change_paths();
        if changes.is_empty() || self.status == RunStatus::Running || self.was_cut_short() {
            return Vec::new();
        }
        let failed = changes.iter().find(|path| self.get(path).is_some_and(|node| node.failed()));
        let key = match &changes[..] {
            [only] => only.key(),
            _ => failed.map_or(Some("ITEM".to_owned()), |path| path.key()),
        };
        let about_change = |purpose, verb| {
            let words: Vec<_> = [verb, self.id()].into_iter().chain(key.as_deref()).chain(["--note", "TEXT"]).collect();
            Suggestion { purpose, command: command(&words) }
        };
        let mut all = vec![about_change("Ask for a change", "revise")];
        if failed.is_some() || self.status == RunStatus::Failed {
            all.push(about_change("Accept it, with any commits of yours", "accept"));
        }
        if let Some(key) = key.as_deref().filter(|_| changes.len() > 1) {
            all.push(Suggestion {
                purpose: "Leave an item out",
                command: command(&["skip", self.id(), key, "--resume"]),
            });
        }
        if self.state.header.branch.is_some() {
            all.push(Suggestion { purpose: "Move to a newer base", command: command(&["rebase", self.id()]) });
        }
        all
    }
}
