//! Questions at a terminal. The end of input, like an empty answer, never agrees to anything.

use std::io::{self, IsTerminal as _, Write as _};

use super::exit::Exit;
use super::signals;
use crate::app::{self, GateAnswer, Project, StoredRun};
use crate::journal::{Ask, AskKind};
use crate::report::{diagnostics, printable};

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// A line that is not blank.
fn ask(question: &str) -> Option<String> {
    write!(io::stderr(), "{question} ").ok()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let line = runtime.block_on(async {
        // A run that came before has taken the signals over for good, so they have to be heeded here too.
        let signalled = signals::listen().ok()?.graceful;
        let line = signalled.run_until_cancelled(tokio::task::spawn_blocking(|| io::stdin().lines().next())).await;
        line.unwrap_or_else(|| std::process::exit(Exit::Interrupted as i32)).ok()??.ok()
    })?;
    Some(line.trim().to_owned()).filter(|line| !line.is_empty())
}

pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]")).is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

/// Offers each gate that a parked run waits at, and says whether any was decided.
pub fn answer_gates(project: &Project, run: &StoredRun) -> bool {
    if !is_possible() || app::require_person(&run.folder).is_err() {
        return false;
    }
    let mut any_decided = false;
    for (path, question) in app::open_gates(&run.state) {
        if question.kind == AskKind::SignOff {
            continue;
        }
        while let Some(answer) = ask_for_answer(path.as_str(), question) {
            match project.decide(&run.folder, path.as_str(), answer) {
                Ok(_) => {
                    any_decided = true;
                    break;
                }
                Err(error) => diagnostics::show(&error.problems),
            }
        }
    }
    any_decided
}

fn ask_for_answer(path: &str, question: &Ask) -> Option<GateAnswer> {
    let approved = loop {
        let answer = ask(&format!("\n{}: [a]pprove, [r]eject, or Enter to decide later?", printable(path)))?;
        match answer.to_lowercase().as_str() {
            "a" | "approve" => break true,
            "r" | "reject" => break false,
            _ => {}
        }
    };
    let options =
        question.options.iter().zip(1..).map(|(option, number)| format!("  {number}. {}\n", printable(option)));
    let options: String = options.collect();
    let choice = (approved && !options.is_empty()).then(|| ask(&format!("{options}Which?"))).flatten();
    Some(GateAnswer { approved, choice, note: ask("A note, if any:") })
}
