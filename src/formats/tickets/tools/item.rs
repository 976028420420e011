//! A ticket whose tool names its blockers by id, and how such tickets become a backlog.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::Tool;
use crate::formats::tickets::folder::split;
use crate::formats::tickets::hold::{Linked, put_in_order};
use crate::formats::tickets::words::fold;
use crate::formats::tickets::{Backlog, Standing, State, Status, Ticket};
use crate::formats::{Reading, pattern};
use crate::problem::Problems;
use crate::{digest, order};

#[derive(Debug)]
pub struct Item {
    pub id: String,
    pub path: String,
    pub title: String,
    pub status: Status,
    pub criteria: Vec<String>,
    pub body: String,
    /// What it asks for, without its status and ticks.
    pub substance: String,
    pub blockers: Vec<String>,
    /// A parent waits for its children, and they wait for its blockers.
    pub parent: Option<String>,
    /// A reason to hold it that only its reader knows.
    pub flaw: Option<String>,
}

/// What a reader found.
#[derive(Debug, Default)]
pub struct Listing {
    pub id: String,
    pub title: String,
    pub spec_file: Option<String>,
    pub spec: String,
    pub items: Vec<Item>,
    /// The ids of finished tickets that were put away. They count as blockers that are met.
    pub put_away: Vec<String>,
    pub warnings: Problems,
}

impl Item {
    pub fn new(id: impl Into<String>, path: &str, title: &str, status: Status) -> Self {
        let (id, path, title) = (id.into(), path.to_owned(), title.split_whitespace().collect::<Vec<_>>().join(" "));
        let (criteria, body, substance, blockers) = Default::default();
        Self { id, path, title, status, criteria, body, substance, blockers, parent: None, flaw: None }
    }

    /// What stands for an entry that cannot be read, so that it is named and whatever waits for it is held.
    pub fn unreadable(id: impl Into<String>, path: &str, why: String) -> Self {
        let status = Status { word: String::new(), standing: Standing::Unknown };
        Self { flaw: Some(why), ..Self::new(id, path, "(cannot be read)", status) }
    }

    /// Sets the body and the substance to the title and those of the sections that have text.
    pub fn with_sections(mut self, sections: &[(&str, &str)]) -> Self {
        self.body = format!("# {}\n", self.title);
        for (heading, text) in sections.iter().filter(|(_, text)| !text.trim().is_empty()) {
            self.body += &format!("\n## {heading}\n\n{}\n", text.trim().replace("\r\n", "\n"));
        }
        self.substance = self.body.clone();
        self
    }

    pub fn version(&self) -> String {
        let words: Vec<_> = self.substance.split_whitespace().collect();
        digest::of_value(&(&self.id, &self.title, &self.criteria, words))[..16].to_owned()
    }

    fn is_done(&self) -> bool {
        self.status.standing.state() == State::Done
    }

    fn own_reason(&self) -> Option<String> {
        let word = &self.status.word;
        Some(match self.status.standing {
            Standing::Built | Standing::Dropped => return None,
            _ if self.flaw.is_some() => return self.flaw.clone(),
            Standing::Unknown if word.is_empty() => "it has no status".to_owned(),
            Standing::Unknown => format!("its status `{word}` is unknown"),
            Standing::NeedsPerson => format!("its status `{word}` says that it is not free to start"),
            Standing::Open if self.criteria.is_empty() => "it has no acceptance criteria to test".to_owned(),
            Standing::Open => return None,
        })
    }
}

impl Listing {
    pub fn into_reading(self, tool: Tool) -> Reading {
        let tickets = put_in_order(self.link());
        let Self { id, title, spec_file, spec, warnings, .. } = self;
        Backlog { id, title, local: true, decisions: false, tool: Some(tool), spec_file, spec, tickets }
            .into_reading(warnings)
    }

    fn link(&self) -> Vec<Linked> {
        let graph = Graph::of(&self.items);
        let put_away: HashSet<_> = self.put_away.iter().map(|id| comparable(id)).collect();
        let linked = |(index, item): (usize, &Item)| {
            let (mut blockers, mut outside, mut trouble) = (IndexSet::new(), IndexSet::new(), None);
            for id in graph.with_ancestors(index).into_iter().flat_map(|holder| &self.items[holder].blockers) {
                match graph.named(id) {
                    // A child that names its parent, or inherits a blocker that is its sibling, does not wait for itself.
                    [blocker] if !item.blockers.contains(id) && graph.is_related(*blocker, index) => {}
                    [blocker] => blockers.extend(graph.stand_ins(*blocker, index)),
                    [] if put_away.contains(&comparable(id)) => _ = outside.insert(id.clone()),
                    _ => _ = trouble.get_or_insert(format!("its blocker `{id:.80}` does not name exactly one ticket")),
                }
            }
            let waits_for_parent =
                |child: &usize| self.items[*child].blockers.iter().any(|id| graph.named(id) == [index]);
            blockers.extend(graph.children[index].iter().filter(|child| !waits_for_parent(child)));
            let sharing = graph.named(&item.id);
            let key = match sharing.iter().position(|other| *other == index) {
                Some(place) if place > 0 => format!("{}-{}", item.id, place + 1),
                _ => item.id.clone(),
            };
            let in_same_file = sharing.iter().any(|&other| other != index && self.items[other].path == item.path);
            let trouble = trouble.or(in_same_file.then(|| "another ticket has the same id".to_owned()));
            let ticket = Ticket {
                id: item.id.clone(),
                key,
                file: split(&item.path).1.to_owned(),
                path: item.path.clone(),
                title: item.title.clone(),
                state: item.status.standing.state(),
                status: item.status.word.clone(),
                blocked_by: blockers.iter().map(|&blocker| self.items[blocker].id.clone()).chain(outside).collect(),
                needs: Vec::new(),
                criteria: item.criteria.clone(),
                held: item.own_reason().or(trouble.filter(|_| !item.is_done())),
                ready: false,
                built: item.status.standing == Standing::Built,
                depth: 0,
                version: item.version(),
                body: item.body.clone(),
            };
            Linked { ticket, blockers: blockers.into_iter().collect() }
        };
        self.items.iter().enumerate().map(linked).collect()
    }
}

/// The items by their ids, and their families.
struct Graph<'a> {
    items: &'a [Item],
    by_id: HashMap<String, Vec<usize>>,
    parents: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    fn of(items: &'a [Item]) -> Self {
        let mut by_id = HashMap::<_, Vec<_>>::new();
        items.iter().enumerate().for_each(|(index, item)| by_id.entry(comparable(&item.id)).or_default().push(index));
        let mut graph = Self { items, by_id, parents: Vec::new(), children: vec![Vec::new(); items.len()] };
        for (index, item) in items.iter().enumerate() {
            let parent = item.parent.as_ref().and_then(|id| graph.named(id).first().copied());
            graph.parents.push(parent.filter(|parent| *parent != index));
            graph.parents[index].iter().for_each(|&parent| graph.children[parent].push(index));
        }
        graph
    }

    fn named(&self, id: &str) -> &[usize] {
        self.by_id.get(&comparable(id)).map_or(&[], Vec::as_slice)
    }

    /// The item and its unfinished ancestors, the nearest first.
    fn with_ancestors(&self, index: usize) -> IndexSet<usize> {
        let mut line = IndexSet::from([index]);
        let mut next = self.parents[index];
        while let Some(parent) = next.filter(|&parent| !self.items[parent].is_done() && line.insert(parent)) {
            next = self.parents[parent];
        }
        line
    }

    /// Whether `other` lies in the family of one of the ancestors of `index`.
    fn is_related(&self, other: usize, index: usize) -> bool {
        !self.with_ancestors(other).is_disjoint(&self.with_ancestors(index))
    }

    /// What `waiting` waits for in place of `blocker`. A parent that is never built itself is done with its children.
    fn stand_ins(&self, blocker: usize, waiting: usize) -> Vec<usize> {
        let is_container = |index: usize| {
            let item = &self.items[index];
            item.status.standing == Standing::Open && item.own_reason().is_some() && !self.children[index].is_empty()
        };
        if is_container(blocker) && self.with_ancestors(waiting).contains(&blocker) {
            return Vec::new();
        }
        let (mut reached, mut next) = (IndexSet::from([blocker]), 0);
        while let Some(&index) = reached.get_index(next) {
            reached.extend(self.children[index].iter().filter(|_| is_container(index)));
            next += 1;
        }
        reached.into_iter().filter(|&index| !is_container(index)).collect()
    }
}

/// The items in their order, except that each comes after its blockers and a parent after its children.
pub fn blockers_first(items: Vec<Item>) -> Vec<Item> {
    let graph = Graph::of(&items);
    let before = |(index, item): (usize, &Item)| {
        let blockers = item.blockers.iter().flat_map(|id| graph.named(id));
        blockers.chain(&graph.children[index]).copied().collect()
    };
    let needs: Vec<Vec<usize>> = items.iter().enumerate().map(before).collect();
    let places: IndexSet<_> = order::sorted(&needs).into_iter().chain(0..items.len()).collect();
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    places.into_iter().filter_map(|place| items[place].take()).collect()
}

/// Makes each item wait for the one before it, and for the nearest unfinished one if that lies further back.
pub fn chain(items: &mut [Item]) {
    let (mut previous, mut unfinished) = (None, None);
    for item in items {
        item.blockers
            .splice(0..0, unfinished.iter().filter(|_| !item.is_done()).chain(&previous).cloned().collect::<Vec<_>>());
        previous = Some(item.id.clone());
        if !item.is_done() {
            unfinished = previous.clone();
        }
    }
}

/// What the spellings of one id share: `TASK-07.01` is `task-7.1`. Digits inside a hash keep their zeros.
pub fn comparable(id: &str) -> String {
    let id = fold(id).trim().to_lowercase();
    let Some(found) = pattern!(r"^((?:.*-)?)([\d.]+)$").captures(&id) else { return id };
    format!("{}{}", &found[1], pattern!(r"\b0+(\d)").replace_all(&found[2], "$1"))
}

/// The criteria in a field of prose: its list items, or else the whole of it.
pub fn criteria_in(prose: &str) -> Vec<String> {
    let marker = pattern!(r"^\s*(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s*)?");
    let mut criteria: Vec<String> = Vec::new();
    for line in prose.lines().filter(|line| !line.trim().is_empty()) {
        match (marker.find(line), criteria.last_mut()) {
            (None, Some(above)) => above.extend([" ", line.trim()]),
            (marker, _) => criteria.push(line[marker.map_or(0, |marker| marker.end())..].trim().to_owned()),
        }
    }
    let is_placeholder = pattern!(r"(?i)^[\W_]*(?:tb[acd]|todo|n/a|none)?[\W_]*$");
    criteria.retain(|criterion| !is_placeholder.is_match(criterion) && !criterion.ends_with(':'));
    criteria
}
