//! A run as one JSON object: what `launch`, `resume` and `status` print with `--json`.

use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Run;
use super::cost::{self, Cost};
use super::facts::Changes;
use super::needs::{Failure, Gate};
use super::view::{Node, View};
use crate::ids::{Oid, RunStatus, Status, StepKind, StepPath};
use crate::journal::Evidence;

#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    run: &'a str,
    pipeline: &'a str,
    status: RunStatus,
    reason: Option<&'a str>,
    verified: bool,
    branch: Option<&'a str>,
    base: Option<&'a Oid>,
    commit: Option<&'a Oid>,
    report: PathBuf,
    #[serde(rename = "launchFingerprint")]
    fingerprint: &'a str,
    started: Timestamp,
    seconds: f64,
    /// The first command that would take the run further.
    next: Option<String>,
    gates: Vec<Gate<'a>>,
    failures: Vec<Failure<'a>>,
    outputs: Map<String, Value>,
    steps: Vec<Step<'a>>,
    items: Vec<super::facts::Item<'a>>,
    work: Vec<super::work::Work<'a>>,
    evidence: Vec<Check<'a>>,
    changes: Changes<'a>,
    rescues: &'a IndexMap<String, StepPath>,
    notes: &'a [String],
    interventions: &'a [crate::journal::Intervention],
    cost: Cost,
    costs: Vec<cost::Share<'a>>,
}

#[derive(Debug, Serialize)]
struct Step<'a> {
    id: &'a str,
    path: &'a StepPath,
    kind: StepKind,
    status: Status,
    summary: &'a str,
    outputs: &'a Value,
    commit: Option<&'a Oid>,
    #[serde(flatten)]
    extras: Extras<'a>,
}

/// What only some steps have.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
struct Extras<'a> {
    name: Option<&'a str>,
    branch: Option<&'a str>,
    exit_code: Option<i32>,
    seconds: Option<f64>,
    rounds: Option<u32>,
    changed_files: Option<&'a [String]>,
    note: Option<&'a str>,
    choice: Option<&'a str>,
    rescue: Option<&'a str>,
    url: Option<&'a str>,
    host: Option<&'a str>,
    agent: Option<&'a str>,
    model: Option<&'a str>,
    cost: Option<Cost>,
}

#[derive(Debug, Serialize)]
struct Check<'a> {
    path: &'a StepPath,
    status: Status,
    #[serde(flatten)]
    evidence: &'a Evidence,
    tests: Option<&'a crate::job::Tests>,
    artifacts: &'a [PathBuf],
}

pub fn summary<'a>(run: &'a Run<'a>) -> Summary<'a> {
    let view = View::new(run);
    let header = &run.state.header;
    let (gates, failures) = (view.gates(), view.failures());
    let checks = view.checks().into_iter().map(|(node, evidence)| Check {
        path: node.path,
        status: node.status,
        evidence,
        tests: node.result().and_then(|result| result.tests.as_ref()),
        artifacts: node.result().map_or(&[], |result| &result.artifacts),
    });
    Summary {
        run: view.id(),
        pipeline: &header.name,
        status: view.status,
        reason: view.stop.and_then(|stop| stop.reason.as_deref()),
        verified: view.is_verified(),
        branch: header.branch.as_deref(),
        base: header.base.as_ref(),
        commit: view.span().map(|(_, head)| head),
        report: run.folder.report(),
        fingerprint: &header.fingerprint,
        started: run.state.opened,
        seconds: view.elapsed().as_secs_f64(),
        next: view.next().map(|action| view.command_line(&action)),
        gates,
        failures,
        outputs: view.stop.map(|stop| stop.outputs.clone()).unwrap_or_default(),
        steps: view.steps().into_iter().map(|node| step(&view, node)).collect(),
        items: view.batches().into_iter().flat_map(|batch| batch.items).collect(),
        work: view.work(),
        evidence: checks.collect(),
        changes: view.changes(),
        rescues: &run.state.rescues,
        notes: &run.state.notes,
        interventions: &run.state.interventions,
        cost: view.cost(),
        costs: cost::shares(&run.state.calls),
    }
}

fn step<'a>(view: &View<'a>, node: &Node<'a>) -> Step<'a> {
    let result = node.result();
    Step {
        id: node.path.id(),
        path: node.path,
        kind: node.kind(),
        status: node.status,
        summary: node.summary,
        outputs: result.map_or(&Value::Null, |result| &result.outputs),
        commit: result.and_then(|result| result.commit.as_ref()),
        extras: Extras {
            name: node.name,
            branch: node.step.start.branch.as_deref(),
            exit_code: result.and_then(|result| result.exit_code),
            seconds: view.took(node).map(|time| time.as_secs_f64()),
            rounds: Some(node.step.round).filter(|&rounds| rounds > 0),
            changed_files: result.map(|result| &result.changed_files[..]).filter(|files| !files.is_empty()),
            note: result.and_then(|result| result.note.as_deref()),
            choice: result.and_then(|result| result.choice.as_deref()),
            rescue: result.and_then(|result| result.rescue.as_deref()),
            url: result.and_then(|result| result.url.as_deref()),
            host: result.and_then(|result| result.host.as_deref()),
            agent: node.calls.last().map(|call| call.agent.as_str()),
            model: node.calls.last().map(|call| call.model.as_str()),
            cost: Some(node.cost).filter(|cost| cost.calls > 0),
        },
    }
}
