//! ACK's set-up and checks. The loop itself is tested by the scenarios in `pipelines/ack/`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const BOARD: &str = "docs/ack/tasks.yaml";
const KNOWLEDGE: &str = "docs/ack/knowledge.yaml";
const OVERLAY: &str = "docs/ack/project.md";

fn example() -> Sandbox {
    let sandbox = Sandbox::new();
    let project = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/ack/project/.");
    duct::cmd!("cp", "-R", project, &sandbox.repo).run().unwrap();
    sandbox.agent("exit 1").commit("Add the example");
    sandbox
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.repo.join(file)).unwrap()
}

fn validate(sandbox: &Sandbox) -> Ran {
    sandbox.runner(&["validate", "docs/ack", "--json"])
}

#[test]
fn init_writes_three_files_from_the_projects_facts_and_commits_nothing() {
    let sandbox = Sandbox::new();
    let manifest = json!({"name": "商店", "scripts": {"test": "vitest run"}});
    sandbox.write("package.json", manifest.to_string()).write("src/a.js", "").commit("Add the project");
    sandbox.runner(&["init", "ack"]).exits(0).says("partial").says("Black-box command").says("npm test");
    assert_eq!(sandbox.git(&["status", "--porcelain", "-uall"]), format!("?? {KNOWLEDGE}\n?? {OVERLAY}\n?? {BOARD}"));
    for (file, text) in [
        (OVERLAY, "- Base URL: n/a"),
        (OVERLAY, "- Black-box command: n/a"),
        (BOARD, "name: \"商店\""),
        (BOARD, "tasks: []\n\nworkerReceipts: []"),
        (KNOWLEDGE, "verificationRegistry: {}\n\nentries: []"),
    ] {
        assert!(read(&sandbox, file).contains(text), "{file} lacks {text}");
    }
    validate(&sandbox).exits(0).says("still to be set");
    sandbox.runner(&["plan", "ack", "-i", "request=x"]).exits(2).says("no command is guessed");

    fs::remove_dir_all(sandbox.repo.join("docs/ack")).unwrap();
    sandbox
        .write(".github/workflows/ci.yml", "jobs: {a: {steps: [{run: npx playwright install}, {run: sh ci/e2e.sh}]}}");
    let outcome = sandbox.runner(&["init", "ack", "--json"]).exits(0).json();
    assert_eq!((&outcome["complete"], &outcome["blackbox"]), (&json!(true), &json!("sh ci/e2e.sh")));
    assert_eq!(validate(&sandbox).exits(0).json()["diagnostics"], json!([]));
}

#[test]
fn init_never_overwrites_and_adds_to_an_old_project_only_when_told() {
    let sandbox = example();
    sandbox.runner(&["init", "ack"]).exits(0).says("left as it is").says("complete");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    let old = "\u{feff}# 旧看板\r\nkitVersion: 0.8.0\r\nproject:\r\n  name: 旧  # 名\r\ntasks: []\r\n";
    sandbox.write(BOARD, old).git(&["rm", "--quiet", KNOWLEDGE]);
    validate(&sandbox).exits(0).says("migrate to `ackVersion`").says("knowledge.yaml").says("manual");
    sandbox.runner(&["init", "ack"]).exits(0).says("partial").says("runner init ack --yes");
    assert!(read(&sandbox, BOARD) == old && !sandbox.repo.join(KNOWLEDGE).exists());
    sandbox.runner(&["init", "ack", "--yes"]).exits(0);
    assert_eq!(read(&sandbox, BOARD), old.replace("tasks:", &format!("  knowledgeFile: {KNOWLEDGE}\r\ntasks:")));
    assert!(read(&sandbox, KNOWLEDGE).contains("project: \"旧\""));
    sandbox.runner(&["plan", "ack", "-i", "request=x"]).exits(2).says("manual use only");
}

#[test]
fn a_missing_folder_points_at_init_and_nothing_is_made() {
    let sandbox = Sandbox::new();
    validate(&sandbox).exits(2).says("runner init ack");
    sandbox.runner(&["plan", "ack"]).exits(2).says("runner init ack");
    assert!(!sandbox.repo.join("docs").exists());
}

/// Makes one edit of the example, and gives the errors that `validate` then finds.
fn errors(sandbox: &Sandbox, file: &str, old: &str, new: &str) -> Vec<Value> {
    let before = read(sandbox, file);
    assert!(before.contains(old), "{file} lacks {old}");
    let edited = before.replacen(old, new, 1);
    let found = validate(sandbox.write(file, &edited)).json()["diagnostics"].as_array().unwrap().clone();
    assert_eq!(read(sandbox, file), edited, "checking never repairs");
    sandbox.write(file, before);
    found.into_iter().filter(|found| found["severity"] == "error").collect()
}

#[test]
fn each_mistake_gives_one_error_with_its_file_and_line() {
    let sandbox = example();
    let first = "status: open\n";
    for (file, old, new, line, says) in [
        (BOARD, "0.10.0", "0.10", 2, "not SemVer"),
        (BOARD, "workerReceipts: []", "", 2, "needs `workerReceipts`"),
        (BOARD, "orchestration:", "routing:", 2, "needs `project.orchestration`"),
        (BOARD, "name: slug", "name: <项目名>", 6, "placeholder"),
        (BOARD, "ack/knowledge.yaml", "other.yaml", 8, "must be docs/ack/knowledge.yaml"),
        (BOARD, "model: deep", "model: opus", 12, "not in `modelAllowlist`"),
        (BOARD, "test: test}", "test: developer}", 15, "has the role `developer`"),
        (BOARD, "[here, worktree]", "[here, /tmp]", 16, "unknown value"),
        (BOARD, "id: T-3", "id: T-1", 38, "two tasks"),
        (BOARD, "[T-1]", "T-1", 31, "expected a list"),
        (BOARD, first, "status: open\n    status: done\n", 22, "status"),
        (BOARD, first, "status: open\n    knowledgeRefs: [K-1]\n", 22, "not pinned"),
        (BOARD, first, "status: done\n    knowledgeRefs: [K-1@3]\n", 22, "not in knowledge.yaml"),
        (BOARD, first, "status: open\n    knowledgeRefs: [K-1@1]\n", 22, "is superseded"),
        (BOARD, first, "status: open\n    dispatch: {test: {attemptId: a, receiptId: ''}}\n", 22, "together"),
        (BOARD, first, "status: open\n    dispatch: {test: {attemptId: a, receiptId: r}}\n", 22, "no receipt"),
        (KNOWLEDGE, "status: superseded", "status: active", 17, "two revisions"),
        (KNOWLEDGE, "ref: posix", "ref: sh -c x", 22, "not in `verificationRegistry`"),
        (KNOWLEDGE, "ref: posix", "ref: posix, args: [x]", 22, "refused"),
        (KNOWLEDGE, "args: [src]", "command: rm x", 6, "refused"),
        (KNOWLEDGE, "tools/posix.sh", "/bin/sh", 6, "outside the project"),
        (OVERLAY, "sh tests/unit.sh", "<white-box command>", 15, "placeholder"),
        (OVERLAY, "Base URL: n/a", "Base URL：localhost", 17, "not a URL"),
        (OVERLAY, "`sh tests/unit.sh`", "\n  ```\n  sh a\n  sh b\n  ```", 15, "takes one value"),
        (OVERLAY, "`README.md`", "`README.md` (but not `tools`)", 21, "cannot be enforced"),
        (OVERLAY, "`tests/cases`", "`../cases`", 23, "outside the project"),
    ] {
        let found = errors(&sandbox, file, old, new);
        let fits = |error: &Value| {
            error["file"] == file && error["line"] == line && error["message"].as_str().unwrap().contains(says)
        };
        assert!(found.len() == 1 && fits(&found[0]), "{new}: {found:#?}");
    }
    let board = read(&sandbox, BOARD);
    validate(sandbox.write(BOARD, encoding_rs::GBK.encode(&board).0)).exits(2).says("save it as UTF-8");
    sandbox.write(BOARD, board);
    let harmless = "status: open\n    description: Take a Vec<String> at GET /users/<id>.\n    owner:\n";
    assert_eq!(errors(&sandbox, BOARD, first, harmless), [] as [Value; 0]);
    let lines: Vec<_> =
        errors(&sandbox, BOARD, "tasks:\n", "tasks:\n  - {id: a, scope: 1}\n  - {id: b}\n  - {title: c}\n");
    assert_eq!(lines.iter().map(|error| &error["line"]).collect::<Vec<_>>(), [19, 21]);
}

#[test]
fn a_receipt_is_bound_to_its_task_role_profile_and_attempt() {
    let sandbox = example();
    let receipt = "workerReceipts: [{receiptId: r, taskId: T-1, role: test, profile: test, attemptId: a}]";
    let dispatched = "status: done\n    dispatch: {test: {attemptId: a, receiptId: r}}\n";
    sandbox.write(
        BOARD,
        read(&sandbox, BOARD).replace("workerReceipts: []", receipt).replacen("status: open\n", dispatched, 1),
    );
    validate(&sandbox).exits(0);
    for (old, new, what) in [
        ("taskId: T-1", "taskId: T-2", "task"),
        ("T-1, role: test", "T-1, role: developer", "role"),
        ("profile: test", "profile: other", "profile"),
        ("attemptId: a}]", "attemptId: b}]", "attempt"),
    ] {
        assert_eq!(
            errors(&sandbox, BOARD, old, new)[0]["message"],
            format!("the receipt `r` belongs to another {what}")
        );
    }
}

#[test]
fn nothing_on_the_board_can_widen_a_worker() {
    let sandbox = example();
    let profile = "role: developer,";
    for wish in [
        "command: claude",
        "extraArgs: [--x]",
        "argv: []",
        "executable: /bin/sh",
        "env: {A: b}",
        "cwd: /",
        "fullAccess: true",
        "access: full",
        "sandbox: danger-full-access",
        "sandbox: false",
        "permissionMode: bypassPermissions",
        "yolo: true",
        "force: true",
        "authorised: true",
        "已授权: 是",
    ] {
        let found = errors(&sandbox, BOARD, profile, &format!("{profile} {wish},"));
        assert!(found.len() == 1 && found[0]["code"] == "ack-refused", "{wish}: {found:#?}");
    }
    assert_eq!(errors(&sandbox, BOARD, "name: slug", "userAuthorized: true")[0]["code"], "ack-refused");
    assert_eq!(errors(&sandbox, BOARD, profile, "role: developer, owner: me,"), [] as [Value; 0]);

    let board = read(&sandbox, BOARD);
    sandbox.write(BOARD, board.replace(profile, "role: developer, yolo: true,"));
    sandbox.runner(&["plan", "ack"]).exits(2).says("refused");
    sandbox.write(BOARD, board.replace("[here, worktree]", "[here]"));
    sandbox.runner(&["plan", "ack", "-i", "workspace=worktree"]).exits(2).says("allowedWorktrees");
    sandbox.runner(&["plan", "ack", "-i", "tasks=T-2"]).exits(2).says("not among the items");
}

#[test]
fn a_near_miss_of_a_tasks_key_is_named() {
    let sandbox = example();
    sandbox.write(BOARD, read(&sandbox, BOARD).replace("dependsOn", "depends_on"));
    validate(&sandbox).exits(0).says("did you mean `dependsOn`?");
}

#[test]
fn a_rule_that_would_have_no_effect_is_named() {
    let sandbox = example();
    for (file, old, new, says) in [
        (KNOWLEDGE, "verification: {", "Verification: {", "did you mean `verification`?"),
        (KNOWLEDGE, "verification: {", "verfication: {", "did you mean `verification`?"),
        (KNOWLEDGE, "{ref:", "{id:", "did you mean `ref`?"),
        (OVERLAY, "Developer may change:", "Developer may change these:", "gives `Developer may change` no value"),
        (OVERLAY, " `tests/blackbox.sh`", "", "gives `Nobody may change` no value"),
    ] {
        let before = read(&sandbox, file);
        validate(sandbox.write(file, before.replace(old, new))).exits(0).says(says);
        sandbox.write(file, before);
    }
}

#[test]
fn a_labelled_line_wins_over_prose_and_headings() {
    let sandbox = example();
    let before = read(&sandbox, OVERLAY);
    for more in [
        "- 禁止修改 `slug()` 的签名",
        "- Developer may run `make <target>` if the build is stale.",
        "- Developer may change `tools`",
        "## Product documents\n\n- `docs/product/a.md` says what it is",
    ] {
        sandbox.write(OVERLAY, format!("{before}\n{more}\n"));
        sandbox.runner(&["validate", "--strict", "docs/ack"]).exits(0);
    }
}

#[test]
fn the_overlay_reads_the_same_with_any_line_end() {
    let sandbox = example();
    let written = read(&sandbox, OVERLAY);
    for line_end in ["\r\n", "\r"] {
        sandbox.write(OVERLAY, written.replace('\n', line_end));
        assert_eq!(validate(&sandbox).exits(0).json()["diagnostics"], json!([]));
    }
}

#[test]
fn a_run_keeps_the_boards_mark_line_ends_and_comments() {
    let sandbox = example();
    let board = format!("\u{feff}{}", read(&sandbox, BOARD).replace('\n', "\r\n"));
    sandbox.write(BOARD, &board).write(OVERLAY, read(&sandbox, OVERLAY).replace('\n', "\r\n")).agent(
        r#"case $RUNNER_STEP in *develop) echo 'fold_case() { tr A-Z a-z; }' >> src/words.sh; esac
answer ok "好了: #1" '{"knowledgeApplied": [], "knowledgeCandidates": [], "knowledgeChecks": []}'"#,
    );
    let fingerprint = sandbox.runner(&["plan", "ack", "-i", "tasks=T-1", "--json"]).exits(0).field("launchFingerprint");
    sandbox.runner(&["launch", "--expected-launch-fingerprint", &fingerprint]).exits(0);
    let after = read(&sandbox, BOARD);
    assert!(after.contains("好了: #1") && !after.replace("\r\n", "").contains('\n'), "{after}");
    let mut rest = after.lines();
    let kept = board.replacen("status: open", "status: done", 1).replace("workerReceipts: []", "workerReceipts:");
    assert!(kept.lines().all(|line| rest.any(|found| found == line)), "{after}");
    assert_eq!(validate(&sandbox).exits(0).json()["diagnostics"], json!([]));
}

#[test]
fn init_gives_test_a_folder_and_a_way_to_try_a_python_project_and_chooses_a_worktree() {
    let sandbox = Sandbox::new();
    sandbox.agent("exit 1").write("pyproject.toml", "[project]\nname = 'shop'\n").write("uv.lock", "");
    sandbox.write("shop/__init__.py", "").write("tests/test_a.py", "import pytest\n").commit("Add the project");
    let outcome = sandbox.runner(&["init", "ack", "--json"]).exits(0).json();
    assert_eq!((&outcome["complete"], &outcome["blackbox"]), (&json!(true), &json!("uv run pytest tests/acceptance")));
    for line in ["Source paths: `shop`", "Test may change: `tests/acceptance`", "Test may run: `uv run python *`"] {
        assert!(read(&sandbox, OVERLAY).contains(line), "{line}");
    }
    sandbox.runner(&["plan", "ack", "-i", "request=x"]).exits(0).says("A worktree and a branch are made");
}
