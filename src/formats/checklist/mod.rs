//! Markdown task lists, such as OpenSpec's `tasks.md`: read in order with their prerequisites, and ticked in place.
//!
//! Every line that OpenSpec counts as a task is one here too, nested or fenced, so that a list which we have ticked is
//! one that it calls complete.

mod fields;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use self::fields::{Field, ID};
use super::{Edit, Reading};
use crate::problem::{Code, Place, Problem, Problems, Source, suggest};
use crate::shape::Shape;

/// The most tasks in one list.
const MOST: usize = 1000;

/// A bullet, a box, and the rest of the line.
static TASK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:[-*+]|\d{1,9}[.)])\s*(?:[\[［](\s*[^\]］\s]?\s*)[\]］]|【(\s*[xX]?\s*)】)(.*)")
        .expect("it compiles")
});
/// A number such as `2.1`, `T001` or `Task 2.1` at the start of a task. Kiro puts a `*` before that of an optional one.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"^(?:\\?\* +)?\**(?:Task +)?({ID})(?:[.:)]?\**[^\S\n]+|：\**)")).expect("it compiles")
});

#[derive(Debug, Serialize, JsonSchema)]
struct Checklist {
    items: Vec<Task>,
    /// The ids of the tasks that are not done.
    open: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
struct Task {
    /// Its own number, or else its place in the list: `2`, or `item-2` if another task has that number.
    id: String,
    /// Its line, without the box, the number and the fields.
    title: String,
    /// Its line and the indented lines under it.
    text: String,
    /// The heading above it.
    section: String,
    done: bool,
    files: Vec<String>,
    tags: Vec<String>,
    depends_on: Vec<String>,
    /// `depends_on`, and the earlier tasks that it may collide with.
    needs: Vec<String>,
    /// The nearest open task above it, for working in order.
    previous: Option<String>,
    /// What its box holds.
    #[serde(skip)]
    mark: Range<usize>,
    #[serde(skip)]
    indent: usize,
    /// Whether it names files or prerequisites in prose, so that its fields may not hold them all.
    #[serde(skip)]
    is_vague: bool,
}

pub fn shape() -> Shape {
    Shape::of::<Checklist>()
}

pub fn read(source: &Arc<Source>) -> Result<Reading, Problems> {
    let items = tasks(source)?;
    let open = items.iter().filter(|task| !task.done).map(|task| task.id.clone()).collect();
    Ok(Reading { value: serde_json::json!(Checklist { items, open }), ..Reading::default() })
}

/// The text with the box of the selected task ticked or cleared.
pub fn edit(source: &Arc<Source>, edit: &Edit) -> Result<String, Problem> {
    let only_sets_done = edit.set.len() == 1 && edit.append.is_none();
    let (Some(id), Some(done), true) =
        (&edit.select, edit.set.get("done").and_then(|done| done.as_bool()), only_sets_done)
    else {
        let problem = Problem::error(Code::BadEdit, "a checklist can only have a task ticked or cleared");
        return Err(problem.help("`select` the task's id, and `set: {done: true}`"));
    };
    let tasks = scan(&source.text);
    let task = tasks.iter().find(|task| task.id == *id).ok_or_else(|| {
        Problem::error(Code::BadEdit, format!("{} has no task `{id}`", source.name))
            .help(suggest(id, tasks.iter().map(|task| task.id.as_str())))
    })?;
    let mut text = source.text.clone();
    if task.done != done {
        text.replace_range(task.mark.clone(), if done { "x" } else { " " });
    }
    Ok(text)
}

fn tasks(source: &Arc<Source>) -> Result<Vec<Task>, Problems> {
    let mut tasks = scan(&source.text);
    if tasks.len() > MOST {
        return Err(Problem::error(Code::BadChecklist, format!("{} has over {MOST} tasks", source.name)).into());
    }
    let (mut problems, mut earlier) = (Problems::new(), HashSet::new());
    for index in 0..tasks.len() {
        let (before, [task, ..]) = tasks.split_at_mut(index) else { break };
        task.read_fields(before);
        let place = Place::Bytes(task.mark.clone());
        let mut refuse = |message: String, help: &str| {
            problems.push(Problem::error(Code::BadChecklist, message).help(help).at(source, place.clone()));
        };
        for unknown in task.depends_on.iter().filter(|id| !earlier.contains(*id)) {
            refuse(
                format!("task {} depends on `{unknown}`, which is no task above it", task.id),
                "list prerequisites first",
            );
        }
        if !earlier.insert(task.id.clone()) {
            refuse(format!("two tasks are numbered {}", task.id), "give every task a number of its own");
        }
        task.previous = before.iter().rfind(|other| !other.done).map(|other| other.id.clone());
        let needed = before.iter().filter(|other| task.depends_on.contains(&other.id) || task.may_collide_with(other));
        task.needs = needed.map(|other| other.id.clone()).collect();
    }
    if problems.is_empty() { Ok(tasks) } else { Err(problems) }
}

fn scan(text: &str) -> Vec<Task> {
    let (mut tasks, mut section, mut offset) = (Vec::<Task>::new(), "", 0);
    // The first of the tasks that an indented line may belong to.
    let mut open = 0;
    for line in text.split_inclusive(['\n', '\r']) {
        let indent = line.len() - line.trim_start().len();
        // `- [1](page)` is a link, unless the brackets are blank.
        let found =
            TASK.captures(line).and_then(|found| Some((found.get(1).or(found.get(2))?, found.get(3)?.as_str())));
        let found = found.filter(|(mark, rest)| {
            !rest.starts_with(['(', '[']) || !mark.is_empty() && mark.as_str().trim().is_empty()
        });
        // spec-kit's notes explain its `[P]` in a bullet, which is no task.
        let is_legend = |mark: &str, rest: &str| mark.trim() == "P" && !NUMBER.is_match(rest.trim_start());
        if let Some((mark, rest)) = found.filter(|(mark, rest)| !is_legend(mark.as_str(), rest)) {
            tasks.push(Task {
                text: rest.trim().to_owned(),
                section: section.to_owned(),
                done: ["x", "X", "ｘ", "Ｘ"].contains(&mark.as_str().trim()),
                mark: offset + mark.start()..offset + mark.end(),
                indent,
                ..Task::default()
            });
        } else if !line.starts_with(char::is_whitespace) {
            section = line.strip_prefix('#').map_or(section, |heading| heading.trim_start_matches('#').trim());
            open = tasks.len();
        } else if open < tasks.len() && !line.trim().is_empty() {
            let owner = (open..tasks.len()).rfind(|&index| tasks[index].indent < indent).unwrap_or(tasks.len() - 1);
            tasks[owner].text.extend(["\n", line.trim_end()]);
        }
        offset += line.len();
    }
    name(&mut tasks);
    tasks
}

/// Gives each task its id and its title.
fn name(tasks: &mut [Task]) {
    let mut uses = HashMap::<_, usize>::new();
    for number in tasks.iter().filter_map(|task| NUMBER.captures(&task.text)) {
        *uses.entry(number[1].to_owned()).or_default() += 1;
    }
    for task in tasks.iter_mut() {
        // A `T1.1` that starts several tasks names what they are steps of.
        let number = NUMBER.captures(&task.text).filter(|number| uses[&number[1]] == 1 || !number[0].contains('T'));
        if let Some(number) = number {
            (task.id, task.text) = (number[1].to_owned(), task.text[number[0].len()..].to_owned());
        }
        task.title = fields::split(task.text.lines().next().unwrap_or_default()).0.trim().to_owned();
    }
    let taken: HashSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
    for (index, task) in tasks.iter_mut().enumerate().filter(|(_, task)| task.id.is_empty()) {
        let place = (index + 1).to_string();
        task.id = if taken.contains(&place) { format!("item-{place}") } else { place };
    }
}

/// The ids of the tasks that a number or a range names, if they are among `tasks`.
fn named(value: &str, tasks: &[Task]) -> Option<Vec<String>> {
    let (first, last) = value.split_once("..").unwrap_or((value, value));
    let place = |id| tasks.iter().position(|task| task.id == id);
    let range = tasks.get(place(first)?..=place(last)?).filter(|range| !range.is_empty())?;
    Some(range.iter().map(|task| task.id.clone()).collect())
}

impl Task {
    fn read_fields(&mut self, before: &[Self]) {
        for (field, list) in fields::split(&self.text).1 {
            let values =
                list.values.iter().filter(|value| !["-", "none", "n/a", "无"].contains(&&*value.to_lowercase()));
            match field {
                Field::Files => {
                    self.files.extend(values.map(|file| file.trim_start_matches("./").to_owned()));
                    self.is_vague |= !list.prose.is_empty();
                }
                Field::Tags => self.tags.extend(values.map(|tag| tag.to_lowercase())),
                Field::DependsOn => {
                    // A word without a digit may be the end of a remark, as in `1.1 — the lexer, mostly`.
                    let ids = values.filter(|value| list.remarks.is_empty() || value.contains(char::is_numeric));
                    self.depends_on.extend(ids.flat_map(|id| named(id, before).unwrap_or_else(|| vec![id.clone()])));
                }
                Field::Remark => {
                    let ids: Vec<_> = values.map(|value| named(value, before)).collect();
                    self.is_vague |= ids.contains(&None) || !list.remarks.is_empty();
                    self.depends_on.extend(ids.into_iter().flatten().flatten());
                }
            }
        }
    }

    /// A task that names no files may touch any, and a glob any in the folder that it starts in.
    fn may_collide_with(&self, other: &Self) -> bool {
        fn fixed(file: &str) -> &Path {
            let folder = |glob| file[..glob].rsplit_once('/').map_or("", |(folder, _)| folder);
            Path::new(file.find(['*', '?', '{']).map_or(file, folder))
        }
        let overlap = |a: &String, b: &String| fixed(a).starts_with(fixed(b));
        let shares = |file| other.files.iter().any(|theirs| overlap(file, theirs) || overlap(theirs, file));
        [self, other].iter().any(|task| task.files.is_empty() || task.is_vague) || self.files.iter().any(shares)
    }
}
