//! The functions of a source file, and how to stub them out, so that a test of what they do must fail.

use super::{Language, pattern};

#[derive(Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    /// The offset of its declaration.
    pub start: usize,
    body: Body<'a>,
}

/// Where the body of a function begins.
#[derive(Debug)]
struct Body<'a> {
    offset: usize,
    form: Form<'a>,
}

#[derive(Debug)]
enum Form<'a> {
    /// Statements that follow on the same line, or inside braces.
    Statements,
    /// Lines with this indentation.
    Indented(&'a str),
    /// The one expression of an arrow function.
    Expression,
}

/// What a stub returns. A test may rightly expect either, but not both. Where a language's types allow neither, the stub
/// panics.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stub {
    Nothing,
    Nonsense,
}

impl Function<'_> {
    /// Whether it only words an object for people to read. A test of a new class need not call it.
    pub fn only_describes_object(&self) -> bool {
        ["__str__", "__repr__", "toString"].contains(&self.name)
    }

    /// Whether all that it does in `text` is to say that it has not been written yet.
    pub fn is_placeholder(&self, text: &str) -> bool {
        pattern!(
            r#"(?is)\A\s*(""".*?"""\s*)?(todo!|unimplemented!|(raise|throw|panic)\b[^\n]*(todo|(not|un).?implemented))"#
        )
        .is_match(&text[self.body.offset..])
    }
}

pub fn functions(language: Language, text: &str) -> Vec<Function<'_>> {
    let declaration = match language {
        Language::Python => pattern!(r"(?m)^[ \t]*(?:async )?def (\w+)"),
        Language::Rust => pattern!(r"(?m)^[^/\n]*?\bfn (\w+)"),
        Language::Go => pattern!(r"(?m)^func (?:\([^)]*\) )?(\w+)"),
        Language::Java => pattern!(r"(?m)^[ \t]*(?:public|protected|private|static) [^=;(\n]* (\w+)\s*\("),
        Language::Shell => pattern!(r"(?m)^[ \t]*(?:function )?([\w-]+) *\(\)"),
        Language::JavaScript => pattern!(
            r"(?m)^[^/*\n]*?\bfunction\*? +([\w$]+)|([\w$]+) *[:=] *(?:async *)?(?:function\b|\(|[\w$]+ *=>)|^[ \t]+(?:(?:static|async|get|set|public|private|protected) )*([\w$]+) *\("
        ),
        Language::Ruby => return Vec::new(),
    };
    let function = |found: regex::Captures<'_>| {
        let name = found.iter().skip(1).flatten().next()?;
        let is_keyword =
            ["if", "for", "while", "switch", "catch", "with", "function", "return"].contains(&name.as_str());
        let body = body(language, text, found.get_match().start(), name.end()).filter(|_| !is_keyword)?;
        Some(Function { name: &text[name.range()], start: found.get_match().start(), body })
    };
    declaration.captures_iter(text).filter_map(function).collect()
}

/// `text` with each of `functions`, which are in the order of the file, stubbed out.
pub fn with_stubs(language: Language, text: &str, functions: &[Function], stub: Stub) -> String {
    let (mut stubbed, mut done) = (String::new(), 0);
    for Function { name, body: Body { offset, form }, .. } in functions {
        // Python refuses a constructor that returns a value, which would fail a test that only makes an object.
        let stub = if *name == "__init__" { Stub::Nothing } else { stub };
        if *offset > done {
            stubbed += &text[done..*offset];
            stubbed += &stub_code(language, form, stub);
            done = *offset;
        }
    }
    stubbed + &text[done..]
}

/// The code that goes in front of a body. Its conditions keep compilers from finding the rest unreachable.
fn stub_code(language: Language, form: &Form, stub: Stub) -> String {
    let either = |nothing, nonsense| if stub == Stub::Nothing { nothing } else { nonsense };
    // TypeScript lets any function return what `JSON.parse` gives.
    let parsed = either("JSON.parse('null')", "JSON.parse('-4242')");
    match (language, form) {
        (_, Form::Indented(indent)) => format!("{indent}{}\n", either("return", "return -4242")),
        (_, Form::Expression) => format!(" Date.now() ? {parsed} : "),
        (Language::JavaScript, _) => format!(" if (Date.now()) return {parsed};"),
        (Language::Python | Language::Ruby, _) => either(" return;", " return -4242;").to_owned(),
        (Language::Shell, _) => either(" return 0;", " echo stubbed out; return 1;").to_owned(),
        (Language::Rust, _) => " if true { panic!(\"stubbed out\") }".to_owned(),
        (Language::Go, _) => " if true { panic(\"stubbed out\") };".to_owned(),
        (Language::Java, _) => " if (true) throw new Error(\"stubbed out\");".to_owned(),
    }
}

/// The body of the function whose declaration begins at `start`, and whose name ends at `after_name`.
fn body(language: Language, text: &str, start: usize, after_name: usize) -> Option<Body<'_>> {
    let mut signs = outside_brackets(text, after_name);
    match language {
        Language::Python => {
            let offset = signs.find(|&(_, sign)| sign == ':')?.0 + 1;
            let (line, below) = text[offset..].split_once('\n').unwrap_or((&text[offset..], ""));
            let is_code = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
            if is_code(line) {
                return Some(Body { offset, form: Form::Statements });
            }
            let first = below.lines().find(|line| is_code(line))?;
            let indent = &first[..first.len() - first.trim_start().len()];
            Some(Body { offset: offset + line.len() + 1, form: Form::Indented(indent) })
        }
        Language::JavaScript => javascript_body(text, start, after_name),
        _ => {
            let (at, sign) = signs.find(|&(_, sign)| sign == '{' || sign == ';')?;
            (sign == '{').then_some(Body { offset: at + 1, form: Form::Statements })
        }
    }
}

fn javascript_body(text: &str, start: usize, after_name: usize) -> Option<Body<'_>> {
    let single_parameter = pattern!(r"^ *[:=] *(?:async *)?[\w$]+ *=>").find(&text[after_name..]);
    let after_parameters = match single_parameter {
        Some(arrow) => after_name + arrow.end() - 2,
        None => outside_brackets(text, after_name).find(|&(_, sign)| sign == ')')?.0 + 1,
    };
    // What follows the parameters tells a function from a call or from an expression in brackets.
    let opening = pattern!(r"^ *(?::[^={;\n]+)?(=>)?\s*(\{)?").captures(&text[after_parameters..])?;
    let at = after_parameters + opening.get_match().end();
    let is_assigned = text[after_name..].trim_start().starts_with([':', '=']);
    match (opening.get(1), opening.get(2)) {
        (Some(_), None) if is_assigned => Some(Body { offset: at, form: Form::Expression }),
        (None, Some(_)) if is_assigned && !text[start..at].contains("function") => None,
        (_, Some(_)) => Some(Body { offset: at, form: Form::Statements }),
        _ => None,
    }
}

/// The characters after `from` that are in no round or square brackets, with the brackets that close those.
fn outside_brackets(text: &str, from: usize) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_i32;
    text[from..].char_indices().take(4000).filter_map(move |(offset, sign)| {
        depth += i32::from(matches!(sign, '(' | '[')) - i32::from(matches!(sign, ')' | ']'));
        (depth == 0).then_some((from + offset, sign))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stubbed(language: Language, text: &str) -> String {
        with_stubs(language, text, &functions(language, text), Stub::Nothing)
    }

    #[test]
    fn a_stub_goes_where_the_body_begins() {
        assert_eq!(
            stubbed(Language::Python, "def a(x: int = f(1),\n      y={1: 2}) -> int:  # so\n\n  return x\n"),
            "def a(x: int = f(1),\n      y={1: 2}) -> int:  # so\n  return\n\n  return x\n"
        );
        assert_eq!(
            stubbed(Language::Rust, "trait T {\n fn a();\n fn b(x: [u8; 2]) -> u8 { 1 }\n}"),
            "trait T {\n fn a();\n fn b(x: [u8; 2]) -> u8 { if true { panic!(\"stubbed out\") } 1 }\n}"
        );
    }

    #[test]
    fn javascript_functions_are_told_from_calls() {
        let text = "exports.a = (x, y) => x * y;\nconst n = (1 + 2);\nfunction b() {\n  if (n) {\n  call(n);\n}}\n\
                    class C {\n  async d(x): number {}\n}\nconst e = x => x;\n";
        let names: Vec<_> = functions(Language::JavaScript, text).iter().map(|function| function.name).collect();
        assert_eq!(names, ["a", "b", "d", "e"]);
        assert!(stubbed(Language::JavaScript, text).starts_with("exports.a = (x, y) =>  Date.now() ? "));
    }
}
