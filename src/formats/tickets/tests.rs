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
fn every_spelling_of_a_status_label() {
    for label in [
        "Status: done",
        "**Status:** done",
        "**Status**: Done.",
        "**状态：** done",
        "- **状态：** 已完成",
        "STATUS：ＤＯＮＥ",
        "---\nstatus: \"done\"\n---",
        "---\nowner: me\n---\nStatus: done",
        "## Status\n\n✅ done",
        "| Status | done |",
        "Type: AFK · Status: done",
        "Status: resolved（2026-08-15）",
        "Status: ~~ready-for-agent~~ done",
        "Status: done\n---",
        "```\nStatus: draft\n```\nStatus: done\n\n## Comments\n\nStatus: ready-for-agent",
    ] {
        assert_eq!(Disk::ninth(format!("{label}\n\n# Title\n")).state, State::Done, "{label}");
    }
    assert!(Disk::ninth("# T\n\n> triage: `ready-for-agent`\n\n- [x] a\n").ready);
}

#[test]
fn every_value_of_a_status() {
    let done = "done,resolved,completed,verified-built,complete,implemented,closed,implemented-by-08,satisfied-by-08,\
                已完成,superseded,wontfix,Won't fix,done 2026-08-15,superseded by 04";
    let open = "ready-for-agent,Ready for agent,ready,AFK,blocked,blocked-by-01,未开始";
    let other = "needs-triage,needs-info,ready-for-human,proposed,draft,review,post-v0.1 backlog,in progress,partial,\
                 implemented-needs-verification,selected,scaffolded,ready for review,not done,done except tests,";
    for (values, state) in [(done, State::Done), (open, State::Open), (other, State::NeedsDecision)] {
        for value in values.split(',') {
            let ticket = Disk::ninth(format!("Blocked by: 01\nStatus: {value}\n\n- [x] ticked\n"));
            assert_eq!((ticket.state, ticket.held.is_some()), (state, state == State::NeedsDecision), "{value}");
        }
    }
}

#[test]
fn a_placeholder_is_no_criterion() {
    for placeholder in ["TBD", "_todo_", "…", "待定"] {
        let held = Disk::ninth(format!("Status: ready\n\n- [ ] {placeholder}\n")).held;
        assert!(held.is_some_and(|why| why.contains("criteria")), "{placeholder}");
    }
}

#[test]
fn every_spelling_of_a_blocker_label() {
    for label in [
        "## Blocked by\n\n- 01\n- 02",
        "## Blocked By\n01, 02",
        "**Blocked by:** 01, 02",
        "Blocked by:\n- 01\n- 02",
        "Blocked by:\n\n- [x] issue 01\n- [ ] issue 02",
        "## 前置依赖\n\n01、02",
        "## 阻塞于\n\n- 01\n- 02",
        "**被谁阻塞：** 01；02",
        "**阻塞于：**01 和 02",
        "**被阻塞于：** 01，02",
        "**Blocked by：** 01 and 02",
        "Blocked-by: 01\nDependencies: 02, serde, vue3, 3 new crates",
        "- Blocked by: 01 02\n- Owner: 03\n- 04 is a sibling",
        "## Dependency\n\n01 + 02",
        "依赖：01/02",
        "blocked_by: [01, \"02\"]",
        "Blocked by: 01,\n02\nParent: 03",
        "Blocked by #1 and #2",
        "**Blocked by** 01\nDepends on #2: the soil",
        "Requires: 01, 02, Node 20",
    ] {
        let ticket = Disk::ninth(format!("# It\n\n{label}\n\n{READY}"));
        assert_eq!((ticket.blocked_by.join(" "), ticket.held), ("01 02".to_owned(), None), "{label}");
        assert_eq!(ticket.criteria, ["It works"], "{label}");
    }
}

#[test]
fn every_form_of_a_blocker_and_every_trap() {
    let cases = [
        ("None", ""),
        ("None - can start immediately", ""),
        ("None (can start immediately)", ""),
        ("Nothing.", ""),
        ("_(nothing)_", ""),
        ("—", ""),
        ("", ""),
        ("无", ""),
        ("无——可立即开始", ""),
        ("None — 与 01/02/03 互不相交并行", ""),
        ("无（独立，可与 01 并行）", ""),
        ("None.\n\n01 may be done first, if you like.", ""),
        ("01.", "01"),
        ("No. 1", "01"),
        ("None except 01", "01"),
        ("Nothing, but 01 is worth a look", ""),
        ("Can run in parallel with 02, but needs 01", "01"),
        ("#02", "02"),
        ("#0001", "01"),
        ("Issue 04", "04"),
        ("T1", "01"),
        ("- [x] issue 03", "03"),
        ("**01 — The list of seeds**; 03: Watering, by timer", "01 03"),
        ("01 - Seeds, 3 · Water", "01"),
        ("01 Seeds, 02 Earth", "01 02"),
        ("02 — Ground, 3 kinds of it and 4 more", "02"),
        ("Soil, sand and 3 kinds of clay", "02"),
        ("- Seed list (for the names)\n- Beds in parallel", "01 04"),
        ("04 — Beds in parallel, 01", "04 01"),
        ("01–04", "01 02 03 04"),
        ("01-03", "01 02 03"),
        ("01 – 04 of the beds", "01"),
        ("GS-S2–GS-S4", "02 03 04"),
        ("GS-S2（土）、S4（床）。", "02 04"),
        ("`01-seed-list.md`, 02-soil, ./03-浇水.md", "01 02 03"),
        ("`.scratch/garden-shop/issues/04-old-name.md`", "04"),
        ("[S4, the beds](./01-seed-list.md)", "01"),
        ("garden-shop/01（配置字段）；可与 02/03 并行", "01"),
        ("garden/02", "02"),
        ("[[02-soil|GS-S4]]: for the beds", "02"),
        ("tool-shed/01, ../../tool-shed/issues/01-rake.md", "tool-shed/01"),
        ("01 (merged 2026-08-02 as 0400a4d, PR #3), 2026-08-03", "01"),
        ("01. Can run in parallel with 02, 03 and 04.", "01"),
        ("- 01 — a title that wraps over\n  2 lines\n- 03", "01 03"),
        ("- 01\n- 02 (recommended)\n- Likely related to 03", "01"),
        ("- 01\n\nRecommended:\n- 02\n- 03", "01"),
        ("01, because it names the seeds", "01"),
        ("The watering timer (#3)", "03"),
    ];
    let misread = cases.into_iter().filter_map(|(text, expected)| {
        let ticket = Disk::ninth(format!("# It\n{READY}\n## Blocked by\n\n{text}\n"));
        let right = ticket.blocked_by.join(" ") == expected && ticket.held.is_none() && ticket.criteria.len() == 1;
        (!right).then(|| format!("{text}: {:?} {:?}", ticket.blocked_by, ticket.held))
    });
    assert_eq!(misread.collect::<Vec<_>>(), [""; 0]);
    let prose = "Dependencies are injected: 01 of them.\n依赖注入：02 个\n\nBlocks: 04\n";
    assert!(Disk::ninth(format!("{READY}\n{prose}")).blocked_by.is_empty());
}

#[test]
fn criteria_are_found_under_any_heading_or_none() {
    for text in [
        "## Acceptance Criteria\n- [ ] a\n### More\n- [x] b\n## Notes\n- [ ] c",
        "## 验收标准\n- [~] a\n* [X] b\n## 验收记录\n- [x] c",
        "## 验收\n1. [ ] a\n2. [ ] b",
        "## 验收清单\n- [ ] a\n- [ ] b\n## Blocked by\n- [x] issue 01",
        "## 验收条件\n- a\n- b",
        "**Acceptance criteria**\n\n- a\n- b\n\nProse.\n\n- c",
        "**Blocked by:**\n\n- [ ] a\n- [ ] b",
        "## Answer\n\nBuilt.\n\n- [ ] a\n- [ ] b\n\n## Comments\n- [ ] c",
        "- [ ] a\n- [ ] b\n\n```\n- [ ] c\n```\n<!--\n- [ ] d\n-->",
    ] {
        assert_eq!(Disk::ninth(format!("# It\nStatus: ready\n\n{text}\n")).criteria, ["a", "b"], "{text}");
    }
    assert_eq!(Disk::ninth("Status: ready\n- [ ] 显示：a\n      status: b\n").criteria, ["显示：a status: b"]);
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
fn a_repeated_number_runs_under_its_file_and_cannot_be_named_by_number() {
    let disk = Disk::default().ticket("07-a.md", READY).ticket("07-b.md", READY).ticket("07a-c.md", READY);
    let disk = disk.ticket("08-d.md", format!("Blocked by: 07\n{READY}"));
    let tickets = disk.ticket("09-e.md", format!("Blocked by: 07-b.md, 07a\n{READY}")).backlog().tickets;
    assert!(tickets[3].held.is_some());
    assert_eq!(tickets[4].needs, ["07-b.md", "07a"]);
}

#[test]
fn the_source_has_one_id_and_a_report_is_neither_ticket_nor_spec() {
    let report = "# Report\nStatus: ready\n- [ ] Decide\n";
    let disk = Disk::default().ticket("01-a.md", READY).ticket("flock-report.md", report).ticket("README.md", report);
    let disk = disk.with(&format!("{FEATURE}/flock-report.md"), report).with(&format!("{FEATURE}/prd_v3.md"), "# Shop");
    let backlog = disk.backlog();
    assert_eq!((backlog.tickets.len(), &*backlog.title, &*backlog.id), (1, "Shop", FEATURE));
    for source in ["./.scratch//garden-shop/", ".scratch/garden-shop/issues/", ".scratch/garden-shop/prd_v3.md"] {
        assert_eq!(read(source, &disk).unwrap().value, json!(backlog), "{source}");
    }
    let flat = Disk::default().with("todo/01-a.md", READY).with("todo/flock-report.md", report);
    assert_eq!(read("todo", &flat).unwrap().value["tickets"].as_array().unwrap().len(), 1);
    assert!(read(".scratch", &disk).unwrap_err()[0].help.as_ref().unwrap().contains(FEATURE));
}

#[test]
fn the_shape_has_the_fields_of_the_value() {
    let disk = Disk::default().ticket("01-a.md", "Status: draft").with(&format!("{FEATURE}/spec.md"), "");
    let value = json!(disk.backlog());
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
        ("# Issue Tracker：GitHub\n`gh issue list --repo acme/plans`", Tracker::GitHub(Some("acme/plans".into()))),
        ("# Issue tracker: Redmine\nCode is on GitHub.", Tracker::Unsupported("Redmine".into())),
        ("# Tracker\nWe use Linear.", Tracker::Unsupported("Linear".into())),
    ] {
        assert_eq!(Conventions::find("", &Disk::default().with(Conventions::TRACKER_FILE, page)).tracker, tracker);
    }
}

#[test]
fn closing_and_commenting_keep_the_rest_and_happen_once() {
    let open = "\u{FEFF}# It\r\n\r\n**Status:** Ready for agent (since May)\r\n\r\n- [ ] a\r\n";
    let closed = close("t.md", open.as_bytes()).unwrap();
    assert_eq!(closed, open.replace("Ready for agent", "done").as_bytes());
    let note = "Built.\n# Blocked by\n- [ ] 01\n```";
    let commented = comment("t.md", &closed, note, "run").unwrap();
    assert_eq!(comment("t.md", &close("t.md", &commented).unwrap(), note, "run").unwrap(), commented);
    let (before, after) = (Disk::ninth(open), Disk::ninth(commented));
    assert_eq!((after.state, after.criteria, after.version), (State::Done, before.criteria, before.version));
    assert_eq!(Disk::ninth(close("t.md", b"# It\n> triage: `ready-for-agent`\n").unwrap()).state, State::Done);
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
