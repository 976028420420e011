//! The user's own settings: the only place from which an agent's program, arguments and variables can come.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy as _;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::problem::{Code, KeyPath, Place, Problem, Problems, Source, suggest};
use crate::yaml;

/// The agents that need no entry, in the order in which they are looked for.
pub const BUILT_IN: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// The user's settings for `runner`, in `$XDG_CONFIG_HOME/runner/config.yaml`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map with `default_agent` and `agents`")]
pub struct Config {
    /// The agent of workers that name none, unless `--agent` is given. Left out, it is the first one installed.
    pub default_agent: Option<String>,
    /// Settings for `claude`, `codex`, `gemini` and `opencode`, and custom agents under any other name.
    pub agents: BTreeMap<String, AgentSettings>,
    /// The MCP servers that a worker can name under `mcp`.
    pub mcp: BTreeMap<String, McpServer>,
    /// What `runner host` may do on this machine.
    pub host: HostSettings,
    /// Folders and files that every step may write, besides its workspace. `~/` is the home folder.
    pub writable: Vec<PathBuf>,
    /// With `false`, steps run with all of your rights. Where the system cannot contain them, agents start only then.
    pub contained: bool,
}

impl Default for Config {
    fn default() -> Self {
        let (default_agent, agents, mcp, host, writable) = Default::default();
        Self { default_agent, agents, mcp, host, writable, contained: true }
    }
}

/// What a host serves. Whoever can start a job on its queue and push to one of these repositories runs code on it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map with `repositories` and `secrets`")]
pub struct HostSettings {
    /// The only repositories whose jobs it takes.
    pub repositories: Vec<Served>,
    /// The variables of its environment that are secrets: only steps that list them receive them, and they are masked.
    pub secrets: Vec<String>,
}

/// A repository that a host serves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `url`")]
pub struct Served {
    /// The remote's URL, as `runner plan` shows it.
    pub url: String,
    /// The full path of a clone on this machine, which `setup.copy` copies from. Left out, the host makes its own.
    #[serde(default)]
    pub checkout: Option<PathBuf>,
}

/// How one agent is started. In its paths `~/` is the home folder, and relative ones count from this file's folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map of settings")]
pub struct AgentSettings {
    /// Where a built-in agent's program is, if not on the PATH under its own name.
    pub program: Option<PathBuf>,
    /// A custom agent's program and arguments. Under a built-in name, that agent takes the built-in one's place.
    pub command: Vec<Word>,
    /// The program and arguments of an agent that speaks the Agent Client Protocol, such as `[copilot, --acp]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acp: Vec<Word>,
    /// Variables that the agent receives on every call.
    pub env: BTreeMap<String, Word>,
    /// Folders that it may write besides its worktree.
    pub writable: Vec<PathBuf>,
    /// Says that a custom or ACP agent reports what each call cost, so that a budget in dollars can hold it.
    pub reports_cost: bool,
}

/// An MCP server: either a `command` that is started for each call, or a `url`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map with `command` or `url`")]
pub struct McpServer {
    /// Its program and arguments. It starts in the worker's workspace, and is contained like the worker.
    pub command: Vec<Word>,
    /// Variables that the command receives.
    pub env: BTreeMap<String, Word>,
    /// Variables of your environment that the command receives.
    pub pass_env: Vec<String>,
    /// The address of a server that speaks MCP over HTTP.
    pub url: Option<String>,
    /// Headers for each request to that address.
    pub headers: BTreeMap<String, Word>,
}

/// Whether every agent accepts this as the name of a server or a tool.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
}

/// Text. Booleans and integers count as they were written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, extend("type" = ["string", "integer", "boolean"]))]
pub struct Word(pub String);

impl TryFrom<Value> for Word {
    type Error = &'static str;

    /// The value may be a key, so the error does not repeat it.
    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Bool(_) => Ok(Self(value.to_string())),
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            _ => Err("expected text: put it in quotes"),
        }
    }
}

impl Config {
    /// Where the file is looked for. A user without a home folder has none.
    pub fn path() -> Option<PathBuf> {
        Some(etcetera::choose_base_strategy().ok()?.config_dir().join("runner/config.yaml"))
    }

    /// Reads the file. A missing or empty one gives the defaults.
    pub fn load() -> Result<Self, Problems> {
        let Some(path) = Self::path() else { return Ok(Self::default()) };
        match std::fs::read(&path) {
            Ok(bytes) => Self::parse(&Source::decode(path.display().to_string(), &bytes), &path.with_file_name("")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Problem::error(Code::Config, format!("cannot read {}: {error}", path.display())).into()),
        }
    }

    /// The path of the file, for messages.
    pub fn file_name() -> String {
        Self::path().unwrap_or_else(|| "config.yaml".into()).display().to_string()
    }

    /// What to tell a user whose system cannot contain agents.
    pub fn how_to_go_uncontained() -> String {
        format!("to let agents and their code write wherever you can, put `contained: false` in {}", Self::file_name())
    }

    /// The names of all agents, installed or not.
    pub fn agent_names(&self) -> impl Iterator<Item = &str> {
        BUILT_IN.into_iter().chain(self.agents.keys().map(String::as_str).filter(|name| !BUILT_IN.contains(name)))
    }

    fn parse(source: &Arc<Source>, folder: &Path) -> Result<Self, Problems> {
        let config: Option<Self> = yaml::typed(yaml::parse(source)?, source, Code::Config)?;
        let mut config = config.unwrap_or_default();
        let problems = config.mistakes(source);
        if !problems.is_empty() {
            return Err(problems);
        }
        config.agents.values_mut().for_each(|settings| settings.anchor(folder));
        config.mcp.values_mut().for_each(|server| anchor_command(&mut server.command, folder));
        config.writable.iter_mut().for_each(|path| *path = absolute(path, folder));
        Ok(config)
    }

    fn mistakes(&self, source: &Arc<Source>) -> Problems {
        let mut problems = Problems::new();
        let mut refuse = |place, message: String, help: String| {
            problems.push(Problem::error(Code::Config, message).help(help).at(source, place));
        };
        if let Some(name) = &self.default_agent
            && !self.agent_names().any(|known| known == name)
        {
            let place = Place::Value(KeyPath::default().key("default_agent"));
            refuse(place, format!("there is no agent `{name}`"), suggest(name, self.agent_names()));
        }
        for (name, settings) in &self.agents {
            let entry = KeyPath::default().key("agents").key(name);
            let is_custom = !settings.command.is_empty() || !settings.acp.is_empty();
            if !is_custom && !BUILT_IN.contains(&name.as_str()) {
                let help = format!(
                    "write `command: [PROGRAM, ARGUMENT]`, or the same under `acp`; or, {}",
                    suggest(name, BUILT_IN)
                );
                refuse(Place::Key(entry.clone()), format!("the custom agent `{name}` has no `command`"), help);
            } else if !settings.acp.is_empty() && (!settings.command.is_empty() || settings.program.is_some()) {
                let help = "put the program and its arguments under `acp` alone".to_owned();
                refuse(Place::Key(entry.key("acp")), "`acp` excludes `command` and `program`".to_owned(), help);
            } else if is_custom && settings.program.is_some() {
                let help = "keep `program` for a built-in agent, or `command` for a custom one".to_owned();
                refuse(Place::Key(entry.key("program")), "`program` and `command` exclude each other".to_owned(), help);
            } else if !is_custom && settings.reports_cost {
                let message = format!("`{name}` is built in, so what it reports is known");
                refuse(Place::Key(entry.key("reports_cost")), message, "remove this key".to_owned());
            }
            for variable in settings.env.keys().filter(|name| name.is_empty() || name.contains(['=', '\0'])) {
                let message = "this is not the name of a variable".to_owned();
                refuse(Place::Key(entry.key("env").key(variable)), message, "write `NAME: value`".to_owned());
            }
        }
        for (name, server) in &self.mcp {
            let entry = Place::Key(KeyPath::default().key("mcp").key(name));
            let is_variable =
                |name: &String| is_plain_name(&format!("a{name}")) && !name.contains('-') && !name.is_empty();
            let (flaw, help) = match (&server.url, server.command.is_empty()) {
                _ if !is_plain_name(name) => ("has a name that agents refuse", "use letters, digits, `-` and `_`"),
                (None, true) => ("has no `command` and no `url`", "write `command: [PROGRAM, ARGUMENT]`"),
                (Some(_), false) => ("has both `command` and `url`", "keep one of them"),
                (Some(_), _) if !server.env.is_empty() || !server.pass_env.is_empty() => {
                    ("is not started here, so it takes no variables", "use `headers`")
                }
                (None, _) if !server.headers.is_empty() => ("has no `url`, so it takes no `headers`", "use `env`"),
                _ if !server.env.keys().chain(&server.pass_env).all(is_variable) => {
                    ("has a variable with a bad name", "use letters, digits and `_`")
                }
                _ => continue,
            };
            refuse(entry, format!("the MCP server `{name}` {flaw}"), help.to_owned());
        }
        problems
    }
}

impl AgentSettings {
    /// Makes paths absolute. Left relative, they would be looked up in a repository.
    fn anchor(&mut self, folder: &Path) {
        let absolute = |path: &Path| absolute(path, folder);
        self.writable.iter_mut().for_each(|path| *path = absolute(path));
        // A bare name is looked up on the PATH.
        self.program.iter_mut().filter(|path| path.components().count() > 1).for_each(|path| *path = absolute(path));
        anchor_command(&mut self.command, folder);
        anchor_command(&mut self.acp, folder);
    }
}

fn anchor_command(command: &mut [Word], folder: &Path) {
    for (index, Word(word)) in command.iter_mut().enumerate() {
        if word.starts_with("~/") || (index == 0 && word.contains('/')) {
            *word = absolute(Path::new(word), folder).display().to_string();
        }
    }
}

/// A path of the settings file in `folder`.
fn absolute(path: &Path, folder: &Path) -> PathBuf {
    let home = etcetera::home_dir().unwrap_or_default();
    path.strip_prefix("~").map_or_else(|_| folder.join(path), |rest| home.join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, Problems> {
        Config::parse(&Source::decode("config.yaml", text.as_bytes()), Path::new("/etc/runner"))
    }

    #[test]
    fn paths_count_from_the_file_and_numbers_are_text() {
        let config = parse("agents:\n  mine: {command: [bin/a, b/c, 3], env: {LEVEL: 2}, writable: [cache]}").unwrap();
        let mine = &config.agents["mine"];
        assert_eq!(mine.command, ["/etc/runner/bin/a", "b/c", "3"].map(|word| Word(word.to_owned())));
        assert_eq!((&*mine.env["LEVEL"].0, &*mine.writable[0]), ("2", Path::new("/etc/runner/cache")));
        assert_eq!(parse("# nothing yet\n").unwrap(), Config::default());
    }

    #[test]
    fn an_unknown_key_has_a_place_and_a_suggestion() {
        let problem = parse("agents: {claude: {progam: x}}").unwrap_err().remove(0);
        assert_eq!(problem.place, Place::Key(KeyPath::default().key("agents").key("claude").key("progam")));
        assert_eq!(problem.help.unwrap(), "did you mean `program`?");
    }

    #[test]
    fn entries_that_cannot_work_are_all_refused() {
        let problems =
            parse("default_agent: mien\nagents: {claude: {command: [x], program: y}, mine: {env: {'A=B': c}}}");
        assert_eq!(problems.unwrap_err().len(), 4);
    }
}
