use std::io;

use serde_json::{Value, json};

use super::*;

const LEAST: &str = r#"
version: "1.0"
services:
phases:
  requirements: {agent: ""}
  testing: {agent: "", gate: {min_test_count_per_type: 5, required_test_types: [unit]}}
  implementation: {serial_task: {max_retries_per_task: 3}}
  reporting: {coverage_target: 80, zero_skip_required: true}
test_suites:
  unit: {command: pytest}
"#;

struct Project<'a>(&'a [(&'a str, &'a str)]);

impl Files for Project<'_> {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let found = self.0.iter().find(|(name, _)| *name == path);
        found.map(|(_, text)| text.as_bytes().to_vec()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &str) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }
}

fn reading(text: &str, others: &[(&str, &str)]) -> Result<Reading, Problems> {
    read("config.yaml", &Project(&[&[("config.yaml", text)], others].concat()))
}

fn value(more: &str) -> Value {
    reading(&format!("{LEAST}{more}"), &[]).unwrap().value
}

fn messages(problems: &Problems) -> Vec<&str> {
    let mut messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
    messages.sort_unstable();
    messages
}

#[test]
fn the_least_configuration_is_clean_and_gets_every_default() {
    let read = reading(LEAST, &[]).unwrap();
    assert_eq!(read.warnings, []);
    assert_eq!(read.value["phases"]["requirements"]["clarity_threshold_overrides"]["large"], 0.85);
    assert_eq!(read.value["test_pyramid"]["hook_floors"]["min_total_cases"], 10);
    let Shape::Record(fields) = shape() else { panic!("the shape is unknown") };
    assert!(read.value.as_object().unwrap().keys().eq(fields.keys()));
}

#[test]
fn the_letter_case_of_a_choice_does_not_count() {
    let typed = |kind: &str, mode: &str| value(&format!("  more: {{command: x, type: {kind}}}\ndefault_mode: {mode}"));
    assert_eq!(typed("E2E", "Lite"), typed("e2e", "lite"));
}

#[test]
fn every_error_is_reported_at_once() {
    let text = LEAST.replace("\"1.0\"", "1.0").replace("coverage_target: 80, ", "").replace("true", "maybe")
        + "default_mode: ful\nmodel_routing: {phases: {phase_1: {teir: deep}, phase_2: huge}}";
    assert_eq!(
        messages(&reading(&text, &[]).unwrap_err()),
        [
            "`default_mode` cannot be `ful`",
            "`model_routing.phases.phase_2` cannot be `huge`",
            "`phases.reporting.coverage_target` is missing",
            "`phases.reporting.zero_skip_required` must be true or false",
            "`version` must be text",
            "unknown key `model_routing.phases.phase_1.teir`",
        ]
    );
}

#[test]
fn a_number_out_of_range_and_a_misspelt_key_only_warn() {
    let read = reading(&(LEAST.replace("task: 3", "task: 0") + "test_piramid: {}"), &[]).unwrap();
    let range = "`phases.implementation.serial_task.max_retries_per_task` is 0, and can be at least 1";
    assert_eq!(messages(&read.warnings), [range, "unknown key `test_piramid`"]);
    assert!(read.warnings.iter().any(|problem| problem.help.as_deref() == Some("did you mean `test_pyramid`?")));
    assert_eq!(read.value["phases"]["implementation"]["serial_task"]["max_retries_per_task"], 1);
}

#[test]
fn routing_has_three_forms_and_escalates() {
    let cases = [
        ("", "phase_2", "medium", "fast standard standard deep"),
        ("", "phase_2", "large", "standard standard deep deep"),
        ("", "phase_4", "small", "fast standard standard deep"),
        ("model_routing: standard", "phase_5", "small", "standard standard deep deep"),
        ("model_routing: {phase_2: heavy}", "phase_2", "medium", "deep deep deep deep"),
        ("model_routing: {phase_5: auto}", "phase_5", "large", "standard standard standard standard"),
        ("model_routing: {enabled: false, phase_2: deep}", "phase_2", "medium", "fast standard standard deep"),
        ("model_routing: {phase_4: deep, phases: {phase_4: fast}}", "phase_4", "large", "fast standard standard deep"),
        ("model_routing: {phases: {phase_5: {tier: deep, model: haiku}}}", "phase_5", "medium", "fast deep deep deep"),
        (
            "model_routing: {phases: {phase_3: {escalate_on_failure_to: opus}}}",
            "phase_3",
            "medium",
            "fast deep deep deep",
        ),
    ];
    for (written, phase, complexity, tiers) in cases {
        let attempts = &value(written)["routing"][phase]["attempts"][complexity];
        let found: Vec<_> = (0..4).map(|failures| attempts[failures]["tier"].as_str().unwrap()).collect();
        assert_eq!(found.join(" "), tiers, "{written}");
    }
    let route = &value("model_routing: {phase_2: light}")["routing"]["phase_2"];
    assert_eq!(route["reason"], "model_routing.phase_2 is light");
    assert_eq!(route["attempts"]["medium"][2]["reason"], "escalated from standard after 2 failures");
}

#[test]
fn known_test_runners_are_made_to_write_reports() {
    let manifest = [("web/package.json", r#"{"scripts": {"test": "tsc && vitest run"}}"#)];
    let vitest = "cd web && npm test -- --reporter=default --reporter=junit --outputFile.junit=.autopilot-1.xml";
    let cases = [
        (
            "pytest --cov=app",
            "pytest --cov=app --junitxml=.autopilot-1.xml --cov-report=xml:.autopilot-1.cobertura",
            ".autopilot-1.xml",
        ),
        ("cd web && npm test", vitest, "web/.autopilot-1.xml"),
        (
            "cd api && ./gradlew test",
            "cd api && ./gradlew test --rerun-tasks",
            "api/**/{test-results,surefire-reports,failsafe-reports}/**/TEST-*.xml",
        ),
        ("pytest -- tests", "pytest -- tests", ""),
        ("pytest | tee log", "pytest | tee log", ""),
        ("cargo test", "cargo test", ""),
    ];
    for (command, measured, junit) in cases {
        let suite = &reading(&LEAST.replace("pytest", command), &manifest).unwrap().value["suites"][0];
        assert_eq!((&suite["measured"], &suite["junit"]), (&json!(measured), &json!(junit)));
    }
}

#[test]
fn coverage_is_turned_on_for_the_measured_command_alone() {
    let scripts = r#"{"scripts": {"test": "node --test test", "jest": "jest"}}"#;
    for (command, flag, report, install) in [
        ("uv run pytest", "--cov-report=xml:", ".autopilot-1.cobertura", "uv pip install -q pytest-cov"),
        (
            "(cd api && poetry run pytest)",
            " --cov ",
            "api/.autopilot-1.cobertura",
            "(cd api/ && poetry run python -m pip",
        ),
        ("npm test", "node --test --experimental-test-coverage test", ".autopilot-1.lcov", "true"),
        ("npm run jest", "npm run jest -- --coverage --coverageReporters", ".autopilot-1/lcov.info", "true"),
        ("go test ./...", "-coverprofile=.autopilot-1.cover", ".autopilot-1.cover", "true"),
    ] {
        let text = LEAST.replace("pytest", &format!("'{command}', coverage: auto"));
        let read = reading(&text, &[("package.json", scripts)]).unwrap().value;
        let suite = &read["suites"][0];
        assert!(suite["measured"].as_str().unwrap().contains(flag), "{suite}");
        assert_eq!((&suite["command"], &suite["coverage"]), (&json!(command), &json!(report)));
        assert!(read["setup"].as_str().unwrap().starts_with(install), "{}", read["setup"]);
    }
    let warnings = reading(&LEAST.replace("pytest", "pytest, coverage: auto"), &[]).unwrap().warnings;
    assert_eq!(messages(&warnings), ["`runner` knows no way to turn on the coverage of `unit`"]);
}

#[test]
fn credentials_are_secrets_that_neither_the_value_nor_a_diagnostic_holds() {
    let text =
        format!("{LEAST}project_context: {{test_credentials: {{username: maria, password: 'hunter 2', oops: 1}}}}");
    let read = reading(&text, &[]).unwrap();
    assert_eq!(read.secrets["AUTOPILOT_TEST_PASSWORD"], "hunter 2");
    let visible = format!("{} {:?}", read.value, read.warnings);
    assert!(visible.contains("oops") && !visible.contains("hunter") && !visible.contains("maria"), "{visible}");
}

#[test]
fn files_and_roles_become_guidance() {
    let text =
        LEAST.replace("testing: {agent: \"\"", "testing: {agent: qa, instruction_files: [rules.md, ../outside.md]");
    let others = [("rules.md", "Use fixtures.\r\n"), (".claude/agents/qa.md", "---\nmodel: opus\n---\nYou doubt.")];
    let read = reading(&text, &others).unwrap();
    let expected =
        "\n## Your role in this project\n\nYou doubt.\n\n## The project's instructions: rules.md\n\nUse fixtures.\n";
    assert_eq!(read.value["guidance"]["testing"], expected);
    assert_eq!(messages(&read.warnings), ["cannot use `../outside.md`: it lies outside the project"]);
}

#[test]
fn keys_without_effect_are_listed_only_when_they_are_set() {
    assert_eq!(value("")["ignored"], json!([]));
    let ignored = value("gui: {port: 1}\nmodel_routing: {phase_1: fast, phases: {phase_1: deep}}")["ignored"].clone();
    assert_eq!([&ignored[0]["key"], &ignored[1]["key"]], ["gui", "model_routing.phase_1"]);
}

#[test]
fn a_report_command_gets_the_name_of_the_change_whatever_its_quotes() {
    let commands =
        r#"format: custom, report_commands: {html: "echo {change_name} 'a/{change_name}'", markdown: nope}, "#;
    let read = reading(&LEAST.replace("coverage_target", &format!("{commands}coverage_target")), &[]).unwrap();
    let run = |index: usize| {
        let shell = duct::cmd!("sh", "-e", "-c", read.value["report_commands"][index].as_str().unwrap());
        shell.env("CHANGE", "add-x").stdout_capture().stderr_null().unchecked().run().unwrap()
    };
    assert_eq!(run(0).stdout, b"add-x a/add-x\n");
    assert_eq!(run(1).status.code(), Some(1));
}
