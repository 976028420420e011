//! Who is still alive, told by locks: the supervisors of a killed runner, and those that keep a service.
//!
//! A runner locks two files. One it keeps to itself. The other it shares with its supervisors, so that lock lasts until
//! the last of them has swept and gone. The kernel ends a lock with its holder, so a later
//! process with the same id is never mistaken for it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::private::make_private;

/// Well over the longest that a supervisor takes to sweep.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Presence {
    path: PathBuf,
    _own: File,
    pub shared: File,
}

impl Presence {
    pub fn announce(folder: &Path) -> io::Result<Self> {
        make_private(folder)?;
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

/// Says that this supervisor keeps a service, for as long as the file is open.
pub fn mark_service(markers: &Path) -> io::Result<File> {
    fs::create_dir_all(markers)?;
    locked(File::create(markers.join(std::process::id().to_string()))?)
}

/// The ids of the supervisors that left a marker and still keep a service. SIGTERM to one stops its service.
pub fn services(markers: &Path) -> Vec<String> {
    let live = fs::read_dir(markers).into_iter().flatten().flatten().filter(|marker| is_locked(&marker.path()));
    live.map(|marker| marker.file_name().to_string_lossy().into_owned()).collect()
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
