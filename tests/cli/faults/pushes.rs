//! Pushes with the hooks and remote settings that people have.

use std::fs;

use super::*;

const PUSHES: &str = "phases: [{id: work, run: echo new > file}, {id: share, publish: {push: {}}}]";

fn has_branch(sandbox: &Sandbox, remote: &Path, ran: &Ran) -> bool {
    !sandbox.git(&["ls-remote", remote.to_str().unwrap(), &ran.field("branch")]).is_empty()
}

#[test]
fn a_pre_push_hook_sees_what_is_pushed_and_not_the_users_files() {
    let sandbox = Sandbox::new();
    let origin = sandbox.add_origin();
    sandbox.git(&["remote", "set-url", "origin", "../out/origin.git"]);
    sandbox.hook(
        "pre-push",
        r#"echo formatted > README.md; grep -q new file && [ -e "$OUT/allow" ] || { echo not yet; exit 1; }"#,
    );
    // As husky keeps them: in a folder that no worktree has.
    fs::rename(sandbox.repo.join(".git/hooks"), sandbox.repo.join(".hooks")).unwrap();
    sandbox.git(&["config", "core.hooksPath", ".hooks"]);
    sandbox.pipeline(PUSHES).write("README.md", "A draft.\n");
    let refused = sandbox.launch(&["--allow", "push", "--jobs", "1"]).exits(1).says("not yet");
    assert!(!has_branch(&sandbox, &origin, &refused));

    fs::write(sandbox.out.join("allow"), "").unwrap();
    let ran = sandbox.runner(&["resume", "--json"]).exits(0);
    assert!(has_branch(&sandbox, &origin, &ran));
    assert_eq!(changed(&sandbox, &ran), ["file"]);
    assert_eq!(fs::read_to_string(sandbox.repo.join("README.md")).unwrap(), "A draft.\n");
}

#[test]
fn a_push_is_confirmed_where_it_went() {
    let sandbox = Sandbox::new();
    let (origin, fork) = (sandbox.add_origin(), sandbox.out.join("fork.git"));
    sandbox.git(&["init", "--quiet", "--bare", fork.to_str().unwrap()]);
    sandbox.git(&["remote", "set-url", "--push", "origin", fork.to_str().unwrap()]);
    let ran = sandbox.pipeline(PUSHES).launch(&["--allow", "push"]).exits(0);
    assert!(has_branch(&sandbox, &fork, &ran) && !has_branch(&sandbox, &origin, &ran));
}

#[test]
#[ignore = "needs util-linux's script; run .ci/git"]
fn a_prompt_for_a_passphrase_finds_no_terminal() {
    let sandbox = Sandbox::new();
    sandbox.program("ssh", "#!/bin/sh\n[ \"$1\" != -G ] || exit 1\nread -r passphrase < /dev/tty\necho 'Permission denied' >&2; exit 255\n");
    sandbox.git(&["remote", "add", "origin", "git@forge.invalid:acme/shop.git"]);
    sandbox.pipeline("phases: [{id: share, publish: {push: {}}}]").link("script");
    let launch = format!("{} launch test --yes --allow push", assert_cmd::cargo::cargo_bin!("runner").display());
    let mut on_terminal = sandbox.command(sandbox.bin.join("script"));
    on_terminal.args(["--quiet", "--return", "--command", &launch, "/dev/null"]).env("SHELL", sandbox.bin.join("sh"));
    crate::support::Ran::from(on_terminal.output().unwrap()).exits(2).says("does not let you push");
}
