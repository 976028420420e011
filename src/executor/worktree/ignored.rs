//! Finds the source files that an agent wrote and git ignores. No commit has them, so they would go with the worktree.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files;
use super::stat_cache::Moment;
use crate::redact::Redactor;

/// An ignored folder with more new source files than this was filled by a tool.
const MOST_FILES: usize = 50;
/// The most entries that are looked at in one ignored folder.
const MOST_ENTRIES: usize = 5000;
const LARGEST_FILE: u64 = 1 << 20;

const SOURCE_EXTENSIONS: &str = "c cc cjs cpp cs css ex exs go graphql h hpp html java js jsx kt lua md mjs php proto py \
                                 rb rs scala scss sh sql svelte swift tf ts tsx vue";
/// Settings and fixtures. Tools leave such files too, so they count only in a folder of source or tests.
const DATA_EXTENSIONS: &str = "csv json toml txt xml yaml yml";
const SOURCE_FOLDERS: &str = "src test tests fixtures testdata migrations";
const DEPENDENCY_FOLDERS: &str = "node_modules bower_components site-packages __pycache__ venv vendor deps";
/// Inside a folder of source, such a name is more likely a module that an ignore rule matches by accident.
const OUTPUT_FOLDERS: &str = "build _build dist out target obj coverage htmlcov site _site tmp generated";

/// Copies the source files among `ignored`, which are files and folders of `workspace`, that were written `since` then.
pub fn keep_source(
    workspace: &Path,
    ignored: &[PathBuf],
    since: Moment,
    archive: &Path,
    redactor: &Redactor,
) -> io::Result<()> {
    for name in ignored.iter().flat_map(|top| new_source(workspace, top, since)).take(MOST_FILES) {
        if let Ok(text) = fs::read_to_string(workspace.join(&name)) {
            files::write_private(&archive.join(&name), redactor.mask(&text).as_bytes())?;
        }
    }
    Ok(())
}

fn new_source(workspace: &Path, top: &Path, since: Moment) -> Vec<PathBuf> {
    // A cache may ignore its own content, and then git names the files in it instead of the folder.
    if top.ancestors().any(|folder| workspace.join(folder).join("CACHEDIR.TAG").exists()) {
        return Vec::new();
    }
    let name_of = |path: &Path| path.strip_prefix(workspace).unwrap_or(path).to_owned();
    let entries = walkdir::WalkDir::new(workspace.join(top)).follow_root_links(false).into_iter();
    let entries = entries.filter_entry(|it| !it.file_type().is_dir() || !is_of_a_tool(workspace, &name_of(it.path())));
    let is_new_source = |entry: &walkdir::DirEntry| {
        entry.file_type().is_file()
            && is_source(&name_of(entry.path()))
            && !since.is_after_write_of(entry.path())
            && entry.metadata().is_ok_and(|file| file.len() <= LARGEST_FILE)
            && !entry.path().with_added_extension("map").exists()
    };
    let found: Vec<_> =
        entries.take(MOST_ENTRIES).flatten().filter(is_new_source).map(|it| name_of(it.path())).collect();
    if found.len() > MOST_FILES { Vec::new() } else { found }
}

fn is_of_a_tool(workspace: &Path, folder: &Path) -> bool {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.starts_with('.')
        || name.ends_with(".egg-info")
        || is_among(DEPENDENCY_FOLDERS, name)
        || is_among(OUTPUT_FOLDERS, name) && !is_in_source_folder(folder)
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| workspace.join(folder).join(marker).exists())
}

fn is_source(file: &Path) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    is_among(SOURCE_EXTENSIONS, extension) || is_among(DATA_EXTENSIONS, extension) && is_in_source_folder(file)
}

fn is_in_source_folder(path: &Path) -> bool {
    path.iter().filter_map(|name| name.to_str()).any(|name| is_among(SOURCE_FOLDERS, name))
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|other| other == word)
}
