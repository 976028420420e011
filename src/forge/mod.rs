//! GitHub, GitLab and Gitea, behind the traits [`IssueTracker`] and [`Forge`].
//!
//! The traits hold one request each. What is the same on every forge, such as looking before a write so that repeating
//! it changes nothing, is written once on top of them. Calls block.

mod address;
mod api;
pub mod beads;
mod checks;
mod client;
mod error;
mod gitea;
mod github;
mod github_json;
mod gitlab;
mod issues;
mod logins;
mod pull_request;
mod pulls;
mod remotes;
mod response;
mod threads;

use std::path::Path;
use std::time::Duration;

pub use self::address::{Issue, Repository, foreign_product};
use self::api::Api;
pub use self::checks::CiStatus;
use self::client::Client;
pub use self::error::{ForgeError, Result};
pub use self::issues::{IssueRecord, IssueTracker};
pub use self::logins::Product;
pub use self::pull_request::{Pull, PullRequest};
pub use self::pulls::{Edit, Forge, Proposal, PullState};
pub use self::remotes::{Remotes, repository_at};

/// How long one request waits for rate limits in all. A longer wait is left to the person, who is told the time.
pub const PATIENCE: Duration = Duration::from_secs(200);

/// Connects to the repository that is `named`, or else to the project's own. It fails unless that can be seen.
///
/// The connection goes by the repository's present name, because a write to an old name is not redirected.
pub fn connect(project: &Path, named: Option<&Repository>, patience: Duration) -> Result<Box<dyn Forge>> {
    let remotes = Remotes::of(project);
    let own = remotes.own();
    let host = named.and_then(|named| named.host.clone()).or_else(|| own.as_ref()?.host.clone());
    let wanted = named.or(own.as_ref()).map(|repository| Repository::new(host.as_deref(), &repository.name));
    let api = |client| Api { client, project: project.to_owned(), patience };
    Ok(match (Product::at(host.as_deref())?, host, wanted) {
        (Product::GitLab, Some(host), Some(wanted)) => {
            Box::new(gitlab::GitLab::connect(api(Client::Glab { host }), &wanted)?)
        }
        (Product::Gitea, Some(host), Some(wanted)) => {
            let login = logins::gitea(&host, remotes.has_host(&host)).ok_or(ForgeError::NotLoggedIn(Product::Gitea))?;
            Box::new(gitea::Gitea::connect(api(Client::Curl(login)), &wanted)?)
        }
        (_, host, wanted) => {
            // A name without a dot is an alias that ssh could not resolve, so `gh` takes its default host.
            let host = host.filter(|host| host.contains('.'));
            Box::new(github::GitHub::connect(api(Client::Gh { host }), wanted.as_ref())?)
        }
    })
}
