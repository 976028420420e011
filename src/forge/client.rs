//! The programs that make one HTTP request. `gh` and `glab` hold their own credentials.

use std::io::{self, Write as _};
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::logins::GiteaLogin;
use super::response::Response;
use super::{ForgeError, Product, Result};
use crate::git::REPOSITORY_VARIABLES;
use crate::process::GuardedChild;

/// How long one request may take.
pub(super) const DEADLINE: Duration = Duration::from_secs(60);
/// The exit code with which `gh` says that nobody is logged in.
const NEEDS_LOGIN: i32 = 4;
const JSON_BODY: &str = "Content-Type: application/json";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Get,
    Post,
    Patch,
    Put,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Patch => "PATCH",
            Self::Put => "PUT",
        }
    }
}

pub(super) enum Client {
    Gh { host: Option<String> },
    Glab { host: String },
    Curl(GiteaLogin),
}

impl Client {
    pub fn product(&self) -> Product {
        match self {
            Self::Gh { .. } => Product::GitHub,
            Self::Glab { .. } => Product::GitLab,
            Self::Curl(_) => Product::Gitea,
        }
    }

    pub fn send(&self, project: &Path, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let product = self.product();
        let failed = |error| ForgeError::Start { product, error };
        let (mut command, _body_file) = self.command(method, path, body).map_err(failed)?;
        let debugging = ["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "GLAB_DEBUG_HTTP", "DEBUG"];
        for name in REPOSITORY_VARIABLES.iter().chain(&debugging) {
            command = command.env_remove(name);
        }
        for name in ["NO_COLOR", "GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "GLAB_NO_PROMPT"] {
            command = command.env(name, "1");
        }
        let command = command.env("GLAB_CHECK_UPDATE", "false").dir(project);
        let child = GuardedChild::start(&command.stdout_capture().stderr_capture().unchecked()).map_err(failed)?;
        let Some(output) = child.process.wait_timeout(DEADLINE).map_err(failed)? else {
            child.stop().map_err(failed)?;
            return Err(ForgeError::TimedOut(product));
        };
        // With curl, a failure means that the answer did not arrive whole.
        let is_cut_off = product == Product::Gitea && !output.status.success();
        match Response::parse(&String::from_utf8_lossy(&output.stdout)) {
            Some(response) if !is_cut_off => Ok(response),
            _ if product == Product::GitHub && output.status.code() == Some(NEEDS_LOGIN) => {
                Err(ForgeError::NotLoggedIn(product))
            }
            _ => {
                let why = format!("{:.500} ({})", String::from_utf8_lossy(&output.stderr).trim(), output.status);
                Err(ForgeError::NoAnswer { product, why })
            }
        }
    }

    /// The command, and a file that must last until it has ended.
    fn command(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> io::Result<(duct::Expression, Option<NamedTempFile>)> {
        let (header, host) = match self {
            Self::Gh { host } => ("Accept: application/vnd.github+json", host.as_deref()),
            Self::Glab { host } => (JSON_BODY, Some(host.as_str())),
            Self::Curl(login) => return curl(login, method, path, body),
        };
        let mut args = vec!["api", path, "--include", "--method", method.name(), "--header", header];
        args.extend(host.into_iter().flat_map(|host| ["--hostname", host]));
        args.extend(body.iter().flat_map(|_| ["--input", "-"]));
        let command = duct::cmd(self.product().program(), args);
        Ok((body.map_or_else(|| command.stdin_null(), |body| command.stdin_bytes(body.to_string())), None))
    }
}

/// The token goes through standard input, where no other process can read it. curl keeps it from any other host that
/// it is redirected to.
fn curl(
    login: &GiteaLogin,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> io::Result<(duct::Expression, Option<NamedTempFile>)> {
    let options = "--disable --silent --show-error --include --suppress-connect-headers --globoff --proto =http,https \
                   --header @- --request";
    let mut args: Vec<_> = options.split(' ').chain([method.name()]).map(str::to_owned).collect();
    args.extend((method == Method::Get).then(|| "--location".to_owned()));
    let mut file = None;
    if let Some(body) = body {
        let file = file.insert(NamedTempFile::new()?);
        file.write_all(body.to_string().as_bytes())?;
        args.extend(["--data-binary".to_owned(), format!("@{}", file.path().display())]);
    }
    args.extend(["--url".to_owned(), format!("{}/api/v1/{path}", login.url.trim_end_matches('/'))]);
    Ok((duct::cmd("curl", args).stdin_bytes(format!("Authorization: token {}\n{JSON_BODY}\n", login.token)), file))
}
