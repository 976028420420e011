//! What each kind of step does. `interpreter` chooses among these.

pub(super) mod agent_calls;
pub(super) mod answers;
pub(super) mod check;
pub(super) mod command;
pub(super) mod compound;
pub(super) mod conversation;
pub(super) mod data;
pub(super) mod for_each;
pub(super) mod gate;
pub(super) mod integrate;
pub(super) mod loops;
pub(super) mod missing_tool;
pub(super) mod overlap;
pub(super) mod parallel;
pub(super) mod publish;
pub(super) mod pull_request;
pub(super) mod tool_backlog;
pub(super) mod tracker;
pub(super) mod until;
pub(super) mod uses;
pub(super) mod wait;
pub(super) mod worker;
