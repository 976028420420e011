//! What a worker gets besides its profile: the user's connection and deny rules, instructions, skills and MCP servers.
//! A plan shows and fingerprints these.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::instructions::{self, Reach};
use super::user_settings::shown_url;
use super::{Agent, everyday, mcp, probe, skills};
use crate::config::Config;
use crate::credentials::{is_credential, secret_part};
use crate::digest;
use crate::policy::Access;

/// The names of the parts that decide where code is sent and what a worker can reach.
const CONNECTION: &str = "the connection";
const DENY_RULES: &str = "the deny rules";
const SERVER: &str = "the MCP server";

/// The parts of a profile that decide what its worker gets.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub access: Access,
    pub pass_env: &'a [String],
    pub skills: Option<&'a [String]>,
    pub mcp: &'a [String],
}

#[derive(Debug, Default, Serialize)]
pub struct Setup {
    /// The commands that it may run besides those of its profile.
    pub commands: Vec<&'static str>,
    pub connection: Vec<String>,
    pub denied: Vec<String>,
    pub instructions: Vec<String>,
    pub skills: Vec<String>,
    pub mcp: Vec<String>,
    /// The entries of the profile's `skills` that name no skill here.
    #[serde(skip)]
    pub missing_skills: Vec<String>,
    /// A hash of each part that the base commit does not hold, under the words that name it.
    #[serde(skip)]
    pub digests: BTreeMap<String, String>,
}

impl Agent {
    pub fn setup(&self, wanted: Wanted<'_>, checkout: &Path) -> Result<Setup, String> {
        let (variables, user) = self.variables(wanted.pass_env, Some(checkout))?;
        let mut setup = Setup { connection: self.connection(wanted.pass_env)?, ..Setup::default() };
        if self.adapter().takes_commands() {
            setup.commands = everyday::commands(wanted.access, checkout);
        }
        // A key that is renewed overnight is the same connection.
        let settled =
            variables.implied.iter().map(|(name, value)| (name, (!is_credential(name, value)).then_some(value)));
        let connection = digest::of_value(&(settled.collect::<Vec<_>>(), &user.details));
        setup.digests.insert(CONNECTION.to_owned(), connection);
        setup.digests.insert(DENY_RULES.to_owned(), digest::of_value(&user.denied));

        let places = self.adapter().places(&variables);
        for note in instructions::find(&places, checkout, checkout, &variables.home()) {
            if note.reach == Reach::User {
                setup.digests.insert(format!("the instructions in {}", note.name), digest::of_bytes(&note.text));
            }
            setup.instructions.push(note.name);
        }
        let found = skills::find(&places, &[checkout], &user.disabled_skills, wanted.skills);
        for skill in &found {
            setup.digests.insert(format!("the skill `{}`", skill.name), skill.digest());
            setup.skills.push(if skill.is_users { format!("{} (yours)", skill.name) } else { skill.name.clone() });
        }
        let is_missing = |name: &&String| !self.is_custom() && !found.iter().any(|skill| skill.name == **name);
        setup.missing_skills = wanted.skills.unwrap_or_default().iter().filter(is_missing).cloned().collect();
        for server in mcp::choose(wanted.mcp, &self.servers)? {
            let hash = digest::of_value(&(server.settings, probe::hash_arguments(&server.argv()?)?));
            setup.digests.insert(format!("{SERVER} `{}`", server.name), hash);
            setup.mcp.push(server.describe()?);
        }
        setup.denied = user.denied;
        Ok(setup)
    }

    /// Those of the `reviewed` [`Setup::digests`] that are different now and must not change during a run.
    pub fn changed_since(&self, reviewed: &BTreeMap<String, String>, checkout: &Path) -> Result<Vec<String>, String> {
        let was_reviewed = |name: &&String| reviewed.contains_key(&format!("{SERVER} `{name}`"));
        let mcp: Vec<_> = self.servers.keys().filter(was_reviewed).cloned().collect();
        let now = self.setup(Wanted { access: Access::Read, pass_env: &[], skills: Some(&[]), mcp: &mcp }, checkout)?;
        let is_fixed = |part: &str| [CONNECTION, DENY_RULES, SERVER].iter().any(|name| part.starts_with(name));
        let changed = reviewed.iter().filter(|(part, hash)| is_fixed(part) && now.digests.get(*part) != Some(hash));
        Ok(changed.map(|(part, _)| format!("for the agent `{}`, {part} changed", self.name)).collect())
    }

    /// How a call with these variables connects, if not straight to its vendor. No phrase holds a credential.
    pub fn connection(&self, pass_env: &[String]) -> Result<Vec<String>, String> {
        let (variables, user) = self.variables(pass_env, None)?;
        let names = self.connections().iter().map(|(name, _)| name);
        let set = names.filter_map(|name| Some(format!("{name} {}", shown_url(&variables.get(name)?))));
        Ok(set.chain(user.connection).collect())
    }
}

/// The credentials that agents and MCP servers get from settings, so that they can be masked like the environment's.
pub fn credentials(config: &Config) -> BTreeMap<String, String> {
    let of_agents = config.agents.values().flat_map(|agent| &agent.env);
    let of_servers = config.mcp.values().flat_map(|server| server.env.iter().chain(&server.headers));
    let mut given: Vec<_> = of_agents.chain(of_servers).map(|(name, word)| (name.clone(), word.0.clone())).collect();
    for name in config.agent_names() {
        let agent = Agent::new(name, Default::default(), config);
        given.extend(agent.variables(&[], None).into_iter().flat_map(|(_, user)| user.env));
    }
    let secrets = given.iter().filter_map(|(name, value)| match value.split_once(' ') {
        Some((_, token)) if name.eq_ignore_ascii_case("authorization") => {
            secret_part("TOKEN", token).map(|it| (name, it))
        }
        _ => secret_part(name, value).map(|secret| (name, secret)),
    });
    // No variable can have such a name, so none of these hides one of the environment's.
    secrets.enumerate().map(|(number, (name, secret))| (format!("{name} {number}"), secret.to_owned())).collect()
}
