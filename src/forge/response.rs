//! An HTTP response as the clients print it: the status line, the headers, a blank line and the body.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ForgeError, Result};

#[derive(Debug)]
pub(super) struct Response {
    pub status: u16,
    headers: HashMap<String, String>,
    pub body: String,
}

impl Response {
    /// curl also prints the headers of each redirect that it follows, which are passed over.
    pub fn parse(text: &str) -> Option<Self> {
        let mut lines = text.split_inclusive('\n');
        let status = lines.next()?.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        let headers = lines.by_ref().map_while(|line| line.split_once(':'));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let body: String = lines.collect();
        let later = matches!(status, 100..200 | 300..400).then(|| Self::parse(&body)).flatten();
        later.or(Some(Self { status, headers, body }))
    }

    pub fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let unreadable =
            |error: serde_json::Error| ForgeError::Unreadable { path: path.to_owned(), why: error.to_string() };
        serde_json::from_value(serde_json::from_str(&self.body).map_err(unreadable)?).map_err(unreadable)
    }

    /// A header that holds a number.
    pub fn number(&self, name: &str) -> Option<u64> {
        self.headers.get(name)?.parse().ok()
    }

    /// The query of the next page. Its host and path are not taken, so that an answer cannot send a token elsewhere.
    pub fn next_query(&self) -> Option<&str> {
        let next = self.headers.get("link")?.split('<').find(|link| link.contains(r#"rel="next""#))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }

    /// How long to wait, if this is a rate limit. The order of the cases is the one that GitHub prescribes.
    pub fn rate_limit(&self, attempt: u32, now: Timestamp) -> Option<Duration> {
        let seconds = match (self.status, self.number("retry-after"), self.number("x-ratelimit-remaining")) {
            (403 | 429, Some(seconds), _) => seconds,
            (403 | 429, None, Some(0)) => return Some(self.time_to_reset(now)),
            (429, ..) => 60 << attempt,
            (403, ..) if self.message().to_lowercase().contains("rate limit") => 60 << attempt,
            _ => return None,
        };
        Some(Duration::from_secs(seconds))
    }

    /// How long it is until GitHub's hourly limit starts anew.
    pub fn time_to_reset(&self, now: Timestamp) -> Duration {
        let left = |reset: u64| reset.saturating_sub(now.as_second().unsigned_abs()).saturating_add(1);
        Duration::from_secs(self.number("x-ratelimit-reset").map_or(60, left))
    }

    /// The forge's own words for an error, with those of each failed validation.
    pub fn message(&self) -> String {
        #[derive(Deserialize)]
        struct Complaint {
            /// GitLab may give a list or a map.
            #[serde(alias = "error")]
            message: Value,
            errors: Option<Vec<Detail>>,
        }
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Detail {
            Text(String),
            Custom { message: String },
            Field { field: String, code: String },
            Other(serde::de::IgnoredAny),
        }
        let Ok(Complaint { message, errors }) = self.json("") else { return format!("{:.200}", self.body.trim()) };
        let details = errors.into_iter().flatten().filter_map(|detail| match detail {
            Detail::Text(message) | Detail::Custom { message } => Some(message),
            Detail::Field { field, code } => Some(format!("`{field}` is {code}")),
            Detail::Other(_) => None,
        });
        let message = message.as_str().map_or_else(|| message.to_string(), str::to_owned);
        [message].into_iter().chain(details).collect::<Vec<_>>().join(": ")
    }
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
