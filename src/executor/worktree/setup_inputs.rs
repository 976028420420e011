//! Guesses the files that a `setup` without `inputs` reads, so that it runs again when a change adds a dependency.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crate::formats::detect;
use crate::job::Program;

/// A larger file that the command names is no script.
const LARGEST_SCRIPT: u64 = 256 << 10;

/// Whether one of `changed` declares dependencies, or is named by `setup` or by a script that it starts in `folder`.
pub fn is_affected(setup: &Program, folder: &Path, changed: &[String]) -> bool {
    if changed.iter().any(|path| detect::declares_dependencies(file_name(path))) {
        return true;
    }
    let mut text = setup.to_string();
    let scripts = words(&text).map(|word| match word {
        "make" => "Makefile",
        "just" => "justfile",
        word => word,
    });
    let is_readable = |name: &&str| {
        let is_small = fs::metadata(folder.join(name)).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SCRIPT);
        is_small && !name.starts_with('/')
    };
    let read = |name: &str| {
        let is_named_so =
            crate::formats::pattern!(r"(?:^Makefile|^justfile|\.(?:sh|bash|mk|py|[cm]?js|ts|rb))$").is_match(name);
        fs::read_to_string(folder.join(name)).ok().filter(|text| is_named_so || text.starts_with("#!"))
    };
    let scripts: String = scripts.filter(is_readable).filter_map(read).collect();
    text.extend(["\n", &scripts]);
    let named: HashSet<_> = words(&text).map(file_name).collect();
    changed.iter().any(|path| named.contains(file_name(path)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c)).filter(|word| !word.is_empty())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
