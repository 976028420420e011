//! No verdict outlives the content that it is about, and no ticket is built without its blockers' work.

use crate::support::Sandbox;
use crate::support::backlog::FEATURE;

#[test]
fn a_redo_takes_the_review_the_proof_and_the_list_of_files_with_it() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"workers: {w: {access: write}, r: {}}
phases:
  - {id: edit, worker: w, prompt: Go}
  - {id: files, run: [git, diff, --name-only, "{{ run.base }}"]}
  - {id: proof, check: test -f tests/b, at: {commit: "{{ run.base }}", keep: [tests]}, expect: fail, on_failure: continue}
  - {id: review, worker: r, prompt: Read, diff_from: "{{ run.base }}"}
  - {id: later, run: touch later}
outputs: {files: steps.files.stdout}
"#,
    );
    sandbox.commit("Add a pipeline").agent(
        r#"echo "$RUNNER_STEP" >> "$OUT/calls"
        case $RUNNER_STEP:$PROMPT in edit:*Again*) mkdir tests; touch tests/b ;; edit:*) touch a ;; esac; answer ok Done"#,
    );
    assert_eq!(sandbox.launch(&[]).exits(0).step("proof")["status"], "ok");
    // What a later step changed is no reason to pay for the review again.
    sandbox.runner(&["resume"]).exits(0);
    let ran = sandbox.runner(&["resume", "--redo", "edit", "--note", "Again", "--json"]).exits(0);
    assert_eq!(sandbox.output("calls"), "edit\nreview\nedit\nreview\n");
    assert_eq!(ran.step("proof")["status"], "failed");
    assert_eq!(ran.json()["outputs"]["files"], "a\nlater\ntests/b\n");
}

#[test]
fn the_report_lists_the_files_that_differ_in_the_end() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases:\n  - {id: make, run: touch draft}\n  - {id: move, run: mv draft final}\n");
    assert_eq!(sandbox.launch(&[]).exits(0).json()["changes"]["files"], serde_json::json!(["final"]));
}

#[test]
fn an_item_of_an_earlier_round_keeps_its_check() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"phases:
  - id: poll
    loop:
      max: 2
      until: round.number == 2
      steps:
        - id: each
          for_each:
            items: "['a'] if round.number == 1 else []"
            worktree: true
            steps: [{id: edit, run: touch a}, {id: test, check: test -f a}]
"#,
    );
    assert_eq!(sandbox.launch(&[]).exits(0).json()["verified"], true);
}

/// The implementer of 02 notes what it finds, and is blocked until its ticket says that the matter is settled.
const WAITS: &str = r#"[ "$step $key" != "implement 02" ] || case $PROMPT in
  *Settled*) ls work > "$OUT/found" ;;
  *) answer blocked Which?; exit ;;
esac"#;

fn settle_and_replan(sandbox: &Sandbox) {
    let ticket = "# 02 — Part 02\n\nBlocked by: 01\nStatus: ready-for-agent\n\n- [ ] 02 works. Settled.\n";
    sandbox.write(&format!("{FEATURE}/issues/02-part.md"), ticket);
    let ran = sandbox.runner(&["resume", "--replan", "--json"]).exits(0);
    assert_eq!(sandbox.output("found"), "01\n02\n");
    assert_eq!(sandbox.subjects(&ran.ticket_branch("02")), ["Build 01", "Build 02"]);
    assert_eq!(sandbox.calls().iter().filter(|call| call.ends_with("01")).count(), 3);
}

#[test]
fn a_new_plan_keeps_a_blocker_that_the_run_has_closed() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "01")]);
    sandbox.builder(WAITS).flock("--allow close").exits(3);
    settle_and_replan(&sandbox);
}

#[test]
fn a_ticket_that_a_new_plan_gives_a_blocker_moves_onto_its_work() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "")]);
    sandbox.builder(WAITS).flock("").exits(3);
    settle_and_replan(&sandbox);
}
