//! Files that globs name: finding them, archiving them, bringing them into a worktree and sparing them there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read as _, Write as _};
use std::os::unix::fs::{OpenOptionsExt as _, symlink};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::executor::Broken;
use crate::policy::Globs;
use crate::private::make_private;
use crate::redact::Redactor;
use crate::remove::remove_all;

/// The files and links under `root` that match, from there. Only folders that a glob can reach are searched.
pub fn find(root: &Path, globs: &Globs) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for pattern in globs.patterns().iter().filter(|pattern| !pattern.starts_with('!')) {
        let parts: Vec<_> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let plain = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\']) && **part != "..");
        let start: PathBuf = plain.collect();
        let depth = if pattern.contains("**") { usize::MAX } else { parts.len() };
        let name = |path: &Path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned());
        let walk = WalkDir::new(root.join(start)).follow_root_links(false).into_iter().filter_entry(|entry| {
            let may_match = |name: String| name.split('/').count() < depth || name.is_empty() || globs.matches(&name);
            entry.file_name() != ".git" && name(entry.path()).is_some_and(may_match)
        });
        let files = walk.flatten().filter(|entry| entry.file_type().is_file() || entry.file_type().is_symlink());
        found.extend(files.filter_map(|entry| name(entry.path())).filter(|name| globs.matches(name)));
    }
    found
}

/// Like [`find`], but only regular files that really lie under `root`, wherever links lead.
pub fn find_within(root: &Path, globs: &Globs) -> io::Result<BTreeSet<String>> {
    let (real_root, mut found) = (root.canonicalize()?, find(root, globs));
    found
        .retain(|name| root.join(name).canonicalize().is_ok_and(|real| real.starts_with(&real_root) && real.is_file()));
    Ok(found)
}

/// Copies what matches into `archive`, masked. Gives the copies, and the globs that matched nothing.
pub fn archive(
    workspace: &Path,
    globs: &Globs,
    archive: &Path,
    redactor: &Redactor,
) -> Result<(Vec<PathBuf>, Vec<String>), Broken> {
    let found = find_within(workspace, globs)?;
    let mut buffer = vec![0; 64 << 10];
    for name in &found {
        let (mut from, mut to) = (File::open(workspace.join(name))?, create_private(&archive.join(name))?);
        let mut masker = redactor.stream();
        while let count @ 1.. = from.read(&mut buffer)? {
            to.write_all(&masker.push(&buffer[..count]))?;
        }
        to.write_all(&masker.finish())?;
    }
    let mut missing = Vec::new();
    for pattern in globs.patterns().iter().filter(|pattern| !pattern.starts_with('!')) {
        let alone = Globs::try_from(vec![pattern.clone()])?;
        missing.extend((!found.iter().any(|name| alone.matches(name))).then(|| pattern.clone()));
    }
    Ok((found.iter().map(|name| archive.join(name)).collect(), missing))
}

/// Copies what matches from the user's checkout, unless the worktree has it already, and gives what was copied.
pub fn bring(checkout: &Path, worktree: &Path, globs: &Globs) -> Result<BTreeSet<PathBuf>, Broken> {
    let (real_worktree, mut copied) = (worktree.canonicalize()?, BTreeSet::new());
    for name in find(checkout, globs) {
        let (from, to) = (checkout.join(&name), worktree.join(&name));
        let nearest = to.ancestors().find(|place| place.symlink_metadata().is_ok()).unwrap_or(worktree);
        if nearest == to || !nearest.canonicalize().is_ok_and(|real| real.starts_with(&real_worktree)) {
            continue;
        }
        let copy = || {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            // A link within what is copied, as in `node_modules/.bin`, stays one. One that leads out would dangle.
            let real = from.canonicalize().ok();
            let target = real.as_deref().and_then(|real| real.strip_prefix(checkout).ok()?.to_str());
            match fs::read_link(&from) {
                Ok(link) if !from.is_file() || target.is_some_and(|target| globs.matches(target)) => symlink(link, &to),
                _ => fs::copy(&from, &to).map(drop),
            }
        };
        copy().map_err(|why| format!("`setup.copy` cannot copy {name}: {why}"))?;
        copied.insert(name.into());
    }
    Ok(copied)
}

/// Removes `name` from `root`, except for what `spare` matches in it. Gives whether anything stayed.
pub fn remove_except(root: &Path, name: &Path, spare: &Globs) -> io::Result<bool> {
    let name: PathBuf = name.components().collect();
    let (path, spared) = (root.join(&name), spare.matches(&name.to_string_lossy()));
    let is_folder = path.symlink_metadata()?.is_dir();
    if spared && !(is_folder && spare.patterns().iter().any(|pattern| pattern.starts_with('!'))) {
        return Ok(true);
    }
    let mut stayed = false;
    if is_folder && !spare.is_empty() {
        for entry in fs::read_dir(&path)? {
            stayed |= remove_except(root, &name.join(entry?.file_name()), spare)?;
        }
    }
    if stayed { Ok(true) } else { remove_all(&path).map(|()| false) }
}

pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_private(path)?.write_all(bytes)
}

fn create_private(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), make_private)?;
    File::options().create(true).write(true).truncate(true).mode(0o600).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn globs(patterns: &[&str]) -> Globs {
        patterns.iter().map(ToString::to_string).collect::<Vec<_>>().try_into().unwrap()
    }

    fn folder_with(names: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        names.iter().for_each(|name| write_private(&folder.path().join(name), b"").unwrap());
        folder
    }

    #[test]
    fn globs_find_files_at_any_depth_but_none_outside_or_in_git() {
        let folder = folder_with(&["w/a.xml", "w/x/b.xml", "w/x/out/deep/c", "w/.git/d.xml", "outside.xml"]);
        let root = folder.path().join("w");
        symlink("../outside.xml", root.join("link.xml")).unwrap();
        let found = |patterns| Vec::from_iter(find_within(&root, &globs(patterns)).unwrap());
        assert_eq!(found(&["*.xml", "../*.xml"]), ["a.xml"]);
        assert_eq!(found(&["**/*.xml", "!a.xml"]), ["x/b.xml"]);
        assert_eq!(found(&["./*/out/"]), ["x/out/deep/c"]);
    }

    #[test]
    fn a_cache_inside_a_removed_folder_stays() {
        let folder = folder_with(&["build/cache/a", "build/cache/log", "build/out/b"]);
        let spare = globs(&["build/cache", "!build/cache/log"]);
        assert!(remove_except(folder.path(), Path::new("build/"), &spare).unwrap());
        assert_eq!(Vec::from_iter(find(folder.path(), &globs(&["**"]))), ["build/cache/a"]);
    }
}
