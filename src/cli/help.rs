//! The examples in `--help`. A test parses each one, so none can go stale.

use clap::Command;

/// By command: a command line, and what it does. The empty name is `runner` itself.
const EXAMPLES: &[(&str, &[[&str; 2]])] = &[
    (
        "",
        &[
            ["runner demo", "Watch it work, with no agent or key"],
            ["runner init", "Set up this project"],
            ["runner plan fix -i task=\"Fix the login\"", "Review a plan; it ends with the launch"],
            ["runner status", "See where the latest run stands"],
        ],
    ),
    (
        "init",
        &[
            ["runner init", "One change at a time, with `fix`"],
            ["runner init flock", "A whole backlog of tickets"],
            ["runner init --check ./test.sh", "Name the test command yourself"],
        ],
    ),
    ("eject", &[["runner eject flock", "Copy flock and its prompts into .runner/, with your settings"]]),
    ("list", &[["runner list", "This project's pipelines, then the bundled ones"]]),
    ("doctor", &[["runner doctor", "See what is missing; nothing is spent"]]),
    (
        "validate",
        &[
            ["runner validate", "Every pipeline in .runner/"],
            ["runner validate fix ci/nightly.yaml", "One by its name, and a file"],
            ["runner validate --strict --format github", "In GitHub Actions"],
        ],
    ),
    (
        "plan",
        &[
            ["runner plan fix -i task=\"Fix the login\"", "Review what a run would do"],
            ["runner plan flock -i source=12 --allow push", "Grant a write to the remote"],
            ["runner plan nightly --format mermaid", "Draw it"],
        ],
    ),
    (
        "launch",
        &[
            ["runner launch --fingerprint 3fa9c1d2e4b5", "Exactly the plan that you reviewed"],
            ["runner launch fix -i task=\"Fix the login\"", "Show the plan, and ask"],
            ["runner launch nightly --yes --detach", "Go on after the terminal is closed"],
        ],
    ),
    (
        "status",
        &[
            ["runner status", "The latest run"],
            ["runner status --watch", "Reattach to it"],
            ["runner status 3fa9c1 --json", "The run whose id ends in 3fa9c1, for a script"],
        ],
    ),
    ("runs", &[["runner runs", "Find a run's id"], ["runner runs --all", "What every project did last night"]]),
    (
        "ui",
        &[
            ["runner ui", "Print an address to open in a browser"],
            ["runner ui latest --port 8080", "The latest run, on a port to forward"],
        ],
    ),
    (
        "logs",
        &[
            ["runner logs --follow", "All output of the latest run, as it comes"],
            ["runner logs test", "Each step of it with the id `test`"],
            ["runner logs 3fa9c1 'build[03]'", "One item of an earlier run"],
            ["runner logs review --prompts", "What the reviewer was asked"],
        ],
    ),
    (
        "report",
        &[
            ["runner report", "As Markdown"],
            ["runner report --html -o night.html", "As one page, with prompts and diffs"],
        ],
    ),
    (
        "approve",
        &[
            ["runner approve latest ship --resume", "Approve, and go on at once"],
            ["runner approve 3fa9c1 scope --choose all", "Pick one of the gate's options"],
        ],
    ),
    ("reject", &[["runner reject latest ship --note \"Too large\"", "In a loop, the note is feedback"]]),
    (
        "resume",
        &[
            ["runner resume", "Go on with the latest run"],
            ["runner resume --redo 'build[03]'", "Repeat a step that has its result"],
            ["runner resume --allow push", "Grant what was withheld"],
            ["runner resume --budget usd=40", "Raise a cap that has run out"],
            ["runner resume --replan", "Adopt changed pipelines and data"],
        ],
    ),
    (
        "revise",
        &[
            ["runner revise latest 03 --note \"Call it total\"", "Good, but rename it"],
            ["runner revise latest --note \"Also handle tabs\"", "In a run with one change"],
        ],
    ),
    ("accept", &[["runner accept latest 03 --note \"Mended by hand\"", "After your own commits on its branch"]]),
    (
        "rebase",
        &[
            ["runner rebase", "Onto the new head of the branch that it started from"],
            ["runner rebase 3fa9c1 --onto origin/main", "Onto another commit"],
        ],
    ),
    ("skip", &[["runner skip latest 07", "Stop ticket 07; the others go on"]]),
    ("tell", &[["runner tell latest 03 \"Use the old parser\"", "The worker keeps its edits"]]),
    ("cancel", &[["runner cancel", "Stop the latest run; its work is kept"]]),
    (
        "clean",
        &[["runner clean --dry-run", "See what would be removed"], ["runner clean", "Remove it; no work is lost"]],
    ),
    ("host", &[["runner host --jobs 4", "Serve the repositories that config.yaml lists"]]),
    (
        "tickets",
        &[
            ["runner tickets .scratch/search/issues", "A folder of Markdown tickets"],
            ["runner tickets 12 --json", "The sub-issues of issue 12"],
        ],
    ),
    ("schema", &[["runner schema", "The schema of pipelines"], ["runner schema --list", "The names of all"]]),
    ("test", &[["runner test", "Every scenario under .runner/"], ["runner test --keep", "Keep the scratch folders"]]),
    ("demo", &[["runner demo", "One bug, mended in two rounds"], ["runner demo flock", "A backlog of tickets"]]),
    (
        "completions",
        &[
            ["source <(runner completions bash)", "In ~/.bashrc"],
            ["runner completions zsh > ~/.zfunc/_runner", "With ~/.zfunc in fpath"],
            ["runner completions fish | source", "In config.fish"],
        ],
    ),
];

const EXIT_CODES: &str = "Exit codes:
  0 succeeded   2 invalid input          4 the plan changed   130 interrupted
  1 failed      3 waiting for a person   5 partly succeeded";

/// What follows the help of `runner` itself.
pub fn overview() -> String {
    format!("{}\n{EXIT_CODES}", examples("").unwrap_or_default())
}

pub fn with_examples(command: Command) -> Command {
    match examples(command.get_name()) {
        Some(text) => command.after_help(text),
        None => command,
    }
}

fn examples(name: &str) -> Option<String> {
    let (_, examples) = EXAMPLES.iter().find(|(command, _)| *command == name)?;
    let lines: String = examples.iter().map(|[line, what]| format!("  # {what}\n  {line}\n")).collect();
    Some(format!("Examples:\n{lines}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory as _;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_has_examples_and_each_is_a_real_command() {
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(command.get_after_help().is_some(), "`{}` has no example", command.get_name());
        }
        for [line, _] in EXAMPLES.iter().flat_map(|(_, examples)| *examples) {
            let words = shlex::split(line.split(['(', ')', '>', '|']).find(|part| part.starts_with("runner")).unwrap());
            Cli::command().try_get_matches_from(words.unwrap()).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }

    #[test]
    fn the_manual_names_every_command_and_flag() {
        let manual = include_str!("../../docs/cli.md");
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let flags = command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(|flag| flag.get_long());
            for word in flags.map(|flag| format!("`--{flag}")).chain([format!("`{}", command.get_name())]) {
                assert!(manual.contains(&word), "docs/cli.md lacks {word}` of `{}`", command.get_name());
            }
        }
    }
}
