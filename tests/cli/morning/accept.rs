//! `runner accept`.

use crate::support::Sandbox;

const REJECTS_01: &str = r#"if [ "$step $key" = "verify 01" ]; then answer failed No '{"unmet_criteria":["no"],"stray_files":[]}'; exit; fi"#;

#[test]
fn a_fix_by_hand_lands_as_one_commit_and_its_dependant_is_built() {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "01"), ("03", "None")]);
    let first = project.builder(REJECTS_01).flock("-i deliver=integration").exits(5);
    project.commit_on(&first.ticket_branch("01"), "work/01", "mine\n");
    let ran = project.morning("accept", &["01", "--note", "Mended by hand"]).exits(0);
    assert_eq!(project.calls(), ["implement 02", "verify 02"]);
    assert_eq!(project.delivered(&ran, "work/01"), "mine");
    assert_eq!(project.subjects(&ran.field("branch")), ["Build 03", "Build 01", "Build 02"]);
    assert_eq!(ran.json()["verified"], true);
    project.runner(&["report"]).says("accepted by Test: Mended by hand").says("accepted by Test in place of a review");
}

#[test]
fn the_checks_still_run_and_no_agent_mends_their_failure() {
    let project = Sandbox::with_one_change("good=false; [ $step = review ] || echo line >> file", "");
    let branch = project.launch(&[]).exits(1).field("branch");
    project.commit_on(&branch, "check.sh", "false\n");
    assert_eq!(project.morning("accept", &["--note", "Fine"]).exits(1).json()["verified"], false);
    project.commit_on(&branch, "check.sh", "true\n");
    let ran = project.morning("resume", &[]).exits(0);
    assert_eq!((project.calls().len(), &ran.json()["verified"]), (0, &true.into()));
    assert_eq!(project.subjects(&branch), ["Make the change"]);

    // A later request for a change brings the reviewer back.
    project.morning("revise", &["--note", "More"]).exits(1);
    assert!(project.calls().contains(&"review".to_owned()));
}

#[test]
fn it_replaces_a_worker_that_gave_up_but_not_an_assertion_about_something_else() {
    let agent = "answer failed 'Too hard'; exit";
    let project =
        Sandbox::with_one_change(agent, "  - {id: strict, assert: \"'mine' not in steps.build.changed_files\"}\n");
    let branch = project.launch(&[]).exits(1).field("branch");
    project.commit_on(&branch, "mine", "mine\n");
    let ran = project.morning("accept", &["--note", "I wrote it"]).exits(1);
    assert_eq!([&ran.step("build")["status"], &ran.step("strict")["status"]], ["ok", "failed"]);
    assert!(project.calls().is_empty());
}

#[test]
fn an_amended_branch_is_taken_as_it_stands() {
    let project = Sandbox::with_one_change("good=false; [ $step = review ] || echo line >> file", "");
    let branch = project.launch(&[]).exits(1).field("branch");
    project.git(&["switch", "--quiet", &branch]);
    project.write("file", "mine\n").git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    project.git(&["switch", "--quiet", "main"]);
    let ran = project.morning("accept", &["--note", "Amended"]).exits(0);
    assert_eq!(project.delivered(&ran, "file"), "mine");
    assert_eq!(project.subjects(&branch), ["Make the change"]);
}
