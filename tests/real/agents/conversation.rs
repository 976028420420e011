//! `continue_from` goes on in each agent's own conversation.

use serde_json::json;

use super::sandbox;
use crate::model::{Model, Move};

const PIPELINE: &str = "workers: {planner: {access: read}, coder: {access: write}}
phases:
  - {id: plan, worker: planner, prompt: Make a plan}
  - {id: wait, gate: hard}
  - {id: code, worker: coder, continue_from: plan, prompt: Carry it out}
";

#[test]
#[ignore = "needs the real agents; run .ci/agents"]
fn a_writer_continues_a_readers_conversation_after_a_resume() {
    for agent in ["claude", "codex", "gemini", "opencode"] {
        let model = Model::start(|turn| {
            let has_written = turn.body.to_string().contains("made.txt");
            if turn.prompt.contains("Carry it out") && !has_written {
                Move::write("made.txt", "x\n")
            } else {
                Move::ok(json!({}))
            }
        });
        let sandbox = sandbox(&model);
        let run = sandbox.pipeline(PIPELINE).launch(&["--agent", agent]).exits(3).field("run");
        sandbox.runner(&["approve", &run, "wait"]).exits(0);
        let ran = sandbox.runner(&["resume", &run, "--json"]).exits(0);
        let prompt = model.last_turn().prompt;
        assert!(prompt.contains("Make a plan") && !prompt.contains("The conversation so far"), "{agent}: {prompt}");
        assert_eq!(sandbox.delivered(&ran, "made.txt"), "x", "{agent}");
        assert_eq!(ran.json()["cost"]["input_tokens"], model.turns().len() * 100, "{agent}");
    }
}
