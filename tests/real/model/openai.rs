//! OpenAI's Responses protocol, for Codex.

use serde_json::{Value, json};

use super::{Move, Reply, Turn, items, words};

pub fn history(body: &Value) -> (String, Vec<String>) {
    let said = items(&body["input"]).filter(|item| item["role"] == "user").map(|item| words(&item["content"]));
    (said.collect(), items(&body["input"]).filter_map(|item| item.get("output")).map(words).collect())
}

pub fn reply(turn: &Turn, next: Move) -> Reply {
    if !is_strict(&turn.body["text"]["format"]["schema"]) {
        return error(400, json!({"type": "invalid_request_error", "message": "the schema is not strict"}));
    }
    let id = format!("call_{}", turn.results.len());
    let say = |text: String| json!({"type": "message", "id": "msg", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    let item = match next {
        Move::Write { path, text } => {
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch})
        }
        Move::Run(command) => {
            let arguments = json!({"cmd": command, "login": false, "yield_time_ms": 30_000}).to_string();
            json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": arguments})
        }
        Move::Read(path) => return reply(turn, Move::Run(format!("cat '{path}'"))),
        Move::Mcp { server, tool } => {
            let input = format!("text(await tools.mcp__{server}__{tool}({{}}))");
            json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": input})
        }
        Move::Answer(envelope) => say(envelope.to_string()),
        Move::Say(text) => say(text),
        Move::Limit { resets_at } => return error(429, json!({"type": "usage_limit_reached", "resets_at": resets_at})),
        Move::Refuse(status) => return error(status, json!({"message": format!("scripted {status}")})),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    Reply::Events(vec![
        json!({"type": "response.created", "response": {"id": "resp"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "resp", "usage": usage}}),
    ])
}

/// The provider's rule, which Codex does not check: every object is closed, and requires all its keys.
fn is_strict(schema: &Value) -> bool {
    match schema["type"].as_str() {
        Some("object") => {
            let required = |key: &String| items(&schema["required"]).any(|name| name == key);
            let mut properties = schema["properties"].as_object().into_iter().flatten();
            schema["additionalProperties"] == false && properties.all(|(key, value)| required(key) && is_strict(value))
        }
        Some("array") => is_strict(&schema["items"]),
        other => other.is_some(),
    }
}

fn error(status: u16, error: Value) -> Reply {
    Reply::Error { status, headers: Vec::new(), body: json!({"error": error}) }
}
