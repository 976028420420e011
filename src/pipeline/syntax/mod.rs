//! Steps and workers as they are written in YAML.

pub(super) mod kinds;
pub(super) mod profile;
pub(super) mod publish;
pub(super) mod step;
