//! One push. A `pre-push` hook judges it first, contained, in a worktree that holds what is pushed.

use super::conflicts;
use crate::engine::attempt::{self, Attempt};
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Flow, Halt};
use crate::engine::limits::admission::Permit;
use crate::git::hooks::PUSH_HOOK;
use crate::git::remote::Remote;
use crate::git::{self, Hooks};
use crate::ids::Oid;
use crate::job::{Action, Edits, Ending, Push};

/// Works with the remote that pushes go to, off the runtime's thread.
pub async fn at_remote<T: Send + 'static>(
    scope: &Scope<'_>,
    work: impl FnOnce(&Remote<'_>) -> git::Result<T> + Send + 'static,
) -> Result<T, String> {
    at_named_remote(scope, scope.engine.plan.push_remote().unwrap_or_default(), work).await
}

pub async fn at_named_remote<T: Send + 'static>(
    scope: &Scope<'_>,
    name: &str,
    work: impl FnOnce(&Remote<'_>) -> git::Result<T> + Send + 'static,
) -> Result<T, String> {
    let (checkout, name) = (scope.engine.plan.project.clone(), name.to_owned());
    let done = scope.engine.git(move |repo| work(&Remote { repo, checkout: &checkout, name: &name }));
    done.await.map_err(|error| error.to_string())
}

/// Has the remote hold `commit` as `branch`, or says why it does not. Only finding it there counts as success.
pub async fn push(scope: &Scope<'_>, permit: &Permit<'_>, commit: &Oid, branch: &str) -> Flow<Result<(), String>> {
    push_to(scope, permit, scope.engine.plan.push_remote().unwrap_or_default(), commit, branch).await
}

/// Like [`push`], to any remote or address.
pub async fn push_to(
    scope: &Scope<'_>,
    permit: &Permit<'_>,
    remote: &str,
    commit: &Oid,
    branch: &str,
) -> Flow<Result<(), String>> {
    let tip = async || {
        let branch = branch.to_owned();
        at_named_remote(scope, remote, move |remote| remote.tip(&branch)).await
    };
    let before = match tip().await {
        Ok(before) if before.as_ref() != Some(commit) => before,
        found => return Ok(found.map(drop)),
    };
    if let Err(why) = run_hook(scope, permit, remote, commit, branch, before).await? {
        return Ok(Err(why));
    }
    let (wanted, name) = (commit.clone(), branch.to_owned());
    if let Err(why) = at_named_remote(scope, remote, move |remote| remote.push(&wanted, &name)).await {
        return Ok(Err(why));
    }
    let missing = || format!("the remote accepted the push, but does not hold {} as {branch}", commit.short());
    Ok(tip().await.and_then(|now| (now.as_ref() == Some(commit)).then_some(()).ok_or_else(missing)))
}

/// Asks the user's `pre-push` hook, if there is one.
async fn run_hook(
    scope: &Scope<'_>,
    permit: &Permit<'_>,
    remote: &str,
    commit: &Oid,
    branch: &str,
    before: Option<Oid>,
) -> Flow<Result<(), String>> {
    let (pushed, branch) = (commit.clone(), branch.to_owned());
    let described = at_named_remote(scope, remote, move |remote| {
        let url = remote.push_urls().unwrap_or_default().into_iter().next().unwrap_or(remote.name.to_owned());
        let push = Push { remote: remote.name.to_owned(), url, branch, commit: pushed, before };
        Ok(Hooks::of(remote.checkout)?.has(PUSH_HOOK).then_some(push))
    });
    let push = match described.await {
        Ok(Some(push)) => push,
        nothing_to_ask => return Ok(nothing_to_ask.map(drop)),
    };
    let aside = conflicts::aside(scope, commit);
    let job = Attempt::new(aside.site(Edits::Undo, None), Action::PushHook(push), attempt::DEFAULT_TIMEOUT);
    let outcome = attempt::make(&aside, permit, job).await?;
    scope.engine.release(&aside.workspace.lease).await;
    match outcome.ending {
        Ending::Exited(0) => Ok(Ok(())),
        Ending::Cancelled if scope.cancel.is_cancelled() => Err(Halt::Stopped.into()),
        ending => Ok(Err(format!("the `pre-push` hook {}: {}", attempt::describe(&ending), outcome.tail.trim()))),
    }
}
