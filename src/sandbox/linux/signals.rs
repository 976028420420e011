//! Keeps `kill` to a step's own processes on kernels whose Landlock does not, and lets it reach the run's services on
//! all kernels.

use libc::c_long;
use rustix::process::getpid;

use super::seccomp::{Call, Reply, status_field};

pub const CALL: c_long = libc::SYS_kill;

/// A supervisor runs one step at a time and adopts its orphans, so the step's processes are its descendants.
pub fn answer(call: &Call, services: &[i32]) -> Reply {
    let (target, signal) = (call.arguments[0] as i32, call.arguments[1] as i32);
    let process = match target {
        _ if !call.shares_namespace("pid") => None,
        // This names every process.
        -1 => return Reply::Fail(libc::EPERM),
        0 => None,
        ..0 => member_of(target.saturating_neg()),
        _ => Some(target),
    };
    let parent_of = |id: &i32| status_field(*id, "PPid:");
    let ancestors: Vec<_> = std::iter::successors(process.as_ref().and_then(parent_of), parent_of).collect();
    if ancestors.iter().any(|ancestor| services.contains(ancestor)) {
        // SAFETY: the call takes only numbers.
        let is_sent = unsafe { libc::kill(target, signal) } == 0;
        return if is_sent { Reply::Succeed } else { Reply::Fail(libc::ESRCH) };
    }
    // The kernel reports a process that has gone.
    let is_own_or_gone = ancestors.is_empty() || ancestors.contains(&getpid().as_raw_nonzero().get());
    if is_own_or_gone || signal == 0 { Reply::Proceed } else { Reply::Fail(libc::EPERM) }
}

fn member_of(group: i32) -> Option<i32> {
    let processes = std::fs::read_dir("/proc").ok()?.flatten();
    let mut ids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.find(|id| status_field(*id, "NSpgid:") == Some(group))
}

#[cfg(test)]
mod tests {
    use super::super::seccomp::Listener;
    use super::*;

    #[test]
    #[ignore = "needs a kernel with seccomp notifications; run .ci/boundary"]
    fn a_step_signals_its_own_processes_and_no_other() {
        let script = "sleep 60 & kill $! && echo child; kill -CONT $PPID || echo refused; kill -0 $PPID && echo probe";
        let start = move || {
            let listener = Listener::install(&[CALL]).unwrap();
            (listener, duct::cmd!("sh", "-c", script).stdout_capture().stderr_null().start().unwrap())
        };
        let (listener, shell) = std::thread::spawn(start).join().unwrap();
        std::thread::spawn(move || super::super::answer_calls(&listener, &Default::default()));
        assert_eq!(shell.wait().unwrap().stdout, b"child\nrefused\nprobe\n");
    }
}
