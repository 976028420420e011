//! Where a step stands: what it can see, where it works, and what the steps around it have laid down.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::inherited::{Commits, Policy, Rounds, Schedule};
use super::visited::{Frame, VisitedStep};
use crate::engine::branch::workspace::Workspace;
use crate::engine::flow::{Flow, Halt};
use crate::engine::{Engine, cache_key};
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::{Ask, AskKind, Event, Move, NextAction, Start, StepResult, StepState};
use crate::pipeline::compiled::Step;
use crate::pipeline::{Definitions, Language, Template, define};
use crate::plan::Resources;
use crate::template::{self, Context};

#[derive(Clone)]
pub struct Scope<'e> {
    pub engine: &'e Engine,
    pub path: StepPath,
    pub kind: StepKind,
    pub resources: &'e Resources,
    pub context: Context,
    pub frame: Arc<Frame>,
    pub workspace: Rc<Workspace>,
    pub cancel: CancellationToken,
    pub policy: Policy,
    pub commits: Commits,
    pub rounds: Rounds,
    pub schedule: Schedule,
}

impl<'e> Scope<'e> {
    /// The scope of the run itself.
    pub fn root(engine: &'e Engine) -> Self {
        let resources = engine.plan.root().resources.as_ref().expect("only a used pipeline inherits");
        let branch = engine.ledger.state.read().header.branch.clone();
        let scope = Self {
            engine,
            path: StepPath::default(),
            kind: StepKind::Steps,
            resources,
            context: Context::default(),
            frame: Arc::default(),
            workspace: Rc::new(branch.map_or_else(Workspace::here, Workspace::on_branch)),
            cancel: engine.shutdown.graceful.clone(),
            policy: Policy::default(),
            commits: Commits::default(),
            rounds: Rounds::default(),
            schedule: Schedule::default(),
        };
        let scope = scope.in_pipeline(resources, &engine.plan.inputs);
        Self { context: engine.plan.root().pipeline.define(scope.context.clone(), &Context::default()), ..scope }
    }

    /// The scope at the top of a pipeline, which sees nothing of the steps, rounds and items around it.
    pub fn in_pipeline(&self, resources: &'e Resources, inputs: &Map<String, Value>) -> Self {
        let context = self.engine.constants(resources).with("inputs", template::value(inputs));
        Self { resources, context, ..self.clone() }.with(|it| it.rounds.earlier = None).in_frame(Arc::default())
    }

    pub fn in_frame(mut self, frame: Arc<Frame>) -> Self {
        self.context = self.context.with_changing("steps", minijinja::Value::from_dyn_object(Arc::clone(&frame)));
        Self { frame, ..self }
    }

    /// This scope after `change`.
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// This scope with a frame of its own.
    pub fn nested(&self) -> Self {
        self.clone().in_frame(Frame::inside(&self.frame))
    }

    pub fn with_variable(mut self, name: &str, value: minijinja::Value) -> Self {
        self.context = self.context.with(name, value);
        self
    }

    /// This scope with the names of a `let`.
    pub fn defining(mut self, definitions: &Definitions) -> Self {
        self.context = define(self.context, definitions);
        self
    }

    /// This scope for one of `count` things that run side by side.
    pub fn among(mut self, count: usize) -> Self {
        self.schedule.parallelism =
            self.schedule.parallelism.saturating_mul(count).clamp(1, self.engine.admission.jobs);
        self
    }

    /// This scope for steps whose edits come before none of those that run beside them.
    pub fn apart(mut self) -> Self {
        self.schedule.last_edit = Rc::new(Cell::new(self.schedule.last_edit.get()));
        self
    }

    /// Notes that this step, which has its result, changed files.
    pub fn note_edit(&self) {
        self.engine.pass.note_editor(self.path.clone());
        self.schedule
            .last_edit
            .set(self.schedule.last_edit.get().max(self.state(|state| Some(state.finished_at)).unwrap_or_default()));
    }

    pub fn at(self, path: StepPath, kind: StepKind) -> Self {
        Self { path, kind, ..self }
    }

    pub fn render(&self, template: &Template) -> Flow<String> {
        Ok(template.render(&self.context)?)
    }

    /// Renders a key that may be left out. Blank text counts as leaving it out.
    pub fn render_optional(&self, template: &Option<Template>) -> Flow<Option<String>> {
        let text = template.as_ref().map(|template| self.render(template)).transpose()?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    /// Renders what a step is given, with the key under which its result is recalled.
    pub fn render_with_key<T: Serialize>(&self, step: &Step, render: impl Fn() -> Flow<T>) -> Flow<(T, String)> {
        let (given, stable) = self.engine.view.render_with_stable_copy(render)?;
        let key = match stable {
            Some(stable) => cache_key::of(self, step, &stable.ok()),
            None => cache_key::of(self, step, &given),
        };
        crate::engine::evidence::reuse::carry_over(self, &key);
        if self.commits.reverted_by.is_some() && self.recall(&key).is_none() {
            return self.start_over();
        }
        Ok((given, key))
    }

    /// Has the next walk do the reverted step again from its start, since no part of it can go on without the rest.
    pub fn start_over<T>(&self) -> Flow<T> {
        self.engine.pass.note_stale(self.commits.reverted_by.clone());
        Err(Halt::Stale.into())
    }

    /// Looks at this step's state, if the run has met it.
    pub fn state<T>(&self, look: impl FnOnce(&StepState) -> Option<T>) -> Option<T> {
        self.engine.ledger.step(&self.path, look)
    }

    pub fn record(&self, event: Event) {
        self.engine.ledger.record(event);
    }

    /// The step's recorded result, if it was recorded under `key`.
    pub fn recall(&self, key: &str) -> Option<VisitedStep> {
        let state = self.engine.ledger.state.read();
        let step = state.steps.get(&self.path).filter(|step| step.start.key == key)?;
        let receipts = step.all_calls.iter().map(|&call| state.calls[call].clone()).collect();
        let visited = VisitedStep { receipts, ..VisitedStep::new(&self.path, step.result.clone()?) };
        self.engine.pass.set_newest_result(self.engine.pass.newest_result().max(step.finished_at));
        Some(visited)
    }

    /// What every step's [`Start`] has.
    pub fn start(&self, step: &Step, key: &str) -> Flow<Start> {
        Ok(Start {
            kind: self.kind,
            name: self.render_optional(&step.name)?,
            key: key.to_owned(),
            base: self.head(),
            branch: self.workspace.branch().map(str::to_owned),
            needs: self.schedule.needs.clone(),
            ..Start::default()
        })
    }

    pub fn begin(&self, start: Start) {
        if self.state(|state| Some(state.start.key == start.key && state.start.base == start.base)) != Some(true) {
            self.engine.reattached.borrow_mut().remove(&self.path);
        }
        self.record(Event::Started { path: self.path.clone(), start });
    }

    /// Records the step's outcome, unless that is exactly what is already recorded.
    pub fn finish(&self, key: &str, result: StepResult) -> VisitedStep {
        self.finish_moving(key, result, None)
    }

    pub fn finish_moving(&self, key: &str, result: StepResult, moved: Option<Move>) -> VisitedStep {
        let (path, kind) = (self.path.clone(), self.kind);
        let mut event = Event::Finished { path, kind, key: key.to_owned(), result: Box::new(result), moved };
        self.engine.ledger.mask_event(&mut event);
        if let Event::Finished { result, .. } = &mut event {
            self.engine.folder.set_long_output_aside(result);
        }
        let known = self.recall(key);
        match (&event, known) {
            (Event::Finished { result, moved: None, .. }, Some(known)) if **result == *known.result => known,
            _ => {
                if matches!(&event, Event::Finished { result, .. } if result.status == Status::Failed) {
                    self.engine.reuse.note_new_work();
                }
                self.record(event);
                self.recall(key).unwrap_or_default()
            }
        }
    }

    /// A question of this step's for whoever launched the run.
    pub fn question(
        &self,
        kind: AskKind,
        title: impl Into<String>,
        reason: impl Into<String>,
        next: NextAction,
    ) -> Ask {
        Ask {
            kind,
            title: title.into(),
            reason: reason.into(),
            who: self.launcher(),
            options: Vec::new(),
            needs_note: false,
            next,
        }
    }

    /// Who decides where a step names nobody.
    pub fn launcher(&self) -> String {
        match self.engine.plan.language {
            Language::En => "whoever launched the run".to_owned(),
            Language::Zh => "启动本次运行的人".to_owned(),
        }
    }

    /// Records a question, unless it is the one that the step already waits on.
    pub fn ask(&self, ask: Ask) {
        let mut event = Event::Asked { path: self.path.clone(), kind: self.kind, ask };
        self.engine.ledger.mask_event(&mut event);
        let open = self.state(|step| step.ask.clone().filter(|_| step.status.is_parked() && step.decision.is_none()));
        if !matches!(&event, Event::Asked { ask, .. } if Some(ask) == open.as_ref()) {
            if matches!(&event, Event::Asked { ask, .. } if ask.kind != AskKind::SignOff) && !self.policy.in_checkpoint
            {
                self.engine.gate_opened.notify_one();
            }
            self.record(event);
        }
    }

    /// Parks the step on a question that only a later resume can answer.
    pub fn park<T>(&self, ask: Ask) -> Flow<T> {
        self.ask(ask);
        self.engine.admission.pauses.update(|pauses| pauses + usize::from(self.policy.parks_run));
        Err(Halt::Parked.into())
    }

    /// The step's path as one word of a shell command.
    pub fn quoted_path(&self) -> String {
        crate::job::Program::Argv(vec![self.path.to_string()]).to_string()
    }
}
