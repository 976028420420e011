//! The project's own scripts that a check runs, such as `ci.sh` behind `make test`.

use std::collections::BTreeSet;

use super::code::pattern;
use crate::git::{self, Repo};
use crate::ids::Oid;

/// The most files that are read to follow one script to the next.
const MOST_SCRIPTS: usize = 20;

/// The paths of the scripts that `command` runs in the folder `dir` of `commit`.
///
/// A check also runs the program that it tests, which is source. So a file counts only if it is the command's own
/// script, or if its name or folder says that it is tooling.
pub fn find(git: &Repo, commit: &Oid, command: &str, dir: Option<&str>) -> git::Result<BTreeSet<String>> {
    let own_script = pattern!(r"(?m)(?:^|&&|;)\s*(?:(?:ba|z)?sh\s+(?:-\w+\s+)*|\./)([\w./-]+)\s*(?:$|&&|;|\s-)");
    let tooling = pattern!(r"(?i)(^|[/_.-])(run[-_]?)?(tests?|checks?|ci|lint|verify)([/_.-]|$)");
    let script = pattern!(r"(\.(sh|bash|py|[cm]?js|ts|rb|pl|mk)|/[^/.]+)$");
    let in_dir = |name: &str| {
        let name = name.trim_start_matches("./");
        dir.map(|dir| dir.trim_start_matches("./").trim_end_matches('/'))
            .filter(|dir| !["", "."].contains(dir))
            .map_or(name.to_owned(), |dir| format!("{dir}/{name}"))
    };
    let mut scripts: BTreeSet<_> = own_script.captures_iter(command).map(|found| in_dir(&found[1])).collect();
    let (mut texts, mut read) = (vec![command.to_owned()], BTreeSet::new());
    while let Some(text) = texts.pop() {
        let mut leads_to = Vec::from_iter(scripts.iter().filter(|path| !read.contains(*path)).cloned());
        for word in pattern!(r"[\w./-]+").find_iter(&text).map(|word| word.as_str()) {
            match word {
                "make" => leads_to.push(in_dir("Makefile")),
                "just" => leads_to.push(in_dir("justfile")),
                "npm" | "pnpm" | "yarn" | "bun" => leads_to.push(in_dir("package.json")),
                _ if word.starts_with('/') || word.contains("..") => {}
                _ if tooling.is_match(word) && script.is_match(word) && !word.starts_with("src/") => {
                    scripts.insert(in_dir(word));
                    leads_to.extend(word.ends_with("sh").then(|| in_dir(word)));
                }
                _ => {}
            }
        }
        for path in leads_to {
            if read.len() < MOST_SCRIPTS && !path.starts_with('/') && !path.contains("..") && read.insert(path.clone())
            {
                texts.extend(git.file(commit, &path)?.map(|bytes| commands_in(&path, &bytes)));
            }
        }
    }
    Ok(scripts)
}

/// The part of a file that holds commands.
fn commands_in(path: &str, bytes: &[u8]) -> String {
    if !path.ends_with("package.json") {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    serde_json::from_slice::<serde_json::Value>(bytes).map(|package| package["scripts"].to_string()).unwrap_or_default()
}
