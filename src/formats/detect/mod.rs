//! What a project's own files say about it: its commands, and where its code and tests lie. Nothing is run, and what
//! the files do not say is left unset.

mod ci;
mod node;
mod python;
mod simple;

use serde::Serialize;

use crate::formats::Files;
use crate::problem::Source;

#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// One for each manifest at the top of the project. A Makefile comes last.
    pub toolchains: Vec<Toolchain>,
    pub source_folders: Vec<String>,
    pub test_folders: Vec<String>,
    /// The files that define its CI.
    pub ci_files: Vec<String>,
}

/// One build tool, and the project's commands for it as shell text.
#[derive(Debug, Default, Serialize)]
pub struct Toolchain {
    /// Such as `cargo` or `pnpm`.
    pub tool: String,
    pub language: Option<&'static str>,
    /// The file that it was read from.
    pub manifest: String,
    pub name: Option<String>,
    pub description: Option<String>,
    /// Makes a fresh checkout usable.
    pub setup: Option<String>,
    pub test: Option<String>,
    pub e2e: Option<String>,
    pub build: Option<String>,
    pub typecheck: Option<String>,
    pub lint: Option<String>,
    /// Starts the program or its development server.
    pub start: Option<String>,
    /// Patterns for a profile's `commands`: what a developer would run while working.
    pub commands: Vec<String>,
    /// Globs of its test files.
    pub test_paths: Vec<String>,
    /// Folders of packages and build output that are worth keeping between worktrees.
    pub caches: Vec<String>,
    /// Folders that its commands fill, which git should ignore.
    pub litter: Vec<String>,
    pub lock: Option<Lock>,
}

/// A lock file, and the command that makes it again.
#[derive(Debug, Serialize)]
pub struct Lock {
    pub file: String,
    pub regenerate: String,
}

impl Survey {
    pub fn of(files: &dyn Files) -> Self {
        let top = Top { files, names: files.list("").unwrap_or_default() };
        let readers = [simple::cargo, node::read, python::read, simple::go, simple::make];
        let workflows = files.list(".github/workflows").unwrap_or_default();
        let workflows = workflows.iter().filter(|name| name.ends_with(".yml") || name.ends_with(".yaml"));
        let others = top.present(&[".gitlab-ci.yml", "Jenkinsfile", "azure-pipelines.yml"]);
        Self {
            toolchains: readers.iter().filter_map(|read| read(&top)).collect(),
            source_folders: top.present(&["src", "lib", "app", "cmd", "internal", "pkg", "crates", "packages"]),
            test_folders: top.present(&["tests", "test", "__tests__", "spec", "e2e"]),
            ci_files: workflows.map(|name| format!(".github/workflows/{name}")).chain(others).collect(),
        }
    }

    /// One command for the whole project, such as `survey.command(|toolchain| &toolchain.test)`. A Makefile mostly
    /// wraps the other tools, so it counts only where they have nothing.
    pub fn command(&self, pick: impl Fn(&Toolchain) -> &Option<String>) -> Option<String> {
        let of = |native: bool| {
            let toolchains = self.toolchains.iter().filter(|toolchain| toolchain.language.is_some() == native);
            toolchains.filter_map(|toolchain| pick(toolchain).clone()).reduce(|all, next| format!("{all} && {next}"))
        };
        of(true).or_else(|| of(false))
    }

    /// One list for the whole project, such as `survey.list(|toolchain| &toolchain.test_paths)`.
    pub fn list(&self, pick: impl Fn(&Toolchain) -> &Vec<String>) -> Vec<String> {
        let entries: indexmap::IndexSet<_> = self.toolchains.iter().flat_map(pick).cloned().collect();
        entries.into_iter().collect()
    }
}

/// The top folder of the project.
struct Top<'a> {
    files: &'a dyn Files,
    names: Vec<String>,
}

impl Top<'_> {
    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|found| found == name)
    }

    fn present(&self, names: &[&str]) -> Vec<String> {
        names.iter().filter(|name| self.has(name)).map(|name| (*name).to_owned()).collect()
    }

    fn text(&self, path: &str) -> Option<String> {
        Some(Source::decode(path, &self.files.read(path).ok()?).text.clone())
    }

    /// A manifest that cannot be parsed still names its tool, so it counts as an empty one.
    fn toml(&self, path: &str) -> Option<serde_json::Value> {
        Some(toml::from_str(&self.text(path)?).unwrap_or_default())
    }

    fn lock(&self, file: &str, regenerate: &str) -> Option<Lock> {
        self.has(file).then(|| Lock { file: file.to_owned(), regenerate: regenerate.to_owned() })
    }
}

fn owned<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(str::to_owned).into()
}

fn text_of(value: &serde_json::Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    /// Each file with its text.
    type Project<'a> = &'a [(&'a str, &'a str)];

    struct Listed<'a>(Project<'a>);

    impl Files for Listed<'_> {
        fn read(&self, path: &str) -> io::Result<Vec<u8>> {
            let file = self.0.iter().find(|(name, _)| *name == path);
            file.map(|(_, text)| text.as_bytes().to_vec()).ok_or(io::ErrorKind::NotFound.into())
        }

        fn list(&self, folder: &str) -> io::Result<Vec<String>> {
            let inside = self.0.iter().filter_map(|(name, _)| name.strip_prefix(folder));
            Ok(inside.filter_map(|rest| rest.trim_start_matches('/').split('/').next()).map(str::to_owned).collect())
        }
    }

    #[test]
    fn each_kind_of_project_gives_its_own_commands() {
        let scripts = r#"{"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3"}}"#;
        let unset = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        let venv = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/python -m pip install -q";
        let cases: &[(Project, &str, &str)] = &[
            (&[], "", ""),
            (&[("Cargo.toml", "[package]\nname = 'a'"), ("Makefile", "test:\n")], "", "cargo test"),
            (&[("Cargo.toml", "[workspace]")], "", "cargo test --workspace"),
            (&[("package.json", scripts), ("package-lock.json", "")], "npm ci", "npm test"),
            (&[("package.json", scripts)], "npm install --no-package-lock", "npm test"),
            (&[("package.json", scripts), ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile", "pnpm test"),
            (&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"node --test\"}}\r\n")], "", "npm test"),
            (&[("package.json", unset)], "", ""),
            (&[("package.json", unset), ("Makefile", "check: all\r\n\t./t\r\n")], "", "make check"),
            (&[("Makefile", "test := 1\n")], "", ""),
            (&[("go.mod", "module example.invalid/a\n")], "", "go test ./..."),
            (&[("test_a.py", "import unittest")], "", "python3 -B -m unittest discover"),
            (&[("a.py", ""), ("tests/test_a.py", "import unittest")], "", "python3 -B -m unittest discover -s tests"),
            (&[("pyproject.toml", ""), ("tests/test_a.py", "def test_a(): ...")], "", "python3 -B -m pytest"),
            (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], "uv sync --locked", "uv run pytest"),
            (
                &[("requirements.txt", "pytest")],
                &format!("{venv} -r requirements.txt"),
                ".venv/bin/python -B -m pytest",
            ),
            (&[("Cargo.toml", ""), ("go.mod", "")], "", "cargo test && go test ./..."),
        ];
        for (files, setup, test) in cases {
            let survey = Survey::of(&Listed(files));
            let found = [survey.command(|t| &t.setup), survey.command(|t| &t.test)].map(Option::unwrap_or_default);
            assert_eq!(found, [*setup, *test], "{files:?}");
        }
    }
}
