//! One run at a glance: what needs a person, what is at work, the tickets and the budget.

use std::collections::HashMap;

use serde::Serialize;

use super::parts::{self, Heading, Job, Need, StepRow};
use crate::app::WatchedRun;
use crate::ids::{RunStatus, Status, StepPath};
use crate::report::html::{Chip, Graph};
use crate::report::text::{between, brief, count, duration, moment};
use crate::report::{View, dollars, tokens};
use crate::web::reply::{Refusal, Reply};
use crate::web::site::Site;
use crate::web::templates::encode;
use crate::web::tickets::{Ticket, Tickets};

#[derive(Serialize)]
struct Page<'s, 'a> {
    run: Heading<'a>,
    tiles: Vec<Tile>,
    urls: Vec<&'a str>,
    /// The phases in their order. One that has not begun has no status.
    phases: Vec<(StepPath, Option<Status>)>,
    needs: Vec<Need<'a>>,
    /// The providers and `wait` steps that are being waited for.
    waits: Vec<String>,
    jobs: Vec<Job>,
    graph: Option<Graph<'static>>,
    tickets: Vec<&'s Ticket<'a>>,
    /// The steps outside any ticket.
    steps: Vec<StepRow>,
    remarks: Vec<(&'static str, Vec<String>)>,
    outputs: Vec<(&'a str, String)>,
}

#[derive(Serialize)]
struct Tile {
    label: &'static str,
    text: String,
    /// How much of a whole or of a cap it is, in percent.
    share: Option<u32>,
}

pub fn page(site: &Site, run: &WatchedRun) -> Result<Reply, Refusal> {
    let facts = run.stored.view();
    let view = View::new(&facts);
    let tickets = Tickets::of(&view, run);
    let listed: Vec<_> = tickets.all.iter().filter(|ticket| !ticket.is_whole_run()).collect();
    let phases = facts.plan.root().pipeline.phases.iter().map(|phase| StepPath::new(phase.id.as_str()));
    let mut steps = view.steps();
    steps.retain(|node| StepRow::is_worth_showing(node) && tickets.place_of(&view, node.path).is_none());
    steps.retain(|node| !node.is_checkpoint() || node.failed());
    let remarks = view.remarks().into_iter().map(|section| {
        let entries = section.entries.into_iter().map(|(path, text)| match path {
            Some(path) if !path.as_str().is_empty() => format!("{}: {text}", title_of(&view, &tickets, path)),
            _ => text,
        });
        (section.title, entries.collect())
    });
    let page = Page {
        run: Heading::of(&view, run),
        tiles: tiles(&view, run, &listed),
        urls: view.urls(),
        phases: phases.map(|path| (path.clone(), view.get(&path).map(|node| node.status))).collect(),
        needs: parts::needs(&view, run, &tickets),
        waits: waits(&view),
        jobs: parts::jobs(&view, run, &tickets),
        graph: graph(&view, &tickets, &site.query(Some(&facts.folder.id))),
        tickets: listed,
        steps: steps.into_iter().map(|node| StepRow::of(&view, node)).collect(),
        remarks: remarks.collect(),
        outputs: view.outputs(),
    };
    Ok(Reply::html(site.render("run.html", Some(&facts.folder.id), &page)?))
}

fn title_of(view: &View, tickets: &Tickets, path: &StepPath) -> String {
    let name = crate::web::tickets::step_name(view, path);
    tickets.of_step(view, path).map_or(name.clone(), |ticket| format!("{}, {name}", ticket.name()))
}

fn tiles(view: &View, run: &WatchedRun, tickets: &[&Ticket]) -> Vec<Tile> {
    let tile = |label, text: String, share| Tile { label, text, share };
    let percent = |part: f64, whole: f64| (100.0 * part / whole) as u32;
    let (caps, cost, elapsed) = (&view.state.header.caps, view.cost(), view.elapsed());
    let mut tiles = vec![tile("Evidence", view.evidence_line(), None)];
    if tickets.is_empty() {
        tiles.push(tile("Changes", view.change_line(&view.changes()), None));
    } else {
        let (passed, all) = (tickets.iter().filter(|ticket| ticket.tone == Status::Ok).count(), tickets.len());
        tiles.push(tile("Tickets", format!("{passed} of {all} passed"), Some(percent(passed as f64, all as f64))));
    }

    // The journal has a call's usage only once the call has ended.
    let usage = run.activity.values().fold(cost.usage, |sum, activity| sum + activity.usage);
    let is_unpriced = |call: &crate::journal::Receipt| call.ended.is_some() && call.usage.usd.is_none();
    let spent = match usage.usd {
        _ if cost.calls == 0 => dollars(0.0),
        Some(usd) if view.state.calls.iter().any(is_unpriced) => format!("over {}", dollars(usd)),
        Some(usd) => dollars(usd),
        None => "unknown".to_owned(),
    };
    let cap = caps.usd.map(|usd| format!(" of {}", dollars(usd))).unwrap_or_default();
    let share = caps.usd.map(|cap| percent(usage.usd.unwrap_or(0.0), cap));
    tiles.push(tile("Cost", format!("{spent}{cap}, for {}", count(cost.calls, "call")), share));
    if let Some(cap) = caps.tokens {
        let used = usage.tokens().unwrap_or(0);
        let text = format!("{} of {}", tokens(used), tokens(cap));
        tiles.push(tile("Tokens", text, Some(percent(used as f64, cap as f64))));
    }

    let cap = caps.time.map(|cap| format!(" of {}", duration(cap))).unwrap_or_default();
    let share = caps.time.map(|cap| percent(elapsed.as_secs_f64(), cap.as_secs_f64()));
    tiles.push(tile("Time", format!("{}{cap}", duration(elapsed)), share));
    tiles
}

fn waits(view: &View) -> Vec<String> {
    let now = view.now();
    let waits = view.state.waits.iter().filter(|(_, (until, _))| view.status == RunStatus::Running && *until > now);
    let sentence = |(agent, (until, why)): (&String, &(jiff::Timestamp, String))| {
        format!("{agent} is paused for {}, until {}: {why}", duration(between(now, *until)), moment(*until))
    };
    let running = view.steps().into_iter().filter(|node| node.status == Status::Running);
    let steps = running.filter_map(|node| {
        let (what, until) = (node.name.unwrap_or(node.path.id()), moment(node.step.start.waits_until?));
        Some(format!("{what}, at most until {until}"))
    });
    waits.map(sentence).chain(steps).collect()
}

/// Which ticket waits for which. The journal knows that of an item once it has begun, and the backlog before.
fn graph(view: &View, tickets: &Tickets, query: &str) -> Option<Graph<'static>> {
    let listed: Vec<_> = tickets.all.iter().take_while(|ticket| !ticket.is_whole_run()).collect();
    let by_key: HashMap<_, _> = listed.iter().enumerate().map(|(place, it)| (it.key.as_str(), place)).collect();
    let needs_of = |ticket: &&Ticket| -> Vec<usize> {
        let recorded = view.get(&ticket.main).map_or(&[][..], |item| &item.step.start.needs);
        match &ticket.source {
            Some(source) if recorded.is_empty() => {
                source.needs.iter().filter_map(|key| by_key.get(key.as_str()).copied()).collect()
            }
            _ => recorded.iter().filter_map(|need| tickets.place_of(view, need)).collect(),
        }
    };
    let needs: Vec<_> = listed.iter().map(needs_of).collect();
    let chip = |place: usize| {
        let ticket = listed[place];
        Chip {
            href: format!("/review?{query}&ticket={}", encode(ticket.id.as_str())),
            label: brief(&ticket.name(), 22),
            title: format!("{}: {}", ticket.name(), ticket.state),
            status: ticket.tone,
            critical: false,
        }
    };
    needs.iter().any(|needs| !needs.is_empty()).then(|| Graph::lay_out("", &needs, chip))
}
