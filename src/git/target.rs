//! Whether work has reached a commit, however it was taken: merged, squashed or cherry-picked.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs;

use super::{Git, Repo, Result};
use crate::ids::Oid;

/// How many of the target's latest commits are searched for a copy of an item's patch.
const SEARCHED_COMMITS: usize = 1000;

/// Has `git log` print what `git patch-id` reads.
const PLAIN_LOG: [&str; 5] = ["--no-merges", "--no-renames", "--no-color", "--no-ext-diff", "--format=commit %H"];

/// A commit that work may have been delivered to.
pub struct Target {
    /// Borrows the repository's objects, so that trial merges write none there.
    trial: Repo,
    _folder: tempfile::TempDir,
    commit: Oid,
    tree: Oid,
    /// By an earlier commit: the patches that the target has gained since.
    patches: HashMap<Oid, HashSet<String>>,
    /// The patch id of each of its commits that has been looked at. Runs with different bases ask about the same commits.
    patch_of: HashMap<Oid, Option<String>>,
    /// The commits that were found in the repository.
    known: RefCell<HashSet<Oid>>,
    /// Not set once there were too many commits to list.
    touched: Option<Touched>,
}

/// At least the files that the target's commits after `since` changed, even if a later one changed them back.
struct Touched {
    since: Oid,
    files: HashSet<String>,
}

impl Target {
    pub fn new(repo: &Repo, commit: &Oid) -> Result<Self> {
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
        let trial = Repo { dir: folder.path().to_owned() };
        Ok(Self {
            trial,
            _folder: folder,
            commit: commit.clone(),
            tree: repo.tree(commit)?,
            patches: HashMap::new(),
            patch_of: HashMap::new(),
            known: RefCell::default(),
            touched: Some(Touched { since: commit.clone(), files: HashSet::new() }),
        })
    }

    /// Whether the repository still has this commit.
    pub fn knows(&self, commit: &Oid) -> bool {
        let mut known = self.known.borrow_mut();
        if !known.contains(commit) && self.trial.commit(commit.as_str()).is_ok_and(|found| found.is_some()) {
            known.insert(commit.clone());
        }
        known.contains(commit)
    }

    /// Whether it has the work from `from` to `to`: merged, squashed or cherry-picked after `since`.
    pub fn holds(&mut self, since: &Oid, from: &Oid, to: &Oid) -> Result<bool> {
        if *since == self.commit || !self.knows(from) || !self.knows(since) {
            return Ok(false);
        }
        // Most work that is asked about was never taken. This says so without a walk through the history for each.
        if self.lacks_every_change(from, to)? && !self.may_have_touched(since, &self.trial.changed_files(from, to)?)? {
            return Ok(false);
        }
        if self.trial.is_ancestor(to, &self.commit)? {
            return Ok(true);
        }
        if let Ok(applied) = self.trial.apply(from, to, &self.commit)
            && applied.conflicts.is_empty()
            && applied.tree == self.tree
        {
            return Ok(true);
        }
        // Later commits may have changed the same lines again. Then only the patch itself shows that it was taken.
        let whole = self.patch_ids(&["diff-tree", "-p", from.as_str(), to.as_str()])?;
        let each = self.patches_between(from, to)?;
        if !self.patches.contains_key(since) {
            let gained = self.patches_since(since)?;
            self.patches.insert(since.clone(), gained);
        }
        Ok([whole, each].iter().any(|ids| !ids.is_empty() && ids.is_subset(&self.patches[since])))
    }

    /// Whether it has the work from `from` to `to` with a person's touches, as after a squash merge with some edits.
    ///
    /// Similar lines alone could be a sibling's. So every file of the work must have changed, half of the lines that
    /// it brought must be there, and so must a file that it created or, in a commit after `since`, its subject.
    pub fn holds_edited(&self, since: &Oid, from: &Oid, to: &Oid) -> Result<bool> {
        if *since == self.commit || !self.knows(from) || !self.knows(since) {
            return Ok(false);
        }
        let files = self.trial.changed_files(from, to)?;
        let changed: HashSet<_> = self.trial.changed_files(from, &self.commit)?.into_iter().collect();
        if !files.iter().all(|file| changed.contains(file)) {
            return Ok(false);
        }
        let (mut brought, mut kept, mut has_new_file) = (0, 0, false);
        for file in &files {
            let [old, own, now] = [from, to, &self.commit].map(|commit| self.trial.file(commit, file));
            let (old, own, now) = (old?, own?, now?);
            has_new_file |= old.is_none() && now.is_some();
            let [old, own, now] = [&old, &own, &now].map(|text| lines(text.as_deref().unwrap_or_default()));
            brought += own.difference(&old).count();
            kept += own.difference(&old).filter(|line| now.contains(*line)).count();
        }
        if brought == 0 || kept * 2 < brought {
            return Ok(false);
        }
        let message = self.trial.message(to)?;
        let subject = message.lines().next().unwrap_or_default();
        let log =
            self.trial.git(["log", "--format=%B", &most_commits(), &format!("{since}..{}", self.commit)]).text()?;
        // A forge adds the number of the pull request to a subject, or lists the subjects of the commits that it squashed.
        let names_it = |line: &str| {
            line.trim_start_matches("* ")
                .strip_prefix(subject)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(" (#"))
        };
        Ok((has_new_file && kept * 3 >= brought * 2) || log.lines().any(names_it))
    }

    /// Whether every file that the work changed is as it was before: the work never came, or it was reverted.
    pub fn lacks_every_change(&self, from: &Oid, to: &Oid) -> Result<bool> {
        let (work, since) = (self.trial.changed_files(from, to)?, self.trial.changed_files(from, &self.commit)?);
        let since: HashSet<_> = since.iter().collect();
        Ok(!work.is_empty() && !work.iter().any(|file| since.contains(file)))
    }

    /// Whether a commit after `since` may have changed one of `files`. Each call lists only the commits between its
    /// `since` and that of the call before.
    fn may_have_touched(&mut self, since: &Oid, files: &[String]) -> Result<bool> {
        let Some(touched) = &mut self.touched else { return Ok(true) };
        if touched.since != *since {
            // Each commit is printed as `/`, which is no file's name.
            let log = ["log", "-z", "--name-only", "--no-renames", "--format=tformat:/", &most_commits()];
            let names = self.trial.git(log.into_iter().chain([&*format!("{since}..{}", touched.since)])).fields()?;
            if names.iter().filter(|name| *name == "/").count() == SEARCHED_COMMITS {
                self.touched = None;
                return Ok(true);
            }
            // git puts a line break before the first file of each commit.
            touched.files.extend(names.iter().map(|name| name.trim_start_matches('\n').to_owned()));
            touched.since = since.clone();
        }
        Ok(files.iter().any(|file| touched.files.contains(file.trim_start_matches('\n'))))
    }

    fn patches_since(&mut self, since: &Oid) -> Result<HashSet<String>> {
        let list = ["rev-list", "--no-merges", &most_commits(), &format!("{since}..{}", self.commit)];
        let commits: Vec<_> = self.trial.git(list).text()?.lines().map(Oid::new).collect();
        let unseen: String =
            commits.iter().filter(|it| !self.patch_of.contains_key(it)).map(|it| format!("{it}\n")).collect();
        if !unseen.is_empty() {
            let show =
                self.trial.git([&["log", "-p", "--no-walk", "--stdin"][..], &PLAIN_LOG].concat()).stdin(&*unseen);
            let ids = self.trial.git(["patch-id", "--stable"]).stdin(show.bytes()?).text()?;
            self.patch_of.extend(unseen.lines().map(|commit| (Oid::new(commit), None)));
            let pairs = ids.lines().filter_map(|line| line.split_once(' '));
            self.patch_of.extend(pairs.map(|(id, commit)| (Oid::new(commit), Some(id.to_owned()))));
        }
        Ok(commits.iter().filter_map(|commit| self.patch_of.get(commit)?.clone()).collect())
    }

    fn patches_between(&self, from: &Oid, to: &Oid) -> Result<HashSet<String>> {
        self.patch_ids(&[&["log", "-p", &most_commits(), &format!("{from}..{to}")][..], &PLAIN_LOG].concat())
    }

    fn patch_ids(&self, show: &[&str]) -> Result<HashSet<String>> {
        let ids = self.trial.git(["patch-id", "--stable"]).stdin(self.trial.git(show).bytes()?).text()?;
        Ok(ids.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
    }
}

fn most_commits() -> String {
    format!("--max-count={SEARCHED_COMMITS}")
}

/// The lines of a file that say something, without their indentation.
fn lines(text: &[u8]) -> HashSet<&[u8]> {
    text.split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| line.iter().any(u8::is_ascii_alphanumeric))
        .collect()
}
