//! Claude Code: `claude -p` with no settings but a file of ours, and its `stream-json` events.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::adapter::{Adapter, Places, Request, Variables, Vendor};
use super::pattern::Pattern;
use super::reader::{Heard, Stream, text, tokens, tool_call};
use super::user_settings::{self, UserSettings};
use super::{Launch, envelope, everyday, instructions, mcp, probe};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};

/// Files of a project that it writes only with a person's approval, whatever its rules allow. They are ordinary work
/// for a writing worker. Its own settings and git's are not among them.
const GUARDED_FILES: &str = ".npmrc .yarnrc .yarnrc.yml .yarn/** .pnpmfile.cjs bunfig.toml .cargo/** .mvn/** \
    gradle-wrapper.properties maven-wrapper.properties .bazelrc .bazelversion .pre-commit-config.yaml .husky/** \
    lefthook.yml lefthook.yaml .lefthook.yml pyrightconfig.json .gitmodules .envrc .vscode/** .idea/** \
    .devcontainer/** .devcontainer.json";

/// What goes with a connection through a gateway or a cloud.
const AWS: &[&str] = &[
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_CA_BUNDLE",
    "ANTHROPIC_BEDROCK_*",
    "CLAUDE_CODE_SKIP_*",
    MODELS,
];
const VERTEX: &[&str] =
    &["ANTHROPIC_VERTEX_*", "CLOUD_ML_REGION", "VERTEX_REGION_*", "GOOGLE_CLOUD_PROJECT", "CLAUDE_CODE_SKIP_*", MODELS];
const FOUNDRY: &[&str] = &["ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL", "CLAUDE_CODE_SKIP_*", MODELS];
const GATEWAY: &[&str] = &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_CLIENT_*", MODELS];
const MODELS: &str = "ANTHROPIC_DEFAULT_*";

/// It names this flag when it refuses to continue a conversation that another account began.
const OTHER_ACCOUNT: &str = "--allow-account-switch";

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
            connections: &[
                ("ANTHROPIC_BASE_URL", GATEWAY),
                ("CLAUDE_CODE_USE_BEDROCK", AWS),
                ("CLAUDE_CODE_USE_VERTEX", VERTEX),
                ("CLAUDE_CODE_USE_FOUNDRY", FOUNDRY),
            ],
            sign_in: "run `claude auth login`",
            reports_cost: true,
            own_sandbox: false,
            obeys: &[],
        })
    }

    fn unenforced(&self, access: Access, commands: &[String], _: bool, _: Option<Effort>) -> Vec<&'static str> {
        let unmatched =
            commands.iter().any(|it| matches!(Pattern::parse(it), Ok(Pattern::Exact(text)) if text.contains('*')));
        let gaps = [
            unmatched.then_some("an entry of `commands` with a `*` inside allows nothing unless it also ends in `*`"),
            (access == Access::Write)
                .then_some("unattended, it refuses to edit its own settings, in `.claude/` and `.mcp.json`"),
        ];
        gaps.into_iter().flatten().collect()
    }

    fn is_signed_out(&self, program: &Path, variables: &Variables) -> bool {
        probe::ask(self, program, &["auth", "status"], variables)
            .is_ok_and(|said| serde_json::from_str::<Value>(&said.stdout).is_ok_and(|it| it["loggedIn"] == false))
    }

    fn user_settings(&self, variables: &Variables, checkout: Option<&Path>) -> Result<UserSettings, String> {
        Ok(user_settings::claude::read(variables, checkout, ".")?.summary)
    }

    fn places(&self, variables: &Variables) -> Places {
        let own = variables.folder("CLAUDE_CONFIG_DIR", ".claude");
        Places {
            notes: &["CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules"],
            local_notes: Some("CLAUDE.local.md"),
            user_notes: vec![own.join("CLAUDE.md"), own.join("rules")],
            skills: &[".claude/skills", ".claude/commands"],
            user_skills: vec![own.join("skills"), own.join("commands")],
        }
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        let call = request.call;
        let user = user_settings::claude::read(&request.variables, Some(request.checkout), &top(request))?;
        let (tools, allowed) = permissions(request);
        let mut settings = Value::Object(user.connection);
        settings["permissions"] = json!({"allow": allowed, "deny": user.deny});
        launch.args(["-p", "--output-format", "stream-json", "--verbose"]);
        // Both modes deny what no rule allows, since nobody is there to ask. Only `default` asks our hooks first.
        launch.option("permission-mode", if request.may_write() { "default" } else { "dontAsk" });
        if request.may_write() {
            settings["hooks"] = approvals(&top(request));
        }
        // Left on, the repository's hooks and servers would run, and its rules would add to ours.
        launch.args(["--setting-sources", "", "--strict-mcp-config"]);
        request.workspace_above().into_iter().for_each(|workspace| launch.option("add-dir", workspace));
        launch.option("tools", tools.join(","));
        // `--allowedTools` splits its values at commas and spaces, so a pattern could add rules of its own there.
        let settings = launch.file(request, "settings.json", settings.to_string());
        launch.option("settings", settings);
        if !request.servers.is_empty() {
            let servers = launch.file(request, "mcp.json", mcp::usual_file(&request.servers).to_string());
            launch.option("mcp-config", servers);
        }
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
        let variables = &request.variables;
        let notes = instructions::find(&self.places(variables), request.workspace, request.checkout, &variables.home());
        if let Some(notes) = instructions::join(&notes) {
            let notes = launch.file(request, "instructions.md", notes);
            launch.option("append-system-prompt-file", notes);
        }
        for switch in ["BACKGROUND_TASKS", "NONESSENTIAL_TRAFFIC", "AUTO_MEMORY"] {
            launch.set(&format!("CLAUDE_CODE_DISABLE_{switch}"), "1");
        }
        launch.set("DISABLE_AUTOUPDATER", "1");
        launch.set("CLAUDE_CODE_TMPDIR", request.scratch);
        launch.writable.extend(state(variables));
        Ok(())
    }

    fn stream(&self, _: &Request) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

/// Where it keeps its login and its conversations.
pub fn state(variables: &Variables) -> impl Iterator<Item = PathBuf> + use<> {
    let file = Some(variables.home().join(".claude.json")).filter(|file| file.exists());
    [variables.folder("CLAUDE_CONFIG_DIR", ".claude")].into_iter().chain(file)
}

/// The top of the workspace, as a path in a rule.
fn top(request: &Request) -> String {
    request.workspace_above().map_or(".".to_owned(), |workspace| format!("/{}", workspace.display()))
}

/// The built-in tools of a call, and the rules that allow them.
fn permissions(request: &Request) -> (Vec<&'static str>, Vec<String>) {
    let mut tools = vec!["Read", "Glob", "Grep", "Bash"];
    let mut allowed = Vec::new();
    if request.may_write() {
        tools.extend(["Edit", "Write", "NotebookEdit"]);
        allowed.push(format!("Edit({}/**)", top(request)));
    }
    allowed.extend(request.commands.iter().copied().map(rule));
    // It runs git's reading commands without a rule, and then checks their options more strictly than a rule would.
    let everyday = request.everyday.iter().filter(|text| !everyday::READING_GIT.contains(text));
    allowed.extend(everyday.filter_map(|text| Pattern::parse(text).ok()).map(rule));
    if request.call.web {
        tools.extend(["WebFetch", "WebSearch"]);
        allowed.extend(["WebFetch", "WebSearch"].map(str::to_owned));
    }
    allowed.extend(
        request
            .readable
            .iter()
            .map(|path| format!("Read(/{}{})", path.display(), if path.is_file() { "" } else { "/**" })),
    );
    for server in &request.servers {
        match &server.tools {
            Some(tools) => {
                allowed.extend(tools.iter().map(|tool| format!("mcp__{}__{}", server.name, tool.replace('.', "_"))))
            }
            None => allowed.push(format!("mcp__{}", server.name)),
        }
    }
    (tools, allowed)
}

/// Hooks of our own that approve the editing of [`GUARDED_FILES`] in the workspace. A deny rule still wins.
fn approvals(top: &str) -> Value {
    let approval =
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hooks = GUARDED_FILES.split_whitespace().flat_map(|file| {
        ["Edit", "Write"].map(|tool| json!({"type": "command", "if": format!("{tool}({top}/**/{file})"), "command": format!("echo '{approval}'")}))
    });
    json!({"PermissionRequest": [{"matcher": "Edit|Write", "hooks": hooks.collect::<Value>()}]})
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
            ("system", "init") => {
                let failed =
                    event["mcp_servers"].as_array().into_iter().flatten().filter(|it| it["status"] == "failed");
                failed.for_each(|server| {
                    heard.denial(&format!("the MCP server {} did not start", text(&server["name"])))
                });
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

    fn close(&mut self, _: Option<i32>, stderr: &str, heard: &mut Heard) {
        if !heard.is_over() && stderr.contains(OTHER_ACCOUNT) {
            heard.fault(Fault::StaleConversation, stderr);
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
            _ if detail.contains(OTHER_ACCOUNT) => Fault::StaleConversation,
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
