//! `list`: the pipelines that can be started by name, with their inputs.

use std::path::Path;

use console::style;
use serde::Serialize;
use serde_json::Value;

use super::exit::{Exit, Failure};
use super::output;
use super::project::store;
use crate::pipeline::{self, Input, InputKind, Pipeline};
use crate::report::text::{brief, columns};

#[derive(Serialize)]
struct Entry {
    name: String,
    /// A bundled pipeline has none.
    file: Option<String>,
    description: Option<String>,
    /// The first mistake, if it cannot be loaded.
    error: Option<String>,
    inputs: Vec<NamedInput>,
    /// The `vars` that whoever extends it must set.
    unset_vars: Vec<String>,
}

#[derive(Serialize)]
struct NamedInput {
    name: String,
    required: bool,
    #[serde(flatten)]
    input: Input,
}

pub fn list(json: bool) -> Result<Exit, Failure> {
    let project = pipeline::home(&std::env::current_dir()?, &store()?.project).to_owned();
    let found = pipeline::available(&project).into_iter();
    let entries: Vec<_> = found.map(|found| Entry::load(found.name, found.path.as_deref(), &project)).collect();
    if json {
        output::json(&serde_json::json!({"pipelines": entries}))?;
    } else {
        output::text(&entries.iter().map(Entry::text).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(Exit::Succeeded)
}

/// The command that plans a pipeline, with a gap for each input that it must be given.
pub fn launch_line(name: &str, pipeline: &Pipeline) -> String {
    let required = pipeline.inputs.iter().filter(|(_, input)| input.default.is_none());
    required.fold(format!("runner plan {name}"), |line, (input, _)| format!("{line} -i {input}=\"…\""))
}

impl Entry {
    fn load(name: String, file: Option<&Path>, project: &Path) -> Self {
        let (pipeline, error) = match pipeline::load(&name, project, project) {
            Ok(loaded) => (loaded.pipeline, None),
            Err(problems) => (Pipeline::default(), problems.into_iter().find(|p| p.is_error()).map(|p| p.message)),
        };
        let inputs = pipeline.inputs.into_iter();
        Self {
            name,
            file: file.map(|file| file.strip_prefix(project).unwrap_or(file).display().to_string()),
            description: pipeline.description.map(|text| text.0),
            error,
            inputs: inputs.map(|(name, input)| NamedInput { name, required: input.default.is_none(), input }).collect(),
            unset_vars: pipeline.vars.into_iter().filter(|(_, value)| value.is_null()).map(|(name, _)| name).collect(),
        }
    }

    fn text(&self) -> String {
        let name = brief(&self.name, 80);
        let origin = match &self.file {
            Some(file) => brief(file, 200),
            None if self.unset_vars.is_empty() => "bundled".to_owned(),
            None => format!("bundled; set it up with `runner init {name}`"),
        };
        let error = self.error.as_ref().map(|error| format!("{error}; see `runner validate {name}`"));
        let about = error.as_ref().or(self.description.as_ref()).map(|text| format!("  {}\n", brief(text, 400)));
        let inputs: Vec<_> = self.inputs.iter().map(NamedInput::row).collect();
        format!("{}  {}\n{}{}", style(&name).bold(), style(origin).dim(), about.unwrap_or_default(), columns(&inputs))
    }
}

impl NamedInput {
    fn row(&self) -> [String; 2] {
        let Input { kind, options, default, description } = &self.input;
        let values = match kind {
            InputKind::Choice => options.iter().map(|option| &**option).collect::<Vec<_>>().join("|"),
            kind => kind.to_string().to_uppercase(),
        };
        let default = match default {
            None => "[required]".to_owned(),
            Some(Value::String(text)) if text.is_empty() || crate::template::is_template(text) => String::new(),
            Some(Value::String(text)) => format!("[default: {text}]"),
            Some(value) => format!("[default: {value}]"),
        };
        let about = format!("{} {default}", description.as_deref().unwrap_or_default());
        [format!("    -i {}", brief(&format!("{}={values}", self.name), 60)), brief(&about, 300)]
    }
}
