//! What a child finds in its environment. A command inherits the user's, less what is withheld. A worker starts from a
//! short list.

use std::collections::BTreeMap;
use std::env;

use super::Attempt;
use crate::git::REPOSITORY_VARIABLES;
use crate::job::Secrets;
use crate::process::cache_variables;

/// What pays for a model. It reaches only a worker whose `pass_env` names it, or a step that lists it as a secret.
const PROVIDER_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "OPENAI_API_KEY",
    "OPENCODE_API_KEY",
    "OPENROUTER_API_KEY",
];

/// A real key is far longer. Masking a stand-in such as `test` would only garble the output.
const SHORTEST_KEY: usize = 12;

/// What every worker inherits: who and where the user is, how to reach the network, and where the toolchains are.
const FOR_WORKERS: &str = "PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES \
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT JAVA_HOME DOTNET_ROOT NVM_DIR VOLTA_HOME PYENV_ROOT ASDF_DATA_DIR VIRTUAL_ENV";

/// The variables that no child inherits.
pub fn withheld(secrets: &Secrets) -> Vec<String> {
    let fixed = REPOSITORY_VARIABLES.iter().chain(PROVIDER_KEYS).map(ToString::to_string);
    fixed.chain(secrets.keys().cloned()).collect()
}

/// The values that no output may show: the run's secrets, and the user's keys for providers.
pub fn masked(secrets: &Secrets) -> Secrets {
    let keys = inherited(PROVIDER_KEYS.iter().copied()).filter(|(_, key)| key.len() >= SHORTEST_KEY);
    keys.chain(secrets.clone()).collect()
}

fn inherited<'a>(names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (String, String)> {
    names.filter_map(|name| Some((name.to_owned(), env::var(name).ok()?)))
}

impl Attempt<'_> {
    /// What tells any child which job it belongs to.
    pub(super) fn identity(&self) -> BTreeMap<String, String> {
        let job = self.job;
        let values = [job.run.to_string(), job.step.to_string(), job.slot.to_string()];
        ["RUNNER_RUN", "RUNNER_STEP", "RUNNER_SLOT"].map(str::to_owned).into_iter().zip(values).collect()
    }

    /// The job's identity and the secrets that it lists.
    pub(super) fn own_variables(&self) -> BTreeMap<String, String> {
        let secrets = &self.local.settings.secrets;
        let listed = self.job.secrets.iter().filter_map(|name| Some((name.clone(), secrets.get(name)?.clone())));
        listed.chain(self.identity()).collect()
    }

    /// What a worker inherits. `pass_env` is no way around a secret's list of steps, or to another repository.
    pub(super) fn worker_variables(&self, pass_env: &[String]) -> BTreeMap<String, String> {
        let mut names: Vec<&str> = FOR_WORKERS.split_whitespace().chain(cache_variables()).collect();
        names.extend(pass_env.iter().map(String::as_str));
        names.retain(|name| !self.local.settings.secrets.contains_key(*name) && !REPOSITORY_VARIABLES.contains(name));
        inherited(names.into_iter()).collect()
    }
}
