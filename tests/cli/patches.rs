//! `patch`, and `eject`, which makes a copy of the result.

use std::fs;

use serde_json::Value;

use crate::support::Sandbox;

const BASE: &str = r#"version: 1
name: base
vars: {greeting: hello}
workers: {reader: {}}
phases:
  # The first comment.
  - {id: first, worker: reader, prompt_file: prompts/first.md}
  - id: again
    loop:
      max: 1
      steps:
        - {id: test, worker: reader, prompt: Test}
        # The second comment.
        - {id: verdict, assert: steps.test.status == 'ok'}
  - {id: left, use: part.yaml}
  - {id: right, use: part.yaml}
checkpoint:
  - {id: note, check_file: note.sh}
"#;

const PART: &str = "version: 1\ninherit: true\nphases:\n  - {id: test, worker: reader, prompt: Part}\n";

/// A project whose `test.yaml` extends a base in another folder. Its third line is the first of `more`.
fn project(more: &str) -> Sandbox {
    let project = Sandbox::new();
    project.agent(
        r#"echo "$RUNNER_STEP" >> "$OUT/calls"; echo "$PROMPT" > "$OUT/$(echo "$RUNNER_STEP" | tr / -)"; answer ok Done"#,
    );
    project.write("team/base.yaml", BASE).write("team/part.yaml", PART).write("team/note.sh", "true\r\n");
    project.write("team/prompts/first.md", "Say {{ vars.greeting }}.\n");
    project.write(".runner/test.yaml", format!("name: test\nextends: ../team/base.yaml\n{more}"));
    project
}

fn only_diagnostic(project: &Sandbox) -> Value {
    let mut found = project.runner(&["validate", "test", "--json"]).json()["diagnostics"].take();
    assert_eq!(found.as_array().unwrap().len(), 1, "{found:#}");
    found[0].take()
}

const PATCHES: &str = "patch:
  - {before: first, insert: [{id: zero, worker: reader, prompt_file: zero.md}]}
  - {at: first, append_prompt: 'House rule: {{ vars.greeting }}'}
  - {after: again/test, insert: [{id: lint, worker: reader, prompt: 1.10}]}
  - {at: again, set: {loop: {max: 2}}}
  - {at: right/test, set: {prompt_file: zero.md}}
  - {remove: left}
  - {after: note, insert: [{id: more, check: 'true'}]}
";

fn assert_runs_as_patched(project: &Sandbox) {
    project.launch(&[]).exits(0);
    assert_eq!(project.output("calls"), "zero\nfirst\nagain[1]/test\nagain[1]/lint\nright/test\n");
    assert!(project.output("first").contains("Say hello.\n\nHouse rule: hello"));
    assert!(project.output("again[1]-lint").contains("1.10"));
    assert!(project.output("right-test").contains("Mine"));
    project.runner(&["plan", "test"]).exits(0).says("up to 2 rounds").says("more  check true");
}

#[test]
fn patches_insert_change_and_remove_steps_also_inside_a_used_file() {
    let project = project(PATCHES);
    project.write(".runner/zero.md", "Mine");
    project.runner(&["validate", "--strict"]).exits(0);
    let plan = project.runner(&["plan", "test"]).exits(0).says("Patched by .runner/test.yaml");
    plan.says("adds lint after again/test").says("sets prompt_file of right/test").says("removes left");
    assert_runs_as_patched(&project);
}

#[test]
fn patches_stack_and_paths_count_from_the_file_that_names_them() {
    let project = project("");
    let middle = "extends: ../base.yaml\npatch:
  - {after: left/test, insert: [{id: mine, worker: reader, prompt_file: mine.md}]}
  - {at: first, append_prompt: One}";
    project.write("team/more/middle.yaml", middle).write("team/more/mine.md", "Mine");
    let own =
        "extends: ../team/more/middle.yaml\npatch: [{at: mine, append_prompt: Too}, {at: first, append_prompt: Two}]";
    project.write(".runner/test.yaml", own).launch(&[]).exits(0);
    assert_eq!(project.output("calls"), "first\nagain[1]/test\nleft/test\nleft/mine\nright/test\n");
    assert!(project.output("left-mine").contains("Mine\n\nToo"));
    assert!(project.output("first").contains("Say hello.\n\nOne\n\nTwo"));
}

#[test]
fn with_all_a_patch_changes_every_step_that_it_names() {
    let project = project(
        "patch:
  - {after: test, all: true, insert: [{id: more, worker: reader, prompt: More}]}
  - {at: more, all: true, append_prompt: Rule}",
    );
    project.launch(&[]).exits(0);
    assert!(
        ["again[1]", "left", "right"].iter().all(|at| project.output(&format!("{at}-more")).contains("More\n\nRule"))
    );
}

#[test]
fn in_a_parallel_a_patch_keeps_the_order_that_it_says() {
    let project = project("patch:\n  - {after: a, insert: [{id: b, assert: steps.a.status == 'ok'}]}\n  - {remove: c}");
    let base = "version: 1\nphases:\n  - id: all\n    parallel:
      - {id: a, check: sleep 0.2}
      - {id: c, check: 'false', needs: [a]}
      - {id: d, assert: steps.b.status == 'ok', needs: [c]}";
    project.write("team/base.yaml", base).launch(&[]).exits(0);
}

#[test]
fn each_mistake_is_on_the_line_of_the_patch_that_makes_it() {
    for (patch, code, words) in [
        ("{at: frist, set: {timeout: 5m}}", "unknown-step", "`first`"),
        ("{at: 'again[2]/test', set: {timeout: 5m}}", "unknown-step", "`again/test`"),
        ("{at: test, set: {timeout: 5m}}", "bad-patch", "`again/test` or `left/test` or `right/test`"),
        ("{at: first, set: {timout: 5m}}", "unknown-key", "`timeout`"),
        ("{at: left/test, set: {timeout: soon}}", "bad-value", "duration"),
        ("{at: first, set: {prompt_file: gone.md}}", "missing-file", ".runner/gone.md"),
        ("{at: first, append_prompt: 'Say {{ vars.greting }}'}", "unknown-field", "`greeting`"),
        ("{at: verdict, append_prompt: Hello}", "bad-patch", "no `worker`"),
        ("{after: first, insert: [{id: x, worker: nobody, prompt: Go}]}", "unknown-worker", "nobody"),
        ("{after: first, insrt: [{id: x, run: 'true'}]}", "unknown-key", "`insert`"),
        ("{at: first, insert: [{id: x, run: 'true'}]}", "bad-patch", "does not go with"),
        ("{before: left, insert: [{id: right, run: 'true'}]}", "duplicate-id", "team/base.yaml:16"),
        ("{remove: again/test}", "unknown-step", "team/base.yaml:14"),
    ] {
        let harmless = "{before: again, insert: [{id: extra, run: 'true'}]}";
        let found = only_diagnostic(&project(&format!("patch:\n  - {harmless}\n  - {patch}\n  - {{remove: note}}")));
        let is_placed = found["file"] == ".runner/test.yaml" && found["line"] == 5;
        assert!(is_placed && found["code"] == code && found.to_string().contains(words), "{patch}: {found:#}");
    }
}

#[test]
fn a_mistake_of_the_base_or_of_a_new_prompt_stays_in_its_own_file() {
    let project = project("patch: [{before: first, insert: [{id: x, worker: reader, prompt_file: x.md}]}]");
    project.write(".runner/x.md", "One\n{{ nothing }}");
    let found = only_diagnostic(&project);
    assert!(found["file"] == ".runner/x.md" && found["line"] == 2, "{found:#}");
    project.write(".runner/x.md", "Fine").write("team/base.yaml", BASE.replace("max: 1", "max: 0"));
    let found = only_diagnostic(&project);
    assert!(found["file"] == "team/base.yaml" && found["line"] == 10, "{found:#}");
}

#[test]
fn replacing_steps_and_setting_what_nothing_uses_are_warnings() {
    for (more, code, words) in [
        ("checkpoint: [{id: mine, check: 'true'}]", "replaces-steps", "patch: [{after: note"),
        ("vars: {greting: hi}", "unused", "`greeting`"),
        ("workers: {raeder: {tier: deep}}", "unused", "`reader`"),
    ] {
        let found = only_diagnostic(&project(more));
        assert!(
            found["severity"] == "warning" && found["code"] == code && found.to_string().contains(words),
            "{found:#}"
        );
    }
}

#[test]
fn an_ejected_pipeline_does_the_same_and_keeps_comments_and_files() {
    let project = project(PATCHES);
    project.write(".runner/zero.md", "Mine").write(".runner/test/first.md", "Not yours");
    let read = |path: &str| fs::read_to_string(project.repo.join(path)).unwrap();
    let before = read(".runner/test.yaml");
    project.runner(&["eject", "test"]).exits(0).says("test.yaml.before-eject");
    let copy = read(".runner/test.yaml");
    assert!(!copy.contains("extends") && !copy.contains("patch"), "{copy}");
    assert!(copy.contains("# The first comment.") && copy.contains("# The second comment."), "{copy}");
    assert_eq!(read(".runner/test.yaml.before-eject"), before);
    assert_eq!((read(".runner/test/first.md"), read("team/base.yaml")), ("Not yours".to_owned(), BASE.to_owned()));
    assert_runs_as_patched(&project);
    project.runner(&["eject", "test"]).exits(2).says("a full copy already");
}

#[test]
fn every_bundled_workflow_can_be_ejected() {
    for name in ["fix", "flock", "ack", "req", "autopilot"] {
        let project = Sandbox::new();
        let own = format!("# Ours.\nversion: 1\nextends: {name}\nbudget: {{usd: 7}}\n");
        project.write(&format!(".runner/{name}.yaml"), own).runner(&["eject", name]).exits(0);
        project.runner(&["validate", "--strict"]).exits(0);
        let copy = fs::read_to_string(project.repo.join(format!(".runner/{name}.yaml"))).unwrap();
        assert!(copy.starts_with("# Ours.\n") && copy.contains("usd: 7") && copy.contains("  # "), "{copy}");
    }
}
