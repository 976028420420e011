//! The table of build tools, `tools.yaml`, and how its rules are held against a folder.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;

use super::folder::Folder;
use super::manifest::{Manifest, Reader};
use crate::problem::Source;
use crate::yaml;

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let table = yaml::parse(&Source::decode("tools.yaml", include_bytes!("tools.yaml")));
    serde_json::from_value(table.expect("the table is YAML")).expect("the table has the form of `Tool`")
});

/// One entry of the table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub tool: String,
    /// A task runner, such as make, has none.
    pub language: Option<String>,
    /// Globs of the files that mark a folder as a project of this tool. The first that exists is the manifest.
    pub manifests: Vec<String>,
    /// More of them, which count only at the top of the project.
    pub top_manifests: Vec<String>,
    /// If there are any, one of these must fit as well.
    pub when: Vec<Rule>,
    pub reader: Reader,
    pub nested: Nested,
    /// Files by which a folder inside another project of this tool is a build of its own, unless that one names it.
    pub own_build: Vec<String>,
    /// Whether a project inside `tests/` is a part. Elsewhere it is taken for a fixture.
    pub in_test_folders: bool,
    /// The programs by which a recipe or a CI step is known to use this tool.
    pub programs: Vec<String>,
    /// Pieces of commands. One for which no rule fits is empty.
    pub vars: IndexMap<String, Vec<Rule>>,
    /// What goes before another command, such as `make test`, so that it finds the programs that `setup` installed.
    pub activate: Option<String>,
    pub setup: Vec<Rule>,
    /// Globs of the files that decide what `setup` makes.
    pub inputs: Vec<String>,
    /// Unless it is sure not to, `setup` may also build the project's own code, which no list of inputs covers.
    pub builds_on_setup: Option<BuildSign>,
    pub test: Vec<Rule>,
    /// Tests the one `{member}` from the top of its workspace, for tools that cannot do so from the member's folder.
    pub test_member: Vec<Rule>,
    pub e2e: Vec<Rule>,
    /// Runs only the tests in the folder `{acceptance}`, which a project without `e2e` can keep its black-box tests in.
    pub acceptance: Vec<Rule>,
    /// Patterns for what it takes to use the product as its users do. Every rule that fits counts.
    pub usage: Vec<Rule>,
    pub build: Vec<Rule>,
    pub typecheck: Vec<Rule>,
    pub lint: Vec<Rule>,
    pub start: Vec<Rule>,
    /// The commands of a CI that are taken in place of `test`.
    pub ci: Vec<CiRule>,
    /// Patterns for what workers may run. Every rule that fits counts.
    pub commands: Vec<Rule>,
    pub test_paths: Vec<String>,
    pub caches: Vec<String>,
    pub litter: Vec<String>,
    /// Lock files, each with the command that writes it again.
    pub locks: Vec<Rule>,
}

/// What a project has to do with the members of its workspace.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Nested {
    /// The tool has no workspaces.
    #[default]
    Separate,
    /// Its set-up installs them, but each has its own tests.
    InstalledTogether,
    /// Its commands build and test them too.
    BuiltTogether,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Rule {
    Always(String),
    If(Conditional),
}

/// The head of `tools.yaml` explains the conditions.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditional {
    run: String,
    file: Vec<String>,
    executable: Option<String>,
    script: Vec<String>,
    package: Vec<String>,
    text: Option<String>,
    nothing_to_install: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CiRule {
    /// Matches a whole command. It may capture `arguments`, or a `script` that the manifest must define.
    pattern: String,
    run: String,
}

/// How to tell from a project's manifests that installing it builds something from its sources.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuildSign {
    files: Vec<String>,
    pattern: String,
    /// A match of `pattern` that also matches this is harmless.
    unless: Option<String>,
}

/// A rule that fits.
pub struct Fit {
    pub command: String,
    pub file: Option<String>,
    pub script: Option<String>,
}

/// A tool in a folder, with what its manifest says.
pub struct Project<'a> {
    pub tool: &'static Tool,
    pub folder: Folder<'a>,
    pub manifest: Manifest,
}

impl<'a> Project<'a> {
    /// The folder as a project of `tool`, if it has a manifest of it. The tool's `when` is not asked.
    pub fn read(tool: &'static Tool, folder: &Folder<'a>, is_top: bool) -> Option<Self> {
        let globs = tool.manifests.iter().chain(tool.top_manifests.iter().filter(|_| is_top));
        let file = globs.into_iter().find_map(|glob| folder.find(glob))?;
        let mut project = Self { tool, folder: folder.clone(), manifest: tool.reader.read(folder, &file) };
        project.manifest.vars.insert("tool".to_owned(), tool.tool.clone());
        project.manifest.vars.insert("manifest".to_owned(), super::quoted(&file));
        for (name, rules) in &tool.vars {
            let value = project.command(rules).unwrap_or_default();
            project.manifest.vars.insert(name.clone(), value);
        }
        Some(project)
    }

    /// The tool's `inputs` from the top of the repository, or none if `setup` builds the project's code.
    pub fn setup_inputs(&self) -> Vec<String> {
        let regex = |pattern: &str| Regex::new(pattern).expect("the table is valid");
        let builds = self.tool.builds_on_setup.as_ref().is_some_and(|sign| {
            let (pattern, unless) = (regex(&sign.pattern), sign.unless.as_deref().map(regex));
            let is_harmless = |found: &str| unless.as_ref().is_some_and(|unless| unless.is_match(found));
            let files = sign.files.iter().flat_map(|glob| self.folder.matching(glob));
            let mut texts = files.filter_map(|file| self.folder.text(&file));
            texts.any(|text| pattern.find_iter(&text).any(|found| !is_harmless(found.as_str())))
        });
        self.tool.inputs.iter().filter(|_| !builds).map(|glob| super::folder::join(&self.folder.path, glob)).collect()
    }

    pub fn is_chosen(&self) -> bool {
        self.tool.when.is_empty() || self.first(&self.tool.when).is_some()
    }

    pub fn first(&self, rules: &[Rule]) -> Option<Fit> {
        rules.iter().find_map(|rule| self.fit(rule))
    }

    pub fn command(&self, rules: &[Rule]) -> Option<String> {
        self.first(rules).map(|fit| fit.command)
    }

    pub fn commands(&self, rules: &[Rule]) -> Vec<String> {
        rules.iter().filter_map(|rule| Some(self.fit(rule)?.command)).collect()
    }

    /// What a command of the CI becomes here, if it is one that tests this project.
    pub fn translate(&self, command: &str) -> Option<Fit> {
        self.tool.ci.iter().find_map(|rule| {
            let found = regex(&format!("^(?:{})$", rule.pattern)).captures(command)?;
            let [script, arguments] = ["script", "arguments"].map(|name| found.name(name).map(|text| text.as_str()));
            if script.is_some_and(|script| !self.manifest.scripts.contains_key(script)) {
                return None;
            }
            let command = self.fill(&rule.run, script).replace("{arguments}", arguments.unwrap_or_default());
            Some(Fit { command, file: None, script: script.map(str::to_owned) })
        })
    }

    fn fit(&self, rule: &Rule) -> Option<Fit> {
        let rule = match rule {
            Rule::Always(run) => return Some(Fit { command: self.fill(run, None), file: None, script: None }),
            Rule::If(rule) => rule,
        };
        let Manifest { scripts, packages, text, .. } = &self.manifest;
        let script = rule.script.iter().find(|name| scripts.contains_key(*name));
        let holds = (rule.script.is_empty() || script.is_some())
            && (rule.package.is_empty() || rule.package.iter().any(|name| packages.contains(name)))
            && rule.text.as_ref().is_none_or(|pattern| regex(pattern).is_match(text))
            && rule.executable.as_ref().is_none_or(|file| self.folder.is_executable(file))
            && (!rule.nothing_to_install || self.manifest.nothing_to_install);
        if !holds {
            return None;
        }
        let file = rule.file.iter().find_map(|glob| self.folder.find(glob));
        let command = self.fill(&rule.run, script.map(String::as_str));
        (rule.file.is_empty() || file.is_some()).then(|| Fit { command, file, script: script.cloned() })
    }

    fn fill(&self, run: &str, script: Option<&str>) -> String {
        let placeholders = crate::formats::pattern!(r"\{(\w+)\}");
        let value = |found: &regex::Captures| match &found[1] {
            "script" => script.unwrap_or_default().to_owned(),
            name => self.manifest.vars.get(name).map_or(&found[0], String::as_str).to_owned(),
        };
        placeholders.replace_all(run, value).into_owned()
    }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the table's patterns are valid")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::detect::folder::compile;

    #[test]
    fn every_pattern_and_glob_of_the_table_compiles() {
        for tool in TOOLS.iter() {
            let lists = [
                &tool.when,
                &tool.setup,
                &tool.test,
                &tool.test_member,
                &tool.e2e,
                &tool.acceptance,
                &tool.usage,
                &tool.build,
                &tool.typecheck,
                &tool.lint,
                &tool.start,
                &tool.commands,
                &tool.locks,
            ];
            let mut globs = [&tool.manifests[..], &tool.top_manifests, &tool.test_paths].concat();
            let mut patterns: Vec<_> = tool.ci.iter().map(|rule| &rule.pattern).collect();
            for rule in lists.into_iter().chain(tool.vars.values()).flatten() {
                if let Rule::If(rule) = rule {
                    globs.extend_from_slice(&rule.file);
                    patterns.extend(&rule.text);
                }
            }
            globs.iter().for_each(|glob| assert!(compile(glob).is_some(), "{}: {glob}", tool.tool));
            patterns.iter().for_each(|pattern| assert!(Regex::new(pattern).is_ok(), "{}: {pattern}", tool.tool));
        }
    }
}
