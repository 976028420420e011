//! An item's own branch: where it starts, and what it takes over from an earlier run.

use std::rc::Rc;
use std::sync::Arc;

use super::conflicts::{self, MergeResult};
use super::rebase;
use super::workspace::Workspace;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::Item;
use crate::engine::flow::Flow;
use crate::ids::{Oid, Status, safe_name};
use crate::journal::{Event, Move, Start, StepResult, StepState};
use crate::pipeline::ConflictRules;
use crate::pipeline::compiled::ForEach;
use crate::plan::{Earlier, EarlierState};

/// Moves `scope` onto the item's branch, which is made if this is its first start. It gives the item's failure if the
/// branch cannot be made.
pub async fn enter(
    scope: &mut Scope<'_>,
    each: &ForEach,
    key: &str,
    needed: &[Arc<Item>],
    start: &mut Start,
) -> Flow<Option<StepResult>> {
    let (name, rules) = (name(scope, key), each.merge.clone().unwrap_or_default());
    let outer = scope.head_for("`worktree: true`")?;
    let made = scope.engine.ledger.state.read().branches.get(&name).map(|branch| branch.base.clone());
    let started = scope.state(|state| Some((state.start.base.clone()?, state.start.needs.clone())));
    let gained_needs =
        started.as_ref().is_some_and(|(_, had)| scope.schedule.needs.iter().any(|need| !had.contains(need)));
    let old_base = started.map(|(base, _)| base).or(made.clone());
    let base = match old_base.clone().filter(|_| !gained_needs) {
        Some(base) => base,
        None => match first_base(scope, each, &rules, outer, needed).await? {
            Ok(base) => base,
            Err(failure) => return Ok(Some(*failure)),
        },
    };
    if made.is_none() {
        scope.engine.make_branch(&name, &base).await?;
    }
    // No step around the item squashes this branch's commits, or delivers them if it fails.
    (scope.workspace, scope.commits.squashed, scope.commits.continues_on_failure) =
        (Rc::new(Workspace::on_branch(name.clone())), false, false);
    (start.base, start.branch) = (Some(base.clone()), Some(name));
    if let Some(version) = &each.take_over {
        start.remembered = Some((key.to_owned(), version.evaluate_shared(&scope.context)?.to_string()));
    }
    if let Some(old_base) = old_base.filter(|_| gained_needs) {
        return move_to_new_base(scope, &rules, &old_base, start).await;
    }
    if made.is_some()
        && let Some(failure) = follow(scope, &rules, &base, needed, start).await?
    {
        return Ok(Some(failure));
    }
    let base = start.base.clone().unwrap_or(base);
    let is_fresh = scope.state(|state| state.start.base.clone()).is_none() && scope.head().as_ref() == Some(&base);
    let earlier = scope
        .engine
        .plan
        .earlier
        .get(key)
        .filter(|earlier| each.take_over.is_some() && is_fresh && earlier.state != EarlierState::Merged);
    let Some(earlier) = earlier else { return Ok(None) };
    match take_over(scope, &rules, earlier, &base).await? {
        Ok(tip) => scope.advance(tip).await?,
        Err(failure) if earlier.state == EarlierState::Verified => {
            scope.begin(start.clone());
            return Ok(Some(StepResult {
                summary: format!("taking over {}: {}", earlier.branch, failure.summary),
                ..*failure
            }));
        }
        Err(failure) => {
            let text = format!(
                "{} starts afresh, because {} cannot be taken over: {}",
                scope.path, earlier.branch, failure.summary
            );
            scope.record(Event::Noted { text });
        }
    }
    Ok(None)
}

/// Moves an item whose base is out of date: a prerequisite has changed since, or the branch around it was rebased. It
/// gives the item's failure if its work does not fit there.
async fn follow(
    scope: &Scope<'_>,
    rules: &ConflictRules,
    base: &Oid,
    needed: &[Arc<Item>],
    start: &mut Start,
) -> Flow<Option<StepResult>> {
    let outer = scope.state(|state| state.outer_moved_to.clone());
    let mut tips: Vec<_> = needed.iter().filter_map(|item| item.result.commit.clone()).collect();
    let is_current = if tips.is_empty() {
        outer.as_ref().is_none_or(|outer| outer == base)
    } else {
        tips.retain(|tip| tip != base);
        tips.push(base.clone());
        scope.engine.git(move |git| git.independent(tips)).await? == [base.clone()]
    };
    if is_current || has_failed_by_itself(scope) {
        return Ok(None);
    }
    let moved = match merge_needs(scope, rules, outer.unwrap_or(base.clone()), needed).await? {
        Ok(onto) => rebase::item_branch(scope, rules, base, &onto).await?.map(|_| onto),
        failure => failure,
    };
    Ok(match moved {
        Ok(onto) => {
            start.base = Some(onto);
            None
        }
        Err(failure) => {
            Some(StepResult { summary: format!("it does not fit on its new base: {}", failure.summary), ..*failure })
        }
    })
}

/// Whether one of the item's own steps has failed it. Such work is not worth a conflict until someone takes it up again.
fn has_failed_by_itself(scope: &Scope<'_>) -> bool {
    let state = scope.engine.ledger.state.read();
    let has_failed = |step: &StepState| matches!(step.status, Status::Failed | Status::Error);
    state.steps.get(&scope.path).is_some_and(has_failed)
        && state.steps.iter().any(|(path, step)| has_failed(step) && path.parent().as_ref() == Some(&scope.path))
}

/// Moves an item that has begun onto the base in `start`, because a new plan has given it another prerequisite.
async fn move_to_new_base(
    scope: &Scope<'_>,
    rules: &ConflictRules,
    old_base: &Oid,
    start: &Start,
) -> Flow<Option<StepResult>> {
    let (head, base) = (scope.head_for("`worktree: true`")?, start.base.clone().unwrap_or_default());
    // Its own steps check and review the result.
    let tip = match conflicts::pick(scope, &conflicts::unchecked(rules), old_base, &head, &base).await? {
        Ok(tip) => tip,
        Err(failure) => {
            let summary = format!("it does not fit on its new prerequisites: {}", failure.summary);
            return Ok(Some(StepResult { summary, ..*failure }));
        }
    };
    scope.rescue(&head).await?;
    // The prerequisites' commits arrive as nobody's move, so that no squash of this item's takes them in.
    let moved = Move { branch: start.branch.clone().unwrap_or_default(), from: Some(head), to: base };
    scope.record(Event::Moved { path: None, moved: moved.clone() });
    scope.engine.make_move(moved).await?;
    scope.advance(tip).await?;
    scope.begin(start.clone());
    scope.schedule.last_edit.set(scope.engine.ledger.state.read().records);
    Ok(None)
}

fn name(scope: &Scope<'_>, key: &str) -> String {
    let each = scope.path.parent().unwrap_or_default();
    let own = if each == each.definition() {
        format!("{}-{}", each.as_str().replace('/', "."), safe_name(key))
    } else {
        scope.path.slug()
    };
    format!("runner/{}-{own}", scope.engine.folder.id)
}

/// Where a new item starts: at the commits that `base` names and the work of its prerequisites.
async fn first_base(
    scope: &Scope<'_>,
    each: &ForEach,
    rules: &ConflictRules,
    outer: Oid,
    needed: &[Arc<Item>],
) -> Flow<MergeResult> {
    let mut commits = Vec::new();
    for name in crate::plan::items::names(&each.base, &scope.context)? {
        let revision = name.clone();
        let commit = scope.engine.git(move |git| git.commit(&revision)).await?;
        commits.push(commit.ok_or_else(|| format!("`base` gives `{name:.80}`, which names no commit"))?);
    }
    let Some(mut merged) = commits.first().cloned() else { return merge_needs(scope, rules, outer, needed).await };
    for commit in commits.into_iter().skip(1).chain(needed.iter().filter_map(|item| item.result.commit.clone())) {
        let both = vec![merged.clone(), commit.clone()];
        merged = match &scope.engine.git(move |git| git.independent(both)).await?[..] {
            [has_both] => has_both.clone(),
            _ => match conflicts::merge(scope, rules, &merged, &commit, &format!("Merge {}", commit.short())).await? {
                Ok(merged) => merged,
                failure => return Ok(failure),
            },
        };
    }
    Ok(Ok(merged))
}

/// A commit that has the work of all the item's prerequisites.
async fn merge_needs(scope: &Scope<'_>, rules: &ConflictRules, outer: Oid, needed: &[Arc<Item>]) -> Flow<MergeResult> {
    let all = needed.iter().filter_map(|item| item.result.commit.clone()).collect();
    let mut left = scope.engine.git(move |git| git.independent(all)).await?;
    // In the order of the needs, whatever order git gave them in.
    let mut tips = needed.iter().filter_map(|item| {
        let place = left.iter().position(|tip| item.result.commit.as_ref() == Some(tip))?;
        Some((left.swap_remove(place), &item.key))
    });
    let Some((mut merged, _)) = tips.next() else { return Ok(Ok(outer)) };
    for (tip, key) in tips {
        merged = match conflicts::merge(scope, rules, &merged, &tip, &format!("Merge {key} for {}", scope.path)).await?
        {
            Ok(commit) => commit,
            Err(failure) => {
                let summary = format!("its prerequisite {key} does not merge with the others: {}", failure.summary);
                return Ok(Err(Box::new(StepResult { summary, status: Status::Failed, ..*failure })));
            }
        };
    }
    Ok(Ok(merged))
}

/// The earlier item's commits on the new base, and after them any edits that it was interrupted with.
async fn take_over(scope: &Scope<'_>, rules: &ConflictRules, earlier: &Earlier, base: &Oid) -> Flow<MergeResult> {
    let salvaged = match &earlier.killed {
        Some((lease, step)) => scope.engine.salvage(lease, step).await?,
        None => None,
    };
    let mut tip = earlier.commit.clone();
    if let Some(edits) = salvaged.or(earlier.edits.clone()) {
        let message = format!("Keep the unfinished edits of {}", earlier.run);
        tip = scope.engine.git(move |git| git.commit_as_user(&edits, &[&tip], &message)).await?;
    }
    let rules = if earlier.state == EarlierState::Verified { rules.clone() } else { conflicts::unchecked(rules) };
    conflicts::pick(scope, &rules, &earlier.base, &tip, base).await
}
