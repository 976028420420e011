//! opencode: `opencode run` as an agent of our own that may use only the profile's tools, and its JSON events.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::adapter::{Adapter, Obeyed, Places, Request, Variables, Vendor};
use super::instructions::Reach;
use super::mcp::{SHELL, Transport};
use super::pattern::Pattern;
use super::reader::{Heard, Stream, text, tokens, tool_call};
use super::user_settings::opencode::Settings;
use super::user_settings::{self, UserSettings};
use super::{Launch, instructions};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};

/// After a reply that broke off it asks again at once, for ever. This many in a row end the call.
const MOST_BROKEN_REPLIES: u32 = 5;

/// Where it keeps its files, each in a folder `opencode`. Its cache is among those of the workspace.
const FOLDERS: [(&str, &str); 3] =
    [("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state"), ("XDG_CONFIG_HOME", ".config")];

/// A plugin there runs whatever is switched off.
pub const OBEYED: Obeyed = Obeyed::AllBut(".opencode", &["command", "commands", "skill", "skills"]);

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
            connections: &[("OPENCODE_CONFIG", &[]), ("ANTHROPIC_BASE_URL", &[]), ("OPENAI_BASE_URL", &[])],
            sign_in: "run `opencode auth login`",
            reports_cost: true,
            own_sandbox: false,
            obeys: &[OBEYED],
        })
    }

    fn unenforced(&self, _: Access, commands: &[String], _: bool, _: Option<Effort>) -> Vec<&'static str> {
        let inexact = commands.iter().any(|command| command.trim_end().trim_end_matches('*').contains(['*', '?']));
        inexact.then_some("a `*` or `?` inside one of `commands` matches any one character").into_iter().collect()
    }

    fn user_settings(&self, variables: &Variables, _: Option<&Path>) -> Result<UserSettings, String> {
        Ok(user_settings::opencode::read(variables)?.summary)
    }

    fn places(&self, variables: &Variables) -> Places {
        let (own, home) = (variables.folder("XDG_CONFIG_HOME", ".config").join("opencode"), variables.home());
        let notes = [own.join("AGENTS.md"), home.join(".claude/CLAUDE.md")];
        Places {
            notes: &["AGENTS.md", "CLAUDE.md"],
            local_notes: None,
            user_notes: notes.into_iter().find(|file| file.exists()).into_iter().collect(),
            skills: &[".opencode/skills", ".opencode/skill", ".agents/skills", ".claude/skills"],
            user_skills: vec![
                own.join("skills"),
                own.join("skill"),
                home.join(".agents/skills"),
                home.join(".claude/skills"),
            ],
        }
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        let variables = &request.variables;
        let user = user_settings::opencode::read(variables)?;
        launch.args(["run", "--format", "json", "--pure", "--agent", "runner", "--title", "runner"]);
        launch.option("dir", request.start);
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
        config.insert("agent".into(), json!({"runner": {"mode": "primary", "permission": permission(request, &user)}}));
        config.insert("mcp".into(), servers(request, &user));
        config.extend([("share", json!("disabled")), ("snapshot", json!(false))].map(|(key, it)| (key.to_owned(), it)));
        // After an edit these would run programs that the repository chooses, whatever `commands` says.
        config.extend(["formatter", "lsp"].map(|key| (key.to_owned(), json!(false))));
        // It still loads the user's instructions itself, and those of a folder once it reads a file there.
        let notes = instructions::find(&self.places(variables), request.workspace, request.checkout, &variables.home());
        if let Some(notes) = instructions::join(notes.iter().filter(|note| note.reach == Reach::Project)) {
            let notes = launch.file(request, "instructions.md", notes);
            config.insert("instructions".into(), json!([notes.display().to_string()]));
        }
        launch.set("OPENCODE_CONFIG_CONTENT", Value::Object(config).to_string().replace(BRACE, r"\u007b"));
        for switch in ["PROJECT_CONFIG", "AUTOUPDATE", "LSP_DOWNLOAD"] {
            launch.set(&format!("OPENCODE_DISABLE_{switch}"), "1");
        }
        launch.writable.extend(state(variables));
        Ok(())
    }

    fn stream(&self, _: &Request) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

/// Stands for a pattern's `{` until the settings are text. There opencode expands `{env:…}` and `{file:…}`, but not
/// their escaped forms. No pattern holds this control character, and JSON writes it as it is.
const BRACE: &str = "\u{7f}";

/// Where it keeps its login and its conversations.
pub fn state(variables: &Variables) -> [PathBuf; 3] {
    FOLDERS.map(|(name, default)| variables.folder(name, default).join("opencode"))
}

/// The profile's servers, and the user's own switched off.
fn servers(request: &Request, user: &Settings) -> Value {
    let others = user.servers.iter().map(|name| (name.clone(), json!({"enabled": false})));
    let named = request.servers.iter().map(|server| {
        let entry = match &server.transport {
            Transport::Script(script) => json!({"type": "local", "command": [SHELL, script], "enabled": true}),
            Transport::Http { url, headers } => {
                json!({"type": "remote", "url": url, "headers": headers, "enabled": true})
            }
        };
        (server.name.clone(), entry)
    });
    others.chain(named).collect()
}

/// One tool's patterns. The last one that matches decides.
#[derive(Default)]
struct Patterns(Map<String, Value>);

impl Patterns {
    fn add(&mut self, pattern: &str, denies: bool) {
        self.0.shift_remove(pattern);
        self.0.insert(pattern.to_owned(), json!(if denies { "deny" } else { "allow" }));
    }
}

/// The last rule that matches decides. `ask` would end the run, so the first one denies everything.
fn permission(request: &Request, user: &Settings) -> Value {
    let mut tools = ["read", "glob", "grep", "list"].map(str::to_owned).to_vec();
    tools.extend(request.may_write().then(|| "edit".to_owned()));
    tools.extend(["webfetch", "websearch"].map(str::to_owned).into_iter().filter(|_| request.call.web));
    for server in &request.servers {
        let names = server.tools.clone().unwrap_or_else(|| vec!["*".to_owned()]);
        tools.extend(names.iter().map(|tool| format!("{}_{}", server.name, tool.replace('.', "_"))));
    }
    let mut rules = json!({"*": "deny"});
    for tool in tools {
        let mut patterns = Patterns::default();
        patterns.add("*", false);
        user.patterns(&tool).for_each(|(pattern, denies)| patterns.add(pattern, denies));
        rules[&tool] = match tool.as_str() {
            "edit" => {
                patterns.add("../*", true);
                patterns.0.into()
            }
            "read" | "glob" | "grep" | "list" => patterns.0.into(),
            // The others take no patterns.
            _ => patterns.0["*"].take(),
        };
    }
    let mut outside = Patterns::default();
    let folders = request.readable.iter().filter(|path| path.is_dir()).map(|folder| format!("{}/*", folder.display()));
    folders.filter(|folder| !user.denies("external_directory", folder)).for_each(|folder| outside.add(&folder, false));
    rules["external_directory"] = outside.0.into();
    rules["bash"] = commands(request, user).0.into();
    rules
}

fn commands(request: &Request, user: &Settings) -> Patterns {
    let mut commands = Patterns::default();
    let allow = |commands: &mut Patterns, pattern: Pattern| {
        if !user.denies("bash", &pattern.wildcard(str::to_owned)) {
            // Its wildcards cannot be escaped; the one for a single character is the nearest thing.
            commands.add(&pattern.wildcard(|text| text.replace('*', "?").replace('{', BRACE)), false);
        }
    };
    request.everyday_patterns().for_each(|pattern| allow(&mut commands, pattern));
    // It holds no command to the user's rules about files, and lets any command write a file by redirection.
    for name in user.unreadable_names() {
        ["git", "mv"].iter().for_each(|program| commands.add(&format!("{program} *{name}*"), true));
    }
    ["git *--output*", "git *--no-index*"].iter().for_each(|pattern| commands.add(pattern, true));
    if !request.may_write() {
        commands.add("git *>*", true);
    }
    request.commands.iter().for_each(|pattern| allow(&mut commands, *pattern));
    let denied = user.patterns("bash").filter(|(pattern, denies)| *denies && *pattern != "*");
    denied.for_each(|(pattern, _)| commands.add(pattern, true));
    commands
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
        // All its processes share one database. If several start on a new one, each tries to create the tables.
        let lost_a_race = ["Failed query", "database is locked"].iter().any(|sign| stderr.contains(sign));
        if exit == Some(1) && heard.conversation.is_none() && lost_a_race {
            heard.fault(Fault::Passing, stderr);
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
