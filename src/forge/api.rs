//! Requests to a forge's REST API: pages, rate limits, and what is tried again.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::{Client, Method};
use super::response::Response;
use super::{ForgeError, Product, Result};

const ATTEMPTS: u32 = 4;
pub(super) const MOST_PAGES: usize = 200;
/// GitHub asks for writes to be made one at a time, a second apart.
const PAUSE_BETWEEN_GITHUB_WRITES: Duration = Duration::from_secs(1);
/// The longest page that Gitea gives by default.
const GITEA_PAGE: usize = 50;

/// One server, as it is reached from a project.
pub(super) struct Api {
    pub client: Client,
    pub project: PathBuf,
    /// How long one request may wait for rate limits.
    pub patience: Duration,
}

impl Api {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.request(Method::Get, path, None)?.json(path)
    }

    pub fn text(&self, path: &str) -> Result<String> {
        Ok(self.request(Method::Get, path, None)?.body)
    }

    /// Every page of a list. `query` is empty or ends in `&`.
    pub fn list<T: DeserializeOwned>(&self, path: &str, query: &str) -> Result<Vec<T>> {
        self.list_under("", path, query)
    }

    /// Like [`Self::list`], where each page has its items at the JSON pointer `field`.
    pub fn list_under<T: DeserializeOwned>(&self, field: &str, path: &str, query: &str) -> Result<Vec<T>> {
        let unreadable = |why: String| ForgeError::Unreadable { path: path.to_owned(), why };
        let items = self
            .all_pages(field, path, query)?
            .ok_or_else(|| unreadable(format!("it has more than {MOST_PAGES} pages")))?;
        serde_json::from_value(Value::Array(items)).map_err(|error| unreadable(error.to_string()))
    }

    fn all_pages(&self, field: &str, path: &str, query: &str) -> Result<Option<Vec<Value>>> {
        let is_gitea = self.client.product() == Product::Gitea;
        let first = if is_gitea { format!("{query}limit={GITEA_PAGE}") } else { format!("{query}per_page=100") };
        let (mut all, mut next) = (Vec::new(), first.clone());
        for number in 1..=MOST_PAGES {
            let page = self.request(Method::Get, &format!("{path}?{next}"), None)?;
            let items = match page.json::<Value>(path)?.pointer_mut(field).map(Value::take) {
                Some(Value::Array(items)) => items,
                Some(Value::Null) => Vec::new(),
                _ => return Err(ForgeError::Unreadable { path: path.to_owned(), why: "it is not a list".to_owned() }),
            };
            // Some of Gitea's lists have no links to their pages, and some give everything on each page.
            if is_gitea && all.starts_with(&items) {
                return Ok(Some(all));
            }
            let is_full = items.len() >= GITEA_PAGE;
            all.extend(items);
            next = match page.next_query() {
                Some(linked) => linked.to_owned(),
                None if is_gitea && page.number("x-total-count").map_or(is_full, |total| total > all.len() as u64) => {
                    format!("{first}&page={}", number + 1)
                }
                None => return Ok(Some(all)),
            };
        }
        Ok(None)
    }

    pub fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        self.paced(|| self.request(method, path, Some(body)))?.json(path)
    }

    /// Makes a write in its turn.
    pub fn paced<T>(&self, write: impl FnOnce() -> T) -> T {
        static LAST: Mutex<Option<Instant>> = Mutex::new(None);
        if self.client.product() != Product::GitHub {
            return write();
        }
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        std::thread::sleep(last.map_or(Duration::ZERO, |it| PAUSE_BETWEEN_GITHUB_WRITES.saturating_sub(it.elapsed())));
        let written = write();
        *last = Some(Instant::now());
        written
    }

    pub fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let (product, mut waited, mut attempt) = (self.client.product(), Duration::ZERO, 0);
        loop {
            let response = self.client.send(&self.project, method, path, body)?;
            if (200..300).contains(&response.status) {
                return Ok(response);
            }
            let now = Timestamp::now();
            let last = attempt + 1 == ATTEMPTS;
            let pause = match response.rate_limit(attempt, now) {
                Some(pause) if last || waited.saturating_add(pause) > self.patience => {
                    return Err(ForgeError::RateLimited { product, until: now.checked_add(pause).unwrap_or(now) });
                }
                Some(pause) => pause,
                // A POST that failed on the server may still have had its effect, so only a caller that looks repeats it.
                None if response.status >= 500 && method != Method::Post && !last => {
                    Duration::from_millis(500 << attempt)
                }
                None => {
                    let request = format!("{} {}", method.name(), path.split('?').next().unwrap_or(path));
                    let (status, message) = (response.status, response.message());
                    return Err(ForgeError::Refused { product, request, status, message });
                }
            };
            std::thread::sleep(pause);
            waited += pause;
            attempt += 1;
        }
    }
}

/// `text` as a value in a query, or as one part of a path.
pub(super) fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
