//! Landlock: the kernel's own limits on the files that a process writes and the processes that it signals.

use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible as _, Ruleset, RulesetAttr as _, RulesetCreatedAttr as _, RulesetError,
    Scope, path_beneath_rules,
};

fn exactly() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// Whether processes can be contained here, and if not, why.
pub fn availability() -> Result<(), String> {
    // The first version of Landlock refuses every move between folders, which no build tool survives.
    static WORKS: LazyLock<bool> =
        LazyLock::new(|| exactly().handle_access(AccessFs::from_write(ABI::V2)).and_then(Ruleset::create).is_ok());
    WORKS.then_some(()).ok_or_else(|| "this kernel has no usable Landlock, which needs Linux 5.19 or later".to_owned())
}

/// Whether it governs signals too, as it does from Linux 6.12 on.
pub fn limits_signals() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| exactly().scope(Scope::Signal).and_then(Ruleset::create).is_ok());
    *WORKS
}

pub fn restrict_thread(writable: &[PathBuf]) -> io::Result<()> {
    let restrict = || -> Result<_, RulesetError> {
        let writing = AccessFs::from_write(ABI::V3);
        let ruleset = Ruleset::default().handle_access(writing)?.scope(Scope::Signal)?.create()?;
        ruleset.add_rules(path_beneath_rules(writable, writing))?.restrict_self()
    };
    availability().map_err(io::Error::other)?;
    restrict().map(drop).map_err(io::Error::other)
}
