use super::*;

#[test]
fn a_placeholder_is_no_criterion() {
    for placeholder in ["TBD", "_todo_", "…", "待定"] {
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
