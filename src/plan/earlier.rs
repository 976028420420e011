//! What earlier runs with the same `memory` made of their items, so that no item is paid for twice.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead as _, BufReader};

use super::repository::git_failed;
use super::{Earlier, EarlierState};
use crate::git::{self, Repo, Target};
use crate::ids::{Oid, Status, StepKind, StepPath};
use crate::journal::{self, Criterion, Event, Record, RunState, StepState};
use crate::problem::{Code, Problem, Problems};
use crate::store::{RunFolder, Store};

/// By item key, the latest work that still exists.
pub(super) fn recall(
    store: &Store,
    memory: &str,
    base: &Oid,
    warnings: &mut Problems,
) -> Result<BTreeMap<String, Earlier>, Problem> {
    let mut found = BTreeMap::new();
    let runs: Vec<_> = store.runs().into_iter().rev().filter(|run| remembers(run, memory)).collect();
    let Some(repo) = store.repo.as_ref().filter(|_| !runs.is_empty()) else { return Ok(found) };
    let mut history = History::new(repo, base).map_err(git_failed)?;
    for run in runs {
        let left_out =
            |why: String| Problem::warning(Code::EarlierRun, format!("{why}, so none of its work is taken over"));
        if run.is_live() {
            let help = format!("wait for it, or stop it with `runner cancel {}`, and plan again", run.id);
            warnings.push(left_out(format!("the run {} is still working on the same items", run.id)).help(help));
            continue;
        }
        match journal::read(&run.journal()) {
            Ok(state) => history.add_items(&state, &mut found).map_err(git_failed)?,
            Err(error) => warnings.push(left_out(error.to_string())),
        }
    }
    Ok(found)
}

fn remembers(run: &RunFolder, memory: &str) -> bool {
    header_of(run).is_some_and(|header| header.memory.as_deref() == Some(memory))
}

/// Looks at the first record alone, so that other pipelines' journals cost nothing.
pub(super) fn header_of(run: &RunFolder) -> Option<journal::Header> {
    let line = BufReader::new(File::open(run.journal()).ok()?).lines().next()?.ok()?;
    let Event::Opened(header) = serde_json::from_str::<Record>(&line).ok()?.event else { return None };
    Some(header)
}

/// The repository's branches, and what the new base holds.
struct History {
    target: Target,
    branches: HashMap<String, Oid>,
    /// The keys whose latest item stopped before anyone added to what it had taken over.
    untouched: HashSet<String>,
}

impl History {
    fn new(repo: &Repo, base: &Oid) -> git::Result<Self> {
        let refs = repo.git(["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]).text()?;
        let branches = refs.lines().filter_map(|line| line.split_once(' '));
        Ok(Self {
            branches: branches.map(|(name, id)| (name.to_owned(), Oid::new(id))).collect(),
            target: Target::new(repo, base)?,
            untouched: HashSet::new(),
        })
    }

    /// Adds what one run made. `found` holds what later runs made, which wins unless this run's work was merged.
    fn add_items(&mut self, state: &RunState, found: &mut BTreeMap<String, Earlier>) -> git::Result<()> {
        let unfinished = unfinished_steps(state);
        let landed = self.landed(state)?;
        let mut reviewed = reviewed_criteria(state);
        let workers = state.steps.iter().filter(|(_, step)| step.start.kind == StepKind::Worker && step.attempts > 0);
        let worked_on: HashSet<_> = workers.flat_map(|(path, _)| path.ancestors()).collect();
        let unsigned: HashSet<_> =
            state.unsigned().into_iter().filter_map(|(_, gate)| gate.start.branch.as_ref()).collect();
        for (path, item) in &state.steps {
            let (Some((key, version)), Some(name)) = (&item.start.remembered, &item.start.branch) else { continue };
            let Some(branch) = state.branches.get(name) else { continue };
            let later = found.get(key);
            if later.is_some_and(|later| later.state == EarlierState::Merged || later.version != *version) {
                continue;
            }
            let base = item.start.base.as_ref().unwrap_or(&branch.base);
            // A run that was killed may have journalled a move that git never made.
            let was_cut_short = state.stop.as_ref().is_none_or(|stop| stop.unsettled);
            let is_behind = |tip: &Oid| was_cut_short && branch.has_been_at(tip) && self.target.knows(&branch.head);
            let tip = self.branches.get(name).map(|tip| if is_behind(tip) { branch.head.clone() } else { tip.clone() });
            let commit = tip.clone().unwrap_or_else(|| branch.head.clone());
            let stopped = unfinished.get(path);
            let edits = stopped.and_then(|(_, step)| step.edits.clone()).filter(|edits| self.target.knows(edits));
            let killed = stopped.filter(|(_, step)| step.status == Status::Running);
            let killed = killed.and_then(|&(path, step)| Some((step.start.lease.clone()?, path.clone())));

            let has_work = commit != *base && (tip.is_some() || self.target.knows(&commit));
            let since = state.header.base.as_ref().unwrap_or(base);
            let state_now = if path.index().is_some_and(|index| landed.contains(index))
                || has_work
                    && edits.is_none()
                    && (self.target.holds(since, base, &commit)?
                        || item.status.passed() && self.target.holds_edited(since, base, &commit)?)
            {
                // Somebody took it out again, so it is built from nothing.
                if has_work && self.target.lacks_every_change(base, &commit)? {
                    continue;
                }
                EarlierState::Merged
            } else if later.is_some() && !self.untouched.remove(key) || tip.is_none() {
                continue;
            } else if item.status.passed() && commit == branch.head {
                EarlierState::Verified
            } else if has_work || edits.is_some() || killed.is_some() {
                let was_stopped = item.result.is_none() && stopped.is_none() && commit == branch.head;
                self.untouched.extend((was_stopped && !worked_on.contains(path)).then(|| key.clone()));
                EarlierState::Unfinished
            } else {
                continue;
            };
            let (run, version, branch, base) = (state.header.run.clone(), version.clone(), name.clone(), base.clone());
            let unsigned = unsigned.contains(name);
            let criteria =
                reviewed.remove(name).filter(|_| state_now == EarlierState::Verified).unwrap_or_default().to_vec();
            found.insert(
                key.clone(),
                Earlier { run, state: state_now, version, branch, base, commit, edits, killed, unsigned, criteria },
            );
        }
        Ok(())
    }

    /// The items that an `integrate` landed on the run's branch, if that branch was merged as a whole.
    fn landed<'s>(&mut self, state: &'s RunState) -> git::Result<HashSet<&'s str>> {
        let is_landing = |path: &StepPath| {
            let above = path.parent().and_then(|above| state.steps.get(&above));
            above.is_some_and(|step| step.start.kind == StepKind::Integrate)
        };
        let landed = state.steps.iter().filter(|(path, step)| step.status.passed() && is_landing(path));
        let landed: HashSet<_> = landed.filter_map(|(path, _)| path.index()).collect();
        let branch = state.header.branch.as_ref().and_then(|name| state.branches.get(name));
        let merged = match branch.filter(|branch| !landed.is_empty() && branch.head != branch.base) {
            Some(branch) => {
                self.target.knows(&branch.head) && self.target.holds(&branch.base, &branch.base, &branch.head)?
            }
            None => false,
        };
        Ok(if merged { landed } else { HashSet::new() })
    }
}

/// By branch: the criteria as they were last reviewed, in this run or in one that it took the work from.
fn reviewed_criteria(state: &RunState) -> HashMap<&String, &[Criterion]> {
    let mut found = HashMap::new();
    for step in state.steps.values().filter(|step| step.status.passed()) {
        let (Some(branch), Some(result)) = (&step.start.branch, &step.result) else { continue };
        let reviewed = result.review.iter().map(|review| &review.criteria[..]);
        let lists = result.audit.iter().map(|audit| &audit.shown_earlier[..]).chain(reviewed);
        found.extend(lists.filter(|criteria| !criteria.is_empty()).map(|criteria| (branch, criteria)));
    }
    found
}

/// By item: the step inside it that was stopped while it could have been editing.
fn unfinished_steps(state: &RunState) -> HashMap<StepPath, (&StepPath, &StepState)> {
    let was_editing = |step: &StepState| {
        let was_killed = step.status == Status::Running && step.in_flight && step.start.lease.is_some();
        step.edits.is_some() || was_killed && matches!(step.start.kind, StepKind::Worker | StepKind::Run)
    };
    let is_item = |path: &StepPath| state.steps.get(path).is_some_and(|step| step.start.remembered.is_some());
    let stopped = state.steps.iter().filter(|(_, step)| was_editing(step));
    stopped.filter_map(|(path, step)| Some((path.ancestors().find(is_item)?, (path, step)))).collect()
}
