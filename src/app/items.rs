//! From the key that a person types to an item of a run.

use crate::ids::{StepKind, StepPath};
use crate::journal::{Change, RunState};
use crate::problem::{Code, Problem, suggest};

/// The items that go by `name`: a key, or the path of one item. Several lists may have the same key.
///
/// If no key is spelt exactly so, letter case, a leading `#` and leading zeros do not count.
pub(super) fn named<'a>(state: &'a RunState, name: &str) -> Result<Vec<&'a StepPath>, Problem> {
    let plain = |key: &str| key.trim().trim_start_matches('#').trim_start_matches('0').to_lowercase();
    let key = |item: &StepPath| item.key().unwrap_or_default();
    let mut found: Vec<_> = state.listed_items().filter(|item| item.as_str() == name || key(item) == name).collect();
    if found.is_empty() && !name.trim().is_empty() {
        found.extend(state.listed_items().filter(|item| plain(&key(item)) == plain(name)));
    }
    match found.first() {
        Some(first) if found.iter().all(|item| key(item) == key(first)) => Ok(found),
        Some(_) => Err(ambiguous(name, found)),
        None => {
            let keys: indexmap::IndexSet<_> = state.listed_items().map(key).collect();
            let help = match keys.is_empty() {
                true => "it has no items".to_owned(),
                false => suggest(name, keys.iter().map(String::as_str)),
            };
            Err(Problem::error(Code::UnknownStep, format!("the run has no item `{name}`")).help(help))
        }
    }
}

pub(super) fn ambiguous<'a>(name: &str, among: impl IntoIterator<Item = &'a StepPath>) -> Problem {
    Problem::error(Code::UnknownStep, format!("`{name}` fits several: give its path"))
        .help(suggest("", among.into_iter().map(StepPath::as_str)))
}

/// The change of the item `name`, or without a name the run's only change.
pub(super) fn change(state: &RunState, name: Option<&str>) -> Result<Change, Problem> {
    let paths = match name {
        Some(name) => named(state, name)?.into_iter().cloned().collect(),
        None => state.change_paths(),
    };
    if name.is_none() && paths.len() > 1 {
        let keys: Vec<_> = paths.iter().filter_map(StepPath::key).collect();
        let problem = Problem::error(Code::Usage, format!("the run has {} changes: name one of its items", keys.len()));
        return Err(problem.help(suggest("", keys.iter().map(String::as_str))));
    }
    let mut changes: Vec<_> = paths.iter().filter_map(|path| state.change(path)).collect();
    if changes.iter().any(|change| state.has_own_branch(&change.path)) {
        changes.retain(|change| state.has_own_branch(&change.path));
    }
    if changes.len() > 1 {
        return Err(ambiguous(name.unwrap_or_default(), changes.iter().map(|change| &change.path)));
    }
    changes.pop().ok_or_else(|| {
        let what = name.map_or("this run".to_owned(), |name| format!("the item `{name}`"));
        let has_workers = state.steps.values().any(|step| step.start.kind == StepKind::Worker);
        let help = match has_workers {
            true => format!("see what it waits for with `runner status {}`", state.header.run),
            false => "to change its work by hand, commit on its branch and give `runner resume`".to_owned(),
        };
        Problem::error(Code::Usage, format!("no worker has made a change for {what}")).help(help)
    })
}
