//! What `init` writes for each kind of project.

use std::fs;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Each file with its text.
type Project<'a> = &'a [(&'a str, &'a str)];

const VITEST: &str = r#"{"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3"}}"#;
const VENV: &str = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/python -m pip install -q";
const NPM: &str = "npm install --no-package-lock";
const WORKFLOW: &str = ".github/workflows/ci.yml";

fn project(files: Project) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    sandbox
}

fn init(files: Project) -> Value {
    project(files).runner(&["init", "--json"]).exits(0).json()
}

#[track_caller]
fn assert_commands(cases: &[(Project, &str, &str)]) {
    for (files, setup, check) in cases {
        let written = init(files);
        let found = ["setup", "check"].map(|key| written[key].as_str().unwrap_or_default());
        assert_eq!(found, [*setup, *check], "{files:?}");
    }
}

fn workflow(steps: &str) -> String {
    format!("on: [push]\njobs:\n  test:\n    steps: [{steps}]\n")
}

#[test]
fn each_tool_gives_its_own_commands() {
    let unset = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let bundle =
        "bundle config set --local path vendor/bundle && bundle install && echo '*' > vendor/bundle/.gitignore";
    assert_commands(&[
        (&[], "", ""),
        (&[("Cargo.toml", "[package]\nname = 'a'"), ("Makefile", "test:\n")], "", "cargo test"),
        (&[("Cargo.toml", "[workspace]\nmembers = ['a']"), ("a/Cargo.toml", "")], "", "cargo test --workspace"),
        (&[("package.json", VITEST), ("package-lock.json", "")], "npm ci", "npm test"),
        (&[("package.json", VITEST), ("package-lock.json", ""), (".gitignore", "*-lock.json")], NPM, "npm test"),
        (&[("package.json", VITEST), ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile", "pnpm test"),
        (&[("package.json", VITEST), ("yarn.lock", ""), (".yarnrc.yml", "")], "yarn install --immutable", "yarn test"),
        (&[("package.json", VITEST), ("bun.lock", "")], "bun install --frozen-lockfile", "bun run test"),
        (&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"node --test\"}}\r\n")], "", "npm test"),
        (&[("package.json", r#"{"scripts": {"test": "jest --watch", "test:ci": "jest"}}"#)], "", "npm run test:ci"),
        (&[("package.json", unset)], "", ""),
        (&[("package.json", unset), ("Makefile", "check: all\r\n\t./t\r\n")], "", "make check"),
        (&[("Makefile", "test := 1\n")], "", ""),
        (
            &[("justfile", "setup:\n  ./get\n\n[group('a')]\ntest *args='':\n  ./t {{args}}\n")],
            "just setup",
            "just test",
        ),
        (&[("go.mod", "module example.invalid/a\n")], "", "go test ./..."),
        (&[("pom.xml", "<module>core</module>"), ("core/pom.xml", "")], "", "mvn test -B"),
        (&[("pom.xml", ""), ("mvnw", "not executable")], "", "sh mvnw test -B"),
        (&[("settings.gradle", ""), ("app/build.gradle", "")], "", "gradle test --no-daemon"),
        (&[("A B.sln", ""), ("tests/T/T.csproj", "xunit")], "dotnet restore 'A B.sln'", "dotnet test 'A B.sln'"),
        (&[("Gemfile", "gem 'rspec'"), ("spec/a_spec.rb", "")], bundle, "bundle exec rspec"),
        (&[("Gemfile", ""), ("Rakefile", "Rake::TestTask.new")], bundle, "bundle exec rake test"),
        (
            &[("composer.json", r#"{"require-dev": {"phpunit/phpunit": "11"}}"#)],
            "composer install --no-interaction",
            "vendor/bin/phpunit",
        ),
        (
            &[("mix.exs", "")],
            "mix local.hex --force --if-missing && mix local.rebar --force --if-missing && mix deps.get",
            "mix test",
        ),
        (
            &[("CMakeLists.txt", "project(a)\noption(A_BUILD_TESTS \"\" OFF)\ninclude(CTest)\n")],
            "cmake -S . -B cmake-build -DA_BUILD_TESTS=ON && echo '*' > cmake-build/.gitignore",
            "cmake --build cmake-build && ctest --test-dir cmake-build --output-on-failure --no-tests=error",
        ),
    ]);
}

#[test]
fn python_gets_its_test_tools_in_an_environment_of_the_worktree() {
    let test = ("tests/test_a.py", "def test_a(): ...");
    let pytest = ".venv/bin/python -B -m pytest";
    let extra = "[build-system]\n[project.optional-dependencies]\ndocs = ['sphinx']\ntest = ['PyTest>=8']\n";
    let optional = "[tool.poetry.group.qa]\noptional = true\ndependencies = {pytest = '*'}\n";
    assert_commands(&[
        (&[("test_a.py", "import unittest")], "", "python3 -B -m unittest discover"),
        (&[("a.py", ""), ("tests/test_a.py", "import unittest")], "", "python3 -B -m unittest discover -s tests"),
        (&[("pyproject.toml", ""), test], &format!("{VENV} pytest"), pytest),
        (&[("requirements.txt", "pytest")], &format!("{VENV} -r requirements.txt"), pytest),
        (&[("pyproject.toml", extra), test], &format!("{VENV} -e '.[test]'"), pytest),
        (&[("pyproject.toml", extra), ("uv.lock", ""), test], "uv sync --locked --extra test", "uv run pytest"),
        (
            &[("pyproject.toml", ""), ("uv.lock", ""), test],
            "uv sync --locked && uv pip install --python .venv pytest",
            "uv run pytest",
        ),
        (&[("pyproject.toml", optional), test], "poetry install --with qa", "poetry run pytest"),
    ]);
}

#[test]
fn python_tests_get_the_projects_programs_and_the_extras_that_its_ci_installs() {
    let test = ("tests/test_a.py", "def test_a(): ...");
    let extra =
        ("pyproject.toml", "[build-system]\n[project.optional-dependencies]\ntest = ['pytest']\nyaml = ['pyyaml']\n");
    assert_commands(&[
        (
            &[("pyproject.toml", "[build-system]\n[project.scripts]\na = 'a:main'\n"), test],
            &format!("{VENV} -e . pytest"),
            r#"PATH="$PWD/.venv/bin:$PATH" .venv/bin/python -B -m pytest"#,
        ),
        (
            &[extra, ("uv.lock", ""), test, (WORKFLOW, &workflow("{run: uv sync --frozen --all-extras}"))],
            "uv sync --locked --all-extras",
            "uv run pytest",
        ),
    ]);
}

#[test]
fn a_member_is_tested_after_what_its_workspace_builds_for_tests() {
    let top = r#"{"scripts": {"build": "pnpm -r build", "pretest": "pnpm run build", "test": "pnpm -r test"}}"#;
    let files = [
        ("package.json", top),
        ("pnpm-workspace.yaml", "packages: [a]"),
        ("pnpm-lock.yaml", ""),
        ("a/package.json", VITEST),
    ];
    let sandbox = project(&files);
    let written = sandbox.runner_in("a", &["init", "--json"]).exits(0);
    assert_eq!(written.field("check"), "(cd .. && pnpm run build) && pnpm test");
}

#[test]
fn services_that_the_ci_starts_are_named() {
    let steps = workflow("{run: docker compose up -d db}, {run: go test ./...}");
    project(&[("go.mod", ""), (WORKFLOW, &steps)]).runner(&["init"]).exits(0).says("`docker compose up -d db` before");
}

#[test]
fn a_ci_step_that_merely_holds_the_word_test_is_no_check() {
    let sandbox = Sandbox::new();
    let steps = "jobs: {a: {steps: [{run: 'configure user.email test@example.com'}, {run: ./tests/all.sh}]}}";
    sandbox.write(".github/workflows/ci.yml", steps);
    assert_eq!(sandbox.runner(&["init", "--json"]).exits(0).json()["check"], "./tests/all.sh");
}

#[test]
fn every_part_is_set_up_and_checked() {
    let workspace = |test: &str| json!({"workspaces": ["apps/*"], "scripts": {"test": test}}).to_string();
    let uv = "[tool.uv.workspace]\nmembers = ['api']\n";
    let api = ("api/pyproject.toml", "[dependency-groups]\ndev = ['pytest']\n");
    let only_types = r#"{"scripts": {"test": "playwright test", "typecheck": "tsc"}}"#;
    assert_commands(&[
        (&[("Cargo.toml", ""), ("go.mod", "")], "", "cargo test && go test ./..."),
        (&[("package.json", VITEST), ("pom.xml", "")], NPM, "npm test && mvn test -B"),
        (
            &[("backend/go.mod", ""), ("my web/package.json", VITEST)],
            &format!("(cd 'my web' && {NPM})"),
            "(cd backend && go test ./...) && (cd 'my web' && npm test)",
        ),
        (&[("package.json", &workspace("")), ("apps/a/package.json", VITEST)], NPM, "(cd apps/a && npm test)"),
        (&[("package.json", &workspace("turbo test")), ("apps/a/package.json", VITEST)], NPM, "npm test"),
        (&[("package.json", &workspace("vitest")), ("apps/a/package.json", "{}")], NPM, "npm test"),
        (
            &[
                ("package.json", "{}"),
                ("pnpm-lock.yaml", ""),
                ("pnpm-workspace.yaml", "packages: [a]"),
                ("a/package.json", VITEST),
            ],
            "pnpm install --frozen-lockfile",
            "(cd a && pnpm test)",
        ),
        (
            &[("pyproject.toml", uv), ("uv.lock", ""), api, ("api/tests/test_a.py", "")],
            "uv sync --locked --all-packages",
            "(cd api && uv run pytest)",
        ),
        (&[("go.mod", ""), ("web/package.json", only_types)], "", "go test ./... && (cd web && npm run typecheck)"),
        (&[("go.mod", ""), ("tests/sample/package.json", VITEST), ("vendor/a/pom.xml", "")], "", "go test ./..."),
    ]);
}

#[test]
fn a_part_that_is_left_out_is_named() {
    let files = [("go.mod", ""), ("web/package.json", "{}"), ("ios/Package.swift", ""), ("_examples/a/pom.xml", "")];
    project(&files)
        .runner(&["init"])
        .exits(0)
        .says("no tests were found for web/package.json")
        .says("no commands are known for ios/Package.swift")
        .says("examples/a/pom.xml");
}

#[test]
fn what_the_ci_runs_is_preferred_unless_it_cannot_stand_alone() {
    let scripts = json!({"scripts": {"test": "a", "test:ci": "b", "test:e2e": "c", "build": "d", "typecheck": "e"}});
    let package = ("package.json", &*scripts.to_string());
    let steps =
        workflow("{run: npm run typecheck}, {run: npm run build}, {run: npm run test:ci}, {run: npm run test:e2e}");
    let inside = workflow("{run: go test -v -race -coverprofile=c ./..., working-directory: ./api}");
    let python = [("requirements.txt", "pytest"), ("Makefile", "PY = python\nci:\n\t$(PY) -m pytest\n")];
    let setup = format!("{VENV} -r requirements.txt");
    assert_commands(&[
        (&[package, (WORKFLOW, &steps)], "", "npm run typecheck && npm run build && npm run test:ci"),
        (&[package, (WORKFLOW, &steps.replace("[push]", "[release]"))], "", "npm test"),
        (&[("api/go.mod", ""), (WORKFLOW, &inside)], "", "(cd api && go test -race ./...)"),
        (
            &[("Cargo.toml", ""), (".gitlab-ci.yml", "t: {script: [cargo test --all-features]}")],
            "",
            "cargo test --all-features",
        ),
        (
            &[("Cargo.toml", ""), (WORKFLOW, &workflow("{run: cargo test -p one}, {run: cargo test $FLAGS}"))],
            "",
            "cargo test",
        ),
        (&[("pom.xml", ""), (WORKFLOW, &workflow("{run: mvn -B verify deploy}"))], "", "mvn verify -B"),
        (
            &[("pom.xml", ""), ("build.gradle", ""), (WORKFLOW, &workflow("{run: gradle build}"))],
            "",
            "gradle check --no-daemon",
        ),
        (
            &[python[0], (WORKFLOW, &workflow("{run: pytest tests/unit --cov=a -n auto}"))],
            &setup,
            ".venv/bin/python -B -m pytest tests/unit",
        ),
        (
            &[python[0], python[1], (WORKFLOW, &workflow("{run: make ci}"))],
            &setup,
            r#"PATH="$PWD/.venv/bin:$PATH" make ci"#,
        ),
        (&[(WORKFLOW, &workflow("{run: ./tests/run.sh}"))], "", "./tests/run.sh"),
    ]);
}

#[test]
fn workers_get_this_projects_commands_and_only_tools_that_are_installed() {
    let pyproject = "[tool.mypy]\n[tool.ruff]\n[dependency-groups]\ndev = ['pytest', 'ruff']\n";
    let sandbox = project(&[("api/pyproject.toml", pyproject), ("api/uv.lock", ""), ("web/package.json", VITEST)]);
    sandbox.agent("answer ok Done").write(".scratch/a/issues/01-a.md", "# A\nStatus: open\n- [ ] It works\n");
    sandbox.commit("Add the project").runner(&["init", "flock"]).exits(0);
    let plan = sandbox.runner(&["plan", "flock", "-i", "source=.scratch/a", "--json"]).exits(0).stdout;
    for allowed in ["cd api", "uv run pytest *", "uv run ruff *", "npm test *", "npx vitest run *"] {
        assert!(plan.contains(&format!("\"{allowed}\"")), "`{allowed}` is not allowed");
    }
    let written = fs::read_to_string(sandbox.repo.join(".runner/flock.yaml")).unwrap();
    assert!(!written.contains("mypy") && written.contains("tools: [git diff *"), "{written}");
}

#[test]
fn the_budget_is_one_that_the_agent_can_honour() {
    for (name, settings, budget) in [
        ("own", json!({"command": ["sh"], "reports_cost": true}), "budget: {usd:"),
        ("own", json!({"command": ["sh"]}), "budget: {agent_calls:"),
        ("codex", json!({}), "budget: {tokens:"),
    ] {
        let sandbox = project(&[("go.mod", "")]);
        sandbox.program("codex", "#!/bin/sh\n");
        sandbox.config(&json!({"default_agent": name, "agents": {name: settings}})).runner(&["init"]).exits(0);
        let written = fs::read_to_string(sandbox.repo.join(".runner/fix.yaml")).unwrap();
        assert!(written.contains(&format!("\n{budget}")), "{written}");
    }
}

#[test]
fn a_part_is_left_to_another_script_only_if_that_runs_its_tests() {
    let root = |script: &str| json!({"workspaces": ["p/*"], "scripts": {"test": script}}).to_string();
    let core = ("p/core/package.json", r#"{"name": "@a/core", "scripts": {"test": "node --test"}}"#);
    let (web, both) = (("p/web/package.json", VITEST), "npm test && (cd p/web && npm test)");
    for (script, check) in [
        ("turbo run test", "npm test"),
        ("turbo run test --filter='./p/*'", "npm test"),
        ("turbo run test --filter=@a/core", both),
        ("turbo run test --filter='!./p/web'", both),
        ("npm test --prefix p/core && cd p/web && npm test", "npm test"),
        ("npm test --prefix p/core && cd p/web && npm run build", both),
    ] {
        assert_eq!(init(&[("package.json", &root(script)), core, web])["check"], check, "{script}");
    }
    assert_eq!(init(&[("packages/build/go.mod", "")])["check"], "(cd packages/build && go test ./...)");
}

#[test]
fn a_slice_of_the_tests_or_a_watcher_is_no_check() {
    let pytest = ".venv/bin/python -B -m pytest";
    for (steps, check) in [
        ("{run: pytest -m slow}", pytest),
        ("{run: pytest old, if: false}", pytest),
        ("{run: 'pytest --cov=$NAME'}, {run: pytest tests/docs}", pytest),
        ("{run: 'pytest -m \"not slow\"'}", &format!("{pytest} -m \"not slow\"")),
    ] {
        let files = [("requirements.txt", "pytest"), ("tests/test_a.py", ""), (WORKFLOW, &workflow(steps))];
        assert_eq!(init(&files)["check"], check, "{steps}");
    }
    let scripts = |test: &str| json!({"scripts": {"test": test, "test:watch": "jest --watch"}}).to_string();
    assert_commands(&[
        (&[("go.mod", ""), (WORKFLOW, &workflow("{run: go test -c ./...}"))], "", "go test ./..."),
        (&[("package.json", &scripts("vitest watch"))], "", ""),
        (&[("package.json", &scripts("npm run test:watch"))], "", ""),
        (&[("justfile", "build test:\n  ./make {{test}}\n")], "", ""),
    ]);
}

#[test]
fn a_separate_build_and_a_broken_manifest_are_named() {
    let gradle =
        [("settings.gradle", "includeBuild 'logic'"), ("logic/settings.gradle", ""), ("cli/settings.gradle", "")];
    let cases: [(Project, &str); 4] = [
        (&[("A.sln", ""), ("B.sln", "")], "do not build B.sln."),
        (&gradle, "do not build cli/settings.gradle."),
        (&[("package.json", "{\n\"scripts\": {},}")], "syntax error at package.json:2"),
        (&[("pyproject.toml", "\n\n[project\n")], "syntax error at pyproject.toml:3"),
    ];
    for (files, warning) in cases {
        project(files).runner(&["init"]).exits(0).says(warning);
    }
}
