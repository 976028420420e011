//! The git folder that steps use: a repository of the worktree's own, at `.git`, which borrows the user's objects.
//!
//! Whatever a step does to its stash, settings, hooks or refs stays there. `runner`'s git never works in this folder,
//! and `runner` follows no link in it when it writes, because a step could have put anything there.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::settings::{self, Setting};
use super::{Git, Result, Worktree};
use crate::ids::Oid;
use crate::remove::remove_all;

/// What an operation that was left half done keeps in a git folder.
const UNFINISHED: [&str; 10] = [
    "index.lock",
    "HEAD.lock",
    "packed-refs.lock",
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

/// The folders in which git-crypt and transcrypt look for their keys and scripts.
const KEY_FOLDERS: [&str; 2] = ["git-crypt", "crypt"];

/// An address that git cannot push to, and that says why in its error.
const NO_PUSH: &str = "/dev/null/only a run step or a publish step may push";

/// How the git of the next step is set up.
pub struct StepsGit<'a> {
    /// The user's settings for the repository.
    pub settings: &'a [Setting],
    /// A folder of hooks to use in place of the usual one.
    pub hooks: Option<&'a Path>,
    pub may_push: bool,
}

impl Worktree {
    pub fn steps_git_dir(&self) -> PathBuf {
        self.path.join(".git")
    }

    /// Puts the steps' `HEAD` at `head`, and gives them this worktree's index and the repository's refs. Their stash,
    /// settings and own refs stay.
    pub fn update_steps_git(&self, head: &Oid) -> Result<()> {
        let folder = self.steps_git_dir();
        let is_whole = folder.symlink_metadata().is_ok_and(|found| found.is_dir())
            && ["config", "refs", "objects/info/alternates"].iter().all(|name| folder.join(name).exists());
        if !is_whole {
            self.renew_steps_git(head)?;
        }
        UNFINISHED.iter().try_for_each(|name| remove_all(&folder.join(name)))?;
        replace(&folder.join("HEAD"), format!("{head}\n").as_bytes())?;
        // git compares the index's own time with those of the files in it.
        let written = fs::metadata(&self.index)?.modified()?;
        replace(&folder.join("index"), &fs::read(&self.index)?)?.set_modified(written)?;
        let refs = ["refs/heads", "refs/tags", "refs/remotes", "refs/notes"];
        let list = self.git(["for-each-ref", "--format=%(objectname) %(refname)"].into_iter().chain(refs));
        replace(&folder.join("packed-refs"), &list.bytes()?)?;
        Ok(())
    }

    /// Gives the steps a new git folder, which has nothing of earlier ones.
    pub fn renew_steps_git(&self, head: &Oid) -> io::Result<()> {
        let folder = self.steps_git_dir();
        remove_all(&folder)?;
        for name in ["objects/info", "objects/pack", "refs/heads", "refs/tags", "info"] {
            fs::create_dir_all(folder.join(name))?;
        }
        for name in ["shallow", "info/exclude", "info/attributes"] {
            if let Ok(bytes) = fs::read(self.common_dir.join(name)) {
                fs::write(folder.join(name), bytes)?;
            }
        }
        self.link_keys(&folder)?;
        self.reset_steps_settings(head)?;
        // This comes last, since it is the sign that the folder is whole.
        let objects = self.common_dir.join("objects");
        fs::write(folder.join("objects/info/alternates"), [objects.as_os_str().as_bytes(), b"\n"].concat())
    }

    /// Lets filters that encrypt files find their keys from `git_dir`.
    pub(super) fn link_keys(&self, git_dir: &Path) -> io::Result<()> {
        let present = KEY_FOLDERS.iter().filter(|name| self.common_dir.join(name).is_dir());
        present.into_iter().try_for_each(|name| symlink(self.common_dir.join(name), git_dir.join(name)))
    }

    /// Undoes what steps did to their settings and hooks.
    pub fn reset_steps_settings(&self, head: &Oid) -> io::Result<()> {
        let is_sha256 = head.as_str().len() == 64;
        let mut own = vec![
            Setting::new("core.repositoryformatversion", if is_sha256 { "1" } else { "0" }),
            Setting::new("core.bare", "false"),
            Setting::new("include.path", self.steps_settings_file().display().to_string()),
        ];
        own.extend(is_sha256.then(|| Setting::new("extensions.objectformat", "sha256")));
        replace(&self.steps_git_dir().join("config"), settings::file_text(&own).as_bytes())?;
        copy_hooks(&self.common_dir.join("hooks"), &self.steps_git_dir().join("hooks"))
    }

    /// The file that the steps' configuration includes. They cannot write it.
    fn steps_settings_file(&self) -> PathBuf {
        self.git_dir.join("steps.config")
    }

    pub fn configure_steps_git(&self, wanted: &StepsGit<'_>) -> io::Result<()> {
        let mut all = wanted.settings.to_vec();
        let fixed = ["gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false", "core.sparseCheckout=false"];
        // A commit that a step makes is never delivered as it is, and the signer could not write its own files.
        let fixed = fixed.iter().chain(&["commit.gpgSign=false"]).filter_map(|setting| setting.split_once('='));
        all.extend(fixed.map(|(key, value)| Setting::new(key, value)));
        all.extend(wanted.hooks.map(|folder| Setting::new("core.hooksPath", folder.display().to_string())));
        if !wanted.may_push {
            all.retain(|setting| !matches!(setting.parts(), ("remote", _, "pushurl")));
            let remotes = wanted.settings.iter().filter_map(|setting| match setting.parts() {
                ("remote", Some(name), "url") => Some(name),
                _ => None,
            });
            all.extend(remotes.map(|name| Setting::new(format!("remote.{name}.pushurl"), NO_PUSH)));
        }
        let (file, text) = (self.steps_settings_file(), settings::file_text(&all));
        if fs::read(&file).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(());
        }
        // Another step may be reading it.
        let mut new = tempfile::NamedTempFile::new_in(&self.git_dir)?;
        new.write_all(text.as_bytes())?;
        Ok(new.persist(file).map(drop)?)
    }

    /// Writes the message for the commit hooks where they expect it, and gives that path.
    pub fn propose_message(&self, message: &str) -> io::Result<PathBuf> {
        let file = self.steps_git_dir().join("COMMIT_EDITMSG");
        replace(&file, format!("{}\n", message.trim().replace('\0', "")).as_bytes()).map(|_| file)
    }

    /// The commit that the steps' `HEAD` is at.
    pub fn steps_head(&self) -> Option<Oid> {
        let head = self.read_steps_file("HEAD")?;
        let Some(name) = head.trim().strip_prefix("ref: ") else { return object_id(&head) };
        let packed = || {
            let refs = self.read_steps_file("packed-refs")?;
            refs.lines().find_map(|line| object_id(line.strip_suffix(name)?.strip_suffix(' ')?))
        };
        self.read_steps_file(name).map_or_else(packed, |loose| object_id(&loose))
    }

    /// The commits that a step merged, or began to merge, into `base`. Their history is copied to the repository.
    /// Without `any`, only commits that the repository has already count.
    pub fn merged_by_step(&self, base: &Oid, any: bool) -> Result<Vec<Oid>> {
        let unfinished = self.read_steps_file("MERGE_HEAD").unwrap_or_default();
        let mut merged: Vec<_> = unfinished.lines().filter_map(object_id).collect();
        let is_known = |commit: &Oid| self.git(["cat-file", "-e", commit.as_str()]).text().is_ok();
        if let Some(head) = self.steps_head().filter(|head| head != base) {
            let range = ["rev-list", "--first-parent", "--parents", head.as_str(), "--not", base.as_str()];
            // A step may have left its `HEAD` anywhere, also where there is no commit.
            for line in self.with_steps_objects(self.git(range)).text().unwrap_or_default().lines() {
                let mut commits = line.split(' ').map(Oid::new);
                // A fast-forward leads to a commit that was there before.
                if let Some(reached) = commits.next().filter(is_known) {
                    let is_ahead = self.git(["merge-base", "--is-ancestor", base.as_str(), reached.as_str()]).ask()?.0;
                    merged.extend(is_ahead.then_some(reached));
                    break;
                }
                merged.extend(commits.skip(1));
            }
        }
        merged.retain(|commit| is_known(commit) || (any && self.import_from_steps(commit, base).is_ok()));
        Ok(merged)
    }

    /// Copies to the repository the objects of the commit `wanted` that `known` does not have.
    fn import_from_steps(&self, wanted: &Oid, known: &Oid) -> Result<()> {
        let pack = self.with_steps_objects(self.git(["pack-objects", "--quiet", "--revs", "--stdout"]));
        let pack = pack.stdin(format!("{wanted}\n^{known}\n")).bytes()?;
        self.git(["unpack-objects", "-q"]).stdin(pack).text().map(drop)
    }

    /// The tags that steps have made, each as its ref and its object. The repository's own are in `packed-refs`.
    pub fn steps_tags(&self) -> BTreeSet<(String, Oid)> {
        let folder = self.steps_git_dir();
        let tag = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(&folder).ok()?.to_str()?;
            Some((name.to_owned(), object_id(&self.read_steps_file(name)?)?))
        };
        WalkDir::new(folder.join("refs/tags")).min_depth(1).into_iter().flatten().filter_map(tag).collect()
    }

    /// Makes one of [`Self::steps_tags`] in the repository.
    pub fn keep_steps_tag(&self, name: &str, object: &Oid) -> Result<()> {
        self.import_from_steps(object, &Oid::new(self.git(["rev-parse", "HEAD"]).text()?.trim()))?;
        self.git(["update-ref", name, object.as_str()]).text().map(drop)
    }

    /// The files that git ignores and that a step added all the same.
    pub fn force_added_by_step(&self) -> Result<Vec<PathBuf>> {
        let list = || self.git(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
        // An index that cannot be read adds nothing.
        let mut added = list().index(self.steps_git_dir().join("index")).fields().unwrap_or_default();
        if !added.is_empty() {
            let tracked: HashSet<_> = list().fields()?.into_iter().collect();
            added.retain(|file| !tracked.contains(file) && self.path.join(file).is_file());
        }
        Ok(added.into_iter().map(PathBuf::from).collect())
    }

    fn with_steps_objects(&self, git: Git) -> Git {
        // In quotes, the path may hold the colon that otherwise separates two.
        let quoted = serde_json::Value::from(self.steps_git_dir().join("objects").display().to_string());
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted.to_string())
    }

    fn read_steps_file(&self, name: &str) -> Option<String> {
        Some(self.steps_git_dir().join(name))
            .filter(|file| file.is_file())
            .and_then(|file| fs::read_to_string(file).ok())
    }
}

fn object_id(text: &str) -> Option<Oid> {
    let id = text.trim();
    (matches!(id.len(), 40 | 64) && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then(|| Oid::new(id))
}

/// Writes a new file in place of whatever is at `path`.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<File> {
    remove_all(path)?;
    let mut file = File::create_new(path)?;
    file.write_all(bytes).map(|()| file)
}

/// Gives steps the user's hooks, so that they can try them.
fn copy_hooks(from: &Path, to: &Path) -> io::Result<()> {
    remove_all(to)?;
    fs::create_dir(to)?;
    for entry in WalkDir::new(from).min_depth(1).into_iter().filter_entry(super::hooks::is_wanted).flatten() {
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match fs::read_link(entry.path()) {
            Ok(target) => symlink(target, copy)?,
            Err(_) if entry.file_type().is_dir() => fs::create_dir(copy)?,
            Err(_) => _ = fs::copy(entry.path(), copy)?,
        }
    }
    Ok(())
}
