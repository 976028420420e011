//! `publish`: granted writes to the remote and the forge. Each looks at what is already there, so it is safe to repeat.

use serde::Serialize;

use super::pull_request::{self, Delivered};
use super::tracker;
use crate::engine::branch::push::{at_remote, push};
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::evidence::recheck;
use crate::engine::evidence::sign_off;
use crate::engine::flow::{Break, Flow, Halt};
use crate::engine::limits::admission::Permit;
use crate::forge::{Edit, Proposal};
use crate::ids::{Oid, Status};
use crate::journal::{AskKind, Event, Move, NextAction, StepResult};
use crate::pipeline::compiled::Step;
use crate::pipeline::{OptionalSetting as _, Publish, Remark, Template};

/// What the result of a pull request says while only a missing sign-off makes it a draft.
const DRAFT_UNTIL_SIGNED: &str = "It stays a draft until its work is signed off and the run is resumed.";

/// A `publish` with its values filled in and masked.
#[derive(Clone, Serialize)]
enum Delivery {
    Push {
        branch: String,
        into: Option<String>,
    },
    PushToPullRequest {
        branch: String,
        source: String,
    },
    PullRequest {
        branch: String,
        base: String,
        title: String,
        body: String,
        draft: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        labels: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        reviewers: Vec<String>,
    },
    Update {
        source: String,
        edit: Edit,
    },
    Reply {
        source: String,
        thread: String,
        body: String,
    },
    Remark(tracker::Remark),
}

impl Delivery {
    fn render(scope: &Scope<'_>, publish: &Publish) -> Flow<Self> {
        let context = &scope.context;
        let text =
            |template: &Template| Flow::Ok(scope.engine.ledger.redactor.mask(&scope.render(template)?).into_owned());
        let branch = |template| {
            let branch = scope.render_optional(template)?.or(scope.workspace.branch().map(str::to_owned));
            branch.ok_or_else(|| {
                Break::Error("there is no branch to publish: this run works in the current folder".to_owned())
            })
        };
        let remark = |remark: &Remark, closes| {
            let (data, id) = (remark.data.clone(), scope.render_optional(&remark.id)?);
            Ok(Self::Remark(tracker::Remark { data, id, body: text(&remark.body)?, closes }))
        };
        match publish {
            Publish::Push(push) => Ok(match &push.pr {
                Some(source) => Self::PushToPullRequest { branch: branch(&None)?, source: text(source)? },
                None => Self::Push { branch: branch(&push.branch)?, into: scope.render_optional(&push.into)? },
            }),
            Publish::Pr(request) => {
                let plan = &scope.engine.plan;
                let base =
                    scope.render_optional(&request.base)?.or(plan.base_branch.clone()).or(plan.default_branch.clone());
                Ok(Self::PullRequest {
                    branch: branch(&request.branch)?,
                    base: base
                        .ok_or("the run did not start from a branch, so the pull request needs a `base`".to_owned())?,
                    title: text(&request.title)?,
                    body: text(&request.body)?,
                    draft: request.draft.resolve(context)?,
                    labels: request.labels.resolve(context)?.unwrap_or_default(),
                    reviewers: request.reviewers.resolve(context)?.unwrap_or_default(),
                })
            }
            Publish::Update(update) => {
                let edit = Edit {
                    title: update.title.as_ref().map(text).transpose()?,
                    body: update.body.as_ref().map(text).transpose()?,
                    draft: update.draft.resolve(context)?,
                    labels: update.labels.resolve(context)?.unwrap_or_default(),
                    reviewers: update.reviewers.resolve(context)?.unwrap_or_default(),
                };
                Ok(Self::Update { source: text(&update.pr)?, edit })
            }
            Publish::Reply(reply) => {
                Ok(Self::Reply { source: text(&reply.pr)?, thread: text(&reply.thread)?, body: text(&reply.body)? })
            }
            Publish::Comment(comment) => remark(comment, false),
            Publish::Close(close) => remark(close, true),
        }
    }

    fn branch(&self) -> Option<&str> {
        match self {
            Self::Push { branch, .. } | Self::PushToPullRequest { branch, .. } | Self::PullRequest { branch, .. } => {
                Some(branch)
            }
            Self::Update { .. } | Self::Reply { .. } | Self::Remark(_) => None,
        }
    }
}

pub async fn run(scope: &Scope<'_>, step: &Step, publish: &Publish) -> Flow<VisitedStep> {
    let (mut delivery, key) = scope.render_with_key(step, || Delivery::render(scope, publish))?;
    let head_of = |branch: &str| {
        let head = scope.engine.ledger.state.read().branches.get(branch).map(|branch| branch.head.clone());
        head.ok_or_else(|| Break::Error(format!("`{branch}` is not one of this run's branches, so it is not pushed")))
    };
    // It is repeated if a step before it has run again since and the branch has moved, never for what came after it.
    let outdated = scope.state(|state| Some(state.finished_at < scope.engine.pass.newest_result())) == Some(true);
    let head = delivery.branch().map(head_of).transpose()?;
    let awaited_sign_off = || delivery.branch().and_then(|branch| sign_off::awaited_by_branch(scope.engine, branch));
    if let Some(known) = scope.recall(&key).filter(|known| !outdated || known.result.commit == head)
        && (known.result.detail != DRAFT_UNTIL_SIGNED || awaited_sign_off().is_some())
    {
        return Ok(known);
    }
    let mut target = None;
    if let Delivery::PushToPullRequest { source, .. } = &delivery {
        let found = match pull_request::find_branch(scope, source).await {
            Ok(found) => pull_request::take_in_pushes(scope, &found).await?.map(|()| found),
            refused => refused,
        };
        match found {
            Ok(found) => target = Some(found),
            Err(why) => return Ok(scope.finish(&key, StepResult::new(Status::Failed, why))),
        }
    }
    let _shared = scope.share().await;
    let commit = delivery.branch().map(head_of).transpose()?;
    let delivered = delivery.branch().or(scope.workspace.branch());
    if recheck::before_delivery(scope.engine, |branch| branch == delivered).await? {
        return Err(Halt::Stale.into());
    }
    let (unsigned, mut is_held_as_draft) = (awaited_sign_off(), false);
    match &mut delivery {
        Delivery::PullRequest { draft, .. } => {
            is_held_as_draft = unsigned.is_some() && !*draft;
            *draft |= is_held_as_draft;
        }
        Delivery::PushToPullRequest { .. } => {
            if let Some(gate) = unsigned {
                let reason = format!("it is not pushed to the pull request until {gate} is signed");
                let next = NextAction::Approve { gate, choice: None, needs_note: false, resume: true };
                return scope.park(scope.question(AskKind::Unsigned, "The change needs a sign-off", reason, next));
            }
        }
        Delivery::Remark(remark) if remark.closes => {
            if let Some(gate) = sign_off::awaited_by_ticket(scope, remark.id.as_deref()) {
                let why = format!("it is not closed until {gate} is signed and the run is resumed");
                return Ok(scope.finish("", StepResult::new(Status::Withheld, why)));
            }
        }
        Delivery::Push { .. } | Delivery::Update { .. } | Delivery::Reply { .. } | Delivery::Remark(_) => {}
    }
    let permit = scope.admit(false).await?;
    let start = scope.start(step, &key)?;
    scope.begin(start.clone());
    if let Some((branch, commit)) = delivery.branch().zip(commit.clone()) {
        // From here on others may have these commits, so no squash or revert may rewrite them.
        scope.record(Event::Moved {
            path: None,
            moved: Move { branch: branch.to_owned(), from: Some(commit.clone()), to: commit },
        });
    }
    scope.engine.ledger.synced().await?;
    let head = commit.clone().unwrap_or_default();
    let delivered = match delivery {
        Delivery::Push { branch, into } => push_branch(scope, &permit, head, &branch, into).await?,
        Delivery::PushToPullRequest { .. } => {
            pull_request::push_on_top(scope, &permit, &head, target.expect("it was found above")).await?
        }
        Delivery::PullRequest { branch, base, title, body, draft, labels, reviewers } => {
            let edit = Edit { title: Some(title), body: Some(body), draft: Some(draft), labels, reviewers };
            pull_request::open(scope, &permit, &head, Proposal { branch, fork: None, base }, edit).await?
        }
        Delivery::Update { source, edit } => pull_request::update(scope, &source, edit).await,
        Delivery::Reply { source, thread, body } => pull_request::reply(scope, &source, thread, body).await,
        Delivery::Remark(remark) => tracker::deliver(scope, start, remark).await?,
    };
    let result = match delivered {
        Ok(result) if is_held_as_draft => StepResult { detail: DRAFT_UNTIL_SIGNED.to_owned(), ..result },
        Ok(result) => result,
        Err(why) => StepResult::new(Status::Failed, why),
    };
    Ok(scope.finish(&key, StepResult { commit, ..result }))
}

/// Pushes `commit` as `branch`, or merges it `into` another branch of the remote.
async fn push_branch(
    scope: &Scope<'_>,
    permit: &Permit<'_>,
    commit: Oid,
    branch: &str,
    into: Option<String>,
) -> Flow<Delivered> {
    let plan = &scope.engine.plan;
    let Some(pushed_to) = plan.push_remote() else {
        return Ok(Err("the repository has no remote to push to".to_owned()));
    };
    let done = |summary| StepResult::new(Status::Ok, summary);
    let Some(target) = into else {
        return Ok(push(scope, permit, &commit, branch)
            .await?
            .map(|()| done(format!("pushed {branch} to {pushed_to}")))
            .map_err(|why| format!("{branch} was not pushed: {why}")));
    };
    let (name, message, default) =
        (target.clone(), format!("Merge {branch} into {target}"), plan.default_branch.clone());
    let merged = at_remote(scope, move |remote| {
        let is_default = [default, remote.default_branch()?].contains(&Some(name.clone()));
        (!is_default).then(|| remote.merged(&commit, &name, &message)).transpose()
    });
    let pushed = match merged.await {
        Ok(Some(merged)) => push(scope, permit, &merged, &target).await?,
        Ok(None) => return Ok(Err(format!("{target} is the default branch, which is never pushed to"))),
        Err(why) => Err(why),
    };
    Ok(pushed
        .map(|()| done(format!("merged {branch} into {pushed_to}/{target}")))
        .map_err(|why| format!("{branch} was not merged into {target}: {why}")))
}
