//! What a backlog's delivery says and does about work that is not wholly shown, and about merges.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::backlog::FEATURE;

const GH: &str = r#"#!/bin/sh
printf 'HTTP/2.0 200 OK\r\n\r\n'
case "$*" in
  *POST*) cat > "$OUT/opened"; echo '{"html_url": "https://github.example/acme/shop/pull/1"}' ;;
  *pulls*) echo '[]' ;;
  *) echo '{"html_url": "https://github.example/acme/shop"}' ;;
esac"#;

/// Delivers a pull request with every grant, and gives what the forge was sent.
fn pull_request(sandbox: &Sandbox) -> Value {
    sandbox.program("gh", GH);
    sandbox.add_origin();
    sandbox.flock("-i deliver=pr --allow push,pr,close").exits(0);
    serde_json::from_str(&sandbox.output("opened")).unwrap()
}

fn is_closed(sandbox: &Sandbox, key: &str) -> bool {
    std::fs::read_to_string(sandbox.repo.join(format!("{FEATURE}/issues/{key}-part.md"))).unwrap().contains("done")
}

#[test]
fn until_its_sign_off_a_ticket_stays_open_and_its_pull_request_is_a_draft() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "")]);
    let sent = pull_request(sandbox.builder(r#"[ "$step $key" != "implement 02" ] || rm -f tests/base.sh"#));
    let body = sent["body"].as_str().unwrap();
    for text in ["[x] 01 works", "[ ] 02 works", "To sign off: Tests that were there before are gone: tests/base.sh"] {
        assert!(body.contains(text), "{text} in {body}");
    }
    assert_eq!((&sent["draft"], is_closed(&sandbox, "01"), is_closed(&sandbox, "02")), (&json!(true), true, false));

    let paid = sandbox.calls();
    let signed = sandbox.runner(&["approve", "latest", "@sign-off-build-02", "--resume", "--json"]).exits(0);
    assert_eq!((&signed.json()["verified"], is_closed(&sandbox, "02"), sandbox.calls()), (&json!(true), true, paid));
}

#[test]
fn a_box_is_ticked_only_for_a_test_that_was_measured_by_a_verifier_without_doubts() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "")]);
    let ticket = "# Part 01\nStatus: ready-for-agent\n\n- [ ] First\n- [ ] Second\n- [ ] Third\n";
    sandbox.write(&format!("{FEATURE}/issues/01-part.md"), ticket).commit("Ask for more").builder(
        r#"lists='"unmet_criteria":[],"stray_files":[]'
        shown='[{"criterion":1,"test":"tests/01.sh"},{"criterion":2,"test":"tests/base.sh"}]'
        case "$step $key" in
          "verify 01") answer ok Met "{$lists,\"shown_by\":$shown}"; exit ;;
          "verify 02") echo "{\"status\":\"warning\",\"summary\":\"Unsure\",\"risks\":[\"Slow\"],\"outputs\":{$lists}}"; exit ;;
        esac"#,
    );
    let sent = pull_request(&sandbox);
    let report = std::fs::read_to_string(sandbox.repo.join(FEATURE).join("flock-report.md")).unwrap();
    let facts = [
        "- [x] First (shown by a test): `tests/01.sh`\n- [ ] Second (not shown)\n- [ ] Third (not shown)",
        "- [ ] 02 works (not shown)",
        "- Tests added: `tests/02.sh`",
        "- Warning: verify: Unsure",
        "- Risk: Slow",
    ];
    for text in facts {
        assert!(sent["body"].as_str().unwrap().contains(text) && report.contains(text), "{text} in {sent}\n{report}");
    }
    assert_eq!(sent["draft"], false);
}

#[test]
fn work_that_is_taken_over_keeps_the_tests_that_show_its_criteria() {
    let sandbox = Sandbox::with_backlog(&[("01", "")]);
    sandbox.builder("").flock("").exits(0);
    let paid = sandbox.calls();
    for _ in 0..2 {
        sandbox.flock("").exits(0);
        sandbox.runner(&["report"]).exits(0).says("[x] 01 works (shown by a test): `tests/01.sh`");
    }
    assert_eq!(sandbox.calls(), paid);
}

#[test]
fn a_relaunch_does_not_turn_unsigned_work_into_verified_work() {
    let sandbox = Sandbox::with_backlog(&[("01", "")]);
    sandbox.builder(r#"[ "$step" != implement ] || rm tests/01.sh"#);
    for _ in 0..2 {
        assert_eq!(sandbox.flock("").exits(0).json()["work"][0]["verdict"], "needs_sign_off");
    }
}

#[test]
fn a_backlog_is_protected_wherever_it_lies() {
    let sandbox = Sandbox::with_backlog(&[("01", "")]);
    sandbox.git(&["mv", FEATURE, "plans"]);
    sandbox
        .commit("Move the backlog")
        .builder(r#"[ "$step" != implement ] || echo Anything >> plans/issues/01-part.md"#);
    let ran = sandbox.runner(&["launch", "flock", "--yes", "-i", "source=plans"]);
    ran.exits(1).says("plans/issues/01-part.md (part of the backlog)");
}

/// Two tickets that conflict in `menu`, settled by a merger that then runs `more`.
fn merged(more: &str, review: &str) -> crate::support::Ran {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "")]);
    let pipeline = "version: 1\nname: flock\nextends: flock\nvars: {check: sh test.sh, protect: [README.md]}\n";
    sandbox.write("menu", "\n").write(".runner/flock.yaml", pipeline).commit("Add a menu").builder(&format!(
        r#"case $RUNNER_STEP in
          */implement) echo "$key" > menu; echo "grep -q $key menu" > "tests/$key.sh" ;;
          */resolve) echo 01 02 > menu; {more}
            answer ok Settled; exit ;;
          land*/verify) case $PROMPT in *"+01 02"*) answer {review} Read ;; esac; exit ;;
        esac"#
    ));
    sandbox.flock("-i deliver=integration")
}

#[test]
fn a_resolution_that_keeps_both_sides_is_reviewed_and_verified() {
    assert_eq!(merged(":", "ok").exits(0).json()["verified"], true);
    merged(":", "failed").exits(5).says("were not settled: verify: Read");
}

#[test]
fn a_resolution_that_loses_a_side_leaves_its_ticket_out() {
    merged("echo 02 > menu; rm tests/01.sh", "ok").exits(5).says("are gone: tests/01.sh");
    merged("echo 02 > menu; echo 'grep -q 0 menu' > tests/01.sh", "ok").exits(5).says("tests/01.sh as one side had it");
    merged("echo Mine > README.md", "ok").exits(5).says("README.md (protected)");
}

#[test]
fn a_resolution_that_ends_the_check_early_is_not_verified() {
    let ran = merged("echo 'exit 0' > tests/00.sh", "ok").exits(0);
    assert_eq!(ran.json()["verified"], false);
    assert!(ran.json()["gates"].to_string().contains("tests/00.sh"), "{}", ran.json()["gates"]);
}
