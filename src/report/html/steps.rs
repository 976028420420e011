//! Each step in full: its prompts, answers, output and diff, read from the run's folder and from git.

use std::fs::File;
use std::io::{Read as _, Seek as _, SeekFrom};
use std::path::Path;

use serde::Serialize;

use super::Patches;
use crate::ids::{Oid, Status, StepKind};
use crate::job::{self, Answer, LOG_FILE, PROMPT_FILE, TestResult};
use crate::journal::Receipt;
use crate::report::cost::Cost;
use crate::report::facts::findings;
use crate::report::text::{brief, duration, printable};
use crate::report::view::{Node, View};
use crate::store::RunFolder;

/// The most bytes shown of one prompt or diff, of the end of one log, and of all of them together.
const MOST_OF_TEXT: usize = 128 << 10;
const MOST_OF_LOG: usize = 8 << 10;
const MOST_IN_ALL: usize = 32 << 20;

#[derive(Serialize)]
pub struct Step<'a> {
    anchor: usize,
    label: String,
    kind: StepKind,
    status: Status,
    summary: &'a str,
    headline: String,
    time: Option<String>,
    cost: Option<String>,
    /// Whether it is unfolded at first.
    open: bool,
    facts: Vec<(&'static str, String)>,
    panes: Vec<Pane>,
    steps: Vec<Step<'a>>,
}

/// A long text that unfolds.
#[derive(Serialize)]
pub struct Pane {
    title: String,
    /// Runs of lines, each with the class that colours it.
    runs: Vec<(&'static str, String)>,
}

/// What there is to know of one step, without the steps inside it.
#[derive(Serialize)]
pub struct Details {
    facts: Vec<(&'static str, String)>,
    panes: Vec<Pane>,
}

impl Details {
    pub fn of<'a>(view: &View<'a>, node: &Node<'a>, patches: Patches<'_>) -> Self {
        Self { facts: facts(node), panes: Reader::new(view, patches).panes(node) }
    }
}

/// The last `most` bytes of a file of the run, and how many come before them. A link that leads elsewhere is not followed.
pub fn read_end(run: &RunFolder, path: &Path, most: usize) -> Option<(String, u64)> {
    let path =
        path.canonicalize().ok().filter(|real| run.path.canonicalize().is_ok_and(|run| real.starts_with(run)))?;
    let mut file = File::open(path).ok()?;
    let length = file.metadata().ok().filter(|about| about.len() > 0)?.len();
    let skipped = file.seek(SeekFrom::Start(length.saturating_sub(most as u64))).ok()?;
    let mut bytes = Vec::new();
    file.take(most as u64).read_to_end(&mut bytes).ok()?;
    Some((String::from_utf8_lossy(&bytes).into_owned(), skipped))
}

pub struct Reader<'s, 'a> {
    view: &'s View<'a>,
    patches: Patches<'s>,
    room: usize,
}

impl<'s, 'a> Reader<'s, 'a> {
    pub fn new(view: &'s View<'a>, patches: Patches<'s>) -> Self {
        Self { view, patches, room: MOST_IN_ALL }
    }

    pub fn step(&mut self, node: &Node<'a>) -> Step<'a> {
        let view = self.view;
        let above = view.parent(node).map_or("", |parent| parent.path.as_str());
        let label = node.path.as_str().strip_prefix(above).unwrap_or_default().trim_start_matches('/');
        let name = node.name;
        Step {
            anchor: node.index,
            label: brief(label, 80),
            kind: node.kind(),
            status: node.status,
            summary: node.summary,
            headline: brief(name.unwrap_or(node.summary), 140),
            time: view.took(node).map(duration),
            cost: (node.cost.calls > 0).then(|| node.cost.to_string()),
            open: node.depth == 0 && !node.is_leaf() && node.stands && !node.status.passed(),
            facts: facts(node),
            panes: self.panes(node),
            steps: view.children(node).map(|child| self.step(child)).collect(),
        }
    }

    fn panes(&mut self, node: &Node<'a>) -> Vec<Pane> {
        let mut panes = Vec::new();
        for attempt in 1..=node.step.attempts {
            let folder = job::folder(&self.view.run.folder.path, node.path, attempt);
            let of = |what: &str| {
                if node.step.attempts > 1 { format!("{what}, attempt {attempt}") } else { what.to_owned() }
            };
            let call = node.calls.iter().find(|call| call.attempt == attempt);
            panes.extend(self.file(of("Prompt"), &folder.join(PROMPT_FILE), MOST_OF_TEXT));
            panes.extend(call.map(|call| self.pane(of("Answer"), &answer(call), |_| "")));
            panes.extend(self.file(of("Output"), &folder.join(LOG_FILE), MOST_OF_LOG));
        }
        let Some(result) = node.result() else { return panes };
        if result.outputs.as_object().map_or(!result.outputs.is_null(), |map| !map.is_empty()) && node.calls.is_empty()
        {
            panes.push(self.pane("Outputs".to_owned(), &format!("{:#}", result.outputs), |_| ""));
        }
        let edits = match &result.rescue {
            Some(rescue) => Some(("Diff, kept on the rescue ref", Oid::new(rescue))),
            None if node.is_leaf() || node.kind() == StepKind::Item => {
                result.commit.clone().map(|commit| ("Diff", commit))
            }
            None => None,
        };
        if let (Some(base), Some((title, to))) = (&result.base, edits) {
            panes.extend(self.diff(title, base, &to));
        }
        panes
    }

    pub fn diff(&mut self, title: &str, from: &Oid, to: &Oid) -> Option<Pane> {
        if from == to {
            return None;
        }
        let patch = if self.room > 0 { (self.patches)(from, to) } else { Err("the page is full".to_owned()) };
        let patch = patch.unwrap_or_else(|why| format!("Not shown: {why}. Try: git diff {from} {to}"));
        let class = |line: &str| match line.as_bytes() {
            _ if ["diff ", "index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) => "file",
            [b'@', ..] => "hunk",
            [b'+', ..] => "added",
            [b'-', ..] => "removed",
            _ => "",
        };
        (!patch.is_empty()).then(|| self.pane(title.to_owned(), &patch, class))
    }

    /// A file, or its last `most` bytes.
    fn file(&mut self, title: String, path: &Path, most: usize) -> Option<Pane> {
        let (text, skipped) = read_end(self.view.run.folder, path, most.min(self.room))?;
        let mut pane = self.pane(title, &text, |_| "");
        if skipped > 0 {
            pane.runs.insert(0, ("hunk", format!("The first {skipped} bytes are only in {}\n", path.display())));
        }
        Some(pane)
    }

    fn pane(&mut self, title: String, text: &str, class: impl Fn(&str) -> &'static str) -> Pane {
        let shown = &text[..text.floor_char_boundary(MOST_OF_TEXT.min(self.room))];
        self.room -= shown.len();
        let mut runs = Vec::<(_, String)>::new();
        for line in printable(shown).split_inclusive('\n') {
            match runs.last_mut() {
                Some((last, run)) if *last == class(line) => run.push_str(line),
                _ => runs.push((class(line), line.to_owned())),
            }
        }
        if shown.len() < text.len() {
            runs.push(("hunk", format!("{} more bytes are left out.", text.len() - shown.len())));
        }
        Pane { title, runs }
    }
}

fn facts(node: &Node) -> Vec<(&'static str, String)> {
    let result = node.result();
    let evidence = result.and_then(|result| result.evidence.as_ref());
    let mut facts = vec![("Path", node.path.to_string())];
    facts.extend(
        evidence.map(|e| &e.command).or(node.step.start.command.as_ref()).map(|text| ("Command", text.clone())),
    );
    facts.extend(
        evidence.map(|e| ("Evidence", format!("{} on {} {}", node.status, e.commit.short(), findings(node, e)))),
    );
    for call in &node.calls {
        let effort = call.effort.map(|effort| format!(", {effort} effort")).unwrap_or_default();
        let cost = Cost::of([*call]);
        facts.push(("Model", format!("{} {}{effort} ({})", call.agent, call.model, call.reason)));
        facts.push(("Cost", format!("{cost}; tokens: {}", cost.tokens())));
    }
    let Some(result) = result else { return facts };
    let cases = result.tests.iter().flat_map(|tests| &tests.cases);
    let failed = cases.filter(|case| matches!(case.result, TestResult::Failed | TestResult::Error));
    facts.extend(failed.map(|case| ("Failed test", format!("{} {}", case.suite, case.name))));
    facts.extend(result.artifacts.iter().map(|file| ("Artifact", file.display().to_string())));
    let optional = [
        ("Exit code", result.exit_code.map(|code| code.to_string())),
        ("Commit", result.commit.as_ref().filter(|_| result.commit != result.base).map(Oid::to_string)),
        ("Choice", result.choice.clone()),
        ("Note", result.note.clone()),
        ("Rescue ref", result.rescue.clone()),
        ("Published", result.url.clone()),
        ("Host", result.host.clone()),
    ];
    facts.extend(optional.into_iter().filter_map(|(label, text)| Some((label, text?))));
    facts
}

fn answer(call: &Receipt) -> String {
    match &call.answer {
        Answer::Envelope(envelope) => format!("{:#}", serde_json::json!(envelope)),
        Answer::Unfit { why, text } => format!("The answer did not fit: {why}\n\n{text}"),
        Answer::Fault { detail, .. } => format!("The provider or the program got in the way: {detail}"),
        Answer::None => "The agent has not answered.".to_owned(),
    }
}
