//! The morning report: the outcome and what needs a person first, then what was made, proved and paid.

use super::Run;
use super::cost::{self, dollars};
use super::facts::{Batch, Changes, findings, result_of};
use super::needs::stop_labels;
use super::text::{brief, count, duration, last_lines, moment};
use super::view::View;
use crate::sanitize::markdown::{self, block, code, link, table};

/// The most entries of a list of files or remarks.
const LONGEST_LIST: usize = 100;

/// The report. It reads no file, so a step can have it as `run.report`.
pub fn markdown(run: &Run) -> String {
    let view = &View::new(run);
    let changes = view.changes();
    let mut sections = vec![
        ("Needs a person", needs(view)),
        ("Items", items(view)),
        ("Work", work(view)),
        ("What you can do", list(view.suggestions().iter().map(|it| format!("{}: {}", it.purpose, code(&it.command))))),
        ("Evidence", evidence(view)),
        ("Changes", changed(view, &changes)),
    ];
    sections.extend(view.remarks().into_iter().map(|remarks| {
        let entries = remarks.entries.iter().map(|(path, text)| match path {
            Some(path) => format!("{}: {}", code(path), prose(text)),
            None => prose(text),
        });
        (remarks.title, list(entries))
    }));
    sections.extend([("Outputs", outputs(view)), ("Cost", costs(view)), ("Time", time(view))]);
    let sections = sections.into_iter().filter(|(_, text)| !text.is_empty());
    lead(view, &changes) + &sections.map(|(title, text)| format!("\n## {title}\n\n{text}")).collect::<String>()
}

/// One remark or table cell. The run's JSON and HTML have all of a long one.
fn prose(text: &str) -> String {
    markdown::prose(&brief(text, 600))
}

fn list(entries: impl ExactSizeIterator<Item = String>) -> String {
    let more = entries.len().checked_sub(LONGEST_LIST).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    entries.take(LONGEST_LIST).chain(more).map(|entry| format!("- {entry}\n")).collect()
}

fn lead(view: &View, changes: &Changes) -> String {
    let header = &view.state.header;
    let mut facts = vec![format!("Run: {}", code(view.id()))];
    facts.extend(view.reason().map(|reason| format!("Why: {}", prose(reason))));
    if let Some((branch, (_, head))) = header.branch.as_ref().zip(view.span()) {
        facts.push(format!("Branch: {} at {}", code(branch), code(head.short())));
    }
    facts.extend(view.urls().into_iter().map(|url| format!("Published: {}", link(url))));
    facts.push(format!("Evidence: {}", view.evidence_line()));
    facts.push(format!("Changes: {}", view.change_line(changes)));
    format!("# {}: {}\n\n{}", prose(&header.name), view.status, list(facts.into_iter()))
}

fn needs(view: &View) -> String {
    let language = view.run.plan.language;
    let [what, why, reached, next, who] = stop_labels(language);
    let progress = prose(&view.reached(language));
    let reason = |text: &str| if text.trim().contains('\n') { format!("\n{}", block(text)) } else { prose(text) };
    let (hard, soft): (Vec<_>, Vec<_>) = view.gates().into_iter().partition(|gate| gate.is_hard());
    let mut entries = Vec::new();
    if view.was_cut_short() {
        entries.push(format!(
            "The run was {}, and its work is kept. Go on with {}.\n",
            view.status,
            code(view.resume())
        ));
    }
    entries.extend(hard.iter().map(|gate| {
        let decided = gate.verdict().map(|verdict| format!(" ({})", prose(&verdict))).unwrap_or_default();
        let parts = [
            format!("{why}{}", reason(gate.reason).trim_end()),
            format!("{reached}{progress}"),
            format!("{next}{}", code(&gate.next)),
            format!("{who}{}{decided}", prose(gate.who)),
        ];
        format!("### {what}{}\n\n{}", prose(&gate.name()), list(parts.into_iter()))
    }));
    entries.extend(view.failures().iter().map(|failure| {
        let output = last_lines(failure.detail, 12).join("\n");
        let output = if output.is_empty() { output } else { format!("\n{}", block(&output)) };
        let mut parts = vec![format!("{why}{}{}", prose(failure.summary), output.trim_end())];
        parts.extend(failure.logs.iter().map(|logs| format!("Output: {}", code(logs))));
        parts.push(format!("{next}{}", code(&failure.next)));
        let heading = match failure.item {
            Some(title) => format!("{} ({})", prose(title), code(failure.path)),
            None => code(failure.path),
        };
        format!("### {heading}: {}\n\n{}", failure.status, list(parts.into_iter()))
    }));
    entries.extend(soft.iter().map(|gate| {
        let parts = [
            format!("{why}{}", reason(gate.reason).trim_end()),
            format!("{next}{}", code(&gate.next)),
            format!("{who}{}", prose(gate.who)),
        ];
        format!("### To sign off: {}\n\n{}", prose(&gate.name()), list(parts.into_iter()))
    }));
    entries.join("\n")
}

fn items(view: &View) -> String {
    let mut batches = view.batches();
    // Beside the lists that did the work, one whose items merely passed was preparation.
    if batches.iter().any(Batch::is_eventful) {
        batches.retain(Batch::is_eventful);
    }
    let batches = batches.into_iter().map(|batch| {
        let title = format!("{}: {}.\n", code(batch.path), batch.tally());
        if !batch.is_eventful() {
            return title;
        }
        let checked = batch.items.iter().any(|item| item.checks_passed + item.checks_failed > 0);
        let rows = batch.items.iter().map(|item| {
            let place = item.branch.map(code).into_iter().chain(item.url.map(link)).collect::<Vec<_>>().join(" ");
            let unchanged = item.status.passed() && item.branch.is_some();
            [
                prose(&format!("{} {}", item.key, item.name.unwrap_or_default())),
                item.status.to_string(),
                place,
                item.commit.map_or(if unchanged { "no change" } else { "" }.to_owned(), |commit| code(commit.short())),
                if checked { item.evidence() } else { String::new() },
                if item.cost.calls > 0 { prose(&item.cost.to_string()) } else { String::new() },
                prose(item.summary),
            ]
        });
        let head = ["Item", "State", "Branch or pull request", "Commit", "Evidence", "Cost", "Summary"];
        format!("{title}\n{}", table(head, &rows.collect::<Vec<_>>()))
    });
    batches.collect::<Vec<_>>().join("\n")
}

fn work(view: &View) -> String {
    let sections = view.work().into_iter().map(|work| format!("### {}\n\n{}", prose(&work.name()), work.markdown()));
    sections.collect::<Vec<_>>().join("\n")
}

fn evidence(view: &View) -> String {
    let mut checks = view.checks();
    if checks.is_empty() {
        return "Unverified: no check ran, so nothing but the steps' own word says that the result works.\n".to_owned();
    }
    let all = checks.len();
    if all > LONGEST_LIST {
        checks.retain(|(node, evidence)| {
            !node.status.passed() && !evidence.historical || evidence.flaky || !view.is_in_item(node)
        });
        checks.sort_by_key(|(node, evidence)| node.status.passed() && !evidence.flaky);
        checks.truncate(LONGEST_LIST);
    }
    let rows = checks.iter().map(|(node, evidence)| {
        let artifacts = node.result().into_iter().flat_map(|result| &result.artifacts);
        let artifacts = artifacts.map(|file| code(file.strip_prefix(&view.run.folder.path).unwrap_or(file).display()));
        [
            code(node.path),
            result_of(node),
            code(&evidence.command),
            code(evidence.commit.short()),
            prose(&findings(node, evidence)),
            artifacts.collect::<Vec<_>>().join(" "),
        ]
    });
    let head = ["Check", "Result", "Command", "Ran on", "Findings", "Kept in the run's folder"];
    let mut table = if checks.is_empty() { String::new() } else { table(head, &rows.collect::<Vec<_>>()) };
    let head = view.span().map(|(_, head)| head).filter(|_| view.is_verified());
    let on_branch = || checks.iter().filter(|(_, it)| !it.historical && it.branch == view.state.header.branch);
    if let Some(head) = head.filter(|&head| on_branch().any(|(_, evidence)| evidence.commit != *head)) {
        table += &format!(
            "\nThe branch is now at {}, with the same content in all that its checks cover.\n",
            code(head.short())
        );
    }
    match all - checks.len() {
        0 => table,
        more => format!("{table}\n{} more: see {}.\n", count(more, "check"), code("runner report --html")),
    }
}

fn changed(view: &View, changes: &Changes) -> String {
    let files = if changes.files.is_empty() { &changes.item_files } else { &changes.files };
    let mut parts = vec![list(files.difference(&changes.tests).map(code).collect::<Vec<_>>().into_iter())];
    if !changes.tests.is_empty() {
        let tests = list(changes.tests.iter().map(code));
        parts.push(format!("Tests were added or edited, so read them before you trust the checks:\n\n{tests}"));
    }
    parts.extend(view.diff_command().map(|command| format!("See it all with {}.\n", code(command))));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn outputs(view: &View) -> String {
    list(view.outputs().into_iter().map(|(name, text)| format!("{}: {}", code(name), prose(&text))))
}

fn costs(view: &View) -> String {
    let total = view.cost();
    if total.calls == 0 {
        return "No agent was called.\n".to_owned();
    }
    let row =
        |step, model, cost: cost::Cost| [step, model, cost.calls.to_string(), cost.tokens(), prose(&cost.to_string())];
    let shares = cost::shares(&view.state.calls).into_iter();
    let rows =
        shares.map(|share| row(code(share.step), prose(&format!("{} {}", share.agent, share.model)), share.cost));
    let rows: Vec<_> = rows.chain([row("Total".to_owned(), String::new(), total)]).collect();
    let mut text = table(["Step", "Model", "Calls", "Tokens", "Cost"], &rows);
    if total.unpriced_calls > 0 {
        text += &format!("\n{} reported no price.\n", count(total.unpriced_calls, "call"));
    }
    if let Some(usd) = view.state.header.caps.usd {
        text += &format!("\nThe budget is {}.\n", prose(&dollars(usd)));
    }
    text
}

fn time(view: &View) -> String {
    let mut facts = vec![format!("Started {}, and ran for {}", moment(view.state.opened), duration(view.elapsed()))];
    facts.extend(view.hosts().iter().map(|(host, steps)| format!("Host {}: {}", code(host), count(*steps, "step"))));
    let phases = view.phases().filter_map(|phase| {
        Some(format!("{}: {} after {}", code(phase.path), phase.status, duration(view.took(phase)?)))
    });
    facts.extend(phases);
    list(facts.into_iter())
}
