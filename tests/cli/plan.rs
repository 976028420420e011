//! `runner plan`: what it refuses, and what its page says.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const REVIEWED: &str = r#"
description: Fixes one thing.
inputs:
  task: {description: What to change}
  risky: {type: bool, default: false}
vars: {check: "true"}
models:
  fast: {fake: small, effort: low}
  standard: {fake: medium}
  deep: {fake: large, effort: high}
workers:
  coder:
    tier: [{when: inputs.risky, tier: deep, reason: the change is risky}, {tier: fast}]
    access: write
    escalate: true
    commands: ["cargo *"]
    protect: ["tests/**"]
  reviewer: {tier: large}
budget: {time: 8h}
plan: {notes: [{title: Scope, text: "Only {{ inputs.task }}."}]}
phases:
  - id: build
    loop:
      max: 3
      steps:
        - {id: implement, worker: coder, prompt: "Do {{ inputs.task }}. {{ round.feedback }}"}
        - {id: test, check: {from: vars.check}}
        - {id: review, worker: reviewer, prompt: Review., outputs: {size: small|large}}
  - {id: audit, when: inputs.risky, worker: reviewer, prompt: Audit.}
  - {id: large, when: "steps.review.outputs.size == 'large'", gate: soft, reason: It is large.}
  - {id: ship, gate: hard, reason: "{{ steps.review.summary }}", who: the author}
  - {id: share, publish: {pr: {title: "{{ inputs.task }}"}}}
"#;

fn project(pipeline: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.agent("touch \"$OUT/started\"").pipeline(pipeline).commit("Add the pipeline");
    sandbox
}

fn plan(sandbox: &Sandbox, more: &[&str]) -> Ran {
    sandbox.runner(&[&["plan", "test"], more].concat())
}

fn document(sandbox: &Sandbox, more: &[&str]) -> Value {
    plan(sandbox, &[more, &["--json"]].concat()).exits(0).json()
}

#[test]
fn the_page_shows_what_will_run_and_ends_with_the_launch_command() {
    let sandbox = project(REVIEWED);
    let config = sandbox.home.join(".config/runner/config.yaml");
    let mut settings: Value = serde_json::from_slice(&std::fs::read(&config).unwrap()).unwrap();
    settings["contained"] = false.into();
    sandbox.config(&settings);
    let page = plan(&sandbox, &["-i", "task=the parser"]).exits(0).stdout;
    let fingerprint = document(&sandbox, &["-i", "task=the parser"])["launchFingerprint"].as_str().unwrap().to_owned();
    assert!(page.ends_with(&format!("runner launch --expected-launch-fingerprint {fingerprint}\n")), "{page}");
    let base = sandbox.git(&["rev-parse", "--short=10", "HEAD"]);
    insta::assert_snapshot!(page.split("\nAgents\n").next().unwrap().replace(&base, "BASE"));
    assert!(!sandbox.out.join("started").exists(), "a custom agent is hashed, never started");
}

#[test]
fn a_rule_gives_its_reason_and_a_true_condition_adds_its_calls() {
    let ran = plan(&project(REVIEWED), &["-i", "task=x", "-i", "risky=Yes"]).exits(0);
    ran.says("coder: fake large, effort high").says("tier deep: the change is risky").says("at most 7 agent calls");
}

#[test]
fn prompts_show_input_text_unrendered_and_the_unknown_as_written() {
    let ran = plan(&project(REVIEWED), &["-i", "task={{ 7*7 }} \x1b[2J$(x)", "--prompts"]).exits(0);
    assert!(!ran.stdout.contains('\x1b'));
    ran.says("| Do {{ 7*7 }} $(x). {{ round.feedback }}");
}

#[test]
fn mermaid_draws_the_steps_and_keeps_text_as_text() {
    let sandbox = project(REVIEWED);
    let chart = plan(&sandbox, &["-i", "task=\"]<b>", "--format", "mermaid"]).exits(0).stdout;
    insta::assert_snapshot!(chart.split("  %%").next().unwrap());
}

#[test]
fn inputs_are_typed() {
    let sandbox = project(
        "inputs:\n  n: {type: int}\n  m: {type: map}\n  l: {type: list, default: []}\n  p: {type: path}\n  \
         c: {type: choice, options: [one, two], default: \"{{ data.cfg.pick }}\"}\n\
         data: {cfg: {source: cfg.yaml, format: yaml}}\nphases: [{id: a, check: 'true'}]",
    );
    sandbox.write("cfg.yaml", "pick: two").write("子 dir/x", "");
    let given = ["-i", "n=07", "-i", "m=03=deep,04=fast", "-i", "m={k: 1}", "-i", "l=a, b", "-i", "p=../子 dir/./x"];
    let mut command = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    let ran = command.current_dir(sandbox.repo.join("子 dir")).args(["plan", "test", "--json"]).args(given).output();
    assert_eq!(
        Ran::from(ran.unwrap()).exits(0).json()["inputs"],
        json!({"n": 7, "m": {"03": "deep", "04": "fast", "k": 1}, "l": ["a", "b"], "p": "子 dir/x", "c": "two"})
    );
    let refused = plan(&sandbox, &["-i", "n=1.5", "-i", "c=tow", "-i", "mm=1", "-i", "p=x"]).exits(2);
    refused.says("must be a whole number").says("did you mean `two`?").says("did you mean `m`?").says("-i m=MAP");
    plan(&sandbox, &["-i", "n"]).exits(2).says("NAME=VALUE");
}

#[test]
fn what_would_fail_in_the_night_is_refused_with_its_cause() {
    let worker = "workers: {w: {access: write}}\n";
    let call = "phases: [{id: a, worker: w, prompt: Go.}]";
    let check = "phases: [{id: a, check: 'true'}]";
    let here = "inputs: {in: {default: here}}\nworkspace: '{{ inputs.in }}'\n";
    let items = |list: &str| {
        let each = "{items: vars.l, key: item.id, needs: item.on, steps: [{id: b, check: 'true'}]}";
        format!("vars: {{l: {list}}}\nphases: [{{id: a, for_each: {each}}}]")
    };
    let write = |file: &str| {
        format!(
            "vars: {{f: '{file}'}}\nphases: [{{id: a, write: {{file: '{{{{ vars.f }}}}', text: x, to: checkout}}}}]"
        )
    };
    let cases: Vec<(String, &[&str], &str)> = vec![
        (format!("vars: {{check: null}}\n{check}"), &[], "`vars.check` is not set"),
        (format!("data: {{d: {{source: READM.md, format: text}}}}\n{check}"), &[], "did you mean `README.md`?"),
        (
            format!("plan: {{require: [{{assert: \"'pr' in run.grants\", message: Allow it.}}]}}\n{check}"),
            &[],
            "Allow it.",
        ),
        (check.to_owned(), &["--allow", "psuh"], "did you mean `push`?"),
        (check.to_owned(), &["--base", "mian"], "did you mean `main`?"),
        (format!("{worker}{call}"), &["--agent", "claude"], "npm install"),
        (format!("{worker}budget: {{usd: 5}}\n{call}"), &[], "`usd` is the only cap"),
        (
            format!("inputs: {{t: {{}}}}\nworkers: {{w: {{tier: '{{{{ inputs.t }}}}'}}}}\n{call}"),
            &["-i", "t=huge"],
            "neither a tier",
        ),
        (
            format!("data: {{d: {{source: d.yaml, format: yaml}}}}\nworkers: '{{{{ data.d }}}}'\n{call}"),
            &[],
            "never rendered",
        ),
        (format!("{here}phases: [{{id: a, run: 'true', commit: x}}]"), &[], "makes a commit"),
        (format!("{here}phases: [{{id: a, run: 'true', on_failure: revert}}]"), &[], "undoes edits"),
        ("phases: [{id: a, publish: {push: {}}}]".to_owned(), &["--allow", "push"], "no remote"),
        (items("[{id: a, on: [b]}, {id: b, on: [a]}]"), &[], "need one another in a cycle: a, b"),
        (items("[{id: a, on: [z]}]"), &[], "not among the items"),
        (items("[{id: a, on: []}, {id: a, on: []}]"), &[], "two items have the key"),
        (write("a/../../x"), &[], "outside the project"),
        (write("out/x"), &[], "outside the project"),
        (write(".GIT/config"), &[], "git's own folder"),
    ];
    let sandbox = project(check);
    sandbox.write("d.yaml", "w: {tier: '{{ 1 }}'}");
    std::os::unix::fs::symlink(&sandbox.out, sandbox.repo.join("out")).unwrap();
    for (pipeline, arguments, cause) in cases {
        let ran = plan(sandbox.pipeline(&pipeline), &[arguments, &["--json"]].concat());
        assert!(ran.code == Some(2) && format!("{ran:?}").contains(cause), "{pipeline}\nexpected {cause}: {ran:?}");
    }
    assert_eq!(document(sandbox.pipeline(&write("./a/../b c.md")), &[])["checkout_writes"], json!(["b c.md"]));
}

#[test]
fn a_missing_agent_identity_commit_or_repository_is_named_with_its_remedy() {
    let sandbox = Sandbox::new();
    let pipeline = "inputs: {go: {type: bool}}\nworkers: {w: {access: write}}\nphases:\n\
                    - {id: a, when: inputs.go, worker: w, prompt: Go.}\n- {id: b, run: 'true'}";
    plan(sandbox.pipeline(pipeline), &["-i", "go=true"]).exits(2).says("no coding agent is installed");
    assert_eq!(document(&sandbox, &["-i", "go=false"])["agents"], json!({}));

    std::fs::write(sandbox.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    plan(&sandbox, &["-i", "go=false"]).exits(2).says("user.email");
    sandbox.git(&["checkout", "--quiet", "--orphan", "fresh"]);
    plan(&sandbox, &["-i", "go=false"]).exits(2).says("no commit to start from");
    std::fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
    plan(&sandbox, &["-i", "go=false"]).exits(2).says("git init");
    assert_eq!(document(sandbox.pipeline("workspace: here\nphases: [{id: a, run: 'true'}]"), &[])["base"], json!(null));
}

#[test]
fn a_long_plan_keeps_its_commands_and_gates_and_counts_the_calls_of_a_list_that_follows_another() {
    let asserts: String = (0..90).map(|n| format!("  - {{id: rule{n}, assert: 'true'}}\n")).collect();
    let sandbox = project(&format!(
        "workers: {{it: {{}}}}\nphases:\n- id: long\n  steps:\n{asserts}  - {{id: ask, gate: hard}}\n  - {{id: try, check: ls -R}}
- {{id: first, for_each: {{items: range(3) | list, steps: [{{id: w, worker: it, prompt: x}}]}}}}
- {{id: second, for_each: {{items: steps.first.items, steps: [{{id: w, worker: it, prompt: x}}]}}}}"
    ));
    let short =
        plan(&sandbox, &[]).exits(0).says("may wait for a person at ask").says("ls -R").says("at most 6 agent calls");
    assert!(!short.stdout.contains("rule89"));
    plan(&sandbox, &["--all"]).exits(0).says("rule89");
}

#[test]
fn warnings_name_what_a_person_would_not_expect() {
    let sandbox = project("phases:\n- id: both\n  parallel: [{id: a, run: nosuch --x}, {id: b, check: 'true'}]");
    sandbox.write("README.md", "Edited.").write(".runner/notes.md", "");
    let planned = document(&sandbox, &[]);
    let codes: Vec<_> = planned["warnings"].as_array().unwrap().iter().map(|warning| &warning["code"]).collect();
    assert_eq!(codes, ["no-program", "serialised"]);
    assert_eq!(planned["uncommitted"], json!(["README.md"]));
    sandbox.pipeline("phases:\n- id: both\n  parallel: [{id: a, run: 'true'}, {id: b, check: 'true', needs: [a]}]");
    assert_eq!(document(&sandbox, &[])["warnings"], json!([]));
    sandbox.pipeline("phases: [{id: a, run: cd app && ./gradlew test}]").write("gradlew", "");
    assert_eq!(document(&sandbox, &[])["warnings"][0]["message"], "there is no program `./gradlew`");
    assert_eq!(document(sandbox.write("app/gradlew", ""), &[])["warnings"], json!([]));
}

#[test]
fn a_used_pipeline_takes_its_unset_vars_and_its_models_from_the_caller() {
    let sandbox = project(
        "vars: {check: echo mine}\nmodels: {standard: {fake: ours}}\nphases:\n- {id: first, check: 'true'}\n\
         - {id: part, use: ./part.yaml, with: {known: 2, late: '{{ steps.first.stdout }}'}}",
    );
    sandbox.write(
        ".runner/part.yaml",
        "version: 1\nname: part\ninputs: {known: {type: int}, late: {}}\nvars: {check: null}\nworkers: {w: {}}\nphases:\n\
         - {id: test, check: {from: vars.check}}\n- id: again\n  loop:\n    max: '{{ inputs.known }}'\n    \
         steps: [{id: ask, when: \"inputs.late != ''\", worker: w, prompt: Go.}]",
    );
    let ran = plan(&sandbox, &[]).exits(0).says("check echo mine").says("w: fake ours");
    ran.says("at most 2 agent calls").says("decided at run time");
}

#[test]
fn two_hundred_items_fit_on_a_page() {
    let sandbox = project(
        "data: {all: {source: all.json, format: json}}\n\
         workers: {w: {access: write, tier: [{when: item.hard, tier: deep}, {tier: fast}]}}\nphases:\n\
         - id: build\n  for_each:\n    {items: data.all, key: item.id, needs: item.after, worktree: true,\n    \
         steps: [{id: do, worker: w, prompt: '{{ item.id }}'}, {id: test, check: [test, '{{ item.id }}']}]}",
    );
    let item =
        |n: u32| json!({"id": n, "hard": n.is_multiple_of(7), "after": if n > 1 { vec![n / 2] } else { vec![] }});
    sandbox.write("all.json", (1..=200).map(item).collect::<Value>().to_string());
    let page =
        plan(&sandbox, &[]).exits(0).says("at most 200 agent calls").says("for 7, 14, 21, 28 and 24 more").stdout;
    let body = page.split("\nAgents\n").next().unwrap();
    assert!(body.lines().count() < 60 && body.lines().all(|line| line.chars().count() <= 80), "{page}");
}

#[test]
fn a_tier_that_an_extension_adds_keeps_its_place_among_the_others() {
    let project = Sandbox::new();
    project.agent(r#"echo "$RUNNER_MODEL" >> "$OUT/models"; date +%N > file; answer failed no"#).write(
        ".runner/base.yaml",
        "{version: 1, name: base, models: {low: {}, high: {}}, workers: {it: {tier: low, escalate: true, access: write}},
          phases: [{id: try, loop: {max: 3, steps: [{id: work, worker: it, prompt: Go.}]}}]}",
    );
    project.pipeline("extends: base.yaml\nmodels: {least: {}, low: {}, middle: {}, high: {}}").launch(&[]).exits(1);
    assert_eq!(project.output("models"), "low\nmiddle\nhigh\n");
}

#[test]
fn a_folder_outside_the_workspace_is_refused_before_anything_runs() {
    let project = Sandbox::new();
    project.pipeline("phases: [{id: a, run: 'true', dir: a/../../b}]").runner(&["validate"]).exits(2).says("bad-value");
    project.pipeline("phases: [{id: a, run: 'true', dir: a/../b}]").runner(&["validate"]).exits(0);
}

#[test]
fn the_steps_that_a_withheld_one_cuts_off_are_marked() {
    let project = Sandbox::new();
    project.pipeline("phases: [{id: tell, run: pwd, grant: chat}, {id: ship, gate: hard, reason: Look.}]");
    project.runner(&["plan", "test"]).exits(0).says("skipped, because `tell` is withheld");
    assert!(!project.runner(&["plan", "test", "--allow", "chat"]).exits(0).stdout.contains("skipped"));
}

#[test]
fn a_mistake_in_the_flags_is_json_too() {
    let refused = Sandbox::new().runner(&["plan", "--json"]).exits(2);
    assert_eq!(refused.json()["diagnostics"][0]["code"], "usage");
}

#[test]
fn the_estimate_scales_earlier_runs_by_the_number_of_items_and_is_not_fingerprinted() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"echo '{"usage": {"usd": 0.25}}'; answer ok done"#).pipeline(
        "inputs: {names: {type: list}}
workers: {reader: {access: read}}
phases: [{id: each, for_each: {items: inputs.names, steps: [{id: read, worker: reader, prompt: Go.}]}}]",
    );
    let before = document(&sandbox, &["-i", "names=a,b,c,d,e,f"]);
    sandbox.launch(&["-i", "names=a,b"]).exits(0);
    let after = document(&sandbox, &["-i", "names=a,b,c,d,e,f"]);
    assert!(before["estimate"].is_null() && before["launchFingerprint"] == after["launchFingerprint"]);
    assert_eq!((after["estimate"]["usd"].as_f64(), after["estimate"]["runs"].as_u64()), (Some(1.5), Some(1)));
    plan(&sandbox, &["-i", "names=a"]).exits(0).says("$0.25, going by 1 earlier run");
}

#[test]
fn the_most_calls_allow_for_each_conflicting_commit_each_base_and_each_checkpoint_at_a_gate() {
    let sandbox = Sandbox::new();
    sandbox.agent("answer ok Done");
    let calls = |body: &str| {
        plan(sandbox.pipeline(&format!("workers: {{w: {{access: write}}, r: {{}}}}\n{body}")), &[]).exits(0)
    };
    let (resolve, edits) = ("resolve: {worker: w, prompt: Merge.}", "[{id: x, run: touch x}, {id: y, run: touch y}]");
    let each = |keys: &str| format!("{{id: each, for_each: {{items: '[1, 2]', worktree: true, {keys}}}}}");
    let land = format!("{{id: land, integrate: {{from: each, {resolve}}}}}");
    calls(&format!("phases: [{}, {land}]", each(&format!("steps: {edits}")))).says("at most 4 agent calls");
    let squashed = each(&format!("steps: [{{id: both, commit: One, steps: {edits}}}]"));
    calls(&format!("phases: [{squashed}, {land}]")).says("at most 2 agent calls");
    let on_bases = each(&format!("base: \"['main', 'main']\", merge: {{{resolve}}}, steps: {edits}"));
    calls(&format!("phases: [{on_bases}]")).says("decided at run time");
    let gates = "[{id: a, gate: hard, reason: One}, {id: b, gate: hard, reason: Two}]";
    calls(&format!("checkpoint: [{{id: sum, worker: r, prompt: Sum up.}}]\nphases: [{{id: ask, parallel: {gates}}}]"))
        .says("at most 4 agent calls");
}
