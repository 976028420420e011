//! Moves a branch's work onto a new base: the run's own after `runner rebase`, and an item's whenever what it builds on
//! has moved.
//!
//! The journal then reads as if the work had been done there, so finished steps stay finished. Only the checks run
//! again, and an agent is paid only for a conflict or for a check that now fails.

use super::commits::CommitResult;
use super::conflicts::{self, MergeResult};
use crate::engine::Engine;
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Break, Flow};
use crate::engine::steps::integrate;
use crate::git::Target;
use crate::ids::{Oid, Status, StepKind, StepPath};
use crate::journal::{Branch, Event, Move, Rebase, RebaseMethod, Start, StepResult};
use crate::pipeline::compiled::Action;
use crate::pipeline::{ConflictRules, Resolve, Template};
use crate::policy::Access;

/// What the implementer is asked in a pipeline that names no worker for conflicts.
const SETTLE: &str = "This change is being moved onto newer commits, and the two changed the same lines. Learn from \
                      `git log` and the tests what each side meant, and keep the behaviour and the tests of both. Do not \
                      commit. Answer `failed` if they cannot both be kept, and say why.";

/// Holds the steps that settle the conflicts of the run's own branch.
pub fn path() -> StepPath {
    StepPath::new("@rebase")
}

impl Engine {
    /// The commit that the run's work starts from.
    pub(in crate::engine) fn base(&self) -> Option<Oid> {
        self.ledger.state.read().header.base.clone()
    }
}

/// Moves the run's own branch, if a person has asked for that. Items follow when the walk reaches them.
pub async fn run_branch(root: &Scope<'_>) -> Flow<()> {
    let engine = root.engine;
    let onto = engine.ledger.state.read().rebase_onto.clone();
    let (Some(onto), Some(base), Some(branch)) = (onto, engine.base(), root.workspace.branch()) else { return Ok(()) };
    if onto == base {
        return Ok(());
    }
    if would_undo_pushed_commits(engine, &base, &onto).await? {
        let (base, onto) = (base.short(), onto.short());
        return Err(Break::Error(format!(
            "{branch} was not moved onto {onto}: it was pushed with commits up to {base} that {onto} lacks, and merging \
             it later would undo them. Rebase onto a commit that has both, or `runner resume` to keep it where it is"
        )));
    }
    let scope = root.clone().at(path(), StepKind::Steps);
    scope.begin(Start { branch: Some(branch.to_owned()), ..Start::default() });
    let _alone = scope.lock_exclusively().await.inspect_err(|_| engine.pass.note_parked(path()))?;
    // Landed items are landed again once they have moved, so that each conflict is settled once.
    let landings = engine.ledger.state.read().last_landings(branch);
    let head = landings.as_ref().map_or_else(|| scope.head_for("a rebase"), |(_, before)| Ok(before.clone()))?;
    let rules = engine.plan.root().steps().phases.iter().find_map(|phase| {
        let Action::Integrate(integrate) = &phase.action else { return None };
        Some(integrate.merge.clone())
    });
    let rules = rules.unwrap_or_default();
    match prepare(&scope, StepPath::default(), &rules, [&base, &head, &onto]).await? {
        Ok(rebase) => {
            if let Some((step, before)) = landings {
                integrate::unland(&scope, step, before).await?;
            }
            apply(engine, rebase).await?;
            scope.finish("", StepResult::new(Status::Ok, format!("moved onto {}", onto.short())));
            Ok(())
        }
        Err(failure) => {
            let why = format!(
                "{branch} was not moved onto {}: {}. Rebase it by hand and give `runner rebase` again, or `runner resume` \
                 to keep it where it is",
                onto.short(),
                failure.summary
            );
            scope.finish("", *failure);
            Err(Break::Error(why))
        }
    }
}

/// A pushed branch keeps the old base in its history, and gets the new base's files. So the new base must have all the
/// work of the old one.
async fn would_undo_pushed_commits(engine: &Engine, base: &Oid, onto: &Oid) -> Flow<bool> {
    let is_any_pushed = engine.ledger.state.read().branches.values().any(Branch::is_pushed);
    if !is_any_pushed || engine.is_ancestor(base, onto).await? {
        return Ok(false);
    }
    let (base, onto) = (base.clone(), onto.clone());
    let is_held = engine.git(move |git| {
        let fork = git.merge_base(&base, &onto)?;
        Target::new(git, &onto)?.holds(&fork, &fork, &base)
    });
    Ok(!is_held.await?)
}

/// Moves an item's branch from `base` onto `onto`, and gives its new head.
pub async fn item_branch(scope: &Scope<'_>, rules: &ConflictRules, base: &Oid, onto: &Oid) -> Flow<MergeResult> {
    let head = scope.head_for("`worktree: true`")?;
    Ok(match prepare(scope, scope.path.clone(), rules, [base, &head, onto]).await? {
        Ok(rebase) => {
            let to = rebase.moved.to.clone();
            apply(scope.engine, rebase).await?;
            Ok(to)
        }
        Err(failure) => Err(failure),
    })
}

/// Makes the new commits. No branch moves yet.
async fn prepare(
    scope: &Scope<'_>,
    path: StepPath,
    rules: &ConflictRules,
    [base, head, onto]: [&Oid; 3],
) -> Flow<Result<Rebase, Box<StepResult>>> {
    let branch = scope.workspace.branch().unwrap_or_default().to_owned();
    let (is_pushed, has_passed) = {
        let state = scope.engine.ledger.state.read();
        let has_passed = state.steps.get(&path).is_some_and(|item| item.status.passed());
        (state.branches.get(&branch).is_some_and(|it| it.is_pushed()), has_passed)
    };
    // Moving forward to a commit that has the whole branch rewrites nothing.
    let is_pushed = is_pushed && !scope.engine.is_ancestor(head, onto).await?;
    let mut rules =
        ConflictRules { resolve: rules.resolve.clone().or_else(|| own_resolver(scope, &path)), ..rules.clone() };
    if !has_passed && !is_pushed {
        rules = conflicts::unchecked(&rules);
    }
    let replay = async |squashed| {
        let mut commits = vec![(base.clone(), onto.clone())];
        let tip = conflicts::pick_each(
            &scope.clone().with(|it| it.commits.squashed = squashed),
            &rules,
            [base, head, onto],
            &mut commits,
        )
        .await?;
        Flow::Ok(tip.map(|tip| (tip, commits)))
    };
    let replayed = match replay(is_pushed).await? {
        // The commits of unfinished work have met no hook yet, and will when they are squashed.
        Err(failure) if failure.refused && !has_passed && scope.has_unfinished_commits() => replay(true).await?,
        replayed => replayed,
    };
    let (mut to, mut commits) = match replayed {
        Ok(replayed) => replayed,
        Err(failure) => return Ok(Err(failure)),
    };
    if is_pushed {
        let parents = (head.clone(), onto.clone());
        let merge = scope.engine.git(move |git| git.checkpoint(&to, &[&parents.0, &parents.1])).await?;
        let message = format!("Merge commit '{}' into {branch}", onto.short());
        to = match conflicts::aside(scope, head)
            .with(|it| it.commits.squashed = false)
            .commit_for_delivery(&merge, head, &message)
            .await?
        {
            CommitResult::Commit(commit) => commit,
            CommitResult::Refused(refusal) => {
                let mut failure = Box::<StepResult>::default();
                refusal.fail(&mut failure);
                return Ok(Err(failure));
            }
        };
        commits = vec![(base.clone(), onto.clone()), (head.clone(), to.clone())];
    }
    let method = if is_pushed { RebaseMethod::Merged } else { RebaseMethod::Replayed };
    Ok(Ok(Rebase { path, moved: Move { branch, from: Some(head.clone()), to }, base: onto.clone(), method, commits }))
}

async fn apply(engine: &Engine, rebase: Rebase) -> Flow<()> {
    let moved = rebase.moved.clone();
    engine.ledger.record(Event::Rebased(rebase));
    engine.pass.set_newest_result(engine.ledger.state.read().records);
    Ok(engine.make_move(moved).await?)
}

/// The worker that made the change at `path`, as the one that settles its conflicts.
fn own_resolver(scope: &Scope<'_>, path: &StepPath) -> Option<Resolve> {
    let state = scope.engine.ledger.state.read();
    let writes = |name: &str| scope.resources.workers.get(name).is_some_and(|worker| worker.access == Access::Write);
    let implementer = state.change(path)?.implementer;
    let calls = state.calls.iter().filter(|call| call.step.is_within(path) && writes(&call.worker));
    let worker = Template(calls.min_by_key(|call| call.step != implementer)?.worker.clone());
    Some(Resolve { worker, prompt: Some(Template(SETTLE.to_owned())), prompt_file: None, review: None })
}

impl Scope<'_> {
    /// Whether a step on this branch has begun and not passed, so that its commits may be mere checkpoints.
    fn has_unfinished_commits(&self) -> bool {
        let state = self.engine.ledger.state.read();
        let Some(branch) = self.workspace.branch().and_then(|name| state.branches.get(name)) else { return false };
        let is_unfinished = |level: StepPath| state.steps.get(&level).is_some_and(|step| !step.status.passed());
        branch.moves.iter().filter_map(|(by, _)| by.as_ref()).any(|by| by.ancestors().any(is_unfinished))
    }
}
