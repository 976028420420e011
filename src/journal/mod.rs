//! A run's append-only journal: one JSON record a line.
//!
//! Records are gathered and then written and synced together, so steps that end at the same moment share one sync.
//! A last line without its line end was cut by a crash and never acknowledged, so it is dropped. Any other line that
//! cannot be read is damage, and is reported.

mod audit;
mod change;
mod event;
mod intervention;
mod migrate;
mod next;
mod rebase;
mod result;
mod state;

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead as _, BufReader, Seek as _, SeekFrom, Write as _};
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};

pub use self::audit::*;
pub use self::change::*;
pub use self::event::*;
pub use self::intervention::*;
pub use self::next::*;
pub use self::rebase::*;
pub use self::result::*;
pub use self::state::*;

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot use the journal {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("the journal {} is damaged at line {line}: {why}", path.display())]
    Damaged { path: PathBuf, line: u64, why: String },
    #[error("the journal {} has format {format}, which only a newer runner reads", path.display())]
    Newer { path: PathBuf, format: u64 },
}

/// Reads a journal, also while it grows.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    /// The end of the last whole record.
    offset: u64,
    line: u64,
}

impl Reader {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), offset: 0, line: 0 }
    }

    /// Hands over every whole record that was added since the last call.
    pub fn catch_up(&mut self, mut each: impl FnMut(Record)) -> Result<(), JournalError> {
        let failed = |source| JournalError::Io { path: self.path.clone(), source };
        let mut file = BufReader::new(File::open(&self.path).map_err(failed)?);
        file.seek(SeekFrom::Start(self.offset)).map_err(failed)?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line).map_err(failed)? > 0 && line.ends_with(b"\n") {
            self.line += 1;
            each(self.parse(&line)?);
            self.offset += line.len() as u64;
            line.clear();
        }
        if self.line == 0 { Err(self.damaged("it has no first record")) } else { Ok(()) }
    }

    fn parse(&self, line: &[u8]) -> Result<Record, JournalError> {
        if self.line == 1 {
            let header: serde_json::Value = serde_json::from_slice(line).map_err(|error| self.damaged(error))?;
            let format = header["format"].as_u64().ok_or_else(|| self.damaged("it names no format"))?;
            if format > u64::from(FORMAT) {
                return Err(JournalError::Newer { path: self.path.clone(), format });
            }
        }
        serde_json::from_slice(line).map_err(|error| self.damaged(error))
    }

    fn damaged(&self, why: impl ToString) -> JournalError {
        JournalError::Damaged { path: self.path.clone(), line: self.line.max(1), why: why.to_string() }
    }
}

/// The state that the journal at `path` describes.
pub fn read(path: &Path) -> Result<RunState, JournalError> {
    let mut state = RunState::default();
    Reader::new(path).catch_up(|record| state.apply(record))?;
    Ok(state)
}

/// Appends to a journal. Only the ledger has one.
#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    file: File,
    pending: Vec<u8>,
}

impl Writer {
    /// Starts a journal with its first record.
    pub fn create(path: &Path, first: &Record) -> Result<(), JournalError> {
        let failed = |source| JournalError::Io { path: path.to_owned(), source };
        let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(path).map_err(failed)?;
        let mut writer = Self { path: path.to_owned(), file, pending: Vec::new() };
        writer.push(first);
        writer.sync()?;
        path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()).map_err(failed)
    }

    /// Reads a journal and opens it for more, without any record that was cut short.
    pub fn open(path: &Path) -> Result<(Self, RunState), JournalError> {
        let failed = |source| JournalError::Io { path: path.to_owned(), source };
        let (mut reader, mut state) = (Reader::new(path), RunState::default());
        reader.catch_up(|record| state.apply(record))?;
        let file = OpenOptions::new().append(true).open(path).map_err(failed)?;
        file.set_len(reader.offset).map_err(failed)?;
        Ok((Self { path: path.to_owned(), file, pending: Vec::new() }, state))
    }

    /// Adds a record to the next [`Writer::sync`].
    pub fn push(&mut self, record: &Record) {
        serde_json::to_writer(&mut self.pending, record).expect("records have text keys and paths");
        self.pending.push(b'\n');
    }

    /// Puts every record so far on disk.
    pub fn sync(&mut self) -> Result<(), JournalError> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let pending = std::mem::take(&mut self.pending);
        let written = self.file.write_all(&pending).and_then(|()| self.file.sync_data());
        written.map_err(|source| JournalError::Io { path: self.path.clone(), source })
    }
}
