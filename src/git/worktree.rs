//! A folder of files, and the git folder through which `runner` works on them.
//!
//! That git folder shares the user's objects and settings, but the user's repository does not list it. Both places are
//! named on every call. The `.git` among the files is never consulted, because whoever worked there could have given it
//! settings of their own, which git would run. For the same reason git never looks into a nested repository.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::settings::Overrides;
use super::{Git, Repo, Result};
use crate::ids::Oid;
use crate::remove::remove_all;

/// Whatever the user prefers for their own checkout, ours are whole and notice every edit.
const SETTINGS: [&str; 9] = [
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "index.sparse=false",
];

#[derive(Debug, Clone)]
pub struct Worktree {
    pub path: PathBuf,
    pub git_dir: PathBuf,
    /// The git folder that holds the objects, refs and settings.
    pub common_dir: PathBuf,
    pub index: PathBuf,
    /// Stops any git that is slow to finish here.
    pub cancel: Option<CancellationToken>,
    overrides: Overrides,
}

/// How the files differ from the index.
#[derive(Debug, Default)]
pub struct Status {
    /// Whether the index also differs from `HEAD`.
    pub staged: bool,
    pub modified: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
    /// Files, and repositories, whose paths end in a slash.
    pub untracked: Vec<PathBuf>,
    /// Folders that are ignored with all that could be put in them.
    pub ignored: Vec<PathBuf>,
}

impl Status {
    pub fn is_clean(&self) -> bool {
        !self.staged && self.modified.is_empty() && self.deleted.is_empty() && self.untracked.is_empty()
    }
}

impl Repo {
    /// The worktree at `path`, which need not exist. Its git folder lies beside it.
    pub fn worktree(&self, path: PathBuf) -> Result<Worktree> {
        // The first release kept that folder in the user's repository, and a parked run may still have one there.
        let registered = self.dir.join("worktrees").join(path.file_name().unwrap_or_default());
        let git_dir = if registered.is_dir() { registered } else { path.with_extension("git") };
        Ok(Worktree { index: git_dir.join("index"), git_dir, ..self.files_with_index(&path, &path)? })
    }

    /// The repository that the worktree at `path` was made for.
    pub fn behind_worktree(path: &Path) -> Option<Self> {
        let dir = fs::read_to_string(path.with_extension("git").join("commondir")).ok()?;
        Some(Self { dir: dir.into() })
    }

    /// The files in `folder`, seen through the index file `index`.
    pub fn files_with_index(&self, folder: &Path, index: &Path) -> Result<Worktree> {
        Ok(Worktree {
            path: folder.to_owned(),
            git_dir: self.dir.clone(),
            common_dir: self.dir.clone(),
            index: index.to_owned(),
            cancel: None,
            overrides: self.overrides()?,
        })
    }

    /// Commits the files of `folder` as they are, less the ignored ones, through the private index file `index`.
    pub fn snapshot(&self, folder: &Path, index: &Path) -> Result<Oid> {
        index.parent().map_or(Ok(()), fs::create_dir_all)?;
        let turn = fs::File::create(index.with_added_extension("turn"))?;
        turn.lock()?;
        // Nobody else uses this index now, so a lock on it was left by a kill.
        remove_all(&index.with_added_extension("lock"))?;
        if !self.dir.join("refs").exists() {
            fs::create_dir_all(&self.dir)?;
            self.git(["init", "--quiet", "--bare", "--template="]).text()?;
        }
        let files = self.files_with_index(folder, index)?;
        // A tracked file counts even if a rule would ignore it.
        if !index.exists()
            && let Ok(head) = Git::new(folder, ["rev-parse", "--verify", "HEAD"]).text()
        {
            files.set_index(&Oid::new(head))?;
        }
        let state: Vec<_> = index.parent().into_iter().chain([&*self.dir]).collect();
        let is_state = |path: &Path| state.iter().any(|own| *own != folder && folder.join(path).starts_with(own));
        self.checkpoint(&files.stage(files.with_new_repositories_opened(files.status()?, is_state)?)?, &[])
    }
}

impl Worktree {
    /// Makes the two folders, with `HEAD` at `head` and no files yet.
    pub fn create(&self, head: &Oid) -> Result<()> {
        fs::create_dir_all(&self.path)?;
        fs::create_dir_all(&self.git_dir)?;
        fs::write(self.git_dir.join("commondir"), self.common_dir.as_os_str().as_bytes())?;
        self.link_keys(&self.git_dir)?;
        if self.common_dir.join("reftable").is_dir() {
            // In that format `HEAD` is kept in a table, and the file only marks a git folder.
            fs::create_dir(self.git_dir.join("reftable"))?;
            fs::write(self.git_dir.join("HEAD"), "ref: refs/heads/.invalid\n")?;
            return self.set_head(head);
        }
        Ok(fs::write(self.git_dir.join("HEAD"), format!("{head}\n"))?)
    }

    /// A repository of its own at `path` among these files, such as a submodule.
    pub(super) fn nested(&self, path: &str, git_dir: PathBuf) -> Self {
        let (index, common_dir) = (git_dir.join("index"), git_dir.clone());
        Self { path: self.path.join(path), git_dir, common_dir, index, ..self.clone() }
    }

    pub(super) fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Git {
        let git = Git::new(&self.path, args).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.path);
        let git = SETTINGS.into_iter().fold(git, Git::config).overridden(&self.overrides);
        git.index(self.index.clone()).stopped_by(self.cancel.clone())
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir() && self.git_dir.join("HEAD").is_file()
    }

    /// Makes `HEAD`, the index and the tracked files those of `commit`.
    pub fn check_out(&self, commit: &Oid) -> Result<()> {
        self.git(["checkout", "--quiet", "--force", "--detach", commit.as_str(), "--"]).text().map(drop)
    }

    /// Makes the index and the tracked files those of `content`.
    pub fn set_files(&self, content: &Oid) -> Result<()> {
        self.git(["read-tree", "--reset", "-u", content.as_str()]).text().map(drop)
    }

    pub fn set_index(&self, content: &Oid) -> Result<()> {
        self.git(["read-tree", "--reset", content.as_str()]).text().map(drop)
    }

    /// Detaches `HEAD` at `commit`. A branch that it was on stays where it is.
    pub fn set_head(&self, commit: &Oid) -> Result<()> {
        self.git(["update-ref", "--no-deref", "HEAD", commit.as_str()]).text().map(drop)
    }

    /// Removes the locks of a git that was killed here.
    pub fn unlock(&self) -> io::Result<()> {
        ["index.lock", "HEAD.lock"].iter().try_for_each(|name| remove_all(&self.git_dir.join(name)))
    }

    pub fn status(&self) -> Result<Status> {
        let options = ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty", "--no-renames"];
        // The index is ours, and a refreshed one spares the next call from reading the files again.
        let git =
            self.git(["status", "--porcelain=v1", "-z"].into_iter().chain(options)).env("GIT_OPTIONAL_LOCKS", "1");
        let mut status = Status::default();
        for entry in fields(&git.bytes()?) {
            let &[in_index, in_folder, b' ', ref name @ ..] = entry else { continue };
            status.staged |= !b" ?!".contains(&in_index);
            match in_folder {
                b'!' if name.ends_with(b"/") => status.ignored.push(path(name)),
                b'!' | b' ' => {}
                b'?' => status.untracked.push(path(name)),
                b'D' => status.deleted.push(path(name)),
                _ => status.modified.push(path(name)),
            }
        }
        Ok(status)
    }

    /// Those of `files` whose bytes are exactly what the index has.
    pub fn verbatim<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Result<HashSet<PathBuf>> {
        let names: Vec<_> = files.filter_map(|file| file.to_str()).filter(|name| !name.contains('\n')).collect();
        if names.is_empty() {
            return Ok(HashSet::new());
        }
        let lines = |prefix: &str| names.iter().map(|name| format!("{prefix}{name}\n")).collect::<String>();
        let actual = self.git(["hash-object", "--no-filters", "--stdin-paths"]).stdin(lines("./")).text()?;
        let staged = self.git(["cat-file", "--batch-check=%(objectname)"]).stdin(lines(":0:")).text()?;
        let same = actual.lines().zip(staged.lines()).map(|(actual, staged)| actual == staged);
        Ok(names.iter().zip(same).filter(|(_, same)| *same).map(|(name, _)| name.into()).collect())
    }

    /// Everything that is not tracked, ignored or not. A folder without a tracked file stands for all that is in it.
    pub fn others(&self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.git(["ls-files", "-z", "--others", "--directory"]).bytes()?).map(path).collect())
    }

    /// The ignored files. A folder that holds nothing else stands for all that is in it.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let listed =
            self.git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).bytes()?;
        Ok(fields(&listed).map(path).collect())
    }

    /// Removes any `.git` from the tracked folders of `content`. git lists no such entry, not even as ignored.
    pub fn remove_nested_repositories(&self, content: &Oid) -> Result<()> {
        let entries = self.git(["ls-tree", "-r", "-d", "-z", content.as_str()]).bytes()?;
        let folders = fields(&entries).filter(|entry| entry.starts_with(b"040000"));
        let mut folders = folders.filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1));
        Ok(folders.try_for_each(|folder| remove_all(&self.path.join(path(folder)).join(".git")))?)
    }

    /// `status` with the files of each new repository in place of that, and without the new files that `skip` picks.
    pub fn with_new_repositories_opened(&self, mut status: Status, skip: impl Fn(&Path) -> bool) -> Result<Status> {
        let mut opened = Vec::new();
        loop {
            status.untracked.retain(|path| !skip(path));
            let is_repository =
                |path: &&PathBuf| path.as_os_str().as_bytes().ends_with(b"/") && !opened.contains(*path);
            let repositories: Vec<_> = status.untracked.iter().filter(is_repository).cloned().collect();
            if repositories.is_empty() {
                return Ok(status);
            }
            self.open(&repositories)?;
            opened.extend(repositories);
            status = self.status()?;
        }
    }

    /// Brings the index up to the files, and gives its tree.
    pub fn stage(&self, status: Status) -> Result<Oid> {
        self.update_index(&["--force-remove"], &status.deleted)?;
        self.update_index(&["--add", "--remove", "--replace"], &[status.modified, status.untracked].concat())?;
        self.git(["write-tree"]).text().map(Oid::new)
    }

    /// git would record a new repository, as `cargo new` or `git clone` makes one, as a link without its files. Once
    /// the index has an entry below it, it is an ordinary folder. That entry has no file, so staging drops it again.
    fn open(&self, repositories: &[PathBuf]) -> Result<()> {
        let start = format!("100644 {}\t", self.git(["hash-object", "-w", "--stdin"]).text()?);
        let entry = |folder: &PathBuf| [start.as_bytes(), folder.as_os_str().as_bytes(), b".runner-entry\0"].concat();
        let entries: Vec<_> = repositories.iter().flat_map(entry).collect();
        self.git(["update-index", "--replace", "-z", "--index-info"]).stdin(entries).text().map(drop)
    }

    fn update_index(&self, options: &[&str], paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let list: Vec<_> = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        self.git([&["update-index", "-z"], options, &["--stdin"]].concat()).stdin(list).text().map(drop)
    }

    /// Removes untracked files, and the folders that this leaves empty.
    pub fn remove_files(&self, paths: &[PathBuf]) -> io::Result<()> {
        for path in paths {
            remove_all(&self.path.join(path))?;
            let mut above = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            _ = above.try_for_each(|folder| fs::remove_dir(self.path.join(folder)));
        }
        Ok(())
    }

    /// A file that belongs in Git LFS, if no filter is set up to fetch it. git checks out its pointer and says nothing.
    pub fn unfiltered_lfs_file(&self) -> Result<Option<String>> {
        if self.git(["config", "--get-regexp", r"^filter\.lfs\.(process|smudge)$"]).ask()?.0 {
            return Ok(None);
        }
        Ok(self.git(["ls-files", "-z", "--", ":(attr:filter=lfs)"]).fields()?.into_iter().next())
    }
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
