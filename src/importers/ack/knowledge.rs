//! Knowledge: its checks, the commands of its registry, and which entries a task is given.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Project;
use super::document::Document;
use super::files::{Entry, Knowledge, Standing, Task};
use crate::formats::generic::list;
use crate::policy::Globs;
use crate::problem::{Code, Key, KeyPath, Problem, nearest, suggest};

/// The keys of an entry whose misspelling would change what a task is given.
const KEYS: [&str; 5] = ["scope", "trigger", "reason", "evidence", "verification"];

pub fn check(knowledge: &Knowledge, document: &mut Document, project: &Project) {
    let registry = KeyPath::default().key("verificationRegistry");
    document.refuse_free_launch(&registry, |below| match below {
        [_, Key::Name(key), ..] => key == "path" || key == "args",
        _ => true,
    });
    for (id, verifier) in &knowledge.verification_registry {
        let path = &verifier.path;
        let why = if path.starts_with('/') || path.split('/').any(|name| name == "..") {
            "lies outside the project"
        } else if !project.has(path) {
            "is not a file of the project"
        } else {
            continue;
        };
        let problem = Problem::error(Code::AckKnowledge, format!("the verifier `{path}` {why}"));
        document.add(
            &registry.key(id).key("path"),
            problem.help("name an executable file, and put its arguments in `args`"),
        );
    }

    let (mut references, mut active) = (HashSet::new(), HashSet::new());
    for (index, entry) in knowledge.entries.iter().enumerate() {
        let at = KeyPath::default().key("entries").index(index);
        let mut add = |key: &str, problem: Problem| document.add(&at.key(key), problem);
        let wrong = |message: String| Problem::error(Code::AckKnowledge, message);
        let is_active = entry.status == Standing::Active;
        if !references.insert(entry.reference()) {
            add(
                "id",
                wrong(format!("there are two entries `{}`", entry.reference())).help("give one the next revision"),
            );
        } else if is_active && !active.insert(&entry.id) {
            add(
                "status",
                wrong(format!("two revisions of `{}` are active", entry.id.0)).help("mark the older `superseded`"),
            );
        }
        if let Err(error) = Globs::try_from(entry.scope.clone()) {
            add("scope", wrong(error.to_string()));
        } else if is_active && entry.scope.is_empty() {
            let unused =
                Problem::warning(Code::AckKnowledge, format!("`{}` has no scope, so no task is given it", entry.id.0));
            add("id", unused.help("list its paths or topics; `**` fits every task"));
        }
        let ids = || knowledge.verification_registry.keys().map(String::as_str);
        if let Some(id) = entry.verification.id.as_ref().filter(|id| is_active && !ids().any(|known| known == *id)) {
            add("verification", wrong(format!("`{id}` is not in `verificationRegistry`")).help(suggest(id, ids())));
        }
        document.refuse_free_launch(&at.key("verification"), |below| below == [Key::Name("ref".to_owned())]);
        document.warn_of_slips(&at, Code::AckKnowledge, |key| nearest(key, KEYS));
        document.warn_of_slips(&at.key("verification"), Code::AckKnowledge, |_| {
            entry.verification.id.is_none().then_some("ref")
        });
    }
}

/// Each verifier as an argv list. The program is a path, so that it is never looked up on the PATH.
pub fn commands(knowledge: &Knowledge) -> IndexMap<String, Vec<String>> {
    let argv = knowledge.verification_registry.iter().map(|(id, verifier)| {
        let program = format!("./{}", verifier.path.trim_start_matches("./"));
        (id.clone(), [program].into_iter().chain(verifier.args.iter().map(|word| word.0.clone())).collect())
    });
    argv.collect()
}

/// The active entries whose scope fits the task.
pub fn select<'a>(knowledge: &'a Knowledge, task: &Task) -> Vec<&'a Entry> {
    let glob = |pattern: &str| Globs::try_from(vec![pattern.to_owned()]).unwrap_or_default();
    let overlap = |ours: &str, theirs: &str| {
        ours.eq_ignore_ascii_case(theirs) || glob(ours).matches(theirs) || glob(theirs).matches(ours)
    };
    let fits = |scope: &str| scope == "**" || scope == task.id.0 || parts(&task.scope).any(|own| overlap(own, scope));
    knowledge.entries.iter().filter(|entry| entry.status == Standing::Active && parts(&entry.scope).any(fits)).collect()
}

/// The paths and topics of a scope. YAML does not part a list at a full-width comma, but its author meant to.
fn parts(scope: &[String]) -> impl Iterator<Item = &str> {
    scope.iter().flat_map(|item| list::at_commas(item)).map(|part| match part.trim_start_matches("./") {
        "" | "." => "**",
        path => path.trim_matches('/'),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn scopes_overlap_however_their_paths_are_spelled() {
        for (ours, theirs, is_given) in [
            ("./src/a.sh", "src", true),
            ("src/a.sh", "./src/", true),
            ("src", "./src/a.sh", true),
            ("README.md，src/a.sh", "src", true),
            ("src/a.sh", "docs、src/*.{sh,py}", true),
            ("src/a.sh", ".", true),
            ("./srcs/a.sh", "src", false),
        ] {
            let entry = json!({"id": "K", "revision": 1, "status": "active", "scope": [theirs]});
            let knowledge = from_value(json!({"entries": [entry]})).unwrap();
            let task = from_value(json!({"id": "T", "scope": [ours]})).unwrap();
            assert_eq!(select(&knowledge, &task).len() == 1, is_given, "{ours} {theirs}");
        }
    }
}
