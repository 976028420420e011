//! Markdown task lists, such as OpenSpec's `tasks.md`: read in order with their prerequisites, and ticked in place.
//!
//! Every line that OpenSpec counts as a task is one here too, nested or fenced, so that a list which we have ticked is
//! one that it calls complete.

mod fields;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use self::fields::Field;
use super::{Edit, Reading};
use crate::problem::{Place, Problem, Problems, Source, suggest};
use crate::shape::Shape;

/// The most tasks in one list.
const MOST: usize = 1000;

/// A bullet, a box, and the rest of the line.
static TASK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:[-*+]|\d{1,9}[.)])\s*(?:[\[［](\s*[^\]］\s]?\s*)[\]］]|【(\s*[xX]?\s*)】)(.*)")
        .expect("it compiles")
});
/// A number such as `2.1` or `T001` at the start of a task.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\**((?:T-?)?[0-9]+(?:\.[0-9]+)*)[.:)]?\**\s+").expect("it compiles"));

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
    /// Whether `files` may not be all that it names.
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
        if let Some((mark, rest)) = found {
            let number = NUMBER.captures(rest.trim());
            let title = rest.trim()[number.as_ref().map_or(0, |number| number[0].len())..].to_owned();
            tasks.push(Task {
                id: number.map(|number| number[1].to_owned()).unwrap_or_default(),
                title: fields::split(&title).0.trim().to_owned(),
                text: title,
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
    let taken: HashSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
    for (index, task) in tasks.iter_mut().enumerate().filter(|(_, task)| task.id.is_empty()) {
        let place = (index + 1).to_string();
        task.id = if taken.contains(&place) { format!("item-{place}") } else { place };
    }
    tasks
}

impl Task {
    fn read_fields(&mut self) {
        for (field, list) in fields::split(&self.text).1 {
            let values =
                list.values.iter().filter(|value| !["-", "none", "n/a", "无"].contains(&&*value.to_lowercase()));
            match field {
                Field::Files => {
                    self.files.extend(values.map(|file| file.trim_start_matches("./").to_owned()));
                    self.is_vague |= !list.prose.is_empty();
                }
                Field::Tags => self.tags.extend(values.map(|tag| tag.to_lowercase())),
                Field::DependsOn => self.depends_on.extend(values.cloned()),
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

    #[test]
    fn a_task_waits_however_the_reason_is_written() {
        for (first, second, needs) in [
            ("a.ts", " (files: b.ts)", json!([])),
            ("a.ts", " (files: b.ts, depends_on: T1)", json!(["T1"])),
            ("a.ts", " (files: b.ts) (depends on T1)", json!(["T1"])),
            ("a.ts", "\n  - files: b.ts\n  - depends_on:\n    - T1", json!(["T1"])),
            ("app/(auth)/page.tsx, b.ts", " (files: b.ts)", json!(["T1"])),
            ("`a.ts` (new), `b.ts` (edit)", " (files: b.ts)", json!(["T1"])),
            ("src/*.ts", " (files: src/b.ts)", json!(["T1"])),
            ("src/*.ts", " (files: docs/b.md)", json!([])),
            ("`a.ts` and its tests", " (files: b.ts)", json!(["T1"])),
        ] {
            let list = read(&source(&format!("- [ ] T1 a (files: {first})\n- [ ] T2 b{second}\n"))).unwrap().value;
            assert_eq!(
                (&list["items"][1]["needs"], &list["items"][1]["title"]),
                (&needs, &json!("b")),
                "{first} {second}"
            );
        }
    }

    #[test]
    fn wide_boxes_and_unnumbered_subtasks_are_tasks() {
        let text = "- [ ] 1 a\n  - [ ] part\n  - tags: x\n- ［ ］ 2 b\n- 【x】 3 c\n- 【注】 d\n";
        let list = read(&source(text)).unwrap().value;
        assert_eq!((&list["open"], &list["items"][0]["tags"]), (&json!(["1", "item-2", "2"]), &json!(["x"])));
        let tick = Edit { select: Some("2".into()), set: [("done".into(), json!(true))].into(), ..Edit::default() };
        assert_eq!(edit(&source(text), &tick).unwrap(), text.replace("［ ］", "［x］"));
    }
}
