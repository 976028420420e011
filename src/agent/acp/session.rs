//! The client's side of one call: open a session, choose its settings, send the prompt, and follow it to its end.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::LazyLock;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES as METHODS, CLIENT_METHOD_NAMES, ContentBlock, PermissionOptionKind, RequestId,
    SessionConfigKind, SessionConfigOptionCategory as Category, SessionConfigSelectOptions, SessionId, SessionUpdate,
    StopReason, ToolCallId, ToolCallUpdateFields, ToolKind,
};
use regex::Regex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::permission::{self, Rights};
use super::{Known, OWN_MODEL, check_version, recognise};
use crate::agent::adapter::Request;
use crate::agent::mcp::{SHELL, Server, Transport};
use crate::agent::reader::{Heard, Stream};
use crate::job::{Fault, Usage};
use crate::policy::Effort;
use crate::problem::suggest;

/// The most text of one reply that is kept.
const KEPT_BYTES: usize = 16 << 20;
/// Some agents end their turn when a request is refused. They are told to go on this many times.
const MOST_RESTARTS: u32 = 20;
/// The way to choose a model that the protocol had before a session's options.
const SET_MODEL: &str = "session/set_model";

/// A message from the agent: a request, a notification or an answer.
#[derive(Deserialize)]
pub struct Incoming {
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    pub result: Value,
    pub error: Option<acp::Error>,
}

impl Incoming {
    pub fn is_answer(&self) -> bool {
        self.id.is_some() && self.method.is_none()
    }
}

/// The request that waits for its answer. There is one at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaited {
    Initialize,
    NewSession,
    /// The agent may replay the conversation meanwhile, which is no news.
    EarlierSession,
    Setting,
    Prompt,
    Nothing,
}

/// What the answers to `session/new`, `session/load` and `session/resume` have in common.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Opened {
    session_id: Option<SessionId>,
    modes: Option<acp::SessionModeState>,
    /// Read one by one, so that an option of an unknown kind costs only itself.
    config_options: Option<Vec<Value>>,
    models: Option<Value>,
}

pub struct Session {
    known: Option<Known>,
    rights: Rights,
    folder: PathBuf,
    servers: Vec<Server>,
    model: String,
    effort: Option<Effort>,
    prompt: String,
    id: Option<SessionId>,
    awaited: Awaited,
    /// The number and the method of the last request.
    asked: (i64, &'static str),
    /// The requests that choose the session's settings, which go before the prompt.
    settings: VecDeque<(&'static str, Value)>,
    /// What is known of each tool call that has not ended.
    calls: HashMap<ToolCallId, ToolCallUpdateFields>,
    /// What the model has said since its last tool call.
    reply: String,
    /// The request that was refused, until the model does or says something more.
    refused: Option<String>,
    restarts: u32,
    /// Copilot CLI reports a provider's failure as a message, and then ends its turn as if all were well.
    failure: Option<String>,
    is_cancelled: bool,
}

fn line(message: impl Serialize) -> String {
    json!(acp::JsonRpcMessage::wrap(message)).to_string() + "\n"
}

fn request(number: i64, method: &str, params: impl Serialize) -> String {
    line(acp::Request { id: RequestId::Number(number), method: method.into(), params: Some(params) })
}

/// The first message. It offers the agent no access to files or terminals, so the agent uses its own, in the sandbox.
pub fn initialize() -> String {
    let mut params = acp::InitializeRequest::new(ProtocolVersion::V1);
    params.client_info = Some(acp::Implementation::new("runner", env!("CARGO_PKG_VERSION")));
    request(0, METHODS.initialize, params)
}

impl Stream for Session {
    fn open(&mut self, prompt: &str) -> Option<String> {
        prompt.clone_into(&mut self.prompt);
        Some(initialize())
    }

    fn line(&mut self, line: &str, heard: &mut Heard) {
        let Ok(message) = serde_json::from_str::<Incoming>(line) else { return };
        match (message.id, message.method.as_deref()) {
            (Some(id), Some(method)) => self.serve(id, method, message.params, heard),
            (None, Some(method)) if method == CLIENT_METHOD_NAMES.session_update && self.awaited == Awaited::Prompt => {
                if let Ok(notification) = serde_json::from_value::<acp::SessionNotification>(message.params)
                    && Some(&notification.session_id) == self.id.as_ref()
                {
                    self.update(notification.update, heard);
                }
            }
            (Some(id), None) if id == RequestId::Number(self.asked.0) && self.awaited != Awaited::Nothing => {
                let awaited = std::mem::replace(&mut self.awaited, Awaited::Nothing);
                match message.error {
                    Some(error) => self.refused_request(awaited, &error, heard),
                    None => {
                        let taken = self.answered(awaited, message.result, heard);
                        taken.unwrap_or_else(|why| heard.fault(Fault::Launch, &why));
                    }
                }
                if self.awaited == Awaited::Nothing {
                    heard.close_input();
                }
            }
            _ => {}
        }
    }

    fn cancel(&mut self) -> Option<String> {
        self.is_cancelled = true;
        let params = self.id.clone().filter(|_| self.awaited == Awaited::Prompt).map(acp::CancelNotification::new)?;
        Some(line(acp::Notification { method: METHODS.session_cancel.into(), params: Some(params) }))
    }

    fn close(&mut self, exit: Option<i32>, stderr: &str, heard: &mut Heard) {
        let (method, said) =
            (self.asked.1, if stderr.trim().is_empty() { String::new() } else { format!(": {stderr}") });
        match (self.awaited, exit) {
            (Awaited::Nothing, _) | (Awaited::Prompt, None) => {}
            (_, None) => heard.fault(Fault::Launch, &format!("it did not answer `{method}`{said}")),
            (_, Some(code)) => {
                heard.fault(
                    heard.unexplained(),
                    &format!("it exited with code {code} before it answered `{method}`{said}"),
                );
            }
        }
    }
}

impl Session {
    pub fn new(request: &Request) -> Self {
        let known = recognise(&request.call.agent_version);
        // Copilot CLI gets these as arguments.
        let is_copilot = known == Some(Known::Copilot);
        Self {
            known,
            rights: Rights::of(request),
            folder: request.start.to_owned(),
            servers: if is_copilot { Vec::new() } else { request.servers.clone() },
            model: request.call.model.clone(),
            effort: request.call.effort,
            prompt: String::new(),
            id: request.conversation.clone().map(SessionId::new),
            awaited: Awaited::Initialize,
            asked: (0, METHODS.initialize),
            settings: VecDeque::new(),
            calls: HashMap::new(),
            reply: String::new(),
            refused: None,
            restarts: 0,
            failure: None,
            is_cancelled: false,
        }
    }

    fn ask(&mut self, awaited: Awaited, method: &'static str, params: impl Serialize, heard: &mut Heard) {
        (self.awaited, self.asked) = (awaited, (self.asked.0 + 1, method));
        heard.send(&request(self.asked.0, method, params));
    }

    fn parse<T: DeserializeOwned>(&self, result: Value) -> Result<T, String> {
        serde_json::from_value(result)
            .map_err(|why| format!("its answer to `{}` does not fit the protocol: {why}", self.asked.1))
    }

    fn answered(&mut self, awaited: Awaited, result: Value, heard: &mut Heard) -> Result<(), String> {
        match awaited {
            Awaited::Initialize => return self.open_session(&self.parse(result)?, heard),
            Awaited::Prompt => self.end_turn(&self.parse(result)?, heard),
            Awaited::NewSession | Awaited::EarlierSession => {
                let opened = self.parse::<Option<Opened>>(result)?.unwrap_or_default();
                let id = opened.session_id.clone().or(self.id.take()).ok_or("its new session has no id")?;
                self.settings = self.choose_settings(&id, opened)?;
                heard.conversation = Some(id.to_string());
                self.id = Some(id);
                self.go_on(heard);
            }
            Awaited::Setting | Awaited::Nothing => self.go_on(heard),
        }
        Ok(())
    }

    fn open_session(&mut self, agent: &acp::InitializeResponse, heard: &mut Heard) -> Result<(), String> {
        check_version(agent)?;
        let (offered, folder) = (&agent.agent_capabilities, self.folder.clone());
        let servers = self.servers.iter().map(|server| mcp_server(server, offered.mcp_capabilities.http));
        let mcp_servers = servers.collect::<Result<_, _>>()?;
        match self.id.clone() {
            None => {
                let params = acp::NewSessionRequest::new(folder).mcp_servers(mcp_servers);
                self.ask(Awaited::NewSession, METHODS.session_new, params, heard);
            }
            Some(id) if offered.session_capabilities.resume.is_some() => {
                let params = acp::ResumeSessionRequest::new(id, folder).mcp_servers(mcp_servers);
                self.ask(Awaited::EarlierSession, METHODS.session_resume, params, heard);
            }
            Some(id) if offered.load_session => {
                let params = acp::LoadSessionRequest::new(id, folder).mcp_servers(mcp_servers);
                self.ask(Awaited::EarlierSession, METHODS.session_load, params, heard);
            }
            Some(_) => heard.fault(Fault::StaleConversation, "it cannot continue a session"),
        }
        Ok(())
    }

    /// The requests that put the session in the mode in which it asks for permission, on the call's model and effort.
    fn choose_settings(&self, id: &SessionId, opened: Opened) -> Result<VecDeque<(&'static str, Value)>, String> {
        let mut requests = VecDeque::new();
        if let Some(modes) = opened.modes {
            let is_asking = |mode: &&acp::SessionMode| {
                ["default", "agent"].contains(&mode.id.0.rsplit('#').next().unwrap_or_default())
            };
            let asking = modes.available_modes.iter().find(is_asking).filter(|mode| mode.id != modes.current_mode_id);
            let params = asking.map(|mode| acp::SetSessionModeRequest::new(id.clone(), mode.id.clone()));
            requests.extend(params.map(|params| (METHODS.session_set_mode, json!(params))));
        }
        let mut model = Some(self.model.as_str()).filter(|model| *model != OWN_MODEL);
        let effort = self.effort.map(|effort| effort.to_string());
        for option in opened.config_options.into_iter().flatten() {
            let Ok(option) = serde_json::from_value::<acp::SessionConfigOption>(option) else { continue };
            let SessionConfigKind::Select(select) = &option.kind else { continue };
            let choices: Vec<_> = match &select.options {
                SessionConfigSelectOptions::Ungrouped(choices) => choices.iter().collect(),
                SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
                _ => continue,
            };
            let find =
                |wanted: &str| choices.iter().find(|it| *it.value.0 == *wanted || it.name.eq_ignore_ascii_case(wanted));
            let choice = match option.category {
                Some(Category::Model) => model.take().map(|model| {
                    let help = suggest(model, choices.iter().map(|choice| &*choice.value.0));
                    find(model).ok_or(format!("it has no model `{model}`: {help}"))
                }),
                Some(Category::ThoughtLevel) => effort.as_deref().and_then(find).map(Ok),
                _ if &*option.id.0 == "allow_all" => find("off").map(Ok),
                _ => None,
            };
            if let Some(choice) = choice.transpose()?.filter(|choice| choice.value != select.current_value) {
                let value = acp::SessionConfigOptionValue::ValueId { value: choice.value.clone() };
                let params = acp::SetSessionConfigOptionRequest::new(id.clone(), option.id.clone(), value);
                requests.push_back((METHODS.session_set_config_option, json!(params)));
            }
        }
        let older_way = model.filter(|_| opened.models.is_some());
        requests.extend(older_way.map(|model| (SET_MODEL, json!({"sessionId": id, "modelId": model}))));
        Ok(requests)
    }

    fn go_on(&mut self, heard: &mut Heard) {
        match (self.settings.pop_front(), self.id.clone()) {
            (Some((method, params)), _) => self.ask(Awaited::Setting, method, params, heard),
            (None, Some(id)) => {
                let text = ContentBlock::Text(acp::TextContent::new(std::mem::take(&mut self.prompt)));
                self.ask(Awaited::Prompt, METHODS.session_prompt, acp::PromptRequest::new(id, vec![text]), heard);
            }
            (None, None) => {}
        }
    }

    fn update(&mut self, update: SessionUpdate, heard: &mut Heard) {
        match update {
            SessionUpdate::AgentMessageChunk(acp::ContentChunk { content: ContentBlock::Text(chunk), .. }) => {
                self.said(chunk.text, heard);
            }
            SessionUpdate::ToolCall(call) => {
                let mut fields = ToolCallUpdateFields::new();
                (fields.kind, fields.title, fields.name) = (Some(call.kind), Some(call.title), call.name);
                (fields.locations, fields.raw_input) = (Some(call.locations), call.raw_input);
                heard.action(&describe(&fields));
                self.calls.insert(call.tool_call_id, fields);
                (self.reply, self.refused, self.failure) = Default::default();
            }
            SessionUpdate::ToolCallUpdate(update) => {
                heard.progress();
                if matches!(update.fields.status, Some(acp::ToolCallStatus::Completed | acp::ToolCallStatus::Failed)) {
                    self.calls.remove(&update.tool_call_id);
                } else {
                    self.merge(update);
                }
            }
            SessionUpdate::UsageUpdate(acp::UsageUpdate { cost: Some(cost), .. })
                if cost.currency == "USD" && cost.amount > 0.0 =>
            {
                heard.conversation_cost(cost.amount);
            }
            SessionUpdate::AgentThoughtChunk(_) | SessionUpdate::Plan(_) => heard.progress(),
            _ => {}
        }
    }

    fn said(&mut self, text: String, heard: &mut Heard) {
        let is_copilot = self.known == Some(Known::Copilot);
        if is_copilot && text.starts_with("Info: ") {
            if text.ends_with("Retrying...") {
                heard.retry(Fault::Passing, &text);
            }
            return;
        }
        self.failure = (is_copilot && text.starts_with("Error: ")).then(|| text.clone());
        self.refused = None;
        heard.progress();
        if self.reply.len() < KEPT_BYTES {
            self.reply += &text;
        }
    }

    /// All that is known of a tool call once this update is added.
    fn merge(&mut self, update: acp::ToolCallUpdate) -> ToolCallUpdateFields {
        let (mut new, old) = (update.fields, self.calls.remove(&update.tool_call_id).unwrap_or_default());
        (new.kind, new.title, new.name) = (new.kind.or(old.kind), new.title.or(old.title), new.name.or(old.name));
        (new.locations, new.raw_input) = (new.locations.or(old.locations), new.raw_input.or(old.raw_input));
        self.calls.insert(update.tool_call_id, new.clone());
        new
    }

    /// Answers a request of the agent's. Only requests for permission are offered.
    fn serve(&mut self, id: RequestId, method: &str, params: Value, heard: &mut Heard) {
        let answer = match serde_json::from_value(params) {
            _ if method != CLIENT_METHOD_NAMES.session_request_permission => Err(acp::Error::method_not_found()),
            Ok(request) => Ok(acp::RequestPermissionResponse::new(self.decide(request, heard))),
            Err(_) => Err(acp::Error::invalid_params()),
        };
        heard.send(&line(match answer {
            Ok(result) => acp::Response::Result { id, result },
            Err(error) => acp::Response::Error { id, error },
        }));
    }

    fn decide(&mut self, request: acp::RequestPermissionRequest, heard: &mut Heard) -> acp::RequestPermissionOutcome {
        if self.is_cancelled {
            return acp::RequestPermissionOutcome::Cancelled;
        }
        let call = self.merge(request.tool_call);
        let offered = |kind| request.options.iter().find(|option| option.kind == kind);
        // An answer that holds always would be saved among the user's own settings, or would cover other calls.
        let choice = offered(PermissionOptionKind::AllowOnce).filter(|_| self.rights.allow(&call)).or_else(|| {
            heard.denial(&describe(&call));
            self.refused = Some(describe(&call));
            offered(PermissionOptionKind::RejectOnce)
        });
        choice.map_or(acp::RequestPermissionOutcome::Cancelled, |option| {
            acp::RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(option.option_id.clone()))
        })
    }

    fn end_turn(&mut self, response: &acp::PromptResponse, heard: &mut Heard) {
        if let Some(used) = &response.usage {
            // Agents differ in whether cached tokens are a part of the input, but the total has each token once.
            let bounded = |tokens: u64| Some(tokens.min(1 << 48));
            let output = used.output_tokens;
            let input = used.input_tokens.max(used.total_tokens.saturating_sub(output));
            let turn = Usage { input_tokens: bounded(input), output_tokens: bounded(output), usd: None };
            heard.usage = match self.known {
                // It reports the sum of all turns since it was started.
                Some(Known::Copilot) => Usage { usd: heard.usage.usd, ..turn },
                _ => heard.usage + turn,
            };
        }
        match (response.stop_reason, self.refused.take(), self.failure.take()) {
            (StopReason::Cancelled, ..) if self.is_cancelled => {}
            (StopReason::EndTurn | StopReason::Cancelled, Some(refused), _)
                if self.restarts < MOST_RESTARTS && !self.is_cancelled =>
            {
                self.restarts += 1;
                self.prompt = format!("Your rights do not cover this: {refused}\nGo on with the task without it.");
                self.go_on(heard);
            }
            (_, _, Some(failure)) => heard.fault(classify(None, &failure, heard), &failure),
            (StopReason::Refusal, ..) => heard.fault(Fault::Crashed, "its model refused to go on"),
            (StopReason::Cancelled, ..) => heard.fault(Fault::Crashed, "it cancelled its own turn"),
            _ => heard.answer(std::mem::take(&mut self.reply)),
        }
    }

    fn refused_request(&self, awaited: Awaited, error: &acp::Error, heard: &mut Heard) {
        let data = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
        let message = format!("{}{data}", error.message);
        let fault = match (awaited, error.code) {
            _ if self.is_cancelled => return,
            (_, acp::ErrorCode::AuthRequired) => heard.login(),
            (Awaited::EarlierSession, _) => Fault::StaleConversation,
            (Awaited::Prompt, code) => classify(u64::try_from(i32::from(code)).ok(), &message, heard),
            _ => Fault::Launch,
        };
        heard.fault(fault, &format!("`{}` failed: {message}", self.asked.1));
    }
}

/// The protocol has no codes for a provider's faults. Agents use the HTTP status as the code, or put it in the message.
fn classify(code: Option<u64>, message: &str, heard: &Heard) -> Fault {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:http|status|error|code)[ :=(\x22]{1,4}([45][0-9]{2})\b").expect("it is valid")
    });
    let in_message = || STATUS.captures(message)?[1].parse().ok();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.to_lowercase().contains(phrase));
    match code.filter(|code| (400..600).contains(code)).or_else(in_message) {
        Some(status) => heard.http_fault(status, message),
        None if says(&["rate limit", "usage limit", "quota"]) => Fault::Limit { resets_at: None },
        None if says(&["overloaded", "connect", "fetch failed", "timed out"]) => Fault::Passing,
        None => heard.unexplained(),
    }
}

fn mcp_server(server: &Server, has_http: bool) -> Result<acp::McpServer, String> {
    match &server.transport {
        Transport::Script(script) => {
            Ok(acp::McpServer::Stdio(acp::McpServerStdio::new(&server.name, SHELL).args(vec![script.clone()])))
        }
        Transport::Http { url, headers } if has_http => {
            let headers = headers.iter().map(|(name, value)| acp::HttpHeader::new(name, value)).collect();
            Ok(acp::McpServer::Http(acp::McpServerHttp::new(&server.name, url).headers(headers)))
        }
        Transport::Http { .. } => Err(format!("it cannot use the MCP server `{}`, which has a `url`", server.name)),
    }
}

/// A tool call in a few words.
fn describe(call: &ToolCallUpdateFields) -> String {
    let (title, command) = (call.title.clone().unwrap_or_default(), permission::command(call));
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
    match permission::paths(call).first() {
        _ if call.kind == Some(ToolKind::Execute) && !command.is_empty() => command,
        Some(path) if !title.contains(&name(path)) => format!("{title} {}", path.display()),
        _ => title,
    }
}
