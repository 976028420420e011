//! What to say of a template that does not parse.

use std::ops::Range;

use minijinja::Error;
use minijinja::machinery::{Token, tokenize};

use super::{ENGINE, bytes};
use crate::problem::{Code, Problem};
use crate::template::{is_template, sole_expression};

/// The most words and signs in one expression, and the most `elif`s in one template. Each is a level of the syntax
/// tree, and everything that walks the tree recurses.
const LONGEST: usize = 500;

type Found = (Range<usize>, Problem);

pub fn too_long(text: &str, bare: bool) -> Option<Found> {
    if text.len() <= LONGEST {
        return None;
    }
    let (mut operators, mut branches) = (0, 0);
    for (token, span) in tokenize(text, bare, ENGINE.syntax().clone()).map_while(Result::ok) {
        match token {
            Token::VariableStart | Token::BlockStart => operators = 0,
            Token::Ident("elif") => branches += 1,
            Token::Comma | Token::Colon | Token::Str(_) | Token::String(_) | Token::Int(_) => {}
            _ => operators += 1,
        }
        if operators > LONGEST || branches > LONGEST / 5 {
            let message =
                "this passes the limit of 500 names and operators in an expression, or 100 `elif`s in a template";
            return Some((
                bytes(span),
                Problem::error(Code::Limit, message).help("split it with `{% set %}`, or look values up in a map"),
            ));
        }
    }
    None
}

pub fn explain_bare(error: &Error, text: &str) -> Found {
    if text.trim().is_empty() {
        return (
            0..0,
            Problem::error(Code::TemplateSyntax, "the expression is empty").help("write one, or leave the key out"),
        );
    }
    if !is_template(text) {
        return explain(error, text);
    }
    let help = match sole_expression(text.trim().trim_start_matches('$')) {
        Some(inner) => format!("write just `{inner:.80}`"),
        None => "leave out the braces; `~` joins texts".to_owned(),
    };
    let start = text.find("{{").or(text.find("{%")).unwrap_or_default();
    (start..text.len(), Problem::error(Code::Braces, "this key takes a bare expression, without `{{ }}`").help(help))
}

pub fn explain(error: &Error, text: &str) -> Found {
    let detail = error.detail().unwrap_or("it is not complete");
    let mut at = error.range().unwrap_or(0..0);
    at.start = text.floor_char_boundary(at.start);
    at.end = text.ceil_char_boundary(at.end.max(at.start + 1));
    let unfinished = detail.contains("end of input") || detail.contains("end of comment");
    if unfinished {
        let opening = if detail.contains("comment") { text.rfind("{#") } else { unclosed(text) };
        at = opening.map_or(at, |start| start..start + 2);
    }
    let here = &text[at.start..];
    let help = match here.chars().next() {
        _ if detail.contains("comment") => "`{#` starts a comment; put literal text inside `{% raw %}…{% endraw %}`",
        _ if unfinished && here.starts_with("{%") => {
            "end each `{% if %}` with `{% endif %}`, and each `{% for %}` with `{% endfor %}`"
        }
        _ if unfinished && here.starts_with("{{") => "close it with `}}`",
        _ if unfinished => "finish the expression, and close each bracket and quote",
        Some('&') => "write `and`",
        Some('|') => "write `or`",
        Some('!') => "write `not`",
        Some('=') => "compare with `==`",
        Some('?') => "write `a if condition else b`",
        Some('}') => "close `{{` with `}}`, and `{%` with `%}`",
        Some(c) if !c.is_ascii() => {
            "use plain quotes, brackets and spaces, not full-width or curly ones; put text in quotes"
        }
        _ => "put text in quotes, and literal braces inside `{% raw %}…{% endraw %}`",
    };
    (at, Problem::error(Code::TemplateSyntax, format!("this does not parse: {detail}")).help(help))
}

/// Where the tag or block starts that is still open at the end of `text`.
fn unclosed(text: &str) -> Option<usize> {
    let (mut blocks, mut tag, mut first_word) = (Vec::new(), None, false);
    for (token, span) in tokenize(text, false, ENGINE.syntax().clone()).map_while(Result::ok) {
        let is_block_start = matches!(token, Token::BlockStart);
        match token {
            Token::VariableStart | Token::BlockStart => tag = Some(bytes(span).start),
            Token::VariableEnd | Token::BlockEnd => tag = None,
            Token::Ident("if" | "for" | "with" | "macro" | "filter" | "call") if first_word => blocks.extend(tag),
            Token::Ident(word) if first_word && word.starts_with("end") && word != "endset" => drop(blocks.pop()),
            _ => {}
        }
        first_word = is_block_start;
    }
    tag.or(blocks.pop())
}
