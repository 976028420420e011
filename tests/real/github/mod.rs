//! The real `gh` against a mock of GitHub's API.

mod mock;

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use self::mock::{Fault, Issue, Mock, WEB};
use crate::support::{Sandbox, eventually};

fn ticket(text: &str) -> Issue {
    let body = Some(format!("{text}\r\n\r\n## Acceptance criteria\r\n\r\n- [ ] It works"));
    Issue { title: "A part".into(), body, labels: vec!["enhancement", "ready-for-agent"], ..Issue::default() }
}

/// Issue 1 is the spec, and `tickets` count from 2. They are its sub-issues.
fn project(tickets: impl IntoIterator<Item = Issue>) -> (Sandbox, Mock) {
    let mut sandbox = Sandbox::with_backlog(&[]);
    let mock = Mock::start(&mut sandbox);
    let mut state = mock.state();
    state.issues.extend((2..).zip(tickets));
    let sub_issues = state.issues.keys().copied().collect();
    state.issues.insert(
        1,
        Issue { title: "The shop".into(), body: Some("Sell seeds.".into()), sub_issues, ..Issue::default() },
    );
    drop(state);
    (sandbox, mock)
}

/// Each ticket's id, state, blockers and reason to be held.
fn read(sandbox: &Sandbox, source: &str) -> Vec<Value> {
    let tickets = sandbox.runner(&["tickets", source, "--json"]).exits(0).json()["tickets"].take();
    tickets.as_array().unwrap().iter().map(|it| json!([it["id"], it["state"], it["blocked_by"], it["held"]])).collect()
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn sub_issues_blockers_and_labels_are_read() {
    let (sandbox, mock) = project([
        Issue { closed: true, ..ticket("") },
        Issue { blocked_by: vec![2], ..ticket("") },
        Issue { blocked_by: vec![3], ..ticket("Blocked by: the part before") },
        ticket("Blocked by: #3, #4, #51"),
        Issue { labels: vec!["bug"], ..ticket("") },
        Issue { labels: vec!["ready-for-agent", "needs-info"], ..ticket("") },
        Issue { blocked_by: vec![50], ..ticket("") },
        ticket("## Blocked by\n\n- #404"),
        Issue {
            body: None,
            comments: vec![("MEMBER", "- [ ] Ours".into()), ("NONE", "- [ ] Theirs".into())],
            ..ticket("")
        },
    ]);
    mock.state().issues.extend([(50, ticket("")), (51, Issue { closed: true, ..ticket("") })]);
    let expected = [
        json!(["2", "done", [], null]),
        json!(["3", "open", ["2"], null]),
        json!(["4", "open", ["3"], null]),
        json!(["5", "open", ["3", "4", "51"], null]),
        json!(["6", "needs-decision", [], "it lacks the label `ready-for-agent`"]),
        json!(["7", "needs-decision", [], "its status `needs-info` asks for a person"]),
        json!(["8", "open", ["50"], "it waits for 50, which is open and not in this backlog"]),
        json!(["9", "open", [], "its blocker `#404` does not name exactly one ticket"]),
        json!(["10", "open", [], null]),
    ];
    assert_eq!(read(&sandbox, "1"), expected);
    sandbox.git(&["remote", "add", "origin", "git@github.localhost:acme/shop.git"]);
    assert_eq!(read(&sandbox, "#1"), expected);
    let by_url = sandbox.runner(&["tickets", &format!("{WEB}/issues/1"), "--json"]).exits(0).json();
    assert_eq!((&by_url["spec"], &by_url["tickets"][8]["criteria"]), (&json!("Sell seeds."), &json!(["Ours"])));
    assert!(!by_url.to_string().contains("Theirs"));

    sandbox.write("docs/agents/triage-labels.md", "| Role | Ours |\n|---|---|\n| `ready-for-agent` | `bug` |\n");
    assert_eq!(read(&sandbox, "1")[4], json!(["6", "open", [], null]));
    assert_eq!(mock.state().writes(), 0);
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn without_sub_issues_the_text_gives_children_and_blockers() {
    let (sandbox, mock) = project([
        ticket("Only the parent's list names it."),
        ticket("Part of #1\r\n\r\nBlocked by: #2"),
        Issue { closed: true, ..ticket(&format!("## Parent\n\n{WEB}/issues/1")) },
        ticket("Part of #11"),
        ticket("This merely mentions #1."),
    ]);
    mock.state().old = true;
    mock.state().issues.get_mut(&1).unwrap().body = Some("- [ ] #2\n- [ ] Think about what #6 means".into());
    let expected = [json!(["2", "open", [], null]), json!(["3", "open", ["2"], null]), json!(["4", "done", [], null])];
    assert_eq!(read(&sandbox, "1"), expected);
    sandbox.runner(&["tickets", "6"]).exits(2).says("there are no tickets");
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn every_page_of_a_long_list_is_read() {
    let (sandbox, mock) = project((0..230).map(|_| ticket("Part of #1")));
    mock.state().issues.get_mut(&231).unwrap().blocked_by = (2..=130).collect();
    let tickets = read(&sandbox, "1");
    assert_eq!((tickets.len(), tickets[229][2].as_array().unwrap().len()), (230, 129));
    assert_eq!(mock.state().requests.len(), 7, "the repository, the parent, three pages and two");
    mock.state().issues.get_mut(&1).unwrap().sub_issues.clear();
    assert_eq!(read(&sandbox, "1"), tickets);
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn errors_name_their_cause() {
    let (mut sandbox, mock) = project([ticket("Blocked by: #50")]);
    sandbox.runner(&["tickets", "77"]).exits(2).says("404: Not Found");
    let forbidden = Fault { on: "issues/50", status: 403, headers: vec![], message: "Resource not accessible" };
    mock.state().faults.push(forbidden);
    sandbox.runner(&["plan", "flock", "-i", "source=1"]).exits(2).says("Resource not accessible");
    mock.state().issues.get_mut(&1).unwrap().labels = vec!["wayfinder:map"];
    sandbox.runner(&["plan", "flock", "-i", "source=1"]).exits(2).says("map of decisions");
    sandbox.env.push(("GH_TOKEN".into(), "expired".into()));
    sandbox.runner(&["tickets", "1"]).exits(2).says("Bad credentials");
    sandbox.env.retain(|(name, _)| !matches!(name.as_str(), "GH_TOKEN" | "GH_HOST"));
    sandbox.runner(&["tickets", "1"]).exits(2).says("not logged in");
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn short_limits_and_server_faults_are_waited_out_and_a_long_limit_is_named() {
    let (sandbox, mock) = project([ticket("")]);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let spent = |reset: u64| vec![("X-RateLimit-Remaining", "0".to_owned()), ("X-RateLimit-Reset", reset.to_string())];
    let fault = |status, headers, message| Fault { on: "sub_issues", status, headers, message };
    mock.state().faults.extend([
        fault(429, spent(now + 1), "API rate limit exceeded"),
        fault(403, vec![("Retry-After", "1".to_owned())], "You have exceeded a secondary rate limit"),
        fault(502, vec![], "Server Error"),
    ]);
    assert_eq!((read(&sandbox, "1").len(), mock.state().faults.len()), (1, 0));

    mock.state().requests.clear();
    mock.state().faults.push(fault(403, spent(now + 3000), "API rate limit exceeded"));
    sandbox.runner(&["tickets", "1"]).exits(2).says("rate limit is used up");
    assert_eq!(mock.state().requests.iter().filter(|request| request.contains("sub_issues")).count(), 1);
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn comments_and_closing_need_their_grants_and_happen_once() {
    let (sandbox, mock) = project([ticket(""), Issue { labels: vec![], ..ticket("") }]);
    mock.state().issues.get_mut(&1).unwrap().comments = vec![("NONE", "Me too".to_owned()); 120];
    sandbox.runner(&["launch", "flock", "--yes", "-i", "source=1"]).exits(0);
    assert_eq!(mock.state().writes(), 0);

    let refusal = Fault {
        on: "PATCH /repos/acme/shop/issues/2",
        status: 403,
        headers: vec![],
        message: "Must have admin rights",
    };
    mock.state().faults.push(refusal);
    sandbox.runner(&["resume", "--allow", "close,comment"]).exits(1).says("Must have admin rights");
    sandbox.runner(&["resume"]).exits(0);
    sandbox.runner(&["resume", "--redo", "tell"]).exits(0);
    let state = mock.state();
    let of = |number| (state.issues[&number].closed, state.issues[&number].comments.len());
    assert_eq!([of(1), of(2), of(3)], [(false, 121), (true, 1), (false, 0)]);
    assert!(state.issues[&1].comments[120].1.contains("Needs a person"));
    assert_eq!(sandbox.calls().len(), 3);
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn a_run_killed_just_after_opening_its_pull_request_resumes_to_exactly_one() {
    let title = "Greet @everyone, fixes #9 $(touch pwned) {{ 7*7 }}";
    let (sandbox, mock) =
        project([Issue { title: title.into(), ..ticket("") }, Issue { blocked_by: vec![2], ..ticket("") }]);
    sandbox.add_origin();
    mock.state().goes_silent = true;
    let mut child =
        sandbox.spawn(&["launch", "flock", "--yes", "-i", "source=1", "-i", "deliver=pr", "--allow", "push,pr"]);
    eventually("the pull request is open", || !mock.state().pulls.is_empty() || child.try_wait().unwrap().is_some());
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);

    let ran = sandbox.runner(&["resume", "--json"]).exits(0).says("acme/shop/pull/900");
    let state = mock.state();
    assert_eq!((state.pulls.len(), state.requests.iter().filter(|it| it.starts_with("POST")).count()), (1, 1));
    let (pull, commit) = (&state.pulls[0], sandbox.git(&["rev-parse", &ran.field("branch")]));
    assert_eq!([&pull["title"], &pull["base"], &pull["head"]], ["The shop", "main", &ran.field("branch")]);
    let body = pull["body"].as_str().unwrap();
    for part in ["### #3: A part", &commit[..10], "- [x] It works", "`@everyone,` fixes `#9`", "{{ 7"] {
        assert!(body.contains(part), "{part} in {body}");
    }
    assert!(sandbox.git(&["ls-remote", "origin", &ran.field("branch")]).starts_with(&commit));
    assert_eq!(sandbox.calls().len(), 6);
}

#[test]
#[ignore = "needs gh; run .ci/github"]
fn a_pull_request_is_a_draft_until_its_work_is_signed_off() {
    let (sandbox, mock) = project([]);
    sandbox.add_origin();
    sandbox.write(".runner/fix.yaml", "version: 1\nextends: fix\nvars: {check: sh test.sh}\n").commit("Add fix");
    sandbox
        .agent(r#"[ "$RUNNER_ACCESS" = read ] || echo 'echo untested' > shop.sh; answer ok Done '{"concerns": []}'"#);
    let launch =
        ["launch", "fix", "--yes", "--json", "-i", "task=Open the shop", "-i", "deliver=pr", "--allow", "push,pr"];
    let ran = sandbox.runner(&launch).exits(0);
    assert_eq!(mock.state().pulls[0]["draft"], true);
    sandbox.runner(&["approve", &ran.field("run"), ran.json()["gates"][0]["path"].as_str().unwrap()]).exits(0);
    sandbox.runner(&["resume"]).exits(0);
    assert_eq!(mock.state().pulls.iter().map(|pull| &pull["draft"]).collect::<Vec<_>>(), [false]);
}
