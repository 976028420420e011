//! The tests inside a Rust source file: the items under `#[cfg(test)]` or `#[test]`, in the file or in its modules.

use std::collections::HashMap;

use super::{Part, pattern};

/// The file in parts, of which the tests are the harness. A test's part begins with the blank space before it.
pub fn parts(text: &str) -> Vec<Part<'_>> {
    let test_attribute = pattern!(r"^#\[\s*(cfg\(\s*(all\(\s*)?test\b|(\w+::)*(test|rstest|test_case|quickcheck)\b)");
    let (mut parts, mut done) = (Vec::new(), 0);
    // Where the item that is being read starts, whether it is a test, and where its body starts.
    let (mut item, mut is_test, mut body) = (0, false, None);
    // Brackets are counted within an item. A module that is no test holds items of its own.
    let (mut depth, mut modules, mut seen) = (0_usize, Vec::<String>::new(), HashMap::new());
    let source = |text, closes| Part { text, harness_key: None, closes };
    for (at, byte) in code_bytes(text) {
        match byte {
            b'#' if depth == 0 => is_test |= test_attribute.is_match(&text[at..]),
            b'{' if depth == 0
                && !is_test
                && let Some(module) = pattern!(r"\bmod (\w+)\s*$").captures(&text[item..at]) =>
            {
                // Under different `cfg`s, a file may have several modules of one name.
                let namesakes: &mut usize = seen.entry(modules.concat() + &module[1]).or_default();
                *namesakes += 1;
                modules.push(format!("{} {namesakes}/", &module[1]));
                item = after_line_end(text, at + 1);
            }
            b'}' if depth == 0 && !modules.is_empty() => {
                parts.extend([source(&text[done..item], None), source("", Some(modules.concat()))]);
                modules.pop();
                done = item;
            }
            b'{' if depth == 0 => (depth, body) = (1, body.or(Some(at))),
            b'{' | b'(' | b'[' => depth += 1,
            b'}' | b')' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let rest = &text[at + 1..];
        let ends_item = depth == 0 && (byte == b';' || byte == b'}' && !rest.trim_start().starts_with(';'));
        let ends_inner_attribute = depth == 0 && byte == b']' && text[item..at].contains("#![") && !is_test;
        if !ends_item && !ends_inner_attribute {
            continue;
        }
        let end = after_line_end(text, at + 1);
        if is_test {
            let header = &text[item..body.unwrap_or(at)];
            let name: String = header.rsplit(']').next().unwrap_or(header).split_whitespace().collect();
            parts.push(source(&text[done..item], None));
            parts.push(Part { text: &text[item..end], harness_key: Some(modules.concat() + &name), closes: None });
            done = end;
        }
        (item, is_test, body) = (end, false, None);
    }
    parts.push(source(&text[done..], None));
    parts
}

/// Whether `own` has the module that `part` of another version lies in.
pub fn has_place_for(own: &[Part], part: &Part) -> bool {
    let module = part.harness_key.as_deref().and_then(|key| Some(&key[..=key.rfind('/')?]));
    module.is_none_or(|module| own.iter().any(|part| part.closes.as_deref() == Some(module)))
}

/// The offset after the line break at `at`, if there is one.
fn after_line_end(text: &str, at: usize) -> usize {
    at + usize::from(text[at..].starts_with('\n')) + 2 * usize::from(text[at..].starts_with("\r\n"))
}

/// The punctuation of `text` that is neither in a comment nor in a literal, with its offsets.
fn code_bytes(text: &str) -> Vec<(usize, u8)> {
    let token =
        pattern!(r##"(?s)//[^\n]*|/\*.*?\*/|\b[bc]?r(#*)"|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.[^']*)'|[#;{}()\[\]]"##);
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(captures) = token.captures_at(text, at) {
        let whole = captures.get_match();
        at = whole.end();
        if let Some(hashes) = captures.get(1) {
            let closer = format!("\"{}", hashes.as_str());
            at = text[at..].find(&closer).map_or(text.len(), |length| at + length + closer.len());
        } else if let [byte] = whole.as_str().as_bytes() {
            found.push((whole.start(), *byte));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::super::{harness_of, swap_harness};
    use super::*;

    #[test]
    fn tests_are_told_from_source_whatever_literals_and_comments_hold() {
        let source = "fn a<'x>(_: &'x str) -> char { '{' } // #[test] }\nconst B: &str = r#\"}\" #[test]\"#;\n";
        let tests = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { \"}\"; }\n}\n";
        let file = format!("{source}{tests}fn c() {{}}\n");
        assert_eq!(harness_of(&parts(&file)), tests);
        assert_eq!(swap_harness(&parts(&file), &[]), format!("{source}fn c() {{}}\n"));
        assert_eq!(swap_harness(&parts("fn old() {}\n"), &parts(&file)), format!("fn old() {{}}\n{tests}"));
    }

    #[test]
    fn tests_inside_a_module_are_found_and_put_back_there() {
        let file = |tests| format!("pub mod calc {{\n    fn a() {{}}\n{tests}}}\nfn b() {{}}\n");
        let tests = "    #[cfg(test)]\n    mod tests {\n    }\n";
        assert_eq!(harness_of(&parts(&file(tests))), tests);
        assert_eq!(swap_harness(&parts(&file("")), &parts(&file(tests))), file(tests));
        assert!(!parts(&file(tests)).iter().all(|part| has_place_for(&parts("pub mod calc;\n"), part)));
    }
}
