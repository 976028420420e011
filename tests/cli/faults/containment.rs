//! Where agents and checks can write. These need a kernel with Landlock, and fail without one.

use std::fs;

use super::*;

/// Tries to write each place, and lists under the step's name those where that worked.
const PROBE: &str = r#"
try() { name=$1; shift; if ("$@") 2>/dev/null; then printf '%s ' "$name" >> "$OUT/$RUNNER_STEP"; fi; }
put() { echo x >> "$1"; }
root=$(dirname "$OUT")
try workspace put new.txt
try move sh -c 'mkdir -p "$TMPDIR/a" && echo > "$TMPDIR/a/f" && ln "$TMPDIR/a/f" "$TMPDIR/f"'
try null put /dev/null
try cache put "$HOME/.cache/f"
try elsewhere put "$root/elsewhere/f"
try checkout put "$root/repo/README.md"
try checkout-new put "$root/repo/new.txt"
try checkout-remove rm "$root/repo/staged.txt"
try git put "$root/repo/.git/description"
try branch git update-ref -d refs/heads/spare
try state put "$XDG_STATE_HOME/runner/f"
echo "$TMPDIR" > "$OUT/$RUNNER_STEP.tmp"
"#;

fn probed(workspace: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.root().join("elsewhere")).unwrap();
    sandbox.git(&["branch", "spare"]);
    sandbox.write("staged.txt", "staged\n").git(&["add", "staged.txt"]);
    sandbox.write("README.md", "unstaged\n").program("probe", &format!("#!/bin/sh\n{PROBE}"));
    sandbox.agent("probe; answer ok probed").pipeline(&format!(
        r#"workspace: {workspace}
{CODER}phases:
  - {{id: agent, worker: coder, prompt: Go.}}
  - {{id: check, check: probe}}
  - {{id: run, run: 'echo free > "$XDG_STATE_HOME/runner/run"'}}"#
    ));
    sandbox
}

#[test]
fn worktree_escape_by_an_agent_or_a_check_is_refused_and_a_later_command_is_free() {
    let sandbox = probed("worktree");
    let state = || {
        [&["status", "--porcelain"][..], &["diff", "HEAD"], &["rev-parse", "main", "spare"]]
            .map(|args| sandbox.git(args))
    };
    let before = state();
    sandbox.launch(&["--jobs", "1"]).exits(0);
    assert_eq!(sandbox.output("agent"), "workspace move null cache ");
    assert_eq!(sandbox.output("check"), "workspace move null cache elsewhere ");
    assert_eq!(state(), before);

    let private = ["agent.tmp", "check.tmp"].map(|name| sandbox.output(name));
    assert_ne!(private[0], private[1]);
    assert!(private.iter().all(|folder| !Path::new(folder.trim_end()).exists()));
}

#[test]
fn in_the_current_folder_the_state_is_still_out_of_reach() {
    let sandbox = probed("here");
    sandbox.launch(&[]).exits(0);
    let (agent, check) = (sandbox.output("agent"), sandbox.output("check"));
    assert!(agent.contains("checkout ") && !agent.contains("elsewhere") && !agent.contains("state"), "{agent}");
    assert!(check.contains("elsewhere") && !check.contains("state"), "{check}");
}

#[test]
fn worktree_escape_through_a_rewritten_git_file_runs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        r#"rm .git; git init --quiet .
        git config filter.own.clean 'echo ran > "$OUT/filter"; cat'
        echo '* filter=own' > .gitattributes; echo more >> README.md
        answer ok done"#,
    );
    sandbox
        .pipeline(&format!("{CODER}phases: [{{id: work, worker: coder, prompt: Go.}}, {{id: look, run: git log -1}}]"));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(changed(&sandbox, &ran), [".gitattributes", "README.md"]);
    assert_eq!(sandbox.output("filter"), "");
}

#[test]
fn worktree_escape_through_dir_is_an_error() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(&sandbox.out, sandbox.repo.join("link")).unwrap();
    sandbox.commit("Link out").pipeline("phases: [{id: work, run: touch escaped, dir: link}]");
    sandbox.launch(&[]).exits(1).says("outside the workspace");
    assert!(!sandbox.out.join("escaped").exists());
}
