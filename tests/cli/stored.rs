//! What a release stored must open whole in every later one. Never regenerate a fixture: add another beside it.

use std::fs;
use std::path::Path;

use crate::support::Sandbox;

/// Puts a stored run back: its repository from `history.export`, and its files with the project's path in place.
fn restore(name: &str) -> Sandbox {
    let (project, fixture) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name));
    let mut import = project.command(project.bin.join("git"));
    import.args(["fast-import", "--quiet", "--force"]).stdin(fs::File::open(fixture.join("history.export")).unwrap());
    assert!(import.status().unwrap().success());
    project.git(&["reset", "--quiet", "--hard"]);
    project.agent(r#"echo "$RUNNER_STEP" >> "$OUT/ran"; answer ok done"#).runner(&["plan", "test"]).exits(0);
    let state = fs::read_dir(project.home.join("state/runner")).unwrap().next().unwrap().unwrap().path();
    for file in walkdir::WalkDir::new(fixture.join("runs"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|file| file.file_type().is_file())
    {
        let target = state.join(file.path().strip_prefix(&fixture).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read_to_string(file.path()).unwrap().replace("/project", project.repo.to_str().unwrap()))
            .unwrap();
    }
    project
}

#[test]
fn a_parked_run_of_the_first_format_goes_on_and_repeats_nothing() {
    let project = restore("run-format-1");
    let status = project.runner(&["status", "--json"]);
    assert_eq!((status.field("status").as_str(), &status.json()["gates"][0]["path"]), ("waiting", &"ship".into()));
    assert_eq!(status.step("build[1]/test")["status"], "failed");
    assert_eq!(status.json()["cost"]["calls"], 2);

    let ran = project.runner(&["approve", "latest", "ship", "--resume", "--json"]).exits(0);
    assert_eq!(project.output("ran"), "last\n");
    assert_eq!(project.git(&["ls-tree", "--name-only", &ran.field("branch")]), ".runner\na\nb\nnotes.json\nwork");
    assert_eq!(project.git(&["rev-parse", &ran.field("branch")]), status.field("commit"));
}
