//! Patterns for a profile's `commands` that let an agent run a command, its parts, and those with other arguments.

use indexmap::IndexSet;
use minijinja::{Error, Value};
use serde_json::Value as Json;

use super::convert::{invalid, to_json};

/// The patterns for shell text.
pub fn runnable(text: &str) -> IndexSet<String> {
    let (parts, mut patterns) = (simple_commands(text), IndexSet::new());
    if parts.len() > 1 && !text.trim().contains('\n') {
        patterns.insert(text.trim().to_owned());
    }
    for part in parts.into_iter().map(without_subshell) {
        patterns.insert(part.to_owned());
        patterns.extend(shlex::split(part).and_then(|words| with_other_arguments(&words)));
    }
    patterns
}

/// The filter, which also takes an argv list or a list of commands.
pub fn filter(command: &Value) -> Result<Vec<String>, Error> {
    let mut patterns = IndexSet::new();
    allow(&to_json(command)?, &mut patterns)?;
    Ok(patterns.into_iter().collect())
}

fn allow(command: &Json, patterns: &mut IndexSet<String>) -> Result<(), Error> {
    match command {
        Json::Null => {}
        Json::String(text) => patterns.extend(runnable(text)),
        Json::Array(items) => match argv(items) {
            Some(words) => {
                patterns.insert(words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "));
                patterns.extend(with_other_arguments(&words));
            }
            None => items.iter().try_for_each(|item| allow(item, patterns))?,
        },
        Json::Object(_) => return Err(invalid("`runnable` takes shell text, an argv list or a list of commands")),
        scalar => drop(patterns.insert(scalar.to_string())),
    }
    Ok(())
}

/// The words of a list that is one command. A list of commands holds a list or `none`, or starts with a whole command.
fn argv(items: &[Json]) -> Option<Vec<String>> {
    let word = |item: &Json| match item {
        Json::String(word) => Some(word.clone()),
        Json::Number(_) | Json::Bool(_) => Some(item.to_string()),
        _ => None,
    };
    let words: Vec<_> = items.iter().map(word).collect::<Option<_>>()?;
    let program = words.first()?;
    (!program.is_empty() && !program.contains(char::is_whitespace)).then_some(words)
}

fn quoted(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=+/.,:@%".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Splits shell text at `&&`, `||`, `;`, `|` and line breaks that are not quoted.
fn simple_commands(text: &str) -> Vec<&str> {
    let (mut parts, mut start, mut quote, mut escaped) = (Vec::new(), 0, None, false);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '&') if text[..at].ends_with(['>', '<']) => {}
            (None, '&' | '|' | ';' | '\n') => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts.retain(|part| !part.is_empty() && !part.starts_with('#'));
    parts
}

/// A command that opens or closes a subshell, as in `(cd web && npm test)`, without that bracket.
fn without_subshell(part: &str) -> &str {
    match (part.matches('(').count(), part.matches(')').count()) {
        (opened, closed) if opened > closed => part.trim_start_matches(['(', ' ']),
        (opened, closed) if opened < closed => part.trim_end_matches([')', ' ']),
        _ => part,
    }
}

/// The words that say which program this is, and a `*`: `cargo test *`, `python -m pytest *`, `sh test.sh *`.
fn with_other_arguments(words: &[String]) -> Option<String> {
    /// Programs and subcommands that run whatever they are given. `sh *` would allow everything.
    const LAUNCHERS: &str = "sh bash dash zsh env eval exec xargs sudo time timeout nice python node ruby perl php \
                             deno bun npx bunx uvx cmake run x -B -m";
    /// Words that start a construct of the shell, not a program.
    const KEYWORDS: &str = "if then else elif fi for while until do done case esac ! { }";
    let among = |list: &str, word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        name.is_empty() || list.split_whitespace().any(|known| known == name)
    };
    let program = words.iter().position(|word| !word.contains('='))?;
    let mut end = program + 1;
    let is_subcommand = |word: &String| {
        word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    if !among(LAUNCHERS, &words[program]) && words.get(end).is_some_and(is_subcommand) {
        end += 1;
    }
    while among(LAUNCHERS, &words[end - 1]) {
        words.get(end).filter(|word| !word.starts_with('-') || ["-B", "-m", "--test"].contains(&word.as_str()))?;
        end += 1;
    }
    let stem: Vec<_> = words[..end].iter().map(|word| quoted(word)).collect();
    (!among(KEYWORDS, &words[program])).then(|| format!("{} *", stem.join(" ")))
}
