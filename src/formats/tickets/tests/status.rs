use super::*;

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
fn a_status_that_is_contradicted_or_hedged_holds_the_ticket() {
    for (text, reason) in [
        ("Status: <!-- ready-for-agent | done --> needs-info", Some("`needs-info` asks")),
        ("Status: open\nLabels: ui, needs-info", Some("`open` and `needs-info`")),
        ("Status: open\nLabels: `ui` `wontfix`", Some("`open` and `wontfix`")),
        ("Status: open\nTriage: ready-for-human", Some("`open` and `ready-for-human`")),
        ("Status: ready\nType: feature\nMode: HITL", Some("HITL")),
        ("Labels: ready-for-agent, HITL", Some("HITL")),
        ("Status: todo | in-progress | done", Some("`todo | in-progress | done` is unknown")),
        ("Status: ready, needs-info", Some("unknown")),
        ("Status: done (partially)", Some("`done (partially)` is unknown")),
        ("Status: fixed in backend only", Some("unknown")),
        ("Status: [ ] done", Some("unknown")),
        ("**Status:** ready  ·  **Type:** HITL", Some("HITL")),
        ("**Status:** ready  **Type:** HITL", Some("HITL")),
        ("**Feature:** Beds  ·  **Status:** Not Started", None),
        ("Status: done - docs only", None),
        ("Status: wontfix - informational only", None),
        ("Status: done - spec, review, and tests", None),
        ("Status: open\nLabels: ui, ready-for-agent", None),
        ("Status: ready | P1\nType: AFK (was HITL)", None),
        ("Status: ready (01 is merged, done)", None),
        ("Status: done\nLabels: needs-info", None),
        ("Status: [x] done, merged (only the docs moved)", None),
    ] {
        let held = Disk::ninth(format!("# It\n\n{text}\n\n- [ ] a\n")).held;
        assert_eq!(held.is_some(), reason.is_some(), "{text}: {held:?}");
        assert!(held.unwrap_or_default().contains(reason.unwrap_or_default()), "{text}");
    }
}

#[test]
fn a_ticket_that_can_run_can_be_closed() {
    for (open, done) in [
        ("ready-for-agent - backend only", "done - backend only"),
        ("ready-for-agent (partially built)", "done (was ready-for-agent) (partially built)"),
        ("`ready`（部分已实现）", "`done (was ready)`（部分已实现）"),
        ("ready, except the docs", "done (was ready), except the docs"),
        ("❌ Not started", "done"),
        ("[ ] **todo**", "**done**"),
    ] {
        let [open, done] = [open, done].map(|status| format!("# It\n\nStatus: {status}\n\n- [ ] a\n"));
        assert_eq!(String::from_utf8(close("t.md", open.as_bytes()).unwrap()).unwrap(), done);
        assert!(Disk::ninth(&*open).ready && Disk::ninth(done).built, "{open}");
    }
}

#[test]
fn closing_changes_only_the_status_word() {
    for (text, status) in [
        ("**Status:** @ · **Blocked by:** 01 (already merged)", "ready"),
        ("**Status:** @ (reopened after QA)", "open"),
        ("Status: @ <!-- needs-triage | ready-for-agent -->", "ready-for-agent"),
        ("Status: <!-- open | done --> ~~open~~ @", "open"),
        ("**Status:** @ · **Blocked by:** 01 · Owner: Ann", "ready‑for‑agent"),
        ("状态：@（新）", "ＲＥＡＤＹ"),
        ("Status: @, AFK\nState: kept in the store", "ready"),
        ("---\nstatus: '@'\n---\nStatus: @", "todo"),
        ("| Owner | Status | Blocked by |\n|---|---|---|\n| open team | @ | 01 |", "open"),
    ] {
        let closed = close("t.md", text.replace('@', status).as_bytes()).map(String::from_utf8);
        assert_eq!(closed.unwrap().unwrap(), text.replace('@', "done"));
    }
    for text in [
        "---\nlabels: [ready-for-agent]\n# note\n---\n# It\n@\n- [ ] a\n",
        "---\ntitle: It\nlabels: [ready-for-agent]\n---\n@\n- [ ] a\n",
    ] {
        let closed = close("t.md", text.replace('@', "").as_bytes()).unwrap();
        assert_eq!(String::from_utf8(closed).unwrap(), text.replace('@', "\nStatus: done\n"));
    }
}
