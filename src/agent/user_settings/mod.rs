//! The parts of the user's own agent settings that count in a call: how the agent connects, and what it is denied.
//!
//! Whatever in them would widen a profile, such as allow rules and MCP servers, is left out.

pub mod claude;
pub mod codex;
pub mod gemini;
pub mod opencode;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::problem::Source;

/// What those settings say, in terms that fit every agent.
#[derive(Debug, Default)]
pub struct UserSettings {
    /// The variables that they set, or that they name and the user's environment has.
    pub env: BTreeMap<String, String>,
    /// How the agent connects, in a phrase each. None holds a credential.
    pub connection: Vec<String>,
    /// Who pays, if they take the place of the stored login.
    pub account: Option<String>,
    /// The deny rules, as the user wrote them.
    pub denied: Vec<String>,
    /// The skills that they switch off, by name or by the path of the `SKILL.md`.
    pub disabled_skills: BTreeSet<String>,
    /// The settings for the connection in full, which a plan fingerprints.
    pub details: Value,
}

/// The text of a file of settings. One that cannot be read is an error, because it may name a gateway or deny something.
fn read_text(path: &Path) -> Result<String, String> {
    match fs::read(path) {
        Ok(bytes) => Ok(Source::decode("", &bytes).text.clone()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(String::new()),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

/// Reads JSON that may have comments and trailing commas. A missing or empty file gives the defaults.
pub fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T, String> {
    const STRING: &str = r#"("(?:[^"\\]|\\.)*")"#;
    let beside_strings = |pattern: &str| Regex::new(&format!("{STRING}|{pattern}")).expect("it is valid");
    let text = read_text(path)?;
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    let parsed = serde_json::from_str(&text).or_else(|_| {
        let text = beside_strings(r"//[^\n]*|(?s:/\*.*?\*/)").replace_all(&text, "$1");
        serde_json::from_str(&beside_strings(r",(\s*[}\]])").replace_all(&text, "$1$2"))
    });
    // The parser's own message could quote a key.
    parsed.map_err(|error| format!("{} is not valid at line {}", path.display(), error.line()))
}

fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        format!("{} is not valid at line {}", path.display(), before.matches('\n').count() + 1)
    })
}

/// The files in `folder` with this extension, in the order of their names.
fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let files: BTreeSet<_> = entries.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    files.into_iter().collect()
}

/// Those of these variables that the user's environment has.
fn from_environment<'a>(names: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, String> {
    names.into_iter().filter_map(|name| Some((name.to_owned(), env::var(name).ok()?))).collect()
}

/// An address without the parts that can hold a credential.
pub fn shown_url(url: &str) -> String {
    static PRIVATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(://)[^/]*@|[?#].*").expect("it is valid"));
    PRIVATE.replace_all(url, "$1").into_owned()
}

/// What a glob that starts at `/` or `~/` matches in the user's checkout, as a glob relative to the checkout. A rule
/// about those files must hold for their copies in a worktree too.
fn within_checkout(glob: &str, home: &Path, checkout: &Path) -> Option<String> {
    let glob = glob.strip_prefix("~/").map_or(glob.to_owned(), |rest| format!("{}/{rest}", home.display()));
    let mut parts = glob.strip_prefix('/')?.split('/').filter(|part| !part.is_empty()).peekable();
    for folder in checkout.iter().skip(1) {
        let Some(part) = parts.next_if(|part| *part != "**") else { break };
        if folder != part && !globset::Glob::new(part).is_ok_and(|glob| glob.compile_matcher().is_match(folder)) {
            return None;
        }
    }
    Some(parts.collect::<Vec<_>>().join("/")).filter(|rest| !rest.is_empty())
}

/// The longest run of plain characters in a glob. A command that names a matching file contains it.
fn literal_part(glob: &str) -> Option<&str> {
    let runs = glob.split(['*', '?', '[', ']', '{', '}', '(', ')', '\\', '~']);
    let runs = runs.map(|run| run.trim_start_matches("./").trim_start_matches('/'));
    runs.max_by_key(|run| run.len()).filter(|run| run.len() >= 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_about_the_checkout_is_made_relative() {
        let relative = |glob| within_checkout(glob, Path::new("/home/me"), Path::new("/home/me/work/app"));
        assert_eq!(relative("~/work/app/secrets/**").unwrap(), "secrets/**");
        assert_eq!(relative("//home/me/work/*/.env").unwrap(), ".env");
        assert_eq!(relative("~/**/*.pem").unwrap(), "**/*.pem");
        assert_eq!([relative("~/.ssh/**"), relative("./.env")], [None, None]);
    }
}
