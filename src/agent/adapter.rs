//! What each kind of agent must supply, and what it is given to do so.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Launch;
use super::pattern::Pattern;
use super::reader::Stream;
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

    /// Adds the arguments, variables and files that hold the agent to the call's profile.
    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String>;

    fn stream(&self) -> Box<dyn Stream>;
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
    pub sign_in: &'static str,
    pub reports_cost: bool,
    pub own_sandbox: bool,
    /// A folder of the repository that it obeys whatever it is told, and the harmless names in that.
    pub obeys: Option<(&'static str, &'static [&'static str])>,
}

/// A call, with what an adapter needs to know about its surroundings.
pub struct Request<'a> {
    pub call: &'a Call,
    pub commands: Vec<Pattern<'a>>,
    /// The agent's own name for the conversation to continue.
    pub conversation: Option<String>,
    pub variables: Variables<'a>,
    pub scratch: &'a Path,
    pub workspace: &'a Path,
}

impl Request<'_> {
    pub fn may_write(&self) -> bool {
        self.call.access == Access::Write
    }
}

/// The variables that the user chose to give an agent.
pub struct Variables<'a> {
    settings: &'a AgentSettings,
    pass_env: &'a [String],
}

impl<'a> Variables<'a> {
    pub fn new(settings: &'a AgentSettings, pass_env: &'a [String]) -> Self {
        Self { settings, pass_env }
    }

    /// The value that the agent will see, if it is not empty.
    pub fn get(&self, name: &str) -> Option<String> {
        let passed = || self.pass_env.iter().find(|passed| *passed == name).and_then(|name| env::var(name).ok());
        self.settings.env.get(name).map(|word| word.0.clone()).or_else(passed).filter(|value| !value.is_empty())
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
