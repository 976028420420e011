//! Containment on macOS, through `sandbox-exec`. This has been type-checked, but has never run on a Mac, so it is used only
//! after it has refused a write on the machine at hand.

use std::ffi::OsString;
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io};

use super::{Sandbox, Writable, seatbelt};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub fn availability() -> Result<(), String> {
    static WORKS: LazyLock<bool> = LazyLock::new(|| refuses_a_write().unwrap_or(false));
    WORKS.then_some(()).ok_or_else(|| format!("{SANDBOX_EXEC} did not pass its trial on this machine"))
}

/// Whether a contained shell can write an open folder, but neither a protected one inside it nor one beside it.
fn refuses_a_write() -> io::Result<bool> {
    let folder = tempfile::tempdir()?;
    let (open, protected) = (folder.path().join("open"), folder.path().join("open/protected"));
    fs::create_dir_all(&protected)?;
    let files = [&open, &protected, folder.path()].map(|place| place.join("file"));
    let rules = Writable { open: vec![open], protected: vec![protected] }.resolved();
    let write_each = r#"for file; do (echo > "$file"); done"#;
    contained_command(&rules, "/bin/sh".into())?.args(["-c", write_each, "sh"]).args(&files).output()?;
    Ok(files.map(|file| file.exists()) == [true, false, false])
}

pub fn has_private_ports() -> bool {
    false
}

pub fn needs_own_process(_: &Writable) -> bool {
    true
}

/// The process contains itself.
pub fn spawn<T>(_: &Sandbox, _: bool, start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    start()
}

pub fn contained_command(writable: &Writable, program: OsString) -> io::Result<Command> {
    let mut command = Command::new(SANDBOX_EXEC);
    command.arg("-p").arg(seatbelt::profile(writable)).arg("--").arg(program);
    Ok(command)
}
