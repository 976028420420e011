//! Masks the values of secrets, in whole texts and in streams that may split one across writes.
//!
//! A byte is hidden if any spelling of any secret covers it, and each unbroken run of hidden bytes becomes one
//! [`MASK`]. So secrets that overlap hide each other whole, and a stream gives the same text however it is cut.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write as _};
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use serde_json::Value;

/// What stands in a secret's place.
pub const MASK: &str = "***";

/// Shorter lines of a secret that has several, such as the braces of a JSON key file, say nothing on their own.
const SHORTEST_LINE: usize = 6;

/// Knows every spelling of a run's secrets. Clones are cheap.
#[derive(Clone, Default)]
pub struct Redactor(Option<Arc<Spellings>>);

struct Spellings {
    sorted: Vec<String>,
    longest: usize,
    finder: AhoCorasick,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    pub fn new(secrets: &BTreeMap<String, String>) -> Self {
        let parts = secrets.values().flat_map(|value| {
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
            lines.chain([value.trim()]).filter(|part| !part.is_empty())
        });
        let sorted = Vec::from_iter(parts.flat_map(spellings).collect::<BTreeSet<_>>());
        Self(sorted.iter().map(String::len).max().map(|longest| {
            let finder = AhoCorasick::new(&sorted).expect("an environment is far smaller than the automaton's limit");
            Arc::new(Spellings { sorted, longest, finder })
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.0.as_ref().is_some_and(|spellings| spellings.finder.is_match(text)) {
            return Cow::Borrowed(text);
        }
        let mut stream = self.stream();
        stream.held.extend_from_slice(text.as_bytes());
        Cow::Owned(String::from_utf8_lossy(&stream.finish()).into_owned())
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks every text in a value, the keys of its objects included.
    pub fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(fields) if !self.is_empty() => {
                for (mut key, mut field) in std::mem::take(fields) {
                    self.mask_in_place(&mut key);
                    self.mask_value(&mut field);
                    fields.insert(key, field);
                }
            }
            _ => {}
        }
    }

    pub fn stream(&self) -> Stream {
        Stream { redactor: self.clone(), held: Vec::new(), hidden: 0, masking: false }
    }
}

/// `text` as it is, as the common JSON writers escape it, and each of those quoted again in an agent's event.
fn spellings(text: &str) -> Vec<String> {
    let json = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let plain = json(text);
    let ascii = escape(&plain, |c| !c.is_ascii());
    let once = [escape(&plain, |c| matches!(c, '<' | '>' | '&')), ascii.replace('/', "\\/"), ascii, plain];
    once.iter().map(|spelling| json(spelling)).chain(once.clone()).chain([text.to_owned()]).collect()
}

fn escape(text: &str, wanted: fn(char) -> bool) -> String {
    text.chars().fold(String::new(), |mut escaped, c| {
        if wanted(c) {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(escaped, "\\u{unit:04x}"));
        } else {
            escaped.push(c);
        }
        escaped
    })
}

impl Spellings {
    /// Where the longest end of `bytes` starts that more bytes could make into a secret.
    fn undecided(&self, bytes: &[u8]) -> usize {
        let begins_one = |start: &usize| {
            let end = &bytes[*start..];
            let next = self.sorted.partition_point(|spelling| spelling.as_bytes() <= end);
            self.sorted.get(next).is_some_and(|spelling| spelling.as_bytes().starts_with(end))
        };
        (bytes.len().saturating_sub(self.longest)..bytes.len()).find(begins_one).unwrap_or(bytes.len())
    }
}

/// Masks one stream. It holds back only bytes that may be the start of a secret.
pub struct Stream {
    redactor: Redactor,
    held: Vec<u8>,
    /// How many of the held bytes belong to a secret that began before them.
    hidden: usize,
    /// Whether the last thing given out was a mask.
    masking: bool,
}

impl Stream {
    /// Takes the next bytes, and gives those that are now safe to show.
    pub fn push<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(spellings) = &self.redactor.0 else { return Cow::Borrowed(bytes) };
        self.held.extend_from_slice(bytes);
        Cow::Owned(self.release(spellings.undecided(&self.held)))
    }

    /// Gives what was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, cut: usize) -> Vec<u8> {
        let Some(spellings) = &self.redactor.0 else { return Vec::new() };
        let found = spellings.finder.find_overlapping_iter(&self.held).map(|found| found.range());
        let mut secrets: Vec<Range<usize>> = found.chain(std::iter::once(0..self.hidden)).collect();
        secrets.retain(|secret| secret.start < cut && !secret.is_empty());
        secrets.sort_by_key(|secret| secret.start);

        let (mut shown, mut done) = (Vec::with_capacity(cut), 0);
        for secret in secrets {
            if secret.start > done {
                shown.extend_from_slice(&self.held[done..secret.start]);
                self.masking = false;
            }
            if !std::mem::replace(&mut self.masking, true) {
                shown.extend_from_slice(MASK.as_bytes());
            }
            done = done.max(secret.end);
        }
        if done < cut {
            shown.extend_from_slice(&self.held[done..cut]);
            self.masking = false;
        }
        self.hidden = done.max(self.hidden).saturating_sub(cut);
        self.held.drain(..cut);
        shown
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn redactor(values: &[impl ToString]) -> Redactor {
        Redactor::new(&values.iter().enumerate().map(|(n, value)| (n.to_string(), value.to_string())).collect())
    }

    #[test]
    fn escaped_spellings_and_single_lines_are_masked() {
        let redactor = redactor(&["pä\"ss/<1>", "{\n  first-line\n  second-line\n}\n", " "]);
        for spelling in [r#"pä\"ss/<1>"#, r#"p\u00e4\"ss\/<1>"#, r#"pä\"ss/\u003c1\u003e"#, r#"pä\\\"ss/<1>"#] {
            assert_eq!(redactor.mask(&format!("a {spelling} b")), "a *** b");
        }
        assert_eq!(redactor.mask("{ second-line\r\n}"), "{ ***\r\n}");
    }

    #[test]
    fn a_stream_holds_back_only_what_may_begin_a_secret() {
        let mut stream = redactor(&["hunter2"]).stream();
        assert_eq!(*stream.push(b"ready\nhun"), *b"ready\n");
        assert_eq!(*stream.push(b"gry hunt"), *b"hungry ");
        assert_eq!(*stream.push(b"er2"), *b"***");
    }

    /// The rule of the module, written the slow way.
    fn by_definition(secrets: &[String], text: &str) -> String {
        let all: Vec<_> = secrets.iter().flat_map(|secret| spellings(secret)).collect();
        let covered = |at: usize| {
            let covers = |s: &String, start| text.as_bytes()[start..].starts_with(s.as_bytes()) && start + s.len() > at;
            all.iter().any(|spelling| (0..=at).any(|start| covers(spelling, start)))
        };
        let shown = text.char_indices().map(|(at, c)| match (covered(at), at > 0 && covered(at - 1)) {
            (true, true) => String::new(),
            (true, false) => MASK.to_owned(),
            (false, _) => c.to_string(),
        });
        shown.collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn however_a_stream_is_cut_no_secret_shows_and_nothing_else_is_lost(
            secrets in vec("[ab\"é]{1,4}", 1..4),
            text in "[ab\"é\\\\ ]{0,40}",
            size in 1..9usize,
        ) {
            let redactor = redactor(&secrets);
            let mut stream = redactor.stream();
            let mut shown: Vec<u8> = text.as_bytes().chunks(size).flat_map(|c| stream.push(c).into_owned()).collect();
            shown.extend(stream.finish());
            let shown = String::from_utf8(shown).unwrap();
            prop_assert!(secrets.iter().all(|secret| !shown.contains(secret)));
            prop_assert_eq!(&shown, &by_definition(&secrets, &text));
            prop_assert_eq!(shown, redactor.mask(&text));
        }
    }
}
