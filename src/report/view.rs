//! A run as every report sees it: its steps as a tree, each with the status and cost to show. Built in linear time.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::Run;
use super::cost::Cost;
use super::text::between;
use crate::ids::{RunStatus, Status, StepKind, StepPath};
use crate::journal::{Evidence, Receipt, RunState, StepResult, StepState, Stop};

pub struct View<'a> {
    pub run: &'a Run<'a>,
    pub state: &'a RunState,
    pub status: RunStatus,
    pub stop: Option<&'a Stop>,
    /// In the order of [`RunState::steps`].
    nodes: Vec<Node<'a>>,
    roots: Vec<usize>,
}

pub struct Node<'a> {
    pub index: usize,
    pub path: &'a StepPath,
    pub step: &'a StepState,
    /// Never `running` unless a process is at work on the run.
    pub status: Status,
    pub name: Option<&'a str>,
    pub summary: &'a str,
    /// Whether it still counts: no later round or revert has replaced it.
    pub stands: bool,
    pub depth: usize,
    /// Its own agent calls, those whose results no longer hold included.
    pub calls: Vec<&'a Receipt>,
    /// Of its own calls and of all inside it.
    pub cost: Cost,
    parent: Option<usize>,
    children: Vec<usize>,
}

impl<'a> View<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        let state = run.state;
        let (status, stop) = (state.status(run.live), state.stop.as_ref());
        let nodes = state.steps.iter().enumerate().map(|(index, (path, step))| {
            let above: Vec<_> = path.ancestors().filter_map(|above| state.steps.get_index_of(&above)).collect();
            let dead = step.status == Status::Running && status != RunStatus::Running;
            Node {
                index,
                path,
                step,
                name: step.start.name.as_deref(),
                status: if dead { Status::Cancelled } else { step.status },
                summary: if dead { "interrupted" } else { &step.summary },
                stands: state.stands(path),
                depth: above.len(),
                calls: Vec::new(),
                cost: Cost::default(),
                parent: above.first().copied(),
                children: Vec::new(),
            }
        });
        let mut view = Self { run, state, status, stop, nodes: nodes.collect(), roots: Vec::new() };
        view.link();
        view
    }

    fn link(&mut self) {
        for index in 0..self.nodes.len() {
            match self.nodes[index].parent {
                Some(parent) => self.nodes[parent].children.push(index),
                None => self.roots.push(index),
            }
            if self.nodes[index].step.status.is_parked() && self.status == RunStatus::Waiting {
                self.climb(index, |node| {
                    if node.step.status == Status::Running {
                        (node.status, node.summary) = (Status::Waiting, "");
                    }
                });
            }
        }
        // An item that was interrupted, in a list that has been taken up again, has only yet to get its turn.
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            let is_list_running = self.parent(node).is_some_and(|list| list.status == Status::Running);
            if is_list_running && node.kind() == StepKind::Item && node.status == Status::Cancelled {
                (self.nodes[index].status, self.nodes[index].summary) = (Status::Waiting, "it waits for its turn");
            }
        }
        // An item that an `integrate` lands is known by its key alone, and goes by the name that it was built under.
        let mut names = HashMap::new();
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            let is_landed = self.parent(node).is_some_and(|parent| parent.kind() == StepKind::Integrate);
            match (node.kind(), node.path.index()) {
                (StepKind::Item, key) if is_landed => self.nodes[index].name = names.get(&key).copied().flatten(),
                (StepKind::Item, key) => _ = names.insert(key, node.name),
                _ => {}
            }
        }
        // Items begin in whatever order they become ready.
        for node in self.nodes.iter_mut().filter(|node| !node.step.listed.is_empty()) {
            let listed: IndexSet<_> =
                node.step.listed.iter().filter_map(|item| self.state.steps.get_index_of(item)).collect();
            node.children.sort_by_key(|child| listed.get_index_of(child).unwrap_or(usize::MAX));
        }
        for call in &self.state.calls {
            if let Some(index) = self.state.steps.get_index_of(&call.step) {
                self.nodes[index].calls.push(call);
                self.climb(index, |node| node.cost.add(call.usage));
            }
        }
    }

    /// Visits a step and every step around it.
    fn climb(&mut self, from: usize, mut visit: impl FnMut(&mut Node<'a>)) {
        let mut next = Some(from);
        while let Some(index) = next {
            visit(&mut self.nodes[index]);
            next = self.nodes[index].parent;
        }
    }

    pub fn id(&self) -> &'a str {
        self.state.header.run.as_str()
    }

    /// Why the run stopped, where that says more than its status and its gates.
    pub fn reason(&self) -> Option<&'a str> {
        let reason = self.stop.filter(|stop| stop.status != RunStatus::Waiting)?.reason.as_deref();
        reason.filter(|reason| *reason != self.status.to_string())
    }

    pub fn get(&self, path: &StepPath) -> Option<&Node<'a>> {
        self.state.steps.get_index_of(path).map(|index| &self.nodes[index])
    }

    pub fn parent(&self, node: &Node<'a>) -> Option<&Node<'a>> {
        node.parent.map(|index| &self.nodes[index])
    }

    /// A step and those around it, innermost first.
    pub fn around<'s>(&'s self, node: &'s Node<'a>) -> impl Iterator<Item = &'s Node<'a>> {
        std::iter::successors(Some(node), |inner| self.parent(inner))
    }

    pub fn children<'s>(&'s self, node: &'s Node<'a>) -> impl Iterator<Item = &'s Node<'a>> {
        node.children.iter().map(|&index| &self.nodes[index])
    }

    /// The top-level steps, without those of `checkpoint`.
    pub fn phases(&self) -> impl Iterator<Item = &Node<'a>> {
        self.roots.iter().map(|&index| &self.nodes[index]).filter(|node| !node.is_checkpoint())
    }

    /// Every step, each followed by those inside it, so that items which ran side by side are not interleaved.
    pub fn steps(&self) -> Vec<&Node<'a>> {
        self.walk(&self.roots)
    }

    /// A step and all inside it.
    pub fn within(&self, node: &Node<'a>) -> Vec<&Node<'a>> {
        self.walk(&[node.index])
    }

    fn walk(&self, tops: &[usize]) -> Vec<&Node<'a>> {
        let (mut open, mut found) = (tops.iter().rev().copied().collect::<Vec<_>>(), Vec::new());
        while let Some(index) = open.pop() {
            found.push(&self.nodes[index]);
            open.extend(self.nodes[index].children.iter().rev());
        }
        found
    }

    /// The checks that stand, in the order in which they ended.
    pub fn checks(&self) -> Vec<(&Node<'a>, &'a Evidence)> {
        let checks = self.state.evidence().into_iter().filter_map(|(path, _, found)| Some((self.get(path)?, found)));
        checks.filter(|(node, _)| !self.is_probe(node)).collect()
    }

    /// Whether it is a check by which an `integrate` looked for the item that breaks the whole. What it found is told
    /// as that item's failure.
    pub fn is_probe(&self, node: &Node<'a>) -> bool {
        node.is_control() && self.parent(node).is_some_and(|parent| parent.kind() == StepKind::Integrate)
    }

    pub fn cost(&self) -> Cost {
        Cost::of(&self.state.calls)
    }

    /// The last moment that the report covers.
    pub fn now(&self) -> Timestamp {
        if self.status == RunStatus::Running { Timestamp::now() } else { self.state.updated }
    }

    /// Running time, without the time spent parked.
    pub fn elapsed(&self) -> Duration {
        match self.status {
            RunStatus::Running => self.state.elapsed + between(self.state.elapsed_until, self.now()),
            _ => self.state.elapsed,
        }
    }

    /// How long a step took, or has taken so far.
    pub fn took(&self, node: &Node<'a>) -> Option<Duration> {
        let end = node.step.ended.or((node.status == Status::Running).then(|| self.now()))?;
        Some(between(node.step.began?, end))
    }
}

impl<'a> Node<'a> {
    pub fn kind(&self) -> StepKind {
        self.step.start.kind
    }

    pub fn result(&self) -> Option<&'a StepResult> {
        self.step.result.as_deref()
    }

    pub fn failed(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Error)
    }

    /// Whether it is a check on other content than the work's, or one that should fail.
    pub fn is_control(&self) -> bool {
        self.result().and_then(|result| result.evidence.as_ref()).is_some_and(|evidence| evidence.historical)
    }

    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    pub fn is_checkpoint(&self) -> bool {
        self.path.is_checkpoint()
    }
}
