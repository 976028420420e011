//! Cherry-picks and merges whose conflicts are settled: generated files made again, the rest left to a worker.
//!
//! No branch moves here. The steps that settle a conflict are journalled under the tree that they start from, so the
//! same conflict is never paid for twice.

use std::rc::Rc;

use super::commits::CommitResult;
use super::hooks::Refusal;
use super::known_conflicts;
use super::known_conflicts::RESOLVE;
use super::workspace::Workspace;
use crate::engine::context::scope::Scope;
use crate::engine::evidence::resolution::{self, Resolution};
use crate::engine::flow::{Flow, Halt};
use crate::engine::interpreter;
use crate::git::{self, Merged, Repo};
use crate::ids::{Oid, Status};
use crate::journal::StepResult;
use crate::pipeline::{ConflictRules, Regenerate, Resolve, Step, Template};
use crate::template::value;

/// A commit, or why there is none.
pub type MergeResult = Result<Oid, Box<StepResult>>;

/// What follows a resolver's own prompt.
const CONFLICTS: &str = "\n\nThese files conflict. Settle each so that the intent of both sides survives, and leave no \
                         marker. One without markers is binary, or one side deleted or moved it:\n\
                         {% for file in conflicts %}- {{ file }}\n{% endfor %}";

/// The commits from `base` to `tip`, each made again on top of `onto`. Those that `onto` already has are left out.
pub async fn pick(scope: &Scope<'_>, rules: &ConflictRules, base: &Oid, tip: &Oid, onto: &Oid) -> Flow<MergeResult> {
    pick_each(scope, rules, [base, tip, onto], &mut Vec::new()).await
}

/// Like [`pick`], and adds to `picked` each commit with the one that took its place.
pub async fn pick_each(
    scope: &Scope<'_>,
    rules: &ConflictRules,
    [base, tip, onto]: [&Oid; 3],
    picked: &mut Vec<(Oid, Oid)>,
) -> Flow<MergeResult> {
    if base == onto && scope.engine.is_ancestor(base, tip).await? {
        return Ok(Ok(tip.clone()));
    }
    let (mut before, mut onto, (from, to)) = (base.clone(), onto.clone(), (base.clone(), tip.clone()));
    for (commit, message) in scope.engine.git(move |git| commits_to_pick(git, &from, &to)).await? {
        if scope.cancel.is_cancelled() {
            return Err(Halt::Stopped.into());
        }
        let sides = (before.clone(), commit.clone(), onto.clone());
        let applied = scope.engine.git(move |git| Ok((git.apply(&sides.0, &sides.1, &sides.2)?, git.tree(&sides.2)?)));
        let (merged, unchanged) = applied.await?;
        if merged.tree != unchanged || !merged.conflicts.is_empty() {
            let content = match resolve_conflicts(
                scope,
                rules,
                merged,
                &onto,
                Incoming::Commit { parent: &before, commit: &commit, is_last: commit == *tip },
            )
            .await?
            {
                Ok(content) => content,
                failure => return Ok(failure),
            };
            if !scope.engine.changed_files(&onto, &content).await?.is_empty() {
                match aside(scope, &onto).commit_for_delivery(&content, &onto, &message).await? {
                    CommitResult::Commit(commit) => onto = commit,
                    CommitResult::Refused(refusal) => return Ok(Err(failure_of(refusal))),
                }
            }
        }
        picked.push((commit.clone(), onto.clone()));
        before = commit;
    }
    Ok(Ok(onto))
}

/// The commits from `base` to `tip`. If `tip` was not built on `base` commit by commit, as after a merge of a newer
/// base, the difference between the two counts as one commit.
fn commits_to_pick(git: &Repo, base: &Oid, tip: &Oid) -> git::Result<Vec<(Oid, String)>> {
    let commits = git.commits(base, tip)?;
    let start = match commits.first() {
        Some((first, _)) => git.commit(&format!("{first}^"))?,
        None => Some(tip.clone()),
    };
    if start.as_ref() == Some(base) {
        return Ok(commits);
    }
    let message = commits.into_iter().map(|(_, message)| message).rfind(|message| !message.starts_with("Merge "));
    Ok(vec![(tip.clone(), message.map_or_else(|| git.message(tip), Ok)?)])
}

/// The rules without the check and the review of a resolution, for work that its own steps will check.
pub fn unchecked(rules: &ConflictRules) -> ConflictRules {
    let resolve = rules.resolve.clone().map(|resolve| Resolve { review: None, ..resolve });
    ConflictRules { check: None, resolve, ..rules.clone() }
}

/// A merge commit of two branches.
pub async fn merge(
    scope: &Scope<'_>,
    rules: &ConflictRules,
    ours: &Oid,
    theirs: &Oid,
    message: &str,
) -> Flow<MergeResult> {
    let sides = (ours.clone(), theirs.clone());
    let merged = scope.engine.git(move |git| git.merge(&sides.0, &sides.1)).await?;
    match resolve_conflicts(scope, rules, merged, ours, Incoming::Branch(theirs)).await? {
        Ok(content) => {
            let commit = scope.commit_signed(content, vec![ours.clone(), theirs.clone()], message.to_owned()).await?;
            Ok(commit.map_err(failure_of))
        }
        failure => Ok(failure),
    }
}

fn failure_of(refusal: Refusal) -> Box<StepResult> {
    let mut failure = Box::<StepResult>::default();
    refusal.fail(&mut failure);
    failure
}

/// `scope`, working on `commit` in a lease that no branch uses.
pub fn aside<'e>(scope: &Scope<'e>, commit: &Oid) -> Scope<'e> {
    let lease = scope.side_lease();
    scope.engine.repository.side_leases.borrow_mut().insert(lease.clone());
    Scope { workspace: Rc::new(Workspace::scratch(commit.clone(), lease)), ..scope.nested() }
}

/// What is merged into a commit.
#[derive(Clone, Copy)]
enum Incoming<'a> {
    /// One commit of several. Only after the last of them must the check pass.
    Commit {
        parent: &'a Oid,
        commit: &'a Oid,
        is_last: bool,
    },
    Branch(&'a Oid),
}

/// The content of a merge with nothing left to settle.
async fn resolve_conflicts(
    scope: &Scope<'_>,
    rules: &ConflictRules,
    merged: Merged,
    ours: &Oid,
    incoming: Incoming<'_>,
) -> Flow<MergeResult> {
    let change = match incoming {
        Incoming::Commit { parent, commit, .. } => Some((parent, commit)),
        Incoming::Branch(_) => None,
    };
    let mut generators = rules.regenerate.resolve(&scope.context)?;
    // Even where git merged a generated file without complaint, the result is not what its generator would make.
    let mut contested = merged.conflicts.clone();
    if let Some((before, after)) = change.filter(|_| !generators.is_empty()) {
        let theirs = scope.engine.changed_files(before, after).await?;
        contested
            .extend(scope.engine.changed_files(before, ours).await?.into_iter().filter(|path| theirs.contains(path)));
    }
    generators.retain(|generator| contested.iter().any(|path| generator.paths.matches(path)));
    let is_generated =
        |generators: &[Regenerate], path: &str| generators.iter().any(|generator| generator.paths.matches(path));
    let conflicts: Vec<_> = merged.conflicts.iter().filter(|path| !is_generated(&generators, path)).cloned().collect();
    if conflicts.is_empty() && generators.is_empty() {
        return Ok(Ok(merged.tree));
    }
    let failure = |why: String| {
        Ok(Err(Box::new(StepResult::new(Status::Failed, format!("it conflicts in {}{why}", conflicts.join(", "))))))
    };
    let resolver = match rules.resolve.as_ref().filter(|_| !conflicts.is_empty()) {
        Some(resolve) => {
            let prompt = Template(format!("{}{CONFLICTS}", resolve.prompt.as_deref().unwrap_or_default()));
            Some(Step {
                id: RESOLVE.to_owned(),
                worker: Some(resolve.worker.clone()),
                prompt: Some(prompt),
                ..Step::default()
            })
        }
        None if !conflicts.is_empty() => return failure(String::new()),
        None => None,
    };
    let regenerate = generators.iter().enumerate().map(|(index, generator)| {
        let id = if index == 0 { "regenerate".to_owned() } else { format!("regenerate_{}", index + 1) };
        Step { id, run: Some(generator.run.clone()), ..Step::default() }
    });
    let steps: Vec<_> = resolver.into_iter().chain(regenerate).map(|step| step.compile()).collect();
    let merged_conflicts =
        if merged.conflicts.is_empty() { vec!["generated files".to_owned()] } else { merged.conflicts.clone() };
    let (parent, sides) = (ours.clone(), change.map(|(_, after)| after.clone()));
    let prepared = scope.engine.git(move |git| {
        let tree = git.with_files_from(&merged.tree, &parent, |path| {
            is_generated(&generators, path) && contested.iter().any(|file| file == path)
        })?;
        // Markers name commits, which differ from one walk to the next. The sides' trees do not.
        let sides = (git.tree(&parent)?, sides.map(|after| git.tree(&after)).transpose()?);
        Ok((git.checkpoint(&tree, &[&parent])?, crate::digest::of_value(&sides)))
    });
    let (start, identity) = prepared.await?;
    let path = scope.path.child("merge").indexed(&identity[..8]);
    let (theirs_from, theirs) = match incoming {
        Incoming::Commit { parent, commit, .. } => (parent.clone(), commit.clone()),
        Incoming::Branch(theirs) => (ours.clone(), theirs.clone()),
    };
    let (tip, files) = (ours.clone(), conflicts.clone());
    let messages = scope.engine.git(move |git| {
        Ok([git.messages_about(&theirs, &tip, &files)?, git.messages_about(&theirs_from, &theirs, &files)?].concat())
    });
    let messages: Vec<_> = messages.await?.iter().map(|message| super::trailers::without_trailers(message)).collect();
    let mut scope = aside(scope, &start)
        .at(path, scope.kind)
        .with_variable("conflicts", value(&conflicts))
        .with_variable("conflicting_commits", value(&messages));
    (scope.commits.squashed, scope.commits.hooks_judge_from) = (true, None);
    let versions = match incoming {
        Incoming::Commit { parent, commit, .. } => vec![ours.clone(), commit.clone(), parent.clone()],
        Incoming::Branch(theirs) => vec![ours.clone(), theirs.clone()],
    };
    let conflict = known_conflicts::identify(&scope, &conflicts, versions).await?;
    for step in &steps {
        let reused =
            if step.id == RESOLVE { known_conflicts::reuse(&scope, &conflict, &conflicts).await? } else { None };
        let visited = match reused {
            Some(reused) => reused,
            None => interpreter::step(&scope, step).await?,
        };
        if !visited.status().passed() {
            let files = merged_conflicts.join(", ");
            let summary = format!("its conflicts in {files} were not settled: {}: {}", step.id, visited.result.summary);
            return Ok(Err(Box::new(StepResult {
                detail: visited.result.detail.clone(),
                ..StepResult::new(visited.status(), summary)
            })));
        }
        scope.workspace.follow(&visited.result);
    }
    scope.engine.release(&scope.workspace.lease).await;
    let (content, files) = (scope.head().unwrap_or(start.clone()), conflicts.clone());
    let edited = scope.engine.changed_files(&start, &content).await?;
    let settled = content.clone();
    let marked = scope.engine.git(move |git| {
        let texts = files.iter().map(|path| git.file(&settled, path)).collect::<Result<Vec<_>, _>>()?;
        let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
        Ok(texts.iter().flatten().any(|text| text.split(|&byte| byte == b'\n').any(is_marker)))
    });
    match conflicts.iter().find(|path| merged.unusable.contains(path) && !edited.contains(path)) {
        _ if marked.await? => failure(", and the resolver left markers".to_owned()),
        Some(path) => failure(format!(", and the resolver left {path} as one side had it")),
        None if conflicts.is_empty() => Ok(Ok(content)),
        None => {
            let (base, theirs, is_last) = match incoming {
                Incoming::Commit { parent, commit, is_last } => (parent.clone(), commit.clone(), is_last),
                Incoming::Branch(theirs) => {
                    let sides = (ours.clone(), theirs.clone());
                    (scope.engine.git(move |git| git.merge_base(&sides.0, &sides.1)).await?, theirs.clone(), true)
                }
            };
            let summary = scope.frame.get("resolve").map(|visited| visited.result.summary.clone()).unwrap_or_default();
            let (sides, settled) = ([ours.clone(), theirs], content.clone());
            let resolution =
                Resolution { base, sides, unsettled: start, settled, conflicts: conflicts.clone(), summary };
            known_conflicts::remember(&scope, &conflict, false);
            let mut rules = rules.clone();
            if known_conflicts::was_reviewed(&scope, &conflict) {
                rules.resolve = unchecked(&rules).resolve;
            }
            let Some(refusal) = resolution::refusal(&scope, &rules, resolution, is_last).await? else {
                known_conflicts::remember(&scope, &conflict, true);
                return Ok(Ok(content));
            };
            let summary = format!("its conflicts in {} were not settled: {}", conflicts.join(", "), refusal.summary);
            Ok(Err(Box::new(StepResult { detail: refusal.detail, ..StepResult::new(refusal.status, summary) })))
        }
    }
}
