//! The `req` example, with its service really deployed on loopback and really called.

use std::net::TcpStream;
use std::path::Path;

use crate::support::{Ran, Sandbox, eventually};

#[test]
#[ignore = "needs python3 and ps; run .ci/req"]
fn the_example_reaches_verified_staging_and_its_service_is_stopped_afterwards() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", &sandbox.out).args(["demo", "req", "--json"]);
    // The demo's own expectations hold it to two stops, and call the service after the run has ended.
    let ran = Ran::from(command.output().unwrap()).exits(0);

    let project = ran.field("project");
    let port = std::fs::read_to_string(Path::new(&project).join("../state/notes-staging/port")).unwrap();
    eventually("the service has stopped", || TcpStream::connect(format!("127.0.0.1:{port}")).is_err());

    // Every command of the checkpoint that needs no service passes again, as written, on the delivered branch.
    sandbox.git(&["-C", &project, "checkout", "--quiet", &ran.field("branch")]);
    let checkpoint = std::fs::read(Path::new(&project).join(".ai-proj/req-12.state.json")).unwrap();
    let checkpoint: serde_json::Value = serde_json::from_slice(&checkpoint).unwrap();
    let evidence = checkpoint["evidence"].as_array().unwrap();
    assert_eq!(evidence.iter().filter(|entry| entry["command"].to_string().contains("smoke.py")).count(), 4);
    for entry in evidence.iter().filter(|entry| entry["stage"] != "staging") {
        let mut again = sandbox.command(sandbox.bin.join("sh"));
        again.current_dir(&project).env("PATH", std::env::var_os("PATH").unwrap());
        Ran::from(again.args(["-ec", entry["command"].as_str().unwrap()]).output().unwrap()).exits(0);
    }
}
