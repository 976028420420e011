//! How `project.md` states a fact: a label, and values beside it or below it.

use pulldown_cmark::{Event, Parser};

use super::fact::{Fact, is_ordinary};
use crate::formats::generic::list;
use crate::formats::pattern;

const FENCES: [&str; 2] = ["```", "~~~"];

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub fact: Fact,
    /// None for `n/a`.
    pub values: Vec<String>,
    /// Whether it gives no value, not even `n/a`.
    pub is_blank: bool,
    /// Whether a colon or a table's cell marks the label as one. If not, it may be a mere heading or a sentence.
    pub is_labelled: bool,
    /// Words of a permission that may say more than its values do.
    pub unclear: Option<String>,
}

/// What follows a label.
#[derive(Default)]
struct Body {
    /// The rest of its line, and each item of the list below it, with the lines that they wrap over.
    pieces: Vec<String>,
    /// The lines of its code fences, without comments and prompts.
    fenced: Vec<String>,
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The fact that `line` states, with the help of those `below` it.
pub fn read(line: &str, below: &[&str]) -> Option<Statement> {
    let (fact, rest, is_labelled) = labelled(line)?;
    let Body { mut pieces, mut fenced } = body(fact, line, &rest, below);
    if fact.is_paths() {
        pieces.append(&mut fenced);
    }
    let mut is_blank = fenced.is_empty() && pieces.iter().all(|piece| piece.trim().is_empty());
    let has_code = !fenced.is_empty() || pieces.iter().any(|piece| piece.contains('`'));
    let (mut values, mut unclear) = (fenced, None);
    for piece in &pieces {
        if fact.is_single() && has_code {
            values.extend(code_spans(piece));
        } else if fact.is_single() {
            values.extend(commands(piece.lines()));
        } else if fact.is_paths() || has_code {
            let list = list::read(piece);
            values.extend(
                list.values.into_iter().filter(|value| !has_code || piece.contains('`') || !list.prose.contains(value)),
            );
            unclear = unclear.or(exception(fact, piece)).or(list.prose.into_iter().next().filter(|_| !has_code));
        } else {
            values.extend(piece.lines().flat_map(list::at_commas).map(str::to_owned));
        }
    }
    if fact.is_paths() {
        values = values.iter().flat_map(|value| list::at_commas(value)).map(str::to_owned).collect();
    }
    if rest.to_lowercase().starts_with("n/a") {
        (values, unclear) = (Vec::new(), None);
    }
    values.retain(|value| !["n/a", "none", "无", "-", ""].contains(&value.to_lowercase().as_str()));
    let is_sentence = !list::read(&rest).prose.is_empty() || !has_code && unclear.is_some();
    is_blank |= !is_labelled && (is_sentence || fact.is_single() && values.len() > 1);
    Some(Statement { fact, values, is_blank, is_labelled, unclear: unclear.filter(|_| fact.is_permission()) })
}

/// The words with which `text` takes something out of its list.
fn exception(fact: Fact, text: &str) -> Option<String> {
    let exception = pattern!(
        r"(?ix)
              `[^`]*` (?<denied> \s*(?:\w+\ )?(?:not|never)\b | \s*不[可得能许] )?
            | [删移清解]除
            | (?<stated> \b(?:except|exclud(?:es?|ed|ing)|but\ not|other\ than|apart\ from)(?:$|[\s:`)）])
                | 除[^,，。]*外 | 除了 | 排除 | [以之]外 | 不含 | 不包[括含] )
            | (?<denial> (?:\b(?:not|never|no|but|without)\s|n['’]t\s|[不勿]|禁止) [^,;.()，；。（）`\n]* (?:`[^`]*`|\w/(?:\W|$)) )"
    );
    // Beside what is forbidden, a denial only says so again.
    let names: &[_] = if fact == Fact::Protected { &["stated"] } else { &["stated", "denial", "denied"] };
    let found = exception.captures_iter(text).find(|found| names.iter().any(|name| found.name(name).is_some()))?;
    Some(found[0].trim_end_matches([' ', '\n', ')', '）']).to_owned())
}

/// The fact whose label the line starts with, the rest of the line, and whether the label is marked as one.
fn labelled(line: &str) -> Option<(Fact, String, bool)> {
    let line = line.trim();
    if let Some(row) = line.strip_prefix('|') {
        let (label, rest) = row.split_once('|')?;
        let rest = rest.trim_end_matches('|').replace("\\|", "|").replace("<br>", "\n");
        return Some((Fact::labelled(label)?, rest.trim().to_owned(), true));
    }
    let with_colon = line.split_once([':', '：']).filter(|(label, _)| !(label.contains('`') && is_ordinary(label)));
    let without = Some(line.split_at(line.find('`').unwrap_or(line.len()))).filter(|(label, _)| !is_ordinary(label));
    let mut found =
        with_colon.into_iter().chain(without).filter_map(|(label, rest)| Some((Fact::labelled(label)?, label, rest)));
    let (fact, label, rest) = found.next()?;
    let closes_bold = label.matches("**").count() == 1;
    Some((
        fact,
        rest.strip_prefix("**").filter(|_| closes_bold).unwrap_or(rest).trim().to_owned(),
        with_colon.is_some_and(|(it, _)| it == label),
    ))
}

fn body(fact: Fact, line: &str, rest: &str, below: &[&str]) -> Body {
    let opens_fence =
        |text: &str| FENCES.iter().any(|fence| text.starts_with(fence) && text.matches(fence).count() == 1);
    let mut lines = below.iter().filter(|next| !next.trim().is_empty());
    let mut body = Body::default();
    let (is_heading, is_item) = (line.trim_start().starts_with('#'), item(line).is_some());
    // Whether the values are still to come, so that they need not be indented.
    let mut is_open = rest.is_empty() && !line.trim_start().starts_with('|');
    let mut next = Some((rest, true));
    while let Some((text, is_new)) = next.take() {
        match body.pieces.last_mut() {
            _ if opens_fence(text) => {
                let inside =
                    lines.by_ref().take_while(|line| !FENCES.iter().any(|fence| line.trim().starts_with(fence)));
                body.fenced.extend(commands(inside.copied()));
            }
            Some(piece) if !is_new => piece.extend(["\n", text]),
            _ => body.pieces.push(text.to_owned()),
        }
        while let Some(following) = lines.next().filter(|it| labelled(it).is_none() && !it.starts_with('#')) {
            let (text, is_new) = item(following).map_or((following.trim(), false), |text| (text, true));
            let is_nested = indent(following) > indent(line);
            is_open &= !is_nested || !is_item;
            // Beside an item stand other items, such as `Owner: me`.
            let is_value = text.starts_with('`')
                || opens_fence(text)
                || is_new && (!is_item || fact.is_paths() && !text.contains([':', '：']));
            let is_wrapped = !is_new && body.pieces.last().is_some_and(|piece| piece.ends_with([',', '，', '、']));
            if is_nested || is_wrapped || is_open && is_value {
                next = Some((text, is_new));
            }
            // Under a heading, prose may lead up to the values.
            if next.is_some() || !(is_heading && is_open && body.fenced.is_empty() && body.pieces.concat().is_empty()) {
                break;
            }
        }
    }
    body
}

/// The text of a list item.
fn item(line: &str) -> Option<&str> {
    let (marker, text) = line.trim().split_once([' ', '\t'])?;
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
    (is_number || ["-", "*", "+"].contains(&marker)).then(|| text.trim())
}

/// One command for each line, except where the shell would read on.
fn commands<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut commands = Vec::<String>::new();
    for line in lines.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match commands.last_mut() {
            Some(last) if last.ends_with(['\\', '|']) || last.ends_with("&&") => {
                *last = format!("{} {line}", last.trim_end_matches('\\').trim_end());
            }
            _ => commands.push(line.trim_start_matches("$ ").to_owned()),
        }
    }
    commands
}

fn code_spans(text: &str) -> impl Iterator<Item = String> {
    Parser::new(text)
        .filter_map(|event| if let Event::Code(code) = event { Some(code.trim().to_owned()) } else { None })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stated(text: &str) -> Option<Statement> {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        read(lines[0], &lines[1..]).map(|stated| Statement { is_labelled: true, ..stated })
    }

    fn plain(fact: Fact, values: &[&str]) -> Option<Statement> {
        let values = values.iter().map(|&value| value.into()).collect();
        Some(Statement { fact, values, is_blank: false, is_labelled: true, unclear: None })
    }

    #[test]
    fn a_fact_reads_the_same_however_it_is_typed() {
        for text in [
            "- White-box command: `a | b`",
            "* **White-box command:** `a | b` (fast)\r\n",
            "1. WHITEBOX COMMAND: a | b",
            "| White-box command | `a \\| b` |",
            "- Developer 白盒命令：`a | b`",
            "- White-box command:\n  ```sh\n  # fast\n  $ a | b\n  ```\n- Owner: `c`",
            "- White-box command: ```sh\n  a | b\n  ```",
            "## White-box command\n\nFrom the top:\n\n~~~\na \\\n  | b\n~~~\n\nSee `c`.",
        ] {
            assert_eq!(stated(text), plain(Fact::WhiteBox, &["a | b"]), "{text}");
        }
        assert_eq!(stated("- 源码路径：src、lib"), plain(Fact::SourcePaths, &["src", "lib"]));
        assert_eq!(stated("- Base URL: N/A (see `README`)"), plain(Fact::BaseUrl, &[]));
        assert_eq!(stated("- Test may change only: `a`"), plain(Fact::TesterPaths, &["a"]));
        assert_eq!(stated("## Tests\n\n- `a`"), None);
        assert!(stated("- Setup command:\n- Owner: me").unwrap().is_blank);
    }

    #[test]
    fn two_lines_are_never_joined_into_one_command() {
        for text in ["- White-box command:\n  ```\n  sh a\n  sh b\n  ```", "- White-box command:\n  sh a\n  sh b"] {
            assert_eq!(stated(text), plain(Fact::WhiteBox, &["sh a", "sh b"]), "{text}");
        }
    }

    #[test]
    fn no_path_of_a_list_is_lost_however_it_is_laid_out() {
        for text in [
            "- Nobody may change: `a`, `b/`\n- Owner: `c`",
            "- Nobody may change:\n  - `a`\n\n  - b/\n- `c`",
            "- **Nobody may change:**\n  - a\n  - b/\n\nSee `c`.",
            "Nobody may change:\n\n- `a`\n- `b/`\n- Source paths: `c`",
            "- Nobody may change: `a`,\n  `b/`\n",
            "- Nobody may change: `a`,\n`b/`\nand see `c`",
            "- Nobody may change: `a`, b/",
            "- Nobody may change: `a, b/` (generated, mostly)",
            "- Nobody may change:\n- `a`\n- b/\n- Owner: `c`",
            "Nobody may change:\n\n1. `a` — the oracle\n2) `b/`",
            "### Nobody may change\n\nThese are frozen.\n\n- `a`\n- `b/`\n\n## Other\n- `c`",
            "- Nobody may change `a` or `b/`.",
            "- Nobody may change: a (the oracle), \"b/\".",
            "- Nobody may change:\n  ```\n  a  # the oracle\n  b/\n  ```",
            "| Nobody may change | `a`<br>`b/` | frozen |",
            "- Nobody may change: `a` (used by CI/CD), `b/` (do not run `npm install`)",
            "- Nobody may change: `a` — the code, `b/` — the docs",
            "- 禁止修改：`a`（不得删除或外传） 与 `b/` 目录等",
        ] {
            assert_eq!(stated(text), plain(Fact::Protected, &["a", "b/"]), "{text}");
        }
    }

    #[test]
    fn words_that_may_turn_a_permission_around_are_unclear() {
        for (text, unclear) in [
            ("- Developer may change: `a` (but not `b`)", Some("but not")),
            ("- Developer may change: everything except `b`", Some("except")),
            ("- Developer may change: `**`（除 b 外）", Some("除 b 外")),
            ("- Test may run: `sh a`, never `sh b`", Some("never `sh b`")),
            ("- Developer may change: `a` (`b` is not allowed)", Some("`b` is not")),
            ("- Developer may change: all the code", Some("all the code")),
            ("- Developer may change: `a` (not generated), `except b` (its exceptions)", None),
            ("- Developer may change: only `a` (with care)", None),
            ("- Source paths: the server in `a` (built by `make`)", None),
        ] {
            assert_eq!(stated(text).unwrap().unclear.as_deref(), unclear, "{text}");
        }
    }
}
