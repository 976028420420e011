//! Codex's `config.toml` and rules. The agent is told to ignore that file, so what counts is given to it as options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use toml::{Table, Value};

use super::{UserSettings, files_in, from_environment, read_text, read_toml, shown_url, within_checkout};
use crate::agent::adapter::Variables;
use crate::digest;

/// The keys that decide where it connects and how it signs in.
const CONNECTION: [&str; 7] = [
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "oss_provider",
    "cli_auth_credentials_store",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
];

/// The keys that add to its instructions.
const INSTRUCTIONS: [&str; 3] = ["developer_instructions", "project_doc_fallback_filenames", "project_doc_max_bytes"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    profile: Option<String>,
    profiles: BTreeMap<String, Table>,
    model_providers: BTreeMap<String, Table>,
    default_permissions: Option<String>,
    permissions: BTreeMap<String, Permissions>,
    skills: Skills,
    #[serde(flatten)]
    other: Table,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    extends: Option<String>,
    filesystem: Table,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Skills {
    config: Vec<Skill>,
}

#[derive(Deserialize)]
struct Skill {
    name: Option<String>,
    path: Option<String>,
    enabled: Option<bool>,
}

pub struct Settings {
    pub options: Table,
    /// The name and the definition of the chosen provider, if the user has defined it.
    pub provider: Option<(String, Table)>,
    /// The paths and globs that its commands may not read. A relative one counts from the workspace.
    pub unreadable: Vec<String>,
    /// The folder of the user's rules, if any of those forbids a command.
    pub rules: Option<PathBuf>,
    pub summary: UserSettings,
}

pub fn read(variables: &Variables, checkout: Option<&Path>) -> Result<Settings, String> {
    let folder = variables.folder("CODEX_HOME", ".codex");
    let mut file: File = read_toml(&folder.join("config.toml"))?;
    let profile = file.profile.as_ref().and_then(|name| file.profiles.remove(name)).unwrap_or_default();
    let is_kept = |key: &str| CONNECTION.contains(&key) || INSTRUCTIONS.contains(&key);
    let options: Table = file.other.into_iter().chain(profile).filter(|(key, _)| is_kept(key)).collect();
    let chosen = options.get("model_provider").and_then(Value::as_str);
    let provider = chosen.and_then(|name| file.model_providers.remove_entry(name));

    let mut summary = UserSettings::default();
    let shown = |key: &str| Some(format!("{key} {}", shown_url(options.get(key)?.as_str()?)));
    summary.connection = CONNECTION.into_iter().filter_map(shown).collect();
    if let Some((_, definition)) = &provider {
        let text = |key: &str| definition.get(key).and_then(Value::as_str);
        let headers = definition.get("env_http_headers").and_then(Value::as_table).into_iter().flat_map(Table::values);
        summary.env = from_environment(text("env_key").into_iter().chain(headers.filter_map(Value::as_str)));
        summary.connection.extend(text("base_url").map(|url| format!("base_url {}", shown_url(url))));
    }
    let needs_login = |definition: &Table| definition.get("requires_openai_auth") == Some(&Value::Boolean(true));
    if !provider.as_ref().is_some_and(|(_, definition)| needs_login(definition)) {
        summary.account = chosen.filter(|name| *name != "openai").map(|name| format!("your provider `{name}`"));
    }

    let mut next = file.default_permissions;
    while let Some(permissions) = next.and_then(|name| file.permissions.remove(&name)) {
        denied_paths(&permissions.filesystem, "", &mut summary.denied);
        next = permissions.extends;
    }
    let copies = summary.denied.iter().filter_map(|path| within_checkout(path, &variables.home(), checkout?));
    let unreadable = copies.chain(summary.denied.iter().cloned()).collect();

    let (mut rules, mut hashes) = (None, Vec::new());
    for path in files_in(&folder.join("rules"), "rules") {
        let text = read_text(&path)?;
        // Codex adds an `allow` rule whenever the user approves a command for good, which changes nothing here.
        let denials: Vec<_> = text.split("prefix_rule").filter(|rule| denies(rule)).map(str::trim).collect();
        if !denials.is_empty() {
            summary.denied.push(format!("the commands forbidden in {}", path.display()));
            hashes.push(digest::of_value(&denials));
            rules = Some(folder.join("rules"));
        }
    }
    let disabled = file.skills.config.into_iter().filter(|skill| skill.enabled == Some(false));
    summary.disabled_skills = disabled.flat_map(|skill| skill.name.into_iter().chain(skill.path)).collect();
    summary.details = json!([options, provider, hashes]);
    Ok(Settings { options, provider, unreadable, rules, summary })
}

fn denies(rule: &str) -> bool {
    ["\"forbidden\"", "'forbidden'", "\"prompt\"", "'prompt'"].iter().any(|decision| rule.contains(decision))
}

/// Collects the denied entries of a `filesystem` table, whose inner tables hold paths relative to their key.
fn denied_paths(table: &Table, above: &str, found: &mut Vec<String>) {
    for (path, access) in table {
        match access {
            Value::Table(inner) if path.starts_with(':') => denied_paths(inner, "", found),
            Value::Table(inner) => denied_paths(inner, &format!("{path}/"), found),
            Value::String(access) if ["deny", "none"].contains(&access.as_str()) && !path.starts_with(':') => {
                found.push(format!("{above}{path}"));
            }
            _ => {}
        }
    }
}
