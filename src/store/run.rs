//! One run's folder: its files, the lock that makes one process its owner, and the inbox through which others reach it.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead as _, BufReader};
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::write_private;
use crate::ids::{RunId, StepPath};
use crate::journal::{Decision, Intervention, StepResult};
use crate::private::make_private;

/// In bytes.
const LONGEST_JOURNALLED_OUTPUT: usize = 2 << 10;

#[derive(Debug, Clone)]
pub struct RunFolder {
    pub id: RunId,
    pub path: PathBuf,
}

/// Holds a lock until it is dropped. The kernel lets go when the process dies, so nobody ever unlocks by hand.
#[derive(Debug)]
pub struct FileLock(#[expect(dead_code, reason = "closing the file is what releases the lock")] File);

impl FileLock {
    /// Takes the lock at `path`, unless another process has it.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        path.parent().map_or(Ok(()), make_private)?;
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        // Whoever only looks whether the lock is taken holds it for an instant.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }
}

/// What another process can ask of a run's owner.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Decide { path: StepPath, decision: Decision },
    Intervene(Intervention),
    Cancel,
}

impl RunFolder {
    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// The frozen plan with this fingerprint. A run has several once it was planned again.
    pub fn plan(&self, fingerprint: &str) -> PathBuf {
        self.path.join(format!("plan-{}.json", fingerprint.get(..12).unwrap_or(fingerprint)))
    }

    /// The files of all the plans that the run has had.
    pub fn plans(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(&self.path).into_iter().flatten().flatten();
        files.filter(|file| file.file_name().to_string_lossy().starts_with("plan-")).map(|file| file.path()).collect()
    }

    /// Moves a long `stdout` out of a result and into a file, so that only a template that reads it pays for it. If the
    /// file cannot be written, the result keeps its text.
    pub fn set_long_output_aside(&self, result: &mut StepResult) {
        if result.stdout.len() > LONGEST_JOURNALLED_OUTPUT {
            let file = self.path.join("stdout").join(&crate::digest::of_bytes(&result.stdout)[..24]);
            if file.exists() || write_private(&file, result.stdout.as_bytes()).is_ok() {
                (result.stdout, result.stdout_file) = (String::new(), Some(file));
            }
        }
    }

    pub fn report(&self) -> PathBuf {
        self.path.join("report.md")
    }

    /// When the run was launched, by its first record or, if that is damaged, by its journal's age.
    pub fn launched(&self) -> Option<Timestamp> {
        #[derive(Deserialize)]
        struct First {
            at: Timestamp,
        }
        let journal = File::open(self.journal()).ok()?;
        let line = BufReader::new(&journal).lines().next().and_then(Result::ok).unwrap_or_default();
        let first = serde_json::from_str::<First>(&line).ok().map(|first| first.at);
        first.or_else(|| journal.metadata().ok()?.modified().ok()?.try_into().ok())
    }

    /// Becomes the run's owner, unless it has one.
    pub fn try_lock(&self) -> io::Result<Option<FileLock>> {
        let ownership = FileLock::take(&self.path.join("lock"))?;
        if ownership.is_some() {
            fs::write(self.path.join("lock"), std::process::id().to_string())?;
        }
        Ok(ownership)
    }

    /// The id of the process that owns the run, if one does.
    pub fn owner(&self) -> Option<u32> {
        fs::read_to_string(self.path.join("lock")).ok().filter(|_| self.is_live())?.parse().ok()
    }

    pub fn is_live(&self) -> bool {
        File::open(self.path.join("lock"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Leaves a message for the owner, now or later, and gives the file that vanishes once it has been taken.
    pub fn send(&self, message: &Message) -> io::Result<PathBuf> {
        let name = format!("{:020}-{}.json", Timestamp::now().as_nanosecond(), std::process::id());
        let path = self.path.join("inbox").join(name);
        write_private(&path, &serde_json::to_vec(message)?)?;
        Ok(path)
    }

    /// The messages that wait, oldest first. The owner removes each file once it has journalled the message.
    pub fn inbox(&self) -> Vec<(PathBuf, Message)> {
        let files = fs::read_dir(self.path.join("inbox")).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "json")).collect();
        files.sort();
        files
            .into_iter()
            .filter_map(|path| Some((path.clone(), serde_json::from_slice(&fs::read(path).ok()?).ok()?)))
            .collect()
    }
}
