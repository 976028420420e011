//! Custom agents: the prompt on standard input, and the envelope at the end of standard output.
//!
//! A line that is only `{"usage": …}` or `{"fault": …}` is a report to us and no part of the answer.

use jiff::Timestamp;
use serde::Deserialize;

use super::adapter::{Adapter, Request, Vendor};
use super::reader::{Heard, Stream};
use super::{Launch, envelope};
use crate::job::{Fault, Usage};
use crate::policy::{Access, Effort};
use crate::shape::Fields;

/// How much of the end of standard output is searched for the envelope.
const KEPT_BYTES: usize = 8 << 20;

pub struct Custom;

impl Adapter for Custom {
    fn vendor(&self) -> Option<&'static Vendor> {
        None
    }

    fn unenforced(&self, _: Access, _: &[String], _: bool, _: Option<Effort>) -> Vec<&'static str> {
        vec!["`commands` and `web` are left to a custom agent's own program"]
    }

    fn takes_commands(&self) -> bool {
        false
    }

    fn prepare(&self, request: &Request, launch: &mut Launch) -> Result<(), String> {
        let call = request.call;
        let schema = launch.file(request, "schema.json", envelope::schema(&call.outputs).to_string());
        launch.set("RUNNER_SCHEMA", schema);
        launch.set("RUNNER_MODEL", &call.model);
        launch.set("RUNNER_EFFORT", call.effort.map(|effort| effort.to_string()).unwrap_or_default());
        launch.set("RUNNER_ACCESS", call.access.to_string());
        if !request.servers.is_empty() {
            let servers = launch.file(request, "mcp.json", super::mcp::usual_file(&request.servers).to_string());
            launch.set("RUNNER_MCP", servers);
        }
        if let Some(skills) = &call.skills {
            launch.set("RUNNER_SKILLS", skills.join(","));
        }
        Ok(())
    }

    fn stream(&self, _: &Request) -> Box<dyn Stream> {
        Box::<Output>::default()
    }
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Report {
    Usage { usage: Usage },
    Fault { fault: Kind, resets_at: Option<Moment>, detail: Option<String>, remedy: Option<String> },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Limit,
    Login,
    Passing,
    TooLong,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Moment {
    Epoch(i64),
    Written(Timestamp),
}

/// The one key that a custom agent may add to its envelope.
#[derive(Deserialize)]
struct Extra {
    usage: Usage,
}

#[derive(Default)]
struct Output {
    text: String,
    /// Where in `text` the last line that opens an object starts, until that object is closed.
    opened: Option<usize>,
}

impl Stream for Output {
    fn line(&mut self, line: &str, heard: &mut Heard) {
        if line.starts_with('{')
            && let Ok(report) = serde_json::from_str(line)
        {
            return take_report(report, heard);
        }
        self.keep(line);
        let line = line.trim_end();
        if line.is_empty() || line == "```" {
            return;
        }
        let closed = line == "}" || (line.starts_with('{') && line.ends_with('}'));
        let object = self.opened.take_if(|_| closed).map(|start| &self.text[start..]);
        match object.filter(|object| envelope::parse(object, &Fields::new()).is_ok()) {
            Some(object) => {
                if let Ok(Extra { usage }) = serde_json::from_str(object) {
                    take_report(Report::Usage { usage }, heard);
                }
                heard.answer(object.to_owned());
            }
            None => heard.action(line),
        }
    }

    fn stderr_line(&mut self, line: &str, heard: &mut Heard) {
        if !heard.is_over() {
            heard.action(line);
        }
    }

    fn close(&mut self, exit: Option<i32>, _: &str, heard: &mut Heard) {
        match exit {
            _ if heard.is_over() => {}
            // The shell's codes for a program that could not be run, such as a script's missing interpreter.
            Some(126 | 127) if self.text.is_empty() => heard.never_started(),
            _ => heard.answer(std::mem::take(&mut self.text)),
        }
    }
}

impl Output {
    fn keep(&mut self, line: &str) {
        if self.text.len() > 2 * KEPT_BYTES {
            let cut = self.text.ceil_char_boundary(self.text.len() - KEPT_BYTES);
            self.text.drain(..cut);
            self.opened = self.opened.and_then(|start| start.checked_sub(cut));
        }
        if line.starts_with('{') {
            self.opened = Some(self.text.len());
        }
        self.text.extend([line, "\n"]);
    }
}

fn take_report(report: Report, heard: &mut Heard) {
    match report {
        Report::Usage { usage } => {
            let bounded = |tokens: Option<u64>| tokens.map(|tokens| tokens.min(1 << 48));
            heard.usage = Usage {
                input_tokens: bounded(usage.input_tokens),
                output_tokens: bounded(usage.output_tokens),
                usd: usage.usd.filter(|usd| *usd >= 0.0),
            };
            if !heard.is_over() {
                heard.progress();
            }
        }
        Report::Fault { fault, resets_at, detail, remedy } => {
            let resets_at = resets_at.and_then(|moment| match moment {
                Moment::Epoch(second) => Timestamp::from_second(second).ok(),
                Moment::Written(timestamp) => Some(timestamp),
            });
            let (fault, meaning) = match fault {
                Kind::Limit => (Fault::Limit { resets_at }, "it reached a usage limit"),
                Kind::Login => {
                    (remedy.map_or_else(|| heard.login(), |remedy| Fault::Login { remedy }), "it has no login")
                }
                Kind::Passing => (Fault::Passing, "its provider is unavailable"),
                Kind::TooLong => (Fault::TooLong, "its model refused the prompt's size"),
            };
            heard.fault(fault, detail.as_deref().unwrap_or(meaning));
        }
    }
}
