//! Agents: finding one, saying what it can promise, and turning a [`Call`] into a process and its output into a reply.
//!
//! Nothing here runs a call. The executor starts a [`Launch`] and feeds its [`Reader`].

mod adapter;
mod claude;
mod codex;
mod custom;
mod envelope;
mod gemini;
mod instructions;
mod opencode;
mod pattern;
mod probe;
mod reader;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::adapter::{Adapter, Request, Variables, Vendor};
use self::pattern::Pattern;
pub use self::pattern::check_command;
pub use self::probe::version_number;
pub use self::reader::{Reader, conversation_id};
pub use crate::config::BUILT_IN;
use crate::config::{AgentSettings, Config};
use crate::digest;
use crate::job::Call;
use crate::policy::{Access, Effort};
use crate::problem::{Problem, suggest};

/// The tiers of a pipeline without `models`, weakest first.
pub const TIERS: [&str; 3] = ["fast", "standard", "deep"];

/// An agent that is installed.
#[derive(Debug, Clone)]
pub struct Agent {
    name: String,
    program: PathBuf,
    settings: AgentSettings,
}

/// The folders of one call.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    pub workspace: &'a Path,
    /// A folder of this call's own.
    pub scratch: &'a Path,
    /// What any step may write besides those two.
    pub writable: &'a [PathBuf],
}

/// The process that makes one call.
pub struct Launch {
    pub argv: Vec<OsString>,
    /// Set on top of what every worker inherits, and of the call's `pass_env`.
    pub env: BTreeMap<String, OsString>,
    pub stdin: String,
    /// To be written before it starts. They lie in the scratch folder.
    pub files: Vec<(PathBuf, String)>,
    /// What it may write besides its workspace. One that is missing is a folder to make.
    pub writable: Vec<PathBuf>,
    /// It confines its own commands, in a way that cannot work inside ours.
    pub own_sandbox: bool,
    pub reader: Reader,
}

/// The agent of this name, from the user's settings or the PATH.
pub fn find(name: &str, config: &Config) -> Result<Agent, Problem> {
    if !config.agent_names().any(|known| known == name) {
        let problem = Problem::error("unknown-agent", format!("there is no agent `{name}`"));
        return Err(problem.help(format!(
            "{} (custom agents go in {})",
            suggest(name, config.agent_names()),
            Config::file_name()
        )));
    }
    let settings = config.agents.get(name).cloned().unwrap_or_default();
    let command = settings.command.first().map(|word| PathBuf::from(&word.0));
    let configured = command.or_else(|| settings.program.clone());
    let wanted = configured.clone().unwrap_or_else(|| name.into());
    let program = probe::locate(&wanted).ok_or_else(|| {
        let message = format!("the agent `{name}` is not installed: there is no program `{}`", wanted.display());
        Problem::error("missing-agent", message).help(match adapter(name).vendor() {
            Some(vendor) if configured.is_none() => {
                format!(
                    "run `npm install -g {}`, or set `agents.{name}.program` in {}",
                    vendor.package,
                    Config::file_name()
                )
            }
            _ => format!("make it executable, or correct `agents.{name}` in {}", Config::file_name()),
        })
    })?;
    Ok(Agent { name: name.to_owned(), program, settings })
}

/// The user's `default_agent`, else the first one installed.
pub fn default_name(config: &Config) -> Option<String> {
    let installed = || config.agent_names().find(|name| find(name, config).is_ok()).map(str::to_owned);
    config.default_agent.clone().or_else(installed)
}

/// The model of a built-in agent for `fast`, `standard` or `deep`.
pub fn bundled_model(agent: &str, tier: &str) -> Option<&'static str> {
    let level = TIERS.iter().position(|known| *known == tier)?;
    Some(adapter(agent).vendor()?.models[level])
}

fn adapter(name: &str) -> &'static dyn Adapter {
    match name {
        "claude" => &claude::Claude,
        "codex" => &codex::Codex,
        "gemini" => &gemini::Gemini,
        "opencode" => &opencode::Opencode,
        _ => &custom::Custom,
    }
}

impl Agent {
    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn is_custom(&self) -> bool {
        self.adapter().vendor().is_none()
    }

    /// What a built-in agent says of itself, or the hash of a custom one's files. It is found once for each process.
    pub fn version(&self) -> Result<String, Problem> {
        probe::version(self).map_err(|why| {
            Problem::error("missing-agent", format!("the agent `{}` does not work: {why}", self.name)).help(format!(
                "install it again, or correct `agents.{}` in {}",
                self.name,
                Config::file_name()
            ))
        })
    }

    /// How to get a newer version, if `version` is older than the one that is known to work.
    pub fn upgrade(&self, version: &str) -> Option<String> {
        let Vendor { package, tested, .. } = self.adapter().vendor()?;
        (version_number(version)? < version_number(tested)?)
            .then(|| format!("runner is tested with {tested}: run `npm install -g {package}@latest`"))
    }

    pub fn settings_digest(&self) -> String {
        digest::of_value(&self.settings)
    }

    pub fn reports_cost(&self) -> bool {
        self.adapter().vendor().map_or(self.settings.reports_cost, |vendor| vendor.reports_cost)
    }

    /// Whether its own sandbox takes the place of ours.
    pub fn own_sandbox(&self) -> bool {
        self.adapter().vendor().is_some_and(|vendor| vendor.own_sandbox)
    }

    /// The parts of a profile that this agent cannot hold to, a sentence each.
    pub fn unenforced(&self, access: Access, commands: &[String], web: bool, effort: Option<Effort>) -> Vec<String> {
        self.adapter().unenforced(access, commands, web, effort).into_iter().map(str::to_owned).collect()
    }

    /// Who pays for a call with these variables.
    pub fn billing(&self, pass_env: &[String]) -> String {
        let Some(vendor) = self.adapter().vendor() else { return "as its own program decides".to_owned() };
        let variables = Variables::new(&self.settings, pass_env);
        let given = vendor.keys.iter().filter(|(key, _)| variables.get(key).is_some()).map(|(key, account)| {
            let origin = if self.settings.env.contains_key(*key) { "config.yaml" } else { "your environment" };
            format!("{account} ({key}, from {origin})")
        });
        given.reduce(|all, next| format!("{all} or {next}")).unwrap_or_else(|| match self.withheld_key(&variables) {
            Some(key) => format!("its stored login ({key} is set, but is not in pass_env)"),
            None => "its stored login".to_owned(),
        })
    }

    /// Refuses if the agent is sure to have no login. It asks no model, so it cannot tell that one has expired.
    pub fn check_login(&self, pass_env: &[String]) -> Result<(), Problem> {
        let Some(vendor) = self.adapter().vendor() else { return Ok(()) };
        let variables = Variables::new(&self.settings, pass_env);
        let has_key = vendor.keys.iter().any(|(key, _)| variables.get(key).is_some());
        if has_key || !self.adapter().is_signed_out(&self.program, &variables) {
            return Ok(());
        }
        let help = match self.withheld_key(&variables) {
            Some(key) => format!("{}, or add {key} to the worker's `pass_env` to pay with that", vendor.sign_in),
            None => vendor.sign_in.to_owned(),
        };
        Err(Problem::error("signed-out", format!("the agent `{}` is not signed in", self.name)).help(help))
    }

    /// Refuses a project with settings that the agent would obey or run. `list` gives the names in one of its folders.
    pub fn check_project(&self, list: impl FnOnce(&str) -> Vec<String>) -> Result<(), String> {
        let Some((folder, harmless)) = self.adapter().vendor().and_then(|vendor| vendor.obeys) else { return Ok(()) };
        list(folder).into_iter().filter(|name| !harmless.contains(&name.as_str())).min().map_or(Ok(()), |name| {
            Err(format!(
                "the repository has `{folder}/{name}`, which could give {} more than its profile does and cannot be \
                 switched off: remove it, or use another agent",
                self.name
            ))
        })
    }

    /// The process for `call`, or why there can be none.
    pub fn launch(&self, call: &Call, folders: &Folders<'_>) -> Result<Launch, String> {
        let Folders { workspace, scratch, writable } = *folders;
        self.check_project(|folder| {
            let entries = workspace.join(folder).read_dir().into_iter().flatten().flatten();
            entries.map(|entry| entry.file_name().display().to_string()).collect()
        })?;
        let adapter = self.adapter();
        let variables = Variables::new(&self.settings, &call.pass_env);
        let commands = call.commands.iter().map(|text| Pattern::parse(text)).collect::<Result<_, _>>()?;
        let remedy = match adapter.vendor() {
            Some(vendor) => match vendor.keys.iter().find(|(key, _)| variables.get(key).is_some()) {
                Some((key, _)) => format!("check {key}, and that its account can pay"),
                None => vendor.sign_in.to_owned(),
            },
            None => format!("sign in to `{}`", self.name),
        };
        let reader = Reader::new(adapter.stream(), call, remedy);
        let mut launch = Launch {
            argv: self.argv(),
            env: variables.of_agent(adapter),
            stdin: envelope::prompt(call),
            files: Vec::new(),
            writable: [&self.settings.writable, writable].concat(),
            own_sandbox: self.own_sandbox(),
            reader,
        };
        let conversation = launch.reader.continues().map(str::to_owned);
        adapter.prepare(&Request { call, commands, conversation, variables, scratch, workspace }, &mut launch)?;
        Ok(launch)
    }

    fn adapter(&self) -> &'static dyn Adapter {
        if self.settings.command.is_empty() { adapter(&self.name) } else { &custom::Custom }
    }

    fn argv(&self) -> Vec<OsString> {
        let arguments = self.settings.command.iter().skip(1).map(|word| OsString::from(&word.0));
        [self.program.clone().into()].into_iter().chain(arguments).collect()
    }

    /// A key in the user's environment that this agent would use, were it passed.
    fn withheld_key(&self, variables: &Variables) -> Option<&'static str> {
        let mut keys = self.adapter().vendor()?.keys.iter().map(|(key, _)| *key);
        keys.find(|key| variables.get(key).is_none() && std::env::var_os(key).is_some_and(|value| !value.is_empty()))
    }
}
