//! What a reviewer is shown, and what its answer counts for.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use super::code::pattern;
use super::instructions;
use super::roles::Role;
use crate::engine::branch::workspace::Workspace;
use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::ids::Status;
use crate::journal::{Criterion, Review, StepResult};
use crate::policy::Globs;
use crate::shape::Shape;

/// The most of a diff that is added to a prompt.
const MOST_DIFF: usize = 200_000;
/// The most tests that a reviewer is offered to choose from.
const MOST_TESTS: usize = 200;
/// The output in which a reviewer says which test shows which criterion.
const SHOWN_BY: &str = "shown_by";

/// A diff as part of a prompt.
struct Diff {
    text: String,
    cut_files: Vec<String>,
}

/// The changes since `from`. Those to tests, settings and CI come first, so that no bulk can push them out.
async fn diff_since(scope: &Scope<'_>, from: String, exclude: Option<&Globs>) -> Flow<Diff> {
    let (now, name) = (scope.content().await?, from.clone());
    let patch = scope.engine.git(move |git| git.commit(&from)?.map(|from| git.patch(&from, &now)).transpose());
    let patch = patch.await?.ok_or_else(|| format!("`diff_from` names `{name}`, which is not a commit"))?;
    if patch.is_empty() {
        return Ok(Diff { text: "## The changes\n\nNo file has changed.".to_owned(), cut_files: Vec::new() });
    }
    let headers: Vec<_> = pattern!(r#"(?m)^diff --git "?a/(.*?)"? "?b/(.*?)"?$"#).captures_iter(&patch).collect();
    let ends = headers.iter().skip(1).map(|header| header.get_match().start()).chain([patch.len()]);
    let mut files: Vec<_> = headers
        .iter()
        .zip(ends)
        .map(|(header, end)| {
            let rank = |path: &str| match Role::of(path) {
                Role::Source => 1,
                Role::Other => 2,
                _ => 0,
            };
            (
                rank(&header[1]).min(rank(&header[2])),
                header[2].to_owned(),
                patch[header.get_match().start()..end].trim_end(),
            )
        })
        .collect();
    let all = files.len();
    files.retain(|(_, path, _)| !exclude.is_some_and(|globs| globs.matches(path)));
    files.sort_by_key(|(rank, ..)| *rank);
    let longest = longest_share(files.iter().map(|(.., text)| text.len()).collect());
    let (mut shown, mut cut_files) = (Vec::new(), Vec::new());
    for (_, path, text) in &files {
        shown.push(&text[..text.floor_char_boundary(longest)]);
        if text.len() > longest {
            shown.push("[The diff of this file is cut here.]");
            cut_files.push(path.clone());
        }
    }
    let mut text =
        format!("## The changes\n\nTests, settings and CI files come first.\n\n<diff>\n{}\n</diff>", shown.join("\n"));
    if let Some(globs) = exclude.filter(|_| files.len() < all) {
        text += &format!("\n\nFiles that match these are left out: {}", globs.patterns().join(", "));
    }
    if !cut_files.is_empty() {
        text += &format!("\n\nThe diff is cut. Read these files themselves: {}", cut_files.join(", "));
    }
    Ok(Diff { text, cut_files })
}

/// The length to which the longest parts must be cut for all to fit.
fn longest_share(mut lengths: Vec<usize>) -> usize {
    lengths.sort_unstable();
    let mut left = MOST_DIFF;
    for (index, length) in lengths.iter().enumerate() {
        let share = left / (lengths.len() - index);
        if *length > share {
            return share;
        }
        left -= length;
    }
    MOST_DIFF
}

/// A scope whose worktree has the project's instructions for agents as the run's base has them, if they differ there.
/// Agents read those files by themselves, so the author of a change could otherwise instruct its reviewer.
pub async fn with_base_instructions<'e>(scope: &Scope<'e>) -> Flow<Option<Scope<'e>>> {
    let (Some(base), Some(head)) = (scope.engine.base(), scope.head()) else { return Ok(None) };
    let changed = scope.engine.changed_files(&base, &head).await?;
    if !changed.iter().any(|path| Role::of(path) == Role::Instructions || path.ends_with(".md")) {
        return Ok(None);
    }
    let restored = scope.engine.git(move |git| {
        let imported = instructions::imported(git, &base)?;
        let instructs = |path: &str| Role::of(path) == Role::Instructions || imported.contains(path);
        if !changed.iter().any(|path| instructs(path)) {
            return Ok(None);
        }
        git.checkpoint(&git.with_files_from(&head, &base, instructs)?, &[&head]).map(Some)
    });
    let aside = |commit| Scope { workspace: Rc::new(Workspace::scratch(commit, scope.side_lease())), ..scope.clone() };
    Ok(restored.await?.map(aside))
}

/// What a worker with `diff_from` is given besides its task.
pub struct Briefing {
    diff: Diff,
    criteria: Option<Criteria>,
}

impl Briefing {
    /// Only a worker that reads is asked about the criteria: one that writes would judge its own work.
    pub async fn new(scope: &Scope<'_>, from: String, exclude: Option<&Globs>, only_reads: bool) -> Flow<Self> {
        Ok(Self {
            diff: diff_since(scope, from, exclude).await?,
            criteria: Criteria::find(scope).filter(|_| only_reads),
        })
    }

    pub fn prompt(&self) -> String {
        let criteria = self.criteria.as_ref().map(|criteria| format!("\n\n{}", criteria.prompt()));
        format!("{}{}", self.diff.text, criteria.unwrap_or_default())
    }

    /// The output that the worker is asked for besides the step's own.
    pub fn output(&self) -> Option<(String, Shape)> {
        self.criteria.as_ref().map(|_| (SHOWN_BY.to_owned(), Criteria::shape()))
    }

    /// Records on the worker's result what it was not shown, and which criteria it found a test for.
    pub fn conclude(&self, result: &mut StepResult) {
        let criteria =
            self.criteria.iter().flat_map(|criteria| criteria.judge(result.status, &result.outputs)).collect();
        result.review = Some(Review { criteria, cut_files: self.diff.cut_files.clone() });
    }
}

/// The criteria of a review, and the tests that were measured to show the change under review.
struct Criteria {
    texts: Vec<String>,
    /// The tests that a reviewer may name.
    candidates: Vec<String>,
}

#[derive(Deserialize)]
struct Claim {
    criterion: usize,
    test: String,
}

impl Criteria {
    /// The criteria of the latest audit on the reviewer's branch, if it has any.
    fn find(scope: &Scope<'_>) -> Option<Self> {
        let state = scope.engine.ledger.state.read();
        let audits = state.audits();
        let mut on_branch =
            audits.iter().filter(|(_, step, _)| step.start.branch.as_deref() == scope.workspace.branch());
        let (.., audit) = on_branch.rfind(|(.., audit)| !audit.criteria.is_empty())?;
        Some(Self { texts: audit.criteria.clone(), candidates: audit.showing_tests() })
    }

    /// The type of the output [`SHOWN_BY`].
    fn shape() -> Shape {
        let claim = [("criterion".to_owned(), Shape::Int), ("test".to_owned(), Shape::String)];
        Shape::Optional(Box::new(Shape::List(Box::new(Shape::Record(claim.into())))))
    }

    fn prompt(&self) -> String {
        let criteria: String = self.texts.iter().zip(1..).map(|(text, number)| format!("{number}. {text}\n")).collect();
        let tests: String = self.candidates.iter().take(MOST_TESTS).map(|test| format!("- {test}\n")).collect();
        if tests.is_empty() {
            return format!(
                "## Criteria\n\n{criteria}\nNo test is known to fail without the change, so leave `{SHOWN_BY}` empty."
            );
        }
        format!(
            "## Criteria\n\n{criteria}\nThe check fails without the change, and passes with it, on these tests:\n\n{tests}\n\
             In `{SHOWN_BY}`, give the number of each criterion with the test from that list which shows it. Leave out a \
             criterion that none of them shows."
        )
    }

    /// Each criterion with its tests. The reviewer's word counts only for a test that was measured, and only if it had
    /// no doubts.
    fn judge(&self, status: Status, outputs: &Value) -> Vec<Criterion> {
        let claims = outputs.get(SHOWN_BY).and_then(|claims| Vec::<Claim>::deserialize(claims).ok());
        let candidates = if status == Status::Ok { &self.candidates[..] } else { &[] };
        let measured = |claim: &Claim| {
            let name = claim.test.trim().trim_matches('`');
            let by_end = || candidates.iter().find(|test| test.ends_with(&format!("::{name}")));
            candidates.iter().find(|test| *test == name).or_else(by_end).cloned()
        };
        let criterion = |(text, number): (&String, usize)| {
            let shown_by = match &claims {
                Some(claims) => claims.iter().filter(|claim| claim.criterion == number).filter_map(measured).collect(),
                // With one criterion there is nothing to choose.
                None if self.texts.len() == 1 => candidates.to_vec(),
                None => Vec::new(),
            };
            Criterion { text: text.clone(), shown_by }
        };
        self.texts.iter().zip(1..).map(criterion).collect()
    }
}
