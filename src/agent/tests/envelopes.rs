use proptest::prelude::*;
use serde_json::json;

use super::{OK, call, trials};
use crate::agent::envelope::{find, prompt, schema, strict_schema};
use crate::job::Claim;
use crate::shape::Fields;

const FAILED: &str = r#"{"status":"failed","summary":"a ``` and a } in a string"}"#;

fn status(text: &str) -> Option<Claim> {
    find(text, &Fields::new(), "").ok().map(|envelope| envelope.status)
}

#[test]
fn the_envelope_that_ends_the_answer_counts() {
    for text in [
        FAILED.to_owned(),
        format!("```json\r\n{FAILED}\r\n```\r\n"),
        format!("I tried {{this}} and {{\"that\" too.\n{FAILED}"),
        format!("The form is {OK}, so: {FAILED}"),
        format!("```\n{FAILED}\n```\nSorry."),
        format!("\u{feff}{:#}", FAILED.parse::<serde_json::Value>().unwrap()),
    ] {
        assert_eq!(status(&text), Some(Claim::Failed), "{text}");
    }
}

#[test]
fn what_is_in_doubt_is_no_answer() {
    for text in [
        String::new(),
        "ok".to_owned(),
        format!("I would say {OK} if it worked, but it does not."),
        format!("{OK}\n{{\"status\":\"failed\",\"summ"),
        format!("{OK}\n{{"),
        format!("{{\"status\":\"failed\",\"outputs\":{OK}"),
        format!("{{\"result\":{OK}}}"),
        format!("[{OK}]"),
        format!("```\n{FAILED}\n```\n```\n{OK}\n```\nOne of these."),
        r#"{"status":"failed","status":"ok","summary":""}"#.to_owned(),
        r#"{"status":true,"summary":""}"#.to_owned(),
        r#"{"status":"done","summary":""}"#.to_owned(),
        r#"{"summary":"done"}"#.to_owned(),
        prompt(&call("any"), &[], ""),
    ] {
        assert_eq!(status(&text), None, "{text}");
    }
    let task = format!("Answer like this:\n```\n{OK}\n```\nThanks.");
    assert!(find(&task, &Fields::new(), &task).is_err());
}

#[test]
fn declared_outputs_must_be_there_unless_the_work_was_not_done() {
    let outputs: Fields = serde_json::from_value(json!({"size": "small|large"})).unwrap();
    assert_eq!(find(OK, &outputs, "").unwrap_err(), "`outputs.size` is missing");
    assert!(find(FAILED, &outputs, "").unwrap().outputs.is_empty());
    let answer = json!({"status": "ok", "summary": "", "risks": null, "outputs": {"size": "small", "more": 1}});
    assert_eq!(json!(find(&answer.to_string(), &outputs, "").unwrap().outputs), json!({"size": "small"}));
    assert_eq!(schema(&outputs)["required"], json!(["status", "summary", "outputs"]));
    assert_eq!(strict_schema(&outputs)["required"].as_array().unwrap().len(), 5);
}

#[test]
fn a_megabyte_of_braces_is_read_in_one_pass() {
    for noise in ["{", "{\"", "{\"a\":", "{\"a\":1,}\n"] {
        assert_eq!(status(&noise.repeat(1_000_000 / noise.len())), None);
    }
}

proptest! {
    #![proptest_config(trials())]

    #[test]
    fn any_summary_survives_any_prose_before_it(prose in "[^{]*", summary in ".*", fence in "(```)?") {
        let text = format!("{prose}\n{fence}\n{}\n{fence}", json!({"status": "warning", "summary": summary}));
        prop_assert_eq!(find(&text, &Fields::new(), "").unwrap().summary, summary);
    }

    #[test]
    fn a_failure_that_is_cut_short_never_lets_an_example_pass(cut in 1..=FAILED.len(), noise in "[{}\"\\\\:,a中\n ]{0,12}") {
        let text = format!("{noise}\n{OK}\n{}", &FAILED[..cut]);
        prop_assert_ne!(status(&text), Some(Claim::Ok));
    }
}
