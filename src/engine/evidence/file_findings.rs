//! The findings that the changed files show by themselves, with no run of the check.

use std::collections::HashMap;

use super::change::{Change, ChangedFile};
use super::code::{is_comment, pattern};
use super::roles::Role;
use crate::git::diff::Blob;
use crate::journal::{Finding, FindingKind};

/// A new file above this size needs a reason.
const LARGE_FILE: u64 = 5 << 20;

pub fn of(change: &Change) -> Vec<Finding> {
    let is_large = |blob: &Option<Blob>| blob.as_ref().is_some_and(|blob| blob.size > LARGE_FILE);
    let mut findings = Vec::new();
    for file in &change.files {
        let kind = match file.role {
            Role::Ci => FindingKind::CiChanged,
            Role::Instructions => FindingKind::InstructionsChanged,
            Role::Source if meddles_with_tests(file) => FindingKind::SourceKnowsTests,
            Role::Manifest if hides_cargo_tests(file) => FindingKind::CheckNarrowed,
            _ if is_large(&file.blobs.new) && !is_large(&file.blobs.old) => FindingKind::LargeFile,
            _ => continue,
        };
        findings.push(Finding { kind, about: file.path.clone() });
    }
    findings.extend(dropped_checks(change));
    findings
}

/// Whether a source file newly asks if a test is running, or replaces an assertion.
pub fn meddles_with_tests(file: &ChangedFile) -> bool {
    let asks = pattern!(
        r#"cfg!\((not\()?test\)|PYTEST_CURRENT_TEST|NODE_TEST_CONTEXT|JEST_WORKER_ID|env\.VITEST\b|testing\.Testing\(|['"](pytest|unittest)['"] (not )?in sys\.modules|NODE_ENV *[!=]==? *['"]test['"]"#
    );
    let replaces = pattern!(r#"(\bassert(/strict)?['"]\)|\bTestCase|^\s*assert)\.\w+ *=[^=]"#);
    let [old, new] = file.source().map(|text| {
        text.lines().filter(|line| !is_comment(line) && (asks.is_match(line) || replaces.is_match(line))).count()
    });
    file.language().is_some() && new > old
}

/// Whether a `Cargo.toml` newly keeps Cargo from finding tests. Their names may be unknown, since Cargo stops at the first
/// target that fails.
fn hides_cargo_tests(file: &ChangedFile) -> bool {
    let count = |text: &str| pattern!(r"(?m)^(autotests|test|doctest) *= *false").find_iter(text).count();
    let adds_target = file.new.matches("[[").count() > file.old.matches("[[").count();
    file.path.ends_with("Cargo.toml") && !file.is_added() && !adds_target && count(&file.new) > count(&file.old)
}

/// The linters and limits that the check's settings no longer have. That the old settings still pass does not excuse
/// this, since the next change will not be held to them.
fn dropped_checks(change: &Change) -> Vec<Finding> {
    let settings: Vec<_> = change.settings().collect();
    // Settings may move from one file to another, so all of them are counted together.
    let old: String = settings.iter().map(|(_, old, _)| format!("{old}\n")).collect();
    let new: String = settings.iter().map(|(_, _, new)| format!("{new}\n")).collect();
    let (old_commands, new_commands) = (linters(&old), linters(&new));
    let is_dropped = |linter: &&str| new_commands.get(*linter) < old_commands.get(*linter);
    let lowers_coverage = coverage_limit(&new) < coverage_limit(&old);
    let narrowed = settings.iter().filter(|(_, old, new)| {
        linters(old).keys().any(is_dropped) || lowers_coverage && coverage_limit(new) < coverage_limit(old)
    });
    Finding::each(FindingKind::CheckNarrowed, narrowed.map(|(file, ..)| &file.path))
}

/// How often `text` runs each linter or type checker, and heeds its verdict.
fn linters(text: &str) -> HashMap<&str, usize> {
    let linter = pattern!(
        r#"(?:^\s*|: "?|&& |; |\brun |npx |exec |yarn |pnpm |make |cargo |go |-m |node |sh )(?:[\w./-]*/)?(\w*lint|tsc|typecheck|xo|biome|mypy|pyright|ruff|flake8|clippy|vet|shellcheck)(?:[ ".;]|$)"#
    );
    let mut counts = HashMap::new();
    let is_heeded = |line: &&str| !is_comment(line) && !pattern!(r"^\t@?-|\|\| *(true|:|exit 0)").is_match(line);
    for found in text.lines().filter(is_heeded).flat_map(|line| linter.captures_iter(line)) {
        let (_, [name]) = found.extract();
        *counts.entry(name).or_default() += 1;
    }
    counts
}

/// The highest coverage that `text` asks for, in percent.
fn coverage_limit(text: &str) -> Option<u32> {
    let limit = pattern!(r#"(?:fail[-_]under(?:-lines)?|\b(?:lines|statements|branches))["']? *[=: ] *(\d+)"#);
    limit.captures_iter(text).filter_map(|found| found[1].parse().ok()).max()
}
