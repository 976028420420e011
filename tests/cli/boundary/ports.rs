//! Checks that listen on one fixed port do not meet.

use std::io::Write as _;
use std::net::TcpListener;

use super::*;

/// Serves its own name on the port, waits until the other check does too, and then asks that port and the database.
const SERVE: &str = r#"
import os, socket, sys, threading, time
host, port, database = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
name, out = os.environ["RUNNER_STEP"][-1], os.environ["OUT"]
server = socket.create_server((host, port))
assert server.getsockname()[1] == port
threading.Thread(target=lambda: server.accept()[0].sendall(name.encode()), daemon=True).start()
open(f"{out}/{name}", "w").close()
while not all(os.path.exists(f"{out}/{other}") for other in "ab"):
    time.sleep(0.01)
client = socket.create_connection(("localhost", port))
assert client.getpeername()[1] == port and client.recv(9) == name.encode()
assert socket.create_connection(("127.0.0.1", database), timeout=60).recv(9) == b"rows"
"#;

#[test]
#[ignore = "needs seccomp notifications and Python; run .ci/boundary"]
fn each_check_reaches_its_own_server_and_the_users_database() {
    let sandbox = Sandbox::new();
    sandbox.link("python3");
    // The user's own development server has the port too.
    let [users_server, database] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = format!("{} {}", users_server.local_addr().unwrap().port(), database.local_addr().unwrap().port());
    std::thread::spawn(move || database.incoming().for_each(|client| client.unwrap().write_all(b"rows").unwrap()));
    sandbox.write("serve.py", SERVE).commit("Add a server").pipeline(&format!(
        "phases:
  - id: both
    timeout: 2m
    parallel:
      - {{id: a, check: python3 serve.py 0.0.0.0 {ports}}}
      - {{id: b, check: python3 serve.py 127.0.0.1 {ports}}}"
    ));
    assert_eq!(sandbox.launch(&[]).exits(0).json()["verified"], true);
}

#[test]
#[ignore = "needs seccomp notifications and Python; run .ci/boundary"]
fn a_check_that_has_talked_to_the_users_server_cannot_take_its_port() {
    let sandbox = Sandbox::new();
    sandbox.link("python3");
    let users_server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("('127.0.0.1', {})", users_server.local_addr().unwrap().port());
    sandbox.write(
        "poll.py",
        format!("import socket\nsocket.create_connection({address})\nsocket.create_server({address})\n"),
    );
    sandbox.commit("Add a test").pipeline("phases: [{id: test, check: python3 poll.py}]");
    sandbox.launch(&[]).exits(1).says("Address already in use");
}
