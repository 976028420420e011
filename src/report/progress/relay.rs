//! Passes news of running jobs from a run's owner to whoever watches it. The journal leaves such news out, so it goes
//! through a file of its own, which nobody syncs and each owner starts anew.

use std::fs::File;
use std::io::{BufRead as _, BufReader, Seek as _, Write as _};
use std::os::unix::fs::OpenOptionsExt as _;

use jiff::Timestamp;

use crate::ids::StepPath;
use crate::job;
use crate::store::RunFolder;

const FILE: &str = "news.jsonl";

pub struct Sender(File);

impl Sender {
    pub fn open(run: &RunFolder) -> Option<Self> {
        File::options().write(true).create(true).truncate(true).mode(0o600).open(run.path.join(FILE)).ok().map(Self)
    }

    pub fn send(&self, path: &StepPath, news: &job::Progress) {
        let _ = (&self.0).write_all(format!("{}\n", serde_json::json!((Timestamp::now(), path, news))).as_bytes());
    }
}

/// Hands over the news after `offset`, and gives the offset to go on from.
pub fn receive(run: &RunFolder, mut offset: u64, mut each: impl FnMut(Timestamp, StepPath, job::Progress)) -> u64 {
    let Ok(file) = File::open(run.path.join(FILE)) else { return 0 };
    if file.metadata().is_ok_and(|about| about.len() < offset) {
        offset = 0;
    }
    let (mut file, mut line) = (BufReader::new(file), Vec::new());
    if file.seek(std::io::SeekFrom::Start(offset)).is_ok() {
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            if let Ok((at, path, news)) = serde_json::from_slice(&line) {
                each(at, path, news);
            }
            offset += std::mem::take(&mut line).len() as u64;
        }
    }
    offset
}
