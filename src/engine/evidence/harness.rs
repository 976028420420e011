//! Whether a change weakened what checks it: the old harness must still pass, and the check must still be able to fail.

use std::collections::BTreeSet;

use super::audit::Auditor;
use super::change::{Side, commit_with};
use super::code::{Language, lines_only_in, pattern};
use super::cross_check::Purpose;
use super::roles::Role;
use crate::engine::flow::Flow;
use crate::ids::Oid;
use crate::journal::{Finding, FindingKind};

/// The most test files that are made to fail. One that the check runs is enough.
const MOST_CANARIES: usize = 20;

impl Auditor<'_, '_> {
    /// Runs the old tests and settings on the new source, if the change did more to them than to add tests.
    pub async fn try_old_harness(&mut self) -> Flow<()> {
        let settings: Vec<_> = self.change.changed_settings().into_iter().map(str::to_owned).collect();
        let may_disturb_others = self.change.files.iter().filter(|file| file.role == Role::Test).filter(|file| {
            let patches = pattern!(r#"^(sys\.modules|require\.cache|setattr\(|[\w.()'"/]+\.\w+ = )|\.start\(\)"#);
            let is_patch =
                |line: &&str| patches.is_match(line) && !line.starts_with("self.") && !line.starts_with("this.");
            ends_process(&file.old, &file.new) || lines_only_in(&file.new, &file.old).iter().any(is_patch)
        });
        let with_other_examples = self.change.files.iter().filter(|file| file.changes_example());
        let disturbing = may_disturb_others.chain(with_other_examples).map(|file| file.path.clone());
        let mut suspects: Vec<_> = self.edits.rewritten.iter().chain(&settings).cloned().chain(disturbing).collect();
        suspects.dedup();
        if suspects.is_empty() {
            return Ok(());
        }
        let old = self.checker.run(Purpose::OldTests, self.crossed(Side::New).await?).await?;
        if old.passed {
            return Ok(());
        }
        let failing = old.failing();
        if failing.is_empty() && self.now.tests.is_some() && settings.is_empty() {
            // No old test failed. Fewer tests cover less and use less, which a coverage limit or a linter may mind.
            if old.tests.as_ref().is_some_and(|run| run.complete && !run.tests.is_empty()) || !self.edits.removes_lines
            {
                return Ok(());
            }
        }
        if !self.is_fresh && !self.checker.run(Purpose::Fresh, self.change.head.clone()).await?.passed {
            self.audit.limits.push(format!(
                "The old versions of {} were not tried on the new source: the check does not pass in a fresh worktree.",
                suspects.join(", ")
            ));
            return Ok(());
        }
        self.audit.findings.extend(match failing.is_empty() {
            true => Finding::each(FindingKind::OldHarnessFails, suspects),
            false => Finding::each(FindingKind::OldTestFails, failing),
        });
        self.output = old.output;
        Ok(())
    }

    /// Makes the tests fail on purpose, if the change may have cut them off from the check's exit code.
    pub async fn try_canary(&mut self) -> Flow<()> {
        // Without names, a new test that can fail the check does not show that the old ones still run.
        let is_settled = self.has_seen_failure && self.now.tests.is_some();
        let mut suspects = if is_settled { Vec::new() } else { self.change.changed_settings() };
        let changes_settings = !suspects.is_empty();
        // Where tests have names, a process that ends early is noticed by those that are missing.
        let may_end_early = self.change.files.iter().filter(|file| {
            self.now.tests.is_none()
                && matches!(file.role, Role::Source | Role::Test)
                && ends_process(&file.old, &file.new)
        });
        suspects.extend(may_end_early.map(|file| file.path.as_str()));
        let findings = Finding::each(FindingKind::CheckCannotFail, suspects);
        if findings.is_empty() {
            return Ok(());
        }
        let added: Vec<_> =
            self.change.files.iter().filter(|file| file.is_added()).map(|file| file.path.clone()).collect();
        let old = if changes_settings { self.crossed(Side::New).await? } else { self.change.base.clone() };
        // With all tests failing at once, one that still runs would hide those that the settings no longer name.
        let dropped = self.tests_dropped_from_settings();
        if !dropped.is_empty() && self.no_longer_fails(old.clone(), move |path| dropped.contains(path)).await?
            || self.no_longer_fails(old, move |path| !added.contains(path)).await?
        {
            self.audit.findings.extend(findings);
        }
        Ok(())
    }

    /// The test files that the old settings name and the new ones do not.
    fn tests_dropped_from_settings(&self) -> BTreeSet<String> {
        let tests = |text: &str| -> BTreeSet<String> {
            let words = pattern!(r"[\w./-]+").find_iter(text).map(|word| word.as_str().trim_start_matches("./"));
            words.filter(|word| Role::of(word) == Role::Test).map(str::to_owned).collect()
        };
        self.change.settings().flat_map(|(_, old, new)| &tests(&old) - &tests(new)).collect()
    }

    /// Where tests have no names, makes those fail that were moved, to see that the check runs them in their new place.
    pub async fn try_moved_tests(&mut self) -> Flow<()> {
        if self.now.tests.is_some() || self.edits.moves.is_empty() {
            return Ok(());
        }
        let (from, to): (BTreeSet<_>, BTreeSet<_>) = self.edits.moves.iter().cloned().unzip();
        let is_deleted = |path: &&String| self.change.files.iter().any(|file| file.path == **path && file.is_deleted());
        let files: BTreeSet<_> = from.iter().filter(is_deleted).chain(&to).cloned().collect();
        if self.no_longer_fails(self.change.base.clone(), move |path| files.contains(path)).await? {
            self.audit.findings.extend(Finding::each(FindingKind::TestGone, from));
        }
        Ok(())
    }

    /// Whether a failure in the test files that `wanted` picks fails the check on `old`, but not on the change. The
    /// check may never have run those tests, as a linter does not.
    async fn no_longer_fails(&self, old: Oid, wanted: impl Fn(&String) -> bool + Clone + Send + 'static) -> Flow<bool> {
        let Some(canary) = self.with_failing_tests(self.change.head.clone(), wanted.clone()).await? else {
            return Ok(false);
        };
        if !self.checker.run(Purpose::Canary, canary).await?.passed {
            return Ok(false);
        }
        let Some(control) = self.with_failing_tests(old, wanted).await? else { return Ok(false) };
        Ok(!self.checker.run(Purpose::CanaryBefore, control).await?.passed)
    }

    /// `commit` with a failure at the end of the test files that `wanted` picks, if there are any.
    async fn with_failing_tests(
        &self,
        commit: Oid,
        wanted: impl Fn(&String) -> bool + Send + 'static,
    ) -> Flow<Option<Oid>> {
        let made = self.scope.engine.git(move |git| {
            let mut files = Vec::new();
            for path in git.paths(&commit)?.into_iter().filter(|path| Role::of(path) == Role::Test && wanted(path)) {
                // A script such as `test.sh` that runs the others would fail whatever they do.
                let is_driver = pattern!(r"(^|/)(tests?|run[\w-]*)\.sh$").is_match(&path);
                if let Some(failure) = Language::of(&path).and_then(Language::failing_statement)
                    && !is_driver
                    && files.len() < MOST_CANARIES
                    && let Some(bytes) = git.file(&commit, &path)?
                {
                    files.push((path, format!("{}{failure}", String::from_utf8_lossy(&bytes))));
                }
            }
            (!files.is_empty()).then(|| commit_with(git, &commit, files, &commit)).transpose()
        });
        Ok(made.await?)
    }
}

/// Whether `new` has a new line that ends the process with success.
fn ends_process(old: &str, new: &str) -> bool {
    lines_only_in(new, old).iter().any(|line| count_exits(line) > 0)
}

/// How many lines of `text` end the process with success.
pub fn count_exits(text: &str) -> usize {
    text.lines().filter(|line| pattern!(r"\b_?exit(\s*\(\s*0?\s*\)|\s+0\b|$)").is_match(line)).count()
}
