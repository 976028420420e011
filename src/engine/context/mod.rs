//! What a step can see from where it stands, and what it inherits from the steps around it.

pub(super) mod inherited;
pub(super) mod run_view;
pub(super) mod scope;
pub(super) mod visited;
