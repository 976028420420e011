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
use super::{Case, Fate, Node, Outline, PartialContext, Plan, Resources, UpperBound, all_clear, unevaluable};
use crate::ids::{StepKind, StepPath};
use crate::job::Preparation;
use crate::pipeline::compiled::{Action, Step};
use crate::pipeline::{
    Loaded, OnFailure, OnWithheld, OptionalSetting as _, References, Setting, StepId, Template, Workspace,
};
use crate::problem::{Code, KeyPath, Problem, Problems, Severity};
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
    /// By the id of a `for_each`: the most commits of one of its items, if that is known.
    item_commits: HashMap<String, Option<u64>>,
    visits: usize,
}

/// Where the walk stands.
#[derive(Clone)]
struct Cursor<'a> {
    loaded: &'a Loaded,
    resources: &'a Resources,
    partial_context: PartialContext,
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
    calls: UpperBound,
    /// The most commits that they leave on their branch. Each may need its own resolution of a conflict.
    commits: UpperBound,
    /// The most gates that they open. Each may set off the checkpoint.
    gates: UpperBound,
    /// One of them holds the workspace alone.
    exclusive: bool,
    /// The last one is withheld, and so is the rest of its sequence.
    cuts: bool,
    /// The last one is known to fail, so the rest of its sequence is not reached.
    fails: bool,
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls.plus(other.calls),
            commits: self.commits.plus(other.commits),
            gates: self.gates.plus(other.gates),
            exclusive: self.exclusive || other.exclusive,
            ..Self::default()
        }
    }

    fn times(self, count: Option<u64>) -> Self {
        Self {
            calls: self.calls.times(count),
            commits: self.commits.times(count),
            gates: self.gates.times(count),
            ..self
        }
    }
}

pub(super) fn walk(plan: &Plan, loaded: &Loaded, partial_context: &PartialContext) -> Result<Walked, Problems> {
    let cursor = Cursor {
        loaded,
        resources: plan.root().resources.as_ref().expect("the root never inherits"),
        partial_context: partial_context.clone(),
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
    let (found, problems, reported, programs, item_counts, item_commits) = Default::default();
    let mut walker = Walker {
        plan,
        references: &loaded.references,
        found,
        problems,
        reported,
        programs,
        item_counts,
        item_commits,
        visits: 0,
    };
    if plan.setup != (Preparation { timeout: plan.setup.timeout, ..Preparation::default() }) {
        walker.refuse_here(&cursor, "setup", "prepares a worktree");
    }
    plan.setup.run.iter().for_each(|program| walker.look_for(program, &cursor, "setup"));

    let (mut phases, mut checkpoint) = (Vec::new(), Vec::new());
    let Tally { calls, gates, .. } = walker.pipeline(&cursor, &mut phases);
    let path = StepPath::checkpoint();
    let cursor = Cursor { path: path.clone(), relative: path, ..cursor };
    let once = walker.sequence(&plan.root().steps().checkpoint, &cursor.under("checkpoint"), &mut checkpoint);
    let calls = calls.plus(once.calls.times(Some(phases.len() as u64 + 1))).plus(once.calls.times(gates.known()));

    let Walker { mut found, problems, .. } = walker;
    all_clear(problems)?;

    let patches = loaded.patches.iter().map(|patch| (patch.source.name.clone(), patch.description.clone())).collect();
    found.outline = Outline { phases, checkpoint, calls, patches, is_bundled: loaded.is_bundled(), ..found.outline };
    Ok(found)
}

/// Holds a pipeline's `plan.require` against what is known.
pub(super) fn require(loaded: &Loaded, partial_context: &PartialContext) -> Result<(), Problems> {
    all_clear(loaded.pipeline.plan.require.iter().enumerate().filter_map(|(index, rule)| {
        match partial_context.known(|context| rule.assert.holds(context)) {
            Ok(Some(true)) => None,
            Ok(Some(false)) => Some(Problem::error(Code::Required, partial_context.show(&rule.message).trim())),
            undecided => {
                let error = undecided.err().unwrap_or_else(|| TemplateError::new("this is not known at plan time"));
                let at = KeyPath::default().key("plan").key("require").index(index).key("assert");
                Some(unevaluable(loaded, &at, &error))
            }
        }
    }))
}

impl Cursor<'_> {
    fn step_id(&self) -> StepId {
        StepId { unit: self.unit.clone(), at: self.at.clone() }
    }

    /// The same place, one key further into the file.
    fn under(&self, key: &str) -> Self {
        Self { at: self.at.key(key), ..self.clone() }
    }
}

impl Walker<'_> {
    /// The notes and phases of the pipeline at `cursor`.
    fn pipeline(&mut self, cursor: &Cursor, nodes: &mut Vec<Node>) -> Tally {
        let pipeline = &cursor.loaded.pipeline;
        for (index, note) in pipeline.plan.notes.iter().enumerate() {
            let cursor = Cursor { at: KeyPath::default().key("plan").key("notes").index(index), ..cursor.clone() };
            let note = (self.text(&cursor, "title", &note.title), self.text(&cursor, "text", &note.text));
            if !note.1.trim().is_empty() && !self.found.outline.notes.contains(&note) {
                self.found.outline.notes.push(note);
            }
        }
        self.commit(cursor, pipeline.commit.as_ref());
        let plan = self.plan;
        self.sequence(&plan.units[&cursor.unit].steps().phases, &cursor.under("phases"), nodes)
    }

    /// `list` is the cursor of the list that holds `steps`.
    fn sequence(&mut self, steps: &[Step], list: &Cursor, nodes: &mut Vec<Node>) -> Tally {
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

    fn step(&mut self, step: &Step, list: &Cursor, index: usize, nodes: &mut Vec<Node>) -> Tally {
        self.visits += 1;
        if nodes.len() == index {
            let needs = step.needs.clone();
            nodes.push(Node { id: step.id.clone(), kind: step.kind(), needs, ..Node::default() });
        }
        let (at, path, relative) = (list.at.index(index), list.path.child(&step.id), list.relative.child(&step.id));
        let mut cursor = Cursor { at, path, relative, cut_by: None, ..list.clone() };
        cursor.partial_context = cursor.partial_context.defining(&step.r#let);
        let mut case = Case::default();
        if let Some(condition) = &step.when {
            let written = condition.trim().to_owned();
            match self.known(&cursor, "when", |context| condition.holds(context)) {
                Some(true) => {}
                Some(false) => case.fate = Fate::Skipped(written),
                None => (case.fate, cursor.certain) = (Fate::RunsIf(written), false),
            }
        }
        let node = &mut nodes[index];
        let mut tally = Tally::default();
        if !matches!(case.fate, Fate::Skipped(_)) {
            let unconditional = case.fate == Fate::Runs;
            let withheld = self.grants(step, &mut cursor, &mut case);
            let secrets = self.optional(&cursor, "secrets", &step.secrets).unwrap_or_default();
            cursor.secrets.extend_from_slice(&secrets);
            tally = self.action(step, &cursor, &mut case, node);
            if step.commit.is_some() && tally.commits.known() != Some(0)
                || tally.exclusive && !step.kind().is_compound()
            {
                tally.commits = UpperBound::ONE;
            }
            if step.kind() == StepKind::Gate {
                tally.gates = UpperBound::ONE;
            }
            case.title = step.name.as_ref().map(|name| self.text(&cursor, "name", name));
            match case.title.clone() {
                Some(name) if case.headline.is_empty() || step.kind() == StepKind::Assert => case.headline = name,
                Some(name) => case.details.insert(0, name),
                None => {}
            }
            self.evaluate_unshown_keys(step, &cursor);
            self.common_keys(step, secrets, &cursor, &mut case);
            if let Some(id) = &list.cut_by {
                case.details.insert(0, format!("skipped, because `{id}` is withheld"));
            }
            tally.cuts = withheld && unconditional && step.kind() != StepKind::Publish;
            tally.fails &= unconditional && step.on_failure.is_none();
        }
        node.cases.entry(case).or_default().extend(cursor.item);
        tally
    }

    fn action(&mut self, step: &Step, cursor: &Cursor, case: &mut Case, node: &mut Node) -> Tally {
        match &step.action {
            Action::Run(run) => self.run(run, cursor, case),
            Action::Check(check) => self.check(check, cursor, case),
            Action::Worker(call) => self.worker(call, cursor, case, node),
            Action::Assert(assert) => self.assert(assert, cursor, case),
            Action::Gate(gate) => self.gate(gate, cursor, case),
            Action::Wait(wait) => self.wait(wait, &cursor.under("wait"), case),
            Action::Sequence(steps) => self.sequence(steps, &cursor.under("steps"), &mut node.steps),
            Action::Parallel(parallel) => self.parallel(parallel, cursor, node),
            Action::Loop(rounds) => self.rounds(rounds, &cursor.under("loop"), case, node),
            Action::ForEach(each) => self.for_each(step, each, cursor, case, node),
            Action::Integrate(integrate) => self.integrate(integrate, cursor, case, node),
            Action::Read(read) => self.read(read, &cursor.under("read"), case),
            Action::Write(write) => self.write(write, &cursor.under("write"), case),
            Action::Use(used) => self.used(used, cursor, case, node),
            Action::Publish(publish) => self.publish(publish, cursor, case),
        }
    }

    /// Whether the step is withheld without waiting for its grant.
    fn grants(&mut self, step: &Step, cursor: &mut Cursor, case: &mut Case) -> bool {
        self.found.outline.needs.grants.extend(step.grants.iter().cloned());
        let grants = step.missing_grants(&self.plan.request.grants);
        if grants.is_empty() {
            case.details.extend((!step.grants.is_empty()).then(|| format!("granted: {}", step.grants.join(", "))));
            return false;
        }
        let waits = step.on_withheld == Some(OnWithheld::Wait);
        self.found.outline.withheld.insert(cursor.path.definition(), grants.clone());
        if let Fate::RunsIf(condition) = &case.fate {
            case.details.push(format!("if {condition}"));
        }
        (case.fate, case.parks) = (Fate::Withheld { grants, waits }, waits);
        (cursor.withheld, cursor.certain) = (cursor.withheld || !waits, false);
        !waits
    }

    fn common_keys(&mut self, step: &Step, secrets: Vec<String>, cursor: &Cursor, case: &mut Case) {
        self.commit(cursor, step.commit.as_ref());
        match self.optional(cursor, "on_failure", &step.on_failure) {
            Some(OnFailure::Continue) => case.details.push("the next step runs even if this fails".to_owned()),
            Some(OnFailure::Revert) => {
                self.refuse_here(cursor, "on_failure", "undoes edits");
                case.details.push("a failure is undone, and its edits are kept under a rescue ref".to_owned());
            }
            Some(OnFailure::Stop) => case.details.push("a failure ends the whole run".to_owned()),
            Some(OnFailure::Fail) | None => {}
        }
        case.details.extend((!secrets.is_empty()).then(|| format!("gets the secrets {}", secrets.join(", "))));
        if !cursor.withheld && step.on_withheld != Some(OnWithheld::Wait) {
            self.found.outline.needs.secrets.extend(secrets);
        }
    }

    fn commit(&mut self, cursor: &Cursor, message: Option<&Template>) {
        if message.is_some_and(|message| !self.text(cursor, "commit", message).trim().is_empty()) {
            self.refuse_here(cursor, "commit", "makes a commit");
        }
    }

    fn refuse_here(&mut self, cursor: &Cursor, key: &str, does: &str) {
        if self.plan.workspace == Workspace::Here {
            let problem =
                Problem::error(Code::Here, format!("`{key}` {does}, which a run in the current folder never does"));
            self.report(cursor, key, problem.help("use `workspace: worktree`, or leave it out there with `when`"));
        }
    }

    /// What `evaluate` gives, unless that is decided at run time or is a mistake, which is reported.
    fn known<T>(
        &mut self,
        cursor: &Cursor,
        key: &str,
        evaluate: impl FnOnce(&Context) -> Result<T, TemplateError>,
    ) -> Option<T> {
        cursor.partial_context.known(evaluate).map_err(|error| self.would_fail(cursor, key, &error)).ok()?
    }

    fn setting<T: DeserializeOwned + Clone>(&mut self, cursor: &Cursor, key: &str, of: &Setting<T>) -> Option<T> {
        self.known(cursor, key, |context| of.resolve(context))
    }

    fn optional<T: DeserializeOwned + Clone>(
        &mut self,
        cursor: &Cursor,
        key: &str,
        of: &Option<Setting<T>>,
    ) -> Option<T> {
        self.known(cursor, key, |context| of.resolve(context))?
    }

    fn rendered(&mut self, cursor: &Cursor, key: &str, text: &Template) -> Option<String> {
        cursor.partial_context.render(text).map_err(|error| self.would_fail(cursor, key, &error)).ok()?
    }

    /// A template for the page: filled in where it is known, and otherwise as written.
    fn text(&mut self, cursor: &Cursor, key: &str, text: &Template) -> String {
        self.rendered(cursor, key, text).unwrap_or_else(|| cursor.partial_context.show(text))
    }

    fn would_fail(&mut self, cursor: &Cursor, key: &str, error: &TemplateError) {
        let item = cursor.item.as_ref().map(|key| format!("for the item `{key}`: ")).unwrap_or_default();
        let mut problem = Problem::error(Code::CannotEvaluate, format!("{item}{error}"));
        if !cursor.certain {
            problem = Problem { severity: Severity::Warning, ..problem.help("the run fails here if it gets this far") };
        }
        self.report(cursor, key, problem);
    }

    fn report(&mut self, cursor: &Cursor, key: &str, problem: Problem) {
        let at = cursor.at.key(key);
        let place =
            if problem.is_error() { cursor.path.definition() } else { cursor.path.definition().indexed("warning") };
        if self.reported.insert((place, at.clone())) {
            let list = if problem.is_error() { &mut self.problems } else { &mut self.found.warnings };
            list.push(cursor.loaded.locate(problem, &at));
        }
    }
}

/// A setting's value, or its template where that is decided at run time.
fn shown<T: Serialize>(known: Option<impl ToString>, setting: &Setting<T>) -> String {
    let written = || serde_json::json!(setting).to_string().trim_matches('"').to_owned();
    known.map_or_else(written, |value| value.to_string())
}
