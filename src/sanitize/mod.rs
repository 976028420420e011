//! Text from agents, tickets and commands, made unable to act on a terminal or in Markdown.

pub mod markdown;

/// `text` without escape codes, control characters or marks that reorder it. Line ends and tabs stay.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(*c));
    console::strip_ansi_codes(text).chars().filter(shown).collect()
}

/// `text` on one line, cut to `width` columns.
pub fn brief(text: &str, width: usize) -> String {
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    console::truncate_str(&line, width, "…").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_drives_a_terminal_is_printable() {
        let hostile = "\x1b[2J\x1b]0;title\x07a\rb\u{9b}1mc\u{202e}d\x08\n\te 中文";
        let shown = printable(hostile);
        assert!(!shown.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}', '\x08']), "{shown:?}");
        assert!(shown.ends_with("d\n\te 中文"), "{shown:?}");
    }
}
