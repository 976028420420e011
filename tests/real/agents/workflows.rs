//! The bundled pipelines, with real agents doing what a script tells them.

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
