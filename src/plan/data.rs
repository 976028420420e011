//! Fetches the sources that formats read, and keeps paths inside the project.

use std::fs;
use std::io::{self, Read as _};
use std::path::{Component, Path, PathBuf};

use super::{Plan, Unit};
use crate::data_format::Format;
use crate::forge::{self, Pull};
use crate::formats::{Files, Reading};
use crate::job::Secrets;
use crate::problem::{Code, Problem, Problems};
use crate::store::Store;

/// The most bytes in one file of data.
const LARGEST_FILE: u64 = 16 << 20;

/// A folder on disk, as formats see it.
pub struct Folder<'a>(pub &'a Path);

impl Files for Folder<'_> {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let path = self.0.join(path);
        match fs::metadata(&path)? {
            found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            // Opening a pipe would wait for ever.
            found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            found if found.len() > LARGEST_FILE => {
                Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {} MiB", LARGEST_FILE >> 20)))
            }
            _ => {
                let mut bytes = Vec::new();
                fs::File::open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes)?;
                Ok(bytes)
            }
        }
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = fs::read_dir(self.0.join(folder))?.map(|entry| Ok(entry?.file_name().to_string_lossy().into()));
        let mut names = names.collect::<io::Result<Vec<String>>>()?;
        names.sort();
        Ok(names)
    }
}

/// Reads a source: from `files`, or from the tracker where it names an issue. A missing `optional` one gives null.
pub fn fetch(
    store: &Store,
    format: Format,
    source: &str,
    optional: bool,
    files: &dyn Files,
) -> Result<Reading, Problems> {
    if format == Format::PullRequest && !(optional && source.is_empty()) {
        return fetch_pull_request(store, source);
    }
    let is_missing = || files.read(source).is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
    let is_remote = format == Format::Tickets && super::names_tracker(source);
    if optional && !is_remote && (source.is_empty() || is_missing() && files.list(source).is_err()) {
        return Ok(Reading::default());
    }
    if format == Format::Tickets { super::fetch_tickets(store, source, files) } else { format.read(source, files) }
}

fn fetch_pull_request(store: &Store, source: &str) -> Result<Reading, Problems> {
    let read = Pull::connect(&store.project, source, forge::PATIENCE).and_then(|pull| {
        let mut state = pull.read(&store.objects())?;
        pull.add_logs(&mut state);
        Ok(Reading { value: serde_json::json!(state), ..Reading::default() })
    });
    read.map_err(|error| {
        Problem::error(Code::Tracker, format!("cannot read the pull request {source}: {error}")).into()
    })
}

impl Plan {
    /// The values of the plan's secrets, from the environment and from its data. Those that are not set are left out.
    pub fn secret_values(&self, store: &Store) -> Result<Secrets, Problems> {
        let mut secrets = Secrets::new();
        for name in &self.secrets {
            let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { continue };
            let unreadable = |_| Problem::error(Code::BadSecret, format!("the secret `{name}` is not UTF-8 text"));
            secrets.insert(name.clone(), value.into_string().map_err(unreadable)?);
        }
        if secrets.len() < self.secrets.len() {
            let held = self.units.values().flat_map(|unit| self.held_secrets(unit, store));
            for (name, value) in held.filter(|(name, _)| self.secrets.contains(name)) {
                secrets.entry(name).or_insert(value);
            }
        }
        // No step can list these, but they are masked like the others.
        secrets.extend(crate::executor::secrets_in_copied_files(&self.project, &self.setup.copy));
        secrets.extend(crate::executor::secrets_in_git_settings(&self.project));
        Ok(secrets)
    }

    /// What a unit's configuration files hold now. One that can no longer be read holds none.
    fn held_secrets(&self, unit: &Unit, store: &Store) -> Secrets {
        let sources = unit.resources.iter().flat_map(|resources| &resources.sources);
        let formats = sources.filter_map(|(name, source)| Some((unit.pipeline.data.get(name)?.format, source)));
        formats
            .filter(|(format, _)| format.is_configuration())
            .filter_map(|(format, source)| fetch(store, format, source, true, &Folder(&self.project)).ok())
            .flat_map(|reading| reading.secrets)
            .collect()
    }
}

/// An absolute path without `.` and `..`. Links are not followed.
pub fn normalised(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, component| {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
        plain
    })
}

/// The plain spelling of a file to write, from the top of the project, or why it may not be written.
pub fn within_project(project: &Path, file: &str) -> Result<String, String> {
    let plain = normalised(&project.join(file));
    let real = plain.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
    let real_project = project.canonicalize().map_err(|error| format!("cannot find the project: {error}"))?;
    let (Ok(inside), Ok(really)) = (plain.strip_prefix(project), real.strip_prefix(real_project)) else {
        return Err(format!("`{file}` lies outside the project"));
    };
    if inside.iter().chain(really).any(|name| name.eq_ignore_ascii_case(".git")) {
        return Err(format!("`{file}` lies in git's own folder"));
    }
    if inside.as_os_str().is_empty() || plain.is_dir() {
        return Err(format!("`{file}` is a folder, not a file"));
    }
    Ok(inside.to_string_lossy().into_owned())
}
