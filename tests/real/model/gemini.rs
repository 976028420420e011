//! Google's protocol, for Gemini CLI.

use serde_json::{Value, json};

use super::{Move, Reply, items, words};

pub fn history(body: &Value) -> (String, Vec<String>) {
    let said = || items(&body["contents"]).filter(|content| content["role"] == "user").map(|it| &it["parts"]);
    let responses = said().flat_map(items).filter_map(|part| part["functionResponse"].get("response"));
    let result = |response: &Value| response["output"].as_str().map_or_else(|| response.to_string(), str::to_owned);
    (said().map(words).collect(), responses.map(result).collect())
}

pub fn reply(next: Move) -> Reply {
    let call = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let part = match next {
        Move::Write { path, text } => call("write_file", json!({"file_path": path, "content": text})),
        Move::Run(command) => call("run_shell_command", json!({"command": command})),
        Move::Read(path) => call("read_file", json!({"file_path": path})),
        Move::Mcp { server, tool } => call(&format!("mcp_{server}_{tool}"), json!({})),
        Move::Answer(envelope) => json!({"text": envelope.to_string()}),
        Move::Say(text) => json!({"text": text}),
        Move::Limit { .. } => {
            let violations = json!([{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]);
            return error(
                429,
                json!([{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations}]),
            );
        }
        Move::Refuse(status) => return error(status, json!([])),
    };
    Reply::Events(vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120},
    })])
}

fn error(status: u16, details: Value) -> Reply {
    let body = json!({"error": {"code": status, "message": format!("scripted {status}"), "details": details}});
    Reply::Error { status, headers: Vec::new(), body }
}
