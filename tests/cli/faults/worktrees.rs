//! What a step finds in its worktree, and what counts as its edit.

use std::fs;

use super::*;

#[test]
fn a_check_is_undone_except_for_ignored_output() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "build/\n").write("gone.txt", "").commit("Ignore").pipeline(
        "phases:
  - id: messy
    check: echo x >> README.md; rm gone.txt; mkdir -p build new/deep; touch build/out new/deep/f
  - id: after
    run: |
      [ -e build/out ]
      [ ! -e new ]
      [ -z \"$(git status --porcelain)\" ]",
    );
    assert!(changed(&sandbox, &sandbox.launch(&[]).exits(0)).is_empty());
}

#[test]
fn every_kind_of_edit_is_seen_however_quiet() {
    let sandbox = Sandbox::new();
    for name in ["same.txt", "hidden.txt", "mode.sh", "file", "folder/inner"] {
        sandbox.write(name, "one\n");
    }
    sandbox.commit("Add files").pipeline(
        r#"
phases:
  - {id: empty, run: mkdir later}
  - {id: nothing, run: 'true'}
  - {id: same, run: 'cp -p same.txt "$OUT"; echo two > same.txt; touch -r "$OUT/same.txt" same.txt'}
  - {id: fill, run: touch later/f}
  - {id: mode, run: chmod +x mode.sh}
  - {id: swap, run: 'rm -r file folder; mkdir file; touch file/inner; ln -s file folder'}
  - {id: hidden, run: 'git update-index --assume-unchanged hidden.txt; echo two > hidden.txt'}
  - {id: nested, run: 'git init --quiet made/crate; echo code > made/crate/lib.rs'}
"#,
    );
    let expected = "file file/inner folder folder/inner hidden.txt later/f made/crate/lib.rs mode.sh same.txt";
    assert_eq!(changed(&sandbox, &sandbox.launch(&[]).exits(0)).join(" "), expected);
}

#[test]
fn steps_that_change_nothing_start_no_git() {
    let sandbox = Sandbox::new();
    let git = fs::read_link(sandbox.bin.join("git")).unwrap();
    sandbox.program("git", &format!("#!/bin/sh\necho \"$*\" >> \"$OUT/git\"\nexec '{}' \"$@\"\n", git.display()));
    let steps: String = (0..20).map(|n| format!("  - {{id: s{n}, run: 'true'}}\n")).collect();
    // The first step gives the clock time to move on from the checkout.
    let mark = r#"run: 'echo mark >> "$OUT/git"'"#;
    sandbox.pipeline(&format!(
        "phases:\n  - {{id: a, run: sleep 0.1}}\n  - {{id: b, {mark}}}\n{steps}  - {{id: c, {mark}}}"
    ));
    sandbox.launch(&[]).exits(0);
    assert!(sandbox.output("git").contains("mark\nmark\n"), "{}", sandbox.output("git"));
}

#[test]
fn worktree_escape_by_a_command_that_commits_and_switches_branch_still_gives_its_edits() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"
phases:
  - id: own_git
    run: |
      git switch --quiet --create side
      echo a > committed.txt; git add .; git commit --quiet -m Mine
      echo b > loose.txt; touch "$(git rev-parse --git-path index.lock)"
  - id: next
    run: '[ -z "$(git branch --show-current)" ]; echo c > next.txt'
"#,
    );
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(changed(&sandbox, &ran), ["committed.txt", "loose.txt", "next.txt"]);
    assert_eq!(sandbox.git(&["branch", "--list", "side"]), "");
}

#[test]
fn a_reused_worktree_has_nothing_of_its_last_item_but_the_cache() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "target/\n*.log\n").write("src/lib.rs", "").commit("Ignore").pipeline(
        r#"
setup: {cache: [target/cache]}
phases:
  - id: each
    for_each:
      items: "['a', 'b']"
      worktree: true
      concurrency: 1
      steps:
        - id: look
          env: {ITEM: "{{ item }}"}
          run: |
            find . -mindepth 1 ! -path './.git/*' | sort | tr '\n' ' ' > "$OUT/$ITEM"; cat README.md >> "$OUT/$ITEM"
            mkdir -p target/cache target/locked empty; touch target/cache/kept target/locked/f a.log new.txt
            chmod 500 target/locked; echo more >> README.md; git init --quiet src
"#,
    );
    sandbox.launch(&[]).exits(0);
    let start = "./.git ./.gitignore ./README.md ./src ./src/lib.rs";
    assert_eq!(sandbox.output("a"), format!("{start} A project.\n"));
    assert_eq!(sandbox.output("b"), format!("{start} ./target ./target/cache ./target/cache/kept A project.\n"));
    // Whoever is not root could not remove the sandbox otherwise.
    sandbox.runner(&["clean"]).exits(0);
}

#[test]
fn what_setup_leaves_is_there_for_every_step_and_is_no_step_s_edit() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "deps/\n").write("lock", "old\n").write("other", "old\n").commit("Add").pipeline(
        r#"
setup:
  run: echo >> "$OUT/setups"; mkdir deps gen; touch deps/lib gen/code; echo new > lock; echo new > other
phases:
  - {id: messy, check: 'rm gen/code; echo check > lock'}
  - {id: edit, run: 'grep -q new lock; [ -e gen/code ]; touch gen/mine; echo mine >> other'}
  - {id: pause, gate: hard, reason: Look.}
  - {id: later, run: 'grep -q new lock; [ -e gen/code ]; [ -e deps/lib ]; grep -q mine other'}
"#,
    );
    let run = sandbox.launch(&[]).exits(3).field("run");
    sandbox.runner(&["clean"]).exits(0).says("can be resumed");
    let ran = sandbox.runner(&["approve", &run, "pause", "--resume", "--json"]).exits(0);
    assert_eq!(changed(&sandbox, &ran), ["gen/mine", "other"]);
    assert_eq!(sandbox.output("setups"), "\n");
}

#[test]
fn a_failed_setup_is_an_error_with_its_output_before_any_agent_starts() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"echo > "$OUT/started""#);
    sandbox.pipeline(&format!(
        "setup: {{run: 'echo no network; exit 3'}}\n{CODER}phases: [{{id: a, worker: coder, prompt: Go.}}]"
    ));
    assert_eq!(sandbox.launch(&[]).exits(1).says("exited with 3: no network").step("a")["status"], "error");
    assert_eq!(sandbox.output("started"), "");
}

#[test]
fn a_worker_in_a_folder_without_git_has_its_changes_listed() {
    let sandbox = Sandbox::new();
    fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
    sandbox.write(".gitignore", "*.log\n").agent("touch new.txt a.log; rm README.md; answer ok done").pipeline(
        &format!(
            "workspace: here\n{CODER}phases:
  - {{id: work, worker: coder, prompt: Go.}}
  - {{id: seen, assert: \"steps.work.changed_files == ['README.md', 'new.txt']\"}}"
        ),
    );
    sandbox.launch(&[]).exits(0);
    assert!(!sandbox.repo.join(".git").exists());
}
