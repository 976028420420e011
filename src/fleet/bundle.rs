//! A folder's files as a commit, with the commits that they speak of as its parents, so that one push carries it all.

use std::fs;
use std::path::{Component, Path};

use crate::git::{Git, Repo, Result};
use crate::ids::Oid;
use crate::store::write_private;

/// The file of a bundle that holds the job or the outcome.
pub const LETTER: &str = "letter.json";

/// A repository, and the remote through which its bundles travel.
#[derive(Debug, Clone)]
pub struct Post {
    pub repo: Repo,
    pub url: String,
}

impl Post {
    /// Pushes the files of `folder` to the new ref `name`, whatever any ignore rule or filter says of them.
    pub fn send(&self, folder: &Path, parents: &[&Oid], name: &str) -> Result<Oid> {
        let scratch = tempfile::tempdir()?;
        let git = |args: &[&str]| self.repo.git(args).env("GIT_INDEX_FILE", scratch.path().join("index"));
        let mut entries = Vec::new();
        for file in walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            let blob = git(&["hash-object", "-w", "--no-filters", "--"]).arg(file.path()).text()?;
            let inside = file.path().strip_prefix(folder).unwrap_or(file.path());
            entries.extend([b"100644 ", blob.as_bytes(), b"\t", inside.as_os_str().as_encoded_bytes(), b"\0"].concat());
        }
        git(&["update-index", "-z", "--index-info"]).stdin(entries).text()?;
        let bundle = self.repo.checkpoint(&Oid::new(git(&["write-tree"]).text()?), parents)?;
        self.to_remote(&["push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags"])
            .arg(format!("{bundle}:{name}"))
            .text()?;
        Ok(bundle)
    }

    /// Fetches the ref `name`. Keeping it as `keep` lets the next fetch leave out the history that came with this one.
    pub fn fetch(&self, name: &str, keep: Option<&str>) -> Result<()> {
        let wanted = keep.map_or(name.to_owned(), |keep| format!("+{name}:{keep}"));
        self.to_remote(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"])
            .arg(wanted)
            .text()
            .map(drop)
    }

    pub fn delete(&self, names: &[String]) -> Result<()> {
        names.iter().fold(self.to_remote(&["push", "--quiet", "--no-verify", "--delete"]), Git::arg).text().map(drop)
    }

    /// The bundle at the ref `name`, if one has arrived.
    pub fn look(&self, name: &str) -> Result<Option<Oid>> {
        Ok(self.to_remote(&["ls-remote"]).arg(name).text()?.split_once('\t').map(|(id, _)| Oid::new(id)))
    }

    pub fn letter<T: serde::de::DeserializeOwned>(&self, bundle: &Oid) -> Result<T> {
        let bytes = self.repo.file(bundle, LETTER)?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).map_err(std::io::Error::from)?)
    }

    /// Writes a bundle's files, less its letter, into `folder`. Another machine chose their names.
    pub fn unpack(&self, bundle: &Oid, folder: &Path) -> Result<()> {
        let names = self.repo.git(["ls-tree", "-r", "-z", "--name-only", bundle.as_str()]).fields()?;
        for name in names.iter().filter(|name| *name != LETTER && stays_inside(Path::new(name))) {
            write_private(
                &folder.join(name),
                &self.repo.git(["cat-file", "blob", &format!("{bundle}:{name}")]).bytes()?,
            )?;
        }
        Ok(())
    }

    fn to_remote(&self, args: &[&str]) -> Git {
        self.repo.git(args).arg("--").arg(&self.url)
    }
}

pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|component| matches!(component, Component::Normal(_)))
}

pub fn write_letter(folder: &Path, letter: &impl serde::Serialize) -> std::io::Result<()> {
    crate::private::make_private(folder)?;
    fs::write(folder.join(LETTER), serde_json::to_vec(letter)?)
}
