//! Starting one child through duct, with its pipes, and saying in plain words why that failed.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;

use rustix::io::Errno;
use rustix::process::Pid;
use tokio::io::Interest;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::{Spec, family};

/// The longest argument, or variable with its name, that Linux passes to a program.
const LONGEST_VALUE: usize = (128 << 10) - 1;
const USE_STDIN: &str = "pass large values through `stdin`";

pub struct Child {
    /// Its id, which is also that of its process group.
    pub id: Pid,
    pub stdin: Option<Sender>,
    pub stdout: Pipe,
    pub stderr: Pipe,
    /// The supervisor reaps by itself. Dropping this before the end would race with it for the exit status.
    _handle: duct::Handle,
}

impl Child {
    pub fn start(spec: &Spec) -> Result<Self, String> {
        let (name, arguments) = spec.argv.split_first().ok_or("the command is empty")?;
        check_values(spec)?;
        Self::spawn(spec, name, find(spec, name)?, arguments).map_err(|error| match error.kind() {
            io::ErrorKind::ArgumentListTooLong => format!("the arguments and variables are too large: {USE_STDIN}"),
            io::ErrorKind::NotFound => format!("cannot start `{name}`: the interpreter in its first line is missing"),
            _ => format!("cannot start `{name}`: {error}"),
        })
    }

    fn spawn(spec: &Spec, name: &str, program: PathBuf, arguments: &[String]) -> io::Result<Self> {
        let ((stdout, out), (stderr, err)) = (Pipe::new()?, Pipe::new()?);
        let (input, stdin) = if spec.stdin.is_empty() && !spec.interactive {
            (None, None)
        } else {
            let (theirs, ours) = io::pipe()?;
            (Some(theirs), Some(Sender::from_owned_fd(ours.into())?))
        };
        let start = |sandbox_arguments: Option<[String; 2]>| {
            let command = match sandbox_arguments {
                Some(first) => {
                    let command = [program.into_os_string()].into_iter().chain(arguments.iter().map(Into::into));
                    duct::cmd(family::own_program()?, first.into_iter().map(Into::into).chain(command))
                }
                None => duct::cmd(program, arguments),
            };
            let command = command.dir(&spec.dir).stdout_file(out).stderr_file(err).unchecked();
            let command = input.map_or_else(|| command.stdin_null(), |input| command.stdin_file(input));
            let name = name.to_owned();
            // In a group of its own, a script's `kill 0` does not reach the supervisor.
            let command = with_environment(command, spec).before_spawn(move |command| {
                command.arg0(&name).process_group(0);
                Ok(())
            });
            command.start()
        };
        let handle = match &spec.sandbox {
            Some(sandbox) => sandbox.spawn(start)?,
            None => start(None)?,
        };
        let id = handle.pids().first().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::Other)?;
        Ok(Self { id, stdin, stdout, stderr, _handle: handle })
    }
}

fn with_environment(command: duct::Expression, spec: &Spec) -> duct::Expression {
    if spec.sealed {
        return command.full_env(&spec.env);
    }
    // duct lets the innermost setting win, so the values come before the removals.
    let command = spec.env.iter().fold(command, |command, (name, value)| command.env(name, value));
    // Only a shell corrects these by itself. make, for one, would take the folder that `runner` was started in.
    let command = command.env("PWD", &spec.dir).env_remove("OLDPWD");
    spec.unset.iter().fold(command, |command, name| command.env_remove(name))
}

/// A full path lets the standard library spawn without a fork, and makes `./script` count from the job's folder.
fn find(spec: &Spec, name: &str) -> Result<PathBuf, String> {
    if name.contains('/') {
        let program = spec.dir.join(name);
        return if program.exists() { Ok(program) } else { Err(format!("there is no program `{name}`")) };
    }
    let path = spec.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    let folders = path.iter().flat_map(std::env::split_paths);
    // Shell text needs `sh` whatever a step makes of its PATH.
    let folders = folders.chain((name == "sh").then(|| "/bin".into()));
    let mut programs = folders.map(|folder| spec.dir.join(folder).join(name));
    let runnable =
        |program: &PathBuf| rustix::fs::access(program, rustix::fs::Access::EXEC_OK).is_ok() && program.is_file();
    programs.find(runnable).ok_or_else(|| format!("there is no program `{name}` on the PATH"))
}

fn check_values(spec: &Spec) -> Result<(), String> {
    let flaw = |value: &str, extra: usize| {
        if value.len() + extra > LONGEST_VALUE {
            Some(format!("has {} bytes, and the limit is 128 KiB", value.len()))
        } else {
            value.contains('\0').then(|| "holds a NUL byte".to_owned())
        }
    };
    let argument = spec.argv.iter().enumerate().find_map(|(n, text)| Some(format!("argument {n} {}", flaw(text, 0)?)));
    let variable = || {
        spec.env.iter().find_map(|(name, text)| Some(format!("the variable `{name}` {}", flaw(text, name.len() + 1)?)))
    };
    argument.or_else(variable).map_or(Ok(()), |flaw| Err(format!("{flaw}: {USE_STDIN}")))
}

/// Our end of one of a child's output streams, until that is closed.
pub struct Pipe(Option<Receiver>);

impl Pipe {
    fn new() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = io::pipe()?;
        rustix::io::ioctl_fionbio(&ours, true)?;
        Ok((Self(Some(Receiver::from_owned_fd_unchecked(ours.into())?)), theirs.into()))
    }

    /// Waits until there may be something to read. For a closed pipe that is never.
    pub async fn ready(&self) {
        match &self.0 {
            Some(pipe) => _ = pipe.ready(Interest::READABLE).await,
            None => std::future::pending().await,
        }
    }

    /// How many bytes are waiting.
    pub fn pending(&self) -> usize {
        self.0.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).map_or(0, |count| count as usize)
    }

    /// Reads what is there, whether or not the runtime has noticed it yet.
    pub fn read(&mut self, buffer: &mut [u8]) -> Option<usize> {
        let pipe = self.0.as_ref()?;
        match rustix::io::read(pipe, buffer) {
            Ok(count @ 1..) => return Some(count),
            // This tells the runtime that the pipe is empty again.
            Err(Errno::AGAIN) => _ = pipe.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into())),
            Err(Errno::INTR) => {}
            Ok(0) | Err(_) => self.0 = None,
        }
        None
    }
}
