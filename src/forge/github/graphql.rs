//! What only GitHub's GraphQL API has: whether a thread is resolved, who may push, and a draft's state.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::GitHub;
use crate::forge::api::MOST_PAGES;
use crate::forge::client::Method;
use crate::forge::github_json::{User, login};
use crate::forge::issues::Comment;
use crate::forge::threads::{Conversation, Review, ReviewThread, ThreadAddress, Verdict};
use crate::forge::{ForgeError, Product, Result};

/// The fields that comments and reviews share.
const COMMENT: &str = "fullDatabaseId url body viewerDidAuthor author { login }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection<T> {
    nodes: Vec<Option<T>>,
    page_info: Option<PageInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    is_resolved: bool,
    path: String,
    /// Not set once the line has changed.
    line: Option<u64>,
    original_line: Option<u64>,
    comments: Connection<CommentNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentNode {
    full_database_id: Option<String>,
    url: String,
    body: String,
    viewer_did_author: bool,
    author: Option<User>,
    /// A review has these itself, and a comment in a thread through its review.
    #[serde(flatten)]
    own: Standing,
    pull_request_review: Option<Standing>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Standing {
    state: String,
    author_can_push_to_repository: bool,
}

impl From<CommentNode> for Comment {
    fn from(node: CommentNode) -> Self {
        let review = node.pull_request_review.unwrap_or(node.own);
        Self {
            id: node.full_database_id.unwrap_or_else(|| node.url.clone()),
            url: node.url,
            author: login(node.author),
            body: node.body,
            // A review that is still being written is shown to its author, but has not been said yet.
            is_trusted: review.author_can_push_to_repository && review.state != "PENDING",
            is_by_viewer: node.viewer_did_author,
        }
    }
}

impl GitHub {
    pub(super) fn read_conversation(&self, number: u64) -> Result<Conversation> {
        let standing = "state authorCanPushToRepository";
        let comments = format!("comments(last: 100) {{ nodes {{ {COMMENT} pullRequestReview {{ {standing} }} }} }}");
        let threads =
            self.nodes(number, "reviewThreads", &format!("id isResolved path line originalLine {comments}"))?;
        let threads = threads.into_iter().map(|thread: ThreadNode| ReviewThread {
            address: ThreadAddress::Id(thread.id),
            file: Some(thread.path),
            line: thread.line.or(thread.original_line),
            is_resolved: thread.is_resolved,
            comments: thread.comments.nodes.into_iter().flatten().map(Comment::from).collect(),
        });
        let reviews = self.nodes(number, "reviews", &format!("{COMMENT} {standing}"))?;
        let review = |node: CommentNode| {
            let verdict = match node.own.state.as_str() {
                "APPROVED" => Verdict::Approved,
                "CHANGES_REQUESTED" | "COMMENTED" => Verdict::Remarks,
                _ => Verdict::Void,
            };
            Review { verdict, text: node.into() }
        };
        let reviews: Vec<_> = reviews.into_iter().map(review).collect();
        let has_text = reviews.iter().any(|review| !review.text.body.is_empty());
        let comments: Vec<CommentNode> = if has_text { self.nodes(number, "comments", COMMENT)? } else { Vec::new() };
        Ok(Conversation {
            threads: threads.collect(),
            reviews,
            comments: comments.into_iter().map(Comment::from).collect(),
        })
    }

    pub(super) fn reply_in_thread(&self, thread: &str, body: &str) -> Result<String> {
        let mutation = "mutation($thread: ID!, $body: String!) { \
                        addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $thread, body: $body}) \
                        { comment { url } } }";
        let variables = json!({"thread": thread, "body": body});
        self.api.paced(|| self.graphql(mutation, variables, "/addPullRequestReviewThreadReply/comment/url"))
    }

    pub(super) fn set_draft(&self, node_id: &str, draft: bool) -> Result<()> {
        let name = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let mutation = format!("mutation($id: ID!) {{ {name}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}");
        self.api.paced(|| self.graphql::<IgnoredAny>(&mutation, json!({"id": node_id}), "")).map(drop)
    }

    /// Every page of one of a pull request's lists.
    fn nodes<T: DeserializeOwned>(&self, number: u64, list: &str, fields: &str) -> Result<Vec<T>> {
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!, $after: String) {{ \
             repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ \
             list: {list}(first: 100, after: $after) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {fields} }} }} }} }} }}"
        );
        let (owner, name) = self.repository.name.split_once('/').unwrap_or_default();
        let (mut all, mut after) = (Vec::new(), None::<String>);
        for _ in 0..MOST_PAGES {
            let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
            let page: Connection<T> = self.graphql(&query, variables, "/repository/pullRequest/list")?;
            all.extend(page.nodes.into_iter().flatten());
            after = page.page_info.filter(|info| info.has_next_page).and_then(|info| info.end_cursor);
            if after.is_none() {
                return Ok(all);
            }
        }
        Err(ForgeError::Unreadable { path: list.to_owned(), why: format!("it has more than {MOST_PAGES} pages") })
    }

    /// The part of the answer's data at the JSON pointer `part`. Errors come with the status 200.
    fn graphql<T: DeserializeOwned>(&self, query: &str, variables: Value, part: &str) -> Result<T> {
        let response =
            self.api.request(Method::Post, "graphql", Some(&json!({"query": query, "variables": variables})))?;
        let (mut answer, product, now) = (response.json::<Value>("graphql")?, Product::GitHub, Timestamp::now());
        let error = &answer["errors"][0];
        let why = error["message"].as_str().unwrap_or_default().to_owned();
        match error["type"].as_str() {
            _ if error.is_null() => {}
            Some("RATE_LIMITED" | "RATE_LIMIT") => {
                let until = now.checked_add(response.time_to_reset(now)).unwrap_or(now);
                return Err(ForgeError::RateLimited { product, until });
            }
            Some(_) => return Err(ForgeError::Impossible(format!("GitHub refused: {why}"))),
            // Such as a query that timed out.
            None => return Err(ForgeError::NoAnswer { product, why }),
        }
        serde_json::from_value(answer["data"].pointer_mut(part).map(Value::take).unwrap_or_default())
            .map_err(|error| ForgeError::Unreadable { path: "graphql".to_owned(), why: error.to_string() })
    }
}
