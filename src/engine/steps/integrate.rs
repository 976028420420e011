//! `integrate`: lands the branches of a `for_each` one after another, and names any that breaks the whole.
//!
//! All items are picked and the whole is checked once. Only if that fails is the first item that breaks it looked for,
//! by halving. The branch moves only to commits that lie at or below one that passed.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::compound::Body;
use super::for_each;
use crate::engine::branch::conflicts;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{Item, Shortfall, VisitedStep};
use crate::engine::evidence::recheck;
use crate::engine::flow::{Break, Flow, Halt};
use crate::engine::interpreter;
use crate::git::{self, Repo};
use crate::ids::{Oid, Status, StepKind, StepPath};
use crate::journal::{Event, Evidence, Move, Rebase, RebaseMethod, StepResult};
use crate::pipeline::compiled::{Integrate, Step};
use crate::pipeline::{ConflictRules, OnFailure};
use crate::{order, plan};

struct Landing<'a, 'e> {
    scope: &'a Scope<'e>,
    rules: &'a ConflictRules,
    check: Option<&'a Step>,
    /// By key: each item's verdict so far.
    verdicts: HashMap<String, VisitedStep>,
}

pub async fn run(scope: &Scope<'_>, step: &Step, integrate: &Integrate) -> Flow<Body> {
    scope.head_for("`integrate`")?;
    let from =
        scope.frame.get(&integrate.from).ok_or_else(|| format!("there is no earlier step `{}`", integrate.from))?;
    let mut items = in_order(
        scope,
        from.inside.items.iter().filter(|item| item.result.status.passed() && item.branch.is_some()).collect(),
    );
    if integrate.pick.is_some() && from.status() != Status::Skipped {
        items = match picked(items, plan::items::names(&integrate.pick, &scope.context)?) {
            Ok(items) => items,
            Err(why) => return Ok(Body::new(Status::Failed, why)),
        };
    }
    let mut landing =
        Landing { scope, rules: &integrate.merge, check: integrate.check.as_ref(), verdicts: HashMap::new() };
    landing.start_over_if_rewritten(&from.inside.items).await?;
    for item in &items {
        let known =
            landing.scope_of(item).recall(&tip(item).to_string()).filter(|known| known.status() != Status::Skipped);
        landing.verdicts.extend(known.map(|known| (item.key.clone(), known)));
    }
    let unlanded = items.iter().filter(|item| !landing.verdicts.contains_key(&item.key));
    let unlanded: HashSet<_> = unlanded.map(|item| item.branch.as_deref()).collect();
    if !unlanded.is_empty() && recheck::before_delivery(scope.engine, |branch| unlanded.contains(&branch)).await? {
        return Err(Halt::Stale.into());
    }
    landing.take_off(&from.inside.items, &items).await?;
    if !unlanded.is_empty() {
        let _alone = scope.lock_exclusively().await?;
        if let Some(failure) = landing.land(&items).await? {
            return Ok(Body::passed().ended_by("the branch fails the check before any item is added", &failure));
        }
    }
    items.iter().for_each(|item| landing.scope_of(item).note_edit());
    let whole = landing.check_whole().await?;
    let ended = items.iter().filter_map(|item| {
        let visited = landing.verdicts.remove(&item.key)?;
        Some((Arc::new(Item { result: Arc::clone(&visited.result), ..Item::clone(item) }), Arc::new(visited)))
    });
    let mut body = for_each::sum_up(ended.collect(), true, "landed");
    if body.inside.shortfall == Some(Shortfall::Failed) {
        body.result.status = Status::Failed;
    }
    if interpreter::on_failure(scope, step)? == OnFailure::Continue {
        body.inside.shortfall = None;
    }
    if let Some(whole) = whole.filter(|whole| !whole.status().passed()) {
        body = body.ended_by("check", &whole.result);
    }
    Ok(body)
}

/// Takes the branch back to `before`, which is where it was before the `integrate` at `path` landed anything.
pub async fn unland(scope: &Scope<'_>, path: StepPath, before: Oid) -> Flow<()> {
    let moved =
        Move { branch: scope.workspace.branch().unwrap_or_default().to_owned(), from: scope.head(), to: before };
    scope.record(Event::Unlanded { path, moved: moved.clone() });
    Ok(scope.engine.make_move(moved).await?)
}

fn in_order(scope: &Scope<'_>, items: Vec<&Arc<Item>>) -> Vec<Arc<Item>> {
    let places: HashMap<_, _> = items.iter().enumerate().map(|(place, item)| (&item.key, place)).collect();
    let comes_after = |item: &&Arc<Item>| {
        let after = scope.engine.ledger.step(&item.path, |state| Some(state.start.after.clone())).unwrap_or_default();
        let keys = item.needs.iter().cloned().chain(after.iter().filter_map(StepPath::key));
        keys.filter_map(|key| places.get(&key).copied()).collect()
    };
    let mut needs: Vec<Vec<_>> = items.iter().map(comes_after).collect();
    for place in order::cycles(&needs).into_iter().flatten() {
        needs[place].retain(|&other| items[place].needs.contains(&items[other].key));
    }
    order::sorted(&needs).into_iter().map(|place| Arc::clone(items[place])).collect()
}

/// The items with these keys, and those that they need. `items` have passed, and are in dependency order.
fn picked(mut items: Vec<Arc<Item>>, keys: Vec<String>) -> Result<Vec<Arc<Item>>, String> {
    let passed = || items.iter().map(|item| item.key.as_str()).collect::<Vec<_>>().join(", ");
    if keys.is_empty() {
        return Err(format!("no item was picked; those that passed are: {}", passed()));
    }
    if let Some(key) = keys.iter().find(|key| items.iter().all(|item| item.key != **key)) {
        return Err(format!("`{key:.80}` was picked, but the items that passed are: {}", passed()));
    }
    let mut wanted: HashSet<_> = keys.into_iter().collect();
    for item in items.iter().rev() {
        if wanted.contains(&item.key) {
            wanted.extend(item.needs.iter().cloned());
        }
    }
    items.retain(|item| wanted.contains(&item.key));
    Ok(items)
}

fn tip(item: &Item) -> Oid {
    item.result.commit.clone().unwrap_or_default()
}

/// The work that ends at `landed`, as it is on the new base of `rebase`.
fn on_new_base(git: &Repo, landed: Oid, rebase: &Rebase) -> git::Result<Oid> {
    // A person who rebased the branch may have changed its work too.
    let renewed = rebase.commits.iter().find(|(old, _)| *old == landed && rebase.method != RebaseMethod::ByHand);
    match (renewed, rebase.commits.first()) {
        (Some((_, new)), _) => Ok(new.clone()),
        (None, None) => Ok(landed),
        (None, Some((old_base, new_base))) => {
            let moved = git.apply(old_base, &landed, new_base)?;
            let tree = git.with_files_from(&moved.tree, &landed, |path| moved.conflicts.iter().any(|it| it == path))?;
            git.checkpoint(&tree, &[new_base])
        }
    }
}

/// An item picked on top of those before it, or why it could not be.
type Picked<'a> = (&'a Item, Result<Oid, Box<StepResult>>);

impl<'e> Landing<'_, 'e> {
    fn scope_of(&self, item: &Item) -> Scope<'e> {
        self.scope.clone().at(self.scope.path.indexed(&item.key), StepKind::Item)
    }

    /// Drops all landings if an item has been rewritten or has dropped out since it landed, so that the branch is made again with
    /// one version of each. A branch that was pushed or built on gets commits on top instead.
    async fn start_over_if_rewritten(&self, items: &[Arc<Item>]) -> Flow<()> {
        let (scope, engine) = (self.scope, self.scope.engine);
        let landings = scope.workspace.branch().and_then(|branch| engine.ledger.state.read().last_landings(branch));
        let Some((path, before)) = landings.filter(|(path, _)| *path == scope.path) else { return Ok(()) };
        for item in items {
            let Some(landed) = self.landed_tip(item) else { continue };
            let now = tip(item);
            let is_rewritten = match item.result.status {
                status if !status.passed() => !status.is_parked(),
                _ if landed == now => false,
                _ => !engine.is_ancestor(&landed, &now).await.unwrap_or_default(),
            };
            if is_rewritten {
                let _alone = scope.lock_exclusively().await?;
                return unland(scope, path, before).await;
            }
        }
        Ok(())
    }

    /// The head of the item's branch at the time that it landed.
    fn landed_tip(&self, item: &Item) -> Option<Oid> {
        self.scope_of(item).state(|state| state.status.passed().then(|| Oid::new(&state.start.key)))
    }

    /// Takes the items off the branch again that were landed and are no longer `wanted`, the latest first.
    async fn take_off(&self, items: &[Arc<Item>], wanted: &[Arc<Item>]) -> Flow<()> {
        let wanted: HashSet<_> = wanted.iter().map(|item| &item.key).collect();
        let fallen = items.iter().filter(|item| !wanted.contains(&item.key) && !item.result.status.is_parked());
        let is_off = |item: &Scope<'_>| {
            item.state(|state| Some(state.status == Status::Skipped && state.start.key.is_empty())) == Some(true)
        };
        let mut landed: Vec<_> =
            fallen.map(|item| self.scope_of(item)).filter(|item| item.last_move().is_some() && !is_off(item)).collect();
        landed.sort_by_cached_key(Scope::last_move);
        for item in landed.iter().rev() {
            let _alone = self.scope.lock_exclusively().await?;
            let result = StepResult::new(
                Status::Skipped,
                "it no longer passes or is no longer picked, and was taken off the branch again",
            );
            let without = item.without_own_commits().await.map_err(|error| match error {
                Break::Error(why) => Break::Error(format!(
                    "{} no longer passes, but was landed ({why}); mend it, or undo it on the run's branch, and resume",
                    item.path.key().unwrap_or_default()
                )),
                halt => halt,
            });
            item.finish_at("", result, without?).await?;
        }
        Ok(())
    }

    /// Gives every item its verdict. If the branch fails the check by itself, no item is blamed and that is returned.
    async fn land(&mut self, items: &[Arc<Item>]) -> Flow<Option<Arc<StepResult>>> {
        loop {
            let head = self.scope.head_for("`integrate`")?;
            let chain = self.pick_all(items, &head).await?;
            let commits: Vec<_> = chain
                .iter()
                .enumerate()
                .filter_map(|(place, (_, picked))| Some((place, picked.as_ref().ok()?)))
                .collect();
            let mut culprit = None;
            let (mut good, mut unknown) = (0, commits.len());
            // The first try is of everything. Later ones halve what lies between the last pass and the first failure.
            let mut next = unknown.checked_sub(1);
            while let Some(middle) = next {
                match self.try_commit(commits[middle].1).await? {
                    Some(failure) => (culprit, unknown) = (Some((commits[middle].0, failure)), middle),
                    None => good = middle + 1,
                }
                next = (good < unknown).then(|| good.midpoint(unknown - 1));
            }
            if culprit.is_some()
                && good == 0
                && let Some(failure) = self.try_commit(&head).await?
            {
                return Ok(Some(failure));
            }
            let sound = culprit.as_ref().map_or(chain.len(), |(place, _)| *place);
            for (item, picked) in &chain[..sound] {
                if self.scope.cancel.is_cancelled() {
                    return Err(Halt::Stopped.into());
                }
                self.give_verdict(item, picked.clone()).await?;
            }
            let Some((place, failure)) = culprit else {
                if items.iter().all(|item| self.verdicts.contains_key(&item.key)) {
                    return Ok(None);
                }
                continue;
            };
            let summary = format!("it passes alone, but breaks the whole: {}", failure.summary);
            let failure = StepResult { detail: failure.detail.clone(), ..StepResult::new(Status::Failed, summary) };
            self.give_verdict(chain[place].0, Err(Box::new(failure))).await?;
        }
    }

    /// Picks each item that has no verdict on top of the last one that could be picked.
    async fn pick_all<'i>(&self, items: &'i [Arc<Item>], head: &Oid) -> Flow<Vec<Picked<'i>>> {
        let (mut chain, mut onto) = (Vec::new(), head.clone());
        let mut left_out: Vec<_> =
            self.verdicts.iter().filter(|(_, visited)| !visited.status().passed()).map(|(key, _)| key).collect();
        for item in items.iter().filter(|item| !self.verdicts.contains_key(&item.key)) {
            if self.scope.cancel.is_cancelled() {
                return Err(Halt::Stopped.into());
            }
            let picked = match item.needs.iter().find(|need| left_out.contains(need)) {
                Some(need) => {
                    Err(Box::new(StepResult::new(Status::Skipped, format!("it needs {need}, which was left out"))))
                }
                None => {
                    let since = self.unlanded_since(item).await?;
                    conflicts::pick(&self.scope_of(item), self.rules, &since, &tip(item), &onto).await?
                }
            };
            match &picked {
                Ok(commit) => onto = commit.clone(),
                Err(failure) if failure.status == Status::Error => {
                    return Err(Break::Error(format!("{}: {}", item.key, failure.summary)));
                }
                Err(_) => left_out.push(&item.key),
            }
            // A resolution also fails its check if an earlier item breaks the whole. That is found out before an agent
            // is paid for conflicts that this item's absence would change.
            let is_in_doubt = self.rules.resolve.is_some()
                && self.rules.check.is_some()
                && onto != *head
                && picked.as_ref().is_err_and(|failure| failure.status == Status::Failed);
            chain.push((&**item, picked));
            if is_in_doubt {
                break;
            }
        }
        Ok(chain)
    }

    /// Where the work begins that has not landed: at the item's base, or at the version of it that landed before. A
    /// rebase of the item is no new work, because the branch has the new base in its own right.
    async fn unlanded_since(&self, item: &Item) -> Flow<Oid> {
        let Some(landed) = self.landed_tip(item) else { return Ok(item.result.base.clone().unwrap_or_default()) };
        let landed_at = self.scope_of(item).state(|state| Some(state.finished_at)).unwrap_or_default();
        let rebases: Vec<_> = {
            let state = self.scope.engine.ledger.state.read();
            let later = state.rebases.iter().filter(|(at, rebase)| *at > landed_at && rebase.path == item.path);
            later.map(|(_, rebase)| rebase.clone()).collect()
        };
        let moved = move |git: &Repo| rebases.iter().try_fold(landed, |landed, it| on_new_base(git, landed, it));
        Ok(self.scope.engine.git(moved).await?)
    }

    async fn give_verdict(&mut self, item: &Item, picked: Result<Oid, Box<StepResult>>) -> Flow<()> {
        let (scope, head) = (self.scope_of(item), self.scope.head_for("`integrate`")?);
        let earlier = scope.state(|state| state.result.clone().filter(|result| result.status.passed()));
        let to = picked.as_ref().ok().cloned();
        let result = match picked {
            Ok(commit) if commit == head && earlier.is_some() => earlier.as_deref().cloned().unwrap_or_default(),
            Ok(commit) => StepResult {
                changed_files: scope.engine.changed_files(&head, &commit).await?,
                summary: if commit == head {
                    "it adds nothing".to_owned()
                } else {
                    format!("landed as {}", commit.short())
                },
                status: Status::Ok,
                base: Some(head),
                commit: Some(commit),
                ..StepResult::default()
            },
            Err(failure) if scope.last_move().is_some() => {
                StepResult { summary: format!("{}; what had landed before stays", failure.summary), ..*failure }
            }
            Err(failure) => *failure,
        };
        self.verdicts.insert(item.key.clone(), scope.finish_at(tip(item).as_str(), result, to).await?);
        Ok(())
    }

    /// Where a try of `commit` is journalled. The same content is tried once, whichever commit holds it.
    async fn trial(&self, commit: &Oid) -> Flow<Scope<'e>> {
        let named = commit.clone();
        let tree = self.scope.engine.git(move |git| git.tree(&named)).await?;
        Ok(conflicts::aside(self.scope, commit).at(self.scope.path.child("try").indexed(tree.short()), self.scope.kind))
    }

    /// The check's failure on `commit`, in a fresh worktree.
    async fn try_commit(&self, commit: &Oid) -> Flow<Option<Arc<StepResult>>> {
        let Some(check) = self.check else { return Ok(None) };
        let trial = self.trial(commit).await?;
        let visited = interpreter::step(&trial, check).await?;
        trial.engine.release(&trial.workspace.lease).await;
        match visited.status() {
            Status::Error => Err(Break::Error(format!("check: {}", visited.result.summary))),
            status => Ok((!status.passed()).then(|| Arc::clone(&visited.result))),
        }
    }

    /// The evidence for the branch as it now stands. A try that passed on the same content is that evidence.
    async fn check_whole(&self) -> Flow<Option<Arc<VisitedStep>>> {
        let Some(check) = self.check.filter(|_| self.verdicts.values().any(|visited| visited.status().passed())) else {
            return Ok(None);
        };
        let fresh = Rc::new(self.scope.workspace.in_lease(self.scope.side_lease()));
        let scope = Scope { workspace: fresh, ..self.scope.nested() };
        let (head, own) =
            (scope.head_for("`integrate`")?, scope.clone().at(scope.path.child(&check.id), StepKind::Check));
        let tried = self.trial(&head).await?.path.child(&check.id);
        let tried = scope.engine.ledger.step(&tried, |state| Some((state.start.key.clone(), state.result.clone()?)));
        let asked_again = own.state(|state| Some(state.status)) == Some(Status::Cancelled);
        let covered = own.state(|state| state.result.as_ref()?.commit.clone()).as_ref() == Some(&head);
        if let Some((key, result)) = tried.filter(|(_, result)| result.status.passed() && !asked_again && !covered) {
            let branch = scope.workspace.branch().map(str::to_owned);
            let evidence = result.evidence.clone().map(|tried| Evidence {
                branch,
                commit: head.clone(),
                historical: false,
                ..tried
            });
            own.finish(
                &key,
                StepResult { base: Some(head.clone()), commit: Some(head), evidence, ..StepResult::clone(&result) },
            );
        }
        let _shared = self.scope.share().await;
        let visited = interpreter::step(&scope, check).await;
        scope.engine.release(&scope.workspace.lease).await;
        Ok(Some(visited?))
    }
}
