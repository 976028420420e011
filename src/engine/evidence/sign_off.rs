//! Sign-offs for findings: one soft gate for each branch, and what may not happen before it is signed.

use indexmap::{IndexMap, IndexSet};

use crate::digest;
use crate::engine::Engine;
use crate::engine::context::scope::Scope;
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::{AskKind, Finding, NextAction, RunState, SIGN_OFF, Start, StepResult};

/// The most tests or files of one kind that a sign-off names. The run's JSON has them all.
const MOST_NAMED: usize = 50;

/// What the audits of one branch found.
#[derive(Default)]
struct Findings {
    findings: Vec<Finding>,
    reasons: IndexSet<String>,
    subjects: std::collections::BTreeSet<String>,
}

/// Asks for a sign-off on each branch that has findings, and withdraws those that no longer have any. One that was
/// given stands for as long as its findings, and the files that they are about, stay the same.
pub fn update(engine: &Engine) {
    let mut wanted = IndexMap::<Option<String>, Findings>::new();
    let asked: Vec<_> = {
        let state = engine.ledger.state.read();
        for (path, step, audit) in state.audits().into_iter().filter(|(.., audit)| !audit.findings.is_empty()) {
            let branch = step.start.branch.clone().or_else(|| branch_around(&state, path));
            let all = wanted.entry(branch).or_default();
            let new: Vec<_> =
                audit.findings.iter().filter(|finding| !all.findings.contains(finding)).cloned().collect();
            all.findings.extend(new);
            all.reasons.extend(audit.reason.clone());
            all.subjects.insert(audit.subject.clone());
        }
        let sign_offs = state.steps.iter().filter(|(path, _)| path.as_str().starts_with(SIGN_OFF));
        sign_offs.map(|(path, step)| (path.clone(), step.start.branch.clone())).collect()
    };
    for (path, _) in asked.into_iter().filter(|(_, branch)| !wanted.contains_key(branch)) {
        let gate = Scope::root(engine).at(path, StepKind::Gate);
        gate.finish("", StepResult::new(Status::Skipped, "its findings no longer stand"));
    }
    wanted.into_iter().for_each(|(branch, findings)| ask(engine, branch, &findings));
}

/// The branch of the nearest step around `path` that has one.
fn branch_around(state: &RunState, path: &StepPath) -> Option<String> {
    path.ancestors().find_map(|above| state.steps.get(&above)?.start.branch.clone())
}

fn ask(engine: &Engine, branch: Option<String>, all: &Findings) {
    let own_part = branch.as_deref().and_then(|name| name.strip_prefix(&format!("runner/{}", engine.folder.id)));
    let scope =
        Scope::root(engine).at(StepPath::new(format!("{SIGN_OFF}{}", own_part.unwrap_or_default())), StepKind::Gate);
    let key = digest::of_value(&(&all.findings, &all.subjects))[..24].to_owned();
    if scope.state(|state| Some(state.start.key == key && state.result.is_some())) == Some(true) {
        return;
    }
    let item = engine.ledger.state.read().item_on(branch.as_deref()).map(|(path, item)| {
        format!("{} {}", path.key().unwrap_or_default(), item.start.name.as_deref().unwrap_or_default())
            .trim_end()
            .to_owned()
    });
    let mut lines = Finding::sentences(&all.findings, MOST_NAMED);
    lines.extend(all.reasons.iter().map(|reason| format!("The worker says: {reason}")));
    let title = item.unwrap_or_else(|| "The change is not verified until someone signs".to_owned());
    let next = NextAction::Approve { gate: scope.path.clone(), choice: None, needs_note: false, resume: false };
    let ask = scope.question(AskKind::SignOff, title, lines.join("\n"), next);
    scope.begin(Start { kind: StepKind::Gate, key: key.clone(), branch, ..Start::default() });
    scope.ask(ask.clone());
    scope.finish(&key, StepResult::new(Status::Ok, ask.reason));
}

/// A sign-off that is missing for work on `branch`: its own, that of the items which it builds on, or that of the items
/// which were landed on it.
pub fn awaited_by_branch(engine: &Engine, branch: &str) -> Option<StepPath> {
    update(engine);
    let state = engine.ledger.state.read();
    let mut sources = IndexSet::from([branch.to_owned()]);
    let mut next = 0;
    while let Some(source) = sources.get_index(next).cloned() {
        next += 1;
        let needs = state.item_on(Some(&source)).into_iter().flat_map(|(_, item)| &item.start.needs);
        sources.extend(needs.filter_map(|need| state.steps.get(need)?.start.branch.clone()));
        sources.extend(state.landed_on(&source).into_iter().cloned());
    }
    let mut unsigned = state.unsigned().into_iter();
    let found = unsigned.find(|(_, gate)| gate.start.branch.as_ref().is_some_and(|branch| sources.contains(branch)));
    found.map(|(path, _)| path.clone())
}

/// The sign-off that must come before the ticket `id` is closed from `scope`. That of another item does not hold it.
pub fn awaited_by_ticket(scope: &Scope<'_>, id: Option<&str>) -> Option<StepPath> {
    update(scope.engine);
    let state = scope.engine.ledger.state.read();
    let keys: Vec<_> = scope.path.ancestors().filter_map(|above| above.key()).chain(id.map(str::to_owned)).collect();
    let concerns_it = |branch: Option<&str>| match state.item_on(branch) {
        Some((item, _)) => id.is_none() || item.key().is_some_and(|key| keys.contains(&key)),
        None => true,
    };
    state
        .unsigned()
        .into_iter()
        .find(|(_, gate)| concerns_it(gate.start.branch.as_deref()))
        .map(|(path, _)| path.clone())
}
