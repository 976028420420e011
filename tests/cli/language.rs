//! Rules of the language that `validate`, `plan` and a run must agree on.

use crate::support::Sandbox;

/// A project whose agent logs its calls, with the reading worker `reader`.
fn project(body: &str) -> Sandbox {
    let project = Sandbox::new();
    project.agent(r#"echo "$RUNNER_STEP" >> "$OUT/calls"; answer ok Done"#);
    project.pipeline(&format!("workers: {{reader: {{}}}}\n{body}"));
    project
}

#[test]
fn every_key_that_takes_text_keeps_its_spelling() {
    let project = project(
        "x-version: &version 2.50
models: {standard: {fake: 4.10}}
phases:
  - {id: ask, worker: reader, prompt: 0o17, protect: [1.10]}
  - {id: pick, gate: soft, options: [1, 0x2, True], who: *version}
  - {id: push, publish: {push: {into: 0x1F}}}
  - {id: open, publish: {pr: {title: +1, base: 1.10}}}",
    );
    let shown = project.runner(&["plan", "test", "--prompts"]).exits(0).stdout;
    for spelt in ["fake 4.10", "0o17", "change 1.10", "options: 1, 0x2, True", "2.50 signs", "into 0x1F", "request: +1"]
    {
        assert!(shown.contains(spelt), "`{spelt}` is not in\n{shown}");
    }
}

#[test]
fn data_keeps_its_numbers_whatever_its_keys_are_called() {
    let project = project(
        "vars: {name: 0x1F, env: {title: True}}
phases:
  - {id: numbers, assert: vars.name == 31 and vars.env.title == true}
  - {id: note, write: {file: notes.json, set: {name: 0x1F, text: 1.10}}}",
    );
    let ran = project.launch(&[]).exits(0).says("`1.10` is read as the number 1.1");
    let written: serde_json::Value = serde_json::from_str(&project.delivered(&ran, "notes.json")).unwrap();
    assert_eq!(written, serde_json::json!({"name": 31, "text": 1.1}));
}

#[test]
fn a_key_without_a_value_is_refused_under_any_name() {
    let project = Sandbox::new();
    for name in ["coder", "default", "vars", "with", "set", "append"] {
        project
            .pipeline(&format!("workers: {{{name}: {{timeout: }}}}\nphases: [{{id: a, worker: {name}, prompt: Go}}]"));
        project.runner(&["validate"]).exits(2).says("`timeout` has no value");
    }
}

#[test]
fn a_null_takes_a_key_of_the_base_away_under_any_name() {
    let project = Sandbox::new();
    let base = "version: 1\nworkers: {default: {timeout: 1m}}\nvars: {default: {a: 1}}";
    project.write(".runner/base.yaml", base).pipeline(
        "extends: base.yaml
workers: {default: {timeout: null}}
vars: {default: {a: null}}
phases: [{id: a, assert: vars.default.a is none}]",
    );
    project.launch(&[]).exits(0);
}

#[test]
fn what_the_run_would_refuse_is_refused_before_an_agent_is_paid() {
    let each = |keys: &str| {
        format!("for_each: {{items: vars.items, key: item.id, {keys}, steps: [{{id: x, check: 'true'}}]}}")
    };
    for step in [
        each("conflicts: item.map"),
        each("needs: item.map"),
        each("conflicts: \"[item.map]\""),
        each("worktree: true, take_over: item.id + 1"),
        "check: 'true', timeout: '{{ vars.word }}'".to_owned(),
        "check: 'true', expires: '{{ vars.word }}'".to_owned(),
        "check: 'true', reruns: '{{ vars.negative }}'".to_owned(),
        "check: 'true', covers: '{{ [vars.negative] }}'".to_owned(),
        "loop: {max: 2, until: vars.word + 1 == 2, steps: [{id: x, check: 'true'}]}".to_owned(),
        "write: {file: a.json, set: {a: '{{ vars.word + 1 }}'}}".to_owned(),
    ] {
        let project = project(&format!(
            "memory: it\nvars: {{word: soon, negative: -1, items: [{{id: a, map: {{b: c}}}}]}}
phases: [{{id: first, worker: reader, prompt: Look}}, {{id: second, {step}}}]"
        ));
        project.launch(&[]).exits(2).says("cannot-evaluate");
        assert_eq!(project.output("calls"), "", "{step}");
    }
}

#[test]
fn one_path_or_key_counts_as_a_list_and_any_number_is_a_key() {
    let project = project(
        r#"vars: {items: [{id: 1.2, needs: [1.1], files: a}, {id: 1.3, needs: 1.2, files: b}, {id: 1.1, needs: null, files: []}]}
phases:
  - id: each
    for_each: {items: vars.items, key: item.id, needs: item.needs, conflicts: item.files, steps: [{id: go, worker: reader, prompt: Go}]}"#,
    );
    project.launch(&[]).exits(0);
    assert_eq!(project.output("calls"), "each[1.1]/go\neach[1.2]/go\neach[1.3]/go\n");
}

#[test]
fn the_plan_counts_the_items_of_the_step_that_a_name_means() {
    let each =
        |items: &str| format!("{{id: each, for_each: {{items: \"{items}\", steps: [{{id: x, assert: 1 == 1}}]}}}}");
    let (one, three) = (each("[1]"), each("[1, 2, 3]"));
    for (between, calls) in [
        ("{id: other, use: part.yaml}".to_owned(), 3),
        (format!("{{id: other, for_each: {{items: \"[1]\", steps: [{one}]}}}}"), 3),
        (format!("{{id: other, steps: [{one}]}}"), 1),
        (format!("{{id: other, loop: {{max: 1, steps: [{three}], exhausted: [{one}]}}}}"), 3),
    ] {
        let project = project(&format!(
            "phases:
  - {three}
  - {between}
  - {{id: ask, for_each: {{items: steps.each.items, key: item.key, steps: [{{id: go, worker: reader, prompt: Go}}]}}}}"
        ));
        project.write(".runner/part.yaml", format!("version: 1\ninherit: true\nphases: [{one}]"));
        let planned = project.runner(&["plan", "test", "--json"]).exits(0).json();
        assert_eq!(planned["outline"]["calls"], serde_json::json!({"most": calls, "open": false}), "{between}");
        project.launch(&[]).exits(0);
        assert_eq!(project.calls().len(), calls, "{between}");
    }
}

#[test]
fn a_new_title_costs_no_call_and_no_approval_but_a_new_prompt_does() {
    let phases = |title: &str, prompt: &str| {
        format!(
            "workers: {{reader: {{}}}}
phases:
  - {{id: look, name: {title}, worker: reader, prompt: {prompt}, tier: [{{tier: fast, reason: {title}}}]}}
  - {{id: sure, name: {title}, gate: hard, reason: Sure}}
  - {{id: ship, gate: hard, reason: Ready}}"
        )
    };
    let project = project("");
    project.pipeline(&phases("Lok", "Look")).launch(&[]).exits(3);
    project.runner(&["approve", "latest", "sure", "--resume"]).exits(3);
    let ran = project.pipeline(&phases("Look", "Look")).runner(&["resume", "--replan", "--json"]).exits(3);
    assert_eq!((project.calls().len(), &ran.json()["gates"][0]["path"]), (1, &"ship".into()));
    project.pipeline(&phases("Look", "Look again")).runner(&["resume", "--replan"]).exits(3);
    assert_eq!(project.calls().len(), 2);
}

#[test]
fn an_event_gives_the_next_action_as_a_command() {
    let ran = project("phases: [{id: ship, gate: hard}]").runner(&["launch", "test", "--yes", "--events"]).exits(3);
    let events: Vec<serde_json::Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let asked = events.iter().find(|event| event["event"] == "asked").unwrap();
    assert_eq!(asked["ask"]["next"], format!("runner approve {} ship --resume", events[0]["run"].as_str().unwrap()));
}

#[test]
fn a_misspelt_attribute_of_an_input_is_found_by_validate_or_else_by_the_run() {
    let part = |input: &str, condition: &str| {
        format!(
            "version: 1\ninherit: true\ninputs: {{it: {{type: {input}}}}}\nphases: [{{id: no, assert: \"{condition}\"}}]"
        )
    };
    let caller = |given: &str| {
        project(&format!(
            r#"phases:
  - {{id: measure, check: "echo '{{\"tests\": [{{\"skipped\": 3}}]}}'", outputs: {{tests: [{{skipped: int}}]}}}}
  - {{id: load, read: {{source: tests.json, format: json}}}}
  - {{id: verify, use: part.yaml, with: {{it: "{{{{ {given} }}}}"}}}}"#
        ))
    };
    let none_skipped = "inputs.it | selectattr('skiped') | list == []";
    for (given, input, condition) in [
        ("steps.measure.outputs.tests", "list", none_skipped),
        ("steps.measure.outputs", "map", "inputs.it.tests[0].skiped == 0"),
    ] {
        let project = caller(given);
        project.write(".runner/part.yaml", part(input, condition));
        project.runner(&["validate"]).exits(2).says("did you mean `skipped`?");
    }
    let project = caller("steps.load.outputs");
    project.write("tests.json", r#"[{"skipped": 3}]"#).write(".runner/part.yaml", part("list", none_skipped));
    project.commit("Measure").runner(&["validate"]).exits(0);
    project.launch(&[]).exits(1).says("an item has no `skiped`");
}
