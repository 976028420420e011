//! How steps' edits become commits on a branch, and how those are squashed or reverted.
//!
//! A branch moves in one way only: the move is journalled and synced, and then made by compare-and-swap.

use super::hooks::Refusal;
use super::trailers;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::flow::{Break, Flow};
use crate::ids::{Oid, Status, StepKind, StepPath};
use crate::job::REMOVED_SECRET;
use crate::journal::{Action, Event, Intervention, Move, StepResult};
use crate::pipeline::OnFailure;
use crate::pipeline::compiled::Step;
use crate::sanitize::printable;

pub enum CommitResult {
    Commit(Oid),
    Refused(Refusal),
}

impl Scope<'_> {
    /// Keeps a commit under a ref named after the step and the commit, and gives the ref.
    pub async fn rescue(&self, commit: &Oid) -> Flow<String> {
        Ok(self.engine.rescue(&self.path, commit).await?)
    }

    /// A commit message without escape codes or secrets.
    fn safe_message(&self, message: &str) -> String {
        self.engine.ledger.redactor.mask(&printable(message)).into_owned()
    }

    /// Commits the files of `content` on `parent`. A commit that will be delivered honours hooks and signing.
    pub async fn commit_for_delivery(&self, content: &Oid, parent: &Oid, message: &str) -> Flow<CommitResult> {
        let (parents, message) = (self.parents_for(content, parent).await?, self.safe_message(message));
        if self.commits.squashed {
            return self.commit_unsigned(content.clone(), parents, message).await.map(CommitResult::Commit);
        }
        let judged = self.run_hooks(content, parent, Some(&message)).await?;
        let commit = match judged.refusal {
            Some(refusal) => Err(refusal),
            None => {
                let message = judged.message.map_or(message, |rewritten| trailers::moved_to_the_end(&rewritten));
                self.commit_signed(judged.content, parents, message).await?
            }
        };
        Ok(commit.map_or_else(CommitResult::Refused, CommitResult::Commit))
    }

    /// `parent`, and whatever was merged on the way from there to `content`, so that a merge stays one.
    async fn parents_for(&self, content: &Oid, parent: &Oid) -> Flow<Vec<Oid>> {
        let (content, parent) = (content.clone(), parent.clone());
        let merged =
            self.engine.git(move |git| Ok([vec![parent.clone()], git.merged_between(&parent, &content)?].concat()));
        Ok(merged.await?)
    }

    /// Has `pre-commit` judge the work of a loop so far, so that its checks and reviews see what the hook mended, and
    /// its next round hears of a refusal. Gives the edits as the hook left them.
    async fn run_hooks_early(&self, head: &Oid, edits: Oid, result: &mut StepResult) -> Flow<Oid> {
        let Some(base) = self.commits.hooks_judge_from.as_ref().filter(|_| self.commits.squashed) else {
            return Ok(edits);
        };
        let judged = match self.run_hooks(&edits, base, None).await {
            Err(Break::Error(why)) => {
                (result.status, result.summary) = (Status::Error, why);
                return Ok(edits);
            }
            judged => judged?,
        };
        judged.refusal.into_iter().for_each(|refusal| refusal.fail(result));
        if judged.content == edits {
            return Ok(edits);
        }
        let parents = self.parents_for(&edits, head).await?;
        Ok(self.engine.git(move |git| git.checkpoint(&judged.content, &Vec::from_iter(&parents))).await?)
    }

    /// Fails a step that wrote a secret into a file. The executor has taken the value out.
    async fn refuse_secrets(&self, head: &Oid, edits: &Oid, result: &mut StepResult) -> Flow<()> {
        let (head, edits) = (head.clone(), edits.clone());
        let files = self.engine.git(move |git| git.files_gaining(&head, &edits, REMOVED_SECRET)).await?;
        if !files.is_empty() {
            result.summary = format!("wrote a secret into {}, which cannot be committed", files.join(", "));
            result.detail = "Keep secrets in files that git ignores, or in $TMPDIR.".to_owned();
            (result.status, result.reverted) = (Status::Failed, true);
        }
        Ok(())
    }

    /// Records the outcome of a step that may write, and puts its edits on the branch or under a rescue ref. The
    /// caller holds the workspace alone.
    pub async fn land(&self, step: &Step, key: &str, mut result: StepResult, edits: Option<Oid>) -> Flow<VisitedStep> {
        (result.base, result.commit) = (self.head(), self.head());
        let (Some(head), Some(mut edits)) = (self.head(), edits) else { return Ok(self.finish(key, result)) };
        // A worker's edits were looked at when it could still be asked to mend them.
        if step.kind() != StepKind::Worker {
            self.refuse_secrets(&head, &edits, &mut result).await?;
        }
        if result.status.passed() {
            edits = self.run_hooks_early(&head, edits, &mut result).await?;
        }
        result.changed_files = self.engine.changed_files(&head, &edits).await?;
        let message = self.own_message(step, &result)?.unwrap_or_else(|| default_message(step, &result));
        let message = trailers::for_step(self, &message);
        let mut to = None;
        let keeps_failed_edits =
            !result.reverted && crate::engine::interpreter::on_failure(self, step)? != OnFailure::Revert;
        let is_delivered = result.status.passed()
            || (result.status == Status::Failed && keeps_failed_edits && self.commits.continues_on_failure);
        if is_delivered && !result.changed_files.is_empty() {
            match self.commit_for_delivery(&edits, &head, &message).await {
                Ok(CommitResult::Commit(commit)) => to = Some(commit),
                Ok(CommitResult::Refused(refusal)) => refusal.fail(&mut result),
                Err(Break::Error(why)) => (result.status, result.summary) = (Status::Error, why),
                Err(halt) => return Err(halt),
            }
        }
        if !result.status.passed() && to.is_none() {
            // The next round builds on a failed step's edits. After an error, the step itself starts again.
            if result.status == Status::Failed && keeps_failed_edits && !self.commits.continues_on_failure {
                let parents = self.parents_for(&edits, &head).await?;
                to = Some(self.commit_unsigned(edits, parents, self.safe_message(&message)).await?);
            } else {
                (result.rescue, result.reverted) = (Some(self.rescue(&edits).await?), true);
            }
        }
        result.commit = to.clone().or(result.commit);
        self.finish_at(key, result, to).await
    }

    /// The step's `commit`, which sees the step's own result. That of a failure may lack what the message asks for.
    fn own_message(&self, step: &Step, result: &StepResult) -> Flow<Option<String>> {
        if step.commit.is_none() {
            return Ok(None);
        }
        let scope = self.nested();
        let declared = step.outputs().into_iter().flat_map(|fields| fields.keys()).cloned().collect();
        scope.frame.insert(&step.id, VisitedStep { declared, ..VisitedStep::new(&self.path, result.clone()) }.into());
        match scope.render_optional(&step.commit) {
            Err(_) if !result.status.passed() => Ok(None),
            message => message,
        }
    }

    /// Records the step's outcome, and then moves its branch to `to`.
    pub async fn finish_at(&self, key: &str, result: StepResult, to: Option<Oid>) -> Flow<VisitedStep> {
        let moved = self.move_to(to);
        let visited = self.finish_moving(key, result, moved.clone());
        if let Some(moved) = moved {
            self.engine.make_move(moved).await?;
        }
        Ok(visited)
    }

    /// Moves the branch as part of this step, which goes on.
    pub async fn advance(&self, to: Oid) -> Flow<()> {
        if let Some(moved) = self.move_to(Some(to)) {
            self.record(Event::Moved { path: Some(self.path.clone()), moved: moved.clone() });
            self.engine.make_move(moved).await?;
        }
        Ok(())
    }

    fn move_to(&self, to: Option<Oid>) -> Option<Move> {
        let moved = Move { branch: self.workspace.branch()?.to_owned(), from: self.head(), to: to? };
        (moved.from.as_ref() != Some(&moved.to)).then_some(moved)
    }

    /// The moves of the branch that steps within this one made, oldest first, and how many of them come last on it.
    fn own_moves(&self) -> (Vec<Move>, usize) {
        let state = self.engine.ledger.state.read();
        let Some(branch) = self.workspace.branch().and_then(|name| state.branches.get(name)) else {
            return (Vec::new(), 0);
        };
        let is_own = |(by, _): &&(Option<StepPath>, Move)| by.as_ref().is_some_and(|by| by.is_within(&self.path));
        let own = branch.moves.iter().filter(is_own).map(|(_, moved)| moved.clone()).collect();
        (own, branch.moves.iter().rev().take_while(is_own).count())
    }

    /// The number of the last move of the branch that a step within this one made.
    pub fn last_move(&self) -> Option<usize> {
        let state = self.engine.ledger.state.read();
        let moves = &state.branches.get(self.workspace.branch()?)?.moves;
        moves.iter().rposition(|(by, _)| by.as_ref().is_some_and(|by| by.is_within(&self.path)))
    }

    /// The commit that the step's work ends at. An item's own branch is all its work, a person's commits included.
    pub fn tip(&self) -> Option<Oid> {
        if self.owns_branch() { self.head() } else { self.own_moves().0.pop().map(|moved| moved.to) }
    }

    /// Whether a recorded result still names the commit that the step's work ends at.
    pub fn has_tip(&self, known: &StepResult) -> bool {
        !self.owns_branch() || known.commit == self.head()
    }

    fn owns_branch(&self) -> bool {
        let around =
            self.path.parent().and_then(|each| self.engine.ledger.step(&each, |state| state.start.branch.clone()));
        self.kind == StepKind::Item && around.as_deref() != self.workspace.branch()
    }

    /// One commit for the step's own last commits. What a person committed, or what was pushed, is never rewritten,
    /// and nor is what another step committed in between.
    pub async fn squash(&self, message: &str) -> Flow<Option<CommitResult>> {
        let base = self.workspace.branch().and_then(|name| {
            let state = self.engine.ledger.state.read();
            // What an item took over from an earlier run is the start of the same work.
            let is_own = |by: &StepPath| by.is_within(&self.path) || (by.index().is_some() && self.path.is_within(by));
            let last =
                state.branches.get(name)?.moves.iter().rev().take_while(|(by, _)| by.as_ref().is_some_and(is_own));
            last.last()?.1.from.clone()
        });
        let (Some(head), Some(base)) = (self.head(), base) else { return Ok(None) };
        if self.engine.changed_files(&base, &head).await?.is_empty() {
            return Ok(Some(CommitResult::Commit(base)));
        }
        let message = trailers::for_squash(self, message, &base, &head).await?;
        self.commit_for_delivery(&head, &base, &message).await.map(Some)
    }

    /// The branch without the step's commits: its last ones dropped, and any earlier ones undone by a new commit.
    pub async fn without_own_commits(&self) -> Flow<Option<Oid>> {
        let (own, last) = self.own_moves();
        let (earlier, last) = own.split_at(own.len() - last);
        let Some(head) = last.first().map_or(self.head(), |first| first.from.clone()).filter(|_| !own.is_empty())
        else {
            return Ok(None);
        };
        let content = self.with_moves_undone(earlier, &head).await?;
        let content = content.map_err(|files| format!("cannot revert: later commits changed {}", files.join(", ")))?;
        if self.engine.changed_files(&head, &content).await?.is_empty() {
            return Ok(Some(head));
        }
        match self
            .commit_for_delivery(&content, &head, &trailers::for_step(self, &format!("Revert {}", self.path)))
            .await?
        {
            CommitResult::Commit(commit) => Ok(Some(commit)),
            CommitResult::Refused(refusal) => {
                Err(Break::Error(format!("cannot revert: {}: {}", refusal.why, refusal.output)))
            }
        }
    }

    /// For a command that a revision runs again: the head without its earlier edits, so that what it appends or counts up
    /// is not there twice. Where later commits changed the same lines, it starts from the head.
    pub async fn undone_for_revision(&self) -> Flow<Option<Oid>> {
        let is_repeated = |it: &Intervention| matches!(&it.action, Action::Revise { again, .. } if again.iter().skip(1).any(|step| *step == self.path));
        let is_repeated = self.engine.ledger.state.read().revisions(&self.path).any(is_repeated);
        let Some(head) = self.head().filter(|_| is_repeated) else { return Ok(None) };
        let Ok(content) = self.with_moves_undone(&self.own_moves().0, &head).await? else { return Ok(None) };
        Ok(Some(self.engine.git(move |git| git.checkpoint(&content, &[&head])).await?))
    }

    /// The content of `head` without what `moves` changed, or else the files that later commits changed again.
    async fn with_moves_undone(&self, moves: &[Move], head: &Oid) -> Flow<Result<Oid, Vec<String>>> {
        let mut content = head.clone();
        for Move { from, to, .. } in moves.iter().rev().cloned() {
            let Some(from) = from else { continue };
            let undone = self.engine.git(move |git| git.apply(&to, &from, &content)).await?;
            if !undone.conflicts.is_empty() {
                return Ok(Err(undone.conflicts));
            }
            content = undone.tree;
        }
        Ok(Ok(content))
    }

    /// The edits that the step was interrupted with, moved onto the head. Edits that no longer fit stay rescued.
    pub async fn carried_edits(&self) -> Flow<Option<Oid>> {
        let (Some(head), Some(edits)) = (self.head(), self.state(|state| state.edits.clone())) else { return Ok(None) };
        let saved = edits.clone();
        let carried = self.engine.git(move |git| {
            let Some(base) = git.commit(&format!("{edits}^"))?.filter(|base| *base != head) else {
                return Ok(Some(edits));
            };
            let moved = git.apply(&base, &edits, &head)?;
            moved.conflicts.is_empty().then(|| git.checkpoint(&moved.tree, &[&head])).transpose()
        });
        let carried = carried.await?;
        if carried.is_none() {
            let text = format!(
                "The unfinished edits of {} conflict with later commits. They are in {}.",
                self.path,
                self.rescue(&saved).await?
            );
            self.record(Event::Noted { text });
        }
        Ok(carried)
    }
}

fn default_message(step: &Step, result: &StepResult) -> String {
    let summary = result.summary.lines().next().unwrap_or_default();
    let subject = if summary.is_empty() { step.id.clone() } else { format!("{}: {summary}", step.id) };
    console::truncate_str(&subject, 72, "…").into_owned()
}
