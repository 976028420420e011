//! Takes a stored run up again, with whatever a person wants changed.

use jiff::Timestamp;

use super::session::{lock_checkout, lock_run};
use super::{Error, ErrorKind, Project, Session, require_person};
use crate::config::Config;
use crate::engine::{Adoption, ResumeOptions, find_step};
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::{Action, Cap, Caps, Decision, Intervention, RunState};
use crate::plan::{self, Plan, Surroundings};
use crate::problem::{Code, Problem};
use crate::store::{RunFolder, write_private};

/// What a person asks for with a resume. The default only lets the run go on.
#[derive(Debug, Clone, Default)]
pub struct ResumeRequest {
    /// Steps to run again, by path or id.
    pub redo: Vec<String>,
    /// Interrupted steps that did their work, by path or id.
    pub done: Vec<String>,
    /// A note for the steps of `redo` and `done`.
    pub note: Option<String>,
    /// More grants.
    pub allow: Vec<String>,
    /// Caps to set anew.
    pub budget: Vec<Cap>,
    /// Adopts the pipeline, prompts and data as they are now.
    pub replan: bool,
}

impl ResumeRequest {
    /// Whether it widens what the run may do or vouches for something, which a step must not do for itself.
    fn needs_person(&self) -> bool {
        self.replan || !self.allow.is_empty() || !self.done.is_empty() || !self.budget.is_empty()
    }
}

/// A run that is ready to be driven again. Nothing is in its journal until it is.
pub struct Resumed {
    pub session: Session,
    pub replanned: Option<Replanned>,
}

/// What planning a run again came to.
#[derive(Debug)]
pub struct Replanned {
    pub fingerprint: String,
    /// One line for each difference from the run's last plan.
    pub changes: Vec<String>,
}

impl Project {
    pub fn resume(&self, run: RunFolder, request: &ResumeRequest) -> Result<Resumed, Error> {
        if request.needs_person() {
            require_person(&run)?;
        }
        let run_lock = lock_run(&run)?;
        let mut session = Session::open(self, run, run_lock)?;
        let mut caps = session.state().header.caps;
        let replanned = request.replan.then(|| session.replan(&mut caps)).transpose()?;
        if !session.plan.project.is_dir() {
            let gone = format!("{}, where the run was launched, is gone", session.plan.project.display());
            return Err(Problem::error(Code::PlanChanged, gone)
                .help("to go on from this checkout, add --replan")
                .into());
        }
        self.check_surroundings(&session.plan)?;
        session.plan.check_grants(&request.allow.iter().cloned().collect())?;
        session.resume_options = Some(session.resume_options(request, caps)?);
        session.checkout_lock = lock_checkout(&self.store, &session.plan)?;
        Ok(Resumed { session, replanned })
    }

    /// Refuses to go on if something outside the pipeline that decides the run is no longer as it was reviewed.
    fn check_surroundings(&self, plan: &Plan) -> Result<(), Error> {
        let Some(reviewed) = &plan.surroundings else { return Ok(()) };
        let config = Config::load()?;
        let mut changes = Surroundings::of(plan, &self.store, &config)?.changes_since(reviewed);
        for (name, planned) in &plan.agents {
            // An agent that is gone fails only the steps that still need it.
            let Ok(agent) = crate::agent::find(name, &config) else { continue };
            changes.extend(agent.changed_since(&planned.setup, &plan.project).map_err(|why| agent.bad_settings(why))?);
        }
        if changes.is_empty() {
            return Ok(());
        }
        let problem = Problem::error(Code::PlanChanged, format!("since the run was planned, {}", changes.join("; ")))
            .help("put that back, or accept it with `runner resume --replan`, which repeats no finished step");
        Err(Error { kind: ErrorKind::PlanChanged, problems: problem.into() })
    }
}

impl Session {
    /// Plans the run's request again. `caps` changes only if the pipeline's own budget did, so that a cap which a
    /// person raised stays raised.
    fn replan(&mut self, caps: &mut Caps) -> Result<Replanned, Error> {
        let old = &self.plan;
        let begun = self.state().steps.values().filter_map(|step| Some(step.start.remembered.clone()?.0)).collect();
        let new = plan::make_again(old, &begun, &old.request, &self.project.store, &Config::load()?)?.plan;
        if new.workspace != old.workspace {
            let problem = Problem::error(Code::PlanChanged, "a run cannot change its `workspace`");
            return Err(problem.help("launch a new run").into());
        }
        write_private(&self.folder.plan(&new.fingerprint), &new.to_bytes())?;
        if new.caps != old.caps {
            *caps = new.caps;
        }
        let replanned = Replanned { fingerprint: new.fingerprint.clone(), changes: plan::changes(old, &new) };
        self.plan = new;
        Ok(replanned)
    }

    /// Has the workers within a step that is done again get the note. For a step that has none, such as a check, it goes
    /// to those of the loop around it.
    fn note_for(&self, step: &StepPath, note: &str) -> Intervention {
        let state = self.state();
        let mut path = state.outermost_reverted(step);
        let implementer = state.change(&path).map(|change| change.implementer);
        if !state.steps.iter().any(|(inner, it)| inner.is_within(&path) && it.start.kind == StepKind::Worker) {
            let rounds = path.ancestors().find(|above| state.kind_of(above) == Some(StepKind::Loop));
            path = rounds.unwrap_or(path);
        }
        self.project.intervention(
            path,
            Some(note.to_owned()),
            Action::Revise { again: vec![state.outermost_reverted(step)], implementer },
        )
    }

    /// Checks the request against the run, and resolves the steps that it names.
    fn resume_options(&self, request: &ResumeRequest, caps: Caps) -> Result<ResumeOptions, Problem> {
        let state = self.state();
        let done = find_interrupted_steps(&request.done, &state)?;
        let redo = request.redo.iter().map(|name| find_step(name, state.steps.keys(), "step"));
        let redo: Vec<StepPath> = redo.collect::<Result<_, _>>()?;
        if let Some(both) = done.iter().find(|path| redo.iter().any(|again| path.is_within(again))) {
            return Err(Problem::error(Code::Usage, format!("{both} cannot be both done and done again")));
        }
        if request.note.is_some() && done.is_empty() && redo.is_empty() {
            let problem = Problem::error(Code::Usage, "--note belongs to a step of --redo or --done");
            return Err(problem.help("to answer a gate, use `runner approve RUN GATE --note TEXT`"));
        }
        let decision = Decision {
            approved: true,
            note: request.note.clone(),
            choice: None,
            by: self.project.user_name(),
            made: Timestamp::now(),
            commit: None,
        };
        let (skipped, redo): (Vec<_>, Vec<_>) =
            redo.into_iter().partition(|path| request.note.is_none() && is_only_skipped(&state, path));
        let notes = request.note.iter().flat_map(|note| redo.iter().map(|path| self.note_for(path, note)));
        let restored = skipped.into_iter().map(|item| self.project.intervention(item, None, Action::Restore));
        let interventions = notes.chain(restored).collect();
        let remarks = updated_agents(&self.plan);
        Ok(ResumeOptions {
            grants: state.header.grants.iter().chain(&request.allow).cloned().collect(),
            caps: request.budget.iter().fold(caps, |caps, cap| caps.with(*cap)),
            redo,
            done,
            word: decision,
            interventions,
            adoption: Adoption::default(),
            remarks: remarks.filter(|remark| !state.notes.contains(remark)).collect(),
        })
    }
}

/// Whether a person skipped the item, and all that it had done is still on its own branch and sound.
fn is_only_skipped(state: &RunState, item: &StepPath) -> bool {
    let mut steps = state.steps.iter().filter(|(path, _)| path.is_within(item) && state.stands(path));
    state.skip(item).is_some() && state.has_own_branch(item) && steps.all(|(_, step)| step.status != Status::Failed)
}

/// Resolves names among the steps that were interrupted and may have had their effect.
fn find_interrupted_steps(names: &[String], state: &RunState) -> Result<Vec<StepPath>, Problem> {
    let interrupted =
        state.steps.iter().filter(|(_, step)| step.in_flight && step.start.reconcile).map(|(path, _)| path);
    names.iter().map(|name| find_step(name, interrupted.clone(), "indeterminate step")).collect()
}

/// Agents update themselves, which must not strand a parked run. The report says that it happened, once.
fn updated_agents(plan: &Plan) -> impl Iterator<Item = String> {
    let config = Config::load().unwrap_or_default();
    plan.agents.iter().filter_map(move |(name, planned)| {
        let (then, now) = (&planned.version, crate::agent::find(name, &config).ok()?.version().ok()?);
        (now != *then)
            .then(|| format!("The agent {name} was {then:.40} in the plan, and {now:.40} when the run was resumed."))
    })
}
