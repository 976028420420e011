//! The user's hooks judge what is delivered, and do nothing else.

use super::*;

const LOOP: &str = r#"phases:
  - id: build
    commit: Build it
    loop:
      max: 2
      steps:
        - {id: work, worker: coder, prompt: "Go. {{ round.feedback }}"}
        - {id: test, check: 'cat work.txt >> "$OUT/checked"'}"#;

#[test]
fn a_hook_that_mends_files_runs_again_before_the_check_and_costs_no_round() {
    let sandbox = Sandbox::new();
    sandbox.hook("pre-commit", "grep -q untidy work.txt || exit 0; echo tidy > work.txt; touch litter; exit 1");
    sandbox.agent("echo untidy > work.txt; answer ok done").pipeline(&format!("{CODER}{LOOP}"));
    let branch = sandbox.launch(&[]).exits(0).field("branch");
    assert_eq!(sandbox.output("checked"), "tidy\n");
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", &branch]), "work.txt");
}

#[test]
fn a_refusal_is_feedback_for_the_next_round_and_the_hook_sees_the_whole_work() {
    let sandbox = Sandbox::new();
    sandbox.hook(
        "pre-commit",
        r#"echo $(git diff --cached --name-only) >> "$OUT/staged"; test -f notes || { echo Add notes; exit 1; }"#,
    );
    sandbox.agent(r#"case $PROMPT in *"Add notes"*) echo > notes ;; *) echo one > work.txt ;; esac; answer ok done"#);
    sandbox.pipeline(&format!("{CODER}{LOOP}")).launch(&[]).exits(0);
    assert_eq!(sandbox.output("checked"), "one\n");
    assert!(sandbox.output("staged").starts_with("work.txt\nnotes work.txt\n"), "{}", sandbox.output("staged"));
}

#[test]
fn an_agent_cannot_switch_off_or_rewrite_a_hook() {
    let sandbox = Sandbox::new();
    let hook = sandbox.program("refuse", "#!/bin/sh\necho Never; exit 1\n");
    fs::create_dir(sandbox.repo.join("guards")).unwrap();
    fs::rename(hook, sandbox.repo.join("guards/pre-commit")).unwrap();
    sandbox.commit("Add a hook").git(&["config", "core.hooksPath", "guards"]);
    sandbox.agent("git config core.hooksPath /dev/null; echo 'exit 0' > guards/pre-commit; answer ok done");
    sandbox.pipeline(&format!("{CODER}phases: [{WORK}]")).launch(&[]).exits(1).says("Never");
}

#[test]
fn the_message_is_the_hooks_and_no_hook_runs_after_the_commit() {
    let sandbox = Sandbox::new();
    sandbox.hook("commit-msg", r#"printf '\nChange-Id: 1\n' >> "$1""#);
    for event in ["post-commit", "post-checkout", "post-index-change", "reference-transaction"] {
        sandbox.hook(event, &format!(r#"echo {event} >> "$OUT/ran""#));
    }
    sandbox.pipeline("phases: [{id: work, run: touch new, commit: Add a file}]");
    let branch = sandbox.launch(&[]).exits(0).field("branch");
    assert_eq!(sandbox.output("ran"), "");
    let run = branch.rsplit('/').next().unwrap();
    assert_eq!(
        sandbox.git(&["log", "-1", "--format=%B", &branch]),
        format!("Add a file\n\nChange-Id: 1\nRunner-Run: {run}")
    );
}

#[test]
fn a_hook_that_finds_the_project_from_its_own_place_judges_the_worktree() {
    let sandbox = Sandbox::new();
    sandbox.hook("pre-commit", r#"cd "$(dirname "$0")/../.."; test ! -e debug.txt || { echo No debugging; exit 1; }"#);
    sandbox.pipeline("phases: [{id: work, run: touch debug.txt}]").launch(&[]).exits(1).says("No debugging");
}
