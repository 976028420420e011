//! Puts the hooks on disk and into a check's environment.
//!
//! They lie in a lasting folder, named by their content. Build tools such as CMake remember where they found a program,
//! so a shim must still be there for the next check.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::Path;
use std::{env, fs, io};

use crate::digest;
use crate::private::make_private;

const PYTHON_HOOK: &str = include_str!("hooks/sitecustomize.py");
const NODE_HOOK: &str = include_str!("hooks/node.cjs");
const SHIM: &str = include_str!("hooks/shim.sh");

/// The programs that `shim.sh` stands in for.
const SHIMMED: [&str; 9] = ["cargo", "go", "node", "python", "python3", "pytest", "coverage", "uv", "poetry"];

pub fn install(variables: &mut BTreeMap<String, String>, home: &Path) -> io::Result<()> {
    let current = |name: &str| variables.get(name).cloned().or_else(|| env::var(name).ok()).filter(|it| !it.is_empty());
    let (path, python_path, node_options) = (current("PATH"), current("PYTHONPATH"), current("NODE_OPTIONS"));
    // A program that is missing must stay missing, since scripts ask with `command -v`.
    let is_installed = |program: &&str| which::which_in(program, path.as_ref(), home).is_ok();
    let programs: Vec<&str> = SHIMMED.into_iter().filter(is_installed).collect();
    let this_program = env::current_exe()?;

    let name = digest::of_value(&(PYTHON_HOOK, NODE_HOOK, SHIM, &programs, this_program.to_string_lossy()));
    let folder = home.join("test-hooks").join(&name[..16]);
    let text = folder.to_str().filter(|text| !text.contains([':', '"', '\\', '\'']));
    let text = text.ok_or_else(|| io::Error::other("the folder's name cannot stand in a search path"))?;
    if !folder.is_dir() {
        write(&folder, text, &programs, &this_program)?;
    }

    let mut prepend = |name: &str, first: String, separator: &str, rest: Option<String>| {
        variables.insert(name.to_owned(), [first].into_iter().chain(rest).collect::<Vec<_>>().join(separator));
    };
    prepend("PYTHONPATH", format!("{text}/python"), ":", python_path);
    prepend("NODE_OPTIONS", format!("--require \"{text}/node.cjs\""), " ", node_options);
    if path.is_some() {
        prepend("PATH", format!("{text}/bin"), ":", path);
    }
    Ok(())
}

/// The folder appears whole or not at all, since other checks may be starting too.
fn write(folder: &Path, folder_text: &str, programs: &[&str], this_program: &Path) -> io::Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    make_private(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    let at = |name: &str| draft.path().join(name);
    fs::create_dir(at("bin"))?;
    fs::create_dir(at("python"))?;
    fs::write(at("python/sitecustomize.py"), PYTHON_HOOK)?;
    fs::write(at("node.cjs"), NODE_HOOK)?;
    fs::write(at("shim.sh"), SHIM.replace("@HOOKS@", folder_text))?;
    fs::set_permissions(at("shim.sh"), fs::Permissions::from_mode(0o755))?;
    symlink(this_program, at("runner"))?;
    for program in programs {
        symlink("../shim.sh", at("bin").join(program))?;
    }
    fs::rename(draft.path(), folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
}
