//! One step: its output as it comes, what it was asked and answered, and the steps inside it.

use serde::Serialize;

use super::parts::{self, Heading, Job, StepRow, Subject};
use crate::app::WatchedRun;
use crate::ids::{Oid, StepPath};
use crate::job;
use crate::report::View;
use crate::report::html::{Details, read_end};
use crate::web::reply::{Refusal, Reply};
use crate::web::site::Site;
use crate::web::tickets::Tickets;

/// The most bytes of a file that are sent. A step's log is kept well below this.
const LARGEST_FILE: usize = 64 << 20;

#[derive(Serialize)]
struct Page<'a> {
    run: Heading<'a>,
    subject: Subject,
    row: StepRow,
    summary: &'a str,
    attempts: u32,
    is_agent: bool,
    jobs: Vec<Job>,
    details: Details,
    steps: Vec<StepRow>,
}

pub fn page(site: &Site, run: &WatchedRun, path: &StepPath) -> Result<Reply, Refusal> {
    let facts = run.stored.view();
    let view = View::new(&facts);
    let node = view.get(path).ok_or_else(no_such_step)?;
    let tickets = Tickets::of(&view, run);
    let patches = |from: &Oid, to: &Oid| site.project.masked_patch(facts.plan, from, to);
    let page = Page {
        run: Heading::of(&view, run),
        subject: Subject::of(&view, &tickets, path),
        row: StepRow::of(&view, node),
        summary: node.summary,
        attempts: node.step.attempts,
        is_agent: !node.calls.is_empty(),
        jobs: parts::jobs(&view, run, &tickets).into_iter().filter(|job| job.subject.step.is_within(path)).collect(),
        details: Details::of(&view, node, &patches),
        steps: view.children(node).map(|child| StepRow::of(&view, child)).collect(),
    };
    Ok(Reply::html(site.render("step.html", Some(&facts.folder.id), &page)?))
}

/// The whole log or prompt of one attempt, as plain text. The step must be one that the journal knows.
pub fn file(run: &WatchedRun, path: &StepPath, attempt: u32, name: &str) -> Result<Reply, Refusal> {
    let folder = &run.stored.folder;
    let (path, _) = run.stored.state.steps.get_key_value(path).ok_or_else(no_such_step)?;
    let file = job::folder(&folder.path, path, attempt).join(name);
    let (text, _) =
        read_end(folder, &file, LARGEST_FILE).ok_or_else(|| Refusal::not_found("There is no such text."))?;
    Ok(Reply::text(text))
}

fn no_such_step() -> Refusal {
    Refusal::not_found("The run has not reached such a step.")
}
