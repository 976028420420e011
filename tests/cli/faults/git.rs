//! git as people have it: hooks, signing, submodules, shallow clones, any file name, and other runners.

use std::fs;

use super::*;

fn items(count: usize) -> String {
    format!(
        r#"concurrency: 16
phases:
  - id: each
    for_each:
      items: range({count}) | list
      worktree: true
      concurrency: 16
      steps: [{{id: add, run: 'echo "$RUNNER_STEP" > "item-$ITEM"', env: {{ITEM: "{{{{ item }}}}"}}}}]
"#
    )
}

#[test]
fn git_lock_race() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(&items(8));
    let foreign = sandbox.repo.join(".git/config.lock");
    fs::write(&foreign, "").unwrap();
    for ran in [start(&sandbox), start(&sandbox)].map(finish) {
        let ran = ran.exits(0);
        for item in 0..8 {
            let commit = ran.step(&format!("each[{item}]"))["commit"].as_str().unwrap().to_owned();
            assert_eq!(sandbox.git(&["diff", "--name-only", "main", &commit]), format!("item-{item}"));
        }
    }
    assert_eq!(sandbox.git(&["branch", "--list", "runner/*"]).lines().count(), 2 * (8 + 1));
    assert!(foreign.exists());
    sandbox.git(&["fsck"]);
}

#[test]
#[ignore = "slow; run .ci/git"]
fn git_lock_race_of_200_items_leaves_nothing_once_they_are_merged() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(&format!("{}  - {{id: land, integrate: {{from: each}}}}", items(200)));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(changed(&sandbox, &ran).len(), 200);
    assert!(worktrees(&sandbox).len() <= 17);

    sandbox.runner(&["clean"]).exits(0);
    assert!(worktrees(&sandbox).is_empty());
    assert_eq!(sandbox.git(&["branch"]).lines().count(), 202);
    sandbox.git(&["merge", "--squash", &ran.field("branch")]);
    sandbox.commit("Take all").runner(&["clean"]).exits(0);
    assert_eq!(sandbox.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}

#[test]
fn hooks_signing_a_hook_rewrites_the_commit_and_no_checkout_hook_runs() {
    let sandbox = Sandbox::new();
    sandbox.hook("pre-commit", "echo formatted >> new.txt; git add new.txt");
    sandbox.hook("commit-msg", r#"printf '\nChecked: yes\n' >> "$1""#);
    sandbox.hook("post-checkout", r#"echo > "$OUT/checkout""#);
    sandbox.agent("echo raw > new.txt; git add new.txt; answer ok done").pipeline(&format!(
        "{CODER}phases:
  - {{id: work, worker: coder, prompt: Go., commit: '#1: add'}}
  - {{id: sees, check: grep -q formatted new.txt}}"
    ));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.delivered(&ran, "new.txt"), "raw\nformatted");
    let commit = sandbox.git(&["log", "-1", "--format=%an %B", &ran.field("branch")]);
    assert!(commit.starts_with("Test #1: add\n\nChecked: yes\nRunner-Run: "), "{commit}");
    assert_eq!(sandbox.output("checkout"), "");
}

#[test]
fn hooks_signing_a_refusal_fails_the_step_shows_why_and_keeps_the_edits() {
    let sandbox = Sandbox::new();
    sandbox.hook("pre-commit", "echo 'lint: line too long'; exit 1");
    let ran = sandbox.pipeline("phases: [{id: work, run: echo kept > new.txt}]").launch(&[]).exits(1);
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("lint: line too long"));
    assert_eq!(sandbox.delivered(&ran, "new.txt"), "kept");
}

#[test]
fn hooks_signing_the_signer_signs_and_cannot_wait_at_a_terminal() {
    let sandbox = Sandbox::new();
    let signs = r#"#!/bin/sh
        cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
        printf -- '-----BEGIN PGP SIGNATURE-----\n\nsigned\n-----END PGP SIGNATURE-----\n'"#;
    sandbox.git(&["config", "gpg.program", sandbox.program("signer", signs).to_str().unwrap()]);
    sandbox.git(&["config", "commit.gpgSign", "true"]);
    let ran = sandbox.pipeline("phases: [{id: work, run: echo kept > new.txt}]").launch(&[]).exits(0);
    assert!(sandbox.git(&["cat-file", "commit", &ran.field("branch")]).contains("gpgsig"));

    sandbox.program("signer", "#!/bin/sh\nread -r passphrase < /dev/tty\n");
    let ran = sandbox.launch(&[]).exits(1).says("signer");
    assert_eq!(sandbox.delivered(&ran, "new.txt"), "kept");
}

/// A checkout with the submodule `vendor/lib`, whose origin has since gone.
#[test]
fn submodule_lfs_a_worktree_has_its_submodules_and_clean_removes_them() {
    let sandbox = with_submodule();
    let config = || fs::read(sandbox.repo.join(".git/config")).unwrap();
    let before = config();
    sandbox.pipeline(
        "phases:
  - {id: messy, check: 'echo x > vendor/lib/lib.txt; touch vendor/lib/stray'}
  - {id: copy, run: '[ ! -e vendor/lib/stray ]; cp vendor/lib/lib.txt copy.txt'}",
    );
    for _ in 0..2 {
        let ran = sandbox.launch(&[]).exits(0);
        assert_eq!(changed(&sandbox, &ran), ["copy.txt"]);
        assert_eq!(sandbox.delivered(&ran, "copy.txt"), "library");
    }
    sandbox.runner(&["clean"]).exits(0);
    assert!(worktrees(&sandbox).is_empty());
    assert_eq!(config(), before);
    assert_eq!(sandbox.git(&["-C", "vendor/lib", "status", "--porcelain"]), "");
}

#[test]
fn submodule_lfs_edits_inside_a_submodule_are_named_and_protected() {
    let sandbox = with_submodule();
    sandbox.pipeline("phases: [{id: work, run: echo mended > vendor/lib/lib.txt}]");
    sandbox.launch(&[]).exits(1).says("inside the submodule `vendor/lib`");
    sandbox.pipeline("phases: [{id: other, run: grep -q library vendor/lib/lib.txt}]").launch(&[]).exits(0);
    sandbox.runner(&["clean"]).exits(0).says("inside the submodule");
    let [kept] = worktrees(&sandbox).try_into().unwrap();
    assert_eq!(fs::read_to_string(kept.join("vendor/lib/lib.txt")).unwrap(), "mended\n");
}

#[test]
fn submodule_lfs_an_incomplete_worktree_fails_before_an_agent_starts() {
    let fails = |sandbox: &Sandbox, cause: &str| {
        sandbox
            .agent(r#"echo > "$OUT/started""#)
            .pipeline(&format!("{CODER}phases: [{{id: a, worker: coder, prompt: Go.}}]"));
        sandbox.launch(&[]).exits(1).says(cause);
        assert!(sandbox.output("started").is_empty() && worktrees(sandbox).is_empty());
    };
    let sandbox = with_submodule();
    sandbox.git(&["submodule", "deinit", "--all"]);
    fails(&sandbox, "the submodule `vendor/lib` cannot be fetched");

    let sandbox = Sandbox::new();
    sandbox.write("art/.gitattributes", "*.png filter=lfs\n").write("art/a.png", "a pointer\n").commit("Add art");
    fails(&sandbox, "`art/a.png` is stored in Git LFS");
    for (name, value) in [("smudge", "git-lfs smudge"), ("clean", "cat"), ("required", "true")] {
        sandbox.git(&["config", &format!("filter.lfs.{name}"), value]);
    }
    fails(&sandbox, "git-lfs");
}

#[test]
fn a_shallow_and_sparse_clone_gives_whole_worktrees() {
    let mut sandbox = Sandbox::new();
    sandbox.write("far/away.txt", "there\n").commit("Add a folder");
    sandbox.git(&["clone", "--depth=1", "--sparse", &format!("file://{}", sandbox.repo.display()), "../clone"]);
    sandbox.repo.set_file_name("clone");
    let ran = sandbox.pipeline("phases: [{id: work, run: echo more >> far/away.txt}]").launch(&[]).exits(0);
    assert_eq!(sandbox.delivered(&ran, "far/away.txt"), "there\nmore");
}

#[test]
fn non_ascii() {
    let mut sandbox = Sandbox::new();
    let moved = sandbox.repo.with_file_name("mon dépôt 项目 🚀");
    fs::rename(&sandbox.repo, &moved).unwrap();
    sandbox.repo = moved;
    sandbox.write("测试/é \"a\".txt", "guarded\n").commit("Guard");
    sandbox.agent(r#"case $PROMPT in *MOVE*) mv 测试/* moved;; *) touch -- '-新 🚀*';; esac; answer ok 完成"#);
    let long = "很长的标题🚀".repeat(30);
    sandbox.pipeline(&format!(
        r#"workers: {{coder: {{access: write, protect: ["测试/**"]}}}}
phases:
  - id: each
    for_each:
      items: "['Café', 'cafe', '{long}', 'MOVE']"
      worktree: true
      partial: true
      steps: [{{id: work, worker: coder, prompt: "{{{{ item }}}}"}}]"#
    ));
    let ran = sandbox.launch(&[]).exits(5);
    let steps = ran.json()["steps"].as_array().unwrap().clone();
    let refused: Vec<_> = steps.iter().filter(|step| step["id"] == "work" && step["status"] == "failed").collect();
    assert!(refused.len() == 1 && refused[0]["summary"].as_str().unwrap().contains("测试/é"), "{refused:?}");
    let branches = sandbox.git(&["branch", "--format=%(refname)", "--no-merged=main"]);
    assert_eq!(branches.lines().count(), 3);
    for branch in branches.lines() {
        assert_eq!(sandbox.git(&["diff", "-z", "--name-only", "main", branch]), "-新 🚀*\0");
    }
}

#[test]
fn hooks_signing_what_a_hook_refuses_is_not_delivered_by_going_on() {
    let edit = "{id: edit, run: echo kept > edit.txt}";
    for (step, code) in [
        ("run: echo kept > edit.txt, on_failure: continue".to_owned(), 0),
        ("run: 'echo kept > edit.txt; false', on_failure: continue".to_owned(), 0),
        (format!("commit: Do, on_failure: continue, steps: [{edit}]"), 0),
        (format!("commit: Do, on_failure: continue, steps: [{edit}, {{id: no, assert: 1 == 2}}]"), 0),
        (format!("loop: {{max: 2, steps: [{edit}]}}"), 1),
        (format!("for_each: {{items: '[1]', partial: true, steps: [{edit}]}}"), 1),
        (format!("commit: Do, steps: [{edit}, {{id: deploy, run: 'true', grant: deploy}}]"), 1),
    ] {
        let sandbox = Sandbox::new();
        sandbox.hook("pre-commit", "exit 1");
        let ran = sandbox.pipeline(&format!("phases: [{{id: work, {step}}}]")).launch(&[]).exits(code);
        if code == 0 {
            assert_eq!(sandbox.git(&["diff", "main", &ran.field("branch")]), "", "{step}");
            assert_eq!(rescued(&sandbox, "edit.txt"), "kept", "{step}");
        }
        sandbox.runner(&["resume"]).exits(code);
    }
}
