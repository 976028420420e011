//! Turns an agent's output into news and, at its end, a [`Reply`]. Adapters say what happened; the verdict is made here.
//!
//! Success takes all of: a final event that is no error, exit 0, and an envelope that fits.

use serde::{Deserialize, Serialize};

use super::envelope;
use crate::job::{Answer, Call, Envelope, Fault, Reply, Usage};
use crate::shape::Fields;

const MOST_DENIALS: usize = 100;
/// Agents renew a token after the first refusal. After this many, waiting out their retries only loses minutes.
const MOST_LOGIN_RETRIES: u32 = 3;
/// How much of an answer that does not fit goes into the reply. All of it is in the log.
const UNFIT_BYTES: usize = 16 * 1024;

/// What one line of output means to whoever watches the process.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct News {
    /// It made progress. A retry is none.
    pub alive: bool,
    /// What it does now, in one line.
    pub action: Option<String>,
    /// What the call has used so far, if that changed.
    pub usage: Option<Usage>,
    /// As things stand it has said all that it will, so it may be stopped if it lingers. A later line can undo this.
    pub over: bool,
    /// What to write to its standard input.
    pub input: String,
    /// Nothing more will be written to it.
    pub closes_input: bool,
}

/// One agent's dialect of events. Whatever it does not know it passes over.
pub trait Stream: Send {
    /// For an agent that is talked to while it runs: the first message. Any other reads the prompt as it is.
    fn open(&mut self, _prompt: &str) -> Option<String> {
        None
    }

    /// The message that asks such an agent to stop its work.
    fn cancel(&mut self) -> Option<String> {
        None
    }

    fn line(&mut self, line: &str, heard: &mut Heard);

    fn stderr_line(&mut self, _line: &str, _heard: &mut Heard) {}

    /// Draws what only the exit code and the last of stderr can tell.
    fn close(&mut self, _exit: Option<i32>, _stderr: &str, _heard: &mut Heard) {}
}

/// What a call's events have said so far.
#[derive(Default)]
pub struct Heard {
    pub usage: Usage,
    /// The agent's name for this conversation.
    pub conversation: Option<String>,
    /// What the conversation had used before this call, for agents that report the sum.
    earlier: Usage,
    end: Option<End>,
    /// The fault that the agent is trying to get past, and how often in a row it has met it.
    retrying: Option<(Fault, String, u32)>,
    worked: bool,
    denials: Vec<String>,
    remedy: String,
    news: News,
}

enum End {
    Said(String),
    Unfit(String),
    Fault(Fault, String),
}

impl Heard {
    /// The model or a tool moved the work on, so whatever seemed to end or hinder it did not.
    pub fn progress(&mut self) {
        (self.news.alive, self.worked, self.end, self.retrying) = (true, true, None, None);
    }

    pub fn action(&mut self, action: &str) {
        self.progress();
        self.news.action = Some(one_line(action)).filter(|action| !action.is_empty());
    }

    pub fn denial(&mut self, what: &str) {
        if self.denials.len() < MOST_DENIALS {
            self.denials.push(one_line(what));
        }
    }

    pub fn send(&mut self, message: &str) {
        self.news.input += message;
    }

    pub fn close_input(&mut self) {
        self.news.closes_input = true;
    }

    /// The agent met `fault` and will try again.
    pub fn retry(&mut self, fault: Fault, detail: &str) {
        let before = self.retrying.take().filter(|(earlier, ..)| *earlier == fault).map_or(0, |(.., count)| count);
        if matches!(fault, Fault::Login { .. }) && before + 1 >= MOST_LOGIN_RETRIES {
            self.fault(fault.clone(), detail);
        }
        self.news.action = Some(one_line(&format!("retrying: {detail}")));
        self.retrying = Some((fault, detail.to_owned(), before + 1));
    }

    /// The call is over, and `text` is its final answer.
    pub fn answer(&mut self, text: String) {
        self.progress();
        self.end = Some(End::Said(text));
    }

    /// The call is over, and the agent itself found that the model's answers did not fit.
    pub fn unfit(&mut self, why: &str) {
        self.end = Some(End::Unfit(why.to_owned()));
    }

    /// The call is over, without an answer.
    pub fn fault(&mut self, fault: Fault, detail: &str) {
        self.end = Some(End::Fault(fault, format!("{:.2000}", detail.trim())));
    }

    /// What seemed to be progress was only the complaint of a program that could not start.
    pub fn never_started(&mut self) {
        self.worked = false;
    }

    pub fn is_over(&self) -> bool {
        self.end.is_some()
    }

    /// Takes the use of the whole conversation, of which this call's is what came on top.
    pub fn conversation_usage(&mut self, total: Usage) {
        let tokens = |total: Option<u64>, earlier: Option<u64>| {
            total.map(|total| total.checked_sub(earlier.unwrap_or(0)).unwrap_or(total))
        };
        let earlier_usd = |total: f64| self.earlier.usd.filter(|earlier| *earlier <= total).unwrap_or(0.0);
        self.usage = Usage {
            input_tokens: tokens(total.input_tokens, self.earlier.input_tokens),
            output_tokens: tokens(total.output_tokens, self.earlier.output_tokens),
            usd: total.usd.map(|total| total - earlier_usd(total)),
        };
    }

    /// The same for an agent that reports only dollars in that way.
    pub fn conversation_cost(&mut self, usd: f64) {
        let own = self.usage;
        self.conversation_usage(Usage { usd: Some(usd), ..Usage::default() });
        self.usage = Usage { usd: self.usage.usd, ..own };
    }

    pub fn login(&self) -> Fault {
        Fault::Login { remedy: self.remedy.clone() }
    }

    /// A failure that no provider explained.
    pub fn unexplained(&self) -> Fault {
        if self.worked { Fault::Crashed } else { Fault::Launch }
    }

    /// What a provider means by an HTTP status and the message that came with it.
    pub fn http_fault(&self, status: u64, message: &str) -> Fault {
        let message = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match status {
            401..=403 => self.login(),
            413 => Fault::TooLong,
            429 => Fault::Limit { resets_at: None },
            408 | 409 | 499.. => Fault::Passing,
            _ if says(&["is too long", "context window", "context_length", "exceeds the maximum"]) => Fault::TooLong,
            _ if says(&["credit balance", "api key"]) => self.login(),
            404 => Fault::Launch,
            _ => self.unexplained(),
        }
    }
}

/// A number of tokens in an event. The bound keeps sums of absurd numbers from overflowing.
pub fn tokens(number: &serde_json::Value) -> u64 {
    number.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// A text in an event, or nothing.
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A tool call in a few words: its name, and the argument that says most.
pub fn tool_call(name: &serde_json::Value, input: &serde_json::Value) -> String {
    let keys = ["command", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query"];
    format!("{} {}", text(name), keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default())
}

/// The first line of `text`. It is left whole, because a secret that was cut could no longer be masked.
fn one_line(text: &str) -> String {
    const LONGEST: usize = 2000;
    let line = text.trim().lines().next().unwrap_or_default();
    if line.len() <= LONGEST {
        return line.to_owned();
    }
    let head = &line[..line.floor_char_boundary(LONGEST)];
    format!("{} …", head.rsplit_once(' ').map_or("", |(words, _)| words))
}

/// What [`Reply::conversation`] holds.
#[derive(Serialize, Deserialize)]
struct Conversation {
    id: String,
    used: Usage,
}

/// The agent's own name for what [`Reply::conversation`] holds.
pub fn conversation_id(conversation: &str) -> Option<String> {
    serde_json::from_str::<Conversation>(conversation).ok().map(|conversation| conversation.id)
}

/// Reads the output of one call.
pub struct Reader {
    stream: Box<dyn Stream>,
    heard: Heard,
    outputs: Fields,
    task: String,
}

impl Reader {
    pub(super) fn new(stream: Box<dyn Stream>, call: &Call, remedy: String) -> Self {
        let earlier = call.conversation.as_deref().and_then(|text| serde_json::from_str::<Conversation>(text).ok());
        Self {
            stream,
            heard: Heard {
                remedy,
                earlier: earlier.as_ref().map(|it| it.used).unwrap_or_default(),
                ..Heard::default()
            },
            outputs: call.outputs.clone(),
            task: call.prompt.clone(),
        }
    }

    /// The first message for an agent that is talked to while it runs. Any other is given `prompt` and no more.
    pub fn open(&mut self, prompt: &str) -> Option<String> {
        self.stream.open(prompt)
    }

    /// What to write to the agent so that it stops by itself, if there is such a message.
    pub fn cancel(&mut self) -> Option<String> {
        self.stream.cancel()
    }

    /// Takes a line of standard output, without its line end.
    pub fn line(&mut self, line: &str) -> News {
        self.listen(|stream, heard| stream.line(line, heard))
    }

    /// Takes a line of standard error.
    pub fn stderr_line(&mut self, line: &str) -> News {
        self.listen(|stream, heard| stream.stderr_line(line, heard))
    }

    fn listen(&mut self, hear: impl FnOnce(&mut dyn Stream, &mut Heard)) -> News {
        let before = self.heard.usage;
        hear(&mut *self.stream, &mut self.heard);
        let usage = Some(self.heard.usage).filter(|usage| *usage != before);
        News { usage, over: self.heard.is_over(), ..std::mem::take(&mut self.heard.news) }
    }

    /// The reply, given how the process ended: no code if a signal ended it, and 0 if it was stopped for lingering.
    pub fn finish(mut self, exit: Option<i32>, stderr: &str) -> Reply {
        self.stream.close(exit, stderr, &mut self.heard);
        let answer = self.verdict(exit, stderr.trim());
        let Heard { usage, earlier, conversation, denials, .. } = self.heard;
        // The id comes from the agent's output and goes back in its arguments.
        let is_plain = |id: &String| id.starts_with(char::is_alphanumeric) && id.len() <= 100 && !id.contains('\0');
        let can_go_on =
            matches!(answer, Answer::Envelope(_) | Answer::Unfit { .. } | Answer::Fault { fault: Fault::Budget, .. });
        let conversation = conversation
            .filter(|id| is_plain(id) && can_go_on)
            .and_then(|id| serde_json::to_string(&Conversation { id, used: earlier + usage }).ok());
        Reply { answer, usage, denials, conversation }
    }

    fn verdict(&mut self, exit: Option<i32>, stderr: &str) -> Answer {
        let exited = |code| match stderr {
            "" => format!("exit code {code}"),
            _ => format!("exit code {code}: {stderr}"),
        };
        match (self.heard.end.take(), self.heard.retrying.take(), exit) {
            (Some(End::Fault(fault, detail)), ..) | (None, Some((fault, detail, _)), _) => {
                Answer::Fault { fault, detail }
            }
            (.., None) => Answer::None,
            (Some(End::Unfit(why)), ..) => Answer::Unfit { why, text: String::new() },
            (Some(End::Said(text)), _, Some(code)) => match envelope::find(&text, &self.outputs, &self.task) {
                Ok(envelope) if code == 0 => Answer::Envelope(envelope),
                Ok(Envelope { summary, .. }) => {
                    Answer::Fault { fault: Fault::Crashed, detail: format!("{}; it had said: {summary}", exited(code)) }
                }
                Err(why) if code == 0 => {
                    let start = text.ceil_char_boundary(text.len().saturating_sub(UNFIT_BYTES));
                    Answer::Unfit { why, text: text[start..].to_owned() }
                }
                Err(_) => Answer::Fault { fault: Fault::Crashed, detail: exited(code) },
            },
            (None, None, Some(code)) => Answer::Fault { fault: self.heard.unexplained(), detail: exited(code) },
        }
    }
}
