//! When each step worked, and the critical path: the chain of steps that the run's end waited for.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use crate::ids::{Status, StepKind};
use crate::report::text::{between, brief, duration};
use crate::report::view::{Node, View};

/// Up to this many steps outside items, each has a row. Beyond that, each phase has one.
const FEW_ROWS: usize = 40;

#[derive(Serialize)]
pub struct Timeline {
    rows: Vec<Row>,
    /// Whether there are so many rows that they are drawn thin at first.
    dense: bool,
    /// The times at each quarter of the axis.
    ticks: Vec<String>,
    critical_time: String,
    work_time: String,
}

#[derive(Serialize)]
struct Row {
    label: String,
    anchor: usize,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    anchor: usize,
    title: String,
    status: Status,
    critical: bool,
    /// In percent of the axis.
    left: String,
    width: String,
}

/// When a step's own work began and ended, as far as the report can see. Waiting for a person is no work.
fn span(view: &View, node: &Node) -> Option<(Timestamp, Timestamp)> {
    let worked = node.step.attempts > 0 || node.kind() == StepKind::Publish && node.status.passed();
    let began = node.step.began.filter(|_| worked)?;
    Some((began, node.step.ended.unwrap_or(view.now()).max(began)))
}

/// The indexes of the steps on the critical path, with those around them.
pub fn critical_path(view: &View) -> HashSet<usize> {
    let (mut open, mut path): (Vec<_>, _) = (view.phases().collect(), HashSet::new());
    while let Some(node) = open.pop() {
        path.insert(node.index);
        match node.kind() {
            StepKind::Parallel | StepKind::ForEach => open.extend(chain(view, node)),
            _ => open.extend(view.children(node)),
        }
    }
    path
}

/// Of steps that ran side by side: the last to end, what it waited for, and so on back to the start. A step waits for
/// its prerequisites, and then perhaps for whichever step frees a slot.
fn chain<'s, 'a>(view: &'s View<'a>, parent: &'s Node<'a>) -> Vec<&'s Node<'a>> {
    const AT_ONCE: Duration = Duration::from_secs(2);
    let whole = |node| {
        let spans = view.within(node).into_iter().filter_map(|inner| span(view, inner));
        spans.reduce(|(began, ended), (from, to)| (began.min(from), ended.max(to)))
    };
    let mut ended: Vec<_> = view.children(parent).filter_map(|node| Some((whole(node)?, node))).collect();
    ended.sort_by_key(|((_, end), _)| *end);
    let (mut chain, mut next) = (Vec::new(), ended.len().checked_sub(1));
    while let Some(place) = next {
        let ((began, _), node) = ended[place];
        chain.push(node);
        let before = &ended[..ended[..place].partition_point(|((_, end), _)| *end <= began)];
        let recent = before.iter().enumerate().rev().take_while(|(_, ((_, end), _))| between(*end, began) <= AT_ONCE);
        let mut needed = recent.filter(|(_, (_, other))| node.step.start.needs.contains(other.path));
        next = needed.next().map(|(place, _)| place).or(before.len().checked_sub(1));
    }
    chain
}

pub fn of<'a>(view: &View<'a>, critical: &HashSet<usize>) -> Timeline {
    let steps = view.steps().into_iter().filter(|node| !node.is_checkpoint());
    let mut steps: Vec<_> = steps.filter_map(|node| Some((span(view, node)?, node))).collect();
    steps.sort_by_key(|(span, _)| *span);
    let few = steps.iter().filter(|(_, node)| !view.is_in_item(node)).count() <= FEW_ROWS;

    // The axis counts only time in which something worked, or one night at a gate would squeeze the rest to a line.
    let (mut total, mut reached) = (Duration::ZERO, Timestamp::MIN);
    let mut starts = Vec::new();
    for ((began, ended), _) in &steps {
        starts.push(total.saturating_sub(between(*began, reached)));
        total += between(reached.max(*began), *ended);
        reached = reached.max(*ended);
    }
    let percent = |time: Duration| format!("{:.2}", 100.0 * time.as_secs_f64() / total.as_secs_f64().max(1e-6));

    let mut rows = IndexMap::<&str, Row>::new();
    for (&((began, ended), node), start) in steps.iter().zip(starts) {
        let around: Vec<_> = view.around(node).collect();
        // Items with one key share a row, so that a ticket's sizing, building and landing line up.
        let item = around.iter().rfind(|outer| outer.kind() == StepKind::Item);
        let owner = item.or(if few { around.first() } else { around.last() }).unwrap_or(&node);
        let label = item.and_then(|item| item.path.index()).unwrap_or(owner.path.as_str());
        let name = item.and_then(|item| item.name);
        let row = rows.entry(label).or_insert_with(|| Row {
            label: brief(&format!("{label} {}", name.unwrap_or_default()), 80),
            anchor: owner.index,
            bars: Vec::new(),
        });
        row.bars.push(Bar {
            anchor: node.index,
            title: brief(&format!("{}: {}, {}", node.path, node.status, duration(between(began, ended))), 200),
            status: node.status,
            critical: critical.contains(&node.index),
            left: percent(start),
            width: percent(between(began, ended)),
        });
    }
    let time = |all: bool| {
        let counted = steps.iter().filter(|(_, node)| all || critical.contains(&node.index));
        duration(counted.map(|((began, ended), _)| between(*began, *ended)).sum())
    };
    Timeline {
        dense: rows.len() > FEW_ROWS,
        rows: rows.into_values().collect(),
        ticks: (0..=4).map(|quarter| duration(total * quarter / 4)).collect(),
        critical_time: time(false),
        work_time: time(true),
    }
}
