//! Walks a plan's steps without running them, and evaluates whatever is known at plan time.
//!
//! A template that fails on known values would fail in the night. Where nothing undecided guards its step, the plan is
//! refused; elsewhere it is a warning.

mod compound;
mod items;
mod leaves;
mod settings;
mod workers;

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::items::ItemCount;
use super::{Calls, Case, Fate, Node, Outline, Plan, Resources, Sight, all_clear, unevaluable};
use crate::ids::{StepKind, StepPath};
use crate::job::Preparation;
use crate::pipeline::compiled::{Action, Step};
use crate::pipeline::{
    Loaded, OnFailure, OnWithheld, OptionalSetting as _, References, Setting, StepId, Template, Workspace,
};
use crate::problem::{KeyPath, Problem, Problems, Severity};
use crate::template::{Context, TemplateError};

/// What the walk found.
#[derive(Default)]
pub(super) struct Walked {
    pub outline: Outline,
    pub warnings: Problems,
    pub checkout_writes: BTreeSet<String>,
    /// Each item that is known, in order: its list and its name.
    pub items: Vec<(StepPath, String)>,
    /// Whether a step can make a commit.
    pub commits: bool,
}

struct Walker<'a> {
    plan: &'a Plan,
    found: Walked,
    problems: Problems,
    /// Where a problem was reported, so that 200 items do not repeat it.
    reported: HashSet<(StepPath, KeyPath)>,
    /// The programs that were looked for.
    programs: HashSet<String>,
    references: &'a References,
    item_counts: HashMap<StepId, ItemCount>,
    visits: usize,
}

/// Where the walk stands.
#[derive(Clone)]
struct Spot<'a> {
    loaded: &'a Loaded,
    resources: &'a Resources,
    sight: Sight,
    /// The definition path of the `use` step that `loaded` belongs to.
    unit: StepPath,
    /// The step in its file.
    at: KeyPath,
    path: StepPath,
    /// The step's definition within its own pipeline.
    relative: StepPath,
    /// The keys of the known items around it.
    item: Option<String>,
    /// The path of the innermost of those items.
    item_path: StepPath,
    /// No undecided condition lies on the way here.
    certain: bool,
    /// A withheld step lies on the way here.
    withheld: bool,
    /// The withheld step that ends this step's own sequence before it.
    cut_by: Option<String>,
    /// The most rounds of the nearest loop.
    rounds: u32,
    /// The secrets that it and the steps around it list.
    secrets: Vec<String>,
}

/// What some steps add up to.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    calls: Calls,
    /// One of them holds the workspace alone.
    exclusive: bool,
    /// The last one is withheld, and so is the rest of its sequence.
    cuts: bool,
    /// The last one is known to fail, so the rest of its sequence is not reached.
    fails: bool,
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self { calls: self.calls.plus(other.calls), exclusive: self.exclusive || other.exclusive, ..Self::default() }
    }

    fn times(self, count: Option<u64>) -> Self {
        Self { calls: self.calls.times(count), ..self }
    }
}

pub(super) fn walk(plan: &Plan, loaded: &Loaded, sight: &Sight) -> Result<Walked, Problems> {
    let spot = Spot {
        loaded,
        resources: plan.root().resources.as_ref().expect("the root never inherits"),
        sight: sight.clone(),
        unit: StepPath::default(),
        at: KeyPath::default(),
        path: StepPath::default(),
        relative: StepPath::default(),
        item: None,
        item_path: StepPath::default(),
        certain: true,
        withheld: false,
        cut_by: None,
        rounds: 1,
        secrets: Vec::new(),
    };
    let (found, problems, reported, programs, item_counts) = Default::default();
    let mut walker =
        Walker { plan, references: &loaded.references, found, problems, reported, programs, item_counts, visits: 0 };
    if plan.setup != (Preparation { timeout: plan.setup.timeout, ..Preparation::default() }) {
        walker.refuse_here(&spot, "setup", "prepares a worktree");
    }
    plan.setup.run.iter().for_each(|program| walker.look_for(program, &spot, "setup"));

    let (mut phases, mut checkpoint) = (Vec::new(), Vec::new());
    let mut calls = walker.pipeline(&spot, &mut phases).calls;
    let path = StepPath::checkpoint();
    let spot = Spot { path: path.clone(), relative: path, ..spot };
    let once = walker.sequence(&plan.root().steps().checkpoint, &spot.under("checkpoint"), &mut checkpoint);
    calls = calls.plus(once.calls.times(Some(phases.len() as u64 + 1)));

    let Walker { mut found, problems, .. } = walker;
    all_clear(problems)?;

    let patches = loaded.patches.iter().map(|patch| (patch.source.name.clone(), patch.description.clone())).collect();
    found.outline = Outline { phases, checkpoint, calls, patches, is_bundled: loaded.is_bundled(), ..found.outline };
    Ok(found)
}

/// Holds a pipeline's `plan.require` against what is known.
pub(super) fn require(loaded: &Loaded, sight: &Sight) -> Result<(), Problems> {
    all_clear(loaded.pipeline.plan.require.iter().enumerate().filter_map(|(index, rule)| {
        match sight.known(|context| rule.assert.holds(context)) {
            Ok(Some(true)) => None,
            Ok(Some(false)) => Some(Problem::error("required", sight.show(&rule.message).trim())),
            undecided => {
                let error = undecided.err().unwrap_or_else(|| TemplateError::new("this is not known at plan time"));
                let at = KeyPath::default().key("plan").key("require").index(index).key("assert");
                Some(unevaluable(loaded, &at, &error))
            }
        }
    }))
}

impl Spot<'_> {
    fn step_id(&self) -> StepId {
        StepId { unit: self.unit.clone(), at: self.at.clone() }
    }

    /// The same spot, one key further into the file.
    fn under(&self, key: &str) -> Self {
        Self { at: self.at.key(key), ..self.clone() }
    }
}

impl Walker<'_> {
    /// The notes and phases of the pipeline at `spot`.
    fn pipeline(&mut self, spot: &Spot, nodes: &mut Vec<Node>) -> Tally {
        let pipeline = &spot.loaded.pipeline;
        for (index, note) in pipeline.plan.notes.iter().enumerate() {
            let spot = Spot { at: KeyPath::default().key("plan").key("notes").index(index), ..spot.clone() };
            let note = (self.text(&spot, "title", &note.title), self.text(&spot, "text", &note.text));
            if !note.1.trim().is_empty() && !self.found.outline.notes.contains(&note) {
                self.found.outline.notes.push(note);
            }
        }
        self.commit(spot, pipeline.commit.as_ref());
        let plan = self.plan;
        self.sequence(&plan.units[&spot.unit].steps().phases, &spot.under("phases"), nodes)
    }

    /// `list` is the spot of the list that holds `steps`.
    fn sequence(&mut self, steps: &[Step], list: &Spot, nodes: &mut Vec<Node>) -> Tally {
        let (mut list, mut sum) = (list.clone(), Tally::default());
        for (index, step) in steps.iter().enumerate() {
            let tally = self.step(step, &list, index, nodes);
            list.withheld |= tally.cuts;
            list.cut_by = list.cut_by.or(tally.cuts.then(|| step.id.clone()));
            list.certain &= !tally.fails && !tally.cuts;
            sum = sum.plus(tally);
        }
        sum
    }

    fn step(&mut self, step: &Step, list: &Spot, index: usize, nodes: &mut Vec<Node>) -> Tally {
        self.visits += 1;
        if nodes.len() == index {
            let needs = step.needs.clone();
            nodes.push(Node { id: step.id.clone(), kind: step.kind(), needs, ..Node::default() });
        }
        let (at, path, relative) = (list.at.index(index), list.path.child(&step.id), list.relative.child(&step.id));
        let mut spot = Spot { at, path, relative, cut_by: None, ..list.clone() };
        spot.sight = spot.sight.defining(&step.r#let);
        let mut case = Case::default();
        if let Some(condition) = &step.when {
            let written = condition.trim().to_owned();
            match self.known(&spot, "when", |context| condition.holds(context)) {
                Some(true) => {}
                Some(false) => case.fate = Fate::Skipped(written),
                None => (case.fate, spot.certain) = (Fate::RunsIf(written), false),
            }
        }
        let node = &mut nodes[index];
        let mut tally = Tally::default();
        if !matches!(case.fate, Fate::Skipped(_)) {
            let unconditional = case.fate == Fate::Runs;
            let withheld = self.grants(step, &mut spot, &mut case);
            let secrets = self.optional(&spot, "secrets", &step.secrets).unwrap_or_default();
            spot.secrets.extend_from_slice(&secrets);
            tally = self.action(step, &spot, &mut case, node);
            case.title = step.name.as_ref().map(|name| self.text(&spot, "name", name));
            match case.title.clone() {
                Some(name) if case.headline.is_empty() || step.kind() == StepKind::Assert => case.headline = name,
                Some(name) => case.details.insert(0, name),
                None => {}
            }
            self.evaluate_unshown_keys(step, &spot);
            self.common_keys(step, secrets, &spot, &mut case);
            if let Some(id) = &list.cut_by {
                case.details.insert(0, format!("skipped, because `{id}` is withheld"));
            }
            tally.cuts = withheld && unconditional && step.kind() != StepKind::Publish;
            tally.fails &= unconditional && step.on_failure.is_none();
        }
        node.cases.entry(case).or_default().extend(spot.item);
        tally
    }

    fn action(&mut self, step: &Step, spot: &Spot, case: &mut Case, node: &mut Node) -> Tally {
        match &step.action {
            Action::Run(run) => self.run(run, spot, case),
            Action::Check(check) => self.check(check, spot, case),
            Action::Worker(call) => self.worker(call, spot, case, node),
            Action::Assert(assert) => self.assert(assert, spot, case),
            Action::Gate(gate) => self.gate(gate, spot, case),
            Action::Sequence(steps) => self.sequence(steps, &spot.under("steps"), &mut node.steps),
            Action::Parallel(parallel) => self.parallel(parallel, spot, node),
            Action::Loop(rounds) => self.rounds(rounds, &spot.under("loop"), case, node),
            Action::ForEach(each) => self.for_each(step, each, spot, case, node),
            Action::Integrate(integrate) => self.integrate(integrate, spot, case, node),
            Action::Read(read) => self.read(read, &spot.under("read"), case),
            Action::Write(write) => self.write(write, &spot.under("write"), case),
            Action::Use(used) => self.used(used, spot, case, node),
            Action::Publish(publish) => self.publish(publish, spot, case),
        }
    }

    /// Whether the step is withheld without waiting for its grant.
    fn grants(&mut self, step: &Step, spot: &mut Spot, case: &mut Case) -> bool {
        self.found.outline.needs.grants.extend(step.grants.iter().cloned());
        let grants = step.missing_grants(&self.plan.request.grants);
        if grants.is_empty() {
            case.details.extend((!step.grants.is_empty()).then(|| format!("granted: {}", step.grants.join(", "))));
            return false;
        }
        let waits = step.on_withheld == Some(OnWithheld::Wait);
        self.found.outline.withheld.insert(spot.path.definition(), grants.clone());
        if let Fate::RunsIf(condition) = &case.fate {
            case.details.push(format!("if {condition}"));
        }
        (case.fate, case.parks) = (Fate::Withheld { grants, waits }, waits);
        (spot.withheld, spot.certain) = (spot.withheld || !waits, false);
        !waits
    }

    fn common_keys(&mut self, step: &Step, secrets: Vec<String>, spot: &Spot, case: &mut Case) {
        self.commit(spot, step.commit.as_ref());
        match self.optional(spot, "on_failure", &step.on_failure) {
            Some(OnFailure::Continue) => case.details.push("the next step runs even if this fails".to_owned()),
            Some(OnFailure::Revert) => {
                self.refuse_here(spot, "on_failure", "undoes edits");
                case.details.push("a failure is undone, and its edits are kept under a rescue ref".to_owned());
            }
            Some(OnFailure::Stop) => case.details.push("a failure ends the whole run".to_owned()),
            Some(OnFailure::Fail) | None => {}
        }
        case.details.extend((!secrets.is_empty()).then(|| format!("gets the secrets {}", secrets.join(", "))));
        if !spot.withheld && step.on_withheld != Some(OnWithheld::Wait) {
            self.found.outline.needs.secrets.extend(secrets);
        }
    }

    fn commit(&mut self, spot: &Spot, message: Option<&Template>) {
        if message.is_some_and(|message| !self.text(spot, "commit", message).trim().is_empty()) {
            self.refuse_here(spot, "commit", "makes a commit");
        }
    }

    fn refuse_here(&mut self, spot: &Spot, key: &str, does: &str) {
        if self.plan.workspace == Workspace::Here {
            let problem =
                Problem::error("here", format!("`{key}` {does}, which a run in the current folder never does"));
            self.report(spot, key, problem.help("use `workspace: worktree`, or leave it out there with `when`"));
        }
    }

    /// What `evaluate` gives, unless that is decided at run time or is a mistake, which is reported.
    fn known<T>(
        &mut self,
        spot: &Spot,
        key: &str,
        evaluate: impl FnOnce(&Context) -> Result<T, TemplateError>,
    ) -> Option<T> {
        spot.sight.known(evaluate).map_err(|error| self.would_fail(spot, key, &error)).ok()?
    }

    fn setting<T: DeserializeOwned + Clone>(&mut self, spot: &Spot, key: &str, of: &Setting<T>) -> Option<T> {
        self.known(spot, key, |context| of.resolve(context))
    }

    fn optional<T: DeserializeOwned + Clone>(&mut self, spot: &Spot, key: &str, of: &Option<Setting<T>>) -> Option<T> {
        self.known(spot, key, |context| of.resolve(context))?
    }

    fn rendered(&mut self, spot: &Spot, key: &str, text: &Template) -> Option<String> {
        spot.sight.render(text).map_err(|error| self.would_fail(spot, key, &error)).ok()?
    }

    /// A template for the page: filled in where it is known, and otherwise as written.
    fn text(&mut self, spot: &Spot, key: &str, text: &Template) -> String {
        self.rendered(spot, key, text).unwrap_or_else(|| spot.sight.show(text))
    }

    fn would_fail(&mut self, spot: &Spot, key: &str, error: &TemplateError) {
        let item = spot.item.as_ref().map(|key| format!("for the item `{key}`: ")).unwrap_or_default();
        let mut problem = Problem::error("cannot-evaluate", format!("{item}{error}"));
        if !spot.certain {
            problem = Problem { severity: Severity::Warning, ..problem.help("the run fails here if it gets this far") };
        }
        self.report(spot, key, problem);
    }

    fn report(&mut self, spot: &Spot, key: &str, problem: Problem) {
        let at = spot.at.key(key);
        let place = if problem.is_error() { spot.path.definition() } else { spot.path.definition().indexed("warning") };
        if self.reported.insert((place, at.clone())) {
            let list = if problem.is_error() { &mut self.problems } else { &mut self.found.warnings };
            list.push(spot.loaded.locate(problem, &at));
        }
    }
}

/// A setting's value, or its template where that is decided at run time.
fn shown<T: Serialize>(known: Option<impl ToString>, setting: &Setting<T>) -> String {
    let written = || serde_json::json!(setting).to_string().trim_matches('"').to_owned();
    known.map_or_else(written, |value| value.to_string())
}
