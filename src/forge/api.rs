//! One request to GitHub's REST API through `gh api`, which holds the credentials: deadlines, pages and rate limits.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ForgeError, Result};
use crate::git::REPOSITORY_VARIABLES;
use crate::process::GuardedChild;

/// How long one request may take.
pub(super) const DEADLINE: Duration = Duration::from_secs(60);
/// How long one request may wait for rate limits in all. A longer wait is left to the person, who is told the time.
const PATIENCE: Duration = Duration::from_secs(200);
const ATTEMPTS: u32 = 4;
const MOST_PAGES: usize = 200;
/// GitHub asks for writes to be made one at a time, a second apart.
const PAUSE_BETWEEN_WRITES: Duration = Duration::from_secs(1);
/// The exit code with which `gh` says that nobody is logged in.
const NEEDS_LOGIN: i32 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Get,
    Post,
    Patch,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Patch => "PATCH",
        }
    }
}

/// One server, as `gh` reaches it from a project.
pub(super) struct Api<'a> {
    pub project: &'a Path,
    pub host: Option<String>,
}

impl Api<'_> {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.request(Method::Get, path, None)?.json(path)
    }

    /// Every page of a list. `query` is empty or ends in `&`.
    pub fn list<T: DeserializeOwned>(&self, path: &str, query: &str) -> Result<Vec<T>> {
        let (mut all, mut query) = (Vec::new(), format!("{query}per_page=100"));
        for _ in 0..MOST_PAGES {
            let page = self.request(Method::Get, &format!("{path}?{query}"), None)?;
            all.extend(page.json::<Vec<T>>(path)?);
            match page.next_query() {
                Some(next) => query = next.to_owned(),
                None => return Ok(all),
            }
        }
        Err(ForgeError::Unreadable { path: path.to_owned(), why: format!("it has more than {MOST_PAGES} pages") })
    }

    pub fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        static LAST: Mutex<Option<Instant>> = Mutex::new(None);
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        std::thread::sleep(last.map_or(Duration::ZERO, |last| PAUSE_BETWEEN_WRITES.saturating_sub(last.elapsed())));
        let response = self.request(method, path, Some(body));
        *last = Some(Instant::now());
        response?.json(path)
    }

    fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let (mut waited, mut attempt) = (Duration::ZERO, 0);
        loop {
            let response = self.once(method, path, body)?;
            if (200..300).contains(&response.status) {
                return Ok(response);
            }
            let now = Timestamp::now();
            let last = attempt + 1 == ATTEMPTS;
            let pause = match response.rate_limit(attempt, now) {
                Some(pause) if last || waited.saturating_add(pause) > PATIENCE => {
                    return Err(ForgeError::RateLimited { until: now.checked_add(pause).unwrap_or(now) });
                }
                Some(pause) => pause,
                // A POST that failed on the server may still have had its effect, so only a caller that looks repeats it.
                None if response.status >= 500 && method != Method::Post && !last => {
                    Duration::from_millis(500 << attempt)
                }
                None => {
                    let request = format!("{} {}", method.name(), path.split('?').next().unwrap_or(path));
                    return Err(ForgeError::Refused { request, status: response.status, message: response.message() });
                }
            };
            std::thread::sleep(pause);
            waited += pause;
            attempt += 1;
        }
    }

    fn once(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let mut args = vec!["api", path, "--include", "--method", method.name()];
        args.extend(["--header", "Accept: application/vnd.github+json"]);
        args.extend(self.host.iter().flat_map(|host| ["--hostname", host]));
        args.extend(body.iter().flat_map(|_| ["--input", "-"]));
        let mut gh = duct::cmd("gh", args).dir(self.project);
        for name in REPOSITORY_VARIABLES.iter().chain(&["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"]) {
            gh = gh.env_remove(name);
        }
        for name in ["NO_COLOR", "GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER"] {
            gh = gh.env(name, "1");
        }
        gh = body.map_or_else(|| gh.stdin_null(), |body| gh.stdin_bytes(body.to_string()));
        let child = GuardedChild::start(&gh.stdout_capture().stderr_capture().unchecked())?;
        let Some(output) = child.process.wait_timeout(DEADLINE)? else {
            child.stop()?;
            return Err(ForgeError::TimedOut);
        };
        Response::parse(&String::from_utf8_lossy(&output.stdout)).ok_or_else(|| match output.status.code() {
            Some(NEEDS_LOGIN) => ForgeError::NotLoggedIn,
            _ => ForgeError::NoAnswer(format!(
                "{:.500} ({})",
                String::from_utf8_lossy(&output.stderr).trim(),
                output.status
            )),
        })
    }
}

/// What `gh api --include` prints: the status line, the headers, a blank line and the body.
#[derive(Debug)]
struct Response {
    status: u16,
    headers: HashMap<String, String>,
    body: String,
}

impl Response {
    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let status = lines.next()?.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()?;
        let headers = lines.by_ref().map_while(|line| line.split_once(':'));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        Some(Self { status, headers, body: lines.collect() })
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_str(&self.body)
            .map_err(|error| ForgeError::Unreadable { path: path.to_owned(), why: error.to_string() })
    }

    /// The query of the next page. Its host and path are not taken, so that an answer cannot send `gh` elsewhere.
    fn next_query(&self) -> Option<&str> {
        let next = self.headers.get("link")?.split('<').find(|link| link.contains(r#"rel="next""#))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }

    /// How long to wait, if this is a rate limit. The order of the cases is the one that GitHub prescribes.
    fn rate_limit(&self, attempt: u32, now: Timestamp) -> Option<Duration> {
        let number = |name: &str| self.headers.get(name)?.parse::<u64>().ok();
        let seconds = match (self.status, number("retry-after"), number("x-ratelimit-remaining")) {
            (403 | 429, Some(seconds), _) => seconds,
            (403 | 429, None, Some(0)) => number("x-ratelimit-reset")
                .map_or(60, |reset| reset.saturating_sub(now.as_second().unsigned_abs()).saturating_add(1)),
            (429, ..) => 60 << attempt,
            (403, ..) if self.message().to_lowercase().contains("rate limit") => 60 << attempt,
            _ => return None,
        };
        Some(Duration::from_secs(seconds))
    }

    /// GitHub's own words for an error, with those of each failed validation.
    fn message(&self) -> String {
        #[derive(Deserialize)]
        struct Complaint {
            message: String,
            #[serde(default)]
            errors: Vec<Detail>,
        }
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Detail {
            Text(String),
            Custom { message: String },
            Field { field: String, code: String },
            Other(serde::de::IgnoredAny),
        }
        let Ok(complaint) = serde_json::from_str::<Complaint>(&self.body) else {
            return format!("{:.200}", self.body.trim());
        };
        let details = complaint.errors.into_iter().filter_map(|detail| match detail {
            Detail::Text(message) | Detail::Custom { message } => Some(message),
            Detail::Field { field, code } => Some(format!("`{field}` is {code}")),
            Detail::Other(_) => None,
        });
        [complaint.message].into_iter().chain(details).collect::<Vec<_>>().join(": ")
    }
}

/// `text` as a value in a query.
pub(super) fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, headers: &str, body: &str) -> Response {
        Response::parse(&format!("HTTP/2.0 {status} Whatever\nServer: x\r\n{headers}\r\n{body}")).unwrap()
    }

    #[test]
    fn rate_limits_are_waited_for_as_github_prescribes() {
        let now = Timestamp::from_second(1000).unwrap();
        let wait = |response: Response, attempt| response.rate_limit(attempt, now).map(|wait| wait.as_secs());
        let spent = "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1030\r\n";
        let secondary = r#"{"message": "You have exceeded a secondary rate limit."}"#;
        assert_eq!(wait(response(403, &format!("Retry-After: 7\r\n{spent}"), "{}"), 0), Some(7));
        assert_eq!(wait(response(429, spent, "{}"), 0), Some(31));
        assert_eq!(wait(response(403, "", secondary), 0), Some(60));
        assert_eq!(wait(response(403, "", secondary), 1), Some(120));
        assert_eq!(wait(response(403, "", r#"{"message": "Resource not accessible"}"#), 0), None);
        assert_eq!(wait(response(404, spent, "{}"), 0), None);
    }

    #[test]
    fn the_next_page_is_the_query_of_its_link() {
        let link =
            "Link: <https://a.test/x?page=1>; rel=\"prev\", <https://a.test/x?after=Y%3D&page=3>; rel=\"next\"\r\n";
        assert_eq!(response(200, link, "[]").next_query(), Some("after=Y%3D&page=3"));
        assert_eq!(response(200, "Link: <https://a.test/x?page=1>; rel=\"first\"\r\n", "[]").next_query(), None);
    }

    #[test]
    fn an_error_keeps_the_details_of_its_validation() {
        let body = r#"{"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}, {"message": "No commits"}]}"#;
        assert_eq!(response(422, "", body).message(), "Validation Failed: `base` is invalid: No commits");
    }
}
