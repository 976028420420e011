//! A repository's worktrees on disk: whose each one is, and making, taking over and removing them.
//!
//! Beside each worktree `NAME` lie `runner`'s git folder for it, the folders of its build tools, and `NAME.json`, its
//! record. A process that uses the worktree holds a lock on the record, so two runners never share one and a killed
//! runner holds none. The record comes first and goes last, so whatever is half made or half removed can be found.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt as _, OpenOptionsExt as _};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::checkout::OpenWorktree;
use super::prepared;
use super::stat_cache::Moment;
use crate::executor::Broken;
use crate::executor::caches::CleanCaches;
use crate::executor::secrets::KnownSecrets;
use crate::git::settings::{self, Setting};
use crate::git::{Git, Hooks, Repo, Worktree};
use crate::ids::{Oid, RunId, StepPath};
use crate::job::Secrets;
use crate::private::make_private;
use crate::process;
use crate::remove::remove_all;
use crate::retry::retry;
use crate::toolchain::caches::ToolFolders;

pub struct Pool {
    pub(in crate::executor) repo: Repo,
    /// The user's checkout.
    pub(in crate::executor) project: PathBuf,
    folder: PathBuf,
    /// Set once a worktree has been found to hold real files in place of LFS pointers.
    pub(in crate::executor) lfs_works: OnceLock<()>,
    pub(in crate::executor) caches: CleanCaches,
    /// The values that must not enter a commit.
    pub(in crate::executor) secrets: KnownSecrets,
    users_git: OnceLock<UsersGit>,
}

/// What the steps' git folders take from the user's. It is read once for each process.
pub(in crate::executor) struct UsersGit {
    pub settings: Vec<Setting>,
    pub hooks: Hooks,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Without a lease the worktree is free for any.
    #[serde(rename = "lane")]
    pub lease: Option<String>,
    /// The last run that used it.
    pub run: Option<RunId>,
    /// The lease's last job, if that was one whose edits count.
    pub writing: Option<Writing>,
    /// Why it must stay as it is: it holds work that is in no commit.
    pub kept: Option<String>,
    /// The lease that it was in when it was set aside.
    pub kept_from: Option<String>,
    /// Whether none of its ignored files can be an agent's work.
    pub agent_free: bool,
    /// Whether its caches have met no code but that of the commit which a run started from.
    pub clean_caches: bool,
    /// When its caches, and what `setup` made, were last known to be as their saved copies have them.
    pub restored: Option<Moment>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Writing {
    pub step: StepPath,
    pub base: Oid,
    /// `base`, or the edits that the job started with.
    pub target: Oid,
    /// The files that the job found: `target` and what `setup` left. Not set until they were all there.
    pub laid: Option<Oid>,
}

/// A worktree that this process has to itself.
pub struct Claim {
    pub tree: Worktree,
    pub record: Record,
    pub file: File,
}

/// What a worktree is good for now.
#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    /// A runner has it.
    InUse,
    /// Processes of a `service` step run in it. Ending the processes with these ids ends them.
    Serving(Vec<String>),
    /// It was set aside, for this reason.
    Kept(String),
    /// It has edits of this step, its lease's last.
    Edited(StepPath),
    /// A lease that was never released would find its ignored files there.
    Reserved,
    Free,
}

pub(in crate::executor) fn presence_folder(worktrees: &Path) -> PathBuf {
    worktrees.with_file_name("processes")
}

pub(in crate::executor) fn service_markers(worktree: &Path) -> PathBuf {
    worktree.with_extension("service")
}

pub(in crate::executor) fn tool_folders(worktree: &Path) -> ToolFolders {
    ToolFolders { caches: worktree.with_extension("caches"), builds: worktree.with_extension("builds") }
}

pub(in crate::executor) fn has_service(worktree: &Path) -> bool {
    !process::services(&service_markers(worktree)).is_empty()
}

impl Pool {
    pub fn new(repo: Repo, project: PathBuf, folder: PathBuf) -> Self {
        let caches = CleanCaches::new(folder.with_file_name("caches"), project.clone());
        let (lfs_works, secrets, users_git) = Default::default();
        Self { repo, project, folder, lfs_works, caches, secrets, users_git }
    }

    /// Has it keep these values out of commits.
    pub(in crate::executor) fn guarding(self, secrets: &Secrets) -> Self {
        Self { secrets: self.secrets.and(secrets), ..self }
    }

    pub(in crate::executor) fn users_git(&self) -> Result<&UsersGit, Broken> {
        if let Some(known) = self.users_git.get() {
            return Ok(known);
        }
        let settings = settings::of_repository(Git::new(&self.project, settings::LIST))?;
        let hooks = Hooks::of(&self.project)?;
        Ok(self.users_git.get_or_init(|| UsersGit { settings, hooks }))
    }

    /// The worktree that `lease` had in an earlier process, once nothing of that process is alive.
    pub(in crate::executor) fn take_over(&self, lease: &str) -> Result<Option<Claim>, Broken> {
        let is_wanted = |record: &Record| record.lease.as_deref() == Some(lease);
        let Some(path) = self.paths().into_iter().find(|path| is_wanted(&read(path))) else { return Ok(None) };
        let claim = retry::<_, Broken>(|| {
            self.claim(&path)?.ok_or_else(|| format!("another runner is using {}", path.display()).into())
        })?;
        process::await_sweeps(&presence_folder(&self.folder))?;
        Ok(Some(claim).filter(|claim| is_wanted(&claim.record)))
    }

    /// The worktree that was last set aside with edits that `step` made in `lease`.
    pub(in crate::executor) fn take_back(&self, lease: &str, step: &StepPath) -> Result<Option<Claim>, Broken> {
        let is_wanted = |record: Record| {
            record.kept_from.as_deref() == Some(lease) && record.writing.is_some_and(|it| it.step == *step)
        };
        let wanted = self.paths().into_iter().filter(|path| is_wanted(read(path)));
        let latest =
            wanted.max_by_key(|path| path.with_extension("json").metadata().and_then(|file| file.modified()).ok());
        latest.map_or(Ok(None), |path| self.claim(&path))
    }

    /// A free worktree, or else a claim on a new one that is yet to be made. Build output that an agent may have
    /// touched serves only another agent, so agents and checks each get the kind that keeps theirs.
    pub(in crate::executor) fn take_free(&self, for_agent: bool) -> Result<Claim, Broken> {
        let is_free = |record: &Record| record.lease.is_none() && record.kept.is_none();
        loop {
            let mut free = self.paths();
            free.retain(|path| is_free(&read(path)) && !has_service(path));
            free.sort_by_cached_key(|path| read(path).agent_free == for_agent);
            if let Some(claim) = free.iter().filter_map(|path| self.claim(path).ok()?).find(|it| is_free(&it.record)) {
                return Ok(claim);
            }
            make_private(&self.folder)?;
            let path = self.folder.join(format!("runner-{:010x}", fastrand::u64(..1 << 40)));
            File::options().create_new(true).write(true).mode(0o600).open(path.with_extension("json"))?;
            // Somebody else may be quicker to take it.
            if let Some(claim) = self.claim(&path)?.filter(|claim| is_free(&claim.record)) {
                return Ok(claim);
            }
        }
    }

    fn claim(&self, path: &Path) -> Result<Option<Claim>, Broken> {
        let record = path.with_extension("json");
        let file = match File::options().read(true).write(true).open(&record) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        if file.try_lock().is_err() || !record.exists() {
            return Ok(None);
        }
        Ok(Some(Claim { tree: self.repo.worktree(path.to_owned())?, record: read(path), file }))
    }

    /// Every worktree that has a record.
    fn paths(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let records = entries.filter(|path| path.extension().is_some_and(|end| end == "json"));
        let mut paths: Vec<_> = records.map(|path| path.with_extension("")).collect();
        paths.sort();
        paths
    }

    /// Makes the worktree anew, without files, whatever is left of it.
    pub(in crate::executor) fn make(&self, claim: &mut Claim, head: &Oid) -> Result<(), Broken> {
        remove_files(&claim.tree)?;
        let cancel = claim.tree.cancel.take();
        claim.tree = self.repo.worktree(claim.tree.path.clone())?;
        claim.tree.cancel = cancel;
        Ok(claim.tree.create(head)?)
    }

    pub(in crate::executor) fn remove(&self, claim: &Claim) -> io::Result<()> {
        remove_files(&claim.tree)?;
        let ToolFolders { caches, builds } = tool_folders(&claim.tree.path);
        [caches, builds, claim.tree.path.with_extension("json")].iter().try_for_each(|path| remove_all(path))
    }

    /// Tells `doomed` how each worktree stands and whose it was last. One that is not busy is removed if it says so,
    /// and the clean caches go with the last one.
    pub fn sweep(&self, mut doomed: impl FnMut(&Path, Option<&RunId>, Standing) -> bool) -> io::Result<()> {
        process::await_sweeps(&presence_folder(&self.folder))?;
        let before = self.paths();
        for path in &before {
            let Some(worktree) = self.claim(path).map_err(io::Error::other)?.map(OpenWorktree::own) else {
                doomed(path, read(path).run.as_ref(), Standing::InUse);
                continue;
            };
            let (run, services) = (worktree.claim.record.run.as_ref(), process::services(&service_markers(path)));
            if !services.is_empty() {
                doomed(path, run, Standing::Serving(services));
            } else if doomed(path, run, worktree.standing(self)) {
                self.remove(&worktree.claim)?;
            }
        }
        if !before.is_empty() && self.paths().is_empty() { self.caches.remove() } else { Ok(()) }
    }
}

fn remove_files(tree: &Worktree) -> io::Result<()> {
    let beside = [prepared::record_file, prepared::saved_folder, service_markers].map(|place| place(&tree.path));
    [&tree.git_dir].into_iter().chain(&beside).chain([&tree.path]).try_for_each(|path| remove_all(path))
}

impl Claim {
    /// One write puts the record in place, so a kill never leaves half of one. Only the first line counts.
    pub fn save(&self) -> io::Result<()> {
        self.file.write_all_at(&[serde_json::to_vec(&self.record)?, vec![b'\n']].concat(), 0)
    }
}

impl Drop for Claim {
    /// A child that another thread is just starting shares the file for an instant, and would keep it locked.
    fn drop(&mut self) {
        _ = self.file.unlock();
    }
}

fn read(worktree: &Path) -> Record {
    let bytes = fs::read(worktree.with_extension("json")).unwrap_or_default();
    let damaged = |_| Record { kept: Some("its record is damaged".to_owned()), ..Record::default() };
    match bytes.split(|byte| *byte == b'\n').next() {
        Some([]) | None => Record::default(),
        Some(line) => serde_json::from_slice(line).unwrap_or_else(damaged),
    }
}
