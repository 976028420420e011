//! Tells which tool a source belongs to, and lists the places where each tool keeps its backlogs.

use serde_json::Value;

use super::{Tool, backlog_md, json, task_master};
use crate::formats::tickets::folder::{join, normalised, split};
use crate::formats::tickets::layout::{self, is_markdown, is_ticket_folder};
use crate::formats::{Files, generic, pattern};

/// Folders that hold a folder for each feature.
const FEATURES: [&str; 5] = [".scratch", "specs", ".specify/specs", "openspec/changes", ".kiro/specs"];
/// Folders that are one backlog, or hold its file.
const SINGLE: [&str; 8] = ["backlog", ".backlog", ".beads", ".taskmaster", ".", "scripts/ralph", "ralph", "tasks"];

#[derive(Debug)]
pub struct Location {
    pub tool: Tool,
    /// The backlog's file or, for Backlog.md, its folder.
    pub path: String,
    /// The tag of Task Master that the source names after `#`.
    pub tag: Option<String>,
}

/// The backlog that `source` names by its file or its folder, unless it is a plain folder of tickets.
pub fn locate(source: &str, files: &dyn Files) -> Option<Location> {
    if source.trim().is_empty() {
        return None;
    }
    let tagged = source.rsplit_once('#').filter(|_| files.list(source).is_err() && files.read(source).is_err());
    let path = normalised(tagged.map_or(source, |(path, _)| path));
    let (tool, path) = match files.list(&path) {
        Ok(names) => in_folder(&path, &names, files)?,
        Err(_) => (of_file(&path, files)?, path),
    };
    let tag = tagged.map(|(_, tag)| tag.to_owned());
    (tag.is_none() || tool == Tool::TaskMaster).then_some(Location { tool, path, tag })
}

fn of_file(path: &str, files: &dyn Files) -> Option<Tool> {
    let (folder, name) = split(path);
    match name.to_lowercase().as_str() {
        "tasks.md" => Some(of_checklist(folder, path, files)),
        name if name.ends_with(".jsonl") => Some(Tool::Beads),
        name if name.ends_with(".json") => {
            let document = document(path, files);
            let has_stories = json::key(&document, "userStories").is_some();
            let has_tasks = name == "tasks.json" || !task_master::tags(&document).is_empty();
            Some(if has_tasks && !has_stories { Tool::TaskMaster } else { Tool::Ralph })
        }
        _ => None,
    }
}

fn in_folder(folder: &str, names: &[String], files: &dyn Files) -> Option<(Tool, String)> {
    let (above, own) = split(folder);
    if own.eq_ignore_ascii_case("tasks") && backlog_md::is_backlog(above, files) {
        return Some((Tool::BacklogMd, above.to_owned()));
    } else if backlog_md::is_backlog(folder, files) {
        return Some((Tool::BacklogMd, folder.to_owned()));
    } else if own == ".taskmaster" {
        return Some((Tool::TaskMaster, join(folder, "tasks/tasks.json")));
    }
    // A list of tasks that lies among ticket files is a note about them.
    let is_ticket = |name: &String| is_ticket_folder(name) || is_markdown(name) && layout::id(name).is_some();
    if names.iter().any(is_ticket) && by_place(folder).is_none() {
        return None;
    }
    let wanted = ["tasks.md", "issues.jsonl", "beads.jsonl", "tasks.json", "prd.json"];
    let name = wanted.iter().find_map(|wanted| names.iter().find(|name| name.eq_ignore_ascii_case(wanted)));
    let path = name.map(|name| join(folder, name)).or((own == ".beads").then(|| join(folder, "issues.jsonl")))?;
    Some((of_file(&path, files)?, path))
}

fn by_place(folder: &str) -> Option<Tool> {
    folder.rsplit('/').find_map(|name| match name {
        ".kiro" => Some(Tool::Kiro),
        "openspec" => Some(Tool::Openspec),
        ".specify" => Some(Tool::SpecKit),
        _ => None,
    })
}

/// A checklist is known by its place, or else by the numbers of its tasks, or else by its neighbours.
fn of_checklist(folder: &str, path: &str, files: &dyn Files) -> Tool {
    let text = generic::source(path, files).map(|source| source.text.clone()).unwrap_or_default();
    by_place(folder).unwrap_or(if pattern!(r"(?i)\[.\]\W*T-?\d").is_match(&text) {
        Tool::SpecKit
    } else if pattern!(r"(?im)^[-*] \[.\]\W*\d+\.?\s|_requirements:").is_match(&text) {
        Tool::Kiro
    } else if files.read(&join(folder, "proposal.md")).is_ok() {
        Tool::Openspec
    } else {
        Tool::SpecKit
    })
}

/// The sources in `folder` that may be backlogs, because they lie where one of the tools would put them.
pub fn candidates(folder: &str, files: &dyn Files) -> Vec<String> {
    let folder = normalised(folder);
    let mut sources = Vec::new();
    for place in FEATURES.map(|place| join(&folder, place)) {
        for feature in files.list(&place).unwrap_or_default().iter().map(|name| join(&place, name)) {
            let has_tickets = files.list(&feature).is_ok_and(|names| {
                place.ends_with(".scratch") && names.iter().any(|name| is_markdown(name) && layout::id(name).is_some())
                    || names.iter().any(|name| is_ticket_folder(name))
            });
            let is_backlog = has_tickets || files.list(&feature).is_ok() && locate(&feature, files).is_some();
            sources.extend(is_backlog.then_some(feature));
        }
    }
    for place in SINGLE.map(|place| normalised(&join(&folder, place))) {
        match files.list(&place).ok().and_then(|_| locate(&place, files)) {
            Some(Location { tool: Tool::TaskMaster, path, .. }) => {
                match &task_master::tags(&document(&path, files))[..] {
                    [] | ["master"] => sources.push(path),
                    tags => sources.extend(tags.iter().map(|tag| format!("{path}#{tag}"))),
                }
            }
            location => sources.extend(location.map(|location| location.path)),
        }
    }
    sources
}

fn document(path: &str, files: &dyn Files) -> Value {
    generic::source(path, files).and_then(|source| generic::json(&source)).unwrap_or_default()
}
