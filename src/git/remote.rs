//! A remote: looking at it, and pushes that are never forced.

use std::path::Path;

use super::{Git, GitError, Repo, Result};
use crate::ids::{Oid, RunId};

/// The refs of the remote under which a run's jobs travel to hosts and back.
pub fn fleet_refs(run: &RunId) -> String {
    format!("refs/runner-fleet/{run}")
}

/// The grant is for this repository, not for those of its submodules.
const NO_SUBMODULES: &str = "--recurse-submodules=no";

pub struct Remote<'a> {
    pub repo: &'a Repo,
    /// The folder that a relative URL counts from.
    pub checkout: &'a Path,
    /// A remote's name, or an address.
    pub name: &'a str,
}

impl Remote<'_> {
    fn git(&self, args: &[&str]) -> Git {
        Git::new(self.checkout, args).without_terminal().arg("--").arg(self.name)
    }

    /// Like [`Self::git`], for looking at where pushes go. That is not where fetches come from if there is a `pushurl`.
    fn at_destination(&self, args: &[&str]) -> Result<Git> {
        let Ok(from) = self.git(&["remote", "get-url"]).text() else { return Ok(self.git(args)) };
        let to = self.git(&["remote", "get-url", "--push"]).text()?;
        Ok(Remote { name: if from == to { self.name } else { &to }, ..*self }.git(args))
    }

    /// Every address that a push goes to, after the user's rules for rewriting them.
    pub fn push_urls(&self) -> Result<Vec<String>> {
        Ok(self.git(&["remote", "get-url", "--push", "--all"]).text()?.lines().map(str::to_owned).collect())
    }

    /// The commit that the remote has for a branch.
    pub fn tip(&self, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.at_destination(&["ls-remote"])?.arg(&name).text()?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .find(|(_, found)| *found == name)
            .map(|(id, _)| Oid::new(id)))
    }

    /// Brings the commits of a branch into the repository, and gives the latest. No ref is changed.
    pub fn fetch_tip(&self, branch: &str) -> Result<Oid> {
        let missing = || GitError::Failed { command: "fetch".to_owned(), stderr: "there is no such branch".to_owned() };
        let tip = self.tip(branch)?.ok_or_else(missing)?;
        if self.repo.git(["cat-file", "-e", tip.as_str()]).text().is_err() {
            self.fetch(branch)?;
        }
        Ok(tip)
    }

    fn fetch(&self, branch: &str) -> Result<()> {
        let options = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", NO_SUBMODULES];
        self.at_destination(&options)?.arg(format!("refs/heads/{branch}")).text().map(drop)
    }

    /// The branch that the remote's `HEAD` names.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let listed = self.git(&["ls-remote", "--symref"]).arg("HEAD").text()?;
        Ok(listed.lines().find_map(|line| Some(line.strip_prefix("ref: refs/heads/")?.split_once('\t')?.0.to_owned())))
    }

    /// The names of the refs below `prefix`.
    pub fn refs_below(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.git(&["ls-remote", "--refs"]).arg(format!("{prefix}/*")).text()?;
        let names = listed.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_owned()));
        Ok(names.filter(|name| name.starts_with(prefix)).collect())
    }

    pub fn delete(&self, refs: &[String]) -> Result<()> {
        refs.chunks(500).try_for_each(|refs| {
            refs.iter().fold(self.git(&["push", "--quiet", "--no-verify", "--delete"]), Git::arg).text().map(drop)
        })
    }

    /// Fails unless a push of `commit` would be let in. Nothing is sent.
    pub fn check_access(&self, commit: &Oid) -> Result<()> {
        self.git(&["push", "--dry-run", "--no-verify", NO_SUBMODULES])
            .arg(format!("{commit}:refs/heads/runner/access-check"))
            .text()
            .map(drop)
    }

    /// Makes `commit` the remote's `branch`. No hook runs: the caller has had `pre-push` judge the commit.
    pub fn push(&self, commit: &Oid, branch: &str) -> Result<()> {
        // Uploading large files is otherwise the work of the hook that Git LFS installs.
        if self.repo.dir.join("lfs/objects").read_dir().is_ok_and(|mut objects| objects.next().is_some()) {
            self.git(&["lfs", "push"]).arg(commit.as_str()).text()?;
        }
        let push = self.git(&["push", "--quiet", "--no-verify", "--no-follow-tags", NO_SUBMODULES]);
        push.arg(format!("{commit}:refs/heads/{branch}")).overridden(&self.repo.overrides()?).text().map(drop)
    }

    /// What the remote's `branch` must become to have `commit` too: as it is, moved forward, or a merge commit.
    pub fn merged(&self, commit: &Oid, branch: &str, message: &str) -> Result<Oid> {
        let Some(tip) = self.tip(branch)? else { return Ok(commit.clone()) };
        self.fetch(branch)?;
        if self.repo.is_ancestor(commit, &tip)? {
            return Ok(tip);
        }
        if self.repo.is_ancestor(&tip, commit)? {
            return Ok(commit.clone());
        }
        let merged = self.repo.merge(&tip, commit)?;
        if !merged.conflicts.is_empty() {
            let stderr = format!("it conflicts with {branch} in {}", merged.conflicts.join(", "));
            return Err(GitError::Failed { command: "push".to_owned(), stderr });
        }
        self.repo.commit_as_user(&merged.tree, &[&tip, commit], message)
    }
}
