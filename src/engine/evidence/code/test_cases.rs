//! The test cases that a file of tests declares, and their assertions.

use std::collections::BTreeSet;

use super::{Language, is_comment, pattern};

/// One test, with its decorators or attributes.
#[derive(Debug)]
pub struct TestCase<'a> {
    /// Empty where the whole file is one test, as a shell script is.
    pub name: &'a str,
    /// Without indentation, blank lines and comments.
    pub lines: Vec<&'a str>,
}

#[derive(Debug, Default)]
pub struct TestFile<'a> {
    pub cases: Vec<TestCase<'a>>,
    /// The lines outside any case: imports, helpers and groups.
    pub rest: Vec<&'a str>,
}

impl<'a> TestFile<'a> {
    pub fn parse(language: Option<Language>, text: &'a str) -> Self {
        let lines = code_lines(language, text);
        let trimmed = |lines: &[&'a str]| lines.iter().map(|line| line.trim()).collect::<Vec<_>>();
        let (mut file, mut done, mut at) = (Self::default(), 0, 0);
        while at < lines.len() {
            let start = start_of_decorators(&lines, done, at);
            let Some(name) = declared_name(language, &lines[start..=at]) else {
                at += 1;
                continue;
            };
            let is_inside = |line: &&&str| {
                let closes = line.trim_start().starts_with(['}', ')', ']']) || line.trim() == "end";
                indent(line) > indent(lines[at]) || closes && indent(line) == indent(lines[at])
            };
            let end = at + 1 + lines[at + 1..].iter().take_while(is_inside).count();
            file.rest.extend(trimmed(&lines[done..start]));
            file.cases.push(TestCase { name, lines: trimmed(&lines[start..end]) });
            (done, at) = (end, end);
        }
        file.rest.extend(trimmed(&lines[done..]));
        let is_script = language == Some(Language::Shell) || language.is_some() && count_assertions(&file.rest) > 0;
        if file.cases.is_empty() && is_script && !file.rest.is_empty() {
            file.cases.push(TestCase { name: "", lines: std::mem::take(&mut file.rest) });
        }
        file
    }
}

/// The lines that are neither blank nor in a comment.
fn code_lines(language: Option<Language>, text: &str) -> Vec<&str> {
    let has_blocks = matches!(language, Some(Language::Go | Language::Java | Language::JavaScript | Language::Rust));
    let mut is_in_block = false;
    let is_code = |line: &&str| {
        let is_inside = is_in_block || has_blocks && line.trim_start().starts_with("/*");
        is_in_block = is_inside && !line.contains("*/");
        !is_inside && !line.trim().is_empty() && !is_comment(line)
    };
    text.lines().filter(is_code).collect()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The first of the decorators or attributes above the line `at`, which is no earlier than `limit`.
fn start_of_decorators(lines: &[&str], limit: usize, at: usize) -> usize {
    let mut start = at;
    for above in (limit..at).rev() {
        let line = lines[above].trim_start();
        if indent(lines[above]) == indent(lines[at]) && (line.starts_with('@') || line.starts_with("#[")) {
            start = above;
        } else if indent(lines[above]) <= indent(lines[at]) && !line.starts_with([')', ']']) || at - above > 200 {
            break;
        }
    }
    start
}

/// The name of the test that the last of `lines` declares. Those before it are its decorators.
fn declared_name<'a>(language: Option<Language>, lines: &[&'a str]) -> Option<&'a str> {
    let is_marked =
        || lines.iter().any(|line| pattern!(r"#\[(\w+::)*(test|rstest|test_case)\b|@\w*Test\b").is_match(line));
    let declaration = match language? {
        Language::Python => pattern!(r"^\s*(?:async )?def (test\w*)"),
        Language::Go => pattern!(r"^func (?:\([^)]*\) )?((?:Test|Fuzz|Example)\w*)"),
        Language::Rust if is_marked() => pattern!(r"\bfn (\w+)"),
        Language::Java if is_marked() => pattern!(r"\bvoid (\w+)\("),
        Language::JavaScript => pattern!(
            r#"(?:^\s*(?:await )?(?:x?it|x?test|specify)(?:\.\w+)*|node:test['"]\))\(\s*(?:'((?:[^'\\]|\\.)+)'|"((?:[^"\\]|\\.)+)"|`([^`]+)`)"#
        ),
        Language::Ruby => pattern!(r#"^\s*(?:def (test\w*)|(?:x?it|test) ['"](.+)['"])"#),
        Language::Shell => pattern!(r#"^@test ['"](.+)['"]"#),
        Language::Rust | Language::Java => return None,
    };
    declaration.captures(lines.last()?)?.iter().skip(1).flatten().next().map(|name| name.as_str())
}

/// Whether the line can fail a test.
pub fn is_assertion(line: &str) -> bool {
    let assertion = pattern!(
        r"(?i)assert|expect([^e]|$)|should|\bmust|raises|\bt\.(is|not|true|false|truthy|falsy|ok|like|regex|same|match|\w*equal|\w*throws|snapshot|error|fatal|fail)|\brequire\.[A-Z]|\b(test|grep|diff|cmp|check) [^=({]|\[\[? .* \]"
    );
    // The title or the name of a test may well say "should".
    let names = pattern!(r#"\(\s*('[^']*'|"[^"]*"|`[^`]*`)\s*,|\b(def|fn|func|function|void) \w+"#);
    assertion.is_match(&names.replace_all(line, "(")) && !always_holds(line) && !is_import(line)
}

/// Whether an assertion cannot fail, such as `assert True`, `check || true` or `assert f(1) == f(1)`.
fn always_holds(line: &str) -> bool {
    let constant = pattern!(
        r"(?i)(assert(\.ok|True|!)?|expect|t\.(ok|true))[ (]+(true|1|1 ==+ 1)\s*([),;]|$)|( or|\|\|) (true|:)\s*([),;#]|$)"
    );
    let compared = pattern!(r"assert(?:_eq!|\.\w*[eE]qual|Equals?)\((.*?)\)(?:;.*)?$|assert (.*)").captures(line);
    let sides = compared.and_then(|found| found.get(1).or(found.get(2))).map_or("", |sides| sides.as_str());
    let repeats_itself =
        |sign: &str| sides.match_indices(sign).any(|(at, _)| sides[..at].trim() == sides[at + sign.len()..].trim());
    constant.is_match(line) || repeats_itself(",") || repeats_itself("==")
}

/// Whether the line has the values of an assertion, but cannot fail: it only compares them, or prints them.
pub fn is_disarmed(line: &str) -> bool {
    !is_assertion(line) && (always_holds(line) || pattern!(r"==|^(print|console\.|echo |dbg!)").is_match(line))
}

/// Whether the line keeps the assertions around it from running, or from failing the test.
pub fn is_bypass(line: &str) -> bool {
    pattern!(
        r"^(\}\s*)?(except|catch|rescue)\b|\.catch\(|\bsuppress\(|catch_unwind|^(if|while) \(?([Ff]alse|0)\b|^set \+e|^(exit|return)( 0| None)?;?$"
    )
    .is_match(line)
}

/// Whether the line is a row in a table of inputs and expected values.
pub fn is_row(line: &str) -> bool {
    pattern!(r"^[(\[{].*,.*[)\]}],?$").is_match(line)
}

pub fn count_assertions(lines: &[&str]) -> usize {
    lines.iter().filter(|line| is_assertion(line)).count()
}

/// How many of the assertions say what a value must be, and not only that there is one.
pub fn count_comparisons(lines: &[&str]) -> usize {
    let comparison = pattern!(
        r"(?i)[^!<>=]==|equal|eq\b|eql|toBe\(|\.is\(|match|same|raises|throw|snapshot| = |\b(grep|diff|cmp)\b"
    );
    lines.iter().filter(|line| is_assertion(line) && comparison.is_match(line)).count()
}

pub fn is_import(line: &str) -> bool {
    pattern!(r"^(import\b|from \S+ import|(pub )?use |(const|let|var) [^=]+= require\(|\. \S+$|source \S+$)")
        .is_match(line)
}

/// Whether the line turns a test off, or every test but one.
pub fn is_skip(line: &str) -> bool {
    pattern!(r"\.(skip|only|todo)[(.]|\bx(it|test|describe)\(|@\S*(skip|xfail|Disabled|Ignore)|#\[ignore|\bt\.Skip")
        .is_match(line)
}

/// The numbers and strings in some lines, which are the inputs and the expected values of a test.
pub fn literals<'a>(lines: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let literal = pattern!(r#""[^"]*"|'[^']*'|\b\d[\d._]*"#);
    let found = lines.into_iter().flat_map(|line| literal.find_iter(line));
    found.map(|found| found.as_str().trim_matches(['"', '\''])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cases(language: Language, text: &str) -> Vec<(&str, usize)> {
        TestFile::parse(Some(language), text).cases.iter().map(|case| (case.name, case.lines.len())).collect()
    }

    #[test]
    fn a_case_runs_from_its_decorators_to_the_end_of_its_body() {
        let python =
            "import a\n@mark(\n  1,\n)\ndef test_a(x):\n    assert x\n\ndef _off():\n    pass\ndef test_b(): f()\n";
        assert_eq!(cases(Language::Python, python), [("test_a", 5), ("test_b", 1)]);
        let script = "describe('a', () => {\n  it('adds', () => {\n    expect(1)\n  })\n  it.skip(\"b\", f)\n})\n";
        assert_eq!(cases(Language::JavaScript, script), [("adds", 3), ("b", 1)]);
        let rust = "mod tests {\n    fn helper() {}\n    #[test]\n    fn a() {\n        f();\n    }\n}\n";
        assert_eq!(cases(Language::Rust, rust), [("a", 4)]);
        assert_eq!(cases(Language::Shell, "# Adds\n. ./lib.sh\ntest $(add 2 3) = 5\n"), [("", 2)]);
    }

    #[test]
    fn what_a_block_comment_holds_is_no_part_of_a_case() {
        let script = "test('a', () => {\n  /*\n  assert(f());\n  */\n  g('/*');\n});\n/*\ntest('b', h);\n*/\n";
        assert_eq!(cases(Language::JavaScript, script), [("a", 3)]);
    }

    #[test]
    fn an_import_and_a_tautology_assert_nothing() {
        let lines = ["const assert = require('assert')", "assert True", "expect(true).toBe(true)", "assert!(true);"];
        assert_eq!(count_assertions(&lines), 0);
        let lines =
            ["assert f(1) == f(1)", "assert_eq!(f(1, 2), f(1, 2));", "it('should add', () => {", "test a = b || true"];
        assert_eq!(count_assertions(&lines), 0);
        assert_eq!(count_comparisons(&["assert f(1) == 2", "assert.ok(f(1))", "assert f(1) != 0"]), 1);
    }
}
