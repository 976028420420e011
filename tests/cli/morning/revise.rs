//! `runner revise`, and the note of `resume --redo`.

use crate::support::Sandbox;

/// Ticket 01 names something, and 02 has a test that it uses that name.
const NAMING: &str = r#"printf %s "$PROMPT" > "$OUT/$step-$key"
case $step:$key:$PROMPT in
implement:01:*ZEBRA*) echo new > name ;;
implement:01:*) echo old > name ;;
implement:02:*) cp name uses; echo "cmp name uses" >> tests/02.sh ;;
esac"#;

fn three_tickets(agent: &str) -> Sandbox {
    let project = Sandbox::with_backlog(&[("01", "None"), ("02", "01"), ("03", "None")]);
    project.builder(agent);
    project
}

#[test]
fn a_dependant_gets_an_agent_only_if_its_check_fails_and_the_integration_branch_is_made_again() {
    let project = three_tickets(NAMING);
    project.flock("-i deliver=integration").exits(0);
    let ran = project.morning("revise", &["1", "--note", "ZEBRA: rename it"]).exits(0);
    assert_eq!(project.calls(), ["implement 01", "implement 02", "verify 01", "verify 02"]);
    assert_eq!([project.delivered(&ran, "name"), project.delivered(&ran, "uses")], ["new", "new"]);
    assert_eq!(project.subjects(&ran.field("branch")).len(), 3);
    assert!(project.output("verify-01").contains("ZEBRA") && !project.output("implement-02").contains("ZEBRA"));
    assert_eq!(ran.json()["verified"], true);

    let again = project.morning("resume", &[]).exits(0);
    assert_eq!((project.calls().len(), again.field("commit")), (0, ran.field("commit")));
}

#[test]
fn a_dependant_that_still_passes_is_moved_and_costs_nothing() {
    let project = three_tickets("case $step:$PROMPT in implement:*ZEBRA*) echo more > extra ;; esac");
    project.flock("").exits(0);
    let ran = project.morning("revise", &["01", "--note", "ZEBRA"]).exits(0);
    assert_eq!(project.calls(), ["implement 01", "verify 01"]);
    assert_eq!(project.subjects(&ran.ticket_branch("02")), ["Build 01", "Build 02"]);
    project.assert_contains(&ran.ticket_branch("02"), &ran.ticket_branch("01"));
    assert_eq!(ran.json()["verified"], true);
}

#[test]
fn pushed_branches_get_commits_on_top() {
    for deliver in ["branches", "integration"] {
        let project = three_tickets(NAMING);
        project.add_origin();
        let first = project.flock(&format!("-i deliver={deliver} --allow push")).exits(0);
        let branch = if deliver == "branches" { first.ticket_branch("02") } else { first.field("branch") };
        let before = project.git(&["rev-parse", &branch]);
        let ran = project.morning("revise", &["01", "--note", "ZEBRA"]).exits(0);
        let pushed = format!("origin/{branch}");
        project.assert_contains(&pushed, &before);
        assert_eq!(project.git(&["show", &format!("{pushed}:name"), &format!("{pushed}:uses")]), "new\nnew");
        assert_eq!(ran.json()["verified"], true);
    }
}

#[test]
fn a_ticket_that_an_earlier_run_verified_is_revised_too() {
    let project = three_tickets(NAMING);
    project.flock("").exits(0);
    project.flock("-i deliver=integration").exits(0);
    let ran = project.morning("revise", &["01", "--note", "ZEBRA"]).exits(0);
    assert_eq!(project.delivered(&ran, "uses"), "new");
    assert!(project.output("verify-01").contains("ZEBRA"));
}

#[test]
fn a_run_with_one_change_needs_no_item_and_keeps_its_work_and_earlier_requests() {
    let project = Sandbox::with_one_change("[ $step = review ] || echo line >> file", "");
    project.runner(&["launch", "test", "--yes"]).exits(0).says("runner revise test-");
    project.morning("revise", &["--note", "ZEBRA"]).exits(0);
    let ran = project.morning("revise", &["--note", "-{{ OKAPI }}"]).exits(0);
    assert_eq!(project.delivered(&ran, "file"), "line\nline\nline");
    assert_eq!(project.subjects(&ran.field("branch")), ["Make the change"]);
    for prompt in [project.output("code"), project.output("review")] {
        assert!(prompt.contains("ZEBRA") && prompt.contains("-{{ OKAPI }}"), "{prompt}");
    }
    project.runner(&["report"]).says("a change was asked for by Test: ZEBRA");
}

#[test]
fn it_says_why_where_it_makes_no_sense() {
    let project = three_tickets("");
    project.flock("").exits(0);
    project.morning("revise", &["--note", "x"]).exits(2).says("3 changes");
    project.morning("revise", &["04", "--note", "x"]).exits(2).says("no item `04`");
    project.morning("revise", &["01", "--note", " "]).exits(2).says("blank");

    let project = Sandbox::new();
    project.pipeline("phases: [{id: a, run: touch a}]").launch(&[]).exits(0);
    project.morning("revise", &["--note", "x"]).exits(2).says("no worker has made a change");
}

#[test]
fn the_note_of_a_redo_reaches_the_workers_inside_the_step() {
    for step in ["build", "build[01]", "build[01]/attempt", "build[01]/attempt[1]/implement"] {
        let project = Sandbox::with_backlog(&[("01", "None")]);
        project.builder(NAMING).flock("-i deliver=integration").exits(0);
        let ran = project.morning("resume", &["--redo", step, "--note", "ZEBRA"]).exits(0);
        assert_eq!(project.delivered(&ran, "name"), "new", "{step}");
    }
}

#[test]
fn a_later_command_that_made_files_and_a_later_wait_run_again() {
    let more = r#"  - {id: generate, run: cp file generated; echo entry >> log}
  - {id: notify, run: 'echo >> "$OUT/notified"'}
  - {id: poll, wait: {until: 'echo >> "$OUT/polls"'}}
"#;
    let project = Sandbox::with_one_change("[ $step != code ] || echo more >> file", more);
    project.launch(&[]).exits(0);
    let ran = project.morning("revise", &["--note", "More"]).exits(0);
    assert_eq!(project.delivered(&ran, "generated"), "more\nmore");
    assert_eq!(project.delivered(&ran, "log"), "entry");
    project.morning("resume", &[]).exits(0);
    assert_eq!([project.output("notified").len(), project.output("polls").len()], [1, 2]);
}

#[test]
fn a_ticket_that_fails_its_revision_leaves_no_trace_on_the_integration_branch() {
    let project = three_tickets("case $step:$PROMPT in implement:*ZEBRA*) echo false > tests/03.sh ;; esac");
    project.flock("-i deliver=integration").exits(0);
    let ran = project.morning("revise", &["01", "--note", "ZEBRA"]);
    assert_eq!(project.subjects(&ran.field("branch")), ["Build 03"]);
}
