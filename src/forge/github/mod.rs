//! GitHub and GitHub Enterprise, through `gh api`.

mod graphql;
mod issues;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{Api, encoded};
use super::checks::{Check, CheckStatus};
use super::client::Method;
use super::github_json::{Page, PullJson, StatusJson};
use super::issues::shortened;
use super::pulls::{Link, PullRecord};
use super::threads::{Conversation, ReviewThread, ThreadAddress};
use super::{Edit, Forge, ForgeError, Issue, IssueTracker as _, Proposal, Repository, Result};
use crate::ids::Oid;

/// How much is kept of what a check run says of itself, in characters.
const LONGEST_SUMMARY: usize = 4000;

pub(super) struct GitHub {
    api: Api,
    repository: Repository,
}

impl GitHub {
    /// Without a repository, `gh` chooses one.
    pub fn connect(api: Api, wanted: Option<&Repository>) -> Result<Self> {
        // `gh` fills in these two placeholders itself.
        let name = wanted.map_or("{owner}/{repo}", |wanted| wanted.name.as_str());
        let page = match api.get::<Page>(&format!("repos/{name}")) {
            Err(ForgeError::NoAnswer { why, .. }) if wanted.is_none() && why.contains("remote") => {
                return Err(ForgeError::NoRepository(why));
            }
            page => page?,
        };
        Ok(Self { repository: page.repository(wanted.and_then(|wanted| wanted.host.as_deref()))?, api })
    }

    fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.repository.name)
    }

    fn post(&self, rest: &str, body: &serde_json::Value) -> Result<()> {
        self.api.write::<IgnoredAny>(Method::Post, &self.path(rest), body).map(drop)
    }
}

impl Forge for GitHub {
    fn repository(&self) -> &Repository {
        &self.repository
    }

    fn present_name(&self, repository: &Repository) -> Result<Repository> {
        self.api.get::<Page>(&format!("repos/{}", repository.name))?.repository(repository.host.as_deref())
    }

    fn find_pull(&self, proposal: &Proposal) -> Result<Option<Link>> {
        // Without the owner, GitHub ignores the filter.
        let head = format!("{}:{}", proposal.fork.as_ref().unwrap_or(&self.repository).owner(), proposal.branch);
        let open: Vec<Page> = self.api.list(&self.path("pulls"), &format!("state=open&head={}&", encoded(&head)))?;
        open.into_iter().next().map(Page::link).transpose()
    }

    fn create_pull(&self, proposal: &Proposal, text: &Edit) -> Result<Link> {
        let Proposal { branch, fork, base } = proposal;
        let head = fork.as_ref().map_or(branch.clone(), |fork| format!("{}:{branch}", fork.owner()));
        let draft = text.draft.unwrap_or_default();
        let new = json!({"title": text.title, "body": text.body, "head": head, "base": base, "draft": draft});
        self.api.write::<Page>(Method::Post, &self.path("pulls"), &new)?.link()
    }

    fn set_text(&self, number: u64, text: &Edit) -> Result<()> {
        #[derive(Deserialize)]
        struct Draft {
            node_id: String,
            draft: bool,
        }
        let path = self.path(&format!("pulls/{number}"));
        let fields = [("title", &text.title), ("body", &text.body)].into_iter();
        let fields: serde_json::Map<_, _> =
            fields.filter_map(|(key, it)| Some((key.to_owned(), json!(it.as_ref()?)))).collect();
        if !fields.is_empty() {
            self.api.write::<IgnoredAny>(Method::Patch, &path, &fields.into())?;
        }
        let Some(wanted) = text.draft else { return Ok(()) };
        let Draft { node_id, draft } = self.api.get(&path)?;
        if draft == wanted { Ok(()) } else { self.set_draft(&node_id, wanted) }
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        self.post(&format!("issues/{number}/labels"), &json!({"labels": labels}))
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        let people: Vec<_> = reviewers.iter().filter(|name| !name.contains('/')).collect();
        let teams: Vec<_> = reviewers.iter().filter_map(|name| Some(name.split_once('/')?.1)).collect();
        self.post(
            &format!("pulls/{number}/requested_reviewers"),
            &json!({"reviewers": people, "team_reviewers": teams}),
        )
    }

    fn pull(&self, number: u64) -> Result<PullRecord> {
        Ok(self.api.get::<PullJson>(&self.path(&format!("pulls/{number}")))?.into())
    }

    fn checks(&self, commit: &Oid) -> Result<Vec<Check>> {
        let path = self.path(&format!("commits/{commit}"));
        let runs: Vec<CheckRun> = self.api.list_under("/check_runs", &format!("{path}/check-runs"), "")?;
        let statuses: Vec<StatusJson> = self.api.list_under("/statuses", &format!("{path}/status"), "")?;
        // A workflow that starts again for the same commit leaves its cancelled run behind.
        let was_replaced = |run: &CheckRun| {
            run.conclusion.as_deref() == Some("cancelled")
                && runs.iter().any(|it| it.name == run.name && it.id > run.id)
        };
        let current = runs.iter().filter(|run| !was_replaced(run)).map(|run| self.check_of(run));
        Ok(current.chain(statuses.into_iter().map(Check::from)).collect())
    }

    fn log(&self, _: &Oid, check: &Check) -> Result<Option<String>> {
        check.log_path.as_ref().map(|path| self.api.text(path)).transpose()
    }

    fn conversation(&self, number: u64) -> Result<Conversation> {
        self.read_conversation(number)
    }

    fn write_reply(&self, pull: &PullRecord, thread: &ReviewThread, body: &str) -> Result<String> {
        match &thread.address {
            ThreadAddress::Id(id) => self.reply_in_thread(id, body),
            ThreadAddress::Line { .. } | ThreadAddress::Review => {
                self.write_comment(&Issue::own(pull.number), None, body)
            }
        }
    }
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    /// Not set until it has ended.
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Option<Output>,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl GitHub {
    fn check_of(&self, run: &CheckRun) -> Check {
        let said = run.output.iter().flat_map(|output| [&output.title, &output.summary, &output.text]).flatten();
        let is_job = run.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
        Check {
            name: run.name.clone(),
            status: match run.conclusion.as_deref() {
                None | Some("action_required") => CheckStatus::Pending,
                Some("success" | "neutral" | "skipped") => CheckStatus::Passed,
                Some("cancelled" | "stale") => CheckStatus::Cancelled,
                Some(_) => CheckStatus::Failed,
            },
            url: run.html_url.clone().unwrap_or_default(),
            summary: shortened(&said.cloned().collect::<Vec<_>>().join("\n"), LONGEST_SUMMARY),
            // A job of GitHub Actions has the id of its check run.
            log_path: is_job.then(|| self.path(&format!("actions/jobs/{}/logs", run.id))),
            ..Check::default()
        }
    }
}
