//! git's configuration: reading it, writing it out for steps, and taming what it would have `runner`'s own git execute.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::driver::{self, Driver};
use super::{Git, Repo, Result};

/// One line of configuration. git gives its section and name in small letters.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub key: String,
    pub value: String,
}

/// Settings as `name=value`, for git's `-c`.
pub type Overrides = Arc<[String]>;

/// These decide what a file's content is, and may come from an `includeIf` that our git folders do not match.
const FILE_SETTINGS: [&str; 4] = ["core.autocrlf", "core.eol", "core.excludesfile", "core.attributesfile"];

/// The starts of keys that describe one git folder or checkout, and so do not carry over to another.
const PARTICULAR: [&str; 16] = [
    "core.bare",
    "core.fsmonitor",
    "core.ignorestat",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.splitindex",
    "core.untrackedcache",
    "core.worktree",
    "extensions.",
    "include.",
    "includeif.",
    "index.sparse",
    "lfs.storage",
    "maintenance.",
    "safe.",
    "submodule.recurse",
];

impl Setting {
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into() }
    }

    /// The section, the name in between if there is one, and the last part of the key.
    pub fn parts(&self) -> (&str, Option<&str>, &str) {
        let (section, rest) = self.key.split_once('.').unwrap_or_default();
        rest.rsplit_once('.').map_or((section, None, rest), |(name, last)| (section, Some(name), last))
    }
}

/// The arguments for the `git` of [`read`].
pub const LIST: [&str; 4] = ["config", "--list", "--show-scope", "-z"];

/// Every setting that `git` finds in files, in the order in which they apply.
pub fn read(git: Git) -> Result<Vec<Setting>> {
    let fields = git.fields()?;
    let in_files = fields.chunks_exact(2).filter(|entry| entry[0] != "command");
    // A key without a value is a switch that is on.
    Ok(in_files
        .map(|entry| entry[1].split_once('\n').unwrap_or((&entry[1], "true")))
        .map(|(k, v)| Setting::new(k, v))
        .collect())
}

/// Of what `git` finds, the part that a new repository elsewhere would not get by itself and that suits it.
pub fn of_repository(git: Git) -> Result<Vec<Setting>> {
    let mut everywhere = read(Git::new(Path::new("/"), LIST).env("GIT_DIR", "/dev/null"))?;
    let mut own = read(git)?;
    own.retain(|setting| match everywhere.iter().position(|shared| shared == setting) {
        Some(position) => {
            everywhere.remove(position);
            false
        }
        None => !PARTICULAR.iter().any(|start| setting.key.starts_with(start)),
    });
    Ok(own)
}

/// The text of a configuration file.
pub fn file_text(settings: &[Setting]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    settings.iter().fold(String::new(), |mut text, setting| {
        let (section, name, last) = setting.parts();
        let name = name.map(|name| format!(" {}", quoted(name))).unwrap_or_default();
        _ = writeln!(text, "[{section}{name}]\n\t{last} = {}", quoted(&setting.value));
        text
    })
}

impl Repo {
    /// The overrides under which git runs no hook, and runs filters and merge drivers contained. Those may be scripts
    /// of the repository's, which an agent can edit. The configuration is read once for each process.
    pub fn overrides(&self) -> Result<Overrides> {
        static KNOWN: Mutex<BTreeMap<PathBuf, Overrides>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(overrides) = known.get(&self.dir) {
            return Ok(overrides.clone());
        }
        let tamed = read(self.git(LIST))?.into_iter().filter_map(|setting| tame(&setting));
        let overrides: Overrides = tamed.chain(["core.hooksPath=/dev/null".to_owned()]).collect();
        known.insert(self.dir.clone(), overrides.clone());
        Ok(overrides)
    }
}

fn tame(setting: &Setting) -> Option<String> {
    let Setting { key, value } = setting;
    let contained = |driver| Some(format!("{key}={}", driver::contained(driver, value)));
    match setting.parts() {
        // git would take the first `=` for the end of the key.
        _ if key.contains('=') => None,
        ("hook", Some(name), "event") => Some(format!("hook.{name}.enabled=false")),
        // Git LFS is an installed program, and has to store what it is given in the repository.
        ("filter", Some(name), "clean" | "smudge" | "process") if name != "lfs" && !value.is_empty() => {
            contained(Driver::Filter)
        }
        ("merge", Some(_), "driver") => contained(Driver::Merge),
        (section, ..) => (section == "filter" || FILE_SETTINGS.contains(&&**key)).then(|| format!("{key}={value}")),
    }
}
