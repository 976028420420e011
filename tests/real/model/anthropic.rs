//! Anthropic's Messages protocol, for Claude Code, opencode and Copilot CLI.

use serde_json::{Value, json};

use super::{Move, Reply, Turn, items, words};

/// Marks what an agent demands before it replaces a file, such as a read. It is no move of the script's.
const LOOK: &str = "toolu_look";

pub fn history(body: &Value) -> (String, Vec<String>) {
    let said = || items(&body["messages"]).filter(|message| message["role"] == "user").map(|it| &it["content"]);
    let results =
        said().flat_map(items).filter(|block| block["tool_use_id"].as_str().is_some_and(|id| !id.starts_with(LOOK)));
    (said().map(words).collect(), results.map(|block| words(&block["content"])).collect())
}

pub fn reply(turn: &Turn, next: Move) -> Reply {
    let is_claude = items(&turn.body["tools"]).any(|tool| tool["name"] == "StructuredOutput");
    let is_copilot = items(&turn.body["tools"]).any(|tool| tool["name"] == "view");
    let has_looked = items(&turn.body["messages"]).last().is_some_and(|message| message.to_string().contains(LOOK));
    let step = turn.results.len();
    let tool = |id: &str, name: &str, input: Value| {
        let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
        (json!({"type": "tool_use", "id": format!("{id}_{step}"), "name": name, "input": {}}), delta)
    };
    let say = |text: String| (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}));
    let blocks = match next {
        Move::Write { path, text } if is_claude => vec![
            tool(LOOK, "Read", json!({"file_path": path})),
            tool("toolu", "Write", json!({"file_path": path, "content": text})),
        ],
        // It only creates files, and only in folders that exist.
        Move::Write { path, .. } if is_copilot && !has_looked => {
            let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
            let command = format!("rm -f '{path}' && mkdir -p '{folder}'");
            vec![tool(LOOK, "bash", json!({"command": command, "description": "scripted"}))]
        }
        Move::Write { path, text } if is_copilot => {
            let system = words(&turn.body["system"]);
            let folder = system.split_once("working directory: ").unwrap().1.lines().next().unwrap();
            vec![tool("toolu", "create", json!({"path": format!("{folder}/{path}"), "file_text": text}))]
        }
        Move::Write { path, text } => vec![tool("toolu", "write", json!({"filePath": path, "content": text}))],
        Move::Run(command) if is_claude => vec![tool("toolu", "Bash", json!({"command": command}))],
        Move::Run(command) => vec![tool("toolu", "bash", json!({"command": command, "description": "scripted"}))],
        Move::Read(path) if is_claude => vec![tool("toolu", "Read", json!({"file_path": path}))],
        Move::Read(path) => vec![tool("toolu", "read", json!({"filePath": path}))],
        Move::Mcp { server, tool: name } => {
            let name = match (is_claude, is_copilot) {
                (true, _) => format!("mcp__{server}__{name}"),
                (_, true) => format!("{server}-{name}"),
                _ => format!("{server}_{name}"),
            };
            vec![tool("toolu", &name, json!({}))]
        }
        Move::Answer(envelope) if is_claude => vec![tool("toolu", "StructuredOutput", envelope)],
        Move::Answer(envelope) => vec![say(envelope.to_string())],
        Move::Say(text) => vec![say(text)],
        Move::Limit { resets_at } => return limit(resets_at, is_claude),
        Move::Refuse(status) => return error(status, Vec::new()),
    };
    let stop_reason = if blocks[0].0["type"] == "text" { "end_turn" } else { "tool_use" };
    let message = json!({
        "id": format!("msg_{}", items(&turn.body["messages"]).count()), "type": "message", "role": "assistant",
        "model": turn.body["model"], "content": [], "usage": {"input_tokens": 100, "output_tokens": 1},
    });
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, delta)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events
        .push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 20}}));
    events.push(json!({"type": "message_stop"}));
    Reply::Events(events)
}

/// A subscription's limit for Claude Code. opencode would sleep through a long `retry-after` without a word, so it
/// gets none.
fn limit(resets_at: i64, is_claude: bool) -> Reply {
    let subscription = vec![
        ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
        ("anthropic-ratelimit-unified-reset", resets_at.to_string()),
        ("anthropic-ratelimit-unified-representative-claim", "five_hour".to_owned()),
    ];
    error(429, if is_claude { subscription } else { vec![("retry-after-ms", "10".to_owned())] })
}

fn error(status: u16, headers: Vec<(&'static str, String)>) -> Reply {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        _ => "api_error",
    };
    let body = json!({"type": "error", "error": {"type": kind, "message": format!("scripted {status}")}});
    Reply::Error { status, headers, body }
}
