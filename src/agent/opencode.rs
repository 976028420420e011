//! opencode: `opencode run` as an agent of our own that may use only the profile's tools, and its JSON events.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::adapter::{Adapter, Request, Vendor};
use super::reader::{Heard, Stream, text, tokens, tool_call};
use super::{Launch, instructions};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};

/// After a reply that broke off it asks again at once, for ever. This many in a row end the call.
const MOST_BROKEN_REPLIES: u32 = 5;

/// Where it keeps its files, each in a folder `opencode`. Its cache is among those of the workspace.
const FOLDERS: [(&str, &str); 3] =
    [("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state"), ("XDG_CONFIG_HOME", ".config")];

pub struct Opencode;

impl Adapter for Opencode {
    fn vendor(&self) -> Option<&'static Vendor> {
        Some(&Vendor {
            package: "opencode-ai",
            tested: "1.19.5",
            models: ["anthropic/claude-haiku-5-5", "anthropic/claude-sonnet-5-5", "anthropic/claude-opus-5-5"],
            keys: &[
                ("ANTHROPIC_API_KEY", "an Anthropic API key"),
                ("OPENAI_API_KEY", "an OpenAI API key"),
                ("GEMINI_API_KEY", "a Google API key"),
                ("GOOGLE_GENERATIVE_AI_API_KEY", "a Google API key"),
                ("OPENROUTER_API_KEY", "an OpenRouter API key"),
                ("OPENCODE_API_KEY", "an opencode API key"),
            ],
            homes: &["XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"],
            sign_in: "run `opencode auth login`",
            reports_cost: true,
            own_sandbox: false,
            // A plugin there runs whatever is switched off.
            obeys: Some((".opencode", &["command", "commands", "skill", "skills"])),
        })
    }

    fn unenforced(&self, _: Access, commands: &[String], _: bool, _: Option<Effort>) -> Vec<&'static str> {
        let inexact = commands.iter().any(|command| command.trim_end().trim_end_matches('*').contains(['*', '?']));
        inexact.then_some("a `*` or `?` inside one of `commands` matches any one character").into_iter().collect()
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        launch.args(["run", "--format", "json", "--pure", "--agent", "runner", "--title", "runner"]);
        launch.option("dir", request.workspace);
        launch.option("model", &request.call.model);
        if let Some(effort) = request.call.effort {
            launch.option("variant", effort.to_string());
        }
        if let Some(id) = &request.conversation {
            launch.option("session", id);
        }
        let mut config: Map<String, Value> = match request.variables.get("OPENCODE_CONFIG_CONTENT") {
            Some(own) => serde_json::from_str(&own).map_err(|error| format!("OPENCODE_CONFIG_CONTENT: {error}"))?,
            None => Map::new(),
        };
        // An agent's own rules come last, so they beat those of the user's settings.
        config.insert("agent".into(), json!({"runner": {"mode": "primary", "permission": permission(request)}}));
        config.extend([("share", json!("disabled")), ("snapshot", json!(false))].map(|(key, it)| (key.to_owned(), it)));
        // After an edit these would run programs that the repository chooses, whatever `commands` says.
        config.extend(["formatter", "lsp"].map(|key| (key.to_owned(), json!(false))));
        if let Some(notes) = instructions::gather(request.workspace, &["AGENTS.md", "CLAUDE.md"]) {
            let notes = launch.file(request, "instructions.md", notes);
            config.insert("instructions".into(), json!([notes.display().to_string()]));
        }
        launch.set("OPENCODE_CONFIG_CONTENT", Value::Object(config).to_string().replace(BRACE, r"\u007b"));
        for switch in ["PROJECT_CONFIG", "AUTOUPDATE", "LSP_DOWNLOAD"] {
            launch.set(&format!("OPENCODE_DISABLE_{switch}"), "1");
        }
        launch.writable.extend(FOLDERS.map(|(name, default)| request.variables.folder(name, default).join("opencode")));
        Ok(())
    }

    fn stream(&self) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

/// Stands for a pattern's `{` until the settings are text. There opencode expands `{env:…}` and `{file:…}`, but not
/// their escaped forms. No pattern holds this control character, and JSON writes it as it is.
const BRACE: &str = "\u{7f}";

/// The last rule that matches decides. `ask` would end the run, so the first one denies everything.
fn permission(request: &Request) -> Value {
    let mut rules = json!({"*": "deny", "read": "allow", "glob": "allow", "grep": "allow", "list": "allow"});
    if request.may_write() {
        rules["edit"] = json!("allow");
    }
    if request.call.web {
        (rules["webfetch"], rules["websearch"]) = (json!("allow"), json!("allow"));
    }
    for pattern in &request.commands {
        // Its wildcards cannot be escaped; the one for a single character is the nearest thing.
        rules["bash"][pattern.wildcard(|text| text.replace('*', "?").replace('{', BRACE))] = json!("allow");
    }
    rules
}

#[derive(Default)]
struct Events {
    /// What the model has said in this step.
    reply: String,
    broken_replies: u32,
}

impl Stream for Events {
    fn line(&mut self, line: &str, heard: &mut Heard) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        if self.broken_replies >= MOST_BROKEN_REPLIES {
            return;
        }
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => {
                heard.conversation = event["sessionID"].as_str().map(str::to_owned);
                self.reply.clear();
                if heard.is_over() {
                    heard.progress();
                }
            }
            "text" => text(&part["text"]).clone_into(&mut self.reply),
            "tool_use" => {
                let (state, input) = (&part["state"], &part["state"]["input"]);
                // A call to a tool that was left out is rewritten as one to `invalid`.
                let missing = part["tool"] == "invalid" && text(&input["error"]).contains("unavailable tool");
                let call = tool_call(if missing { &input["tool"] } else { &part["tool"] }, input);
                self.reply.clear();
                heard.action(&call);
                if missing || text(&state["error"]).starts_with("The user ") {
                    heard.denial(&call);
                }
            }
            "step_finish" => self.step(part, heard),
            "error" => {
                let (name, data) = (text(&event["error"]["name"]), &event["error"]["data"]);
                let (fault, message) = (classify(name, data, heard), data["message"].as_str().unwrap_or(name));
                // It says no more than this of an unknown model, or of a provider without a login.
                let vague = fault == Fault::Launch && name == "UnknownError";
                let hint =
                    if vague { " Does `opencode models` list the model? It needs a login or a key." } else { "" };
                heard.fault(fault, &format!("{message}{hint}"));
            }
            _ => {}
        }
    }

    fn close(&mut self, exit: Option<i32>, stderr: &str, heard: &mut Heard) {
        if exit == Some(1) && heard.conversation.is_none() && stderr.contains("Session not found") {
            heard.fault(Fault::StaleConversation, stderr);
        }
    }
}

impl Events {
    fn step(&mut self, part: &Value, heard: &mut Heard) {
        let used = &part["tokens"];
        let step = Usage {
            input_tokens: Some(
                tokens(&used["input"]) + tokens(&used["cache"]["read"]) + tokens(&used["cache"]["write"]),
            ),
            output_tokens: Some(tokens(&used["output"]) + tokens(&used["reasoning"])),
            // A model whose price it does not know is said to cost nothing.
            usd: part["cost"].as_f64().filter(|usd| *usd > 0.0),
        };
        heard.usage = heard.usage + step;
        match text(&part["reason"]) {
            "stop" | "length" | "content-filter" => heard.answer(std::mem::take(&mut self.reply)),
            "tool-calls" => {
                self.broken_replies = 0;
                heard.progress();
            }
            _ => {
                self.broken_replies += 1;
                heard.retry(Fault::Passing, "the model's reply broke off");
                if self.broken_replies == MOST_BROKEN_REPLIES {
                    heard.fault(Fault::Passing, "the model's replies keep breaking off");
                }
            }
        }
    }
}

fn classify(name: &str, data: &Value, heard: &Heard) -> Fault {
    match (name, data["statusCode"].as_u64()) {
        ("ProviderAuthError", _) => heard.login(),
        ("ContextOverflowError", _) => Fault::TooLong,
        (_, Some(429)) => {
            let seconds = text(&data["responseHeaders"]["retry-after"]).parse().ok();
            let after = |seconds| Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok();
            Fault::Limit { resets_at: seconds.and_then(after) }
        }
        (_, Some(status)) => heard.http_fault(status, text(&data["message"])),
        ("APIError", None) => Fault::Passing,
        _ => heard.unexplained(),
    }
}
