//! The safety rules of `runner ui`, through plain HTTP. `tests/real/browser` uses its pages as a person does.

use std::fs;

use regex::Regex;
use serde_json::json;

use crate::support::ui::Ui;
use crate::support::{Sandbox, eventually};

const HOSTILE: &str = "<script>alert(1)</script>";

/// A run that has made a change and waits at a gate, and its id.
fn parked() -> (Sandbox, String) {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("DEPLOY_KEY".to_owned(), "a-very-secret-value".to_owned()));
    sandbox.write("old.txt", "key a-very-secret-value\n").commit("Add a file").pipeline(&format!(
        r#"secrets: [DEPLOY_KEY]
phases:
  - {{id: edit, secrets: [DEPLOY_KEY], run: 'echo "{HOSTILE} $DEPLOY_KEY"; echo "{HOSTILE}" >> old.txt'}}
  - {{id: ship, name: "{HOSTILE}", gate: hard, reason: "{HOSTILE}"}}
  - {{id: after, run: 'sleep 1; touch "$OUT/after"'}}"#
    ));
    let run = sandbox.launch(&[]).exits(3).field("run");
    (sandbox, run)
}

fn version_of_answer(ui: &Ui, run: &str) -> String {
    let page = ui.get(&format!("/run?run={run}")).body;
    Regex::new(r#"id="answer-[^>]*data-seen="(\w+)""#).unwrap().captures(&page).unwrap()[1].to_owned()
}

#[test]
fn only_the_printed_address_is_answered() {
    let sandbox = Sandbox::new();
    let ui = Ui::start(&sandbox);
    assert!(ui.host.starts_with("127.0.0.1:") && ui.token.len() == 32);
    assert_ne!(Ui::start(&sandbox).token, ui.token);
    let status = |target: &str, headers: &str| ui.send(&format!("GET {target} HTTP/1.1\r\n{headers}"), "").status;
    let (own, page) = (format!("Host: {}\r\n", ui.host), ui.signed("/"));
    assert_eq!(status(&page, &own), 200);
    assert_eq!(status(&page, &format!("{own}Origin: http://{}\r\n", ui.host)), 200);
    for target in ["/", "/ui.css", "/?token=", "/?token=00000000000000000000000000000000"] {
        assert_eq!(status(target, &own), 403, "{target}");
    }
    assert_eq!(status(&page, &own.replace("127.0.0.1", "rebound.invalid")), 403);
    for origin in ["http://other.invalid", "http://127.0.0.1:1", "null"] {
        assert_eq!(status(&page, &format!("{own}Origin: {origin}\r\n")), 403, "{origin}");
    }
}

#[test]
fn text_stays_text_and_secrets_are_masked_on_every_page() {
    let (sandbox, run) = parked();
    let ui = Ui::start(&sandbox);
    for page in ["/run?", "/review?", "/step?step=edit&", "/report?"] {
        let response = ui.get(&format!("{page}run={run}"));
        assert_eq!(response.status, 200, "{page}: {}", response.body);
        assert!(response.body.contains("&lt;script&gt;") && !response.body.contains(HOSTILE), "{page}");
        assert!(!response.body.contains("a-very-secret-value"), "{page}");
        assert!(response.head.contains("content-security-policy: default-src 'none'"), "{}", response.head);
    }
    let log = ui.get(&format!("/log?run={run}&step=edit&attempt=1"));
    assert!(log.head.contains("text/plain") && log.head.contains("nosniff"), "{}", log.head);
    assert!(log.body.contains(HOSTILE) && !log.body.contains("a-very-secret-value"), "{}", log.body);
    for page in ["/", "/new", "/new?pipeline=flock"] {
        assert_eq!(ui.get(page).status, 200, "{page}");
    }
}

#[test]
fn nothing_outside_the_run_is_served_and_a_large_request_is_refused() {
    let (sandbox, run) = parked();
    let ui = Ui::start(&sandbox);
    let outside = ["/../../etc/passwd", "/run?run=..", "/new?pipeline=../.runner/test.yaml"].map(str::to_owned);
    for page in outside.into_iter().chain([format!("/log?run={run}&step=../../plans&attempt=1")]) {
        assert_eq!(ui.get(&page).status, 404, "{page}");
    }
    let logs = walkdir::WalkDir::new(sandbox.home.join("state")).into_iter().map(|file| file.unwrap().into_path());
    let log = logs.into_iter().find(|file| file.ends_with("output.log")).unwrap();
    fs::remove_file(&log).unwrap();
    std::os::unix::fs::symlink(sandbox.home.join(".gitconfig"), &log).unwrap();
    assert_eq!(ui.get(&format!("/log?run={run}&step=edit&attempt=1")).status, 404);

    let head = format!("POST {} HTTP/1.1\r\nHost: {}\r\nContent-Length: 9000000\r\n", ui.signed("/act"), ui.host);
    assert_eq!(ui.send(&head, "").status, 413);
}

#[test]
fn an_answer_about_changed_work_is_refused_and_the_run_outlives_the_server() {
    let (sandbox, run) = parked();
    let ui = Ui::start(&sandbox);
    let (seen, address) = (version_of_answer(&ui, &run), format!("/act?run={run}&step=ship"));
    sandbox.git(&["switch", "--quiet", &format!("runner/{run}")]);
    sandbox.write("old.txt", "changed by hand\n").git(&["commit", "--quiet", "--all", "--message", "Change it"]);
    sandbox.git(&["switch", "--quiet", "main"]);
    let refused = ui.post(&address, &json!({"action": "approve", "seen": seen, "go_on": true}));
    assert_eq!((refused.status, refused.body.contains("has changed since")), (409, true));

    let answer = json!({"action": "approve", "seen": version_of_answer(&ui, &run), "go_on": true});
    let accepted = ui.post(&address, &answer);
    assert!(accepted.body.contains("the run goes on"), "{}", accepted.body);
    drop(ui);
    eventually("the run ends", || sandbox.runner(&["status", "--json"]).field("status") == "succeeded");
    assert!(sandbox.out.join("after").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_step_cannot_find_the_token_nor_use_it_nor_start_a_server() {
    let sandbox = Sandbox::new();
    let ui = Ui::start(&sandbox);
    let in_proc = |name: &str| fs::read(format!("/proc/{}/{name}", ui.server.id())).unwrap();
    let files =
        walkdir::WalkDir::new(sandbox.root()).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
    let texts = files.map(|file| fs::read(file.path()).unwrap()).chain([in_proc("cmdline"), in_proc("environ")]);
    assert!(!texts.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(&ui.token)));

    sandbox.link("bash");
    let ask = format!(
        "#!/usr/bin/env bash\nexec 3<>/dev/tcp/{}\nprintf 'GET {} HTTP/1.1\\r\\nHost: {}\\r\\nConnection: close\\r\\n\\r\\n' >&3\ncat <&3\n",
        ui.host.replace(':', "/"),
        ui.signed("/"),
        ui.host
    );
    sandbox.program("ask", &ask);
    sandbox
        .program("runner", &format!("#!/bin/sh\nexec {} \"$@\"\n", assert_cmd::cargo::cargo_bin!("runner").display()));
    sandbox
        .pipeline(r#"phases: [{id: ask, check: 'ask > "$OUT/answer"; ! runner ui 2> "$OUT/refusal"', timeout: 1m}]"#);
    sandbox.launch(&[]).exits(0);
    assert!(sandbox.output("answer").contains("A step of a run cannot act"), "{}", sandbox.output("answer"));
    assert!(sandbox.output("refusal").contains("cannot decide for a person"));
}

#[test]
fn a_gate_after_items_covers_their_branches_and_a_skipped_item_asks_nothing() {
    let sandbox = Sandbox::new();
    let each = |more: &str| {
        format!("{{id: each, for_each: {{items: '[1]', worktree: true, steps: [{{id: edit, run: touch new}}{more}]}}}}")
    };
    let gate = "{id: ship, gate: hard, reason: Land them}";
    let run = sandbox.pipeline(&format!("phases: [{}, {gate}]", each(""))).launch(&[]).exits(3);
    let (ui, branch) = (Ui::start(&sandbox), run.step("each[1]")["branch"].take());
    let seen = version_of_answer(&ui, &run.field("run"));
    let other = sandbox.git(&["commit-tree", "-p", branch.as_str().unwrap(), "-m", "Unseen", "HEAD^{tree}"]);
    sandbox.git(&["update-ref", &format!("refs/heads/{}", branch.as_str().unwrap()), &other]);
    let answer = json!({"action": "approve", "seen": seen, "go_on": true});
    assert_eq!(ui.post(&format!("/act?run={}&step=ship", run.field("run")), &answer).status, 409);

    let run = sandbox.pipeline(&format!("phases: [{}]", each(&format!(", {gate}")))).launch(&[]).exits(3).field("run");
    sandbox.runner(&["skip", &run, "1"]).exits(0);
    assert!(!ui.get(&format!("/run?run={run}")).body.contains("id=\"answer-"));
}

#[test]
fn in_the_current_folder_a_failed_run_shows_the_edits_made_since() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo first > new; answer ok Done");
    sandbox.pipeline("workspace: here\nworkers: {w: {access: write}}\nphases: [{id: edit, worker: w, prompt: Go}, {id: test, check: 'false'}]");
    let run = sandbox.launch(&[]).exits(1).field("run");
    sandbox.write("new", "afterwards\n");
    assert!(Ui::start(&sandbox).get(&format!("/review?run={run}")).body.contains("afterwards"));
}
