//! Marks tickets as done in a backlog that another tool keeps, in that tool's own way.

use serde::Deserialize as _;

use super::data;
use super::tracker::Remark;
use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::forge::beads;
use crate::formats::tickets::{self, Backlog, Tool};
use crate::ids::Status;
use crate::journal::{Start, StepResult};
use crate::plan::{self, Folder};
use crate::problem::{Code, Problem};

pub struct ToolBacklog {
    tool: Tool,
    backlog: Backlog,
}

impl ToolBacklog {
    /// The backlog that `remark` is for, if a tool keeps it.
    pub fn of(scope: &Scope<'_>, remark: &Remark) -> Option<Self> {
        let backlog = Backlog::deserialize(scope.resources.data.get(remark.data.as_ref()?)?).ok()?;
        Some(Self { tool: backlog.tool?, backlog })
    }

    /// Makes the remark. A tool that refuses is the step's failure, which the inner error describes.
    pub async fn deliver(self, scope: &Scope<'_>, start: Start, remark: Remark) -> Flow<Result<StepResult, String>> {
        let Self { tool, backlog } = self;
        let Some(key) = remark.id.filter(|_| remark.closes) else {
            return Ok(Ok(StepResult::new(Status::Skipped, format!("a backlog of {tool} takes no comments"))));
        };
        let ticket = backlog.tickets.iter().find(|ticket| ticket.key == key);
        let ticket =
            ticket.ok_or_else(|| format!("`data.{}` has no ticket `{key}`", remark.data.unwrap_or_default()))?;
        let project = &scope.engine.plan.project;
        let file = plan::within_project(project, &ticket.path)?;
        let done = StepResult::new(Status::Ok, format!("closed {} in {file}", ticket.id));
        if tool == Tool::Beads {
            let (export, id) = (project.join(&file), ticket.id.clone());
            let closed = scope.engine.blocking(move || beads::close(&export, &id, &remark.body)).await;
            return Ok(closed.map(|()| done).map_err(|error| error.to_string()));
        }
        let edit = |current: Option<&[u8]>| {
            let current = current.ok_or_else(|| Problem::error(Code::Data, format!("{file} no longer exists")))?;
            Ok(tickets::close_in_tool(tool, &backlog, ticket, current, &Folder(project))?)
        };
        data::edit_checkout(scope, start, &file, edit).await.map(|()| Ok(done))
    }
}
