//! The recipes of a Makefile or a justfile, as far as they can be read without running anything.

use std::collections::{BTreeMap, BTreeSet};

use crate::formats::pattern;

/// How often a variable's value is searched for more variables.
const EXPANSIONS: usize = 4;

#[derive(Debug, Default)]
pub struct Recipes {
    targets: BTreeMap<String, Recipe>,
    variables: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
struct Recipe {
    prerequisites: Vec<String>,
    lines: Vec<String>,
}

impl Recipes {
    pub fn parse(file: &str, text: &str) -> Self {
        let most_targets = if file.to_lowercase().ends_with("justfile") { 1 } else { usize::MAX };
        let text = pattern!(r"\\\r?\n\s*").replace_all(text, " ");
        let assignment = pattern!(r"^(?:export +|override +)?([\w.-]+) *(?:::?|\?)?= *(.*)");
        // In a justfile, parameters follow the name. In a Makefile, more targets do.
        let rule = pattern!(r#"^@?([^\s:=#\[][^:#]*?) *::?(?:$|([^=].*))"#);
        let (mut recipes, mut current) = (Self::default(), Vec::<String>::new());
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
            if line.starts_with([' ', '\t']) {
                let command = line.trim().trim_start_matches(['@', '+']);
                for target in &current {
                    recipes.targets.entry(target.clone()).or_default().lines.push(command.to_owned());
                }
            } else if let Some(found) = assignment.captures(line) {
                recipes.variables.insert(found[1].to_owned(), found[2].trim().trim_matches(['"', '\'']).to_owned());
                current.clear();
            } else if let Some(found) = rule.captures(line).filter(|_| !line.contains(":=")) {
                let rest = found.get(2).map_or("", |rest| rest.as_str()).split('#').next().unwrap_or_default();
                let (prerequisites, inline) = rest.split_once(';').unwrap_or((rest, ""));
                current = found[1].split_whitespace().take(most_targets).map(str::to_owned).collect();
                for target in &current {
                    let recipe = recipes.targets.entry(target.clone()).or_default();
                    recipe.prerequisites.extend(prerequisites.split_whitespace().map(str::to_owned));
                    recipe.lines.extend(Some(inline.trim().to_owned()).filter(|inline| !inline.is_empty()));
                }
            }
        }
        recipes
    }

    /// The commands that `target` runs, after those of its prerequisites, with plain variables filled in.
    pub fn commands(&self, target: &str) -> Vec<String> {
        let mut commands = Vec::new();
        self.collect(target, &mut BTreeSet::new(), &mut commands);
        commands
    }

    /// Each target that has a plain name, with its commands as one text.
    pub(super) fn scripts(&self) -> BTreeMap<String, String> {
        let named = self.targets.keys().filter(|name| pattern!(r"^[A-Za-z][\w-]*$").is_match(name));
        named.map(|name| (name.clone(), self.commands(name).join("\n"))).collect()
    }

    fn collect(&self, target: &str, seen: &mut BTreeSet<String>, commands: &mut Vec<String>) {
        let Some(recipe) = self.targets.get(target).filter(|_| seen.insert(target.to_owned())) else { return };
        for prerequisite in &recipe.prerequisites {
            self.collect(prerequisite, seen, commands);
        }
        for line in &recipe.lines {
            let line = self.expand(line);
            match pattern!(r"^(?:make|just) +([\w-]+)$").captures(&line) {
                Some(call) if self.targets.contains_key(&call[1]) => self.collect(&call[1], seen, commands),
                _ => commands.push(line),
            }
        }
    }

    fn expand(&self, line: &str) -> String {
        let variable = pattern!(r"\$\((\w+)\)|\$\{(\w+)\}|\{\{ *(\w+) *\}\}");
        let value = |found: &regex::Captures| match found.extract() {
            (_, ["MAKE"]) => "make".to_owned(),
            (written, [name]) => self.variables.get(name).map_or(written, String::as_str).to_owned(),
        };
        (0..EXPANSIONS).fold(line.to_owned(), |line, _| variable.replace_all(&line, value).into_owned())
    }
}
