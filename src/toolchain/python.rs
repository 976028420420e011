//! Python environments that have the user's checkout installed. In one of those, a worktree's tests would import the
//! checkout and say nothing about the change.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The variables that name an active environment.
pub const ACTIVE_VARIABLES: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];

/// The environments that are active or on the PATH, and have `checkout` installed.
pub fn environments_with(checkout: &Path) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter_map(|programs| Some(programs.parent()?.to_owned()));
    let active = ACTIVE_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from);
    let mut found: Vec<_> = active.chain(on_path).filter(|folder| is_environment(folder)).collect();
    found.sort();
    found.dedup();
    found.retain(|environment| has_installed(environment, checkout));
    found
}

pub fn has_installed(environment: &Path, checkout: &Path) -> bool {
    let versions = entries(&environment.join("lib"));
    versions.into_iter().any(|version| !installed_from(checkout, &version.join("site-packages")).is_empty())
}

fn is_environment(folder: &Path) -> bool {
    folder.is_absolute() && ["pyvenv.cfg", "conda-meta"].iter().any(|sign| folder.join(sign).exists())
}

/// The folders of `checkout`, from its top, that the `python3` on `path` imports from. An interpreter cannot be done
/// without, so a step is told to look in the same folders of its worktree first.
pub fn import_roots(checkout: &Path, path: &str) -> Vec<PathBuf> {
    if !["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|manifest| checkout.join(manifest).exists()) {
        return Vec::new();
    }
    let Ok(python) = which::which_in("python3", Some(path), "/") else { return Vec::new() };
    let script = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";
    let folders = duct::cmd(python, ["-I", "-B", "-c", script]).dir(checkout).stdin_null().stderr_null().read();
    let mut roots: Vec<_> =
        folders.unwrap_or_default().lines().flat_map(|it| installed_from(checkout, Path::new(it))).collect();
    roots.sort();
    roots.dedup();
    roots
}

/// The folders of `checkout` from which something in `site_packages` was installed, as editable or as a copy.
fn installed_from(checkout: &Path, site_packages: &Path) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for entry in entries(site_packages) {
        match entry.extension().and_then(|end| end.to_str()) {
            Some("pth" | "egg-link") => {
                let text = fs::read_to_string(&entry).unwrap_or_default();
                let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
                roots.extend(lines.filter_map(|line| site_packages.join(line).canonicalize().ok()));
            }
            Some("dist-info") => {
                let project = source_folder(&entry.join("direct_url.json"));
                roots.extend(
                    project.map(|project| Some(project.join("src")).filter(|src| src.is_dir()).unwrap_or(project)),
                );
            }
            _ => {}
        }
    }
    // An environment may itself lie in the checkout, and refer to its own folders.
    let environment = site_packages.ancestors().nth(3).and_then(|folder| folder.canonicalize().ok());
    roots.retain(|root| !environment.as_ref().is_some_and(|own| own.starts_with(checkout) && root.starts_with(own)));
    roots.iter().filter_map(|root| Some(root.strip_prefix(checkout).ok()?.to_owned())).collect()
}

/// The local folder that a package's `direct_url.json` names.
fn source_folder(record: &Path) -> Option<PathBuf> {
    let record: serde_json::Value = serde_json::from_slice(&fs::read(record).ok()?).ok()?;
    let path = record.get("dir_info").and(record["url"].as_str())?.strip_prefix("file://")?;
    Path::new(&*percent_encoding::percent_decode_str(path).decode_utf8().ok()?).canonicalize().ok()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Whether the project's package manager would install into an active environment instead of making its own.
pub fn installs_into_active_environment(workspace: &Path) -> bool {
    let folders = [workspace.to_owned()].into_iter().chain(entries(workspace));
    folders.filter(|folder| folder.is_dir()).any(|folder| {
        ["poetry.lock", "pdm.lock", "Pipfile"].iter().any(|sign| folder.join(sign).exists())
            || fs::read_to_string(folder.join("pyproject.toml")).is_ok_and(|text| text.contains("poetry"))
    })
}
