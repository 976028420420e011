//! What a file in a feature's folder is, as far as its name tells.

use super::names::stem;
use super::words::fold;
use crate::formats::pattern;

pub const TICKET_FOLDERS: [&str; 2] = ["issues", "tickets"];

/// What a file's name starts with: `01`, `07a`, `2.1` or `T03`.
pub fn id(file: &str) -> Option<String> {
    let numbered =
        pattern!(r"(?i)^(?:(?:issue|ticket)[-_ ]?)?(\d+(?:\.\d+)*(?:[a-z](?-u:\b))?|[a-z]{1,5}-?\d+(?-u:\b))");
    Some(numbered.captures(&fold(file).replace('_', "-"))?[1].to_owned())
}

pub fn is_ticket_folder(name: &str) -> bool {
    TICKET_FOLDERS.contains(&name.to_lowercase().as_str())
}

pub fn is_markdown(name: &str) -> bool {
    pattern!(r"(?i)^[^.].*\.(?:md|markdown)$").is_match(name)
}

pub fn is_map(name: &str) -> bool {
    name.eq_ignore_ascii_case("map.md")
}

/// Whether a file is named like a spec: `spec.md`, or less surely `shop-spec.md`.
pub fn is_spec(name: &str) -> bool {
    is_markdown(name) && (is_plain_spec(name) || pattern!(r"^\D.*[-_.](?:spec|prd)$").is_match(&stem(name)))
}

fn is_plain_spec(name: &str) -> bool {
    pattern!(r"^(?:spec|specification|prd)(?:[-_. ]v?[\d.]+)?$|^00?[-_](?:spec|prd)$").is_match(&stem(name))
}

/// The spec among the names in a feature's folder.
pub fn spec(names: &[String]) -> Option<&String> {
    let is_flat = !names.iter().any(|name| is_ticket_folder(name));
    // Among tickets, `T6-write-spec.md` is one of them, while `v2-spec.md` is not.
    let is_ticket = |name: &str| is_flat && id(name).is_some() && pattern!(r"\d[-_ ].+[-_.]").is_match(&stem(name));
    names.iter().filter(|name| is_spec(name) && !is_ticket(name)).max_by_key(|name| {
        let stem = stem(name);
        (stem == "spec", stem == "prd", stem.len(), stem)
    })
}

/// Whether a file is one that lies among tickets without being one, such as the report of a run.
pub fn is_companion(name: &str) -> bool {
    let is_note = pattern!(r"^(?:00?[-_])?(?:readme|index)$|^_?template$|^(?:flock-)?report$").is_match(&stem(name));
    is_note || is_plain_spec(name) || is_map(name)
}

/// Whether a file may as well be a spec or a report as a ticket to write one.
pub fn is_doubtful(name: &str) -> bool {
    id(name).is_none() && pattern!(r"[-_.](?:spec|prd|report)$").is_match(&stem(name))
}
