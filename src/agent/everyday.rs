//! What a worker may do without any setting, because ordinary work needs it.

use std::fs;
use std::path::{Path, PathBuf};

use super::adapter::Variables;
use crate::policy::Access;

/// Every worker may run these. `git grep` is not among them, because one of its options starts any program.
pub const READING_GIT: [&str; 7] =
    ["git status *", "git diff *", "git log *", "git show *", "git blame *", "git ls-files *", "git rev-parse *"];

/// A writing worker may run these, on files of its workspace. Agents have no tools of their own for them.
pub const FILE_COMMANDS: [&str; 5] = ["rm *", "mv *", "mkdir *", "rmdir *", "chmod *"];

/// A writing worker may run these. They change only its workspace, which has a git folder of its own.
const WRITING_GIT: [&str; 7] = [
    "git add *",
    "git rm *",
    "git mv *",
    "git restore *",
    "git checkout -- *",
    "git stash *",
    "git hook run pre-commit",
];

/// Formatters and hook managers: a file at the top of the project, a text that it must hold, and the commands.
const PROJECT_TOOLS: &[(&str, &str, &[&str])] = &[
    ("Cargo.toml", "", &["cargo fmt *"]),
    ("go.mod", "", &["gofmt *", "go fmt *"]),
    ("package.json", "\"format\"", &["npm run format *", "pnpm format *", "pnpm run format *", "yarn format *"]),
    ("package.json", "\"fmt\"", &["npm run fmt *", "pnpm fmt *", "pnpm run fmt *", "yarn fmt *"]),
    ("package.json", "\"prettier\"", &["npx prettier *", "pnpm exec prettier *"]),
    ("package.json", "\"@biomejs/biome\"", &["npx biome format *", "pnpm exec biome format *"]),
    ("deno.json", "", &["deno fmt *"]),
    ("pyproject.toml", "ruff", &["ruff format *", "uv run ruff format *"]),
    ("ruff.toml", "", &["ruff format *", "uv run ruff format *"]),
    ("pyproject.toml", "black", &["black *", "uv run black *"]),
    (".clang-format", "", &["clang-format *"]),
    (".rubocop.yml", "", &["bundle exec rubocop *"]),
    (".formatter.exs", "", &["mix format *"]),
    ("pubspec.yaml", "", &["dart format *"]),
    ("pom.xml", "spotless", &["mvn spotless:apply", "./mvnw spotless:apply"]),
    ("build.gradle", "spotless", &["./gradlew spotlessApply"]),
    ("build.gradle.kts", "spotless", &["./gradlew spotlessApply"]),
    ("Makefile", "\nfmt:", &["make fmt"]),
    ("Makefile", "\nformat:", &["make format"]),
    (".pre-commit-config.yaml", "", &["pre-commit run *"]),
    ("lefthook.yml", "", &["lefthook run pre-commit *"]),
];

/// Where toolchains keep the sources of dependencies outside a project: a file that marks such a project, the
/// variable that moves the folder, its usual place in the home folder, and the part of it that holds sources.
const SOURCES: &[(&str, &str, &str, &str)] = &[
    ("Cargo.toml", "CARGO_HOME", ".cargo", "registry/src"),
    ("Cargo.toml", "CARGO_HOME", ".cargo", "git/checkouts"),
    ("Cargo.toml", "RUSTUP_HOME", ".rustup", "toolchains"),
    ("go.mod", "GOPATH", "go", "pkg/mod"),
    ("go.mod", "GOROOT", "/usr/local/go", "src"),
    ("pom.xml", "MAVEN_USER_HOME", ".m2", "repository"),
    ("gradlew", "GRADLE_USER_HOME", ".gradle", "caches"),
    ("Gemfile", "GEM_HOME", ".gem", ""),
    ("pubspec.yaml", "PUB_CACHE", ".pub-cache", "hosted"),
    ("", "VIRTUAL_ENV", ".virtualenvs", ""),
    ("", "CONDA_PREFIX", ".conda/envs", ""),
];

/// The commands that a worker with this access may run in the project at `top`, whatever its profile lists.
pub fn commands(access: Access, top: &Path) -> Vec<&'static str> {
    let mut commands = READING_GIT.to_vec();
    if access == Access::Write {
        commands.extend(FILE_COMMANDS.into_iter().chain(WRITING_GIT));
        let has = |file: &str, text: &str| {
            let path = top.join(file);
            path.is_file() && fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        for command in PROJECT_TOOLS.iter().filter(|(file, text, _)| has(file, text)).flat_map(|tool| tool.2) {
            if !commands.contains(command) {
                commands.push(command);
            }
        }
    }
    commands
}

/// The user's folders that hold the sources of this project's dependencies.
pub fn source_folders(workspace: &Path, variables: &Variables) -> Vec<PathBuf> {
    let relevant = SOURCES.iter().filter(|(sign, ..)| workspace.join(sign).exists());
    let folders = relevant.map(|(_, variable, usual, part)| variables.folder(variable, usual).join(part));
    folders.filter_map(|folder| folder.canonicalize().ok()).collect()
}
