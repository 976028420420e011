//! What a child finds in its environment. A command inherits the user's, less what is withheld. A worker starts from a
//! short list.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use super::boundary::Workplace;
use super::{Attempt, Local};
use crate::credentials;
use crate::git::REPOSITORY_VARIABLES;
use crate::job::Secrets;
use crate::toolchain::python;

/// What every worker inherits: who and where the user is, how to reach the network, and where the toolchains are.
const FOR_WORKERS: &str = "PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES \
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT JAVA_HOME DOTNET_ROOT NVM_DIR VOLTA_HOME PYENV_ROOT ASDF_DATA_DIR VIRTUAL_ENV";

/// The variables that list folders in which programs or libraries are looked for.
const SEARCH_PATHS: [&str; 8] =
    ["PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH", "BUNDLE_GEMFILE"];

/// The variables that no child inherits.
pub fn withheld(secrets: &Secrets) -> Vec<String> {
    let of_git = REPOSITORY_VARIABLES.iter().map(ToString::to_string);
    let declared = secrets.keys().filter(|name| env::var_os(name).is_some()).cloned();
    of_git.chain(credentials::in_environment().into_keys()).chain(declared).collect()
}

/// How a step's environment differs from the user's.
#[derive(Default)]
pub struct Changes {
    pub set: BTreeMap<String, String>,
    pub unset: Vec<String>,
}

/// The ways in which the user's Python would lead a worktree's tests to the checkout.
pub struct CheckoutImports {
    environments: Vec<PathBuf>,
    roots: Vec<PathBuf>,
}

impl CheckoutImports {
    fn find(checkout: &Path) -> Self {
        let environments = python::environments_with(checkout);
        let path = env::var("PATH").unwrap_or_default();
        let usable = path.split(':').filter(|folder| !is_within(folder, &environments));
        Self { roots: python::import_roots(checkout, &usable.collect::<Vec<_>>().join(":")), environments }
    }
}

fn is_within(path: &str, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| Path::new(path).starts_with(folder))
}

impl Local {
    /// Sends build tools to the workplace's own folders, and keeps them from the user's checkout.
    pub(super) fn tool_variables(&self, place: &Workplace, temporary: Option<&Path>, has_setup: bool) -> Changes {
        let mut changes =
            Changes { set: place.tools.variables(&place.path, place.worktree.is_none()), unset: Vec::new() };
        changes.set.extend(temporary.map(|folder| ("TMPDIR".to_owned(), folder.display().to_string())));
        if place.worktree.is_some() {
            self.leave_the_checkout(place, has_setup, &mut changes);
        } else if let Some(temporary) = temporary.filter(|_| self.uses_lfs()) {
            // Even `git status` runs the LFS filter, which stores what it reads, and the git folder is read-only.
            let storage = temporary.join("lfs").display().to_string().replace('\'', r"'\''");
            changes.set.insert("GIT_CONFIG_PARAMETERS".to_owned(), format!("'lfs.storage={storage}'"));
        }
        changes
    }

    fn uses_lfs(&self) -> bool {
        self.settings.repo.as_ref().is_some_and(|repo| repo.dir.join("lfs").is_dir())
    }

    /// Takes out the Python environments that must not be used, and has search paths name the worktree's folders.
    fn leave_the_checkout(&self, place: &Workplace, has_setup: bool, changes: &mut Changes) {
        let checkout = &self.settings.project;
        let imports = self.checkout_imports.get_or_init(|| CheckoutImports::find(checkout));
        for name in python::ACTIVE_VARIABLES {
            let Ok(active) = env::var(name) else { continue };
            // An environment is read-only, so a package manager that would install there has to make its own.
            if is_within(&active, &imports.environments)
                || (has_setup && python::installs_into_active_environment(&place.path))
            {
                changes.unset.push(name.to_owned());
            }
        }
        let in_worktree = |entry: &str| {
            let entry_path = Path::new(entry);
            let without_links = entry_path.canonicalize().ok().filter(|_| entry_path.is_absolute());
            let mut spellings = [Some(entry_path), without_links.as_deref()].into_iter().flatten();
            let own = spellings.find_map(|path| Some(place.path.join(path.strip_prefix(checkout).ok()?)));
            own.filter(|own| own.exists()).map_or(entry.to_owned(), |own| own.display().to_string())
        };
        for name in SEARCH_PATHS {
            let before = env::var(name).unwrap_or_default();
            let roots = imports.roots.iter().filter(|_| name == "PYTHONPATH");
            let kept = before.split_terminator(':').filter(|entry| !is_within(entry, &imports.environments));
            let entries = kept.map(in_worktree).chain(roots.map(|root| place.path.join(root).display().to_string()));
            let after = entries.collect::<Vec<_>>().join(":");
            if after != before.trim_end_matches(':') {
                changes.set.insert(name.to_owned(), after);
            }
        }
    }
}

/// Adds the options that every JVM needs after those which the step or the user has given.
pub fn add_jvm_options(variables: &mut BTreeMap<String, String>, place: &Workplace, temporary: Option<&Path>) {
    const NAME: &str = "JAVA_TOOL_OPTIONS";
    let inherited = || env::var(NAME).ok().filter(|value| !credentials::is_credential(NAME, value));
    let given = variables.remove(NAME).or_else(inherited).into_iter();
    variables.insert(NAME.to_owned(), given.chain([place.tools.jvm_options(temporary)]).collect::<Vec<_>>().join(" "));
}

fn inherited<'a>(names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (String, String)> {
    names.filter_map(|name| Some((name.to_owned(), env::var(name).ok()?)))
}

impl Attempt<'_> {
    /// What tells any child which job it belongs to.
    pub(super) fn identity(&self) -> BTreeMap<String, String> {
        let job = self.job;
        let values = [job.run.to_string(), job.step.to_string(), job.slot.to_string()];
        ["RUNNER_RUN", "RUNNER_STEP", "RUNNER_SLOT"].map(str::to_owned).into_iter().zip(values).collect()
    }

    /// The job's identity and the secrets that it lists.
    pub(super) fn own_variables(&self) -> BTreeMap<String, String> {
        self.secret_values(&self.job.secrets).into_iter().chain(self.identity()).collect()
    }

    pub(super) fn secret_values(&self, names: &[String]) -> Secrets {
        let secrets = &self.local.settings.secrets;
        names.iter().filter_map(|name| Some((name.clone(), secrets.get(name)?.clone()))).collect()
    }

    /// What a worker inherits. `pass_env` is no way around a secret's list of steps, or to another repository.
    pub(super) fn worker_variables(&self, pass_env: &[String]) -> BTreeMap<String, String> {
        let mut names: Vec<&str> = FOR_WORKERS.split_whitespace().collect();
        names.extend(pass_env.iter().map(String::as_str));
        names.retain(|name| !self.local.settings.secrets.contains_key(*name) && !REPOSITORY_VARIABLES.contains(name));
        inherited(names.into_iter()).collect()
    }
}
