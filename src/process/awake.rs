//! Keeps the machine from going to sleep during a run, where the system offers that.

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
