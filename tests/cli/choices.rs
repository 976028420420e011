//! Best of N, conversations that go on, commit messages from a step's own answer, and the feedback of `until`.

use crate::support::Sandbox;

const WORKERS: &str = "workers: {coder: {access: write}, judge: {}}\n";

fn best_of_three(judge_says: &str) -> Sandbox {
    let project = Sandbox::new();
    project.agent(&format!(
        r#"case $RUNNER_STEP in
  *c]/code) answer failed "Gave up" ;;
  */code) echo "$RUNNER_STEP" > answer.txt; answer ok Wrote ;;
  *) answer ok Chose '{{"best":"{judge_says}"}}' ;;
esac"#
    ));
    project.pipeline(&format!(
        r#"{WORKERS}phases:
  - id: try
    for_each:
      items: "['a', 'b', 'c']"
      worktree: true
      alternatives: true
      steps: [{{id: code, worker: coder, prompt: Go}}]
  - {{id: judge, worker: judge, prompt: Choose, outputs: {{best: string}}}}
  - {{id: land, integrate: {{from: try, pick: steps.judge.outputs.best, check: test -e answer.txt}}}}"#
    ));
    project
}

#[test]
fn only_the_picked_alternative_lands_and_the_others_are_no_failure() {
    let project = best_of_three("b");
    let ran = project.launch(&[]).exits(0);
    assert_eq!(ran.field("status"), "succeeded");
    assert!(!std::fs::read_to_string(ran.field("report")).unwrap().contains("Needs a person"));
    assert_eq!(project.delivered(&ran, "answer.txt").trim(), "try[b]/code");
    assert_eq!(project.subjects(&ran.field("branch")).len(), 1);
}

#[test]
fn picking_an_alternative_that_did_not_pass_lands_nothing() {
    let project = best_of_three("c");
    let ran = project.launch(&[]).exits(1).says("the items that passed are: a, b");
    assert_eq!(project.subjects(&ran.field("branch")), [""; 0]);
}

#[test]
fn an_agent_without_conversations_is_told_the_earlier_prompts_and_answers() {
    let project = Sandbox::new();
    project.agent(r#"echo "$PROMPT" > "$OUT/prompt"; echo x >> "$OUT/calls"; answer ok "Answer of $RUNNER_STEP""#);
    project.pipeline(&format!(
        r#"{WORKERS}phases:
  - {{id: plan, worker: judge, prompt: Make a plan}}
  - {{id: wait, gate: hard}}
  - id: twice
    loop:
      max: 2
      until: round.number == 2
      steps:
        - {{id: first, when: round.number == 1, worker: coder, continue_from: plan, prompt: Carry it out}}
        - {{id: mend, when: round.number == 2, worker: coder, continue_from: first, prompt: Mend it}}"#
    ));
    let run = project.launch(&[]).exits(3).field("run");
    project.runner(&["approve", &run, "wait", "--resume"]).exits(0);
    let prompt = project.output("prompt");
    let turns = ["Make a plan", "Answer of plan", "Carry it out", "Answer of twice[1]/first", "Mend it"];
    assert!(turns.map(|turn| prompt.find(turn).expect(turn)).is_sorted(), "{prompt}");
    assert_eq!(project.output("calls").lines().count(), 3);
}

#[test]
fn a_commit_message_sees_the_answer_of_its_own_step() {
    let project = Sandbox::new();
    project.agent(r#"echo x > x.txt; answer ok "Add x" '{"kind":"feat"}'"#);
    project.pipeline(&format!(
        r#"{WORKERS}phases:
  - id: code
    worker: coder
    prompt: Go
    outputs: {{kind: string}}
    commit: "{{{{ steps.code.outputs.kind }}}}: {{{{ steps.code.summary }}}}"
  - {{id: bump, run: "echo 2 | tee version", commit: "Release {{{{ steps.bump.stdout | trim }}}}"}}"#
    ));
    let ran = project.launch(&[]).exits(0);
    assert_eq!(project.subjects(&ran.field("branch")), ["feat: Add x", "Release 2"]);
}

#[test]
fn after_a_false_until_the_next_round_hears_the_judge_and_not_the_condition() {
    let project = Sandbox::new();
    project.agent(
        r#"case $RUNNER_STEP in
  */code) echo "$PROMPT" > "$OUT/prompt"; answer ok "My own words" ;;
  *) answer ok "The cache never evicts" '{"score":4}' ;;
esac"#,
    );
    project.pipeline(&format!(
        r#"{WORKERS}let: {{is_good: steps.rate.outputs.score > 8}}
phases:
  - id: improve
    loop:
      max: 2
      until: is_good
      steps:
        - {{id: code, worker: coder, prompt: "{{{{ round.feedback }}}}"}}
        - {{id: rate, worker: judge, prompt: Rate, outputs: {{score: int}}}}"#
    ));
    project.launch(&[]).exits(1).says("2 rounds ran out; rate: The cache never evicts");
    let prompt = project.output("prompt");
    assert!(prompt.contains("rate: The cache never evicts\n\nscore: 4"), "{prompt}");
    assert!(!prompt.contains("is_good") && !prompt.contains("My own words"), "{prompt}");
}

#[test]
fn keys_of_other_tools_get_our_form() {
    let project = Sandbox::new();
    for (keys, help) in [
        ("run: make, retry: 3", "loop: {max: 3"),
        ("run: make, retries: 3", "reruns"),
        ("run: make, next: b", "in the order of their list"),
        ("bash: make", "`run`"),
        ("run: make, matrix: [1]", "for_each"),
        ("run: make, allow_failure: true", "on_failure: continue"),
    ] {
        project.pipeline(&format!("phases: [{{id: a, {keys}}}]"));
        let found = project.runner(&["validate", "--json"]).exits(2).json()["diagnostics"].take();
        assert!(found.as_array().unwrap().len() == 1 && found[0]["help"].as_str().unwrap().contains(help), "{found}");
    }
}

#[test]
fn after_a_false_until_over_several_judges_the_next_round_hears_each() {
    let project = Sandbox::new();
    project.agent(r#"echo "$PROMPT" > "$OUT/prompt"; answer ok "Doubts of ${RUNNER_STEP#*panel}" '{"score":4}'"#);
    project.pipeline(&format!(
        r#"{WORKERS}phases:
  - id: improve
    loop:
      max: 2
      until: steps.panel.items | map(attribute='steps.rate.outputs.score') | min > 8
      steps:
        - id: panel
          for_each:
            items: "['a', 'b']"
            key: item
            concurrency: 1
            steps: [{{id: rate, worker: judge, prompt: "{{{{ round.feedback }}}}", outputs: {{score: int}}}}]"#
    ));
    project.launch(&[]).exits(1);
    let prompt = project.output("prompt");
    assert!(prompt.contains("Doubts of [a]/rate") && prompt.contains("Doubts of [b]/rate"), "{prompt}");
}
