//! `validate` and `schema`. Neither needs an agent, git, the network or any state.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::Value;
use walkdir::WalkDir;

use super::exit::{Exit, Failure};
use super::output;
use crate::config::Config;
use crate::data_format::Format;
use crate::importers::ack;
use crate::problem::{Code, Problem, Problems, Severity, suggest};
use crate::report::diagnostics;
use crate::report::text::count;
use crate::scenario::Scenario;
use crate::{pipeline, plan, schema};

type MakeSchema = fn() -> Value;

/// Every file in `schema/`, by the name before its `.schema.json`.
const SCHEMAS: &[(&str, MakeSchema)] = &[
    ("pipeline", pipeline::schema),
    ("config", schema::of::<Config>),
    ("scenario", Scenario::schema),
    ("ack-tasks", schema::of::<ack::Board>),
    ("ack-knowledge", schema::of::<ack::Knowledge>),
    ("autopilot", schema::of::<crate::importers::autopilot::Config>),
    ("req-checkpoint", schema::of::<crate::importers::req::Checkpoint>),
];

/// Folders that hold no pipelines of the project's own.
const SKIPPED: [&str; 4] = ["scenarios", ".git", "node_modules", "target"];

#[derive(Debug, Args)]
pub struct ValidateArgs {
    /// Files, folders or names of pipelines [default: .runner/]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,

    /// Fail on warnings too
    #[arg(long)]
    strict: bool,

    /// How to show the mistakes
    #[arg(long, value_enum, default_value_t = Style::Text)]
    format: Style,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Style {
    /// As text, with the line that each is on
    Text,
    /// As annotations for GitHub Actions
    Github,
}

#[derive(Debug, Args)]
pub struct SchemaArgs {
    /// The kind of file
    #[arg(default_value = "pipeline")]
    name: String,

    /// Print the names of all schemas
    #[arg(long, conflicts_with = "name")]
    list: bool,
}

pub fn validate(args: &ValidateArgs, json: bool) -> Result<Exit, Failure> {
    let folder = std::env::current_dir()?;
    // Asking git for the top would take longer than all the rest.
    let project = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&folder);
    let mut check = Check { folder: &folder, project, files: 0, problems: Vec::new() };
    if args.paths.is_empty() {
        check.folder_contents(&pipeline::home(&folder, project).join(pipeline::FOLDER));
    }
    args.paths.iter().for_each(|path| check.named(path));

    let found = diagnostics::place(&check.problems);
    let errors = found.iter().filter(|one| one.severity == Severity::Error).count();
    let ok = errors == 0 && (found.is_empty() || !args.strict);
    let tally = match found.len() {
        0 => format!("No mistakes in {}.", count(check.files, "file")),
        all => format!("{} and {}.", count(errors, "error"), count(all - errors, "warning")),
    };
    output::text(&match args.format {
        _ if json => format!("{}\n", diagnostics::to_json(ok, &found)),
        Style::Github => format!("{}{tally}\n", diagnostics::annotations(&found)),
        Style::Text => {
            eprint!("{}", diagnostics::draw(&found, console::colors_enabled_stderr()));
            format!("{tally}\n")
        }
    })?;
    Ok(if ok { Exit::Succeeded } else { Exit::Invalid })
}

pub fn schema(args: &SchemaArgs) -> Result<Exit, Failure> {
    let names = || SCHEMAS.iter().map(|(name, _)| *name);
    if args.list {
        output::text(&names().map(|name| format!("{name}\n")).collect::<String>())?;
        return Ok(Exit::Succeeded);
    }
    let unknown = || {
        Problem::error(Code::Usage, format!("there is no schema `{}`", args.name)).help(suggest(&args.name, names()))
    };
    let (_, schema) = SCHEMAS.iter().find(|(name, _)| *name == args.name).ok_or_else(unknown)?;
    output::text(&format!("{:#}\n", schema()))?;
    Ok(Exit::Succeeded)
}

struct Check<'a> {
    folder: &'a Path,
    project: &'a Path,
    files: usize,
    problems: Problems,
}

impl Check<'_> {
    fn named(&mut self, name: &str) {
        let path: PathBuf = self.folder.join(name).components().collect();
        if self.other_format(&path) {
            return;
        }
        if path.is_dir() { self.folder_contents(&path) } else { self.pipeline(name) }
    }

    fn folder_contents(&mut self, folder: &Path) {
        let before = self.files;
        let mut entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let skipped = entry.depth() > 0 && SKIPPED.iter().any(|name| entry.file_name() == *name);
            if skipped || self.other_format(entry.path()) {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            } else if entry.path().is_file() && pipeline::is_entry_point(entry.path()) {
                self.pipeline(&entry.path().to_string_lossy());
            }
        }
        if self.files == before {
            let shown = folder.strip_prefix(self.folder).ok().filter(|rest| *rest != Path::new("")).unwrap_or(folder);
            let problem =
                Problem::error(Code::UnknownPipeline, format!("there is no pipeline in `{}`", shown.display()));
            self.problems.push(problem.help("`runner init` writes one; or name a file"));
        }
    }

    fn pipeline(&mut self, name: &str) {
        self.files += 1;
        self.problems
            .extend(pipeline::load(name, self.folder, self.project).map_or_else(|all| all, |loaded| loaded.warnings));
    }

    /// Checks a file or folder that a format knows by its name, and says whether it is one.
    fn other_format(&mut self, path: &Path) -> bool {
        let Some(format) = Format::known_by_name(&path.to_string_lossy()) else { return false };
        let source = path.strip_prefix(self.project).unwrap_or(path).to_string_lossy();
        self.files += 1;
        self.problems
            .extend(format.read(&source, &plan::Folder(self.project)).map_or_else(|all| all, |read| read.warnings));
        true
    }
}
