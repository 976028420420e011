//! One pull request: reading it as data, fetching its branches, and replying in it.
//!
//! Where its branches stand is asked of git, since a forge's API lags behind a push.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::checks::{self, Check, CheckStatus, CiStatus};
use super::issues::with_marker;
use super::pulls::PullRecord;
use super::threads::{Thread, reply_key};
use super::{Edit, Forge, ForgeError, Issue, PullState, Remotes, Result};
use crate::git::Repo;
use crate::git::remote::Remote;
use crate::ids::Oid;

/// The most failed checks whose logs are fetched.
const MOST_LOGS: usize = 5;

/// What a pipeline sees of a pull request. One that is not open has no checks, threads or commit of its base.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub state: PullState,
    pub draft: bool,
    pub head: Tip,
    pub base: Tip,
    /// Its base has commits that it lacks.
    pub behind: bool,
    pub conflicts: bool,
    /// It conflicts, the forge wants it up to date, or it is behind and fails a check that its base does not.
    pub needs_merge: bool,
    pub ci: CiStatus,
    pub checks: Vec<Check>,
    pub threads: Vec<Thread>,
    /// How many comments in unresolved threads are left out, because their authors have no write access.
    pub ignored_comments: usize,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Tip {
    pub branch: String,
    pub commit: String,
}

impl PullRequest {
    /// How it stands, in a few words.
    pub fn summary(&self) -> String {
        if self.state != PullState::Open {
            return format!("it is {}", self.state);
        }
        let failed = self.checks.iter().filter(|check| check.status != CheckStatus::Passed);
        let mut parts = vec![match self.ci {
            CiStatus::None => "it has no CI".to_owned(),
            CiStatus::Pending => "CI is running".to_owned(),
            CiStatus::Passed => "CI passes".to_owned(),
            CiStatus::Failed => format!("CI fails: {}", failed.map(|it| &*it.name).collect::<Vec<_>>().join(", ")),
        }];
        match self.threads.iter().filter(|thread| !thread.answered).count() {
            0 => {}
            1 => parts.push("1 thread needs an answer".to_owned()),
            many => parts.push(format!("{many} threads need an answer")),
        }
        parts.extend(self.needs_merge.then(|| format!("it needs a merge of {}", self.base.branch)));
        parts.join("; ")
    }
}

/// A connection to one pull request.
pub struct Pull {
    forge: Box<dyn Forge>,
    project: PathBuf,
    number: u64,
}

impl Pull {
    /// `source` is a number or a URL.
    pub fn connect(project: &Path, source: &str, patience: Duration) -> Result<Self> {
        let unknown = || ForgeError::Impossible(format!("`{source:.100}` is not the number or URL of a pull request"));
        let Issue { repository, number, .. } = Issue::parse(source).ok_or_else(unknown)?;
        Ok(Self { forge: super::connect(project, repository.as_ref(), patience)?, project: project.to_owned(), number })
    }

    pub fn record(&self) -> Result<PullRecord> {
        self.forge.pull(self.number)
    }

    /// Its record, or an error if it is not open.
    pub fn open_record(&self) -> Result<PullRecord> {
        match self.record()? {
            record if record.state == PullState::Open => Ok(record),
            record => Err(ForgeError::Impossible(format!("{} is {}", record.url, record.state))),
        }
    }

    /// The remote, or else the address, of the repository that has its branch.
    pub fn head_remote(&self, record: &PullRecord) -> Result<String> {
        let gone = || ForgeError::Impossible(format!("the repository with the branch of {} was deleted", record.url));
        self.remote_of(record.head_repository.as_ref().ok_or_else(gone)?)
    }

    pub fn is_from_fork(&self, record: &PullRecord) -> bool {
        record.head_repository.as_ref() != Some(&self.forge.repository().name)
    }

    fn remote_of(&self, repository: &str) -> Result<String> {
        let none = || ForgeError::Impossible(format!("the project has no remote through which to reach {repository}"));
        Remotes::of(&self.project).git_name_of(repository).ok_or_else(none)
    }

    /// Brings the commits of its branch into the repository, and gives the latest. No ref is changed.
    pub fn fetch_head(&self, repo: &Repo, record: &PullRecord) -> Result<Oid> {
        self.fetch(repo, &self.head_remote(record)?, &record.head_branch)
    }

    fn fetch(&self, repo: &Repo, remote: &str, branch: &str) -> Result<Oid> {
        let fetched = Remote { repo, checkout: &self.project, name: remote }.fetch_tip(branch);
        fetched.map_err(|error| ForgeError::Fetch { branch: branch.to_owned(), error })
    }

    /// How it stands now, without the logs of its checks.
    pub fn read(&self, repo: &Repo) -> Result<PullRequest> {
        let record = self.record()?;
        let mut pull = PullRequest {
            number: record.number,
            url: record.url.clone(),
            title: record.title.clone(),
            state: record.state,
            draft: record.is_draft,
            head: Tip { branch: record.head_branch.clone(), commit: record.head_commit.to_string() },
            base: Tip { branch: record.base_branch.clone(), commit: String::new() },
            behind: false,
            conflicts: false,
            needs_merge: false,
            ci: CiStatus::None,
            checks: Vec::new(),
            threads: Vec::new(),
            ignored_comments: 0,
        };
        if record.state != PullState::Open {
            return Ok(pull);
        }
        let head = self.fetch_head(repo, &record)?;
        let base = self.fetch(repo, &self.remote_of(&self.forge.repository().name)?, &record.base_branch)?;
        (pull.head.commit, pull.base.commit) = (head.to_string(), base.to_string());
        pull.behind = !repo.is_ancestor(&base, &head)?;
        pull.conflicts = pull.behind && !repo.merge(&head, &base)?.conflicts.is_empty();
        pull.needs_merge = pull.conflicts || pull.behind && record.must_catch_up;
        pull.checks = self.forge.head_checks(&record, &head)?;
        pull.ci = CiStatus::of(&pull.checks);
        if pull.checks.iter().any(|check| check.status == CheckStatus::Failed) {
            let branch_point = pull.behind.then(|| repo.merge_base(&head, &base)).transpose()?;
            self.compare_with_base(&mut pull, &base, branch_point.as_ref())?;
        }
        (pull.threads, pull.ignored_comments) = self.forge.conversation(self.number)?.for_pipelines(&record.author);
        Ok(pull)
    }

    /// Finds out which failures came with the base, and whether a merge of its tip may mend any.
    fn compare_with_base(&self, pull: &mut PullRequest, tip: &Oid, branch_point: Option<&Oid>) -> Result<()> {
        let at_tip = self.forge.checks(tip)?;
        let at_branch_point = branch_point.map(|commit| self.forge.checks(commit)).transpose()?.unwrap_or_default();
        let mut may_be_mended = false;
        for check in pull.checks.iter_mut().filter(|check| check.status == CheckStatus::Failed) {
            let name = without_event(&check.name);
            let has = |checks: &[Check], status: CheckStatus| {
                checks.iter().any(|it| without_event(&it.name) == name && it.status == status)
            };
            let fails_at_tip = has(&at_tip, CheckStatus::Failed);
            may_be_mended |= !fails_at_tip;
            if has(&at_tip, CheckStatus::Pending) {
                // Whose failure it is will be known soon.
                pull.ci = CiStatus::Pending;
            }
            check.on_base = fails_at_tip || has(&at_branch_point, CheckStatus::Failed);
        }
        pull.needs_merge |= pull.behind && may_be_mended && pull.ci == CiStatus::Failed;
        Ok(())
    }

    /// Fills in the logs of failed checks. A log that has expired, or may not be read, says so in its place.
    pub fn add_logs(&self, pull: &mut PullRequest) {
        let head = Oid::new(&pull.head.commit);
        let failed = pull.checks.iter_mut().filter(|check| check.status == CheckStatus::Failed && !check.on_base);
        for check in failed.take(MOST_LOGS) {
            check.log = match self.forge.log(&head, check) {
                Ok(log) => checks::excerpt(&log.unwrap_or_default()),
                Err(error) => format!("(The log could not be read: {error})"),
            };
        }
    }

    pub fn edit(&self, edit: &Edit) -> Result<String> {
        let record = self.record()?;
        self.forge.edit(self.number, edit).map(|()| record.url)
    }

    /// Answers the comment `id` in its thread, unless that has been done. Gives the reply's URL, or nothing if no open
    /// thread has that comment any more.
    pub fn reply(&self, id: &str, body: &str) -> Result<Option<String>> {
        let (record, conversation) = (self.record()?, self.forge.conversation(self.number)?);
        if let Some(earlier) = conversation.reply_to(id, &record.author) {
            return Ok(Some(earlier.url.clone()));
        }
        let threads = conversation.open_threads();
        let thread = threads.iter().find(|thread| thread.comments.iter().any(|comment| comment.id == id));
        thread.map(|thread| self.forge.write_reply(&record, thread, &with_marker(body, &reply_key(id)))).transpose()
    }
}

/// Gitea's Actions name a check after the event that started it, which differs between a branch and a pull request.
fn without_event(name: &str) -> &str {
    [" (push)", " (pull_request)"].iter().find_map(|event| name.strip_suffix(event)).unwrap_or(name)
}
