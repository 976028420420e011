use jiff::Timestamp;
use proptest::prelude::*;

use super::*;
use crate::job::{Fault, Usage};

/// Each recording, with the exit code that came with it and what it must be taken for.
const RECORDED: &[(&str, Option<i32>, &str)] = &[
    ("claude/success", Some(0), "Ok"),
    ("claude/auth-failure", Some(1), "Login"),
    ("claude/billing", Some(1), "Login"),
    ("claude/denial", Some(0), "Unfit"),
    ("claude/max-budget", Some(1), "Budget"),
    ("claude/overloaded", Some(1), "Passing"),
    ("claude/rate-limit", Some(1), "Limit"),
    ("claude/rate-limit-recovered", Some(0), "Unfit"),
    ("claude/schema-invalid", Some(1), "Unfit"),
    ("claude/schema-missing", Some(0), "Unfit"),
    ("claude/sigint", Some(0), "Crashed"),
    ("claude/sigterm", None, "None"),
    ("claude/stream-cut", Some(0), "Passing"),
    ("claude/usage-limit", Some(1), "Limit"),
    ("codex/success", Some(0), "Ok"),
    ("codex/auth-failure", Some(1), "Login"),
    ("codex/denial-sandbox", Some(0), "Unfit"),
    ("codex/late-command", Some(0), "Ok"),
    ("codex/rate-limit", Some(1), "Limit"),
    ("codex/rate-limit-recovered", Some(0), "Unfit"),
    ("codex/server-error", Some(1), "Passing"),
    ("codex/sigterm", Some(1), "Crashed"),
    ("codex/stream-cut", Some(1), "Passing"),
    ("codex/usage-limit", Some(1), "Limit"),
    ("gemini/success", Some(0), "Ok"),
    ("gemini/auth-failure", Some(145), "Login"),
    ("gemini/denial", Some(0), "Unfit"),
    ("gemini/max-turns", Some(53), "Crashed"),
    ("gemini/rate-limit", Some(173), "Limit"),
    ("gemini/rate-limit-recovered", Some(0), "Unfit"),
    ("gemini/server-error", Some(244), "Passing"),
    ("gemini/stream-cut", Some(0), "Passing"),
    ("gemini/usage-limit", Some(173), "Limit"),
    ("opencode/success", Some(0), "Ok"),
    ("opencode/auth-failure", Some(1), "Login"),
    ("opencode/denial", Some(0), "Unfit"),
    ("opencode/denial-ask", Some(0), "Crashed"),
    ("opencode/rate-limit", Some(1), "Limit"),
    ("opencode/rate-limit-recovered", Some(0), "Unfit"),
    ("opencode/server-error", Some(1), "Passing"),
];

fn recording(name: &str) -> (Call, String) {
    let path = format!("{}/tests/streams/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    (call(name.split('/').next().unwrap()), std::fs::read_to_string(path).unwrap())
}

fn replay(name: &str, exit: Option<i32>) -> Reply {
    let (call, output) = recording(name);
    hear(&call, &output, exit)
}

fn news(name: &str) -> Vec<crate::agent::reader::News> {
    let (call, output) = recording(name);
    let mut reader = launch(&call).reader;
    output.lines().map(|line| reader.line(line)).collect()
}

#[test]
fn every_recording_is_taken_for_what_it_is() {
    for (name, exit, expected) in RECORDED {
        assert_eq!(kind(&replay(name, *exit).answer), *expected, "{name}");
    }
}

#[test]
fn success_needs_exit_zero_and_its_usage_is_counted() {
    for (agent, usd) in [("claude", Some(12.0)), ("codex", None), ("gemini", None), ("opencode", Some(18.0))] {
        let name = format!("{agent}/success");
        let usage = replay(&name, Some(0)).usage;
        assert_eq!((usage.tokens(), usage.usd.map(|usd| (usd * 1e4).round())), (Some(360), usd), "{agent}");
        assert_eq!(kind(&replay(&name, Some(1)).answer), "Crashed", "{agent}");
        assert_eq!(news(&name).iter().position(|news| news.over), Some(news(&name).len() - 1), "{agent}");
    }
}

#[test]
fn usage_is_told_while_the_call_runs() {
    for name in ["claude/success", "opencode/success"] {
        assert!(news(name).iter().filter(|news| news.usage.is_some() && !news.over).count() >= 2, "{name}");
    }
}

#[test]
fn a_continued_conversation_counts_only_what_it_adds() {
    let (call, output) = recording("codex/success");
    let call = Call { conversation: hear(&call, &output, Some(0)).conversation, ..call };
    assert!(launch(&call).argv.iter().any(|word| word == "resume"));
    assert_eq!(hear(&call, &output.replace(":300", ":450"), Some(0)).usage.input_tokens, Some(150));
}

#[test]
fn a_message_before_more_work_is_not_codexs_answer() {
    let (call, output) = recording("codex/late-command");
    let mut lines: Vec<_> = output.lines().collect();
    let message = lines.iter().position(|line| line.contains("agent_message")).unwrap();
    lines.swap(message - 1, message);
    assert_eq!(kind(&hear(&call, &lines.join("\n"), Some(0)).answer), "Unfit");
}

#[test]
fn denials_name_the_command() {
    for name in ["claude/denial", "gemini/denial", "opencode/denial", "codex/denial-sandbox"] {
        let denials = replay(name, Some(0)).denials;
        assert!(matches!(&denials[..], [it] if it.contains("python3") || it.contains("touch")), "{name}: {denials:?}");
    }
}

#[test]
fn retries_are_no_progress_and_a_refused_login_is_not_waited_out() {
    for name in ["claude/overloaded", "claude/rate-limit", "codex/server-error", "codex/rate-limit"] {
        assert!(!news(name).iter().any(|news| news.alive), "{name}");
        let (call, output) = recording(name);
        let stopped = hear(&call, &output.lines().take(4).collect::<Vec<_>>().join("\n"), None);
        assert!(matches!(stopped.answer, Answer::Fault { .. }), "{name}");
    }
    assert!(news("claude/auth-failure")[..5].iter().any(|news| news.over));
}

#[test]
fn opencode_is_stopped_when_it_loops_on_broken_replies() {
    let round = "{\"type\":\"step_start\"}\n{\"type\":\"step_finish\",\"part\":{\"reason\":\"unknown\"}}\n";
    let mut reader = launch(&call("opencode")).reader;
    let news: Vec<_> = round.repeat(8).lines().map(|line| reader.line(line)).collect();
    assert!(news[10..].iter().all(|news| news.over) && !news.iter().any(|news| news.alive));
    assert_eq!(kind(&reader.finish(Some(0), "").answer), "Passing");
}

#[test]
fn opencode_is_tried_again_when_another_of_its_processes_has_the_database() {
    let ending = |stderr| kind(&launch(&call("opencode")).reader.finish(Some(1), stderr).answer);
    assert_eq!(ending("Error: Unexpected error\n\nFailed query: \n CREATE TABLE `workspace` ("), "Passing");
    assert_eq!(ending("Error: Unknown argument: pure"), "Launch");
}

#[test]
fn reset_times_are_read() {
    let reset = |reply: Reply| match reply.answer {
        Answer::Fault { fault: Fault::Limit { resets_at }, .. } => resets_at,
        other => panic!("{other:?}"),
    };
    assert_eq!(reset(replay("claude/usage-limit", Some(1))), Timestamp::from_second(1_798_226_193).ok());
    assert!(reset(replay("opencode/rate-limit", Some(1))).is_some());
    let (gemini, output) = recording("gemini/usage-limit");
    let output = output.replace("this model.", "this model. Your quota will reset after 2h3m10s.");
    assert!(reset(hear(&gemini, &output, Some(173))).unwrap().as_second() > Timestamp::now().as_second() + 7000);

    let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(2));
    let now = "2026-12-25T10:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
    let codex = |message| codex::reset_time(message, &now).map(|at| at.to_string());
    assert_eq!(codex("or try again at 7:16 PM.").unwrap(), "2026-12-25T17:17:00Z");
    assert_eq!(codex("Try again at Jan 2nd, 2027 12:05 AM.").unwrap(), "2027-01-01T22:06:00Z");
    assert_eq!(codex("or try again later."), None);
}

#[test]
fn a_custom_agent_reports_usage_and_faults_on_lines_of_their_own() {
    let custom = |output: &str, exit| hear(&call("mine"), output, Some(exit));
    let limit = r#"{"fault":"limit","resets_at":"2030-01-01T00:00:00Z"}"#;
    assert_eq!(kind(&custom(limit, 0).answer), "Limit");
    assert_eq!(kind(&custom(&format!("{limit}\n{OK}"), 0).answer), "Ok");
    assert_eq!(kind(&custom(&format!("{OK}\nbut no"), 0).answer), "Unfit");
    assert_eq!(kind(&custom(OK, 3).answer), "Crashed");
    let reply = custom(&format!("{OK}\n{}", r#"{"usage":{"usd":0.5}}"#), 0);
    assert_eq!((&*kind(&reply.answer), reply.usage), ("Ok", Usage { usd: Some(0.5), ..Usage::default() }));
    let pretty = "{\n  \"status\": \"ok\", \"summary\": \"\",\n  \"usage\": {\"output_tokens\": 7}\n}";
    assert_eq!(custom(pretty, 0).usage.tokens(), Some(7));
}

proptest! {
    #![proptest_config(trials())]

    #[test]
    fn noise_between_events_changes_nothing(
        (name, exit, expected) in proptest::sample::select(RECORDED),
        noise in r#"\PC{0,20}|\{"type":"[x-z]+","error":"usage limit"\}|\[1\]|null"#,
    ) {
        let (call, output) = recording(name);
        prop_assert_eq!(kind(&hear(&call, &output.replace('\n', &format!("\n{noise}\n")), exit).answer), expected);
    }

    #[test]
    fn a_stream_that_is_cut_short_is_never_a_success(agent in proptest::sample::select(&BUILT_IN[..]), share in 0.0..1.0) {
        let (call, output) = recording(&format!("{agent}/success"));
        let cut = output.floor_char_boundary((share * (output.trim_end().len() - 1) as f64) as usize);
        prop_assert_ne!(kind(&hear(&call, &output[..cut], Some(0)).answer), "Ok");
    }

    #[test]
    fn what_a_tool_printed_is_neither_fault_nor_answer((name, ..) in proptest::sample::select(RECORDED)) {
        let quoted = serde_json::to_string(&recording(name).1).unwrap();
        let (call, output) = recording(&format!("{}/success", name.split('/').next().unwrap()));
        let read = output.replace("1 file changed", &quoted[1..quoted.len() - 1]);
        prop_assert_ne!(&read, &output);
        prop_assert_eq!(hear(&call, &read, Some(0)).answer, hear(&call, &output, Some(0)).answer);
    }

    #[test]
    fn no_value_in_an_event_causes_a_panic(
        (name, exit, _) in proptest::sample::select(RECORDED),
        value in r#"null|-1|1e308|18446744073709551615|""|"中"|\[\]|\{\}"#,
        every in 1..9_usize,
    ) {
        let (call, output) = recording(name);
        let mut seen = 0;
        let scalar = regex::bytes::Regex::new(r#"(?-u):([0-9.]+|"[a-z_]*")"#).unwrap();
        let mangled = scalar.replace_all(output.as_bytes(), |found: &regex::bytes::Captures| {
            seen += 1;
            if seen % every == 0 { format!(":{value}").into_bytes() } else { found[0].to_vec() }
        });
        let usage = hear(&call, &String::from_utf8_lossy(&mangled), exit).usage;
        prop_assert!(usage.usd.is_none_or(|usd| usd >= 0.0) && usage.tokens().is_none_or(|tokens| tokens < 1 << 50));
    }
}
