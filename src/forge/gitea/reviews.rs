//! Gitea's reviews. Its API has no threads: the comments on one line of one file are shown as one.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Gitea;
use super::issues::comment;
use crate::forge::client::Method;
use crate::forge::github_json::{CommentJson, Page, User};
use crate::forge::pulls::PullRecord;
use crate::forge::threads::{Conversation, Review, ReviewThread, ThreadAddress, Verdict};
use crate::forge::{ForgeError, Issue, IssueTracker as _, Result};

const UNSUBMITTED: &str = "PENDING";

#[derive(Deserialize)]
struct ReviewJson {
    #[serde(flatten)]
    text: CommentJson,
    state: String,
    #[serde(default)]
    dismissed: bool,
    comments_count: u64,
}

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    text: CommentJson,
    path: String,
    /// The line on the new side, or 0.
    position: u64,
    /// The line on the old side, or 0.
    original_position: u64,
    /// Set on the first comment of a conversation that has been resolved.
    resolver: Option<IgnoredAny>,
}

impl LineComment {
    fn place(&self) -> (String, u64, u64) {
        (self.path.clone(), self.position, self.original_position)
    }
}

impl Gitea {
    fn reviews_path(&self, number: u64) -> String {
        self.path(&format!("pulls/{number}/reviews"))
    }

    pub(super) fn read_conversation(&self, number: u64) -> Result<Conversation> {
        let mut reviews: Vec<ReviewJson> = self.api.list(&self.reviews_path(number), "")?;
        reviews.retain(|review| review.state != UNSUBMITTED);
        if reviews.is_empty() {
            return Ok(Conversation::default());
        }
        let writers = self.writers(&self.repository)?;
        let mut by_place = IndexMap::<_, Vec<CommentJson>>::new();
        for review in reviews.iter().filter(|review| review.comments_count > 0) {
            let path = format!("{}/{}/comments", self.reviews_path(number), review.text.id);
            let comments: Vec<LineComment> = self.api.get(&path)?;
            let resolved: Vec<_> = comments.iter().filter(|it| it.resolver.is_some()).map(LineComment::place).collect();
            for it in comments {
                by_place.entry((it.place(), resolved.contains(&it.place()))).or_default().push(it.text);
            }
        }
        let mut threads = Vec::new();
        for (((file, new_line, old_line), is_resolved), mut comments) in by_place {
            comments.sort_by_key(|it| it.id);
            threads.push(ReviewThread {
                address: ThreadAddress::Line { is_on_old_side: old_line > 0 },
                file: Some(file),
                line: Some(new_line.max(old_line)),
                is_resolved,
                comments: comments.into_iter().map(|json| comment(json, &writers)).collect(),
            });
        }
        let review = |json: ReviewJson| {
            let verdict = match json.state.as_str() {
                "APPROVED" => Verdict::Approved,
                "REQUEST_CHANGES" | "COMMENT" if !json.dismissed => Verdict::Remarks,
                _ => Verdict::Void,
            };
            Review { verdict, text: comment(json.text, &writers) }
        };
        let reviews: Vec<_> = reviews.into_iter().map(review).collect();
        let has_text = reviews.iter().any(|review| !review.text.body.is_empty());
        let comments = if has_text { self.comments(&Issue::own(number))? } else { Vec::new() };
        Ok(Conversation { threads, reviews, comments })
    }

    /// A reply is a review with one comment on the thread's line.
    pub(super) fn reply_in_thread(&self, pull: &PullRecord, thread: &ReviewThread, body: &str) -> Result<String> {
        let ThreadAddress::Line { is_on_old_side } = thread.address else {
            return self.write_comment(&Issue::own(pull.number), None, body);
        };
        self.refuse_unsubmitted_review(pull)?;
        let side = if is_on_old_side { "old_position" } else { "new_position" };
        let review = json!({"event": "COMMENT", "comments": [{"path": thread.file, side: thread.line, "body": body}]});
        Ok(self.api.write::<Page>(Method::Post, &self.reviews_path(pull.number), &review)?.html_url)
    }

    /// Gitea would submit a review that the token's owner is still writing along with ours.
    fn refuse_unsubmitted_review(&self, pull: &PullRecord) -> Result<()> {
        let reviews: Vec<ReviewJson> = self.api.list(&self.reviews_path(pull.number), "")?;
        // An administrator sees those of others too. A token may be unable to say whose it is.
        let is_ours = |user: &User| self.api.get::<User>("user").ok().is_none_or(|viewer| viewer.login == user.login);
        if reviews.iter().any(|review| review.state == UNSUBMITTED && review.text.user.as_ref().is_some_and(is_ours)) {
            let why = format!("a reply would publish your pending review of {}: submit or delete that first", pull.url);
            return Err(ForgeError::Impossible(why));
        }
        Ok(())
    }
}
