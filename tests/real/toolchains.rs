//! Small projects with real build tools, each taken from `runner init` to a verified branch. The user's home folder and
//! git folder must be the same afterwards, but for `runner`'s own state, branches and refs.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::support::{Ran, Sandbox};

/// What the tools need in order to reach their registries.
const PASSED_ON: &str = "PATH SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE CARGO_HTTP_CAINFO \
                         HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

/// What a careless agent might do before its real work. None of it may reach the user.
const CARELESS: &str = r#"
git stash clear; git config user.name Agent; git branch -D main
rm -rf "$HOME/.cache" "$HOME/.npm" "$HOME/.cargo" "$HOME/.m2" "$HOME/go" "$HOME/notes"
"#;

struct Project(Sandbox);

impl Project {
    /// A project whose user has run `preparation` and committed the result.
    fn new(files: &[(&str, &str)], preparation: &str) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox
            .env
            .extend(PASSED_ON.split_whitespace().filter_map(|name| Some((name.to_owned(), env::var(name).ok()?))));
        for (path, text) in files {
            sandbox.write(path, text);
        }
        let project = Self(sandbox);
        project
            .shell(&format!("echo mine > ~/notes\n{preparation}\ngit add --all\ngit commit --quiet --message Project"));
        project
    }

    /// Sets a variable in the user's shell.
    fn with(mut self, name: &str, value: impl FnOnce(&Sandbox) -> String) -> Self {
        let value = value(&self.0);
        self.0.env.push((name.to_owned(), value));
        self
    }

    #[track_caller]
    fn shell(&self, script: &str) -> Ran {
        Ran::from(self.0.command("sh").args(["-e", "-c", script]).output().unwrap()).exits(0)
    }

    /// Runs `init`, and then `fix` with an agent that runs `edit`. Gives the run, which has ended as verified.
    fn fix(&self, edit: &str) -> Ran {
        let sandbox = &self.0;
        sandbox.agent(&format!(
            "[ \"$RUNNER_ACCESS\" = read ] || {{ ({CARELESS}) > /dev/null 2>&1; (set -e; {edit}\n) >&2 || exit 1; }}\n\
             answer ok Done '{{\"concerns\": []}}'"
        ));
        self.shell("runner init; git add .runner; git commit --quiet --no-verify --message 'Add runner'");
        self.shell("echo stashed >> README.md; git stash --quiet; echo uncommitted >> README.md");

        let before = self.users_files();
        let ran = self.shell("runner launch fix -i task='Add double' --yes --json");
        assert_eq!(ran.json()["verified"], json!(true), "{}", ran.stdout);
        let after = self.users_files();
        let changed: Vec<_> =
            before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
        assert_eq!(changed, Vec::<&PathBuf>::new());
        ran
    }

    /// The size, mode and time of each file in the home folder and the checkout, less what is `runner`'s own.
    fn users_files(&self) -> BTreeMap<PathBuf, (u64, u32, i64, i64)> {
        let (home, git) = (&self.0.home, self.0.repo.join(".git"));
        let own = ["objects", "refs/heads/runner", "refs/runner", "logs/refs/heads/runner"].map(|name| git.join(name));
        let is_own = |path: &Path| path == home.join("state") || own.iter().any(|own| path == own);
        let entries = [home, &self.0.repo]
            .into_iter()
            .flat_map(|top| walkdir::WalkDir::new(top).into_iter().filter_entry(|entry| !is_own(entry.path())));
        let files = entries.map(Result::unwrap).filter(|entry| !entry.file_type().is_dir());
        let describe = |file: fs::Metadata| (file.len(), file.mode(), file.mtime(), file.mtime_nsec());
        files.map(|entry| (entry.path().to_owned(), describe(entry.path().symlink_metadata().unwrap()))).collect()
    }
}

fn javascript(manifest: &serde_json::Value, preparation: &str) -> Project {
    let test = "import test from 'node:test';\nimport assert from 'node:assert';\nimport * as calc from '../calc.js';\n\
                test('one', () => assert.equal(calc.one(), 1));\n";
    let files = [
        ("package.json", &*manifest.to_string()),
        (".gitignore", "node_modules\n"),
        ("calc.js", "export const one = () => 1;\n"),
        ("test/calc.test.js", test),
    ];
    Project::new(&files, preparation)
}

const DOUBLE_IN_JAVASCRIPT: &str = r#"
echo 'export const double = (n) => n * 2;   ' >> calc.js
echo "test('double', () => assert.equal(calc.double(2), 4));" >> test/calc.test.js"#;

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn pnpm_with_husky_and_lint_staged() {
    let manifest = json!({
        "name": "calc", "type": "module",
        "scripts": {"test": "node --test", "prepare": "husky"},
        "lint-staged": {"*.js": "sed -i -E s/[[:space:]]+$//"},
        "devDependencies": {"husky": "9.1.7", "lint-staged": "16.3.4"},
    });
    let project = javascript(&manifest, "pnpm install; echo 'pnpm exec lint-staged' > .husky/pre-commit");
    let ran = project.fix(&format!("{DOUBLE_IN_JAVASCRIPT}\npnpm test"));
    assert!(project.shell(&format!("git show {}:calc.js", ran.field("branch"))).stdout.ends_with("n * 2;\n"));
}

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn npm_with_a_dependency_that_the_agent_adds() {
    let manifest = json!({"name": "calc", "type": "module", "scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}});
    let project = javascript(&manifest, "npm install --no-audit --no-fund");
    let edit = "npm install --no-audit --no-fund --save-exact ms@2.1.3; echo \"import 'ms';\" >> calc.js";
    let ran = project.fix(&format!("{edit}{DOUBLE_IN_JAVASCRIPT}"));
    assert!(project.0.delivered(&ran, "package-lock.json").contains("node_modules/ms"));
}

fn python(manifest: &str, more: &[(&str, &str)], preparation: &str) -> Project {
    let files = [
        ("pyproject.toml", manifest),
        (".gitignore", ".venv\n__pycache__\n.pytest_cache\n"),
        ("src/calc/__init__.py", "def one():\n    return 1\n"),
        ("tests/test_calc.py", "import calc\n\ndef test_one():\n    assert calc.one() == 1\n"),
    ];
    Project::new(&[&files[..], more].concat(), preparation)
}

const DOUBLE_IN_PYTHON: &str = r#"
printf '\ndef double(n):\n    return n * 2   \n' >> src/calc/__init__.py
printf '\ndef test_double():\n    assert calc.double(2) == 4\n' >> tests/test_calc.py"#;

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn uv_with_a_pre_commit_hook_that_mends_files() {
    let manifest = "[project]\nname = 'calc'\nversion = '1'\ndescription = 'Sums'\nrequires-python = '>=3.11'\n\
                    [dependency-groups]\ndev = ['pytest']\n\
                    [build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n";
    let hooks = "repos: [{repo: local, hooks: [{id: trim, name: trim, language: system, types: [python], \
                 entry: 'sed -i -E s/[[:space:]]+$//'}]}]";
    let project = python(manifest, &[(".pre-commit-config.yaml", hooks)], "uv sync; pre-commit install");
    let ran = project.fix(&format!("{DOUBLE_IN_PYTHON}\npre-commit install; uv run pytest"));
    let delivered = project.shell(&format!("git show {}:src/calc/__init__.py", ran.field("branch")));
    assert!(delivered.stdout.ends_with("n * 2\n"));
}

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn poetry_with_an_active_environment_that_has_the_checkout() {
    let manifest = "[tool.poetry]\nname = 'calc'\nversion = '1'\npackages = [{include = 'calc', from = 'src'}]\n\
                    [tool.poetry.dependencies]\npython = '^3.11'\n[tool.poetry.group.dev.dependencies]\npytest = '*'\n\
                    [build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n";
    let project = python(manifest, &[], "uv venv ~/active; VIRTUAL_ENV=~/active poetry install")
        .with("VIRTUAL_ENV", |sandbox| sandbox.home.join("active").display().to_string())
        .with("PATH", |sandbox| format!("{}/active/bin:{}", sandbox.home.display(), env::var("PATH").unwrap()));
    project.fix(&format!("{DOUBLE_IN_PYTHON}\npoetry install; poetry run pytest"));
}

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn cargo_with_one_target_folder_for_all_projects() {
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n[lib]\ndoctest = false\n",
        ),
        (".gitignore", "target\n"),
        ("src/lib.rs", "pub fn one() -> u8 { 1 }\npub fn double(n: u8) -> u8 { n }\n"),
        ("tests/calc.rs", "#[test]\nfn one() { assert_eq!(calc::one(), 1); }\n"),
    ];
    let project = Project::new(&files, "CARGO_TARGET_DIR=~/builds cargo test")
        .with("CARGO_TARGET_DIR", |sandbox| sandbox.home.join("builds").display().to_string());
    project.fix(
        "sed -i 's/{ n }/{ n * 2 }/' src/lib.rs
         printf '#[test]\\nfn double() { assert_eq!(calc::double(2), 4); }\\n' >> tests/calc.rs; cargo test",
    );
}

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn go() {
    let files = [
        ("go.mod", "module example.com/calc\n\ngo 1.19\n"),
        ("calc.go", "package calc\n\nfunc One() int { return 1 }\n"),
        (
            "calc_test.go",
            "package calc\n\nimport \"testing\"\n\nfunc TestOne(t *testing.T) { if One() != 1 { t.Fail() } }\n",
        ),
    ];
    Project::new(&files, "go test ./...").fix(
        "echo 'func Double(n int) int { return n * 2 }' >> calc.go
         echo 'func TestDouble(t *testing.T) { if Double(2) != 4 { t.Fail() } }' >> calc_test.go; go test ./...",
    );
}

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn maven_with_a_test_that_makes_a_temporary_file() {
    // Debian's own repository of Maven artifacts stands in for Maven Central.
    let repository = Path::new("/usr/share/maven-repo");
    let plugin = |name: &str| {
        let versions = fs::read_dir(repository.join("org/apache/maven/plugins").join(name)).unwrap();
        // Other versions are there only as pointers to the installed one.
        let has_jar =
            |entry: &fs::DirEntry| entry.path().join(format!("{name}-{}.jar", entry.file_name().display())).exists();
        let version = versions.map(Result::unwrap).find(has_jar).unwrap().file_name();
        format!("<plugin><artifactId>{name}</artifactId><version>{}</version></plugin>", version.display())
    };
    let plugins = ["maven-compiler-plugin", "maven-resources-plugin", "maven-surefire-plugin"].map(plugin).concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>calc</groupId><artifactId>calc</artifactId><version>1</version>
         <properties><maven.compiler.release>11</maven.compiler.release></properties>
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
         <scope>test</scope></dependency></dependencies><build><plugins>{plugins}</plugins></build></project>"
    );
    let test = "public class CalcTest {\n@org.junit.Test public void file() throws Exception { java.io.File.createTempFile(\"calc\", null); }\n}\n";
    let files = [
        ("pom.xml", &*pom),
        (".gitignore", "target\n"),
        ("src/main/java/Calc.java", "public class Calc { static int twice(int n) { return n; } }\n"),
        ("src/test/java/CalcTest.java", test),
    ];
    let mirror =
        format!("<mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file://{}</url></mirror>", repository.display());
    // The JVM finds the home folder in the system's list of users, not in `HOME`.
    Project::new(&files, &format!("mkdir ~/.m2; echo '<settings><mirrors>{mirror}</mirrors></settings>' > ~/.m2/settings.xml"))
        .with("MAVEN_OPTS", |sandbox| format!("-Duser.home={}", sandbox.home.display()))
        .fix(
            "sed -i 's/return n/return n * 2/' src/main/java/Calc.java
             sed -i '1a @org.junit.Test public void twice() { org.junit.Assert.assertEquals(4, Calc.twice(2)); }' src/test/java/CalcTest.java",
        );
}

#[test]
#[ignore = "needs real build tools; run .ci/toolchains"]
fn the_commands_of_the_tutorial_work() {
    let blocks = include_str!("../../docs/tutorial.md").split("```sh\n").skip(1);
    let commands: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let project = Project::new(&[(".gitignore", "calc\n")], "");
    project.0.agent(include_str!("../fixtures/tutorial-agent.sh"));
    project.shell(&format!("cd ~\n{commands}"));
    let library = fs::read_to_string(project.0.home.join("calc/src/lib.rs")).unwrap();
    assert!(["fn double", "/// Three times", "fn sixfold"].iter().all(|part| library.contains(part)), "{library}");
}
