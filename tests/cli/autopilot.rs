//! Setting up, validating and planning `autopilot`. Its runs are the scenarios in `pipelines/autopilot`.

use std::fs;

use crate::support::{Ran, Sandbox};

const FILE: &str = ".claude/autopilot.config.yaml";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let manifest = r#"{"scripts": {"test": "vitest run", "lint": "eslint ."}, "devDependencies": {"vitest": "3"}}"#;
    sandbox.agent("exit 1").write("package.json", manifest).write(".gitignore", "node_modules/\n").commit("Add");
    sandbox
}

fn plan(sandbox: &Sandbox, request: &str, more: &[&str]) -> Ran {
    sandbox.runner(&[&["plan", "autopilot", "-i", &format!("request={request}")], more].concat())
}

fn change(sandbox: &Sandbox, from: &str, to: &str) {
    let text = fs::read_to_string(sandbox.repo.join(FILE)).unwrap();
    assert!(text.contains(from), "{text}");
    sandbox.write(FILE, text.replace(from, to));
}

#[test]
fn a_missing_configuration_points_at_init_whose_file_is_clean_and_plans() {
    let sandbox = project();
    plan(&sandbox, "Add export", &[]).exits(2).says("runner init autopilot");
    sandbox.runner(&["init", "autopilot"]).exits(0).says(FILE);
    sandbox.runner(&["validate", "--strict", FILE]).exits(0);
    plan(&sandbox, "Add export", &[])
        .exits(0)
        .says("npm test -- --coverage --reporter=default")
        .says("`openspec` is not on the PATH");
    assert!(!plan(&sandbox, "Add export", &[]).stdout.contains("uncommitted"));
    let page = |more| plan(&sandbox, "Add export", more).exits(0).stdout;
    let (short, whole) = (page(&[]), page(&["--prompts"]));
    assert!(
        short.contains("openspec validate") && !short.contains("none_lost") && whole.contains("none_lost"),
        "{short}"
    );
    plan(&sandbox, "docs/prd.md", &[]).exits(2).says("There is no docs/prd.md");
    sandbox.runner(&["init", "autopilot"]).exits(2).says("exists already");
}

#[test]
fn a_misspelt_key_is_a_warning_at_its_place_and_an_error_when_strict() {
    let sandbox = project();
    sandbox.runner(&["init", "autopilot"]).exits(0);
    change(&sandbox, "tdd_mode", "tdd_mod");
    sandbox.runner(&["validate", FILE]).exits(0).says("did you mean `tdd_mode`?");
    let found = &sandbox.runner(&["validate", "--strict", "--json", FILE]).exits(2).json()["diagnostics"][0];
    let text = fs::read_to_string(sandbox.repo.join(FILE)).unwrap();
    assert_eq!(found["line"], text.lines().position(|line| line.contains("tdd_mod")).unwrap() + 1);
}

#[test]
fn an_instruction_file_counts_in_the_fingerprint_and_a_password_is_not_in_the_plan() {
    let sandbox = project();
    sandbox.runner(&["init", "autopilot"]).exits(0);
    change(&sandbox, "min_qa_rounds: 1", "instruction_files: [rules.md]");
    change(&sandbox, "services: {}", "services: {}\nproject_context: {test_credentials: {password: hunter2}}");
    let planned = |rules: &str| plan(sandbox.write("rules.md", rules), "Add export", &["--json", "--prompts"]).exits(0);
    let (first, second) = (planned("Be brief."), planned("Be thorough."));
    assert_ne!(first.field("launchFingerprint"), second.field("launchFingerprint"));
    assert!(second.stdout.contains("Be thorough.") && !second.stdout.contains("hunter2"));
}

#[test]
fn init_sets_a_coverage_target_only_where_it_is_measured() {
    let sandbox = project();
    sandbox.runner(&["init", "autopilot"]).exits(0);
    plan(&sandbox, "Add export", &[]).exits(0).says("coverage: .autopilot-1/lcov.info").says("@vitest/coverage-v8");
    fs::remove_file(sandbox.repo.join(FILE)).unwrap();
    sandbox.runner(&["init", "autopilot", "--check", "cargo test"]).exits(0);
    assert!(fs::read_to_string(sandbox.repo.join(FILE)).unwrap().contains("coverage_target: 0 "));
}
