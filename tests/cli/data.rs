//! Values on their way in and out: `read`, `write`, and JSON from a command.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn a_file_is_read_again_after_the_step_that_made_it_but_not_after_a_later_edit() {
    let project = Sandbox::new();
    fs::write(project.out.join("tasks"), "[old]").unwrap();
    project.pipeline(
        r#"phases:
  - {id: make, run: 'cp "$OUT/tasks" tasks.yaml'}
  - {id: other, run: echo more >> other}
  - {id: tasks, read: {source: tasks.yaml, format: yaml}}
  - {id: tick, write: {file: tasks.yaml, text: "[]"}}"#,
    );
    project.launch(&[]).exits(0);
    fs::write(project.out.join("tasks"), "[new]").unwrap();
    for flags in [&["--redo", "make"][..], &["--redo", "tick"], &["--redo", "other"]] {
        let ran = project.runner(&[&["resume", "--json"], flags].concat()).exits(0);
        assert_eq!(ran.step("tasks")["outputs"], json!(["new"]), "{flags:?}");
    }
}

#[test]
fn read_follows_links_on_the_branch_and_write_refuses_them() {
    let project = Sandbox::new();
    project.write("real/deep/rules.md", "Be kind.");
    symlink("real", project.repo.join("folder")).unwrap();
    symlink("deep/rules.md", project.repo.join("real/link.md")).unwrap();
    project.commit("Add links");
    for file in ["real/link.md", "folder/link.md", "folder/deep/rules.md"] {
        project.pipeline(&format!(
            "phases: [{{id: look, read: {{source: {file}, format: text}}}}, {{id: add, write: {{file: {file}, append: More.}}}}]"
        ));
        let ran = project.launch(&[]).exits(1).says("is a symbolic link");
        assert_eq!(ran.step("look")["outputs"], "Be kind.");
    }
}

#[test]
fn json_may_follow_chatter_but_may_not_be_cut_off() {
    let project = Sandbox::new();
    project.pipeline(r#"phases: [{id: count, run: 'cat "$OUT/printed"', outputs: {n: int}}]"#);
    let printing = |text: &str| {
        fs::write(project.out.join("printed"), text).unwrap();
        project.launch(&[])
    };
    for text in [
        "\u{feff}{\"n\": 1}\r\n",
        "> npm run count\n\n{\n  \"n\": 1\n}\n",
        "Done.\n  {\"n\": 1}",
        "{\"n\": 0}\n{\"n\": 1}",
    ] {
        assert_eq!(printing(text).exits(0).step("count")["outputs"], json!({"n": 1}), "{text:?}");
    }
    printing("{\n  \"parts\": [\n    {\"n\": 1}\n").exits(1).says("not JSON");
    printing(&json!({"n": 1, "more": "x".repeat(5 << 20)}).to_string()).exits(1).says("over 4 MiB");
}
