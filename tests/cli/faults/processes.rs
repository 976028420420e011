//! Processes that hang, flood, hide or should live on.

use std::fs;
use std::os::unix::process::CommandExt as _;
use std::process::Stdio;

use super::*;
use crate::support::is_alive;

/// Leaves a daemon in a session of its own that ignores SIGTERM, and then waits.
const STUBBORN: &str = r#"
if [ -e "$OUT/daemon" ]; then
  kill -0 "$(cat "$OUT/daemon")" 2>/dev/null && answer failed 'the daemon lives' || answer ok 'alone'
  exit
fi
echo kept > edit.txt
(setsid sh -c 'trap "" TERM HUP INT; echo $$ > "$OUT/daemon"; while :; do echo >> "$OUT/pulse"; sleep 1; done' &)
sleep 600"#;

fn stubborn(step_keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .agent(STUBBORN)
        .pipeline(&format!("{CODER}phases: [{{id: work, worker: coder, prompt: Go., {step_keys}}}]"));
    sandbox
}

/// Launches with hang-ups heeded, even if the tests themselves run under `nohup`.
fn start_heeding_hangups(sandbox: &Sandbox) -> Child {
    let mut command = sandbox.command(assert_cmd::cargo::cargo_bin!("runner"));
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
    command.args(["launch", "test", "--yes", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn stopped_by(signals: &[Signal]) {
    let sandbox = stubborn("");
    let runner = start_heeding_hangups(&sandbox);
    let daemon = awaited(&sandbox, "daemon");
    signals.iter().for_each(|sent| signal(&runner, *sent));
    finish(runner).exits(130);
    assert!(!is_alive(&daemon));
    assert_eq!(rescued(&sandbox, "edit.txt"), "kept");
}

#[test]
fn orphan_process_after_an_interrupt() {
    stopped_by(&[Signal::INT]);
}

#[test]
fn orphan_process_after_a_second_signal() {
    stopped_by(&[Signal::INT, Signal::TERM]);
}

#[test]
fn orphan_process_after_a_hang_up() {
    stopped_by(&[Signal::HUP]);
}

#[test]
fn orphan_process_of_the_runners_own_git_is_gone_before_resume_pushes_again() {
    let sandbox = Sandbox::new();
    sandbox.add_origin();
    let hook = r#"#!/bin/sh
if [ -e "$OUT/hook" ]; then grep -qs '^State:.[^Z]' "/proc/$(cat "$OUT/hook")/status" && exit 1; exit 0; fi
trap '' TERM; echo $$ > "$OUT/hook"; while :; do sleep 1; done
"#;
    std::os::unix::fs::symlink(sandbox.program("pre-push", hook), sandbox.repo.join(".git/hooks/pre-push")).unwrap();
    sandbox.pipeline("phases: [{id: edit, run: touch new}, {id: share, publish: {push: {}}}]");
    let mut runner = sandbox.spawn(&["launch", "test", "--yes", "--allow", "push"]);
    let hook = awaited(&sandbox, "hook");
    runner.kill().unwrap();
    runner.wait().unwrap();
    sandbox.runner(&["resume"]).exits(0);
    assert!(!is_alive(&hook));
}

#[test]
fn orphan_process_after_a_timeout() {
    let sandbox = stubborn("timeout: 4s");
    let ran = sandbox.launch(&[]).exits(1).says("4s");
    assert!(!is_alive(&awaited(&sandbox, "daemon")));
    assert_eq!(sandbox.delivered(&ran, "edit.txt"), "kept");
}

#[test]
fn orphan_process_after_a_hard_kill_is_gone_before_resume_uses_the_worktree() {
    let sandbox = stubborn("");
    let mut runner = start(&sandbox);
    awaited(&sandbox, "daemon");
    let mut bystander = sandbox.command(sandbox.bin.join("sleep")).arg("600").spawn().unwrap();
    runner.kill().unwrap();
    runner.wait().unwrap();

    let resumed = sandbox.runner(&["resume", "--json"]);
    let untouched = bystander.try_wait().unwrap().is_none();
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert_eq!(sandbox.delivered(&resumed.exits(0), "edit.txt"), "kept");
    assert!(untouched);
}

#[test]
fn orphan_process_of_a_step_that_succeeded_gets_sigterm() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"
workspace: here
phases:
  - id: leave
    run: |
      setsid sh -c 'trap "echo polite > \"$OUT/term\"; exit" TERM; echo $$ > "$OUT/daemon"; sleep 600 & wait' &
      until [ -s "$OUT/daemon" ]; do sleep 0.05; done
  - id: alone
    run: if kill -0 "$(cat "$OUT/daemon")"; then exit 1; fi
  - id: own_group
    run: trap '' TERM; kill 0
"#,
    );
    sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.output("term"), "polite\n");
}

#[test]
fn silent_hang_of_an_agent_ends_at_its_idle_limit() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo kept > edit.txt; echo thinking; sleep 600");
    sandbox.pipeline(
        "workers: {coder: {access: write, idle_timeout: 3s}}\nphases: [{id: work, worker: coder, prompt: Go.}]",
    );
    let ran = sandbox.launch(&[]).exits(1);
    assert!(ran.step("work")["summary"].as_str().unwrap().contains("3s"), "{}", ran.stdout);
    assert_eq!(sandbox.delivered(&ran, "edit.txt"), "kept");
}

#[test]
fn silent_hang_of_setup_names_its_limit_and_commands_get_no_input() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("setup: {run: sleep 600, timeout: 1s}\nphases: [{id: work, run: 'true'}]");
    sandbox.launch(&[]).exits(1).says("`setup` did not finish within 1s");
    sandbox.pipeline("phases: [{id: work, run: cat}]");
    sandbox.launch(&[]).exits(0);
}

#[test]
fn silent_hang_of_a_checkout_filter_ends_with_an_interrupt() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitattributes", "README.md filter=slow\n").commit("Filter");
    sandbox.git(&["config", "filter.slow.smudge", r#"echo $$ > "$OUT/filter"; exec sleep 600"#]);
    let runner = start(sandbox.pipeline("phases: [{id: work, run: grep -q project README.md}]"));
    let filter = awaited(&sandbox, "filter");
    signal(&runner, Signal::INT);
    finish(runner).exits(130);
    assert!(!is_alive(&filter));
    sandbox.git(&["config", "--unset", "filter.slow.smudge"]);
    sandbox.runner(&["resume"]).exits(0);
}

#[test]
fn hang_after_result() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        r#"echo "$RUNNER_STEP" >> "$OUT/calls"
        sleep 600 & echo $! > "$OUT/$RUNNER_STEP"
        answer ok done
        [ "$RUNNER_STEP" = exits ] || wait"#,
    );
    sandbox.pipeline(&format!(
        "{CODER}phases:
  - {{id: exits, worker: coder, prompt: Go.}}
  - {{id: stays, worker: coder, prompt: Go.}}
  - {{id: gate, check: 'true'}}"
    ));
    assert_eq!(sandbox.launch(&[]).exits(0).step("gate")["status"], "ok");
    assert_eq!(sandbox.output("calls"), "exits\nstays\n");
    assert!(!is_alive(&sandbox.output("exits")) && !is_alive(&sandbox.output("stays")));
}

#[test]
fn output_flood_before_the_prompt_is_read() {
    let sandbox = Sandbox::new();
    sandbox.agent("").pipeline(&format!("{CODER}phases: [{{id: work, worker: coder, prompt_file: long.md}}]"));
    sandbox.write(".runner/long.md", "Go on. ".repeat(30_000));
    let flood = r#"#!/bin/sh
        peak() { sed -n 's/^VmHWM:[^0-9]*\([0-9]*\).*/\1/p' /proc/$PPID/status; }
        before=$(peak)
        head -c 20000000 /dev/zero | tr '\0' x; echo
        printf '\377\376 not UTF-8\n{"type":"unknown"}\n'
        head -c 20000000 /dev/zero | tr '\0' y >&2
        cat > /dev/null
        echo $(($(peak) - before)) > "$OUT/peak"
        echo '{"status":"ok","summary":"heard"}'"#;
    sandbox.program("fake-agent", flood);
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(ran.step("work")["summary"], "heard");
    assert!(
        sandbox.output("peak").trim().parse::<u32>().unwrap() < 36 << 10,
        "it grew by {} KiB",
        sandbox.output("peak")
    );

    let log = files_in(&run_folder(&ran)).into_iter().find(|file| file.ends_with("output.log")).unwrap();
    let log = fs::read(log).unwrap();
    assert!(log.len() < 34 << 20);
    let end = String::from_utf8_lossy(&log[32 << 20..]);
    assert!(end.starts_with("\n[truncated: ") && end.contains("heard"));
}

#[test]
fn output_flood_past_the_capture_limit_is_recorded_as_its_start_and_a_marker() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"workspace: here
phases:
  - {id: whole, run: 'yes | head -c 1000000'}
  - {id: flood, run: 'yes | head -c 5000000'}
  - {id: keep, run: 'cat > "$OUT/seen"', stdin: "{{ steps.whole.stdout | length > 999000 }} {{ steps.flood.stdout }}"}"#,
    );
    sandbox.launch(&[]).exits(0);
    let seen = sandbox.output("seen").to_lowercase();
    assert!(seen.starts_with("true y\ny\n") && seen.trim_end().ends_with("[truncated: see the step's log]"));
    assert!(seen.len() < 65 << 10);
}

#[test]
fn output_flood_without_end_still_meets_its_deadline() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("workspace: here\nphases: [{id: flood, run: 'yes', timeout: 1s}]");
    assert_eq!(sandbox.launch(&[]).exits(1).step("flood")["status"], "failed");
}

#[test]
fn prompt_too_long_for_arguments_arrives_whole_on_standard_input() {
    let sandbox = Sandbox::new();
    let text = format!("--{}", "é 0123456\n".repeat(200_000));
    fs::write(sandbox.out.join("text"), &text).unwrap();
    sandbox.agent(r#"printf %s "$PROMPT" > "$OUT/prompt"; answer ok read"#).pipeline(&format!(
        r#"{CODER}phases:
  - {{id: print, run: 'cat "$OUT/text"'}}
  - {{id: copy, run: 'tee "$OUT/copy"', stdin: "{{{{ steps.print.stdout }}}}"}}
  - {{id: deaf, run: 'true', stdin: "{{{{ steps.print.stdout }}}}"}}
  - {{id: work, worker: coder, prompt: "{{{{ steps.print.stdout }}}}"}}
  - {{id: misuse, run: 'true', env: {{TEXT: "{{{{ steps.print.stdout }}}}"}}}}"#
    ));
    let ran = sandbox.launch(&[]).exits(1).says("the variable `TEXT`").says("through `stdin`");
    assert_eq!(ran.step("misuse")["status"], "error");
    assert!(sandbox.output("copy").trim_end() == text.trim_end());
    assert!(sandbox.output("prompt").contains(text.trim_end()));
}

#[test]
fn a_program_that_cannot_start_is_an_error_that_names_it() {
    let sandbox = Sandbox::new();
    sandbox.pipeline("phases: [{id: work, run: [no-such-tool, x]}]");
    assert_eq!(sandbox.launch(&[]).exits(1).says("no program `no-such-tool`").step("work")["status"], "error");
}

#[test]
fn a_service_outlives_the_runner_and_keeps_its_log_and_its_worktree() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("TOKEN".into(), "hunter2-hunter2".into()));
    sandbox.pipeline(
        r#"
secrets: [TOKEN]
phases:
  - id: deploy
    service: true
    secrets: [TOKEN]
    run: |
      pwd > "$OUT/place"
      (while [ -d "$OUT" ]; do [ ! -e "$OUT/speak" ] || echo "serving $TOKEN"; sleep 0.1; done) &
      echo $! > "$OUT/service"
  - id: smoke
    check: kill -0 "$(cat "$OUT/service")"
"#,
    );
    let ran = sandbox.launch(&[]).exits(0);
    fs::write(sandbox.out.join("speak"), "").unwrap();
    let logged =
        || files_in(&run_folder(&ran)).iter().any(|log| fs::read_to_string(log).unwrap().contains("serving ***\n"));
    eventually("the service writes to its log", logged);

    sandbox.pipeline(r#"phases: [{id: other, run: '[ "$(pwd)" != "$(cat "$OUT/place")" ]'}]"#).launch(&[]).exits(0);
    let cleaned = sandbox.runner(&["clean"]).exits(0).says("a service runs in it").stdout;
    assert_eq!(worktrees(&sandbox), [Path::new(sandbox.output("place").trim_end())]);

    let keeper = cleaned.split("`kill ").nth(1).unwrap().split('`').next().unwrap();
    kill_process(Pid::from_raw(keeper.parse().unwrap()).unwrap(), Signal::TERM).unwrap();
    eventually("the service has stopped", || !is_alive(keeper));
    assert!(!is_alive(&sandbox.output("service")));
    sandbox.runner(&["clean"]).exits(0);
    assert!(worktrees(&sandbox).is_empty());
}

#[test]
fn a_service_whose_step_fails_is_stopped() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(r#"phases: [{id: deploy, service: true, run: 'sleep 600 & echo $! > "$OUT/service"; exit 1'}]"#);
    sandbox.launch(&[]).exits(1);
    assert!(!is_alive(&sandbox.output("service")));
}

#[test]
fn orphan_process_when_its_supervisor_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        r#"phases:
  - {id: first, run: 'true'}
  - {id: second, run: 'sleep 600 & echo $! > "$OUT/child"; sleep 1; kill -KILL $PPID; wait'}"#,
    );
    sandbox.launch(&[]).exits(1).says("supervised this step was killed");
    crate::support::eventually("the child is gone", || !is_alive(&sandbox.output("child")));
}
