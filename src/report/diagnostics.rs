//! Shows problems: drawn for people, as JSON for programs, or as annotations for GitHub Actions.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::ops::Range;
use std::sync::Arc;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents, Report,
    SourceCode, SourceSpan, SpanContents,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::printable;
use crate::problem::{Code, Problem, Severity, Source};
use crate::yaml::Locator;

/// How much of a long line is drawn on either side of a mistake, in bytes.
const MARGIN: usize = 120;

/// A problem with its line and column, which count characters from 1.
#[derive(Debug, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    code: Code,
    message: String,
    file: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    help: Option<String>,
    #[serde(skip)]
    excerpt: Option<Excerpt>,
}

/// Places the problems, in the order of their files and lines. A mistake in text that is used twice is given once.
pub fn place(problems: &[Problem]) -> Vec<Diagnostic> {
    let mut files: HashMap<&str, File> = HashMap::new();
    let mut seen = HashSet::new();
    let mut placed = Vec::new();
    for problem in problems {
        let (mut order, mut excerpt) = (0, None);
        if let Some(source) = &problem.source {
            let next = files.len() + 1;
            let file = files.entry(&source.name).or_insert_with(|| File::new(source, next));
            (order, excerpt) = (file.order, file.locator.span(&problem.place).map(|span| file.excerpt(span)));
        }
        let (line, column) = excerpt.as_ref().map_or((0, 0), |excerpt| (excerpt.line, excerpt.column));
        if seen.insert((order, line, column, &problem.message)) {
            placed.push(Diagnostic {
                severity: problem.severity,
                code: problem.code,
                message: problem.message.clone(),
                file: problem.source.as_ref().map(|source| source.name.clone()),
                line: problem.source.as_ref().map(|_| line + 1),
                column: problem.source.as_ref().map(|_| column + 1),
                help: problem.help.clone(),
                excerpt,
            });
        }
    }
    placed.sort_by_key(|one| (one.file.as_deref().map(|name| files[name].order), one.line, one.column));
    placed
}

/// Draws the problems on standard error.
pub fn show(problems: &[Problem]) {
    eprint!("{}", draw(&place(problems), console::colors_enabled_stderr()));
}

pub fn draw(diagnostics: &[Diagnostic], colour: bool) -> String {
    let theme = if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    // The terminal wraps. Our own line breaks would split the commands that people copy from a help line.
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_links(false);
    let mut drawn = String::new();
    for one in diagnostics {
        let file = one.file.iter().filter(|_| one.excerpt.is_none()).map(|file| format!("{file}: "));
        let headline = format!("{}{} [{}]", file.collect::<String>(), one.message, one.code);
        let mut diagnostic = MietteDiagnostic::new(printable(&headline)).with_severity(match one.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
        });
        diagnostic.help = one.help.as_deref().map(printable);
        let report = match &one.excerpt {
            Some(excerpt) => Report::new(diagnostic.with_label(LabeledSpan::underline(excerpt.mark.clone())))
                .with_source_code(excerpt.clone()),
            None => Report::new(diagnostic),
        };
        if handler.render_report(&mut drawn, report.as_ref()).is_err() {
            drawn.push_str(&printable(&headline));
        }
        drawn.push('\n');
    }
    drawn
}

pub fn to_json(ok: bool, diagnostics: &[Diagnostic]) -> Value {
    json!({"ok": ok, "diagnostics": diagnostics})
}

/// One workflow command a line, which GitHub shows beside the file.
pub fn annotations(diagnostics: &[Diagnostic]) -> String {
    let data = |text: &str| printable(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let mut lines = String::new();
    for one in diagnostics {
        let level = if one.severity == Severity::Error { "error" } else { "warning" };
        let place = one.file.iter().zip(one.line.zip(one.column)).map(|(file, (line, column))| {
            format!("file={},line={line},col={column},", data(file).replace(':', "%3A").replace(',', "%2C"))
        });
        let text = one.help.iter().fold(one.message.clone(), |message, help| format!("{message}\n{help}"));
        let _ = writeln!(lines, "::{level} {}title={}::{}", place.collect::<String>(), one.code, data(&text));
    }
    lines
}

struct File {
    source: Arc<Source>,
    order: usize,
    locator: Locator,
    line_starts: Vec<usize>,
}

impl File {
    fn new(source: &Arc<Source>, order: usize) -> Self {
        let line_starts = [0].into_iter().chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { source: Arc::clone(source), order, locator: Locator::new(source), line_starts }
    }

    fn excerpt(&self, span: Range<usize>) -> Excerpt {
        let text = &self.source.text;
        let start = text.floor_char_boundary(span.start.min(text.trim_end().len()));
        let line = self.line_starts.partition_point(|&line_start| line_start <= start) - 1;
        let line_start = self.line_starts[line];
        let from = text.floor_char_boundary(start.saturating_sub(MARGIN)).max(line_start);
        let near = &text[start..text.floor_char_boundary(start + 2 * MARGIN)];
        let after = near.split(['\r', '\n']).next().unwrap_or_default();
        let marked = after.ceil_char_boundary(span.len().clamp(1, MARGIN).min(after.len()));
        let harmless = |text: &str| text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
        let (before, marked, after) =
            (harmless(&text[from..start]), harmless(&after[..marked]), harmless(&after[marked..]));
        Excerpt {
            file: printable(&self.source.name),
            line,
            column: text[line_start..start].chars().count(),
            mark: before.len()..before.len() + marked.len(),
            text: format!("{before}{marked}{after}\n"),
        }
    }
}

/// The line of a mistake. Given the whole file, miette would search it anew for each one, and count columns in bytes.
#[derive(Debug, Clone)]
struct Excerpt {
    file: String,
    text: String,
    mark: Range<usize>,
    /// From 0.
    line: usize,
    column: usize,
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let whole = (0..self.text.len()).into();
        Ok(Box::new(MietteSpanContents::new_named(
            self.file.clone(),
            self.text.as_bytes(),
            whole,
            self.line,
            self.column,
            1,
        )))
    }
}
