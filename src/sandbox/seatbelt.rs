//! The rules of a sandbox as a profile for Seatbelt, the sandbox of macOS.

use std::fmt::Write as _;
use std::path::Path;

use super::Writable;

/// Everything is allowed but writing and signalling others. Terminals and open descriptors have no fixed paths.
const START: &str = r#"(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write* (regex #"^/dev/(fd/|tty|dtracehelper$)"))
"#;

/// The last rule that matches a file decides, so a place comes after those that it lies in.
pub fn profile(writable: &Writable) -> String {
    let open = writable.open.iter().map(|place| (place, "allow"));
    let mut rules: Vec<_> = writable.protected.iter().map(|place| (place, "deny")).chain(open).collect();
    rules.sort_by_key(|(place, _)| *place);
    rules.into_iter().fold(START.to_owned(), |mut profile, (place, verdict)| {
        _ = writeln!(profile, "({verdict} file-write* (subpath {}))", quoted(place));
        profile
    })
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.display().to_string().replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_places_come_after_outer_ones_and_a_name_stays_text() {
        let open = ["/Users/a/state/worktree", r#"/tmp/x") (allow default) \"#, "/Users/a"].map(Into::into).into();
        let profile = profile(&Writable { open, protected: vec!["/Users/a/state".into()] });
        let rules = r#"(allow file-write* (subpath "/Users/a"))
(deny file-write* (subpath "/Users/a/state"))
(allow file-write* (subpath "/Users/a/state/worktree"))
(allow file-write* (subpath "/tmp/x\") (allow default) \\"))
"#;
        assert_eq!(profile, format!("{START}{rules}"));
    }
}
