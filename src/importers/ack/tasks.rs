//! Tasks and receipts: their checks, and which tasks can be dispatched.

use std::collections::{HashMap, HashSet};

use super::document::Document;
use super::files::{Board, Dispatch, Knowledge, Receipt, Role, Standing, Task};
use super::view::{Assessed, Brief, Lesson};
use super::{knowledge, record, routing};
use crate::problem::{Code, KeyPath, Problem, nearest, suggest};
use crate::{digest, order};

const STATUSES: [&str; 5] = ["proposed", "open", "done", "leftover", "cancelled"];
/// The keys of a task whose misspelling would change what is dispatched.
const KEYS: [&str; 6] = ["acceptance", "dependsOn", "description", "dispatch", "productDoc", "knowledgeRefs"];

/// A task's status in small letters. One that has none is not confirmed.
fn status(task: &Task) -> String {
    task.status.as_deref().unwrap_or("proposed").trim().to_lowercase()
}

/// Checks the tasks and receipts, and gives the tasks as templates see them.
pub fn read(board: &Board, knowledge: &Knowledge, document: &mut Document) -> Vec<Assessed> {
    let mut places = HashMap::new();
    for (index, task) in board.tasks.iter().enumerate() {
        if places.insert(task.id.0.as_str(), index).is_some() {
            let twice = Problem::error(Code::AckTask, format!("two tasks have the id `{}`", task.id.0));
            document.add(&at(index).key("id"), twice);
        }
    }
    let receipts = check_receipts(board, &places, document);
    let own = |task: &Task| task.depends_on.iter().filter_map(|id| places.get(id.0.as_str()).copied()).collect();
    let needs: Vec<Vec<usize>> = board.tasks.iter().map(own).collect();
    let in_cycle: HashSet<_> = order::cycles(&needs).into_iter().flatten().collect();

    let mut flaws = Vec::new();
    for (index, task) in board.tasks.iter().enumerate() {
        for (role, dispatch) in task.dispatch.by_role() {
            let problem = check_dispatch(board, task, role, dispatch, &receipts);
            problem
                .into_iter()
                .for_each(|problem| document.add(&at(index).key("dispatch").key(&role.to_string()), problem));
        }
        document.warn_of_slips(&at(index), Code::AckTask, |key| nearest(key, KEYS));
        for place in 0..task.knowledge_refs.len() {
            let problem = check_reference(task, &task.knowledge_refs[place].0, knowledge);
            problem.into_iter().for_each(|problem| document.add(&at(index).key("knowledgeRefs").index(place), problem));
        }
        let flaw = flaw(task, &places, in_cycle.contains(&index));
        if let Some((key, why)) = &flaw {
            let held = Problem::warning(Code::AckTask, format!("`{}` cannot be dispatched: {why}", task.id.0));
            document.add(&at(index).key(key), held);
        }
        flaws.push(flaw.map(|(_, why)| why));
    }

    // In dependency order, so that what holds a task also holds those behind it.
    let mut held: Vec<_> = flaws.iter().map(|flaw| flaw.clone().or(Some("it waits for a cycle".to_owned()))).collect();
    for index in order::sorted(&needs) {
        let is_stuck = |&&need: &&usize| status(&board.tasks[need]) != "done" && held[need].is_some();
        held[index] = match status(&board.tasks[index]).as_str() {
            _ if flaws[index].is_some() => continue,
            "open" => {
                needs[index].iter().find(is_stuck).map(|&need| format!("it depends on {}", board.tasks[need].id.0))
            }
            "proposed" => Some("it is not confirmed".to_owned()),
            other => Some(format!("it is {other}")),
        };
    }
    let views = board.tasks.iter().enumerate().map(|(index, task)| {
        let waits = needs[index].iter().map(|&need| &board.tasks[need]).filter(|need| status(need) != "done");
        let brief = brief(board, task, knowledge);
        Assessed {
            version: digest::of_value(&brief)[..12].to_owned(),
            brief,
            request_hash: task.request_hash.clone().unwrap_or_default(),
            needs: waits.map(|need| need.id.0.clone()).collect(),
            flaw: flaws[index].take(),
            held: held[index].take(),
        }
    });
    views.collect()
}

fn at(index: usize) -> KeyPath {
    KeyPath::default().key("tasks").index(index)
}

fn brief(board: &Board, task: &Task, knowledge: &Knowledge) -> Brief {
    let defaults = board.project.orchestration.as_ref().map(|routing| &routing.default_profiles);
    let [developer, test] = task.dispatch.by_role().map(|(role, dispatch)| {
        dispatch.profile.as_ref().or_else(|| defaults?.get(&role)).cloned().unwrap_or_default()
    });
    Brief {
        id: task.id.0.clone(),
        title: task.title.as_ref().unwrap_or(&task.id).0.clone(),
        status: status(task),
        description: task.description.clone().unwrap_or_default(),
        acceptance: task.acceptance.clone(),
        depends_on: task.depends_on.iter().map(|id| id.0.clone()).collect(),
        scope: task.scope.clone(),
        product_doc: task.product_doc.clone().unwrap_or_default(),
        developer,
        test,
        knowledge: knowledge::select(knowledge, task).into_iter().map(Lesson::from).collect(),
    }
}

/// What is wrong with an unfinished task itself, and under which key.
fn flaw(task: &Task, places: &HashMap<&str, usize>, in_cycle: bool) -> Option<(&'static str, String)> {
    let status = status(task);
    let unknown = task.depends_on.iter().find(|id| !places.contains_key(id.0.as_str()));
    match status.as_str() {
        "done" | "leftover" | "cancelled" => None,
        _ if !STATUSES.contains(&status.as_str()) => {
            Some(("status", format!("its status `{status}` is unknown; {}", suggest(&status, STATUSES))))
        }
        _ if task.acceptance.iter().all(|signal| signal.trim().is_empty()) => {
            Some(("id", "it has no `acceptance` signals".to_owned()))
        }
        _ if in_cycle => Some(("dependsOn", "it depends on itself".to_owned())),
        _ => unknown.map(|id| ("dependsOn", format!("it depends on `{}`, which is not on the board", id.0))),
    }
}

fn check_receipts<'a>(
    board: &'a Board,
    tasks: &HashMap<&str, usize>,
    document: &mut Document,
) -> HashMap<&'a str, &'a Receipt> {
    let mut receipts = HashMap::new();
    for (index, receipt) in board.worker_receipts.iter().flatten().enumerate() {
        let (at, id) = (KeyPath::default().key("workerReceipts").index(index), receipt.receipt_id.0.as_str());
        if receipts.insert(id, receipt).is_some() {
            document.add(
                &at.key("receiptId"),
                Problem::error(Code::AckReceipt, format!("two receipts have the id `{id}`")),
            );
        }
        let unbound = match &receipt.task_id {
            Some(task) => {
                (!tasks.contains_key(task.0.as_str())).then(|| format!("`{}`, which is not on the board", task.0))
            }
            None => (receipt.role != Role::Coordinator).then(|| "no task".to_owned()),
        };
        if let Some(task) = unbound {
            let problem = Problem::error(Code::AckReceipt, format!("this receipt is bound to {task}"));
            document.add(
                &at.key("taskId"),
                problem.help("keep a task with `status: cancelled`, or remove its receipts too"),
            );
        } else if at.find(&document.value).is_some_and(record::was_edited) {
            let problem = Problem::warning(Code::AckReceipt, "this receipt no longer matches its `receiptHash`");
            document.add(&at.key("receiptHash"), problem.help("it was edited; the run's journal has the original"));
        }
    }
    receipts
}

fn check_dispatch(
    board: &Board,
    task: &Task,
    role: Role,
    dispatch: &Dispatch,
    receipts: &HashMap<&str, &Receipt>,
) -> Option<Problem> {
    let orchestration = board.project.orchestration.as_ref()?;
    let is_finished = ["done", "cancelled"].contains(&status(task).as_str());
    if let Some(misfit) =
        dispatch.profile.as_ref().filter(|_| !is_finished).and_then(|name| routing::misfit(orchestration, role, name))
    {
        return Some(misfit);
    }
    let wrong = |message: String| {
        Some(
            Problem::error(Code::AckReceipt, message)
                .help("to dispatch afresh, clear both `receiptId` and `attemptId`"),
        )
    };
    let (id, attempt) = match (&dispatch.receipt_id, &dispatch.attempt_id) {
        (None, None) => return None,
        (Some(id), Some(attempt)) => (&id.0, attempt),
        _ => return wrong("`receiptId` and `attemptId` are set together or not at all".to_owned()),
    };
    let Some(receipt) = receipts.get(id.as_str()) else {
        return wrong(format!("`workerReceipts` has no receipt `{id}`"));
    };
    let profile = dispatch.profile.as_ref().or(orchestration.default_profiles.get(&role));
    let bindings = [
        ("task", receipt.task_id.as_ref() == Some(&task.id)),
        ("role", receipt.role == role),
        ("profile", Some(&receipt.profile) == profile),
        ("attempt", receipt.attempt_id == *attempt),
    ];
    let (what, _) = bindings.iter().find(|(_, holds)| !holds)?;
    wrong(format!("the receipt `{id}` belongs to another {what}"))
}

fn check_reference(task: &Task, reference: &str, knowledge: &Knowledge) -> Option<Problem> {
    let wrong = |why: &str| Problem::error(Code::AckKnowledge, format!("`{reference}` {why}"));
    let Some(entry) = knowledge.entries.iter().find(|entry| entry.reference() == reference) else {
        let known: Vec<_> = knowledge.entries.iter().map(|entry| entry.reference()).collect();
        let is_pinned = reference.rsplit_once('@').is_some_and(|(_, revision)| revision.parse::<u32>().is_ok());
        let why = if is_pinned { "is not in knowledge.yaml" } else { "is not pinned to a revision, as `ID@1` is" };
        return Some(wrong(why).help(suggest(reference, known.iter().map(String::as_str))));
    };
    if status(task) != "open" {
        None
    } else if entry.status != Standing::Active {
        Some(
            wrong(&format!("is {}, and only active knowledge is dispatched", entry.status))
                .help("remove it from this task"),
        )
    } else if knowledge::select(knowledge, task).iter().all(|given| given.reference() != reference) {
        let unfit = Problem::warning(
            Code::AckKnowledge,
            format!("`{reference}` is not given: its scope does not fit the task"),
        );
        Some(unfit.help("add the path or topic to the task's `scope`"))
    } else {
        None
    }
}
