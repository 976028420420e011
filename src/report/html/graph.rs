//! Dependency graphs: the steps of a `parallel` or the items of a `for_each`, laid out from left to right.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::ids::{Status, StepKind};
use crate::order;
use crate::report::text::brief;
use crate::report::view::{Node, View};

const WIDTH: usize = 180;
const HEIGHT: usize = 28;
const COLUMN: usize = WIDTH + 40;
const ROW: usize = HEIGHT + 10;

#[derive(Serialize)]
pub struct Graph<'a> {
    path: &'a str,
    width: usize,
    height: usize,
    boxes: Vec<Box>,
    arrows: Vec<Arrow>,
    /// Those that need nothing and that nothing needs. They would only make the drawing longer.
    loose: Vec<Chip>,
}

/// A step's name and status, and where its details are.
#[derive(Serialize)]
pub struct Chip {
    pub href: String,
    pub label: String,
    pub title: String,
    pub status: Status,
    pub critical: bool,
}

#[derive(Serialize)]
struct Box {
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    chip: Chip,
}

#[derive(Serialize)]
struct Arrow {
    curve: String,
    critical: bool,
}

impl Chip {
    pub fn of(node: &Node, critical: &HashSet<usize>) -> Self {
        let name = node.name;
        let label = match node.path.index() {
            Some(key) => format!("{key} {}", name.unwrap_or_default()),
            None => node.path.id().to_owned(),
        };
        Self {
            href: format!("#s{}", node.index),
            label: brief(&label, 20),
            title: brief(&format!("{} {}: {} {}", node.path, name.unwrap_or_default(), node.status, node.summary), 300),
            status: node.status,
            critical: critical.contains(&node.index),
        }
    }
}

/// A graph for each step that runs things side by side, unless they are items with no order and nothing to tell.
pub fn all<'a>(view: &View<'a>, critical: &HashSet<usize>) -> Vec<Graph<'a>> {
    let eventful: HashSet<_> = view.batches().iter().filter(|batch| batch.is_eventful()).map(|b| b.path).collect();
    let drawn = |node: &&Node<'a>| match node.kind() {
        StepKind::Parallel => !view.is_in_item(node),
        StepKind::ForEach => {
            eventful.contains(node.path) || view.children(node).any(|item| !item.step.start.needs.is_empty())
        }
        _ => false,
    };
    view.steps()
        .into_iter()
        .filter(|node| node.stands)
        .filter(drawn)
        .map(|node| lay_out(view, node, critical))
        .collect()
}

fn lay_out<'a>(view: &View<'a>, parent: &Node<'a>, critical: &HashSet<usize>) -> Graph<'a> {
    let nodes: Vec<_> = view.children(parent).collect();
    let places: HashMap<_, _> = nodes.iter().enumerate().map(|(place, node)| (node.path, place)).collect();
    let needs: Vec<Vec<_>> = nodes
        .iter()
        .map(|node| node.step.start.needs.iter().filter_map(|need| places.get(need).copied()).collect())
        .collect();
    Graph::lay_out(parent.path.as_str(), &needs, |place| Chip::of(nodes[place], critical))
}

impl<'a> Graph<'a> {
    /// `needs` has, for each place, those that it waits for.
    pub fn lay_out(path: &'a str, needs: &[Vec<usize>], chip: impl Fn(usize) -> Chip) -> Self {
        let dependants = order::dependants(needs);
        let is_loose = |place: &usize| needs[*place].is_empty() && dependants[*place].is_empty();

        // Each goes one column right of its latest prerequisite.
        let (mut column_of, mut columns) = (vec![0; needs.len()], Vec::<Vec<usize>>::new());
        for place in order::sorted(needs).into_iter().filter(|place| !is_loose(place)) {
            column_of[place] = needs[place].iter().map(|&need| column_of[need] + 1).max().unwrap_or(0);
            columns.resize(columns.len().max(column_of[place] + 1), Vec::new());
            columns[column_of[place]].push(place);
        }
        // And as level with its prerequisites as there is room for, which keeps most arrows short.
        let mut row_of = vec![0; needs.len()];
        for column in &columns {
            let level =
                |place: usize| needs[place].iter().map(|&need| row_of[need]).sum::<usize>() / needs[place].len().max(1);
            let mut wishes: Vec<_> = column.iter().map(|&place| (level(place), place)).collect();
            wishes.sort_unstable();
            let mut free = 0;
            for (wish, place) in wishes {
                row_of[place] = wish.max(free);
                free = row_of[place] + 1;
            }
        }

        let corner = |place: usize| (2 + column_of[place] * COLUMN, 2 + row_of[place] * ROW);
        let arrow = |from: usize, to: usize| {
            let ((x1, y1), (x2, y2)) = (corner(from), corner(to));
            let (x1, y1, y2, bend) = (x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2, (COLUMN - WIDTH) / 2);
            Arrow {
                curve: format!("M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}", x1 + bend, x2.saturating_sub(bend)),
                critical: chip(from).critical && chip(to).critical,
            }
        };
        let placed = || columns.iter().flatten().copied();
        let boxes = placed().map(|place| {
            let (x, y) = corner(place);
            Box { x, y, width: WIDTH, height: HEIGHT, chip: chip(place) }
        });
        Graph {
            path,
            width: placed().map(|place| corner(place).0 + WIDTH + 2).max().unwrap_or(0),
            height: placed().map(|place| corner(place).1 + HEIGHT + 2).max().unwrap_or(0),
            boxes: boxes.collect(),
            arrows: placed()
                .flat_map(|to| needs[to].iter().map(move |&from| (from, to)))
                .map(|(from, to)| arrow(from, to))
                .collect(),
            loose: (0..needs.len()).filter(is_loose).map(chip).collect(),
        }
    }
}
