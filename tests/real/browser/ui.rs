//! `runner ui`, used with the mouse and the keyboard.

use serde_json::json;

use super::HOSTILE;
use super::chromium::Chromium;
use crate::support::ui::Ui;
use crate::support::{Sandbox, backlog};

/// Keeps pictures of the page, wide and narrow, light and dark. None may scroll sideways.
fn take_pictures(browser: &mut Chromium, name: &str) {
    for (width, scheme) in [(390, "dark"), (390, "light"), (1280, "dark"), (1280, "light")] {
        browser.set_window(width, scheme);
        let content = browser.ask("document.documentElement.scrollWidth").as_u64().unwrap();
        assert!(content <= u64::from(width), "{name} is {content} pixels wide in a window of {width}");
        browser.screenshot(&format!("ui-{name}-{width}-{scheme}"));
    }
}

fn assert_no_script_failed(browser: &Chromium) {
    let is_trouble = |event: &&serde_json::Value| {
        event["method"] == "Runtime.exceptionThrown" || event["params"]["entry"]["source"] == "security"
    };
    assert_eq!(browser.events.iter().find(is_trouble), None);
}

#[test]
#[ignore = "needs chromium; run .ci/browser"]
fn a_flock_is_planned_launched_watched_answered_and_revised() {
    let sandbox = Sandbox::with_backlog(&[("01", "none"), ("02", "01"), ("03", "none")]);
    sandbox.builder(
        r#"case $step$key in
          size03) answer ok 'Tabs or spaces?' '{"ready":false,"tier":"fast","files":[],"needs_tests":true}'; exit ;;
          implement01)
            echo "Working on it" >&2
            until [ -e "$OUT/go" ]; do sleep 0.1; done
            case $PROMPT in *"work/01, line 1"*"Say renamed"*) echo renamed > work/01 ;; esac ;;
          implement03) case $PROMPT in *"Spaces, please"*) echo spaces > work/03 ;; esac ;;
        esac"#,
    );
    let (ui, mut browser) = (Ui::start(&sandbox), Chromium::start());
    browser.set_window(1280, "light");
    browser.visit(&ui.url);
    take_pictures(&mut browser, "empty");
    browser.click("a[href^='/new']");
    browser.click("[name='inputs.source']");
    browser.type_text(backlog::FEATURE);
    browser.ask("document.querySelector(`[name='inputs.deliver']`).value = 'integration'");
    browser.click("button[value=plan]");
    browser.wait_for_text("Order of the tickets");
    take_pictures(&mut browser, "plan");
    let fingerprint = browser.ask("document.querySelector('#launch code').textContent");
    browser.click("button[value=launch]");

    browser.wait_for_text("Tabs or spaces?");
    browser.wait_for_text("Working on it");
    assert!(
        sandbox.runner(&["status", "--json"]).field("launchFingerprint").starts_with(fingerprint.as_str().unwrap())
    );
    take_pictures(&mut browser, "live");
    browser.click("form[id^=answer-] textarea");
    browser.type_text("Spaces, ");
    browser.set_offline(true);
    browser.wait_for("document.getElementById('connection').innerText");
    browser.set_offline(false);
    browser.wait_for("!document.getElementById('connection').innerText");
    browser.type_text("please");
    browser.click("button[value=approve]");
    browser.wait_for_text("Approved");
    std::fs::write(sandbox.out.join("go"), "").unwrap();
    let has_ended = "document.querySelector('h1 .pill').innerText == 'succeeded'";
    browser.wait_for(has_ended);
    take_pictures(&mut browser, "run");

    browser.press("v");
    browser.wait_for(
        "document.readyState == 'complete' && document.querySelector('#ticket h2').innerText.includes('Part 01')",
    );
    browser.press("j");
    browser.wait_for(
        "document.readyState == 'complete' && document.querySelector('#ticket h2').innerText.includes('Part 02')",
    );
    browser.press("k");
    browser.click("[data-path='work/01'] .row.added i:nth-child(2)");
    assert_eq!(
        browser.ask("[...document.querySelectorAll('.changed-file')].map(it => it.dataset.path)"),
        json!(["tests/01.sh", "work/01"])
    );
    browser.type_text("Say renamed");
    take_pictures(&mut browser, "review");
    browser.click("button[value=revise]");
    browser.wait_for_text("Your request is with the implementer");
    browser.wait_for(&format!("document.querySelector('.diff').innerText.includes('renamed') && {has_ended}"));
    let run = sandbox.runner(&["status", "--json"]);
    assert_eq!([sandbox.delivered(&run, "work/01"), sandbox.delivered(&run, "work/03")], ["renamed", "spaces"]);

    browser.click("#steps summary");
    browser.click("#steps a");
    browser.wait_for("document.getElementById('panes')");
    take_pictures(&mut browser, "step");
    browser.visit(&ui.url);
    take_pictures(&mut browser, "runs");
    assert_no_script_failed(&browser);
}

#[test]
#[ignore = "needs chromium; run .ci/browser"]
fn two_hundred_hostile_tickets_are_all_listed_and_run_nothing() {
    let sandbox = Sandbox::new();
    super::night(&sandbox, 200);
    let (ui, mut browser) = (Ui::start(&sandbox), Chromium::start());
    let run = sandbox.runner(&["status", "--json"]).field("run");
    for page in ["run", "review"] {
        browser.set_window(1280, "light");
        browser.visit(&format!("http://{}{}", ui.host, ui.signed(&format!("/{page}?run={run}"))));
        println!("{page} opened in {} ms", browser.ask("Math.round(performance.now())"));
        browser.wait_for_text(HOSTILE);
        let tickets =
            "new Set([...document.querySelectorAll('a[href*=ticket]')].map(it => it.getAttribute('href'))).size";
        assert_eq!(browser.ask(tickets), 200);
        assert_ne!(browser.ask("document.title"), "ran");
        take_pictures(&mut browser, &format!("{page}-200"));
    }
    assert_no_script_failed(&browser);
}

#[test]
#[ignore = "needs chromium; run .ci/browser"]
fn a_diff_of_ten_thousand_lines_is_folded_and_unfolds_whole() {
    let sandbox = Sandbox::new();
    let run = sandbox.pipeline("phases: [{id: edit, run: seq 10000 > long.txt}]").launch(&[]).exits(0).field("run");
    let (ui, mut browser) = (Ui::start(&sandbox), Chromium::start());
    browser.set_window(1280, "light");
    browser.visit(&format!("http://{}{}", ui.host, ui.signed(&format!("/review?run={run}"))));
    println!("the diff opened in {} ms", browser.ask("Math.round(performance.now())"));
    browser.wait_for_text("Folded");
    while browser.ask("document.querySelector('[data-lines]') !== null") == true {
        browser.click("[data-lines]");
        browser.wait_for("!document.querySelector('[data-lines]:disabled')");
    }
    assert_eq!(browser.ask("document.querySelectorAll('.row.added').length"), 10_000);
    assert_no_script_failed(&browser);
}
