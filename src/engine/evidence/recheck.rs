//! Evidence is about content. This finds the checks that no longer hold, and invalidates them so that the next walk
//! runs them again where they stand, inside whatever loop can mend a failure.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::engine::Engine;
use crate::engine::flow::Flow;
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::{Event, Evidence, RunState};

/// Which checks have been run again, and whether any work was done since.
#[derive(Default)]
pub struct Rechecks {
    work: Cell<u64>,
    /// For each check that was run again, `work` at that time.
    repeated: RefCell<HashMap<StepPath, u64>>,
}

impl Rechecks {
    /// A number that grows whenever something may have changed content.
    pub fn work(&self) -> u64 {
        self.work.get()
    }

    pub fn note_work(&self) {
        self.work.update(|work| work + 1);
    }

    pub fn has_repeated(&self, check: &StepPath) -> bool {
        self.repeated.borrow().contains_key(check)
    }

    fn has_repeated_since_last_work(&self, check: &StepPath) -> bool {
        self.repeated.borrow().get(check) == Some(&self.work())
    }

    fn note_repeated(&self, checks: &[StepPath]) {
        self.repeated.borrow_mut().extend(checks.iter().map(|check| (check.clone(), self.work())));
    }
}

/// A check that stands.
struct Standing {
    path: StepPath,
    evidence: Evidence,
    passed: bool,
    /// A step around it failed or was skipped, so nothing is delivered on its strength.
    abandoned: bool,
    lost_artifacts: bool,
}

fn standing(state: &RunState) -> Vec<Standing> {
    let failed = |path: StepPath| {
        state
            .steps
            .get(&path)
            .is_some_and(|step| matches!(step.status, Status::Failed | Status::Error | Status::Skipped))
    };
    let current = state.evidence().into_iter().filter(|(.., evidence)| !evidence.historical);
    let checks = current.map(|(path, step, evidence)| Standing {
        path: path.clone(),
        evidence: evidence.clone(),
        passed: step.status.passed(),
        abandoned: path.ancestors().any(failed),
        lost_artifacts: step.result.iter().flat_map(|result| &result.artifacts).any(|file| !file.exists()),
    });
    checks.collect()
}

/// Whether the content that a check covers is no longer what it measured. `snapshot` is taken once, if at all.
async fn content_changed(engine: &Engine, evidence: &Evidence, snapshot: &mut Option<crate::ids::Oid>) -> Flow<bool> {
    let head =
        evidence.branch.as_ref().and_then(|name| Some(engine.ledger.state.read().branches.get(name)?.head.clone()));
    let now = match head.or(snapshot.clone()) {
        Some(now) => now,
        None => snapshot.insert(engine.snapshot().await?).clone(),
    };
    Ok(engine.differs(&evidence.commit, &now, evidence.covers.as_ref()).await?)
}

/// The checks that are due. `watched` says whose content is looked at, and `wanted` which are considered at all.
async fn due(
    engine: &Engine,
    wanted: impl Fn(&Standing) -> bool,
    watched: impl Fn(&Evidence) -> bool,
) -> Flow<Vec<StepPath>> {
    let checks = standing(&engine.ledger.state.read());
    let (mut due, mut snapshot) = (Vec::new(), None);
    for check in checks.into_iter().filter(wanted) {
        // Only new work makes a check due twice. Otherwise one that expires at once would never let the run end.
        if engine.rechecks.has_repeated_since_last_work(&check.path) {
            continue;
        }
        let lapsed = check.lost_artifacts || check.evidence.expires_at.is_some_and(|expiry| expiry <= Timestamp::now());
        if (check.passed && lapsed)
            || (watched(&check.evidence) && content_changed(engine, &check.evidence, &mut snapshot).await?)
        {
            due.push(check.path);
        }
    }
    Ok(due)
}

/// Invalidates the checks at `paths`, and says whether there were any.
pub fn invalidate(engine: &Engine, paths: Vec<StepPath>) -> bool {
    engine.rechecks.note_repeated(&paths);
    let any = !paths.is_empty();
    if any {
        engine
            .ledger
            .record(Event::Invalidated { paths, why: "its result no longer holds, so it runs again".to_owned() });
    }
    any
}

/// On resume, only content that someone else changed counts. The run's own changes are half done, and it checks
/// them before it delivers anything. A check that failed gets another chance on what a person mended.
pub async fn on_resume(engine: &Engine, touched: &BTreeSet<Option<String>>) -> Flow<()> {
    let paths = due(engine, |_| true, |evidence| touched.contains(&evidence.branch)).await?;
    invalidate(engine, paths);
    Ok(())
}

/// Invalidates the check at `path` if it stands and its content has changed, and says whether it did.
pub async fn if_changed(engine: &Engine, path: &StepPath) -> Flow<bool> {
    Ok(invalidate(engine, due(engine, |check| check.path == *path, |_| true).await?))
}

/// Notes the checks that must run again before the branches that `is_delivered` picks go anywhere, and says whether
/// there are any.
pub async fn before_delivery(engine: &Engine, is_delivered: impl Fn(Option<&str>) -> bool) -> Flow<bool> {
    let wanted = |check: &Standing| check.passed && !check.abandoned && is_delivered(check.evidence.branch.as_deref());
    let paths = due(engine, wanted, |_| true).await?;
    let any = !paths.is_empty() || engine.pass.is_outdated();
    engine.pass.note_stale(paths);
    Ok(any)
}

/// Notes the checks that passed before their branch was rebased, and whose content that changed.
pub async fn after_rebases(engine: &Engine) -> Flow<()> {
    if engine.ledger.state.read().rebases.is_empty() || engine.shutdown.graceful.is_cancelled() {
        return Ok(());
    }
    let was_rebased = |check: &Standing| {
        let state = engine.ledger.state.read();
        let rebased_at = check.evidence.branch.as_ref().and_then(|branch| state.rebased_at(branch));
        state.steps.get(&check.path).is_some_and(|step| Some(step.finished_at) < rebased_at)
    };
    let paths = due(engine, |check| check.passed && !check.abandoned && was_rebased(check), |_| true).await?;
    engine.pass.note_stale(paths);
    Ok(())
}

/// Invalidates every check that must run again before the run ends, and says whether there were any.
pub async fn at_end(engine: &Engine) -> Flow<bool> {
    Ok(invalidate(engine, due(engine, |check| check.passed && !check.abandoned, |_| true).await?))
}

/// Whether each delivered branch has a check that passed on its content, and none that failed. Delivered are the
/// run's branch and those of the items that passed. One that holds no work needs no check, unless none holds any.
pub async fn is_verified(engine: &Engine) -> Flow<bool> {
    let (checks, delivered) = {
        let state = engine.ledger.state.read();
        let items = state
            .steps
            .iter()
            .filter(|(path, step)| step.start.kind == StepKind::Item && step.status.passed() && state.stands(path));
        let names =
            items.filter_map(|(_, step)| step.start.branch.clone()).map(Some).chain([state.header.branch.clone()]);
        let has_work = |name: &Option<String>| {
            name.as_ref().and_then(|name| state.branches.get(name)).is_none_or(|b| b.base != b.head)
        };
        (
            standing(&state),
            names.map(|name| (name.clone(), has_work(&name))).collect::<std::collections::BTreeMap<_, _>>(),
        )
    };
    let (mut proven, mut snapshot) = (BTreeSet::new(), None);
    for check in checks.iter().filter(|check| delivered.contains_key(&check.evidence.branch)) {
        // A check that is not about content neither proves the work nor speaks against it.
        if check.evidence.covers.as_ref().is_some_and(|covers| covers.is_empty()) {
            continue;
        }
        if !check.passed || content_changed(engine, &check.evidence, &mut snapshot).await? {
            return Ok(false);
        }
        proven.insert(&check.evidence.branch);
    }
    // Once the run's branch is proven, so is each item that an `integrate` took up. One that it left out is not delivered.
    let state = engine.ledger.state.read();
    let is_landing = |path: &StepPath| {
        path.parent()
            .and_then(|above| state.steps.get(&above))
            .is_some_and(|above| above.start.kind == StepKind::Integrate)
    };
    let landings = state.steps.iter().filter(|(path, _)| proven.contains(&state.header.branch) && is_landing(path));
    let taken_up: BTreeSet<_> = landings.map(|(_, step)| step.start.key.as_str()).collect();
    let is_taken_up = |name: &Option<String>| {
        name.as_ref()
            .and_then(|name| state.branches.get(name))
            .is_some_and(|branch| taken_up.contains(branch.head.as_str()))
    };
    Ok(!proven.is_empty()
        && delivered.iter().all(|(name, has_work)| !has_work || proven.contains(name) || is_taken_up(name)))
}
