//! Keeps tickets in a run that were closed while it was under way.
//!
//! A run's base is fixed, so it cannot hold their work. Dropping them from a new plan would have their dependants built
//! without it.

use std::collections::BTreeSet;

use serde::Deserialize as _;
use serde_json::{Value, json};

use crate::formats::tickets::{Backlog, Ticket};

/// Puts those of the tickets in `now` back as they were in `before` that have been closed since, if the run has begun
/// them or an open ticket builds on them. A value that is no backlog is left alone.
pub(super) fn keep(now: &mut Value, before: &Value, begun: &BTreeSet<String>) {
    let (Ok(mut backlog), Ok(before)) = (Backlog::deserialize(&*now), Backlog::deserialize(before)) else { return };
    let mut kept = Vec::<&Ticket>::new();
    // A ticket that is kept may itself build on another that was closed.
    while let Some((place, old)) = backlog.tickets.iter().enumerate().find_map(|(place, ticket)| {
        let old = before.tickets.iter().find(|old| old.key == ticket.key && old.ready && ticket.built)?;
        let is_needed = backlog.tickets.iter().any(|other| other.ready && other.blocked_by.contains(&ticket.id));
        (is_needed || begun.contains(&ticket.key)).then_some((place, old))
    }) {
        backlog.tickets[place] = Ticket { needs: Vec::new(), ..old.clone() };
        kept.push(old);
    }
    let open: Vec<_> =
        backlog.tickets.iter().filter(|ticket| ticket.ready).map(|it| (it.id.clone(), it.key.clone())).collect();
    for ticket in backlog.tickets.iter_mut().filter(|ticket| ticket.ready && !kept.is_empty()) {
        let blockers = ticket.blocked_by.iter().flat_map(|id| open.iter().filter(move |(other, _)| other == id));
        ticket.needs = blockers.map(|(_, key)| key.clone()).collect();
    }
    *now = json!(backlog);
}
