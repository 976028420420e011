//! A guess at a run's time and cost, from the project's latest finished runs of the same pipeline.

use serde::Serialize;

use super::Plan;
use super::earlier::header_of;
use super::outline::{Node, Outline};
use crate::ids::RunStatus;
use crate::job::Usage;
use crate::journal::{self, RunState};
use crate::store::{RunFolder, Store};

/// How many runs it is based on at most. Older ones say less about today's project and models.
const MOST_RUNS: usize = 5;
/// How many of the pipeline's runs are read in search of finished ones.
const MOST_READ: usize = 10;

#[derive(Debug, Serialize)]
pub struct Estimate {
    /// How many earlier runs it is based on.
    pub runs: usize,
    pub seconds: u64,
    /// Not set unless each call of those runs reported its cost.
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

/// Cost is taken to grow with the number of items, and time with the number of turns in which they can be done.
pub(super) fn estimate(plan: &Plan, outline: &Outline, store: &Store) -> Option<Estimate> {
    if plan.agents.is_empty() {
        return None;
    }
    let is_same_pipeline =
        |run: &RunFolder| header_of(run).is_some_and(|header| header.name == *plan.root().pipeline.name);
    let same_pipeline = store.runs().into_iter().rev().filter(is_same_pipeline);
    let states = same_pipeline.take(MOST_READ).filter_map(|run| journal::read(&run.journal()).ok());
    let earlier: Vec<_> = states.filter(has_done_its_work).take(MOST_RUNS).collect();
    if earlier.is_empty() {
        return None;
    }
    let sizes = || earlier.iter().map(|run| run.steps.values().map(|step| step.listed.len()).max().unwrap_or(0).max(1));
    // Where the items are not known yet, the run is taken to be as large as the earlier ones.
    let items = most_items(&outline.phases).unwrap_or(sizes().sum::<usize>().div_ceil(earlier.len()));
    let turns = |items: usize| items.div_ceil(plan.concurrency);
    let more_cost = items as f64 / sizes().sum::<usize>() as f64;
    let more_time = turns(items) as f64 / sizes().map(turns).sum::<usize>() as f64;

    let usages =
        || earlier.iter().flat_map(|run| &run.calls).filter(|call| call.ended.is_some()).map(|call| &call.usage);
    Some(Estimate {
        runs: earlier.len(),
        seconds: (earlier.iter().map(|run| run.elapsed.as_secs_f64()).sum::<f64>() * more_time).ceil() as u64,
        usd: usages().map(|usage| usage.usd).sum::<Option<f64>>().map(|usd| usd * more_cost),
        tokens: usages().map(Usage::tokens).sum::<Option<u64>>().map(|tokens| (tokens as f64 * more_cost) as u64),
    })
}

fn has_done_its_work(run: &RunState) -> bool {
    let status = run.stop.as_ref().map(|stop| stop.status);
    matches!(status, Some(RunStatus::Succeeded | RunStatus::Partial)) && !run.calls.is_empty()
}

/// The length of the longest list of items that is known.
fn most_items(steps: &[Node]) -> Option<usize> {
    let own = steps.iter().map(|step| step.items.len()).filter(|count| *count > 0);
    own.chain(steps.iter().filter_map(|step| most_items(&step.steps))).max()
}
