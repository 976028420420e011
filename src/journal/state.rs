//! Folds a journal's records into the state of its run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{
    Ask, AskKind, Decision, Event, Evidence, Header, Intervention, Move, Rebase, Receipt, Record, Resolution, Start,
    StepResult, Stop,
};
use crate::ids::{Oid, RunStatus, Status, StepKind, StepPath};
use crate::job::Usage;

/// All that is known of a run.
#[derive(Debug, Clone, Default)]
pub struct RunState {
    /// With the fingerprint, grants and caps of the latest resume.
    pub header: Header,
    pub opened: Timestamp,
    pub updated: Timestamp,
    /// Set from a stop until the next resume. Without it the run is live, or its owner was killed.
    pub stop: Option<Stop>,
    /// How often the run has stopped.
    pub stops: u32,
    /// Running time, summed over resumes.
    pub elapsed: Duration,
    /// The time of the latest record that `elapsed` takes in.
    pub elapsed_until: Timestamp,
    /// In the order in which they first appeared.
    pub steps: IndexMap<StepPath, StepState>,
    /// Every agent call, also those whose results no longer hold.
    pub calls: Vec<Receipt>,
    pub branches: BTreeMap<String, Branch>,
    /// By agent: the end of its latest wait, and the cause.
    pub waits: BTreeMap<String, (Timestamp, String)>,
    pub notes: Vec<String>,
    /// Every ref that keeps edits, with the step that made them.
    pub rescues: IndexMap<String, StepPath>,
    /// All that people have asked for, oldest first.
    pub interventions: Vec<Intervention>,
    /// The skips and acceptances among those that still hold.
    pub overrides: Vec<Intervention>,
    /// The commit that the run's own branch has yet to move onto.
    pub rebase_onto: Option<Oid>,
    /// Every rebase of a branch, with the number of its record.
    pub rebases: Vec<(u64, Rebase)>,
    /// By conflict: how it was settled.
    pub resolutions: HashMap<String, Resolution>,
    /// How many records there are.
    pub records: u64,
}

#[derive(Debug, Clone, Default)]
pub struct StepState {
    pub start: Start,
    pub status: Status,
    /// The result's summary, or why the step stopped short.
    pub summary: String,
    /// Set once it is finished, until it is invalidated or a step inside it runs again.
    pub result: Option<Arc<StepResult>>,
    /// When its first process began, or for other steps when they started.
    pub began: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// The number of the record that finished it.
    pub finished_at: u64,
    /// How many processes it has started, ever.
    pub attempts: u32,
    /// A process began since the step last started, and nothing says that its effects are known.
    pub in_flight: bool,
    /// Indexes into [`RunState::calls`], since it was last invalidated.
    pub calls: Vec<usize>,
    /// The same, ever: a call that was killed or redone was still made.
    pub all_calls: Vec<usize>,
    /// An unfinished step's edits, as a commit on its base.
    pub edits: Option<Oid>,
    /// A worker: what its last call was for and left, which an error after that call does not erase.
    pub answered: Option<Answered>,
    /// A worker: a call of its has left edits at some time.
    pub has_had_edits: bool,
    pub ask: Option<Ask>,
    pub decision: Option<Decision>,
    /// Each question that a person has answered, with their note.
    pub answers: Vec<(Option<String>, Option<String>)>,
    /// A `for_each`: its items in the order of its list, those that have not begun included.
    pub listed: Vec<StepPath>,
    /// A loop: its latest round.
    pub round: u32,
    /// A loop: the round in which it had passed when its branch was last rebased, or 0.
    pub round_before_rebase: u32,
    /// A worker: a person has told it something since its last call began.
    pub has_unheard_message: bool,
    /// An item: where it would branch off now, if the branch around it was rebased after its own.
    pub outer_moved_to: Option<Oid>,
    /// An item: it had passed, and its new base turned out to have all of its work.
    pub is_in_base: bool,
}

/// The cache key that an agent was called under, and its edits.
#[derive(Debug, Clone)]
pub struct Answered {
    pub key: String,
    pub edits: Option<Oid>,
}

/// One of the run's branches.
#[derive(Debug, Clone)]
pub struct Branch {
    /// Where it was made.
    pub base: Oid,
    pub head: Oid,
    /// Its moves, oldest first, each with the step that made it. A person's commits and pushes have none.
    pub moves: Vec<(Option<StepPath>, Move)>,
    /// The heads that it had before it was rewritten, which `moves` no longer shows.
    pub former_heads: Vec<Oid>,
}

impl RunState {
    pub fn apply(&mut self, record: Record) {
        let Record { at, event } = record;
        self.records += 1;
        // A person's word may be recorded long after the owner was killed, so it says nothing of running time.
        if !matches!(event, Event::Decided { .. } | Event::Intervened(_)) {
            if self.stop.is_none() && !matches!(event, Event::Opened(_) | Event::Resumed { .. }) {
                self.elapsed += at.duration_since(self.elapsed_until).try_into().unwrap_or_default();
            }
            self.elapsed_until = at;
        }
        self.updated = at;
        match event {
            Event::Opened(header) => (self.header, self.opened) = (header, at),
            Event::Resumed { fingerprint, grants, caps } => {
                self.header = Header { fingerprint, grants, caps, ..std::mem::take(&mut self.header) };
                self.stop = None;
            }
            Event::Started { path, start } => {
                let step = self.reopen(path, Status::Running);
                if step.start.key != start.key {
                    (step.ask, step.decision) = (None, None);
                    step.calls.clear();
                }
                step.ask.take_if(|ask| !ask.kind.takes_decision());
                (step.start, step.began, step.in_flight) = (start, Some(at), false);
            }
            Event::Attempted { path, attempt, call } => {
                let index = self.calls.len();
                let step = self.reopen(path, Status::Running);
                // A job that went on elsewhere is taken up again under its own number, and is still one call.
                let call = call.filter(|_| attempt != step.attempts);
                if step.calls.is_empty() {
                    step.began = Some(at);
                }
                (step.attempts, step.in_flight, step.ask) = (attempt, true, None);
                step.has_unheard_message &= call.is_none();
                step.calls.extend(call.is_some().then_some(index));
                step.all_calls.extend(call.is_some().then_some(index));
                self.calls.extend(call.map(|receipt| *receipt));
            }
            Event::Called { path, receipt, edits } => {
                self.rescues.extend(receipt.ignored_source.iter().map(|it| (it.rescue.clone(), path.clone())));
                let step = self.steps.entry(path).or_default();
                step.has_had_edits |= edits.is_some();
                step.answered = Some(Answered { key: step.start.key.clone(), edits: edits.clone() });
                (step.edits, step.in_flight) = (edits, step.in_flight && receipt.ended.is_none());
                if let Some(&index) = step.calls.last() {
                    self.calls[index] = *receipt;
                }
            }
            Event::Recovered { path, edits } => {
                let step = self.reopen(path, Status::Cancelled);
                step.start.key = step.answered.as_ref().map(|answered| answered.key.clone()).unwrap_or_default();
                step.answered = Some(Answered { key: step.start.key.clone(), edits: edits.clone() });
                (step.edits, step.in_flight, step.summary) =
                    (edits, false, "its answer has yet to be judged".to_owned());
                if let Some(&index) = step.calls.last() {
                    self.calls[index].uncollected = false;
                }
            }
            Event::Listed { path, items } => self.steps.entry(path).or_default().listed = items,
            Event::Round { path, number, .. } => {
                if number > 1 {
                    self.end_acceptance(&path);
                }
                self.reopen(path, Status::Running).round = number;
            }
            Event::Asked { path, kind, ask } => {
                let status = if ask.kind == AskKind::Reconcile { Status::Indeterminate } else { Status::Waiting };
                let step = self.reopen(path, status);
                (step.summary, step.decision) = (ask.reason.clone(), None);
                (step.start.kind, step.ask) = (kind, Some(ask));
            }
            Event::Decided { path, decision } => {
                let step = self.steps.entry(path).or_default();
                let question = step.ask.as_ref().map(|ask| ask.reason.clone());
                step.answers.push((question, decision.note.clone()));
                step.decision = Some(decision);
            }
            Event::Suspended { path, kind, status, summary, edits, rescue } => {
                self.rescues.extend(rescue.map(|name| (name, path.clone())));
                let step = self.steps.entry(path).or_default();
                step.start.kind = kind;
                (step.status, step.summary, step.edits, step.result, step.ended) =
                    (status, summary, edits, None, Some(at));
            }
            Event::Finished { path, kind, key, result, moved } => {
                if let Some(moved) = moved {
                    self.move_branch(Some(path.clone()), moved);
                }
                self.rescues.extend(result.rescue.clone().map(|name| (name, path.clone())));
                let number = self.records;
                let step = self.reopen(path, result.status);
                (step.start.kind, step.start.key, step.summary) = (kind, key, result.summary.clone());
                (step.ended, step.finished_at, step.edits, step.in_flight) = (Some(at), number, None, false);
                step.round = result.rounds.unwrap_or(step.round);
                step.result = Some(Arc::from(result));
            }
            Event::Moved { path, moved } => {
                self.move_branch(path, moved);
                self.extend_acceptances();
            }
            Event::Rebased(rebase) => self.apply_rebase(rebase),
            Event::Unlanded { path, moved } => self.unland(path, moved),
            Event::Resolved(resolution) => drop(self.resolutions.insert(resolution.conflict.clone(), resolution)),
            Event::Intervened(intervention) => self.intervene(intervention),
            Event::Invalidated { paths, why } => self.invalidate(paths, &why),
            Event::ProviderWait { agent, until, why } => drop(self.waits.insert(agent, (until, why))),
            Event::Slept { time } => self.elapsed = self.elapsed.saturating_sub(time),
            Event::Noted { text } => self.notes.push(text),
            Event::Stopped(stop) => {
                // A rebase that has failed is not tried again by a plain resume.
                self.rebase_onto.take_if(|_| stop.status == RunStatus::Failed);
                (self.stop, self.stops) = (Some(stop), self.stops + 1);
            }
        }
    }

    /// Marks a step as unfinished, and with it every step around it.
    pub(super) fn reopen(&mut self, path: StepPath, status: Status) -> &mut StepState {
        for above in path.ancestors() {
            if let Some(step) = self.steps.get_mut(&above) {
                (step.status, step.result, step.ended) = (Status::Running, None, None);
            }
        }
        let step = self.steps.entry(path).or_default();
        (step.status, step.result, step.ended) = (status, None, None);
        step
    }

    pub(super) fn invalidate(&mut self, paths: Vec<StepPath>, why: &str) {
        self.withdraw_overrides(&paths);
        self.resolutions
            .retain(|_, known| !paths.iter().any(|path| known.path.is_within(path) || path.is_within(&known.path)));
        let named: HashSet<_> = paths.iter().collect();
        for (path, step) in &mut self.steps {
            if named.contains(path) || path.ancestors().any(|above| named.contains(&above)) {
                let (start, summary) = (std::mem::take(&mut step.start), why.to_owned());
                let (edits, all_calls) = (step.edits.take(), std::mem::take(&mut step.all_calls));
                let (attempts, has_had_edits, outer_moved_to) =
                    (step.attempts, step.has_had_edits, step.outer_moved_to.take());
                *step = StepState {
                    start,
                    summary,
                    edits,
                    all_calls,
                    attempts,
                    has_had_edits,
                    outer_moved_to,
                    ..StepState::default()
                };
                step.status = Status::Cancelled;
            }
        }
        for path in paths {
            if self.steps.contains_key(&path) {
                self.reopen(path, Status::Cancelled);
            }
        }
    }

    fn move_branch(&mut self, by: Option<StepPath>, moved: Move) {
        let made =
            || Branch { base: moved.to.clone(), head: moved.to.clone(), moves: Vec::new(), former_heads: Vec::new() };
        let branch = self.branches.entry(moved.branch.clone()).or_insert_with(made);
        branch.head = moved.to.clone();
        branch.moves.push((by, moved));
    }

    /// The run's status, given whether a process owns it now.
    pub fn status(&self, live: bool) -> RunStatus {
        match &self.stop {
            Some(stop) => stop.status,
            None if live => RunStatus::Running,
            None => RunStatus::Interrupted,
        }
    }

    /// What all calls are known to have used.
    pub fn usage(&self) -> Usage {
        self.calls.iter().fold(Usage::default(), |sum, call| sum + call.usage)
    }

    /// Whether the step still counts: it is in the latest round of each loop around it, and was not reverted. An item
    /// that passed on a branch of its own outlasts its round, until a later round has the same item.
    pub fn stands(&self, path: &StepPath) -> bool {
        let mut item = None;
        [path.clone()].into_iter().chain(path.ancestors()).all(|level| {
            let step = self.steps.get(&level);
            let outer = level.parent().and_then(|parent| self.steps.get(&parent));
            let is_passed_item = step.is_some_and(|step| step.start.kind == StepKind::Item && step.status.passed());
            if is_passed_item && step.zip(outer).is_some_and(|(step, outer)| step.start.branch != outer.start.branch) {
                item = Some(level.clone());
            }
            let reverted = level != *path && step.and_then(|step| step.result.as_ref()).is_some_and(|r| r.reverted);
            let latest = outer.map_or(0, |outer| outer.round);
            let round = level.index().and_then(|index| index.parse::<u32>().ok()).filter(|_| latest > 0);
            let comes_again = |item: &StepPath, round: u32| {
                let (rounds, inside) = (level.parent().unwrap_or_default(), &item.as_str()[level.as_str().len()..]);
                (round + 1..=latest)
                    .any(|later| self.steps.contains_key(&StepPath::new(format!("{rounds}[{later}]{inside}"))))
            };
            !reverted
                && round
                    .is_none_or(|round| round == latest || item.as_ref().is_some_and(|item| !comes_again(item, round)))
        })
    }

    /// The outermost step around `path` that was reverted, or else `path`. What came before `path` in such a step is no
    /// longer on the branch, so it can only run again as a whole.
    pub fn outermost_reverted(&self, path: &StepPath) -> StepPath {
        let is_reverted = |above: &StepPath| {
            self.steps.get(above).and_then(|step| step.result.as_ref()).is_some_and(|it| it.reverted)
        };
        path.ancestors().filter(is_reverted).last().unwrap_or(path.clone())
    }

    /// The checks that stand, in the order in which they ended: for each thing measured on each branch, the latest.
    pub fn evidence(&self) -> Vec<(&StepPath, &StepState, &Evidence)> {
        let checks =
            self.steps.iter().filter_map(|(path, step)| Some((path, step, step.result.as_ref()?.evidence.as_ref()?)));
        let mut checks: Vec<_> = checks.filter(|(path, ..)| self.stands(path)).collect();
        checks.sort_by_key(|(_, step, _)| step.finished_at);
        let current = checks.iter().filter(|(.., evidence)| !evidence.historical);
        // A later check replaces one of its own sort, and a fresh one also replaces the other sort.
        let replaces = |e: &Evidence| [false, e.fresh];
        let latest: HashMap<_, _> = current
            .flat_map(|&(path, _, e)| replaces(e).map(|fresh| ((&e.branch, &e.identity, fresh), path)))
            .collect();
        checks.retain(|(path, _, e)| e.historical || latest[&(&e.branch, &e.identity, e.fresh)] == *path);
        checks
    }

    /// What a person has yet to settle: parked steps, then soft gates that nobody has signed off.
    pub fn gates(&self) -> Vec<(&StepPath, &StepState, &Ask)> {
        let asks = self.steps.iter().filter_map(|(path, step)| Some((path, step, step.ask.as_ref()?)));
        let mut open: Vec<_> = asks
            .filter(|(path, step, ask)| match ask.kind {
                AskKind::SignOff => step.status.passed() && step.decision.is_none() && self.stands(path),
                _ => step.status.is_parked() && path.ancestors().all(|item| self.skip(&item).is_none()),
            })
            .collect();
        open.sort_by_key(|(.., ask)| ask.kind == AskKind::SignOff);
        open
    }
}

#[cfg(test)]
mod tests {
    use super::super::Action;
    use super::*;

    #[test]
    fn a_request_takes_nothing_from_the_running_time_and_adds_nothing_after_a_kill() {
        let at = |second| Timestamp::from_second(second).expect("it is in range");
        let tell = || {
            Event::Intervened(Intervention {
                path: StepPath::new("a"),
                by: String::new(),
                made: at(0),
                note: None,
                action: Action::Tell,
            })
        };
        let note = || Event::Noted { text: String::new() };
        let resume =
            Event::Resumed { fingerprint: String::new(), grants: Default::default(), caps: Default::default() };
        let events = [
            (0, Event::Opened(Header::default())),
            (4, tell()),
            (5, note()),
            (90, tell()),
            (99, resume),
            (100, note()),
        ];
        let mut state = RunState::default();
        events.into_iter().for_each(|(second, event)| state.apply(Record { at: at(second), event }));
        assert_eq!(state.elapsed, Duration::from_secs(6));
    }
}
