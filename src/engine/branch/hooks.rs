//! Making a commit that will be delivered: the user's hooks judge it, and the user's signer signs it.

use crate::engine::attempt::{self, Attempt};
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Break, Flow, Halt};
use crate::git::{self, Hooks};
use crate::ids::{Oid, Status};
use crate::job::{Action, Checkout, Edits, Ending, Outcome, Site};
use crate::journal::StepResult;

/// How often hooks are run on one commit while they keep mending files. One formatter may undo the work of another.
const MOST_RUNS: usize = 4;

/// What the user's repository does with a commit.
pub struct CommitRules {
    has_hooks: bool,
    signs: bool,
}

impl CommitRules {
    pub fn of(checkout: &std::path::Path) -> git::Result<Self> {
        Ok(Self { has_hooks: Hooks::of(checkout)?.judge_commits(), signs: git::signs_commits(checkout)? })
    }
}

/// A hook or the signer said no to a commit.
pub struct Refusal {
    pub why: String,
    pub output: String,
    exit_code: i32,
}

impl Refusal {
    /// The refusal that a job of `who` ended with, if it did not succeed.
    fn of(who: &str, outcome: &Outcome) -> Flow<Option<Self>> {
        let exit_code = match &outcome.ending {
            Ending::Exited(0) => return Ok(None),
            Ending::Cancelled => return Err(Halt::Stopped.into()),
            Ending::Broken(why) | Ending::Lost(why) => return Err(Break::Error(format!("cannot commit: {why}"))),
            Ending::Exited(code) => *code,
            Ending::Signalled(_) | Ending::TimedOut(_) | Ending::Idle(_) => 1,
        };
        let why = format!("{who} refused the commit: it {}", attempt::describe(&outcome.ending));
        Ok(Some(Self { why, output: outcome.tail.clone(), exit_code }))
    }

    /// A step that has failed already keeps its own reason.
    pub fn fail(self, result: &mut StepResult) {
        result.refused = true;
        if result.status == Status::Failed {
            return result.detail.extend(["\n\n", &self.why, "\n", &self.output]);
        }
        (result.status, result.summary, result.detail) = (Status::Failed, self.why, self.output);
        result.exit_code = Some(self.exit_code);
    }
}

/// A commit as the hooks left it.
pub struct Judged {
    pub content: Oid,
    pub message: Option<String>,
    pub refusal: Option<Refusal>,
}

impl Scope<'_> {
    /// Runs the hooks on the change from `parent` to `content`. Without a message, only `pre-commit` runs. A hook that
    /// refuses after mending files is run again on what it made.
    pub async fn run_hooks(&self, content: &Oid, parent: &Oid, message: Option<&str>) -> Flow<Judged> {
        let mut judged = Judged { content: content.clone(), message: message.map(str::to_owned), refusal: None };
        if !self.engine.commit_rules().await?.has_hooks {
            return Ok(judged);
        }
        let (files, base) = (content.clone(), parent.clone());
        judged.content = self.engine.git(move |git| git.checkpoint(&files, &[&base])).await?;
        for _ in 0..MOST_RUNS {
            let (lease, setup) = (self.workspace.lease.clone(), self.engine.plan.setup.clone());
            let carry = Some(judged.content.clone());
            let site = Site::Worktree(Checkout { lease, base: parent.clone(), carry, edits: Edits::Keep, setup });
            let action = Action::CommitHooks { content: judged.content.clone(), message: message.map(str::to_owned) };
            let outcome = attempt::aside(self, Attempt::new(site, action, attempt::COMMIT_TIMEOUT)).await?;
            judged.refusal = Refusal::of("a git hook", &outcome)?;
            judged.message = outcome.hook_edits.and_then(|edits| edits.message).or(judged.message);
            let Some(mended) = outcome.candidate else { break };
            judged.content = mended;
            if judged.refusal.is_none() {
                break;
            }
        }
        Ok(judged)
    }

    /// Commits `content` as the user, with a signature if the user's commits have one.
    pub async fn commit_signed(&self, content: Oid, parents: Vec<Oid>, message: String) -> Flow<Result<Oid, Refusal>> {
        if !self.engine.commit_rules().await?.signs {
            return self.commit_unsigned(content, parents, message).await.map(Ok);
        }
        let job = Attempt::new(Site::Here, Action::Sign { content, parents, message }, attempt::COMMIT_TIMEOUT);
        let outcome = attempt::aside(self, job).await?;
        match Refusal::of("the signer", &outcome)? {
            Some(refusal) => Ok(Err(refusal)),
            None => Ok(Ok(outcome.candidate.ok_or("the signer made no commit".to_owned())?)),
        }
    }

    pub async fn commit_unsigned(&self, content: Oid, parents: Vec<Oid>, message: String) -> Flow<Oid> {
        Ok(self.engine.git(move |git| git.commit_as_user(&content, &Vec::from_iter(&parents), &message)).await?)
    }
}
