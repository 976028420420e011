//! `init autopilot`: writes the configuration that the pipeline reads, with a suite for each command of the project.

use std::fs;

use serde::Serialize;

use super::{Tracked, Written, create, repository_warnings};
use crate::cli::exit::Failure;
use crate::data_format::Format;
use crate::formats::detect::{Survey, Toolchain};
use crate::importers::autopilot::{FILE, can_measure_coverage};
use crate::plan::Folder;
use crate::problem::{Code, Problem};
use crate::store::Store;
use crate::template::{self, Context, value};

#[derive(Serialize)]
struct Suite<'a> {
    id: String,
    command: &'a str,
    r#type: &'static str,
    has_coverage: bool,
}

/// `check` stands in for the unit tests that the project's files name.
pub fn write(store: &Store, check: Option<String>) -> Result<Written, Failure> {
    let project = Tracked::of(store)?;
    let survey = Survey::of_package(&project, &project.current_package()?, "");
    let mut suites = suites_of(&survey, "unit", |toolchain| &toolchain.test);
    if let Some(command) = &check {
        suites = vec![Suite { id: "unit".to_owned(), command, r#type: "unit", has_coverage: false }];
    }
    suites.iter_mut().for_each(|suite| suite.has_coverage = can_measure_coverage(suite.command, &project));
    suites.extend(suites_of(&survey, "e2e", |toolchain| &toolchain.e2e));
    suites.extend(suites_of(&survey, "typecheck", |toolchain| &toolchain.typecheck));
    let context = Context::default().with("suites", value(&suites)).with("lint", value(&survey.command(|t| &t.lint)));
    let text = template::render(include_str!("autopilot.j2"), &context).map_err(Failure::broken)?;

    let path = store.project.join(FILE);
    path.parent().map(fs::create_dir_all).transpose()?;
    if !create(&path, &text)? {
        let problem = Problem::error(Code::Usage, format!("`{FILE}` exists already, and is left as it is"));
        return Err(problem.help("`runner plan autopilot -i request=…` uses it unchanged").into());
    }
    let advice = Format::Autopilot.read(FILE, &Folder(&store.project))?.warnings.into_iter();
    let advice = advice.map(|problem| format!("In {FILE}, {}: {}.", problem.message, problem.help.unwrap_or_default()));
    Ok(Written {
        files: vec![FILE.to_owned()],
        check: check.or(survey.command(|toolchain| &toolchain.test)),
        setup: survey.command(|toolchain| &toolchain.setup),
        warnings: advice.chain(repository_warnings(store, &survey)?).collect(),
        next: "runner plan autopilot -i request='…'".to_owned(),
    })
}

/// A suite for each toolchain, since each has its own report. A Makefile counts only where no other has the command.
fn suites_of<'a>(survey: &'a Survey, kind: &'static str, pick: fn(&Toolchain) -> &Option<String>) -> Vec<Suite<'a>> {
    let mut found: Vec<_> = survey.toolchains.iter().filter_map(|tool| Some((tool, pick(tool).as_deref()?))).collect();
    if found.len() > 1 {
        found.retain(|(toolchain, _)| toolchain.language.is_some());
    }
    let id = |toolchain: &Toolchain| match found.len() {
        1 => kind.to_owned(),
        _ => slug::slugify(format!("{} {} {kind}", toolchain.folder, toolchain.tool)).replace('-', "_"),
    };
    found
        .iter()
        .map(|(toolchain, command)| Suite { id: id(toolchain), command, r#type: kind, has_coverage: false })
        .collect()
}
