//! Runs `cargo` or `go` in a shim's place, passes on what it prints, and records the tests that go by.
//!
//! This is the `runner` program again, started inside a check as `runner __relay-tests PROGRAM ARGUMENTS…`.

use std::env;
use std::io::{self, BufRead as _, BufReader, Write as _};
use std::os::unix::process::{CommandExt as _, ExitStatusExt as _};
use std::process::{Command, ExitCode, ExitStatus};

use super::records::{self, Session};
use super::{cargo, go};

const ENTRY: &str = "__relay-tests";

/// Marks the end of the output. The pipe itself may never close, since a test can leave a server behind that holds it.
const END: &[u8] = b"\0the test runner has exited\0\n";

/// Follows the output of one test runner.
pub trait Listener {
    /// Gives the command its arguments, and sends the streams that tell of tests to `pipe`.
    fn prepare(&self, command: &mut Command, pipe: io::PipeWriter) -> io::Result<()>;

    /// Takes one line with its line end, and prints what the user's own command would have printed.
    fn hear(&mut self, line: &[u8]);

    fn finish(self: Box<Self>) -> Session;
}

/// Serves as the relay if this process was started as one, and then gives its exit code.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut words = env::args_os().skip(1);
    words.next().filter(|word| word == ENTRY)?;
    let (program, arguments) = (words.next()?, words.collect::<Vec<_>>());
    let texts: Option<Vec<String>> = arguments.iter().map(|word| word.to_str().map(str::to_owned)).collect();
    let listener = texts.and_then(|texts| if program == "go" { go::listener(texts) } else { cargo::listener(texts) });
    let listening = listener.and_then(|listener| {
        let file = tempfile::NamedTempFile::new_in(env::var_os(records::VARIABLE)?).ok()?.keep().ok()?.0;
        Some((listener, file))
    });

    let mut command = Command::new(&program);
    let ended = match listening {
        None => Err(command.args(arguments).exec()),
        Some((mut listener, file)) => relay(command, &mut *listener).inspect(|_| _ = listener.finish().write(&file)),
    };
    // These are the codes that a shell would give.
    let code = match ended {
        Ok(status) => status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()),
        Err(error) => {
            to_stderr(format!("{}: {error}\n", program.display()).as_bytes());
            127
        }
    };
    Some(ExitCode::from(code as u8))
}

fn relay(mut command: Command, listener: &mut dyn Listener) -> io::Result<ExitStatus> {
    let (reader, mut writer) = io::pipe()?;
    listener.prepare(&mut command, writer.try_clone()?)?;
    // What a test starts is no test of the project.
    let mut child = command.env_remove(records::VARIABLE).spawn()?;
    let waiter = std::thread::spawn(move || {
        let status = child.wait();
        writer.write_all(END).and(status)
    });
    let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 {
        let last = line.strip_suffix(END);
        listener.hear(last.unwrap_or(&line));
        if last.is_some() {
            break;
        }
        line.clear();
    }
    waiter.join().map_err(|_| io::Error::other("cannot wait for it"))?
}

/// A reader that has gone, as `head` does, is no reason to stop.
pub fn to_stdout(bytes: &[u8]) {
    _ = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
}

pub fn to_stderr(bytes: &[u8]) {
    _ = io::stderr().write_all(bytes);
}

/// A line without its colours and its line end.
pub fn plain(line: &[u8]) -> String {
    console::strip_ansi_codes(String::from_utf8_lossy(line).trim_end()).into_owned()
}
