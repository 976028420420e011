//! Read-only mounts for protected places, in a mount namespace of the process's own.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt as _;
use std::path::Path;
use std::{env, fs, io};

use rustix::mount::{MountPropagationFlags, mount_bind_recursive, mount_change};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use crate::sandbox::Writable;

/// Makes the protected places read-only for this process, which must have only one thread.
pub fn protect(writable: &Writable) -> io::Result<()> {
    let folder = env::current_dir()?;
    enter_namespace()?;
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    let protected: Vec<_> = writable.nested_protected().collect();
    let reopened = writable.open.iter().filter(|open| protected.iter().any(|place| open.starts_with(place)));
    let mut places: Vec<_> = protected.iter().copied().chain(reopened).collect();
    // A new mount starts as read-only as the one that it is made from, so all are made before any is changed.
    places.sort();
    places.dedup();
    for place in places {
        mount_bind_recursive(place, place)?;
    }
    protected.into_iter().try_for_each(|place| make_read_only(place))?;
    // The current folder still lies on the mount that was there before.
    env::set_current_dir(folder)
}

fn enter_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: neither flag separates this thread's file descriptors from those of another.
    if unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.is_ok() {
        return Ok(());
    }
    // Ubuntu lets anyone make a user namespace but do nothing in it, and there is no way back out of one.
    let restricted = fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    if restricted.is_ok_and(|value| value.starts_with(b"1")) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    // SAFETY: as above.
    unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Unlike a remount, this leaves the mount's other flags as they are, which a user namespace demands.
fn make_read_only(mount: &Path) -> io::Result<()> {
    let path = CString::new(mount.as_os_str().as_bytes())?;
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path and the structure outlive the call, and the size is that of the structure.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            0,
            &raw const change,
            size_of_val(&change),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
