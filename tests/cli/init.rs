//! The first ten minutes: `init`, `list`, `--help` and `completions`.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

fn written(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.repo.join(".runner").join(name)).unwrap()
}

#[test]
fn what_init_writes_validates_in_every_kind_of_project() {
    let package = r#"{"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3"}}"#;
    let projects: [(&[(&str, &str)], &str); 7] = [
        (&[("Cargo.toml", "[package]\nname = \"a\"\n"), ("Cargo.lock", "")], "cargo test"),
        (&[("package.json", package), ("package-lock.json", "{}")], "npm ci"),
        (&[("package.json", package), ("pnpm-lock.yaml", "")], "pnpm test"),
        (&[("requirements.txt", "pytest\n")], ".venv/bin/python -B -m pytest"),
        (&[("go.mod", "module a\n")], "go test ./..."),
        (&[("Makefile", "test:\n\ttrue\n")], "make test"),
        (&[], "exit 127"),
    ];
    for (files, command) in projects {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
        for name in ["fix", "flock", "req", "nightly"] {
            sandbox.runner(&["init", name]).exits(0).says(&format!("runner plan {name} -i "));
            assert!(written(&sandbox, &format!("{name}.yaml")).contains(command), "{name} lacks `{command}`");
        }
        sandbox.runner(&["validate", "--strict"]).exits(0).says("4 files");
    }
}

#[test]
fn a_project_reaches_a_verified_branch_with_no_file_edited_by_hand() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"[ "$RUNNER_ACCESS" = read ] || echo mended > state; answer ok Done '{"concerns": []}'"#);
    sandbox.runner(&["init", "--check", "grep -q 'mended' state # it's \"quoted\""]).exits(0);
    let plan = sandbox.runner(&["plan", "fix", "-i", "task=Mend it", "--json"]).exits(0);
    let ran = sandbox.runner(&["launch", "--fingerprint", &plan.field("launchFingerprint"), "--json"]).exits(0);
    assert_eq!(ran.json()["verified"], true);
    assert_eq!(sandbox.delivered(&ran, "state"), "mended");
}

#[test]
fn without_a_test_command_no_agent_is_paid() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"echo called > "$OUT/agent"; answer ok Done"#);
    sandbox.runner(&["init"]).exits(0).says("No test command was found");
    sandbox.runner(&["launch", "fix", "-i", "task=Mend it", "--yes"]).exits(1).says(".runner/fix.yaml");
    assert_eq!(sandbox.output("agent"), "");
}

#[test]
fn the_editors_schema_line_leads_to_the_schema() {
    let sandbox = Sandbox::new();
    sandbox.runner(&["init"]).exits(0);
    let pipeline = written(&sandbox, "fix.yaml");
    let file = pipeline.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
    let schema: Value = serde_json::from_str(&written(&sandbox, file)).unwrap();
    assert_eq!(schema, sandbox.runner(&["schema"]).json());
}

#[test]
fn init_overwrites_nothing_and_stays_in_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write(".runner/fix.yaml", "mine").write(".runner/pipeline.schema.json", "{}");
    sandbox.runner(&["init"]).exits(2).says("exists already");
    sandbox.runner(&["init", "../out"]).exits(2).says("cannot name a pipeline");
    sandbox.runner(&["init", "other"]).exits(0);
    assert_eq!([written(&sandbox, "fix.yaml"), written(&sandbox, "pipeline.schema.json")], ["mine", "{}"]);
}

#[test]
fn init_warns_of_build_output_that_a_run_would_commit() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\n").runner(&["init"]).exits(0).says("git does not ignore target/");
    let ignored = sandbox.write(".gitignore", "/target\n").runner(&["init", "flock", "--json"]).exits(0);
    assert_eq!(ignored.json()["warnings"], json!([]));
}

#[test]
fn list_shows_inputs_and_a_broken_pipeline_hides_no_other() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("inputs: {size: {type: choice, options: [s, m], default: m}}\nphases: [{id: a, run: 'true'}]");
    sandbox.write(".runner/broken.yaml", "version: 1\nname: broken\nphases: [{id: a}]");
    let listed = sandbox.runner(&["list"]).exits(0);
    listed.says("-i size=s|m").says("runner validate broken").says("-i task=STRING").says("runner init fix");
    let listed = sandbox.runner(&["list", "--json"]).json();
    assert_eq!(listed["pipelines"][1]["file"], ".runner/test.yaml");
    assert_eq!(listed["pipelines"][1]["inputs"][0]["required"], false);
}

#[test]
fn completions_know_the_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        sandbox.runner(&["completions", shell]).exits(0).says("expected-launch-fingerprint");
    }
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: talk, run: echo hello}]");
    let commands = "launch test --yes, launch test --yes --events, launch test --yes --json, plan test, status, runs, \
                    status --json, logs, report, report --html, list, schema, validate, completions bash, --help";
    for command in commands.split(", ") {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut runner = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
        let ran = runner.args(command.split(' ')).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        let ran = Ran::from(ran).exits(0);
        assert!(!ran.stderr.to_lowercase().contains("pipe "), "{command}: {}", ran.stderr);
    }
}

#[test]
fn a_check_that_is_refused_leaves_no_file_in_the_way() {
    let project = Sandbox::new();
    project.runner(&["init", "--check", "echo {{ inputs.task }}"]).exits(2);
    project.runner(&["init", "--check", "true"]).exits(0);
}
