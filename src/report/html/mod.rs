//! The report as one HTML file that works offline.
//!
//! The page has no script, and its policy lets it load nothing, so even a mistake in escaping could not run or leak
//! anything. Every value is escaped by the template engine.

mod graph;
mod steps;
mod timeline;

use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

pub use self::graph::{Chip, Graph};
pub use self::steps::{Details, read_end};
use self::steps::{Pane, Reader, Step};
use self::timeline::Timeline;
use super::Run;
use super::cost::{self, dollars};
use super::facts::{Changes, Item, Remarks, findings};
use super::needs::{Failure, Gate, stop_labels};
use super::text::{brief, count, duration, last_lines, moment, printable, tone};
use super::view::View;
use crate::ids::{Oid, RunStatus, Status, StepPath};
use crate::journal::Header;
use crate::sanitize::markdown::is_web_address;

/// Gives the masked patch between two commits, or why it cannot be shown.
pub type Patches<'a> = &'a dyn Fn(&Oid, &Oid) -> Result<String, String>;

#[derive(Serialize)]
struct Page<'a> {
    header: &'a Header,
    status: RunStatus,
    tone: Status,
    reason: Option<&'a str>,
    started: String,
    tiles: [(&'static str, String); 4],
    urls: Vec<&'a str>,
    hosts: Vec<String>,
    resume: Option<String>,
    labels: [&'static str; 5],
    reached: String,
    gates: Vec<Anchored<Gate<'a>>>,
    failures: Vec<Anchored<Failure<'a>>>,
    phases: Vec<Chip>,
    graphs: Vec<Graph<'a>>,
    timeline: Timeline,
    costs: Vec<CostRow>,
    batches: Vec<Batch<'a>>,
    /// Each with its name, its verdict and its facts.
    work: Vec<(String, String, Vec<super::work::Line>)>,
    checks: Vec<Anchored<Check<'a>>>,
    changes: Changes<'a>,
    diff: Option<Pane>,
    remarks: Vec<Remarks<'a>>,
    outputs: Vec<(&'a str, String)>,
    steps: Vec<Step<'a>>,
}

/// Something with the number of the step that it links to.
#[derive(Serialize)]
struct Anchored<T> {
    anchor: Option<usize>,
    #[serde(flatten)]
    inner: T,
}

#[derive(Serialize)]
struct CostRow {
    step: StepPath,
    model: String,
    calls: usize,
    tokens: String,
    cost: String,
    /// In percent of the dearest row.
    share: u32,
}

#[derive(Serialize)]
struct Batch<'a> {
    path: &'a StepPath,
    tally: String,

    /// Each with its evidence and its cost in words.
    items: Vec<(Anchored<Item<'a>>, String, String)>,
}

#[derive(Serialize)]
struct Check<'a> {
    path: &'a StepPath,
    status: Status,
    is_control: bool,
    command: &'a str,
    commit: &'a str,
    findings: String,
}

pub const STYLE: &str = include_str!("style.css");

/// A template engine that escapes every value, with the styles and the parts that pages share.
pub fn engine() -> Result<Environment<'static>, minijinja::Error> {
    let mut engine = Environment::new();
    engine.set_auto_escape_callback(|_| AutoEscape::Html);
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.add_filter("printable", |text: &str| printable(text));
    engine.add_filter("brief", |text: &str, width: usize| brief(text, width));
    engine.add_filter("tail", |text: &str| last_lines(text, 12).join("\n"));
    engine.add_test("web_address", |url: &str| is_web_address(url));
    engine.add_template("style.css", STYLE)?;
    engine.add_template("parts.html", include_str!("parts.html"))?;
    Ok(engine)
}

pub fn html(run: &Run, patches: Patches) -> Result<String, minijinja::Error> {
    let mut engine = engine()?;
    engine.add_template("page.html", include_str!("page.html"))?;
    engine.get_template("page.html")?.render(crate::template::value(&page(&View::new(run), patches)))
}

fn page<'a>(view: &View<'a>, patches: Patches) -> Page<'a> {
    let (changes, critical, language) = (view.changes(), timeline::critical_path(view), view.run.plan.language);
    let mut reader = Reader::new(view, patches);
    let mut checks = view.checks();
    checks.sort_by_key(|(node, evidence)| node.status.passed() && !evidence.flaky);
    let checks = checks.into_iter().map(|(node, evidence)| {
        let (command, commit) = (&evidence.command, evidence.commit.short());
        let findings = findings(node, evidence);
        anchored(
            view,
            node.path,
            Check { path: node.path, status: node.status, is_control: node.is_control(), command, commit, findings },
        )
    });

    Page {
        header: &view.state.header,
        status: view.status,
        tone: tone(view.status),
        reason: view.reason(),
        started: moment(view.state.opened),
        tiles: [
            ("Evidence", view.evidence_line()),
            ("Changes", view.change_line(&changes)),
            ("Cost", spent(view)),
            ("Time", duration(view.elapsed())),
        ],
        urls: view.urls(),
        hosts: view.hosts().iter().map(|(host, steps)| format!("{host} ({})", count(*steps, "step"))).collect(),
        resume: view.was_cut_short().then(|| view.resume()),
        labels: stop_labels(language),
        reached: view.reached(language),
        gates: view.gates().into_iter().map(|gate| anchored(view, gate.path, gate)).collect(),
        failures: view.failures().into_iter().map(|failure| anchored(view, failure.path, failure)).collect(),
        phases: view.phases().map(|phase| Chip::of(phase, &Default::default())).collect(),
        graphs: graph::all(view, &critical),
        timeline: timeline::of(view, &critical),
        costs: costs(view),
        batches: batches(view),
        work: view.work().iter().map(|work| (work.name(), work.headline(), work.lines())).collect(),
        checks: checks.collect(),
        changes,
        diff: view.span().and_then(|(base, head)| reader.diff("Diff of the whole run", base, head)),
        remarks: view.remarks(),
        outputs: view.outputs(),
        steps: view.steps().into_iter().filter(|node| node.depth == 0).map(|node| reader.step(node)).collect(),
    }
}

fn anchored<T>(view: &View, path: &StepPath, inner: T) -> Anchored<T> {
    Anchored { anchor: view.get(path).map(|node| node.index), inner }
}

fn spent(view: &View) -> String {
    let cap = view.state.header.caps.usd.map(|usd| format!(" of {}", dollars(usd))).unwrap_or_default();
    match view.cost() {
        cost if cost.calls == 0 => "no agent was called".to_owned(),
        cost => format!("{cost}{cap}, for {}", count(cost.calls, "call")),
    }
}

fn costs(view: &View) -> Vec<CostRow> {
    let shares = cost::shares(&view.state.calls);
    let dearest = shares.iter().filter_map(|share| share.cost.usage.usd).fold(f64::MIN_POSITIVE, f64::max);
    let rows = shares.into_iter().map(|share| CostRow {
        step: share.step,
        model: format!("{} {}", share.agent, share.model),
        calls: share.cost.calls,
        tokens: share.cost.tokens(),
        cost: share.cost.to_string(),
        share: share.cost.usage.usd.map_or(0, |usd| (100.0 * usd / dearest) as u32),
    });
    rows.collect()
}

fn batches<'a>(view: &View<'a>) -> Vec<Batch<'a>> {
    let row = |item: Item<'a>| {
        let (evidence, cost) = (item.evidence(), item.cost.to_string());
        (anchored(view, item.path, item), evidence, cost)
    };
    let batches = view.batches().into_iter().filter(|batch| batch.is_eventful()).map(|batch| Batch {
        path: batch.path,
        tally: batch.tally(),

        items: batch.items.into_iter().map(row).collect(),
    });
    batches.collect()
}
