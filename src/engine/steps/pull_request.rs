//! Writes to a pull request: opening it, editing it, pushing on top of its branch and replying in its threads.

use std::sync::Arc;

use crate::engine::branch::conflicts;
use crate::engine::branch::push::{at_named_remote, push, push_to};
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Flow, Halt};
use crate::engine::limits::admission::Permit;
use crate::forge::{self, Edit, PATIENCE, Proposal, Pull};
use crate::ids::{Oid, Status};
use crate::journal::StepResult;
use crate::pipeline::ConflictRules;

/// A result, or why the forge or the remote refused.
pub type Delivered = Result<StepResult, String>;

/// The branch of an open pull request.
pub struct Target {
    url: String,
    remote: String,
    branch: String,
    head: Oid,
}

fn published(url: String, summary: String) -> StepResult {
    StepResult { url: Some(url), ..StepResult::new(Status::Ok, summary) }
}

/// Works with a pull request off the runtime's thread.
async fn with_pull<T: Send + 'static>(
    scope: &Scope<'_>,
    source: &str,
    work: impl FnOnce(&Pull) -> forge::Result<T> + Send + 'static,
) -> Result<T, String> {
    let (plan, source) = (Arc::clone(&scope.engine.plan), source.to_owned());
    let done = scope.engine.blocking(move || work(&Pull::connect(&plan.project, &source, PATIENCE)?));
    done.await.map_err(|error| error.to_string())
}

/// Pushes `commit` as `branch`, and opens a pull request for it or updates the one that is open.
pub async fn open(
    scope: &Scope<'_>,
    permit: &Permit<'_>,
    commit: &Oid,
    mut proposal: Proposal,
    edit: Edit,
) -> Flow<Delivered> {
    let branch = proposal.branch.clone();
    if let Err(why) = push(scope, permit, commit, &branch).await? {
        return Ok(Err(format!("{branch} was not pushed: {why}")));
    }
    let plan = Arc::clone(&scope.engine.plan);
    let opened = scope.engine.blocking(move || {
        let forge = forge::connect(&plan.project, None, PATIENCE)?;
        let mut urls = plan.surroundings.iter().flat_map(|around| &around.push).flat_map(|push| &push.urls);
        proposal.fork = forge.as_fork(urls.find_map(|url| forge::repository_at(url)))?;
        forge.propose(&proposal, &edit)
    });
    Ok(match opened.await {
        Ok(url) => Ok(published(url.clone(), url)),
        Err(error) => Err(format!("{branch} is pushed, but its pull request is not as it should be: {error}")),
    })
}

pub async fn update(scope: &Scope<'_>, source: &str, edit: Edit) -> Delivered {
    let url = with_pull(scope, source, move |pull| pull.edit(&edit)).await?;
    Ok(published(url.clone(), format!("updated {url}")))
}

pub async fn reply(scope: &Scope<'_>, source: &str, thread: String, body: String) -> Delivered {
    Ok(match with_pull(scope, source, move |pull| pull.reply(&thread, &body)).await? {
        Some(url) => StepResult::new(Status::Ok, format!("replied: {url}")),
        None => StepResult::new(Status::Skipped, "the thread was resolved or deleted meanwhile"),
    })
}

/// Finds the branch of a pull request, and fetches it.
pub async fn find_branch(scope: &Scope<'_>, source: &str) -> Result<Target, String> {
    let repo = scope.engine.store.objects();
    let (target, is_in_base_repository) = with_pull(scope, source, move |pull| {
        let record = pull.open_record()?;
        let (remote, head) = (pull.head_remote(&record)?, pull.fetch_head(&repo, &record)?);
        let is_in_base_repository = !pull.is_from_fork(&record);
        Ok((Target { url: record.url, remote, branch: record.head_branch, head }, is_in_base_repository))
    })
    .await?;
    if is_in_base_repository
        && at_named_remote(scope, &target.remote, |remote| remote.default_branch()).await?.as_ref()
            == Some(&target.branch)
    {
        return Err(format!("{} is the default branch, which is never pushed to", target.branch));
    }
    Ok(target)
}

/// Merges into the current branch what a person has pushed to the pull request meanwhile. The run then checks the
/// result, and comes back to this step.
pub async fn take_in_pushes(scope: &Scope<'_>, target: &Target) -> Flow<Result<(), String>> {
    let ours = scope.head_for("a push")?;
    let tips = vec![ours.clone(), target.head.clone()];
    // One of the two has the other already.
    if scope.engine.git(move |git| git.independent(tips)).await?.len() < 2 {
        return Ok(Ok(()));
    }
    let _alone = scope.lock_exclusively().await?;
    let message = format!("Merge the latest commits of {}", target.branch);
    match conflicts::merge(scope, &ConflictRules::default(), &ours, &target.head, &message).await? {
        Ok(merged) => scope.advance(merged).await?,
        Err(failure) => {
            return Ok(Err(format!("someone pushed to {} meanwhile, and {}", target.branch, failure.summary)));
        }
    }
    scope.engine.rechecks.note_work();
    Ok(Ok(()))
}

/// Adds `commit` to the branch of a pull request, without force.
pub async fn push_on_top(scope: &Scope<'_>, permit: &Permit<'_>, commit: &Oid, target: Target) -> Flow<Delivered> {
    let Target { url, remote, branch, head } = target;
    let (ours, theirs) = (commit.clone(), head.clone());
    let is_there = scope.engine.git(move |git| git.is_ancestor(&ours, &theirs)).await?;
    if !is_there && let Err(why) = push_to(scope, permit, &remote, commit, &branch).await? {
        let name = branch.clone();
        let now = at_named_remote(scope, &remote, move |remote| remote.tip(&name)).await;
        // A person's push came in the last moment. The next pass takes it in.
        if now.is_ok_and(|now| now.is_some_and(|now| now != head)) {
            return Err(Halt::Stale.into());
        }
        return Ok(Err(format!("{branch} was not pushed: {why}")));
    }
    Ok(Ok(published(url, format!("pushed {} to {branch}", commit.short()))))
}
