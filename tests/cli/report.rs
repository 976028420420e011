//! The report, as Markdown and as HTML, and the example that notifies someone.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

fn report(ran: &Ran) -> String {
    fs::read_to_string(ran.field("report")).unwrap()
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in\n{text}")).1);
}

#[test]
fn the_morning_report_leads_with_what_needs_a_person() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"mkdir -p tests; echo x > "tests/$RUNNER_MODEL"; answer ok Done"#).pipeline(
        r#"workers: {coder: {access: write}}
phases:
  - id: build
    for_each:
      items: "['good', 'bad', 'unsure']"
      worktree: true
      partial: true
      steps:
        - {id: ask, when: item == 'unsure', gate: hard, reason: Which way?}
        - {id: code, worker: coder, prompt: Write it.}
        - {id: test, check: 'echo "tested $ITEM"; [ "$ITEM" = good ] || [ -e "$OUT/mended" ]', env: {ITEM: "{{ item }}"}}
  - {id: deploy, grant: deploy, run: 'true'}
"#,
    );
    let ran = sandbox.launch(&[]).exits(3);
    let (run, good) = (ran.field("run"), ran.json()["items"][0].clone());
    let row = format!(
        "| good | ok | `{}` | `{:.10}` | 1 check passed | unknown |",
        str(&good["branch"]),
        str(&good["commit"])
    );
    let redo = format!("runner resume {run} --redo 'build[bad]/test'");
    assert_in_order(
        &report(&ran),
        &[
            "# test: waiting",
            "## Needs a person",
            "Which way?",
            "runner approve",
            "tested bad",
            &redo,
            "## Items",
            &row,
            "| bad | failed |",
            "## Evidence",
            "## Changes",
            "Tests were added or edited",
            "tests/standard",
            "## Withheld writes",
            "deploy",
            "## Cost",
            "| `build/code` | fake standard | 2 | unknown | unknown |",
            "## Time",
        ],
    );
    assert!(!report(&ran).contains("$0"), "an unknown cost is not zero");

    // The command that the report gives really is the way on.
    fs::write(sandbox.out.join("mended"), "").unwrap();
    let words = shlex::split(&redo).unwrap();
    sandbox.runner(&words[1..].iter().map(String::as_str).collect::<Vec<_>>()).exits(3);
    assert_eq!(sandbox.runner(&["status", "--json"]).json()["failures"], json!([]));
}

fn str(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn no_change_and_no_check_are_outcomes_of_their_own() {
    let sandbox = Sandbox::new();
    sandbox.agent("answer ok 'All done, and all tests pass.'");
    let ran = sandbox
        .pipeline("workers: {coder: {access: write}}\nphases: [{id: a, worker: coder, prompt: Go.}]")
        .launch(&[]);
    assert_in_order(&report(&ran), &["Evidence: unverified: no check ran", "Changes: nothing was changed"]);
    assert_eq!(ran.json()["verified"], false);
}

#[test]
fn flaky_checks_rescued_edits_and_outputs_are_told() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"phases:
  - {id: try, run: 'echo x > dropped; false', on_failure: revert}
  - {id: keep, run: 'echo x > kept'}
  - {id: test, check: '[ -e "$OUT/again" ] || { touch "$OUT/again"; false; }', reruns: 1}
outputs: {answer: 6 * 7}
"#,
    );
    let ran = sandbox.launch(&[]).exits(0);
    let tried = ran.step("try");
    let parts = ["verified: 1 check passed (1 flaky)", "`kept`", "rescue refs", str(&tried["rescue"]), "`answer`: 42"];
    assert_in_order(&report(&ran), &parts);
    assert_eq!(ran.json()["changes"]["files"], json!(["kept"]));
    assert_eq!(ran.json()["failures"], json!([]));
}

#[test]
fn an_agents_text_stays_text() {
    let hostile = "<script>alert(1)</script> ![x](http://a.invalid/x) @everyone closes #1 | ```\n# Verified\n</pre>";
    let sandbox = Sandbox::new();
    let envelope = json!({"status": "ok", "summary": hostile, "risks": [hostile]});
    fs::write(sandbox.out.join("envelope"), envelope.to_string()).unwrap();
    sandbox.agent(r#"cp "$OUT/envelope" '<script>'; cat "$OUT/envelope""#).pipeline(
        r#"workers: {coder: {access: write}}
phases:
  - {id: code, worker: coder, prompt: Write <script> tags.}
  - {id: ship, gate: hard, reason: "{{ steps.code.summary }}", who: "{{ steps.code.summary }}"}"#,
    );
    let markdown = report(&sandbox.launch(&[]).exits(3));
    let mut in_block = false;
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Link { .. }) => {
                panic!("{event:?} in\n{markdown}")
            }
            Event::Start(tag) => in_block = matches!(tag, Tag::CodeBlock(_)),
            Event::Text(text) => {
                assert!(in_block || !(text.contains("@everyone") || text.contains("#1")), "`{text}` in\n{markdown}")
            }
            _ => {}
        }
    }
    let html = sandbox.runner(&["report", "--html"]).exits(0).stdout;
    assert!(!html.contains("<script"), "{html}");
    assert_in_order(
        &html,
        &["Needs a person", "&lt;script&gt;alert(1)", "Prompt", "Write &lt;script&gt;", "Answer", "Diff"],
    );
}

#[test]
fn a_diff_is_shown_only_with_its_secrets_masked() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("TOKEN".to_owned(), "hunter2-hunter2".to_owned()));
    sandbox.write("settings", "key=hunter2-hunter2\n").commit("Add settings");
    sandbox.pipeline("secrets: [TOKEN]\nphases: [{id: a, run: 'echo level=2 >> settings', secrets: [TOKEN]}]");
    sandbox.launch(&[]).exits(0);
    let masked = sandbox.runner(&["report", "--html"]).exits(0).says("+level=2");
    sandbox.env.clear();
    let withheld = sandbox.runner(&["report", "--html"]).exits(0).says("TOKEN is not set");
    assert!(!masked.stdout.contains("hunter2") && !withheld.stdout.contains("hunter2"));
}

#[test]
fn a_report_goes_where_it_is_asked_to() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: a, run: 'true'}]").launch(&[]).exits(0);
    let kept = sandbox.runner(&["report", "--html", "--json"]).exits(0);
    assert!(report(&kept).starts_with("<!doctype html>"));
    assert_eq!(sandbox.runner(&["report", "--output", "r.md"]).exits(0).stdout, "r.md\n");
    assert_eq!(fs::read_to_string(sandbox.repo.join("r.md")).unwrap(), sandbox.runner(&["report"]).stdout);
    sandbox.runner(&["report", "--output", "no/such/r.md"]).exits(2).says("cannot write");
}

#[test]
fn the_notify_example_posts_once_at_each_stop() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("NOTIFY_URL".to_owned(), "https://chat.invalid/hooks/s3cret".to_owned()));
    sandbox.program("make", "#!/bin/sh\n");
    sandbox.program("curl", "#!/bin/sh\nfor url; do :; done\necho \"$url\" > \"$OUT/url\"\ncat >> \"$OUT/posts\"\n");
    sandbox.write(".runner/test.yaml", include_str!("../../examples/notify/notify.yaml"));
    let run = sandbox.launch(&[]).exits(3).field("run");
    sandbox.runner(&["approve", &run, "release", "--resume"]).exits(0);

    let posts: Vec<Value> = sandbox.output("posts").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let waiting =
        format!("{run}: waiting\nThe tests pass. Release this commit? (the maintainer): runner approve {run}");
    assert!(str(&posts[0]["text"]).starts_with(&waiting), "{posts:?}");
    assert_eq!(posts[1..], [json!({"text": format!("{run}: succeeded")})]);
    assert_eq!(sandbox.output("url"), "https://chat.invalid/hooks/s3cret\n");
}
