//! The caches of build tools. Each worktree has its own, so what an agent does to them reaches nobody else.
//!
//! To spare downloads, a worktree's caches start as a copy of the project's *clean caches*. No step can write those.
//! They are copied from a worktree in which nothing has run but `setup` and checks on the commit that a run started from.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use super::worktree::mirror::{make_folders, mirror};
use super::worktree::stat_cache::Moment;
use crate::private::make_private;
use crate::remove::remove_all;
use crate::toolchain::caches::{self, Borrowed, ToolFolders};

pub struct CleanCaches {
    /// Holds `files`, and the file `unfinished` while those are being changed.
    folder: PathBuf,
    checkout: PathBuf,
    /// Set once this process has brought the links to the user's files up to date.
    linked: OnceLock<()>,
}

impl CleanCaches {
    pub fn new(folder: PathBuf, checkout: PathBuf) -> Self {
        Self { folder, checkout, linked: OnceLock::new() }
    }

    /// Resets a worktree's caches to the clean ones. They were last known to be right at the moment `since`.
    pub fn restore(&self, tools: &ToolFolders, since: Option<Moment>) -> io::Result<()> {
        if self.linked.get().is_none() {
            self.change(|files| link_users_files(files, &self.checkout))?;
            _ = self.linked.set(());
        }
        let lock = self.lock_file()?;
        lock.lock_shared()?;
        mirror(&self.whole_files()?, &tools.caches, since)
    }

    /// Makes a worktree's caches the clean ones.
    pub fn replace_with(&self, tools: &ToolFolders) -> io::Result<()> {
        self.change(|files| mirror(&tools.caches, files, None))
    }

    pub fn remove(&self) -> io::Result<()> {
        if self.folder.exists() { self.change(remove_all) } else { Ok(()) }
    }

    fn change(&self, change: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let (lock, unfinished) = (self.lock_file()?, self.folder.join("unfinished"));
        lock.lock()?;
        let files = self.whole_files()?;
        File::create(&unfinished)?;
        change(&files)?;
        fs::remove_file(unfinished)
    }

    /// The folder of the files. A change that was cut short may have left half a package, so then it is emptied.
    fn whole_files(&self) -> io::Result<PathBuf> {
        let files = self.folder.join("files");
        if self.folder.join("unfinished").exists() {
            remove_all(&files)?;
        }
        fs::create_dir_all(&files).map(|()| files)
    }

    fn lock_file(&self) -> io::Result<File> {
        make_private(&self.folder)?;
        File::open(&self.folder)
    }
}

/// Readies the folders for runs in the user's checkout. They last from one run to the next.
pub fn prepare_for_checkout(tools: &ToolFolders, checkout: &Path) -> io::Result<()> {
    make_private(&tools.caches)?;
    start_build_folder(&tools.builds)?;
    link_users_files(&tools.caches, checkout)
}

/// Empties a worktree's build folder, but for the files that it starts with.
pub fn renew_build_folder(tools: &ToolFolders) -> io::Result<()> {
    remove_all(&tools.builds)?;
    start_build_folder(&tools.builds)
}

fn start_build_folder(builds: &Path) -> io::Result<()> {
    make_private(builds)?;
    for (users, place) in caches::build_folder_files() {
        let copy = builds.join(place);
        if users.is_file() && copy.symlink_metadata().is_err() && make_folders(builds, Path::new(place)) {
            fs::copy(users, copy)?;
        }
    }
    Ok(())
}

/// Links what the tools need of the user's into `root`, and removes links to files that the user no longer has.
fn link_users_files(root: &Path, checkout: &Path) -> io::Result<()> {
    for entry in WalkDir::new(root).into_iter().flatten() {
        let leads_out = || fs::read_link(entry.path()).is_ok_and(|target| target.is_absolute());
        if entry.path_is_symlink() && leads_out() && !entry.path().exists() {
            fs::remove_file(entry.path())?;
        }
    }
    // Many tools expect the folder of `XDG_CACHE_HOME` to be there.
    make_folders(root, Path::new("xdg/any"));
    let has = |sign: &str| {
        let parts = fs::read_dir(checkout).into_iter().flatten().flatten().map(|entry| entry.path());
        parts.chain([checkout.to_owned()]).any(|part| part.join(sign).exists())
    };
    for borrowed in caches::borrowed(root).filter(|borrowed| borrowed.sign.is_none_or(has)) {
        let users = borrowed.folder();
        for name in entries_of(borrowed, &users) {
            let place = Path::new(borrowed.place).join(&name);
            if root.join(&place).symlink_metadata().is_err() && make_folders(root, &place) {
                symlink(users.join(&name), root.join(&place))?;
            }
        }
    }
    Ok(())
}

/// The paths in `folder` that are to be linked. A glob with `**` stands for files only.
fn entries_of(borrowed: &Borrowed, folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for glob in borrowed.entries {
        let matcher: GlobMatcher =
            GlobBuilder::new(glob).literal_separator(true).build().expect("the table is valid").compile_matcher();
        let start: PathBuf = glob.split('/').take_while(|part| !part.contains('*')).collect();
        let is_deep = glob.contains("**");
        let depth = if is_deep { usize::MAX } else { glob.split('/').count() - start.iter().count() };
        let entries = WalkDir::new(folder.join(start)).max_depth(depth).into_iter().flatten();
        let entries = entries.filter(|entry| !(is_deep && entry.file_type().is_dir()));
        let names = entries.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()));
        found.extend(names.filter(|name| matcher.is_match(name)));
    }
    found
}
