//! Refuses to change the mode, owner, times or length of a file that may not be written. Landlock does not govern the
//! first three, nor the length before Linux 6.2.

use std::path::{Path, PathBuf};

use libc::c_long;

use super::seccomp::Call;
use crate::sandbox::Writable;

/// How a system call names its file.
#[derive(Clone, Copy)]
enum Form {
    /// The first argument is a path. `follows` says whether a link at its end is followed.
    Path { follows: bool },
    /// The first two are a folder's descriptor and a path. `flags` is the position of its flags, if it has any.
    At { flags: Option<usize> },
    /// The first is the descriptor of the file, which may be open only for reading.
    Open,
}

/// The same number on every processor, which `libc` does not name for all of them.
const FCHMODAT2: c_long = 452;

const CALLS: &[(c_long, Form)] = &[
    (libc::SYS_fchmodat, Form::At { flags: None }),
    (FCHMODAT2, Form::At { flags: Some(3) }),
    (libc::SYS_fchownat, Form::At { flags: Some(4) }),
    (libc::SYS_utimensat, Form::At { flags: Some(3) }),
    (libc::SYS_fchmod, Form::Open),
    (libc::SYS_fchown, Form::Open),
    (libc::SYS_truncate, Form::Path { follows: true }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Form::Path { follows: true }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Form::Path { follows: true }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Form::Path { follows: false }),
];

pub fn calls() -> impl Iterator<Item = c_long> {
    CALLS.iter().map(|(number, _)| *number)
}

/// A file that cannot be found is left to the kernel, which reports that.
pub fn allows(call: &Call, writable: &Writable) -> bool {
    target(call).is_none_or(|file| writable.allows(&file))
}

fn target(call: &Call) -> Option<PathBuf> {
    let (_, form) = CALLS.iter().find(|(number, _)| *number == call.number)?;
    let (folder, address, follows) = match *form {
        Form::Open => (call.arguments[0] as i32, 0, true),
        Form::Path { follows } => (libc::AT_FDCWD, call.arguments[0], follows),
        Form::At { flags } => {
            let flags = flags.map_or(0, |position| call.arguments[position] as i32);
            (call.arguments[0] as i32, call.arguments[1], flags & libc::AT_SYMLINK_NOFOLLOW == 0)
        }
    };
    // Without a path, the call is about a file that is already open.
    if address == 0 {
        return call.proc(&format!("fd/{folder}")).canonicalize().ok();
    }
    let named = call.read_path(address).ok()?;
    let start = if folder == libc::AT_FDCWD { call.proc("cwd") } else { call.proc(&format!("fd/{folder}")) };
    let path = match named.strip_prefix("/proc/self") {
        Ok(own) => call.proc("").join(own),
        Err(_) => start.join(named),
    };
    if follows || !path.is_symlink() { path.canonicalize().ok() } else { link_itself(&path) }
}

fn link_itself(link: &Path) -> Option<PathBuf> {
    Some(link.parent()?.canonicalize().ok()?.join(link.file_name()?))
}
