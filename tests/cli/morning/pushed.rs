//! Commits that others may have are never rewritten or undone.

use crate::support::Sandbox;

const APPENDS: &str = "[ $step != code ] || echo more >> file";
const REVISES: &str = "case $step:$PROMPT in implement:*ZEBRA*) echo more > extra ;; esac";

#[test]
fn a_revision_goes_on_top_however_the_branch_was_shared() {
    let ways: [fn(&Sandbox, &str); 4] = [
        |project, branch| drop(project.git(&["push", "--quiet", "origin", &format!("{branch}:feature")])),
        |project, branch| drop(project.git(&["merge", "--quiet", "--ff-only", branch])),
        |project, branch| {
            project.git(&["push", "--quiet", "origin", branch]);
            project.commit_on(branch, "mine", "By hand\n");
        },
        |project, branch| {
            let theirs = project.git(&["commit-tree", "-p", branch, "-m", "Theirs", &format!("{branch}^{{tree}}")]);
            project.git(&["push", "--quiet", "origin", &format!("{theirs}:refs/heads/{branch}")]);
        },
    ];
    for share in ways {
        let project = Sandbox::with_one_change(APPENDS, "");
        project.add_origin();
        let first = project.launch(&[]).exits(0);
        share(&project, &first.field("branch"));
        let ran = project.morning("revise", &["--note", "More"]).exits(0);
        project.assert_contains(&ran.field("branch"), &first.field("commit"));
        assert_eq!(project.delivered(&ran, "file"), "more\nmore");
    }
}

#[test]
fn the_last_ticket_on_a_pushed_integration_branch_is_revised_on_top() {
    let project = Sandbox::with_backlog(&[("01", "None")]);
    project.builder(REVISES).add_origin();
    let first = project.flock("-i deliver=integration --allow push").exits(0);
    let ran = project.morning("revise", &["--note", "ZEBRA"]).exits(0);
    let pushed = format!("origin/{}", ran.field("branch"));
    project.assert_contains(&pushed, &first.field("commit"));
    assert_eq!(project.git(&["diff", "--name-only", &first.field("commit"), &pushed]), "extra");
}

#[test]
fn a_pushed_branch_is_not_moved_onto_a_base_that_lacks_work_of_the_old_one() {
    let project = Sandbox::with_one_change(APPENDS, "");
    project.add_origin();
    project.write("mine", "Not pushed yet\n").commit("Add mine");
    let first = project.launch(&[]).exits(0);
    project.git(&["push", "--quiet", "origin", &first.field("branch")]);
    project.git(&["branch", "theirs", "origin/main"]);
    project.commit_on("theirs", "other", "more\n");
    project.morning("rebase", &["--onto", "theirs"]).exits(1).says("would undo them");
    assert_eq!(project.git(&["rev-parse", &first.field("branch")]), first.field("commit"));

    project.git(&["rebase", "--quiet", "theirs"]);
    let ran = project.morning("rebase", &[]).exits(0);
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.field("branch")]), "file");
}

#[test]
fn a_ticket_that_a_person_rebased_does_not_land_the_changes_of_its_new_base() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "None")]);
    project.add_origin();
    let first = project.flock("-i deliver=integration --allow push").exits(0);
    project.write("other", "more\n").commit("Move on");
    project.git(&["rebase", "--quiet", "main", &first.ticket_branch("02")]);
    project.git(&["switch", "--quiet", "main"]);
    assert_eq!(project.morning("resume", &[]).exits(0).field("commit"), first.field("commit"));
}
