//! The bundled `flock` pipeline, beyond what its scenarios show: delivery, and what a second launch takes over.

use std::fs;

use serde_json::{Value, json};

use crate::support::backlog::FEATURE;
use crate::support::{Sandbox, eventually};

const DIAMOND: &[(&str, &str)] = &[("01", "None"), ("02", "01"), ("03", "01"), ("04", "02, 03")];

/// Plays the example's workers with other keys in place of its actions.
fn play_example(keys: Value) {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/flock");
    let mut scenario: Value =
        serde_yaml::from_str(&fs::read_to_string(format!("{example}/demo.yaml")).unwrap()).unwrap();
    scenario["project"] = json!(format!("{example}/project"));
    scenario.as_object_mut().unwrap().remove("actions");
    scenario.as_object_mut().unwrap().extend(keys.as_object().cloned().unwrap());
    let sandbox = Sandbox::new();
    sandbox.write("scenario.yaml", scenario.to_string()).runner(&["test", "scenario.yaml"]).exits(0).says("1 passed");
}

#[test]
fn the_example_is_delivered_as_branches() {
    let pushed = r#"test "$(git ls-remote --heads origin 'runner/*' | wc -l)" -eq 6 &&
        test "$(git log --no-merges --format=%s "main..$BRANCH-build-05" | sort | uniq | wc -l)" -eq 4 &&
        test "$(git rev-list --no-merges --count "main..$BRANCH-build-05")" -eq 4"#;
    let tickets = json!({
        ".scratch/reports/issues/05-summary.md": ["**Status:** done", "Built and verified"],
        ".scratch/reports/issues/08-count.md": "**Status:** ready-for-agent",
    });
    let expect = json!({"exit": 5, "commits": 0, "sh": pushed, "checkout": tickets});
    play_example(json!({"remote": ["main"], "allow": ["push", "close"], "expect": expect}));
}

#[test]
fn the_example_is_delivered_as_one_integration_branch() {
    let branch = json!({"COMMANDS.md": {"contains": ["average", "categories", "summary"], "lacks": ["<<<", "count"]}});
    let expect =
        json!({"exit": 5, "commits": 6, "branch": branch, "sh": "test -z \"$(git ls-remote origin 'runner/*')\""});
    let launch = json!({"launch": {"inputs": {"deliver": "integration"}}, "expect": expect});
    play_example(json!({"remote": ["main"], "actions": [launch]}));
}

#[test]
fn the_example_is_delivered_as_one_pull_request() {
    let gh = r#"printf 'HTTP/2.0 200 OK\r\n\r\n'
        case "$*" in
          *POST*) cat >> "$STATE/opened"; echo '{"html_url": "https://github.example/acme/tally/pull/1"}' ;;
          *pulls*) echo '[]' ;;
          *) echo '{"html_url": "https://github.example/acme/tally"}' ;;
        esac"#;
    let body = json!({
        "contains": ["Reports for tally", "05: One-page summary", "[x] The sample ledger totals 719.59", "Commit ",
                     "Its tests fail without the change", "Not in this pull request", "08: Count the expenses"],
        "lacks": "The sample ledger counts 3",
    });
    let expect = json!({"exit": 5, "commits": 6, "state": {"opened": body}, "report": "acme/tally/pull/1"});
    let launch = json!({"launch": {"inputs": {"deliver": "pr"}}, "expect": expect});
    play_example(json!({"remote": ["main"], "allow": ["push", "pr"], "programs": {"gh": gh}, "actions": [launch]}));
}

#[test]
fn of_two_tickets_that_fail_together_the_later_is_left_out_with_its_dependants() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", ""), ("03", ""), ("04", "03"), ("05", "")]);
    sandbox
        .builder(r#"[ "$step $key" != "implement 03" ] || echo "test -f work/03 && test ! -f work/01" > tests/03.sh"#);
    let ran = sandbox.flock("-i deliver=integration").exits(5);
    assert_eq!(sandbox.subjects(&ran.field("branch")), ["Build 01", "Build 02", "Build 05"]);
    assert_eq!([&ran.step("land[03]")["status"], &ran.step("land[04]")["status"]], ["failed", "skipped"]);
    assert_eq!(sandbox.subjects(&ran.ticket_branch("04")), ["Build 03", "Build 04"]);
    let report = fs::read_to_string(sandbox.repo.join(FEATURE).join("flock-report.md")).unwrap();
    let needs = report.split("\n## ").nth(1).unwrap();
    assert!(needs.starts_with("Needs a person") && needs.contains("land[03]") && needs.contains("FAIL"), "{report}");
}

#[test]
fn tickets_that_share_a_file_take_turns_and_others_do_not() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", ""), ("03", "")]);
    // 01 and 02 each hold a lock from implementing to verifying. 01 ends only once 03 has run beside it.
    sandbox.builder(
        r#"case "$step $key" in
          "size 01" | "size 02") files='"shared.txt"' ;;
          "implement 01" | "implement 02") mkdir "$OUT/lock" || touch "$OUT/overlap" ;;
          "implement 03") until [ -d "$OUT/lock" ]; do sleep 0.05; done; touch "$OUT/beside" ;;
          "verify 01" | "verify 02") until [ -f "$OUT/beside" ]; do sleep 0.05; done; rmdir "$OUT/lock" ;;
        esac"#,
    );
    sandbox.flock("").exits(0);
    assert!(!sandbox.out.join("overlap").exists());
}

#[test]
fn a_relaunch_pays_nothing_for_merged_or_verified_tickets() {
    let sandbox = Sandbox::with_backlog(DIAMOND);
    let first = sandbox.flock("").exits(0);
    let paid = sandbox.calls();
    assert_eq!(paid.len(), 12);
    sandbox.git(&["merge", "--quiet", "--squash", &first.ticket_branch("01")]);
    sandbox.write("NEWS", "Moved on\n").commit("Take the first part");

    let source = format!("source=./{FEATURE}/issues/");
    sandbox
        .runner(&["plan", "flock", "-i", &source])
        .exits(0)
        .says("01 is skipped")
        .says("is merged")
        .says("04 is skipped");
    let second = sandbox.flock("-i deliver=integration").exits(0);
    assert_eq!(sandbox.calls(), paid);
    assert_eq!(sandbox.subjects(&second.field("branch")), ["Build 02", "Build 03", "Build 04"]);
    assert_eq!(second.step("build[04]/attempt[1]/test")["status"], "ok");

    sandbox.git(&["merge", "--quiet", &second.field("branch")]);
    sandbox.flock("-i deliver=integration").exits(0);
    assert_eq!(sandbox.calls(), paid);
}

#[test]
fn verified_work_gets_an_agent_again_if_the_new_base_breaks_it_or_its_ticket_changed() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", ""), ("03", "")]);
    sandbox.flock("").exits(0);
    fs::remove_file(sandbox.out.join("calls")).unwrap();
    sandbox.write("tests/base.sh", "test ! -f work/01 || test -f work/01.licence\n");
    sandbox
        .write(&format!("{FEATURE}/issues/02-part.md"), "Status: ready\n- [ ] It works twice\n")
        .commit("Ask for more");
    let ran = sandbox.builder(r#"[ "$step" != implement ] || touch "work/$key.licence""#).flock("").exits(0);
    assert_eq!(sandbox.calls(), ["implement 01", "implement 02", "size 02", "verify 01", "verify 02"]);
    assert_eq!(sandbox.subjects(&ran.ticket_branch("01")), ["Build 01"]);
}

#[test]
fn a_ticket_that_was_closed_but_not_merged_still_lies_under_its_dependants() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "01")]);
    sandbox
        .builder(r#"[ "$step $key" != "implement 02" ] || echo false > tests/02.sh"#)
        .flock("--allow close")
        .exits(5);
    let ran = sandbox.builder("").flock("").exits(0);
    assert_eq!(sandbox.subjects(&ran.ticket_branch("02")), ["Build 01", "Build 02"]);
    assert_eq!(sandbox.calls().iter().filter(|call| call.ends_with("01")).count(), 3);
}

#[test]
fn closed_tickets_can_still_be_integrated() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "01")]);
    sandbox.flock("--allow close").exits(0);
    let (paid, ran) = (sandbox.calls(), sandbox.flock("-i deliver=integration").exits(0));
    assert_eq!(sandbox.subjects(&ran.field("branch")), ["Build 01", "Build 02"]);
    assert_eq!(sandbox.calls(), paid);
}

#[test]
fn a_ticket_that_was_merged_and_reverted_is_built_again() {
    let sandbox = Sandbox::with_backlog(&[("01", "")]);
    sandbox.git(&["merge", "--quiet", &sandbox.flock("").exits(0).ticket_branch("01")]);
    sandbox.git(&["revert", "--no-edit", "HEAD"]);
    sandbox.flock("").exits(0);
    assert_eq!(sandbox.calls().iter().filter(|call| *call == "implement 01").count(), 2);
}

#[test]
fn among_several_earlier_runs_a_reverted_squash_is_told_from_work_that_was_never_merged() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "")]);
    let first = sandbox.flock("").exits(0);
    sandbox.git(&["merge", "--quiet", "--squash", &first.ticket_branch("01")]);
    sandbox.git(&["commit", "--quiet", "--message", "Squashed"]);
    sandbox.write("unrelated", "one").commit("Go on");
    sandbox.flock("").exits(0);
    sandbox.git(&["revert", "--no-edit", "HEAD~"]);
    sandbox.write("unrelated", "two").commit("Go on");
    sandbox.flock("").exits(0);
    let built = |key: &str| sandbox.calls().iter().filter(|call| **call == format!("implement {key}")).count();
    assert_eq!([built("01"), built("02")], [2, 1]);
}

/// Kills a run while the implementer of 02 has edits that nobody has committed.
fn killed_midway() -> Sandbox {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "01")]);
    sandbox.builder(
        r#"if [ "$step $key" = "implement 02" ] && [ ! -f "$OUT/pid" ]; then
          echo half > work/notes; echo $$ > "$OUT/new"; mv "$OUT/new" "$OUT/pid"; sleep 300
        fi"#,
    );
    let mut child = sandbox.spawn(&["launch", "flock", "--yes", "-i", &format!("source={FEATURE}")]);
    eventually("the implementer has started", || !sandbox.output("pid").is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the implementer is gone", || !crate::support::is_alive(&sandbox.output("pid")));
    sandbox
}

#[test]
fn resume_takes_over_after_sigkill() {
    let sandbox = killed_midway();
    let ran = sandbox.runner(&["resume", "--json"]).exits(0);
    assert_eq!(sandbox.git(&["show", &format!("{}:work/notes", ran.ticket_branch("02"))]), "half");
    assert_eq!(sandbox.calls().len(), 7);
}

#[test]
fn a_new_launch_takes_over_after_sigkill() {
    let sandbox = killed_midway();
    sandbox.write("NEWS", "Moved on\n").commit("Move on");
    sandbox.runner(&["plan", "flock", "-i", &format!("source={FEATURE}")]).exits(0).says("02 is taken over");
    let ran = sandbox.flock("").exits(0);
    assert_eq!(sandbox.git(&["show", &format!("{}:work/notes", ran.ticket_branch("02"))]), "half");
    assert_eq!(sandbox.subjects(&ran.ticket_branch("02")), ["Build 01", "Build 02"]);
    assert_eq!(sandbox.calls().iter().filter(|call| call.ends_with("01")).count(), 3);
}

#[test]
fn a_relaunch_that_is_killed_while_it_checks_again_loses_no_verdict() {
    let sandbox = Sandbox::with_backlog(&[("01", "")]);
    let stall = r#"[ ! -f work/01 ] || [ ! -f "$OUT/stall" ] || { mv "$OUT/stall" "$OUT/stalled"; sleep 300; }"#;
    sandbox.write("tests/base.sh", stall).commit("Let the check stall").flock("").exits(0);
    fs::write(sandbox.out.join("stall"), "").unwrap();
    let mut child = sandbox.spawn(&["launch", "flock", "--yes", "-i", &format!("source={FEATURE}")]);
    eventually("the check has started", || sandbox.out.join("stalled").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.flock("").exits(0);
    assert_eq!(sandbox.calls().len(), 3);
}

#[test]
#[ignore = "needs a few minutes; run .ci/github"]
fn two_hundred_tickets_sixteen_at_once_then_clean() {
    let ids: Vec<_> = (1..=200).map(|number| format!("{number:03}")).collect();
    let blocker = |index: usize| if index >= 20 && index.is_multiple_of(3) { &ids[index - 20] } else { "None" };
    let tickets: Vec<_> = ids.iter().enumerate().map(|(index, id)| (id.as_str(), blocker(index))).collect();
    let sandbox = Sandbox::with_backlog(&tickets);
    // No implementer goes on until sixteen are at work.
    sandbox.builder(
        r#"[ "$step" != implement ] || until [ "$(grep -c implement "$OUT/calls")" -ge 16 ]; do sleep 0.2; done"#,
    );
    let ran = sandbox.flock("-i deliver=integration --jobs 16").exits(0);
    assert_eq!((sandbox.calls().len(), sandbox.subjects(&ran.field("branch")).len()), (600, 200));

    sandbox.runner(&["clean"]).exits(0);
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);
    let debris = walkdir::WalkDir::new(sandbox.home.join("state")).into_iter().flatten();
    assert_eq!(debris.filter(|entry| entry.file_name() == "test.sh").count(), 0);
    let locks = walkdir::WalkDir::new(sandbox.repo.join(".git")).into_iter().flatten();
    assert_eq!(locks.filter(|entry| entry.path().extension().is_some_and(|it| it == "lock")).count(), 0);
    assert_eq!(sandbox.git(&["ls-tree", "--name-only", &format!("{}:work", ran.field("branch"))]).lines().count(), 200);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.git(&["fsck", "--no-dangling"]);
}
