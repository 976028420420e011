//! Finds the steps that a patch names, in a document or in those that it uses.

use serde_json::Value;

use crate::ids::StepPath;
use crate::pipeline::load::Draft;
use crate::problem::{Code, KeyPath, Problem, nearest};
use crate::selector::Selector;

/// The most selectors in one help line.
const MOST_SUGGESTIONS: usize = 12;

/// The lists of steps that a step can hold.
const LISTS: [&[&str]; 5] =
    [&["steps"], &["parallel"], &["loop", "steps"], &["loop", "exhausted"], &["for_each", "steps"]];

/// A step of a document that has not been read as a pipeline yet.
#[derive(Clone, Default)]
pub struct Target {
    /// The `use` steps that lead to its document, outermost first, each by its `definition`.
    pub parts: Vec<StepPath>,
    /// Its place in that document.
    pub at: KeyPath,
    /// Its definition path in that document.
    pub definition: StepPath,
    /// Its path from the top of the pipeline, which selectors are held against.
    pub path: StepPath,
}

/// The steps of one document, each before those inside it.
pub fn steps_of(document: &Value) -> Vec<(Target, &Value)> {
    fn add<'a>(list: Option<&'a Value>, around: &Target, found: &mut Vec<(Target, &'a Value)>) {
        for (index, step) in list.and_then(Value::as_array).into_iter().flatten().enumerate() {
            let Some(id) = step["id"].as_str() else { continue };
            let (at, definition, path) = (around.at.index(index), around.definition.child(id), around.path.child(id));
            let target = Target { parts: Vec::new(), at, definition, path };
            found.push((target.clone(), step));
            for keys in LISTS {
                let Some(list) = keys.iter().try_fold(step, |value, key| value.get(key)) else { continue };
                let at = keys.iter().fold(target.at.clone(), |at, key| at.key(key));
                let path =
                    if keys.contains(&"exhausted") { target.path.indexed("exhausted") } else { target.path.clone() };
                add(Some(list), &Target { at, path, ..target.clone() }, found);
            }
        }
    }
    let mut found = Vec::new();
    for (key, path) in [("phases", StepPath::default()), ("checkpoint", StepPath::checkpoint())] {
        let top = Target { parts: Vec::new(), at: KeyPath::default().key(key), definition: path.clone(), path };
        add(document.get(key), &top, &mut found);
    }
    found
}

/// The steps of a document and of all that it uses.
fn all_steps(draft: &Draft) -> Vec<Target> {
    let (mut all, mut entered) = (Vec::new(), std::collections::HashSet::new());
    for (step, _) in steps_of(&draft.document) {
        all.push(step.clone());
        // A loop's `exhausted` step that repeats one of its rounds shares that one's document.
        let part = draft.part(&step.definition).filter(|_| entered.insert(step.definition.clone()));
        for inner in part.into_iter().flat_map(all_steps).filter(|inner| !inner.path.is_checkpoint()) {
            let parts = [step.definition.clone()].into_iter().chain(inner.parts).collect();
            all.push(Target { parts, path: step.path.child(inner.path.as_str()), ..inner });
        }
    }
    all
}

/// The steps that a selector names, in the order in which they are written.
pub(super) fn select(draft: &Draft, written: &str, allows_several: bool) -> Result<Vec<Target>, Problem> {
    let all = all_steps(draft);
    let found = matching(&all, written).map_err(|_| {
        Problem::error(Code::BadPatch, format!("`{written:.80}` is not the name of a step"))
            .help("write its id, after as many of the steps around it as it takes, as in `attempt/test`")
    })?;
    match found[..] {
        [_, ..] if found.len() == 1 || allows_several => Ok(found.into_iter().cloned().collect()),
        [] => Err(Problem::error(Code::UnknownStep, format!("there is no step `{written:.80}` to patch"))
            .help(help_for_unknown(&all, written))),
        _ => Err(Problem::error(Code::BadPatch, format!("`{written}` names {} steps", found.len()))
            .help(format!("write {}, or add `all: true` to change each", selectors(&all, &found)))),
    }
}

/// A selector that starts with `/` is a whole path.
fn matching<'t>(all: &'t [Target], written: &str) -> Result<Vec<&'t Target>, String> {
    if let Some(path) = written.strip_prefix('/') {
        return Ok(all.iter().filter(|step| step.path.as_str() == path).collect());
    }
    let selector = Selector::try_from(written.to_owned())?;
    Ok(all.iter().filter(|step| selector.selects(&step.path)).collect())
}

fn help_for_unknown(all: &[Target], written: &str) -> String {
    let without_indexes = StepPath::new(written).definition();
    if matching(all, without_indexes.as_str()).is_ok_and(|found| !found.is_empty()) {
        return format!("a patch changes a step for all items and rounds; write `{without_indexes}`, and use `when`");
    }
    let meant = nearest(without_indexes.id(), all.iter().map(|step| step.path.id()));
    let similar: Vec<_> = all.iter().filter(|step| Some(step.path.id()) == meant).collect();
    if similar.is_empty() {
        let phases: Vec<_> = all.iter().filter(|step| step.path.parent().is_none()).collect();
        let ids: Vec<_> = phases.iter().take(MOST_SUGGESTIONS).map(|step| step.path.id()).collect();
        return format!("`runner plan --all` shows every step; the phases are `{}`", ids.join("`, `"));
    }
    format!("did you mean {}?", selectors(all, &similar))
}

/// The shortest selector of each of `steps` that names no other.
fn selectors(all: &[Target], steps: &[&Target]) -> String {
    let shortest = |step: &&Target| {
        let path = step.path.as_str();
        let endings = path.rmatch_indices('/').map(|(slash, _)| &path[slash + 1..]).chain([path]);
        let mut unique = endings.filter(|ending| matching(all, ending).is_ok_and(|found| found.len() == 1));
        unique.next().map_or_else(|| format!("`/{path}`"), |ending| format!("`{ending}`"))
    };
    let more = if steps.len() > MOST_SUGGESTIONS { " or …" } else { "" };
    steps.iter().take(MOST_SUGGESTIONS).map(shortest).collect::<Vec<_>>().join(" or ") + more
}
