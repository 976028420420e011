//! A plan as a Mermaid flowchart.

use std::collections::{HashMap, HashSet};

use super::text::brief;
use crate::ids::StepKind;
use crate::plan::{Fate, Item, Node, Planned};

/// The most items that are drawn. Mermaid refuses a chart of over 500 edges.
const MOST_ITEMS: usize = 60;

pub fn mermaid(planned: &Planned) -> String {
    let mut chart = Chart { lines: vec!["flowchart TD".to_owned()], shapes: 0 };
    chart.sequence(&planned.outline.phases, 1);
    if !planned.outline.checkpoint.is_empty() {
        chart.group("after each phase", 1, |chart| drop(chart.sequence(&planned.outline.checkpoint, 2)));
    }
    chart.add(1, "classDef idle stroke-dasharray: 4 4,opacity:0.6");
    chart.add(1, "classDef parks stroke:#d97706,stroke-width:3px");
    chart.add(1, format!("%% fingerprint {}", planned.plan.fingerprint));
    chart.lines.join("\n") + "\n"
}

struct Chart {
    lines: Vec<String>,
    /// Shapes are numbered, because a step's id may be a keyword such as `end`.
    shapes: usize,
}

impl Chart {
    /// Draws steps one after another, and gives their shapes.
    fn sequence(&mut self, nodes: &[Node], depth: usize) -> Vec<String> {
        let shapes: Vec<_> = nodes.iter().map(|node| self.node(node, depth)).collect();
        shapes.windows(2).for_each(|pair| self.add(depth, format!("{} --> {}", pair[0], pair[1])));
        shapes
    }

    fn node(&mut self, node: &Node, depth: usize) -> String {
        let cases = || node.cases.keys();
        let is_idle = cases().all(|case| matches!(case.fate, Fate::Skipped(_) | Fate::Withheld { .. }));
        let says = match cases().find(|case| is_idle || !matches!(case.fate, Fate::Skipped(_))) {
            Some(case) if matches!(case.fate, Fate::Skipped(_)) => "skipped".to_owned(),
            Some(case) if is_idle => format!("withheld: {}", case.headline),
            Some(case) if cases().all(|other| other.headline == case.headline) => {
                format!("{} {}", node.kind, case.headline)
            }
            _ => format!("{}, by item", node.kind),
        };
        let shape = if node.steps.is_empty() {
            let (open, close) = match node.kind {
                StepKind::Worker => ("([", "])"),
                StepKind::Gate | StepKind::Wait => ("{{", "}}"),
                StepKind::Check | StepKind::Assert => ("[[", "]]"),
                StepKind::Read | StepKind::Write | StepKind::Publish => ("[/", "/]"),
                _ => ("[", "]"),
            };
            let shape = self.name();
            self.add(depth, format!("{shape}{open}\"{}<br/>{}\"{close}", label(&node.id), label(&says)));
            shape
        } else {
            self.group(&format!("{}: {says}", node.id), depth, |chart| chart.inside(node, depth + 1))
        };
        if is_idle || cases().any(|case| case.parks) {
            self.add(depth, format!("class {shape} {}", if is_idle { "idle" } else { "parks" }));
        }
        shape
    }

    fn inside(&mut self, node: &Node, depth: usize) {
        if node.kind == StepKind::Parallel {
            let shapes: HashMap<_, _> = node.steps.iter().map(|step| (&step.id, self.node(step, depth))).collect();
            for step in &node.steps {
                let needs = step.needs.iter().filter_map(|need| shapes.get(need));
                needs.for_each(|need| self.add(depth, format!("{need} --> {}", shapes[&step.id])));
            }
            return;
        }
        let is_drawn = node.items.len() <= MOST_ITEMS && node.items.iter().any(|item| !item.needs.is_empty());
        let items = is_drawn.then(|| self.group("items", depth, |chart| chart.items(&node.items, depth + 1)));
        let shapes = self.sequence(&node.steps, depth);
        let Some((first, last)) = shapes.first().zip(shapes.last()) else { return };
        items.iter().for_each(|items| self.add(depth, format!("{items} -. each .-> {first}")));
        if node.kind == StepKind::Loop {
            self.add(depth, format!("{last} -. next round .-> {first}"));
        }
        if let Some(after) = self.sequence(&node.exhausted, depth).first() {
            self.add(depth, format!("{last} -. rounds run out .-> {after}"));
        }
    }

    fn items(&mut self, items: &[Item], depth: usize) {
        let mut shapes = HashMap::new();
        for item in items {
            let shape = self.name();
            let text = format!("{} {}", item.key, item.title.as_deref().unwrap_or_default());
            self.add(depth, format!("{shape}(\"{}\")", label(&text)));
            let mut seen = HashSet::new();
            for need in item.needs.iter().filter(|need| seen.insert(*need)).filter_map(|need| shapes.get(need)) {
                self.add(depth, format!("{need} --> {shape}"));
            }
            shapes.insert(&item.key, shape);
        }
    }

    fn group(&mut self, title: &str, depth: usize, draw: impl FnOnce(&mut Self)) -> String {
        let shape = self.name();
        self.add(depth, format!("subgraph {shape} [\"{}\"]", label(title)));
        draw(self);
        self.add(depth, "end");
        shape
    }

    fn name(&mut self) -> String {
        self.shapes += 1;
        format!("n{}", self.shapes)
    }

    fn add(&mut self, depth: usize, line: impl AsRef<str>) {
        self.lines.push(format!("{}{}", "  ".repeat(depth), line.as_ref()));
    }
}

/// Text for a quoted label. Whatever Mermaid, Markdown or HTML could act on becomes an entity code.
fn label(text: &str) -> String {
    let coded = |c: char| if "\"#&<>`%*\\$;".contains(c) { format!("#{};", u32::from(c)) } else { c.to_string() };
    brief(text, 48).chars().map(coded).collect()
}
