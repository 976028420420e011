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

/// How many seconds a run of `workers` takes, `jobs` at once, with this many hosts.
fn measure(hosts: usize, workers: usize, seconds: u64, jobs: &str) -> f64 {
    let fleet = Fleet::new();
    fleet.project.agent(&format!(r#"sleep {seconds}; echo "$RUNNER_STEP" >> "$OUT/done"; answer ok slept"#)).pipeline(&format!(
        "workers: {{sleeper: {{}}}}
phases: [{{id: each, for_each: {{items: 'range({workers}) | list', steps: [{{id: nap, worker: sleeper, prompt: Sleep.}}]}}}}]"
    ));
    let _hosts: Vec<_> = (0..hosts).map(|number| fleet.host(&format!("host-{number}"), SLOTS)).collect();
    let began = Instant::now();
    let ran = Ran::from(fleet.launch(&["--jobs", jobs]).wait_with_output().unwrap()).exits(0);
    let took = began.elapsed().as_secs_f64();
    assert_eq!(fleet.project.output("done").lines().collect::<BTreeSet<_>>().len(), workers);
    let steps = ran.json()["steps"].as_array().unwrap().clone();
    assert_eq!(steps.iter().filter_map(|step| step["host"].as_str()).collect::<BTreeSet<_>>().len(), hosts);
    took
}

fn main() {
    println!("An empty job, there and back: {:.0} ms", measure(1, 20, 0, "1") / 20.0 * 1000.0);
    println!("Empty jobs, 16 at once on four hosts: {:.1} a second", 128.0 / measure(4, 128, 0, "16"));
    let (one, four) = (measure(1, WORKERS, SECONDS, "16"), measure(4, WORKERS, SECONDS, "16"));
    println!(
        "{WORKERS} workers of {SECONDS} s, {SLOTS} slots a host: one host {one:.1} s, four {four:.1} s, {:.2} times as fast",
        one / four
    );
}
