//! GitHub, through `gh`. Calls block. Every write looks first, so that repeating it changes nothing.

mod address;
mod api;
pub mod beads;
mod issues;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

pub use self::address::{Issue, Repository, foreign_product};
use self::api::{Api, Method, encoded};
pub use self::issues::IssueRecord;

/// GitHub refuses a longer title, and a body of more than 65,536 characters. The rest is room for a marker.
const LONGEST_TITLE: usize = 256;
const LONGEST_BODY: usize = 65_000;
/// How the hidden line starts by which a comment of ours is found again.
const MARKER: &str = "<!-- runner:";

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("cannot run `gh`, the GitHub CLI, which must be installed and on the PATH: {0}")]
    Start(#[from] io::Error),
    #[error("`gh` is not logged in: run `gh auth login`, or set GH_TOKEN")]
    NotLoggedIn,
    #[error("`gh` did not answer within {} seconds", api::DEADLINE.as_secs())]
    TimedOut,
    #[error("`gh` failed: {0}")]
    NoAnswer(String),
    #[error("cannot tell which GitHub repository this is: add a remote for it, or set GH_REPO ({0})")]
    NoRepository(String),
    #[error("{host} is {product}, which is not supported: only GitHub is")]
    Foreign { host: String, product: &'static str },
    #[error("GitHub's rate limit is used up: try again after {}", .until.strftime("%F %T UTC"))]
    RateLimited { until: Timestamp },
    #[error("GitHub answered `{request}` with {status}: {message}{}", advice(*.status))]
    Refused { request: String, status: u16, message: String },
    #[error("cannot read GitHub's answer for `{path}`: {why}")]
    Unreadable { path: String, why: String },
}

fn advice(status: u16) -> &'static str {
    match status {
        401 => " (run `gh auth login`, or renew GH_TOKEN)",
        403 => " (`gh auth status` shows what the token may do)",
        404 => " (it does not exist, or the token may not see it)",
        _ => "",
    }
}

pub type Result<T> = std::result::Result<T, ForgeError>;

/// Anything that has a page on the web.
#[derive(Debug, Deserialize)]
struct Page {
    html_url: String,
}

/// The GitHub repository of a project.
#[derive(Debug)]
pub struct GitHub {
    project: PathBuf,
    own: OnceLock<Repository>,
}

impl GitHub {
    /// Where `remote_url` names no repository, `gh` chooses one, from GH_REPO or the project's remotes.
    pub fn new(project: &Path, remote_url: Option<&str>) -> Self {
        let own = remote_url.and_then(Repository::of_remote).map_or_else(OnceLock::new, OnceLock::from);
        Self { project: project.to_owned(), own }
    }

    /// Fails unless `gh` is there, is logged in and can see the repository.
    pub fn check_access(&self) -> Result<()> {
        let own = self.own()?;
        self.api(own)?.get::<Page>(&format!("repos/{}", own.name)).map(drop)
    }

    /// Updates the open pull request of the branch `head`, or opens one. Gives its URL.
    pub fn pull_request(&self, head: &str, base: &str, title: &str, body: &str, draft: bool) -> Result<String> {
        #[derive(Deserialize)]
        struct Pull {
            number: u64,
            html_url: String,
        }
        let own = self.own()?;
        let (api, pulls) = (self.api(own)?, format!("repos/{}/pulls", own.name));
        // The head of a fork names its owner already. No branch's name has a colon.
        let with_owner = if head.contains(':') { head.to_owned() } else { format!("{}:{head}", own.owner()) };
        let query = format!("state=open&head={}&", encoded(&with_owner));
        let open = || api.list::<Pull>(&pulls, &query).map(|found| found.into_iter().next());
        let title = shortened(&title.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_TITLE);
        let body = shortened(body, LONGEST_BODY);
        if let Some(pull) = open()? {
            let text = json!({"title": title, "body": body});
            return Ok(api.write::<Page>(Method::Patch, &format!("{pulls}/{}", pull.number), &text)?.html_url);
        }
        let new = json!({"title": title, "body": body, "head": head, "base": base, "draft": draft});
        match api.write::<Page>(Method::Post, &pulls, &new) {
            Ok(page) => Ok(page.html_url),
            // The answer may have been lost after the pull request was made.
            Err(error) => open().ok().flatten().map(|pull| pull.html_url).ok_or(error),
        }
    }

    /// Comments, or updates the comment that was made with the same `marker`, which is any text. Gives its URL.
    pub fn comment(&self, issue: &Issue, body: &str, marker: &str) -> Result<String> {
        let repository = self.repository_of(issue)?;
        let (api, issues) = (self.api(&repository)?, format!("repos/{}/issues", repository.name));
        let marker = format!("{MARKER}{} -->", &crate::digest::of_bytes(marker)[..16]);
        let body = format!("{}\n\n{marker}", shortened(body.trim_end(), LONGEST_BODY));
        let earlier = self.comments(issue)?.into_iter().find(|comment| comment.body.trim_end().ends_with(&marker));
        let (method, path) = match earlier {
            Some(earlier) if earlier.body == body => return Ok(earlier.html_url),
            Some(earlier) => (Method::Patch, format!("{issues}/comments/{}", earlier.id)),
            None => (Method::Post, format!("{issues}/{}/comments", issue.number)),
        };
        Ok(api.write::<Page>(method, &path, &json!({"body": body}))?.html_url)
    }

    /// Closes an issue as completed, unless it is closed. Gives its URL.
    pub fn close(&self, issue: &Issue) -> Result<String> {
        let record = self.issue(issue)?;
        if record.is_closed() {
            return Ok(record.html_url);
        }
        let (api, path) = self.locate(issue)?;
        Ok(api.write::<Page>(Method::Patch, &path, &json!({"state": "closed", "state_reason": "completed"}))?.html_url)
    }

    fn own(&self) -> Result<&Repository> {
        if let Some(own) = self.own.get() {
            return Ok(own);
        }
        // `gh` fills in these two placeholders itself.
        let page = match (Api { project: &self.project, host: None }).get::<Page>("repos/{owner}/{repo}") {
            Err(ForgeError::NoAnswer(why)) if why.contains("remote") => return Err(ForgeError::NoRepository(why)),
            page => page?,
        };
        let found = Repository::of_remote(&page.html_url).ok_or(ForgeError::NoRepository(page.html_url))?;
        Ok(self.own.get_or_init(|| Repository { host: None, ..found }))
    }

    fn repository_of(&self, issue: &Issue) -> Result<Repository> {
        let Some(named) = &issue.repository else { return self.own().cloned() };
        Ok(Repository { host: named.host.clone().or_else(|| self.own.get()?.host.clone()), name: named.name.clone() })
    }

    fn api(&self, repository: &Repository) -> Result<Api<'_>> {
        let host = repository.host.clone();
        match host.as_deref().and_then(foreign_product) {
            Some(product) => Err(ForgeError::Foreign { host: host.unwrap_or_default(), product }),
            None => Ok(Api { project: &self.project, host }),
        }
    }

    /// The server of an issue, and its path there.
    fn locate(&self, issue: &Issue) -> Result<(Api<'_>, String)> {
        let repository = self.repository_of(issue)?;
        Ok((self.api(&repository)?, format!("repos/{}/issues/{}", repository.name, issue.number)))
    }
}

fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.to_owned() } else { text.chars().take(most - 1).chain(['…']).collect() }
}
