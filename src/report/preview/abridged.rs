//! The phases of a pipeline too long to read step by step: who works in each, what runs, and where a person is needed.
//!
//! It shows no expression. What is decided at run time is left out, or stands as `…`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use super::{CASES, Page, ROWS, listed};
use crate::ids::StepKind;
use crate::plan::{Case, Fate, Node};
use crate::report::text::printable;

/// The most lines that the phases may take in full.
pub const MOST_LINES: usize = 80;
/// The same for a bundled workflow, whose steps its page in the manual describes.
pub const MOST_BUNDLED_LINES: usize = 30;

const MARGIN: &str = "    ";
const BULLET: &str = "    · ";

/// `text` with `…` for each part of a template that only the run can fill in.
pub fn without_templates(text: &str) -> Cow<'_, str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{%.*%\}").expect("it is valid"));
    TAG.replace_all(text, "…")
}

impl Page {
    pub(super) fn abridged(&mut self, phases: &[Node]) {
        let (phases, skipped): (Vec<_>, Vec<_>) = phases.iter().partition(|phase| running(phase).next().is_some());
        let width = phases.iter().map(|phase| phase.id.len()).max().unwrap_or(0).min(16);
        let mut commands = HashSet::new();
        for phase in phases {
            self.wrapped(&format!("  {:<width$}  ", phase.id), &title(phase));
            self.items(MARGIN, &phase.items);
            let steps = with_all_inside(phase);
            let cases: Vec<_> = steps.iter().flat_map(|node| running(node).map(move |case| (*node, case))).collect();
            let of_kind =
                |kinds: &'static [StepKind]| cases.iter().copied().filter(|(node, _)| kinds.contains(&node.kind));
            self.abridged_workers(of_kind(&[StepKind::Worker]));
            self.abridged_commands(of_kind(&[StepKind::Run, StepKind::Check]), &mut commands);
            let effects = cases.iter().flat_map(|(_, case)| &case.conflict_rules);
            effects.collect::<IndexSet<_>>().iter().for_each(|rule| self.wrapped(BULLET, &without_templates(rule)));
            let gates = of_kind(&[StepKind::Gate]).filter(|(_, case)| case.parks).map(|(node, _)| &node.id);
            let gates = listed(gates.collect::<IndexSet<_>>().into_iter(), ROWS);
            if !gates.is_empty() {
                self.wrapped(BULLET, &format!("may wait for a person at {gates}"));
            }
            let outside = cases.iter().filter_map(|(node, case)| write_to_outside(node, case));
            outside.collect::<IndexSet<_>>().iter().take(CASES).for_each(|line| self.wrapped(BULLET, line));
        }
        if !skipped.is_empty() {
            self.wrapped("  Skipped: ", &listed(skipped.iter().map(|phase| &phase.id), ROWS));
        }
    }

    /// One line for each model, with the workers that get it.
    fn abridged_workers<'a>(&mut self, cases: impl Iterator<Item = (&'a Node, &'a Case)>) {
        let mut by_model = IndexMap::<_, IndexSet<_>>::new();
        for (node, case) in cases {
            let (worker, model) = case.headline.split_once(": ").unwrap_or((&node.id, "worker decided at run time"));
            let reason = case.tier.as_ref().and_then(|tier| tier.split_once(": ")).map(|(_, reason)| reason);
            let reason = reason.filter(|reason| !reason.starts_with("set by the "));
            let model = reason.map_or(model.to_owned(), |reason| format!("{model} ({reason})"));
            by_model.entry(model).or_default().insert(worker);
        }
        for (model, workers) in by_model.iter().take(CASES) {
            self.wrapped(BULLET, &format!("{}: {model}", listed(workers.iter(), ROWS)));
        }
    }

    /// Each command once on the whole page. `shown` has those of earlier phases.
    fn abridged_commands<'a>(
        &mut self,
        cases: impl Iterator<Item = (&'a Node, &'a Case)>,
        shown: &mut HashSet<&'a str>,
    ) {
        let (scripts, inline): (Vec<_>, Vec<_>) =
            cases.filter(|(_, case)| shown.insert(&case.headline)).partition(|(_, case)| case.script.is_some());
        for (_, case) in inline.iter().take(ROWS) {
            let command = without_templates(case.headline.trim_end());
            if command.contains('\n') {
                self.line(&format!("{BULLET}runs"));
                printable(&command).lines().for_each(|line| self.line(&format!("{MARGIN}  | {line}")));
            } else {
                self.line(&format!("{BULLET}runs {command}"));
            }
        }
        if inline.len() > ROWS {
            self.line(&format!("{BULLET}and {} more commands; --json lists them", inline.len() - ROWS));
        }
        let names = scripts.iter().filter_map(|(_, case)| case.script.as_ref()?.rsplit('/').next());
        let names = listed(names.collect::<IndexSet<_>>().into_iter(), ROWS);
        if !names.is_empty() {
            self.wrapped(BULLET, &format!("runs the script{} {names}", if scripts.len() > 1 { "s" } else { "" }));
        }
    }
}

fn running(node: &Node) -> impl Iterator<Item = &Case> {
    node.cases.keys().filter(|case| !matches!(case.fate, Fate::Skipped(_)))
}

/// What a phase is for, and how often it is done.
fn title(phase: &Node) -> String {
    let Some(case) = running(phase).next() else { return String::new() };
    let says_more = matches!(phase.kind, StepKind::ForEach | StepKind::Loop | StepKind::Read | StepKind::Write);
    let headline = match phase.kind {
        StepKind::Read | StepKind::Write => format!("{}s {}", phase.kind, case.headline),
        _ => case.headline.replace("items decided at run time, ", ""),
    };
    let parts: Vec<_> = case.title.iter().map(String::as_str).chain(says_more.then_some(headline.as_str())).collect();
    let condition = if matches!(case.fate, Fate::RunsIf(_)) { " (if needed)" } else { "" };
    format!("{}{condition}", without_templates(&parts.join(": "))).trim().to_owned()
}

/// The line for a step that publishes, or that lacks a grant.
fn write_to_outside(node: &Node, case: &Case) -> Option<String> {
    let publishes = node.kind == StepKind::Publish;
    let what = without_templates(if publishes { &case.headline } else { &node.id });
    match &case.fate {
        Fate::Withheld { grants, waits: true } => {
            Some(format!("{what}: the run waits for --allow {}", grants.join(",")))
        }
        Fate::Withheld { grants, .. } => Some(format!("{what}: withheld, it needs --allow {}", grants.join(","))),
        _ => publishes.then(|| what.into_owned()),
    }
}

/// A step and all that is inside it, in the order in which it was written.
fn with_all_inside(node: &Node) -> Vec<&Node> {
    [node].into_iter().chain(node.steps.iter().chain(&node.exhausted).flat_map(with_all_inside)).collect()
}
