//! Filters and merge drivers that `runner`'s own git starts. They get a temporary folder and nothing else of the user's.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use crate::config::Config;
use crate::process;
use crate::sandbox::{self, Sandbox, Writable};

/// The hidden first argument that makes this program run a filter or a merge driver.
const ENTRY: &str = "__git-driver";

#[derive(Clone, Copy)]
pub enum Driver {
    /// It reads standard input and writes standard output.
    Filter,
    /// It rewrites a file in the current folder, which is a temporary one.
    Merge,
}

/// Shell text that runs `command` contained. git fills in `%A` and the like before any shell sees the text, and a
/// here-document passes the result on whatever quotes it has.
pub fn contained(driver: Driver, command: &str) -> String {
    let program = process::own_program_for_shells();
    let kind = match driver {
        Driver::Filter => "filter",
        Driver::Merge => "merge",
    };
    let end = format!("END{:016x}", fastrand::u64(..));
    format!("{program} {ENTRY} {kind} \"$(cat <<'{end}'\n{command}\n{end}\n)\"")
}

/// Runs a filter or a merge driver if this process was started for that, and then gives its exit code.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == ENTRY)?;
    Some(serve(arguments).unwrap_or_else(|error| {
        eprintln!("cannot run the filter or merge driver: {error}");
        ExitCode::FAILURE
    }))
}

fn serve(mut arguments: impl Iterator<Item = OsString>) -> io::Result<ExitCode> {
    let (Some(kind), Some(command)) = (arguments.next(), arguments.next()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let (config, temporary) = (Config::load().unwrap_or_default(), tempfile::tempdir()?);
    let start = |entry: Option<[String; 2]>| {
        let mut argv = vec!["/bin/sh".into(), "-c".into(), command];
        if let Some(entry) = entry {
            argv.splice(0..0, [std::env::current_exe()?.into()].into_iter().chain(entry.map(OsString::from)));
        }
        duct::cmd(argv.remove(0), argv).env("TMPDIR", temporary.path()).unchecked().start()
    };
    let running = if config.contained && sandbox::availability().is_ok() {
        let mut open = config.writable;
        open.push(temporary.path().to_owned());
        open.extend((kind == "merge").then(std::env::current_dir).transpose()?);
        let writable = Some(Writable { open, protected: Vec::new() });
        Sandbox { writable, ..Sandbox::default() }.spawn(start)?
    } else {
        start(None)?
    };
    Ok(ExitCode::from(running.wait()?.status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)))
}
