//! Very large files, installed dependencies and caches go back to the worker that left them, in any pipeline.

use crate::support::Sandbox;

const PIPELINE: &str = "workers: {w: {access: write}}\nphases:\n  - {id: edit, worker: w, prompt: Go}\n";

fn with_worker(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.link("truncate");
    sandbox.pipeline(PIPELINE).commit("Add a pipeline");
    sandbox.agent(&format!("echo call >> \"$OUT/calls\"; echo work > work.txt\n{script}\nanswer ok Done"));
    sandbox
}

#[test]
fn a_worker_that_clears_them_away_passes() {
    let sandbox = with_worker(
        r#"case $PROMPT in
          *"app/node_modules (installed dependencies), env (installed"*"src/__pycache__ (a cache)"*) rm -r app env src ;;
          *) mkdir -p app/node_modules/a env src/__pycache__
             touch app/node_modules/a/index.js env/pyvenv.cfg src/__pycache__/a.pyc ;;
        esac"#,
    );
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(ran.step("edit")["changed_files"], serde_json::json!(["work.txt"]));
    assert_eq!(sandbox.output("calls").lines().count(), 2);
}

#[test]
fn a_worker_that_keeps_a_very_large_file_fails_and_its_other_edits_stay() {
    let sandbox = with_worker("truncate -s 51M core.1");
    let ran = sandbox.launch(&[]).exits(1).says("core.1 (51 MiB; the limit is 50)");
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", &ran.field("branch")]), "work.txt");
}

#[test]
fn a_folder_that_the_project_commits_and_a_fixture_are_its_own_business() {
    let sandbox =
        with_worker("mkdir -p tests/fixtures/node_modules; touch node_modules/b.js tests/fixtures/node_modules/c.js");
    sandbox.write("node_modules/a.js", "").commit("Vendor a package").launch(&[]).exits(0);
    assert_eq!(sandbox.output("calls").lines().count(), 1);
}
