//! What a run delivered: its items, its changes, how far they are verified, and what else a reader should know.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::cost::Cost;
use super::needs::verdict;
use super::text::count;
use super::view::{Node, View};
use crate::ids::{Oid, RunStatus, Status, StepKind, StepPath};
use crate::journal::Evidence;
use crate::pipeline::Workspace;

/// One item of a `for_each` or an `integrate`.
#[derive(Debug, Serialize)]
pub struct Item<'a> {
    pub path: &'a StepPath,
    pub key: String,
    pub name: Option<&'a str>,
    pub status: Status,
    pub summary: &'a str,
    /// Set if it has a branch of its own.
    pub branch: Option<&'a str>,
    /// Set if it changed something.
    pub commit: Option<&'a Oid>,
    /// Where a step for an item with the same key published it.
    pub url: Option<&'a str>,
    pub checks_passed: usize,
    pub checks_failed: usize,
    pub cost: Cost,
}

impl Item<'_> {
    pub fn evidence(&self) -> String {
        match (self.checks_passed, self.checks_failed) {
            (0, 0) => "no check".to_owned(),
            (passed, 0) => format!("{} passed", count(passed, "check")),
            (passed, failed) => format!("{failed} of {} failed", count(passed + failed, "check")),
        }
    }
}

/// The items of one step.
pub struct Batch<'a> {
    pub path: &'a StepPath,
    pub items: Vec<Item<'a>>,
    /// How many more have not begun.
    pending: usize,
}

impl Batch<'_> {
    /// Whether the items have more to say than that they all passed.
    pub fn is_eventful(&self) -> bool {
        self.pending > 0
            || self.items.iter().any(|item| !item.status.passed() || item.branch.is_some() || item.commit.is_some())
    }

    /// `6 ok, 1 failed`.
    pub fn tally(&self) -> String {
        let mut tally = IndexMap::<Status, usize>::new();
        self.items.iter().for_each(|item| *tally.entry(item.status).or_default() += 1);
        tally.sort_by_cached_key(|status, _| *status as u8);
        let pending = (self.pending > 0).then(|| format!("{} not begun", self.pending));
        tally.iter().map(|(status, number)| format!("{number} {status}")).chain(pending).collect::<Vec<_>>().join(", ")
    }
}

/// The files that a run changed.
#[derive(Debug, Default, Serialize)]
pub struct Changes<'a> {
    /// On the run's own branch, or in the current folder.
    pub files: BTreeSet<&'a str>,
    /// On the branches of items that passed.
    pub item_files: BTreeSet<&'a str>,
    /// Those of both that look like tests. A check that passes says less when its tests were edited.
    pub tests: BTreeSet<&'a str>,
}

/// Remarks under one heading, each about a step unless it is about the run.
#[derive(Serialize)]
pub struct Remarks<'a> {
    pub title: &'static str,
    pub entries: Vec<(Option<&'a StepPath>, String)>,
}

impl<'a> View<'a> {
    pub fn batches(&self) -> Vec<Batch<'a>> {
        let standing: HashSet<_> = self
            .checks()
            .into_iter()
            .filter(|(_, evidence)| !evidence.historical)
            .map(|(node, _)| node.index)
            .collect();
        let mut items = self.steps();
        items.retain(|node| node.kind() == StepKind::Item && node.stands && !node.is_checkpoint());
        let mut urls = HashMap::new();
        for item in &items {
            let url = self.within(item).into_iter().find_map(|node| node.result()?.url.as_deref());
            urls.extend(url.map(|url| (item.path.index(), urls.get(&item.path.index()).copied().unwrap_or(url))));
        }
        let mut batches = IndexMap::<&StepPath, Vec<Item>>::new();
        for node in items {
            let checks = self.within(node).into_iter().filter(|inner| standing.contains(&inner.index));
            let (passed, failed): (Vec<_>, Vec<_>) = checks.partition(|check| check.status.passed());
            // An item that passed has no summary of its own. What its last worker said, often a verdict, stands for it.
            let spoke =
                |inner: &&Node| inner.kind() == StepKind::Worker && inner.status.passed() && node.status.passed();
            let last_word = self.within(node).into_iter().rfind(spoke).map_or("", |worker| worker.summary);
            let changed = node.result().filter(|result| result.commit != result.base);
            batches.entry(self.parent(node).unwrap_or(node).path).or_default().push(Item {
                path: node.path,
                key: node.path.key().unwrap_or_default(),
                name: node.name,
                status: node.status,
                summary: if node.summary.is_empty() { last_word } else { node.summary },
                branch: self.own_branch(node),
                commit: changed.and_then(|result| result.commit.as_ref()),
                url: urls.get(&node.path.index()).copied(),
                checks_passed: passed.len(),
                checks_failed: failed.len(),
                cost: node.cost,
            });
        }
        let pending =
            |path: &StepPath| self.state.steps[path].listed.iter().filter(|item| self.get(item).is_none()).count();
        batches.into_iter().map(|(path, items)| Batch { path, items, pending: pending(path) }).collect()
    }

    pub fn own_branch(&self, node: &Node<'a>) -> Option<&'a str> {
        let branch = node.step.start.branch.as_deref();
        branch.filter(|_| node.kind() == StepKind::Item && branch != self.state.header.branch.as_deref())
    }

    /// The commits that the run's own branch started from and has reached.
    pub fn span(&self) -> Option<(&'a Oid, &'a Oid)> {
        let branch = self.state.branches.get(self.state.header.branch.as_ref()?)?;
        Some((&branch.base, &branch.head))
    }

    pub fn changes(&self) -> Changes<'a> {
        static TEST: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r"(^|/)(tests?|specs?|__tests__)(/|\.)|(^|/)(test_|conftest\.)[^/]*$|[._-](test|spec)s?\.[^/]+$";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let mut changes = Changes::default();
        if let Some(files) = self.stop.and_then(|stop| stop.changed_files.as_ref()) {
            changes.files.extend(files.iter().map(String::as_str));
        } else if self.span().is_none_or(|(base, head)| base != head) {
            self.phases().for_each(|phase| self.gather(phase, &mut changes.files));
        }
        for item in self.steps().into_iter().filter(|node| node.status.passed() && self.own_branch(node).is_some()) {
            self.gather(item, &mut changes.item_files);
        }
        changes.tests = changes.files.union(&changes.item_files).copied().filter(|file| TEST.is_match(file)).collect();
        changes
    }

    /// Adds the files whose edits a step kept. A finished step knows its net change; otherwise its parts are asked.
    fn gather(&self, node: &Node<'a>, files: &mut BTreeSet<&'a str>) {
        let undone = node.result().is_some_and(|result| result.reverted || result.commit == result.base);
        match node.result() {
            _ if undone && self.run.plan.workspace == Workspace::Worktree => {}
            Some(result) if !result.changed_files.is_empty() => {
                files.extend(result.changed_files.iter().map(String::as_str));
            }
            _ => self.children(node).filter(|c| self.own_branch(c).is_none()).for_each(|c| self.gather(c, files)),
        }
    }

    /// What changed, in a few words. That nothing did is an outcome of its own.
    pub fn change_line(&self, changes: &Changes) -> String {
        let moved = self.span().is_some_and(|(base, head)| base != head);
        match (changes.files.len(), changes.item_files.len()) {
            (0, _) if moved => "commits that no step of the run made".to_owned(),
            (0, 0) if self.run.plan.workspace == Workspace::Here => "no edit by a worker was recorded".to_owned(),
            (0, 0) if self.status == RunStatus::Running || self.was_cut_short() => "nothing so far".to_owned(),
            (0, 0) => "nothing was changed".to_owned(),
            (0, files) => format!("{}, on the items' own branches", count(files, "file")),
            (files, _) => count(files, "file"),
        }
    }

    /// The command that shows all that the run's branch has gained.
    pub fn diff_command(&self) -> Option<String> {
        let (base, head) = self.span().filter(|(base, head)| base != head)?;
        Some(format!("git diff {} {}", base.short(), head.short()))
    }

    /// The pipeline's outputs as text, without those that hold nothing.
    pub fn outputs(&self) -> Vec<(&'a str, String)> {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let outputs = self.stop.into_iter().flat_map(|stop| &stop.outputs).map(|(name, value)| match value {
            Value::Null => (&**name, String::new()),
            Value::Array(items) => (&**name, items.iter().map(plain).collect::<Vec<_>>().join("; ")),
            other => (&**name, plain(other)),
        });
        outputs.filter(|(_, text)| !text.is_empty()).collect()
    }

    pub fn is_verified(&self) -> bool {
        self.state.is_verified()
    }

    /// How far the evidence goes, in a few words.
    pub fn evidence_line(&self) -> String {
        let mut checks = self.checks();
        checks.retain(|(_, evidence)| !evidence.historical);
        let number = |wanted: &dyn Fn(&Node, &Evidence) -> bool| checks.iter().filter(|(n, e)| wanted(n, e)).count();
        let passed = count(number(&|node, _| node.status.passed()), "check");
        let unsigned = self.state.unsigned().len();
        let line = match number(&|node, _| !node.status.passed()) {
            _ if checks.is_empty() => "unverified: no check ran".to_owned(),
            0 if unsigned > 0 => {
                format!(
                    "unverified: {passed} passed, but {} missing",
                    count(unsigned, "sign-off") + if unsigned == 1 { " is" } else { " are" }
                )
            }
            0 if self.is_verified() => format!("verified: {passed} passed"),
            0 if self.stop.is_none() => format!("{passed} passed so far"),
            0 => format!("unverified: {passed} passed, but that does not cover a finished result"),
            failed if self.is_verified() => {
                format!("verified: {passed} passed; {failed} failed that the result does not rest on")
            }
            failed => format!("unverified: {failed} of {} failed", count(checks.len(), "check")),
        };
        match number(&|_, evidence| evidence.flaky) {
            0 => line,
            flaky => format!("{line} ({flaky} flaky)"),
        }
    }

    /// Where the steps outside any item published something.
    pub fn urls(&self) -> Vec<&'a str> {
        let once = self.steps().into_iter().filter(|node| node.stands && !self.is_in_item(node));
        once.filter_map(|node| node.result()?.url.as_deref()).collect()
    }

    pub fn is_in_item(&self, node: &Node<'a>) -> bool {
        self.around(node).skip(1).any(|above| above.kind() == StepKind::Item)
    }

    pub fn withheld(&self) -> Vec<&Node<'a>> {
        let innermost = |node: &&Node<'a>| self.children(node).all(|child| child.status != Status::Withheld);
        self.steps()
            .into_iter()
            .filter(|node| node.status == Status::Withheld && node.stands)
            .filter(innermost)
            .collect()
    }

    /// The other machines that ran something, each with its number of steps.
    pub fn hosts(&self) -> IndexMap<&'a str, usize> {
        let mut hosts = IndexMap::new();
        for node in self.steps() {
            let of_call = || node.calls.last()?.host.as_deref();
            if let Some(host) = node.result().and_then(|result| result.host.as_deref()).or_else(of_call) {
                *hosts.entry(host).or_default() += 1;
            }
        }
        hosts
    }

    /// All else that is worth a line, without the headings that have nothing under them.
    pub fn remarks(&self) -> Vec<Remarks<'a>> {
        let steps = self.steps();
        let leaves = || {
            steps.iter().filter(|node| {
                node.stands && (node.is_leaf() || node.kind() == StepKind::Check) && !node.is_checkpoint()
            })
        };
        let about = |node: &Node<'a>, text: &str| (Some(node.path), text.to_owned());
        let fatal: HashSet<_> = self.failures().into_iter().map(|failure| failure.path).collect();
        let warned =
            leaves().filter(|node| node.status == Status::Warning || node.failed() && !fatal.contains(node.path));
        let warnings = warned.filter(|node| !node.is_control()).map(|node| {
            about(
                node,
                &format!("{}{}", if node.failed() { "failed, and the run went on: " } else { "" }, node.summary),
            )
        });
        let decisions = steps.iter().filter_map(|node| {
            let decision = node.step.decision.as_ref()?;
            let words = [Some(verdict(decision)), decision.choice.clone(), decision.note.clone()];
            Some(about(node, &words.into_iter().flatten().collect::<Vec<_>>().join(": ")))
        });
        let interventions = self
            .state
            .interventions
            .iter()
            .map(|it| (Some(&it.path).filter(|path| !path.as_str().is_empty()), it.describe()));
        let rescues = self.state.rescues.iter().map(|(name, path)| (Some(path), format!("`{name}`")));
        let denials =
            self.state.calls.iter().flat_map(|call| call.denials.iter().map(|d| (Some(&call.step), d.clone())));
        let risks = leaves().flat_map(|node| node.result().into_iter().flat_map(|r| &r.risks).map(|r| about(node, r)));
        let cut = leaves().filter_map(|node| {
            let files = &node.result()?.review.as_ref().filter(|review| !review.cut_files.is_empty())?.cut_files;
            Some(about(node, &format!("the diff that it was given was cut in {}", files.join(", "))))
        });
        let ignored = self.ignored_source().into_iter().map(|(path, text)| (Some(path), text));
        let warnings = warnings.chain(cut).chain(ignored);
        let sections: [(_, Vec<_>); 7] = [
            ("Withheld writes", self.withheld().into_iter().map(|node| about(node, node.summary)).collect()),
            ("Edits kept on rescue refs", rescues.collect()),
            ("Denied to agents", denials.collect()),
            ("Risks that agents named", risks.collect()),
            ("Warnings", warnings.collect()),
            ("Decisions", decisions.chain(interventions).collect()),
            ("Notes", self.state.notes.iter().map(|note| (None, note.clone())).collect()),
        ];
        let sections = sections.into_iter().filter(|(_, entries)| !entries.is_empty());
        sections.map(|(title, entries)| Remarks { title, entries }).collect()
    }
}

/// How a check ended. A control is neither a pass nor a failure of the work.
pub fn result_of(node: &Node) -> String {
    if node.is_control() && node.status != Status::Error { "control".to_owned() } else { node.status.to_string() }
}

/// What a check found, beyond its status: test counts, coverage, and what limits its meaning.
pub fn findings(node: &Node, evidence: &Evidence) -> String {
    let tests = node.result().and_then(|result| result.tests.as_ref());
    let coverage = node.result().and_then(|result| result.coverage.as_ref());
    let parts = [
        tests.map(|tests| format!("{} of {} tests passed", tests.passed, tests.total)),
        coverage.map(|coverage| format!("{:.1}% of lines covered", coverage.percent)),
        evidence.flaky.then(|| "flaky: passed only when run again".to_owned()),
        evidence.historical.then(|| format!("a control, which verifies nothing by itself: {}", node.summary)),
        (!node.status.passed() && !evidence.historical).then(|| node.summary.to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
