//! The HTML report and `runner ui` in Chromium. Pictures of each view are left in `target/screenshots`.

mod chromium;
mod ui;

use std::path::PathBuf;

use serde_json::{Value, json};

use self::chromium::Chromium;
use crate::support::Sandbox;

const HOSTILE: &str = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">";

/// Runs a backlog in which ticket 5 fails, ticket 6 waits, and every title is hostile. Gives its HTML report.
fn night(sandbox: &Sandbox, tickets: usize) -> PathBuf {
    let ticket = |id: usize| {
        let needs = [id / 2, id / 3].into_iter().filter(|need| ![0, 5, 6].contains(need) && !id.is_multiple_of(7));
        json!({"id": id.to_string(), "title": HOSTILE, "needs": needs.map(|need| need.to_string()).collect::<Vec<_>>()})
    };
    sandbox.write("tickets.json", (1..=tickets).map(ticket).collect::<Value>().to_string());
    sandbox.agent(r#"echo "$PROMPT" > "ticket-$(echo "$RUNNER_STEP" | tr -dc 0-9).txt"; answer ok 'Wrote <b>it</b>.'"#);
    sandbox.pipeline(
        r#"data: {tickets: {source: tickets.json, format: json}}
workers: {coder: {access: write}}
phases:
  - id: build
    for_each:
      items: data.tickets
      key: item.id
      needs: item.needs
      worktree: true
      partial: true
      steps:
        - {id: decide, when: item.id == '6', gate: hard, reason: "{{ item.title }}"}
        - {id: code, name: "{{ item.title }}", worker: coder, prompt: "{{ item.title }}"}
        - {id: test, check: 'echo "$TITLE"; [ "$ID" != 5 ]', env: {ID: "{{ item.id }}", TITLE: "{{ item.title }}"}}
"#,
    );
    sandbox.launch(&[]).exits(3);
    sandbox.runner(&["report", "--html", "--json"]).exits(0).field("report").into()
}

#[test]
#[ignore = "needs Chromium; run .ci/browser"]
fn a_tickets_script_stays_text_and_the_page_loads_nothing() {
    let sandbox = Sandbox::new();
    let (page, mut browser) = (night(&sandbox, 8), Chromium::start());
    browser.open(&page, 1200, "light");
    assert_eq!(browser.ask("document.querySelectorAll('script, img, [onerror]').length"), 0);
    assert!(browser.ask("document.title").as_str().unwrap().ends_with(": waiting"));
    let needs = browser.ask("document.querySelector('main > section').innerText");
    assert!(needs.as_str().unwrap().contains(HOSTILE) && needs.as_str().unwrap().contains("runner approve"), "{needs}");
    let requests = browser.events.iter().filter(|event| event["method"] == "Network.requestWillBeSent");
    assert_eq!(requests.count(), 1, "only the file itself is loaded");

    // A bar of the timeline leads to its step, which unfolds to show what it was asked and what it changed.
    let step = "document.querySelector(document.querySelector('.lane .critical').hash)";
    assert_eq!(browser.ask(&format!("{step}.checkVisibility()")), false);
    browser.ask("document.querySelector('.lane .critical').click()");
    assert_eq!(browser.ask(&format!("{step}.checkVisibility()")), true);
    browser.ask(&format!("{step}.querySelectorAll('details').forEach(pane => pane.open = true)"));
    let shown = browser.ask(&format!("{step}.innerText"));
    for text in ["Prompt", "Answer", "Wrote <b>it</b>.", &format!("+{HOSTILE}")] {
        assert!(shown.as_str().unwrap().contains(text), "no `{text}` in {shown}");
    }
    browser.screenshot("step");
}

#[test]
#[ignore = "needs Chromium; run .ci/browser"]
fn two_hundred_tickets_are_usable_in_light_and_dark_and_on_a_phone() {
    let sandbox = Sandbox::new();
    let (page, mut browser) = (night(&sandbox, 200), Chromium::start());
    let views = [("light", 1200, "light", true), ("dark", 1200, "dark", false), ("phone", 375, "light", true)];
    for (name, width, scheme, bright) in views {
        browser.open(&page, width, scheme);
        browser.screenshot(name);
        assert_eq!(browser.ask("parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) > 128"), bright);
        assert_eq!(browser.ask("document.querySelectorAll('#graph svg a, #graph :not(.phases) > .chip').length"), 200);
        assert_eq!(browser.ask("document.querySelector('#needs article').getBoundingClientRect().top < 600"), true);
        assert_eq!(browser.ask("[...document.links].filter(link => !document.querySelector(link.hash)).length"), 0);
        browser.ask("document.querySelectorAll('details').forEach(part => part.open = true)");
        assert_eq!(
            browser.ask(&format!("document.documentElement.scrollWidth <= {width}")),
            true,
            "{name} scrolls sideways"
        );
    }
    browser.ask("document.querySelector('#items .sieve').click()");
    assert_eq!(
        browser.ask("[...document.querySelectorAll('#items tr[class]')].filter(row => row.checkVisibility()).length"),
        2
    );
}
