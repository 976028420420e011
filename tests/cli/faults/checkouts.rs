//! What people and git do to a repository while a run uses it, and files that git stores differently or not at all.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt as _;

use super::*;

/// Edits, says so, and waits for the test.
const WAITS: &str = r#"'echo one > one; echo > "$OUT/at"; until [ -e "$OUT/go" ]; do sleep 0.05; done'"#;

#[test]
fn a_branch_that_is_checked_out_during_the_run_moves_only_once_it_is_free() {
    for (later, more) in [("", ""), (", {id: two, run: touch two}", ""), ("", "commit: Squashed")] {
        let sandbox = Sandbox::new();
        let live = start(sandbox.pipeline(&format!("phases: [{{id: one, run: {WAITS}}}{later}]\n{more}")));
        awaited(&sandbox, "at");
        let branch = sandbox.git(&["branch", "--list", "runner/*", "--format=%(refname:short)"]);
        sandbox.git(&["switch", "--quiet", &branch]);
        fs::write(sandbox.out.join("go"), "").unwrap();
        let ran = finish(live).exits(3);
        assert!(ran.json()["gates"][0]["reason"].as_str().unwrap().contains("checked out"));
        sandbox.runner(&["resume"]).exits(3).says("checked out");
        assert_eq!(sandbox.git(&["rev-parse", "HEAD"]), sandbox.git(&["rev-parse", "main"]));

        fs::remove_file(sandbox.out.join("at")).unwrap();
        sandbox.git(&["switch", "--quiet", "main"]);
        let ran = sandbox.runner(&["resume", "--json"]).exits(0);
        assert_eq!((sandbox.delivered(&ran, "one"), sandbox.output("at")), ("one".into(), String::new()));
    }
}

#[test]
fn edits_outlive_the_git_folder_of_their_worktree() {
    let sandbox = Sandbox::new();
    let work = r#"'[ ! -e "$OUT/at" ] || exit 0; echo hours > work; echo > "$OUT/at"; sleep 60'"#;
    let live = start(sandbox.pipeline(&format!("phases: [{{id: work, run: {work}}}]")));
    awaited(&sandbox, "at");
    signal(&live, Signal::KILL);
    finish(live);
    fs::remove_dir_all(worktrees(&sandbox)[0].with_extension("git")).unwrap();
    assert_eq!(sandbox.delivered(&sandbox.runner(&["resume", "--json"]).exits(0), "work"), "hours");
}

#[test]
fn a_run_whose_checkout_is_gone_spends_nothing_until_it_is_planned_again() {
    let mut sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: one, run: touch one}, {id: two, run: touch two}]").commit("Add the pipeline");
    sandbox.git(&["worktree", "add", "--quiet", "../linked"]);
    sandbox.repo.set_file_name("linked");
    sandbox.launch(&["--until", "one"]).exits(3);
    sandbox.repo.set_file_name("repo");
    sandbox.git(&["worktree", "remove", "../linked"]);
    sandbox.runner(&["resume"]).exits(2).says("--replan");
    assert_eq!(changed(&sandbox, &sandbox.runner(&["resume", "--replan", "--json"]).exits(0)), ["one", "two"]);
}

#[test]
fn a_branch_called_runner_is_named_by_the_plan() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: one, run: touch one}]").git(&["branch", "runner"]);
    sandbox.runner(&["plan", "test"]).exits(2).says("git branch --move runner");
}

#[test]
fn a_fresh_check_finds_nothing_that_is_not_delivered() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "lib/\n").commit("Ignore lib").pipeline(
        "phases:
  - {id: work, run: 'mkdir -p src/lib; touch src/lib/util src/main'}
  - {id: fresh, check: test -e src/lib/util, fresh: true, on_failure: continue}
  - {id: own, check: test -e src/lib/util}
  - {id: committed, check: test -e src/main, fresh: true}",
    );
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(ran.json()["verified"], false);
    assert_eq!(["fresh", "own", "committed"].map(|id| ran.step(id)["status"].take()), ["failed", "ok", "ok"]);
}

#[test]
fn a_file_that_git_would_renormalise_is_no_edit_but_one_that_was_moved_into_place_is() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/run.bat", "a\r\n").write("a/x", "1").write("b/x", "2").commit("Add files");
    sandbox.write(".gitattributes", "*.bat text eol=crlf\n").git(&["add", ".gitattributes"]);
    sandbox.git(&["commit", "--quiet", "--message", "Add a rule"]);
    sandbox.pipeline("phases: [{id: work, run: 'touch bin/new; mv a c; mv b a; mv c b'}]");
    assert_eq!(changed(&sandbox, &sandbox.launch(&[]).exits(0)), ["a/x", "b/x", "bin/new"]);
}

#[test]
fn copied_files_stay_out_of_commits_and_change_no_other_name() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.repo.join(OsStr::from_bytes(b"caf\xe9")), "old").unwrap();
    sandbox.write(".gitignore", ".env\n").commit("Add files").write(".env", "KEY=1\n");
    let with =
        |step: &str| sandbox.pipeline(&format!("setup: {{copy: [.env]}}\nphases: [{{id: work, {step}}}]")).launch(&[]);
    let ran = with("run: 'for file in caf*; do echo new > $file; done'").exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-status", "main", &ran.field("branch")]), "M\t\"caf\\351\"");

    with("write: {file: .env, append: PORT=1}").exits(1).says("never committed");
    sandbox.hook("pre-commit", "git add --all");
    assert_eq!(changed(&sandbox, &with("run: 'echo other > .gitignore'").exits(0)), [".gitignore"]);
    assert_eq!(sandbox.git(&["log", "--branches", "--glob=refs/runner", "--oneline", "--", ".env"]), "");
}

#[test]
fn a_submodules_build_output_is_no_edit_and_a_stray_file_there_strands_no_other() {
    let sandbox = with_submodule();
    sandbox.write(".gitignore", "*.pyc\n").commit("Ignore build output");
    let ran = sandbox.pipeline("phases: [{id: work, run: 'touch vendor/lib/a.pyc one'}]").launch(&[]).exits(0);
    assert_eq!(changed(&sandbox, &ran), ["one"]);

    let work = r#"'[ ! -e "$OUT/at" ] || exit 0; touch two vendor/lib/stray; echo > "$OUT/at"; sleep 60'"#;
    let live = start(sandbox.pipeline(&format!("phases: [{{id: work, run: {work}}}]")));
    awaited(&sandbox, "at");
    signal(&live, Signal::KILL);
    finish(live);
    assert_eq!(changed(&sandbox, &sandbox.runner(&["resume", "--json"]).exits(0).says("such as stray")), ["two"]);
}

#[test]
fn a_submodule_that_is_not_to_be_fetched_stays_empty() {
    let sandbox = with_submodule();
    sandbox.git(&["config", "--file", ".gitmodules", "submodule.vendor/lib.update", "none"]);
    sandbox.commit("Make the library optional").git(&["submodule", "deinit", "--all"]);
    let ran = sandbox.pipeline("phases: [{id: work, run: 'ls vendor/lib > listed'}]").launch(&[]).exits(0);
    assert_eq!(
        (changed(&sandbox, &ran), sandbox.delivered(&ran, "listed")),
        (vec!["listed".to_owned()], String::new())
    );
}

#[test]
fn a_conflict_without_markers_is_not_settled_by_doing_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("image", "a\0").commit("Add an image").agent("answer ok Settled.").pipeline(&format!(
        r#"{CODER}phases:
  - id: each
    for_each:
      items: "['b', 'c']"
      worktree: true
      steps: [{{id: draw, run: 'printf "$ITEM\0" > image', env: {{ITEM: "{{{{ item }}}}"}}}}]
  - {{id: land, integrate: {{from: each, resolve: {{worker: coder, prompt: Settle it.}}}}}}"#
    ));
    let ran = sandbox.launch(&[]).exits(5);
    assert!(ran.step("land[c]")["summary"].as_str().unwrap().contains("left image as one side had it"));
}

#[test]
fn work_that_breaks_setup_fails_a_fresh_check_and_can_be_mended() {
    let sandbox = Sandbox::new();
    sandbox.write("manifest", "one\n").write("lock", "one\n").commit("Add a manifest").pipeline(
        "setup: {run: cmp manifest lock}
phases:
  - id: build
    loop:
      max: 2
      steps:
        - {id: edit, run: 'cp manifest lock; echo two > manifest'}
        - {id: test, check: 'true', fresh: true}",
    );
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(["build[1]/test", "build[2]/test"].map(|path| ran.step(path)["status"].take()), ["failed", "ok"]);
}

#[test]
fn a_worktree_that_is_just_being_added_does_not_stop_a_move() {
    let sandbox = Sandbox::new();
    // The first listing meets the entry as `git worktree add` has it for a moment.
    let script = r#"#!/bin/sh
case "$*" in *"worktree list"*) mkdir "$OUT/listed" 2> /dev/null || exec GIT "$@" ;; *) exec GIT "$@" ;; esac
mkdir -p worktrees/half; echo /half/.git > worktrees/half/gitdir; : > worktrees/half/commondir
GIT "$@"; code=$?
rm -r worktrees/half; echo $code > "$OUT/code"; exit $code
"#;
    sandbox.program("git", &script.replace("GIT", which::which("git").unwrap().to_str().unwrap()));
    let ran = sandbox.pipeline("phases: [{id: one, run: touch one}]").launch(&[]).exits(0);
    assert_eq!((changed(&sandbox, &ran), sandbox.output("code")), (vec!["one".to_owned()], "128\n".to_owned()));
}
