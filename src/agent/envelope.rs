//! The envelope: how it is asked for, its schema, and finding it in an answer. What is in doubt is never a pass.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::job::{Call, Claim, Envelope};
use crate::policy::Access;
use crate::shape::{Fields, Shape};

/// The schema with every key required, as providers' strict modes demand.
pub fn strict_schema(outputs: &Fields) -> Value {
    let texts = || Shape::List(Box::new(Shape::String));
    let status = Shape::Choice(["ok", "warning", "blocked", "failed"].map(str::to_owned).into());
    let fields = [
        ("status", status),
        ("summary", Shape::String),
        ("artifacts", texts()),
        ("risks", texts()),
        ("outputs", Shape::Record(outputs.clone())),
    ];
    Shape::Record(fields.into_iter().map(|(name, shape)| (name.to_owned(), shape)).collect()).to_schema()
}

/// A longer list of commands is one for any language, so the prompt leaves out programs that are not installed.
const LONG_LIST: usize = 40;

/// The schema that requires only what must be there.
pub fn schema(outputs: &Fields) -> Value {
    let mut schema = strict_schema(outputs);
    let needed: Vec<_> =
        outputs.iter().filter(|(_, shape)| !matches!(shape, Shape::Optional(_))).map(|(name, _)| name).collect();
    schema["required"] =
        if needed.is_empty() { json!(["status", "summary"]) } else { json!(["status", "summary", "outputs"]) };
    schema["properties"]["outputs"]["required"] = json!(needed);
    schema
}

/// The task, unchanged, between a fixed opening and how to answer. The opening keeps a task that starts with `/` from
/// being taken for one of the agent's own commands. The ending holds no envelope, so an echo of it is no answer.
///
/// `everyday` are the commands that it may run besides its profile's, and `skills` is the paragraph that offers those.
pub fn prompt(call: &Call, everyday: &[&str], skills: &str) -> String {
    let mut rules = String::from(match call.access {
        Access::Read => "Leave every file as it is.",
        Access::Write => "Leave your edits in the working folder; they are saved to git for you.",
    });
    let commands: indexmap::IndexSet<_> =
        call.commands.iter().map(String::as_str).chain(everyday.iter().copied()).collect();
    let mut commands = Vec::from_iter(commands);
    if commands.len() > LONG_LIST {
        let program = |command: &str| command.split(' ').next().unwrap_or_default().to_owned();
        commands.retain(|command| program(command).contains(['/', '=']) || which::which(program(command)).is_ok());
    }
    if !commands.is_empty() {
        rules += &format!(" The shell commands open to you are: `{}`.", commands.join("`, `"));
    }
    format!(
        "You are working unattended, so nobody can answer a question.\n\n{}\n\n---\n{skills}{rules}\n\
         End with one JSON object that fits this schema, and write nothing after it:\n{}\n\
         `status` is ok if you did what was asked, warning if you did but have doubts, blocked if a person has to \
         decide something first, and otherwise failed. `summary` says what happened in a few sentences.\n",
        call.prompt,
        schema(&call.outputs)
    )
}

/// An envelope as agents write it. Deriving it also refuses a key that is given twice.
#[derive(Deserialize)]
struct Written {
    status: Claim,
    summary: String,
    artifacts: Option<Vec<String>>,
    risks: Option<Vec<String>>,
    outputs: Option<Map<String, Value>>,
}

/// Reads `json`, which must be one envelope and nothing else.
pub fn parse(json: &str, outputs: &Fields) -> Result<Envelope, String> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let written: Written =
        serde_path_to_error::deserialize(&mut reader).map_err(|error| format!("{:.300}", error.to_string()))?;
    reader.end().map_err(|error| error.to_string())?;
    let given = Value::Object(written.outputs.unwrap_or_default());
    let outputs = match Shape::Record(outputs.clone()).take(&given, "outputs") {
        Ok(Value::Object(outputs)) => outputs,
        Err(why) if matches!(written.status, Claim::Ok | Claim::Warning) => return Err(why),
        // Whoever could not do the work has no results to give, and asking again would not change that.
        _ => Map::new(),
    };
    Ok(Envelope {
        status: written.status,
        summary: written.summary,
        artifacts: written.artifacts.unwrap_or_default(),
        risks: written.risks.unwrap_or_default(),
        outputs,
    })
}

/// Finds the envelope that ends `text`. Words may follow it only if it is fenced, alone, and not quoted from `task`.
pub fn find(text: &str, outputs: &Fields, task: &str) -> Result<Envelope, String> {
    let (count, last) = Objects { rest: text }.fold((0, None), |(count, _), object| (count + 1, Some(object)));
    let Object { json, after } = last.ok_or("the answer holds no JSON object")?;
    let json = json.map_err(|error| format!("the answer's JSON is cut short or malformed: {error}"))?;
    let ends_the_answer = after.chars().all(|c| c.is_whitespace() || c == '`');
    let stands_out = count == 1 && after.trim_start().starts_with("```") && !task.contains(json);
    if !ends_the_answer && !stands_out {
        return Err("more text follows the last JSON object, so it may not be the answer".to_owned());
    }
    parse(json, outputs)
}

/// What starts like a JSON object and lies in no other.
struct Object<'a> {
    json: serde_json::Result<&'a str>,
    after: &'a str,
}

/// The objects in a text. Each byte is read a bounded number of times, however many braces there are.
struct Objects<'a> {
    rest: &'a str,
}

impl<'a> Iterator for Objects<'a> {
    type Item = Object<'a>;

    fn next(&mut self) -> Option<Object<'a>> {
        let mut starts = self.rest.match_indices('{').map(|(at, _)| &self.rest[at..]);
        let text = starts.find(|text| text[1..].trim_start().starts_with('"'))?;
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let (json, end) = match values.next()? {
            Ok(_) => (Ok(&text[..values.byte_offset()]), values.byte_offset()),
            Err(error) if error.is_eof() => (Err(error), text.len()),
            Err(error) => {
                let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                let end = text.floor_char_boundary((line + error.column()).saturating_sub(1)).max(1);
                (Err(error), end)
            }
        };
        self.rest = &text[end..];
        Some(Object { json, after: self.rest })
    }
}
