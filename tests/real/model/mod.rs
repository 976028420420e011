//! A scripted model server on loopback, for all three providers' protocols.
//!
//! It keeps no state between requests. Each carries its conversation's whole history, so a script tells parallel
//! conversations apart by their prompts, and knows where it stands from the tool results so far.

mod anthropic;
mod gemini;
mod openai;

use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

/// What the model does next, in words that fit every agent.
#[derive(Debug, Clone)]
pub enum Move {
    /// Makes or replaces a file.
    Write {
        path: String,
        text: String,
    },
    Run(String),
    Read(String),
    /// Calls a tool of an MCP server, without arguments.
    Mcp {
        server: String,
        tool: String,
    },
    /// Ends with this envelope, in the way that the agent asks for.
    Answer(Value),
    /// Ends with these words.
    Say(String),
    /// The account's usage limit is reached until this second.
    Limit {
        resets_at: i64,
    },
    /// An HTTP error.
    Refuse(u16),
}

impl Move {
    pub fn write(path: &str, text: &str) -> Self {
        Self::Write { path: path.to_owned(), text: text.to_owned() }
    }

    pub fn run(command: &str) -> Self {
        Self::Run(command.to_owned())
    }

    pub fn mcp(server: &str, tool: &str) -> Self {
        Self::Mcp { server: server.to_owned(), tool: tool.to_owned() }
    }

    pub fn ok(outputs: Value) -> Self {
        Self::Answer(json!({"status": "ok", "summary": "scripted", "artifacts": [], "risks": [], "outputs": outputs}))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Anthropic,
    OpenAi,
    Gemini,
}

/// One request for the model's next move.
#[derive(Debug, Clone)]
pub struct Turn {
    pub protocol: Protocol,
    /// All that the user's side has said.
    pub prompt: String,
    /// What each earlier move of this conversation gave.
    pub results: Vec<String>,
    pub url: String,
    /// Every header, a line each.
    pub headers: String,
    pub body: Value,
}

impl Turn {
    pub fn model(&self) -> String {
        let in_url = || self.url.split(['/', ':']).nth(3);
        self.body["model"].as_str().or_else(in_url).unwrap().to_owned()
    }

    /// The next of `moves`. The last one repeats.
    pub fn play(&self, moves: &[Move]) -> Move {
        moves[self.results.len().min(moves.len() - 1)].clone()
    }
}

/// What goes back over HTTP.
enum Reply {
    Events(Vec<Value>),
    Error { status: u16, headers: Vec<(&'static str, String)>, body: Value },
}

pub struct Model {
    pub url: String,
    server: Arc<Server>,
    turns: Arc<Mutex<Vec<Turn>>>,
}

impl Model {
    pub fn start(script: impl Fn(&Turn) -> Move + Send + Sync + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Self { url: format!("http://{}", server.server_addr()), server, turns: Arc::default() };
        let (server, turns, script) = (Arc::clone(&model.server), Arc::clone(&model.turns), Arc::new(script));
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let (turns, script) = (Arc::clone(&turns), Arc::clone(&script));
                // A script may wait for another conversation.
                thread::spawn(move || {
                    serve(request, |turn| {
                        turns.lock().unwrap().push(turn.clone());
                        script(turn)
                    });
                });
            }
        });
        model
    }

    /// Every conversation makes the same moves.
    pub fn playing(moves: impl Into<Vec<Move>>) -> Self {
        let moves = moves.into();
        Self::start(move |turn| turn.play(&moves))
    }

    pub fn turns(&self) -> Vec<Turn> {
        self.turns.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn last_turn(&self) -> Turn {
        self.turns().pop().expect("the model was asked")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(mut request: Request, script: impl Fn(&Turn) -> Move) {
    // Codex tries a WebSocket first, whose body has no end.
    if request.headers().iter().any(|header| header.field.equiv("upgrade")) {
        return drop(request.respond(Response::empty(426)));
    }
    let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let url = request.url().to_owned();
    let (protocol, (prompt, results)) = match url.split('?').next().unwrap() {
        "/v1/messages" => (Protocol::Anthropic, anthropic::history(&body)),
        "/v1/responses" => (Protocol::OpenAi, openai::history(&body)),
        path if path.ends_with(":streamGenerateContent") => (Protocol::Gemini, gemini::history(&body)),
        _ => return drop(request.respond(Response::empty(404))),
    };
    let headers = request.headers().iter().map(|header| format!("{header}\n")).collect();
    let turn = Turn { protocol, prompt, results, url, headers, body };
    let reply = match protocol {
        Protocol::Anthropic => anthropic::reply(&turn, script(&turn)),
        Protocol::OpenAi => openai::reply(&turn, script(&turn)),
        Protocol::Gemini => gemini::reply(script(&turn)),
    };
    let (status, kind, headers, text) = match reply {
        Reply::Events(events) => (200, "text/event-stream", Vec::new(), events.iter().map(event).collect()),
        Reply::Error { status, headers, body } => (status, "application/json", headers, body.to_string()),
    };
    let mut response = Response::from_string(text).with_status_code(status);
    for (name, value) in headers.into_iter().chain([("content-type", kind.to_owned())]) {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }
    // An agent that was killed no longer listens.
    drop(request.respond(response));
}

fn event(event: &Value) -> String {
    let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {event}\n\n")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The words in content that is a text, or a list of parts of which some are.
fn words(content: &Value) -> String {
    content.as_str().into_iter().chain(items(content).filter_map(|part| part["text"].as_str())).collect()
}
