//! Words a next action as the command that does it.

use super::text::command;
use crate::ids::RunId;
use crate::journal::NextAction;

/// Shell text that a person can paste.
pub fn command_line(run: &RunId, action: &NextAction) -> String {
    let run = run.as_str();
    match action {
        NextAction::Resume => command(&["resume", run]),
        // Grants and caps hold nothing that a shell acts on, and read better without the quotes that `,` and `=` get.
        NextAction::Allow { grants } => format!("runner resume {run} --allow {}", grants.join(",")),
        NextAction::RaiseBudget { cap } => format!("runner resume {run} --budget {cap}"),
        NextAction::Redo { step } => command(&["resume", run, "--redo", step.as_str()]),
        NextAction::Approve { gate, choice, needs_note, resume } => {
            let mut words = vec!["approve", run, gate.as_str()];
            if let Some(choice) = choice {
                words.extend(["--choose", choice]);
            }
            if *needs_note {
                words.extend(["--note", "REASON"]);
            }
            if *resume {
                words.push("--resume");
            }
            command(&words)
        }
        NextAction::ReadReport => command(&["report", run]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::journal::Ask;

    #[test]
    fn every_command_that_the_first_format_stored_is_shown_as_it_was() {
        for stored in [
            "runner resume r",
            "runner resume r --allow push,pr",
            "runner resume r --budget usd=40",
            "runner resume r --budget tokens=2000",
            "runner resume r --budget time=120m",
            "runner resume r --budget agent_calls=2",
            "runner resume r --redo 'each[a b]/deploy'",
            "runner approve r sign",
            "runner approve r 'build[03]/ask' --note REASON --resume",
            "runner approve r pick --choose --note --resume",
            "runner approve r pick --choose \"it's so\" --note REASON",
        ] {
            let ask = json!({
                "kind": "gate", "title": "", "reason": "", "who": "", "options": [], "needs_note": false, "next": stored,
            });
            let ask: Ask = serde_json::from_value(ask).unwrap();
            assert_eq!(command_line(&RunId::new("r"), &ask.next), stored);
            assert_eq!(serde_json::from_value::<Ask>(json!(ask)).unwrap(), ask);
        }
    }
}
