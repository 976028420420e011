//! `validate` and `schema`, as people use them.

mod catalogue;
mod hostile;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// Each diagnostic as `file:line:column code`.
fn found(ran: &Ran) -> Vec<String> {
    let line = |one: &Value| {
        let text = |key: &str| one[key].as_str().unwrap_or_default().to_owned();
        format!("{}:{}:{} {}", text("file"), one["line"], one["column"], text("code"))
    };
    ran.json()["diagnostics"].as_array().unwrap().iter().map(line).collect()
}

const THREE_MISTAKES: &str = "\
workers: {reviewer: {}}
phases:
  - id: review
    worker: reviewer
    prompt: Review the change.
    outputs: {verdict: string}
    tiemout: 10m
  - id: ship
    gate: hard
    reason: |
      评审结论：{{ steps.review.outputs.verdit }}
  - id: tell
    run: echo {{ steps.review.summary }}
";

#[test]
fn three_mistakes_give_three_errors_each_on_its_line_with_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(THREE_MISTAKES);
    let ran = sandbox.runner(&["validate", "--json"]).exits(2);
    assert_eq!(ran.json()["ok"], false);
    assert_eq!(
        found(&ran),
        [
            ".runner/test.yaml:9:5 unknown-key",
            ".runner/test.yaml:13:36 unknown-field",
            ".runner/test.yaml:15:15 unsafe-command"
        ]
    );
    let ran = sandbox.runner(&["validate"]).exits(2);
    insta::assert_snapshot!("three_mistakes", ran.stderr + &ran.stdout);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = format!("# 标题\n\n---\nversion: 1\nname: test\n{THREE_MISTAKES}");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let sandbox = Sandbox::new();
    let check = |bytes: &[u8]| {
        sandbox.write("我的 流程/a b.YML", bytes).runner(&["validate", "我的 流程", "--json"]).exits(2).json()
    };
    let clean = check(text.as_bytes());
    assert_eq!(clean["diagnostics"].as_array().unwrap().len(), 3);
    for saved in [
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(check(&saved), clean);
    }
}

#[test]
fn typing_slips_are_named() {
    let sandbox = Sandbox::new();
    for (body, cause) in [
        ("phases:\n\t- {id: a, run: make}\n", "a tab"),
        ("phases:\n  - id: a\n    run：make\n    name: b\n", "full-width"),
        ("phases:\n  - id: a\n    run:make\n", "no plain space"),
        ("phases:\n  - id: a\n    run: echo a: b\n", "in quotes"),
        ("phases:\n  - id: a\n    when: !inputs.quick\n", "write `not`"),
        ("phases:\n  - id: a\n    artifacts: [*.xml]\n", "starts with `*`"),
        ("phases: [{id: a, run: make}]\n---\nname: other\n", "more than one"),
        ("phases: [{id: a, run: make}]\n```\n", "code fence"),
        ("phases: [{id: a, run: \"\u{1b}[2J\"}]\n", "control character"),
    ] {
        let ran = sandbox.pipeline(body).runner(&["validate"]).exits(2).says(cause).says("1 error");
        assert!(!ran.stderr.contains('\u{1b}'));
    }
    sandbox.write(".runner/test.yaml", "My pipeline\n\nversion: 1\n").runner(&["validate"]).exits(2).says("a title");
    sandbox.write(".runner/test.yaml", "").runner(&["validate", "test"]).exits(2).says("is empty");
}

#[test]
fn a_mistake_is_shown_in_the_file_that_made_it() {
    let sandbox = Sandbox::new();
    let base = "version: 1\nname: base\nworkers:\n  coder: {access: write, efort: low}\n\
                phases:\n  - {id: work, worker: coder, prompt_file: work.md}\n  - {id: part, use: part.yaml}\n";
    sandbox.write("shared/base.yaml", base).write("shared/work.md", "\u{feff}# 任务\r\n\r\n请做 {{ vars.taks }}\r\n");
    sandbox.write("shared/part.yaml", "version: 1\ninherit: true\nphases:\n  - {id: go, worker: codre, prompt: Go.}\n");
    sandbox.pipeline("extends: ../shared/base.yaml\nvars: {task: x}\nworkers:\n  coder: {tier: depe}\n");
    let mut all = found(&sandbox.runner(&["validate", "test", "--json"]).exits(2));
    all.sort();
    assert_eq!(
        all,
        [
            ".runner/test.yaml:6:17 unknown-tier",
            "shared/base.yaml:4:26 unknown-key",
            "shared/part.yaml:4:22 unknown-worker",
            "shared/work.md:3:12 unknown-field"
        ]
    );
}

#[test]
fn a_mistake_in_an_anchor_is_reported_once() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        "x-test: &test {id: test, check: make, timeout: soon}\nphases:\n  - *test\n  - {<<: *test, id: again}\n",
    );
    assert_eq!(found(&sandbox.runner(&["validate", "--json"]).exits(2)), [".runner/test.yaml:3:48 bad-value"]);
}

#[test]
fn a_part_may_run_a_command_only_if_its_caller_gives_it_configuration() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".runner/part.yaml",
        "version: 1\ninherit: true\ninputs: {it: {}}\nphases: [{id: go, run: {from: inputs.it}}]\n",
    );
    let caller = |value| {
        format!(
            "inputs: {{a: {{}}}}\nvars: {{a: make}}\nphases: [{{id: go, use: part.yaml, with: {{it: '{{{{ {value} }}}}'}}}}]\n"
        )
    };
    sandbox.pipeline(&caller("vars.a")).runner(&["validate"]).exits(0).says("1 file");
    sandbox.pipeline(&caller("inputs.a"));
    assert_eq!(found(&sandbox.runner(&["validate", "--json"]).exits(2)), [".runner/part.yaml:4:31 unsafe-command"]);
}

#[test]
fn folders_names_and_missing_files() {
    let sandbox = Sandbox::new();
    sandbox.runner(&["validate"]).exits(2).says("runner init");
    sandbox.pipeline("phases: [{id: a, run: make}]\n").write(".runner/more/base.yml", "extends: fix\n");
    sandbox.write(".runner/scenarios/one.yaml", "phases: []\n").write(".runner/settings.yaml", "colour: red\n");
    sandbox.write(".runner/team.yaml", "version: 1\nname: team\nworkers: {coder: {}}\n");
    sandbox.runner(&["validate"]).exits(0).says("No mistakes in 2 files");
    let from_below = sandbox
        .command(assert_cmd::cargo::cargo_bin!("runner"))
        .arg("validate")
        .current_dir(sandbox.repo.join(".runner/more"))
        .output();
    Ran::from(from_below.unwrap()).exits(0).says("2 files");
    sandbox.runner(&["validate", "fix", "test"]).exits(0);
    sandbox.runner(&["validate", "tset"]).exits(2).says("did you mean `test`?");
    assert_eq!(sandbox.runner(&["validate", "--json", "test", "gone.yaml"]).exits(2).json()["ok"], false);
    assert!(!sandbox.home.join("state").exists());
}

#[test]
fn warnings_fail_only_when_strict_and_become_annotations() {
    let sandbox = Sandbox::new();
    sandbox.write("a,b.yaml", "version: 1\nname: test\nphases:\n  - {id: a, when: false, run: make}\n");
    assert_eq!(
        sandbox.runner(&["validate", "a,b.yaml", "--json"]).exits(0).json()["diagnostics"][0]["severity"],
        "warning"
    );
    let ran = sandbox.runner(&["validate", "a,b.yaml", "--strict", "--format", "github"]).exits(2);
    let start = "::warning file=a%2Cb.yaml,line=4,col=19,title=never-runs::`a` never runs: its condition is always false%0Aremove";
    assert!(ran.stdout.starts_with(start), "{}", ran.stdout);
}
