//! Which product a host runs, as its name and the user's logins show.

use std::env;
use std::path::PathBuf;

use etcetera::BaseStrategy as _;
use serde::Deserialize;
use serde_json::Value;

use super::{ForgeError, Result, foreign_product};
use crate::problem::Source;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Product {
    GitHub,
    GitLab,
    /// Also Forgejo, which has its API.
    Gitea,
}

impl std::fmt::Display for Product {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl Product {
    /// A host that shows no sign of another product is left to `gh`, since GitHub Enterprise can have any name.
    pub fn at(host: Option<&str>) -> Result<Self> {
        let Some(host) = host else { return Ok(Self::GitHub) };
        let is_called = |words: &[&str]| host.split(['.', '-']).any(|part| words.contains(&part));
        if gitea(host, false).is_some() {
            Ok(Self::Gitea)
        } else if is_glab_host(host) {
            Ok(Self::GitLab)
        } else if is_called(&["github"]) {
            Ok(Self::GitHub)
        } else if is_called(&["gitlab"]) {
            Ok(Self::GitLab)
        } else if is_called(&["gitea", "forgejo", "codeberg"]) {
            Ok(Self::Gitea)
        } else {
            let foreign = |product| Err(ForgeError::Foreign { host: host.to_owned(), product });
            foreign_product(host).map_or(Ok(Self::GitHub), foreign)
        }
    }

    /// The program that makes the requests.
    pub fn program(self) -> &'static str {
        match self {
            Self::GitHub => "gh",
            Self::GitLab => "glab",
            Self::Gitea => "curl",
        }
    }

    pub(super) fn how_to_log_in(self) -> &'static str {
        match self {
            Self::GitHub => "run `gh auth login`, or set GH_TOKEN",
            Self::GitLab => "run `glab auth login`, or set GITLAB_TOKEN",
            Self::Gitea => "run `tea login add`, or set GITEA_INSTANCE_URL and GITEA_TOKEN",
        }
    }
}

/// A Gitea server, and the token that is sent to it alone.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct GiteaLogin {
    pub url: String,
    pub token: String,
    ssh_host: String,
}

/// The login for a host: from the variables that `tea` reads, or from its settings. A token that comes without a
/// server's address is meant for the project's own.
pub(super) fn gitea(host: &str, is_project_host: bool) -> Option<GiteaLogin> {
    let (url, token) = (variable("GITEA_INSTANCE_URL"), variable("GITEA_TOKEN"));
    let ssh_host = variable("GITEA_INSTANCE_SSH_HOST").unwrap_or_default();
    let named = url.clone().zip(token.clone()).map(|(url, token)| GiteaLogin { url, token, ssh_host });
    let saved = config_folder().and_then(|folder| settings(folder.join("tea/config.yml"))).unwrap_or_default();
    let saved = Vec::<GiteaLogin>::deserialize(&saved["logins"]).unwrap_or_default();
    let implied = token.filter(|_| is_project_host && url.is_none());
    let implied = implied.map(|token| GiteaLogin { url: format!("https://{host}"), token, ssh_host: String::new() });
    let mut logins = named.into_iter().chain(saved).chain(implied);
    logins.find(|login| host_of(&login.url) == host || host_of(&login.ssh_host) == host)
}

fn is_glab_host(host: &str) -> bool {
    let folder = variable("GLAB_CONFIG_DIR").map(PathBuf::from).or_else(|| Some(config_folder()?.join("glab-cli")));
    let saved = folder.and_then(|folder| settings(folder.join("config.yml"))).unwrap_or_default();
    let saved = saved["hosts"].as_object().into_iter().flat_map(|hosts| hosts.keys().cloned());
    let named = ["GITLAB_HOST", "GITLAB_URI", "GL_HOST"].into_iter().filter_map(variable);
    named.chain(saved).any(|known| host_of(&known) == host)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn config_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir())
}

fn settings(file: PathBuf) -> Option<Value> {
    crate::yaml::parse(&Source::decode(file.display().to_string(), &std::fs::read(&file).ok()?)).ok()
}

/// The host of a URL, or of a bare `HOST:PORT`.
fn host_of(address: &str) -> String {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    rest.split([':', '/']).next().unwrap_or_default().to_lowercase()
}
