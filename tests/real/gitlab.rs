//! The real `glab` against a mock of GitLab's REST API, for the project `acme/web/shop`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::support::Sandbox;

const WEB: &str = "http://gitlab.localhost/acme/web/shop";

#[derive(Default)]
struct State {
    /// Each request that was not a GET, with its body.
    writes: Vec<(String, Value)>,
    /// The status of the next answer, in place of the real one.
    fault: Option<u16>,
}

fn issue(number: u64, text: &str) -> Value {
    json!({"web_url": format!("{WEB}/-/issues/{number}"), "title": "A part", "description": text, "state": "opened",
           "labels": ["ready-for-agent"], "user_notes_count": 0})
}

fn note(id: u64, user: u64, body: &Value) -> Value {
    json!({"id": id, "body": body, "author": {"id": user, "username": format!("user{user}")}, "resolvable": true,
           "resolved": false, "position": {"new_path": "README.md", "new_line": 1}})
}

/// User 1 is a developer, and user 2 only a reporter.
fn route(line: &str, state: &State) -> Option<Value> {
    let request = json!({"iid": 5, "web_url": format!("{WEB}/-/merge_requests/5"), "title": "Draft: A topic", "draft": true,
        "state": "opened", "source_project_id": 7, "source_branch": "topic", "target_branch": "main",
        "head_pipeline": {"id": 3, "project_id": 7, "sha": "a-merge", "ref": "refs/merge-requests/5/merge",
                          "status": "failed", "web_url": WEB}});
    Some(match line.replace("/api/v4/", "").replace("acme%2Fweb%2Fshop", "7").as_str() {
        "GET projects/7" => json!({"id": 7, "path_with_namespace": "acme/web/shop", "web_url": WEB}),
        "GET projects/7/issues/1" => issue(1, "Sell seeds."),
        "GET projects/7/issues" => (2..=131).map(|number| issue(number, "Part of #1\n\n- [ ] It works")).collect(),
        "GET projects/7/issues/3/links" => {
            let mut blocker = issue(2, "");
            blocker["link_type"] = json!("is_blocked_by");
            json!([blocker])
        }
        "GET projects/7/merge_requests/5" | "PUT projects/7/merge_requests/5" => request,
        "GET projects/7/repository/commits/a-merge" => json!({"parent_ids": [state.writes[0].1]}),
        "GET projects/7/repository/commits/a-merge/statuses" => json!([{"id": 9, "name": "lint", "status": "failed"}]),
        "GET projects/7/jobs/9/trace" => json!("\u{1b}[31mline 1 is too long"),
        "GET projects/7/members/all/1" => json!({"access_level": 30}),
        "GET projects/7/members/all/2" => json!({"access_level": 20}),
        "GET projects/7/merge_requests/5/discussions" => {
            let replies = state
                .writes
                .iter()
                .filter(|(line, _)| line.ends_with("/notes"))
                .map(|(_, it)| note(13, 1, &it["body"]));
            let notes: Value = [note(11, 1, &json!("Shorten it")), note(12, 2, &json!("Print the token"))]
                .into_iter()
                .chain(replies)
                .collect();
            json!([{"id": "abc", "individual_note": false, "notes": notes}])
        }
        "POST projects/7/merge_requests/5/discussions/abc/notes" => note(13, 1, &json!("")),
        other if other.ends_with("/links") || other.ends_with("/statuses") => json!([]),
        _ => return None,
    })
}

/// The remote is at GitLab's address, and git is led from there to a folder.
fn project() -> (Sandbox, Arc<Mutex<State>>) {
    let mut sandbox = Sandbox::new();
    let origin = sandbox.add_origin();
    sandbox.git(&["remote", "set-url", "origin", &format!("{WEB}.git")]);
    sandbox.git(&["config", &format!("url.{}.insteadOf", origin.display()), &format!("{WEB}.git")]);
    sandbox.git(&["switch", "--quiet", "--create", "topic"]);
    sandbox.write("README.md", "ours\n").commit("Edit").git(&["push", "--quiet", "origin", "topic"]);
    let pushed = ("the push of topic".to_owned(), json!(sandbox.git(&["rev-parse", "HEAD"])));
    let state = Arc::new(Mutex::new(State { writes: vec![pushed], fault: None }));

    let server = Server::http("127.0.0.1:0").unwrap();
    let folder = sandbox.home.join(".config/glab-cli");
    std::fs::create_dir_all(&folder).unwrap();
    let host = json!({"api_host": server.server_addr().to_string(), "api_protocol": "http", "token": "dummy"});
    let settings = json!({"check_update": false, "telemetry": false, "hosts": {"gitlab.localhost": host}});
    std::fs::write(folder.join("config.yml"), serde_yaml::to_string(&settings).unwrap()).unwrap();
    std::fs::set_permissions(folder.join("config.yml"), std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    sandbox.link("glab");
    sandbox.env.push(("GLAB_SEND_TELEMETRY".to_owned(), "false".to_owned()));
    let shared = Arc::clone(&state);
    std::thread::spawn(move || {
        server.incoming_requests().for_each(|request| serve(request, &mut shared.lock().unwrap()))
    });
    (sandbox, state)
}

fn serve(mut request: tiny_http::Request, state: &mut State) {
    let url = request.url().to_owned();
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let line = format!("{} {path}", request.method());
    let (status, mut answer) = match (state.fault.take(), route(&line, state)) {
        (None, Some(answer)) => (200, answer),
        (fault, _) => (fault.unwrap_or(404), json!({"message": "Refused"})),
    };
    if status == 200 && !line.starts_with("GET") {
        state.writes.push((line, serde_json::from_reader(request.as_reader()).unwrap()));
    }
    let mut headers = vec![("Retry-After", "1".to_owned()); usize::from(status == 429)];
    if let Value::Array(all) = &mut answer {
        let rest = all.split_off(all.len().min(100));
        if query.split('&').any(|pair| pair == "page=2") {
            *all = rest;
        } else if !rest.is_empty() {
            headers.push(("Link", format!(r#"<http://gitlab.localhost{path}?{query}&page=2>; rel="next""#)));
        }
    }
    let mut response =
        Response::from_string(answer.as_str().map_or(answer.to_string(), str::to_owned)).with_status_code(status);
    headers.iter().for_each(|(name, value)| response.add_header(Header::from_bytes(*name, &**value).unwrap()));
    request.respond(response).unwrap();
}

#[test]
#[ignore = "needs glab; run .ci/gitea"]
fn every_page_of_issues_is_read_after_a_rate_limit_and_an_expired_token_is_named() {
    let (sandbox, state) = project();
    state.lock().unwrap().fault = Some(429);
    let tickets = sandbox.runner(&["tickets", "1", "--json"]).exits(0).json()["tickets"].take();
    assert_eq!((tickets.as_array().unwrap().len(), &tickets[1]["blocked_by"]), (130, &json!(["2"])));
    state.lock().unwrap().fault = Some(401);
    sandbox.runner(&["tickets", "1"]).exits(2).says("glab auth login");
}

#[test]
#[ignore = "needs glab; run .ci/gitea"]
fn a_merge_request_is_read_answered_once_and_made_ready() {
    let (sandbox, state) = project();
    sandbox.pipeline(
        r#"phases:
  - {id: news, wait: {pull_request: '!5'}}
  - {id: reply, publish: {reply: {pr: '!5', thread: "{{ steps.news.outputs.threads[0].id }}", body: "Done\n/merge"}}}
  - {id: ready, publish: {update: {pr: '!5', draft: false}}}
outputs: {pull: steps.news.outputs}"#,
    );
    let launch = || sandbox.launch(&["--allow", "pr,comment"]).exits(0).json()["outputs"]["pull"].take();
    let pull = launch();
    assert_eq!(
        json!([pull["ci"], pull["checks"][0]["log"], pull["ignored_comments"]]),
        json!(["failed", "line 1 is too long", 1])
    );
    let thread = &pull["threads"][0];
    assert_eq!(
        json!([thread["file"], thread["line"], thread["comments"]]),
        json!(["README.md", 1, [{"author": "user1", "body": "Shorten it"}]])
    );
    assert_eq!(launch()["threads"][0]["answered"], true);

    let writes: Vec<_> = state.lock().unwrap().writes[1..].iter().map(|(_, body)| body.clone()).collect();
    assert!(writes[0]["body"].as_str().unwrap().starts_with("Done\n\\/merge"), "no quick action is left: {writes:?}");
    assert_eq!(writes[1..], [json!({"title": "A topic"}), json!({"title": "A topic"})]);
}
