//! Claude Code's `settings.json`. The agent loads none of them, so what counts is copied into the call's own file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{UserSettings, literal_part, read_json, within_checkout};
use crate::agent::adapter::Variables;
use crate::config::Word;

/// The keys that decide how it signs in and which models it reaches.
const CONNECTION: [&str; 9] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "proxyAuthHelper",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "modelOverrides",
    "availableModels",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserFile {
    env: BTreeMap<String, Value>,
    permissions: Permissions,
    #[serde(flatten)]
    other: Map<String, Value>,
}

/// Of a project's file, only what narrows a profile is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ProjectFile {
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    deny: Vec<String>,
    ask: Vec<String>,
}

impl Permissions {
    /// Nobody is there to ask, so a rule that asks about certain files or commands denies them. Asking about a whole
    /// tool is answered by the profile.
    fn denials(self) -> impl Iterator<Item = String> {
        self.deny.into_iter().chain(self.ask.into_iter().filter(|rule| rule.contains('(') && !rule.ends_with("(*)")))
    }
}

pub struct Settings {
    pub connection: Map<String, Value>,
    /// The deny rules for a call, which mean in its workspace what the written ones mean in the user's checkout.
    pub deny: Vec<String>,
    pub summary: UserSettings,
}

/// `top` is how a rule names the top of the workspace.
pub fn read(variables: &Variables, checkout: Option<&Path>, top: &str) -> Result<Settings, String> {
    let (folder, home) = (variables.folder("CLAUDE_CONFIG_DIR", ".claude"), variables.home());
    let user: UserFile = read_json(&folder.join("settings.json"))?;
    // Each rule comes with the folder from which its paths count if they start with one `/`.
    let mut rules: Vec<_> = user.permissions.denials().map(|rule| (rule, format!("/{}", folder.display()))).collect();
    for file in
        checkout.iter().flat_map(|top| ["settings.json", "settings.local.json"].map(|it| top.join(".claude").join(it)))
    {
        rules.extend(read_json::<ProjectFile>(&file)?.permissions.denials().map(|rule| (rule, top.to_owned())));
    }

    let mut summary = UserSettings::default();
    let mut deny = Vec::new();
    for (rule, anchor) in rules {
        match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
            Some((tool @ ("Read" | "Edit" | "Write"), path)) => {
                let is_anchored = path.starts_with('/') && !path.starts_with("//");
                let path = match path.strip_prefix("./") {
                    Some(relative) => format!("{top}/{relative}"),
                    None if is_anchored => format!("{anchor}{path}"),
                    None => path.to_owned(),
                };
                let copy = checkout.and_then(|checkout| within_checkout(&path, &home, checkout));
                // It holds `cat` and the like to a rule about reading, but not `git show`.
                let named = literal_part(
                    copy.as_deref().unwrap_or(path.strip_prefix(top).filter(|it| it.starts_with('/')).unwrap_or(&path)),
                )
                .filter(|_| tool == "Read");
                deny.extend(named.map(|name| format!("Bash(git *{name}*)")));
                deny.extend(copy.map(|copy| format!("{tool}({top}/{copy})")));
                deny.push(format!("{tool}({path})"));
            }
            Some(("Skill", name)) => {
                summary.disabled_skills.insert(name.trim_end_matches([' ', ':', '*']).to_owned());
            }
            _ => deny.push(rule.clone()),
        }
        summary.denied.push(rule);
    }

    let connection: Map<_, _> = user.other.into_iter().filter(|(key, _)| CONNECTION.contains(&key.as_str())).collect();
    let texts = user.env.into_iter().filter_map(|(name, value)| Some((name, Word::try_from(value).ok()?.0)));
    summary.env = texts.collect();
    summary.connection = connection.keys().map(|key| format!("`{key}`")).collect();
    summary.account = connection.get("apiKeyHelper").map(|_| "the key from your `apiKeyHelper`".to_owned());
    summary.details = connection.clone().into();
    Ok(Settings { connection, deny, summary })
}
