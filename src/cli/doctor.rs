//! `doctor`: what this machine has of the things that runs need, each lack with its remedy. It asks no model and no server.

use std::path::Path;

use serde::Serialize;

use super::exit::{Exit, Failure};
use super::output;
use crate::agent;
use crate::config::Config;
use crate::git::{Git, Repo};
use crate::ids::Status;
use crate::problem::Problem;
use crate::report::{diagnostics, text};
use crate::sandbox;

const OLDEST_GIT: semver::Version = semver::Version::new(2, 39, 0);

/// One finding. `failed` stops most runs, `warning` some, and `skipped` is something optional that is absent.
#[derive(Debug, Serialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
    remedy: Option<String>,
}

impl Check {
    fn ok(name: &str, detail: impl ToString) -> Self {
        Self { name: name.to_owned(), status: Status::Ok, detail: detail.to_string(), remedy: None }
    }

    fn lacking(self, status: Status, remedy: impl Into<String>) -> Self {
        Self { status, remedy: Some(remedy.into()), ..self }
    }

    fn of(name: &str, status: Status, problem: Problem) -> Self {
        Self { status, remedy: problem.help, ..Self::ok(name, problem.message) }
    }
}

#[derive(Debug, Serialize)]
struct Findings {
    ok: bool,
    checks: Vec<Check>,
}

pub fn doctor(json: bool) -> Result<Exit, Failure> {
    let mut checks = git(&std::env::current_dir()?);
    match Config::load() {
        Ok(config) => checks.extend(agents(&config)),
        Err(problems) => {
            diagnostics::show(&problems);
            checks.extend(problems.into_iter().map(|problem| Check::of("config", Status::Failed, problem)));
        }
    }
    checks.extend([gh(), containment()]);
    let findings = Findings { ok: checks.iter().all(|check| check.status != Status::Failed), checks };
    if json {
        output::json(&findings)?;
    } else {
        output::text(&table(&findings.checks))?;
    }
    Ok(if findings.ok { Exit::Succeeded } else { Exit::Failed })
}

fn table(checks: &[Check]) -> String {
    let rows = checks.iter().flat_map(|check| {
        let word = if check.status == Status::Skipped { "absent".to_owned() } else { check.status.to_string() };
        let status = text::colour(check.status).apply_to(word).to_string();
        let remedy =
            check.remedy.iter().map(|remedy| [String::new(), String::new(), format!("→ {}", text::printable(remedy))]);
        [[status, text::printable(&check.name), text::brief(&check.detail, 300)]].into_iter().chain(remedy)
    });
    text::columns(&rows.collect::<Vec<_>>())
}

fn git(folder: &Path) -> Vec<Check> {
    let Ok(said) = Git::new(folder, ["--version"]).text() else {
        return vec![
            Check::ok("git", "not installed").lacking(Status::Failed, format!("install git {OLDEST_GIT} or later")),
        ];
    };
    let mut version = Check::ok("git", &said);
    if agent::version_number(&said).is_some_and(|number| number < OLDEST_GIT) {
        version = version.lacking(Status::Failed, format!("install git {OLDEST_GIT} or later"));
    }
    let identity = match Git::new(folder, ["var", "GIT_COMMITTER_IDENT"]).text() {
        Ok(who) => Check::ok("identity", who.split_inclusive('>').next().unwrap_or_default()),
        Err(_) => Check::ok("identity", "git does not know who commits")
            .lacking(Status::Failed, "run `git config --global user.name NAME`, and likewise for `user.email`"),
    };
    let lacking = |detail: String, remedy| Check::ok("repository", detail).lacking(Status::Warning, remedy);
    let repository = match Repo::discover(folder) {
        Ok(Some((_, top))) if Git::new(folder, ["rev-parse", "--verify", "HEAD"]).text().is_ok() => {
            Check::ok("repository", top.display())
        }
        Ok(Some(_)) => lacking("it has no commit to start from".to_owned(), "make a first commit"),
        Ok(None) => lacking("this folder is in none".to_owned(), "go to one, or use a pipeline with `workspace: here`"),
        Err(error) => lacking(error.to_string(), "see what `git status` says"),
    };
    vec![version, identity, repository]
}

fn agents(config: &Config) -> Vec<Check> {
    let default = agent::default_name(config);
    let mut checks: Vec<_> =
        config.agent_names().map(|name| one_agent(name, config, default.as_deref() == Some(name))).collect();
    checks.extend(config.mcp.keys().map(|name| match agent::describe_server(name, config) {
        Ok(server) => Check::ok("mcp", server),
        Err(why) => {
            Check::ok("mcp", why).lacking(Status::Warning, format!("correct `mcp.{name}` in {}", Config::file_name()))
        }
    }));
    if default.is_none() {
        let remedy = "install one of those above; `runner demo` and `runner test` work without";
        checks.push(Check::ok("agents", "none is installed").lacking(Status::Failed, remedy));
    }
    checks
}

fn one_agent(name: &str, config: &Config, is_default: bool) -> Check {
    let broken = if is_default { Status::Failed } else { Status::Warning };
    let agent = match agent::find(name, config) {
        Ok(agent) => agent,
        Err(problem) if is_default || config.agents.contains_key(name) => return Check::of(name, broken, problem),
        Err(problem) => {
            return Check { detail: "not installed".to_owned(), ..Check::of(name, Status::Skipped, problem) };
        }
    };
    let version = match agent.version() {
        Ok(version) if agent.is_acp() => {
            format!("{} over ACP", version.split("sha256:").next().unwrap_or_default().trim())
        }
        Ok(_) if agent.is_custom() => "custom".to_owned(),
        Ok(version) => version,
        Err(problem) => return Check::of(name, broken, problem),
    };
    let found = format!("{version} at {}{}", agent.program().display(), if is_default { ", the default" } else { "" });
    let found = match agent.connection(&[]) {
        Ok(connection) if connection.is_empty() => found,
        Ok(connection) => format!("{found}; connection: {}", connection.join(", ")),
        Err(why) => return Check::of(name, broken, agent.bad_settings(why)),
    };
    if let Err(problem) = agent.check_login(&[]) {
        return Check { detail: format!("{found}; not signed in"), ..Check::of(name, Status::Warning, problem) };
    }
    let check = Check::ok(name, format!("{found}; billing: {}", agent.billing(&[])));
    match agent.upgrade(&version) {
        Some(remedy) => check.lacking(Status::Warning, remedy),
        None => check,
    }
}

fn gh() -> Check {
    let gh = |arguments: &[&str]| duct::cmd("gh", arguments).stdin_null().stderr_null();
    let Ok(said) = gh(&["--version"]).read() else {
        let remedy = "install it from cli.github.com for pull requests and GitHub issues";
        return Check::ok("gh", "not installed").lacking(Status::Skipped, remedy);
    };
    let version = said.lines().next().unwrap_or_default();
    // Unlike `auth status`, this asks no server.
    match gh(&["auth", "token"]).stdout_null().run() {
        Ok(_) => Check::ok("gh", version),
        Err(_) => Check::ok("gh", format!("{version}; not signed in")).lacking(Status::Warning, "run `gh auth login`"),
    }
}

fn containment() -> Check {
    match sandbox::availability() {
        Ok(()) => Check::ok("containment", "the system limits where steps can write"),
        Err(why) => Check::ok("containment", why).lacking(Status::Warning, Config::how_to_go_uncontained()),
    }
}
