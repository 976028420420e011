//! Links tickets to their blockers and decides which can run.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::names::{Elsewhere, Names, Numbering, Target, number, stem};
use super::page::{Entry, Page};
use super::status::{Standing, Status};
use super::words::essence;
use super::{State, Ticket, blockers};
use crate::formats::pattern;
use crate::{digest, order};

/// A ticket by itself, before it is held against the others.
#[derive(Debug)]
pub struct Draft {
    pub id: String,
    pub file: String,
    pub path: String,
    pub page: Page,
    pub status: Status,
    /// Whether it lies beside a map of decisions.
    pub on_map: bool,
    /// A reason to hold it that only its source knows.
    pub flaw: Option<String>,
}

impl Draft {
    /// The heading without the ticket's own number, or else the words of the file's name.
    pub(super) fn title(&self) -> String {
        let heading = self.page.heading.trim();
        let numbered = pattern!(r"(?i)^(?:(?:issue|ticket)\s*)?#?([\d.]*\d[a-z]?)(?:\s*[—–:：·、-]+\s*|\.?\s+)(\S.*)");
        match numbered.captures(heading) {
            Some(found) if number(&essence(&found[1])) == number(&essence(&self.id)) => found[2].to_owned(),
            _ if heading.is_empty() => {
                let words = stem(&self.file).replace(['-', '_'], " ");
                words.strip_prefix(&format!("{} ", self.id)).unwrap_or(&words).to_owned()
            }
            _ => heading.to_owned(),
        }
    }

    /// Whether it asks a question rather than for something to be built.
    pub fn is_decision(&self) -> bool {
        let kind = self.page.kinds.first().map_or("", String::as_str);
        matches!(kind, "research" | "prototype" | "grilling" | "decision")
            || self.page.labels.iter().any(|label| essence(label).starts_with("wayfinder"))
            || self.on_map && (kind == "task" || self.page.criteria.is_empty())
    }

    /// Why it cannot run, whatever becomes of its blockers.
    fn own_reason(&self) -> Option<String> {
        let word = &self.status.word;
        let reason = match self.status.standing {
            _ if self.is_decision() => "it is a decision ticket, not a build ticket".to_owned(),
            Standing::Built | Standing::Dropped => return None,
            _ if self.flaw.is_some() => return self.flaw.clone(),
            Standing::Unknown if word.is_empty() => "it has no status, such as `Status: ready`".to_owned(),
            Standing::Unknown => format!("its status `{word}` is unknown"),
            Standing::NeedsPerson => format!("its status `{word}` asks for a person"),
            Standing::Open if self.is_hitl() => "its type, HITL, asks for a person".to_owned(),
            Standing::Open if self.page.criteria.is_empty() => "it has no acceptance criteria to test".to_owned(),
            Standing::Open => return None,
        };
        Some(reason)
    }

    fn is_hitl(&self) -> bool {
        let mut words = self.page.kinds.iter().chain(&self.page.labels).map(|word| essence(word));
        words.any(|word| word == "hitl" || word == "humanintheloop")
    }

    fn is_done(&self) -> bool {
        self.status.standing.state() == State::Done
    }
}

/// A ticket's blockers.
#[derive(Default)]
struct Links {
    inside: IndexSet<usize>,
    outside: IndexSet<String>,
    /// The first reason that they give to hold it.
    trouble: Option<String>,
}

/// The tickets, in the order of their drafts. `elsewhere` looks up references that may lead out of the backlog.
pub fn resolve_holds(
    drafts: Vec<Draft>,
    numbering: Numbering,
    elsewhere: &mut dyn FnMut(&str) -> Elsewhere,
) -> Vec<Ticket> {
    let links = link(&drafts, &mut Names::new(&drafts, numbering, elsewhere));
    let keys = keys(&drafts);
    let linked = |((draft, links), key): ((&Draft, Links), String)| {
        let inside = links.inside.iter().map(|&blocker| drafts[blocker].id.clone());
        let ticket = Ticket {
            id: draft.id.clone(),
            key,
            file: draft.file.clone(),
            path: draft.path.clone(),
            title: draft.title(),
            state: draft.status.standing.state(),
            status: draft.status.word.clone(),
            blocked_by: inside.chain(links.outside).collect(),
            needs: Vec::new(),
            criteria: draft.page.criteria.clone(),
            held: draft.own_reason().or(links.trouble.filter(|_| !draft.is_done())),
            ready: false,
            built: draft.status.standing == Standing::Built && !draft.is_decision(),
            depth: 0,
            version: digest::of_value(&(draft.title(), &draft.page.criteria, &draft.page.substance))[..16].to_owned(),
            body: draft.page.text.clone(),
        };
        Linked { ticket, blockers: links.inside.into_iter().collect() }
    };
    put_in_order(drafts.iter().zip(links).zip(keys).map(linked).collect())
}

/// A ticket that is held only for reasons of its own so far, with the places of its blockers in the backlog.
pub(super) struct Linked {
    pub ticket: Ticket,
    pub blockers: Vec<usize>,
}

/// Fills in `needs`, `ready` and `depth`, and holds what is in a cycle or waits for a held ticket.
pub(super) fn put_in_order(linked: Vec<Linked>) -> Vec<Ticket> {
    let is_done = |index: usize| linked[index].ticket.state == State::Done;
    let unfinished = |index: usize| -> Vec<usize> {
        linked[index].blockers.iter().copied().filter(|&blocker| !is_done(index) && !is_done(blocker)).collect()
    };
    let needs: Vec<_> = (0..linked.len()).map(unfinished).collect();
    let keys: Vec<_> = linked.iter().map(|it| it.ticket.key.clone()).collect();
    let mut held: Vec<_> = linked.iter().map(|it| it.ticket.held.clone()).collect();
    for cycle in order::cycles(&needs) {
        let named: Vec<_> = cycle.iter().take(10).map(|&member| keys[member].as_str()).collect();
        let reason =
            format!("it is in a cycle of blockers: {}{}", named.join(", "), if cycle.len() > 10 { ", …" } else { "" });
        cycle.iter().for_each(|&member| _ = held[member].get_or_insert_with(|| reason.clone()));
    }
    spread(&mut held, &needs, &keys);
    let mut depths = vec![0; linked.len()];
    for index in order::sorted(&needs).into_iter().filter(|&index| held[index].is_none() && !is_done(index)) {
        depths[index] = 1 + needs[index].iter().map(|&need| depths[need]).max().unwrap_or(0);
    }
    let finish = |(index, Linked { ticket, .. }): (usize, Linked)| Ticket {
        needs: needs[index].iter().map(|&need| keys[need].clone()).collect(),
        held: held[index].take(),
        ready: depths[index] > 0,
        depth: depths[index],
        ..ticket
    };
    linked.into_iter().enumerate().map(finish).collect()
}

fn link(drafts: &[Draft], names: &mut Names) -> Vec<Links> {
    let mut links: Vec<_> = drafts.iter().map(|_| Links::default()).collect();
    for (draft, own) in drafts.iter().zip(&mut links) {
        let in_status = draft.status.word.strip_prefix("blocked-by-");
        let in_status = in_status.map(|rest| Entry { text: rest.replace("-and-", ", "), strict: true });
        let mut targets = blockers::read(&draft.page.blockers, false, names);
        targets.extend(blockers::read(&draft.page.dependencies, true, names));
        targets.extend(blockers::read(in_status.as_slice(), false, names));
        for target in targets {
            match target {
                Target::Ticket(blocker) => _ = own.inside.insert(blocker),
                Target::Outside { id, done } => {
                    if !done {
                        own.trouble.get_or_insert(format!("it waits for {id}, which is open and not in this backlog"));
                    }
                    own.outside.insert(id);
                }
                Target::Unresolved(text) => {
                    own.trouble.get_or_insert(format!("its blocker `{text:.80}` does not name exactly one ticket"));
                }
            }
        }
    }
    for (index, draft) in drafts.iter().enumerate() {
        for target in blockers::read(&draft.page.blocks, false, names) {
            if let Target::Ticket(dependant) = target {
                links[dependant].inside.insert(index);
            }
        }
    }
    for (index, (draft, own)) in drafts.iter().zip(&mut links).enumerate().filter(|(_, (draft, _))| !draft.is_done()) {
        let is_own =
            |subject: &String| number(subject) == number(draft.id.trim_start_matches(|c: char| !c.is_ascii_digit()));
        let claims = draft.page.claims.iter().filter(|claim| claim.subject.as_ref().is_none_or(is_own));
        for target in claims.flat_map(|claim| blockers::leading(&claim.blockers, names)) {
            let missed = match target {
                Target::Ticket(other) if other == index || own.inside.contains(&other) || drafts[other].is_done() => {
                    continue;
                }
                Target::Outside { done: true, .. } => continue,
                Target::Ticket(other) => drafts[other].id.clone(),
                Target::Outside { id, .. } | Target::Unresolved(id) => id,
            };
            own.trouble
                .get_or_insert(format!("it says `blocked by {missed:.80}`, but not under a label `Blocked by:`"));
        }
        if draft.status.word == "blocked" && own.inside.is_empty() && own.outside.is_empty() {
            own.trouble.get_or_insert("its status is `blocked`, but it names no blocker".to_owned());
        }
    }
    links
}

fn keys(drafts: &[Draft]) -> Vec<String> {
    let mut uses = HashMap::new();
    drafts.iter().for_each(|draft| *uses.entry(&draft.id).or_insert(0) += 1);
    drafts.iter().map(|draft| if uses[&draft.id] == 1 { &draft.id } else { &draft.file }.clone()).collect()
}

/// Holds everything that waits for a held ticket, naming the blocker and the ticket where the trouble starts.
fn spread(held: &mut [Option<String>], needs: &[Vec<usize>], keys: &[String]) {
    let dependants = order::dependants(needs);
    let mut queue: std::collections::VecDeque<_> =
        (0..held.len()).filter(|&index| held[index].is_some()).map(|index| (index, index)).collect();
    while let Some((blocker, root)) = queue.pop_front() {
        for &dependant in &dependants[blocker] {
            if held[dependant].is_none() {
                let because = if blocker == root { String::new() } else { format!(" because of {}", keys[root]) };
                held[dependant] = Some(format!("it waits for {}, which is held{because}", keys[blocker]));
                queue.push_back((dependant, root));
            }
        }
    }
}
