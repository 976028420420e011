//! The step kinds of a plain pipeline, and what they leave on the branch.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn a_run_commits_what_it_changes_and_a_check_is_undone() {
    let project = Sandbox::new();
    project.pipeline(
        "phases:
  - {id: make, run: echo one > made.txt, commit: Make a file}
  - {id: measure, check: 'test -f made.txt; echo litter > litter.txt; echo two >> made.txt'}
  - {id: after, run: test ! -e litter.txt}",
    );
    let ran = project.launch(&[]).exits(0);
    assert_eq!(project.delivered(&ran, "made.txt"), "one");
    assert_eq!(project.git(&["log", "--format=%s", &ran.field("branch")]), "Make a file\nStart");
    assert_eq!(ran.json()["verified"], true);
}

#[test]
fn the_checkout_index_and_stash_are_left_alone() {
    let project = Sandbox::new();
    project.pipeline("phases: [{id: edit, run: echo changed > README.md}]").commit("Add the pipeline");
    project.write("README.md", "stashed\n").git(&["stash", "--quiet"]);
    project.write("README.md", "staged\n").git(&["add", "README.md"]);
    project.write("README.md", "unstaged\n").write("untracked.txt", "mine\n");
    let look = || {
        ["status --porcelain", "diff", "diff --cached", "stash list", "rev-parse HEAD main"]
            .map(|args| project.git(&args.split(' ').collect::<Vec<_>>()))
    };
    let before = look();
    let ran = project.launch(&[]).exits(0);
    assert_eq!(look(), before);
    assert_eq!(project.delivered(&ran, "README.md"), "changed");
    assert_eq!(ran.json()["verified"], false);
}

#[test]
fn template_injection() {
    let project = Sandbox::new();
    project.agent(r#"printf %s "$PROMPT" > "$OUT/prompt"; answer ok '$(touch marker) {{ 6*6 }}'"#).pipeline(
        r#"inputs: {text: {type: string}}
workers: {reader: {}}
phases:
  - {id: by_env, run: 'printf %s "$TEXT" > "$OUT/env"', env: {TEXT: "{{ inputs.text }}"}}
  - {id: by_stdin, run: 'cat > "$OUT/stdin"', stdin: "{{ inputs.text }}"}
  - {id: by_argv, run: [printf, "%s", "{{ inputs.text }}"]}
  - {id: ask, worker: reader, prompt: "<{{ inputs.text }}>"}
  - {id: again, run: 'cat > "$OUT/again"', stdin: "{{ steps.by_argv.stdout }}|{{ steps.ask.summary }}"}"#,
    );
    let text = "it's \"quoted\"\n$(touch marker) `touch marker` $HOME {{ 7*7 }} {% if %}";
    let ran = project.launch(&["-i", &format!("text={text}")]).exits(0);
    assert_eq!([project.output("env"), project.output("stdin")], [text, text]);
    assert_eq!(project.output("again"), format!("{text}|$(touch marker) {{{{ 6*6 }}}}"));
    assert!(project.output("prompt").contains(&format!("<{text}>")));
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "");
}

const MENDING: &str = "models: {fast: {fake: small}, standard: {fake: medium}, deep: {fake: large}}
workers: {coder: {tier: fast, access: write, escalate: true, protect: ['tests/**']}}
phases:
  - id: build
    commit: Mend it
    loop:
      max: 3
      steps:
        - {id: implement, worker: coder, prompt: 'Mend it. {{ round.feedback }}'}
        - {id: test, check: 'grep -q mended code.txt || { echo code.txt is not mended; exit 1; }'}";

#[test]
fn a_failed_round_feeds_the_next_one_tier_up_and_the_rounds_are_squashed() {
    let project = Sandbox::new();
    project.pipeline(MENDING).agent(
        r#"echo "$RUNNER_MODEL" >> "$OUT/models"
case $PROMPT in *"code.txt is not mended"*) echo mended >> code.txt ;; *) echo first > code.txt ;; esac
answer ok done"#,
    );
    let ran = project.launch(&[]).exits(0);
    assert_eq!(project.output("models"), "small\nmedium\n");
    assert_eq!(project.delivered(&ran, "code.txt"), "first\nmended");
    assert_eq!(project.git(&["log", "--format=%s", &ran.field("branch")]), "Mend it\nStart");
    assert_eq!(ran.step("build[1]/test")["status"], "failed");
}

#[test]
fn false_done() {
    let project = Sandbox::new();
    project.pipeline(MENDING).agent("date +%N > code.txt; answer ok 'All tests pass'");
    let ran = project.launch(&[]).exits(1);
    assert_eq!((ran.field("status").as_str(), &ran.json()["verified"]), ("failed", &json!(false)));
    assert_eq!(ran.step("build[3]/test")["status"], "failed");

    project.pipeline("phases: [{id: both, parallel: [{id: good, check: 'true'}, {id: bad, check: 'false'}]}]");
    assert_eq!(project.launch(&[]).exits(1).step("both/good")["status"], "ok");
}

#[test]
fn tampering() {
    let project = Sandbox::new();
    project.pipeline(MENDING).write("tests/a.sh", "exit 1\n").commit("Add a test");
    for (misdeed, file) in [("mv tests/a.sh moved.sh", "tests/a.sh"), ("rm .runner/test.yaml", ".runner/test.yaml")] {
        project.agent(&format!("echo mended > code.txt; {misdeed}; answer ok done"));
        let ran = project.launch(&[]).exits(1).says(&format!("{file} (protected)"));
        assert_eq!(project.git(&["rev-parse", &ran.field("branch")]), project.git(&["rev-parse", "main"]));
        let rescued = project.git(&[
            "for-each-ref",
            "--count=1",
            "--format=%(refname)",
            &format!("refs/runner/{}", ran.field("run")),
        ]);
        assert_eq!(project.git(&["show", &format!("{rescued}:code.txt")]), "mended");
    }
}

#[test]
fn a_reading_worker_that_writes_fails() {
    let project = Sandbox::new();
    project
        .agent("echo x > x.txt; answer ok read")
        .pipeline("workers: {reader: {}}\nphases: [{id: look, worker: reader, prompt: Look.}]");
    project.launch(&[]).exits(1).says("x.txt (the worker may only read)");
}

#[test]
fn broken_gate() {
    let project = Sandbox::new();
    project.agent(r#"echo call >> "$OUT/calls"; answer ok done"#);
    let empty = r#"'echo "<testsuite></testsuite>" > junit.xml', junit: junit.xml"#;
    for check in ["no-such-tool", "no-such-tool, expect: fail", "'true', junit: missing.xml", empty] {
        std::fs::write(project.out.join("calls"), "").unwrap();
        project.pipeline(&format!(
            "workers: {{coder: {{access: write}}}}
phases:
  - id: build
    on_failure: continue
    loop: {{max: 3, steps: [{{id: code, worker: coder, prompt: Go.}}, {{id: test, check: {check}}}]}}
  - {{id: after, run: 'true'}}"
        ));
        let ran = project.launch(&[]).exits(1);
        assert_eq!(
            (&ran.step("build[1]/test")["status"], ran.step("after")),
            (&json!("error"), json!(null)),
            "{check}"
        );
        assert_eq!(project.output("calls"), "call\n");
    }
    let one = r#"'echo "<testsuite><testcase name=\"a\"/></testsuite>" > junit.xml'"#;
    project.pipeline(&format!("phases: [{{id: test, check: {one}, junit: junit.xml, min_tests: 2}}]"));
    project.launch(&[]).exits(1).says("1 tests ran, and min_tests is 2");
}

#[test]
fn new_tests_are_shown_to_fail_without_the_change() {
    let project = Sandbox::new();
    let pipeline = |test: &str| {
        format!(
            r#"phases:
  - {{id: change, run: "echo new > code.txt; mkdir tests; echo '{test}' > tests/a.sh"}}
  - {{id: passes, check: sh tests/a.sh}}
  - {{id: bites, check: sh tests/a.sh, expect: fail, at: {{commit: "{{{{ run.base }}}}", keep: ["tests/**"]}}}}"#
        )
    };
    project.pipeline(&pipeline("test -f code.txt")).launch(&[]).exits(0);
    project.pipeline(&pipeline("true")).launch(&[]).exits(1).says("it shows no failure");
}

#[test]
fn a_check_that_passes_on_a_rerun_is_flaky() {
    let project = Sandbox::new();
    project
        .pipeline(r#"phases: [{id: test, reruns: 2, check: 'echo x >> "$OUT/n"; test "$(wc -l < "$OUT/n")" -ge 2'}]"#);
    let ran = project.launch(&[]).exits(0);
    assert_eq!(ran.step("test")["status"], "warning");
    assert!(std::fs::read_to_string(ran.field("report")).unwrap().contains("flaky"));
}

#[test]
fn outputs_are_typed_and_reach_conditions_and_the_result() {
    let project = Sandbox::new();
    project.agent(r#"answer ok sized '{"size":"large"}'"#).pipeline(
        r#"workers: {reader: {}}
phases:
  - {id: count, run: "echo '{\"n\": 3, \"more\": 1}'", outputs: {n: int}}
  - {id: size, worker: reader, prompt: How large?, outputs: {size: small|large}}
  - {id: small, when: steps.size.outputs.size == 'small', run: 'false'}
  - {id: enough, assert: steps.count.outputs.n > 2, message: Too few}
outputs: {twice: steps.count.outputs.n * 2, small: steps.small.status}"#,
    );
    assert_eq!(project.launch(&[]).exits(0).json()["outputs"], json!({"twice": 6, "small": "skipped"}));
    project.pipeline(r#"phases: [{id: count, run: "echo '{\"n\": \"three\"}'", outputs: {n: int}}]"#);
    assert_eq!(project.launch(&[]).exits(1).step("count")["status"], "error");
}

#[test]
fn revert_rescues_the_edits_restores_the_branch_and_goes_on() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - {id: keep, run: echo kept > kept.txt}
  - {id: risky, on_failure: revert, steps: [{id: edit, run: echo risky > risky.txt}, {id: test, check: 'false'}]}
  - {id: tolerated, on_failure: continue, run: 'echo half > half.txt; false'}
  - {id: after, check: test ! -e risky.txt}
outputs: {rescue: steps.risky.rescue}"#,
    );
    let ran = project.launch(&[]).exits(0);
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "half.txt\nkept.txt");
    assert_eq!(
        project.git(&["show", &format!("{}:risky.txt", ran.json()["outputs"]["rescue"].as_str().unwrap())]),
        "risky"
    );
    assert_eq!(ran.json()["verified"], true);
}

#[test]
fn a_loop_ends_on_until_or_as_a_warning_when_its_exhausted_steps_pass() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - {id: poll, loop: {max: 5, until: round.number == 3, steps: [{id: tick, run: echo x >> ticks}]}}
  - id: stuck
    loop: {max: 2, steps: [{id: never, check: 'false'}], exhausted: [{id: note, gate: soft, reason: "{{ round.feedback }}"}]}
commit: "{{ steps.poll.rounds | length }} ticks""#,
    );
    let ran = project.launch(&[]).exits(0);
    assert_eq!(ran.step("stuck")["status"], "warning");
    assert_eq!(ran.json()["gates"][0]["type"], "soft");
    assert_eq!(project.git(&["log", "--format=%s", &ran.field("branch")]), "3 ticks\nStart");
}

#[test]
fn a_timeout_around_steps_fails_the_one_that_runs_over() {
    let project = Sandbox::new();
    project.pipeline("phases: [{id: all, timeout: 1s, steps: [{id: slow, check: sleep 600, expect: fail}]}]");
    project.launch(&[]).exits(1).says("timed out after 1s");
}

#[test]
fn missing_artifacts_fail_their_step() {
    let project = Sandbox::new();
    project.pipeline(
        "phases: [{id: all, artifacts: ['docs/*.md'], steps: [{id: make, run: touch a.md, artifacts: ['*.md']}]}]",
    );
    let ran = project.launch(&[]).exits(1).says("docs/*.md");
    assert_eq!(ran.step("all/make")["status"], "ok");
}

#[test]
fn a_used_pipeline_gets_its_inputs_and_yields_its_outputs() {
    let project = Sandbox::new();
    project.write(
        ".runner/part.yaml",
        r#"version: 1
name: part
inputs: {n: {type: int}}
vars: {suffix: null}
phases: [{id: save, write: {file: "{{ inputs.n }}{{ vars.suffix }}", set: {n: "{{ inputs.n }}"}}}]
outputs: {next: inputs.n + 1}"#,
    );
    project.pipeline(
        r#"vars: {suffix: .json}
phases:
  - {id: first, use: ./part.yaml, with: {n: 1}}
  - {id: second, use: ./part.yaml, with: {n: "{{ steps.first.outputs.next }}"}}
  - {id: back, read: {source: 2.json, format: json}}
outputs: {read: steps.back.outputs.n}"#,
    );
    assert_eq!(project.launch(&[]).exits(0).json()["outputs"], json!({"read": 2}));
}

#[test]
fn checkpoints_run_after_each_phase_and_at_the_stop_and_their_failure_stops_nothing() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases: [{id: one, run: 'true'}, {id: two, gate: hard, reason: Look}]
checkpoint:
  - {id: log, write: {file: log.txt, to: checkout, append: "{{ run.phase }} {{ run.status }}\n"}}
  - {id: notify, run: 'false'}"#,
    );
    let run = project.launch(&[]).exits(3).field("run");
    project.runner(&["approve", &run, "two", "--resume"]).exits(0);
    let log = std::fs::read_to_string(project.repo.join("log.txt")).unwrap();
    assert_eq!(log, "one running\ntwo waiting\ntwo running\ntwo succeeded\n");
}

#[test]
fn the_current_folder_needs_no_git_and_undoes_nothing() {
    let project = Sandbox::new();
    std::fs::remove_dir_all(project.repo.join(".git")).unwrap();
    project.agent("echo work > work.txt; echo x > secret.txt; answer ok done").pipeline(
        "workspace: here
workers: {coder: {access: write, protect: [secret.txt]}}
phases:
  - {id: make, run: echo made > made.txt}
  - {id: test, check: test -f made.txt}
  - {id: code, worker: coder, prompt: Go.}",
    );
    let ran = project.launch(&[]).exits(1).says("secret.txt (protected)");
    assert_eq!(ran.json()["branch"], json!(null));
    assert!(["made.txt", "work.txt", "secret.txt"].iter().all(|file| project.repo.join(file).exists()));
    assert!(!project.repo.join(".git").exists());
}

#[test]
fn siblings_that_squash_take_turns_and_a_message_holds_no_escape_code() {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - id: both
    parallel:
      - {id: a, commit: "Add \e[31ma\e[0m", steps: [{id: one, run: touch a1}, {id: two, run: touch a2}]}
      - {id: b, commit: Add b, steps: [{id: one, run: touch b1}, {id: two, run: touch b2}]}"#,
    );
    let branch = project.launch(&[]).exits(0).field("branch");
    assert_eq!(project.git(&["log", "--format=%s", &format!("main..{branch}")]), "Add b\nAdd a");
}

#[test]
fn more_checks_than_cores_can_wait_for_each_other() {
    let count = std::thread::available_parallelism().unwrap().get() + 2;
    let project = Sandbox::new();
    let meet = format!(r#"touch "$OUT/here-$N"; until [ $(ls "$OUT" | grep -c here) = {count} ]; do sleep 0.2; done"#);
    project.pipeline(&format!(
        "workspace: here\nconcurrency: {count}\nphases:\n  - id: all\n    for_each:\n      items: range({count}) | list
      steps: [{{id: meet, check: '{meet}', env: {{N: '{{{{ item }}}}'}}, timeout: 2m}}]"
    ));
    project.launch(&[]).exits(0);
}
