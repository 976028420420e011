//! Launching exactly what was reviewed.

use crate::support::Sandbox;

const PIPELINE: &str = r#"inputs: {task: {type: string}}
models: {standard: {fake: medium}}
workers: {coder: {access: write}}
phases: [{id: code, worker: coder, prompt_file: code.md}]
"#;

/// A planned project, and the fingerprint of its plan.
fn planned() -> (Sandbox, String) {
    let project = Sandbox::new();
    project
        .agent(r#"touch "$OUT/started"; answer ok done"#)
        .pipeline(PIPELINE)
        .write(".runner/code.md", "Do {{ inputs.task }}.\n");
    let fingerprint =
        project.runner(&["plan", "test", "-i", "task=this", "--json"]).exits(0).field("launchFingerprint");
    (project, fingerprint)
}

#[test]
fn a_comment_or_other_line_ends_change_nothing() {
    let (project, fingerprint) = planned();
    project
        .pipeline(&format!("# A comment.\n{PIPELINE}").replace('\n', "\r\n"))
        .write(".runner/code.md", "Do {{ inputs.task }}.\r\n");
    project.runner(&["launch", "--fingerprint", &fingerprint[..12], "--jobs", "1"]).exits(0);
    project.runner(&["launch", "test", "-i", "task=this", "--expected-launch-fingerprint", &fingerprint]).exits(0);
    assert!(project.out.join("started").exists());
}

#[test]
fn any_change_starts_nothing_and_is_named() {
    type Change = fn(&Sandbox);
    let changes: [(Change, &[&str], &str); 5] = [
        (|project| _ = project.write(".runner/code.md", "Undo {{ inputs.task }}.\n"), &[], "prompt"),
        (|_| (), &["-i", "task=that"], "task"),
        (|project| _ = project.pipeline(&PIPELINE.replace("medium", "large")), &[], "model"),
        (|project| _ = project.commit("Move on"), &[], "base"),
        (|project| _ = project.pipeline("phases: oops"), &[], "can no longer be made"),
    ];
    for (change, more, named) in changes {
        let (project, fingerprint) = planned();
        change(&project);
        project.runner(&[&["launch", "--fingerprint", &fingerprint], more].concat()).exits(4).says(named);
        assert!(!project.out.join("started").exists());
        assert_eq!(project.git(&["branch", "--list", "runner/*"]), "");
    }
}

#[test]
fn a_launch_needs_a_known_fingerprint_a_terminal_or_a_yes() {
    let (project, _) = planned();
    project.runner(&["launch", "test", "-i", "task=this"]).exits(2).says("--yes");
    project.runner(&["launch", "--fingerprint", "abc"]).exits(2).says("12 digits");
    project.runner(&["launch", "--fingerprint", "0123456789ab"]).exits(2);
    project.runner(&["launch", "test", "-i", "task=this", "--fingerprint", "0123456789ab"]).exits(4);
    assert!(!project.out.join("started").exists());
}

#[test]
fn a_granted_push_that_cannot_work_is_refused_before_anything_runs() {
    let project = Sandbox::new();
    project.git(&["remote", "add", "origin", "../missing.git"]);
    project.pipeline(r#"phases: [{id: work, run: 'touch "$OUT/started"'}, {id: share, publish: {push: {}}}]"#);
    project.launch(&["--allow", "push"]).exits(2).says("does not let you push");
    assert!(!project.out.join("started").exists());
}

#[test]
fn the_machine_is_kept_awake_for_as_long_as_the_run_lasts() {
    let project = Sandbox::new();
    project.program("systemd-inhibit", "#!/bin/sh\ntouch \"$OUT/awake\"; cat; touch \"$OUT/released\"");
    project.pipeline(r#"phases: [{id: work, timeout: 2m, run: 'until [ -e "$OUT/awake" ]; do sleep 0.05; done; test ! -e "$OUT/released"'}]"#);
    project.launch(&[]).exits(0);
    crate::support::eventually("the inhibitor has ended", || project.out.join("released").exists());
}
