//! A run at the terminal: its outcome, and for `status` its steps too.

use console::style;

use super::Run;
use super::needs::{Gate, stop_labels};
use super::text::{brief, colour, columns, count, duration, last_lines, moment, printable, tone, wrap};
use super::view::{Node, View};
use crate::ids::{RunStatus, Status, StepKind};

/// Up to this many steps, `status` shows them all.
const FEW_STEPS: usize = 40;
/// The most failures or items to show. The report has them all.
const FEW_ROWS: usize = 20;

/// What `launch` and `resume` print at the end.
pub fn outcome(run: &Run) -> String {
    conclusion(&View::new(run))
}

/// The steps as a tree, and then the outcome. Unless `all` is set, a large run's finished parts are folded.
pub fn status(run: &Run, all: bool) -> String {
    let view = View::new(run);
    let steps = view.steps();
    let all = all || steps.len() <= FEW_STEPS;
    let open = |node: &Node| node.stands && !matches!(node.status, Status::Ok | Status::Skipped);
    let unfolded = |node: &Node| view.around(node).skip(1).all(open);
    let is_routine = |node: &Node| !open(node) && (node.is_checkpoint() || node.kind() == StepKind::Item);
    let shown = steps.iter().filter(|node| all || unfolded(node) && !is_routine(node));
    let rows: Vec<_> = shown.map(|node| row(&view, node)).collect();
    let folded = match steps.len() - rows.len() {
        0 => String::new(),
        hidden => format!("{}\n", style(format!("{} folded; --all shows them", count(hidden, "step"))).dim()),
    };
    let tree = fit(&columns(&rows));
    format!("{tree}{folded}\n{}", conclusion(&view))
}

/// The terminal's columns. A pipe has no end, unless `COLUMNS` gives it one.
fn width() -> usize {
    let of_terminal = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    of_terminal.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok()).unwrap_or(usize::MAX).max(20)
}

/// Cuts each line that the terminal would break.
fn fit(lines: &str) -> String {
    let width = width();
    lines.lines().map(|line| format!("{}\n", console::truncate_str(line, width, "…"))).collect()
}

/// Prose after a label, broken between words. Commands and paths never go through here, since people copy them.
fn paragraph(label: &str, text: &str) -> String {
    wrap(label, &brief(text, 600), width()).join("\n") + "\n"
}

fn row<'a>(view: &View<'a>, node: &Node<'a>) -> [String; 5] {
    let above = view.parent(node).map_or("", |parent| parent.path.as_str());
    let name = node.path.as_str().strip_prefix(above).unwrap_or_default().trim_start_matches('/');
    [
        colour(node.status).apply_to(node.status).to_string(),
        format!("{}{}", "  ".repeat(node.depth), brief(name, 60)),
        view.took(node).map(|time| format!("{:>7}", duration(time))).unwrap_or_default(),
        if node.cost.calls > 0 { node.cost.to_string() } else { String::new() },
        brief(node.summary, 100),
    ]
}

fn conclusion(view: &View) -> String {
    let status = colour(tone(view.status)).apply_to(view.status);
    let verb = match view.status {
        RunStatus::Running | RunStatus::Waiting | RunStatus::Partial => "is ",
        RunStatus::Interrupted | RunStatus::Cancelled => "was ",
        RunStatus::Succeeded | RunStatus::Failed => "",
    };
    let title = format!("Run {} {verb}{status} after {}\n", style(view.id()).bold(), duration(view.elapsed()));
    let mut parts = vec![title + &facts(view)];
    parts.extend(items(view));
    let failures = view.failures();
    parts.extend(failures.iter().take(FEW_ROWS).map(|failure| {
        let status = colour(failure.status).apply_to(failure.status);
        let path = brief(failure.path.as_str(), 200);
        let name = failure.item.map_or(path.clone(), |title| format!("{} ({path})", brief(title, 60)));
        let mut text = format!("{name} {status}\n") + &paragraph("  ", failure.summary);
        text.extend(last_lines(failure.detail, 8).iter().map(|line| fit(&format!("  {} {line}", style("│").dim()))));
        text.extend(failure.logs.iter().map(|logs| format!("  Output:    {}\n", printable(logs))));
        text + &format!("  Try again: {}\n", printable(&failure.next))
    }));
    if failures.len() > FEW_ROWS {
        parts.push(format!("The report has {} more.\n", count(failures.len() - FEW_ROWS, "failure")));
    }
    let (hard, soft): (Vec<_>, Vec<_>) = view.gates().into_iter().partition(Gate::is_hard);
    parts.extend(soft.iter().take(FEW_ROWS).map(|gate| {
        let (name, reason) = (brief(&gate.name(), 200), paragraph("  ", gate.reason));
        format!("{} {name}\n{reason}  {}\n", style("To sign off:").bold(), printable(&gate.next))
    }));
    if soft.len() > FEW_ROWS {
        parts.push(format!("The report has {} more to sign off.\n", soft.len() - FEW_ROWS));
    }
    let suggestions: Vec<_> =
        view.suggestions().iter().map(|it| [style(it.purpose).dim().to_string(), printable(&it.command)]).collect();
    parts.extend((!suggestions.is_empty() && hard.is_empty()).then(|| columns(&suggestions)));
    let reached = view.reached(view.run.plan.language);
    parts.extend(hard.iter().map(|gate| stop(view, gate, &reached)));
    if view.was_cut_short() {
        parts.push(format!("Its work is kept. Go on with: {}\n", style(view.resume()).bold()));
    }
    parts.join("\n")
}

fn facts(view: &View) -> String {
    let (cost, changes) = (view.cost(), view.changes());
    let mut facts = Vec::new();

    facts.extend(view.reason().map(|reason| ("Why", brief(reason, 400))));
    facts.extend(view.state.header.branch.clone().map(|branch| ("Branch", branch)));
    facts.extend(view.urls().into_iter().map(|url| ("Published", brief(url, 400))));
    let tests =
        if changes.tests.is_empty() { String::new() } else { format!(", {} of them tests", changes.tests.len()) };
    facts.push(("Changes", view.change_line(&changes) + &tests));
    facts.push(("Evidence", view.evidence_line()));
    facts.extend(view.outputs().into_iter().map(|(name, text)| ("Output", brief(&format!("{name}: {text}"), 200))));
    match view.withheld()[..] {
        [] => {}
        [only] => facts.push(("Withheld", brief(&format!("{}: {}", only.path, only.summary), 200))),
        ref all => facts.push(("Withheld", format!("{}; the report says why", count(all.len(), "step")))),
    }
    match view.state.rescues.first() {
        Some((name, _)) if view.state.rescues.len() == 1 => facts.push(("Rescued", brief(name, 400))),
        Some(_) => facts.push(("Rescued", format!("edits on {}", count(view.state.rescues.len(), "ref")))),
        None => {}
    }
    if cost.calls > 0 {
        facts.push(("Cost", format!("{cost}, for {}", count(cost.calls, "agent call"))));
    }
    let waits =
        view.state.waits.iter().filter(|(_, (until, _))| view.status == RunStatus::Running && *until > view.now());
    facts.extend(
        waits.map(|(agent, (until, why))| ("Paused", brief(&format!("{agent} until {}: {why}", moment(*until)), 200))),
    );
    let running = view
        .state
        .steps
        .iter()
        .filter(|(_, step)| view.status == RunStatus::Running && step.status == crate::ids::Status::Running);
    let waiting =
        running.filter_map(|(path, step)| Some(format!("{path}, at most until {}", moment(step.start.waits_until?))));
    facts.extend(waiting.take(FEW_ROWS).map(|text| ("Waiting", brief(&text, 200))));
    facts.extend(view.diff_command().map(|command| ("Review", command)));
    facts.push(("Report", view.run.folder.report().display().to_string()));
    facts.iter().map(|(label, text)| format!("  {}{text}\n", style(format!("{label:10}")).dim())).collect()
}

fn items(view: &View) -> impl Iterator<Item = String> {
    view.batches().into_iter().filter(|batch| batch.is_eventful()).map(|batch| {
        let few = batch.items.len() <= FEW_ROWS;
        let shown = batch
            .items
            .iter()
            .filter(|item| item.status != Status::Cancelled && (few || !item.status.passed()))
            .take(FEW_ROWS)
            .map(|item| {
                let place = item.url.or(item.branch).or(item.commit.map(|commit| commit.short()));
                let about = place.filter(|_| item.status.passed()).unwrap_or(item.summary);
                [
                    format!("  {}", colour(item.status).apply_to(item.status)),
                    brief(&format!("{} {}", item.key, item.name.unwrap_or_default()), 28),
                    brief(about, 200),
                ]
            });
        let rows = fit(&columns(&shown.collect::<Vec<_>>()));
        format!("{}: {}\n{rows}", style(brief(batch.path.as_str(), 200)).bold(), batch.tally())
    })
}

/// The five parts of a stop.
fn stop(view: &View, gate: &Gate, reached: &str) -> String {
    let who = gate.verdict().map_or(gate.who.to_owned(), |verdict| format!("{} ({verdict})", gate.who));
    let reached = format!("{reached} ({})", view.run.folder.report().display());
    let parts = [gate.name(), gate.reason.to_owned(), reached, gate.next.clone(), who];
    let lines = stop_labels(view.run.plan.language).into_iter().zip(parts).map(|(label, text)| {
        // Indented, a reason's later lines cannot pass for one of the parts.
        format!("{}{}\n", style(label).yellow().bold(), printable(&text).trim().replace('\n', "\n    "))
    });
    lines.collect()
}
