//! What can go wrong with a forge.

use std::io;

use jiff::Timestamp;

use super::Product;
use super::client::DEADLINE;
use crate::git::GitError;

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("cannot run `{}`, which is needed for {product} and must be on the PATH: {error}", product.program())]
    Start { product: Product, error: io::Error },
    #[error("you are not logged in to {}: {}", .0, .0.how_to_log_in())]
    NotLoggedIn(Product),
    #[error("{} did not answer within {} seconds", .0, DEADLINE.as_secs())]
    TimedOut(Product),
    #[error("`{}` failed: {why}", product.program())]
    NoAnswer { product: Product, why: String },
    #[error("cannot tell which repository this is: add a remote for it, or set GH_REPO ({0})")]
    NoRepository(String),
    #[error("{host} is {product}, which is not supported: GitHub, GitLab, Gitea and Forgejo are")]
    Foreign { host: String, product: &'static str },
    #[error("{product}'s rate limit is used up: try again after {}", .until.strftime("%F %T UTC"))]
    RateLimited { product: Product, until: Timestamp },
    #[error("{product} answered `{request}` with {status}: {message}{}", advice(*.product, *.status))]
    Refused { product: Product, request: String, status: u16, message: String },
    #[error("cannot read the forge's answer for `{path}`: {why}")]
    Unreadable { path: String, why: String },
    #[error("cannot fetch the branch {branch}: {error}")]
    Fetch { branch: String, error: GitError },
    #[error(transparent)]
    Git(#[from] GitError),
    /// What was asked for cannot be done as things stand.
    #[error("{0}")]
    Impossible(String),
}

pub type Result<T> = std::result::Result<T, ForgeError>;

impl ForgeError {
    /// Whether it may pass without anybody's help.
    pub fn is_temporary(&self) -> bool {
        matches!(
            self,
            Self::TimedOut(_)
                | Self::NoAnswer { .. }
                | Self::RateLimited { .. }
                | Self::Refused { status: 500.., .. }
                | Self::Fetch { .. }
        )
    }
}

fn advice(product: Product, status: u16) -> String {
    match status {
        401 => format!(" (the token may have expired: {})", product.how_to_log_in()),
        403 => " (the token may not do this)".to_owned(),
        404 => " (it does not exist, or the token may not see it)".to_owned(),
        _ => String::new(),
    }
}

/// Takes "not found" for an empty answer.
pub(super) fn or_nothing<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(ForgeError::Refused { status: 404 | 410, .. }) => Ok(T::default()),
        result => result,
    }
}
