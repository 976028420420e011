//! The project's runs, with those that need a person first.

use std::collections::HashMap;

use serde::Serialize;

use crate::app::StoredRun;
use crate::ids::{RunStatus, Status};
use crate::report::View;
use crate::report::text::{brief, count, duration, moment, tone};
use crate::store::RunFolder;
use crate::web::reply::{Refusal, Reply};
use crate::web::site::{RunRow, Site, lock};
use crate::web::tickets::known_cost;

#[derive(Serialize)]
struct Page {
    /// Each heading with its runs, newest first.
    groups: [(&'static str, Vec<RunRow>); 3],
}

pub fn page(site: &Site) -> Result<Reply, Refusal> {
    let mut known = lock(&site.rows);
    let mut rows = Vec::new();
    for folder in site.project.store().runs().into_iter().rev() {
        let version = (folder.journal().metadata().map_or(0, |journal| journal.len()), folder.is_live());
        let unchanged = known.remove(&folder.id).filter(|row| row.version == version && !version.1);
        rows.push(unchanged.unwrap_or_else(|| RunRow { version, ..row(site, folder) }));
    }
    *known = rows.iter().map(|row| (row.id.clone(), row.clone())).collect::<HashMap<_, _>>();
    drop(known);

    let (waiting, others): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| !row.needs.is_empty());
    let (running, finished) = others.into_iter().partition(|row| row.tone == Status::Running);
    let page = Page { groups: [("Needs you", waiting), ("Running", running), ("Finished", finished)] };
    Ok(Reply::html(site.render("runs.html", None, &page)?))
}

fn row(site: &Site, folder: RunFolder) -> RunRow {
    let id = folder.id.clone();
    // A live run is read often, and the watcher reads only what is new.
    let stored = match folder.is_live() {
        true => site.look(id.as_str()).map(|run| run.stored),
        false => StoredRun::read(folder).map(Into::into).map_err(Refusal::from),
    };
    let stored = match stored {
        Ok(stored) => stored,
        Err(refusal) => {
            let (status, outcome) = ("damaged".to_owned(), brief(&refusal.message, 300));
            return RunRow { id, status, tone: Status::Error, outcome, ..RunRow::default() };
        }
    };
    let facts = stored.view();
    let view = View::new(&facts);
    RunRow {
        id,
        pipeline: view.state.header.name.clone(),
        status: view.status.to_string(),
        tone: tone(view.status),
        needs: needs(&view),
        outcome: brief(&view.reason().map_or_else(|| view.evidence_line(), str::to_owned), 200),
        started: moment(view.state.opened),
        time: duration(view.elapsed()),
        cost: known_cost(&view.cost()),
        ..RunRow::default()
    }
}

/// What a run needs from a person, in a few words. One that was cancelled needs nothing more.
fn needs(view: &View) -> String {
    if view.status == RunStatus::Cancelled {
        return String::new();
    }
    let gates = view.gates();
    let open = gates.iter().filter(|gate| gate.decision.is_none());
    let (hard, soft): (Vec<_>, Vec<_>) = open.partition(|gate| gate.is_hard());
    let counts = [(hard.len(), "question"), (soft.len(), "sign-off"), (view.failures().len(), "failure")];
    let mut parts: Vec<_> = counts.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun)).collect();
    if view.status == RunStatus::Interrupted || view.status == RunStatus::Waiting && hard.is_empty() {
        parts.push("a resume".to_owned());
    }
    parts.join(", ")
}
