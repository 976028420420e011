//! Codex: `codex exec` inside its own sandbox, without the user's or the repository's settings, and its JSON events.

use std::path::Path;
use std::sync::LazyLock;

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::Regex;
use serde_json::Value;

use super::adapter::{Adapter, Request, Variables, Vendor};
use super::reader::{Heard, Stream, text, tokens};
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
            sign_in: "run `codex login`",
            reports_cost: false,
            // Its sandbox makes mounts, which Landlock forbids.
            own_sandbox: true,
            obeys: None,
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

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        let call = request.call;
        // The user's file may trust the repository, whose own could then add writable folders and servers.
        launch.args(["exec", "--json", "--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"]);
        launch.option("model", &call.model);
        let writes = request.may_write() || !request.commands.is_empty();
        launch.option("sandbox", if writes { "workspace-write" } else { "read-only" });
        // It cannot leave a part of a folder out, and one that holds the workspace holds the run's state too.
        let folders = launch.writable.iter().filter(|folder| folder.is_dir() && !request.workspace.starts_with(folder));
        for folder in folders.filter(|_| writes).cloned().collect::<Vec<_>>() {
            launch.option("add-dir", folder);
        }
        for feature in ["plugins", "apps", "unbounded_connection_retries"] {
            // Unlike `--disable`, this is no error in a version that lacks the feature.
            configure(launch, &format!("features.{feature}"), false);
        }
        configure(launch, "approval_policy", "never");
        configure(launch, "web_search", if call.web { "live" } else { "disabled" });
        configure(launch, "sandbox_workspace_write.network_access", call.web);
        configure(launch, "sandbox_workspace_write.exclude_slash_tmp", true);
        configure(launch, "shell_environment_policy.ignore_default_excludes", false);
        configure(launch, "analytics.enabled", false);
        configure(launch, "check_for_update_on_startup", false);
        if let Some(effort) = call.effort {
            // Not every model has a level above this one, and the provider would refuse it.
            configure(launch, "model_reasoning_effort", effort.min(Effort::Xhigh).to_string());
        }
        if let Some(url) = request.variables.get("OPENAI_BASE_URL") {
            configure(launch, "openai_base_url", url);
        }
        let schema = launch.file(request, "schema.json", envelope::strict_schema(&call.outputs).to_string());
        launch.option("output-schema", schema);
        if let Some(id) = &request.conversation {
            launch.args(["resume", id]);
        }
        launch.args(["-"]);
        Ok(())
    }

    fn stream(&self) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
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
