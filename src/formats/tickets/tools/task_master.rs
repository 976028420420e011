//! Task Master's `tasks.json`: a list of tasks under each tag. A task is a ticket, and its subtasks are part of its text.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::item::{comparable, criteria_in};
use super::json::{self, List, Text};
use super::{Item, Listing};
use crate::formats::tickets::folder::{join, split};
use crate::formats::tickets::status::word;
use crate::formats::tickets::{Standing, State, Status, Ticket};
use crate::formats::{Files, generic};
use crate::problem::{Code, KeyPath, Place, Problem, Source, suggest};

const DEFAULT_TAG: &str = "master";

#[derive(Deserialize)]
struct Task {
    id: Text,
    title: Text,
    #[serde(default)]
    description: String,
    #[serde(default)]
    details: String,
    #[serde(default, rename = "teststrategy")]
    test_strategy: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    dependencies: Vec<Text>,
    #[serde(default)]
    subtasks: Vec<Task>,
}

/// Without a `tag`, the one that Task Master itself would use is read.
pub fn read(source: &Arc<Source>, tag: Option<&str>, files: &dyn Files) -> Result<Listing, Problem> {
    let document = generic::json(source)?;
    let tag = tag.map_or_else(|| current_tag(&source.name, files), str::to_owned);
    let mut warnings = Vec::new();
    let tasks = tasks(source, &document, &tag)?.read::<Task>(&mut warnings);
    let readable = || tasks.iter().flatten();
    let finished: Vec<_> = readable()
        .flat_map(|task| task.subtasks.iter().map(move |subtask| (task, subtask)))
        .filter(|(_, subtask)| status(&subtask.status).standing.state() == State::Done)
        .map(|(task, subtask)| format!("{}.{}", task.id.0, subtask.id.0))
        .collect();
    let item =
        |task: Result<Task, Box<Item>>| task.map_or_else(|item| *item, |task| item(&task, &source.name, &finished));
    let metadata = json::field(json::field(&document, &tag), "metadata");
    let title = json::field(metadata, "projectName").as_str().map_or_else(|| format!("Tasks of {tag}"), str::to_owned);
    let items = tasks.into_iter().map(item).collect();
    Ok(Listing { id: format!("{}#{tag}", source.name), title, items, warnings, ..Listing::default() })
}

/// `backlog` is the id that [`read`] gave, which names the tag.
pub fn close(source: &Arc<Source>, backlog: &str, ticket: &Ticket) -> Result<String, Problem> {
    let tag = backlog.rsplit_once('#').map_or(DEFAULT_TAG, |(_, tag)| tag);
    tasks(source, &generic::json(source)?, tag)?.set(ticket, "status", "done".into())
}

/// The tags that have a list of tasks. A file from before there were tags has only the default one.
pub fn tags(document: &Value) -> Vec<&str> {
    if json::field(document, "tasks").is_array() {
        return vec![DEFAULT_TAG];
    }
    let entries = document.as_object().into_iter().flatten();
    entries.filter(|(_, tagged)| json::field(tagged, "tasks").is_array()).map(|(tag, _)| tag.as_str()).collect()
}

fn tasks<'a>(source: &'a Arc<Source>, document: &'a Value, tag: &str) -> Result<List<'a>, Problem> {
    let list = |object: &'a Value| json::key(object, "tasks").filter(|key| object[key].is_array());
    let tagged = json::key(document, tag).and_then(|tag| Some(KeyPath::default().key(tag).key(list(&document[tag])?)));
    let untagged = list(document).filter(|_| tag == DEFAULT_TAG).map(|key| KeyPath::default().key(key));
    let at = tagged.or(untagged).ok_or_else(|| {
        let help = format!("name a tag as `{}#TAG`: {}", source.name, suggest(tag, tags(document)));
        let problem = Problem::error(Code::Tickets, format!("`{}` has no tasks under the tag `{tag}`", source.name));
        problem.help(help).at(source, Place::File)
    })?;
    Ok(List { source, document, at })
}

fn current_tag(path: &str, files: &dyn Files) -> String {
    let home = split(split(path).0).0;
    let setting = |file: &str, pointer: &str| {
        let settings: Value = generic::json(&generic::source(&join(home, file), files).ok()?).ok()?;
        settings.pointer(pointer)?.as_str().filter(|tag| !tag.is_empty()).map(str::to_owned)
    };
    let tag = setting("state.json", "/currentTag").or_else(|| setting("config.json", "/global/defaultTag"));
    tag.unwrap_or_else(|| DEFAULT_TAG.to_owned())
}

fn status(written: &str) -> Status {
    let word = if written.trim().is_empty() { "pending".to_owned() } else { word(written) };
    let standing = match word.as_str() {
        "pending" => Standing::Open,
        "in-progress" | "blocked" => Standing::NeedsPerson,
        other => Standing::of(other),
    };
    Status { word, standing }
}

/// `finished` has the full ids of the subtasks that are done.
fn item(task: &Task, path: &str, finished: &[String]) -> Item {
    let subtasks = |with_status: bool| {
        let describe = |subtask: &Task| {
            let status = if with_status { format!(" ({})", status(&subtask.status).word) } else { String::new() };
            let texts = [&subtask.description, &subtask.details, &subtask.test_strategy].map(|text| text.trim());
            let text = texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
            format!("### {}.{} {}{status}\n\n{text}\n\n", task.id.0, subtask.id.0, subtask.title.0)
        };
        task.subtasks.iter().map(describe).collect::<String>()
    };
    let described = |subtasks: &str| {
        let sections = [
            ("Description", &*task.description),
            ("Details", &task.details),
            ("Subtasks", subtasks),
            ("Test strategy", &task.test_strategy),
        ];
        Item::new(&task.id.0, path, &task.title.0, status(&task.status)).with_sections(&sections)
    };
    // In a subtask, a plain number is a sibling. A subtask of another task stands for that task until it is done.
    let of_subtasks = task.subtasks.iter().flat_map(|subtask| &subtask.dependencies).filter(|id| id.0.contains('.'));
    let unmet = task.dependencies.iter().chain(of_subtasks).filter(|id| !finished.contains(&id.0));
    let blockers = unmet.filter_map(|id| match id.0.split_once('.') {
        Some((parent, _)) => (comparable(parent) != comparable(&task.id.0)).then(|| parent.to_owned()),
        None => Some(id.0.clone()),
    });
    Item {
        criteria: criteria_in(&task.test_strategy),
        substance: described(&subtasks(false)).substance,
        blockers: blockers.collect(),
        ..described(&subtasks(true))
    }
}
