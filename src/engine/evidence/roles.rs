//! What part a file plays in a project, as far as its path tells.

use std::sync::LazyLock;

use regex::RegexSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Tests, and their helpers, fixtures and snapshots.
    Test,
    /// A script that the check runs, or a file that only configures a test runner or a linter.
    Setting,
    /// It describes the package and how it is built. Parts of it may configure the check.
    Manifest,
    Ci,
    /// Instructions and settings that coding agents read.
    Instructions,
    /// Documentation, lock files and the like, for which nobody expects a test.
    Other,
    Source,
}

/// The first pattern that matches a path gives its role. One that starts with `^` also matches after any `/`.
const PATTERNS: &[(Role, &str)] = &[
    (Role::Setting, r"^(conftest|sitecustomize|usercustomize)\.py$"),
    (Role::Test, r"^(fixtures|__fixtures__|testdata|test[-_]data|__snapshots__)/"),
    (Role::Ci, r"^\.(github|gitea|forgejo)/(workflows|actions)/"),
    (Role::Ci, r"^\.(ci|circleci|buildkite|woodpecker|husky|githooks|gitlab/ci)/"),
    (Role::Ci, r"^\.?(gitlab-ci|travis|drone|cirrus|woodpecker|appveyor|pre-commit-config|lefthook|codecov)\.ya?ml$"),
    (Role::Ci, r"^((azure|bitbucket)-pipelines[^/]*\.ya?ml|Jenkinsfile[^/]*|CODEOWNERS)$"),
    (Role::Instructions, r"^(AGENTS?|CLAUDE|GEMINI)(\.local|\.override)?\.md$"),
    (Role::Instructions, r"^\.(claude|codex|gemini|opencode|cursor|windsurf|agents|clinerules)/"),
    (Role::Instructions, r"^(\.(cursor|windsurf|cline)rules|\.mcp\.json|opencode\.jsonc?)$"),
    (Role::Instructions, r"^\.github/(copilot-instructions\.md$|instructions/)"),
    (Role::Setting, r"^\.?(pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|coveragerc|mypy\.ini|ruff\.toml|flake8)$"),
    (Role::Setting, r"^(\.?pylintrc|pyrightconfig\.json|\.?clippy\.toml|\.?rustfmt\.toml|nextest\.toml|\.rspec)$"),
    (
        Role::Setting,
        r"^(jest|vitest|ava|karma|playwright|cypress|eslint|xo)\.([\w-]+\.)?(config|conf|setup|workspace)\.\w+$",
    ),
    (
        Role::Setting,
        r"^(\.(mocharc|nycrc|c8rc|taprc|eslintrc|eslintignore|golangci)[^/]*|mocha\.opts|setupTests\.\w+)$",
    ),
    (Role::Setting, r"^(biome\.jsonc?|phpunit\.xml[^/]*|\.npmrc|\.cargo/config(\.toml)?)$"),
    (Role::Manifest, r"^(package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|(GNUm|M|m)akefile|\.?[Jj]ustfile)$"),
    (Role::Manifest, r"^(pom\.xml|build\.gradle(\.kts)?|tsconfig[^/]*\.json|vite\.config\.\w+|Rakefile|[^/]+\.mk)$"),
    (Role::Test, r"^([Tt]ests?|__tests__|__mocks__|e2e|[\w.]+[-_.][Tt]ests|integration[-_]?[Tt]est)/"),
    (Role::Other, r"\.(md|mdx|rst|adoc)$"),
    (Role::Other, r"^(?i:licen[cs]e|readme|changelog|changes|news|authors|notice)(\.txt)?$"),
    (Role::Test, r"^(tests?\.(py|[cm]?[jt]sx?|sh|rb)|tests\.rs|test[-_][^/]*\.(py|[cm]?[jt]sx?|sh|rb|c|cc|cpp|lua))$"),
    (Role::Test, r"[-_.]spec\.([cm]?[jt]sx?|rb|lua|sh|coffee|cr|dart)$"),
    (Role::Test, r"[-_.](tests?|test-d)\.[^/.]+$|Tests?\.(java|kt|scala|cs|php|swift)$|\.(snap|golden|bats)$"),
    (Role::Test, r"^(snapshots?|goldens?)/.*\.(txt|json|out|ya?ml|html|xml|csv|png|svg)$"),
    // Further down, folders with these names are as likely to be part of the program.
    (Role::Source, r"^src/(.*/)?spec/"),
    (Role::Test, r"^spec/"),
    (Role::Other, r"^docs?/(.*/)?conf\.py$"),
    (Role::Source, r"./docs?/.*\.(py|rb|go|rs|java|[cm]?[jt]sx?)$"),
    (Role::Other, r"^(docs?|changelog\.d|\.changeset|\.github|\.vscode)/"),
    (Role::Other, r"^([^/]*\.lockb?|package-lock\.json|pnpm-lock\.yaml|go\.(mod|sum)|requirements[^/]*\.txt|Gemfile)$"),
    (Role::Other, r"^(\.(git|docker|npm|prettier)(ignore|attributes)|\.editorconfig|\.mailmap|MANIFEST\.in)$"),
];

impl Role {
    pub fn of(path: &str) -> Self {
        static SET: LazyLock<RegexSet> = LazyLock::new(|| {
            let at_any_depth = |pattern: &str| match pattern.strip_prefix('^') {
                Some(rest) => format!("(?:^|/){rest}"),
                None => pattern.to_owned(),
            };
            RegexSet::new(PATTERNS.iter().map(|(_, pattern)| at_any_depth(pattern))).expect("the patterns are valid")
        });
        SET.matches(path).iter().next().map_or(Self::Source, |index| PATTERNS[index].0)
    }

    /// Whether a file with this role decides how work is checked.
    pub fn governs_checks(self) -> bool {
        !matches!(self, Self::Other | Self::Source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_have_their_usual_roles() {
        let expected = [
            (Role::Test, "tests/a.py pkg/a_test.go src/a.spec.ts test.js src/a/tests.rs tests/fixtures/AGENTS.md"),
            (Role::Test, "spec/support/a.rb src/spec/a.spec.js lib/a_spec.rb snapshots/add.txt"),
            (Role::Source, "app/docs/views.py src/spec/add.js api_spec.py openapi-spec.yaml src/snapshots/take.rs"),
            (Role::Setting, "tests/conftest.py web/jest.config.js .cargo/config.toml"),
            (Role::Manifest, "package.json crates/a/Cargo.toml Makefile rules.mk"),
            (Role::Ci, ".github/workflows/ci.yml .gitlab-ci.yml"),
            (Role::Instructions, "AGENTS.md web/CLAUDE.md .claude/settings.json"),
            (Role::Other, "README.md docs/conf.py docs/a.js lib/docs/conf.py Cargo.lock .gitignore"),
            (Role::Source, "src/cli/test.rs src/latest.js contest/a.py src/testing/a.py data.txt"),
        ];
        for (role, paths) in expected {
            paths.split(' ').for_each(|path| assert_eq!(Role::of(path), role, "{path}"));
        }
    }
}
