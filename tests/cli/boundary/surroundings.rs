//! The plan shows, and its fingerprint covers, what decides a run besides the pipeline.

use serde_json::json;

use super::*;

fn with_remotes() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["origin", "fork"] {
        let path = sandbox.root().join(format!("{name}.git")).display().to_string();
        sandbox.git(&["init", "--quiet", "--bare", &path]);
        sandbox.git(&["remote", "add", name, &path]);
        sandbox.git(&["push", "--quiet", name, "main"]);
    }
    sandbox
}

#[test]
fn each_change_refuses_the_reviewed_plan_and_a_resume_until_it_is_planned_again() {
    type Change = fn(&mut Sandbox);
    let changes: [(&str, Change); 6] = [
        ("the address that pushes go to", |it| _ = it.git(&["config", "remote.origin.pushurl", "/elsewhere"])),
        ("the address that pushes go to", |it| _ = it.git(&["config", "remote.pushDefault", "fork"])),
        ("the git hook `pre-commit`", |it| _ = it.hook("pre-commit", "true")),
        ("the copied file `.env`", |it| _ = it.write(".env", "MODE=production\n")),
        ("`writable` in config.yaml", |it| _ = it.config(&json!({"writable": ["~/more"]}))),
        ("the variable `MAKEFLAGS`", |it| set(it, "MAKEFLAGS", "-i")),
    ];
    for (what, change) in changes {
        let mut sandbox = with_remotes();
        sandbox.write(".git/info/exclude", ".env\n").write(".env", "MODE=test\n");
        sandbox.pipeline("setup: {copy: [.env]}\nphases: [{id: one, run: 'true'}, {id: two, run: 'true'}]");
        let fingerprint = sandbox.runner(&["plan", "test", "--json"]).exits(0).field("launchFingerprint");
        sandbox.launch(&["--until", "one"]).exits(3);
        change(&mut sandbox);
        sandbox.runner(&["launch", "--fingerprint", &fingerprint]).exits(4).says(what);
        sandbox.runner(&["resume"]).exits(4).says(what).says("--replan");
        sandbox.runner(&["resume", "--replan"]).exits(0);
    }
}

#[test]
fn a_push_goes_to_the_fork_and_the_plan_names_what_it_would_publish() {
    let mut sandbox = with_remotes();
    sandbox.git(&["config", "branch.main.pushRemote", "fork"]);
    sandbox.commit("A private draft").hook("pre-push", r#"echo "$1" > "$OUT/hook""#);
    set(&mut sandbox, "PYTEST_ADDOPTS", "-x");
    sandbox.pipeline("phases: [{id: work, run: touch new}, {id: share, publish: {push: {}}}]");
    let plan = sandbox.runner(&["plan", "test", "--allow", "push"]).exits(0);
    plan.says("fork.git").says("private draft").says("pre-push").says("PYTEST_ADDOPTS=-x");

    let branch = sandbox.launch(&["--allow", "push"]).exits(0).field("branch");
    let has_branch = |remote| !sandbox.git(&["ls-remote", remote, &branch]).is_empty();
    assert_eq!((has_branch("fork"), has_branch("origin"), &*sandbox.output("hook")), (true, false, "fork\n"));
}
