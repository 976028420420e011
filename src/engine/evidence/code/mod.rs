//! Reads and rewrites the text of source files, tests and manifests. None of it is a parser: where a file is not
//! understood, the answer is the one that accuses nobody.

pub mod examples;
pub mod functions;
pub mod manifest;
pub mod rust_tests;
pub mod test_cases;

pub(super) use crate::formats::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Go,
    Java,
    /// TypeScript too.
    JavaScript,
    Python,
    Ruby,
    Rust,
    Shell,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Self::JavaScript,
            "py" => Self::Python,
            "rb" => Self::Ruby,
            "rs" => Self::Rust,
            "sh" | "bash" | "bats" => Self::Shell,
            _ => return None,
        })
    }

    /// Whether a function may return a value of any type.
    pub fn is_dynamic(self) -> bool {
        !matches!(self, Self::Go | Self::Java | Self::Rust)
    }

    /// What makes a test file fail when it is added to its end.
    pub fn failing_statement(self) -> Option<&'static str> {
        match self {
            Self::JavaScript => Some("\n;throw new Error('made to fail');\n"),
            Self::Python => Some("\nraise AssertionError('made to fail')\n"),
            Self::Ruby => Some("\nraise 'made to fail'\n"),
            Self::Rust => Some("\n#[test]\nfn made_to_fail() {\n    panic!();\n}\n"),
            Self::Shell => Some("\nexit 1\n"),
            Self::Go | Self::Java => None,
        }
    }
}

/// A stretch of a file that belongs either to the harness or to the source.
#[derive(Debug)]
pub struct Part<'a> {
    pub text: &'a str,
    /// Set for a part of the harness: what it is known by in every version of the file.
    pub harness_key: Option<String>,
    /// Set for a part that ends a module: what the keys of the parts inside that module start with.
    pub closes: Option<String>,
}

/// The text of `own` with the harness of `other` in place of its own.
pub fn swap_harness(own: &[Part], other: &[Part]) -> String {
    let mut unplaced: Vec<_> = other.iter().filter(|part| part.harness_key.is_some()).collect();
    let mut text = String::new();
    for part in own {
        if let Some(module) = &part.closes {
            let is_inside = |other: &mut &Part| other.harness_key.as_ref().is_some_and(|key| key.starts_with(module));
            text.extend(unplaced.extract_if(.., is_inside).map(|other| other.text));
        }
        if part.harness_key.is_none() {
            text += part.text;
        } else if let Some(place) = unplaced.iter().position(|other| other.harness_key == part.harness_key) {
            text += unplaced.remove(place).text;
        }
    }
    for part in unplaced {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += part.text;
    }
    text
}

/// The parts that belong to the harness, as one text.
pub fn harness_of(parts: &[Part]) -> String {
    parts.iter().filter(|part| part.harness_key.is_some()).map(|part| part.text).collect()
}

/// The lines of `text` that `other` does not have as often, without their indentation.
pub fn lines_only_in<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let mut available = std::collections::HashMap::<&str, usize>::new();
    other.lines().for_each(|line| *available.entry(line.trim()).or_default() += 1);
    let mut is_matched =
        |line: &str| available.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_matched(line)).collect()
}

pub fn is_comment(line: &str) -> bool {
    pattern!(r"^\s*(//|/\*|\* |\*/|\*$|#[^\[]|#$)").is_match(line)
}
