//! Finding and signalling everything that a job started. On Linux that is every descendant, wherever it went. Other
//! systems have no subreaper, so there it is the job's process group.

pub use self::system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::ffi::CStr;
    use std::path::PathBuf;
    use std::time::Duration;
    use std::{fs, io};

    use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, kill_process, kill_process_group, waitid};

    /// This very program, even if its file has been replaced since it started.
    pub fn own_program() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// The same as a word for a shell, which is another process.
    pub fn own_program_for_shells() -> String {
        format!("/proc/{}/exe", std::process::id())
    }

    /// Makes this process the parent of every orphan below it, under a name of its own.
    pub fn adopt_orphans(name: &CStr) -> io::Result<()> {
        rustix::thread::set_name(name)?;
        Ok(rustix::process::set_child_subreaper(Some(getpid()))?)
    }

    pub fn any_left(_group: Pid) -> bool {
        waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
    }

    pub fn signal_all(group: Pid, signal: Signal) {
        let (grouped, others): (Vec<_>, Vec<_>) =
            descendants().into_iter().partition(|process| process.group == group.as_raw_nonzero().get());
        // A signal to a group also reaches a member that was forked since the search.
        if !grouped.is_empty() {
            _ = kill_process_group(group, signal);
        }
        others.iter().filter_map(|process| Pid::from_raw(process.id)).for_each(|id| _ = kill_process(id, signal));
    }

    /// Whether the process `ancestor` started this one, at any remove. Supervisors adopt orphans, so none slips out.
    pub fn descends_from(ancestor: u32) -> bool {
        let mut line = std::iter::successors(read(getpid().as_raw_nonzero().get()), |process| read(process.parent));
        line.any(|process| process.parent.cast_unsigned() == ancestor)
    }

    /// Whether a process has been stopped by a signal, as Ctrl-Z does.
    pub fn is_suspended(id: u32) -> bool {
        read(id.cast_signed()).is_some_and(|process| process.is_suspended)
    }

    /// What all processes below this one have used, with the children that they have waited for.
    pub fn processor_time_of_descendants() -> Duration {
        let ticks: u64 = descendants().iter().map(|process| process.ticks).sum();
        Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
    }

    struct Process {
        id: i32,
        ticks: u64,
        is_suspended: bool,
        parent: i32,
        group: i32,
    }

    fn descendants() -> Vec<Process> {
        let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
        let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
        for process in ids.filter_map(|entry| read(entry.file_name().to_str()?.parse().ok()?)) {
            children.entry(process.parent).or_default().push(process);
        }
        let mut found = children.remove(&getpid().as_raw_nonzero().get()).unwrap_or_default();
        let mut next = 0;
        while let Some(process) = found.get(next) {
            found.extend(children.remove(&process.id).unwrap_or_default());
            next += 1;
        }
        found
    }

    fn read(id: i32) -> Option<Process> {
        // The name, in parentheses, may hold any bytes. After it come the state, the parent and the group.
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let mut fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace();
        let is_suspended = fields.next()? == "T";
        let (parent, group) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        // Eight fields on come its user and system time, and those of its children.
        let ticks = fields.skip(8).take(4).filter_map(|time| time.parse::<u64>().ok()).sum();
        Some(Process { id, ticks, is_suspended, parent, group })
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::ffi::CStr;
    use std::io;
    use std::path::PathBuf;

    use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

    pub fn own_program() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub fn own_program_for_shells() -> String {
        let program = own_program().unwrap_or_default().display().to_string();
        shlex::try_quote(&program).unwrap_or_default().into_owned()
    }

    pub fn adopt_orphans(_name: &CStr) -> io::Result<()> {
        Ok(())
    }

    pub fn descends_from(ancestor: u32) -> bool {
        std::os::unix::process::parent_id() == ancestor
    }

    /// It is not known here, so checks are only started half a second apart.
    pub fn processor_time_of_descendants() -> std::time::Duration {
        std::time::Duration::ZERO
    }

    pub fn is_suspended(_id: u32) -> bool {
        false
    }

    pub fn any_left(group: Pid) -> bool {
        test_kill_process_group(group).is_ok()
    }

    pub fn signal_all(group: Pid, signal: Signal) {
        _ = kill_process_group(group, signal);
    }
}
