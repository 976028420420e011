//! Free questions to an agent's program: where it is, which version, and whether it has a login.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs};

use super::Agent;
use super::adapter::{Adapter, Variables};
use crate::digest;

const PATIENCE: Duration = Duration::from_secs(60);

/// What a program said.
pub struct Said {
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

/// Runs `program` outside any repository, with none of the user's variables that a worker would not get.
pub fn ask(adapter: &dyn Adapter, program: &Path, arguments: &[&str], variables: &Variables) -> Result<Said, String> {
    let basics = ["PATH", "HOME", "USER", "TMPDIR"].map(|name| Some((name.to_owned(), env::var_os(name)?)));
    let environment = basics.into_iter().flatten().chain(variables.of_agent(adapter));
    let command = duct::cmd(program, arguments).full_env(environment).dir("/").stdin_null().unchecked();
    let failed = |error: std::io::Error| format!("cannot run {}: {error}", program.display());
    let child = command.stdout_capture().stderr_capture().start().map_err(failed)?;
    let Some(output) = child.wait_timeout(PATIENCE).map_err(failed)? else {
        child.kill().map_err(failed)?;
        return Err(format!("`{} {}` did not end within a minute", program.display(), arguments.join(" ")));
    };
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(Said { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) })
}

pub fn version(agent: &Agent) -> Result<String, String> {
    // Some agents take seconds to answer, and every job asks.
    static KNOWN: Mutex<BTreeMap<Vec<OsString>, String>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let argv = agent.argv();
    if let Some(version) = known.get(&argv) {
        return Ok(version.clone());
    }
    let version = if agent.is_custom() { hash_files(&argv)? } else { ask_version(agent)? };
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

/// The number in what a program says of its version, such as `git version 2.39.5.windows.1`.
pub fn version_number(said: &str) -> Option<semver::Version> {
    said.split_whitespace().find_map(|word| word.split('.').take(3).collect::<Vec<_>>().join(".").parse().ok())
}
