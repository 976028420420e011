//! The release binary as a whole process, beside GNU make and git in the same run. `cargo bench --bench speed` runs it
//! all; words after `--` pick groups. It needs GNU make, GNU time and pnpm.
#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark says that its work was not done")]

#[path = "../../tests/support/mod.rs"]
mod support;

mod graph;
mod measure;
mod night;
mod scale;
mod steps;
mod worktree;

const GROUPS: [(&str, fn()); 9] = [
    ("graph", graph::tickets),
    ("counts", night::counts),
    ("night", night::real_projects),
    ("check", night::contained_check),
    ("steps", steps::trivial),
    ("validate", steps::validate),
    ("memory", steps::memory),
    ("worktree", worktree::reuse),
    ("scale", scale::tenfold),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, group) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            group();
        }
    }
}
