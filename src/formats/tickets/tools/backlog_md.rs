//! Backlog.md: a Markdown file for each task in `backlog/tasks/`, with YAML front matter.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::item::comparable;
use super::json::{self, Text};
use super::{Item, Listing, markdown};
use crate::formats::tickets::folder::{join, split};
use crate::formats::tickets::layout::{is_companion, is_markdown};
use crate::formats::tickets::markup::front_matter;
use crate::formats::tickets::status::word;
use crate::formats::tickets::{Page, Standing, Status};
use crate::formats::{Files, pattern};
use crate::problem::{Code, Place, Problem, Source};
use crate::yaml;

/// Where finished tasks are moved.
const PUT_AWAY: [&str; 3] = ["completed", "archive/tasks", "archive"];

#[derive(Deserialize)]
struct FrontMatter {
    id: Text,
    #[serde(default)]
    title: Text,
    #[serde(default)]
    status: String,
    #[serde(default)]
    dependencies: Vec<Text>,
    #[serde(alias = "parent")]
    parent_task_id: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    project_name: Text,
    statuses: Vec<String>,
    default_status: String,
    task_prefix: Option<String>,
}

/// `folder` holds `tasks/`.
pub fn read(folder: &str, files: &dyn Files) -> Result<Listing, Problem> {
    let settings = Settings::read(folder, files)?;
    let title = Some(settings.project_name.0.clone()).filter(|name| !name.is_empty());
    let mut listing =
        Listing { id: folder.to_owned(), title: title.unwrap_or("Backlog".to_owned()), ..Listing::default() };
    for path in task_files(&join(folder, "tasks"), files) {
        let read = markdown(&path, files).and_then(|source| item(&source, &settings));
        listing.items.push(read.unwrap_or_else(|Problem { message, .. }| {
            listing.warnings.push(Problem::warning(Code::Tickets, format!("`{path}` is held: {message}")));
            Item::unreadable(id_in_name(&path), &path, message)
        }));
    }
    listing.items.sort_by_cached_key(|item| {
        let numbers = pattern!(r"\d+").find_iter(&item.id).map(|number| number.as_str().parse().unwrap_or(u64::MAX));
        numbers.collect::<Vec<_>>()
    });
    let put_away = PUT_AWAY.iter().flat_map(|name| task_files(&join(folder, name), files));
    listing.put_away = put_away.map(|path| id_in_name(&path)).collect();
    Ok(listing)
}

/// The task with the project's finished status and its acceptance criteria ticked.
pub fn close(folder: &str, source: &Arc<Source>, files: &dyn Files) -> Result<String, Problem> {
    let settings = Settings::read(folder, files)?;
    let is_built = |text: &str| {
        let read = item(&Source::decode(&source.name, text.as_bytes()), &settings);
        read.is_ok_and(|item| item.status.standing == Standing::Built)
    };
    let (head, body) = source.text.split_at(front_matter(&source.text).len());
    let done = settings.finished_status();
    let done = if pattern!(r"^\w[\w ]*$").is_match(done) { done.to_owned() } else { Value::from(done).to_string() };
    let status = pattern!(r#"(?im)^(["']?status["']?[ \t]*:[ \t]*)[^\r\n#]*[^\s#]"#);
    let head = if is_built(&source.text) {
        head.into()
    } else {
        status.replace(head, |old: &regex::Captures| format!("{}{done}", &old[1]))
    };
    let (mut text, mut section, mut is_code) = (head.into_owned(), None, false);
    for line in body.split_inclusive('\n') {
        is_code ^= pattern!(r"^\s*(?:```+[^`]*$|~~~)").is_match(line);
        if let Some(heading) = pattern!(r"^(#+)\s+(.*)").captures(line).filter(|_| !is_code) {
            let level = heading[1].len();
            let starts = heading[2].to_lowercase().starts_with("acceptance criteria");
            section = if starts { Some(level) } else { section.filter(|above| *above < level) };
        }
        section = section.filter(|_| !line.contains("AC:END"));
        let open_box = pattern!(r"^(\s*(?:[-*+－＊＋]|\d+[.)])\s*[\[［【])\s([\]］】])");
        text += &open_box.replace(line, if section.is_some() && !is_code { "${1}x$2" } else { "$0" });
    }
    let refused =
        || Problem::error(Code::Tickets, format!("cannot close `{}`: its status cannot be rewritten", source.name));
    is_built(&text).then_some(text).ok_or_else(refused)
}

/// Whether `folder` is the one that Backlog.md keeps.
pub fn is_backlog(folder: &str, files: &dyn Files) -> bool {
    let tasks = || task_files(&join(folder, "tasks"), files);
    let is_named_so = ["backlog", ".backlog"].contains(&split(folder).1.to_lowercase().as_str());
    let has_settings =
        settings_file(folder, files).is_some_and(|source| pattern!("statuses|project_name").is_match(&source.text));
    has_settings && (is_named_so || !tasks().is_empty())
        || is_named_so && tasks().iter().any(|path| pattern!(r"/[A-Za-z]+-[\d.]+ - [^/]*$").is_match(path))
}

fn task_files(folder: &str, files: &dyn Files) -> Vec<String> {
    let names = files.list(folder).unwrap_or_default().into_iter();
    names.filter(|name| is_markdown(name) && !is_companion(name)).map(|name| join(folder, &name)).collect()
}

/// `task-27` of `task-27 - Title.md`.
fn id_in_name(path: &str) -> String {
    let name = split(path).1;
    pattern!(r"^[A-Za-z]+-\d+(?:\.\d+)*").find(name).map_or(name, |id| id.as_str()).to_owned()
}

fn item(source: &Arc<Source>, settings: &Settings) -> Result<Item, Problem> {
    let broken = |why: String| Problem::error(Code::Tickets, why);
    let text = source.with_lf();
    let (head, body) = text.split_at(front_matter(&text).len());
    if head.is_empty() {
        return Err(broken("it has no front matter".to_owned()));
    }
    // Like Backlog.md, this accepts `assignee: @sam`, which is no YAML. The closing line would start a second document.
    let head = pattern!(r"(?im)^((?:assignee|reporter):).*@.*$").replace_all(head.trim_end(), "$1");
    let head = Source::decode(&source.name, head[..head.len() - "---".len()].as_bytes());
    let document = yaml::parse(&head).map_err(|problem| {
        let line = match problem.place {
            Place::Bytes(range) => format!(" at line {}", head.text[..range.start].matches('\n').count() + 1),
            _ => String::new(),
        };
        broken(format!("its front matter cannot be read{line}: {}", problem.message))
    })?;
    let front: FrontMatter =
        json::typed(&document).map_err(|why| broken(format!("its front matter does not fit: {why}")))?;
    // Backlog.md takes a bare number for the task that has it.
    let prefix = settings.task_prefix.as_deref().unwrap_or("task");
    let full =
        |id: Text| if id.0.starts_with(|c: char| c.is_ascii_digit()) { format!("{prefix}-{}", id.0) } else { id.0 };
    // The definition of done is the project's checklist for every task, and says nothing of what this one is to do.
    let own = pattern!(r"(?im)^(#+) +definition of done.*").replace_all(body, "$1 Related");
    let page = Page::parse(&format!("# Task\n{own}"));
    let unnumbered = |criterion: &String| pattern!(r"^#\d+\s+").replace(criterion, "").into_owned();
    let item = Item::new(front.id.0, &source.name, &front.title.0, settings.status(&front.status));
    Ok(Item {
        criteria: page.criteria.iter().map(unnumbered).collect(),
        body: format!("# {}\n\n{}\n", item.title, body.trim()),
        substance: page.substance,
        blockers: front.dependencies.into_iter().map(full).collect(),
        parent: front.parent_task_id.map(full).filter(|parent| comparable(parent) != comparable(&item.id)),
        ..item
    })
}

fn settings_file(folder: &str, files: &dyn Files) -> Option<Arc<Source>> {
    let paths = [join(folder, "config.yml"), join(folder, "config.yaml"), join(split(folder).0, "backlog.config.yml")];
    paths.iter().find_map(|path| Some(Source::decode(path, &files.read(path).ok()?)))
}

impl Settings {
    fn read(folder: &str, files: &dyn Files) -> Result<Self, Problem> {
        let mut settings = Self::default();
        if let Some(source) = settings_file(folder, files).filter(|source| !source.text.trim().is_empty()) {
            let broken = |why| Problem::error(Code::Tickets, format!("cannot read `{}`: {why}", source.name));
            settings = json::typed(&yaml::parse_past_duplicates(&source)?.0).map_err(broken)?;
        }
        if settings.statuses.is_empty() {
            settings.statuses = ["To Do", "In Progress", "Done"].map(str::to_owned).into();
        }
        Ok(settings)
    }

    /// A word with a known meaning keeps it. Of the project's own, new tasks get the default one, and the last is final.
    fn status(&self, written: &str) -> Status {
        let given = word(written);
        let is = |status: Option<&String>| status.is_some_and(|status| word(status) == given);
        let first = Some(&self.default_status).filter(|status| !status.is_empty()).or(self.statuses.first());
        let has = |standing| {
            self.statuses.iter().any(|status| word(status) != "blocked" && Standing::of(&word(status)) == standing)
        };
        let standing = match Standing::of(&given) {
            _ if given.is_empty() => Standing::Unknown,
            _ if given == "blocked" || given == "in-progress" => Standing::NeedsPerson,
            Standing::Unknown | Standing::NeedsPerson if is(first) && !has(Standing::Open) => Standing::Open,
            Standing::Unknown if is(self.statuses.last()) && !has(Standing::Built) => Standing::Built,
            Standing::Unknown if is(self.statuses.last()) => Standing::Dropped,
            Standing::Unknown if self.statuses.iter().any(|status| is(Some(status))) => Standing::NeedsPerson,
            known => known,
        };
        Status { word: given, standing }
    }

    fn finished_status(&self) -> &str {
        self.statuses
            .iter()
            .find(|status| self.status(status).standing == Standing::Built)
            .map_or("Done", String::as_str)
    }
}
