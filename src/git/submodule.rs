//! A worktree's submodules: filling them, and noticing work in them that a commit of the worktree would not hold.
//!
//! Each is cloned into the worktree's git folder, from the user's copy where that has the commit. The repository's
//! settings are not touched, as `git submodule init` would touch them. Steps get a git folder of their own in each.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::{Git, GitError, Result, StepsGit, Worktree, settings};
use crate::ids::Oid;
use crate::remove::remove_all;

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
            if !(files.exists() && files.unlock().is_ok() && files.check_out(commit).is_ok()) {
                remove_all(&files.git_dir)?;
                remove_all(&files.path)?;
                let mut update = self.git(["submodule", "update", "--quiet", "--force", "--checkout"]);
                update = update.config(format!("submodule.{name}.active=true"));
                let has_commit = || Git::new(&source, ["cat-file", "-e", commit.as_str()]).text().is_ok();
                if source.join(".git").exists() && has_commit() {
                    update = update.config(format!("submodule.{name}.url={}", source.display()));
                    update = update.config("protocol.file.allow=always");
                } else if self.declared(name, "update")? == "none" {
                    // It is not fetched unless someone asks for it.
                    std::fs::create_dir_all(&files.path)?;
                    continue;
                } else {
                    update = update.config(format!("submodule.{name}.url={}", self.address_of(name)?));
                }
                update.arg("--").arg(path).env("GIT_LITERAL_PATHSPECS", "1").text().map_err(|error| {
                    let help = "run `git submodule update --init --recursive` in your checkout";
                    let stderr = format!("the submodule `{path}` cannot be fetched ({help}): {error}");
                    GitError::Failed { command: "submodule".to_owned(), stderr }
                })?;
                let settings = settings::of_repository(files.git(settings::LIST))?;
                files.configure_steps_git(&StepsGit { settings: &settings, hooks: None, may_push: false })?;
            }
            files.remove_files(&if wipe { files.others()? } else { files.status()?.untracked })?;
            // Nothing that a step kept in a submodule's git folder outlasts it, so no later step runs its hooks.
            remove_all(&files.steps_git_dir())?;
            files.update_steps_git(commit)?;
            files.fill_submodules(&source, wipe)?;
        }
        Ok(())
    }

    /// The files and folders in submodules, at any depth, that those do not track.
    pub fn others_in_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut others = Vec::new();
        for Submodule { path, files, .. } in self.submodules()?.iter().filter(|submodule| submodule.files.exists()) {
            let inside = [files.others()?, files.others_in_submodules()?].concat();
            others.extend(inside.iter().map(|name| Path::new(path).join(name)));
        }
        Ok(others)
    }

    /// A setting of the submodule in `.gitmodules`.
    fn declared(&self, name: &str, key: &str) -> Result<String> {
        Ok(self.git(["config", "--blob", ":.gitmodules", &format!("submodule.{name}.{key}")]).ask()?.1)
    }

    /// The submodule's URL: the user's own for it, or the declared one, which may count from that of `origin`.
    fn address_of(&self, name: &str) -> Result<String> {
        if let (true, own) = self.git(["config", &format!("submodule.{name}.url")]).ask()? {
            return Ok(own);
        }
        let declared = self.declared(name, "url")?;
        if !declared.starts_with("./") && !declared.starts_with("../") {
            return Ok(declared);
        }
        let origin = self.git(["config", "remote.origin.url"]).ask()?.1;
        let (mut start, mut rest) = (format!("{}/", origin.trim_end_matches('/')), declared.trim_start_matches("./"));
        while let Some(further) = rest.strip_prefix("../") {
            let parent = start[..start.len().saturating_sub(1)].rfind(['/', ':']).map_or(0, |at| at + 1);
            start.truncate(parent);
            rest = further;
        }
        Ok(start + rest)
    }

    /// Follows a step that has put this submodule at another commit.
    fn follow_step(&self, commit: &Oid) -> Result<()> {
        let Some(head) = self.steps_head().filter(|head| head != commit) else { return Ok(()) };
        // git serves a fetch without running any setting or hook of the repository that it reads.
        let fetch = self.git(["fetch", "--quiet", "--no-recurse-submodules", "--"]).arg(self.steps_git_dir());
        fetch.arg("HEAD").arg("+refs/remotes/*:refs/remotes/*").config("protocol.file.allow=always").text()?;
        self.set_head(&head)?;
        self.set_index(&head)
    }

    /// Names the edits in a submodule, or a commit there that is nowhere else.
    pub fn edited_submodule(&self) -> Result<Option<String>> {
        let found = self.first_edit()?;
        Ok(found.map(|(path, what)| format!("the edits inside the submodule `{path}` ({what})")))
    }

    fn first_edit(&self) -> Result<Option<(String, String)>> {
        for Submodule { path, commit, files, .. } in self.submodules()? {
            if !files.exists() {
                continue;
            }
            files.follow_step(&commit)?;
            let status = files.status()?;
            let new = self.not_ignored(&path, status.untracked)?;
            if let Some(file) = status.modified.iter().chain(&status.deleted).chain(&new).next() {
                return Ok(Some((path, format!("such as {}", file.display()))));
            }
            let unpublished = files.git(["rev-list", "-1", "HEAD", "--not", "--remotes", "--tags", commit.as_str()]);
            if status.staged || !unpublished.text()?.is_empty() {
                return Ok(Some((path, "staged or committed there".to_owned())));
            }
            if let Some((inner, what)) = files.first_edit()? {
                return Ok(Some((format!("{path}/{inner}"), what)));
            }
        }
        Ok(None)
    }

    /// Of the new `files` in the submodule at `path`, those that this worktree's rules do not call build output.
    fn not_ignored(&self, path: &str, mut files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        if !files.is_empty() {
            let name = |file: &PathBuf| format!("./{path}/{}", file.display());
            let names: String = files.iter().map(|file| name(file) + "\0").collect();
            let ignored = self.git(["check-ignore", "--no-index", "-z", "--stdin"]).stdin(names).ask()?.1;
            let ignored: HashSet<_> = ignored.split('\0').collect();
            files.retain(|file| !ignored.contains(&*name(file)));
        }
        Ok(files)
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
            let files = self.nested(path, self.git_dir.join("modules").join(name));
            Some(Submodule { name: name.to_owned(), path: path.to_owned(), commit: Oid::new(commit), files })
        });
        Ok(submodules.collect())
    }
}
