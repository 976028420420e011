//! Agents: finding one, saying what it can promise, and turning a [`Call`] into a process and its output into a reply.
//!
//! Nothing here runs a call. The executor starts a [`Launch`] and feeds its [`Reader`].

mod acp;
mod adapter;
mod claude;
mod codex;
mod custom;
mod envelope;
mod everyday;
mod gemini;
mod instructions;
mod mcp;
mod opencode;
mod pattern;
mod probe;
mod reader;
mod setup;
mod skills;
#[cfg(test)]
mod tests;
mod user_settings;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::acp::OWN_MODEL;
use self::adapter::{Adapter, Connections, Obeyed, Request, Variables, Vendor};
pub use self::mcp::parse_entry as parse_mcp_entry;
use self::pattern::Pattern;
pub use self::pattern::check_command;
pub use self::probe::version_number;
pub use self::reader::{News, Reader, conversation_id};
pub use self::setup::{Setup, Wanted, credentials};
use self::user_settings::UserSettings;
pub use crate::config::BUILT_IN;
use crate::config::{AgentSettings, Config, McpServer};
use crate::digest;
use crate::job::Call;
use crate::policy::{Access, Effort};
use crate::problem::{Code, Problem, suggest};

/// The tiers of a pipeline without `models`, weakest first.
pub const TIERS: [&str; 3] = ["fast", "standard", "deep"];

/// An agent that is installed.
#[derive(Debug, Clone)]
pub struct Agent {
    name: String,
    program: PathBuf,
    settings: AgentSettings,
    /// The MCP servers that a profile can name.
    servers: BTreeMap<String, McpServer>,
}

/// The folders of one call.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    pub workspace: &'a Path,
    /// The folder in which the agent starts: the workspace, or one inside it.
    pub start: &'a Path,
    /// A folder of this call's own.
    pub scratch: &'a Path,
    /// What any step may write besides those two.
    pub writable: &'a [PathBuf],
    /// The top of the user's checkout.
    pub checkout: &'a Path,
    /// Where the workspace's build tools keep what they download.
    pub downloads: &'a [PathBuf],
    /// The variables that every worker has, which its MCP servers get too.
    pub variables: &'a BTreeMap<String, String>,
    /// Shell words that contain the command after them, for a process that would start outside every sandbox.
    pub sandbox_command: &'a str,
}

/// The process that makes one call.
pub struct Launch {
    pub argv: Vec<OsString>,
    /// Set on top of what every worker inherits, and of the call's `pass_env`.
    pub env: BTreeMap<String, OsString>,
    pub stdin: String,
    /// To be written before it starts. They lie in the scratch folder.
    pub files: Vec<(PathBuf, String)>,
    /// Symbolic links to make there, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// What it may write besides its workspace. One that is missing is a folder to make.
    pub writable: Vec<PathBuf>,
    /// It confines its own commands, in a way that cannot work inside ours.
    pub own_sandbox: bool,
    pub reader: Reader,
}

/// The agent of this name, from the user's settings or the PATH.
pub fn find(name: &str, config: &Config) -> Result<Agent, Problem> {
    if !config.agent_names().any(|known| known == name) {
        let problem = Problem::error(Code::UnknownAgent, format!("there is no agent `{name}`"));
        return Err(problem.help(format!(
            "{} (custom agents go in {})",
            suggest(name, config.agent_names()),
            Config::file_name()
        )));
    }
    let settings = config.agents.get(name).cloned().unwrap_or_default();
    let command = settings.command.first().or(settings.acp.first()).map(|word| PathBuf::from(&word.0));
    let configured = command.or_else(|| settings.program.clone());
    let wanted = configured.clone().unwrap_or_else(|| name.into());
    let program = probe::locate(&wanted).ok_or_else(|| {
        let message = format!("the agent `{name}` is not installed: there is no program `{}`", wanted.display());
        Problem::error(Code::MissingAgent, message).help(match adapter(name).vendor() {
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
    Ok(Agent::new(name, program, config))
}

/// The user's `default_agent`, else the first one installed.
pub fn default_name(config: &Config) -> Option<String> {
    let installed = || config.agent_names().find(|name| find(name, config).is_ok()).map(str::to_owned);
    config.default_agent.clone().or_else(installed)
}

/// Names the account that pays when `agent` is given these variables: `claude`, or `claude with ANTHROPIC_API_KEY`.
pub fn account<'a>(agent: &str, variables: impl Iterator<Item = &'a str>) -> String {
    // Any variable may choose a custom agent's account.
    let chooses = |vendor: &Vendor, name: &str| {
        vendor.keys.iter().any(|(key, _)| *key == name) || vendor.connections.iter().any(|(key, _)| *key == name)
    };
    let deciding: BTreeSet<_> =
        variables.filter(|name| adapter(agent).vendor().is_none_or(|it| chooses(it, name))).collect();
    if deciding.is_empty() { agent.to_owned() } else { format!("{agent} with {}", Vec::from_iter(deciding).join(", ")) }
}

/// Where the MCP server of this name is, or why it could not be started.
pub fn describe_server(name: &str, config: &Config) -> Result<String, String> {
    mcp::choose(&[name.to_owned()], &config.mcp)?.iter().map(mcp::Chosen::describe).collect()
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
    fn new(name: &str, program: PathBuf, config: &Config) -> Self {
        let settings = config.agents.get(name).cloned().unwrap_or_default();
        Self { name: name.to_owned(), program, settings, servers: config.mcp.clone() }
    }

    pub fn is_acp(&self) -> bool {
        !self.settings.acp.is_empty()
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn is_custom(&self) -> bool {
        self.adapter().vendor().is_none()
    }

    /// What a built-in or ACP agent says of itself, or the hash of a custom one's files. It is found once for each process.
    pub fn version(&self) -> Result<String, Problem> {
        probe::version(self).map_err(|why| {
            Problem::error(Code::MissingAgent, format!("the agent `{}` does not work: {why}", self.name)).help(format!(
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
        let mut gaps = self.adapter().unenforced(access, commands, web, effort);
        if self.is_acp() && self.version().is_ok_and(|version| acp::recognise(&version).is_none()) {
            gaps.push("it may obey settings and hooks of the repository, inside the sandbox");
        }
        gaps.into_iter().map(str::to_owned).collect()
    }

    /// Who pays for a call with these variables.
    pub fn billing(&self, pass_env: &[String]) -> String {
        let Some(vendor) = self.adapter().vendor() else { return "as its own program decides".to_owned() };
        let Ok((variables, user)) = self.variables(pass_env, None) else { return "unknown".to_owned() };
        let given = vendor.keys.iter().filter(|(key, _)| variables.get(key).is_some()).map(|(key, account)| {
            let origin = if self.settings.env.contains_key(*key) {
                "config.yaml"
            } else if user.env.contains_key(*key) && !pass_env.iter().any(|name| name == key) {
                "your settings for it"
            } else {
                "your environment"
            };
            format!("{account} ({key}, from {origin})")
        });
        let given = given.chain(user.account.clone());
        given.reduce(|all, next| format!("{all} or {next}")).unwrap_or_else(|| match self.withheld_key(&variables) {
            Some(key) => format!("its stored login ({key} is set, but is not in pass_env)"),
            None => "its stored login".to_owned(),
        })
    }

    /// Refuses if the agent is sure to have no login. It asks no model, so it cannot tell that one has expired.
    pub fn check_login(&self, pass_env: &[String]) -> Result<(), Problem> {
        let Some(vendor) = self.adapter().vendor() else { return Ok(()) };
        let (variables, user) = self.variables(pass_env, None).map_err(|why| self.bad_settings(why))?;
        let has_key = user.account.is_some() || vendor.keys.iter().any(|(key, _)| variables.get(key).is_some());
        if has_key || !self.adapter().is_signed_out(&self.program, &variables) {
            return Ok(());
        }
        let help = match self.withheld_key(&variables) {
            Some(key) => format!("{}, or add {key} to the worker's `pass_env` to pay with that", vendor.sign_in),
            None => vendor.sign_in.to_owned(),
        };
        Err(Problem::error(Code::SignedOut, format!("the agent `{}` is not signed in", self.name)).help(help))
    }

    /// The error for settings that a call could not honour.
    pub fn bad_settings(&self, why: String) -> Problem {
        Problem::error(Code::AgentSettings, format!("the agent `{}` cannot be set up: {why}", self.name))
    }

    /// Refuses a project with settings that this `version` of the agent would obey or run. `list` gives the names in
    /// one of the project's folders.
    pub fn check_project(&self, version: &str, list: impl Fn(&str) -> Vec<String>) -> Result<(), String> {
        let over_acp = acp::recognise(version).filter(|_| self.is_acp()).map(acp::Known::obeys);
        for obeyed in self.adapter().vendor().map(|vendor| vendor.obeys).or(over_acp).unwrap_or_default() {
            let (Obeyed::AllBut(folder, names) | Obeyed::Only(folder, names)) = *obeyed;
            let is_obeyed = |name: &String| names.contains(&name.as_str()) == matches!(obeyed, Obeyed::Only(..));
            if let Some(name) = list(folder).into_iter().filter(is_obeyed).min() {
                return Err(format!(
                    "the repository has `{}`, which could give {} more than its profile does and cannot be switched \
                     off: remove it, or use another agent",
                    Path::new(folder).join(name).display(),
                    self.name
                ));
            }
        }
        Ok(())
    }

    /// The process for `call`, or why there can be none.
    pub fn launch(&self, call: &Call, folders: &Folders<'_>) -> Result<Launch, String> {
        let Folders { workspace, start, scratch, writable, checkout, .. } = *folders;
        self.check_project(&call.agent_version, |folder| {
            let above = start.ancestors().take_while(|above| above.starts_with(workspace));
            let entries = above.filter_map(|above| above.join(folder).read_dir().ok()).flatten().flatten();
            entries.map(|entry| entry.file_name().display().to_string()).collect()
        })?;
        let adapter = self.adapter();
        let (mut variables, user) = self.variables(&call.pass_env, Some(checkout))?;
        // The user's settings may name a cache or a temporary folder, which the boundary has moved.
        let is_moved =
            |name: &String| folders.variables.get(name).is_some_and(|value| std::env::var(name).as_ref() != Ok(value));
        variables.implied.retain(|name, _| !is_moved(name));
        // Skills that git does not track are only in the checkout.
        let places = adapter.places(&variables);
        let skills =
            skills::find(&places, &[start, workspace, checkout], &user.disabled_skills, call.skills.as_deref());
        let mut readable = BTreeSet::from_iter(everyday::source_folders(start, &variables));
        readable.extend(folders.downloads.iter().cloned().chain(skills.iter().map(|skill| skill.readable.clone())));
        readable.retain(|folder| !folder.starts_with(workspace) && !workspace.starts_with(folder));
        let (mut servers, mut files) = (Vec::new(), Vec::new());
        for chosen in mcp::choose(&call.mcp, &self.servers)? {
            let (server, script) = chosen.prepare(folders, self.own_sandbox())?;
            servers.push(server);
            files.extend(script);
        }
        let request = Request {
            call,
            commands: call.commands.iter().map(|text| Pattern::parse(text)).collect::<Result<_, _>>()?,
            everyday: if adapter.takes_commands() { everyday::commands(call.access, start) } else { Vec::new() },
            readable: readable.into_iter().collect(),
            servers,
            conversation: call.conversation.as_deref().and_then(conversation_id),
            variables,
            scratch,
            workspace,
            start,
            checkout,
        };
        let mut launch = Launch {
            argv: self.argv(),
            env: request.variables.of_agent(adapter),
            stdin: envelope::prompt(call, &request.everyday, &skills::offer(&skills, &call.prompt, start)),
            files,
            links: Vec::new(),
            writable: [&self.settings.writable, writable].concat(),
            own_sandbox: self.own_sandbox(),
            reader: Reader::new(adapter.stream(&request), call, self.login_remedy(&request.variables, &user)),
        };
        adapter.prepare(&request, &mut launch)?;
        Ok(launch)
    }

    /// The variables of a call, and what counts of the user's own settings for the agent.
    fn variables<'a>(
        &'a self,
        pass_env: &'a [String],
        checkout: Option<&Path>,
    ) -> Result<(Variables<'a>, UserSettings), String> {
        let mut variables = Variables::new(&self.settings, pass_env);
        let user = self.adapter().user_settings(&variables, checkout)?;
        variables.imply(&user.env, self.connections());
        Ok((variables, user))
    }

    fn connections(&self) -> Connections {
        // An ACP agent is known by its command here, because it needs these variables before it can give its name.
        let names = self.settings.acp.iter().filter_map(|word| Path::new(&word.0).file_name()?.to_str());
        let over_acp = names.filter_map(acp::recognise).map(acp::Known::connections).next();
        self.adapter().vendor().map(|vendor| vendor.connections).or(over_acp).unwrap_or_default()
    }

    /// What to do when its provider refuses the login.
    fn login_remedy(&self, variables: &Variables, user: &UserSettings) -> String {
        let Some(vendor) = self.adapter().vendor() else { return format!("sign in to `{}`", self.name) };
        let key = vendor.keys.iter().map(|(key, _)| *key).find(|key| variables.get(key).is_some());
        let payer = key.or(user.account.as_deref());
        payer.map_or(vendor.sign_in.to_owned(), |payer| format!("check {payer}, and that its account can pay"))
    }

    fn adapter(&self) -> &'static dyn Adapter {
        match (self.is_acp(), self.settings.command.is_empty()) {
            (true, _) => &acp::Acp,
            (false, true) => adapter(&self.name),
            (false, false) => &custom::Custom,
        }
    }

    fn argv(&self) -> Vec<OsString> {
        let arguments =
            self.settings.command.iter().chain(&self.settings.acp).skip(1).map(|word| OsString::from(&word.0));
        [self.program.clone().into()].into_iter().chain(arguments).collect()
    }

    /// A key in the user's environment that this agent would use, were it passed.
    fn withheld_key(&self, variables: &Variables) -> Option<&'static str> {
        let mut keys = self.adapter().vendor()?.keys.iter().map(|(key, _)| *key);
        keys.find(|key| variables.get(key).is_none() && std::env::var_os(key).is_some_and(|value| !value.is_empty()))
    }
}
