//! What earlier runs with the same `memory` made of their items, so that no item is paid for twice.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead as _, BufReader};

use super::repository::git_failed;
use super::{Earlier, EarlierState};
use crate::git::{self, Git, Repo};
use crate::ids::{Oid, Status, StepKind, StepPath};
use crate::journal::{self, Event, Record, RunState, StepState};
use crate::problem::{Problem, Problems};
use crate::store::{RunFolder, Store};

/// How many of the base's latest commits are searched for a copy of an item's patch.
const SEARCHED_COMMITS: &str = "--max-count=1000";

/// By item key, the latest work that still exists.
pub(super) fn recall(
    store: &Store,
    memory: &str,
    base: &Oid,
    warnings: &mut Problems,
) -> Result<BTreeMap<String, Earlier>, Problem> {
    let mut found = BTreeMap::new();
    let runs: Vec<_> = store.runs().into_iter().rev().filter(|run| remembers(run, memory)).collect();
    let Some(repo) = store.repo.as_ref().filter(|_| !runs.is_empty()) else { return Ok(found) };
    let mut history = History::new(repo, base).map_err(git_failed)?;
    for run in runs {
        let left_out =
            |why: String| Problem::warning("earlier-run", format!("{why}, so none of its work is taken over"));
        if run.is_live() {
            let help = format!("wait for it, or stop it with `runner cancel {}`, and plan again", run.id);
            warnings.push(left_out(format!("the run {} is still working on the same items", run.id)).help(help));
            continue;
        }
        match journal::read(&run.journal()) {
            Ok(state) => history.add_items(&state, &mut found).map_err(git_failed)?,
            Err(error) => warnings.push(left_out(error.to_string())),
        }
    }
    Ok(found)
}

/// Looks at the first record alone, so that other pipelines' journals cost nothing.
fn remembers(run: &RunFolder, memory: &str) -> bool {
    let line = File::open(run.journal()).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
    let first = line.and_then(|line| serde_json::from_str::<Record>(&line).ok());
    matches!(first.map(|record| record.event), Some(Event::Opened(header)) if header.memory.as_deref() == Some(memory))
}

/// The repository's branches, and what the new base holds.
struct History<'a> {
    /// Borrows the repository's objects, so that trial merges write none there.
    trial: Repo,
    _folder: tempfile::TempDir,
    base: &'a Oid,
    tree: Oid,
    branches: HashMap<String, Oid>,
    /// By a run's base: the patches that the new base has gained since.
    patches: HashMap<Oid, HashSet<String>>,
}

impl<'a> History<'a> {
    fn new(repo: &Repo, base: &'a Oid) -> git::Result<Self> {
        let folder = tempfile::tempdir()?;
        let hash = format!("--object-format={}", repo.git(["rev-parse", "--show-object-format"]).text()?);
        Git::new(folder.path(), ["init", "--quiet", "--bare", "--template=", &hash]).text()?;
        fs::write(
            folder.path().join("objects/info/alternates"),
            repo.dir.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        if repo.dir.join("shallow").exists() {
            fs::copy(repo.dir.join("shallow"), folder.path().join("shallow"))?;
        }
        let refs = repo.git(["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]).text()?;
        let branches = refs.lines().filter_map(|line| line.split_once(' '));
        Ok(Self {
            trial: Repo { dir: folder.path().to_owned() },
            _folder: folder,
            base,
            tree: repo.tree(base)?,
            branches: branches.map(|(name, id)| (name.to_owned(), Oid::new(id))).collect(),
            patches: HashMap::new(),
        })
    }

    /// Adds what one run made. `found` holds what later runs made, which wins unless this run's work was merged.
    fn add_items(&mut self, state: &RunState, found: &mut BTreeMap<String, Earlier>) -> git::Result<()> {
        let unfinished = unfinished_steps(state);
        let landed = self.landed(state)?;
        for (path, item) in &state.steps {
            let (Some((key, version)), Some(name)) = (&item.start.remembered, &item.start.branch) else { continue };
            let Some(branch) = state.branches.get(name) else { continue };
            let later = found.get(key);
            if later.is_some_and(|later| later.state == EarlierState::Merged || later.version != *version) {
                continue;
            }
            let base = item.start.base.as_ref().unwrap_or(&branch.base);
            let tip = self.branches.get(name).cloned();
            let commit = tip.clone().unwrap_or_else(|| branch.head.clone());
            let stopped = unfinished.get(path);
            let edits = stopped.and_then(|(_, step)| step.edits.clone()).filter(|edits| self.has(edits));
            let killed = stopped.filter(|(_, step)| step.status == Status::Running);
            let killed = killed.and_then(|&(path, step)| Some((step.start.lane.clone()?, path.clone())));

            let has_work = commit != *base && (tip.is_some() || self.has(&commit));
            let since = state.header.base.as_ref().unwrap_or(base);
            let state_now = if path.index().is_some_and(|index| landed.contains(index))
                || has_work && edits.is_none() && self.is_merged(since, base, &commit)?
            {
                EarlierState::Merged
            } else if later.is_some() || tip.is_none() {
                continue;
            } else if item.status.passed() && commit == branch.head {
                EarlierState::Verified
            } else if has_work || edits.is_some() || killed.is_some() {
                EarlierState::Unfinished
            } else {
                continue;
            };
            let (run, version, branch, base) = (state.header.run.clone(), version.clone(), name.clone(), base.clone());
            found.insert(key.clone(), Earlier { run, state: state_now, version, branch, base, commit, edits, killed });
        }
        Ok(())
    }

    /// The items that an `integrate` landed on the run's branch, if that branch was merged as a whole.
    fn landed<'s>(&mut self, state: &'s RunState) -> git::Result<HashSet<&'s str>> {
        let is_landing = |path: &StepPath| {
            let above = path.parent().and_then(|above| state.steps.get(&above));
            above.is_some_and(|step| step.start.kind == StepKind::Integrate)
        };
        let landed = state.steps.iter().filter(|(path, step)| step.status.passed() && is_landing(path));
        let landed: HashSet<_> = landed.filter_map(|(path, _)| path.index()).collect();
        let branch = state.header.branch.as_ref().and_then(|name| state.branches.get(name));
        let merged = match branch.filter(|branch| !landed.is_empty() && branch.head != branch.base) {
            Some(branch) => self.has(&branch.head) && self.is_merged(&branch.base, &branch.base, &branch.head)?,
            None => false,
        };
        Ok(if merged { landed } else { HashSet::new() })
    }

    fn has(&self, commit: &Oid) -> bool {
        self.trial.commit(commit.as_str()).is_ok_and(|found| found.is_some())
    }

    /// Whether the new base has the work from `from` to `to`: merged, squashed or cherry-picked after `since`.
    fn is_merged(&mut self, since: &Oid, from: &Oid, to: &Oid) -> git::Result<bool> {
        if since == self.base || !self.has(from) || !self.has(since) {
            return Ok(false);
        }
        if self.trial.is_ancestor(to, self.base)? {
            return Ok(true);
        }
        if let Ok(applied) = self.trial.apply(from, to, self.base)
            && applied.conflicts.is_empty()
            && applied.tree == self.tree
        {
            return Ok(true);
        }
        // Later commits may have changed the same lines again. Then only the patch itself shows that it was taken.
        let whole = self.patch_ids(&["diff-tree", "-p", from.as_str(), to.as_str()])?;
        let each = self.patches_between(from, to)?;
        if !self.patches.contains_key(since) {
            self.patches.insert(since.clone(), self.patches_between(since, self.base)?);
        }
        Ok([whole, each].iter().any(|ids| !ids.is_empty() && ids.is_subset(&self.patches[since])))
    }

    fn patches_between(&self, from: &Oid, to: &Oid) -> git::Result<HashSet<String>> {
        let plain = ["--no-merges", "--no-renames", "--no-color", "--no-ext-diff", "--format=commit %H"];
        self.patch_ids(&[&["log", "-p", SEARCHED_COMMITS, &format!("{from}..{to}")][..], &plain].concat())
    }

    fn patch_ids(&self, show: &[&str]) -> git::Result<HashSet<String>> {
        let ids = self.trial.git(["patch-id", "--stable"]).stdin(self.trial.git(show).bytes()?).text()?;
        Ok(ids.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
    }
}

/// By item: the step inside it that was stopped while it could have been editing.
fn unfinished_steps(state: &RunState) -> HashMap<StepPath, (&StepPath, &StepState)> {
    let was_editing = |step: &StepState| {
        let was_killed = step.status == Status::Running && step.in_flight && step.start.lane.is_some();
        step.edits.is_some() || was_killed && matches!(step.start.kind, StepKind::Worker | StepKind::Run)
    };
    let is_item = |path: &StepPath| state.steps.get(path).is_some_and(|step| step.start.remembered.is_some());
    let stopped = state.steps.iter().filter(|(_, step)| was_editing(step));
    stopped.filter_map(|(path, step)| Some((path.ancestors().find(is_item)?, (path, step)))).collect()
}
