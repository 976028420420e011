//! Stops a run at every record of its journal, and kills it at random moments. Resumed, it must end as if nothing had
//! happened.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::Value;

use crate::support::{Ran, Sandbox, eventually, is_alive};

/// The first phase makes the journal the largest file, so that a limit on file size hits it alone.
const PIPELINE: &str = r#"concurrency: 1
vars: {items: [{id: a, needs: []}, {id: b, needs: [a]}]}
workers: {coder: {access: write}}
phases:
  - {id: pad, assert: 'true', name: "{{ range(5000) | join(' ') }}"}
  - id: build
    commit: Build it
    loop:
      max: 2
      steps:
        - {id: code, worker: coder, prompt: "write round-{{ round.number }}"}
        - {id: test, check: 'echo "$RUNNER_STEP" >> "$OUT/ran"; test -f round-2', covers: [round-*]}
  - {id: ship, gate: hard, reason: Look}
  - id: each
    for_each:
      items: vars.items
      key: item.id
      needs: item.needs
      worktree: true
      steps: [{id: code, worker: coder, prompt: "write item-{{ item.id }}", commit: "Add {{ item.id }}"}]
  - {id: land, integrate: {from: each, check: 'echo "$RUNNER_STEP" >> "$OUT/ran"; test -f item-b'}}
  - {id: share, publish: {push: {}}}
"#;

const WORKER: &str = r#"echo "$RUNNER_STEP" >> "$OUT/ran"
touch "$(printf %s "$PROMPT" | sed -n 's/^write //p')""#;

/// Leaves a file that no other call leaves, says so only once it is there, and starts a process that leaves its group.
const BUSY_WORKER: &str = r#"echo $$ >> "$OUT/pids"
setsid sh -c 'echo $$ >> "$OUT/pids"; exec sleep 600' > /dev/null 2>&1 &
edit=$(mktemp edit-XXXXXXXX); echo "$edit" >> "$OUT/edits"
sleep 0.05"#;

/// A run of [`PIPELINE`] that is parked after its first phase.
struct Trial {
    project: Sandbox,
    journal: PathBuf,
    branch: String,
}

/// What must not depend on whether the run was disturbed.
#[derive(Debug, PartialEq)]
struct Ending {
    files: Vec<String>,
    history: String,
    statuses: BTreeMap<String, Value>,
}

impl Trial {
    fn new(more_work: &str) -> Self {
        let project = Sandbox::new();
        project.git(&["init", "--quiet", "--bare", "../remote.git"]);
        project.git(&["remote", "add", "origin", "../remote.git"]);
        project.agent(&format!("{WORKER}\n{more_work}\nanswer ok done")).pipeline(PIPELINE);
        let ran = project.launch(&["--allow", "push", "--until", "pad"]).exits(3);
        Self {
            project,
            journal: PathBuf::from(ran.field("report")).with_file_name("journal.jsonl"),
            branch: ran.field("branch"),
        }
    }

    /// The offset of each record's end.
    fn record_ends(&self) -> Vec<u64> {
        fs::read(&self.journal)
            .unwrap()
            .iter()
            .zip(1..)
            .filter(|(byte, _)| **byte == b'\n')
            .map(|(_, end)| end)
            .collect()
    }

    fn records(&self) -> Vec<Value> {
        let text = fs::read_to_string(&self.journal).unwrap();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The next command that a person would give.
    fn next(&self) -> &'static [&'static str] {
        let records = self.records();
        let has = |event: &str| records.iter().any(|record| record["event"] == event && record["path"] == "ship");
        let is_parked = records.last().unwrap()["event"] == "stopped";
        if is_parked && has("asked") && !has("decided") {
            &["approve", "latest", "ship"]
        } else {
            &["resume", "--json"]
        }
    }

    /// Goes on until the run succeeds, or until the kernel kills it for writing the journal past `limit` bytes.
    fn go_on(&self, limit: Option<u64>) -> Option<Ran> {
        for _ in 0..5 {
            let (mut command, next) = (self.project.command(assert_cmd::cargo::cargo_bin!("runner")), self.next());
            let limits = [(Resource::Fsize, limit), (Resource::Core, Some(0))];
            let set = move || {
                limits.iter().try_for_each(|&(what, most)| setrlimit(what, Rlimit { current: most, maximum: most }))
            };
            // SAFETY: between fork and exec this makes two system calls and allocates nothing.
            unsafe { command.pre_exec(move || Ok(set()?)) };
            let ran = Ran::from(command.args(next).output().unwrap());
            match ran.code {
                None if limit.is_some() => return None,
                Some(0) if next[0] == "resume" => return Some(ran),
                Some(0 | 3) => {}
                _ => panic!("{next:?} ended as {ran:#?}"),
            }
        }
        panic!("the run does not end: {:#?}", self.records().last());
    }

    /// How often each step has run whose outcome, or whose agent's answer, is in the journal.
    fn paid_for(&self) -> BTreeMap<String, usize> {
        let is_outcome =
            |record: &&Value| record["event"] == "finished" || record["receipt"]["answer"]["envelope"].is_object();
        let records = self.records();
        let paths = records.iter().filter(is_outcome).map(|record| record["path"].as_str().unwrap().to_owned());
        paths.map(|path| (path.clone(), self.runs_of(&path))).collect()
    }

    fn runs_of(&self, path: &str) -> usize {
        self.project.output("ran").lines().filter(|line| *line == path).count()
    }

    #[track_caller]
    fn assert_not_repeated(&self, paid: &BTreeMap<String, usize>) {
        paid.iter().for_each(|(path, runs)| assert_eq!(self.runs_of(path), *runs, "{path} ran again"));
    }

    fn ending(&self, ran: &Ran) -> Ending {
        let git = |args: &[&str]| self.project.git(args);
        assert_eq!(git(&["-C", "../remote.git", "rev-parse", &self.branch]), git(&["rev-parse", &self.branch]));
        assert_eq!(ran.json()["verified"], true, "{ran:#?}");
        let steps = ran.json()["steps"].as_array().unwrap().clone();
        // A try of the whole is named after its tree, which holds the edits that are unique to each call.
        let steps = steps.iter().filter(|step| !step["path"].as_str().unwrap().contains("try["));
        Ending {
            files: git(&["ls-tree", "--name-only", &self.branch])
                .lines()
                .filter(|file| !file.starts_with("edit-"))
                .map(Into::into)
                .collect(),
            history: git(&["log", "--format=%s", &self.branch]),
            statuses: steps.map(|step| (step["path"].as_str().unwrap().to_owned(), step["status"].clone())).collect(),
        }
    }
}

fn undisturbed() -> (Trial, usize, Ending) {
    let trial = Trial::new("");
    let before = trial.record_ends().len();
    let ending = trial.ending(&trial.go_on(None).unwrap());
    assert_eq!(ending.history, "Add b\nAdd a\nBuild it\nStart");
    (trial, before, ending)
}

/// Crashes a run in the middle of writing each record whose number leaves `share` when divided by four.
fn crash_after_each_record(share: usize) {
    let (reference, before, expected) = undisturbed();
    let ends = reference.record_ends();
    for whole in (before..ends.len()).filter(|whole| whole % 4 == share) {
        // Timestamps differ in length, so the aim may be off by a record. Then the journal that it gave corrects it.
        let mut limit = ends[whole - 1].midpoint(ends[whole]);
        let trial = (0..10).find_map(|_| {
            let trial = Trial::new("");
            trial.go_on(Some(limit));
            let reached = trial.record_ends();
            limit = reached.get(whole - 1).map_or(limit + 40, |end| end + 20);
            (reached.len() == whole).then_some(trial)
        });
        let trial = trial.unwrap_or_else(|| panic!("no run could be stopped after record {whole}"));
        let (paid, last) = (trial.paid_for(), trial.records().pop());
        assert_eq!(trial.ending(&trial.go_on(None).unwrap()), expected, "after record {whole}: {last:#?}");
        trial.assert_not_repeated(&paid);
    }
}

#[test]
fn after_every_record_first_quarter() {
    crash_after_each_record(0);
}

#[test]
fn after_every_record_second_quarter() {
    crash_after_each_record(1);
}

#[test]
fn after_every_record_third_quarter() {
    crash_after_each_record(2);
}

#[test]
fn after_every_record_fourth_quarter() {
    crash_after_each_record(3);
}

#[test]
fn at_every_byte_of_the_last_record() {
    let (trial, _, expected) = undisturbed();
    let (whole, ends, paid) = (fs::read(&trial.journal).unwrap(), trial.record_ends(), trial.paid_for());
    for cut in ends[ends.len() - 2]..ends[ends.len() - 1] {
        fs::write(&trial.journal, &whole[..cut as usize]).unwrap();
        assert_eq!(trial.ending(&trial.go_on(None).unwrap()), expected, "cut at byte {cut}");
    }
    trial.assert_not_repeated(&paid);
}

#[test]
fn between_each_synced_move_and_the_move_itself() {
    let (.., expected) = undisturbed();
    let trial = Trial::new("");
    // This git kills the runner instead of making a branch's move, once for each move.
    let script = r#"#!/bin/sh
case $* in *"update-ref -m runner"*)
  move=$(printf %s "$*" | tr -cd a-z0-9 | tail -c 200)
  if mkdir "$OUT/$move" 2> /dev/null; then kill -9 $PPID; exit 1; fi ;;
esac"#;
    trial.project.program("git", &format!("{script}\nexec {} \"$@\"", which::which("git").unwrap().display()));
    let mut kills = 0;
    let ran = loop {
        let paid = trial.paid_for();
        let ran = trial.go_on(Some(u64::MAX >> 1));
        trial.assert_not_repeated(&paid);
        match ran {
            Some(ran) => break ran,
            None => kills += 1,
        }
        assert!(kills < 50, "the run does not end");
    };
    assert!(kills >= 9, "only {kills} moves were cut off");
    assert_eq!(trial.ending(&ran), expected);
}

/// Kills runs at seeded random moments until `kills` have hit, and says what it saw.
fn soak(kills: usize) {
    let (.., expected) = undisturbed();
    let mut random = fastrand::Rng::with_seed(7);
    let (mut hits, mut runs, mut edits, mut processes) = (0, 0, 0, 0);
    while hits < kills {
        let trial = Trial::new(BUSY_WORKER);
        let mut longest = 150;
        let ran = loop {
            let (paid, next) = (trial.paid_for(), trial.next());
            let mut command = trial.project.command(assert_cmd::cargo::cargo_bin!("runner"));
            let mut child = command.args(next).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis(random.u64(..longest)));
            child.kill().unwrap();
            let ran = Ran::from(child.wait_with_output().unwrap());
            eventually("no process is left", || !trial.project.output("pids").lines().any(is_alive));
            trial.assert_not_repeated(&paid);
            match ran.code {
                // The moments spread out, so that a run ends on a slow machine too.
                None => (hits, longest) = (hits + 1, longest + 10),
                Some(0) if next[0] == "resume" => break ran,
                Some(0 | 3) => {}
                _ => panic!("{next:?} ended as {ran:#?}"),
            }
        };
        assert_eq!(trial.ending(&ran), expected);
        let delivered: BTreeSet<_> =
            trial.project.git(&["ls-tree", "--name-only", &trial.branch]).lines().map(str::to_owned).collect();
        let made = trial.project.output("edits");
        made.lines().for_each(|edit| assert!(delivered.contains(edit), "{edit} was lost: {:#?}", trial.records()));
        (runs, edits, processes) =
            (runs + 1, edits + made.lines().count(), processes + trial.project.output("pids").lines().count());
    }
    println!(
        "{hits} kills over {runs} runs: all {edits} edits delivered, no finished step repeated, all {processes} processes gone"
    );
}

#[test]
fn a_short_soak() {
    soak(40);
}

#[test]
#[ignore = "takes minutes; run `cargo test --test cli -- --ignored --nocapture a_thousand_kills`"]
fn a_thousand_kills() {
    soak(1000);
}
