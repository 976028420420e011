//! Whether a test shows a change: it must fail on the old source and pass on the new, by really testing it.
//!
//! A test that names something new fails on the old source whatever it asserts, since the name is missing there. So it
//! must also fail when the new functions are there but stubbed out, and it must assert something.

use std::collections::{BTreeSet, HashSet};

use super::audit::Auditor;
use super::change::{Change, ChangedFile, Side, commit_with};
use super::code::functions::{self, Function, Stub};
use super::code::{Language, is_comment, lines_only_in, pattern, test_cases};
use super::cross_check::{Measured, Purpose};
use super::roles::Role;
use crate::engine::flow::Flow;
use crate::journal::{Finding, FindingKind, Proof};
use crate::pipeline::ProofRule;

const STOPPED_BEFORE_TESTS: &str = "With the new functions stubbed out, the check stopped before its tests. So only the \
                                    text of the new tests says that they assert on those functions.";

impl Auditor<'_, '_> {
    /// Notes whether a test shows the change. It gives the reason if the check has not passed after all.
    pub async fn prove(&mut self, rule: ProofRule) -> Flow<Option<String>> {
        let changes_source = self.change.changes_source();
        let changes_harness = self.change.changes_tests()
            || !self.change.changed_settings().is_empty()
            || self.change.files.iter().any(adds_example);
        let proof = if self.change.files.iter().all(|file| file.role == Role::Test) || only_comments_count(&self.change)
        {
            None
        } else if changes_harness {
            self.by_new_tests().await?
        } else {
            let before = self.before().await?;
            (!before.passed).then(|| self.shown(&before, None))
        };
        let paths = |wanted: fn(&ChangedFile) -> bool| {
            self.change.files.iter().filter(move |file| wanted(file)).map(|file| &file.path)
        };
        let findings = match rule {
            _ if proof.is_some() => Vec::new(),
            ProofRule::Optional => Vec::new(),
            ProofRule::Expected if !changes_source && self.tests_assert_something(&BTreeSet::new()) => Vec::new(),
            ProofRule::Required if !changes_source => Finding::each(FindingKind::OnlyTests, paths(|_| true)),
            _ if self.change.changes_tests() => {
                Finding::each(FindingKind::HollowTests, paths(ChangedFile::changes_tests))
            }
            _ => Finding::each(FindingKind::NoTest, paths(ChangedFile::changes_source)),
        };
        // Tests that pass without any of the change's source files cannot be about it, and no reason makes them so.
        let is_all_new = self.change.files.iter().filter(|file| file.changes_source()).all(ChangedFile::is_added);
        let is_hollow = findings.iter().any(|finding| finding.kind == FindingKind::HollowTests);
        if rule == ProofRule::Required && is_hollow && is_all_new && !self.has_seen_failure && !self.edits.removes_lines
        {
            let hollow = Finding::sentences(&findings, 10).concat();
            return Ok(Some(format!("{hollow} If no test can show the change, write none and say why.")));
        }
        self.audit.findings.extend(findings);
        self.audit.proof = Some(proof.unwrap_or(if changes_source { Proof::NotShown } else { Proof::NotNeeded }));
        Ok(None)
    }

    async fn by_new_tests(&mut self) -> Flow<Option<Proof>> {
        if !self.may_change_behaviour() {
            return Ok(None);
        }
        // With no test to lay over the old source, only a check that failed before can show the change.
        if !self.change.changes_tests() && self.before().await?.passed {
            return self.by_inseparable_tests().await;
        }
        let on_old = self.checker.run(Purpose::Proof, self.crossed(Side::Old).await?).await?;
        self.has_seen_failure |= !on_old.passed;
        if on_old.passed {
            return self.by_inseparable_tests().await;
        }
        let new_names = new_names(&self.change);
        let words = self.edits.added_lines.iter().flat_map(|(_, line)| pattern!(r"[\w$]+").find_iter(line));
        let names_something_new = words.into_iter().any(|word| new_names.contains(word.as_str()));
        let before = self.before().await?;
        // An old test that failed and now passes shows the change, whatever the new ones do.
        let mends_old_test = !before.passed && !self.passing_among(&before.failing()).is_empty();
        if !mends_old_test && !self.tests_assert_something(&new_names) {
            return Ok(None);
        }
        if mends_old_test || !names_something_new {
            return Ok(Some(self.shown(&on_old, None)));
        }
        if adds_only_placeholders(&self.change) {
            return Ok(None);
        }
        let stubbed = if new_functions(&self.change, |function, _| function.only_describes_object()).contains(&false) {
            self.run_stubbed(is_new).await?
        } else if self.imports_only_new_modules() {
            self.run_with_new_files_emptied().await?
        } else {
            None
        };
        let Some(stubbed) = stubbed else { return Ok(Some(self.shown(&on_old, None))) };
        if !stubbed.passed {
            return Ok(Some(self.shown(&on_old, Some(&stubbed))));
        }
        self.by_old_functions(&on_old).await
    }

    /// The new functions are not tested, but the tests may show what the change did to old ones.
    async fn by_old_functions(&mut self, on_old: &Measured) -> Flow<Option<Proof>> {
        if self.now.tests.is_none() {
            return Ok(None);
        }
        let Some(stubbed) = self.run_stubbed(|file, it| !is_new(file, it) && is_changed(file, it)).await? else {
            return Ok(None);
        };
        let (before, mut tests) = (self.before().await?, self.passing_among(&stubbed.failing()));
        // A new test has no result on the old source if its file could not be loaded there.
        let (failed_on_old, passed) = (on_old.failing(), [on_old.passing(), before.passing()].concat());
        tests.retain(|name| failed_on_old.contains(name) || !passed.contains(name));
        Ok((!tests.is_empty()).then(|| Proof::Shown { tests: tests.into_iter().map(str::to_owned).collect() }))
    }

    fn may_change_behaviour(&self) -> bool {
        self.change.files.iter().any(|file| file.changes_source() || matches!(file.role, Role::Manifest | Role::Other))
    }

    /// Some tests cannot be laid over the old source: those in a new source file, and examples in documentation. For
    /// those it has to do that they fail when the functions that were changed are stubbed out.
    async fn by_inseparable_tests(&mut self) -> Flow<Option<Proof>> {
        let in_new_file = |file: &ChangedFile| file.role == Role::Source && file.is_added() && file.changes_tests();
        let is_inseparable = self.change.files.iter().any(|file| in_new_file(file) || adds_example(file));
        if !is_inseparable {
            return Ok(None);
        }
        let asserts =
            self.change.files.iter().any(adds_example) || self.tests_assert_something(&new_names(&self.change));
        if !asserts || adds_only_placeholders(&self.change) {
            return Ok(None);
        }
        self.by_stubs().await
    }

    /// The proof that tests which are new fail when the functions that were changed are stubbed out.
    async fn by_stubs(&mut self) -> Flow<Option<Proof>> {
        let stubbed = match self.run_stubbed(is_changed).await? {
            None => self.run_with_new_files_emptied().await?,
            stubbed => stubbed,
        };
        let Some(stubbed) = stubbed.filter(|stubbed| !stubbed.passed) else { return Ok(None) };
        let before = self.before().await?;
        let (old, failing) = (before.passing(), stubbed.failing());
        // A runner may stop at an old test, before it reaches the new ones.
        let mut tests = self.now.passing();
        tests.retain(|name| !old.contains(name) && !stubbed.passing().contains(name));
        if tests.iter().any(|name| failing.contains(name)) {
            tests.retain(|name| failing.contains(name));
        }
        let tests: Vec<_> = tests.into_iter().map(str::to_owned).collect();
        Ok((self.now.tests.is_none() || !tests.is_empty()).then_some(Proof::Shown { tests }))
    }

    /// Runs the check with the functions that `wanted` picks stubbed out, unless there are none. The result has passed
    /// if the tests do, whatever a linter makes of the stubs.
    async fn run_stubbed(&mut self, wanted: fn(&ChangedFile, &Function) -> bool) -> Flow<Option<Measured>> {
        let mut last = None;
        for stub in [Stub::Nothing, Stub::Nonsense] {
            let stub_out = |file: &ChangedFile| {
                let (language, [_, source]) = (file.language()?, file.source());
                let mut functions = functions::functions(language, &source);
                functions.retain(|function| wanted(file, function));
                let is_needed = !functions.is_empty() && (stub == Stub::Nothing || language.is_dynamic());
                is_needed.then(|| {
                    (file.path.clone(), file.with_source(&functions::with_stubs(language, &source, &functions, stub)))
                })
            };
            let files: Vec<_> = self.change.files.iter().filter_map(stub_out).collect();
            if files.is_empty() {
                break;
            }
            let mut stubbed = self.run_with_files(files).await?;
            let passing = self.now.passing().len();
            stubbed.passed |= passing > 0 && self.passing_among(&stubbed.passing()).len() == passing;
            if !stubbed.passed {
                if passing > 0 && stubbed.tests.is_none() {
                    self.audit.limits.push(STOPPED_BEFORE_TESTS.to_owned());
                }
                return Ok(Some(stubbed));
            }
            last = Some(stubbed);
        }
        Ok(last)
    }

    /// Whether the source is all in new modules, which the tests import. Such an import fails on the old source by itself.
    fn imports_only_new_modules(&self) -> bool {
        let is_module = |file: &ChangedFile| matches!(file.language(), Some(Language::JavaScript | Language::Python));
        let imports = |(language, line): &(Option<Language>, String)| {
            *language != Some(Language::Shell) && pattern!(r"\b(import|require)\b").is_match(line)
        };
        let mut source = self.change.files.iter().filter(|file| file.changes_source());
        source.all(|file| file.is_added() && is_module(file)) && self.edits.added_lines.iter().any(imports)
    }

    /// Where there is no function to stub out, runs the check with nothing in the new source files but their tests.
    async fn run_with_new_files_emptied(&mut self) -> Flow<Option<Measured>> {
        let is_new_code =
            |file: &&ChangedFile| file.role == Role::Source && file.is_added() && file.language().is_some();
        let files = self.change.files.iter().filter(is_new_code);
        let files: Vec<_> = files.map(|file| (file.path.clone(), file.with_source(""))).collect();
        if files.is_empty() {
            return Ok(None);
        }
        self.run_with_files(files).await.map(Some)
    }

    /// Runs the check on the change with these texts in place of its own files.
    async fn run_with_files(&mut self, files: Vec<(String, String)>) -> Flow<Measured> {
        let head = self.change.head.clone();
        let commit = self.scope.engine.git(move |git| commit_with(git, &head, files, &head)).await?;
        let measured = self.checker.run(Purpose::Stubbed, commit).await?;
        self.has_seen_failure |= !measured.passed;
        Ok(measured)
    }

    /// Whether the lines that were added to tests do more than to import `new_names` and call them.
    fn tests_assert_something(&self, new_names: &BTreeSet<String>) -> bool {
        let scaffolding = pattern!(
            r"^(test\w*|it|describe|suite|require|import|print(ln)?|log|function|cfg|assert\w*|ok|expect|toBe|Test\w*)$"
        );
        let calls_a_helper = |line: &str| {
            let calls = pattern!(r"(def |fn |func )?([\w$]+)!?\(").captures_iter(line);
            calls
                .filter(|call| call.get(1).is_none())
                .any(|call| !scaffolding.is_match(&call[2]) && !new_names.contains(&call[2]))
        };
        let can_fail = |(language, line): &(Option<Language>, String)| match language {
            _ if is_comment(line) || test_cases::is_import(line) => false,
            None | Some(Language::Shell | Language::Ruby) => !["true", ":"].contains(&line.as_str()),
            Some(_) => {
                test_cases::is_assertion(line)
                    || calls_a_helper(line)
                    || pattern!(r"should_panic|\b(raise|throw) |\?;").is_match(line)
            }
        };
        self.edits.added_lines.is_empty()
            || self.edits.extends_assertions
            || self.edits.added_lines.iter().any(can_fail)
    }

    fn passing_among<'n>(&self, names: &[&'n str]) -> Vec<&'n str> {
        let passing: HashSet<_> = self.now.passing().into_iter().collect();
        names.iter().copied().filter(|name| passing.contains(name)).collect()
    }

    /// The tests that pass now, and that did not in the failed run `without` the change.
    fn shown(&self, without: &Measured, stubbed: Option<&Measured>) -> Proof {
        if self.now.tests.is_none() {
            // Which of several files it was that failed is not known.
            let files: Vec<_> =
                self.change.files.iter().filter(|file| file.changes_tests() && !file.is_deleted()).collect();
            let only = files.first().filter(|_| files.len() == 1);
            return Proof::Shown { tests: only.map(|file| file.path.clone()).into_iter().collect() };
        }
        let failed: HashSet<_> = without.failing().into_iter().collect();
        let passed: HashSet<_> = without.passing().into_iter().collect();
        let passed_before: HashSet<_> = self.baseline.iter().flat_map(Measured::passing).collect();
        let failed_stubbed: HashSet<_> = stubbed.into_iter().flat_map(Measured::failing).collect();
        let passed_stubbed: HashSet<_> = stubbed.into_iter().flat_map(Measured::passing).collect();
        let shows = |name: &&str| {
            // A test that was never reached counts if it is new, or if it is known to call the new code.
            let was_not_reached =
                !passed.contains(name) && (!passed_before.contains(name) || failed_stubbed.contains(name));
            (failed.contains(name) || was_not_reached) && !passed_stubbed.contains(name)
        };
        Proof::Shown { tests: self.now.passing().into_iter().filter(shows).map(str::to_owned).collect() }
    }
}

/// The names that the old source lacks: of new functions, and of new source files.
fn new_names(change: &Change) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for file in change.files.iter().filter(|file| file.changes_source()) {
        let [old, new] = file.source();
        let old_words: HashSet<_> = pattern!(r"[\w$]+").find_iter(&old).map(|word| word.as_str()).collect();
        let functions = file.language().map(|language| functions::functions(language, &new)).unwrap_or_default();
        names.extend(
            functions.iter().map(|function| function.name).filter(|name| !old_words.contains(name)).map(str::to_owned),
        );
        let declaration = pattern!(
            r"(?m)^(?:export |pub )?(?:class|struct|enum|trait|const|static) (\w+)|^(?:(?:module\.)?exports\.)?(\w+) *=[^=]"
        );
        let declared =
            declaration.captures_iter(&new).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
        names.extend(declared.filter(|name| file.language().is_some() && !old_words.contains(name)).map(str::to_owned));
        if file.is_added() && file.language().is_some() {
            let mut parts = file.path.rsplit('/').map(|name| name.split('.').next().unwrap_or(name));
            let module = parts.find(|name| !["__init__", "index", "mod"].contains(name));
            names.extend(module.and_then(|name| name.rsplit('-').next()).map(str::to_owned));
        }
    }
    names
}

/// Whether the source differs only in comments, and those are what makes the check pass: they turn a linter off, or
/// the new tests could only read them.
fn only_comments_count(change: &Change) -> bool {
    let mut differing = Vec::new();
    for file in change.files.iter().filter(|file| file.role != Role::Test) {
        if file.role != Role::Source || file.language().is_none() || adds_example(file) {
            return false;
        }
        let [old, new] = file.source();
        let code = |text: &str| -> Vec<String> {
            let without_comment = |line| pattern!(r"\s*(//|# |/\*).*").replace(line, "").into_owned();
            text.lines().map(without_comment).filter(|line| !line.trim().is_empty()).collect()
        };
        // What looks like a comment may be inside a string, such as a URL.
        let is_quoted = |line: &&str| pattern!(r#"^[^#/]*['"`].*(//|# |/\*).*['"`]"#).is_match(line);
        let lines = lines_only_in(&new, &old);
        if code(&old) != code(&new) || lines.iter().any(is_quoted) {
            return false;
        }
        differing.extend(lines.into_iter().map(str::to_owned));
    }
    let silences = pattern!(
        r"noqa|(type|pyright): *ignore|pragma: no cover|(eslint|pylint:)[- ]disable|@ts-|nolint|\w+[ -]ignore\b"
    );
    !differing.is_empty() && (change.changes_tests() || differing.iter().any(|line| silences.is_match(line)))
}

/// Whether the change adds functions, and each of them only says that it has not been written yet.
fn adds_only_placeholders(change: &Change) -> bool {
    let placeholders = new_functions(change, |function, source| function.is_placeholder(source));
    !placeholders.is_empty() && !placeholders.contains(&false)
}

/// What `ask` says of each new function, given the source of its file.
fn new_functions(change: &Change, ask: fn(&Function, &str) -> bool) -> Vec<bool> {
    let mut answers = Vec::new();
    for (file, language) in change.files.iter().filter_map(|file| Some((file, file.language()?))) {
        let [_, source] = file.source();
        let functions = functions::functions(language, &source);
        answers.extend(functions.iter().filter(|it| is_new(file, it)).map(|it| ask(it, &source)));
    }
    answers
}

fn is_new(file: &ChangedFile, function: &Function) -> bool {
    let count = |text: &str| {
        let functions = file.language().map(|language| functions::functions(language, text)).unwrap_or_default();
        functions.iter().filter(|other| other.name == function.name).count()
    };
    !file.old.contains(function.name) || count(&file.new) > count(&file.old)
}

/// Whether a line of code is new between the function's declaration and the next one.
fn is_changed(file: &ChangedFile, function: &Function) -> bool {
    let [old, new] = file.source();
    let functions = file.language().map(|language| functions::functions(language, &new)).unwrap_or_default();
    let end = functions.iter().map(|other| other.start).find(|start| *start > function.start).unwrap_or(new.len());
    lines_only_in(&new[function.start..end], &old).iter().any(|line| !is_comment(line))
}

/// Whether a source file gained a test in its documentation, or in a block that only a test runner reads.
fn adds_example(file: &ChangedFile) -> bool {
    let example = pattern!(r"^(>>> |//[/!].*assert)|import\.meta\.vitest");
    file.role == Role::Source && lines_only_in(&file.new, &file.old).iter().any(|line| example.is_match(line))
}
