//! `coverage: auto`: turns a test runner's coverage on, and installs the plug-in that it needs for that.
//!
//! Only `runner` runs the result. Agents get the suite's plain command, so they leave no coverage data in their work.

use super::reporters::Chain;
use crate::formats::{Files, pattern};
use crate::problem::Source;

/// The value of a suite's `coverage` that asks for this.
pub const AUTO: &str = "auto";

/// A suite's command with coverage turned on.
pub struct Instrumented {
    pub command: String,
    /// What must follow the project's own set-up, in the folder where the test runner starts.
    pub install: Option<String>,
}

/// It gives nothing if the test runner has no coverage, or if there is no known way to install its plug-in.
pub fn instrument(command: &str, files: &dyn Files) -> Option<Instrumented> {
    let chain = Chain::parse(command)?;
    let script = chain.script(files);
    let text = script.as_ref().map_or(chain.last, |script| script.text.as_str());
    let words = Chain::parse(text)?.words;
    let has = |program: &str| words.iter().any(|word| word.rsplit('/').next() == Some(program));
    let with = |flags: &str, install: Option<String>| {
        let separator = script.as_ref().map_or("", |script| script.separator);
        Some(Instrumented { command: format!("{}{}{separator} {flags}", chain.before, chain.last.trim_end()), install })
    };
    if has("pytest") {
        // The target is `runner`'s to judge, so the project's own threshold must not fail a run of new tests.
        let flags = format!("--cov{} --cov-fail-under=0", python_source(&chain, files).unwrap_or_default());
        with(&flags, Some(install_pytest_cov(&words)?))
    } else if has("jest") {
        with("--coverage", None)
    } else if has("vitest") {
        let manifest = chain.manifest(files)?;
        let is_declared =
            |name: &str| ["devDependencies", "dependencies"].iter().any(|key| manifest[key][name].is_string());
        if is_declared("@vitest/coverage-v8") {
            with("--coverage", None)
        } else if is_declared("@vitest/coverage-istanbul") {
            with("--coverage --coverage.provider=istanbul", None)
        } else {
            let version = r#"$(node -p "require('vitest/package.json').version")"#;
            let install = format!(r#"npm install --no-save "@vitest/coverage-v8@{version}""#);
            with("--coverage", Some(install))
                .filter(|_| chain.words.first().is_some_and(|it| it == "npm" || it == "npx"))
        }
    } else if has("node") && has("--test") && !script.as_ref().is_some_and(|script| script.has_hooks) {
        // Node takes this option neither after a file nor from `NODE_OPTIONS`, so a script's text is run in its place.
        let text = pattern!(r" --test( |$)").replace(text.trim(), " --test --experimental-test-coverage$1");
        let path = if script.is_some() { r#"export PATH="$PWD/node_modules/.bin:$PATH" && "# } else { "" };
        let command = format!("{} {path}{text}", chain.before).trim_start().to_owned();
        Some(Instrumented { command, install: None })
    } else if has("go") && has("test") {
        with("-cover", None)
    } else {
        None
    }
}

fn install_pytest_cov(words: &[String]) -> Option<String> {
    let program = words.iter().find(|word| !word.contains('='))?;
    let install = match program.as_str() {
        "uv" => "uv pip install -q",
        "poetry" => "poetry run python -m pip install -q",
        ".venv/bin/python" => ".venv/bin/python -m pip install -q",
        _ => return None,
    };
    Some(format!("{install} pytest-cov"))
}

/// What to put after `--cov` so that the tests do not count as covered code, unless the project's settings say it.
fn python_source(chain: &Chain, files: &dyn Files) -> Option<String> {
    let read = |name: &str| files.read(&format!("{}{name}", chain.folder)).ok();
    let names = files.list(chain.folder.trim_end_matches('/')).ok()?;
    let is_package = |name: &&String| {
        pattern!(r"^\w+$").is_match(name) && !name.starts_with("test") && read(&format!("{name}/__init__.py")).is_some()
    };
    let sources: Vec<_> = names.iter().filter(|name| *name == "src" || is_package(name)).cloned().collect();
    // A setting that names an installed package would measure a copy, whose paths are not the project's.
    let names_source = |name: &str| {
        let setting = pattern!(
            r"(?m)^\[(?:tool\.coverage\.|coverage:)?run\](?:\s*\n[^\[\n].*)*?\s*\n(?:source|include)(.*(?:\n[ \t]+.*)*)"
        );
        let text = read(name).map(|bytes| Source::decode(name, &bytes).with_lf()).unwrap_or_default();
        setting.captures(&text).is_some_and(|found| sources.iter().any(|source| found[1].contains(source)))
    };
    let is_set = [".coveragerc", "pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(names_source);
    (!sources.is_empty() && !is_set).then(|| format!("={}", sources.join(" --cov=")))
}
