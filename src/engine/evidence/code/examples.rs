//! The examples in documentation that test runners execute: Python's `>>>` and the assertions in Rust's doc comments.

use std::ops::Range;

use super::{Language, pattern};

/// What an example computes, and where the result that it expects is written.
struct Example {
    /// With what its block of documentation did before it.
    input: String,
    result: Range<usize>,
}

/// `own` with the results that `other` expects of the same examples, or `None` if they expect the same.
pub fn with_results_of(language: Option<Language>, own: &str, other: &str) -> Option<String> {
    let find = match language? {
        Language::Python => in_python,
        Language::Rust => in_rust,
        _ => return None,
    };
    let (ours, theirs) = (find(own), find(other));
    let (mut text, mut done) = (String::new(), 0);
    for (place, example) in ours.iter().enumerate() {
        // Several examples may have the same input. They are paired in order, unless some came or went.
        let is_alike = |it: &&Example| it.input == example.input;
        let alike: Vec<_> = theirs.iter().filter(is_alike).collect();
        if alike.len() == ours.iter().filter(is_alike).count() {
            let result = &other[alike[ours[..place].iter().filter(is_alike).count()].result.clone()];
            text.extend([&own[done..example.result.start], result]);
            done = example.result.end;
        }
    }
    text += &own[done..];
    (!text.split_whitespace().eq(own.split_whitespace())).then_some(text)
}

fn in_python(text: &str) -> Vec<Example> {
    let example = pattern!(r"(?m)^[ \t]*(>>> .*\n(?:[ \t]*\.\.\..*\n)*)((?:[ \t]*[^\s>].*\n)*)");
    let quotes = pattern!(r#"[ \t]*("""|''')"#);
    let mut examples = Vec::<Example>::new();
    for found in example.captures_iter(text) {
        let Some((input, result)) = found.get(1).zip(found.get(2)) else { continue };
        let end = quotes.find(result.as_str()).map_or(result.len(), |quotes| quotes.start());
        let earlier = examples.last().filter(|last| !quotes.is_match(&text[last.result.end..input.start()]));
        let input = format!("{}{}", earlier.map_or("", |last| &last.input), input.as_str());
        examples.push(Example { input, result: result.start()..result.start() + end });
    }
    examples
}

fn in_rust(text: &str) -> Vec<Example> {
    let examples = pattern!(r"(?m)^[ \t]*//[/!].*?assert_eq!\((.*)\)").captures_iter(text).filter_map(|found| {
        let (sides, mut depth) = (found.get(1)?, 0);
        let comma = sides.as_str().find(|sign| {
            depth += i32::from(matches!(sign, '(' | '[' | '{')) - i32::from(matches!(sign, ')' | ']' | '}'));
            depth == 0 && sign == ','
        })?;
        let block = text[..found.get_match().start()].lines().rev().take_while(|line| !line.contains("```"));
        let earlier: String = block.filter(|line| !line.contains("assert_eq!")).collect();
        Some(Example { input: earlier + &sides.as_str()[..comma], result: sides.start() + comma..sides.end() })
    });
    examples.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_expected_results_are_taken_over() {
        let python =
            |result, code| format!("def f():\n    \"\"\"\n    >>> f()\n    {result}\n    \"\"\"\n    return {code}\n");
        assert_eq!(with_results_of(Some(Language::Python), &python(4, 4), &python(5, 5)), Some(python(5, 4)));
        assert_eq!(with_results_of(Some(Language::Python), &python(5, 4), &python(5, 5)), None);
        let with_setup = |number| format!(">>> n = f({number})\n>>> n\n{number}\n");
        assert_eq!(with_results_of(Some(Language::Python), &with_setup(4), &with_setup(5)), None);
        let rust = |result, code| format!("/// ```\n/// assert_eq!(f(1, 2), [{result}, 0]);\nfn f() {{ {code} }}\n");
        assert_eq!(with_results_of(Some(Language::Rust), &rust(4, 4), &rust(5, 5)), Some(rust(5, 4)));
    }
}
