//! Lets a runner wait until nothing of a killed one is alive.
//!
//! A runner locks two files. One it keeps to itself. The other it shares with its supervisors, so that lock lasts until
//! the last of them has swept and gone. No process id is recorded, so none can be mistaken for a later process.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Well over the longest that a supervisor takes to sweep.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Presence {
    path: PathBuf,
    _own: File,
    pub shared: File,
}

impl Presence {
    pub fn announce(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // Nobody may see the files before they are locked.
        let _turn = locked(File::open(folder)?)?;
        let path = folder.join(format!("{:016x}.runner", fastrand::u64(..)));
        let shared = locked(File::create(path.with_extension("supervisors"))?)?;
        Ok(Self { _own: locked(File::create(&path)?)?, shared, path })
    }

    /// Says that every supervisor has gone.
    pub fn withdraw(&self) {
        forget(&self.path);
    }
}

/// Waits until the supervisors of every runner that announced itself in `folder` and then died have swept.
pub fn await_sweeps(folder: &Path) -> io::Result<()> {
    let Ok(turn) = File::open(folder) else { return Ok(()) };
    turn.lock()?;
    let mut dead: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    dead.retain(|path| path.extension().is_some_and(|end| end == "runner") && !is_locked(path));
    turn.unlock()?;

    let started = Instant::now();
    for path in dead {
        while is_locked(&path.with_extension("supervisors")) {
            if started.elapsed() > PATIENCE {
                return Err(io::Error::other("processes of a runner that was killed are still alive"));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        forget(&path);
    }
    Ok(())
}

fn locked(file: File) -> io::Result<File> {
    file.lock().map(|()| file)
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

fn forget(path: &Path) {
    _ = fs::remove_file(path.with_extension("supervisors"));
    _ = fs::remove_file(path);
}
