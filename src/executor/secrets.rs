//! Keeps secrets out of commits. They are taken out of a step's files before git stores those.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, MatchKind};

use super::Broken;
use super::worktree::files;
use crate::credentials;
use crate::git::{Git, Repo};
use crate::ids::Oid;
use crate::job::{REMOVED_SECRET, Secrets};
use crate::policy::Globs;
use crate::problem::Source;

/// A shorter value could stand in any file by chance.
const SHORTEST_SECRET: usize = 6;
/// Files of settings are small. A larger one that `setup.copy` brings is data or a program.
const LARGEST_SETTINGS_FILE: u64 = 64 << 10;
/// A file above this size is sent back to its worker anyway.
const LARGEST_FILE: u64 = 128 << 20;

/// The secret values in the files that `setup.copy` brings, each under a name that no variable can have.
pub fn in_copied_files(checkout: &Path, copy: &Globs) -> Secrets {
    let mut found = BTreeMap::new();
    for name in files::find(checkout, copy).iter().filter(|name| !name.contains("node_modules/")) {
        let path = checkout.join(name);
        if path.metadata().is_ok_and(|file| file.len() <= LARGEST_SETTINGS_FILE) {
            let source = Source::decode(name, &fs::read(path).unwrap_or_default());
            let values = credentials::in_file(name, &source.text).into_iter().enumerate();
            found.extend(values.map(|(number, value)| (format!("{name} {number}"), value.to_owned())));
        }
    }
    found
}

/// The tokens in git's settings, which a step prints with as little as `git remote -v`.
pub fn in_git_settings(checkout: &Path) -> Secrets {
    let listed = Git::new(checkout, ["config", "--get-regexp", r"^(remote\..*url|url\..*|http\..*extraheader)$"]).ask();
    let (_, text) = listed.unwrap_or_default();
    let headers = text.lines().filter(|line| line.to_lowercase().contains(" authorization:"));
    let in_headers = headers.filter_map(|line| line.rsplit(' ').next());
    let found = text.split_whitespace().filter_map(credentials::in_login_of_url).chain(in_headers);
    found.enumerate().map(|(number, value)| (format!("git config {number}"), value.to_owned())).collect()
}

#[derive(Clone, Default)]
pub struct KnownSecrets(Vec<String>);

impl KnownSecrets {
    /// Adds the values, each line by itself, since a file may indent or quote them differently.
    pub fn and(&self, secrets: &Secrets) -> Self {
        let lines = secrets.values().flat_map(|value| value.lines().map(str::trim));
        let lines = lines.filter(|line| line.len() >= SHORTEST_SECRET && !line.starts_with("-----"));
        Self(self.0.iter().cloned().chain(lines.map(str::to_owned)).collect())
    }

    /// Writes [`REMOVED_SECRET`] in place of each secret in these files. A value that `base` holds already is no secret.
    pub fn remove_from(&self, folder: &Path, names: &[PathBuf], repo: &Repo, base: &Oid) -> Result<(), Broken> {
        if self.0.is_empty() {
            return Ok(());
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.0)?;
        let mut is_public = BTreeMap::new();
        for path in names.iter().map(|name| folder.join(name)) {
            let Some(file) = path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_FILE) else {
                continue;
            };
            let (bytes, mut cleaned) = (fs::read(&path)?, Vec::new());
            finder.replace_all_with_bytes(&bytes, &mut cleaned, |found, secret, cleaned| {
                let in_base = || repo.holds_text(base, &self.0[found.pattern()]).unwrap_or(false);
                let stays = *is_public.entry(found.pattern()).or_insert_with(in_base);
                cleaned.extend(if stays { secret } else { REMOVED_SECRET.as_bytes() });
                true
            });
            if cleaned != bytes {
                // The file may be a hard link to a copied one, which must stay as it is.
                fs::remove_file(&path)?;
                fs::write(&path, cleaned)?;
                fs::set_permissions(&path, file.permissions())?;
            }
        }
        Ok(())
    }
}
