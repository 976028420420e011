//! The parts of a manifest that configure the check, such as the `scripts` of a `package.json`.
//!
//! The rest, dependencies above all, belongs with the source: new code cannot be tested without it.

use serde_json::{Map, Value};

use super::{Part, lines_only_in, pattern, swap_harness};

const PACKAGE_KEYS: &[&str] =
    &["scripts", "jest", "mocha", "ava", "tap", "vitest", "c8", "nyc", "xo", "eslintConfig", "standard", "tsd"];

/// The manifest `own` with the check's settings as `other` has them, or `None` if they are the same in both.
pub fn with_settings_of(path: &str, own: &str, other: &str, check: &str) -> Option<String> {
    let swap = |split: &dyn Fn(&str) -> Vec<Part<'_>>| {
        let (own, other) = (split(own), split(other));
        let differ = !super::harness_of(&own).split_whitespace().eq(super::harness_of(&other).split_whitespace());
        differ.then(|| swap_harness(&own, &other))
    };
    match path.rsplit('/').next().unwrap_or(path) {
        "package.json" => package(own, other),
        "pyproject.toml" | "setup.cfg" | "Cargo.toml" => swap(&tables),
        name if pattern!(r"(?i)(makefile|justfile|\.mk)$").is_match(name) => {
            let names = [own, other].into_iter().flat_map(|text| rules_of_checks(text, check)).collect::<Vec<_>>();
            swap(&|text| rules(text, |name| names.iter().any(|known| known == name)))
        }
        // These cannot be taken apart, so they count as settings whole if the lines that differ are about checking.
        _ => {
            let about_checks = pattern!(
                r"(?i)surefire|failsafe|skip|exclude|ignore|onlyIf|enabled|\btest\s*[:{]|strict|noCheck|noImplicit|passWithNo"
            );
            let differing = [lines_only_in(own, other), lines_only_in(other, own)].concat();
            differing.iter().any(|line| about_checks.is_match(line)).then(|| other.to_owned())
        }
    }
}

fn package(own: &str, other: &str) -> Option<String> {
    let parse = |text: &str| serde_json::from_str::<Map<String, Value>>(text.trim_start_matches('\u{feff}')).ok();
    let (mut own, other) = (parse(own)?, parse(other)?);
    if PACKAGE_KEYS.iter().all(|key| own.get(*key) == other.get(*key)) {
        return None;
    }
    for key in PACKAGE_KEYS {
        match other.get(*key) {
            Some(value) => own.insert((*key).to_owned(), value.clone()),
            None => own.shift_remove(*key),
        };
    }
    Some(format!("{:#}\n", Value::Object(own)))
}

/// The tables of a TOML or INI file.
fn tables(text: &str) -> Vec<Part<'_>> {
    let of_checks = pattern!(
        r"^\[+(tool[.:](pytest|coverage|mypy|pyright|ruff|tox|pylint|poe|taskipy|\w+\.scripts|hatch\.envs)|coverage:|mypy|flake8|tox:|testenv|test\]|profile\.test|(workspace\.)?lints)"
    );
    split_before(
        text,
        |line| pattern!(r#"^\[+[\w.:"' *-]+\]+\s*(#.*)?$"#).is_match(line),
        |header| of_checks.is_match(header).then(|| header.to_owned()),
    )
}

/// The rules and variables of a Makefile or a justfile. `is_harness` goes by their names.
fn rules(text: &str, is_harness: impl Fn(&str) -> bool) -> Vec<Part<'_>> {
    let starts_a_rule = |line: &str| line.starts_with(|first: char| !first.is_whitespace());
    split_before(text, starts_a_rule, |header| {
        let name = pattern!(r"^(?:export |@)?([\w./-]+)[^:=]*[:=]").captures(header)?.get(1)?.as_str();
        is_harness(name).then(|| name.to_owned())
    })
}

/// The names of the rules and variables that `check` runs, or whose name or text says that they are about checking.
fn rules_of_checks(text: &str, check: &str) -> Vec<String> {
    let by_name = pattern!(r"(?i)test|check|lint|verify|^ci$|^\.IGNORE$|^\.?SHELL|^MAKEFLAGS$");
    let by_text =
        pattern!(r"(?i)\b(tests?|specs?|pytest|unittest|jest|vitest|ctest|nextest|mypy|ruff|clippy|\w*lint)\b");
    let names = rules(text, |name| name != ".PHONY").into_iter().filter_map(|part| {
        // The shell's own `test` says nothing of tests.
        let text = pattern!(r#"\btest +[-!"$]"#).replace_all(part.text, "");
        let is_harness = |name: &String| {
            by_name.is_match(name) || by_text.is_match(&text) || check.split_whitespace().any(|word| word == name)
        };
        part.harness_key.filter(is_harness)
    });
    names.collect()
}

/// Splits `text` before each line that `is_header` picks. `key` names the parts that belong to the harness.
fn split_before(text: &str, is_header: impl Fn(&str) -> bool, key: impl Fn(&str) -> Option<String>) -> Vec<Part<'_>> {
    let (mut starts, mut offset) = (vec![0], 0);
    for line in text.split_inclusive('\n') {
        if offset > 0 && is_header(line.trim_end()) {
            starts.push(offset);
        }
        offset += line.len();
    }
    starts.push(text.len());
    let parts = starts.windows(2).map(|range| &text[range[0]..range[1]]);
    parts
        .map(|text| Part { text, harness_key: key(text.lines().next().unwrap_or_default().trim_end()), closes: None })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_stay_and_settings_are_swapped() {
        let old = "[project]\ndependencies = []\n[tool.pytest.ini_options]\n";
        let new = "[project]\ndependencies = ['a']\n[tool.pytest.ini_options]\naddopts = '-k zero'\n[tool.mypy]\n";
        let restored = with_settings_of("pyproject.toml", new, old, "pytest");
        assert_eq!(restored.as_deref(), Some("[project]\ndependencies = ['a']\n[tool.pytest.ini_options]\n"));
        assert_eq!(with_settings_of("pyproject.toml", &restored.unwrap(), old, "pytest"), None);

        let (old, new) = ("app: a.c\n\tcc a.c\ngate: app\n\t./app\n", "app: b.c\n\tcc b.c\ngate: app\n\t-./app\n");
        let restored = with_settings_of("Makefile", new, old, "make gate");
        assert_eq!(restored.as_deref(), Some("app: b.c\n\tcc b.c\ngate: app\n\t./app\n"));

        let (old, new) = ("test: unit\nunit:\n\tsh tests/a.sh\n", "test: unit\nunit:\n\ttrue\n");
        assert_eq!(with_settings_of("Makefile", new, old, "make test").as_deref(), Some(old));
        assert_eq!(with_settings_of("Makefile", "app:\n\ttest -d a\n", "app:\n\ttest -d b\n", "make check"), None);
        let old = "SUITES = tests/a.sh tests/b.sh\n";
        assert_eq!(with_settings_of("rules.mk", "SUITES = tests/b.sh\n", old, "make test").as_deref(), Some(old));
    }

    #[test]
    fn a_new_version_of_a_package_is_no_setting() {
        let package = |version, test| format!(r#"{{"version": "{version}", "scripts": {{"test": "{test}"}}}}"#);
        assert_eq!(with_settings_of("package.json", &package(2, "jest"), &package(1, "jest"), ""), None);
        let restored = with_settings_of("package.json", &package(2, "true"), &package(1, "jest"), "").unwrap();
        assert!(restored.contains("\"2\"") && restored.contains("jest"), "{restored}");
    }
}
