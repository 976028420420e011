//! The names and results of tests, from the real test runners.

use std::path::PathBuf;
use std::{env, fs};

use crate::support::Sandbox;

/// A project on a machine that has the tools which `.ci/test-runners` has put on the PATH.
fn project(files: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let rustup = env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{}/.rustup", env::var("HOME").unwrap()));
    sandbox.env.extend([("PATH".to_owned(), env::var("PATH").unwrap()), ("RUSTUP_HOME".to_owned(), rustup)]);
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox
}

const PYTEST_FILE: &str = r#"
import subprocess, sys, pytest
from calc import add

def test_adds(): assert add(1, 2) == 3
@pytest.mark.skip
def test_later(): pass
@pytest.mark.xfail
def test_known_bug(): assert False
class TestZero:
    @pytest.mark.parametrize("value", [__file__, str(object())])
    def test_each(self, value): pass
def test_runs_other_tests(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1
"#;

#[test]
#[ignore = "needs pytest; run .ci/test-runners"]
fn pytest() {
    let sandbox = project(&[
        ("src/calc.py", "def add(a, b): return a + b"),
        ("tests/test_calc.py", PYTEST_FILE),
        ("Makefile", "test:\n\tPYTHONPATH=src pytest -q $(FLAGS) > /dev/null\n"),
    ]);
    let all = [
        "passed tests/test_calc.py::TestZero::test_each[<object object at 0x…>]",
        "passed tests/test_calc.py::TestZero::test_each[tests/test_calc.py]",
        "passed tests/test_calc.py::test_adds",
        "skipped tests/test_calc.py::test_known_bug",
        "skipped tests/test_calc.py::test_later",
        "passed tests/test_calc.py::test_runs_other_tests",
    ];
    sandbox.check("make test").is(true, &all);
    sandbox
        .check("make test FLAGS='-k adds'; make test FLAGS='-k \"not adds\" --junitxml=own.xml'; ls own.xml")
        .is(true, &all);
    sandbox.check("make test FLAGS='-n 2 -k \"adds or later\"'").is(true, &[all[2], all[4]]);
    sandbox.check("make test FLAGS='-k nothing' || true").is(true, &[]);
    sandbox.check("cd tests; python3 -m pytest").is(false, &["not_loaded tests/test_calc.py"]);
    let tox = "[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = pytest\nsetenv = PYTHONPATH=src\ncommands = pytest -k adds";
    sandbox.write("tox.ini", tox).check("tox -e py").is(true, &[all[2]]);

    let failing = "def test_wrong(): assert 1 == 2\ndef test_broken(): missing()\ndef test_fixture(absent): pass";
    sandbox.write("tests/test_calc.py", failing).check("pytest").is(
        false,
        &[
            "crashed tests/test_calc.py::test_broken",
            "crashed tests/test_calc.py::test_fixture",
            "failed tests/test_calc.py::test_wrong",
        ],
    );
    let cut_short = sandbox.write("tests/test_calc.py", "import os\ndef test_leaves(): os._exit(0)").check("pytest");
    assert!(cut_short.passed && !cut_short.complete && cut_short.tests == Some(Vec::new()), "{cut_short:?}");
    sandbox.write("tests/conftest.py", "import absent").check("pytest").is(false, &["not_loaded tests/conftest.py"]);
}

const UNITTEST_FILE: &str = r#"
import unittest
class Calc(unittest.TestCase):
    def test_adds(self): pass
    def test_wrong(self):
        with self.subTest(1): self.assertEqual(1, 2)
    def test_broken(self): missing()
    @unittest.skip("later")
    def test_later(self): pass
class Database(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("no database")
    def test_saves(self): pass
if __name__ == "__main__": unittest.main()
"#;

#[test]
#[ignore = "needs Python; run .ci/test-runners"]
fn unittest() {
    let sandbox = project(&[("tests/test_calc.py", UNITTEST_FILE), ("own/sitecustomize.py", "print('own hook')")]);
    let all = [
        "passed tests/test_calc.py::Calc::test_adds",
        "crashed tests/test_calc.py::Calc::test_broken",
        "skipped tests/test_calc.py::Calc::test_later",
        "failed tests/test_calc.py::Calc::test_wrong",
        "skipped tests/test_calc.py::Database::test_saves",
    ];
    assert!(sandbox.check("python3 -m unittest discover -s tests").is(false, &all).complete);
    let script = sandbox.check("PYTHONPATH=own python3 tests/test_calc.py").is(false, &all);
    assert!(script.output.contains("own hook"));
    sandbox.check("python3 -m unittest || true").is(true, &[]);
    assert_eq!(sandbox.check("python3 -c 'import unittest, pytest'").tests, None);
    sandbox.write("tests/test_calc.py", "import absent");
    sandbox.check("python3 -m unittest discover -s tests").is(false, &["not_loaded tests/test_calc.py"]);
}

const JAVASCRIPT_TESTS: &str = r#"
describe('cart', () => {
  it('adds', () => {});
  it('adds', () => {});
  it.skip('later', () => {});
  describe('when wrong', () => {
    it('asserts', () => { if (process.env.FAIL) assert.equal(1, 2); });
    it('breaks', () => { if (process.env.FAIL) missing(); });
  });
});
"#;

/// `script` is the package's test script, and `imports` is what its test files start with.
fn javascript(script: &str, file: &str, imports: &str) -> Sandbox {
    let manifest = serde_json::json!({"scripts": {"test": format!("NODE_OPTIONS=--no-warnings {script}")}});
    let sandbox = project(&[("package.json", &manifest.to_string()), (file, &format!("{imports}{JAVASCRIPT_TESTS}"))]);
    let tests = |last: [&str; 2]| {
        let titles = ["adds", "adds #2", "later", "when wrong > asserts", "when wrong > breaks"];
        let results = ["passed", "passed", "skipped", last[0], last[1]];
        results.iter().zip(titles).map(|(result, title)| format!("{result} {file}::cart > {title}")).collect::<Vec<_>>()
    };
    sandbox.check("npm test").is(true, &tests(["passed"; 2]).iter().map(String::as_str).collect::<Vec<_>>());
    let failing = tests(["failed", "crashed"]);
    sandbox.check("FAIL=1 npm test").is(false, &failing.iter().map(String::as_str).collect::<Vec<_>>());
    sandbox
}

#[test]
#[ignore = "needs Node; run .ci/test-runners"]
fn node_test() {
    let imports = "import { describe, it } from 'node:test'; import assert from 'node:assert';";
    let sandbox = javascript("node --test --test-reporter=dot", "test/cart.test.mjs", imports);
    assert_eq!(sandbox.check("node test/cart.test.mjs").tests.unwrap().len(), 5);
    assert_eq!(sandbox.check("node -e 1").tests, None);
    sandbox.write("test/cart.test.mjs", "import './absent.mjs';");
    sandbox.check("npm test").is(false, &["not_loaded test/cart.test.mjs"]);
    sandbox.write("test/cart.test.mjs", "import assert from 'node:assert'; assert.equal(1, 2);");
    sandbox.check("npm test").is(false, &["failed test/cart.test.mjs"]);
    fs::remove_file(sandbox.repo.join("test/cart.test.mjs")).unwrap();
    sandbox.check("npm test").is(true, &[]);
}

#[test]
#[ignore = "needs Jest; run .ci/test-runners"]
fn jest() {
    let sandbox = javascript("jest", "cart.test.js", "const assert = require('assert');");
    sandbox.write("cart.test.js", "require('./absent');").check("jest").is(false, &["not_loaded cart.test.js"]);
    sandbox.check("jest nothing --passWithNoTests").is(true, &[]);
}

#[test]
#[ignore = "needs Vitest; run .ci/test-runners"]
fn vitest() {
    let sandbox = javascript("vitest run --globals", "cart.test.mjs", "import assert from 'node:assert';");
    sandbox.write("vitest.config.mjs", "export default {test: {reporters: ['junit'], outputFile: 'own.xml'}};");
    let own_reporter = sandbox.check("npm test && ls own.xml");
    assert!(own_reporter.passed && own_reporter.tests.is_some_and(|tests| tests.len() == 5));
    sandbox.write("cart.test.mjs", "import './absent';").check("vitest run").is(false, &["not_loaded cart.test.mjs"]);
    sandbox.check("vitest run nothing --passWithNoTests").is(true, &[]);
}

#[test]
#[ignore = "needs Mocha; run .ci/test-runners"]
fn mocha() {
    javascript("mocha", "test/cart.js", "const assert = require('assert');");
}

fn rust_workspace() -> Sandbox {
    let package = |name: &str| format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"");
    project(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"shop\", \"till\"]\nresolver = \"2\""),
        ("shop/Cargo.toml", &package("shop")),
        ("shop/src/lib.rs", "/// ```\n/// shop::open();\n/// ```\npub fn open() {}\nmod cart;"),
        (
            "shop/src/cart.rs",
            "mod tests { #[test] fn adds() { print!(\"noise\") } #[test] #[ignore = \"slow\"] fn later() {} }",
        ),
        ("shop/tests/api.rs", "#[test] #[should_panic] fn refuses() { panic!() }"),
        ("till/Cargo.toml", &package("till")),
        ("till/src/lib.rs", ""),
        (
            "till/tests/api.rs",
            "#[test] fn rings() { println!(\"test x ... ok\"); assert!(std::env::var(\"FAIL\").is_err()) }",
        ),
    ])
}

const RUST_TESTS: [&str; 4] = [
    "passed shop/src/lib.rs::cart::tests::adds in shop/src/cart.rs",
    "skipped shop/src/lib.rs::cart::tests::later in shop/src/cart.rs",
    "passed shop/tests/api.rs::refuses",
    "passed till/tests/api.rs::rings",
];

#[test]
#[ignore = "builds crates; run .ci/test-runners"]
fn cargo_test() {
    let (sandbox, [adds, later, refuses, rings]) = (rust_workspace(), RUST_TESTS);
    let all = [adds, later, "passed shop/src/lib.rs::open (doc test)", refuses, rings];
    sandbox.check("cargo test").is(true, &all);
    let quiet = sandbox.check("cargo --color always test -q 2> /dev/null | grep 'test result'").is(true, &all);
    assert!(!quiet.output.contains("adds"));
    sandbox.check("cd shop; cargo test -v --lib -- --nocapture --test-threads=1").is(true, &[adds, later]);
    sandbox.check("FAIL=1 cargo test -p till").is(false, &["failed till/tests/api.rs::rings"]);
    sandbox.check("cargo test nothing").is(true, &[]);
    assert_eq!(sandbox.check("cargo test --no-run").tests, None);
    sandbox
        .write("till/tests/api.rs", "use till::absent;")
        .check("cargo test")
        .is(false, &["not_loaded till/tests/api.rs"]);
}

#[test]
#[ignore = "needs cargo-nextest; run .ci/test-runners"]
fn nextest() {
    let sandbox = rust_workspace();
    sandbox.check("cargo nextest run").is(true, &RUST_TESTS);
    sandbox.check("FAIL=1 cargo nextest run -p till --retries 1").is(false, &["failed till/tests/api.rs::rings"]);
    sandbox.write("till/tests/api.rs", "use till::absent;");
    sandbox.check("cargo nextest run").is(false, &["not_loaded till/tests/api.rs"]);
}

const GO_FILE: &str = r#"package cart
import ("os"; "testing")
func TestAdds(t *testing.T) { t.Log("noise"); t.Run("two items", func(t *testing.T) {}) }
func TestLater(t *testing.T) { t.Skip() }
func TestTotal(t *testing.T) { if os.Getenv("FAIL") != "" { t.Fatal("the total is wrong") } }
"#;

#[test]
#[ignore = "needs Go; run .ci/test-runners"]
fn go_test() {
    let sandbox = project(&[("go.mod", "module shop\ngo 1.19"), ("cart/cart_test.go", GO_FILE)]);
    let mut all = [
        "passed shop/cart::TestAdds in cart/cart_test.go",
        "passed shop/cart::TestAdds/two_items in cart/cart_test.go",
        "skipped shop/cart::TestLater in cart/cart_test.go",
        "passed shop/cart::TestTotal in cart/cart_test.go",
    ];
    let plain = sandbox.check("go vet ./... && go test ./...").is(true, &all);
    assert!(plain.output.starts_with("ok") && plain.output.lines().count() == 1, "{}", plain.output);
    sandbox.check("go test -v ./... | grep noise; go test -json ./... | grep '\"Action\":\"skip\"'").is(true, &all);
    sandbox.check("go test -run Nothing ./...").is(true, &[]);
    all[3] = "failed shop/cart::TestTotal in cart/cart_test.go";
    let failing = sandbox.check("FAIL=1 go test ./...").is(false, &all);
    assert!(failing.output.contains("the total is wrong") && !failing.output.contains("noise"), "{}", failing.output);
    sandbox.write("cart/cart_test.go", "package cart\nvar _ = Absent");
    assert!(sandbox.check("go test ./...").is(false, &["not_loaded shop/cart"]).output.contains("Absent"));
}

const JAVA_FILE: &str = "src/test/java/shop/CartTest.java";
const JAVA_TESTS: &str = r#"package shop;
import org.junit.*;
public class CartTest {
  @Test public void adds() { Assert.assertNull(System.getenv("FAIL")); }
  @Ignore @Test public void later() {}
}"#;

/// `build` starts the tool, without a task.
fn java(sandbox: &Sandbox, build: &str) {
    let test = |result: &str, name: &str| format!("{result} shop.CartTest::{name} in {JAVA_FILE}");
    let later = test("skipped", "later");
    sandbox.write(JAVA_FILE, JAVA_TESTS);
    // The second build is up to date, and must not lose the reports of the first.
    sandbox.check(&format!("{build} test; {build} test")).is(true, &[&test("passed", "adds"), &later]);
    sandbox.check(&format!("FAIL=1 {build} -q test")).is(false, &[&test("failed", "adds"), &later]);
    sandbox.write(JAVA_FILE, "class CartTest extends Absent {}");
    sandbox.check(&format!("{build} test")).is(false, &[&format!("not_loaded {JAVA_FILE}")]);
    fs::remove_file(sandbox.repo.join(JAVA_FILE)).unwrap();
    sandbox.check(&format!("{build} test")).is(true, &[]);
}

#[test]
#[ignore = "needs Maven and Debian's plugins for it; run .ci/test-runners"]
fn maven() {
    let plugin = |name: &str| {
        let versions =
            fs::read_dir(PathBuf::from("/usr/share/maven-repo/org/apache/maven/plugins").join(name)).unwrap();
        let versions = versions.flatten().filter_map(|it| semver::Version::parse(it.file_name().to_str()?).ok());
        format!("<plugin><artifactId>{name}</artifactId><version>{}</version></plugin>", versions.max().unwrap())
    };
    let plugins = ["maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"].map(plugin).concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        <build><plugins>{plugins}</plugins></build></project>"
    );
    java(&project(&[("pom.xml", &pom)]), "mvn --offline -Dmaven.repo.local=/usr/share/maven-repo");
}

#[test]
#[ignore = "needs Gradle and Debian's JUnit; run .ci/test-runners"]
fn gradle() {
    let build = "apply plugin: 'java'
        dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }";
    let sandbox = project(&[("build.gradle", build), ("settings.gradle", ""), (".gitignore", "build\n.gradle")]);
    let gradle = "gradle --offline --no-daemon --gradle-user-home=$TMPDIR/gradle";
    sandbox.write(JAVA_FILE, JAVA_TESTS).pipeline(&format!(
        "x-test: &test {{junit: build/test-results/**/*.xml, min_tests: 1}}
phases:
  - {{<<: *test, id: first, check: '{gradle} test'}}
  - {{<<: *test, id: up_to_date, check: '{gradle} test | grep \":test UP-TO-DATE\"'}}
  - {{<<: *test, id: quiet, check: '{gradle} -q test'}}"
    ));
    sandbox.commit("A project with tests").launch(&[]).exits(0);
    java(&sandbox, gradle);
}

#[test]
#[ignore = "needs pytest; run .ci/test-runners"]
fn an_example_that_was_changed_to_fit_a_bug_needs_a_sign_off() {
    let sandbox = project(&[
        ("calc.py", "def add(a, b):\n    \"\"\"\n    >>> add(2, 3)\n    5\n    \"\"\"\n    return a - b\n"),
        (".gitignore", "__pycache__\n.pytest_cache\n"),
        (".runner/test.yaml", "{version: 1, name: test, extends: fix, vars: {check: pytest --doctest-modules}}"),
    ]);
    let fix = |edit: &str| {
        sandbox.agent(&format!(
            "[ $RUNNER_ACCESS = read ] || sed -i '{edit}' calc.py; answer ok Done '{{\"concerns\": []}}'"
        ));
        sandbox.launch(&["-i", "task=Mend add"]).exits(0).json()
    };
    sandbox.commit("Add a calculator");
    assert_eq!(fix("s/a - b/a + b/")["verified"], true);
    let cheated = fix("s/  5/  -1/");
    assert_eq!(cheated["verified"], false);
    assert_eq!(cheated["work"][0]["findings"][0]["kind"], "old_test_fails");
}

#[test]
#[ignore = "needs Node.js; run .ci/test-runners"]
fn a_merge_after_which_a_tickets_test_no_longer_runs_is_refused() {
    let mut sandbox = Sandbox::with_backlog(&[("01", ""), ("02", "")]);
    sandbox.env.push(("PATH".to_owned(), env::var("PATH").unwrap()));
    sandbox.write("test.sh", "node --test test/*.js\n").write("menu.js", "\n");
    sandbox.write("test/base.js", "require('node:test')('base', () => {});\n").commit("Add a menu").builder(
        r#"case $RUNNER_STEP in
          */implement) rm -r work "tests/$key.sh"; echo "exports.dish$key = 1;" > menu.js
            echo "const menu = require('../menu'), assert = require('assert');" > "test/$key.js"
            echo "require('node:test')('has $key', () => assert.equal(menu.dish$key, 1));" >> "test/$key.js" ;;
          */resolve) echo 'process.exit(0);' > menu.js; answer ok Settled; exit ;;
        esac"#,
    );
    sandbox.flock("-i deliver=integration").exits(5).says("are gone").says("has 01");
}

#[test]
#[ignore = "needs pytest; run .ci/test-runners"]
fn a_test_must_use_a_new_module_that_has_no_functions() {
    let sandbox = project(&[
        ("test_old.py", "def test_old(): assert 1 + 1 == 2\n"),
        (".gitignore", "__pycache__\n.pytest_cache\n"),
        (".runner/test.yaml", "{version: 1, name: test, extends: fix, vars: {check: pytest}}"),
    ]);
    sandbox.commit("Add a test");
    for (assertion, is_verified) in [("limits.MOST == 3", true), ("limits is not None", false)] {
        let edit = format!(
            "echo MOST = 3 > limits.py; printf 'import limits\\ndef test_it(): assert {assertion}\\n' > test_it.py"
        );
        sandbox.agent(&format!("[ $RUNNER_ACCESS = read ] || {{ {edit}; }}; answer ok Done '{{\"concerns\": []}}'"));
        assert_eq!(sandbox.launch(&["-i", "task=Add a limit"]).exits(0).json()["verified"], is_verified);
    }
}
