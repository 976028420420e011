//! Markdown task lists, such as OpenSpec's `tasks.md`: read in order with their prerequisites, and ticked in place.
//!
//! Every line that OpenSpec counts as a task is one here too, nested or fenced, so that a list which we have ticked is
//! one that it calls complete.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Edit, Reading};
use crate::problem::{Place, Problem, Problems, Source, suggest};
use crate::shape::Shape;

/// The most tasks in one list.
const MOST: usize = 1000;

/// A bullet, a box, and the rest of the line.
static TASK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(?:[-*+]|\d{1,9}[.)])\s*\[(\s*[^\]\s]?\s*)\](.*)").expect("it compiles"));
/// A number such as `2.1` at the start of a task.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\**([0-9]+(?:\.[0-9]+)*)[.:)]?\**\s+").expect("it compiles"));
/// `(files: a, b)` within a task, or `- files: a, b` on a line under it.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"\**(files?|depends[ _-]on|tags?)\**\s*[:：]\**";
    Regex::new(&format!(r"(?im)^\s*[-*+]?\s*{name}(.*)$|[(（]\s*{name}([^)）\n]*)[)）]")).expect("it compiles")
});

#[derive(Debug, Serialize, JsonSchema)]
struct Checklist {
    items: Vec<Task>,
    /// The ids of the tasks that are not done.
    open: Vec<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
struct Task {
    /// Its own number, or else its place in the list.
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
        let problem = Problem::error("bad-edit", "a checklist can only have a task ticked or cleared");
        return Err(problem.help("`select` the task's id, and `set: {done: true}`"));
    };
    let tasks = scan(&source.text);
    let task = tasks.iter().find(|task| task.id == *id).ok_or_else(|| {
        Problem::error("bad-edit", format!("{} has no task `{id}`", source.name))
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
        return Err(Problem::error("bad-checklist", format!("{} has over {MOST} tasks", source.name)).into());
    }
    let (mut problems, mut earlier) = (Problems::new(), HashMap::new());
    for index in 0..tasks.len() {
        let (before, [task, ..]) = tasks.split_at_mut(index) else { break };
        task.read_fields();
        let place = Place::Bytes(task.mark.clone());
        let mut refuse = |message: String, help: &str| {
            problems.push(Problem::error("bad-checklist", message).help(help).at(source, place.clone()));
        };
        for unknown in task.depends_on.iter().filter(|id| !earlier.contains_key(*id)) {
            refuse(
                format!("task {} depends on `{unknown}`, which is no task above it", task.id),
                "list prerequisites first",
            );
        }
        if earlier.insert(task.id.clone(), index).is_some() {
            refuse(format!("two tasks are numbered {}", task.id), "give every task a number of its own");
        }
        task.previous = before.iter().rfind(|other| !other.done).map(|other| other.id.clone());
        let needed = before.iter().filter(|other| task.depends_on.contains(&other.id) || task.may_collide_with(other));
        task.needs = needed.map(|other| other.id.clone()).collect();
    }
    if problems.is_empty() { Ok(tasks) } else { Err(problems) }
}

fn scan(text: &str) -> Vec<Task> {
    let (mut tasks, mut section, mut offset, mut continues) = (Vec::<Task>::new(), "", 0, false);
    for line in text.split_inclusive(['\n', '\r']) {
        // `- [1](page)` is a link, unless the brackets are blank.
        let found = TASK.captures(line).and_then(|found| Some((found.get(1)?, found.get(2)?.as_str())));
        let found = found.filter(|(mark, rest)| {
            !rest.starts_with(['(', '[']) || !mark.is_empty() && mark.as_str().trim().is_empty()
        });
        if let Some((mark, rest)) = found {
            let number = NUMBER.captures(rest.trim());
            let title = rest.trim()[number.as_ref().map_or(0, |number| number[0].len())..].to_owned();
            tasks.push(Task {
                id: number.map_or_else(|| (tasks.len() + 1).to_string(), |number| number[1].to_owned()),
                title: FIELD.replace_all(&title, "").trim().to_owned(),
                text: title,
                section: section.to_owned(),
                done: mark.as_str().trim().eq_ignore_ascii_case("x"),
                mark: offset + mark.start()..offset + mark.end(),
                ..Task::default()
            });
            continues = true;
        } else if !line.starts_with(char::is_whitespace) {
            section = line.strip_prefix('#').map_or(section, |heading| heading.trim_start_matches('#').trim());
            continues = false;
        } else if let Some(task) = tasks.last_mut().filter(|_| continues && !line.trim().is_empty()) {
            task.text.extend(["\n", line.trim_end()]);
        }
        offset += line.len();
    }
    tasks
}

impl Task {
    fn read_fields(&mut self) {
        for found in FIELD.captures_iter(&self.text) {
            let (_, [name, values]) = found.extract();
            let values = values.split([',', '，', '、']).map(|value| value.trim().trim_matches(['`', '[', ']']));
            let values = values.filter(|value| !["", "-", "none"].contains(&value.to_lowercase().as_str()));
            match name.to_lowercase().trim_end_matches('s') {
                "file" => self.files.extend(values.map(|file| file.trim_start_matches("./").to_owned())),
                "tag" => self.tags.extend(values.map(str::to_lowercase)),
                _ => self.depends_on.extend(values.map(str::to_owned)),
            }
        }
    }

    /// A task that names no files may touch any.
    fn may_collide_with(&self, other: &Self) -> bool {
        let overlap = |a: &String, b: &String| std::path::Path::new(a).starts_with(b);
        let shares = |file| other.files.iter().any(|theirs| overlap(file, theirs) || overlap(theirs, file));
        self.files.is_empty() || other.files.is_empty() || self.files.iter().any(shares)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LIST: &str = "# Tasks\r\n\r\n## 1. 核心\r\n\r\n- [ ] 1.1 Parse (files: `src/a.rs`, src/b.rs)\r\n\
        * [X] **1.2** Print（Files：docs/）\r\n- [~] 1.3 Join\r\n  - files: src/a.rs\r\n  - Depends on: 1.2\r\n  - tags: Critical\r\n\
        - [1](link)\r\n```\r\n  - [] fenced\r\n```\r\n";

    fn source(text: &str) -> Arc<Source> {
        Source::decode("tasks.md", text.as_bytes())
    }

    #[test]
    fn tasks_have_their_fields_and_wait_for_those_they_may_collide_with() {
        let list = read(&source(LIST)).unwrap().value;
        let all =
            |key: &str| json!(list["items"].as_array().unwrap().iter().map(|task| &task[key]).collect::<Vec<_>>());
        for line_end in ["\n", "\r"] {
            assert_eq!(read(&source(&LIST.replace("\r\n", line_end))).unwrap().value, list);
        }
        assert_eq!(list["open"], json!(["1.1", "1.3", "4"]));
        assert_eq!(all("files"), json!([["src/a.rs", "src/b.rs"], ["docs/"], ["src/a.rs"], []]));
        assert_eq!(all("title"), json!(["Parse", "Print", "Join", "fenced"]));
        assert_eq!(all("previous"), json!([null, "1.1", "1.1", "1.3"]));
        assert_eq!(all("needs"), json!([[], [], ["1.1", "1.2"], ["1.1", "1.2", "1.3"]]));
        assert_eq!(
            (&list["items"][2]["tags"], &list["items"][2]["section"]),
            (&json!(["critical"]), &json!("1. 核心"))
        );
    }

    #[test]
    fn ticking_changes_only_the_box() {
        let tick =
            |id: &str| Edit { select: Some(id.into()), set: [("done".into(), json!(true))].into(), ..Edit::default() };
        assert_eq!(edit(&source(LIST), &tick("1.3")).unwrap(), LIST.replace("[~]", "[x]"));
        assert_eq!(edit(&source(LIST), &tick("1.2")).unwrap(), LIST);
        assert_eq!(edit(&source(LIST), &tick("9")).unwrap_err().message, "tasks.md has no task `9`");
    }

    #[test]
    fn a_repeated_number_and_a_later_prerequisite_are_refused() {
        let problems = read(&source("- [ ] 1 a (depends_on: 2)\n- [ ] 2 b\n- [ ] 2 c\n")).unwrap_err();
        let messages: Vec<_> = problems.iter().map(|problem| &problem.message).collect();
        assert_eq!(messages, ["task 1 depends on `2`, which is no task above it", "two tasks are numbered 2"]);
    }
}
