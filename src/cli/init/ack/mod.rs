//! `init ack`: writes the three files of `docs/ack/`. It never overwrites and never commits.

use std::fs;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Tracked, create};
use crate::cli::exit::{Exit, Failure};
use crate::cli::{output, prompt};
use crate::data_format::Format;
use crate::formats::detect::Survey;
use crate::formats::{Edit, Files as _};
use crate::importers::ack::{BOARD, FOLDER, KNOWLEDGE, OVERLAY, VERSION};
use crate::plan::Folder;
use crate::problem::{Problem, Source};
use crate::report::{diagnostics, printable};
use crate::store::{Staged, Store};
use crate::template::{self, Context};
use crate::yaml;

const TEMPLATES: [(&str, &str); 3] = [
    (OVERLAY, include_str!("project.md.j2")),
    (BOARD, include_str!("tasks.yaml.j2")),
    (KNOWLEDGE, include_str!("knowledge.yaml.j2")),
];
const KNOWLEDGE_KEY: &str = "project.knowledgeFile";

#[derive(Default, Serialize)]
struct Outcome {
    /// What was written.
    files: Vec<String>,
    /// What an existing set-up lacks, and `--yes` would add.
    offered: Vec<String>,
    whitebox: Option<String>,
    blackbox: Option<String>,
    complete: bool,
    /// What is still to be set or put right.
    unset: Vec<String>,
    next: String,
}

/// `check` is the white-box command, and `yes` agrees to adding what an existing set-up lacks.
pub fn init(store: &Store, check: Option<String>, yes: bool, json: bool) -> Result<Exit, Failure> {
    let project = store.project.as_path();
    let path = |name: &str| format!("{FOLDER}/{name}");
    let missing: Vec<_> =
        TEMPLATES.iter().filter(|(name, _)| project.join(path(name)).symlink_metadata().is_err()).collect();
    let board = Folder(project).read(&path(BOARD)).ok();
    let parsed = board.as_ref().and_then(|bytes| yaml::parse(&Source::decode(BOARD, bytes)).ok()).unwrap_or_default();
    let lacks_key = missing.iter().any(|(name, _)| *name == KNOWLEDGE)
        && parsed.is_object()
        && parsed["project"]["knowledgeFile"].is_null();

    let mut outcome = Outcome::default();
    let mut wanted: Vec<_> = missing.iter().map(|(name, _)| path(name)).collect();
    wanted.extend(lacks_key.then(|| format!("`{KNOWLEDGE_KEY}` in {}", path(BOARD))));
    if missing.len() == TEMPLATES.len() || !missing.is_empty() && (yes || !json && agrees(&wanted)) {
        let edit = Edit { set: [(KNOWLEDGE_KEY.to_owned(), path(KNOWLEDGE).into())].into(), ..Edit::default() };
        let edited = lacks_key.then(|| Format::Ack.edit(&path(BOARD), board.as_deref(), &edit)).transpose()?;
        let context = facts(store, parsed["project"]["name"].as_str(), check)?;
        fs::create_dir_all(project.join(FOLDER))?;
        for (name, text) in missing {
            create(&project.join(path(name)), &template::render(text, &context).map_err(Failure::broken)?)?;
        }
        edited.map(|bytes| Staged::new(project, &path(BOARD), &bytes)?.replace()).transpose()?;
        outcome.files = wanted;
    } else {
        outcome.offered = wanted;
    }

    match Format::Ack.read(FOLDER, &Folder(project)) {
        Ok(reading) => outcome.judge(&reading.value["project"]),
        Err(problems) => {
            outcome.unset = problems.iter().filter(|problem| problem.is_error()).map(|p| p.message.clone()).collect();
            diagnostics::show(&problems.into_iter().filter(Problem::is_error).collect::<Vec<_>>());
        }
    }
    outcome.complete = outcome.unset.is_empty() && outcome.offered.is_empty();
    outcome.next = match (outcome.complete, outcome.offered.is_empty()) {
        (true, _) => "runner plan ack -i request=\"…\"".to_owned(),
        (false, true) => format!("set these in {FOLDER}/, then run `runner validate {FOLDER}`"),
        (false, false) => "`runner init ack --yes` adds only that".to_owned(),
    };
    if json { output::json(&outcome) } else { output::text(&printable(&outcome.text())) }?;
    Ok(Exit::Succeeded)
}

/// What the templates are filled with. A list is empty where the project's files say nothing.
fn facts(store: &Store, name: Option<&str>, check: Option<String>) -> Result<Context, Failure> {
    let (project, files) = (&store.project, Tracked::of(store)?);
    let survey = Survey::of_package(&files, &files.current_package()?, "");
    let named =
        name.map(str::to_owned).or_else(|| survey.toolchains.iter().find_map(|toolchain| toolchain.name.clone()));
    let name = named.unwrap_or_else(|| project.file_name().unwrap_or_default().to_string_lossy().into_owned());
    let stack = survey
        .toolchains
        .iter()
        .map(|t| t.language.map_or(t.tool.clone(), |language| format!("{language} ({})", t.tool)));
    let specs =
        ["specs", "openspec", "docs/spec", "docs/specs"].into_iter().filter(|folder| files.list(folder).is_ok());
    let from_ci = survey.ci_tests(&files);
    let one = |command: Option<String>| Vec::from_iter(command);
    // A project without end-to-end tests gets a folder in which Test keeps the acceptance signals as tests.
    let (blackbox, blackbox_folders) = match survey.command(|toolchain| &toolchain.e2e).or(from_ci.e2e) {
        Some(command) => {
            let usual = ["e2e", "tests/e2e", "test/e2e", "cypress"].into_iter();
            (Some(command), usual.filter(|folder| files.list(folder).is_ok()).collect())
        }
        None => {
            let acceptance = survey.toolchains.iter().find_map(|toolchain| toolchain.acceptance.as_ref());
            (acceptance.map(|it| it.command.clone()), Vec::from_iter(acceptance.map(|it| it.folder.as_str())))
        }
    };
    let facts = json!({
        "name": name.replace(['\n', '<', '>'], " ").trim(),
        "version": VERSION,
        "now": jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "stack": stack.collect::<Vec<_>>(),
        "sources": survey.source_folders,
        "specs": specs.collect::<Vec<_>>(),
        "tests": survey.test_folders,
        "setup": one(survey.command(|toolchain| &toolchain.setup)),
        "whitebox": one(check.or(survey.command(|toolchain| &toolchain.test)).or(from_ci.test)),
        "blackbox": one(blackbox),
        "blackbox_folders": blackbox_folders,
        "usage": survey.list(|toolchain| &toolchain.usage),
        "has_repository": store.repo.is_some(),
        "commands": survey.list(|toolchain| &toolchain.commands),
    });
    let facts = facts.as_object().into_iter().flatten();
    Ok(facts.fold(Context::default(), |context, (name, value)| context.with(name, template::value(value))))
}

fn agrees(wanted: &[String]) -> bool {
    prompt::is_possible() && prompt::confirm(&format!("{FOLDER} exists already. Add only {}?", wanted.join(" and ")))
}

impl Outcome {
    fn judge(&mut self, project: &Value) {
        let fact = |name: &str| project[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        (self.whitebox, self.blackbox) = (fact("whitebox"), fact("blackbox"));
        let labels = project["unset"].as_array().into_iter().flatten().filter_map(Value::as_str);
        self.unset = labels.map(|label| format!("{label} (n/a in {OVERLAY})")).collect();
    }

    fn text(&self) -> String {
        let mut lines = Vec::from_iter(self.files.iter().map(|file| format!("Wrote {file}")));
        lines.extend(self.files.is_empty().then(|| format!("{FOLDER} exists already, and is left as it is.")));
        for (label, command) in [("White-box", &self.whitebox), ("Black-box", &self.blackbox)] {
            lines.extend(command.iter().map(|command| format!("  {label}  {command}")));
        }
        lines.push(format!(
            "\nSet-up is {}. Nothing was committed.",
            if self.complete { "complete" } else { "partial" }
        ));
        for (title, items) in [("Missing:", &self.offered), ("Still to be set:", &self.unset)] {
            lines.extend((!items.is_empty()).then(|| title.to_owned()));
            lines.extend(items.iter().map(|item| format!("  - {item}")));
        }
        if self.files.contains(&format!("{FOLDER}/{OVERLAY}")) {
            lines.push("Base URL is n/a: set it if the black-box tests talk to a service.".to_owned());
        }
        format!("{}\n\nNext: {}\n", lines.join("\n"), self.next)
    }
}
