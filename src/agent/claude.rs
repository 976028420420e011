//! Claude Code: `claude -p` with no settings but ours, and its `stream-json` events.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::adapter::{Adapter, Request, Variables, Vendor};
use super::pattern::Pattern;
use super::reader::{Heard, Stream, text, tokens, tool_call};
use super::{Launch, envelope, instructions, probe};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};

pub struct Claude;

impl Adapter for Claude {
    fn vendor(&self) -> Option<&'static Vendor> {
        Some(&Vendor {
            package: "@anthropic-ai/claude-code",
            tested: "2.1.358",
            models: ["haiku", "sonnet", "opus"],
            keys: &[
                ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
                ("CLAUDE_CODE_USE_VERTEX", "Google Cloud"),
                ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
                ("ANTHROPIC_AUTH_TOKEN", "a gateway's token"),
                ("ANTHROPIC_API_KEY", "an API key"),
                ("CLAUDE_CODE_OAUTH_TOKEN", "a subscription"),
            ],
            homes: &["CLAUDE_CONFIG_DIR"],
            sign_in: "run `claude auth login`",
            reports_cost: true,
            own_sandbox: false,
            obeys: None,
        })
    }

    fn unenforced(&self, _: Access, commands: &[String], _: bool, _: Option<Effort>) -> Vec<&'static str> {
        let unmatched =
            commands.iter().any(|it| matches!(Pattern::parse(it), Ok(Pattern::Exact(text)) if text.contains('*')));
        unmatched
            .then_some("an entry of `commands` with a `*` inside allows nothing unless it also ends in `*`")
            .into_iter()
            .collect()
    }

    fn is_signed_out(&self, program: &Path, variables: &Variables) -> bool {
        probe::ask(self, program, &["auth", "status"], variables)
            .is_ok_and(|said| serde_json::from_str::<Value>(&said.stdout).is_ok_and(|it| it["loggedIn"] == false))
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        let call = request.call;
        let (mut tools, mut allowed) = (vec!["Read", "Glob", "Grep"], Vec::new());
        if request.may_write() {
            tools.extend(["Edit", "Write", "NotebookEdit"]);
            allowed.push("Edit(./**)".to_owned());
        }
        if !request.commands.is_empty() {
            tools.push("Bash");
            allowed.extend(request.commands.iter().map(|pattern| rule(*pattern)));
        }
        if call.web {
            tools.extend(["WebFetch", "WebSearch"]);
            allowed.extend(["WebFetch", "WebSearch"].map(str::to_owned));
        }
        launch.args(["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"]);
        // Left on, the repository's hooks and servers would run, and its rules would add to ours.
        launch.args(["--setting-sources", "", "--strict-mcp-config"]);
        launch.option("tools", tools.join(","));
        // `--allowedTools` splits its values at commas and spaces, so a pattern could add rules of its own there.
        let settings = launch.file(request, "settings.json", json!({"permissions": {"allow": allowed}}).to_string());
        launch.option("settings", settings);
        launch.option("model", &call.model);
        launch.option("json-schema", envelope::schema(&call.outputs).to_string());
        if let Some(effort) = call.effort {
            launch.option("effort", effort.to_string());
        }
        if let Some(usd) = call.max_usd {
            launch.option("max-budget-usd", format!("{:.6}", usd.max(0.000_001)));
        }
        if let Some(id) = &request.conversation {
            launch.option("resume", id);
        }
        if let Some(notes) = instructions::gather(request.workspace, &["CLAUDE.md", ".claude/CLAUDE.md"]) {
            let notes = launch.file(request, "instructions.md", notes);
            launch.option("append-system-prompt-file", notes);
        }
        for switch in ["BACKGROUND_TASKS", "NONESSENTIAL_TRAFFIC", "AUTO_MEMORY"] {
            launch.set(&format!("CLAUDE_CODE_DISABLE_{switch}"), "1");
        }
        launch.set("DISABLE_AUTOUPDATER", "1");
        launch.set("CLAUDE_CODE_TMPDIR", request.scratch);
        launch.writable.push(request.variables.folder("CLAUDE_CONFIG_DIR", ".claude"));
        launch
            .writable
            .extend(Some(request.variables.folder("HOME", "").join(".claude.json")).filter(|it| it.exists()));
        Ok(())
    }

    fn stream(&self) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

/// A permission rule. Its text is unescaped twice: out of the brackets, and then, if it has a wildcard, as a pattern.
fn rule(pattern: Pattern) -> String {
    let content = match pattern {
        Pattern::Exact(text) if !text.contains('*') => text.to_owned(),
        _ => pattern.wildcard(|text| text.replace('\\', r"\\").replace('*', r"\*")),
    };
    // A last `:*` is an older way to write ` *`.
    let content = if content.ends_with(":*") { content + "*" } else { content };
    format!("Bash({})", content.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)"))
}

#[derive(Default)]
struct Events {
    /// Each block of a message repeats that message's usage.
    counted_message: String,
    /// The class of the last API failure.
    failure: String,
    resets_at: Option<Timestamp>,
}

impl Stream for Events {
    fn line(&mut self, line: &str, heard: &mut Heard) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "api_retry") => {
                let (class, status) = (text(&event["error"]), &event["error_status"]);
                let fault = self.api_fault(class, status, "", heard);
                heard.retry(fault, &status.as_u64().map_or(class.to_owned(), |status| format!("{class} ({status})")));
            }
            ("rate_limit_event", _) => {
                let info = &event["rate_limit_info"];
                let second = info["resetsAt"].as_i64().filter(|_| info["status"] == "rejected");
                self.resets_at = second.and_then(|second| Timestamp::from_second(second).ok());
            }
            ("result", _) => self.result(&event, heard),
            _ if heard.is_over() => {}
            ("assistant", _) if event["error"].is_string() => text(&event["error"]).clone_into(&mut self.failure),
            ("assistant", _) => self.message(&event["message"], heard),
            ("user", _) => heard.progress(),
            _ => {}
        }
    }
}

impl Events {
    fn message(&mut self, message: &Value, heard: &mut Heard) {
        heard.progress();
        self.failure.clear();
        for block in message["content"].as_array().into_iter().flatten() {
            match text(&block["type"]) {
                "tool_use" if block["name"] == "StructuredOutput" => heard.action("answering"),
                "tool_use" => heard.action(&tool_call(&block["name"], &block["input"])),
                "text" => heard.action(text(&block["text"])),
                _ => {}
            }
        }
        if text(&message["id"]) != self.counted_message {
            text(&message["id"]).clone_into(&mut self.counted_message);
            heard.usage = heard.usage + usage(&message["usage"]);
        }
    }

    fn result(&self, result: &Value, heard: &mut Heard) {
        heard.conversation = result["session_id"].as_str().map(str::to_owned);
        heard.conversation_usage(Usage {
            usd: result["total_cost_usd"].as_f64().filter(|usd| *usd >= 0.0),
            ..Usage::default()
        });
        heard.usage = heard.usage + usage(&result["usage"]);
        for denial in result["permission_denials"].as_array().into_iter().flatten() {
            heard.denial(&tool_call(&denial["tool_name"], &denial["tool_input"]));
        }
        let said = text(&result["result"]);
        let errors = result["errors"].as_array().into_iter().flatten().map(text);
        let detail = errors.chain([said]).collect::<Vec<_>>().join(" ");
        let fault = match text(&result["subtype"]) {
            "success" if result["is_error"] == false => match &result["structured_output"] {
                Value::Null if said.trim().is_empty() => {
                    return heard.fault(Fault::Passing, "the model's reply was empty");
                }
                Value::Null => return heard.answer(said.to_owned()),
                output => return heard.answer(output.to_string()),
            },
            "error_max_structured_output_retries" => return heard.unfit(&detail),
            "error_max_budget_usd" => Fault::Budget,
            "success" => self.api_fault(&self.failure, &result["api_error_status"], &detail, heard),
            _ if detail.starts_with("No conversation found") => Fault::StaleConversation,
            _ => heard.unexplained(),
        };
        heard.fault(fault, &detail);
    }

    fn api_fault(&self, class: &str, status: &Value, message: &str, heard: &Heard) -> Fault {
        let fault = match (class, status.as_u64()) {
            ("authentication_failed" | "billing_error", _) => heard.login(),
            ("rate_limit", _) => Fault::Limit { resets_at: None },
            ("model_not_found", _) => Fault::Launch,
            (_, Some(status)) => heard.http_fault(status, message),
            ("invalid_request", None) => heard.http_fault(400, message),
            (_, None) => Fault::Passing,
        };
        if matches!(fault, Fault::Limit { .. }) { Fault::Limit { resets_at: self.resets_at } } else { fault }
    }
}

fn usage(usage: &Value) -> Usage {
    let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    Usage {
        input_tokens: usage.is_object().then(|| input.iter().map(|key| tokens(&usage[key])).sum()),
        output_tokens: usage.is_object().then(|| tokens(&usage["output_tokens"])),
        usd: None,
    }
}
