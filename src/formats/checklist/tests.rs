use serde_json::json;

use super::*;

const LIST: &str = "# Tasks\r\n\r\n## 1. 核心\r\n\r\n- [ ] 1.1 Parse (files: `src/a.rs`, src/b.rs)\r\n\
    * [X] **1.2** Print（Files：docs/）\r\n- [~] 1.3 Join\r\n  - files: src/a.rs\r\n  - Depends on: 1.2\r\n  - tags: Critical\r\n\
    - [1](link)\r\n```\r\n  - [] fenced\r\n```\r\n";

fn source(text: &str) -> Arc<Source> {
    Source::decode("tasks.md", text.as_bytes())
}

#[test]
fn tasks_have_their_fields_and_wait_for_those_they_may_collide_with() {
    let list = read(&source(LIST)).unwrap().value;
    let all = |key: &str| json!(list["items"].as_array().unwrap().iter().map(|task| &task[key]).collect::<Vec<_>>());
    for line_end in ["\n", "\r"] {
        assert_eq!(read(&source(&LIST.replace("\r\n", line_end))).unwrap().value, list);
    }
    assert_eq!(list["open"], json!(["1.1", "1.3", "4"]));
    assert_eq!(all("files"), json!([["src/a.rs", "src/b.rs"], ["docs/"], ["src/a.rs"], []]));
    assert_eq!(all("title"), json!(["Parse", "Print", "Join", "fenced"]));
    assert_eq!(all("previous"), json!([null, "1.1", "1.1", "1.3"]));
    assert_eq!(all("needs"), json!([[], [], ["1.1", "1.2"], ["1.1", "1.2", "1.3"]]));
    assert_eq!((&list["items"][2]["tags"], &list["items"][2]["section"]), (&json!(["critical"]), &json!("1. 核心")));
}

#[test]
fn ticking_changes_only_the_box() {
    let tick =
        |id: &str| Edit { select: Some(id.into()), set: [("done".into(), json!(true))].into(), ..Edit::default() };
    assert_eq!(edit(&source(LIST), &tick("1.3")).unwrap(), LIST.replace("[~]", "[x]"));
    assert_eq!(edit(&source(LIST), &tick("1.2")).unwrap(), LIST);
    assert_eq!(edit(&source(LIST), &tick("9")).unwrap_err().message, "tasks.md has no task `9`");
}

#[test]
fn a_repeated_number_and_a_later_prerequisite_are_refused() {
    let problems = read(&source("- [ ] 1 a (depends_on: 2)\n- [ ] 2 b\n- [ ] 2 c\n")).unwrap_err();
    let messages: Vec<_> = problems.iter().map(|problem| &problem.message).collect();
    assert_eq!(messages, ["task 1 depends on `2`, which is no task above it", "two tasks are numbered 2"]);
}

#[test]
fn a_task_waits_however_the_reason_is_written() {
    for (first, second, needs) in [
        ("a.ts", " (files: b.ts)", json!([])),
        ("a.ts", " (files: b.ts, depends_on: T1)", json!(["T1"])),
        ("a.ts", " (files: b.ts) (depends on T1)", json!(["T1"])),
        ("a.ts", "\n  - files: b.ts\n  - depends_on:\n    - T1", json!(["T1"])),
        ("app/(auth)/page.tsx, b.ts", " (files: b.ts)", json!(["T1"])),
        ("`a.ts` (new), `b.ts` (edit)", " (files: b.ts)", json!(["T1"])),
        ("src/*.ts", " (files: src/b.ts)", json!(["T1"])),
        ("src/*.ts", " (files: docs/b.md)", json!([])),
        ("`a.ts` and its tests", " (files: b.ts)", json!(["T1"])),
    ] {
        let list = read(&source(&format!("- [ ] T1 a (files: {first})\n- [ ] T2 b{second}\n"))).unwrap().value;
        assert_eq!((&list["items"][1]["needs"], &list["items"][1]["title"]), (&needs, &json!("b")), "{first} {second}");
    }
}

#[test]
fn wide_boxes_and_unnumbered_subtasks_are_tasks() {
    let text = "- [ ] 1 a\n  - [ ] part\n  - tags: x\n- ［ ］ 2 b\n- 【x】 3 c\n- 【注】 d\n";
    let list = read(&source(text)).unwrap().value;
    assert_eq!((&list["open"], &list["items"][0]["tags"]), (&json!(["1", "item-2", "2"]), &json!(["x"])));
    let tick = Edit { select: Some("2".into()), set: [("done".into(), json!(true))].into(), ..Edit::default() };
    assert_eq!(edit(&source(text), &tick).unwrap(), text.replace("［ ］", "［x］"));
}

#[test]
fn a_remark_names_earlier_tasks_or_else_waits_for_all() {
    let above: String = (1..=4).map(|n| format!("- [ ] T{n} a (files: {n}.ts)\n")).collect();
    for (remark, needs) in [
        ("(depends on T1-T3)", "T1 T2 T3"),
        ("(Depends on T1 – T2 and T4)", "T1 T2 T4"),
        ("(depends on: T2 to T3)", "T2 T3"),
        ("(depends on: T2 — the lexer, mostly)", "T2"),
        ("(depends on T1; fails until then)", "T1 T2 T3 T4"),
        ("(depends on T1 being done)", "T1 T2 T3 T4"),
        ("(depends on T6)", "T1 T2 T3 T4"),
        ("(depends on T3-T1)", "T1 T2 T3 T4"),
        ("(depends on the schema)", "T1 T2 T3 T4"),
    ] {
        let text = format!("{above}- [ ] T5 b (files: b.ts) {remark}\n- [ ] T6 c\n");
        assert_eq!(tasks(&source(&text)).unwrap()[4].needs.join(" "), needs, "{remark}");
    }
}

#[test]
fn numbers_and_fields_are_told_from_the_words_of_a_task() {
    for (text, expected) in [
        ("- [ ] T1.1 RED\n- [ ] T1.1 GREEN", ["1|T1.1 RED||", "2|T1.1 GREEN||"]),
        ("- [ ] Task 1.1: a\n- [ ] **Task 1.2:** b\n  - Depends on: Task 1.1", ["1.1|a||", "1.2|b||1.1"]),
        ("- [ ] `up(file: File)`\n- [ ] `b` (file: `b.ts`)", ["1|`up(file: File)`||", "2|`b`|b.ts|"]),
    ] {
        let shown =
            |task: &Task| format!("{}|{}|{}|{}", task.id, task.title, task.files.concat(), task.depends_on.concat());
        assert_eq!(tasks(&source(text)).unwrap().iter().map(shown).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_marks_of_spec_kit_and_kiro_are_neither_tasks_nor_part_of_an_id() {
    let text = "- [x] T001b Add\n- [ ]* 1.1 Test\n- [ ] T002 [P] Go (depends on T001b)\n\n- [P] marks parallel work\n";
    let list = read(&source(text)).unwrap().value;
    assert_eq!(list["open"], json!(["1.1", "T002"]));
    assert_eq!(list["items"][2]["depends_on"], json!(["T001b"]));
}
