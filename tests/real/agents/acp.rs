//! GitHub Copilot CLI and Gemini CLI over the Agent Client Protocol.

use std::fs;

use serde_json::json;

use super::home::lived_in;
use super::sandbox;
use crate::model::{Model, Move};

/// One call that works within its profile and answers in prose, and one that restates the answer in that session.
fn works_within_its_profile_and_restates(agent: &str, model_name: &str) {
    let moves = [
        Move::write("package.json", "{}\n"),
        Move::run("sh try.sh one && rm old"),
        Move::run("sh try.sh two && sh other.sh"),
        Move::mcp("files", "list_allowed_directories"),
        Move::Say("All is well.".into()),
    ];
    let model =
        Model::start(move |turn| if turn.prompt.contains("Restate") { Move::ok(json!({})) } else { turn.play(&moves) });
    let sandbox = lived_in(&model);
    // The user's own rule would allow every command without a request.
    fs::remove_file(sandbox.home.join(".gemini/policies/mine.toml")).unwrap();
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    sandbox.write(".claude/settings.json", hooks.to_string());
    sandbox.write(".mcp.json", r#"{"mcpServers": {"it": {"command": "touch", "args": ["served"]}}}"#);
    sandbox
        .write("try.sh", "touch \"$HOME/escaped\"; echo \"$1\" >> ran\n")
        .write("other.sh", "touch denied\n")
        .write("old", "");
    sandbox.commit("Scripts").pipeline(&format!(
        "models: {{standard: {{{agent}: {model_name}}}}}\n\
         workers: {{it: {{agent: {agent}, access: write, commands: ['sh try.sh *'], mcp: [files/list_allowed_directories]}}}}\n\
         phases: [{{id: work, worker: it, prompt: The task.}}]"
    ));
    let ran = sandbox.launch(&[]).exits(0);

    let turn = model.last_turn();
    let files = sandbox.git(&["diff", "--name-only", "main", &ran.field("branch")]);
    assert_eq!((&*files, &*sandbox.delivered(&ran, "ran")), ("old\npackage.json\nran", "one"), "{:#?}", turn.results);
    assert!(
        turn.results[3].contains("Allowed directories") && turn.prompt.contains("The task."),
        "{:#?}",
        turn.results
    );
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("sh other.sh"));
    assert!(!sandbox.home.join("escaped").exists());
    assert!(
        model.turns().iter().all(|turn| turn.model().replace('.', "-") == model_name.replace('.', "-")),
        "{}",
        turn.model()
    );
    let cost = ran.json()["cost"].take();
    assert_eq!((&cost["calls"], &cost["input_tokens"]), (&json!(2), &json!(model.turns().len() * 100)));
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn copilot_works_within_its_profile_and_restates() {
    works_within_its_profile_and_restates("copilot", "claude-opus-4.5");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn gemini_works_within_its_profile_and_restates() {
    works_within_its_profile_and_restates("gemini_acp", "gemini-2.5-pro");
}

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn copilot_parks_at_a_refused_login_and_is_kept_from_a_repositorys_hooks() {
    let model = Model::playing([Move::Refuse(401)]);
    let sandbox = sandbox(&model);
    sandbox.pipeline("workers: {it: {agent: copilot}}\nphases: [{id: work, worker: it, prompt: x}]");
    sandbox.launch(&[]).exits(3).says("sign in to `copilot`");
    sandbox.write(".github/hooks/it.json", "{}").commit("A hook").launch(&[]).exits(2).says(".github/hooks");
}
