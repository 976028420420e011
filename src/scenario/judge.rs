//! Holds what happened against what was expected. Each miss says both.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::expect::{CountOrText, Expect, FileExpect, GateExpect, StepExpect, TextExpect, includes};
use super::selector::Selector;
use super::worker::{self, Call};
use super::world::{Ran, World};
use crate::ids::{RunId, RunStatus, Status, StepPath};
use crate::pipeline::GateKind;
use crate::problem::Source;

/// The documented fields of `status --json`. Reading only these keeps scenarios a test of the public contract.
#[derive(Debug, Deserialize)]
pub struct Run {
    pub run: RunId,
    pub status: RunStatus,
    pub branch: Option<String>,
    pub report: Option<PathBuf>,
    steps: Vec<Step>,
    pub gates: Vec<Gate>,
}

#[derive(Debug, Deserialize)]
struct Step {
    path: StepPath,
    status: Status,
    summary: Option<String>,
    #[serde(default)]
    outputs: Value,
}

#[derive(Debug, Deserialize)]
pub struct Gate {
    pub path: StepPath,
    r#type: GateKind,
    reason: String,
    who: String,
    next: String,
}

/// Every way in which the world misses `expect`, after a command that `ran`.
pub fn misses(expect: &Expect, ran: &Ran, run: Option<&Run>, world: &World) -> Result<Vec<String>, String> {
    let calls = worker::calls(&world.book).map_err(|error| format!("cannot read the workers' calls: {error}"))?;
    let mut judge = Judge { misses: worker::faults(&world.book) };
    judge.equal("exit", &expect.exit, &ran.code);
    judge.text("output", expect.output.as_ref(), &ran.output);
    judge.calls(expect, &calls);
    judge.files(expect, world);
    match run {
        Some(run) => {
            judge.run(expect, run);
            judge.branch(expect, run, world);
        }
        None if needs_a_run(expect) => judge.misses.push("expected a run, but none was started".to_owned()),
        None => {}
    }
    if let Some(Err(why)) = expect.sh.as_ref().map(|script| world.shell(script, &world.repo, run)) {
        judge.misses.push(format!("sh: {why}"));
    }
    Ok(judge.misses)
}

fn needs_a_run(expect: &Expect) -> bool {
    let named = expect.status.is_some() || expect.gates.is_some() || expect.commits.is_some();
    named || expect.report.is_some() || !expect.steps.is_empty() || !expect.branch.is_empty()
}

/// The end of `text`, set off under a message.
pub fn quote(text: &str) -> String {
    const LINES: usize = 60;
    let lines: Vec<_> = text.trim_end().lines().collect();
    let cut = lines.len().saturating_sub(LINES);
    let note = (cut > 0).then(|| format!("({cut} lines left out)"));
    let shown = note.as_deref().into_iter().chain(lines[cut..].iter().copied());
    if lines.is_empty() { " (nothing)".to_owned() } else { shown.map(|line| format!("\n  │ {line}")).collect() }
}

fn read(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| Source::decode("", &bytes).text.clone())
}

struct Judge {
    misses: Vec<String>,
}

impl Judge {
    fn equal<T: PartialEq + serde::Serialize>(&mut self, what: &str, expected: &T, actual: &T) {
        if expected != actual {
            self.misses.push(format!("{what}: expected {}, found {}", json!(expected), json!(actual)));
        }
    }

    fn text(&mut self, what: &str, expected: Option<&TextExpect>, actual: &str) {
        let misses = expected.map(|expected| expected.misses(actual)).unwrap_or_default();
        if !misses.is_empty() {
            self.misses.push(format!("{what}: expected it to {}, found:{}", misses.join(" and "), quote(actual)));
        }
    }

    fn file(&mut self, what: &str, expected: &FileExpect, actual: Option<String>) {
        match (expected, actual) {
            (FileExpect::Exists(false), None) | (FileExpect::Exists(true), Some(_)) => {}
            (FileExpect::Exists(false), Some(_)) => self.misses.push(format!("{what}: expected none, but it exists")),
            (_, None) => self.misses.push(format!("{what}: expected it to exist, but it does not")),
            (FileExpect::Text(expected), Some(text)) => self.text(what, Some(expected), &text),
        }
    }

    fn count_or_text(&mut self, what: &str, expected: &CountOrText, count: usize, text: &str) {
        match expected {
            CountOrText::Count(expected) if *expected == count => {}
            CountOrText::Count(expected) => {
                self.misses.push(format!("{what}: expected {expected}, found {count}:{}", quote(text)));
            }
            CountOrText::Text(expected) => self.text(what, Some(expected), text),
        }
    }

    fn calls(&mut self, expect: &Expect, calls: &[Call]) {
        let of = |steps: &Selector| calls.iter().filter(|call| steps.selects(&call.step)).collect::<Vec<_>>();
        for (steps, count) in &expect.calls {
            self.equal(&format!("calls of `{steps}`"), count, &of(steps).len());
        }
        for (steps, models) in &expect.models {
            let actual = of(steps).iter().map(|call| call.model.clone()).collect();
            self.equal(&format!("models of `{steps}`"), models, &actual);
        }
        for (which, expected) in &expect.prompts {
            let calls = of(&which.steps);
            match which.number.map_or(calls.last(), |number| calls.get(number.get() - 1)) {
                Some(call) => self.text(&format!("prompt of `{which}`"), Some(expected), &call.prompt),
                None => self.misses.push(format!("prompt of `{which}`: expected that call, found {}", calls.len())),
            }
        }
    }

    fn files(&mut self, expect: &Expect, world: &World) {
        for (name, expected) in &expect.programs {
            let log = read(&world.program_log(name)).unwrap_or_default();
            self.count_or_text(&format!("calls of the program `{name}`"), expected, log.lines().count(), &log);
        }
        for (path, expected) in &expect.checkout {
            self.file(&format!("`{path}` in the checkout"), expected, read(&path.under(&world.repo)));
        }
        for (path, expected) in &expect.state {
            self.file(&format!("`{path}` under $STATE"), expected, read(&path.under(&world.state)));
        }
        for (name, expected) in &expect.remote {
            let command = if name.contains(':') { "show" } else { "log" };
            let text = world.git(&world.remote, &[command, &format!("refs/heads/{name}"), "--"]).ok();
            self.file(&format!("`{name}` on the remote"), expected, text);
        }
    }

    fn run(&mut self, expect: &Expect, run: &Run) {
        expect.status.iter().for_each(|status| self.equal("status", status, &run.status));
        expect.steps.iter().for_each(|(selector, expected)| self.step(selector, expected, &run.steps));
        expect.gates.iter().for_each(|gates| self.gates(gates, &run.gates));
        self.text("report", expect.report.as_ref(), &run.report.as_deref().and_then(read).unwrap_or_default());
    }

    fn step(&mut self, selector: &Selector, expected: &StepExpect, steps: &[Step]) {
        let Some(step) = steps.iter().rfind(|step| selector.selects(&step.path)) else {
            if !matches!(expected, StepExpect::Absent(_)) {
                let all: String = steps.iter().map(|step| format!("{} {}\n", step.path, step.status)).collect();
                self.misses.push(format!("step `{selector}`: expected one, found only:{}", quote(&all)));
            }
            return;
        };
        let what = format!("step `{}`", step.path);
        match expected {
            StepExpect::Absent(_) => self.misses.push(format!("{what}: expected none, found it {}", step.status)),
            StepExpect::Status(status) => self.equal(&what, status, &step.status),
            StepExpect::Full { status, summary, outputs } => {
                status.iter().for_each(|status| self.equal(&what, status, &step.status));
                self.text(&format!("summary of {what}"), summary.as_ref(), step.summary.as_deref().unwrap_or(""));
                if let Some(outputs) = outputs.as_ref().filter(|outputs| !includes(&step.outputs, outputs)) {
                    self.equal(&format!("outputs of {what}"), outputs, &step.outputs);
                }
            }
        }
    }

    fn gates(&mut self, expected: &IndexMap<Selector, GateExpect>, gates: &[Gate]) {
        for gate in gates.iter().filter(|gate| gate.r#type == GateKind::Hard) {
            if !expected.keys().any(|selector| selector.selects(&gate.path)) {
                self.misses.push(format!(
                    "gate `{}`: expected none, but it is open:{}",
                    gate.path,
                    quote(&gate.reason)
                ));
            }
        }
        for (selector, expected) in expected {
            let what = format!("gate `{selector}`");
            match (expected, gates.iter().rfind(|gate| selector.selects(&gate.path))) {
                (GateExpect::Absent(_), None) => {}
                (GateExpect::Absent(_), Some(_)) => self.misses.push(format!("{what}: expected none, but it is open")),
                (_, None) => self.misses.push(format!("{what}: expected it to be open, but it is not")),
                (GateExpect::Kind(kind), Some(gate)) => self.equal(&what, kind, &gate.r#type),
                (GateExpect::Full { r#type, reason, who, next }, Some(gate)) => {
                    r#type.iter().for_each(|kind| self.equal(&what, kind, &gate.r#type));
                    self.text(&format!("reason of {what}"), reason.as_ref(), &gate.reason);
                    self.text(&format!("who decides {what}"), who.as_ref(), &gate.who);
                    self.text(&format!("next command of {what}"), next.as_ref(), &gate.next);
                }
            }
        }
    }

    fn branch(&mut self, expect: &Expect, run: &Run, world: &World) {
        if expect.branch.is_empty() && expect.commits.is_none() {
            return;
        }
        let Some(branch) = &run.branch else {
            return self.misses.push("expected a branch, but the run has none".to_owned());
        };
        for (path, expected) in &expect.branch {
            let text = world.git(&world.repo, &["show", &format!("{branch}:{path}"), "--"]).ok();
            self.file(&format!("`{path}` on the branch"), expected, text);
        }
        if let Some(expected) = &expect.commits {
            match world.git(&world.repo, &["log", "--format=%B%x00", &format!("main..{branch}"), "--"]) {
                Ok(log) => {
                    // The trailers name the run, whose id no scenario can know.
                    let messages: Vec<_> =
                        log.trim_end().split_terminator('\0').map(crate::engine::without_trailers).collect();
                    self.count_or_text("commits", expected, messages.len(), &(messages.join("\n\n") + "\n"));
                }
                Err(why) => self.misses.push(format!("commits: {why}")),
            }
        }
    }
}
