//! What a worker may do: access, effort and rules about paths.

use std::borrow::Cow;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// What a worker may do to files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// It may change nothing.
    #[default]
    Read,
    /// It may change files in its workspace, within `paths` and `protect`.
    Write,
}

/// How hard the model thinks. An agent with fewer levels takes its nearest one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

crate::display_as_serialized!(Access, Effort);

/// Globs over paths from the top of the workspace. `*` stays within a folder and `**` crosses folders. A glob that
/// matches a folder matches all that is in it, and one that starts with `!` takes its matches out again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    include: GlobSet,
    exclude: GlobSet,
}

impl Globs {
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, path: &str) -> bool {
        let mut levels = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
        levels.clone().any(|level| self.include.is_match(level)) && !levels.any(|level| self.exclude.is_match(level))
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let (mut include, mut exclude) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for pattern in &patterns {
            let (set, glob) = pattern.strip_prefix('!').map_or((&mut include, &**pattern), |rest| (&mut exclude, rest));
            let glob = if matches!(glob, "." | "./") { "**" } else { glob.trim_start_matches("./").trim_matches('/') };
            let build = |glob: &str| GlobBuilder::new(glob).literal_separator(true).build();
            // Brackets are also ordinary in names, as in `app/[id]/page.ts`, and a guard must not miss such a file.
            if glob.contains('[') && glob.contains(']') {
                let escaped = |c| if matches!(c, '[' | ']') { format!("[{c}]") } else { c.to_string() };
                set.add(build(&glob.chars().map(escaped).collect::<String>())?);
                build(glob).into_iter().for_each(|class| _ = set.add(class));
            } else {
                set.add(build(glob)?);
            }
        }
        Ok(Self { patterns, include: include.build()?, exclude: exclude.build()? })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl JsonSchema for Globs {
    fn schema_name() -> Cow<'static, str> {
        "Globs".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "array", "items": {"type": "string", "format": "glob"}})
    }
}

/// The rules that a worker's real diff is held against. Scopes only narrow: a path must satisfy every one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PathRules {
    pub access: Access,
    pub paths: Vec<Globs>,
    pub protect: Vec<Globs>,
}

impl PathRules {
    /// Why `path` may not be changed, if it may not.
    pub fn violation(&self, path: &str) -> Option<&'static str> {
        if self.access == Access::Read {
            Some("the worker may only read")
        } else if path.split('/').any(|name| name == ".runner") || self.protect.iter().any(|g| g.matches(path)) {
            Some("protected")
        } else if !self.paths.iter().all(|globs| globs.matches(path)) {
            Some("outside the worker's paths")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn globs(patterns: &[&str]) -> Globs {
        patterns.iter().map(ToString::to_string).collect::<Vec<_>>().try_into().unwrap()
    }

    #[test]
    fn a_folder_matches_its_contents_and_a_negation_takes_them_out() {
        let globs = globs(&["docs/", "*.md", "!docs/tmp"]);
        assert!(globs.matches("docs/设计/a b.txt") && globs.matches("README.md"));
        assert!(!globs.matches("src/a.md") && !globs.matches("docs/tmp/x"));
    }

    #[test]
    fn brackets_match_as_a_class_and_as_themselves() {
        let globs = globs(&["app/[id]/*.ts", "[user-id]"]);
        assert!(["app/[id]/a.ts", "app/d/a.ts", "[user-id]/b"].iter().all(|path| globs.matches(path)));
        assert!(!globs.matches("app/id/a.ts"));
    }

    #[test]
    fn scopes_only_narrow() {
        let rules = PathRules { access: Access::Write, paths: vec![globs(&["src"]), globs(&["**"])], protect: vec![] };
        assert_eq!(rules.violation("src/a.rs"), None);
        assert_eq!(rules.violation("README.md"), Some("outside the worker's paths"));
        assert_eq!(rules.violation(".runner/fix.yaml"), Some("protected"));
    }
}
