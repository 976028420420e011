//! What the Coordinator's steps write. Each edit can be repeated without effect, and yields to a person's.
//!
//! `select` is a task's id. Beyond plain keys, `append` knows:
//!
//! | Key | Effect |
//! | --- | --- |
//! | `tasks` | Adds tasks as `proposed`, or revises those that still are |
//! | `confirmed` | Opens the proposed tasks with these ids, and gives each the `requestHash` that stands beside it |
//! | `receipts` | `{attemptId, ROLE: [receipts of a step], …}`: adds `workerReceipts`, and points `dispatch` at them |
//! | `evidence` | Adds one attempt's evidence, or replaces it |
//! | `entries` | Adds knowledge under the next free ids |

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::files::Role;
use super::routing::PLANNING;
use crate::formats::{Edit, generic};
use crate::problem::{KeyPath, Problem, Source};
use crate::{digest, yaml};

/// Marks the hashes that are ours to check.
const HASH: &str = "runner-sha256:";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Additions {
    tasks: Vec<Map<String, Value>>,
    confirmed: Vec<String>,
    request_hash: Option<String>,
    receipts: Option<Dispatched>,
    evidence: Option<Value>,
    entries: Vec<Map<String, Value>>,
    #[serde(flatten)]
    plain: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dispatched {
    attempt_id: String,
    #[serde(flatten)]
    calls: indexmap::IndexMap<Role, Vec<Value>>,
}

pub fn edit(source: &Arc<Source>, edit: &Edit) -> Result<String, Problem> {
    let mut document = yaml::parse(source)?;
    if edit.text.is_some() || !document.is_object() {
        let problem = generic::refused(source, "an ACK file is only ever edited, never made or replaced");
        return Err(problem.help("`runner init ack` makes the files that are missing"));
    }
    apply(&mut document, edit).map_err(|why| generic::refused(source, why))?;
    yaml::edit(source, &document)
}

fn apply(board: &mut Value, edit: &Edit) -> Result<(), String> {
    let added: Additions =
        serde_json::from_value(edit.append.clone().unwrap_or(json!({}))).map_err(|e| e.to_string())?;
    for task in added.tasks {
        propose(board, task)?;
    }
    for id in &added.confirmed {
        let Some(task) = position(board, id).map(|index| &mut board["tasks"][index]) else { continue };
        if has_status(task, &["proposed"]) {
            task["status"] = json!("open");
        }
        if let Some(request) = &added.request_hash {
            task["requestHash"] = json!(request);
        }
    }
    for entry in added.entries {
        learn(list(board, "entries")?, entry);
    }

    let selected =
        edit.select.as_ref().map(|id| position(board, id).ok_or(format!("the task `{id}` is no longer on the board")));
    let selected = selected.transpose()?;
    if let Some(dispatched) = added.receipts {
        record_calls(board, selected, dispatched)?;
    }
    let mut set = edit.set.clone();
    set.retain(|_, value| !is_blank(value));
    if let Some(task) = selected.map(|index| &mut board["tasks"][index]) {
        if let Some(evidence) = added.evidence {
            put(list(task, "evidence")?, "attemptId", pruned(evidence));
        }
        // Whoever took the task back while it ran has the last word.
        set.retain(|key, _| key != "status" || has_status(task, &["open", "done", "leftover"]));
    }
    let at = selected.map_or(KeyPath::default(), |index| KeyPath::default().key("tasks").index(index));
    generic::apply(board, &at, &Edit { set, append: Some(added.plain.into()), ..Edit::default() })
}

fn position(board: &Value, id: &str) -> Option<usize> {
    let is_it = |task: &Value| task["id"] == id || task["id"].as_i64().is_some_and(|number| number.to_string() == id);
    board["tasks"].as_array()?.iter().position(is_it)
}

fn has_status(task: &Value, statuses: &[&str]) -> bool {
    statuses.contains(&task["status"].as_str().unwrap_or("proposed").trim().to_lowercase().as_str())
}

fn propose(board: &mut Value, task: Map<String, Value>) -> Result<(), String> {
    let id = task.get("id").and_then(Value::as_str).ok_or("a task needs an `id`")?.to_owned();
    let Some(index) = position(board, &id) else {
        let mut new = json!({"id": id, "title": null, "status": "proposed"});
        task.into_iter().filter(|(key, _)| key != "status").for_each(|(key, value)| new[key] = value);
        list(board, "tasks")?.push(pruned(new));
        return Ok(());
    };
    let old = &mut board["tasks"][index];
    if has_status(old, &["proposed"]) {
        for (key, value) in task {
            if key != "status" && (!is_blank(&value) || old.get(&key).is_some()) {
                old[key] = value;
            }
        }
    }
    Ok(())
}

fn learn(entries: &mut Vec<Value>, entry: Map<String, Value>) {
    if entries.iter().any(|old| ["trigger", "reason"].iter().all(|key| old.get(*key) == entry.get(*key))) {
        return;
    }
    let number = |entry: &Value| entry["id"].as_str()?.strip_prefix("K-")?.parse::<u32>().ok();
    let next = entries.iter().filter_map(number).max().map_or(1, |last| u64::from(last) + 1);
    let mut new = json!({"id": format!("K-{next}"), "revision": 1});
    entry.into_iter().for_each(|(key, value)| new[key] = value);
    entries.push(pruned(new));
}

fn record_calls(board: &mut Value, task: Option<usize>, dispatched: Dispatched) -> Result<(), String> {
    let task_id = task.map(|index| board["tasks"][index]["id"].clone());
    for (role, call) in dispatched.calls.iter().flat_map(|(role, calls)| calls.iter().map(move |call| (*role, call))) {
        let profile = call["worker"].as_str().unwrap_or_default().trim_end_matches(PLANNING);
        // A call that is on the board already stays bound to the attempt that it was made in.
        let known = list(board, "workerReceipts")?.iter().find(|known| known["receiptId"] == call["id"]);
        let attempt = known.map_or(json!(dispatched.attempt_id), |known| known["attemptId"].clone());
        let mut receipt = pruned(json!({
            "receiptId": call["id"], "taskId": task_id, "role": role, "profile": profile,
            "attemptId": attempt, "agent": call["agent"], "model": call["model"], "effort": call["effort"],
            "startedAt": call["started"], "endedAt": call["ended"],
        }));
        receipt["receiptHash"] = hash(&receipt).into();
        put(list(board, "workerReceipts")?, "receiptId", receipt);
        if let Some(index) = task.filter(|_| role != Role::Coordinator) {
            let at = KeyPath::default().key("tasks").index(index).key("dispatch").key(&role.to_string());
            let set = [("profile", json!(profile)), ("attemptId", attempt), ("receiptId", call["id"].clone())];
            generic::apply(
                board,
                &at,
                &Edit { set: set.map(|(key, value)| (key.to_owned(), value)).into(), ..Edit::default() },
            )?;
        }
    }
    Ok(())
}

/// It has no key, so it shows an accidental edit and proves nothing.
fn hash(receipt: &Value) -> String {
    let mut fields = receipt.as_object().cloned().unwrap_or_default();
    fields.remove("receiptHash");
    format!("{HASH}{}", &digest::of_value(&fields)[..16])
}

pub fn was_edited(receipt: &Value) -> bool {
    receipt["receiptHash"].as_str().is_some_and(|written| written.starts_with(HASH) && written != hash(receipt))
}

fn list<'a>(map: &'a mut Value, key: &str) -> Result<&'a mut Vec<Value>, String> {
    let slot = &mut map[key];
    if slot.is_null() {
        *slot = json!([]);
    }
    slot.as_array_mut().ok_or_else(|| format!("`{key}` is not a list"))
}

/// Adds `item`, or updates the one with the same `key`, whose other fields stay.
fn put(items: &mut Vec<Value>, key: &str, item: Value) {
    match (items.iter_mut().find(|old| old.get(key) == item.get(key)), item) {
        (Some(Value::Object(old)), Value::Object(new)) => old.extend(new),
        (_, item) => items.push(item),
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || *value == json!([]) || *value == json!({})
}

/// `value` without the keys that say nothing, so that the board stays readable.
fn pruned(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().map(|(key, value)| (key, pruned(value))).filter(|(_, v)| !is_blank(v)).collect()
        }
        Value::Array(items) => items.into_iter().map(pruned).collect(),
        other => other,
    }
}
