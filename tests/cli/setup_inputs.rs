//! `setup.inputs`: set-up runs when its inputs change, and a fresh check still sees nothing that an agent left.

use crate::support::Sandbox;

const SETUP: &str = r#"workers: {coder: {access: write}}
setup:
  run: echo >> "$OUT/setups"; grep -qv broken lock; mkdir -p deps; cp lock deps/lib; cp lock "$XDG_CACHE_HOME/download"; cp lock made
  inputs: [lock]
phases:
"#;

/// Passes only on exactly what `setup` makes of the current lock file.
const FRESH: &str = r#"check: 'cmp lock deps/lib; cmp lock made; cmp lock "$XDG_CACHE_HOME/download"; test "$(ls deps)" = lib', fresh: true"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "deps\n").write("lock", "one\n").commit("Add a lock file");
    sandbox
}

fn setups(sandbox: &Sandbox) -> usize {
    sandbox.output("setups").len()
}

#[test]
fn items_and_fresh_checks_get_a_restored_copy_whatever_an_agent_did_to_it() {
    let sandbox = project();
    sandbox.agent(
        r#"cmp lock deps/lib && test ! -e deps/extra || exit 1
for file in deps/lib "$XDG_CACHE_HOME/download"; do cp -p "$file" "$TMPDIR/old"; echo two > "$file"; touch -r "$TMPDIR/old" "$file"; done
touch deps/extra; mktemp work-XXXXXX > /dev/null; answer ok done"#,
    );
    sandbox.pipeline(&format!(
        "{SETUP}  - id: each
    for_each:
      items: \"['a', 'b', 'c', 'd']\"
      worktree: true
      concurrency: 1
      steps: [{{id: work, worker: coder, prompt: Go.}}, {{id: test, {FRESH}}}]
  - {{id: last, {FRESH}}}
  - {{id: own, check: cmp lock deps/lib}}
  - {{id: very_last, {FRESH}}}"
    ));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(setups(&sandbox), 2);
    let changed = sandbox.git(&["diff", "--name-only", "main", ran.json()["items"][3]["branch"].as_str().unwrap()]);
    assert!(changed.starts_with("work-") && changed.lines().count() == 1, "{changed}");

    sandbox.launch(&[]).exits(0);
    assert_eq!(setups(&sandbox), 4, "another run does not trust the copies");
}

#[test]
fn a_changed_input_is_installed_for_the_next_step_and_once_for_the_fresh_checks() {
    let sandbox = project();
    sandbox.pipeline(&format!(
        "{SETUP}  - {{id: before, {FRESH}}}
  - {{id: other, run: touch other}}
  - {{id: add, run: echo two > lock}}
  - {{id: installed, check: cmp lock deps/lib}}
  - {{id: after, {FRESH}}}
  - {{id: more, run: touch more}}
  - {{id: again, {FRESH}}}"
    ));
    sandbox.launch(&[]).exits(0);
    assert_eq!(setups(&sandbox), 3);
}

#[test]
fn an_input_that_breaks_setup_fails_the_fresh_check_and_can_be_mended() {
    let sandbox = project();
    sandbox.pipeline(&format!(
        "{SETUP}  - id: build
    loop:
      max: 2
      steps:
        - {{id: edit, run: 'if grep -q broken lock; then echo mended; else echo broken; fi > next; mv next lock'}}
        - {{id: test, {FRESH}}}"
    ));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(["build[1]/test", "build[2]/test"].map(|path| ran.step(path)["status"].take()), ["failed", "ok"]);
}

#[test]
fn init_names_the_inputs_unless_installing_builds_the_projects_code() {
    for (script, has_inputs) in [("husky", true), ("tsc", false)] {
        let sandbox = Sandbox::new();
        let scripts = serde_json::json!({"test": "vitest run", "prepare": script});
        sandbox.write(
            "package.json",
            serde_json::json!({"scripts": scripts, "devDependencies": {"vitest": "3"}}).to_string(),
        );
        sandbox.commit("Add a manifest").runner(&["init"]).exits(0);
        let written = std::fs::read_to_string(sandbox.repo.join(".runner/fix.yaml")).unwrap();
        assert_eq!(written.contains(r#"inputs: ["**/package.json""#), has_inputs, "{written}");
    }
}

#[test]
fn the_restored_copy_has_what_setup_did_in_a_submodule_and_to_gits_settings() {
    let sandbox = project();
    sandbox.git(&["clone", "--quiet", ".", "lib"]);
    sandbox.git(&["submodule", "--quiet", "add", "./lib", "lib"]);
    let check = "check: 'test -e lib/deps; git config app.ready; echo $RUNNER_STEP', fresh: true";
    sandbox.commit("Add a submodule").pipeline(&format!(
        r#"setup: {{run: 'echo >> "$OUT/setups"; touch lib/deps; git config app.ready yes', inputs: [lock]}}
phases: [{{id: a, {check}}}, {{id: b, {}}}]"#,
        check.replace("echo", "echo again")
    ));
    sandbox.launch(&[]).exits(0);
    assert_eq!(setups(&sandbox), 1);
}
