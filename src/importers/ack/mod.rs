//! An ACK project: `project.md`, `tasks.yaml` and `knowledge.yaml` in `docs/ack/`, read and checked as one.

mod blackbox;
mod document;
mod fact;
mod files;
mod knowledge;
mod overlay;
mod placeholder;
mod record;
mod routing;
mod statement;
mod tasks;
mod view;

use std::io::ErrorKind;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::document::Document;
use self::fact::Fact;
use self::files::Worktree;
pub use self::files::{Board, Knowledge};
use self::overlay::Overlay;
pub use self::record::edit;
use self::view::{Assessed, Facts, Lesson, View};
use crate::formats::{Files, Reading, generic};
use crate::problem::{Code, KeyPath, Problem, Problems};
use crate::shape::Shape;

pub const FOLDER: &str = "docs/ack";
pub const OVERLAY: &str = "project.md";
pub const BOARD: &str = "tasks.yaml";
pub const KNOWLEDGE: &str = "knowledge.yaml";
/// The version of ACK whose rules are followed.
pub const VERSION: &str = "0.10.0";
const PRODUCT_DOCS: &str = "docs/product";

/// The project that an ACK folder belongs to.
struct Project<'a> {
    files: &'a dyn Files,
    /// Its top, as a prefix for `files`.
    top: &'a str,
}

impl Project<'_> {
    /// Whether the path exists, or for a glob the folder that it starts in.
    fn has(&self, path: &str) -> bool {
        let fixed = path
            .find(['*', '?', '[', '{'])
            .map_or(path, |glob| path[..glob].rsplit_once('/').map_or("", |(folder, _)| folder));
        let path = format!("{}{}", self.top, fixed.trim_start_matches("./").trim_end_matches('/'));
        self.files.list(&path).is_ok()
            || !self.files.read(&path).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }
}

pub fn shape() -> Shape {
    Shape::of::<View>()
}

/// Reads the folder `source`, or the one that holds the file `source`.
pub fn read(source: &str, files: &dyn Files) -> Result<Reading, Problems> {
    let folder = [OVERLAY, BOARD, KNOWLEDGE].iter().find_map(|name| source.strip_suffix(name)).unwrap_or(source);
    let folder = folder.trim_end_matches('/');
    let names = files.list(folder).unwrap_or_default();
    let has = |name: &str| names.iter().any(|found| found == name);
    let missing =
        |what: String| Problem::error(Code::AckMissing, format!("there is no `{what}`")).help("run `runner init ack`");
    if !has(OVERLAY) && !has(BOARD) {
        return Err(missing(folder.to_owned()).into());
    }
    let project = Project { files, top: folder.strip_suffix(FOLDER).unwrap_or_default() };
    let text = |name: &str| {
        let path = format!("{folder}/{name}");
        if has(name) { generic::source(&path, files) } else { Err(missing(path)) }
    };

    let mut problems = Problems::new();
    let overlay =
        text(OVERLAY).map(|text| Overlay::read(text, &project)).map_err(|problem| problems.push(problem)).ok();
    let mut board = text(BOARD).and_then(Document::parse).map_err(|problem| problems.push(problem)).ok();
    board.iter_mut().for_each(routing::refuse_widening);
    // An edit that changes nothing shows now whether the run will be able to record its outcomes.
    let path = format!("{folder}/{BOARD}");
    problems.extend(generic::rewrite(&path, files.read(&path).ok().as_deref(), |board| Ok(board.text.clone())).err());
    let is_promised = board.as_ref().is_some_and(|board| board.value["project"]["knowledgeFile"].is_string());
    let knowledge = if has(KNOWLEDGE) || is_promised {
        let mut document = text(KNOWLEDGE).and_then(Document::parse).map_err(|problem| problems.push(problem)).ok();
        let knowledge = typed::<Knowledge>(&mut document);
        if let Some((knowledge, document)) = knowledge.as_ref().zip(document.as_mut()) {
            knowledge::check(knowledge, document, &project);
            check_time(knowledge.updated_at.as_deref(), document);
        }
        problems.extend(document.into_iter().flat_map(|document| document.problems));
        knowledge
    } else {
        let old = Problem::warning(Code::AckMissing, format!("there is no `{folder}/{KNOWLEDGE}`"));
        problems.push(old.help("`runner init ack` offers to add it"));
        Some(Knowledge::default())
    };

    let mut value = Value::Null;
    if let Some((typed, document)) = typed::<Board>(&mut board).zip(board.as_mut()) {
        routing::check(&typed, document);
        check_time(typed.updated_at.as_deref(), document);
        if let Some(knowledge) = &knowledge {
            let tasks = tasks::read(&typed, knowledge, document);
            value = overlay
                .as_ref()
                .map(|overlay| json!(view(&typed, knowledge, overlay, tasks, &project)))
                .unwrap_or_default();
        }
    }
    problems.extend(board.into_iter().flat_map(|document| document.problems));
    problems.extend(overlay.into_iter().flat_map(|overlay| overlay.problems));
    if problems.iter().any(Problem::is_error) {
        return Err(problems);
    }
    Ok(Reading { value, warnings: problems, ..Reading::default() })
}

/// A file as its type. One that still has placeholders is checked no further: each would be reported twice.
fn typed<T: DeserializeOwned>(document: &mut Option<Document>) -> Option<T> {
    let document = document.as_mut()?;
    let before = document.problems.len();
    document.find_placeholders();
    (document.problems.len() == before).then(|| document.typed())?
}

fn check_time(written: Option<&str>, document: &mut Document) {
    let is_time = |text: &&str| text.parse::<jiff::Timestamp>().is_ok() || text.parse::<jiff::civil::Date>().is_ok();
    if let Some(text) = written.filter(|text| !is_time(text)) {
        let problem = Problem::warning(Code::AckStructure, format!("`{text}` is not a date or a time"));
        document.add(&KeyPath::default().key("updatedAt"), problem.help("write it like 2026-01-31T09:00:00Z"));
    }
}

fn view(board: &Board, knowledge: &Knowledge, overlay: &Overlay, tasks: Vec<Assessed>, project: &Project) -> View {
    let unrouted = files::Orchestration::default();
    let orchestration = board.project.orchestration.as_ref().unwrap_or(&unrouted);
    let fact = |fact| overlay.one(fact).unwrap_or_default();
    let product = overlay.one(Fact::ProductDocs).unwrap_or(PRODUCT_DOCS.to_owned());
    let product = product.trim_end_matches('/');
    let verifiers: Vec<_> = knowledge.verification_registry.values().map(|verifier| verifier.path.clone()).collect();
    let active = knowledge.entries.iter().filter(|entry| entry.status == files::Standing::Active);
    View {
        project: Facts {
            text: overlay.text(),
            setup: fact(Fact::Setup),
            whitebox: fact(Fact::WhiteBox),
            blackbox: fact(Fact::BlackBox),
            base_url: fact(Fact::BaseUrl),
            product_docs: product.to_owned(),
            blackbox_paths: overlay.all(Fact::TesterPaths),
            unset: overlay.unset(),
        },
        orchestrated: board.project.orchestration.is_some(),
        allowed_worktrees: orchestration.allowed_worktrees.clone().unwrap_or(vec![Worktree::Here]),
        coordinator: orchestration.default_profiles.get(&files::Role::Coordinator).cloned().unwrap_or_default(),
        models: routing::models(orchestration),
        workers: routing::workers(orchestration, overlay, product, &verifiers, &blackbox::files(overlay, project)),
        registry: knowledge::commands(knowledge),
        knowledge: active.map(Lesson::from).collect(),
        tasks,
    }
}
