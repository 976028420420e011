//! Gitea and Forgejo, through `curl`.

mod issues;
mod reviews;

use std::collections::HashSet;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::Api;
use super::checks::Check;
use super::client::Method;
use super::error::or_nothing;
use super::github_json::{Label, Page, PullJson, StatusJson, User};
use super::pulls::{Link, PullRecord};
use super::threads::{Conversation, ReviewThread};
use super::{Edit, Forge, ForgeError, Proposal, Repository, Result};
use crate::ids::Oid;

/// A pull request is a draft while its title starts with one of these, unless the server is set up otherwise.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

pub(super) struct Gitea {
    api: Api,
    repository: Repository,
}

impl Gitea {
    pub fn connect(api: Api, wanted: &Repository) -> Result<Self> {
        let gitea = Self { api, repository: wanted.clone() };
        Ok(Self { repository: gitea.present_name(wanted)?, ..gitea })
    }

    fn path(&self, rest: &str) -> String {
        format!("{}/{rest}", path_of(&self.repository))
    }

    /// The people with write access. Only an administrator may ask for a user's permission, but anyone may ask who can
    /// be assigned, and those are the same people.
    fn writers(&self, repository: &Repository) -> Result<HashSet<String>> {
        let users: Vec<User> = self.api.get(&format!("{}/assignees", path_of(repository)))?;
        Ok(users.into_iter().map(|user| user.login).collect())
    }
}

fn path_of(repository: &Repository) -> String {
    format!("repos/{}", repository.without_prefix().name)
}

impl Forge for Gitea {
    fn repository(&self) -> &Repository {
        &self.repository
    }

    fn present_name(&self, repository: &Repository) -> Result<Repository> {
        self.api.get::<Page>(&path_of(repository))?.repository(repository.host.as_deref())
    }

    fn find_pull(&self, proposal: &Proposal) -> Result<Option<Link>> {
        let home = &proposal.fork.as_ref().unwrap_or(&self.repository).name;
        let open: Vec<PullJson> = self.api.list(&self.path("pulls"), "state=open&")?;
        let mut open = open.into_iter().map(PullRecord::from);
        let found =
            open.find(|pull| pull.head_branch == proposal.branch && pull.head_repository.as_ref() == Some(home));
        Ok(found.map(|pull| Link { number: pull.number, url: pull.url }))
    }

    fn create_pull(&self, proposal: &Proposal, text: &Edit) -> Result<Link> {
        let Proposal { branch, fork, base } = proposal;
        let head = fork.as_ref().map_or(branch.clone(), |fork| format!("{}:{branch}", fork.owner()));
        let title = text.prefixed_title(None, &DRAFT_PREFIXES);
        let new = json!({"title": title, "body": text.body, "head": head, "base": base});
        self.api.write::<Page>(Method::Post, &self.path("pulls"), &new)?.link()
    }

    fn set_text(&self, number: u64, text: &Edit) -> Result<()> {
        let fields =
            json!({"title": text.prefixed_title(Some(&self.pull(number)?), &DRAFT_PREFIXES), "body": text.body});
        self.api.write::<IgnoredAny>(Method::Patch, &self.path(&format!("pulls/{number}")), &fields).map(drop)
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        let path = self.path(&format!("issues/{number}/labels"));
        let now: Vec<Label> = self.api.write(Method::Post, &path, &json!({"labels": labels}))?;
        // Gitea passes over a name that it does not know.
        let now: Vec<_> = now.into_iter().map(String::from).collect();
        let unknown = |name| Err(ForgeError::Impossible(format!("{} has no label `{name}`", self.repository.name)));
        labels.iter().find(|name| !now.contains(name)).map_or(Ok(()), unknown)
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        let people: Vec<_> = reviewers.iter().filter(|name| !name.contains('/')).collect();
        let teams: Vec<_> = reviewers.iter().filter_map(|name| Some(name.split_once('/')?.1)).collect();
        let (path, body) =
            (format!("pulls/{number}/requested_reviewers"), json!({"reviewers": people, "team_reviewers": teams}));
        self.api.request(Method::Post, &self.path(&path), Some(&body)).map(drop)
    }

    fn pull(&self, number: u64) -> Result<PullRecord> {
        Ok(self.api.get::<PullJson>(&self.path(&format!("pulls/{number}")))?.into())
    }

    fn checks(&self, commit: &Oid) -> Result<Vec<Check>> {
        // A commit of a fork is unknown here for a moment after its push.
        let path = self.path(&format!("commits/{commit}/status"));
        let statuses: Vec<StatusJson> = or_nothing(self.api.list_under("/statuses", &path, ""))?;
        Ok(statuses.into_iter().map(Check::from).collect())
    }

    /// Only the server's own Actions keep logs there. Their statuses are called `WORKFLOW / JOB (EVENT)`.
    fn log(&self, commit: &Oid, check: &Check) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Run {
            id: u64,
        }
        #[derive(Deserialize)]
        struct Job {
            id: u64,
            name: String,
            conclusion: Option<String>,
        }
        if !check.url.contains("/actions/runs/") {
            return Ok(None);
        }
        let runs = self.api.list_under("/workflow_runs", &self.path("actions/runs"), &format!("head_sha={commit}&"));
        for Run { id } in or_nothing::<Vec<Run>>(runs)? {
            let jobs: Vec<Job> = self.api.list_under("/jobs", &self.path(&format!("actions/runs/{id}/jobs")), "")?;
            let mut failed = jobs.iter().filter(|job| job.conclusion.as_deref() == Some("failure"));
            if let Some(job) = failed.find(|job| check.name.contains(&format!(" / {} (", job.name))) {
                return self.api.text(&self.path(&format!("actions/jobs/{}/logs", job.id))).map(Some);
            }
        }
        Ok(None)
    }

    fn conversation(&self, number: u64) -> Result<Conversation> {
        self.read_conversation(number)
    }

    fn write_reply(&self, pull: &PullRecord, thread: &ReviewThread, body: &str) -> Result<String> {
        self.reply_in_thread(pull, thread, body)
    }
}
