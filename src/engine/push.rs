//! One push. A `pre-push` hook runs in a worktree that holds what is pushed, never among the user's files.

use super::admission::Permit;
use super::attempt::{self, Attempt};
use super::flow::{Flow, Halt};
use super::scope::Scope;
use super::settle;
use crate::git::{self, remote::Remote};
use crate::ids::Oid;
use crate::job::{Action, Edits, Ending};

/// Works with the plan's remote, off the runtime's thread.
pub async fn at_remote<T: Send + 'static>(
    scope: &Scope<'_>,
    work: impl FnOnce(&Remote<'_>) -> git::Result<T> + Send + 'static,
) -> Result<T, String> {
    let plan = &scope.engine.plan;
    let (checkout, name) = (plan.project.clone(), plan.remote.as_ref().map(|it| it.name.clone()).unwrap_or_default());
    let done = scope.engine.git(move |repo| work(&Remote { repo, checkout: &checkout, name: &name }));
    done.await.map_err(|error| error.to_string())
}

/// Has the remote hold `commit` as `branch`, or says why it does not. Only finding it there counts as success.
pub async fn push(scope: &Scope<'_>, permit: &Permit<'_>, commit: &Oid, branch: &str) -> Flow<Result<(), String>> {
    let is_there = async || {
        let (commit, branch) = (commit.clone(), branch.to_owned());
        at_remote(scope, move |remote| Ok(remote.tip(&branch)? == Some(commit))).await
    };
    match is_there().await {
        Ok(false) => {}
        found => return Ok(found.map(drop)),
    }
    if let Err(why) = send(scope, permit, commit, branch).await? {
        return Ok(Err(why));
    }
    let missing = || format!("the remote accepted the push, but does not hold {} as {branch}", commit.short());
    Ok(is_there().await.and_then(|found| found.then_some(()).ok_or_else(missing)))
}

async fn send(scope: &Scope<'_>, permit: &Permit<'_>, commit: &Oid, branch: &str) -> Flow<Result<(), String>> {
    let (wanted, name) = (commit.clone(), branch.to_owned());
    let left_to_do = at_remote(scope, move |remote| {
        let hooks = git::hooks_of(remote.checkout)?;
        if hooks.join("pre-push").is_file() {
            remote.push_elsewhere(&wanted, &name, &hooks).map(Some)
        } else {
            remote.push(&wanted, &name).map(|()| None)
        }
    });
    let arguments = match left_to_do.await {
        Ok(Some(arguments)) => arguments,
        done => return Ok(done.map(drop)),
    };
    let aside = settle::aside(scope, commit);
    let job = Attempt::new(aside.site(Edits::Undo, None), Action::Push { arguments }, attempt::DEFAULT_TIMEOUT);
    let outcome = attempt::make(&aside, permit, job).await?;
    scope.engine.release(&aside.workspace.lane).await;
    match outcome.ending {
        Ending::Exited(0) => Ok(Ok(())),
        Ending::Cancelled if scope.cancel.is_cancelled() => Err(Halt::Stopped.into()),
        ending => Ok(Err(format!("`git push` {}: {}", attempt::describe(&ending), outcome.tail.trim()))),
    }
}
