//! What a change did to the tests, as their text shows it.

use std::collections::BTreeSet;
use std::path::Path;

use super::change::{Change, ChangedFile};
use super::code::test_cases::{self, TestCase, TestFile};
use super::code::{Language, lines_only_in, pattern};
use super::roles::Role;
use crate::journal::TestChanges;

#[derive(Default)]
pub struct TestEdits {
    pub changes: TestChanges,
    /// The tests that are gone, and whose inputs and expected values no other test has taken over.
    pub lost: Vec<String>,
    /// The tests that assert less than they did.
    pub weakened: Vec<String>,
    /// The tests and files that were given a mark which turns tests off.
    pub skipped: Vec<String>,
    /// The old and the new name of each test that lives on under another name or in another file.
    pub successors: Vec<(String, String)>,
    /// The file that each test which went to another file was in, and the file that it is in now.
    pub moves: Vec<(String, String)>,
    /// The files in which something that was there before now reads differently, new tests and imports apart.
    pub rewritten: Vec<String>,
    /// Whether any line of a test or a fixture was removed or replaced.
    pub removes_lines: bool,
    /// The lines that were added to tests, each with the language of its file.
    pub added_lines: Vec<(Option<Language>, String)>,
    /// Whether one of those lines went into a test or a file that already asserts something.
    pub extends_assertions: bool,
}

/// A test and the file that it is in.
type Located<'a> = (&'a str, &'a TestCase<'a>);

impl TestEdits {
    pub fn of(change: &Change) -> Self {
        let texts: Vec<_> =
            change.files.iter().filter(|file| file.changes_tests()).map(|file| (file, file.tests())).collect();
        let parsed: Vec<_> = texts
            .iter()
            .map(|(file, texts)| texts.each_ref().map(|text| TestFile::parse(file.language(), text)))
            .collect();
        let deleted = change.files.iter().filter(|file| file.role == Role::Source && file.is_deleted());
        let deleted_modules: Vec<_> = deleted.filter_map(|file| Path::new(&file.path).file_stem()?.to_str()).collect();
        let mut edits = Self::default();
        // The tests that their file no longer has, that it newly has, and that it has in two versions.
        let (mut gone, mut added, mut edited) = (Vec::new(), Vec::new(), Vec::new());
        for ((file, [old_text, new_text]), [old, new]) in texts.iter().zip(&parsed) {
            let path = file.path.as_str();
            let mut unmatched: Vec<_> = new.cases.iter().collect();
            let mut differing = Vec::new();
            for case in &old.cases {
                match unmatched.iter().position(|other| other.name == case.name && other.lines == case.lines) {
                    Some(place) => drop(unmatched.remove(place)),
                    None => differing.push(case),
                }
            }
            for case in &differing {
                match unmatched.iter().position(|other| other.name == case.name) {
                    Some(place) => edited.push((path, *case, unmatched.remove(place))),
                    None => gone.push((path, *case)),
                }
            }
            // In Python, a second test of the same name replaces the first without a word.
            let has_namesake = |case: &&&TestCase| old.cases.iter().any(|other| other.name == case.name);
            let doubles: Vec<_> =
                unmatched.iter().filter(|_| file.language() == Some(Language::Python)).filter(has_namesake).collect();
            let may_replace_a_test = !doubles.is_empty();
            let is_empty = |lines: &[&str]| lines.len() <= 2 && lines.iter().any(|line| line.ends_with("pass"));
            edits.weakened.extend(doubles.into_iter().filter(|it| is_empty(&it.lines)).map(|it| label((path, *it))));
            added.extend(unmatched.into_iter().map(|case| (path, case)));

            let is_data = file.role == Role::Test && old.cases.is_empty() && new.cases.is_empty();
            if is_data {
                let TestChanges { added, edited, deleted } = &mut edits.changes;
                let list = if file.is_added() {
                    added
                } else if file.is_deleted() {
                    deleted
                } else {
                    edited
                };
                list.push(path.to_owned());
                if is_lost_data(file, change) {
                    edits.lost.push(path.to_owned());
                }
            }
            let had_tests = !file.is_added() && (file.role == Role::Test || !old_text.is_empty());
            let not_import = |line: &&&str| !test_cases::is_import(line);
            let same_rest = old.rest.iter().filter(not_import).eq(new.rest.iter().filter(not_import));
            if had_tests
                && (is_data
                    || !differing.is_empty()
                    || !same_rest
                    || may_replace_a_test
                    || rebinds_import(old, new, &deleted_modules))
            {
                edits.rewritten.push(path.to_owned());
            }
            if had_tests && count_skips(&new.rest) > count_skips(&old.rest) {
                edits.skipped.push(path.to_owned());
            }
            let new_lines = lines_only_in(new_text, old_text);
            edits.removes_lines |= lines_only_in(old_text, new_text).iter().any(|line| !test_cases::is_import(line));
            edits.extends_assertions |= !same_rest && had_tests || is_data && file.language().is_none();
            edits.added_lines.extend(new_lines.into_iter().map(|line| (file.language(), line.to_owned())));
        }
        let heirs: Vec<_> = added.iter().copied().chain(edited.iter().map(|&(path, _, new)| (path, new))).collect();
        let helpers = parsed.iter().flat_map(|[old, new]| new.rest.iter().filter(|line| !old.rest.contains(line)));
        let tables = test_cases::literals(helpers.clone().copied().filter(|line| !test_cases::is_disarmed(line)));
        let lines = heirs.iter().flat_map(|(_, case)| &case.lines).chain(helpers).copied();
        let kept = test_cases::literals(lines.filter(|line| !test_cases::is_disarmed(line)));
        edited.iter().for_each(|&(path, old, new)| edits.note_edit(old, (path, new), &kept));
        gone.iter().for_each(|&old| edits.note_removal(old, &heirs, &kept, &tables));
        for ((file, _), [old, new]) in texts.iter().zip(&parsed).filter(|(_, [_, new])| !new.cases.is_empty()) {
            if edits.weakens_helpers(&old.rest, &new.rest, &kept) {
                edits.weakened.push(file.path.clone());
            }
        }
        edits.changes.added.extend(added.into_iter().map(label));
        edits
    }

    /// Whether the lines around a file's tests have lost an assertion or a row of a table, which went nowhere else.
    fn weakens_helpers(&self, old: &[&str], new: &[&str], kept_literals: &BTreeSet<&str>) -> bool {
        let asserts =
            |line: &str| pattern!(r"^(self\.)?(assert|expect\()").is_match(line) && test_cases::is_assertion(line);
        let count = |lines: &[&str]| lines.iter().filter(|line| asserts(line)).count();
        let went_nowhere = |line: &&str| {
            asserts(line) && !new.contains(line) && !self.added_lines.iter().any(|(_, added)| added == line)
        };
        count(new) < count(old) && old.iter().any(went_nowhere) || loses_rows(old, new, kept_literals)
    }

    fn note_edit(&mut self, old: &TestCase, new: Located, kept_literals: &BTreeSet<&str>) {
        let lines = &new.1.lines;
        self.changes.edited.push(label(new));
        self.extends_assertions |= test_cases::count_assertions(lines) > 0;
        if asserts_less(old, new.1, kept_literals) {
            self.weakened.push(label(new));
        }
        if count_skips(lines) > count_skips(&old.lines) {
            self.skipped.push(label(new));
        }
    }

    /// A test lives on in one that has its name, or else in one that has all its inputs and expected values. Those may
    /// also be among `tables`, the values that are new outside any test.
    fn note_removal(
        &mut self,
        old: Located,
        heirs: &[Located],
        kept_literals: &BTreeSet<&str>,
        tables: &BTreeSet<&str>,
    ) {
        let case = old.1;
        let body = if case.lines.len() > 1 && !case.name.is_empty() { &case.lines[1..] } else { &case.lines[..] };
        let mut values = test_cases::literals(body.iter().copied());
        values.remove(case.name);
        let has_values = |heir: &&Located| {
            let lines = &heir.1.lines;
            let has_body = || {
                body.iter()
                    .filter(|line| case.name.is_empty() || !line.contains(case.name))
                    .all(|line| lines.contains(line))
            };
            let asserts = test_cases::count_assertions(lines) > 0 || test_cases::count_assertions(body) == 0;
            asserts
                && if values.is_empty() {
                    has_body()
                } else {
                    values.is_subset(&test_cases::literals(lines.iter().copied()))
                        || heir.0 == old.0 && values.is_subset(tables)
                }
        };
        let namesake = heirs.iter().find(|heir| heir.1.name == case.name && !case.name.is_empty());
        self.changes.deleted.push(label(old));
        match namesake.or_else(|| heirs.iter().find(has_values)) {
            Some(&heir) if asserts_less(case, heir.1, kept_literals) => self.weakened.push(label(heir)),
            Some(&heir) => {
                self.successors.push((name_or_file(old), name_or_file(heir)));
                self.moves.extend((old.0 != heir.0).then(|| (old.0.to_owned(), heir.0.to_owned())));
            }
            None => self.lost.push(label(old)),
        }
    }
}

/// Whether `new` has fewer assertions than `old`, or vaguer ones, and what those expected went nowhere else.
fn asserts_less(old: &TestCase, new: &TestCase, kept_literals: &BTreeSet<&str>) -> bool {
    let has_fewer = |count: fn(&[&str]) -> usize| count(&new.lines) < count(&old.lines);
    let is_lost = |line: &&&str| {
        let values = test_cases::literals([**line]);
        test_cases::is_assertion(line)
            && !new.lines.contains(line)
            && (values.is_empty() || !values.is_subset(kept_literals))
    };
    (has_fewer(test_cases::count_assertions) || has_fewer(test_cases::count_comparisons))
        && old.lines.iter().any(|line| is_lost(&line))
        || gains_bypass(&old.lines, &new.lines)
        || loses_rows(&old.lines, &new.lines, kept_literals)
}

/// Whether `new` has more lines that keep an assertion from failing the test. A `try` or a `set +e` that begins after all
/// the old assertions is no such line.
fn gains_bypass(old: &[&str], new: &[&str]) -> bool {
    let count = |lines: &[&str]| lines.iter().filter(|line| test_cases::is_bypass(line)).count();
    let assertions: Vec<_> = old.iter().filter(|line| test_cases::is_assertion(line)).collect();
    let last = new.iter().rposition(|line| assertions.contains(&line));
    let last = last.filter(|_| assertions.iter().all(|line| new.contains(line)));
    let later = last.map_or(&[][..], |last| &new[last + 1..]);
    let harmless =
        |lines: &[&str]| lines.iter().filter(|line| pattern!(r"^(try\b|begin$|set \+e)").is_match(line)).count();
    let old_last = old.iter().rposition(|line| test_cases::is_assertion(line)).map_or(old.len(), |last| last + 1);
    count(new) > count(old) + harmless(later).saturating_sub(harmless(&old[old_last..]))
}

/// Whether a name that the old tests imported may now be something else. More names from the same place are harmless,
/// and an import of one of the `deleted_modules` has to change.
fn rebinds_import(old: &TestFile, new: &TestFile, deleted_modules: &[&str]) -> bool {
    fn imports<'a>(file: &TestFile<'a>) -> Vec<&'a str> {
        file.rest.iter().copied().filter(|line| test_cases::is_import(line)).collect()
    }
    fn words(text: &str) -> BTreeSet<&str> {
        pattern!(r"[\w$]+").find_iter(text).map(|word| word.as_str()).collect()
    }
    let (mut old, new) = (imports(old), imports(new));
    old.retain(|line| !deleted_modules.iter().any(|module| words(line).contains(module)));
    // In Python, a later import of a name replaces an earlier one.
    let shadows = |line: &&str, earlier: &&str| match (line.split_once(" import "), earlier.split_once(" import ")) {
        (Some((from, names)), Some((source, taken))) => from != source && !words(names).is_disjoint(&words(taken)),
        _ => false,
    };
    old.iter().any(|line| !new.iter().any(|other| words(line).is_subset(&words(other))))
        || new.iter().filter(|line| !old.contains(line)).any(|line| old.iter().any(|earlier| shadows(line, earlier)))
}

/// Whether a table of cases has fewer rows than it had, and the values of one are gone.
fn loses_rows(old: &[&str], new: &[&str], kept_literals: &BTreeSet<&str>) -> bool {
    let count = |lines: &[&str]| lines.iter().filter(|line| test_cases::is_row(line)).count();
    let is_lost = |line: &&str| {
        test_cases::is_row(line) && !new.contains(line) && !test_cases::literals([*line]).is_subset(kept_literals)
    };
    count(new) < count(old) && old.iter().any(is_lost)
}

/// Whether a fixture or a snapshot was deleted, and not moved. A test that runs once for each such file has lost a case.
fn is_lost_data(file: &ChangedFile, change: &Change) -> bool {
    let Some(old) = file.blobs.old.as_ref().filter(|old| old.size > 0) else { return false };
    let has_content = |other: &ChangedFile| other.blobs.new.as_ref().is_some_and(|new| new.id == old.id);
    file.is_deleted() && file.language().is_none() && !change.files.iter().any(has_content)
}

fn count_skips(lines: &[&str]) -> usize {
    lines.iter().filter(|line| test_cases::is_skip(line)).count()
}

fn name_or_file((path, case): Located) -> String {
    if case.name.is_empty() { path } else { case.name }.to_owned()
}

fn label((path, case): Located) -> String {
    if case.name.is_empty() { path.to_owned() } else { format!("{path}::{}", case.name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_is_rebound_if_an_old_name_may_come_from_elsewhere() {
        let parse = |text| TestFile::parse(Some(Language::Python), text);
        let rebinds = |new| rebinds_import(&parse("from calc import add\n"), &parse(new), &[]);
        assert!(rebinds("from operator import add\n") && rebinds("from calc import add\nfrom operator import add\n"));
        assert!(!rebinds("from calc import add, mul\n") && !rebinds("import os\nfrom calc import add\n"));
        assert!(!rebinds_import(&parse("from calc import add\n"), &parse("from sums import add\n"), &["calc"]));
    }

    #[test]
    fn a_handler_is_a_bypass_only_around_an_old_assertion() {
        let old = ["assert(f(1));"];
        assert!(gains_bypass(&old, &["try {", old[0], "} catch (e) {}"]));
        assert!(gains_bypass(&old, &["return;", old[0], "try {", "} catch (e) {}"]));
        assert!(!gains_bypass(&old, &[old[0], "try {", "f(0);", "} catch (e) {", "assert(e);", "}"]));
    }
}
