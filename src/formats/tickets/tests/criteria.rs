use super::*;

#[test]
fn a_placeholder_is_no_criterion() {
    for placeholder in ["TBD", "_todo_", "…", "<!-- fill in -->", "待定"] {
        let held = Disk::ninth(format!("Status: ready\n\n- [ ] {placeholder}\n")).held;
        assert!(held.is_some_and(|why| why.contains("criteria")), "{placeholder}");
    }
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
fn no_criterion_is_dropped_or_made_up() {
    for (text, expected) in [
        ("**Acceptance criteria:**\n- [ ] a\n\nErrors:\n- [ ] b", "a|b"),
        ("**Acceptance criteria:**\n- [ ] a\n\n  More about it.\n- [ ] b", "a|b"),
        ("**Acceptance criteria:**\n\nAt the till:\n- a\n- b", "a|b"),
        ("**Acceptance criteria:**\n- [ ] a\n\nProse.\n\n**Out of scope:**\n- [ ] b", "a"),
        ("**Acceptance criteria:**\n- [ ] a\n\nProse.\n\n## Tasks\n- [ ] b", "a"),
        ("## Acceptance\n### History\n- [ ] a\n### State\n- [ ] b\n### UI\n- [ ] c", "a|b|c"),
        ("## Acceptance\n- a\n### History\n- 2026-01-02 written", "a"),
        ("## 验收\n- [ ] a\n### 验收记录\n- [x] b", "a"),
        (
            "## Acceptance\n- a\n- Status: 404 for an\n  unknown id\n- Title: bold",
            "a|Status: 404 for an unknown id|Title: bold",
        ),
        (
            "Acceptance criteria:\n- Status: done is shown\n- Requires: a login",
            "Status: done is shown|Requires: a login",
        ),
        ("- Acceptance criteria:\n  - a\n- Type: feature", "a"),
        ("## Acceptance\n- a\n- Blocked by: 01", "a"),
        ("## Acceptance\n- [ ] a\n- b\n\nNotes:\n- c", "a|b"),
        ("## Acceptance\n\n  - a\n  - b\n    - more", "a|b more"),
        ("## Acceptance\n- a\n\t- more", "a more"),
        ("## Acceptance\n- [ ] a\n\n---\n\n- Created: today\n- [ ] b", "a|b"),
        ("## Acceptance\n---\n- a\n\n---\n\n- Created: today\n### More\n- b", "a|b"),
        ("## Acceptance\n- a\n\n### Comments\n\n- Bob: fine", "a"),
    ] {
        let ticket = Disk::ninth(format!("# It\nStatus: ready\n\n{text}\n"));
        assert_eq!((&*ticket.criteria.join("|"), ticket.held), (expected, None), "{text}");
    }
    assert!(Disk::ninth("## Acceptance\n- a\n- Status: ready").ready);
}

#[test]
fn a_title_may_read_like_a_section() {
    for name in ["Comments", "Comments (threaded)", "History", "Changelog", "Status", "Dependencies", "Labels"] {
        for start in ["# ", "# 09 — ", "## 09: ", &format!("---\ntitle: {name}\n---\n# ")] {
            let ticket = Disk::ninth(format!("{start}{name}\n\n{READY}\n## Comments\n\n- [ ] b\n"));
            assert_eq!((&*ticket.title, ticket.ready, ticket.criteria.len()), (name, true, 1), "{start}{name}");
        }
    }
    assert_eq!(Disk::ninth(format!("# Dependencies\n\n- 01\n\n# The rest\n{READY}")).blocked_by, ["01"]);
}
