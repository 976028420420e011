//! What people have told a worker, as parts of its prompt: answers, requests for changes, and messages.

use crate::engine::context::scope::Scope;
use crate::ids::StepKind;
use crate::journal::{Action, Intervention};

/// The parts that follow a worker's own prompt.
pub fn for_worker(scope: &Scope<'_>, writes: bool) -> Vec<String> {
    let state = scope.engine.ledger.state.read();
    let mut parts = Vec::new();
    for (question, note) in state.steps.get(&scope.path).into_iter().flat_map(|step| &step.answers) {
        let note = note.as_deref().unwrap_or("Go ahead.");
        let question =
            question.as_ref().map(|question| format!("You stopped with: {question}\n\n")).unwrap_or_default();
        parts.push(format!("## A note from a person\n\n{question}They say: {note}"));
    }
    // A worker that writes something else later, such as a changelog, is not asked to make the change too.
    let is_asked = |revision: &&Intervention| matches!(&revision.action, Action::Revise { again, .. } if again.iter().any(|it| scope.path.is_within(it)) || state.kind_of(&revision.path) == Some(StepKind::Loop));
    let requests = quoted(state.revisions(&scope.path).filter(|revision| !writes || is_asked(revision)));
    if !requests.is_empty() {
        parts.push(if writes { format!("{CHANGE}\n\n{requests}") } else { format!("{CRITERION}\n\n{requests}") });
    }
    let messages = quoted(state.messages(&scope.path));
    if !messages.is_empty() {
        parts.push(format!("{MESSAGE}\n\n{messages}"));
    }
    parts
}

/// The changes that people have asked for, as criteria of the work that the step checks.
pub fn criteria(scope: &Scope<'_>) -> Vec<String> {
    scope.engine.ledger.state.read().revisions(&scope.path).filter_map(|revision| revision.note.clone()).collect()
}

fn quoted<'a>(interventions: impl Iterator<Item = &'a Intervention>) -> String {
    let notes = interventions.filter_map(|it| Some(format!("<request>\n{}\n</request>", it.note.as_ref()?.trim())));
    notes.collect::<Vec<_>>().join("\n")
}

const CHANGE: &str = "## A person asks for a change\n\nThe work so far is in the workspace, and a person has reviewed it. \
                      Keep what is right, and make the change that they ask for. Where it contradicts the task or an \
                      earlier request, the last request wins. Your answer describes the whole of the work.";

const CRITERION: &str = "## A further criterion\n\nA person has reviewed this work and asked for the change below. The \
                         work is not done unless it has that change. Where it contradicts the task or an earlier \
                         request, the last request wins.";

const MESSAGE: &str = "## A message from a person\n\nThey sent this while the task was under way. Follow it.";
