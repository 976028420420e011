//! The configuration's ways to name files and text, as the globs and regular expressions that pipelines use.

use schemars::JsonSchema;
use serde::Serialize;

use super::config::{Config, Constraints, Pattern};
use super::is_placeholder;
use super::routing::WordOr;
use crate::policy::Globs;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rules {
    /// The project's test folders.
    test_paths: Vec<String>,
    forbidden_paths: Vec<String>,
    /// Not set where code may change anywhere.
    allowed_paths: Option<Vec<String>>,
    /// Each compiles.
    forbidden_patterns: Vec<Pattern>,
    /// Not set without `code_constraints`.
    max_file_lines: Option<u32>,
}

impl Rules {
    pub fn of(config: &Config) -> Self {
        let constraints = config.code_constraints.clone().unwrap_or_default();
        let test_folders = config.project_context.project_structure.test_dirs.values();
        let allowed: Vec<_> = constraints.allowed_dirs.iter().map(|folder| globset::escape(folder)).collect();
        Self {
            test_paths: test_folders
                .filter(|dir| !dir.is_empty() && !is_placeholder(dir))
                .map(|dir| globset::escape(dir))
                .collect(),
            forbidden_paths: constraints.forbidden_files.iter().map(|name| anywhere(name)).collect(),
            allowed_paths: Some(allowed).filter(|folders| !folders.is_empty()),
            forbidden_patterns: constraints.patterns(),
            max_file_lines: config.code_constraints.as_ref().map(|constraints| constraints.max_file_lines),
        }
    }
}

impl Constraints {
    pub fn patterns(&self) -> Vec<Pattern> {
        let compiling = |written: &WordOr<Pattern, String>| {
            let mut rule = match written {
                WordOr::Word(pattern) => Pattern { pattern: pattern.clone(), message: String::new() },
                WordOr::Map(rule) => rule.clone(),
            };
            if regex::Regex::new(&rule.pattern).is_err() {
                rule.pattern = regex::escape(&rule.pattern);
            }
            rule
        };
        self.forbidden_patterns.iter().map(compiling).filter(|rule| !rule.pattern.is_empty()).collect()
    }
}

/// A glob for a name, the end of a path or a glob, in any folder.
fn anywhere(name: &str) -> String {
    let name = name.trim_start_matches("./").trim_start_matches('/');
    let is_glob = Globs::try_from(vec![name.to_owned()]).is_ok();
    format!("**/{}", if is_glob { name.to_owned() } else { globset::escape(name) })
}
