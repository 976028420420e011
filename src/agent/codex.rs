//! Codex: `codex exec` inside its own sandbox, with its settings given as options, and its JSON events.

use std::path::Path;
use std::sync::LazyLock;

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::Regex;
use serde_json::Value;
use toml::Table;

use super::adapter::{Adapter, Places, Request, Variables, Vendor};
use super::mcp::{SHELL, Transport};
use super::reader::{Heard, Stream, text, tokens};
use super::user_settings::{self, UserSettings};
use super::{Launch, envelope, probe};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};

pub struct Codex;

impl Adapter for Codex {
    fn vendor(&self) -> Option<&'static Vendor> {
        Some(&Vendor {
            package: "@openai/codex",
            tested: "0.177.3",
            models: ["gpt-6-luna", "gpt-6.2-sol", "gpt-6.3-astra"],
            keys: &[("CODEX_API_KEY", "an API key")],
            homes: &["CODEX_HOME"],
            connections: &[("OPENAI_BASE_URL", &[])],
            sign_in: "run `codex login`",
            reports_cost: false,
            // Its sandbox makes mounts, which Landlock forbids.
            own_sandbox: true,
            obeys: &[],
        })
    }

    fn unenforced(&self, access: Access, commands: &[String], web: bool, _: Option<Effort>) -> Vec<&'static str> {
        let mut gaps = vec![
            "it is contained by its own sandbox, which cannot run inside runner's",
            "it has no list of `commands`: any may run in that sandbox",
        ];
        if !commands.is_empty() && access == Access::Read {
            gaps.push("its commands need a writable workspace, so `access: read` is only checked afterwards");
        }
        if !commands.is_empty() && !web {
            gaps.push("without `web`, its commands have no network, not even loopback");
        }
        gaps
    }

    fn is_signed_out(&self, program: &Path, variables: &Variables) -> bool {
        probe::ask(self, program, &["login", "status"], variables)
            .is_ok_and(|said| !said.success && said.stderr.lines().any(|line| line == "Not logged in"))
    }

    fn user_settings(&self, variables: &Variables, checkout: Option<&Path>) -> Result<UserSettings, String> {
        Ok(user_settings::codex::read(variables, checkout)?.summary)
    }

    fn places(&self, variables: &Variables) -> Places {
        let own = variables.folder("CODEX_HOME", ".codex");
        Places {
            notes: &["AGENTS.md", "AGENTS.override.md"],
            local_notes: None,
            user_notes: vec![own.join("AGENTS.md"), own.join("AGENTS.override.md")],
            skills: &[".agents/skills", ".codex/skills"],
            user_skills: vec![variables.home().join(".agents/skills"), own.join("skills")],
        }
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        let call = request.call;
        let user = user_settings::codex::read(&request.variables, Some(request.checkout))?;
        // The user's file may trust the repository, whose own could then add writable folders and servers.
        launch.args(["exec", "--json", "--ignore-user-config", "--skip-git-repo-check"]);
        launch.option("model", &call.model);
        confine(request, &user, launch);
        for feature in ["plugins", "apps", "unbounded_connection_retries"] {
            // Unlike `--disable`, this is no error in a version that lacks the feature.
            configure(launch, &format!("features.{feature}"), false);
        }
        configure(launch, "approval_policy", "never");
        configure(launch, "web_search", if call.web { "live" } else { "disabled" });
        configure(launch, "shell_environment_policy.ignore_default_excludes", false);
        configure(launch, "analytics.enabled", false);
        configure(launch, "check_for_update_on_startup", false);
        if let Some(effort) = call.effort {
            // Not every model has a level above this one, and the provider would refuse it.
            configure(launch, "model_reasoning_effort", effort.min(Effort::Xhigh).to_string());
        }
        // The prompt lists the skills.
        configure(launch, "skills.include_instructions", false);
        connect(request, user, launch);
        configure_servers(request, launch);
        let schema = launch.file(request, "schema.json", envelope::strict_schema(&call.outputs).to_string());
        launch.option("output-schema", schema);
        if let Some(id) = &request.conversation {
            launch.args(["resume", id]);
        }
        launch.args(["-"]);
        Ok(())
    }

    fn stream(&self, _: &Request) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

/// Tells its sandbox what commands may write and read, and lets the user's rules count if they forbid something.
fn confine(request: &Request, user: &user_settings::codex::Settings, launch: &mut Launch) {
    let writes = request.may_write() || !request.commands.is_empty();
    // It cannot leave a part of a folder out, and one that holds the workspace holds the run's state too.
    let is_wanted = |folder: &&std::path::PathBuf| writes && folder.is_dir() && !request.workspace.starts_with(folder);
    let mut folders: Vec<_> = launch.writable.iter().filter(is_wanted).cloned().collect();
    folders.extend(request.workspace_above().filter(|_| writes).map(Path::to_owned));
    if user.rules.is_none() {
        launch.args(["--ignore-rules"]);
    }
    if user.rules.is_none() && user.unreadable.is_empty() {
        launch.option("sandbox", if writes { "workspace-write" } else { "read-only" });
        folders.into_iter().for_each(|folder| launch.option("add-dir", folder));
        configure(launch, "sandbox_workspace_write.network_access", request.call.web);
        configure(launch, "sandbox_workspace_write.exclude_slash_tmp", true);
        return;
    }
    // Only a profile of permissions can deny reading. A command that one of the user's rules allows would leave the
    // sandbox, unless something is denied, so the folder of those rules always is.
    let entry = |path: &str, access: &str| (path.to_owned(), toml::Value::from(access));
    let mut files = Table::from_iter([entry(":root", "read")]);
    files.extend(writes.then(|| entry(":tmpdir", "write")));
    files.extend(folders.iter().map(|folder| entry(&folder.to_string_lossy(), "write")));
    let mut in_workspace = Table::from_iter([entry(".", if writes { "write" } else { "read" })]);
    for path in user.unreadable.iter().cloned().chain(user.rules.iter().map(|folder| folder.display().to_string())) {
        let path = match request.workspace_above() {
            Some(workspace) if !path.starts_with('~') => workspace.join(path).display().to_string(),
            _ => path,
        };
        let table = if path.starts_with(['/', '~']) { &mut files } else { &mut in_workspace };
        table.extend([entry(&path, "deny")]);
    }
    files.insert(":workspace_roots".to_owned(), in_workspace.into());
    configure(launch, "default_permissions", "runner");
    configure(launch, "permissions.runner.filesystem", files);
    configure(launch, "permissions.runner.network.enabled", request.call.web);
}

/// Passes on the user's connection.
fn connect(request: &Request, mut user: user_settings::codex::Settings, launch: &mut Launch) {
    user.options.extend(request.variables.get("OPENAI_BASE_URL").map(|url| ("openai_base_url".to_owned(), url.into())));
    user.options.into_iter().for_each(|(key, value)| configure(launch, &key, value));
    let Some((name, mut provider)) = user.provider else { return };
    if let Some(toml::Value::String(token)) = provider.remove("experimental_bearer_token") {
        provider.insert("env_key".to_owned(), hide(launch, token).into());
    }
    if let Some(toml::Value::Table(headers)) = provider.remove("http_headers") {
        let mut named = provider.get("env_http_headers").and_then(toml::Value::as_table).cloned().unwrap_or_default();
        named.extend(
            headers.iter().filter_map(|(header, it)| Some((header.clone(), hide(launch, it.as_str()?).into()))),
        );
        provider.insert("env_http_headers".to_owned(), named.into());
    }
    configure(launch, "model_providers", Table::from_iter([(name, provider.into())]));
    configure(launch, "shell_environment_policy.exclude", user.summary.env.into_keys().collect::<Vec<_>>());
}

fn configure_servers(request: &Request, launch: &mut Launch) {
    for server in &request.servers {
        let key = |key: &str| format!("mcp_servers.{}.{key}", server.name);
        match &server.transport {
            Transport::Script(script) => {
                configure(launch, &key("command"), SHELL);
                configure(launch, &key("args"), vec![script.clone()]);
            }
            Transport::Http { url, headers } => {
                let named: Table =
                    headers.iter().map(|(header, value)| (header.clone(), hide(launch, value).into())).collect();
                configure(launch, &key("url"), url.clone());
                configure(launch, &key("env_http_headers"), named);
            }
        }
        configure(launch, &key("required"), true);
        configure(launch, &key("startup_timeout_sec"), 120);
        configure(launch, &key("default_tools_approval_mode"), "approve");
        server.tools.iter().for_each(|tools| configure(launch, &key("enabled_tools"), tools.clone()));
    }
}

/// Puts a value in a variable and gives its name, because anyone on the machine can read a command line. Codex keeps
/// variables with such a name from its commands.
fn hide(launch: &mut Launch, value: impl Into<std::ffi::OsString>) -> String {
    let name = format!("RUNNER_SECRET_{}", launch.env.len());
    launch.set(&name, value);
    name
}

fn configure(launch: &mut Launch, key: &str, value: impl Into<toml::Value>) {
    launch.args(["-c".to_owned(), format!("{key}={}", value.into())]);
}

#[derive(Default)]
struct Events {
    last_message: String,
}

impl Stream for Events {
    fn line(&mut self, line: &str, heard: &mut Heard) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        match text(&event["type"]) {
            "thread.started" => heard.conversation = event["thread_id"].as_str().map(str::to_owned),
            kind @ ("item.started" | "item.updated" | "item.completed") => {
                // Only new work outdates a message. The end of a command can be reported after the answer.
                if kind == "item.started" && matches!(text(&event["item"]["type"]), "command_execution" | "file_change")
                {
                    self.last_message.clear();
                }
                self.item(&event["item"], heard);
            }
            "error" => {
                let message = text(&event["message"]);
                heard.retry(classify(message, heard).unwrap_or(Fault::Passing), message);
            }
            "turn.failed" => {
                let message = text(&event["error"]["message"]);
                heard.fault(classify(message, heard).unwrap_or_else(|| heard.http_fault(400, message)), message);
            }
            "turn.completed" => {
                let count = |key: &str| event["usage"].get(key).map(tokens);
                let total =
                    Usage { input_tokens: count("input_tokens"), output_tokens: count("output_tokens"), usd: None };
                heard.conversation_usage(total);
                heard.answer(std::mem::take(&mut self.last_message));
            }
            _ => {}
        }
    }

    /// Refused patches and escalations are in no event.
    fn stderr_line(&mut self, line: &str, heard: &mut Heard) {
        if let Some((_, error)) = line.split_once(" ERROR codex_core::tools::router: error=")
            && error.to_lowercase().contains("reject")
        {
            heard.denial(error);
        }
    }

    fn close(&mut self, exit: Option<i32>, stderr: &str, heard: &mut Heard) {
        if exit == Some(1) && heard.conversation.is_none() && stderr.contains("no rollout found") {
            heard.fault(Fault::StaleConversation, stderr);
        }
    }
}

impl Events {
    fn item(&mut self, item: &Value, heard: &mut Heard) {
        match text(&item["type"]) {
            "error" => {}
            "agent_message" => {
                text(&item["text"]).clone_into(&mut self.last_message);
                heard.action(if self.last_message.starts_with('{') { "answering" } else { &self.last_message });
            }
            "command_execution" => {
                heard.action(text(&item["command"]));
                let walled_in = text(&item["aggregated_output"]).contains("Read-only file system");
                if item["status"] == "declined" || (item["status"] == "failed" && walled_in) {
                    heard.denial(text(&item["command"]));
                }
            }
            "mcp_tool_call" => heard.action(&format!("{}/{}", text(&item["server"]), text(&item["tool"]))),
            "file_change" => heard.action(&format!("edit {}", text(&item["changes"][0]["path"]))),
            _ => heard.progress(),
        }
    }
}

/// Reads the message of an error event, which is all that Codex says of a fault.
fn classify(message: &str, heard: &Heard) -> Option<Fault> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"status:? ([45][0-9]{2})\b").expect("it is valid"));
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if says(&["hit your usage limit", "rate limit reached"]) {
        Some(Fault::Limit { resets_at: reset_time(message, &ZonedDateTime::now()) })
    } else if let Some(status) = STATUS.captures(message).and_then(|found| found[1].parse().ok()) {
        Some(heard.http_fault(status, message))
    } else if says(&["quota exceeded", "out of credits", "sign in again", "could not be refreshed"]) {
        Some(heard.login())
    } else if says(&["context window"]) {
        Some(Fault::TooLong)
    } else if says(&["high demand", "at capacity", "stream disconnected", "connection", "timed out", "sending request"])
    {
        Some(Fault::Passing)
    } else {
        None
    }
}

/// Reads `try again at 7:16 PM.`, which means today, or `try again at Dec 26th, 2026 7:16 PM.`, both in local time.
pub(super) fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let written = message.split_once("again at ")?.1.split('.').next()?;
    let written =
        ["st,", "nd,", "rd,", "th,"].iter().fold(written.to_owned(), |text, ending| text.replace(ending, ","));
    let today = Time::strptime("%I:%M %p", &written).map(|time| DateTime::from_parts(now.date(), time));
    let moment = today.or_else(|_| DateTime::strptime("%b %d, %Y %I:%M %p", &written)).ok()?;
    // The seconds were cut off, so only the next minute is sure to be late enough.
    moment.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().checked_add(SignedDuration::from_mins(1)).ok()
}
