//! `clean`, and debris that must never block a run.

use std::fs;

use serde_json::Value;

use super::*;

const ADD: &str = r#"phases: [{id: add, run: 'echo "$RUNNER_RUN" > "$RUNNER_RUN.txt"'}, {id: more, run: 'echo more >> "$RUNNER_RUN.txt"'}]"#;

fn clean(sandbox: &Sandbox, more: &[&str]) -> Value {
    sandbox.runner(&[&["clean", "--json"], more].concat()).exits(0).json()
}

fn has_branch(sandbox: &Sandbox, ran: &Ran) -> bool {
    !sandbox.git(&["branch", "--list", &ran.field("branch")]).is_empty()
}

#[test]
fn leftovers() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(ADD).commit("Add the pipeline");
    let [merged, squashed, unmerged, visited] = [(); 4].map(|()| sandbox.launch(&[]).exits(0));
    sandbox.git(&["merge", "--quiet", &merged.field("branch")]);
    sandbox.git(&["merge", "--quiet", "--no-edit", &visited.field("branch")]);
    sandbox.git(&["merge", "--quiet", "--squash", &squashed.field("branch")]);
    sandbox.commit("Squash").write(&format!("{}.txt", squashed.field("run")), "changed since\n").commit("Go on");
    sandbox.git(&["worktree", "add", "--quiet", "../mine", &visited.field("branch")]);
    sandbox.git(&["branch", "runner/my-own"]);

    sandbox.pipeline(r#"phases: [{id: busy, run: 'pwd > "$OUT/busy"; until [ -e "$OUT/go" ]; do sleep 0.1; done'}]"#);
    let busy = start(&sandbox);
    let in_use = PathBuf::from(awaited(&sandbox, "busy"));
    let idle = sandbox.pipeline(r#"phases: [{id: idle, run: 'pwd > "$OUT/idle"'}]"#).launch(&[]).exits(0);
    fs::remove_dir_all(awaited(&sandbox, "idle")).unwrap();
    fs::create_dir(in_use.with_file_name("runner-half")).unwrap();
    fs::write(in_use.with_file_name("runner-half.json"), "").unwrap();

    let (preview, first, second) = (clean(&sandbox, &["--dry-run"]), clean(&sandbox, &[]), clean(&sandbox, &[]));
    let left = worktrees(&sandbox);
    let beside: Vec<_> = fs::read_dir(in_use.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path()).collect();
    fs::write(sandbox.out.join("go"), "").unwrap();
    finish(busy).exits(0);

    assert_eq!((&preview["removed"], &preview["kept"]), (&first["removed"], &first["kept"]));
    assert_eq!((&second["removed"], &second["kept"]), (&Value::Array(Vec::new()), &first["kept"]));
    let stay = [&merged, &squashed, &idle, &unmerged, &visited].map(|ran| has_branch(&sandbox, ran));
    assert_eq!(stay, [false, false, false, true, true]);
    sandbox.git(&["rev-parse", "runner/my-own"]);
    assert!(sandbox.git(&["worktree", "list"]).contains("/mine "));
    assert!(beside.iter().all(|path| path.with_extension("") == in_use), "{beside:?}");
    assert_eq!(left, [in_use]);
}

#[test]
fn leftovers_never_block_a_run() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(ADD).launch(&[]).exits(0);
    let admin = |worktree: &Path| worktree.with_extension("git");
    let damages: [&dyn Fn(&Path) -> _; 6] = [
        &|worktree| fs::remove_dir_all(worktree),
        &|worktree| fs::remove_dir_all(admin(worktree)),
        &|worktree| fs::remove_dir_all(worktree.join(".git")),
        &|worktree| fs::write(admin(worktree).join("index"), "torn"),
        &|worktree| fs::write(admin(worktree).join("HEAD"), ""),
        &|worktree| fs::remove_dir_all(worktree.parent().unwrap()),
    ];
    for damage in damages {
        damage(&worktrees(&sandbox)[0]).unwrap();
        assert_eq!(changed(&sandbox, &sandbox.launch(&[]).exits(0)).len(), 1);
    }
    clean(&sandbox, &[]);
    assert!(worktrees(&sandbox).is_empty());
}

#[test]
fn leftovers_of_a_killed_run_stay_until_they_are_discarded_by_name() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"
phases:
  - {id: undone, run: 'echo rescued > a.txt; exit 1', on_failure: revert}
  - {id: killed, run: 'echo unsaved > b.txt; pwd > "$OUT/place"; sleep 600'}
"#,
    );
    let mut runner = start(&sandbox);
    let place = PathBuf::from(awaited(&sandbox, "place"));
    let run = sandbox.runner(&["status", "--json"]).field("run");
    let while_live = sandbox.runner(&["clean", "--discard", &run]);
    runner.kill().unwrap();
    runner.wait().unwrap();
    while_live.exits(2).says("still going");

    assert_eq!(clean(&sandbox, &[])["removed"], Value::Array(Vec::new()));
    sandbox.runner(&["clean", "--discard"]).exits(2);
    clean(&sandbox, &["--discard", "--dry-run", &run]);
    assert_eq!(fs::read_to_string(place.join("b.txt")).unwrap(), "unsaved\n");
    assert_eq!(rescued(&sandbox, "a.txt"), "rescued");

    clean(&sandbox, &["--discard", &run]);
    assert!(!place.exists());
    assert_eq!(sandbox.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    sandbox.runner(&["status"]).exits(2).says("no runs");
}
