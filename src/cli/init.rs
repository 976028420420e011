//! `init`: writes a project's first pipeline, from the commands that its own files name. It never overwrites.

mod ack;
mod autopilot;
mod tracked;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::Path;

use clap::Args;
use console::style;
use serde::Serialize;

use self::tracked::Tracked;
use super::exit::{Exit, Failure};
use super::list::launch_line;
use super::output;
use super::project::store;
use crate::agent;
use crate::config::Config;
use crate::data_format::Format;
use crate::formats::detect::{LeftOut, Survey};
use crate::git::Git;
use crate::pipeline::{self, FOLDER};
use crate::problem::{Code, Problem};
use crate::report::printable;
use crate::store::Store;
use crate::template::{self, Context};

/// The pipeline that a new one extends, unless it is named after another.
const DEFAULT: &str = "fix";
/// A copy of the schema, beside the pipelines, so that an editor finds it offline and on every teammate's machine.
const SCHEMA: &str = "pipeline.schema.json";

#[derive(Debug, Args)]
pub struct InitArgs {
    /// A bundled pipeline to set up. Any other name starts a pipeline of your own that extends `fix`
    #[arg(default_value = DEFAULT)]
    pub name: String,
    /// The command that tests the project [default: found in its files]
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    check: Option<String>,
    /// For `ack`: add the files that an existing set-up lacks, without asking
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct Written {
    files: Vec<String>,
    check: Option<String>,
    setup: Option<String>,
    warnings: Vec<String>,
    next: String,
}

pub fn init(args: InitArgs, json: bool) -> Result<Exit, Failure> {
    let store = store()?;
    // A workflow that reads another tool's files needs those in place of a pipeline under `.runner/`.
    let formats = pipeline::bundled_data_formats(&args.name);
    if formats.contains(&Format::Ack) {
        return ack::init(&store, args.check, args.yes, json);
    }
    let written = if formats.contains(&Format::Autopilot) {
        autopilot::write(&store, args.check)
    } else {
        starter(&store, args)
    }?;
    if json { output::json(&written) } else { output::text(&written.text()) }?;
    Ok(Exit::Succeeded)
}

/// Writes `.runner/NAME.yaml`: at the top of the project, or in the package that the current folder belongs to.
fn starter(store: &Store, InitArgs { name, check, .. }: InitArgs) -> Result<Written, Failure> {
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || slug::slugify(&name) != name.replace('_', "-") {
        let problem = Problem::error(Code::Usage, format!("`{name}` cannot name a pipeline"));
        return Err(problem.help("use small letters, digits, `-` and `_`, such as `runner init nightly`").into());
    }
    let tracked = Tracked::of(store)?;
    let package = tracked.current_package()?;
    let folder = Path::new(&package).join(FOLDER).display().to_string();
    let file = format!("{folder}/{name}.yaml");
    let mut taken = [file.clone(), format!("{folder}/{name}.yml")].into_iter();
    if let Some(taken) = taken.find(|file| store.project.join(file).symlink_metadata().is_ok()) {
        let problem = Problem::error(Code::Usage, format!("`{taken}` exists already, and is left as it is"));
        return Err(problem.help("edit it, or give `runner init` another name").into());
    }

    let survey = Survey::of_package(&tracked, &package, &package);
    // A check that the user names may cover any part.
    let left_out = if check.is_none() { left_out_warnings(&survey, &file) } else { Vec::new() };
    let from_ci = || survey.ci_tests(&tracked).test.filter(|_| package.is_empty());
    let check = check.or(survey.command(|t| &t.check)).or_else(from_ci);
    let setup = survey.command(|t| &t.setup);
    let text =
        render(&name, &package, &survey, check.as_deref().unwrap_or(&missing_check(&file))).map_err(Failure::broken)?;
    fs::create_dir_all(store.project.join(&folder))?;
    let mut files = Vec::new();
    for (file, text) in [(file.clone(), text), (format!("{folder}/{SCHEMA}"), format!("{:#}\n", pipeline::schema()))] {
        files.extend(create(&store.project.join(&file), &text)?.then_some(file));
    }

    // What does not validate would only stand in the way of the next try.
    let loaded = pipeline::load(&name, &store.project.join(&package), &store.project)
        .inspect_err(|_| files.iter().for_each(|file| _ = fs::remove_file(store.project.join(file))))?;
    let mut warnings = [left_out, repository_warnings(store, &survey)?].concat();
    if check.is_none() {
        warnings
            .insert(0, format!("No test command was found. Put yours into {file}: until then a run stops at once."));
    }
    Ok(Written { files, check, setup, warnings, next: launch_line(&name, &loaded.pipeline) })
}

/// A check that ends a run before an agent is paid: exit 127 means that it could not run.
fn missing_check(file: &str) -> String {
    format!("echo 'Put the command that tests this project into {file}' >&2; exit 127")
}

fn render(name: &str, package: &str, survey: &Survey, check: &str) -> Result<String, template::TemplateError> {
    let base = if pipeline::starter(name).is_some() { name } else { DEFAULT };
    let locks: Vec<_> = survey.toolchains.iter().filter_map(|toolchain| toolchain.lock.as_ref()).collect();
    let context = Context::default()
        .with("name", name.into())
        .with("base", base.into())
        .with("package", package.into())
        .with("schema", SCHEMA.into())
        .with("check", check.into())
        .with("setup", template::value(&survey.command(|t| &t.setup)))
        .with("setup_inputs", template::value(&survey.setup_inputs()))
        .with("e2e", template::value(&survey.command(|t| &t.e2e)))
        .with("typecheck", template::value(&survey.command(|t| &t.typecheck)))
        .with("commands", template::value(&survey.list(|t| &t.commands)))
        .with("test_paths", template::value(&survey.list(|t| &t.test_paths)))
        .with("caches", template::value(&survey.list(|t| &t.caches)))
        .with("meter", template::value(&meter()))
        .with("locks", template::value(&locks));
    let vars = template::render(pipeline::starter(base).unwrap_or_default(), &context)?;
    template::render(include_str!("starter.j2"), &context.with("vars", vars.into()))
}

/// What the default agent reports of its spending, and so what a budget can cap besides time.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Meter {
    Usd,
    Tokens,
    Calls,
}

fn meter() -> Meter {
    let config = Config::load().unwrap_or_default();
    match agent::default_name(&config).and_then(|name| agent::find(&name, &config).ok()) {
        Some(agent) if agent.reports_cost() => Meter::Usd,
        Some(agent) if !agent.is_custom() => Meter::Tokens,
        _ => Meter::Calls,
    }
}

/// Names the parts of the project that the check in `file` does not test, and the services that it does not start.
fn left_out_warnings(survey: &Survey, file: &str) -> Vec<String> {
    let mut manifests = BTreeMap::<_, Vec<_>>::new();
    for part in &survey.left_out {
        let (why, manifest) = match part {
            LeftOut::NoTests(manifest) => ("no tests were found for", manifest),
            LeftOut::UnknownTool(manifest) => ("no commands are known for", manifest),
            LeftOut::Companion(manifest) => ("documents, examples and benchmarks are not tested, such as", manifest),
            LeftOut::Separate(manifest) => ("the project's own commands do not build", manifest),
            LeftOut::Unreadable(place) => ("there is a syntax error at", place),
        };
        manifests.entry(why).or_default().push(printable(manifest));
    }
    let warning = |(why, manifests): (_, Vec<_>)| {
        format!("The check leaves a part out: {why} {}. To test it, add its command in {file}.", manifests.join(", "))
    };
    let services = survey.services.as_deref().map(printable).map(|command| {
        format!("The CI runs `{command}` before its tests. If they need those services, start them before you launch.")
    });
    manifests.into_iter().map(warning).chain(services).collect()
}

/// Writes a file unless there is one, and says whether it did.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(text.as_bytes()).map(|()| true),
    }
}

/// What would trip up the first run.
fn repository_warnings(store: &Store, survey: &Survey) -> Result<Vec<String>, Failure> {
    let Some(repo) = &store.repo else {
        return Ok(vec!["This is not a git repository yet. A run needs one, with the project committed.".to_owned()]);
    };
    let mut warnings = Vec::new();
    if repo.commit("HEAD")?.is_none() {
        warnings.push("The repository has no commit yet. A run starts from one, so commit the project.".to_owned());
    }
    for folder in survey.list(|toolchain| &toolchain.litter) {
        // Many projects ignore Python's bytecode by its extension.
        let inside = if folder.ends_with("__pycache__") { "module.pyc" } else { "" };
        if !Git::new(&store.project, ["check-ignore", "--quiet", "--", &format!("{folder}/{inside}")]).ask()?.0 {
            warnings.push(format!("git does not ignore {folder}/, so a run could commit it. Add it to .gitignore."));
        }
    }
    Ok(warnings)
}

impl Written {
    fn text(&self) -> String {
        let mut text = format!("Wrote {}\n", self.files.join(" and "));
        for (label, command) in [("Setup", &self.setup), ("Check", &self.check)] {
            text.extend(command.iter().map(|command| format!("  {}  {}\n", style(label).dim(), printable(command))));
        }
        text.extend(self.warnings.iter().map(|warning| format!("{} {warning}\n", style("warning:").yellow().bold())));
        text + &format!("\nNext: {}\n", style(&self.next).bold())
    }
}
