//! One ticket to review: its evidence, then its diff with the changes to the tests and their settings first.

use serde::Serialize;

use super::parts::{self, Heading, Job, Need, StepRow};
use crate::app::{self, WatchedRun};
use crate::engine::Role;
use crate::ids::{Status, StepPath};
use crate::journal::{Criterion, Finding, Proof};
use crate::report::View;
use crate::web::diff::{self, FileDiff, Line};
use crate::web::reply::{Refusal, Reply};
use crate::web::site::Site;
use crate::web::tickets::{Ticket, Tickets};
use crate::web::version;

/// A file with more rows or bytes than this is folded, and so is every file once the page has this many rows.
const MOST_ROWS_OF_FILE: usize = 500;
const MOST_BYTES_OF_FILE: usize = 64 << 10;
const MOST_ROWS_OF_PAGE: usize = 2000;
/// How many rows of a folded file are fetched at a time.
const ROWS_AT_A_TIME: usize = 2500;

#[derive(Serialize)]
struct Page<'s, 'a> {
    run: Heading<'a>,
    tickets: &'s [Ticket<'a>],
    ticket: &'s Ticket<'a>,
    previous: Option<&'s StepPath>,
    next: Option<&'s StepPath>,
    /// The ticket as it was written.
    text: String,
    evidence: Evidence,
    needs: Vec<Need<'a>>,
    jobs: Vec<Job>,
    /// What people have asked for so far.
    requests: Vec<String>,
    steps: Vec<StepRow>,
    /// The version of the diff.
    version: String,
    /// Left out if the page has this version already.
    diff: Option<Diff<'s>>,
    can_revise: bool,
    /// The version for skipping the ticket, if it can be skipped.
    skip: Option<String>,
}

#[derive(Default, Serialize)]
struct Evidence {
    headline: String,
    criteria: Vec<Criterion>,
    /// Findings that were signed off. Those that are open come with their form.
    signed: Vec<String>,
    warnings: Vec<String>,
    /// Each with a label: what the worker says, and which tests it touched.
    facts: Vec<(&'static str, Vec<String>)>,
}

#[derive(Default, Serialize)]
struct Diff<'s> {
    /// Why it cannot be shown.
    error: Option<String>,
    files: Vec<File<'s>>,
}

#[derive(Serialize)]
struct File<'s> {
    /// Its place in the patch.
    number: usize,
    group: Group,
    diff: FileDiff<'s>,
    /// Not set while it is folded.
    lines: Option<Vec<Line>>,
}

/// In the order in which they are shown. What decides how work is checked comes before the work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Group {
    Settings,
    Tests,
    Source,
    Other,
}

/// One file of one version of a ticket's diff.
pub struct FileAddress {
    pub ticket: StepPath,
    pub version: String,
    pub file: usize,
}

pub fn page(site: &Site, run: &WatchedRun, id: Option<&StepPath>, shown_diff: Option<&str>) -> Result<Reply, Refusal> {
    let facts = run.stored.view();
    let view = View::new(&facts);
    let tickets = Tickets::of(&view, run);
    let ticket = match id {
        Some(id) => tickets.find(id)?,
        None => first_to_review(&tickets.all).ok_or_else(|| Refusal::not_found("The run has nothing to review."))?,
    };
    let place = tickets.all.iter().position(|other| other.id == ticket.id).unwrap_or(0);
    let own = (!ticket.is_whole_run()).then_some(&ticket.id);
    let is_own = |path: &StepPath| tickets.of_step(&view, path).map(|ticket| &ticket.id) == own;

    let version = version::change(ticket);
    let patch = (shown_diff != Some(version.as_str())).then(|| patch_of(site, run, ticket));
    let steps = view.steps().into_iter().filter(|node| StepRow::is_worth_showing(node) && !node.is_checkpoint());
    let requests = view.state.interventions.iter().filter(|request| is_own(&request.path));
    let is_skipped = ticket.items.iter().any(|item| view.state.skip(item).is_some());
    let page = Page {
        run: Heading::of(&view, run),
        tickets: &tickets.all,
        ticket,
        previous: place.checked_sub(1).map(|place| &tickets.all[place].id),
        next: tickets.all.get(place + 1).map(|ticket| &ticket.id),
        text: ticket.source.as_ref().map(|source| run.redactor.mask(&source.body).into_owned()).unwrap_or_default(),
        evidence: evidence(ticket, run),
        needs: parts::needs(&view, run, &tickets).into_iter().filter(|it| it.subject.ticket.as_ref() == own).collect(),
        jobs: parts::jobs(&view, run, &tickets).into_iter().filter(|it| it.subject.ticket.as_ref() == own).collect(),
        requests: requests.map(|request| request.describe()).collect(),
        steps: steps.filter(|node| is_own(node.path)).map(|node| StepRow::of(&view, node)).collect(),
        diff: patch.as_ref().map(|patch| match patch {
            Ok(patch) => Diff { error: None, files: files(patch, ticket) },
            Err(why) => Diff { error: Some(why.clone()), ..Diff::default() },
        }),
        version,
        can_revise: view.state.change_paths().contains(&ticket.main),
        skip: (!ticket.is_whole_run() && !is_skipped).then(|| version::progress(ticket)),
    };
    Ok(Reply::html(site.render("review.html", Some(&facts.folder.id), &page)?))
}

/// The first ticket with a change that needs a person, or else the first with a change.
fn first_to_review<'s, 'a>(tickets: &'s [Ticket<'a>]) -> Option<&'s Ticket<'a>> {
    tickets.iter().min_by_key(|ticket| (ticket.span.is_none(), ticket.tone != Status::Waiting))
}

fn evidence(ticket: &Ticket, run: &WatchedRun) -> Evidence {
    let Some(work) = &ticket.work else {
        let criteria = ticket.source.iter().flat_map(|source| &source.criteria);
        let unshown = |text: &String| Criterion { text: run.redactor.mask(text).into_owned(), shown_by: Vec::new() };
        return Evidence { criteria: criteria.map(unshown).collect(), ..Evidence::default() };
    };
    let proof = work.proof.map(|proof| match proof {
        Proof::Shown { tests } if tests.is_empty() => vec!["The check as a whole".to_owned()],
        Proof::Shown { tests } => tests.clone(),
        Proof::NotShown => vec!["No test is known to".to_owned()],
        Proof::NotNeeded => Vec::new(),
    });
    let facts = [
        ("The worker says", Vec::from_iter((!work.summary.is_empty()).then(|| work.summary.to_owned()))),
        ("Fails without the change", proof.unwrap_or_default()),
        ("Tests added", work.tests.added.clone()),
        ("Tests edited", work.tests.edited.clone()),
        ("Tests deleted", work.tests.deleted.clone()),
    ];
    let findings = Finding::sentences(work.findings.iter().copied(), usize::MAX);
    let is_settled = work.verdict != crate::report::Verdict::NeedsSignOff;
    let risks = work.risks.iter().map(|risk| format!("Risk: {risk}"));
    Evidence {
        headline: work.headline(),
        criteria: work.criteria.clone(),
        signed: if is_settled { findings } else { Vec::new() },
        warnings: work.warnings.iter().cloned().chain(risks).collect(),
        facts: facts.into_iter().filter(|(_, texts)| !texts.is_empty()).collect(),
    }
}

/// A ticket's masked patch, or why it cannot be shown.
fn patch_of(site: &Site, run: &WatchedRun, ticket: &Ticket) -> Result<String, String> {
    match &ticket.span {
        Some((base, head)) => site.project.masked_patch(&run.stored.plan, base, head),
        None => Ok(String::new()),
    }
}

fn files<'s>(patch: &'s str, ticket: &Ticket) -> Vec<File<'s>> {
    let file =
        |(number, diff): (usize, FileDiff<'s>)| File { number, group: group_of_file(&diff, ticket), diff, lines: None };
    let mut files: Vec<_> = diff::files(patch).into_iter().enumerate().map(file).collect();
    files.sort_by_key(|file| file.group);
    let mut room = MOST_ROWS_OF_PAGE;
    for file in &mut files {
        if file.diff.rows <= MOST_ROWS_OF_FILE.min(room) && file.diff.text.len() <= MOST_BYTES_OF_FILE {
            room -= file.diff.rows;
            file.lines = Some(file.diff.lines(0, file.diff.rows));
        }
    }
    files
}

/// A file's path tells most. The audit also knows the pipeline's `test_paths` and the scripts that the check runs.
/// A test that was renamed into something else has been switched off, so it is still shown with the tests.
fn group_of_file(diff: &FileDiff, ticket: &Ticket) -> Group {
    group(diff.path, ticket).min(group(diff.renamed_from.unwrap_or(diff.path), ticket))
}

fn group(path: &str, ticket: &Ticket) -> Group {
    let work = ticket.work.iter();
    let mut tests =
        work.clone().flat_map(|work| [&work.tests.added, &work.tests.edited, &work.tests.deleted]).flatten();
    let mut findings = work.flat_map(|work| &work.findings);
    let is_about_harness = |finding: &&Finding| {
        use crate::journal::FindingKind::{CheckCannotFail, OldHarnessFails};
        matches!(finding.kind, CheckCannotFail | OldHarnessFails) && finding.about == path
    };
    match Role::of(path) {
        Role::Test => Group::Tests,
        role if role.governs_checks() || findings.any(is_about_harness) => Group::Settings,
        _ if tests.any(|test| test.split("::").next() == Some(path)) => Group::Tests,
        Role::Source => Group::Source,
        _ => Group::Other,
    }
}

#[derive(Serialize)]
struct Lines<'s> {
    ticket: &'s StepPath,
    version: &'s str,
    file: usize,
    lines: Vec<Line>,
    /// The first row that is not among them, and how many come after.
    next: usize,
    left: usize,
}

/// Some rows of a folded file, as a part of a page.
pub fn lines(site: &Site, run: &WatchedRun, address: &FileAddress, from: usize) -> Result<Reply, Refusal> {
    let FileAddress { ticket, version, file } = address;
    let patch = addressed_patch(site, run, address)?;
    let diff = addressed_file(&patch, address)?;
    let next = from.saturating_add(ROWS_AT_A_TIME);
    let lines = diff.lines(from, ROWS_AT_A_TIME);
    let page = Lines { ticket, version, file: *file, lines, next, left: diff.rows.saturating_sub(next) };
    Ok(Reply::html(site.render("lines.html", Some(&run.stored.folder.id), &page)?))
}

/// One file's whole patch, as plain text.
pub fn patch(site: &Site, run: &WatchedRun, address: &FileAddress) -> Result<Reply, Refusal> {
    Ok(Reply::text(addressed_file(&addressed_patch(site, run, address)?, address)?.text.to_owned()))
}

/// No commit comes from the request, so nothing but the run's own work can be asked for.
fn addressed_patch(site: &Site, run: &WatchedRun, address: &FileAddress) -> Result<String, Refusal> {
    let facts = run.stored.view();
    let tickets = Tickets::of(&View::new(&facts), run);
    let ticket = tickets.find(&address.ticket)?;
    if version::change(ticket) != address.version {
        return Err(Refusal::outdated("The diff"));
    }
    Ok(patch_of(site, run, ticket).map_err(app::Error::broken)?)
}

fn addressed_file<'s>(patch: &'s str, address: &FileAddress) -> Result<FileDiff<'s>, Refusal> {
    diff::files(patch).into_iter().nth(address.file).ok_or_else(|| Refusal::not_found("The diff has no such file."))
}
