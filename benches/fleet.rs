//! Four hosts against one, on 64 workers that only sleep. Run it with `.ci/temporal bench`.
#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark says that its work was not done")]

#[path = "../tests/real/fleet.rs"]
mod fleet;
#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::time::Instant;

use fleet::Fleet;
use support::Ran;

const WORKERS: usize = 64;
const SLOTS: usize = 4;
/// Short beside a real agent's minutes, so that the fleet's own cost shows.
const SECONDS: u64 = 15;

/// About as many as 10,000 jobs leave on the remote until `clean`.
const MANY_REFS: usize = 20_000;

#[derive(Clone, Copy)]
struct Work {
    hosts: usize,
    workers: usize,
    /// How long each worker sleeps.
    seconds: u64,
    jobs: usize,
    /// How many refs the remote has besides the run's.
    refs: usize,
}

/// In seconds.
struct Took {
    time: f64,
    /// Of the coordinator and its git. The remote is a folder, so this includes the remote's side of those commands.
    processor: f64,
}

/// The processor time of all children that have been waited for.
fn children_time() -> f64 {
    // SAFETY: all zeros is a valid `rusage`, and the call only fills it in.
    let used = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut used);
        used
    };
    [used.ru_utime, used.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

fn measure(Work { hosts, workers, seconds, jobs, refs }: Work) -> Took {
    let fleet = Fleet::new();
    fleet.project.agent(&format!(r#"sleep {seconds}; echo "$RUNNER_STEP" >> "$OUT/done"; answer ok slept"#)).pipeline(&format!(
        "workers: {{sleeper: {{}}}}
phases: [{{id: each, for_each: {{items: 'range({workers}) | list', steps: [{{id: nap, worker: sleeper, prompt: Sleep.}}]}}}}]"
    ));
    let head = fleet.project.git(&["rev-parse", "HEAD"]);
    let old: String = (0..refs).map(|number| format!("create refs/runner-fleet/old/{number} {head}\n")).collect();
    duct::cmd!("git", "update-ref", "--stdin").dir(&fleet.remote).stdin_bytes(old).run().unwrap();
    duct::cmd!("git", "pack-refs", "--all").dir(&fleet.remote).run().unwrap();
    let _hosts: Vec<_> = (0..hosts).map(|number| fleet.host(&format!("host-{number}"), SLOTS)).collect();
    let (began, before) = (Instant::now(), children_time());
    let ran = Ran::from(fleet.launch(&["--jobs", &jobs.to_string()]).wait_with_output().unwrap()).exits(0);
    let took = Took { time: began.elapsed().as_secs_f64(), processor: children_time() - before };
    assert_eq!(fleet.project.output("done").lines().collect::<BTreeSet<_>>().len(), workers);
    let steps = ran.json()["steps"].as_array().unwrap().clone();
    assert_eq!(steps.iter().filter_map(|step| step["host"].as_str()).collect::<BTreeSet<_>>().len(), hosts);
    took
}

fn main() {
    let empty = Work { hosts: 1, workers: 40, seconds: 0, jobs: 1, refs: 0 };
    for refs in [0, MANY_REFS] {
        let Took { time, processor } = measure(Work { refs, ..empty });
        let [time, processor] = [time, processor].map(|seconds| seconds * 1000.0 / empty.workers as f64);
        println!(
            "An empty job, with {refs} refs on the remote: {time:.0} ms, of which {processor:.0} ms are the coordinator's"
        );
    }
    let sleeping = Work { workers: WORKERS, seconds: SECONDS, jobs: 16, ..empty };
    let flood = measure(Work { hosts: 4, seconds: 0, ..sleeping });
    println!("Empty jobs, 16 at once on four hosts: {:.1} a second", WORKERS as f64 / flood.time);
    let (one, four) = (measure(sleeping), measure(Work { hosts: 4, ..sleeping }));
    println!(
        "{WORKERS} workers of {SECONDS} s, {SLOTS} slots a host: one host {:.1} s, four {:.1} s, {:.2} times as fast",
        one.time,
        four.time,
        one.time / four.time
    );
    // Sixteen jobs are out nearly all the time, so the slower run differs only in how long they are watched.
    let watching = (one.processor - four.processor) / (one.time - four.time) / sleeping.jobs as f64;
    println!("Watching a job: {:.2} ms of the coordinator's time a second", watching * 1000.0);
}
