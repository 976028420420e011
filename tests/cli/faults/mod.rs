//! The ways in which unattended runs go wrong, each test named after its kind.

mod checkouts;
mod delivery;
mod git;
mod leftovers;
mod processes;
mod providers;
mod pushes;
mod reports;
mod secrets;
mod worktrees;

use std::path::{Path, PathBuf};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Ran, Sandbox, eventually};

/// A profile for the sandbox's agent, to put before `phases`.
const CODER: &str = "workers: {coder: {access: write}}\n";

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn start(sandbox: &Sandbox) -> Child {
    sandbox.spawn(&["launch", "test", "--yes", "--json"])
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// Waits until a step has written a whole line to this file of `$OUT`, and gives it.
fn awaited(sandbox: &Sandbox, name: &str) -> String {
    eventually(&format!("a step writes {name}"), || sandbox.output(name).ends_with('\n'));
    sandbox.output(name).trim_end().to_owned()
}

/// Every file under `folder`.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

fn run_folder(ran: &Ran) -> PathBuf {
    Path::new(&ran.field("report")).parent().unwrap().to_owned()
}

/// The files that the run's branch changes.
fn changed(sandbox: &Sandbox, ran: &Ran) -> Vec<String> {
    let names = sandbox.git(&["diff", "-z", "--name-only", "--no-renames", "main", &ran.field("branch")]);
    names.split_terminator('\0').map(str::to_owned).collect()
}

/// The worktrees that `runner` has made.
fn worktrees(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries =
        walkdir::WalkDir::new(sandbox.home.join("state/runner")).min_depth(3).max_depth(3).sort_by_file_name();
    let paths = entries.into_iter().flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.parent().unwrap().ends_with("worktrees") && path.extension().is_none()).collect()
}

/// The one file with edits that were rescued.
fn rescued(sandbox: &Sandbox, path: &str) -> String {
    let name = sandbox.git(&["for-each-ref", "--count=1", "--format=%(refname)", "refs/runner"]);
    sandbox.git(&["show", &format!("{name}:{path}")])
}

fn with_submodule() -> Sandbox {
    let (sandbox, origin) = (Sandbox::new(), Sandbox::new());
    origin.write("lib.txt", "library\n").commit("Add the library");
    sandbox.git(&["-c", "protocol.file.allow=always", "submodule", "add", origin.repo.to_str().unwrap(), "vendor/lib"]);
    sandbox.commit("Add the submodule");
    sandbox
}
