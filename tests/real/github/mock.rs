//! GitHub's REST API for one repository, on a Unix socket, as far as issues and pull requests go.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::support::Sandbox;

pub const WEB: &str = "http://github.localhost/acme/shop";
const TOKEN: &str = "dummy";

#[derive(Default)]
pub struct Issue {
    pub title: String,
    pub body: Option<String>,
    pub labels: Vec<&'static str>,
    pub closed: bool,
    pub sub_issues: Vec<u64>,
    pub blocked_by: Vec<u64>,
    /// Each with its author's association.
    pub comments: Vec<(&'static str, String)>,
}

/// An answer that is given once, instead of the real one, to the first request that contains `on`.
pub struct Fault {
    pub on: &'static str,
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub message: &'static str,
}

#[derive(Default)]
pub struct State {
    pub issues: BTreeMap<u64, Issue>,
    pub pulls: Vec<Value>,
    pub faults: Vec<Fault>,
    /// An older server, without sub-issues and dependencies.
    pub old: bool,
    /// Opens the next pull request, and never says so.
    pub goes_silent: bool,
    /// Each request as its method and URL.
    pub requests: Vec<String>,
    unanswered: Vec<Request>,
}

pub struct Mock {
    state: Arc<Mutex<State>>,
    server: Arc<Server>,
}

impl Mock {
    /// Puts the real `gh` on the sandbox's PATH, with a dummy token and every host led to this mock.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let (socket, config) = (sandbox.root().join("api"), sandbox.home.join(".config/gh"));
        fs::create_dir_all(&config).unwrap();
        fs::write(config.join("config.yml"), format!("http_unix_socket: {}\n", socket.display())).unwrap();
        sandbox.link("gh");
        let settings = [("GH_HOST", "github.localhost"), ("GH_TOKEN", TOKEN), ("GH_REPO", "acme/shop")];
        sandbox.env.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let mock = Self { state: Arc::default(), server: Arc::new(Server::http_unix(&socket).unwrap()) };
        let (state, server) = (Arc::clone(&mock.state), Arc::clone(&mock.server));
        std::thread::spawn(move || server.incoming_requests().for_each(|request| state.lock().unwrap().serve(request)));
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

type Answer = (u16, Value);

fn error(status: u16, message: &str) -> Answer {
    (status, json!({"message": message, "status": status.to_string()}))
}

impl State {
    pub fn writes(&self) -> usize {
        self.requests.iter().filter(|request| !request.starts_with("GET")).count()
    }

    fn serve(&mut self, mut request: Request) {
        let line = format!("{} {}", request.method(), request.url());
        let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let query: HashMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
        let signed =
            request.headers().iter().any(|h| h.field.equiv("Authorization") && h.value.as_str().ends_with(TOKEN));
        let fault = self.faults.iter().position(|fault| line.contains(fault.on)).map(|at| self.faults.remove(at));
        let (status, mut answer) = match &fault {
            Some(fault) => error(fault.status, fault.message),
            None if !signed => error(401, "Bad credentials"),
            None => self.route(request.method().as_str(), path, &query, &body).unwrap_or(error(404, "Not Found")),
        };
        let mut headers = fault.map(|fault| fault.headers).unwrap_or_default();
        if let Value::Array(all) = &mut answer {
            let number = |name, default| query.get(name).map_or(default, |value| value.parse::<usize>().unwrap());
            let (size, page) = (number("per_page", 30).min(100), number("page", 1));
            if all.len() > size * page {
                let kept =
                    query.iter().filter(|(name, _)| **name != "page").map(|(name, value)| format!("{name}={value}&"));
                let url = format!("http://api.github.localhost{path}?{}page=", kept.collect::<String>());
                let last = all.len().div_ceil(size);
                headers.push(("Link", format!(r#"<{url}{}>; rel="next", <{url}{last}>; rel="last""#, page + 1)));
            }
            *all = all.iter().skip(size * (page - 1)).take(size).cloned().collect();
        }
        self.requests.push(line);
        if status == 201 && answer["head"].is_string() && std::mem::take(&mut self.goes_silent) {
            return self.unanswered.push(request);
        }
        headers.push(("Content-Type", "application/json; charset=utf-8".to_owned()));
        let mut response = Response::from_string(answer.to_string()).with_status_code(status);
        headers.iter().for_each(|(name, value)| response.add_header(Header::from_bytes(*name, &**value).unwrap()));
        request.respond(response).unwrap();
    }

    fn route(&mut self, method: &str, path: &str, query: &HashMap<&str, &str>, body: &Value) -> Option<Answer> {
        if path == "/graphql" {
            let pull = self.pulls.iter_mut().find(|pull| pull["node_id"] == body["variables"]["id"])?;
            pull["draft"] = json!(body["query"].as_str()?.contains("convertPullRequestToDraft"));
            return Some((200, json!({"data": {}})));
        }
        let parts: Vec<_> = path.strip_prefix("/repos/acme/shop")?.split('/').skip(1).collect();
        let number: u64 = parts.get(1).and_then(|number| number.parse().ok()).unwrap_or_default();
        let list = |numbers: &[u64]| numbers.iter().filter_map(|&number| self.issue(number)).collect::<Value>();
        Some(match (method, &parts[..]) {
            ("GET", []) => (200, json!({"full_name": "acme/shop", "html_url": WEB, "default_branch": "main"})),
            ("GET", ["issues"]) => {
                let wanted =
                    self.issues.iter().filter(|(_, issue)| !issue.closed || query.get("state") == Some(&"all"));
                (200, list(&wanted.map(|(number, _)| *number).collect::<Vec<_>>()))
            }
            ("GET", ["issues", _]) => (200, self.issue(number)?),
            ("GET", ["issues", _, "sub_issues"]) if !self.old => (200, list(&self.issues.get(&number)?.sub_issues)),
            ("GET", ["issues", _, "dependencies", "blocked_by"]) if !self.old => {
                (200, list(&self.issues.get(&number)?.blocked_by))
            }
            ("GET", ["issues", _, "comments"]) => (200, self.comments(number)?.into()),
            ("POST", ["issues", _, "comments"]) => {
                self.issues.get_mut(&number)?.comments.push(("OWNER", body["body"].as_str()?.to_owned()));
                (201, self.comments(number)?.pop()?)
            }
            ("PATCH", ["issues", "comments", id]) => {
                let id: u64 = id.parse().ok()?;
                let (number, index) = (id / 1000, usize::try_from(id % 1000).ok()?);
                self.issues.get_mut(&number)?.comments.get_mut(index)?.1 = body["body"].as_str()?.to_owned();
                (200, self.comments(number)?.remove(index))
            }
            ("PATCH", ["issues", _]) => {
                self.issues.get_mut(&number)?.closed = body["state"] == "closed";
                (200, self.issue(number)?)
            }
            ("GET", ["pulls"]) => {
                // Without its owner, GitHub ignores the filter.
                let head =
                    query.get("head").and_then(|head| head.strip_prefix("acme%3A")).map(|it| it.replace("%2F", "/"));
                (
                    200,
                    self.pulls
                        .iter()
                        .filter(|pull| head.as_ref().is_none_or(|it| pull["head"] == *it))
                        .cloned()
                        .collect(),
                )
            }
            ("POST", ["pulls"]) if self.pulls.iter().any(|pull| pull["head"] == body["head"]) => {
                let detail =
                    json!({"resource": "PullRequest", "code": "custom", "message": "A pull request already exists"});
                (422, json!({"message": "Validation Failed", "errors": [detail]}))
            }
            ("POST", ["pulls"]) => {
                let (mut pull, number) = (body.clone(), 900 + self.pulls.len());
                (pull["number"], pull["html_url"]) = (json!(number), json!(format!("{WEB}/pull/{number}")));
                pull["node_id"] = json!(format!("PR_{number}"));
                self.pulls.push(pull.clone());
                (201, pull)
            }
            ("GET", ["pulls", _]) => (200, self.pulls.iter().find(|pull| pull["number"] == number)?.clone()),
            ("PATCH", ["pulls", _]) => {
                let pull = self.pulls.iter_mut().find(|pull| pull["number"] == number)?;
                pull.as_object_mut()?.extend(body.as_object()?.clone());
                (200, pull.clone())
            }
            _ => return None,
        })
    }

    fn issue(&self, number: u64) -> Option<Value> {
        let issue = self.issues.get(&number)?;
        let open = |numbers: &[u64]| numbers.iter().filter(|number| !self.issues[number].closed).count();
        let mut shown = json!({
            "id": 70_000 + number, "number": number, "html_url": format!("{WEB}/issues/{number}"), "title": issue.title,
            "body": issue.body, "state": if issue.closed { "closed" } else { "open" },
            "state_reason": issue.closed.then_some("completed"), "comments": issue.comments.len(),
            "labels": issue.labels.iter().map(|name| json!({"name": name})).collect::<Value>(),
            "created_at": "2026-01-01T00:00:00Z",
        });
        if !self.old {
            let total = issue.sub_issues.len();
            shown["sub_issues_summary"] = json!({"total": total, "completed": total - open(&issue.sub_issues)});
            shown["issue_dependencies_summary"] =
                json!({"blocked_by": open(&issue.blocked_by), "total_blocked_by": issue.blocked_by.len()});
        }
        Some(shown)
    }

    fn comments(&self, number: u64) -> Option<Vec<Value>> {
        let shown = self.issues.get(&number)?.comments.iter().zip(number * 1000..).map(|((author, body), id)| {
            let url = format!("{WEB}/issues/{number}#issuecomment-{id}");
            json!({"id": id, "html_url": url, "body": body, "author_association": author})
        });
        Some(shown.collect())
    }
}
