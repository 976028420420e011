//! Kills a run while it writes a person's request, and right after each record that such a request adds. Resumed, it
//! must end as if nothing had happened.

use std::fs;
use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// The first phase makes the journal the largest file, so that a limit on file size hits it alone.
const PIPELINE: &str = r#"concurrency: 1
workers: {coder: {access: write}}
phases:
  - {id: pad, assert: 'true', name: "{{ range(20000) | join(' ') }}"}
  - id: each
    for_each:
      items: "['a', 'b']"
      needs: "'a' if item == 'b' else []"
      worktree: true
      steps: [{id: make, commit: "Add {{ item }}", loop: {max: 1, steps: [{id: code, worker: coder, prompt: "{{ item }}"}]}}]
  - {id: land, integrate: {from: each}}
"#;

const AGENT: &str = r#"echo "${RUNNER_STEP##*/}" >> "$OUT/calls"
case $RUNNER_STEP:$PROMPT in
*resolve:*) echo both > b ;;
*ZEBRA*) echo revised > a ;;
*\[a\]*) echo made > a ;;
*) echo made > b ;;
esac
answer ok Done"#;

const NEW_RECORDS: [&str; 4] = ["intervened", "rebased", "unlanded", "resolved"];

/// A finished run, and a `main` that has moved on into a conflict with its second item.
fn night() -> (Sandbox, PathBuf) {
    let project = Sandbox::new();
    let ran = project.agent(AGENT).pipeline(PIPELINE).commit("Set up").launch(&[]).exits(0);
    project.commit_on(&format!("{}-each-b", ran.field("branch")), "mine", "mine\n");
    project.write("b", "theirs\n").commit("Move on");
    fs::write(project.out.join("calls"), "").unwrap();
    (project, PathBuf::from(ran.field("report")).with_file_name("journal.jsonl"))
}

fn ending(project: &Sandbox) -> [String; 4] {
    let ran = project.runner(&["resume", "--json"]);
    let log = project.git(&["log", "--format=%s", "--patch", &ran.field("branch")]);
    [
        ran.field("status"),
        log,
        project.calls().join(" "),
        ran.json()["interventions"].as_array().unwrap().len().to_string(),
    ]
}

fn survives_a_kill(command: &[&str], kinds: &[&str]) {
    let (reference, journal) = night();
    let start = fs::read_to_string(&journal).unwrap().len();
    reference.runner(command);
    let added = fs::read_to_string(&journal).unwrap().split_off(start);
    let (expected, lines) = (ending(&reference), added.split_inclusive('\n').collect::<Vec<_>>());
    let kind = |line: &str| serde_json::from_str::<Value>(line).unwrap()["event"].as_str().unwrap().to_owned();
    let new: Vec<_> = (0..lines.len()).filter(|&index| NEW_RECORDS.contains(&&*kind(lines[index]))).collect();
    assert!(kinds.iter().all(|wanted| new.iter().any(|&index| kind(lines[index]) == *wanted)), "{added}");

    let cuts: std::collections::BTreeSet<_> = new.iter().map(|index| index + 1).chain(new.first().copied()).collect();
    for cut in cuts {
        let (project, journal) = night();
        let offset = lines[..cut].concat().len() + lines[cut].len() / 2;
        let limit = Some(fs::metadata(&journal).unwrap().len() + offset as u64);
        let mut runner = project.command(assert_cmd::cargo::cargo_bin!("runner"));
        let set = move || {
            let limits = [(Resource::Fsize, limit), (Resource::Core, Some(0))];
            limits.iter().try_for_each(|&(what, most)| setrlimit(what, Rlimit { current: most, maximum: most }))
        };
        // SAFETY: between fork and exec this makes two system calls and allocates nothing.
        unsafe { runner.pre_exec(move || Ok(set()?)) };
        assert_eq!(Ran::from(runner.args(command).output().unwrap()).code, None, "it outlived record {cut}");
        if project.runner(&["status", "--json"]).json()["interventions"] == serde_json::json!([]) {
            project.runner(command);
        }
        assert_eq!(ending(&project), expected, "killed while writing {}", lines[cut]);
    }
}

#[test]
fn revise() {
    survives_a_kill(&["revise", "latest", "a", "--note", "ZEBRA"], &["intervened", "rebased", "unlanded"]);
}

#[test]
fn accept() {
    survives_a_kill(&["accept", "latest", "b", "--note", "Mine"], &["intervened", "unlanded"]);
}

#[test]
fn rebase() {
    survives_a_kill(&["rebase"], &NEW_RECORDS);
}

#[test]
fn skip() {
    survives_a_kill(&["skip", "latest", "b", "--resume"], &["intervened", "unlanded"]);
}
