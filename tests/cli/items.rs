//! `parallel`, `for_each` and `integrate`.

use serde_json::json;

use crate::support::{Sandbox, eventually};

/// Shell that waits until `$OUT/$1` exists, so that a test can prove an order without timing anything.
const AWAIT: &str = r#"#!/bin/sh
for _ in $(seq 1200); do [ -e "$OUT/$1" ] && exit 0; sleep 0.1; done; exit 1"#;

fn sandbox() -> Sandbox {
    let project = Sandbox::new();
    project.program("await", AWAIT);
    project
}

/// A pipeline that builds `items` on branches of their own, each by its `does`, and then has `more`.
fn branches(items: &str, more: &str) -> String {
    format!(
        r#"vars: {{items: {items}}}
phases:
  - id: build
    for_each:
      items: vars.items
      key: item.id
      needs: item.needs | default([])
      worktree: true
      partial: true
      steps: [{{id: work, run: {{from: item.does}}, commit: "Do {{{{ item.id }}}}"}}]
{more}"#
    )
}

#[test]
fn there_is_no_barrier_between_waves_and_an_item_starts_from_its_prerequisites() {
    let project = sandbox();
    project.pipeline(&branches(
        r#"[{id: slow, does: "await joined; touch slow"}, {id: a, does: touch a}, {id: b, needs: [a], does: touch b},
            {id: c, needs: [a], does: touch c}, {id: d, needs: [b, c], does: 'test -f b -a -f c; touch d "$OUT/joined"'}]"#,
        "  - {id: land, integrate: {from: build, check: test -f d}}",
    ));
    let ran = project.launch(&[]).exits(0);
    assert_eq!(
        project.git(&["log", "--reverse", "--format=%s", &ran.field("branch")]),
        "Start\nDo slow\nDo a\nDo b\nDo c\nDo d"
    );
    assert_eq!(ran.json()["verified"], true);
}

#[test]
fn the_item_that_breaks_the_whole_is_named_and_left_out_with_its_dependants() {
    let project = sandbox();
    project.pipeline(&branches(
        "[{id: a, does: echo a > a}, {id: b, does: touch b}, {id: c, does: touch c}, {id: d, needs: [c], does: touch d},
          {id: e, does: echo e > a}, {id: f, does: touch f}, {id: g, does: 'false'}]",
        "  - {id: land, integrate: {from: build, check: 'test ! -f a -o ! -f c'}}",
    ));
    let ran = project.launch(&[]).exits(5);
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "a\nb\nf");
    assert_eq!(
        ["c", "d", "e"].map(|key| ran.step(&format!("land[{key}]"))["status"].clone()),
        ["failed", "skipped", "failed"]
    );
    assert!(ran.step("land[c]")["summary"].as_str().unwrap().contains("breaks the whole"));
    assert!(ran.step("land[e]")["summary"].as_str().unwrap().contains("conflicts in a"));
}

#[test]
fn generated_files_are_made_again_and_a_worker_settles_the_rest() {
    let project = sandbox();
    project.write("index", "").write("notes", "start\n").commit("Add an index");
    project.agent(r#"printf %s "$PROMPT" > "$OUT/prompt"; echo both > notes; answer ok settled"#);
    project.pipeline(&branches(
        "[{id: a, does: 'touch a.part; ls *.part > index; echo a > notes'}, {id: b, does: 'touch b.part; ls *.part > index; echo b > notes'}]",
        "  - id: land
    integrate: {from: build, regenerate: [{paths: [index], run: ls *.part > index}], resolve: {worker: merger, prompt: Settle it.}}
workers: {merger: {access: write}}",
    ));
    let ran = project.launch(&[]).exits(0);
    assert_eq!([project.delivered(&ran, "index"), project.delivered(&ran, "notes")], ["a.part\nb.part", "both"]);
    assert!(project.output("prompt").contains("- notes") && !project.output("prompt").contains("- index"));

    project.agent("answer ok 'nothing to do'");
    project.launch(&[]).exits(5).says("left markers");
}

const GATED: &str = r#"vars: {items: [{id: asks}, {id: behind, needs: [asks]}, {id: free}]}
phases:
  - id: build
    for_each:
      items: vars.items
      key: item.id
      needs: item.needs | default([])
      concurrency: 1
      worktree: true
      partial: true
      steps:
        - {id: ask, when: item.id == 'asks', gate: hard, reason: Which way?}
        - {id: work, run: 'echo "$ID" >> "$OUT/ran"; touch "$ID"; [ ! -e "$OUT/hold" ] || await release', env: {ID: "{{ item.id }}"}}
  - {id: land, integrate: {from: build}}"#;

#[test]
fn a_waiting_item_holds_only_its_dependants_and_lands_later() {
    let project = sandbox();
    let ran = project.pipeline(GATED).launch(&[]).exits(3);
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "free");
    assert_eq!(ran.step("build[behind]")["status"], "waiting");
    project.runner(&["approve", &ran.field("run"), "ask", "--resume"]).exits(0);
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "asks\nbehind\nfree");
    assert_eq!(project.output("ran"), "free\nasks\nbehind\n");
}

#[test]
fn a_decision_reaches_a_live_run() {
    let project = sandbox();
    std::fs::write(project.out.join("hold"), "").unwrap();
    let running = project.pipeline(GATED).spawn(&["launch", "test", "--yes", "--json"]);
    eventually("the free item runs", || project.output("ran") == "free\n");
    project.runner(&["approve", "latest", "build[asks]/ask", "--note", "Left"]).exits(0);
    std::fs::write(project.out.join("release"), "").unwrap();
    let ran = crate::support::Ran::from(running.wait_with_output().unwrap()).exits(0);
    assert_eq!(ran.step("build[asks]/ask")["status"], "ok");
}

#[test]
fn bad_lists_are_errors_that_name_the_cause() {
    let project = sandbox();
    for (items, cause) in [
        (json!([{"id": "a", "needs": ["b"]}, {"id": "b", "needs": ["a"]}]), "cycle: a, b"),
        (json!([{"id": "a", "needs": ["z"]}]), "not among the items"),
        (json!([{"id": "a", "needs": []}, {"id": "a", "needs": []}]), "two items have the key"),
    ] {
        project.write("items.json", items.to_string()).commit("List the items").pipeline(
            "phases:
  - {id: list, read: {source: items.json, format: json}}
  - {id: each, for_each: {items: steps.list.outputs, key: item.id, needs: item.needs, steps: [{id: work, run: 'true'}]}}",
        );
        project.launch(&[]).exits(1).says(cause);
    }
}

/// Two items whose work goes bad once `$OUT/bad` exists, with `more` steps after their check, and then an `integrate`.
fn checked_items(more: &str) -> Sandbox {
    let project = sandbox();
    project.pipeline(&format!(
        r#"phases:
  - id: build
    for_each:
      items: "['a', 'b']"
      worktree: true
      partial: true
      steps:
        - {{id: work, run: 'test -e "$OUT/bad" && echo bad > $K || echo good > $K', env: &key {{K: "{{{{ item }}}}"}}}}
        - {{id: test, check: 'grep good $K', env: *key}}
        {more}
  - {{id: land, integrate: {{from: build, check: 'true'}}}}"#
    ));
    project
}

#[test]
fn an_item_that_changed_after_its_check_is_checked_again_before_it_lands() {
    let project = checked_items("- {id: spoil, run: echo bad > a, when: item == 'a'}");
    let ran = project.launch(&[]).exits(5);
    assert_eq!(project.git(&["log", "--format=", "--name-only", &format!("main..{}", ran.field("branch"))]), "b");
}

#[test]
fn a_landed_item_is_taken_off_the_branch_for_as_long_as_it_fails() {
    let project = checked_items("");
    let branch = project.launch(&[]).exits(0).field("branch");
    let redo = || project.runner(&["resume", "--redo", "build[a]/work", "--redo", "land[a]", "--json"]);
    std::fs::write(project.out.join("bad"), "").unwrap();
    assert_eq!(redo().exits(5).step("land[a]")["status"], "skipped");
    assert_eq!(project.git(&["diff", "--name-only", "main", &branch]), "b");

    std::fs::remove_file(project.out.join("bad")).unwrap();
    let ran = redo().exits(0);
    assert_eq!((project.delivered(&ran, "a"), &ran.json()["verified"]), ("good".to_owned(), &json!(true)));
}

#[test]
fn an_item_keeps_its_ignored_files_while_it_waits_and_others_work() {
    let project = sandbox();
    project.write(".gitignore", "dist\n").commit("Ignore").pipeline(
        r#"phases:
  - id: each
    for_each:
      items: "['a/b', 'c']"
      worktree: true
      steps:
        - {id: build, run: 'test ! -e dist; echo "$RUNNER_STEP" > dist'}
        - {id: ask, gate: hard, when: item == 'a/b'}
        - {id: ship, run: 'grep -F "${RUNNER_STEP%ship}build" dist'}"#,
    );
    assert_eq!(project.launch(&[]).exits(3).json()["items"][0]["key"], "a/b");
    project.launch(&[]).exits(3);
    let first = project.runner(&["runs", "--json"]).json()["runs"][1]["run"].take();
    project.runner(&["approve", first.as_str().unwrap(), "ask", "--resume"]).exits(0);
}

#[test]
fn items_that_squash_in_one_worktree_each_get_one_commit() {
    let project = sandbox();
    project.pipeline(
        r#"phases:
  - id: each
    for_each:
      items: "[1, 2]"
      steps:
        - id: both
          commit: "Do {{ item }}"
          steps: [{id: a, run: echo >> a}, {id: test, check: 'true'}, {id: b, run: echo >> b}]"#,
    );
    let branch = project.launch(&[]).exits(0).field("branch");
    assert_eq!(project.git(&["log", "--reverse", "--format=%s", &branch]), "Start\nDo 1\nDo 2");
}

#[test]
fn a_new_plan_says_that_the_work_of_a_dropped_item_stays() {
    let project = sandbox();
    let gate = "  - {id: ship, gate: hard}";
    project.pipeline(&branches("[{id: a, does: touch a}, {id: b, does: touch b}]", gate)).launch(&[]).exits(3);
    project.pipeline(&branches("[{id: a, does: touch a}]", gate));
    project.runner(&["resume", "--replan"]).exits(3).says("build[b] is no longer on its list");
}

#[test]
fn an_integrate_vouches_only_for_the_items_that_it_took_up() {
    let project = sandbox();
    project.pipeline(&branches(
        "[{id: a, does: touch a}]",
        "  - {id: land, integrate: {from: build, check: 'true'}}
  - {id: more, for_each: {items: '[1]', worktree: true, steps: [{id: work, run: touch b}]}}",
    ));
    assert_eq!(project.launch(&[]).exits(0).json()["verified"], false);
}
