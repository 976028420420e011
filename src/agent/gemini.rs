//! Gemini CLI: a policy that denies every tool but the profile's, and its `stream-json` events.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::adapter::{Adapter, Obeyed, Places, Request, Variables, Vendor};
use super::pattern::Pattern;
use super::reader::{Heard, Stream, text, tokens, tool_call};
use super::user_settings::gemini::{Decision, Rule, Settings};
use super::user_settings::{self, UserSettings};
use super::{Launch, everyday, mcp};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};

/// The most text of one reply that is kept.
const KEPT_BYTES: usize = 16 << 20;

/// The harmless names are for reviews on GitHub, or for commands that only a person can type.
pub const OBEYED: Obeyed = Obeyed::AllBut(".gemini", &["config.yaml", "styleguide.md", "commands", "skills"]);

/// The priorities of a call's rules. Of those that match, the highest one decides.
const EVERYTHING_ELSE: u32 = 900;
const EVERYDAY: u32 = 940;
const OUTSIDE_THE_WORKSPACE: u32 = 945;
const PROFILE: u32 = 950;
const DENIED_BY_THE_USER: u32 = 999;

const SHELL_TOOL: &str = "run_shell_command";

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
            connections: &[
                ("GOOGLE_GEMINI_BASE_URL", &["GEMINI_CLI_CUSTOM_HEADERS", "GOOGLE_GENAI_API_VERSION"]),
                ("GOOGLE_VERTEX_BASE_URL", &["GEMINI_CLI_CUSTOM_HEADERS"]),
                ("GOOGLE_GENAI_USE_VERTEXAI", &[]),
                ("GOOGLE_GENAI_USE_GCA", &[]),
                ("GOOGLE_CLOUD_PROJECT", &["GOOGLE_CLOUD_LOCATION"]),
                ("GOOGLE_CLOUD_PROJECT_ID", &["GOOGLE_CLOUD_LOCATION"]),
                ("CODE_ASSIST_ENDPOINT", &[]),
            ],
            sign_in: "run `gemini` and sign in",
            reports_cost: false,
            own_sandbox: false,
            obeys: &[OBEYED],
        })
    }

    fn unenforced(&self, access: Access, _: &[String], _: bool, effort: Option<Effort>) -> Vec<&'static str> {
        let build_files = "unattended, it refuses to edit build files such as package.json and Cargo.toml";
        let hooks = "it hides git's hooks from its commands, so those run only when its work is committed";
        let of_writers = [build_files, hooks].into_iter().filter(|_| access == Access::Write);
        effort.map(|_| "it has no setting for `effort`").into_iter().chain(of_writers).collect()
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

    fn user_settings(&self, variables: &Variables, _: Option<&Path>) -> Result<UserSettings, String> {
        Ok(user_settings::gemini::read(variables)?.summary)
    }

    fn places(&self, variables: &Variables) -> Places {
        let home = variables.folder("GEMINI_CLI_HOME", "");
        Places {
            notes: &["GEMINI.md"],
            local_notes: None,
            user_notes: vec![home.join(".gemini/GEMINI.md")],
            skills: &[".agents/skills", ".gemini/skills"],
            user_skills: vec![home.join(".agents/skills"), home.join(".gemini/skills")],
        }
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        request
            .start
            .ancestors()
            .take_while(|folder| folder.starts_with(request.workspace))
            .try_for_each(refuse_dotenv)?;
        request.workspace_above().into_iter().for_each(|workspace| launch.option("include-directories", workspace));
        launch.args(["--output-format", "stream-json", "--skip-trust", "--extensions", "none"]);
        launch.option("approval-mode", if request.may_write() { "auto_edit" } else { "default" });
        launch.option("model", &request.call.model);
        let user = user_settings::gemini::read(&request.variables)?;
        let policy = launch.file(request, "policy.toml", policy(request, &user)?);
        launch.option("policy", policy);
        // It splits this option at commas, and refuses a file.
        for folder in request.readable.iter().filter(|path| path.is_dir() && !path.to_string_lossy().contains(',')) {
            launch.option("include-directories", folder);
        }
        // With no name at all, the user's own servers would start. No server can have the first one.
        let servers: String = request.servers.iter().map(|server| format!(",{}", server.name)).collect();
        launch.option("allowed-mcp-server-names", format!("(none){servers}"));
        if !request.servers.is_empty() || request.call.skills.is_some() {
            replace_settings(request, user.file, launch);
        }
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

    fn stream(&self, _: &Request) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

/// Gives it a home folder of the call's own, which has other settings and links to the rest of the user's. No option
/// adds servers or hides skills, and it reads a file of system settings only if that belongs to root.
fn replace_settings(request: &Request, settings: Value, launch: &mut Launch) {
    let (users, own) = (request.variables.folder("GEMINI_CLI_HOME", ""), request.scratch.join("home"));
    let mut settings = if settings.is_object() { settings } else { json!({}) };
    settings["mcpServers"] = mcp::usual_file(&request.servers)["mcpServers"].take();
    settings["skills"] = json!({"enabled": false});
    launch.file(request, "home/.gemini/settings.json", settings.to_string());
    // Conversations are kept there, and must outlast the call.
    launch.writable.push(users.join(".gemini/tmp"));
    let names = users.join(".gemini").read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let names = names.filter(|name| name != "settings.json" && name != "tmp").chain(["tmp".into()]);
    let entries = names.map(|name| Path::new(".gemini").join(name)).chain([".env".into()]);
    launch.links.extend(entries.map(|entry| (own.join(&entry), users.join(&entry))));
    launch.set("GEMINI_CLI_HOME", own);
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

fn policy(request: &Request, user: &Settings) -> Result<String, String> {
    let mut tools = vec!["read_file", "read_many_files", "list_directory", "glob", "grep_search"];
    if request.may_write() {
        tools.extend(["write_file", "replace"]);
    }
    if request.call.web {
        tools.extend(["web_fetch", "google_web_search"]);
    }
    if request.call.skills.is_none() {
        // It lists some skills itself, and tells the model to load them with this.
        tools.push("activate_skill");
    }
    let allow = |tool, priority| Rule {
        allow_redirection: request.may_write(),
        ..Rule::for_tool(tool, Decision::Allow, priority)
    };
    let allow_command = |pattern: Pattern, priority| {
        let is_denied = user.denies(SHELL_TOOL, &pattern.wildcard(str::to_owned));
        (!is_denied).then(|| Rule { command_regex: Some(command_regex(pattern)), ..allow(SHELL_TOOL, priority) })
    };
    let mut rules = vec![Rule::for_tool("*", Decision::Deny, EVERYTHING_ELSE)];
    rules.extend(user.narrow_denials().map(|rule| Rule { priority: DENIED_BY_THE_USER, ..rule }));
    rules.extend(tools.into_iter().filter(|tool| !user.denies(tool, "")).map(|tool| allow(tool, EVERYDAY)));
    for server in &request.servers {
        let tools = server.tools.clone().unwrap_or_else(|| vec!["*".to_owned()]);
        let rule = |tool: &String| Rule {
            mcp_name: Some(server.name.clone()),
            ..Rule::for_tool(tool, Decision::Allow, PROFILE)
        };
        rules.extend(tools.iter().map(rule));
    }
    rules.extend(request.everyday_patterns().filter_map(|pattern| allow_command(pattern, EVERYDAY)));
    rules.extend(keep_to_the_workspace(request));
    rules.extend(request.commands.iter().filter_map(|pattern| allow_command(*pattern, PROFILE)));
    toml::to_string(&HashMap::from([("rule", rules)])).map_err(|error| error.to_string())
}

/// It checks no path in a command, and would edit any folder that it may read.
fn keep_to_the_workspace(request: &Request) -> Vec<Rule> {
    let deny = |tool| Rule {
        deny_message: Some("Name only files of the workspace, by their relative paths.".to_owned()),
        ..Rule::for_tool(tool, Decision::Deny, OUTSIDE_THE_WORKSPACE)
    };
    let programs = everyday::FILE_COMMANDS.map(|command| command.trim_end_matches(" *")).join("|");
    let outside = r#"(?:[ =][\x5c"']*[/~]|\x24|[ /"']\.\.[/ "]|--output)"#;
    let command_regex = Some(format!(r#"(?:git|{programs})\b(?:[^"]|\x5c")*{outside}"#));
    let folders: String =
        request.readable.iter().map(|folder| format!("{}|", escape(&folder.to_string_lossy()))).collect();
    let args_pattern = Some(format!(r#""file_path":"(?:{folders}~|(?:[^"]*/)?\.\./)"#));
    let edits = ["write_file", "replace"].map(|tool| Rule { args_pattern: args_pattern.clone(), ..deny(tool) });
    let mut rules = vec![Rule { command_regex, ..deny(SHELL_TOOL) }];
    rules.extend(edits.into_iter().filter(|_| request.may_write()));
    rules
}

/// Literal text of a call's JSON as a regular expression.
fn escape(literal: &str) -> String {
    let escape = |c: char| if c.is_ascii_punctuation() { format!(r"\x{:02x}", u32::from(c)) } else { c.to_string() };
    literal.replace('\\', r"\\").replace('"', "\\\"").chars().map(escape).collect()
}

/// A regular expression for the command as it stands in the call's JSON, from after its opening quote.
fn command_regex(pattern: Pattern) -> String {
    let (literal, ending) = match pattern {
        Pattern::Exact(text) => (text, "\""),
        Pattern::Words(text) => (text, "[ \"]"),
        Pattern::Prefix(text) => (text, ""),
    };
    escape(literal) + ending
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
