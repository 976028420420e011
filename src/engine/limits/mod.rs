//! What a step waits for before it starts: its prerequisites, a job slot, the budget and the provider.

pub(super) mod admission;
pub(super) mod cores;
pub(super) mod parking;
pub(super) mod provider;
pub(super) mod schedule;
