//! Checkpoints as other agents and editors leave them. The pipeline itself is tested by its scenarios.

use crate::support::Sandbox;

const FILE: &str = ".ai-proj/req-41.state.json";

/// It has prose for a command, a slash command, and evidence of a stage that it has not reached.
const UNTIDY: &str = r#"{
  "req_id": 41,
  "stage": "review",
  "updated_at": "2026-03-04T09:30:00+08:00",
  "evidence": [
    {"stage": "dev", "command": "make test && /req ci", "result": "pass", "artifact": "合并请求 8"},
    {"stage": "staging", "command": "照约定部署", "result": "deployed", "artifact": "首页可以打开"}
  ],
  "next_command": "/req cr",
  "blockers": [{"type": "soft", "reason": "范围待用户确认", "needs": "用户"}]
}"#;

#[test]
fn an_untidy_checkpoint_validates_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let windows = format!("\u{feff}{}\r\n\r\n", UNTIDY.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [UNTIDY.as_bytes(), UNTIDY.replace("  ", "\t").as_bytes(), windows.as_bytes(), &utf16] {
        sandbox.write(FILE, bytes).runner(&["validate", "--strict", FILE]).exits(0);
    }
}

#[test]
fn a_broken_checkpoint_is_refused_with_its_place_and_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.agent("exit 1").write(".runner/req.yaml", "version: 1\nextends: req\nvars: {ci: 'true'}\n");
    for (broken, line, words) in [
        (UNTIDY.replace("\"review\"", "\"reveiw\""), 3, "did you mean `review`?"),
        (UNTIDY.replace("41", "\"41\""), 2, "invalid type"),
        (UNTIDY.replace("\"soft\"", "true"), 10, "invalid type"),
        (UNTIDY.replace("+08:00", ""), 4, "not a time with an offset"),
        (UNTIDY.replace("\"next_command\"", "\"stage\": \"dev\", \"next_command\""), 9, "duplicate"),
        (UNTIDY[..UNTIDY.find("照约定").unwrap()].to_owned(), 7, "cut off"),
    ] {
        let ran = sandbox.write(FILE, &broken).runner(&["validate", "--json", FILE]).exits(2).says(words);
        assert_eq!(ran.json()["diagnostics"][0]["line"], line, "{broken}");
        sandbox.runner(&["launch", "req", "--yes", "-i", "id=41", "-i", "requirement=Any"]).exits(2).says(words);
        assert_eq!(std::fs::read_to_string(sandbox.repo.join(FILE)).unwrap(), broken);
    }
}

#[test]
fn another_requirements_checkpoint_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.agent("exit 1").write(".runner/req.yaml", "version: 1\nextends: req\nvars: {ci: 'true'}\n");
    sandbox.write(FILE, UNTIDY.replace("41", "42"));
    sandbox.runner(&["plan", "req", "-i", "id=41", "-i", "requirement=Any"]).exits(2).says("another requirement");
}
