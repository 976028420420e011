//! Where a child's output goes: masked to a log, a capture and two tails, or line by line to the runner. Each of
//! them is bounded, so output of any size costs a few megabytes at most.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Ended, Exit};
use crate::private::make_private;
use crate::redact::{self, Redactor};

/// The most of standard output that is captured, and the longest line that is passed on.
const CAPTURE: usize = 4 << 20;
const TAIL: usize = 8 << 10;
/// A log keeps this much of the start of the output,
const LOG_START: usize = 32 << 20;
/// and this much of its end.
const LOG_END: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Stdout,
    Stderr,
}

pub struct Output {
    maskers: [redact::Stream; 2],
    log: Log,
    /// Each stream's unfinished line, if the runner listens. Otherwise standard output is captured.
    lines: Option<[Last; 2]>,
    captured: Vec<u8>,
    truncated: bool,
    tail: Last,
    stderr_tail: Last,
}

impl Output {
    pub fn new(log: PathBuf, listen: bool, redactor: &Redactor) -> Self {
        Self {
            maskers: [redactor.stream(), redactor.stream()],
            log: Log { path: log, file: None, written: 0, end: Last::new(LOG_END), failure: None },
            lines: listen.then(|| [Last::new(CAPTURE), Last::new(TAIL * 8)]),
            captured: Vec::new(),
            truncated: false,
            tail: Last::new(TAIL),
            stderr_tail: Last::new(TAIL),
        }
    }

    /// Takes some bytes. If the runner listens, gives any lines that they complete. Of an overlong line that is the
    /// end, where an answer would be.
    pub fn take(&mut self, source: Source, bytes: &[u8]) -> Option<String> {
        let masked = self.maskers[source as usize].push(bytes);
        self.keep(source, &masked);
        let line = &mut self.lines.as_mut()?[source as usize];
        let complete = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        line.push(&bytes[..complete]);
        let lines = (complete > 0).then(|| line.take_text());
        line.push(&bytes[complete..]);
        lines
    }

    /// The last line, if it has no line end.
    pub fn unfinished_line(&mut self, source: Source) -> Option<String> {
        self.lines.as_mut().map(|lines| lines[source as usize].take_text()).filter(|line| !line.is_empty())
    }

    fn keep(&mut self, source: Source, masked: &[u8]) {
        self.log.write(masked);
        self.tail.push(masked);
        if source == Source::Stderr {
            self.stderr_tail.push(masked);
        } else if self.lines.is_none() {
            let room = CAPTURE - self.captured.len();
            self.truncated |= masked.len() > room;
            self.captured.extend_from_slice(&masked[..masked.len().min(room)]);
        }
    }

    /// Writes out all that was held back. No more output may follow.
    pub fn close(&mut self) {
        for source in [Source::Stdout, Source::Stderr] {
            let rest = self.maskers[source as usize].finish();
            self.keep(source, &rest);
        }
        self.log.close();
    }

    pub fn has_failed(&self) -> bool {
        self.log.failure.is_some()
    }

    pub fn ended(&mut self, exit: Exit) -> Ended {
        let failure = self.log.failure.as_ref();
        let mut stdout = String::from_utf8_lossy(&std::mem::take(&mut self.captured)).into_owned();
        // Bytes that are not UTF-8 grow when they are replaced.
        self.truncated |= stdout.len() > CAPTURE;
        stdout.truncate(stdout.floor_char_boundary(CAPTURE));
        Ended {
            serving: false,
            exit: failure.map_or(exit, |why| Exit::Broken(format!("cannot write {}: {why}", self.log.path.display()))),
            stdout,
            stdout_truncated: self.truncated,
            tail: self.tail.take_text(),
            stderr_tail: self.stderr_tail.take_text(),
        }
    }
}

/// The last bytes of something.
struct Last {
    bytes: VecDeque<u8>,
    limit: usize,
    dropped: u64,
}

impl Last {
    fn new(limit: usize) -> Self {
        Self { bytes: VecDeque::new(), limit, dropped: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        let excess = (self.bytes.len() + bytes.len()).saturating_sub(self.limit);
        let old = excess.min(self.bytes.len());
        self.bytes.drain(..old);
        self.bytes.extend(&bytes[excess - old..]);
        self.dropped += excess as u64;
    }

    fn take_text(&mut self) -> String {
        let Self { mut bytes, dropped, .. } = std::mem::replace(self, Self::new(self.limit));
        let text = String::from_utf8_lossy(bytes.make_contiguous());
        if dropped > 0 { format!("[truncated: {dropped} bytes left out] {text}") } else { text.into_owned() }
    }
}

struct Log {
    path: PathBuf,
    file: Option<File>,
    written: usize,
    /// What came after the start, until the log is closed.
    end: Last,
    failure: Option<io::Error>,
}

impl Log {
    fn write(&mut self, bytes: &[u8]) {
        let (start, rest) = bytes.split_at(bytes.len().min(LOG_START - self.written));
        self.written += start.len();
        self.append(start);
        self.end.push(rest);
    }

    fn close(&mut self) {
        let Last { mut bytes, dropped, .. } = std::mem::replace(&mut self.end, Last::new(0));
        if dropped > 0 {
            self.append(format!("\n[truncated: {dropped} bytes left out]\n").as_bytes());
        }
        self.append(bytes.make_contiguous());
    }

    fn append(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() && self.failure.is_none() {
            self.failure = self.open().and_then(|file| file.write_all(bytes)).err();
        }
    }

    fn open(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                self.path.parent().map_or(Ok(()), make_private)?;
                File::options().create(true).append(true).mode(0o600).open(&self.path)?
            }
        };
        Ok(self.file.insert(file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_come_whole_and_an_overlong_one_keeps_its_end() {
        let folder = tempfile::tempdir().unwrap();
        let mut output = Output::new(folder.path().join("log"), true, &Redactor::default());
        assert_eq!(output.take(Source::Stdout, b"one\ntw").unwrap(), "one\n");
        assert_eq!(output.take(Source::Stderr, b"noise\n").unwrap(), "noise\n");
        assert_eq!(output.take(Source::Stdout, b"o\n").unwrap(), "two\n");
        output.take(Source::Stdout, &vec![b'x'; CAPTURE]);
        output.take(Source::Stdout, b"end");
        let line = output.unfinished_line(Source::Stdout).unwrap();
        assert!(line.starts_with("[truncated: 3 bytes left out] x") && line.ends_with("xend"));
    }

    #[test]
    fn silence_makes_no_log_and_a_log_that_cannot_be_written_breaks_the_job() {
        let folder = tempfile::tempdir().unwrap();
        let mut output = Output::new(folder.path().join("step/log"), false, &Redactor::default());
        output.close();
        assert!(!folder.path().join("step").exists());

        std::fs::write(folder.path().join("step"), "").unwrap();
        output.take(Source::Stdout, b"text");
        assert!(matches!(output.ended(Exit::Code(0)).exit, Exit::Broken(why) if why.contains("cannot write")));
    }
}
