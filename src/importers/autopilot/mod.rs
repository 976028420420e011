//! `.claude/autopilot.config.yaml`, the configuration of the spec-autopilot plugin, read unchanged.
//!
//! Its value is the file with every default filled in, and beside it what follows from the file in a form that a
//! pipeline can walk: suites that write reports, the model for each attempt, and text for the prompts.

/// Declares maps of the configuration. A key's default follows its type, or is the type's own.
macro_rules! section {
    (@default) => { Default::default() };
    (@default $value:expr) => { $value };
    ($($(#[$attribute:meta])* $name:ident { $($(#[$about:meta])* $key:ident: $kind:ty $(= $default:expr)?,)* })*) => {$(
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $(#[$attribute])*
        pub struct $name {
            $($(#[$about])* pub $key: $kind,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: section!(@default $($default)?),)* }
            }
        }
    )*};
}

/// Declares the sets of words that keys choose from.
macro_rules! words {
    ($($(#[$attribute:meta])* $name:ident { $($word:ident),* })*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $(#[$attribute])*
        pub enum $name { $($word),* }
    )*};
}

mod advice;
mod config;
mod coverage;
mod guidance;
mod phases;
mod reporters;
mod routing;
mod rules;
mod structure;
mod suites;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use self::advice::{Advice, Ignored};
pub use self::config::Config;
use self::config::Credentials;
use self::guidance::{Gatherer, Guidance};
use self::routing::Routing;
use self::rules::Rules;
use self::suites::{Kind, Scan, Suite};
use crate::formats::detect::Survey;
use crate::formats::{Files, Reading};
use crate::job::Secrets;
use crate::problem::{Code, KeyPath, Problem, Problems, Source};
use crate::shape::Shape;
use crate::yaml;

/// Where a project keeps it.
pub const FILE: &str = ".claude/autopilot.config.yaml";

/// What `data` holds.
#[derive(Serialize, JsonSchema)]
struct Settings {
    #[serde(flatten)]
    config: Config,
    suites: Vec<Suite>,
    test_types: Vec<Kind>,
    static_scans: Vec<Scan>,
    slow_scans: Vec<Scan>,
    report_commands: Vec<String>,
    setup: String,
    /// Patterns for what a developer of this project runs, such as its package manager.
    commands: Vec<String>,
    web_research: bool,
    #[serde(flatten)]
    routing: Routing,
    rules: Rules,
    guidance: Guidance,
    /// The names under which `test_credentials` are secrets.
    secrets: Vec<String>,
    ignored: Vec<Ignored>,
}

/// Whether `coverage: auto` gives a report for a suite with this command.
pub fn can_measure_coverage(command: &str, files: &dyn Files) -> bool {
    let suite =
        config::TestSuite { command: command.to_owned(), coverage: coverage::AUTO.to_owned(), ..<_>::default() };
    !reporters::of(&suite, 1, files).coverage.is_empty()
}

pub fn shape() -> Shape {
    Shape::of::<Settings>()
}

pub fn read(file: &str, files: &dyn Files) -> Result<Reading, Problems> {
    let bytes = files.read(file).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Problem::error(Code::NoConfiguration, format!("there is no {file}"))
            .help("`runner init autopilot` writes one from the project's own commands"),
        _ => Problem::error(Code::UnreadableFile, format!("cannot read {file}: {error}")),
    })?;
    let source = Source::decode(file, &bytes);
    let shown = without_credentials(&source);
    let mut document = yaml::parse(&source).map_err(|problem| Problem { source: Some(shown.clone()), ..problem })?;
    let problems = structure::check(&mut document, &shown);
    if problems.iter().any(Problem::is_error) {
        return Err(problems);
    }
    let mut config: Config = yaml::typed(document.clone(), &shown, Code::BadValue)?;
    config.phases.requirements.fill_in_clarity();

    let suites = suites::suites(&config, files);
    let test_types = suites::kinds(&config, &suites);
    let mut advice = Advice { source: &shown, problems };
    advice.contradictions(&config, &suites);
    advice.services(&config);
    advice.unmeasured(&config, &suites, &test_types);
    let mut ignored = advice::ignored(&config, &document);
    let guidance = Gatherer { files, advice: &mut advice, ignored: &mut ignored }.gather(&config);
    let (static_scans, slow_scans) = suites::scans(&config);
    let secrets = config.project_context.test_credentials.secrets();
    let setup = suites::setup(&suites, files);
    let settings = Settings {
        suites,
        test_types,
        static_scans,
        slow_scans,
        report_commands: suites::report_commands(&config),
        setup,
        commands: Survey::of(files).list(|toolchain| &toolchain.commands),
        web_research: config.phases.requirements.research.uses_the_web(),
        routing: Routing::of(config.model_routing.as_ref()),
        rules: Rules::of(&config),
        guidance,
        secrets: secrets.keys().cloned().collect(),
        ignored,
        config,
    };
    Ok(Reading { value: serde_json::json!(settings), warnings: advice.problems, secrets })
}

impl Credentials {
    fn secrets(&self) -> Secrets {
        let named = [("AUTOPILOT_TEST_USERNAME", &self.username), ("AUTOPILOT_TEST_PASSWORD", &self.password)];
        let given = named.into_iter().filter(|(_, value)| !value.is_empty() && !is_placeholder(value));
        given.map(|(name, value)| (name.to_owned(), value.clone())).collect()
    }
}

/// The file as diagnostics may quote it. Every byte keeps its place.
fn without_credentials(source: &Source) -> Arc<Source> {
    let line = regex::Regex::new(r#"\b((?:username|password)["']?:[ \t]+)("[^"\n]*"|'[^'\n]*'|[^\s,}]+)"#)
        .expect("it compiles");
    let text = line
        .replace_all(&source.text, |found: &regex::Captures| format!("{}{}", &found[1], "x".repeat(found[2].len())));
    Arc::new(Source { name: source.name.clone(), text: text.into_owned() })
}

/// Whether the original's setup template was left unfilled here.
fn is_placeholder(text: &str) -> bool {
    text.contains("{detected")
}

fn path(dotted: &str) -> KeyPath {
    dotted.split('.').fold(KeyPath::default(), |path, key| path.key(key))
}
