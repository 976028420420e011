//! Tells people about plans, runs and mistakes. It reads a `Plan` and a `RunState`, and changes neither.

mod text;

pub use self::text::printable;
