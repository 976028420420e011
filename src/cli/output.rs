//! Standard output. A reader that has seen enough and closed its pipe is no error.

use std::io::{self, Write as _};

use serde::Serialize;

/// Prints `text` as it is.
pub fn text(text: &str) -> io::Result<()> {
    quietly(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()))
}

/// Prints one JSON object.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut stdout, value).map_err(io::Error::from);
    quietly(written.and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()))
}

/// Takes a closed pipe for the end of the job.
pub fn quietly(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
