//! A remote: looking at it, and pushes that are never forced.

use std::path::Path;

use super::{Git, GitError, Repo, Result};
use crate::ids::{Oid, RunId};

/// The refs of the remote under which a run's jobs travel to hosts and back.
pub fn fleet_refs(run: &RunId) -> String {
    format!("refs/runner-fleet/{run}")
}

pub struct Remote<'a> {
    pub repo: &'a Repo,
    /// The folder that a relative URL counts from.
    pub checkout: &'a Path,
    pub name: &'a str,
}

impl Remote<'_> {
    fn git(&self, args: &[&str]) -> Git {
        Git::new(self.checkout, args).arg("--").arg(self.name)
    }

    /// The commit that the remote has for a branch.
    fn tip(&self, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.git(&["ls-remote"]).arg(&name).text()?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .find(|(_, found)| *found == name)
            .map(|(id, _)| Oid::new(id)))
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
        self.git(&["push", "--dry-run", "--no-verify"])
            .arg(format!("{commit}:refs/heads/runner/access-check"))
            .text()
            .map(drop)
    }

    /// Has the remote hold `commit` as `branch`. Only finding it there afterwards counts as success.
    pub fn push(&self, commit: &Oid, branch: &str) -> Result<()> {
        if self.tip(branch)?.as_ref() != Some(commit) {
            self.git(&["push", "--quiet", "--no-follow-tags"]).arg(format!("{commit}:refs/heads/{branch}")).text()?;
        }
        match self.tip(branch)? {
            Some(found) if found == *commit => Ok(()),
            _ => {
                Err(refusal(format!("the remote accepted the push, but does not hold {} as {branch}", commit.short())))
            }
        }
    }

    /// Adds `commit` to the remote's `branch`: by moving that forward if it can be, or else with a merge commit.
    pub fn merge_into(&self, commit: &Oid, branch: &str, message: &str) -> Result<()> {
        let Some(tip) = self.tip(branch)? else { return self.push(commit, branch) };
        self.git(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"])
            .arg(format!("refs/heads/{branch}"))
            .text()?;
        if self.repo.is_ancestor(commit, &tip)? {
            return Ok(());
        }
        if self.repo.is_ancestor(&tip, commit)? {
            return self.push(commit, branch);
        }
        let merged = self.repo.merge(&tip, commit)?;
        if !merged.conflicts.is_empty() {
            return Err(refusal(format!("it conflicts with {branch} in {}", merged.conflicts.join(", "))));
        }
        self.push(&self.repo.commit_as_user(&merged.tree, &[&tip, commit], message)?, branch)
    }
}

fn refusal(stderr: String) -> GitError {
    GitError::Failed { command: "push".to_owned(), stderr }
}
