//! The export of a Beads database, `.beads/issues.jsonl`: one issue on each line.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::item::{blockers_first, criteria_in};
use super::json::{self, Text};
use super::{Item, Listing};
use crate::formats::tickets::status::word;
use crate::formats::tickets::{Page, Standing, Status};
use crate::problem::{Code, Place, Problem, Source};

/// The types that `bd ready` leaves out, because they are Beads' own machinery.
const INTERNAL: [&str; 8] = ["merge-request", "gate", "molecule", "message", "agent", "role", "rig", "event"];
const USUAL_PRIORITY: i64 = 2;

#[derive(Deserialize)]
struct Issue {
    id: Text,
    title: Text,
    #[serde(default)]
    status: String,
    priority: Option<i64>,
    #[serde(default)]
    issue_type: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    design: String,
    #[serde(default)]
    acceptance_criteria: String,
    #[serde(default)]
    notes: String,
    #[serde(default)]
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    depends_on_id: Text,
    #[serde(rename = "type", default)]
    kind: String,
}

pub fn read(source: &Arc<Source>) -> Listing {
    let mut listing = Listing { id: source.name.clone(), title: "Beads issues".to_owned(), ..Listing::default() };
    let (mut items, mut offset) = (Vec::new(), 0);
    for (index, line) in source.text.split_inclusive('\n').enumerate() {
        let place = Place::Bytes(offset..offset + line.trim_end().len());
        offset += line.len();
        if line.trim().is_empty() {
            continue;
        }
        let entry =
            serde_json::from_str::<Value>(line).map_err(|error| format!("no JSON at column {}", error.column()));
        // Newer exports also hold memories and a header.
        let is_other = |entry: &Value| match json::field(entry, "_type").as_str() {
            Some(kind) => !kind.eq_ignore_ascii_case("issue"),
            None => entry.get("_schema").is_some(),
        };
        if entry.as_ref().is_ok_and(is_other) {
            continue;
        }
        match entry.as_ref().map_err(String::clone).and_then(json::typed::<Issue>) {
            Ok(issue) if word(&issue.status) == "tombstone" => listing.put_away.push(issue.id.0),
            Ok(issue) => items.push((issue.priority.unwrap_or(USUAL_PRIORITY), item(issue, &source.name))),
            Err(why) => {
                let why = format!("line {} cannot be read: {why}", index + 1);
                listing
                    .warnings
                    .push(Problem::warning(Code::Tickets, format!("in `{}`, {why}", source.name)).at(source, place));
                let id = entry.ok().as_ref().and_then(json::id_of).unwrap_or_else(|| format!("line-{}", index + 1));
                items.push((USUAL_PRIORITY, Item::unreadable(id, &source.name, why)));
            }
        }
    }
    items.sort_by_key(|(priority, _)| *priority);
    // `bd close` refuses an issue with an open blocker, and tickets are closed in the backlog's order.
    Listing { items: blockers_first(items.into_iter().map(|(_, item)| item).collect()), ..listing }
}

fn item(issue: Issue, path: &str) -> Item {
    let status = if issue.status.is_empty() { "open".to_owned() } else { word(&issue.status) };
    let standing = match status.as_str() {
        "in-progress" | "blocked" | "pinned" | "hooked" => Standing::NeedsPerson,
        other => Standing::of(other),
    };
    let of_kind = |kinds: &'static [&str]| {
        let fitting = issue.dependencies.iter().filter(move |link| kinds.contains(&word(&link.kind).as_str()));
        fitting.map(|link| link.depends_on_id.0.clone())
    };
    let flaw = match word(&issue.issue_type).as_str() {
        kind @ ("epic" | "milestone") => {
            Some(format!("its type is `{kind}`: its children are built, and you close it"))
        }
        kind @ ("decision" | "spike") => Some(format!("its type is `{kind}`, so there is nothing to build")),
        kind if INTERNAL.contains(&kind) => Some(format!("its type is `{kind}`, which Beads keeps for itself")),
        _ => of_kind(&["conditional-blocks"]).next().map(|other| format!("it is to run only if {other} fails")),
    };
    let criteria = Some(criteria_in(&issue.acceptance_criteria)).filter(|criteria| !criteria.is_empty());
    let sections = [
        ("Description", &*issue.description),
        ("Design", &issue.design),
        ("Acceptance criteria", &issue.acceptance_criteria),
    ];
    let mut item =
        Item::new(&issue.id.0, path, &issue.title.0, Status { word: status, standing }).with_sections(&sections);
    item.body.extend((!issue.notes.is_empty()).then(|| format!("\n## Notes\n\n{}\n", issue.notes)));
    Item {
        criteria: criteria.unwrap_or_else(|| Page::parse(&issue.description).criteria),
        blockers: of_kind(&["blocks", "waits-for", ""]).collect(),
        parent: of_kind(&["parent-child"]).next(),
        flaw,
        ..item
    }
}
