//! What a release stored must open whole in every later one. Never regenerate a fixture: add another beside it.

use std::fs;
use std::path::Path;

use crate::support::Sandbox;

/// Puts a stored run back: its repository from `history.export`, and its files with the project's path in place.
///
/// An export holds only what refs lead to, so it has the run's unreachable commits under `refs/unreachable`.
fn restore(name: &str) -> Sandbox {
    let (project, fixture) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name));
    let mut import = project.command(project.bin.join("git"));
    import.args(["fast-import", "--quiet", "--force"]).stdin(fs::File::open(fixture.join("history.export")).unwrap());
    assert!(import.status().unwrap().success());
    project.git(&["reset", "--quiet", "--hard"]);
    for name in project.git(&["for-each-ref", "--format=%(refname)", "refs/unreachable"]).lines() {
        project.git(&["update-ref", "-d", name]);
    }
    project.agent(r#"echo "$RUNNER_STEP" >> "$OUT/ran"; answer ok done"#);
    // Planning anything makes the project's state folder.
    let any_pipeline = project.out.join("any.yaml");
    fs::write(&any_pipeline, "{version: 1, name: any, phases: [{id: any, check: 'true'}]}").unwrap();
    project.runner(&["plan", any_pipeline.to_str().unwrap()]).exits(0);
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

/// `flock-format-1` was launched with `deliver=integration`. Tickets 01 and 02 are verified and landed, 02 in its second
/// round. 03 waits at a gate, and 04 waits for it. The implementer of 05 is blocked, with a draft. 06 is held.
#[test]
fn a_parked_flock_of_the_first_format_goes_on_and_pays_for_no_finished_step() {
    let project = restore("flock-format-1");
    project.builder("");
    let parked = project.runner(&["status", "--json"]).exits(0);
    let run = parked.field("run");
    assert_eq!(parked.field("next"), format!("runner approve {run} 'build[05]/attempt[1]/implement' --resume"));
    project.runner(&["approve", "latest", "held[06]/decide"]).exits(0);

    let resumed = project.runner(&["resume", "--json"]).exits(3);
    assert_eq!(project.calls(), [""; 0]);
    assert_eq!(resumed.field("commit"), parked.field("commit"));
    let gates = resumed.json()["gates"].take();
    let gates: Vec<_> = gates.as_array().unwrap().iter().map(|gate| gate["path"].as_str().unwrap()).collect();
    assert_eq!(gates, ["build[05]/attempt[1]/implement", "build[03]/undecided"]);

    project.runner(&["approve", "latest", "undecided", "--note", "Euros"]).exits(0);
    let ran = project.runner(&["approve", "latest", "implement", "--note", "19%", "--resume", "--json"]).exits(0);
    let unfinished = ["implement 03", "implement 04", "implement 05", "verify 03", "verify 04", "verify 05"];
    assert_eq!(project.calls(), unfinished);
    assert_eq!(project.subjects(&ran.field("branch")), ["Build 01", "Build 02", "Build 03", "Build 04", "Build 05"]);
    assert_eq!(project.delivered(&ran, "work/05.draft"), "draft");
}

#[test]
fn a_later_launch_takes_over_the_work_of_a_flock_of_the_first_format() {
    let project = restore("flock-format-1");
    let ran = project.builder("").flock("-i deliver=integration").exits(0);
    let mut tickets: Vec<_> = project.calls().iter().map(|call| call.rsplit(' ').next().unwrap().to_owned()).collect();
    tickets.sort();
    tickets.dedup();
    assert_eq!(tickets, ["03", "04", "05"], "the verified tickets get no agent");
    let subjects = project.subjects(&ran.field("branch"));
    assert!(["Build 01", "Build 02"].iter().all(|old| subjects.contains(&old.to_string())), "{subjects:?}");
    assert_eq!(project.delivered(&ran, "work/05.draft"), "draft");
}

/// The first format hashed titles into its keys. `titles-format-1` has misspelt ones, and waits at its second gate.
#[test]
fn titles_can_be_corrected_for_free_in_a_run_of_the_first_format() {
    let project = restore("titles-format-1");
    let written = fs::read_to_string(project.repo.join(".runner/test.yaml")).unwrap();
    let corrections = [("Lok", "Look"), ("esy", "easy"), ("Bild", "Build"), ("Pik", "Pick"), ("Shp", "Ship")];
    project.write(".runner/test.yaml", corrections.iter().fold(written, |text, (old, new)| text.replace(old, new)));

    let replanned = project.runner(&["resume", "--replan", "--events"]).exits(3);
    let started: Vec<_> = replanned.stdout.lines().filter(|line| line.contains(r#""event":"attempted""#)).collect();
    assert_eq!(started, [""; 0]);
    let gate = project.runner(&["status", "--json"]).json()["gates"][0].take();
    assert_eq!((&gate["path"], &gate["title"]), (&"ship".into(), &"Ship it".into()));

    project.runner(&["approve", "latest", "ship", "--resume"]).exits(0);
    assert_eq!(project.output("ran"), "last\n");
}
