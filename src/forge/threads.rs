//! Review threads: whose words count, and which have had their answer.
//!
//! A reply of ours ends in a marker that names the comment which it answers. So the forge itself remembers what has
//! been answered, for every run, and a thread opens again as soon as a reviewer adds to it.

use schemars::JsonSchema;
use serde::Serialize;

use super::issues::Comment;

/// What has been said on a pull request, by anyone.
#[derive(Debug, Default)]
pub struct Conversation {
    pub threads: Vec<ReviewThread>,
    /// Oldest first.
    pub reviews: Vec<Review>,
    /// The comments outside threads. They are read only to find our answers to reviews.
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone)]
pub struct ReviewThread {
    pub address: ThreadAddress,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub is_resolved: bool,
    pub comments: Vec<Comment>,
}

/// What a forge needs in order to reply in a thread.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ThreadAddress {
    Id(String),
    /// The thread is known by its file and line, on the old or the new side of the diff.
    Line {
        is_on_old_side: bool,
    },
    /// It is the text of a review, which is answered by a comment on the pull request.
    Review,
}

#[derive(Debug)]
pub struct Review {
    pub verdict: Verdict,
    pub text: Comment,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Approved,
    /// It asks for changes, or only comments.
    Remarks,
    /// It was dismissed, or has not been submitted.
    Void,
}

/// An unresolved thread, as a pipeline sees it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Thread {
    /// Names its latest comment, which is what a reply answers.
    pub id: String,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub url: String,
    /// Whether that comment has had a reply from a run.
    pub answered: bool,
    pub comments: Vec<Remark>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Remark {
    pub author: String,
    pub body: String,
}

/// The key of the marker in a reply to the comment `id`.
pub(super) fn reply_key(id: &str) -> String {
    format!("reply to {id}")
}

impl Conversation {
    /// The unresolved threads. A review's own text counts as one until its author approves.
    pub(super) fn open_threads(&self) -> Vec<ReviewThread> {
        let stands = |(index, review): &(usize, &Review)| {
            let approves =
                |later: &Review| later.verdict == Verdict::Approved && later.text.author == review.text.author;
            review.verdict == Verdict::Remarks
                && !review.text.body.trim().is_empty()
                && !self.reviews[*index..].iter().any(approves)
        };
        let reviews = self.reviews.iter().enumerate().filter(stands).map(|(_, review)| ReviewThread {
            address: ThreadAddress::Review,
            file: None,
            line: None,
            is_resolved: false,
            comments: vec![Comment { id: format!("review-{}", review.text.id), ..review.text.clone() }],
        });
        reviews.chain(self.threads.iter().filter(|thread| !thread.is_resolved).cloned()).collect()
    }

    /// Our reply to the comment `id`. A marker that an outsider wrote does not count.
    pub(super) fn reply_to(&self, id: &str, pull_author: &str) -> Option<&Comment> {
        let key = reply_key(id);
        let mut all = self.threads.iter().flat_map(|thread| &thread.comments).chain(&self.comments);
        all.find(|it| it.has_marker_for(&key) && (it.is_trusted || it.is_by_viewer || it.author == pull_author))
    }

    /// The open threads with only the words of people who may write, and the number of comments that were left out.
    pub(super) fn for_pipelines(&self, pull_author: &str) -> (Vec<Thread>, usize) {
        let open = self.open_threads();
        let comments = open.iter().flat_map(|thread| &thread.comments);
        let left_out = comments.filter(|it| !it.is_trusted && !it.has_marker()).count();
        let threads = open.into_iter().filter_map(|ReviewThread { file, line, mut comments, .. }| {
            comments.retain(|it| it.is_trusted || it.is_by_viewer && it.has_marker());
            let Comment { id, url, .. } = comments.iter().rfind(|it| !it.has_marker())?.clone();
            let answered = self.reply_to(&id, pull_author).is_some();
            let comments = comments.into_iter().map(|it| Remark { author: it.author, body: it.body }).collect();
            Some(Thread { id, file, line, url, answered, comments })
        });
        (threads.collect(), left_out)
    }
}
