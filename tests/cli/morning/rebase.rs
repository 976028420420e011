//! `runner rebase`, and branches that a person has rebased.

use crate::support::Sandbox;

const WRITES: &str = r#"case $step:$PROMPT in
resolve:*) echo both > file ;;
code:*MISSING*) touch needed ;;
code:*) echo ours > file ;;
esac"#;

fn tickets() -> Sandbox {
    Sandbox::with_backlog(&[("01", "None"), ("02", "None"), ("03", "01, 02")])
}

#[test]
fn every_branch_moves_and_is_checked_and_no_agent_is_paid() {
    for deliver in ["branches", "integration"] {
        let project = tickets();
        project.flock(&format!("-i deliver={deliver}")).exits(0);
        for round in ["one", "two"] {
            project.write(round, "more\n").commit("Move on");
            let ran = project.morning("rebase", &[]).exits(0);
            assert_eq!((project.calls(), &ran.json()["verified"]), (vec![], &true.into()));
            assert_eq!(ran.field("base"), project.git(&["rev-parse", "main"]));
            let branch = if deliver == "branches" { ran.ticket_branch("03") } else { ran.field("branch") };
            project.assert_contains(&branch, "main");
            assert_eq!(project.subjects(&branch).len(), 3);
            let files: Vec<_> =
                ran.json()["work"].as_array().unwrap().iter().map(|work| work["files"].to_string()).collect();
            assert!(!files.concat().contains(round), "{files:?}");
        }
    }
}

#[test]
fn a_pushed_branch_gets_a_merge() {
    let project = tickets();
    project.add_origin();
    let first = project.flock("-i deliver=integration --allow push").exits(0);
    project.write("other", "more\n").commit("Move on");
    let ran = project.morning("rebase", &[]).exits(0);
    let pushed = format!("origin/{}", ran.field("branch"));
    project.assert_contains(&pushed, &first.field("commit"));
    project.assert_contains(&pushed, "main");
    assert_eq!(project.git(&["diff", "--name-only", &first.field("commit"), &pushed]), "other");
    assert_eq!((project.calls(), &ran.json()["verified"]), (vec![], &true.into()));
}

#[test]
fn a_ticket_that_was_merged_meanwhile_drops_out() {
    let project = tickets();
    let first = project.flock("-i deliver=integration").exits(0);
    project.git(&["merge", "--quiet", "--squash", &first.ticket_branch("01")]);
    project.commit("Take the first ticket");
    let ran = project.morning("rebase", &[]).exits(0);
    assert_eq!(project.subjects(&ran.field("branch")), ["Build 02", "Build 03"]);
    assert_eq!((project.calls(), &ran.json()["verified"]), (vec![], &true.into()));
}

#[test]
fn the_implementer_settles_a_conflict_where_the_pipeline_names_nobody() {
    let project = Sandbox::with_one_change(WRITES, "");
    project.launch(&[]).exits(0);
    project.write("file", "theirs\n").commit("Move on");
    let ran = project.morning("rebase", &[]).exits(0);
    assert_eq!((project.calls(), project.delivered(&ran, "file")), (vec!["resolve".to_owned()], "both".to_owned()));
    assert_eq!(project.output("checks").lines().count(), 2);
    assert_eq!(ran.json()["verified"], true);
}

#[test]
fn a_conflict_that_is_not_settled_leaves_the_run_as_it_was() {
    let project = Sandbox::with_one_change("[ $step != code ] || echo ours > file", "");
    let first = project.launch(&[]).exits(0);
    project.write("file", "theirs\n").commit("Move on");
    project.morning("rebase", &[]).exits(1).says("was not moved");
    assert_eq!(project.morning("resume", &[]).exits(0).field("commit"), first.field("commit"));
}

#[test]
fn a_check_that_the_new_base_breaks_goes_back_to_the_implementer() {
    let project = Sandbox::with_one_change(WRITES, "");
    project.launch(&[]).exits(0);
    project.write("check.sh", "test -e needed || { echo MISSING; exit 1; }\n").commit("Ask for more");
    let ran = project.morning("rebase", &[]).exits(0);
    assert_eq!(project.calls(), ["code", "review"]);
    assert_eq!(project.subjects(&ran.field("branch")), ["Make the change"]);
    assert!(!project.output("review").contains("check.sh"), "the reviewer was shown the base's own change");
}

#[test]
fn a_branch_that_a_person_rebased_is_adopted_and_checked() {
    for command in ["resume", "rebase"] {
        let project = Sandbox::with_one_change(WRITES, "");
        let branch = project.launch(&[]).exits(0).field("branch");
        project.write("other", "more\n").commit("Move on");
        project.git(&["rebase", "--quiet", "main", &branch]);
        project.git(&["switch", "--quiet", "main"]);
        let head = project.git(&["rev-parse", &branch]);
        let ran = project.morning(command, &[]).exits(0);
        assert_eq!([ran.field("commit"), ran.field("base")], [head, project.git(&["rev-parse", "main"])]);
        assert_eq!((project.calls().len(), project.output("checks").lines().count()), (0, 2));
        assert_eq!(ran.json()["verified"], true);
    }
}

#[test]
fn an_integration_branch_that_a_person_rebased_keeps_its_commits() {
    let project = tickets();
    let branch = project.flock("-i deliver=integration").exits(0).field("branch");
    project.write("other", "more\n").commit("Move on");
    project.git(&["rebase", "--quiet", "main", &branch]);
    project.git(&["switch", "--quiet", "main"]);
    let head = project.git(&["rev-parse", &branch]);
    let ran = project.morning("rebase", &[]).exits(0);
    assert_eq!((project.calls(), ran.field("commit"), &ran.json()["verified"]), (vec![], head, &true.into()));
}

#[test]
fn it_says_why_where_it_makes_no_sense() {
    let project = Sandbox::with_one_change(WRITES, "");
    let branch = project.launch(&[]).exits(0).field("branch");
    project.morning("rebase", &["--onto", "nowhere"]).exits(2).says("not a commit");
    project.git(&["merge", "--quiet", &branch]);
    project.morning("rebase", &[]).exits(2).says("already has all the work");

    project.pipeline("workspace: here\nphases: [{id: a, run: 'true'}]").launch(&[]).exits(0);
    project.morning("rebase", &[]).exits(2).says("current folder");
}

#[test]
fn merging_a_blocker_does_not_repeat_the_review_of_its_dependant() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "01")]);
    let first = project.flock("").exits(0);
    project.git(&["merge", "--quiet", "--no-ff", "--no-edit", &first.ticket_branch("01")]);
    let ran = project.morning("rebase", &[]).exits(0);
    assert_eq!((project.calls(), project.subjects(&ran.ticket_branch("02"))), (vec![], vec!["Build 02".to_owned()]));
}

#[test]
fn accepted_work_that_the_new_base_breaks_goes_back_to_the_implementer_and_the_reviewer() {
    let project = Sandbox::with_one_change(&format!("{WRITES}\n[ -e needed ] || good=false"), "");
    project.launch(&[]).exits(1);
    project.morning("accept", &["--note", "Good enough"]).exits(0);
    project.write("check.sh", "test -e needed || { echo MISSING; exit 1; }\n").commit("Ask for more");
    let ran = project.morning("rebase", &[]).exits(0);
    assert_eq!(project.calls(), ["code", "review"]);
    assert_eq!(project.morning("resume", &[]).exits(0).field("commit"), ran.field("commit"));
    assert!(project.calls().is_empty());
}
