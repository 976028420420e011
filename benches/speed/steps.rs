//! What a step costs, in time and memory, when its own work is nothing.

use std::fs;
use std::io::Write as _;
use std::time::Instant;

use crate::measure::{interleaved, passed, runner, sandbox, seconds, seconds_and_memory, show, show_ratio, tool};
use crate::support::Sandbox;

const STEPS: usize = 1000;
/// It leaves a mark outside the workspace. Its redirection also makes make start a shell, as `runner` does.
const COMMAND: &str = "echo >> \"$OUT/marks\"";

/// A project with the same `count` commands as a pipeline and as a makefile.
pub fn project(count: usize, workspace: &str, parallel: bool) -> Sandbox {
    let project = sandbox();
    let steps: String = (0..count).map(|number| format!("      - {{id: s{number}, run: '{COMMAND}'}}\n")).collect();
    project.pipeline(&format!(
        "workspace: {workspace}\nphases:\n  - id: all\n    {}:\n{steps}",
        if parallel { "parallel" } else { "steps" }
    ));
    let targets: String = (0..count).map(|number| format!(" s{number}")).collect();
    project.write(
        "Makefile",
        format!(
            ".SHELLFLAGS = -e -c\n.PHONY: all{targets}\nall:{targets}\n{targets}:\n\t@{}\n",
            COMMAND.replace('$', "$$")
        ),
    );
    project
}

/// Asserts that `count` commands have run since this was last asked.
pub fn assert_marked(project: &Sandbox, count: usize) {
    assert_eq!(project.output("marks").len(), count);
    fs::write(project.out.join("marks"), "").unwrap();
}

pub fn trivial() {
    for (how, workspace, jobs, most) in [
        ("here, in sequence", "here", 1, 1.5),
        ("here, 4 at once", "here", 4, 1.5),
        ("in a worktree, in sequence", "worktree", 1, 5.0),
    ] {
        let project = project(STEPS, workspace, jobs > 1);
        let timed = |command| {
            let (took, _) = seconds(command, 0);
            assert_marked(&project, STEPS);
            took
        };
        let ours = || timed(runner(&project, &format!("launch test --yes --jobs {jobs}")));
        show_ratio(
            &format!("{STEPS} steps {how}, against make"),
            interleaved(7, ours, || timed(tool(&project, &format!("make -j{jobs}")))),
            most,
        );
    }
    floor();
}

/// The least that crash-safe steps in sequence can cost: a loop that syncs a record before it starts each shell.
fn floor() {
    let project = project(STEPS, "here", false);
    let bare = || {
        let (mut journal, began) = (fs::File::create(project.out.join("journal")).unwrap(), Instant::now());
        for _ in 0..STEPS {
            journal.write_all(&[b'x'; 400]).and_then(|()| journal.sync_data()).unwrap();
            assert!(tool(&project, "sh -e -c").arg(COMMAND).status().unwrap().success());
        }
        began.elapsed().as_secs_f64()
    };
    let (bare, make) = interleaved(7, bare, || seconds(tool(&project, "make"), 0).0);
    assert_marked(&project, 14 * STEPS);
    println!("  a bare loop with one sync a step takes {:.2} times make", bare / make);
}

pub fn validate() {
    let project = project(10, "worktree", false);
    let ours = || seconds(runner(&project, "validate .runner/test.yaml --json"), 0);
    assert_eq!(ours().1.json()["ok"], true);
    let make = || {
        let (took, ran) = seconds(tool(&project, "make -n"), 0);
        assert_eq!(ran.stdout.lines().count(), 10);
        took
    };
    show_ratio("validate of 10 steps, against make -n", interleaved(101, || ours().0, make), 3.0);
}

pub fn memory() {
    let many = project(STEPS, "worktree", false);
    let loud = sandbox();
    loud.pipeline(
        r#"phases: [{id: s0, run: 'yes "a line of a build log" | head -c 1000000000; echo >> "$OUT/marks"'}]"#,
    );
    for (what, project, count) in [("1000 steps", many, STEPS), ("a step that prints 1 GB", loud, 1)] {
        let (_, peak, ran) = seconds_and_memory(&project, "launch test --yes --json", 0);
        assert_eq!(passed(&ran, |id| id.starts_with('s')), count);
        assert_marked(&project, count);
        show(&format!("peak MiB with {what}"), peak, peak < 50.0, "under 50", "");
    }
}
