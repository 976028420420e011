//! A machine that sleeps: libfaketime moves `runner`'s wall clock on by eight hours while its running time stands still.

use std::fs;
use std::process::Stdio;

use super::Running;
use crate::support::{Sandbox, eventually};

fn launch_with_clock(sandbox: &Sandbox) -> Running {
    // Started through `faketime`, the runner would be a grandchild, which a failing test could not kill.
    let library = duct::cmd!("faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD").read();
    fs::write(sandbox.out.join("clock"), "+0").unwrap();
    let mut command = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    command.env("LD_PRELOAD", library.expect("this test needs `faketime`")).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    command.env("FAKETIME_TIMESTAMP_FILE", sandbox.out.join("clock")).env("FAKETIME_NO_CACHE", "1");
    command.args(["launch", "test", "--yes"]).stdout(Stdio::null());
    Running(command.stderr(fs::File::create(sandbox.out.join("progress")).unwrap()).spawn().unwrap())
}

fn succeeds(mut runner: Running, sandbox: &Sandbox) {
    eventually("the run ends", || runner.0.try_wait().unwrap().is_some());
    assert!(runner.0.wait().unwrap().success(), "{}", sandbox.output("progress"));
}

fn sleep_eight_hours(sandbox: &Sandbox) {
    fs::write(sandbox.out.join("later"), "+8h").unwrap();
    fs::rename(sandbox.out.join("later"), sandbox.out.join("clock")).unwrap();
}

#[test]
#[ignore = "needs libfaketime; run .ci/agents"]
fn sleep_is_not_idleness_and_is_recorded() {
    let sandbox = Sandbox::new();
    sandbox.agent("touch $OUT/started; while [ ! -e $OUT/awake ] && sleep 0.1; do :; done; answer ok done").pipeline(
        "budget: {time: 2h}\nworkers: {it: {idle_timeout: 10m}}\nphases: [{id: work, worker: it, prompt: x}]",
    );
    let runner = launch_with_clock(&sandbox);
    eventually("the agent runs", || sandbox.out.join("started").exists());
    sleep_eight_hours(&sandbox);
    eventually("the gap is recorded", || sandbox.output("progress").contains("suspended"));
    fs::write(sandbox.out.join("awake"), "").unwrap();
    succeeds(runner, &sandbox);
}

#[test]
#[ignore = "needs libfaketime; run .ci/agents"]
fn sleep_past_a_reset_ends_the_wait() {
    let sandbox = Sandbox::new();
    let limit = format!(r#"{{"fault":"limit","resets_at":{}}}"#, jiff::Timestamp::now().as_second() + 5 * 3600);
    sandbox.agent(&format!("if mkdir $OUT/first; then echo '{limit}'; else answer ok done; fi"));
    sandbox.pipeline("workers: {it: {}}\nphases: [{id: work, worker: it, prompt: x}]");
    let runner = launch_with_clock(&sandbox);
    eventually("it waits", || sandbox.runner(&["status"]).stdout.contains("usage limit"));
    sleep_eight_hours(&sandbox);
    succeeds(runner, &sandbox);
}
