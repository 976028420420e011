//! A machine that sleeps: libfaketime moves `runner`'s wall clock on by eight hours while its running time stands still.

use std::fs;
use std::process::{Child, Stdio};

use crate::support::{Ran, Sandbox, eventually};

fn launch_with_clock(sandbox: &Sandbox) -> Child {
    fs::write(sandbox.out.join("clock"), "+0").unwrap();
    let mut command = sandbox.command(which::which("faketime").expect("this test needs `faketime`"));
    // The file counts only where the variable that `faketime` sets is absent.
    command.args(["-m", "--exclude-monotonic", "-f", "+0", "env", "-u", "FAKETIME"]);
    command.env("FAKETIME_TIMESTAMP_FILE", sandbox.out.join("clock")).env("FAKETIME_NO_CACHE", "1");
    command.arg(assert_cmd::cargo::cargo_bin!("runner")).args(["launch", "test", "--yes", "--json"]);
    command.stdout(Stdio::piped()).stderr(fs::File::create(sandbox.out.join("progress")).unwrap()).spawn().unwrap()
}

fn sleep_eight_hours(sandbox: &Sandbox) {
    fs::write(sandbox.out.join("later"), "+8h").unwrap();
    fs::rename(sandbox.out.join("later"), sandbox.out.join("clock")).unwrap();
}

#[test]
#[ignore = "needs libfaketime; run .ci/agents"]
fn sleep_is_not_idleness_and_is_recorded() {
    let sandbox = Sandbox::new();
    sandbox.agent("touch $OUT/started; until [ -e $OUT/awake ]; do sleep 0.1; done; answer ok done").pipeline(
        "budget: {time: 2h}\nworkers: {it: {idle_timeout: 10m}}\nphases: [{id: work, worker: it, prompt: x}]",
    );
    let runner = launch_with_clock(&sandbox);
    eventually("the agent runs", || sandbox.out.join("started").exists());
    sleep_eight_hours(&sandbox);
    eventually("the gap is recorded", || sandbox.output("progress").contains("suspended"));
    fs::write(sandbox.out.join("awake"), "").unwrap();
    Ran::from(runner.wait_with_output().unwrap()).exits(0);
}

#[test]
#[ignore = "needs libfaketime; run .ci/agents"]
fn sleep_past_a_reset_ends_the_wait() {
    let sandbox = Sandbox::new();
    let limit = format!(r#"{{"fault":"limit","resets_at":{}}}"#, jiff::Timestamp::now().as_second() + 5 * 3600);
    sandbox.agent(&format!("if mkdir $OUT/first; then echo '{limit}'; else answer ok done; fi"));
    sandbox.pipeline("workers: {it: {}}\nphases: [{id: work, worker: it, prompt: x}]");
    let mut runner = launch_with_clock(&sandbox);
    eventually("it waits", || sandbox.runner(&["status"]).stdout.contains("usage limit"));
    sleep_eight_hours(&sandbox);
    eventually("the run ends", || runner.try_wait().unwrap().is_some());
    Ran::from(runner.wait_with_output().unwrap()).exits(0);
}
