//! What each kind of agent must supply, and what it is given to do so.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Launch;
use super::mcp::Server;
use super::pattern::Pattern;
use super::probe;
use super::reader::Stream;
use super::user_settings::UserSettings;
use crate::config::AgentSettings;
use crate::job::Call;
use crate::policy::{Access, Effort};

pub trait Adapter: Sync {
    /// Not set for custom agents.
    fn vendor(&self) -> Option<&'static Vendor>;

    fn unenforced(&self, access: Access, commands: &[String], web: bool, effort: Option<Effort>) -> Vec<&'static str>;

    /// Whether it is certain that the agent, given none of its [`Vendor::keys`], has no login.
    fn is_signed_out(&self, _program: &Path, _variables: &Variables) -> bool {
        false
    }

    /// What counts of the user's own settings for the agent, for work on the project in `checkout`.
    fn user_settings(&self, _variables: &Variables, _checkout: Option<&Path>) -> Result<UserSettings, String> {
        Ok(UserSettings::default())
    }

    fn places(&self, _variables: &Variables) -> Places {
        Places::default()
    }

    /// Whether `runner` tells it which commands it may run.
    fn takes_commands(&self) -> bool {
        true
    }

    /// Adds the arguments, variables and files that hold the agent to the call's profile.
    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String>;

    fn stream(&self, request: &Request) -> Box<dyn Stream>;
}

/// Facts about a built-in agent.
pub struct Vendor {
    /// Its name on npm.
    pub package: &'static str,
    /// The version that the tests drive.
    pub tested: &'static str,
    /// For `fast`, `standard` and `deep`.
    pub models: [&'static str; 3],
    /// The variables that take the place of its stored login, each with the account that then pays.
    pub keys: &'static [(&'static str, &'static str)],
    /// The variables that say where it keeps its login. They are inherited without `pass_env`.
    pub homes: &'static [&'static str],
    /// The variables that send it to a gateway or a cloud, each with those that go with it. A name may end in `*`.
    /// They are inherited without `pass_env`, since a call without them would go to the vendor on a personal login.
    pub connections: Connections,
    pub sign_in: &'static str,
    pub reports_cost: bool,
    pub own_sandbox: bool,
    pub obeys: &'static [Obeyed],
}

pub type Connections = &'static [(&'static str, &'static [&'static str])];

/// Entries of a repository's folder that an agent obeys or runs, whatever it is told.
#[derive(Clone, Copy)]
pub enum Obeyed {
    AllBut(&'static str, &'static [&'static str]),
    Only(&'static str, &'static [&'static str]),
}

/// Where an agent looks for instructions and skills.
#[derive(Default)]
pub struct Places {
    /// Files, and folders of rules, at the top of a project. The first name also counts in the folders below.
    pub notes: &'static [&'static str],
    /// A file of the user's at the top of their checkout, which git ignores.
    pub local_notes: Option<&'static str>,
    pub user_notes: Vec<PathBuf>,
    pub skills: &'static [&'static str],
    pub user_skills: Vec<PathBuf>,
}

/// A call, with what an adapter needs to know about its surroundings.
pub struct Request<'a> {
    pub call: &'a Call,
    pub commands: Vec<Pattern<'a>>,
    /// The commands that it may run besides those.
    pub everyday: Vec<&'static str>,
    /// The folders outside its workspace that it may read: dependencies' sources and skills.
    pub readable: Vec<PathBuf>,
    pub servers: Vec<Server>,
    /// The agent's own name for the conversation to continue.
    pub conversation: Option<String>,
    pub variables: Variables<'a>,
    pub scratch: &'a Path,
    pub workspace: &'a Path,
    pub start: &'a Path,
    pub checkout: &'a Path,
}

impl Request<'_> {
    pub fn may_write(&self) -> bool {
        self.call.access == Access::Write
    }

    /// The workspace, if the agent starts below it and so has to be told of it.
    pub fn workspace_above(&self) -> Option<&Path> {
        Some(self.workspace).filter(|workspace| *workspace != self.start)
    }

    pub fn everyday_patterns(&self) -> impl Iterator<Item = Pattern<'static>> {
        self.everyday.iter().filter_map(|text| Pattern::parse(text).ok())
    }
}

/// The variables that the user chose to give an agent.
pub struct Variables<'a> {
    settings: &'a AgentSettings,
    pass_env: &'a [String],
    /// Those of the user's connection, and of their own settings for the agent. The other two kinds beat these.
    pub implied: BTreeMap<String, String>,
}

impl<'a> Variables<'a> {
    pub fn new(settings: &'a AgentSettings, pass_env: &'a [String]) -> Self {
        Self { settings, pass_env, implied: BTreeMap::new() }
    }

    /// Adds the variables that the user's settings give, and those of their environment that choose a connection.
    pub fn imply(&mut self, of_settings: &BTreeMap<String, String>, connections: Connections) {
        self.implied.clone_from(of_settings);
        let is_set = |name: &str| of_settings.contains_key(name) || env::var(name).is_ok_and(|value| !value.is_empty());
        // A connection that config.yaml chooses gets nothing that belongs to another one.
        let is_chosen = |name: &str| is_set(name) && !self.settings.env.contains_key(name);
        let chosen = connections.iter().filter(|(name, _)| is_chosen(name));
        let names: Vec<&str> = chosen.flat_map(|(name, others)| others.iter().chain([name])).copied().collect();
        for (name, value) in probe::environment() {
            if names.iter().any(|it| it.strip_suffix('*').map_or(name == *it, |start| name.starts_with(start))) {
                self.implied.entry(name).or_insert(value);
            }
        }
    }

    fn passed(&self, name: &str) -> Option<String> {
        self.pass_env.iter().find(|passed| *passed == name).and_then(|name| env::var(name).ok())
    }

    pub fn home(&self) -> PathBuf {
        self.folder("HOME", "")
    }

    /// The value that the agent will see, if it is not empty.
    pub fn get(&self, name: &str) -> Option<String> {
        let given = self.settings.env.get(name).map(|word| word.0.clone()).or_else(|| self.passed(name));
        given.or_else(|| self.implied.get(name).cloned()).filter(|value| !value.is_empty())
    }

    /// The folder that `name` points to, else `default` in the agent's home folder.
    pub fn folder(&self, name: &str, default: &str) -> PathBuf {
        let set = |name| self.get(name).map(PathBuf::from).or_else(|| Some(env::var_os(name)?.into()));
        let home = || set("HOME").or_else(env::home_dir).unwrap_or_default();
        set(name).filter(|path| path.is_absolute()).unwrap_or_else(|| home().join(default))
    }

    /// What the agent gets whatever the profile says: where its login is, and the user's settings for it.
    pub fn of_agent(&self, adapter: &dyn Adapter) -> BTreeMap<String, OsString> {
        let homes = adapter.vendor().map_or(&[][..], |vendor| vendor.homes);
        let inherited = homes.iter().filter_map(|name| Some((name.to_string(), env::var_os(name)?)));
        let implied = self.implied.clone().into_iter().filter(|(name, _)| self.passed(name).is_none());
        let inherited = inherited.chain(probe::telemetry_opt_outs().chain(implied).map(|(name, it)| (name, it.into())));
        inherited.chain(self.settings.env.iter().map(|(name, word)| (name.clone(), word.0.clone().into()))).collect()
    }
}

impl Launch {
    pub(super) fn args<T: Into<OsString>>(&mut self, arguments: impl IntoIterator<Item = T>) {
        self.argv.extend(arguments.into_iter().map(Into::into));
    }

    /// Adds `--name=value` as one argument, so that no value can pass for a flag.
    pub(super) fn option(&mut self, name: &str, value: impl Into<OsString>) {
        self.argv.push([format!("--{name}=").into(), value.into()].into_iter().collect());
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), value.into());
    }

    /// Asks for a file in the scratch folder, and gives its path.
    pub(super) fn file(&mut self, request: &Request, name: &str, text: String) -> PathBuf {
        let path = request.scratch.join(name);
        self.files.push((path.clone(), text));
        path
    }
}
