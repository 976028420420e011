//! Which of a run's branches and refs can go without losing work.
//!
//! A branch goes only if its run is over, nobody has it checked out, and its work is somewhere that is not ours.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::git::{self, Repo, Target};
use crate::ids::{Oid, RunId, StepKind};
use crate::journal::RunState;

/// Where squashed and cherry-picked work is looked for, besides the branch that the user has checked out.
const MAINLINES: [&str; 5] = [
    "refs/heads/main",
    "refs/heads/master",
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
];

/// One of a run's refs.
#[derive(Debug, Clone)]
pub struct Ref {
    /// Its full name.
    pub name: String,
    pub tip: Oid,
}

/// Where a ref's work is.
#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    /// The branch never got a commit of its own.
    Empty,
    /// In this branch of the user's.
    Merged(String),
    Unmerged,
    /// It is not a branch, but keeps edits that are on none.
    Rescue,
}

/// The refs of a repository, as they were when cleaning began.
pub struct Refs<'a> {
    repo: &'a Repo,
    tips: BTreeMap<String, Oid>,
    checked_out: HashMap<String, PathBuf>,
    mainlines: Vec<(String, Target)>,
    /// The branches that are not a run's, those that are likeliest to hold merged work first.
    users: Vec<(String, Oid)>,
}

impl Ref {
    pub fn branch(&self) -> Option<&str> {
        self.name.strip_prefix("refs/heads/")
    }
}

impl<'a> Refs<'a> {
    pub fn read(repo: &'a Repo, project: &Path) -> git::Result<Self> {
        let list = ["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes", "refs/runner"];
        let listed = repo.git(list).text()?;
        let tips = listed.lines().filter_map(|line| line.split_once(' '));
        let tips: BTreeMap<_, _> = tips.map(|(name, id)| (name.to_owned(), Oid::new(id))).collect();
        let checked_out: HashMap<_, _> = repo.checked_out()?.into_iter().collect();

        let current = checked_out.iter().find(|(_, folder)| *folder == project);
        let current = current.map(|(name, _)| format!("refs/heads/{name}"));
        let (mut seen, mut mainlines) = (HashSet::new(), Vec::new());
        for name in MAINLINES.map(str::to_owned).into_iter().chain(current).filter(|name| !is_ours(name)) {
            if let Some(tip) = tips.get(&name).filter(|tip| seen.insert(*tip)) {
                mainlines.push((short(&name), Target::new(repo, tip)?));
            }
        }
        let users = tips.iter().filter(|(name, _)| !name.starts_with("refs/runner/") && !is_ours(name));
        let mut users: Vec<_> = users.map(|(name, tip)| (name.clone(), tip.clone())).collect();
        users.sort_by_key(|(name, _)| !MAINLINES.contains(&name.as_str()));
        Ok(Self { repo, tips, checked_out, mainlines, users })
    }

    /// The refs that a run made. Without its journal, its id in their names has to tell.
    pub fn of(&self, run: &RunId, state: Option<&RunState>) -> Vec<Ref> {
        let under = |prefix: String| {
            let from = self.tips.range(prefix.clone()..).take_while(move |(name, _)| name.starts_with(&prefix));
            from.map(|(name, tip)| Ref { name: name.clone(), tip: tip.clone() })
        };
        let is_made = |name: &str| state.is_none_or(|state| state.branches.contains_key(name));
        let branches = under(format!("refs/heads/runner/{run}")).filter(|found| found.branch().is_some_and(is_made));
        branches.chain(under(format!("refs/runner/{run}/"))).collect()
    }

    pub fn checkout_of(&self, found: &Ref) -> Option<&PathBuf> {
        self.checked_out.get(found.branch()?)
    }

    /// Where the work of each of a run's refs is.
    pub fn fates(&mut self, state: &RunState, refs: &[Ref]) -> git::Result<Vec<Fate>> {
        let unmerged = self.unmerged(refs)?;
        let own = refs.iter().find(|found| found.branch() == state.header.branch.as_deref());
        let whole =
            own.map(|own| self.fate(state, own, &unmerged)).transpose()?.filter(|fate| matches!(fate, Fate::Merged(_)));
        // An item that was changed as it was integrated is in no later commit as it was. It goes with the run's branch.
        let landed = integrated(state);
        let is_landed = |found: &Ref| found.branch().and_then(|name| landed.get(name)) == Some(&&found.tip);
        let with_whole = |found: &Ref| whole.clone().filter(|_| is_landed(found));
        refs.iter().map(|found| with_whole(found).map_or_else(|| self.fate(state, found, &unmerged), Ok)).collect()
    }

    /// The commits of these refs that no branch of the user's has. One question to git answers for all of them.
    fn unmerged(&self, refs: &[Ref]) -> git::Result<HashSet<Oid>> {
        if refs.is_empty() {
            return Ok(HashSet::new());
        }
        let ours = refs.iter().map(|found| format!("{}\n", found.tip));
        let revisions: String = ours.chain(self.users.iter().map(|(_, tip)| format!("^{tip}\n"))).collect();
        Ok(self.repo.git(["rev-list", "--stdin"]).stdin(revisions).text()?.lines().map(Oid::new).collect())
    }

    /// A branch of the user's that has this commit.
    fn holder(&self, commit: &Oid) -> git::Result<Option<String>> {
        for (name, tip) in &self.users {
            if self.repo.is_ancestor(commit, tip)? {
                return Ok(Some(short(name)));
            }
        }
        Ok(None)
    }

    fn fate(&mut self, state: &RunState, found: &Ref, unmerged: &HashSet<Oid>) -> git::Result<Fate> {
        let Some(branch) = found.branch().and_then(|name| state.branches.get(name)) else { return Ok(Fate::Rescue) };
        if found.tip == branch.base {
            return Ok(Fate::Empty);
        }
        if !unmerged.contains(&found.tip)
            && let Some(holder) = self.holder(&found.tip)?
        {
            return Ok(Fate::Merged(holder));
        }
        let since = state.header.base.as_ref().unwrap_or(&branch.base);
        for (name, target) in &mut self.mainlines {
            if target.holds(since, &branch.base, &found.tip)? {
                return Ok(Fate::Merged(name.clone()));
            }
        }
        Ok(Fate::Unmerged)
    }

    /// Deletes all of these, or none if one has moved since it was read.
    pub fn delete(&self, refs: &[Ref]) -> git::Result<()> {
        if refs.is_empty() {
            return Ok(());
        }
        let orders: String = refs.iter().map(|Ref { name, tip }| format!("delete {name} {tip}\n")).collect();
        self.repo.git(["update-ref", "--stdin"]).stdin(orders).text().map(drop)
    }
}

/// The branches of the items that an `integrate` landed, each with the commit that it took.
fn integrated(state: &RunState) -> HashMap<&str, &Oid> {
    let items = state.steps.iter().filter(|(path, step)| step.status.passed() && path.index().is_some());
    let (mut landed, mut built) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
    for (path, step) in items {
        match path.parent().and_then(|above| state.steps.get(&above)).map(|above| above.start.kind) {
            Some(StepKind::Integrate) => _ = landed.insert(path.index()),
            Some(StepKind::ForEach) => built.entry(path.index()).or_default().push(step),
            _ => {}
        }
    }
    // Where two lists share a key, the journal does not say whose item was landed.
    let certain = built.into_iter().filter(|(key, steps)| landed.contains(key) && steps.len() == 1).flat_map(|it| it.1);
    certain.filter_map(|step| Some((step.start.branch.as_deref()?, step.result.as_ref()?.commit.as_ref()?))).collect()
}

/// Whether a branch is a run's, or the pushed copy of one.
fn is_ours(name: &str) -> bool {
    let remote = name.strip_prefix("refs/remotes/").and_then(|rest| rest.split_once('/')).map(|(_, branch)| branch);
    remote.or(name.strip_prefix("refs/heads/")).is_some_and(|branch| branch.starts_with("runner/"))
}

fn short(name: &str) -> String {
    name.splitn(3, '/').last().unwrap_or(name).to_owned()
}
