//! A list of paths or names as a person writes it in Markdown: `` `a` (new), b and "c". ``

use std::sync::LazyLock;

use regex::Regex;

const COMMAS: [char; 3] = [',', '，', '、'];
/// Words that part two values, as a comma does, or that add nothing to them.
const JOINERS: [&str; 8] = ["and", "or", "only", "etc", "&", "+", "和", "及"];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xs)
          (?<quoted> ```.+?``` | ``.+?`` | `[^`]*` | "[^"]*" | '[^']*' | “[^”]*” )
        | \[ (?<link> [^\]]+ ) \] \( [^)]* \)
        | (?<path> \( [^()\s]* \) / [^\s,，、;；]* )
        | (?<remark> \( (?: [^()] | \([^()]*\) )* \) | （[^）]*） | <!--.*?--> | [\#|]\s .+ )
        | (?<dash> [-–:]\s | [—：] )
        | [,，、;；\n]
        | (?<word> (?: \{[^}\s]*\} | [^\s,，、;；（`—] )+ )"#;
    Regex::new(pattern).expect("it compiles")
});

/// Within a remark after a dash: the comma before the next value, which is quoted, a path or a lone word.
static NEXT_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) `[^`]*` | \([^()]*\) | （[^）]*）
        | (?<comma> [,，、;；\n] ) \s* (?:and\s+)?
          (?: \**[`"“\[] | [[:graph:]--[,;]]* (?: / | \.\w\w ) | [[:graph:]--[,;]]+ \s* (?: $ | [,，、;；\n(（—：] | [-–]\s | and\s ) )"#;
    Regex::new(pattern).expect("it compiles")
});

/// Brackets that add values, and so are no remark: `` (and `b`) ``.
static ADDITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)[(（](?:and|also|plus|以?及|和)\s*`").expect("it compiles"));

#[derive(Debug, Default)]
pub struct List {
    /// What is quoted, and what stands alone between commas.
    pub values: Vec<String>,
    /// What stands in brackets or after a dash.
    pub remarks: Vec<String>,
    /// The other words. They may change what the values mean, as `all except` does.
    pub prose: Vec<String>,
}

pub fn read(text: &str) -> List {
    let text = text.trim();
    let text = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
    let text = ADDITION.replace_all(text, ", `");
    let (mut list, mut at) = (List::default(), 0);
    // The quoted values and the words of each item.
    let (mut items, mut item) = (Vec::new(), (Vec::new(), Vec::new()));
    while let Some(token) = TOKEN.captures_at(&text, at) {
        at = token.get_match().end();
        let group = |name| token.name(name).map(|found| found.as_str());
        let word = group("word").or(group("path")).map(without_full_stop);
        if let Some(quoted) = group("quoted").or(group("link")) {
            item.0.push(unquoted(quoted));
        } else if let Some(remark) = group("remark") {
            list.remarks.push(remark.to_owned());
        } else if group("dash").is_some() {
            let rest = &text[at..];
            let next = NEXT_VALUE.captures_iter(rest).find_map(|found| found.name("comma"));
            let remark = &rest[..next.map_or(rest.len(), |comma| comma.start())];
            list.remarks.push(remark.to_owned());
            at += remark.len();
        } else if let Some(word) = word.filter(|word| !JOINERS.contains(&word.to_lowercase().as_str())) {
            item.1.push(word);
        } else {
            items.push(std::mem::take(&mut item));
        }
    }
    items.push(item);
    let has_quotes = items.iter().any(|(quoted, _)| !quoted.is_empty());
    for (quoted, words) in items {
        let phrase = words.join(" ");
        // Chinese has no spaces that would tell a sentence from a name.
        let is_name =
            quoted.is_empty() && words.len() == 1 && (phrase.is_ascii() || !has_quotes || phrase.contains('/'));
        if !is_name && phrase.contains(char::is_alphanumeric) {
            list.prose.push(phrase.clone());
        }
        list.values.extend(quoted.into_iter().chain((is_name || !has_quotes).then_some(phrase)));
    }
    list.values.retain(|value| !value.is_empty());
    list
}

/// The parts of `a, b，c`. A comma within `{a,b}` belongs to the glob.
pub fn at_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = text.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth <= 0 && COMMAS.contains(&c)
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

fn without_full_stop(word: &str) -> &str {
    word.strip_suffix(['.', '。']).filter(|rest| !rest.is_empty() && !rest.ends_with(['.', '/'])).unwrap_or(word)
}

fn unquoted(text: &str) -> String {
    let marks: &[char] = if text.starts_with('`') { &['`'] } else { &['"', '\'', '“', '”'] };
    text.trim_matches(marks).trim().replace('\n', " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_told_from_remarks_and_prose() {
        for (text, values, prose) in [
            ("a.sh, b.sh.", &["a.sh", "b.sh"][..], ""),
            ("\"a b\" and 'c'; “d”。", &["a b", "c", "d"], ""),
            ("[a, b]", &["a", "b"], ""),
            ("**`a`**, [b](../b), [`c`](c)", &["a", "b", "c"], ""),
            ("`a` (new, see `c`), b（旧） — both small", &["a", "b"], ""),
            ("app/(auth)/[id].ts, (shop)/a.ts, *.{ts,js}", &["app/(auth)/[id].ts", "(shop)/a.ts", "*.{ts,js}"], ""),
            ("., **, ../a", &[".", "**", "../a"], ""),
            ("all except `a`", &["a"], "all except"),
            ("`a`，其余除外", &["a"], "其余除外"),
            ("a b", &["a b"], "a b"),
            ("a.ts — new, b.ts", &["a.ts", "b.ts"], ""),
            ("`a` - the code, see `c`; `b`: the docs (x, y), Makefile — the build", &["a", "b", "Makefile"], ""),
            ("`a`——代码，很小、`b`：文档", &["a", "b"], ""),
            ("`a` (and `b`)", &["a", "b"], ""),
        ] {
            let list = super::read(text);
            assert_eq!(list.values, values, "{text}");
            assert_eq!(list.prose.concat(), prose, "{text}");
        }
    }
}
