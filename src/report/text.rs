//! Text from agents, tickets and commands, made safe to show.

/// `text` without escape codes, control characters or marks that reorder it. Line ends and tabs stay.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(*c));
    console::strip_ansi_codes(text).chars().filter(shown).collect()
}
