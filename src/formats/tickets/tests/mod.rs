mod blockers;
mod criteria;
mod files;
mod status;

use std::collections::BTreeMap;
use std::io;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::formats::Files;

#[derive(Default, Clone)]
struct Disk(BTreeMap<String, Vec<u8>>);

impl Files for Disk {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.0.get(path).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let inside = self.0.keys().filter_map(|path| path.strip_prefix(&format!("{folder}/"))?.split('/').next());
        let mut names: Vec<_> = inside.map(str::to_owned).collect();
        names.dedup();
        if names.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(names) }
    }
}

const FEATURE: &str = ".scratch/garden-shop";
const READY: &str = "Status: ready-for-agent\n\n- [ ] It works\n";

impl Disk {
    fn with(mut self, path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.0.insert(path.to_owned(), bytes.into());
        self
    }

    fn ticket(self, file: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.with(&format!("{FEATURE}/issues/{file}"), bytes)
    }

    fn backlog(&self) -> Backlog {
        let value = read(FEATURE, self).unwrap().value;
        serde_json::from_value(value).unwrap()
    }

    /// How `text` reads as ticket 09, after four others.
    fn ninth(bytes: impl Into<Vec<u8>>) -> Ticket {
        let disk = Self::default()
            .ticket("01-seed-list.md", format!("# 01 — Seed list\n{READY}"))
            .ticket("02-soil.md", format!("# GS-S2 — Soil, sand and 3 kinds of clay\n{READY}"))
            .ticket("03-浇水.md", format!("# 03 — 浇水（定时）\n{READY}"))
            .ticket("04-parallel-beds.md", format!("# GS-S4: Beds in parallel\n{READY}"))
            .with(".scratch/tool-shed/issues/01-rake.md", "Status: done")
            .with(".scratch/tool-shed/issues/02-hoe.md", READY);
        disk.ticket("09-it.md", bytes).backlog().tickets.remove(4)
    }
}

#[test]
fn what_cannot_be_settled_is_held_and_named() {
    for (text, reason) in [
        ("- [ ] a".to_owned(), "it has no status"),
        ("Status: simmering\n- [ ] a".to_owned(), "`simmering` is unknown"),
        (format!("Status: done\n{READY}"), "two statuses"),
        ("Status: ready".to_owned(), "no acceptance criteria"),
        (format!("Type: HITL\n{READY}"), "asks for a person"),
        (format!("Type: grilling\n{READY}"), "decision ticket"),
        (format!("Blocked by: 01, 07\n{READY}"), "`07` does not name"),
        (format!("Blocked by: 01, the supplier's reply\n{READY}"), "`the supplier's reply` does not name"),
        (format!("Blocked by: 无线模块\n{READY}"), "`无线模块` does not name"),
        (format!("Blocked by: tool-shed/02\n{READY}"), "tool-shed/02, which is open"),
        (format!("Blocked by: pond/01\n{READY}"), "`pond/01` does not name"),
        (format!("Blocked by: 09\n{READY}"), "cycle of blockers: 09"),
        ("Status: blocked\n- [ ] a".to_owned(), "names no blocker"),
        (format!("{READY}{}", "x".repeat(1 << 20)), "larger than 1 MiB"),
    ] {
        let ticket = Disk::ninth(text);
        assert!(
            !ticket.ready && ticket.held.as_ref().is_some_and(|held| held.contains(reason)),
            "{reason}: {:?}",
            ticket.held
        );
    }
    assert_eq!(Disk::ninth([READY.as_bytes(), b"caf\xE9"].concat()).held.unwrap(), "its file is not UTF-8 text");
}

#[test]
fn holding_spreads_to_dependants_and_stops_at_a_finished_ticket() {
    let after = |blocker: &str| format!("Blocked by: {blocker}\n{READY}");
    let disk = Disk::default().ticket("1-a.md", "Status: needs-info").ticket("2-b.md", after("1"));
    let disk = disk.ticket("3-c.md", after("2")).ticket("4-d.md", "Blocked by: 3\nStatus: done");
    let tickets =
        disk.ticket("10-e.md", after("4")).ticket("11-f.md", format!("Blocks: 10\n{READY}")).backlog().tickets;
    assert_eq!(tickets[2].held.as_deref(), Some("it waits for 2, which is held because of 1"));
    assert_eq!((&tickets[3].held, tickets[3].built), (&None, true));
    assert_eq!((&*tickets[4].id, tickets[4].needs.join(" "), tickets[4].depth), ("10", "11".to_owned(), 2));
}

#[test]
fn the_shape_has_the_fields_of_the_value() {
    let disk = Disk::default().ticket("01-a.md", "Status: draft").with(&format!("{FEATURE}/spec.md"), "");
    let value = json!(Backlog { tool: Some(super::Tool::Beads), ..disk.backlog() });
    assert_eq!(crate::shape::Shape::of::<Backlog>().take(&value, "backlog"), Ok(value));
}

#[test]
fn the_repository_may_rename_labels_and_name_its_tracker() {
    let table = "| Role | Ours |\n|---|---|\n| `ready-for-agent` | `Bot: Go` |\n| `needs-info` | `ready` |\n";
    let disk = Disk::default().with("docs/agents/triage-labels.md", table);
    let tickets =
        disk.ticket("1.md", "Status: bot: go\n- [ ] a").ticket("2.md", "Status: ready\n- [ ] a").backlog().tickets;
    assert_eq!((tickets[0].ready, tickets[1].ready), (true, false));
    for (page, tracker) in [
        ("# Issue tracker: Local Markdown\nNot GitHub.", Tracker::Local),
        ("# Issue Tracker：GitHub\n`gh issue list --repo acme/plans`", Tracker::Forge(Some("acme/plans".into()))),
        ("# Issue tracker: Redmine\nCode is on GitHub.", Tracker::Unsupported("Redmine".into())),
        ("# Tracker\nWe use Linear.", Tracker::Unsupported("Linear".into())),
    ] {
        assert_eq!(Conventions::find("", &Disk::default().with(Conventions::TRACKER_FILE, page)).tracker, tracker);
    }
}

#[test]
fn a_chain_of_two_thousand_is_read_and_held_to_its_end() {
    let link =
        |disk: Disk, n: usize| disk.ticket(&format!("{n:04}-t.md"), format!("Blocked by: {:04}\n{READY}", n - 1));
    let tickets = (1..=2000).fold(Disk::default(), link).backlog().tickets;
    assert_eq!(tickets[1999].held.as_deref(), Some("it waits for 1999, which is held because of 0001"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn a_file_reads_the_same_however_it_was_saved(
        blockers in proptest::sample::subsequence(vec!["01", "02", "03", "04"], 1..4),
        joint in "(, |; | and |、)",
        label in r"(Blocked by: |\*\*Blocked by:\*\* |## Blocked by\n\n)",
        [crlf, shout, wide, padded] in any::<[bool; 4]>(),
        encoding in 0..3,
    ) {
        let mut text = format!("# 09 - 1\n\n**Status:** ready-for-agent (new)\n\n- [ ] 1\n\n{label}{}\n", blockers.join(&joint));
        for (wanted, from, to) in [(wide, ":", "："), (wide, ",", "，"), (wide, " (", "（"), (padded, "\n", "  \n\n"), (crlf, "\n", "\r\n")] {
            text = if wanted { text.replace(from, to) } else { text };
        }
        let text = if shout { text.to_uppercase() } else { text };
        let ticket = Disk::ninth(match encoding {
            0 => text.into_bytes(),
            1 => format!("\u{FEFF}{text}").into_bytes(),
            _ => format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        });
        prop_assert_eq!(ticket.blocked_by, blockers);
        prop_assert_eq!((ticket.ready, &*ticket.title, ticket.criteria), (true, "1", vec!["1".to_owned()]));
    }

    #[test]
    fn no_text_panics_or_runs_behind_a_held_blocker(
        text in r"(Status:|ready|Blocked by:|## |Blocks|Acceptance|- |\[ \]|\[|\]|\(|\)|（|0[1-9]|–|#|\*\*|```|---|\n|\n| |,|/|\.md|\||无|\u{200B}|\PC){0,40}",
    ) {
        let disk = Disk::default().ticket("01-a.md", text.clone()).ticket("02-b.md", format!("Blocked by: 01\n{READY}"));
        let tickets = disk.backlog().tickets;
        prop_assert!(!tickets[1].ready || tickets[0].ready || tickets[0].state == State::Done);
        if let Ok(closed) = close("01-a.md", text.as_bytes()) {
            prop_assert_eq!(Disk::ninth(closed).state, State::Done);
        }
    }
}
