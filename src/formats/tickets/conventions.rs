//! What a repository says of its tickets under `docs/agents/`: which tracker it uses, and its names for the labels.

use std::collections::HashMap;

use super::State;
use super::page::Page;
use super::status::{Standing, Status, is_hedged, word};
use super::words::{essence, fold};
use crate::formats::Files;
use crate::formats::pattern;
use crate::problem::Source;

const ROLES: [&str; 5] = ["needs-triage", "needs-info", "ready-for-agent", "ready-for-human", "wontfix"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Tracker {
    #[default]
    Unstated,
    Local,
    /// GitHub, GitLab or Gitea, with the repository that holds the issues if the page gives one as `--repo OWNER/NAME`.
    Forge(Option<String>),
    Unsupported(String),
}

#[derive(Debug, Default)]
pub struct Conventions {
    pub tracker: Tracker,
    /// The repository's labels, each with the role that it has.
    renamed: HashMap<String, &'static str>,
}

impl Conventions {
    pub const TRACKER_FILE: &str = "docs/agents/issue-tracker.md";
    const LABELS_FILE: &str = "docs/agents/triage-labels.md";

    /// Reads the pages that lie nearest above `folder`.
    pub fn find(folder: &str, files: &dyn Files) -> Self {
        let nearest = |name: &str| {
            let mut paths = std::path::Path::new(folder).ancestors().map(|above| above.join(name));
            let bytes = paths.find_map(|path| files.read(&path.to_string_lossy()).ok());
            bytes.map(|bytes| fold(&Source::decode(name, &bytes).text)).unwrap_or_default()
        };
        Self { tracker: tracker(&nearest(Self::TRACKER_FILE)), renamed: renamed(&nearest(Self::LABELS_FILE)) }
    }

    /// The repository's name for `ready-for-agent`.
    pub fn ready_label(&self) -> &str {
        let ready = self.renamed.iter().filter(|(_, role)| **role == "ready-for-agent");
        ready.map(|(label, _)| label.as_str()).min().unwrap_or("ready-for-agent")
    }

    /// The meaning of what a ticket gives as its status.
    pub fn status(&self, written: &str) -> Status {
        let status = self.status_of_word(written);
        let state = status.standing.state();
        // An unfilled template lists several: `todo | in-progress | done`. `done, AFK` is only one.
        let folded = fold(written);
        let listed =
            pattern!(r"[(—]|\s[–-]+\s").split(&folded).next().unwrap_or_default().split(['|', ',', '→']).skip(1);
        let is_mixed = listed
            .map(|other| self.status_of_word(other).standing)
            .any(|other| !matches!(other, Standing::Unknown | Standing::Open) && other.state() != state);
        if state != State::NeedsDecision && is_mixed || state == State::Done && is_hedged(written) {
            return Status { word: folded.trim().to_lowercase(), standing: Standing::Unknown };
        }
        status
    }

    fn status_of_word(&self, written: &str) -> Status {
        let word = word(written);
        let standing = Standing::of(self.renamed.get(&word).copied().unwrap_or(&word));
        Status { word, standing }
    }

    /// A page's status, and what is wrong if it gives two.
    pub(super) fn status_of_page(&self, page: &Page) -> (Status, Option<String>) {
        let labelled = self.status_of_labels(page.labels.iter().map(String::as_str));
        let mut given = page.statuses.iter().map(|(_, written)| self.status(written));
        let Some(first) = given.next() else {
            let done = page.labels.iter().map(|label| self.status(label)).find(|it| it.standing.state() == State::Done);
            return (done.or(labelled).unwrap_or(Status { word: String::new(), standing: Standing::Unknown }), None);
        };
        // Labels are left behind when a ticket is closed, so they contradict only one that is open.
        let mut others = given.chain(labelled.filter(|_| first.standing == Standing::Open));
        match others
            .find(|other| other.standing != Standing::Unknown && other.standing.state() != first.standing.state())
        {
            Some(other) => {
                let conflict = format!("it has two statuses, `{}` and `{}`", first.word, other.word);
                (Status { standing: Standing::Unknown, ..first }, Some(conflict))
            }
            None => (first, None),
        }
    }

    /// The status that a set of labels gives. Only the five roles count, and one that asks for a person wins.
    pub fn status_of_labels<'a>(&self, labels: impl IntoIterator<Item = &'a str>) -> Option<Status> {
        let roles = labels.into_iter().filter_map(|label| {
            let word = word(label);
            let role = self.renamed.get(&word).copied().or_else(|| ROLES.into_iter().find(|role| *role == word))?;
            Some(Status { word, standing: Standing::of(role) })
        });
        roles.min_by_key(|status| status.standing == Standing::Open)
    }
}

/// The page is prose. Its heading names the tracker; failing that, the first product that it mentions is taken.
fn tracker(text: &str) -> Tracker {
    let named = pattern!(r"(?im)^\W*(?:issue\s+tracker|问题跟踪\p{Han}*)\W*?[:—–-]\s*(\S.*)$").captures(text);
    let named = named.map(|found| found[1].trim_matches(['*', '`', ' ', '\r']).to_owned());
    let products = pattern!(
        r"(?i)(github|gitlab|gitea|forgejo)|(local|markdown|\.scratch|本地)|(?-u:\b)(linear|jira|beads)(?-u:\b)"
    );
    match (products.captures(named.as_deref().unwrap_or(text)), &named) {
        (Some(found), _) if found.get(1).is_some() => {
            let repository = pattern!(r"(?:--repo|-R)[ =]([\w.-]+/[\w.-]*\w)").captures(text);
            let repository = repository.map(|found| found[1].to_owned());
            Tracker::Forge(repository.filter(|name| !essence(name).starts_with("owner")))
        }
        (Some(found), _) if found.get(2).is_some() => Tracker::Local,
        (_, Some(name)) => Tracker::Unsupported(name.clone()),
        (Some(found), None) => Tracker::Unsupported(found[0].to_owned()),
        (None, None) => Tracker::Unstated,
    }
}

/// The table has the role in its first column and the repository's label in its second.
fn renamed(text: &str) -> HashMap<String, &'static str> {
    let mut renamed = HashMap::new();
    for row in text.lines() {
        let mut cells = row.trim().trim_start_matches('|').split('|').map(word);
        if let (Some(role), Some(label)) = (cells.next(), cells.next())
            && let Some(role) = ROLES.into_iter().find(|known| *known == role)
            && !label.is_empty()
        {
            renamed.entry(label).or_insert(role);
        }
    }
    renamed
}
