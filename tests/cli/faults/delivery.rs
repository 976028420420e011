//! Ways in which finished work goes wrong on its way out.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::Sandbox;

/// A `gh` that keeps the pull request it is asked to open, or answers with `$OUT/answer` where that exists.
const GH: &str = r#"#!/bin/sh
case "$*" in *POST*) [ ! -f "$OUT/answer" ] || exec sh "$OUT/answer" ;; esac
printf 'HTTP/2.0 200 OK\r\n\r\n'
case "$*" in
  *POST*) cat >> "$OUT/opened"; echo '{"html_url": "https://github.example/acme/shop/pull/1"}' ;;
  *pulls*) echo '[]' ;;
  *) echo '{"html_url": "https://github.example/acme/shop"}' ;;
esac
"#;

#[test]
fn wrong_base() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "01")]);
    sandbox.add_origin();
    sandbox.program("gh", GH);
    sandbox.write("upstream", "").commit("Move the remote on");
    sandbox.git(&["push", "--quiet", "origin", "main"]);
    let upstream = sandbox.git(&["rev-parse", "main"]);
    sandbox.git(&["reset", "--quiet", "--hard", "HEAD~"]);
    sandbox.git(&["switch", "--quiet", "--create", "feature"]);
    sandbox.write("unrelated", "").commit("Work on something else");
    sandbox.git(&["branch", "runner/flock"]);
    let before = sandbox.git(&["rev-parse", "main", "feature", "runner/flock", "HEAD"]);

    let ran = sandbox.builder(r#"[ "$key" != 02 ] || [ "$step" = size ] || test -f work/01 || exit 1"#);
    let ran = ran.flock("--base origin/main -i deliver=pr --allow push,pr").exits(0);
    assert_eq!(sandbox.git(&["rev-parse", &format!("{}~2", ran.field("branch"))]), upstream);
    let opened: serde_json::Value = serde_json::from_str(&sandbox.output("opened")).unwrap();
    assert_eq!([&opened["base"], &opened["head"]], ["main", &ran.field("branch")]);
    assert_eq!(sandbox.git(&["rev-parse", "main", "feature", "runner/flock", "HEAD"]), before);
}

#[test]
fn integration_failure() {
    let sandbox = Sandbox::with_backlog(&[("01", ""), ("02", ""), ("03", "02"), ("04", ""), ("05", ""), ("06", "")]);
    let base = sandbox.git(&["rev-parse", "main"]);
    // 01 and 02 edit one line, and 04 and 05 fail together. 06 waits until the base has moved.
    sandbox.builder(
        r#"case "$step $key" in
          "implement 01" | "implement 02") echo "$key" > README.md ;;
          "implement 05") echo "test -f work/05 && test ! -f work/04" > tests/05.sh ;;
          "implement 06") until [ -f "$OUT/moved" ]; do sleep 0.05; done ;;
        esac"#,
    );
    let ran = std::thread::scope(|threads| {
        let running = threads.spawn(|| sandbox.flock("-i deliver=integration"));
        crate::support::eventually("06 has started", || sandbox.output("calls").contains("implement 06"));
        sandbox.write("tests/base.sh", "false\n").commit("Break the base");
        fs::write(sandbox.out.join("moved"), "").unwrap();
        running.join().unwrap().exits(5)
    });
    let branch = ran.field("branch");
    assert_eq!(sandbox.subjects(&branch), ["Build 01", "Build 04", "Build 06"]);
    assert_eq!(
        (sandbox.git(&["rev-parse", &format!("{branch}~3")]), sandbox.delivered(&ran, "README.md")),
        (base, "01".into())
    );
    let statuses = ["02", "03", "05"].map(|key| ran.step(&format!("land[{key}]"))["status"].clone());
    assert_eq!(statuses, ["failed", "skipped", "failed"]);
    assert!(ran.step("land[02]")["summary"].as_str().unwrap().contains("README.md"), "{}", ran.step("land[02]"));
    assert_eq!(sandbox.git(&["show", &format!("{}:README.md", ran.ticket_branch("02"))]), "02");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn publish_failure() {
    let sandbox = Sandbox::with_backlog(&[("01", "")]);
    let hook = sandbox.add_origin().join("hooks/pre-receive");
    sandbox.program("gh", GH);
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    symlink(sandbox.program("refuse", "#!/bin/sh\necho closed for the night; exit 1\n"), &hook).unwrap();
    let ran = sandbox.flock("-i deliver=pr --allow push,pr").exits(1).says("closed for the night");
    let (branch, paid) = (ran.field("branch"), sandbox.calls());
    let commit = sandbox.git(&["rev-parse", &branch]);
    assert_eq!(sandbox.subjects(&branch), ["Build 01"]);
    fs::remove_file(hook).unwrap();

    for (answer, cause) in
        [("echo no route >&2; exit 1", "no route"), ("printf 'HTTP/2.0 201 Created\\r\\n\\r\\n{}'", "html_url")]
    {
        fs::write(sandbox.out.join("answer"), answer).unwrap();
        sandbox.runner(&["resume", "--json"]).exits(1).says(cause);
    }
    fs::remove_file(sandbox.out.join("answer")).unwrap();
    sandbox.runner(&["resume", "--json"]).exits(0).says("acme/shop/pull/1");
    assert_eq!((sandbox.calls(), sandbox.output("opened").matches("\"head\"").count()), (paid, 1));
    assert!(sandbox.git(&["ls-remote", "origin", &branch]).starts_with(&commit));
}

#[test]
fn a_branch_that_someone_else_moved_is_never_forced() {
    let sandbox = Sandbox::with_backlog(&[("01", "")]);
    sandbox.add_origin();
    let ran = sandbox.flock("").exits(0);
    sandbox.write("theirs", "").commit("Someone else's work");
    let theirs = sandbox.git(&["rev-parse", "main"]);
    sandbox.git(&["push", "--quiet", "origin", &format!("main:refs/heads/{}", ran.ticket_branch("01"))]);
    sandbox.runner(&["resume", "--allow", "push"]).exits(1);
    assert!(sandbox.git(&["ls-remote", "origin", &ran.ticket_branch("01")]).starts_with(&theirs));
}
