use super::*;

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
        "**Blocked by:**\n\n01, 02",
        "**Blocked by**\n\n#1 Seeds\n\n#2 Earth\n\nThen 03 follows.",
        "## Blocked by\n01, 02\n---",
        "Blocked by\n- 01\n- 02",
        "Blocked by [the seeds](01-seed-list.md) and `02-soil.md`",
        "**Blocked by** — 01, 02",
        "Blocked by 1, 2",
        "## Blocked by #1, #2",
        "## Dependencies & blockers\n\n- 01\n- 02",
        "Priority: high, Blocked by: 01, 02",
        "Priority: high  |  Dependencies: 01, 02",
        "Owner: Ann   ·   Blocked by: 01, 02   ·   Blocks: 03 (a), 04 (b)",
        "## Dependencies\n\n- 01, 02\n- ADR 0004 ratified\n- ADR 0064 says why\n- Should land before ticket 03",
        "## Dependencies\n\n- 01, 02\n- serde 1.0, needs upstream fix #1234\n- A fix (#77)\n- Lands before the beds (#4)",
        "<b>Blocked by:</b> 01<br>02",
        "Blocked by: <!-- such as 03\n-->\n\n- 01\n- 02",
        "<!-- fill in --> Blocked by: 01, 02",
        "| Type | Priority | Blocked by |\n|---|---|---|\n| AFK | P1 | 01, 02 |",
        "| Blocked by | 01, 02 |\n|---|---|\n| Owner | Ann |",
        "| Blocked by | Why |\n|---|---|\n| 01, 02 | names |",
        "## Blocked by\n\n| Ticket | Why |\n|---|---|\n| 01 | names |\n| 02 | 3 kinds |",
        "Dependencies: 1, 2, Python 2, 3",
        "dependencies: [1, 2]",
        "## Dependencies\n\n- Upstream: 01\n- The clay from ticket 02\n- A prerequisite for ticket 03",
        "## Dependencies\n\n- The list of seeds (#1)\n- Must come after #2\n- Needed by #3\n- Lands before #4\n- 3-4 days",
        "## Dependencies\n\nThis ticket depends on 01 and 02.",
        "## Dependencies\n\n| Ticket | Why |\n|---|---|\n| #1 | names |\n| Earth | #2 |\n| serde | JSON |",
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
        ("01 — The seeds, the timer (#3)", "01 03"),
        ("1-3", "01 02 03"),
        ("01 — Sync and non-blocking IO, 02 — Till", "01 02"),
        ("01 — Seeds, in parallel with 02, 03", "01"),
        ("01—03", "01 02 03"),
        ("01—3 kinds of seed", "01"),
        ("01 · 02 | 3", "01 02 03"),
        ("01 · 3 kinds of seed", "01"),
        ("#1 (Seeds) / #2 (Earth)", "01 02"),
        ("01 Seeds / 02 Earth", "01 02"),
        ("01 (done) 02 (open) 03 (optional)", "01 02"),
        ("01 ✅ 02", "01 02"),
        ("1\n2", "01 02"),
        ("- The recommended seeds (#1)\n- Recommended after 02", "01"),
        ("- 01\n\nSee #3 for the background.", "01"),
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
fn a_long_run_of_mentions_is_read_once() {
    for label in ["Dependencies: it comes after", "Blocked by: the work of"] {
        assert_eq!(Disk::ninth(format!("{label} {}\n{READY}", "#1 ".repeat(5000))).blocked_by, ["01"]);
    }
}

#[test]
fn a_blocker_that_was_not_read_holds_the_ticket() {
    for (text, missed) in [
        ("This is blocked by #1.", Some("01")),
        ("It stays **blocked by** [the soil](02-soil.md) for now.", Some("02")),
        ("1. Blocked by: 1", Some("01")),
        ("It is blocked by #77.", Some("#77")),
        ("Blocked by: 01\n\nIt is also blocked by 01 and 03.", Some("03")),
        ("| Step | Blocked by |\n|---|---|\n| a | none |\n| b | 02 |", Some("02")),
        ("Blocked by: 01\n\nIt is blocked by 01 because of the names.", None),
        ("It is not blocked by 01, and was blocked by 02.", None),
        ("Ticket 04 is blocked by 09.", None),
        ("Hence 04 is blocked by 03, and **Ticket 02** (soil) is also blocked by 01.", None),
        ("Hence #9 is blocked by 03.", Some("03")),
        ("## Acceptance\n- [ ] a\n\n### Comments\n\n- Bob: still blocked by 04?", None),
        ("It is blocked by tool-shed/01.", None),
        ("A call is blocked by 403, or blocked by 2 rules, or blocked by `robots.md`.", None),
        ("It prints `blocked by #1`. <!-- blocked by 02 -->\n```\nblocked by 03\n```", None),
        ("## History\n\nNow blocked by 01.", None),
        ("What it shows\ndepends on 3 settings.", None),
    ] {
        let reason = missed.map(|id| format!("it says `blocked by {id}`, but not under a label `Blocked by:`"));
        assert_eq!(Disk::ninth(format!("# It\n{READY}\n{text}\n")).held, reason, "{text}");
    }
}
