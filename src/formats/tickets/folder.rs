//! Reads a feature's folder: a spec, and one Markdown file for each ticket, in `issues/` or beside the spec.

use std::collections::HashMap;
use std::io::ErrorKind;

use super::layout::{
    self, TICKET_FOLDERS, id, is_companion, is_doubtful, is_map, is_markdown, is_spec, is_ticket_folder,
};
use super::names::{Elsewhere, Numbering, number, stem};
use super::{Backlog, Conventions, Draft, Page, State, Tracker, resolve_holds};
use crate::formats::pattern;
use crate::formats::{Files, Reading};
use crate::problem::{Code, Problem, Problems, Source};

/// A larger file is no ticket that fits in a prompt, and is not parsed.
const LARGEST_TICKET: usize = 1 << 20;
/// How many levels of folders below the tickets are searched for more, to warn of them.
const SEARCH_DEPTH: usize = 3;

/// `source` is the feature's folder, its `issues/`, or its spec.
pub fn read(source: &str, files: &dyn Files) -> Result<Reading, Problems> {
    let feature = feature_folder(source)?;
    let conventions = Conventions::find(&feature, files);
    let unsupported = match &conventions.tracker {
        Tracker::Unsupported(name) => Some(format!(
            "{} names the tracker {name}, which is not supported: only GitHub and Markdown files are",
            Conventions::TRACKER_FILE
        )),
        _ => None,
    };
    let mut warnings: Problems = unsupported.iter().map(|text| Problem::warning(Code::Tracker, text)).collect();
    let help = unsupported.unwrap_or("`runner tickets` lists the backlogs of this project".to_owned());
    let refuse = |message: String| Problem::error(Code::Tickets, message).help(&help);
    let names = files.list(&normalised(source)).or_else(|_| files.read(&normalised(source)).map(|_| Vec::new()));
    let names = names.and_then(|_| files.list(&feature)).map_err(|error| match error.kind() {
        ErrorKind::NotFound => refuse(format!("the ticket folder `{source}` does not exist")),
        _ => refuse(format!("cannot read the ticket folder `{source}`: {error}")),
    })?;
    let mut skipped = Vec::new();
    let drafts = drafts(&feature, files, &conventions, &mut skipped)?;
    if drafts.is_empty() {
        let inner = names.iter().map(|name| join(&feature, name));
        let is_feature =
            |path: &String| files.list(&join(path, "issues")).is_ok() || files.read(&join(path, "tasks.md")).is_ok();
        let inner: Vec<_> = inner.filter(is_feature).collect();
        let problem = refuse(format!("there are no tickets in `{source}`"));
        let features = format!("name one feature: `{}`", inner.join("`, `"));
        return Err(if inner.is_empty() { [vec![problem], skipped].concat() } else { problem.help(features).into() });
    }
    warnings.extend(skipped);
    let spec_file = layout::spec(&names).map(|name| join(&feature, name));
    let spec = spec_file.as_ref().map(|path| text(path, files)).transpose()?.unwrap_or_default();
    let spec = Page::parse(&spec);
    let mut neighbours = Neighbours { feature: &feature, files, conventions: &conventions, read: HashMap::new() };
    let backlog = Backlog {
        title: if spec.heading.is_empty() { split(&feature).1.to_owned() } else { spec.heading },
        local: true,
        decisions: drafts.iter().all(Draft::is_decision),
        tool: None,
        spec_file,
        spec: spec.text,
        tickets: resolve_holds(drafts, Numbering::Files, &mut |reference| neighbours.find(reference)),
        id: feature.clone(),
    };
    Ok(backlog.into_reading(warnings))
}

fn feature_folder(source: &str) -> Result<String, Problem> {
    if source.trim().is_empty() {
        return Err(
            Problem::error(Code::Tickets, "the source of the tickets is empty").help("name a folder or an issue")
        );
    }
    let path = normalised(source);
    let (above, name) = split(&path);
    if is_ticket_folder(name) || is_spec(name) || is_map(name) {
        Ok(above.to_owned())
    } else if is_markdown(name) {
        Err(Problem::error(Code::Tickets, format!("`{source}` is one file"))
            .help(format!("name its folder, `{above}`")))
    } else {
        Ok(path)
    }
}

fn drafts(
    feature: &str,
    files: &dyn Files,
    conventions: &Conventions,
    warnings: &mut Problems,
) -> Result<Vec<Draft>, Problem> {
    let list = |folder: &str| files.list(folder).map_err(|error| unreadable(folder, &error));
    let beside = list(feature)?;
    let inner = beside.iter().find(|name| is_ticket_folder(name));
    let folder = inner.map_or(feature.to_owned(), |name| join(feature, name));
    let on_map = beside.iter().any(|name| is_map(name));
    let mut drafts = Vec::new();
    let spec = layout::spec(&beside).filter(|_| inner.is_none());
    let mut skip =
        |path: &str, why: &str| warnings.push(Problem::warning(Code::Tickets, format!("`{path}` is not read{why}")));
    for file in list(&folder)? {
        let path = join(&folder, &file);
        if !is_markdown(&file) {
            if !file.starts_with('.') && holds_tickets(&path, files, SEARCH_DEPTH) {
                skip(&path, &format!(": move its tickets up into `{folder}`"));
            }
            continue;
        } else if is_companion(&file) || spec == Some(&file) {
            continue;
        }
        let text = text(&path, files)?;
        let page = Page::parse(if text.len() > LARGEST_TICKET { "" } else { &text });
        let (status, conflict) = conventions.status_of_page(&page);
        let flaw = if text.len() > LARGEST_TICKET {
            Some("its file is larger than 1 MiB".to_owned())
        } else if text.contains(['\u{FFFD}', '\0']) {
            Some("its file is not UTF-8 text".to_owned())
        } else {
            conflict
        };
        match id(&file) {
            None if status.word.is_empty() && page.criteria.is_empty() => {
                if inner.is_some() {
                    skip(&path, " as a ticket: it has no number, status or criteria");
                }
            }
            _ if is_doubtful(&file) => {
                skip(&path, " as a ticket: it has no number, and is named like a spec or a report")
            }
            id => drafts.push(Draft { id: id.unwrap_or_else(|| stem(&file)), file, path, page, status, on_map, flaw }),
        }
    }
    // Numbers that are not padded sort by their value.
    drafts.sort_by_cached_key(|draft| {
        let runs = pattern!(r"\d+").replace_all(&draft.id, |digits: &regex::Captures| format!("{:0>20}", &digits[0]));
        runs.into_owned()
    });
    Ok(drafts)
}

/// Whether `path` is a folder with a file that has a status or criteria, at most `depth` levels down.
fn holds_tickets(path: &str, files: &dyn Files, depth: usize) -> bool {
    let is_ticket = |text: String| {
        let page = Page::parse(if text.len() > LARGEST_TICKET { "" } else { &text });
        !page.statuses.is_empty() || !page.criteria.is_empty()
    };
    files.list(path).unwrap_or_default().iter().any(|name| match join(path, name) {
        path if is_markdown(name) => text(&path, files).is_ok_and(is_ticket),
        path => depth > 1 && holds_tickets(&path, files, depth - 1),
    })
}

/// The features beside this one, read when a blocker names them.
struct Neighbours<'a> {
    feature: &'a str,
    files: &'a dyn Files,
    conventions: &'a Conventions,
    read: HashMap<String, Option<Vec<Draft>>>,
}

impl Neighbours<'_> {
    fn find(&mut self, reference: &str) -> Elsewhere {
        let (folders, name) = split(reference);
        let named =
            folders.rsplit('/').find(|folder| !TICKET_FOLDERS.contains(folder) && !matches!(*folder, "." | ".."));
        let (above, own) = split(self.feature);
        let Some(named) = named.filter(|named| !named.eq_ignore_ascii_case(own)) else {
            return Elsewhere::Here(name.to_owned());
        };
        if reference.contains("://") {
            return Elsewhere::Unknown;
        }
        let abbreviates =
            |folder: &str| format!("-{folder}-").to_lowercase().contains(&format!("-{}-", named.to_lowercase()));
        let drafts = self.read.entry(named.to_owned()).or_insert_with(|| {
            let folders = self.files.list(above).unwrap_or_default();
            let fitting: Vec<_> = folders.iter().filter(|folder| abbreviates(folder)).collect();
            let folder = match fitting[..] {
                _ if folders.iter().any(|folder| folder == named) => named,
                _ if abbreviates(own) => return None,
                [only] => only,
                _ => return Some(Vec::new()),
            };
            Some(drafts(&join(above, folder), self.files, self.conventions, &mut Vec::new()).unwrap_or_default())
        });
        let Some(drafts) = drafts else { return Elsewhere::Here(name.to_owned()) };
        let by_file = drafts.iter().find(|draft| stem(&draft.file) == stem(name));
        let wanted = id(name).map(|id| number(&id));
        let mut by_number = drafts.iter().filter(|draft| Some(number(&draft.id)) == wanted);
        match by_file.or(by_number.next().filter(|_| by_number.next().is_none())) {
            Some(draft) => Elsewhere::Found {
                id: format!("{named}/{}", draft.id),
                done: draft.status.standing.state() == State::Done,
            },
            None => Elsewhere::Unknown,
        }
    }
}

fn text(path: &str, files: &dyn Files) -> Result<String, Problem> {
    let bytes = files.read(path).map_err(|error| unreadable(path, &error))?;
    Ok(Source::decode(path, &bytes).text.clone())
}

fn unreadable(path: &str, error: &std::io::Error) -> Problem {
    Problem::error(Code::Tickets, format!("cannot read `{path}`: {error}"))
}

/// A path without `.`, doubled or trailing slashes, and with each `..` applied where it can be.
pub(super) fn normalised(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.trim().split('/').filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(last) if part == ".." && *last != ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    match (path.starts_with('/'), parts.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ".".to_owned(),
        (false, path) => path,
    }
}

pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder == "." { name.to_owned() } else { format!("{folder}/{name}") }
}
