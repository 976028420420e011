//! Words for people: times, counts and commands spelt one way in every view.

use std::time::Duration;

use console::{Alignment, Style, measure_text_width};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::ids::{RunStatus, Status};
use crate::job::Program;
pub use crate::sanitize::{brief, printable};

/// `text` after `lead`, in lines of at most `width` columns. Later ones are indented, and no word is split.
pub fn wrap(lead: &str, text: &str, width: usize) -> Vec<String> {
    let indent = measure_text_width(lead).min(width / 3);
    let (mut lines, mut line, mut is_fresh) = (Vec::new(), lead.to_owned(), true);
    for word in printable(text).split_whitespace() {
        if !is_fresh && measure_text_width(&line) + 1 + measure_text_width(word) > width {
            lines.push(std::mem::replace(&mut line, " ".repeat(indent)));
        } else if !is_fresh {
            line.push(' ');
        }
        line += word;
        is_fresh = false;
    }
    lines.push(line);
    lines
}

/// The last `count` lines of `text` that are not blank.
pub fn last_lines(text: &str, count: usize) -> Vec<String> {
    let text = printable(text);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(count)..].iter().map(|line| line.trim_end().replace('\t', "    ")).collect()
}

/// A length of time in at most seven columns: `0.4s`, `3m 07s`, `8h 02m`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        ..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The time from one moment to a later one. A clock that was set back gives zero.
pub fn between(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

/// A moment in the reader's time zone.
pub fn moment(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z").to_string()
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A `runner` command that can be pasted into a shell.
pub fn command(arguments: &[&str]) -> String {
    Program::Argv(["runner"].iter().chain(arguments).map(|word| (*word).to_owned()).collect()).to_string()
}

/// The colour of a status.
pub fn colour(status: Status) -> Style {
    let style = Style::new().bold();
    match status {
        Status::Ok => style.green(),
        Status::Failed | Status::Error => style.red(),
        Status::Warning | Status::Waiting | Status::Indeterminate => style.yellow(),
        Status::Running => style.cyan(),
        Status::Skipped | Status::Withheld | Status::Cancelled => Style::new().dim(),
    }
}

/// The status of a step that looks like this status of a run.
pub fn tone(status: RunStatus) -> Status {
    match status {
        RunStatus::Running => Status::Running,
        RunStatus::Succeeded => Status::Ok,
        RunStatus::Partial => Status::Warning,
        RunStatus::Failed => Status::Failed,
        RunStatus::Waiting | RunStatus::Interrupted => Status::Waiting,
        RunStatus::Cancelled => Status::Cancelled,
    }
}

/// Rows in aligned columns. The cells may hold colours, and the last of a row is not padded.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let widest = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(widest);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| console::pad_str(cell, width, Alignment::Left, None));
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_two_units() {
        let shown = [400, 187_000, 28_920_000].map(|millis| duration(Duration::from_millis(millis)));
        assert_eq!(shown, ["0.4s", "3m 07s", "8h 02m"]);
    }
}
