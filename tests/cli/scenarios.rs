//! `runner test` and `runner demo`, and through them every bundled pipeline.

use std::path::Path;

use crate::support::{Ran, Sandbox};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a folder of this project's scenarios. Their own PATH is sealed, and is made from this machine's tools.
fn bundled(folder: &str) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    command.env("PATH", std::env::var_os("PATH").unwrap()).arg("test").arg(Path::new(PROJECT).join(folder));
    Ran::from(command.output().unwrap()).exits(0).says(" passed, 0 failed");
}

macro_rules! pipelines {
    ($($name:ident),+) => {
        $(#[test]
        fn $name() {
            bundled(concat!("pipelines/", stringify!($name)));
        })+

        #[test]
        fn every_bundled_pipeline_has_its_test_here() {
            for folder in Path::new(PROJECT).join("pipelines").read_dir().unwrap() {
                let name = folder.unwrap().file_name();
                assert!([$(stringify!($name)),+].iter().any(|tested| name == *tested), "add {name:?}");
            }
        }
    };
}

pipelines!(ack, autopilot, fix, flock, req, shepherd);

/// The others need Node or Python, and are played by their scripts in `.ci/`.
#[test]
fn the_demos_that_need_only_sh_and_git_pass() {
    ["examples/ack", "examples/fix", "examples/flock", "examples/shepherd"].into_iter().for_each(bundled);
}

#[test]
fn the_examples_with_scenarios_pass() {
    ["examples/team-flock", "examples/best-of-three", "examples/pr-review"].into_iter().for_each(bundled);
}

const PIPELINE: &str = "
workers: {coder: {access: write, agent: house}}
phases:
  - {id: work, worker: coder, prompt: Write it, outputs: {size: int}}
  - {id: tell, run: notify done}
  - {id: look, gate: soft, reason: Have a look, who: anyone}
  - {id: share, publish: {push: {into: staging}}}
  - {id: ship, gate: hard, reason: Ship it, who: the author}
";

const SCRIPTS: &str = "
remote: [main, staging]
allow: [push]
workers: {work: {write: {a.txt: made}, summary: Wrote it, outputs: {size: 1}}}
programs: {notify: echo sent > \"$STATE/mail\"}
";

fn project(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.pipeline(PIPELINE).write(".runner/scenarios/one.yaml", scenario);
    sandbox
}

#[test]
fn every_kind_of_expectation_can_hold() {
    let expect = "expect:
  exit: 3
  status: waiting
  steps: {work: {status: ok, summary: Wrote, outputs: {size: 1}}, work/tell: absent}
  gates: {ship: {type: hard, reason: Ship, who: author, next: runner approve}, look: soft}
  calls: {work: 1}
  prompts: {work#1: {contains: Write it, lacks: Read it}}
  models: {work: [standard]}
  programs: {notify: {is: done}}
  branch: {a.txt: {matches: '^ma.e$'}}
  checkout: {a.txt: false}
  state: {mail: sent}
  remote: {'staging:a.txt': made, 'main:a.txt': false}
  commits: 1
  output: Ship it
  report: Have a look
  sh: git rev-parse \"$BRANCH\"
";
    let ran = project(&format!("{SCRIPTS}{expect}")).runner(&["test"]).exits(0);
    assert!(ran.stdout.ends_with("\n1 passed, 0 failed\n"), "{}", ran.stdout);
}

#[test]
fn every_kind_of_expectation_can_miss_and_says_what_it_found() {
    let expect = "expect:
  status: succeeded
  steps: {work: {status: failed, summary: Read, outputs: {size: 2}}, tell: absent, work/tell: ok}
  gates: {look: hard, tell: soft}
  calls: {work: 2}
  prompts: {work: {lacks: Write it}, work#2: Write it}
  models: {work: [deep]}
  programs: {notify: 0}
  branch: {a.txt: {is: mad}}
  checkout: {a.txt: true}
  state: {mail: false}
  remote: {'staging:a.txt': {matches: '^x'}}
  commits: 2
  output: No such words
  report: No such words
  sh: test -z \"$RUN\"
";
    let ran = project(&format!("{SCRIPTS}{expect}")).runner(&["test"]).exits(1);
    let misses = r#"exit: expected 0, found 3
status: expected "succeeded", found "waiting"
step `work`: expected "failed", found "ok"
summary of step `work`: expected it to contain "Read"
outputs of step `work`: expected {"size":2}, found {"size":1}
step `tell`: expected none, found it ok
step `work/tell`: expected one
gate `ship`: expected none, but it is open
gate `look`: expected "hard", found "soft"
gate `tell`: expected it to be open
calls of `work`: expected 2, found 1
prompt of `work`: expected it to lack "Write it"
prompt of `work#2`: expected that call, found 1
models of `work`: expected ["deep"], found ["standard"]
calls of the program `notify`: expected 0, found 1
`a.txt` on the branch: expected it to be "mad"
`a.txt` in the checkout: expected it to exist
`mail` under $STATE: expected none
`staging:a.txt` on the remote: expected it to match `^x`
commits: expected 2, found 1
output: expected it to contain "No such words"
report: expected it to contain "No such words"
sh: the shell exited with 1
0 passed, 1 failed"#;
    misses.lines().fold(ran, Ran::says);
}

#[test]
fn a_worker_that_goes_off_its_script_fails_the_scenario_even_where_failure_is_expected() {
    let sandbox = project("expect: {exit: 1}");
    sandbox.write(".runner/scenarios/two.yaml", "workers: {work: []}\nexpect: {exit: 1}");
    sandbox.write(".runner/scenarios/three.yaml", "workers: {work: {run: exit 9}}\nexpect: {exit: 1}");
    let ran = sandbox.runner(&["test", "--json"]).exits(1);
    assert_eq!((&ran.json()["passed"], &ran.json()["failed"]), (&0.into(), &3.into()));
    ran.says("no selector under `workers` fits it").says("it is call 1 of `work`").says("its `run` ended with");
}

#[test]
fn a_scenario_reaches_no_program_or_variable_of_the_users() {
    let mut sandbox = project("actions: [{edit: {run: 'test -z \"$TOKEN\" && ! command -v gh || exit 1'}}]");
    sandbox.program("gh", "#!/bin/sh\n");
    sandbox.env.push(("TOKEN".into(), "mine".into()));
    sandbox.runner(&["test"]).exits(0);
}

#[test]
fn a_malformed_scenario_is_refused_with_its_place() {
    for (scenario, line, words) in [
        ("expect:\n  exit: 0\n  stauts: failed", 3, "did you mean `status`?"),
        ("expect: {}\nworkers:\n  work:\n    - sumary: x", 4, "did you mean `summary`?"),
        ("expect:\n  steps:\n    work: passed", 3, "expected a status"),
        ("expect: {}\nfiles: {../out: x}", 2, "not a path inside the project"),
        ("actions:\n  - launch:\n  - {approve: a, reject: b}", 3, "exactly one thing"),
        ("expect: {}\nproject: gone", 2, "cannot read gone"),
        ("expect: {}\nextends: one.yaml", 2, "in a circle"),
    ] {
        let ran = project(scenario).runner(&["test", "--json"]).exits(2).says(words);
        assert_eq!(ran.json()["diagnostics"][0]["line"], line, "{scenario}");
    }
}

#[test]
fn finding_no_scenario_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(PIPELINE).runner(&["test"]).exits(2).says("there is no scenario");
    sandbox.runner(&["test", ".runner/test.yaml"]).exits(2).says("this is a pipeline");
}

#[test]
fn the_demo_needs_no_agent_or_setting_and_its_advice_works() {
    let mut sandbox = Sandbox::new();
    std::fs::remove_file(sandbox.home.join(".gitconfig")).unwrap();
    sandbox.env.push(("TMPDIR".into(), sandbox.out.display().to_string()));
    let ran = sandbox.runner(&["demo"]).exits(0).says("scripted").says("--expected-launch-fingerprint");
    let advice = ran.stdout.split("Look at what happened:").nth(1).unwrap();
    let (look, real) = advice.split_once("# Or review it in a browser").unwrap();
    assert!(real.contains(" ui latest") && real.contains("launch fix -i "), "{real}");
    let looked = Ran::from(sandbox.command(sandbox.bin.join("sh")).args(["-ec", look]).output().unwrap());
    looked.exits(0).says("+sort -t . -k 1,1n -k 2,2n -k 3,3n").says("succeeded");
}

#[test]
fn an_unknown_demo_is_refused_and_the_known_ones_are_listed() {
    let sandbox = Sandbox::new();
    sandbox.runner(&["demo", "fox"]).exits(2).says("did you mean `fix`?");
    sandbox.runner(&["demo", "--list"]).exits(0).says("A real bug");
}

#[test]
fn a_scenario_finds_its_repositorys_pipeline_by_name_and_cannot_expect_a_step_that_is_not_there() {
    let project = Sandbox::new();
    project.pipeline("phases: [{id: build, run: 'true'}]");
    let test = |steps: &str| {
        project.write(".runner/scenarios/a.yaml", format!("{{pipeline: test, expect: {{steps: {steps}}}}}"));
        project.runner(&["test", ".runner"])
    };
    test("{build: ok}").exits(0);
    test("{biuld: absent}").exits(1).says("did you mean `build`?");
}
