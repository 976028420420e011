//! Free questions to an agent's program: where it is, which version, and whether it has a login.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs};

use regex::Regex;

use super::adapter::{Adapter, Variables};
use super::{Agent, acp};
use crate::{credentials, digest};

pub const PATIENCE: Duration = Duration::from_secs(60);

/// What a program said.
pub struct ProgramOutput {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

/// The executable that `program` names. Relative folders of the PATH would lead into a repository, so they are left out.
pub fn locate(program: &Path) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::join_paths(env::split_paths(&path).filter(|folder| folder.is_absolute())).ok()?;
    which::which_in(program, Some(folders), "/").ok()
}

/// The variables of this process that are text.
pub fn environment() -> impl Iterator<Item = (String, String)> {
    env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// The variables with which the user has told programs not to report on them, such as `DO_NOT_TRACK`.
pub fn telemetry_opt_outs() -> impl Iterator<Item = (String, String)> {
    static OPT_OUT: LazyLock<Regex> = LazyLock::new(|| {
        let topic = "(TELEMETRY|ANALYTICS|TRACK|USAGE_STAT|_REPORTING|_METRICS|NONESSENTIAL)";
        let by_name = format!("(DISABLE|NO_|NOT_|OPT_?OUT)[^=]*{topic}|{topic}[^=]*(DISABLE|OPT_?OUT)");
        let known = "^(CHECKPOINT_DISABLE|OTEL_SDK_DISABLED)=";
        Regex::new(
            &format!("(?i-u)^[^=]*({by_name})|^[^=]*{topic}[^=]*=(0|false|off|no)$|{known}").replace("[^=]", r"\w"),
        )
        .expect("it is valid")
    });
    environment().filter(|(name, value)| {
        OPT_OUT.is_match(&format!("{name}={value}")) && !credentials::is_credential(name, value)
    })
}

fn environment_for(adapter: &dyn Adapter, variables: &Variables) -> Vec<(String, OsString)> {
    let basics = ["PATH", "HOME", "USER", "TMPDIR"].map(|name| Some((name.to_owned(), env::var_os(name)?)));
    basics.into_iter().flatten().chain(variables.of_agent(adapter)).collect()
}

/// Runs `program` outside any repository, with none of the user's variables that a worker would not get.
pub fn ask(
    adapter: &dyn Adapter,
    program: &Path,
    arguments: &[&str],
    variables: &Variables,
) -> Result<ProgramOutput, String> {
    let environment = environment_for(adapter, variables);
    let command = duct::cmd(program, arguments).full_env(environment).dir("/").stdin_null().unchecked();
    let failed = |error: std::io::Error| format!("cannot run {}: {error}", program.display());
    let child = command.stdout_capture().stderr_capture().start().map_err(failed)?;
    let Some(output) = child.wait_timeout(PATIENCE).map_err(failed)? else {
        child.kill().map_err(failed)?;
        return Err(format!("`{} {}` did not end within a minute", program.display(), arguments.join(" ")));
    };
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(ProgramOutput { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) })
}

pub fn version(agent: &Agent) -> Result<String, String> {
    // Some agents take seconds to answer, and every job asks.
    static KNOWN: Mutex<BTreeMap<Vec<OsString>, String>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let argv = agent.argv();
    if let Some(version) = known.get(&argv) {
        return Ok(version.clone());
    }
    let version = if agent.is_acp() {
        let environment = environment_for(agent.adapter(), &Variables::new(&agent.settings, &[]));
        match acp::identify(&argv, environment)? {
            Some(version) if acp::recognise(&version).is_some() => version,
            // Somebody's own script may change and keep its version.
            Some(version) => format!("{version} {}", hash_files(&argv)?),
            None => hash_files(&argv)?,
        }
    } else if agent.is_custom() {
        hash_files(&argv)?
    } else {
        ask_version(agent)?
    };
    known.insert(argv, version.clone());
    Ok(version)
}

fn ask_version(agent: &Agent) -> Result<String, String> {
    let said = ask(agent.adapter(), &agent.program, &["--version"], &Variables::new(&agent.settings, &[]))?;
    match said.stdout.lines().last() {
        Some(line) if said.success => Ok(line.to_owned()),
        _ => Err(format!("`{} --version` failed: {:.400}", agent.program.display(), said.stderr)),
    }
}

/// Hashes the program and each argument that names a file, such as the script of `[python3, /opt/agent.py]`.
fn hash_files(argv: &[OsString]) -> Result<String, String> {
    let files = argv.iter().map(Path::new).filter(|path| path.is_absolute() && path.is_file());
    let hash = |path: &Path| {
        fs::read(path).map(digest::of_bytes).map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    Ok(format!("sha256:{}", digest::of_value(&files.map(hash).collect::<Result<Vec<_>, _>>()?)))
}

/// The same for a server, whose program is most often a large interpreter and is known by its path and size.
pub fn hash_arguments(argv: &[String]) -> Result<String, String> {
    let is_small = |word: &&String| fs::metadata(word).is_ok_and(|file| file.len() < 8 << 20);
    let scripts: Vec<_> = argv.iter().filter(is_small).map(OsString::from).collect();
    let program = argv.first().map(|path| (path, fs::metadata(path).map(|file| file.len()).ok()));
    Ok(digest::of_value(&(program, hash_files(&scripts)?)))
}

/// The number in what a program says of its version, such as `git version 2.39.5.windows.1`.
pub fn version_number(said: &str) -> Option<semver::Version> {
    said.split_whitespace().find_map(|word| word.split('.').take(3).collect::<Vec<_>>().join(".").parse().ok())
}
