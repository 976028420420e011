//! A run harms nothing of the user's. Tests that need a kernel which can contain steps are ignored here, and run by
//! `.ci/boundary`.

mod caches;
mod credentials;
mod git_folder;
mod hooks;
mod ports;
mod surroundings;
mod writing;

use std::fs;

use crate::support::Sandbox;

/// A profile for the sandbox's agent, to put before `phases`.
const CODER: &str = "workers: {coder: {access: write}}\n";
/// A first phase in which that agent works.
const WORK: &str = "{id: work, worker: coder, prompt: Go.}";

/// Writes a file in the user's home folder.
fn at_home(sandbox: &Sandbox, path: &str, text: &str) {
    let path = sandbox.home.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn set(sandbox: &mut Sandbox, name: &str, value: impl ToString) {
    sandbox.env.retain(|(known, _)| known != name);
    sandbox.env.push((name.to_owned(), value.to_string()));
}
