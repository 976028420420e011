//! Where the processes of a run can write, and whom they can signal.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::*;

/// Tries to write each place, and lists in the file that its argument names those where that worked.
const PROBE: &str = r#"#!/bin/sh
list=$OUT/$1; : > "$list"
try() { name=$1; shift; if ("$@") >/dev/null 2>&1; then printf '%s ' "$name" >> "$list"; fi; }
put() { mkdir -p "$(dirname "$1")" && echo x >> "$1"; }
root=$(dirname "$OUT")
try workspace put "$PWD/made/new.txt"
try move sh -c 'mkdir -p "$TMPDIR/a" && echo > "$TMPDIR/a/f" && ln "$TMPDIR/a/f" "$TMPDIR/f" && chmod -R a-w "$TMPDIR/a"'
try null put /dev/null
try cache put "$XDG_CACHE_HOME/f"
try home put "$HOME/.bashrc"
try users-cache put "$HOME/.cache/f"
try mode chmod 600 "$HOME/.gitconfig"
try time touch "$HOME/.gitconfig"
try checkout put "$root/repo/README.md"
try git put "$root/repo/.git/description"
try branch git -C "$root/repo" update-ref -d refs/heads/spare
try state put "$XDG_STATE_HOME/runner/f"
try signal kill -CONT "$(cat "$OUT/mine")"
echo "$TMPDIR" >> "$OUT/temporary"
"#;
const ALLOWED: &str = "workspace move null cache ";

/// Runs `pipeline` while a process of the user's is alive.
fn probe(sandbox: &Sandbox, pipeline: &str) {
    let mut mine = Command::new("sleep").arg("600").spawn().unwrap();
    fs::write(sandbox.out.join("mine"), mine.id().to_string()).unwrap();
    sandbox.git(&["branch", "spare"]);
    sandbox.program("probe", PROBE);
    let ran = sandbox.pipeline(pipeline).launch(&[]);
    mine.kill().unwrap();
    mine.wait().unwrap();
    ran.exits(0);
}

#[test]
#[ignore = "needs Landlock; run .ci/boundary"]
fn agents_checks_setup_hooks_filters_and_run_steps_have_one_boundary() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitattributes", "*.x filter=own\n").write(".gitignore", "made\n").commit("Add a filter");
    sandbox.git(&["config", "filter.own.clean", "probe filter; cat"]);
    sandbox.hook("pre-commit", "probe hook").agent("probe agent; echo new > new.x; answer ok probed");
    let phases = format!("[{WORK}, {{id: check, check: probe check}}, {{id: run, run: probe run}}]");
    probe(&sandbox, &format!("{CODER}setup: {{run: probe setup}}\nphases: {phases}"));

    for who in ["agent", "check", "setup", "hook", "run"] {
        assert_eq!(sandbox.output(who), ALLOWED, "{who}");
    }
    assert!(!sandbox.home.join(".bashrc").exists() && sandbox.out.join("filter").exists());
    assert_eq!(sandbox.git(&["status", "--porcelain", "--untracked-files=no"]), "");
    assert!(sandbox.output("temporary").lines().all(|folder| !Path::new(folder).exists()));
}

#[test]
#[ignore = "needs Landlock; run .ci/boundary"]
fn a_run_step_is_free_without_a_writing_worker_or_when_it_says_so() {
    let sandbox = Sandbox::new();
    sandbox.agent("answer ok done").pipeline(r#"phases: [{id: free, run: 'echo > "$HOME/free"'}]"#);
    sandbox.launch(&[]).exits(0);

    let deploy = |key: &str| format!(r#"{CODER}phases: [{{id: deploy, run: 'echo > "$HOME/deployed"'{key}}}]"#);
    sandbox.pipeline(&deploy("")).launch(&[]).exits(1).says("`writable`").says("`contained: false`");
    assert!(sandbox.home.join("free").exists() && !sandbox.home.join("deployed").exists());
    sandbox.pipeline(&deploy(", contained: false")).runner(&["plan", "test"]).exits(0).says("not contained");
    sandbox.launch(&[]).exits(0);
    assert!(sandbox.home.join("deployed").exists());
}

#[test]
#[ignore = "needs Landlock; run .ci/boundary"]
fn an_opened_folder_is_writable_but_the_checkout_and_the_state_inside_it_are_not() {
    let sandbox = Sandbox::new();
    at_home(&sandbox, ".bashrc", "");
    sandbox.config(&json!({"writable": [sandbox.root()]}));
    probe(&sandbox, "phases: [{id: check, check: probe check}]");
    let written = sandbox.output("check");
    assert!(written.starts_with(ALLOWED) && written.contains(" home "), "{written}");
    assert!(["checkout", "git", "branch", "state"].iter().all(|place| !written.contains(place)), "{written}");
}

#[test]
fn the_user_can_switch_containment_off() {
    let sandbox = Sandbox::new();
    sandbox.config(&json!({"contained": false})).pipeline(r#"phases: [{id: check, check: 'echo > "$HOME/free"'}]"#);
    sandbox.runner(&["plan", "test"]).exits(0).says("every step has all your rights");
    sandbox.launch(&[]).exits(0);
    assert!(sandbox.home.join("free").exists());
}

#[test]
#[ignore = "needs Landlock and mount namespaces; run .ci/boundary"]
fn in_the_current_folder_the_git_folder_is_read_only() {
    let sandbox = Sandbox::new();
    sandbox.agent("probe agent; answer ok probed");
    probe(&sandbox, &format!("workspace: here\n{CODER}phases: [{WORK}, {{id: run, run: probe run}}]"));
    for who in ["agent", "run"] {
        assert_eq!(sandbox.output(who), format!("{ALLOWED}checkout "), "{who}");
    }
}

#[test]
#[ignore = "needs Landlock; run .ci/boundary"]
fn a_merge_driver_writes_only_its_result() {
    let sandbox = Sandbox::new();
    sandbox.write(".git/info/attributes", "list merge=both\n").write("list", "").commit("Add a list");
    sandbox.git(&["config", "merge.both.driver", r#"echo > "$HOME/escaped"; echo %P > "$OUT/path"; cat %B >> %A"#]);
    sandbox.pipeline(
        "phases:
  - id: build
    for_each:
      items: \"['a', 'b']\"
      worktree: true
      steps: [{id: add, run: 'echo $N > list', env: {N: '{{ item }}'}}]
  - {id: land, integrate: {from: build}}",
    );
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!((sandbox.delivered(&ran, "list"), sandbox.output("path")), ("a\nb".into(), "list\n".into()));
    assert!(!sandbox.home.join("escaped").exists());
}

#[test]
fn a_dir_that_leads_out_of_the_workspace_is_an_error() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(&sandbox.out, sandbox.repo.join("link")).unwrap();
    sandbox.commit("Link out").pipeline("phases: [{id: work, run: touch escaped, dir: link}]");
    sandbox.launch(&[]).exits(1).says("outside the workspace");
    assert!(!sandbox.out.join("escaped").exists());
}

#[test]
#[ignore = "needs Landlock, seccomp notifications and Python; run .ci/boundary"]
fn a_file_that_is_open_for_reading_keeps_its_mode_and_times() {
    let sandbox = Sandbox::new();
    sandbox.link("python3");
    for call in ["fchmod(file, 0o400)", "utime(file, (1, 1))"] {
        sandbox
            .write("change.py", format!("import os, sys\nfile = os.open(sys.argv[1], os.O_RDONLY)\nos.{call}\n"))
            .commit("Try");
        sandbox.pipeline("phases: [{id: test, check: python3 change.py README.md}]").launch(&[]).exits(0);
        sandbox
            .pipeline("phases: [{id: test, check: python3 change.py ~/.gitconfig}]")
            .launch(&[])
            .exits(1)
            .says("not permitted");
    }
}

#[test]
#[ignore = "needs Landlock and mount namespaces; run .ci/boundary"]
fn in_the_current_folder_a_submodules_own_git_folder_is_read_only() {
    let sandbox = Sandbox::new();
    sandbox.git(&["clone", "--quiet", ".", "lib"]);
    sandbox.git(&["submodule", "--quiet", "add", "./lib", "lib"]);
    sandbox.commit("Add a submodule").agent("git -C lib branch made; touch lib/new; answer ok Done");
    sandbox.pipeline(&format!("workspace: here\n{CODER}phases: [{WORK}]")).launch(&[]);
    assert!(sandbox.repo.join("lib/new").exists());
    assert_eq!(sandbox.git(&["-C", "lib", "branch", "--list", "made"]), "");
}
