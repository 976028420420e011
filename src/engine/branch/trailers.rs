//! The trailers of a commit message that say which run, agents and models made the commit.

use indexmap::IndexSet;

use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::ids::Oid;
use crate::job::Answer;
use crate::journal::Receipt;

const RUN: &str = "Runner-Run: ";
const AGENT: &str = "Runner-Agent: ";
const MODEL: &str = "Runner-Model: ";

/// `message` for a commit of this step's own edits.
pub fn for_step(scope: &Scope<'_>, message: &str) -> String {
    let state = scope.engine.ledger.state.read();
    let calls = state.steps.get(&scope.path).into_iter().flat_map(|step| &step.calls).map(|call| &state.calls[*call]);
    let did_work = |call: &&Receipt| !matches!(call.answer, Answer::Fault { .. }) || call.usage.output_tokens > Some(0);
    let authors =
        calls.filter(did_work).flat_map(|call| [format!("{AGENT}{}", call.agent), format!("{MODEL}{}", call.model)]);
    with_trailers(scope, message, authors)
}

/// `message` for one commit that replaces those from `base` to `head`, and so names all who made them.
pub async fn for_squash(scope: &Scope<'_>, message: &str, base: &Oid, head: &Oid) -> Flow<String> {
    let (base, head) = (base.clone(), head.clone());
    let commits = scope.engine.git(move |git| git.commits(&base, &head)).await?;
    let lines = commits.iter().flat_map(|(_, message)| last_paragraph(message).lines());
    Ok(with_trailers(scope, message, lines.filter(|line| is_ours(line)).map(str::to_owned)))
}

fn is_ours(line: &str) -> bool {
    [RUN, AGENT, MODEL].iter().any(|key| line.starts_with(key))
}

/// It is empty for a message that has only a subject.
fn last_paragraph(message: &str) -> &str {
    message.trim().rsplit_once("\n\n").map_or("", |(_, last)| last)
}

fn with_trailers(scope: &Scope<'_>, message: &str, more: impl Iterator<Item = String>) -> String {
    if scope.engine.plan.root().pipeline.trailers == Some(false) || message.trim().is_empty() {
        return message.to_owned();
    }
    let mut trailers: IndexSet<_> = more.chain([format!("{RUN}{}", scope.engine.folder.id)]).collect();
    trailers.sort_by_key(|line| [RUN, AGENT, MODEL].iter().position(|key| line.starts_with(key)));
    append(message, Vec::from_iter(trailers).join("\n"))
}

/// A message to which a hook may have added paragraphs, with our trailers where git reads them.
pub fn moved_to_the_end(message: &str) -> String {
    let ours: Vec<_> = message.lines().skip(1).filter(|line| is_ours(line)).collect();
    let is_in_place = ours.iter().all(|line| last_paragraph(message).contains(line));
    if is_in_place { message.to_owned() } else { append(message, ours.join("\n")) }
}

/// The message as its author wrote it.
pub fn without_trailers(message: &str) -> String {
    let paragraphs = message.trim().split("\n\n").enumerate().filter_map(|(number, paragraph)| {
        let kept: Vec<_> = paragraph.split('\n').filter(|line| number == 0 || !is_ours(line)).collect();
        (!kept.is_empty()).then(|| kept.join("\n"))
    });
    paragraphs.collect::<Vec<_>>().join("\n\n")
}

fn append(message: &str, trailers: String) -> String {
    // An agent may have written the message, and must not speak for the run.
    let message = without_trailers(message);
    // git reads only the last paragraph as trailers, so ours join those that the message has.
    let is_trailer = |line: &str| {
        line.split_once(": ").is_some_and(|(key, _)| key.chars().all(|it| it.is_ascii_alphanumeric() || it == '-'))
    };
    let last = last_paragraph(&message);
    let gap = if !last.is_empty() && last.lines().all(is_trailer) { "\n" } else { "\n\n" };
    format!("{message}{gap}{trailers}")
}
