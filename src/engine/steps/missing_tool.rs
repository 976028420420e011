//! Recognises a missing program behind a wrapper. A shell exits with 127 for one, but `make`, `uv run` and others turn
//! that into an exit code of their own, which looks like a failed test.

use std::sync::LazyLock;

use regex::Regex;

/// How many lines at the end of the output may hold the wrapper's last words.
const LAST_LINES: usize = 6;

/// What make, just, task, pnpm and turbo say when their command exited with 127 or could not start.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) ^g?make(?:\[\d+\])?:\ \*\*\*\ .*Error\ 127$ | (?:exit\ (?:code|status)\ |exited\ \()127\b | ELIFECYCLE",
    )
});
/// What shells and make say of the program itself.
static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) sh:\ (?:(?:line\ )?\d+:\ )? \S+:\ (?:(?:command\ )?not\ found | No\ such\ file\ or\ directory)$
               | ^g?make(?:\[\d+\])?:\ \S+:\ (?:No\ such\ file\ or\ directory | Command\ not\ found)$
               | env:\ \S+:\ No\ such\ file\ or\ directory$",
    )
});
/// What Python, uv, Poetry, Cargo, gradlew and mvnw say of a tool that they were asked to run.
static NO_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) ^\S*python[\d.]*:\ No\ module\ named\ (?:pytest|mypy|pyright|isort|ruff|tox|nox|coverage|pip|flake8|black|pylint|nose2)$
               | ^error:\ Failed\ to\ spawn:\ ` | ^Command\ not\ found:\ \S+$ | ^error:\ no\ such\ (?:sub)?command:\ `
               | ^(?i:error):\ JAVA_HOME\ is\ (?:not|set\ to\ an\ invalid) | ^The\ JAVA_HOME\ environment\ variable\ is\ not\ defined",
    )
});

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The line that names the missing program, if that is why a command with this output has failed.
pub fn named_in(output: &str) -> Option<&str> {
    let last = || output.lines().map(str::trim).filter(|line| !line.is_empty()).rev().take(LAST_LINES);
    let behind_wrapper = last().find(|line| NOT_FOUND.is_match(line)).filter(|_| last().any(|it| WRAPPER.is_match(it)));
    behind_wrapper.or_else(|| last().find(|line| NO_TOOL.is_match(line)))
}
