//! The names by which tickets refer to one another: numbers, files, titles and schemes of their own such as `SE-S1`.

use std::collections::HashMap;

use super::hold::Draft;
use super::words::{essence, fold};
use crate::formats::pattern;

/// What `#12` means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Numbering {
    /// The ticket of that number in this folder.
    Files,
    /// Any issue of the repository.
    Issues,
}

/// What a reference that may lead out of the backlog turned out to be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Elsewhere {
    /// A ticket of this backlog after all, by this name.
    Here(String),
    Found {
        id: String,
        done: bool,
    },
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A ticket of this backlog, by its place.
    Ticket(usize),
    Outside {
        id: String,
        done: bool,
    },
    /// Text that names no ticket, or several.
    Unresolved(String),
}

/// Tickets by one kind of name. A name that several share leads to none.
#[derive(Default)]
struct Table(HashMap<String, Option<usize>>);

impl Table {
    fn add(&mut self, name: String, ticket: usize) {
        self.0.entry(name).and_modify(|known| *known = known.filter(|known| *known == ticket)).or_insert(Some(ticket));
    }

    fn get(&self, name: &str) -> Option<usize> {
        self.0.get(name).copied().flatten()
    }
}

pub struct Names<'a> {
    drafts: &'a [Draft],
    numbering: Numbering,
    elsewhere: &'a mut dyn FnMut(&str) -> Elsewhere,
    numbers: Table,
    stems: Table,
    schemes: Table,
    titles: Table,
}

impl<'a> Names<'a> {
    pub fn new(drafts: &'a [Draft], numbering: Numbering, elsewhere: &'a mut dyn FnMut(&str) -> Elsewhere) -> Self {
        let [mut numbers, mut stems, mut schemes, mut titles] = std::array::from_fn(|_| Table::default());
        for (index, draft) in drafts.iter().enumerate() {
            numbers.add(number(&draft.id), index);
            stems.add(stem(&draft.file), index);
            if let Some(found) = pattern!(r"^[A-Za-z]+-?(\d+)$").captures(&draft.id) {
                schemes.add(found[1].to_owned(), index);
            }
            let heading = fold(&draft.page.heading).to_lowercase();
            if let Some(found) = pattern!(r"^\W*((?:[a-z]+-)*([a-z]*\d+[a-z]?))(?-u:\b)").captures(&heading) {
                schemes.add(found[1].to_owned(), index);
                schemes.add(found[2].to_owned(), index);
                titles.add(essence(&heading[found[0].len()..]), index);
            }
            let title = draft.title();
            for name in [&heading, &title, &format!("{} {title}", draft.id)] {
                titles.add(essence(name), index);
            }
        }
        Self { drafts, numbering, elsewhere, numbers, stems, schemes, titles }
    }

    /// The ticket whose title this is, with or without its number.
    pub fn titled(&self, text: &str) -> Option<usize> {
        let name = essence(text);
        // A number with one letter, such as `07a`, is an id.
        name.matches(char::is_alphabetic).nth(1).and_then(|_| self.titles.get(&name))
    }

    /// Whether `token` is spelt exactly as the id of a ticket, zeros included.
    pub fn is_id(&self, token: &str) -> bool {
        self.numbers.get(&number(token)).is_some_and(|ticket| self.drafts[ticket].id.eq_ignore_ascii_case(token))
    }

    /// What one word refers to, or nothing if it does not have the form of a reference.
    pub fn resolve(&mut self, token: &str) -> Option<Target> {
        let unresolved = || Target::Unresolved(token.to_owned());
        let is_issue = self.numbering == Numbering::Issues && pattern!(r"#\d+$").is_match(token);
        let is_path = pattern!(r"/[A-Za-z]{0,3}-?\d[^/]*$|/.*\.md$").is_match(token);
        if !is_issue && !is_path {
            return self.here(token);
        }
        Some(match (self.elsewhere)(token) {
            Elsewhere::Here(name) => self
                .numbers
                .get(&number(&name))
                .map(Target::Ticket)
                .or_else(|| self.here(&name))
                .unwrap_or_else(unresolved),
            Elsewhere::Found { id, done } => Target::Outside { id, done },
            Elsewhere::Unknown => unresolved(),
        })
    }

    fn here(&self, token: &str) -> Option<Target> {
        let name = stem(token.trim_start_matches('#'));
        let known = self.stems.get(&name).filter(|_| name.contains(['-', '_']) || token.contains('.'));
        let numbered = pattern!(r"^(\d+(?:\.\d+)*[a-z]?)(?:$|[-_]\D)").captures(&name);
        let found = match numbered {
            _ if known.is_some() => known,
            // Two files may share a number, and then the number in a heading must not choose between them.
            Some(found) if self.numbers.0.contains_key(&number(&found[1])) => self.numbers.get(&number(&found[1])),
            Some(found) => self.schemes.get(&found[1]),
            None if pattern!(r"^(?:[a-z]+-)*[a-z]*\d+[a-z]?$").is_match(&name) => {
                let plain = name.strip_prefix(['t', 'i']).map(|rest| rest.trim_start_matches('-'));
                let found = self.numbers.get(&number(&name)).or_else(|| self.schemes.get(&name));
                return found.or_else(|| self.numbers.get(&number(plain?))).map(Target::Ticket);
            }
            None if name.len() < token.len() && !token.starts_with('#') => None,
            None => return None,
        };
        Some(found.map_or_else(|| Target::Unresolved(token.to_owned()), Target::Ticket))
    }
}

/// An id without the zeros that pad it.
pub fn number(id: &str) -> String {
    id.trim_start_matches('0').to_lowercase()
}

/// A file's name in lower case, without its extension.
pub fn stem(file: &str) -> String {
    let file = fold(file).to_lowercase();
    file.strip_suffix(".md").or(file.strip_suffix(".markdown")).unwrap_or(&file).to_owned()
}
