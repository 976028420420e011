//! Gemini CLI: a policy that denies every tool but the profile's, and its `stream-json` events.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::bytes::Regex;
use serde::Serialize;
use serde_json::Value;

use super::Launch;
use super::adapter::{Adapter, Request, Variables, Vendor};
use super::pattern::Pattern;
use super::reader::{Heard, Stream, text, tokens, tool_call};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};

/// The most text of one reply that is kept.
const KEPT_BYTES: usize = 16 << 20;

pub struct Gemini;

impl Adapter for Gemini {
    fn vendor(&self) -> Option<&'static Vendor> {
        Some(&Vendor {
            package: "@google/gemini-cli",
            tested: "0.72.0",
            models: ["flash-lite", "flash", "pro"],
            keys: &[
                ("GEMINI_API_KEY", "an API key"),
                ("GOOGLE_GENAI_USE_VERTEXAI", "Google Cloud"),
                ("GOOGLE_GENAI_USE_GCA", "Gemini Code Assist"),
            ],
            homes: &["GEMINI_CLI_HOME"],
            sign_in: "run `gemini` and sign in",
            reports_cost: false,
            own_sandbox: false,
            // These are for reviews on GitHub, or for commands that only a person can type.
            obeys: Some((".gemini", &["config.yaml", "styleguide.md", "commands", "skills"])),
        })
    }

    fn unenforced(&self, access: Access, _: &[String], _: bool, effort: Option<Effort>) -> Vec<&'static str> {
        let build_files = "unattended, it refuses to edit build files such as package.json and Cargo.toml";
        let gaps = [effort.map(|_| "it has no setting for `effort`"), (access == Access::Write).then_some(build_files)];
        gaps.into_iter().flatten().collect()
    }

    fn is_signed_out(&self, _: &Path, variables: &Variables) -> bool {
        // Signing in leaves its method in the user's settings, unless an administrator's or a `.env` file give one.
        let home = variables.folder("GEMINI_CLI_HOME", "");
        let sources = [
            ".gemini/settings.json",
            ".gemini/.env",
            ".env",
            "/etc/gemini-cli",
            "/Library/Application Support/GeminiCli",
        ];
        !sources.iter().any(|source| home.join(source).exists())
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        refuse_dotenv(request.workspace)?;
        launch.args(["--output-format", "stream-json", "--skip-trust", "--extensions", "none"]);
        launch.option("approval-mode", if request.may_write() { "auto_edit" } else { "default" });
        launch.option("model", &request.call.model);
        let policy = launch.file(request, "policy.toml", policy(request)?);
        launch.option("policy", policy);
        if let Some(id) = &request.conversation {
            launch.option("resume", id);
        }
        if request.variables.get("GEMINI_API_KEY").is_some() {
            // Otherwise the method in the user's settings would pay, and not the key that the plan names.
            launch.set("GEMINI_CLI_AUTH_OVERRIDE", "gemini-api-key");
        }
        // It would start a second copy of itself, only to raise its memory limit.
        launch.set("GEMINI_CLI_NO_RELAUNCH", "true");
        launch.writable.push(request.variables.folder("GEMINI_CLI_HOME", "").join(".gemini"));
        Ok(())
    }

    fn stream(&self) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

/// It loads the workspace's `.env`, which no flag prevents. Most of one is the project's own business, but these
/// variables would change who pays, where the key is sent, or what runs.
fn refuse_dotenv(workspace: &Path) -> Result<(), String> {
    static STEERING: LazyLock<Regex> = LazyLock::new(|| {
        let google = r"GEMINI_\w+|CODE_ASSIST_\w+|SANDBOX|GOOGLE_(?:GEMINI|GENAI|VERTEX|CLOUD|API|APPLICATION)_\w+";
        let system = r"(?i:https?_proxy|all_proxy)|BASH_ENV|NODE_(?:OPTIONS|TLS_\w+)|(?:DY)?LD_\w+|GIT_(?:CONFIG|EXEC|EXTERNAL|SSH)\w*";
        Regex::new(&format!(r"(?mR)^[\s\uFEFF]*(?:export\s+)?({google}|{system})\s*[=:]")).expect("it is valid")
    });
    let file = std::fs::read(workspace.join(".env")).unwrap_or_default();
    STEERING.captures(&file).map_or(Ok(()), |found| {
        let name = String::from_utf8_lossy(&found[1]);
        Err(format!(
            "gemini would obey {name} in the workspace's `.env`: move it to `agents.gemini.env` in config.yaml"
        ))
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    tool_name: &'static str,
    command_regex: Option<String>,
    decision: &'static str,
    priority: u32,
    allow_redirection: bool,
}

fn policy(request: &Request) -> Result<String, String> {
    let mut tools = vec!["read_file", "read_many_files", "list_directory", "glob", "grep_search"];
    if request.may_write() {
        tools.extend(["write_file", "replace"]);
    }
    if request.call.web {
        tools.extend(["web_fetch", "google_web_search"]);
    }
    let allow_redirection = request.may_write();
    let allow = |tool_name, command_regex| Rule {
        tool_name,
        command_regex,
        decision: "allow",
        priority: 950,
        allow_redirection,
    };
    let mut rules = vec![Rule { decision: "deny", priority: 900, ..allow("*", None) }];
    rules.extend(tools.into_iter().map(|tool| allow(tool, None)));
    rules.extend(request.commands.iter().map(|pattern| allow("run_shell_command", Some(command_regex(*pattern)))));
    toml::to_string(&HashMap::from([("rule", rules)])).map_err(|error| error.to_string())
}

/// A regular expression for the command as it stands in the call's JSON, from after its opening quote.
fn command_regex(pattern: Pattern) -> String {
    let (literal, ending) = match pattern {
        Pattern::Exact(text) => (text, "\""),
        Pattern::Words(text) => (text, "[ \"]"),
        Pattern::Prefix(text) => (text, ""),
    };
    let escape = |c: char| if c.is_ascii_punctuation() { format!(r"\x{:02x}", u32::from(c)) } else { c.to_string() };
    literal.replace('\\', r"\\").replace('"', "\\\"").chars().map(escape).collect::<String>() + ending
}

#[derive(Default)]
struct Events {
    /// What the model has said since its last tool call.
    reply: String,
    /// The tool calls that have no result yet, by id.
    calls: HashMap<String, String>,
    error: Option<String>,
}

impl Stream for Events {
    fn line(&mut self, line: &str, heard: &mut Heard) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        match text(&event["type"]) {
            "init" => heard.conversation = event["session_id"].as_str().map(str::to_owned),
            "message" if event["role"] == "assistant" && self.reply.len() < KEPT_BYTES => {
                self.reply += text(&event["content"]);
                heard.progress();
            }
            "tool_use" => {
                let call = tool_call(&event["tool_name"], &event["parameters"]);
                self.reply.clear();
                heard.action(&call);
                self.calls.insert(text(&event["tool_id"]).to_owned(), call);
            }
            "tool_result" => {
                let call = self.calls.remove(text(&event["tool_id"])).unwrap_or_default();
                heard.progress();
                if matches!(text(&event["error"]["type"]), "policy_violation" | "tool_not_registered") {
                    heard.denial(&call);
                }
            }
            "error" if event["severity"] == "error" => self.error = Some(text(&event["message"]).to_owned()),
            "result" => self.result(&event, heard),
            _ => {}
        }
    }

    /// Retries are in no event.
    fn stderr_line(&mut self, line: &str, heard: &mut Heard) {
        if let Some((_, rest)) = line.strip_prefix("Attempt ").and_then(|rest| rest.split_once(" failed"))
            && !heard.is_over()
        {
            let limited = rest.starts_with(" with status 429") || rest.contains("quota");
            heard.retry(if limited { Fault::Limit { resets_at: reset_time(rest) } } else { Fault::Passing }, line);
        }
    }

    /// The exit code of an API error is its HTTP status modulo 256, which is in no event either.
    fn close(&mut self, exit: Option<i32>, stderr: &str, heard: &mut Heard) {
        let detail = self.error.as_deref().unwrap_or(stderr);
        let fault = match exit {
            Some(41) => heard.login(),
            Some(42) if stderr.contains("resuming session") => Fault::StaleConversation,
            Some(173) => Fault::Limit { resets_at: reset_time(detail) },
            Some(code @ (144..=157 | 244..=248)) if self.error.is_some() => {
                heard.http_fault(u64::from(code.unsigned_abs()) + 256, detail)
            }
            _ => return,
        };
        heard.fault(fault, detail);
    }
}

impl Events {
    fn result(&mut self, result: &Value, heard: &mut Heard) {
        let count = |key: &str| result["stats"].get(key).map(tokens);
        heard.usage = Usage { input_tokens: count("input_tokens"), output_tokens: count("output_tokens"), usd: None };
        if result["status"] == "success" {
            return heard.answer(std::mem::take(&mut self.reply));
        }
        let Some(message) = result["error"]["message"].as_str() else {
            return heard.fault(Fault::Passing, self.error.as_deref().unwrap_or("the model's reply broke off"));
        };
        let fault = match message.strip_prefix("[API Error") {
            Some(rest) if rest.contains("quota") => Fault::Limit { resets_at: reset_time(rest) },
            Some(_) => Fault::Passing,
            None => heard.unexplained(),
        };
        heard.fault(fault, message);
        self.error = Some(message.to_owned());
    }
}

/// Reads `Your quota will reset after 2h3m10s.` or `Please retry in 34.07s.`
fn reset_time(message: &str) -> Option<Timestamp> {
    let (_, rest) = ["reset after ", "retry in "].iter().find_map(|lead| message.split_once(lead))?;
    let wait: jiff::SignedDuration = rest.split([' ', '\n', ']']).next()?.trim_end_matches('.').parse().ok()?;
    Timestamp::now().checked_add(wait).ok()
}
