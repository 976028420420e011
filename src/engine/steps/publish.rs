//! `publish`: granted writes to the remote and the forge. Each looks at what is already there, so it is safe to repeat.

use serde::Serialize;

use super::tracker;
use crate::engine::branch::push::{at_remote, push};
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::evidence::recheck;
use crate::engine::evidence::sign_off;
use crate::engine::flow::{Break, Flow, Halt};
use crate::engine::limits::admission::Permit;
use crate::forge::{GitHub, Repository};
use crate::ids::{Oid, Status};
use crate::journal::{Event, Move, StepResult};
use crate::pipeline::compiled::Step;
use crate::pipeline::{Publish, Remark, Template};

/// A `publish` with its values filled in and masked.
#[derive(Clone, Serialize)]
enum Delivery {
    Push { branch: String, into: Option<String> },
    PullRequest { branch: String, base: String, title: String, body: String, draft: bool },
    Remark(tracker::Remark),
}

impl Delivery {
    fn render(scope: &Scope<'_>, publish: &Publish) -> Flow<Self> {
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
            Publish::Push(push) => {
                Ok(Self::Push { branch: branch(&push.branch)?, into: scope.render_optional(&push.into)? })
            }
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
                    draft: request.draft.resolve(&scope.context)?,
                })
            }
            Publish::Comment(comment) => remark(comment, false),
            Publish::Close(close) => remark(close, true),
        }
    }

    fn branch(&self) -> Option<&str> {
        match self {
            Self::Push { branch, .. } | Self::PullRequest { branch, .. } => Some(branch),
            Self::Remark(_) => None,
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
    if let Some(known) = scope.recall(&key).filter(|known| !outdated || known.result.commit == head) {
        return Ok(known);
    }
    let _shared = scope.share().await;
    let commit = delivery.branch().map(head_of).transpose()?;
    let delivered = delivery.branch().or(scope.workspace.branch());
    if recheck::before_delivery(scope.engine, |branch| branch == delivered).await? {
        return Err(Halt::Stale.into());
    }
    match &mut delivery {
        Delivery::PullRequest { branch, draft, .. } => *draft |= sign_off::holds_unsigned_work(scope.engine, branch),
        Delivery::Remark(remark) if remark.closes => {
            if let Some(gate) = sign_off::awaited_by_ticket(scope, remark.id.as_deref()) {
                let why = format!("it is not closed until {gate} is signed and the run is resumed");
                return Ok(scope.finish("", StepResult::new(Status::Withheld, why)));
            }
        }
        Delivery::Push { .. } | Delivery::Remark(_) => {}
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
    let delivered = match delivery {
        Delivery::Remark(remark) => tracker::deliver(scope, start, remark).await?,
        to_remote => deliver(scope, &permit, to_remote, commit.clone().unwrap_or_default()).await?,
    };
    let result = delivered.unwrap_or_else(|why| StepResult::new(Status::Failed, why));
    Ok(scope.finish(&key, StepResult { commit, ..result }))
}

async fn deliver(
    scope: &Scope<'_>,
    permit: &Permit<'_>,
    delivery: Delivery,
    commit: Oid,
) -> Flow<Result<StepResult, String>> {
    let plan = &scope.engine.plan;
    let Some(known) = &plan.remote else { return Ok(Err("the repository has no remote to push to".to_owned())) };
    let pushed_to = plan.push_remote().unwrap_or(&known.name);
    let done = |summary| StepResult::new(Status::Ok, summary);
    Ok(match delivery {
        Delivery::Push { into: Some(target), branch } => {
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
            pushed
                .map(|()| done(format!("merged {branch} into {pushed_to}/{target}")))
                .map_err(|why| format!("{branch} was not merged into {target}: {why}"))
        }
        Delivery::Push { branch, .. } => push(scope, permit, &commit, &branch)
            .await?
            .map(|()| done(format!("pushed {branch} to {pushed_to}")))
            .map_err(|why| format!("{branch} was not pushed: {why}")),
        Delivery::PullRequest { branch, base, title, body, draft } => {
            if let Err(why) = push(scope, permit, &commit, &branch).await? {
                return Ok(Err(format!("{branch} was not pushed: {why}")));
            }
            let (project, address) = (plan.project.clone(), known.url.clone());
            let fork =
                plan.surroundings.iter().flat_map(|around| &around.push).filter(|push| push.remote != known.name);
            let fork = fork.flat_map(|push| &push.urls).find_map(|url| Repository::of_remote(url));
            let head = fork.map_or(branch.clone(), |fork| format!("{}:{branch}", fork.owner()));
            let opened = scope.engine.blocking(move || {
                let url = GitHub::new(&project, Some(&address)).pull_request(&head, &base, &title, &body, draft);
                url.map_err(|error| format!("{branch} is pushed, but its pull request is not open: {error}"))
            });
            opened.await.map(|url| StepResult { url: Some(url.clone()), ..done(url) })
        }
        Delivery::Remark(_) => Err("a remark goes to the tracker".to_owned()),
    })
}
