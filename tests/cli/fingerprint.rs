//! What runs is what was reviewed: what the fingerprint covers, how a change is named, and earlier runs' work.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const PIPELINE: &str = "version: 1
name: test
inputs: {a: {default: '1'}, b: {default: '2'}}
data:
  board: {source: board.yaml, format: yaml}
  spec: {source: spec.md, format: text}
models:
  fast: {fake: small}
  standard: {fake: medium}
workers:
  w: {access: read, web: false}
phases:
  - id: ask
    worker: w
    prompt_file: ask.md
";
const FILES: [(&str, &str); 4] = [
    (".runner/test.yaml", PIPELINE),
    (".runner/ask.md", "Read\nthis.\n"),
    ("board.yaml", "tasks:\n- {id: T-1, title: One}\n- {id: T-2, title: Two}\n"),
    ("spec.md", "The\nspec.\n"),
];

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    FILES.iter().fold(sandbox.agent("touch \"$OUT/started\"; answer ok done"), |s, (name, text)| s.write(name, text));
    sandbox
}

fn fingerprint(sandbox: &Sandbox, more: &[&str]) -> String {
    sandbox.runner(&[&["plan", "test", "--json"], more].concat()).exits(0).field("launchFingerprint")
}

#[test]
fn comments_key_order_line_ends_and_the_folder_do_not_count() {
    let sandbox = project();
    let first = fingerprint(&sandbox, &["-i", "a=1", "-i", "b=3"]);
    for (name, text) in FILES {
        let text = text.replace("access: read, web: false", "web: false, access: read");
        let text = text.replace("id: T-1, title: One", "title: One, id: T-1").replace("phases:", "# Why.\nphases:");
        sandbox.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    let mut command = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    command.current_dir(sandbox.repo.join(".runner")).args(["plan", "./test.yaml", "--json", "-i", "b=3"]);
    assert_eq!(Ran::from(command.output().unwrap()).exits(0).field("launchFingerprint"), first);
    assert_ne!(fingerprint(&sandbox, &["-i", "b=4"]), first);
    assert_ne!(fingerprint(&sandbox, &["-i", "b=3", "--allow", "push"]), first);
}

#[test]
fn a_change_starts_nothing_and_is_named() {
    let sandbox = project();
    let reviewed = fingerprint(&sandbox, &[]);
    let refuses =
        |named: &str| drop(sandbox.runner(&["launch", "--fingerprint", &reviewed[..12]]).exits(4).says(named));
    let tiers = "  fast: {fake: small}\n  standard: {fake: medium}\n";
    for (file, old, new, named) in [
        (1, "this", "that", "the prompt of the step `ask` (ask.md)"),
        (0, "default: '2'", "default: '3'", "the input `b`"),
        (0, "medium", "large", "the model `standard.fake`"),
        (0, tiers, "  standard: {fake: medium}\n  fast: {fake: small}\n", "the order of the tiers"),
        (0, "web: false", "web: true", "the worker profile `w.web`"),
        (0, "phases:", "phases:\n  - {id: more, check: 'true'}", "the step `more` is new"),
        (2, "Two", "Deux", "`tasks[T-2].title`"),
        (3, "spec", "plan", "spec.md changed"),
    ] {
        let (name, text) = FILES[file];
        sandbox.write(name, text.replace(old, new));
        refuses(named);
        sandbox.write(name, text);
    }
    sandbox.commit("Move on");
    refuses("the base commit");
    sandbox.agent("answer ok other");
    refuses("the agent `fake`");
    assert!(!sandbox.out.join("started").exists());
}

fn files_under(folder: &Path) -> Vec<(String, u64)> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = files.filter(|file| file.file_type().is_file());
    files.map(|file| (file.path().display().to_string(), file.metadata().unwrap().len())).collect()
}

#[test]
fn earlier_work_is_recognised_however_it_was_merged_and_planning_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"memory: backlog
phases:
  - id: build
    for_each:
      items: "['kept', 'merged', 'squashed', 'picked', 'broken', 'dropped']"
      worktree: true
      partial: true
      take_over: "'v1'"
      steps:
        - {id: make, run: 'echo 1 > "$NAME"', env: {NAME: "{{ item }}"}}
        - {id: test, check: [test, "{{ item }}", "!=", broken]}
"#,
    );
    let run = sandbox.commit("Add the pipeline").launch(&[]).exits(5).field("run");
    let branch = |key: &str| format!("runner/{run}-build-{key}");
    sandbox.write("other", "x").commit("Move on");
    sandbox.git(&["merge", "--no-edit", &branch("merged")]);
    sandbox.git(&["merge", "--squash", &branch("squashed")]);
    sandbox.commit("Squash").git(&["cherry-pick", &branch("picked")]);
    sandbox.write("picked", "2\n").commit("Change it again");
    sandbox.git(&["branch", "-D", &branch("dropped"), &branch("squashed")]);

    let before = files_under(&sandbox.repo);
    let earlier = sandbox.runner(&["plan", "test", "--json"]).exits(0).json()["earlier"].take();
    let states: Value = earlier.as_object().unwrap().iter().map(|(key, item)| (key, item["state"].clone())).collect();
    assert_eq!(
        states,
        json!({"kept": "verified", "merged": "merged", "squashed": "merged", "picked": "merged", "broken": "unfinished"})
    );
    assert_eq!(files_under(&sandbox.repo), before);
}

#[test]
fn the_order_of_a_maps_keys_counts_where_it_orders_items() {
    let project = Sandbox::new();
    for items in ["vars.stages | list", "vars.stages | items | list"] {
        let with = |stages: &str| {
            project.pipeline(&format!(
                "vars: {{stages: {stages}}}\nphases: [{{id: each, for_each: {{items: {items}, steps: [{{id: a, check: pwd}}]}}}}]"
            ))
        };
        let planned = with("{migrate: 1, deploy: 2}").runner(&["plan", "test", "--json"]).field("launchFingerprint");
        with("{deploy: 2, migrate: 1}").runner(&["launch", "--fingerprint", &planned]).exits(4).says("the order of");
    }
}
