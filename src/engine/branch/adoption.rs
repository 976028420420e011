//! Holds a run's branches against its journal, and works out what people did to them while it was parked.

use std::collections::{HashMap, HashSet};

use crate::engine::Engine;
use crate::git::{self, Repo};
use crate::ids::{Oid, StepPath};
use crate::journal::{Move, Rebase, RebaseMethod, RunState};
use crate::problem::{Code, Problem};

/// What has to happen to a branch before the run can go on.
pub enum Repair {
    /// The journal has moves that git never made, or the branch is gone.
    Finish(Move),
    /// A person committed on it.
    Adopt(Move),
    /// A person rebased it, or otherwise rewrote it.
    AdoptRebase(Rebase),
    /// A person pushed or merged it, so its commits must not be rewritten.
    NotePush(Move),
}

/// Which rewritten branches are adopted.
#[derive(Debug, Clone, Default)]
pub struct Adoption {
    /// A person has said that the branches are as they want them. Otherwise only one with a newer base is adopted,
    /// because an amended or reset branch may have lost work by mistake.
    pub any_rewrite: bool,
    /// A commit that branches may have been rebased onto, besides the base branch.
    pub onto: Option<Oid>,
}

/// A branch as the journal has it.
struct Recorded {
    name: String,
    path: StepPath,
    base: Oid,
    head: Oid,
    former_heads: Vec<Oid>,
    /// The newest of its commits that is known to have been pushed.
    last_pushed: Option<Oid>,
    /// The branches that it builds on.
    upstream: Vec<String>,
}

fn recorded(state: &RunState) -> Vec<Recorded> {
    let items = state.steps.iter().filter(|(path, _)| state.has_own_branch(path));
    let items: HashMap<_, _> =
        items.filter_map(|(path, item)| Some((item.start.branch.as_ref()?, (path, item)))).collect();
    let branches = state.branches.iter().map(|(name, branch)| {
        let item = items.get(name);
        let needs = item.into_iter().flat_map(|(_, item)| &item.start.needs);
        let moved_from = branch.moves.iter().filter_map(|(_, moved)| moved.from.clone());
        Recorded {
            name: name.clone(),
            path: item.map(|(path, _)| (*path).clone()).unwrap_or_default(),
            base: item.and_then(|(_, item)| item.start.base.clone()).unwrap_or(branch.base.clone()),
            head: branch.head.clone(),
            former_heads: moved_from.chain(branch.former_heads.iter().cloned()).collect(),
            last_pushed: branch
                .moves
                .iter()
                .rev()
                .find_map(|(_, moved)| moved.from.clone().filter(|it| *it == moved.to)),
            upstream: needs.filter_map(|need| state.steps.get(need)?.start.branch.clone()).collect(),
        }
    });
    branches.collect()
}

/// Nothing is changed here, so a refusal leaves the run as it was.
pub async fn survey(engine: &Engine, adoption: Adoption) -> Result<Vec<Repair>, Problem> {
    let (branches, unsettled, run_base) = {
        let state = engine.ledger.state.read();
        (recorded(&state), state.stop.as_ref().map(|stop| stop.unsettled), state.header.base.clone())
    };
    if branches.is_empty() {
        return Ok(Vec::new());
    }
    let (run, base_branch) = (engine.folder.id.clone(), engine.plan.base_branch.clone());
    let surveyed = engine.git(move |git| {
        let own = format!("refs/heads/runner/{run}*");
        let listed = git.git(["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", &own]).text()?;
        let actual = listed.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name, Oid::new(id)));
        let actual: HashMap<_, _> = actual.collect();
        let mainlines: Vec<_> = base_branch.iter().flat_map(|name| [name.clone(), format!("origin/{name}")]).collect();
        let tips = actual.values().chain(branches.iter().map(|branch| &branch.head));
        let shared = Shared::find(git, tips, &mainlines, run_base.as_ref())?;
        let mut repairs = Vec::new();
        for branch in branches {
            let (found, head) = (actual.get(branch.name.as_str()), &branch.head);
            let moved = |from: Option<&Oid>, to: &Oid| Move {
                branch: branch.name.clone(),
                from: from.cloned(),
                to: to.clone(),
            };
            let (mut now, mut since) = (head, branch.last_pushed.clone().unwrap_or(branch.base.clone()));
            let mut is_merged = *head != since && !shared.unmerged.contains(head);
            match found {
                Some(found) if found == head => {}
                None => repairs.push(Repair::Finish(moved(None, head))),
                Some(found) if unsettled != Some(false) && branch.former_heads.contains(found) => {
                    repairs.push(Repair::Finish(moved(Some(found), head)));
                }
                Some(found) if git.is_ancestor(head, found)? => {
                    repairs.push(Repair::Adopt(moved(Some(head), found)));
                    now = found;
                }
                Some(found) => {
                    let mut upstream = branch.upstream.clone();
                    upstream.extend(mainlines.iter().cloned());
                    upstream.extend(adoption.onto.iter().map(Oid::to_string));
                    // The person never saw commits that the branch has not moved to, so theirs cannot hold that work.
                    let base = if unsettled == Some(true) { None } else { new_base(git, &branch, found, &upstream)? };
                    let base = match base {
                        Some(base) if adoption.any_rewrite || !git.is_ancestor(&base, &branch.base)? => base,
                        _ => return Ok(Err(rewritten(&branch))),
                    };
                    (since, is_merged) = (base.clone(), false);
                    let commits = vec![(branch.base.clone(), base.clone()), (head.clone(), found.clone())];
                    let (path, moved, method) = (branch.path.clone(), moved(Some(head), found), RebaseMethod::ByHand);
                    repairs.push(Repair::AdoptRebase(Rebase { path, moved, base, method, commits }));
                    now = found;
                }
            }
            if is_merged || shared.has_pushed_commit(git, &since, now)? {
                repairs.push(Repair::NotePush(moved(Some(now), now)));
            }
        }
        Ok(Ok(repairs))
    });
    surveyed.await.map_err(|error| Problem::error(Code::Git, error.to_string()))?
}

/// Which of a run's commits others may have.
struct Shared {
    /// Those that the base branch does not have.
    unmerged: HashSet<Oid>,
    /// Those among them that a remote has, on a branch of any name.
    pushed: HashSet<Oid>,
}

impl Shared {
    fn find<'a>(
        git: &Repo,
        tips: impl Iterator<Item = &'a Oid>,
        mainlines: &[String],
        run_base: Option<&Oid>,
    ) -> git::Result<Self> {
        let known = mainlines.iter().cloned().chain(run_base.map(Oid::to_string)).map(|name| format!("^{name}\n"));
        let range: String = tips.map(|tip| format!("{tip}\n")).chain(known).collect();
        let list = |more: &[&str]| -> git::Result<HashSet<Oid>> {
            let list = git.git([&["rev-list", "--ignore-missing", "--stdin"], more].concat());
            Ok(list.stdin(&*range).text()?.lines().map(Oid::new).collect())
        };
        let unmerged = list(&[])?;
        Ok(Self { pushed: &unmerged - &list(&["--not", "--remotes"])?, unmerged })
    }

    /// Whether a remote has one of the commits that a branch made from `since` to `tip`.
    fn has_pushed_commit(&self, git: &Repo, since: &Oid, tip: &Oid) -> git::Result<bool> {
        if since == tip || self.pushed.is_empty() {
            return Ok(false);
        }
        let own = git.git(["rev-list", "--ignore-missing", "--first-parent", tip.as_str(), &format!("^{since}")]);
        Ok(own.text()?.lines().any(|commit| self.pushed.contains(&Oid::new(commit))))
    }
}

/// The newest commit of `found` that is no work of the branch's own.
fn new_base(git: &Repo, branch: &Recorded, found: &Oid, upstream: &[String]) -> git::Result<Option<Oid>> {
    let mut shared = Vec::new();
    for name in upstream.iter().map(String::as_str).chain([branch.base.as_str()]) {
        if let Some(commit) = git.commit(name)? {
            let (is_related, base) = git.git(["merge-base", commit.as_str(), found.as_str()]).ask()?;
            shared.extend(is_related.then(|| Oid::new(base)));
        }
    }
    Ok(git.independent(shared)?.into_iter().next())
}

fn rewritten(Recorded { name, head, .. }: &Recorded) -> Problem {
    let message = format!(
        "{name} does not have {}: its history was rewritten, or it was committed on while the run was live",
        head.short()
    );
    Problem::error(Code::RewrittenHistory, message).help(format!(
        "merge {head} into the branch, or drop what it has instead with `git branch --force {name} {head}`; if you \
         rewrote it on purpose, go on with `runner rebase`, `runner revise` or `runner accept`"
    ))
}

/// A branch of the run's that is no longer where the journal says.
pub async fn moved_by_others(engine: &Engine) -> Option<String> {
    let Ok(repairs) = survey(engine, Adoption::default()).await else { return Some("a branch of the run".to_owned()) };
    repairs.into_iter().find_map(|repair| match repair {
        Repair::Finish(moved) | Repair::Adopt(moved) | Repair::AdoptRebase(Rebase { moved, .. }) => Some(moved.branch),
        Repair::NotePush(_) => None,
    })
}
