//! A seccomp filter that pauses chosen system calls until the supervisor has answered them.
//!
//! A program could change a call's arguments after they were judged, so this guards against mistakes, not attacks.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd as _, FromRawFd as _, OwnedFd};
use std::os::unix::ffi::OsStringExt as _;
use std::os::unix::fs::FileExt as _;
use std::path::PathBuf;
use std::sync::Arc;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

/// The kernel's name for this processor's calling convention. Calls in any other one are let through.
const ARCHITECTURE: Option<u32> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(0xC000_003E),
    b"aarch64" => Some(0xC000_00B7),
    _ => None,
};

pub struct Listener(Arc<OwnedFd>);

/// A system call whose thread is waiting for [`Call::reply`].
pub struct Call {
    pub number: c_long,
    pub arguments: [u64; 6],
    thread: u32,
    id: u64,
    listener: Arc<OwnedFd>,
}

pub enum Reply {
    /// The kernel carries the call out as it was made.
    Proceed,
    /// The supervisor has carried it out.
    Succeed,
    /// It fails with this error number.
    Fail(i32),
}

/// Whether a filter can be installed here, and the supervisor may use the sockets of the process that it holds.
pub fn can_reach_sockets() -> bool {
    let probe = || {
        let listener = Listener::install(&[libc::SYS_bind])?;
        let process = pidfd_open(getpid(), PidfdFlags::empty())?;
        io::Result::Ok(pidfd_getfd(process, listener.0.as_raw_fd(), PidfdGetfdFlags::empty())?)
    };
    // From level 2 on, Yama keeps even a parent out of its children.
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    !matches!(yama.trim(), "2" | "3") && std::thread::spawn(probe).join().is_ok_and(|result| result.is_ok())
}

impl Listener {
    /// Has these calls paused for this thread, and for all that it starts.
    pub fn install(calls: &[c_long]) -> io::Result<Self> {
        let architecture = ARCHITECTURE.filter(|_| !calls.is_empty()).ok_or(io::ErrorKind::Unsupported)?;
        let mut filter = program(architecture, calls);
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the program and its instructions outlive the call.
        let listener =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Self(Arc::new(unsafe { OwnedFd::from_raw_fd(listener as i32) })))
    }

    /// Waits for a call. There is none once every process under the filter has ended.
    pub fn next_call(&self) -> Option<Call> {
        loop {
            let mut watched = [PollFd::new(&self.0, PollFlags::IN)];
            match poll(&mut watched, None) {
                Err(Errno::INTR) => continue,
                Ok(_) if watched[0].revents().contains(PollFlags::IN) => {}
                _ => return None,
            }
            // SAFETY: the structure holds only numbers, and the kernel wants it zeroed.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request fills in exactly that structure. It fails if the caller was interrupted meanwhile.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) } == 0 {
                let (number, arguments) = (notice.data.nr.into(), notice.data.args);
                return Some(Call { number, arguments, thread: notice.pid, id: notice.id, listener: self.0.clone() });
            }
        }
    }
}

/// Compares the call with each of `calls`. The last two instructions let it through and pause it.
fn program(architecture: u32, calls: &[c_long]) -> Vec<sock_filter> {
    let instruction =
        |code: u32, k, jt: usize, jf: usize| sock_filter { code: code as u16, jt: jt as u8, jf: jf as u8, k };
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let compare = |value, if_equal, otherwise| instruction(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, otherwise);
    let finish = |action| instruction(BPF_RET | BPF_K, action, 0, 0);

    let mut program = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        compare(architecture, 0, calls.len() + 1),
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
    ];
    program.extend(calls.iter().enumerate().map(|(index, call)| compare(*call as u32, calls.len() - index, 0)));
    program.extend([finish(libc::SECCOMP_RET_ALLOW), finish(libc::SECCOMP_RET_USER_NOTIF)]);
    program
}

impl Call {
    pub fn reply(self, reply: Reply) {
        let (error, flags) = match reply {
            Reply::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Succeed => (0, 0),
            Reply::Fail(number) => (-number, 0),
        };
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: this request reads exactly that structure. It fails only if the caller has died.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
    }

    /// A file of `/proc` that describes the calling thread.
    pub fn proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    /// Up to `length` bytes of the caller's memory.
    pub fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let count = File::open(self.proc("mem"))?.read_at(&mut bytes, address)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    pub fn read_path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = self.read(address, libc::PATH_MAX as usize)?;
        bytes.truncate(bytes.iter().position(|byte| *byte == 0).ok_or(io::ErrorKind::InvalidFilename)?);
        Ok(OsString::from_vec(bytes).into())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        File::options().write(true).open(self.proc("mem"))?.write_all_at(bytes, address)
    }

    /// A copy of one of the caller's file descriptors.
    pub fn descriptor(&self, number: u64) -> io::Result<OwnedFd> {
        let process = status_field(self.thread.cast_signed(), "Tgid:").and_then(Pid::from_raw);
        let process = pidfd_open(process.ok_or(io::ErrorKind::NotFound)?, PidfdFlags::empty())?;
        Ok(pidfd_getfd(process, number as i32, PidfdGetfdFlags::empty())?)
    }

    /// Whether the caller is in the supervisor's namespace of this kind. A sandbox of its own may have made another.
    pub fn shares_namespace(&self, kind: &str) -> bool {
        fs::read_link(self.proc(&format!("ns/{kind}"))).ok() == fs::read_link(format!("/proc/self/ns/{kind}")).ok()
    }
}

/// The first number after `label` in what the kernel says of a process or thread.
pub fn status_field(id: i32, label: &str) -> Option<i32> {
    let status = fs::read(format!("/proc/{id}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}
