//! `runner tickets` on folders.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::backlog::FEATURE;

#[test]
fn it_shows_how_each_ticket_was_read() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/flock/project/.scratch/reports/issues");
    let sandbox = Sandbox::new();
    let tickets = sandbox.runner(&["tickets", example, "--json"]).exits(0).json()["tickets"].take();
    let fields = ["id", "file", "title", "state", "blocked_by", "held"].map(|name| &tickets[4][name]);
    assert_eq!(json!(fields), json!(["05", "05-summary.md", "One-page summary", "open", ["03", "04"], null]));
    assert_eq!(tickets[1]["criteria"], json!(["The sample ledger totals 719.59"]));
    sandbox.runner(&["tickets", example]).exits(0).says("10  it waits for 09, which is held").says("7 ready");
}

#[test]
fn a_map_of_decisions_is_shown_as_held_and_refused_by_plan() {
    let sandbox = Sandbox::with_backlog(&[]);
    sandbox.write(&format!("{FEATURE}/MAP.md"), "# Where to\n");
    sandbox.write(&format!("{FEATURE}/issues/01-ask.md"), "# Which \x1b[31mcolour?\nStatus: open\nType: task\n");
    let shown = sandbox.runner(&["tickets", FEATURE]).exits(0).says("it is a decision ticket");
    assert!(!shown.stdout.contains('\x1b'));
    sandbox.runner(&["plan", "flock", "-i", &format!("source={FEATURE}")]).exits(2).says("map of decisions");
}

#[test]
fn a_source_without_tickets_is_refused_with_its_cause() {
    let sandbox = Sandbox::with_backlog(&[]);
    sandbox.write("docs/agents/issue-tracker.md", "# Issue tracker: Linear\n");
    for (source, cause) in [
        (FEATURE, "there are no tickets"),
        (".scratch/nowhere", "does not exist"),
        ("12", "Linear, which is not supported"),
        ("https://gitlab.example/acme/shop/-/issues/1", "`glab`, which is needed for GitLab"),
        ("https://bitbucket.example/acme/shop/issues/1", "Bitbucket, which is not supported"),
    ] {
        sandbox.runner(&["tickets", source]).exits(2).says(cause);
        sandbox.runner(&["plan", "flock", "-i", &format!("source={source}")]).exits(2).says(cause);
    }
}

#[test]
fn an_issue_needs_gh() {
    Sandbox::new().runner(&["tickets", "#12"]).exits(2).says("cannot run `gh`");
}
