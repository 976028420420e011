//! The facts about each piece of work that a run delivers. The report, the JSON and pull requests are all made from these.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use serde::Serialize;

use super::Run;
use super::text::{brief, count};
use super::view::{Node, View};
use crate::ids::{Oid, Status, StepKind, StepPath};
use crate::journal::{Audit, Criterion, Finding, Proof, SIGN_OFF, TestChanges};
use crate::pipeline::template_fields::{Field as _, WorkField};
use crate::sanitize::markdown::{code, prose};
use crate::template::value;

/// The most files or tests that one line names.
const MOST_NAMED: usize = 20;

/// An item with a branch of its own, such as a ticket, or else what was done on the run's own branch.
#[derive(Debug, Serialize)]
pub struct Work<'a> {
    /// Empty for the run's own branch.
    pub key: String,
    pub title: &'a str,
    pub branch: &'a str,
    /// Where it is on the run's branch if it was landed there, and otherwise the head of its own.
    pub commit: Option<&'a Oid>,
    /// Whether it is on the run's own branch.
    pub landed: bool,
    pub verdict: Verdict,
    /// What its author said of it, which is a claim.
    pub summary: &'a str,
    pub files: Vec<&'a str>,
    pub tests: TestChanges,
    pub proof: Option<&'a Proof>,
    pub criteria: Vec<Criterion>,
    pub findings: Vec<&'a Finding>,
    pub signed_by: Option<&'a str>,
    /// The person whose acceptance stands in place of a review.
    pub accepted_by: Option<&'a str>,
    pub warnings: Vec<String>,
    pub risks: IndexSet<&'a str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Verified,
    NeedsSignOff,
    /// A person rejected its sign-off.
    Rejected,
    /// No check has passed on it, or one has failed.
    Unverified,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::NeedsSignOff => "not verified until someone signs it off",
            Self::Rejected => "not verified: its sign-off was rejected",
            Self::Unverified => "not verified",
        }
    }
}

/// What a template sees as `run.work`.
pub fn for_templates(run: &Run) -> minijinja::Value {
    let entries = View::new(run).work().into_iter().map(|work| {
        WorkField::record(|field| match field {
            WorkField::Key => value(&work.key),
            WorkField::Title => value(&work.title),
            WorkField::Branch => value(&work.branch),
            WorkField::Commit => value(&work.commit),
            WorkField::Landed => value(&work.landed),
            WorkField::Verified => value(&(work.verdict == Verdict::Verified)),
            WorkField::Markdown => work.markdown().into(),
        })
    });
    entries.collect()
}

impl<'a> View<'a> {
    pub fn work(&self) -> Vec<Work<'a>> {
        let own_branch = self.state.header.branch.as_deref();
        let steps: Vec<_> = self.steps().into_iter().filter(|node| node.stands).collect();
        let mut by_branch = HashMap::<_, Vec<&Node<'a>>>::new();
        // By the commit that was landed: the step that did so.
        let mut landings = HashMap::new();
        for node in &steps {
            let branch = self.around(node).find_map(|outer| outer.step.start.branch.as_deref());
            by_branch.entry(branch).or_default().push(*node);
            if self.parent(node).is_some_and(|parent| parent.kind() == StepKind::Integrate) && node.status.passed() {
                landings.insert(node.step.start.key.as_str(), *node);
            }
        }
        let facts = Facts {
            audits: self
                .state
                .audits()
                .into_iter()
                .filter_map(|(path, _, audit)| Some((self.get(path)?.index, audit)))
                .collect(),
            checks: self
                .checks()
                .into_iter()
                .filter(|(_, evidence)| evidence.is_about_work())
                .map(|(node, _)| node.index)
                .collect(),
        };
        let mut all = Vec::new();
        for item in steps.iter().filter(|node| node.status.passed()) {
            let (Some(branch), Some(result)) = (self.own_branch(item), item.result()) else { continue };
            let mut work = facts.describe(branch, &by_branch[&Some(branch)]);
            let landing = result.commit.as_ref().and_then(|commit| landings.get(commit.as_str()));
            (work.key, work.title) = (item.path.key().unwrap_or_default(), item.name.unwrap_or_default());
            work.commit = landing.and_then(|landing| landing.result()).unwrap_or(result).commit.as_ref();
            (work.landed, work.files) = (landing.is_some(), result.changed_files.iter().map(String::as_str).collect());
            all.extend((!work.files.is_empty()).then_some(work));
        }
        if let Some((branch, nodes)) = own_branch.zip(by_branch.get(&own_branch))
            && nodes.iter().any(|node| facts.audits.contains_key(&node.index))
        {
            let files = self.changes().files.into_iter().collect();
            let commit = self.span().map(|(_, head)| head);
            let title = if all.is_empty() { "The change" } else { "The run's own branch" };
            let mut work = Work { title, commit, landed: true, files, ..facts.describe(branch, nodes) };
            if work.verdict == Verdict::Verified && self.stop.is_some_and(|stop| !stop.verified) {
                work.verdict = Verdict::Unverified;
            }
            all.push(work);
        }
        for (path, warning) in self.ignored_source() {
            let branch = self.state.steps.get(path).and_then(|step| step.start.branch.as_deref());
            all.iter_mut()
                .filter(|work| Some(work.branch) == branch)
                .for_each(|work| work.warnings.push(warning.clone()));
        }
        all
    }

    /// A warning for each worker that wrote source files which git ignores, unless those were delivered after all.
    pub fn ignored_source(&self) -> Vec<(&'a StepPath, String)> {
        let (state, mut warnings, mut named) = (self.state, Vec::new(), HashSet::new());
        for call in state.calls.iter().rev() {
            let Some((ignored, step)) = call.ignored_source.as_ref().zip(state.steps.get(&call.step)) else { continue };
            let on_branch = state.steps.values().filter(|other| other.start.branch == step.start.branch);
            let results: Vec<_> =
                on_branch.filter_map(|other| other.result.as_ref()).filter(|it| !it.reverted).collect();
            let mut files: Vec<_> = ignored.files.iter().collect();
            files.retain(|file| !results.iter().any(|result| result.changed_files.contains(file)));
            files.retain(|file| named.insert((&step.start.branch, *file)));
            if !files.is_empty() {
                let files = files.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ");
                let text = format!("Git ignores {files}, so that is not delivered. It is kept on {}.", ignored.rescue);
                warnings.push((&call.step, text));
            }
        }
        warnings
    }
}

/// By the index of their steps: the audits and the checks that stand.
struct Facts<'a> {
    audits: HashMap<usize, &'a Audit>,
    checks: HashSet<usize>,
}

impl<'a> Facts<'a> {
    /// What the steps of one branch say about the work on it.
    fn describe(&self, branch: &'a str, nodes: &[&Node<'a>]) -> Work<'a> {
        let audits: Vec<_> = nodes.iter().filter_map(|node| self.audits.get(&node.index).copied()).collect();
        let main = audits.iter().rfind(|audit| audit.proof.is_some()).or(audits.last()).copied();
        let workers = || nodes.iter().filter(|node| node.kind() == StepKind::Worker && node.status.passed());
        let reviews = || workers().filter_map(|node| node.result()?.review.as_ref());
        let sign_off = nodes.iter().find(|node| node.path.as_str().starts_with(SIGN_OFF) && node.status.passed());
        let decision = sign_off.and_then(|node| node.step.decision.as_ref());
        let mut findings = Vec::new();
        for finding in audits.iter().flat_map(|audit| &audit.findings) {
            findings.extend((!findings.contains(&finding)).then_some(finding));
        }
        let checks: Vec<_> = nodes.iter().filter(|node| self.checks.contains(&node.index)).collect();
        let verdict = match decision {
            _ if checks.is_empty() || checks.iter().any(|check| !check.status.passed()) => Verdict::Unverified,
            Some(decision) if !decision.approved => Verdict::Rejected,
            None if !findings.is_empty() => Verdict::NeedsSignOff,
            _ => Verdict::Verified,
        };
        let criterion = |text: &String| {
            let earlier =
                main.filter(|_| reviews().next().is_none()).into_iter().flat_map(|audit| &audit.shown_earlier);
            let judged = reviews().flat_map(|review| &review.criteria).chain(earlier).filter(|it| it.text == *text);
            let tests: IndexSet<_> = judged.flat_map(|criterion| criterion.shown_by.iter().cloned()).collect();
            Criterion { text: text.clone(), shown_by: tests.into_iter().collect() }
        };
        let doubts = workers().filter(|node| node.status == Status::Warning);
        let mut warnings: IndexSet<_> = doubts.map(|node| format!("{}: {}", node.path.id(), node.summary)).collect();
        let cut = reviews().filter(|review| !review.cut_files.is_empty());
        warnings.extend(cut.map(|review| format!("The reviewer's diff was cut in {}.", review.cut_files.join(", "))));
        warnings.extend(audits.iter().flat_map(|audit| audit.limits.iter().cloned()));
        Work {
            key: String::new(),
            title: "",
            branch,
            commit: None,
            landed: false,
            verdict,
            summary: workers().rfind(|node| node.step.start.lease.is_some()).map_or("", |node| node.summary),
            files: Vec::new(),
            tests: main.map(|audit| audit.tests.clone()).unwrap_or_default(),
            proof: main.and_then(|audit| audit.proof.as_ref()),
            criteria: main.iter().flat_map(|audit| &audit.criteria).map(criterion).collect(),
            findings,
            signed_by: decision.filter(|decision| decision.approved).map(|decision| decision.by.as_str()),
            accepted_by: workers().find_map(|node| node.result()?.accepted_by.as_deref()),
            warnings: warnings.into_iter().collect(),
            risks: workers()
                .filter_map(|node| node.result())
                .flat_map(|result| &result.risks)
                .map(String::as_str)
                .collect(),
        }
    }
}

/// One line about a piece of work, before it is set in Markdown or HTML.
#[derive(Serialize)]
pub struct Line {
    /// For a criterion: whether its box is ticked.
    pub ticked: Option<bool>,
    pub text: String,
    /// The files or tests that the text leads up to.
    pub names: Vec<String>,
}

impl Line {
    fn new(text: impl Into<String>, names: &[impl ToString]) -> Self {
        let more = (names.len() > MOST_NAMED).then(|| format!("{} more", names.len() - MOST_NAMED));
        let names = names.iter().take(MOST_NAMED).map(ToString::to_string).chain(more).collect();
        Self { ticked: None, text: text.into(), names }
    }

    fn plain(text: impl Into<String>) -> Self {
        Self::new(text, &[""; 0])
    }
}

impl Work<'_> {
    /// `03 Add the till`.
    pub fn name(&self) -> String {
        format!("{} {}", self.key, self.title).trim().to_owned()
    }

    /// Its verdict and its commit, in a sentence.
    pub fn headline(&self) -> String {
        let commit = self.commit.map_or("The work".to_owned(), |commit| format!("Commit {}", commit.short()));
        let signed = self.signed_by.map(|by| format!(", and was signed off by {by}")).unwrap_or_default();
        let accepted =
            self.accepted_by.map(|by| format!(" It was accepted by {by} in place of a review.")).unwrap_or_default();
        format!("{commit} is {}{signed}.{accepted}", self.verdict.words())
    }

    pub fn lines(&self) -> Vec<Line> {
        let criterion = |criterion: &Criterion| {
            let is_shown = !criterion.shown_by.is_empty();
            let text = format!("{} ({})", criterion.text, if is_shown { "shown by a test" } else { "not shown" });
            Line { ticked: Some(is_shown && self.verdict == Verdict::Verified), ..Line::new(text, &criterion.shown_by) }
        };
        let mut lines: Vec<_> = self.criteria.iter().map(criterion).collect();
        let label = if self.signed_by.is_some() { "Signed off" } else { "To sign off" };
        let findings = Finding::sentences(self.findings.iter().copied(), MOST_NAMED);
        lines.extend(findings.into_iter().map(|finding| Line::plain(format!("{label}: {finding}"))));
        lines.extend((!self.summary.is_empty()).then(|| Line::plain(format!("The worker says: {}", self.summary))));
        lines.push(Line::new(format!("Changed {}", count(self.files.len(), "file")), &self.files));
        let TestChanges { added, edited, deleted } = &self.tests;
        let tests = [("Tests added", added), ("Tests edited", edited), ("Tests deleted", deleted)];
        lines.extend(
            tests.into_iter().filter(|(_, tests)| !tests.is_empty()).map(|(label, tests)| Line::new(label, tests)),
        );
        lines.extend(self.proof.map(|proof| match proof {
            Proof::Shown { tests } if tests.is_empty() => Line::plain("The check fails without the change"),
            Proof::Shown { tests } => Line::new("Its tests fail without the change", tests),
            Proof::NotShown => Line::plain("No test is known to fail without the change"),
            Proof::NotNeeded => Line::plain("No source file was changed"),
        }));
        lines.extend(self.warnings.iter().map(|warning| Line::plain(format!("Warning: {warning}"))));
        lines.extend(self.risks.iter().map(|risk| Line::plain(format!("Risk: {risk}"))));
        lines
    }

    /// All of it but its name, as the report and a pull request have it.
    pub fn markdown(&self) -> String {
        let lines = self.lines().into_iter().map(|Line { ticked, text, names }| {
            let tick = ticked.map_or("", |ticked| if ticked { "[x] " } else { "[ ] " });
            let names = names.iter().map(code).collect::<Vec<_>>().join(", ");
            format!("- {tick}{}{}{names}\n", prose(&brief(&text, 1500)), if names.is_empty() { "" } else { ": " })
        });
        format!("{}\n\n{}", prose(&self.headline()), lines.collect::<String>())
    }
}
