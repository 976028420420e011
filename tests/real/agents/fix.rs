//! The `fix` pipeline with the real Claude Code, in a Rust project.

use std::path::Path;

use serde_json::json;

use super::sandbox;
use crate::model::{Model, Move};

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn fix_by_fingerprint_mends_a_failed_check_and_leaves_the_checkout_alone() {
    let library = |body: &str| format!("pub fn double(n: u32) -> u32 {{ {body} }}\n");
    let model = Model::start(move |turn| {
        if turn.prompt.contains("Review a change") {
            turn.play(&[Move::run("cargo test --offline"), Move::ok(json!({"concerns": []}))])
        } else if turn.prompt.contains("left: 9") {
            let (single, all) =
                (Move::run("cargo test --offline three"), Move::run("cargo test --offline 2>&1 | tail -n 40"));
            turn.play(&[Move::write("src/lib.rs", &library("n + n")), single, all, Move::ok(json!({}))])
        } else {
            turn.play(&[Move::write("src/lib.rs", &library("n * n")), Move::ok(json!({}))])
        }
    });
    let mut sandbox = sandbox(&model);
    ["cc", "ld"].iter().for_each(|tool| sandbox.link(tool));
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    sandbox.env.push(("PATH".into(), format!("{}:{}", sandbox.bin.display(), toolchain.display())));
    sandbox.write("Cargo.toml", "[package]\nname = \"it\"\nedition = \"2021\"\n[lib]\ntest = false\ndoctest = false\n");
    sandbox.write(
        "tests/it.rs",
        "#[test] fn two() { assert_eq!(it::double(2), 4); }\n#[test] fn three() { assert_eq!(it::double(3), 6); }\n",
    );
    sandbox.write("src/lib.rs", library("n")).write(".gitignore", "target\nCargo.lock\n");
    sandbox
        .write(".runner/fix.yaml", "version: 1\nextends: fix\nvars: {check: cargo test --offline}\n")
        .commit("A bug");
    sandbox.write("README.md", "Staged.\n").git(&["add", "README.md"]);
    sandbox.write("README.md", "Unstaged.\n").write("notes", "Untracked.\n");
    let checkout = || {
        ["status --porcelain=v2 --branch --ignored", "diff", "diff --cached", "stash list"]
            .map(|it| sandbox.git(&it.split(' ').collect::<Vec<_>>()))
    };
    let before = checkout();

    let plan = sandbox.runner(&["plan", "fix", "-i", "task=Make double double", "--json"]).exits(0);
    assert!(model.turns().is_empty());
    let ran = sandbox.runner(&["launch", "--fingerprint", &plan.field("launchFingerprint"), "--json"]).exits(0);

    assert_eq!([1, 2].map(|round| ran.step(&format!("build[{round}]/test"))["status"].take()), ["failed", "ok"]);
    assert_eq!(
        (&ran.json()["verified"], sandbox.delivered(&ran, "src/lib.rs") + "\n"),
        (&json!(true), library("n + n"))
    );
    assert_eq!(checkout(), before);
    let mended = model.turns().into_iter().find(|turn| turn.results.len() == 3).unwrap().results;
    assert!(mended[1].contains("1 passed; 0 failed") && mended[2].contains("2 passed"), "{mended:#?}");
    assert!(model.last_turn().results[0].contains("2 passed"), "{:?}", model.last_turn().results);
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn ack_gives_each_role_its_own_commands_and_records_the_task() {
    let words = "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n";
    let model = Model::start(move |turn| {
        if turn.prompt.contains("You are the Developer") {
            let outputs = json!({"knowledgeApplied": ["K-1@2"], "knowledgeCandidates": []});
            turn.play(&[Move::write("src/words.sh", words), Move::run("sh tests/unit.sh"), Move::ok(outputs)])
        } else if turn.prompt.contains("You are Test") {
            let (outside, inside) = (Move::run("sh src/slug.sh 'Black Box'"), Move::run("sh tests/unit.sh"));
            turn.play(&[outside, inside, Move::ok(json!({"knowledgeChecks": []}))])
        } else {
            Move::ok(json!({}))
        }
    });
    let sandbox = sandbox(&model);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/ack/project/.");
    duct::cmd!("cp", "-R", example, &sandbox.repo).run().unwrap();

    let plan = sandbox.commit("Add the example").runner(&["plan", "ack", "-i", "tasks=T-1", "--json"]).exits(0);
    sandbox.runner(&["launch", "--fingerprint", &plan.field("launchFingerprint")]).exits(0);

    let results = |role: &str| model.turns().into_iter().rfind(|turn| turn.prompt.contains(role)).unwrap().results;
    let (developer, test) = (results("You are the Developer"), results("You are Test"));
    assert!(developer[1].contains("2 filters work"), "{developer:#?}");
    assert!(test[0].contains("black-box") && !test[1].contains("2 filters work"), "{test:#?}");
    assert_eq!(sandbox.git(&["diff", "--name-only"]), "docs/ack/tasks.yaml\nsrc/words.sh");
    assert_eq!(sandbox.git(&["diff"]).matches("+    agent: claude").count(), 3);
    sandbox.runner(&["validate", "--strict", "docs/ack"]).exits(0);
}
