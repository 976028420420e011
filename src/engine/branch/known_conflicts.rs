//! Conflicts that a worker has settled before. The same versions of the same files get the same resolution, whatever
//! else has changed around them, so no conflict is paid for twice.

use std::sync::Arc;

use crate::digest;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::flow::Flow;
use crate::git;
use crate::ids::{Oid, Status, StepKind};
use crate::journal::{Event, Resolution, StepResult};

/// The id of the step that settles a conflict.
pub const RESOLVE: &str = "resolve";
/// The cache key of that step when no worker was needed for it.
const REUSED: &str = "reused";

/// Names a conflict by its files, each as every one of `commits` has it.
pub async fn identify(scope: &Scope<'_>, files: &[String], commits: Vec<Oid>) -> Flow<String> {
    let files = files.to_vec();
    let versions = scope.engine.git(move |git| {
        let pairs = files.iter().flat_map(|path| commits.iter().map(move |commit| (path, commit)));
        let hashes = pairs.map(|(path, commit)| Ok((path, git.file(commit, path)?.map(digest::of_bytes))));
        Ok(digest::of_value(&hashes.collect::<git::Result<Vec<_>>>()?))
    });
    Ok(versions.await?)
}

/// Takes the place of the resolver, if the conflict in `files` was settled before and that resolution still fits.
/// `merge` works on the commit with git's markers.
pub async fn reuse(merge: &Scope<'_>, conflict: &str, files: &[String]) -> Flow<Option<Arc<VisitedStep>>> {
    let scope = merge.clone().at(merge.path.child(RESOLVE), StepKind::Worker);
    let visited = match scope.recall(REUSED) {
        Some(known) => Some(known),
        None if scope.state(|state| state.result.clone()).is_some() => None,
        None => resolve_as_before(&scope, conflict, files).await?.map(|result| scope.finish(REUSED, result)),
    };
    Ok(visited.map(Arc::new).inspect(|visited| merge.frame.insert(RESOLVE, Arc::clone(visited))))
}

async fn resolve_as_before(scope: &Scope<'_>, conflict: &str, files: &[String]) -> Flow<Option<StepResult>> {
    let Some(known) = scope.engine.ledger.state.read().resolutions.get(conflict).cloned() else { return Ok(None) };
    // git may have pruned those commits, as no branch holds them.
    let Ok(edited) = scope.engine.changed_files(&known.unsettled, &known.settled).await else { return Ok(None) };
    let start = scope.head_for("a merge")?;
    let changed_since = scope.engine.changed_files(&known.unsettled, &start).await?;
    if edited.iter().any(|path| !files.contains(path) && changed_since.contains(path)) {
        return Ok(None);
    }
    let (base, taken) = (start.clone(), edited.clone());
    let commit = scope.engine.git(move |git| {
        let tree = git.with_files_from(&base, &known.settled, |path| taken.iter().any(|file| file == path))?;
        git.checkpoint(&tree, &[&base])
    });
    let result = StepResult::new(Status::Ok, format!("settled as in {}", known.path));
    Ok(Some(StepResult { base: Some(start), commit: Some(commit.await?), changed_files: edited, ..result }))
}

/// Whether a reviewer has passed the resolution that `merge` has reused.
pub fn was_reviewed(merge: &Scope<'_>, conflict: &str) -> bool {
    let state = merge.engine.ledger.state.read();
    let is_reused = state.steps.get(&merge.path.child(RESOLVE)).is_some_and(|step| step.start.key == REUSED);
    let passed = |known: &Resolution| state.steps.get(&known.path.child("verify")).is_some_and(|it| it.status.passed());
    is_reused && state.resolutions.get(conflict).is_some_and(|known| known.path != merge.path && passed(known))
}

/// Remembers how the resolver in `merge` has settled a conflict. The first resolution stays, unless only this one has
/// `passed` its checks.
pub fn remember(merge: &Scope<'_>, conflict: &str, passed: bool) {
    let Some(resolver) = merge.frame.get(RESOLVE) else { return };
    let (Some(unsettled), Some(settled)) = (resolver.result.base.clone(), resolver.result.commit.clone()) else {
        return;
    };
    if merge.engine.ledger.state.read().resolutions.get(conflict).is_none_or(|known| passed && !known.passed) {
        let (path, conflict) = (merge.path.clone(), conflict.to_owned());
        merge.record(Event::Resolved(Resolution { path, conflict, unsettled, settled, passed }));
    }
}
