//! Finds scenario files, reads them strictly, and works out which pipeline and project each one means.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Action, Request, Scenario};
use crate::problem::{Code, KeyPath, Place, Problem, Problems, Source};
use crate::yaml::is_yaml;
use crate::{pipeline, yaml};

pub const DEMO: &str = "demo.yaml";
const FOLDER: &str = "scenarios";
const CODE: Code = Code::Scenario;
const LONGEST_CHAIN: usize = 16;

/// A scenario, with its paths resolved.
#[derive(Debug)]
pub struct Found {
    /// Its file, as the user named it.
    pub name: String,
    pub(super) file: PathBuf,
    pub(super) scenario: Scenario,
    pub(super) target: Target,
    pub(super) project: Option<PathBuf>,
}

/// The pipeline under test.
#[derive(Debug)]
pub(super) enum Target {
    Name(String),
    File(PathBuf),
    /// A file of the project, of which the scratch copy is run.
    InProject(PathBuf),
}

/// Every scenario that `paths` name, or every mistake in them.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Found>, Problems> {
    let (mut found, mut problems, mut seen) = (Vec::new(), Problems::new(), BTreeSet::new());
    for path in paths {
        let files = files(path).unwrap_or_else(|problem| {
            problems.push(problem);
            Vec::new()
        });
        for file in files.into_iter().filter(|file| seen.insert(file.clone())) {
            match Found::read(&file) {
                Ok(scenario) => found.push(scenario),
                Err(more) => problems.extend(more),
            }
        }
    }
    if problems.is_empty() { Ok(found) } else { Err(problems) }
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> Problem {
    Problem::error(CODE, format!("cannot read {}: {error}", path.display()))
}

fn files(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    if fs::metadata(path).map_err(|error| unreadable(path, error))?.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let searched = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || ![".git", "node_modules", "target"].iter().any(|name| entry.file_name() == *name)
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(searched) {
        let file = entry.map_err(|error| unreadable(path, error))?.into_path();
        let in_folder =
            || std::path::absolute(&file).is_ok_and(|file| file.parent().is_some_and(|up| up.ends_with(FOLDER)));
        if is_yaml(&file) && file.is_file() && (file.ends_with(DEMO) || in_folder()) {
            files.push(file);
        }
    }
    if files.is_empty() {
        return Err(Problem::error(Code::NoScenario, format!("there is no scenario in {}", path.display()))
            .help(format!("write one as `{FOLDER}/NAME.yaml` beside the pipeline")));
    }
    Ok(files)
}

fn open(path: &Path) -> Result<Arc<Source>, Problem> {
    Ok(Source::decode(path.to_string_lossy(), &fs::read(path).map_err(|error| unreadable(path, error))?))
}

/// `own` laid over what it takes from `base`. Its own entries come first, as the first selector that fits wins.
fn inherit(own: Map<String, Value>, mut base: Map<String, Value>) -> Map<String, Value> {
    base.retain(|key, _| !["description", "actions", "expect"].contains(&key.as_str()));
    for (key, mut value) in own {
        match (base.shift_remove(&key), &mut value) {
            (Some(mut below), _) if key == "vars" || key == "extend" => {
                pipeline::lay_over(&mut below, value, &|_| key == "vars");
                value = below;
            }
            (Some(Value::Object(below)), Value::Object(entries)) => {
                for (name, entry) in below {
                    entries.entry(name).or_insert(entry);
                }
            }
            _ => {}
        }
        base.insert(key, value);
    }
    base
}

impl Scenario {
    /// The keys of one file, each of which fits the format.
    pub(super) fn keys(source: &Arc<Source>) -> Result<(Self, Map<String, Value>), Problem> {
        let mistake = |message: &str, place| Problem::error(CODE, message).at(source, place);
        let Value::Object(mut document) = yaml::parse(source)? else {
            return Err(mistake("a scenario is a map, with `expect` or `actions`", Place::File));
        };
        if document.contains_key("version") {
            let help = format!("name the folder that holds it and its `{FOLDER}` folder");
            return Err(mistake("this is a pipeline, not a scenario", Place::File).help(help));
        }
        document.retain(|key, _| !key.starts_with("x-"));
        Ok((yaml::typed(Value::Object(document.clone()), source, CODE)?, document))
    }

    /// The keys of the file at `path` with those that it inherits. `depth` counts the files that extend it.
    fn all_keys(path: &Path, source: &Arc<Source>, depth: usize) -> Result<Map<String, Value>, Problem> {
        let (Self { extends, .. }, own) = Self::keys(source)?;
        let Some(name) = extends else { return Ok(own) };
        let here = |problem: Problem| problem.at(source, Place::Value(KeyPath::default().key("extends")));
        if depth == LONGEST_CHAIN {
            return Err(here(Problem::error(
                CODE,
                format!("scenarios extend each other in a circle, or over {depth} deep"),
            )));
        }
        let base = path.with_file_name(name.to_string());
        Ok(inherit(own, Self::all_keys(&base, &open(&base).map_err(here)?, depth + 1)?))
    }

    fn read(path: &Path, source: &Arc<Source>) -> Result<Self, Problems> {
        let mistake = |message: &str, place| Problem::error(CODE, message).at(source, place);
        let mut scenario: Self = yaml::typed(Value::Object(Self::all_keys(path, source, 0)?), source, CODE)?;

        let top = KeyPath::default();
        let mut problems = Problems::new();
        match (scenario.expect.take(), scenario.actions.is_empty()) {
            (Some(expect), true) => {
                scenario.actions.push(Action { launch: Some(Request::default()), expect, ..Action::default() });
            }
            (Some(_), false) => problems.push(
                mistake("`expect` cannot stand beside `actions`", Place::Key(top.key("expect")))
                    .help("move it into the action that it is about"),
            ),
            (None, true) => problems.push(mistake("a scenario needs `expect` or `actions`", Place::File)),
            (None, false) => {}
        }
        for (index, action) in scenario.actions.iter().enumerate() {
            if action.deeds().count() != 1 {
                problems.push(
                    mistake("an action does exactly one thing", Place::Value(top.key("actions").index(index))).help(
                        "give it one of `launch`, `plan`, `approve`, `reject`, `resume`, `commit`, `edit`, `runner`",
                    ),
                );
            }
        }
        if scenario.git == Some(false) && !scenario.remote.is_empty() {
            problems.push(mistake("a remote needs a repository", Place::Key(top.key("remote"))));
        }
        if problems.is_empty() { Ok(scenario) } else { Err(problems) }
    }

    /// The JSON Schema of the format.
    pub fn schema() -> Value {
        let mut schema = crate::schema::of::<Self>();
        schema["patternProperties"] = serde_json::json!({"^x-": true});
        schema
    }
}

impl Found {
    pub(super) fn read(path: &Path) -> Result<Self, Problems> {
        let source = open(path)?;
        let scenario = Scenario::read(path, &source)?;
        let file = path.canonicalize().map_err(|error| unreadable(path, error))?;
        let folder = file.parent().unwrap_or(&file);
        let resolve = |key: &str, written: &str| {
            let missing = |error| unreadable(Path::new(written), error).help("the path counts from this file");
            let place = Place::Value(KeyPath::default().key(key));
            folder.join(written).canonicalize().map_err(|error| missing(error).at(&source, place))
        };

        let project = scenario.project.as_deref().map(|written| resolve("project", written)).transpose()?;
        let by_file = |pipeline: PathBuf| match project.as_ref().and_then(|top| pipeline.strip_prefix(top).ok()) {
            Some(inside) => Target::InProject(inside.to_owned()),
            None => Target::File(pipeline),
        };
        let target = match scenario.pipeline.as_deref() {
            Some(path) if path.contains('/') || is_yaml(Path::new(path)) => by_file(resolve("pipeline", path)?),
            Some(name) => {
                let own = folder.with_file_name(format!("{name}.yaml"));
                let is_meant = folder.parent().is_some_and(|home| home.ends_with(pipeline::FOLDER)) && own.is_file();
                if is_meant { by_file(own) } else { Target::Name(name.to_owned()) }
            }
            None => by_file(pipeline_beside(folder).ok_or_else(|| {
                Problem::error(CODE, "cannot tell which pipeline this scenario is for")
                    .help("name it with `pipeline`, such as `../nightly.yaml`")
                    .at(&source, Place::File)
            })?),
        };
        Ok(Self { name: source.name.clone(), file, scenario, target, project })
    }
}

/// The pipeline beside a `scenarios` folder: the one named after the folder that holds both, or the only one.
fn pipeline_beside(scenarios: &Path) -> Option<PathBuf> {
    let home = scenarios.parent().filter(|_| scenarios.ends_with(FOLDER))?;
    let mut pipelines: Vec<_> = home.read_dir().ok()?.flatten().map(|entry| entry.path()).collect();
    pipelines.retain(|file| is_yaml(file));
    let alone = pipelines.len() == 1;
    pipelines.into_iter().find(|file| alone || file.file_stem() == home.file_name())
}
