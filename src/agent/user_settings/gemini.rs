//! Gemini CLI's settings and policies. It loads the settings itself, but a call's policy replaces the user's.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toml::Table;

use super::{UserSettings, files_in, read_json, read_text, read_toml};
use crate::agent::adapter::Variables;

#[derive(Deserialize)]
struct Policy {
    #[serde(default)]
    rule: Vec<Rule>,
}

/// One rule of a policy.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub tool_name: Texts,
    pub mcp_name: Option<String>,
    pub command_prefix: Option<Texts>,
    pub command_regex: Option<String>,
    pub args_pattern: Option<String>,
    pub decision: Decision,
    pub priority: u32,
    pub deny_message: Option<String>,
    pub allow_redirection: bool,
    /// Further conditions, such as `modes`.
    #[serde(flatten)]
    pub other: Table,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    AskUser,
    #[default]
    Deny,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Default for Texts {
    fn default() -> Self {
        Self::One("*".to_owned())
    }
}

impl Texts {
    fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

impl Rule {
    pub fn for_tool(name: &str, decision: Decision, priority: u32) -> Self {
        Self { tool_name: Texts::One(name.to_owned()), decision, priority, ..Self::default() }
    }

    /// Whether it is about whole built-in tools, whatever their arguments.
    fn is_blanket(&self) -> bool {
        self.command_prefix.is_none() && self.is_plain()
    }

    fn is_plain(&self) -> bool {
        self.command_regex.is_none() && self.args_pattern.is_none() && self.mcp_name.is_none() && self.other.is_empty()
    }

    fn covers(&self, tool: &str, command: &str) -> bool {
        let starts_command = |prefixes: &Texts| prefixes.all().iter().any(|prefix| command.starts_with(prefix));
        self.is_plain()
            && self.tool_name.all().iter().any(|name| name == "*" || name == tool)
            && self.command_prefix.as_ref().is_none_or(starts_command)
    }

    fn describe(&self) -> String {
        let prefixes = self.command_prefix.iter().flat_map(Texts::all);
        let conditions = prefixes.chain(&self.command_regex).chain(&self.args_pattern).chain(&self.mcp_name);
        let conditions: String = conditions.map(|condition| format!(" ({condition})")).collect();
        self.tool_name.all().join(", ") + &conditions
    }
}

pub struct Settings {
    /// The whole of `settings.json`.
    pub file: Value,
    rules: Vec<Rule>,
    pub summary: UserSettings,
}

impl Settings {
    /// Whether the user's rules, with their exceptions, deny this tool or this shell command.
    pub fn denies(&self, tool: &str, command: &str) -> bool {
        let deciding = self.rules.iter().filter(|rule| rule.covers(tool, command)).max_by_key(|rule| rule.priority);
        deciding.is_some_and(|rule| rule.decision == Decision::Deny)
    }

    /// The rules that deny a tool for certain arguments. Nobody is there to ask, so those that ask deny too.
    pub fn narrow_denials(&self) -> impl Iterator<Item = Rule> {
        let narrow = self.rules.iter().filter(|rule| rule.decision != Decision::Allow && !rule.is_blanket());
        narrow.map(|rule| Rule { decision: Decision::Deny, ..rule.clone() })
    }
}

pub fn read(variables: &Variables) -> Result<Settings, String> {
    let folder = variables.folder("GEMINI_CLI_HOME", "").join(".gemini");
    let file: Value = read_json(&folder.join("settings.json"))?;
    let texts = |list: &Value| -> Vec<String> { Vec::deserialize(list).unwrap_or_default() };
    let mut policies = files_in(&folder.join("policies"), "toml");
    for path in texts(&file["policyPaths"]) {
        let path = Path::new(&path).strip_prefix("~").map_or(path.clone().into(), |rest| variables.home().join(rest));
        policies.extend(if path.is_dir() { files_in(&path, "toml") } else { vec![path] });
    }
    let mut rules = Vec::new();
    for path in policies {
        rules.extend(read_toml::<Policy>(&path)?.rule);
    }
    for excluded in texts(&file["tools"]["exclude"]) {
        let command = excluded.strip_suffix(')').and_then(|entry| entry.split_once('(')).map(|(_, command)| command);
        let tool = if command.is_some() { "run_shell_command" } else { &excluded };
        let command_prefix = command.map(|command| Texts::One(command.to_owned()));
        rules.push(Rule { command_prefix, ..Rule::for_tool(tool, Decision::Deny, 400) });
    }

    let method = file["security"]["auth"]["selectedType"].as_str();
    let denials = rules.iter().filter(|rule| rule.decision == Decision::Deny);
    let dotenv = read_text(&folder.join(".env"))?;
    let mut connection: Vec<_> = method.map(|method| format!("sign-in by {method}")).into_iter().collect();
    connection.extend((!dotenv.is_empty()).then(|| format!("the variables in {}", folder.join(".env").display())));
    let summary = UserSettings {
        connection,
        denied: denials.map(Rule::describe).collect(),
        disabled_skills: texts(&file["skills"]["disabled"]).into_iter().collect(),
        details: json!([file["security"], rules, dotenv]),
        ..UserSettings::default()
    };
    Ok(Settings { file, rules, summary })
}
