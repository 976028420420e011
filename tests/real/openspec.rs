//! The autopilot example with the real OpenSpec, and with Node's test runner writing JUnit and coverage.

use std::path::Path;

use crate::support::{Ran, Sandbox};

fn passes(scenario: &str) {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let installed = top.join("target/tools/openspec/node_modules/.bin");
    assert!(installed.join("openspec").exists(), "OpenSpec is not installed: run .ci/openspec");
    let others = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([installed].into_iter().chain(std::env::split_paths(&others))).unwrap();
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    command.env("PATH", path).arg("test").arg(top.join("examples/autopilot").join(scenario));
    Ran::from(command.output().unwrap()).exits(0).says("1 passed, 0 failed");
}

#[test]
#[ignore = "needs OpenSpec and Node; run .ci/openspec"]
fn a_request_is_delivered_and_archived() {
    passes("delivery.yaml");
}

#[test]
#[ignore = "needs OpenSpec and Node; run .ci/openspec"]
fn a_run_that_is_killed_in_phase_5_is_resumed_and_archived() {
    passes("killed.yaml");
}

#[test]
#[ignore = "needs Node; run .ci/openspec"]
fn the_demo_plays() {
    passes("demo.yaml");
}
