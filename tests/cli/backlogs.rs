//! The backlogs of other tools: how each is read, and how flock marks its tickets as done.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const SPEC_KIT: &str = "\
# Tasks: Search

## Phase 1: Setup
- [X] T001 Make the folder

## Phase 2: User Story 1 - Find a book
**Independent Test**: A title is found

### Tests
- [ ] T002 [P] [US1] Test the query
### Implementation
- [ ] T002b [US1] Add the query (depends on T002)
- [ ] T003 Add a cache (SKIPPED - not needed)

## Phase 3: Polish
- [ ] T-004 Describe it

## Notes
- [P] tasks touch different files
```
- [ ] T099 Only an example
```
";

const OPENSPEC: &str = "\
## 1. Index
- [x] 1.1 Build it

## 2. Query
* [ ] 2.1 Parse it
  - [ ] 2.1.1 With quotes

## 4. Docs
- [ ] 4.1 Describe it
";

const KIRO: &str = "\
# Implementation Plan

- [ ] 1. Index
  - [x] 1.1 Build it

- [-] 2. Query
- [ ] 2.1 Parse it
  - _Requirements: 3.1, 1.1_
- [ ]* 2.2 Property test

### 3. Docs
- [ ] 3.1 Describe it
";

const BEADS: &str = r#"{"id":"shop-a1","title":"Index","status":"closed"}
{"id":"shop-e2","title":"Search","status":"open","issue_type":"epic","dependencies":[{"depends_on_id":"shop-a1","type":"blocks"}]}
{"id":"shop-c3","title":"Docs","status":"open","priority":0,"description":"Acceptance criteria:\n- It is described","dependencies":[{"depends_on_id":"shop-e2","type":"blocks"}]}
{"id":"shop-e2.1","title":"Query","status":"open","acceptance_criteria":"It parses","dependencies":[{"depends_on_id":"shop-e2","type":"parent-child"},{"depends_on_id":"shop-c3","type":"related"}]}
{"_type":"memory","key":"style"}
"#;

const TASK_MASTER: &str = r#"{
  "master": {"tasks": [{"id": 2, "title": "Elsewhere", "status": "pending"}]},
  "search": {"tasks": [
    {"id": 1, "title": "Index", "status": "done"},
    {"id": 2, "title": "Query", "status": "pending", "dependencies": ["1"], "testStrategy": "It parses",
     "subtasks": [{"id": 1, "title": "Quotes", "status": "pending", "dependencies": [5]}]},
    {"id": 5, "title": "Docs", "status": "pending", "dependencies": ["2.1"], "testStrategy": "1. Read it\n2. Try it"}
  ]}
}
"#;

const RALPH: &str = r#"{"project": "Search", "userStories": [
  {"id": "US-003", "title": "Docs", "priority": 3, "passes": false, "acceptanceCriteria": ["It is described"]},
  {"id": "US-001", "title": "Index", "priority": 1.0, "passes": true},
  {"id": "US-002", "title": "Query", "priority": 2, "passes": false, "acceptanceCriteria": ["It parses"]}
]}
"#;

const BACKLOG_MD: [(&str, &str); 4] = [
    (
        "backlog/tasks/task-2.1 - Query.md",
        "---\nid: TASK-2.1\ntitle: >-\n  Query\nstatus: To Do\nassignee: @sam\ndependencies: [task-01]\n---\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It parses\n<!-- AC:END -->\n\n## Definition of Done\n- [ ] #1 Reviewed\n",
    ),
    (
        "backlog/tasks/task-2.2 - Docs.md",
        "---\nid: TASK-2.2\ntitle: Docs\nstatus: 'To Do'\ndependencies:\n  - task-2.1\n---\n## Acceptance Criteria\n- [ ] #1 It is described\n",
    ),
    ("backlog/completed/task-1 - Index.md", "---\nid: TASK-1\ntitle: Index\nstatus: Live\n---\n"),
    ("backlog/config.yml", "project_name: Shop\nstatuses: [To Do, In Progress, Live]\n"),
];

struct Sample {
    source: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// Each ticket as its id, what becomes of it, the keys that it needs, and its criteria.
    tickets: &'static [&'static str],
    /// What closing the ready tickets replaces in the files.
    closing: &'static [(&'static str, &'static str)],
}

const SAMPLES: [Sample; 7] = [
    Sample {
        source: "specs/001-search",
        files: &[("specs/001-search/tasks.md", SPEC_KIT), ("specs/001-search/spec.md", "# Search\n")],
        tickets: &[
            "1 done: T001 Make the folder",
            "2 ready: T002 [P] [US1] Test the query; T002b [US1] Add the query (depends on T002)",
            "3 ready after 2: T-004 Describe it",
        ],
        closing: &[("[ ] T002", "[X] T002"), ("[ ] T-004", "[X] T-004")],
    },
    Sample {
        source: "openspec/changes/search",
        files: &[("openspec/changes/search/tasks.md", OPENSPEC)],
        tickets: &[
            "1 done: 1.1 Build it",
            "2 ready: 2.1 Parse it; 2.1.1 With quotes",
            "4 ready after 2: 4.1 Describe it",
        ],
        closing: &[("[ ]", "[x]")],
    },
    Sample {
        source: ".kiro/specs/search",
        files: &[(".kiro/specs/search/tasks.md", KIRO), (".kiro/specs/search/requirements.md", "# Requirements\n")],
        tickets: &["1 done: 1.1 Build it", "2 ready: 2.1 Parse it", "3 ready after 2: 3.1 Describe it"],
        closing: &[("[-] 2.", "[x] 2."), ("[ ] 2.1", "[x] 2.1"), ("[ ] 3.1", "[x] 3.1")],
    },
    Sample {
        source: "backlog",
        files: &BACKLOG_MD,
        tickets: &["TASK-2.1 ready: It parses", "TASK-2.2 ready after TASK-2.1: It is described"],
        closing: &[("status: To Do", "status: Live"), ("'To Do'", "Live"), ("[ ] #1 It", "[x] #1 It")],
    },
    Sample {
        source: ".beads/issues.jsonl",
        files: &[(".beads/issues.jsonl", BEADS)],
        tickets: &[
            "shop-a1 done: ",
            "shop-e2.1 ready: It parses",
            "shop-e2 held after shop-e2.1: ",
            "shop-c3 ready after shop-e2.1: It is described",
        ],
        closing: &[],
    },
    Sample {
        source: ".taskmaster/tasks/tasks.json",
        files: &[
            (".taskmaster/tasks/tasks.json", TASK_MASTER),
            (".taskmaster/state.json", r#"{"currentTag": "search"}"#),
        ],
        tickets: &["1 done: ", "2 ready: It parses", "5 ready after 2: Read it; Try it"],
        closing: &[(r#""pending", "dependencies": [""#, r#""done", "dependencies": [""#)],
    },
    Sample {
        source: "scripts/ralph/prd.json",
        files: &[("scripts/ralph/prd.json", RALPH)],
        tickets: &["US-001 done: ", "US-002 ready: It parses", "US-003 ready after US-002: It is described"],
        closing: &[("false", "true")],
    },
];

fn as_windows_saves(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn write(sandbox: &Sandbox, sample: &Sample, saved: impl Fn(&str) -> String) {
    sample.files.iter().for_each(|(path, text)| _ = sandbox.write(path, saved(text)));
}

fn tickets(sandbox: &Sandbox, source: &str) -> Vec<Value> {
    serde_json::from_value(sandbox.runner(&["tickets", source, "--json"]).exits(0).json()["tickets"].take()).unwrap()
}

fn summary(ticket: &Value) -> String {
    let list = |name: &str| serde_json::from_value::<Vec<String>>(ticket[name].clone()).unwrap();
    let fate = if ticket["ready"] == true {
        "ready"
    } else if ticket["held"].is_null() {
        "done"
    } else {
        "held"
    };
    let needs = if list("needs").is_empty() { String::new() } else { format!(" after {}", list("needs").join(", ")) };
    format!("{} {fate}{needs}: {}", ticket["id"].as_str().unwrap(), list("criteria").join("; "))
}

fn flock(sandbox: &Sandbox, source: &str) -> Ran {
    sandbox.runner(&[
        "launch",
        "flock",
        "--yes",
        "--json",
        "--allow",
        "close,comment",
        "-i",
        &format!("source={source}"),
    ])
}

#[test]
fn each_format_reads_the_same_however_it_was_saved() {
    let ways: [fn(&str) -> String; 4] = [
        str::to_owned,
        as_windows_saves,
        |text| format!("\n{}", text.replace('\n', "\n\n")),
        |text| {
            let words = ["status", "pending", "closed", "open\"", "To Do", "Phase", "[x]", "userStories", "blocks"];
            words.iter().fold(text.to_owned(), |text, word| text.replace(word, &word.to_uppercase()))
        },
    ];
    let sandbox = Sandbox::new();
    for (sample, saved) in SAMPLES.iter().flat_map(|sample| ways.map(|saved| (sample, saved))) {
        write(&sandbox, sample, saved);
        let read: Vec<_> = tickets(&sandbox, sample.source).iter().map(summary).collect();
        assert_eq!(read, sample.tickets, "{}", saved(sample.files[0].1));
    }
}

#[test]
fn closing_marks_the_work_as_done_and_changes_nothing_else() {
    for sample in &SAMPLES {
        let sandbox = Sandbox::with_backlog(&[]);
        sandbox.program("bd", "#!/bin/sh\necho \"$1 $3 $4\" >> \"$OUT/bd\"\n");
        write(&sandbox, sample, as_windows_saves);
        let versions = || tickets(&sandbox, sample.source).iter().map(|it| it["version"].clone()).collect::<Vec<_>>();
        let before = versions();
        let ran = flock(sandbox.commit("Add the backlog"), sample.source);
        assert_eq!(ran.json()["verified"], true, "{}", ran.stdout);
        for (path, text) in sample.files {
            let closed = sample.closing.iter().fold((*text).to_owned(), |text, (from, to)| text.replace(from, to));
            assert_eq!(fs::read_to_string(sandbox.repo.join(path)).unwrap(), as_windows_saves(&closed));
        }
        assert_eq!(sandbox.git(&["ls-files", "--others"]), "", "a file was added to {}", sample.source);
        assert_eq!(versions(), before, "closing changed what {} asks for", sample.source);
        let closed_by_bd = if sample.closing.is_empty() { "close -- shop-e2.1\nclose -- shop-c3\n" } else { "" };
        assert_eq!(sandbox.output("bd"), closed_by_bd);
    }
}

#[test]
fn a_task_that_was_added_during_the_run_is_not_ticked() {
    let (sandbox, file) = (Sandbox::with_backlog(&[]), "openspec/changes/a/tasks.md");
    sandbox.write(file, "## 1. Work\n- [ ] 1.1 First\n").commit("Add the backlog");
    let source = format!("source={file}");
    sandbox.runner(&["launch", "flock", "--yes", "--allow", "close", "--until", "build", "-i", &source]);
    let edited = "## 1. Work\n- [ ] 1.1 First\n- [ ] 1.2 Second\n";
    sandbox.write(file, edited).runner(&["resume"]).says("changed");
    assert_eq!(fs::read_to_string(sandbox.repo.join(file)).unwrap(), edited);
}

#[test]
fn closing_beads_without_its_program_is_refused_before_an_agent_is_paid() {
    let sandbox = Sandbox::with_backlog(&[]);
    flock(sandbox.write(".beads/issues.jsonl", BEADS), ".beads").exits(2).says("`bd`");
    assert_eq!(sandbox.output("calls"), "");
}

#[test]
fn an_entry_that_cannot_be_read_is_held_with_its_place_and_so_is_what_waits_for_it() {
    let sandbox = Sandbox::new();
    write(&sandbox, &SAMPLES[3], |text| text.replace("[task-01]", "[task-01"));
    write(&sandbox, &SAMPLES[4], |text| text.replace(r#""status":"closed"}"#, r#""status":"#));
    write(&sandbox, &SAMPLES[5], |text| text.replace(r#"["1"]"#, "1"));
    write(&sandbox, &SAMPLES[6], |text| text.replace(r#""passes": true"#, r#""passes": "soon""#));
    write(&sandbox, &SAMPLES[0], |text| text.replace("[ ] T002b", "[?] T002b"));
    for (sample, reason) in [
        (3, "its front matter cannot be read at line"),
        (4, "line 1 cannot be read"),
        (5, "`search.tasks[1]` cannot be read: `dependencies`"),
        (6, "its status `soon` is unknown"),
        (0, "the mark `[?]` at line 12 is unknown"),
    ] {
        sandbox.runner(&["tickets", SAMPLES[sample].source]).exits(0).says(reason).says("tickets: 0 ready");
    }
}

#[test]
fn a_story_may_be_cancelled_in_place_of_passing() {
    let stories = json!({"userStories": [
        {"id": "A", "title": "a", "passes": "Cancelled", "acceptanceCriteria": ["x"]},
        {"id": "B", "title": "b", "acceptanceCriteria": ["y"], "dependencies": ["C"]},
        {"id": "C", "title": "c", "acceptanceCriteria": ["z"]},
    ]});
    let found = tickets(Sandbox::new().write("prd.json", stories.to_string()), "prd.json");
    assert_eq!(found.iter().map(summary).collect::<Vec<_>>(), ["A done: x", "C ready: z", "B ready after C: y"]);
}

#[test]
fn a_range_of_tasks_names_those_between_its_ends() {
    let phase = |n: usize, task: &str| format!("## Phase {n}: User Story {n} - Part {n}\n- [ ] T00{n} {task}\n\n");
    let text = [phase(1, "A"), phase(2, "B"), phase(3, "C"), phase(4, "D (depends on T001–T003)")].concat();
    let found = tickets(Sandbox::new().write("specs/001-a/tasks.md", text), "specs/001-a");
    let mut needs: Vec<String> = serde_json::from_value(found[3]["needs"].clone()).unwrap();
    needs.sort();
    assert_eq!(needs, ["1", "2", "3"]);
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    let cases: [(&str, &[u8], &str); 6] = [
        ("prd.json", b"{\"userStories\": [\n  {\"id\" 1}\n]}", "prd.json:2:"),
        ("a/prd.json", b"{\"epics\": []}", "no list `userStories`"),
        ("b/tasks.json", b"{\"next\": {\"tasks\": []}}", "b/tasks.json#TAG"),
        ("c/tasks.md", b"- [ ] 1. A\n- [ ] 2. Caf\xe9\n", "line 2 of `c/tasks.md` is not UTF-8"),
        ("d/tasks.md", b"<<<<<<< HEAD\n- [ ] 1. A\n=======\n", "merge conflict"),
        ("e/tasks.md", b"- [x] 1. A\n```\ncode\n- [ ] 2. B\n", "e/tasks.md:2:"),
    ];
    for (path, bytes, message) in cases {
        sandbox.write(path, bytes).runner(&["tickets", path]).exits(2).says(message);
    }
}

#[test]
fn the_documents_beside_a_checklist_are_its_spec() {
    let sandbox = Sandbox::new();
    let folder = "openspec/changes/search";
    for (name, text) in [("tasks.md", OPENSPEC), ("proposal.md", "## Why\nSlow"), ("specs/query/spec.md", "It SHALL")] {
        sandbox.write(&format!("{folder}/{name}"), text);
    }
    let backlog = sandbox.runner(&["tickets", &format!("{folder}/tasks.md"), "--json"]).exits(0);
    assert_eq!([backlog.field("id"), backlog.field("title")], [folder, "search"]);
    assert_eq!(
        backlog.field("spec"),
        format!("## Why\nSlow\n\n---\n\nFrom {folder}/specs/query/spec.md:\n\nIt SHALL\n")
    );
}

#[test]
fn without_a_source_the_backlogs_are_listed() {
    let sandbox = Sandbox::with_backlog(&[("01", "None")]);
    SAMPLES.iter().for_each(|sample| write(&sandbox, sample, str::to_owned));
    sandbox.write("openspec/changes/archive/old/tasks.md", OPENSPEC).write("prd.json", "{");
    let listed = sandbox.runner(&["tickets", "--json"]).exits(0).json();
    let rows: Vec<_> =
        listed["backlogs"].as_array().unwrap().iter().map(|it| json!([it["source"], it["ready"]])).collect();
    let expected = json!([
        [".scratch/shop", 1],
        ["specs/001-search", 2],
        ["openspec/changes/search", 2],
        [".kiro/specs/search", 2],
        ["backlog", 2],
        [".beads/issues.jsonl", 2],
        [".taskmaster/tasks/tasks.json#master", 0],
        [".taskmaster/tasks/tasks.json#search", 2],
        ["prd.json", 0],
        ["scripts/ralph/prd.json", 2],
    ]);
    assert_eq!(json!(rows), expected);
    sandbox.runner(&["tickets"]).exits(0).says("Task Master").says("cannot be read");
    Sandbox::new().runner(&["tickets"]).exits(0).says("No backlog was found");
}

#[test]
fn front_matter_is_read_as_yaml_in_a_plain_folder_too() {
    let sandbox = Sandbox::new();
    let text = "---\ntitle: >-\n  A long\n  title\nnote: |\n  Status: done\nstatus: open\n---\n- [ ] It works\n";
    let ticket = tickets(sandbox.write("work/01-a.md", text), "work").remove(0);
    assert_eq!(json!([ticket["title"], ticket["ready"]]), json!(["A long title", true]));
}

#[test]
fn no_open_task_is_lost_to_the_way_it_is_written() {
    let read = |path: &str, text: &str| {
        let found = tickets(Sandbox::new().write(path, text), path);
        found.iter().map(summary).collect::<Vec<_>>().join(" | ")
    };
    let phase = |task: &str| read("specs/001-a/tasks.md", &format!("## Phase 1: A\n- [x] T001 a\n{task}\n"));
    for title in ["Add states (cancelled, paid)", "Load scripts (deferred) in head"] {
        assert_eq!(phase(&format!("- [ ] T002 {title}")), format!("1 ready: T001 a; T002 {title}"));
    }
    for remark in
        ["(skipped)", "(SKIPPED, too slow)", "(deferred to v2)", "(skipped, not needed)", "(cancelled) - see 7"]
    {
        assert_eq!(phase(&format!("- [ ] T002 b {remark}")), "1 done: T001 a", "{remark}");
    }
    assert_eq!(phase("－ [ ] T002 b in\n  two lines\n  - a detail"), "1 ready: T001 a; T002 b in two lines");
    assert_eq!(phase("- [ ] T002 (Deferred) b\n- [x] T003 c\n  - [DONE] 3 tests pass"), "1 done: T001 a; T003 c");
    assert_eq!(phase("- [WIP] T002 b"), "1 held: T001 a; T002 b");

    for title in ["# Shop\n\n# Tasks: Search", "# Search\n## Tasks", "## 001 Search"] {
        let text = format!("{title}\n### Phase 1: A\n- [ ] T001 a\n### Phase 2: B\n- [ ] T002 b\n");
        assert_eq!(read("specs/001-a/tasks.md", &text), "1 ready: T001 a | 2 ready after 1: T002 b", "{title}");
    }
    let kiro = read(".kiro/specs/a/tasks.md", "- [x] 1.搭建\n- [ ] 2．登录\n- [ ] 3、支付\n");
    assert_eq!(kiro, "1 done: 1 搭建 | 2 ready: 2 登录 | 3 ready after 2: 3 支付");
    let story = |id, priority| json!({"id": id, "title": id, "priority": priority, "acceptanceCriteria": ["x"]});
    let stories = json!({"userStories": [story("A", "P2"), story("B", "P1")]});
    assert_eq!(read("prd.json", &stories.to_string()), "B ready: x | A ready after B: x");
}

#[test]
fn closing_a_task_of_backlog_md_ticks_every_kind_of_box_outside_code() {
    let (sandbox, path) = (Sandbox::with_backlog(&[]), "backlog/tasks/task-1 - A.md");
    let task = |status, mark| {
        let criteria = format!("1. [{mark}] a\n```sh\n# A comment\n- [ ] code\n```\n- ［{mark}］ b\n");
        format!("---\nid: task-1\ntitle: A\nstatus: {status}\n---\n## Acceptance Criteria\n{criteria}")
    };
    sandbox.write(path, task("To Do", ' ')).commit("Add a task");
    flock(&sandbox, "backlog").exits(0);
    assert_eq!(std::fs::read_to_string(sandbox.repo.join(path)).unwrap(), task("Done", 'x'));
}
