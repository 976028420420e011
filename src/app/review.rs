//! What a person does after reviewing a run's work: ask for a change, accept it as it stands, or rebase it.
//!
//! Each is a resume with one more request, which is journalled when the session is driven.

use jiff::Timestamp;

use super::resume::Resumed;
use super::{Error, Project, ResumeRequest, Session, items, require_person};
use crate::ids::{Oid, StepKind, StepPath};
use crate::journal::{Action, Change, Intervention, RunState, StepState};
use crate::problem::{Code, Problem};
use crate::store::RunFolder;

impl Project {
    /// Has the implementer of `item` change its work as `note` says. Its reviewers get the note as a criterion.
    pub fn revise(&self, run: RunFolder, item: Option<&str>, note: &str) -> Result<Resumed, Error> {
        let note = required(note, "say what should change")?;
        self.resume_with(run, |session| {
            let state = session.state();
            let change = items::change(&state, item)?;
            Ok(self.intervention(change.path.clone(), Some(note), revision(&state, change)))
        })
    }

    /// Takes the branch of `item` as it stands, in place of its reviewer's verdict. The checks still run.
    pub fn accept(&self, run: RunFolder, item: Option<&str>, note: &str) -> Result<Resumed, Error> {
        let note = required(note, "say why you accept it")?;
        self.resume_with(run, |session| {
            let state = session.state();
            let change = items::change(&state, item)?;
            let is_due = |(_, step): &(&StepPath, &StepState)| match step.start.kind {
                StepKind::Check => {
                    step.result.as_ref().and_then(|it| it.evidence.as_ref()).is_some_and(|it| !it.historical)
                }
                StepKind::Run => !step.status.passed() && !step.in_flight,
                _ => false,
            };
            let steps = change.rounds.clone().unwrap_or(change.path.clone());
            let again = state.steps_after(&change).filter(is_due).map(|(path, _)| path.clone());
            let again = again.filter(|path| path.is_within(&steps)).collect();
            let action = Action::Accept { again, implementer: change.implementer, steps };
            Ok(self.intervention(change.path, Some(note), action))
        })
    }

    /// Moves the run's work onto `onto`, or else onto the head of the branch that it started from.
    pub fn rebase(&self, run: RunFolder, onto: Option<&str>) -> Result<Resumed, Error> {
        self.resume_with(run, |session| {
            let onto = self.new_base(session, onto)?;
            Ok(self.intervention(StepPath::default(), None, Action::Rebase { onto }))
        })
    }

    fn new_base(&self, session: &Session, onto: Option<&str>) -> Result<Oid, Error> {
        let state = session.state();
        let (Some(repo), Some(branch), Some(base)) = (&self.store.repo, &state.header.branch, &state.header.base)
        else {
            let problem =
                Problem::error(Code::Usage, "this run works in the current folder, so it has no branch to rebase");
            return Err(problem.help("update the folder yourself; `runner resume` then checks it again").into());
        };
        let no_branch =
            || Problem::error(Code::Usage, "the run did not start from a branch").help("add --onto REVISION");
        let name = onto.or(session.plan.base_branch.as_deref()).ok_or_else(no_branch)?;
        // Asked in the checkout, because `HEAD` and `@{upstream}` differ between the checkouts of one repository.
        let verify =
            crate::git::Git::new(&self.store.project, ["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        let Ok((true, commit)) = verify.arg(format!("{name}^{{commit}}")).ask() else {
            return Err(Problem::error(Code::Usage, format!("`{name}` is not a commit"))
                .help("name one with --onto")
                .into());
        };
        let commit = Oid::new(commit);
        if let Some(head) = state.branches.get(branch).map(|it| &it.head).filter(|head| *head != base)
            && state.last_landings(branch).is_none()
            && !repo.changed_files(base, head)?.is_empty()
            && repo
                .apply(base, head, &commit)
                .is_ok_and(|it| it.conflicts.is_empty() && repo.tree(&commit).is_ok_and(|tree| tree == it.tree))
        {
            let problem = Problem::error(Code::Usage, format!("`{name}` already has all the work of {branch}"));
            return Err(problem.help(format!("`runner clean {}` removes the branch", state.header.run)).into());
        }
        Ok(commit)
    }

    fn resume_with(
        &self,
        run: RunFolder,
        request: impl FnOnce(&Session) -> Result<Intervention, Error>,
    ) -> Result<Resumed, Error> {
        require_person(&run)?;
        let mut resumed = self.resume(run, &ResumeRequest::default())?;
        let intervention = request(&resumed.session)?;
        if let Some(resume_options) = &mut resumed.session.resume_options {
            resume_options.adoption.any_rewrite = true;
            if let Action::Rebase { onto } = &intervention.action {
                resume_options.adoption.onto = Some(onto.clone());
            }
            resume_options.interventions.push(intervention);
        }
        Ok(resumed)
    }

    pub(super) fn intervention(&self, path: StepPath, note: Option<String>, action: Action) -> Intervention {
        Intervention { path, by: self.user_name(), made: Timestamp::now(), note, action }
    }
}

/// What runs again for a change: its loop, or else its implementer, the workers that have judged it since, and
/// the commands that made files from it.
fn revision(state: &RunState, change: Change) -> Action {
    let is_judge = |step: &StepState| {
        let has_reviewed = step.result.as_ref().is_some_and(|it| it.review.is_some() || it.accepted_by.is_some());
        step.start.kind == StepKind::Worker && !step.is_writer() && (has_reviewed || change.rounds.is_none())
    };
    let is_generator = |step: &StepState| {
        let has_edited = step.result.as_ref().is_some_and(|it| !it.changed_files.is_empty());
        step.start.kind == StepKind::Run && has_edited && !step.start.reconcile
    };
    let steps = state.outermost_reverted(change.rounds.as_ref().unwrap_or(&change.implementer));
    let later = state.steps_after(&change).filter(|(path, _)| !path.is_within(&steps));
    let later = later.filter(|(_, step)| is_judge(step) || is_generator(step));
    let again = [steps.clone()].into_iter().chain(later.map(|(path, _)| path.clone())).collect();
    Action::Revise { again, implementer: Some(change.implementer) }
}

pub(super) fn required(text: &str, help: &str) -> Result<String, Problem> {
    let text = text.trim();
    if text.is_empty() { Err(Problem::error(Code::Usage, "the text is blank").help(help)) } else { Ok(text.to_owned()) }
}
