//! A run as people think of it: tickets. The items that have one key in several lists, such as a ticket's sizing,
//! building and landing, are one ticket here. What was done on the run's own branch comes last, as one more.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize as _, Serialize};

use super::reply::Refusal;
use crate::app::WatchedRun;
use crate::formats::tickets::{self as backlog, Backlog};
use crate::ids::{Oid, RunStatus, Status, StepKind, StepPath};
use crate::journal::{AskKind, SIGN_OFF};
use crate::report::text::brief;
use crate::report::{Cost, Node, Verdict, View, Work};

#[derive(Default, Serialize)]
pub struct Ticket<'a> {
    /// The path of its first item, which stays the same as the run goes on. It is empty for the run's own branch.
    pub id: StepPath,
    pub key: String,
    pub title: String,
    /// Where it stands, in a word or two, and the status whose colour that has.
    pub state: String,
    pub tone: Status,
    /// One line on why.
    pub remark: String,
    pub cost: String,
    pub branch: Option<&'a str>,
    #[serde(skip)]
    pub items: Vec<&'a StepPath>,
    /// The item that has the work: the one with a branch of its own, or else the latest.
    #[serde(skip)]
    pub main: StepPath,
    /// The commits between which its change lies.
    #[serde(skip)]
    pub span: Option<(Oid, Oid)>,
    #[serde(skip)]
    pub work: Option<Work<'a>>,
    /// The ticket as the plan read it, if the run has a backlog.
    #[serde(skip)]
    pub source: Option<backlog::Ticket>,
}

pub struct Tickets<'a> {
    pub all: Vec<Ticket<'a>>,
    by_item: HashMap<&'a StepPath, usize>,
    by_branch: HashMap<&'a str, usize>,
}

impl Ticket<'_> {
    pub fn is_whole_run(&self) -> bool {
        self.items.is_empty()
    }

    /// `03 Add the till`.
    pub fn name(&self) -> String {
        format!("{} {}", self.key, self.title).trim().to_owned()
    }
}

impl<'a> Tickets<'a> {
    pub fn of(view: &View<'a>, run: &WatchedRun) -> Self {
        let mut all = group_items(view);
        let mut sources = backlog_of(run);
        all.sort_by_key(|ticket| sources.get_index_of(&ticket.key).unwrap_or(usize::MAX));
        for ticket in &mut all {
            ticket.source = sources.swap_remove(&ticket.key);
            describe(ticket, view, run);
        }
        all.extend(whole_run(view, run, all.is_empty()));

        let places = || all.iter().enumerate();
        let by_item = places().flat_map(|(place, it)| it.items.iter().map(move |&item| (item, place))).collect();
        let by_branch: HashMap<_, _> = places().filter_map(|(place, it)| Some((it.branch?, place))).collect();
        for work in view.work() {
            if let Some(&place) = by_branch.get(work.branch) {
                all[place].work = Some(work);
            }
        }
        let mut tickets = Self { all, by_item, by_branch };
        tickets.judge(view);
        tickets
    }

    pub fn find(&self, id: &StepPath) -> Result<&Ticket<'a>, Refusal> {
        let found = self.by_item.get(id).map(|&place| &self.all[place]);
        let found = found.or_else(|| self.all.iter().find(|ticket| ticket.id == *id));
        found.ok_or_else(|| Refusal::not_found("The run has no such ticket."))
    }

    /// The place of the ticket that a step belongs to, unless the step belongs to the run as a whole.
    pub fn place_of(&self, view: &View, path: &StepPath) -> Option<usize> {
        let place = if path.as_str().starts_with(SIGN_OFF) {
            self.by_branch.get(view.get(path)?.step.start.branch.as_deref()?).copied()
        } else {
            [path.clone()].into_iter().chain(path.ancestors()).find_map(|level| self.by_item.get(&level).copied())
        };
        place.filter(|&place| !self.all[place].is_whole_run())
    }

    pub fn of_step(&self, view: &View, path: &StepPath) -> Option<&Ticket<'a>> {
        self.place_of(view, path).map(|place| &self.all[place])
    }

    /// Says where each ticket stands. Whatever is found later here is more pressing, and replaces what came before.
    fn judge(&mut self, view: &View<'a>) {
        let mut found: Vec<_> = self.all.iter().map(|ticket| outcome(ticket, view)).collect();
        let mut note = |path: &StepPath, state: &str, tone, remark: &str| {
            if let Some(place) = self.place_of(view, path) {
                found[place] = (state.to_owned(), tone, remark.to_owned());
            }
        };
        let gates = view.gates();
        let open = || gates.iter().filter(|gate| gate.decision.is_none());
        for gate in open().filter(|gate| gate.kind == AskKind::SignOff) {
            note(gate.path, "To sign off", Status::Waiting, gate.reason);
        }
        for failure in view.failures() {
            note(failure.path, "Failed", Status::Failed, failure.summary);
        }
        for node in view.steps().into_iter().filter(|node| is_at_work(node)) {
            note(node.path, "Running", Status::Running, &step_name(view, node.path));
        }
        for gate in open().filter(|gate| gate.is_hard()) {
            note(gate.path, "Needs you", Status::Waiting, gate.reason);
        }
        for (ticket, (state, tone, remark)) in self.all.iter_mut().zip(found) {
            (ticket.state, ticket.tone, ticket.remark) = (state, tone, brief(&remark, 200));
        }
    }
}

/// A cost for a column without a heading, where "unknown" would be a riddle.
pub fn known_cost(cost: &Cost) -> String {
    cost.usage.usd.map(|_| cost.to_string()).unwrap_or_default()
}

/// Whether a process of the step is running now.
pub fn is_at_work(node: &Node) -> bool {
    node.status == Status::Running && (node.step.in_flight || node.kind() == StepKind::Wait)
}

/// A step in words, without the ticket that it is part of: `not hollow, round 2`.
pub fn step_name(view: &View, path: &StepPath) -> String {
    let is_loop = |path: StepPath| view.state.kind_of(&path) == Some(StepKind::Loop);
    let round = path.ancestors().find(|above| above.index().is_some() && above.parent().is_some_and(is_loop));
    let round = round.as_ref().and_then(StepPath::index).filter(|round| *round != "1");
    let name = match path.as_str().starts_with(SIGN_OFF) {
        true => "sign-off".to_owned(),
        false => path.id().trim_start_matches('@').replace('_', " "),
    };
    match round {
        Some(round) if round.parse::<u32>().is_ok() => format!("{name}, round {round}"),
        Some(_) => format!("{name}, after the last round"),
        None => name,
    }
}

/// One ticket for each key of the outermost lists, those that have not begun included.
fn group_items<'a>(view: &View<'a>) -> Vec<Ticket<'a>> {
    let (mut tickets, mut by_key) = (Vec::<Ticket>::new(), HashMap::<String, usize>::new());
    let is_list = |node: &&Node<'a>| matches!(node.kind(), StepKind::ForEach | StepKind::Integrate);
    for list in view.steps().into_iter().filter(is_list).filter(|it| !it.is_checkpoint() && !view.is_in_item(it)) {
        let begun = view.children(list).filter(|child| child.kind() == StepKind::Item).map(|item| item.path);
        let listed: &'a [StepPath] = &list.step.listed;
        for path in listed.iter().chain(begun).collect::<IndexSet<_>>() {
            let node = view.get(path);
            if !node.unwrap_or(list).stands {
                continue;
            }
            let key = path.key().unwrap_or_default();
            let is_landing = list.kind() == StepKind::Integrate;
            let branch = node.filter(|_| !is_landing).and_then(|node| view.own_branch(node));
            let has_edited = |path: &StepPath| {
                view.get(path).and_then(Node::result).is_some_and(|result| !result.changed_files.is_empty())
            };
            // Two items that each have a branch or edits are two pieces of work, whatever their keys.
            let has_work = branch.is_some() || !is_landing && has_edited(path);
            let is_free = |ticket: &Ticket| !has_work || ticket.branch.is_none() && !has_edited(&ticket.main);
            let known = by_key.get(&key).copied().filter(|&place| is_free(&tickets[place]));
            let place = known.unwrap_or(tickets.len());
            if known.is_none() {
                by_key.insert(key.clone(), place);
                tickets.push(Ticket { id: path.clone(), main: path.clone(), key, ..Ticket::default() });
            }
            let ticket = &mut tickets[place];
            ticket.items.push(path);
            if ticket.branch.is_none() && !is_landing && (has_edited(path) || !has_edited(&ticket.main)) {
                (ticket.main, ticket.branch) = (path.clone(), branch);
            }
        }
    }
    tickets
}

/// The tickets that the plan has read, by key.
fn backlog_of(run: &WatchedRun) -> IndexMap<String, backlog::Ticket> {
    let resources = run.stored.plan.units.values().filter_map(|unit| unit.resources.as_ref());
    let backlogs = resources.flat_map(|it| it.data.values()).filter_map(|value| Backlog::deserialize(value).ok());
    backlogs.flat_map(|backlog| backlog.tickets).map(|ticket| (ticket.key.clone(), ticket)).collect()
}

/// Fills in a ticket's title, cost and commits.
fn describe<'a>(ticket: &mut Ticket<'a>, view: &View<'a>, run: &WatchedRun) {
    let nodes: Vec<_> = ticket.items.iter().filter_map(|item| view.get(item)).collect();
    let planned = ticket.source.as_ref().map(|source| run.redactor.mask(&source.title));
    let named = nodes.iter().find_map(|node| node.name);
    ticket.title = brief(planned.as_deref().or(named).unwrap_or_default(), 200);
    let calls = nodes.iter().flat_map(|node| view.within(node)).flat_map(|node| node.calls.iter().copied());
    ticket.cost = known_cost(&Cost::of(calls));
    ticket.span = match ticket.branch {
        Some(branch) => span_of(branch, view, run),
        None => view.get(&ticket.main).and_then(Node::result).and_then(|it| it.base.clone().zip(it.commit.clone())),
    };
    ticket.span.take_if(|(base, head)| base == head);
}

/// A branch's base, and its head as git has it. Once `clean` has removed the branch, the journal still knows that.
fn span_of(name: &str, view: &View, run: &WatchedRun) -> Option<(Oid, Oid)> {
    let branch = view.state.branches.get(name)?;
    Some((branch.base.clone(), run.heads.get(name).unwrap_or(&branch.head).clone()))
}

/// The run's own change. A run with tickets has one only once something is on its branch.
fn whole_run<'a>(view: &View<'a>, run: &WatchedRun, is_alone: bool) -> Option<Ticket<'a>> {
    let branch = view.state.header.branch.as_deref();
    let span = match branch {
        Some(branch) => span_of(branch, view, run),
        None => {
            let first = view.state.steps.values().filter(|step| step.is_writer()).find_map(|it| it.start.base.clone());
            first.zip(run.checkout.clone().or_else(|| view.stop?.snapshot.clone()))
        }
    };
    let span = span.filter(|(base, head)| base != head);
    let title = if is_alone { "The change" } else { "The whole change" };
    (is_alone || span.is_some()).then(|| Ticket { title: title.to_owned(), branch, span, ..Ticket::default() })
}

/// Where a ticket stands if nothing of it runs, has failed or waits for a person.
fn outcome<'a>(ticket: &Ticket<'a>, view: &View<'a>) -> (String, Status, String) {
    let say = |state: &str, tone, remark: &str| (state.to_owned(), tone, remark.to_owned());
    let is_running = view.status == RunStatus::Running;
    if let Some(skip) = ticket.items.iter().find_map(|item| view.state.skip(item)) {
        return say("Skipped", Status::Skipped, &skip.describe());
    }
    let recorded_head = ticket.branch.and_then(|name| view.state.branches.get(name)).map(|branch| &branch.head);
    if !is_running && ticket.span.as_ref().zip(recorded_head).is_some_and(|((_, head), recorded)| head != recorded) {
        return say("Not verified", Status::Warning, "Its branch has commits that no check has seen.");
    }
    let failed = ticket.items.iter().filter_map(|item| view.get(item)).find(|item| item.failed());
    match (failed, &ticket.work) {
        (Some(item), _) => return say("Failed", Status::Failed, item.summary),
        _ if ticket.is_whole_run() && is_running => return say("Running", Status::Running, ""),
        (None, Some(work)) => {
            return match work.verdict {
                Verdict::Verified if work.landed && !ticket.is_whole_run() => say("Landed", Status::Ok, work.summary),
                Verdict::Verified => say("Verified", Status::Ok, work.summary),
                Verdict::NeedsSignOff => say("To sign off", Status::Waiting, work.summary),
                Verdict::Rejected => say("Rejected", Status::Failed, "Its sign-off was rejected."),
                Verdict::Unverified => say("Not verified", Status::Warning, work.summary),
            };
        }
        (None, None) => {}
    }
    if ticket.is_whole_run() {
        let (state, tone) = match (&ticket.span, view.is_verified()) {
            (None, _) => ("No change", Status::Skipped),
            (Some(_), true) => ("Verified", Status::Ok),
            (Some(_), false) => ("Not verified", Status::Warning),
        };
        return say(state, tone, &view.evidence_line());
    }
    let Some(item) = view.get(&ticket.main) else { return say("Not started", Status::Skipped, "") };
    match item.status {
        Status::Running => say("Queued", Status::Skipped, ""),
        Status::Ok | Status::Warning if ticket.span.is_some() || ticket.branch.is_some() => {
            say("Passed", item.status, item.summary)
        }
        // It has only been through a list that changes nothing, and a later one may still take it up.
        Status::Ok | Status::Warning => {
            let tone = if ticket.source.is_some() { Status::Skipped } else { item.status };
            say("No change", tone, &format!("It has been through {}.", item.path.id()))
        }
        Status::Waiting | Status::Indeterminate => say("Waiting", Status::Waiting, item.summary),
        Status::Cancelled => say("Stopped", Status::Cancelled, item.summary),
        Status::Failed | Status::Error => say("Failed", Status::Failed, item.summary),
        Status::Skipped | Status::Withheld => say("Not run", Status::Skipped, item.summary),
    }
}
