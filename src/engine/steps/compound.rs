//! What all steps with steps inside share: their base, their squash, their revert and their result.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::command;
use crate::engine::branch::commits::CommitResult;
use crate::engine::context::inherited::Commits;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{Inside, VisitedStep};
use crate::engine::flow::Flow;
use crate::engine::interpreter;
use crate::ids::{Oid, Status, StepKind};
use crate::journal::{Start, StepResult};
use crate::pipeline::compiled::{Action, Step};
use crate::pipeline::{OnFailure, Publish, Setting, Template};
use crate::policy::Access;

/// What the steps inside a step came to, before the step itself has its result.
pub struct Body {
    pub result: StepResult,
    pub inside: Inside,
    /// A message to squash under, where the step has none of its own.
    pub commit: Option<String>,
}

impl Body {
    pub fn passed() -> Self {
        Self::new(Status::Ok, "")
    }

    pub fn new(status: Status, summary: impl Into<String>) -> Self {
        Self { result: StepResult::new(status, summary), inside: Inside::default(), commit: None }
    }

    /// Takes its status and its reasons from the step `name`, which ended it.
    pub fn ended_by(mut self, name: &str, result: &StepResult) -> Self {
        self.result.status = result.status;
        self.result.summary = format!("{name}: {}", result.summary);
        self.result.detail.clone_from(&result.detail);
        self
    }
}

/// Starts the step, unless it has started before, and gives the scope for the steps inside it.
pub async fn open<'e>(scope: &Scope<'e>, step: &Step) -> Flow<Scope<'e>> {
    open_as(scope, step, scope.start(step, "")?).await
}

pub async fn open_as<'e>(scope: &Scope<'e>, step: &Step, mut start: Start) -> Flow<Scope<'e>> {
    // An item that was held up has a start without a base.
    if scope.state(|state| state.began.filter(|_| state.start.base.is_some() || start.base.is_none())).is_none() {
        if scope.workspace.is_here() && step.any(&|inner| matches!(inner.kind(), StepKind::Worker | StepKind::Use)) {
            start.base = Some(scope.engine.snapshot().await?);
        }
        scope.begin(start);
    } else if let Some(start) = scope.state(|state| (state.status == Status::Cancelled).then(|| state.start.clone())) {
        // It counts as running from here on, although its first step may have to wait.
        scope.begin(start);
    }
    if scope.kind != StepKind::Item {
        let base = scope.state(|state| state.start.base.clone());
        let running = StepResult { status: Status::Running, base, ..StepResult::default() };
        scope.frame.insert(&step.id, Arc::new(VisitedStep::new(&scope.path, running)));
    }
    let squashed = scope.commits.squashed || will_squash(scope, &step.commit, step.children());
    let reverted_by = scope
        .commits
        .reverted_by
        .clone()
        .or_else(|| scope.state(|state| state.result.as_ref()?.reverted.then(|| scope.path.clone())));
    let hooks_judge_from = match step.kind() == StepKind::Loop {
        true => scope.state(|state| state.start.base.clone()).filter(|_| suits_early_hooks(step)),
        false => scope.commits.hooks_judge_from.clone().filter(|_| scope.kind != StepKind::Item),
    };
    let commits = Commits { squashed, hooks_judge_from, reverted_by, ..scope.commits.clone() };
    Ok(Scope { commits, ..scope.clone() }.with(|it| it.schedule.needs.clear()))
}

/// Whether each step of a loop leaves work that hooks can be asked about. Where tests are meant to fail for a while, a
/// hook that runs them would refuse honest work. A used pipeline may have such a check, unless the loop makes a commit.
fn suits_early_hooks(rounds: &Step) -> bool {
    let may_expect_failure =
        |step: &Step| matches!(&step.action, Action::Check(check) if check.expect.is_some() && check.at.is_none());
    !rounds.any(&|step| may_expect_failure(step) || (step.kind() == StepKind::Use && rounds.commit.is_none()))
}

/// Whether the step or one inside it squashes, which it can do only if no other commits come between its own.
pub fn squashes(step: &Step) -> bool {
    any_on_branch(step, &|inner| inner.commit.is_some() && inner.kind().is_compound())
}

pub fn may_commit(scope: &Scope<'_>, step: &Step) -> bool {
    any_on_branch(step, &|inner| match &inner.action {
        Action::Run(_) | Action::Write(_) | Action::Integrate(_) | Action::Use(_) => true,
        // A name that is a template is no profile's, so such a worker counts as one that writes.
        Action::Worker(call) => !scope.resources.worker(&call.worker).is_ok_and(|(_, it)| it.access == Access::Read),
        Action::Check(_)
        | Action::Assert(_)
        | Action::Gate(_)
        | Action::Read(_)
        | Action::Publish(_)
        | Action::Wait(_)
        | Action::Sequence(_)
        | Action::Parallel(_)
        | Action::Loop(_)
        | Action::ForEach(_) => false,
    })
}

/// Like [`Step::any`], less the steps of items that have branches of their own.
fn any_on_branch(step: &Step, test: &impl Fn(&Step) -> bool) -> bool {
    let is_apart = matches!(&step.action, Action::ForEach(each) if each.worktree == Setting::Fixed(true));
    !is_apart && (test(step) || step.children().any(|child| any_on_branch(child, test)))
}

/// Whether the commits of `steps` are sure to be squashed under `message` before anyone else gets them.
pub fn will_squash<'a>(
    scope: &Scope<'_>,
    message: &Option<Template>,
    steps: impl IntoIterator<Item = &'a Step>,
) -> bool {
    let pushes = |step: &Step| matches!(&step.action, Action::Publish(publish) if matches!(**publish, Publish::Push(_) | Publish::Pr(_)));
    !matches!(scope.render_optional(message), Ok(None)) && !steps.into_iter().any(|step| step.any(&pushes))
}

/// Gives the step its result. If nothing inside it has run since it last had one, that one stands.
pub async fn close(scope: &Scope<'_>, step: &Step, body: Body) -> Flow<VisitedStep> {
    let Body { mut result, inside, commit } = body;
    // Only closing can fail a step whose steps passed, and that verdict is as final as any other.
    let stands = |known: &StepResult| {
        (known.status, &known.summary, &known.outputs) == (result.status, &result.summary, &result.outputs)
            || (known.refused && result.status != Status::Error)
    };
    if let Some(known) = scope.recall("").filter(|known| stands(&known.result) && scope.has_tip(&known.result)) {
        return Ok(VisitedStep { inside, ..known });
    }
    if scope.commits.reverted_by.is_some() && result.status != Status::Failed {
        return scope.start_over();
    }
    if result.status.passed() {
        command::require_artifacts(scope, step, &mut result).await?;
    }
    result.base = scope.state(|state| state.start.base.clone());
    if scope.workspace.is_here() {
        let changed = inside.children.iter().flat_map(|child| &child.result.changed_files);
        result.changed_files = changed.cloned().collect::<BTreeSet<_>>().into_iter().collect();
        if result.status == Status::Failed && !result.changed_files.is_empty() {
            result.rescue = Some(scope.rescue(&scope.engine.snapshot().await?).await?);
        }
        return Ok(VisitedStep { inside, ..scope.finish("", result) });
    }
    let mut reverts = interpreter::on_failure(scope, step)? == OnFailure::Revert;
    let goes_on = result.status == Status::Withheld
        || (result.status == Status::Failed && scope.commits.continues_on_failure && !reverts);
    let message = if result.status.passed() {
        match scope
            .render_optional(&step.commit)?
            .or(commit)
            .or(crate::engine::requests::acceptance::commit_message(scope).await?)
        {
            // A later round need not have mended what was refused, so the hooks get to see the whole.
            None if step.kind() == StepKind::Loop
                && !scope.commits.squashed
                && inside.children.iter().any(|visited| was_refused(visited)) =>
            {
                let head = scope.head_for("a commit")?;
                Some(scope.engine.git(move |git| git.message(&head)).await?)
            }
            message => message,
        }
    } else if goes_on && !scope.commits.squashed {
        // Its commits have met no hook yet. The message may ask for what the step never got to.
        scope.render_optional(&step.commit).unwrap_or_else(|_| Some(format!("{}: unfinished", step.id)))
    } else {
        None
    };
    let _alone = if message.is_some() || reverts { Some(scope.lock_exclusively().await?) } else { None };
    let mut to = None;
    if let Some(message) = message {
        match scope.squash(&message).await? {
            Some(CommitResult::Commit(commit)) => to = Some(commit),
            Some(CommitResult::Refused(refusal)) => {
                refusal.fail(&mut result);
                reverts |= scope.commits.continues_on_failure;
            }
            None => {}
        }
    }
    if reverts && result.status == Status::Failed {
        to = revert(scope, &mut result).await?;
    }
    result.commit = to.clone().or_else(|| scope.tip()).or_else(|| result.base.clone());
    if let (Some(base), Some(commit), false) = (&result.base, &result.commit, result.reverted) {
        result.changed_files = scope.engine.changed_files(base, commit).await?;
    }
    Ok(VisitedStep { inside, ..scope.finish_at("", result, to).await? })
}

fn was_refused(visited: &VisitedStep) -> bool {
    visited.result.refused || visited.inside.children.iter().any(|child| was_refused(child))
}

/// Saves the step's commits under a rescue ref, and gives the commit that has the branch without them.
async fn revert(scope: &Scope<'_>, result: &mut StepResult) -> Flow<Option<Oid>> {
    result.reverted = true;
    let (Some(head), Some(to)) = (scope.head(), scope.without_own_commits().await?) else { return Ok(None) };
    result.changed_files = scope.engine.changed_files(&to, &head).await?;
    result.rescue = Some(scope.rescue(&head).await?);
    Ok(Some(to))
}
