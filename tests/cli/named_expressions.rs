//! `let`, `any` and `all`.

use serde_json::json;

use crate::support::Sandbox;

const PACKAGES: &str = "vars: {packages: [{name: a, size: 1}, {name: b, size: 9}, {name: c, size: 7}]}\n";

fn project(body: &str) -> Sandbox {
    let project = Sandbox::new();
    project.agent(r#"echo "$RUNNER_STEP $(echo "$PROMPT" | sed -n 3p)" >> "$OUT/calls"; answer ok Done '{"score":3}'"#);
    project.pipeline(body);
    project
}

#[test]
fn a_list_is_filtered_and_mapped_and_names_may_come_in_any_order() {
    let project = project(&format!(
        "{PACKAGES}let:
  large:
    each: package
    in: vars.packages
    let: {{excess: package.size - limit}}
    where: excess > 0
    select: package.name ~ excess
  limit: 5
  is_small: {{each: package, in: vars.packages, select: package.size < limit}}
workers: {{reader: {{}}}}
phases:
  - {{id: each, for_each: {{items: large, concurrency: 1, steps: [{{id: go, worker: reader, prompt: '{{{{ limit }}}}'}}]}}}}
outputs: {{some: is_small | any, every: is_small | all, of_none: '[[] | any, [] | all, none | any]'}}"
    ));
    project.runner(&["plan", "test"]).exits(0).says("at most 2 agent calls");
    let outputs = project.launch(&[]).exits(0).json()["outputs"].take();
    assert_eq!(project.output("calls"), "each[b4]/go 5\neach[c2]/go 5\n");
    assert_eq!(outputs, json!({"some": true, "every": false, "of_none": [false, true, false]}));
}

#[test]
fn a_name_keeps_the_round_and_item_of_its_place_and_reads_steps_where_it_is_used() {
    let project = project(
        r#"let: {score: steps.rate.outputs.score}
workers: {reader: {}}
phases:
  - id: each
    for_each:
      items: "['x']"
      let: {label: item | upper}
      key: label
      steps:
        - id: outer
          let: {is_done: score == 3 and steps.inner.status == 'ok'}
          loop:
            max: 2
            until: is_done and round.number == 2
            steps:
              - {id: rate, worker: reader, prompt: Rate, outputs: {score: int}}
              - id: inner
                let: {outer_round: round.number}
                loop: {max: 1, steps: [{id: say, worker: reader, prompt: "{{ label }} {{ outer_round }} {{ score }}"}]}"#,
    );
    project.launch(&[]).exits(0);
    let calls = project.output("calls");
    assert!(calls.contains("each[X]/outer[1]/inner[1]/say X 1 3\n"), "{calls}");
    assert!(calls.ends_with("each[X]/outer[2]/inner[1]/say X 2 3\n"), "{calls}");
}

#[test]
fn a_name_is_evaluated_only_where_it_is_read() {
    let body = |flag| {
        format!(
            "vars: {{flag: {flag}, word: a}}\nlet: {{broken: vars.word + 1}}
phases: [{{id: a, when: vars.flag, assert: broken | default(2) == 2}}]"
        )
    };
    project(&body(false)).launch(&[]).exits(0);
    project(&body(true)).launch(&[]).exits(2).says("in `broken`");
}

#[test]
fn a_name_that_holds_the_time_does_not_make_a_step_run_again() {
    let project = project(
        r#"let: {stamp: run.now ~ run.report}
workers: {reader: {}}
phases: [{id: a, worker: reader, prompt: "{{ stamp }}"}, {id: wait, gate: hard}]"#,
    );
    let run = project.launch(&[]).exits(3).field("run");
    project.runner(&["approve", &run, "wait", "--resume"]).exits(0);
    assert_eq!(project.output("calls").lines().count(), 1);
}

#[test]
fn a_part_sees_the_names_of_its_caller_which_keep_the_callers_inputs() {
    let project = project(
        "inputs: {n: {type: int, default: 1}}\nlet: {n: inputs.n + 1}\nphases: [{id: a, use: part.yaml, with: {n: '{{ n }}'}}]\noutputs: {n: steps.a.outputs.n}",
    );
    let part = "version: 1\ninherit: true\ninputs: {n: {type: int}}\nlet: {twice: inputs.n * n}
phases: [{id: b, assert: twice == 4}]\noutputs: {n: twice}";
    project.write(".runner/part.yaml", part);
    assert_eq!(project.launch(&[]).exits(0).json()["outputs"], json!({"n": 4}));
}

#[test]
fn mistakes_in_a_name_are_found_once_at_their_place() {
    for (names, step, code, words) in [
        ("x: {each: p, in: vars.packages, where: p.sise > 5}", "assert: x | any", "unknown-field", "`size`"),
        ("x: {each: p, in: vars.packages, where: p.name}", "assert: x | any", "not-boolean", "true or false"),
        ("x: {each: p, in: vars.packages}", "assert: 'x[0].nmae == 1'", "unknown-field", "`name`"),
        ("x: {each: p, in: 3}", "assert: x | any", "wrong-type", "must be a list"),
        ("large: true", "assert: lrage", "unknown-name", "`large`"),
        ("x: y, y: x", "assert: x", "cycle", "x → y → x"),
        ("x: steps.later.status", "assert: x == 'ok'", "unknown-step", "where this name is used"),
        ("unread: vars.pakages", "assert: true", "unknown-field", "`packages`"),
        ("run: 1", "assert: true", "bad-name", "`run`"),
        ("x: run.id", "run: {from: x}", "unsafe-command", ""),
    ] {
        let project =
            project(&format!("{PACKAGES}let: {{{names}}}\nphases: [{{id: a, {step}}}, {{id: later, run: 'true'}}]"));
        let found = project.runner(&["validate", "--json"]).exits(2).json()["diagnostics"].take();
        let is_right =
            matches!(&found.as_array().unwrap()[..], [one] if one["code"] == code && one.to_string().contains(words));
        assert!(is_right, "{names}: {found:#}");
    }
}

#[test]
fn names_that_double_each_other_are_evaluated_once_each() {
    let names: String = (0..20).map(|n| format!("  n{n}: n{m} + n{m} + n{m}\n", m = n + 1)).collect();
    let body =
        format!("let:\n{names}  n20: steps.a.exit_code + 1\nphases: [{{id: a, run: 'true'}}]\noutputs: {{n: n0}}");
    assert_eq!(project(&body).launch(&[]).exits(0).json()["outputs"]["n"], 3_u64.pow(20));
}

#[test]
fn a_name_of_the_pipelines_own_in_shell_text_is_refused() {
    for phases in [
        "let: {word: \"'a'\"}\nphases: [{id: a, name: '{{ word }}', check: 'grep {{ word }} file'}]",
        "phases: [{id: a, for_each: {items: '[1]', as: word, steps: [{id: b, run: 'echo {{ word }}'}]}}]",
    ] {
        Sandbox::new().pipeline(phases).launch(&[]).exits(2).says("shell text is never a template");
    }
}
