//! Reads git's patch into files and numbered lines.

use serde::Serialize;

/// The most bytes shown of one line. The page says how much more there is, and links to the patch.
const LONGEST_LINE: usize = 2000;

#[derive(Debug, Default, Serialize)]
pub struct FileDiff<'a> {
    pub path: &'a str,
    pub renamed_from: Option<&'a str>,
    /// What happened to the file besides its lines, such as `new` or `renamed from a.txt`.
    pub remarks: Vec<String>,
    pub added: usize,
    pub removed: usize,
    /// How many rows it takes, context and the heads of hunks included.
    pub rows: usize,
    /// Its part of the patch, and of that the part after the headers.
    #[serde(skip)]
    pub text: &'a str,
    #[serde(skip)]
    hunks: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Context,
    Added,
    Removed,
    /// The head of a hunk, or git's note on a missing line end.
    Hunk,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub kind: LineKind,
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// The text before, in and after the part that differs from the line which it replaces or is replaced by.
    pub parts: [String; 3],
    /// How many bytes are left out at its end.
    pub cut: usize,
}

/// Every line of a file's content starts with a sign or a space, so only git's own lines can start a file.
pub fn files(patch: &str) -> Vec<FileDiff<'_>> {
    let starts = patch.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([patch.len()]).collect();
    let texts = bounds.windows(2).map(|pair| &patch[pair[0]..pair[1]]);
    texts.filter(|text| !text.is_empty()).map(FileDiff::read).collect()
}

impl<'a> FileDiff<'a> {
    fn read(text: &'a str) -> Self {
        let (headers, hunks) = text.split_at(text.find("\n@@ ").map_or(text.len(), |at| at + 1));
        let mut file = Self { text, hunks, ..Self::default() };
        for header in headers.lines() {
            if let Some(both) = header.strip_prefix("diff --git ") {
                // It is `a/PATH b/PATH`, unless the file was renamed, and then a later header has the path.
                let second = unquoted(both.get(both.len() / 2 + 1..).unwrap_or(both));
                file.path = second.strip_prefix("b/").unwrap_or(second);
            } else if let Some(path) = header.strip_prefix("rename to ") {
                file.path = unquoted(path);
            } else {
                file.renamed_from = file.renamed_from.or(header.strip_prefix("rename from ").map(unquoted));
                file.remarks.extend(remark(header));
            }
        }
        for line in hunks.split_terminator('\n') {
            file.rows += 1;
            file.added += usize::from(line.starts_with('+'));
            file.removed += usize::from(line.starts_with('-'));
        }
        file
    }

    /// Up to `count` of its rows, from the row `from` on.
    pub fn lines(&self, from: usize, count: usize) -> Vec<Line> {
        let content = || self.hunks.split_terminator('\n').filter(|line| line.starts_with([' ', '+', '-']));
        // Where all lines end with CRLF that is the file's style. Where only some do, it may be the change.
        let is_crlf = content().all(|line| line.ends_with('\r'));
        let (mut old, mut new, mut lines) = (0, 0, Vec::new());
        for (row, raw) in self.hunks.split_terminator('\n').enumerate().take(from.saturating_add(count)) {
            let (kind, text) = match raw.split_at_checked(1) {
                Some(("+", text)) => (LineKind::Added, text),
                Some(("-", text)) => (LineKind::Removed, text),
                Some(("@" | "\\", _)) => (LineKind::Hunk, raw),
                other => (LineKind::Context, other.map_or("", |(_, text)| text)),
            };
            if let Some(starts) = hunk_starts(raw) {
                (old, new) = starts;
            }
            let numbers = (
                matches!(kind, LineKind::Context | LineKind::Removed).then_some(old),
                matches!(kind, LineKind::Context | LineKind::Added).then_some(new),
            );
            old += usize::from(numbers.0.is_some());
            new += usize::from(numbers.1.is_some());
            if row >= from {
                let text = text.strip_suffix('\r').filter(|_| is_crlf).unwrap_or(text);
                let shown = &text[..text.floor_char_boundary(LONGEST_LINE)];
                let parts = [visible(shown), String::new(), String::new()];
                lines.push(Line { kind, old: numbers.0, new: numbers.1, parts, cut: text.len() - shown.len() });
            }
        }
        mark_differences(&mut lines);
        lines
    }
}

/// git quotes a path with unusual characters. Its escapes are left as they are, so that they can be seen.
fn unquoted(path: &str) -> &str {
    path.strip_prefix('"').and_then(|path| path.strip_suffix('"')).unwrap_or(path)
}

fn remark(header: &str) -> Option<String> {
    if let Some(path) = header.strip_prefix("rename from ") {
        return Some(format!("renamed from {}", unquoted(path)));
    }
    let remark = match header {
        "new file mode 120000" => "new symbolic link",
        "new file mode 100755" => "new, executable",
        "new mode 100755" => "now executable",
        "new mode 100644" => "no longer executable",
        _ if header.starts_with("new file mode ") => "new",
        _ if header.starts_with("deleted file mode ") => "deleted",
        _ if header.starts_with("Binary files ") => "binary",
        _ => return None,
    };
    Some(remark.to_owned())
}

/// The first old and the first new line of `@@ -3,7 +3,8 @@`.
fn hunk_starts(line: &str) -> Option<(usize, usize)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let start = |range: &str| range.split([',', ' ']).next()?.parse::<usize>().ok();
    start(old).zip(start(new))
}

/// Spells out the characters that would hide or reorder code. A reviewer must see that they are there.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_hidden = matches!(character, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character {
            '\r' => shown.push('␍'),
            _ if is_hidden || character.is_control() && character != '\t' => {
                shown += &format!("⟨U+{:04X}⟩", u32::from(character));
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// Where some lines are replaced by as many others, marks what differs in each pair.
fn mark_differences(lines: &mut [Line]) {
    for change in lines.chunk_by_mut(|one, next| one.kind == LineKind::Removed || one.kind == next.kind) {
        let removed = change.iter().take_while(|line| line.kind == LineKind::Removed).count();
        let (before, after) = change.split_at_mut(removed);
        if before.len() == after.len() && after.iter().all(|line| line.kind == LineKind::Added) {
            before.iter_mut().zip(after).for_each(|(old, new)| mark_difference(old, new));
        }
    }
}

fn mark_difference(old: &mut Line, new: &mut Line) {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
    }
    let (one, other) = (&old.parts[0], &new.parts[0]);
    let start = shared(one.chars().zip(other.chars()));
    let end = shared(one[start..].chars().rev().zip(other[start..].chars().rev()));
    // Lines that have little in common read better unmarked.
    if (start + end) * 3 < one.len().max(other.len()) {
        return;
    }
    for line in [old, new] {
        let length = line.parts[0].len();
        line.parts[2] = line.parts[0].split_off(length - end);
        line.parts[1] = line.parts[0].split_off(start);
    }
}
