//! Strict reading of YAML. `serde_yaml` is named here alone.

mod edit;
mod emit;
mod explain;
mod locate;
mod read;
mod typed;

pub use self::edit::edit;
pub use self::locate::Locator;
pub use self::read::{LARGEST, drop_keys, is_yaml, parse, parse_past_duplicates, too_large};
pub use self::typed::typed;
