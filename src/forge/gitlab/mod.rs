//! GitLab, through `glab api`. It calls a repository a project, and a pull request a merge request.

mod issues;
mod pipelines;

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use self::issues::Note;
use super::api::{Api, encoded};
use super::checks::Check;
use super::client::Method;
use super::error::or_nothing;
use super::pulls::{Link, PullRecord};
use super::threads::{Conversation, ReviewThread, ThreadAddress};
use super::{Edit, Forge, ForgeError, Proposal, PullState, Repository, Result};
use crate::ids::Oid;

/// A merge request is a draft while its title starts with one of these.
const DRAFT_PREFIXES: [&str; 3] = ["Draft:", "[Draft]", "(Draft)"];
/// The lowest role that may push.
const DEVELOPER: u64 = 30;

pub(super) struct GitLab {
    api: Api,
    repository: Repository,
    project: Project,
    /// By a project's path in the API and a user's id: whether that user may push.
    writers: Mutex<HashMap<(String, u64), bool>>,
}

#[derive(Deserialize)]
struct Project {
    id: u64,
    path_with_namespace: String,
    web_url: String,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    title: String,
    state: String,
    #[serde(default)]
    draft: bool,
    author: Option<User>,
    reviewers: Option<Vec<User>>,
    source_project_id: Option<u64>,
    source_branch: String,
    target_branch: String,
    sha: Option<Oid>,
    detailed_merge_status: Option<String>,
    head_pipeline: Option<pipelines::Pipeline>,
}

fn path_of(repository: &Repository) -> String {
    format!("projects/{}", encoded(&repository.name))
}

/// `text` with no line that GitLab would carry out as a quick action, such as `/merge` or `/close`.
fn without_quick_actions(text: &str) -> String {
    static ACTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^([ \t]*)/([A-Za-z_]+(?:[ \t]|$))").expect("the pattern is valid"));
    ACTION.replace_all(&text.replace('\r', ""), r"$1\/$2").into_owned()
}

impl GitLab {
    pub fn connect(api: Api, wanted: &Repository) -> Result<Self> {
        let project: Project = api.get(&path_of(wanted))?;
        let repository = Repository::new(wanted.host.as_deref(), &project.path_with_namespace);
        Ok(Self { api, repository, project, writers: Mutex::default() })
    }

    fn own_path(&self) -> String {
        format!("projects/{}", self.project.id)
    }

    fn request_path(&self, number: u64) -> String {
        format!("{}/merge_requests/{number}", self.own_path())
    }

    fn update(&self, number: u64, fields: &Value) -> Result<()> {
        self.api.write::<IgnoredAny>(Method::Put, &self.request_path(number), fields).map(drop)
    }

    fn source_id(&self, proposal: &Proposal) -> Result<u64> {
        proposal.fork.as_ref().map_or(Ok(self.project.id), |fork| Ok(self.api.get::<Project>(&path_of(fork))?.id))
    }

    fn may_push(&self, project: &str, user: &User) -> Result<bool> {
        #[derive(Default, Deserialize)]
        struct Member {
            access_level: u64,
        }
        let (mut known, key) =
            (self.writers.lock().unwrap_or_else(PoisonError::into_inner), (project.to_owned(), user.id));
        if let Some(may_push) = known.get(&key) {
            return Ok(*may_push);
        }
        let member: Member = or_nothing(self.api.get(&format!("{project}/members/all/{}", user.id)))?;
        Ok(*known.entry(key).or_insert(member.access_level >= DEVELOPER))
    }
}

impl Forge for GitLab {
    fn repository(&self) -> &Repository {
        &self.repository
    }

    fn present_name(&self, repository: &Repository) -> Result<Repository> {
        let project: Project = self.api.get(&path_of(repository))?;
        Ok(Repository::new(repository.host.as_deref(), &project.path_with_namespace))
    }

    fn find_pull(&self, proposal: &Proposal) -> Result<Option<Link>> {
        let (source, query) =
            (self.source_id(proposal)?, format!("state=opened&source_branch={}&", encoded(&proposal.branch)));
        let open: Vec<MergeRequest> = self.api.list(&format!("{}/merge_requests", self.own_path()), &query)?;
        let found = open.into_iter().find(|request| request.source_project_id == Some(source));
        Ok(found.map(|request| Link { number: request.iid, url: request.web_url }))
    }

    fn create_pull(&self, proposal: &Proposal, text: &Edit) -> Result<Link> {
        let new = json!({
            "title": text.prefixed_title(None, &DRAFT_PREFIXES),
            "description": text.body.as_deref().map(without_quick_actions),
            "source_branch": proposal.branch,
            "target_branch": proposal.base,
            "target_project_id": self.project.id,
        });
        let path = format!("projects/{}/merge_requests", self.source_id(proposal)?);
        let made: MergeRequest = self.api.write(Method::Post, &path, &new)?;
        Ok(Link { number: made.iid, url: made.web_url })
    }

    fn set_text(&self, number: u64, text: &Edit) -> Result<()> {
        let mut fields = json!({"title": text.prefixed_title(Some(&self.pull(number)?), &DRAFT_PREFIXES)});
        if let Some(body) = &text.body {
            fields["description"] = without_quick_actions(body).into();
        }
        self.update(number, &fields)
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        self.update(number, &json!({"add_labels": labels.join(",")}))
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        // The list replaces the one that it has.
        let request: MergeRequest = self.api.get(&self.request_path(number))?;
        let mut ids: indexmap::IndexSet<_> = request.reviewers.into_iter().flatten().map(|user| user.id).collect();
        for name in reviewers {
            let found: Vec<User> = self.api.get(&format!("users?username={}", encoded(name)))?;
            ids.insert(found.first().ok_or_else(|| ForgeError::Impossible(format!("GitLab has no user `{name}`")))?.id);
        }
        self.update(number, &json!({"reviewer_ids": ids}))
    }

    fn pull(&self, number: u64) -> Result<PullRecord> {
        let request: MergeRequest = self.api.get(&self.request_path(number))?;
        let head_repository = match request.source_project_id {
            Some(id) if id == self.project.id => Some(self.repository.name.clone()),
            Some(id) => or_nothing(self.api.get::<Project>(&format!("projects/{id}")).map(Some))?
                .map(|fork| fork.path_with_namespace.to_lowercase()),
            None => None,
        };
        Ok(PullRecord {
            number: request.iid,
            url: request.web_url,
            title: request.title,
            author: request.author.map(|user| user.username).unwrap_or_default(),
            state: match request.state.as_str() {
                "merged" => PullState::Merged,
                "closed" => PullState::Closed,
                _ => PullState::Open,
            },
            is_draft: request.draft,
            head_repository,
            head_branch: request.source_branch,
            head_commit: request.sha.unwrap_or_default(),
            base_branch: request.target_branch,
            must_catch_up: request.detailed_merge_status.as_deref() == Some("need_rebase"),
        })
    }

    fn checks(&self, commit: &Oid) -> Result<Vec<Check>> {
        self.statuses(self.project.id, commit, "")
    }

    fn head_checks(&self, pull: &PullRecord, head: &Oid) -> Result<Vec<Check>> {
        let request: MergeRequest = self.api.get(&self.request_path(pull.number))?;
        request.head_pipeline.map_or(Ok(Vec::new()), |pipeline| self.pipeline_checks(&pipeline, head))
    }

    fn log(&self, _: &Oid, check: &Check) -> Result<Option<String>> {
        // The status of an outside CI has no trace.
        or_nothing(check.log_path.as_ref().map(|path| self.api.text(path)).transpose())
    }

    fn conversation(&self, number: u64) -> Result<Conversation> {
        #[derive(Deserialize)]
        struct Discussion {
            id: String,
            individual_note: bool,
            notes: Vec<Note>,
        }
        let discussions: Vec<Discussion> = self.api.list(&format!("{}/discussions", self.request_path(number)), "")?;
        let page = format!("{}/-/merge_requests/{number}", self.project.web_url);
        let mut threads = Vec::new();
        for Discussion { id, notes, .. } in discussions.into_iter().filter(|it| !it.individual_note) {
            let Some(first) = notes.first().filter(|first| first.resolvable) else { continue };
            let (file, line) = first.position.as_ref().map(issues::Position::file_and_line).unwrap_or_default();
            let is_resolved = notes.iter().all(|note| !note.resolvable || note.resolved);
            let comments = self.comments_of(&self.own_path(), &page, notes)?;
            threads.push(ReviewThread { address: ThreadAddress::Id(id), file, line, is_resolved, comments });
        }
        Ok(Conversation { threads, ..Conversation::default() })
    }

    fn write_reply(&self, pull: &PullRecord, thread: &ReviewThread, body: &str) -> Result<String> {
        let place = match &thread.address {
            ThreadAddress::Id(id) => format!("/discussions/{}", encoded(id)),
            ThreadAddress::Line { .. } | ThreadAddress::Review => String::new(),
        };
        let path = format!("{}{place}/notes", self.request_path(pull.number));
        let note: Note = self.api.write(Method::Post, &path, &json!({"body": without_quick_actions(body)}))?;
        Ok(note.url_on(&pull.url))
    }
}
