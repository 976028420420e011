//! Comments on tickets and closes them, in local files or on the forge.

use serde::Serialize;

use super::data;
use super::tool_backlog::ToolBacklog;
use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::forge::{self, Issue};
use crate::formats::tickets::{self, Backlog};
use crate::ids::Status;
use crate::journal::{Start, StepResult};
use crate::plan;
use crate::problem::Code;

#[derive(Clone, Serialize)]
pub struct Remark {
    pub data: Option<String>,
    pub id: Option<String>,
    pub body: String,
    pub closes: bool,
}

/// Makes the remark. A tracker that refuses is the step's failure, which the inner error describes.
pub async fn deliver(scope: &Scope<'_>, start: Start, remark: Remark) -> Flow<Result<StepResult, String>> {
    if let Some(backlog) = ToolBacklog::of(scope, &remark) {
        return backlog.deliver(scope, start, remark).await;
    }
    let Remark { data, id, body, closes } = remark;
    let target = match &data {
        Some(name) => {
            let backlog = scope
                .resources
                .data
                .get(name)
                .and_then(|value| <Backlog as serde::Deserialize>::deserialize(value).ok());
            let backlog = backlog.ok_or_else(|| format!("`data.{name}` holds no tickets"))?;
            match (backlog.path_of(id.as_deref()), &id) {
                (Some(path), _) => path.to_owned(),
                (None, Some(id)) => return Err(format!("`data.{name}` has no ticket `{id}`").into()),
                (None, None) => {
                    return Ok(Ok(StepResult::new(Status::Skipped, "the tickets have no spec to comment on")));
                }
            }
        }
        None => id.filter(|id| Issue::parse(id).is_some()).ok_or("`id` must be an issue's number or URL".to_owned())?,
    };
    // A second walk finds its own comment by this, and another run's comment is left alone.
    let marker = format!("{}/{}", scope.engine.folder.id, scope.path);
    let done = StepResult::new(Status::Ok, format!("{} {target}", if closes { "closed" } else { "commented on" }));
    let comments = !body.trim().is_empty();
    let Some(issue) = Issue::parse(&target) else {
        let file = plan::within_project(&scope.engine.plan.project, &target)?;
        let edit = |current: Option<&[u8]>| {
            let gone = || crate::problem::Problem::error(Code::Data, format!("{file} no longer exists"));
            let mut bytes = current.ok_or_else(gone)?.to_vec();
            if comments {
                bytes = tickets::comment(&file, &bytes, &body, &marker)?;
            }
            Ok(if closes { tickets::close(&file, &bytes)? } else { bytes })
        };
        return data::edit_checkout(scope, start, &file, edit).await.map(|()| Ok(done));
    };
    let plan = std::sync::Arc::clone(&scope.engine.plan);
    let url = scope.engine.blocking(move || {
        let forge = forge::connect(&plan.project, issue.repository.as_ref(), forge::PATIENCE)?;
        let (tracker, issue) = (forge.tracker(), Issue { repository: None, ..issue });
        let comment = comments.then(|| tracker.comment(&issue, &body, &marker)).transpose()?;
        if closes { tracker.close(&issue).map(Some) } else { Ok(comment) }
    });
    Ok(url.await.map(|url| StepResult { url, ..done }).map_err(|error| error.to_string()))
}
