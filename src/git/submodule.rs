//! A worktree's submodules: filling them, and noticing work in them that a commit of the worktree would not hold.
//!
//! Each is cloned into the worktree's own git folder, from the user's copy where that has the commit. So neither the
//! network nor the repository's settings are touched, as `git submodule init` would touch them.

use std::path::{Component, Path};

use super::worktree::remove_all;
use super::{Git, GitError, Result, Worktree};
use crate::ids::Oid;

struct Submodule {
    name: String,
    path: String,
    commit: Oid,
    files: Worktree,
}

impl Worktree {
    /// Puts every submodule, at any depth, at the commit that the index names, with no edits. `source` is the same
    /// folder in the user's checkout. `wipe` also removes ignored files.
    pub fn fill_submodules(&self, source: &Path, wipe: bool) -> Result<()> {
        for submodule in self.submodules()? {
            let Submodule { name, path, commit, files } = &submodule;
            let source = source.join(path);
            if !(files.exists() && files.reclaim(commit).and_then(|()| files.check_out(commit)).is_ok()) {
                remove_all(&files.git_dir)?;
                remove_all(&files.path)?;
                let mut update = self.git(["submodule", "update", "--quiet", "--force", "--checkout"]);
                let has_commit = || Git::new(&source, ["cat-file", "-e", commit.as_str()]).text().is_ok();
                if source.join(".git").exists() && has_commit() {
                    update = update.config(format!("submodule.{name}.url={}", source.display()));
                    update =
                        update.config(format!("submodule.{name}.active=true")).config("protocol.file.allow=always");
                } else {
                    update = update.arg("--init");
                }
                update.arg("--").arg(path).env("GIT_LITERAL_PATHSPECS", "1").text().map_err(|error| {
                    let help = "run `git submodule update --init --recursive` in your checkout";
                    let stderr = format!("the submodule `{path}` cannot be fetched ({help}): {error}");
                    GitError::Failed { command: "submodule".to_owned(), stderr }
                })?;
            }
            files.remove_files(&if wipe { files.others()? } else { files.status()?.untracked })?;
            files.fill_submodules(&source, wipe)?;
        }
        Ok(())
    }

    /// A submodule with edits, or with a commit that is nowhere else.
    pub fn edited_submodule(&self) -> Result<Option<String>> {
        for Submodule { path, commit, files, .. } in self.submodules()? {
            if !files.exists() {
                continue;
            }
            let unpublished = || files.git(["rev-list", "-1", "HEAD", "--not", "--remotes", "--tags", commit.as_str()]);
            if !files.status()?.is_clean() || !unpublished().text()?.is_empty() {
                return Ok(Some(path));
            }
            if let Some(inner) = files.edited_submodule()? {
                return Ok(Some(format!("{path}/{inner}")));
            }
        }
        Ok(None)
    }

    fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.path.join(".gitmodules").is_file() && !self.git_dir.join("modules").exists() {
            return Ok(Vec::new());
        }
        let entries = self.git(["ls-files", "-z", "--stage"]).fields()?;
        let links = entries.iter().filter_map(|entry| entry.strip_prefix("160000 ")?.split_once(" 0\t"));
        let declared = self.git(["config", "-z", "--blob", ":.gitmodules", "--get-regexp", r"^submodule\..*\.path$"]);
        let declared = declared.ask()?.1;
        let named = declared.split('\0').filter_map(|pair| pair.strip_prefix("submodule.")?.split_once(".path\n"));
        let is_plain = |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let submodules = links.filter_map(|(commit, path)| {
            let (name, _) = named.clone().find(|(name, declared)| *declared == path && is_plain(name))?;
            let files = Worktree::new(self.path.join(path), self.git_dir.join("modules").join(name));
            let files = Worktree { cancel: self.cancel.clone(), ..files };
            Some(Submodule { name: name.to_owned(), path: path.to_owned(), commit: Oid::new(commit), files })
        });
        Ok(submodules.collect())
    }
}
