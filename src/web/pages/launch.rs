//! A new run: choosing a pipeline, filling in its inputs, and reading its plan.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pipeline::{self, Input, InputKind};
use crate::plan::{PUBLISHING, Request};
use crate::report::preview::{self, Depth};
use crate::web::reply::{Refusal, Reply};
use crate::web::site::Site;

#[derive(Serialize)]
struct Page {
    /// Each with whether it is the project's own.
    pipelines: Vec<(String, bool)>,
    chosen: Chosen,
    grants: [&'static str; 4],
}

#[derive(Default, Serialize)]
struct Chosen {
    name: String,
    description: String,
    /// Why it cannot be planned as it is.
    error: Option<String>,
    fields: Vec<Field>,
}

#[derive(Serialize)]
struct Field {
    name: String,
    kind: InputKind,
    description: String,
    options: Vec<String>,
    /// Not set if the input must be given. It is empty if the default is not worth showing.
    default: Option<String>,
}

/// The form, as the script sends it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PlanForm {
    /// One that is left blank takes its default.
    inputs: IndexMap<String, String>,
    grants: IndexMap<String, bool>,
    more_grants: String,
    agent: String,
    base: String,
    with_prompts: bool,
}

#[derive(Serialize)]
struct PlanPage {
    fingerprint: String,
    /// The page that `runner plan` prints, as headings with their text.
    sections: Vec<(String, String)>,
}

/// The form for the pipeline `name`, or else for the first.
pub fn page(site: &Site, name: &str) -> Result<Reply, Refusal> {
    let available = pipeline::available(&site.project.store().project);
    let pipelines: Vec<_> = available.into_iter().map(|found| (found.name, found.path.is_some())).collect();
    let name = pipelines.first().filter(|_| name.is_empty()).map_or(name, |(first, _)| first).to_owned();
    require_available(site, &name)?;
    let page = Page { pipelines, chosen: choose(site, name), grants: PUBLISHING };
    Ok(Reply::html(site.render("new.html", None, &page)?))
}

/// A page names a pipeline only as `runner list` does. A path could lead to any file.
fn require_available(site: &Site, name: &str) -> Result<(), Refusal> {
    let is_known = pipeline::available(&site.project.store().project).iter().any(|found| found.name == name);
    if is_known { Ok(()) } else { Err(Refusal::not_found("This project has no such pipeline.")) }
}

fn choose(site: &Site, name: String) -> Chosen {
    let project = &site.project.store().project;
    let pipeline = match pipeline::load(&name, project, project) {
        Ok(loaded) => loaded.pipeline,
        Err(problems) => {
            let error = Refusal::from(crate::app::Error::from(problems)).message;
            return Chosen { name, error: Some(error), ..Chosen::default() };
        }
    };
    let unset = pipeline.vars.iter().find(|(_, value)| value.is_null());
    Chosen {
        description: pipeline.description.as_deref().unwrap_or_default().to_owned(),
        error: unset.map(|(var, _)| format!("It needs vars.{var} of this project. Set it up with: runner init {name}")),
        fields: pipeline.inputs.iter().map(|(name, input)| field(name, input)).collect(),
        name,
    }
}

fn field(name: &str, input: &Input) -> Field {
    let default = input.default.as_ref().map(|default| match default {
        Value::String(text) if crate::template::is_template(text) => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    });
    let options = match input.kind {
        InputKind::Bool => vec!["true".to_owned(), "false".to_owned()],
        _ => input.options.iter().map(|option| option.0.clone()).collect(),
    };
    let description = input.description.as_deref().unwrap_or_default().to_owned();
    Field { name: name.to_owned(), kind: input.kind, description, options, default }
}

/// Makes and stores a plan, and gives it as a part of the page, with the button that launches it.
pub fn plan(site: &Site, name: &str, form: PlanForm) -> Result<Reply, Refusal> {
    require_available(site, name)?;
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let ticked = form.grants.into_iter().filter(|(_, is_ticked)| *is_ticked).map(|(grant, _)| grant);
    let planned = site.project.plan(&Request {
        pipeline: name.to_owned(),
        folder: site.folder.clone(),
        inputs: form.inputs.into_iter().filter_map(|(name, text)| Some((name, given(&text)?))).collect(),
        grants: ticked.chain(form.more_grants.split([',', '，', ' ']).filter_map(given)).collect(),
        agent: given(&form.agent),
        base: given(&form.base),
        ..Request::default()
    })?;
    let text = preview::text(&planned, if form.with_prompts { Depth::Prompts } else { Depth::Short });
    let text = site.project.redactor(&planned.plan)?.mask(&text).into_owned();
    let page = PlanPage { fingerprint: planned.plan.fingerprint, sections: sections(&text) };
    Ok(Reply::html(site.render("plan.html", None, &page)?))
}

/// In the text of a plan, a heading is a line that follows a blank one and is not indented.
fn sections(text: &str) -> Vec<(String, String)> {
    let mut sections = Vec::<(String, String)>::new();
    let mut follows_blank = true;
    for line in text.lines() {
        match sections.last_mut() {
            Some((_, body)) if !follows_blank || line.is_empty() || line.starts_with(' ') => {
                body.push_str(line.strip_prefix("  ").unwrap_or(line));
                body.push('\n');
            }
            _ => sections.push((line.to_owned(), String::new())),
        }
        follows_blank = line.is_empty();
    }
    sections
}
