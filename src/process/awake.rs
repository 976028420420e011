//! Lasting the night: keeping the machine awake where the system offers that, and outliving a terminal under `nohup`.

use std::io::PipeWriter;

/// The programs that hold off sleep for as long as the command after them runs.
const INHIBITORS: [&[&str]; 2] = [
    &["systemd-inhibit", "--what=idle:sleep", "--who=runner", "--why=A pipeline is running", "--no-ask-password"],
    &["caffeinate", "-i"],
];

/// Holds off sleep until it is dropped. The inhibitor reads a pipe of ours, so it also ends when we are killed.
pub struct Awake(#[expect(dead_code, reason = "closing the pipe is what ends the inhibitor")] PipeWriter);

/// A system that has no inhibitor, or refuses one, simply sleeps as it would: deadlines do not count that time.
pub fn stay_awake() -> Option<Awake> {
    let (program, arguments) = INHIBITORS.iter().find_map(|argv| Some((which::which(argv[0]).ok()?, &argv[1..])))?;
    let (reader, writer) = std::io::pipe().ok()?;
    let inhibitor = duct::cmd(program, arguments.iter().chain(&["cat"]));
    inhibitor.stdin_file(reader).stdout_null().stderr_null().start().ok()?;
    Some(Awake(writer))
}

/// Whether this process was started with SIGHUP ignored, as `nohup` does.
pub fn ignores_hangups() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action given the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
