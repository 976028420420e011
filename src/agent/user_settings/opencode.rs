//! opencode's settings. It loads them itself, but the permissions of a call's own agent come after the user's.

use std::path::PathBuf;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{UserSettings, from_environment, literal_part, read_json, shown_url};
use crate::agent::adapter::Variables;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    provider: Map<String, Value>,
    mcp: Map<String, Value>,
    /// An older way to deny whole tools.
    tools: IndexMap<String, bool>,
    permission: Option<Nested<Nested<Action>>>,
}

/// One action for everything, or something for each pattern.
#[derive(Deserialize)]
#[serde(untagged)]
enum Nested<T> {
    All(Action),
    Each(IndexMap<String, T>),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Allow,
    Ask,
    Deny,
}

/// One permission. Of those that match a tool call, the last one decides.
struct Rule {
    tool: String,
    pattern: String,
    denies: bool,
}

pub struct Settings {
    rules: Vec<Rule>,
    /// The names of the user's own MCP servers.
    pub servers: Vec<String>,
    pub summary: UserSettings,
}

impl Settings {
    /// The user's patterns for `tool` in their order, each with whether it denies.
    pub fn patterns<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = (&'a str, bool)> {
        self.rules.iter().filter(move |rule| matches(&rule.tool, tool)).map(|rule| (&*rule.pattern, rule.denies))
    }

    pub fn denies(&self, tool: &str, argument: &str) -> bool {
        self.patterns(tool).filter(|(pattern, _)| matches(pattern, argument)).last().is_some_and(|(_, denies)| denies)
    }

    /// Texts that a command contains if it names a file that may not be read.
    pub fn unreadable_names(&self) -> impl Iterator<Item = &str> {
        self.patterns("read").filter(|(_, denies)| *denies).filter_map(|(pattern, _)| literal_part(pattern))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let expression = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    let expression = expression.strip_suffix(" .*").map_or(expression.clone(), |words| format!("{words}( .*)?"));
    Regex::new(&format!("^{expression}$")).is_ok_and(|expression| expression.is_match(text))
}

pub fn read(variables: &Variables) -> Result<Settings, String> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{env:(\w+)\}").expect("it is valid"));
    let folder = variables.folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let named = variables.get("OPENCODE_CONFIG").or_else(|| std::env::var("OPENCODE_CONFIG").ok()).map(PathBuf::from);
    let paths = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let (mut rules, mut servers, mut providers) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths.into_iter().chain(named) {
        let file: File = read_json(&path)?;
        let mut add = |tool: &str, pattern: &str, action| {
            rules.push(Rule { tool: tool.to_owned(), pattern: pattern.to_owned(), denies: action == Action::Deny });
        };
        for (tool, is_on) in &file.tools {
            let tool = if ["write", "patch"].contains(&tool.as_str()) { "edit" } else { tool };
            add(tool, "*", if *is_on { Action::Allow } else { Action::Deny });
        }
        match &file.permission {
            None => {}
            Some(Nested::All(action)) => add("*", "*", *action),
            Some(Nested::Each(tools)) => tools.iter().for_each(|(tool, permission)| match permission {
                Nested::All(action) => add(tool, "*", *action),
                Nested::Each(patterns) => patterns.iter().for_each(|(pattern, action)| add(tool, pattern, *action)),
            }),
        }
        servers.extend(file.mcp.into_iter().map(|(name, _)| name));
        providers.extend(file.provider);
    }

    let address = |(name, provider): &(String, Value)| {
        Some(format!("the provider {name} at {}", shown_url(provider["options"]["baseURL"].as_str()?)))
    };
    let details = serde_json::json!(providers);
    let written = details.to_string();
    let named = VARIABLE.captures_iter(&written).filter_map(|found| Some(found.get(1)?.as_str()));
    let denials = || rules.iter().filter(|rule| rule.denies);
    let has_key = providers.iter().find(|(_, provider)| provider["options"]["apiKey"].is_string());
    let summary = UserSettings {
        env: from_environment(named),
        connection: providers.iter().filter_map(address).collect(),
        account: has_key.map(|(name, _)| format!("for models of `{name}`, the key in your settings")),
        denied: denials().map(|rule| format!("{} {}", rule.tool, rule.pattern)).collect(),
        disabled_skills: denials().filter(|rule| rule.tool == "skill").map(|rule| rule.pattern.clone()).collect(),
        details,
    };
    Ok(Settings { rules, servers, summary })
}
