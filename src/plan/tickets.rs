//! Fetches a backlog: from a folder, or from the forge where the source names an issue.

use std::collections::HashMap;
use std::path::Path;

use crate::forge::{self, ForgeError, Issue, IssueRecord, IssueTracker, Repository};
use crate::formats::tickets::{
    self, Backlog, Conventions, Draft, Elsewhere, Entry, Numbering, Page, Standing, Status, Tracker,
};
use crate::formats::{Files, Reading};
use crate::problem::{Code, Problem, Problems};
use crate::store::Store;

/// Whether a source of tickets names something other than files.
pub fn names_tracker(source: &str) -> bool {
    Issue::parse(source).is_some() || source.contains("://")
}

/// A source of tickets counts from `folder` if it leads somewhere from there, and otherwise from the top of the project.
pub fn source_from(project: &Path, folder: impl AsRef<Path>, source: String) -> String {
    let without_tag = source.split('#').next().unwrap_or_default();
    let folder = folder.as_ref();
    let is_there =
        !without_tag.is_empty() && !names_tracker(&source) && project.join(folder).join(without_tag).exists();
    if is_there { folder.join(source).to_string_lossy().into_owned() } else { source }
}

pub fn fetch_tickets(store: &Store, source: &str, files: &dyn Files) -> Result<Reading, Problems> {
    if !names_tracker(source) {
        // One folder has one id, however it is spelt.
        let inside = Path::new(source).strip_prefix(&store.project).map(|inside| Path::new(".").join(inside));
        return tickets::read(&inside.map_or(source.into(), |inside| inside.to_string_lossy().into_owned()), files);
    }
    let conventions = Conventions::find("", files);
    let parent = parent(source, &conventions)?;
    let backlog = forge::connect(&store.project, parent.repository.as_ref(), forge::PATIENCE)
        .and_then(|forge| read(forge.tracker(), &parent, &conventions))
        .map_err(|error| Problem::error(Code::Tracker, format!("cannot read the tickets of `{source}`: {error}")))?;
    if backlog.tickets.is_empty() {
        let help = "name the spec's issue: its tickets are its sub-issues, its task list, or say `Part of #N`";
        return Err(Problem::error(Code::Tickets, format!("there are no tickets under {}", backlog.id))
            .help(help)
            .into());
    }
    Ok(backlog.into_reading(Vec::new()))
}

/// The issue that `source` names. A bare number means what the repository's conventions say.
fn parent(source: &str, conventions: &Conventions) -> Result<Issue, Problem> {
    let refuse =
        |why: String| Problem::error(Code::Tracker, why).help("name an issue by its URL, or a folder of tickets");
    let page = Conventions::TRACKER_FILE;
    let Some(issue) = Issue::parse(source) else {
        let host = source.split('/').nth(2).unwrap_or_default();
        return Err(refuse(match forge::foreign_product(host) {
            Some(product) => format!("`{source}` is on {product}, which is not supported"),
            None => format!("`{source}` is not the URL of an issue"),
        }));
    };
    match &conventions.tracker {
        _ if issue.repository.is_some() => Ok(issue),
        Tracker::Unsupported(name) => Err(refuse(format!("{page} names the tracker {name}, which is not supported"))),
        Tracker::Local => {
            Err(refuse(format!("`{source}` is an issue's number, but {page} says that tickets are files")))
        }
        Tracker::Forge(Some(name)) => Ok(Issue { repository: Some(Repository::new(None, name)), ..issue }),
        Tracker::Forge(None) | Tracker::Unstated => Ok(issue),
    }
}

fn read(tracker: &(dyn IssueTracker + 'static), parent: &Issue, conventions: &Conventions) -> forge::Result<Backlog> {
    let record = tracker.issue(parent)?;
    let spec = Page::parse(&record.body);
    let mut family = Family { tracker, parent: record.issue()?, known: HashMap::new(), members: HashMap::new() };
    let on_map = record.labels.iter().any(|label| label.eq_ignore_ascii_case("wayfinder:map"));
    let mut drafts = Vec::new();
    for child in family.children(&record, &spec)? {
        let issue = child.issue()?;
        if issue != family.parent && family.members.insert(issue.clone(), family.id(&issue)).is_none() {
            drafts.push(Draft { on_map, ..family.draft(&child, conventions)? });
        }
    }
    let decisions = on_map || drafts.iter().all(Draft::is_decision);
    // A blocker that could not be looked up must fail the reading, or a passing fault would change the plan.
    let mut failure = None;
    let tickets = tickets::resolve_holds(drafts, Numbering::Issues, &mut |reference| match failure {
        Some(_) => Elsewhere::Unknown,
        None => family.find(reference).map_err(|error| failure = Some(error)).unwrap_or(Elsewhere::Unknown),
    });
    let (id, title) = (record.url, record.title);
    let backlog = Backlog {
        spec_file: Some(id.clone()),
        id,
        title,
        local: false,
        decisions,
        tool: None,
        spec: spec.text,
        tickets,
    };
    failure.map_or(Ok(backlog), Err)
}

/// A parent issue, its children and the issues that they name.
struct Family<'a> {
    tracker: &'a (dyn IssueTracker + 'static),
    parent: Issue,
    known: HashMap<Issue, Option<IssueRecord>>,
    /// The children, with their ids.
    members: HashMap<Issue, String>,
}

impl Family<'_> {
    /// The sub-issues. Failing those: what the parent's task list names, and the issues that name it as their parent.
    fn children(&mut self, parent: &IssueRecord, spec: &Page) -> forge::Result<Vec<IssueRecord>> {
        let mut children = self.tracker.sub_issues(parent)?;
        if !children.is_empty() {
            return Ok(children);
        }
        let mut claiming = Vec::new();
        for record in self.tracker.issues_since(parent)? {
            let named = Page::parse(&record.body).parent_issue();
            if named.and_then(|named| self.issue(&named)).as_ref() == Some(&self.parent) {
                claiming.push(record.clone());
            }
            self.known.insert(record.issue()?, Some(record));
        }
        for listed in spec.listed_issues() {
            if let Some(issue) = self.issue(&listed) {
                children.extend(self.record(&issue)?.filter(|record| !record.is_pull_request).cloned());
            }
        }
        children.extend(claiming);
        Ok(children)
    }

    fn draft(&mut self, record: &IssueRecord, conventions: &Conventions) -> Result<Draft, ForgeError> {
        let issue = record.issue()?;
        let mut page = Page::parse(&record.body);
        page.heading = record.title.clone();
        page.labels = record.labels.clone();
        let blockers = self.tracker.blockers(record)?;
        // Beside native blockers, the text can add to them but no longer holds the ticket.
        page.blockers.iter_mut().for_each(|entry| entry.strict &= blockers.is_empty());
        for blocker in blockers {
            page.blockers.insert(0, Entry { text: blocker.url.clone(), strict: true });
            self.known.insert(blocker.issue()?, Some(blocker));
        }
        let labelled = conventions.status_of_labels(record.labels.iter().map(String::as_str));
        let flaw = if issue.repository != self.parent.repository {
            Some("it belongs to another repository".to_owned())
        } else if record.has_open_sub_issues {
            Some("it has open sub-issues, so it is a source of its own".to_owned())
        } else {
            labelled.is_none().then(|| format!("it lacks the label `{}`", conventions.ready_label()))
        };
        let closed = |word: &str, standing| Status { word: word.to_owned(), standing };
        let status = match labelled {
            _ if record.is_dropped => closed("not-planned", Standing::Dropped),
            _ if record.is_closed => closed("closed", Standing::Built),
            labelled => labelled.unwrap_or(Status { word: String::new(), standing: Standing::Unknown }),
        };
        if status.standing == Standing::Open {
            page.add_discussion(&self.tracker.discussion(record)?);
        }
        let url = record.url.clone();
        Ok(Draft { id: self.id(&issue), file: url.clone(), path: url, page, status, on_map: false, flaw })
    }

    fn find(&mut self, reference: &str) -> forge::Result<Elsewhere> {
        let Some(issue) = self.issue(reference) else { return Ok(Elsewhere::Unknown) };
        if let Some(id) = self.members.get(&issue) {
            return Ok(Elsewhere::Here(id.clone()));
        }
        let id = self.id(&issue);
        Ok(self.record(&issue)?.map_or(Elsewhere::Unknown, |record| Elsewhere::Found { id, done: record.is_closed }))
    }

    /// The issue that a text of this family names. One on another server is never followed.
    fn issue(&self, reference: &str) -> Option<Issue> {
        let (issue, home) = (Issue::parse(reference)?, self.parent.repository.as_ref()?);
        let named = issue.repository.clone().unwrap_or_else(|| home.clone());
        let repository = Some(Repository { host: home.host.clone(), name: named.name });
        (named.host.is_none() || named.host == home.host).then_some(Issue { repository, ..issue })
    }

    fn id(&self, issue: &Issue) -> String {
        if issue.repository == self.parent.repository { issue.number.to_string() } else { issue.to_string() }
    }

    fn record(&mut self, issue: &Issue) -> forge::Result<Option<&IssueRecord>> {
        if !self.known.contains_key(issue) {
            self.known.insert(issue.clone(), self.tracker.find_issue(issue)?);
        }
        Ok(self.known[issue].as_ref())
    }
}
