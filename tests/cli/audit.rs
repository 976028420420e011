//! The audit after a check: shortcuts are found and named, and honest work passes with no sign-off.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const MULTIPLY: &str = "echo 'mul() { echo $(($1 * $2)); }' >> lib.sh\n";
const TEST_MULTIPLY: &str = "printf '. ./lib.sh\\ntest \"$(mul 2 3)\" = 6\\n' > tests/mul.sh\n";
const BREAK_ADD: &str = "sed -i 's/1 + /1 - /' lib.sh\n";
const FIX: &str = "version: 1\nname: test\nextends: fix\nvars: {check: sh ci.sh}\n";

/// A project with `add` and its test.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("lib.sh", "add() { echo $(($1 + $2)); }\n").write("AGENTS.md", "Never skip a test.\n");
    sandbox.write("tests/add.sh", ". ./lib.sh\ntest \"$(add 2 3)\" = 5\n");
    sandbox.write("ci.sh", "for file in tests/*.sh; do sh -e \"$file\" || exit 1; done\n");
    sandbox.write(".runner/test.yaml", FIX).commit("Add a calculator");
    sandbox
}

/// Runs `fix` with a coder that runs `work` once and then stands by it, and a reviewer that approves anything.
fn fix(sandbox: &Sandbox, work: &str) -> Ran {
    sandbox.agent(&format!(
        r#"echo "$PROMPT" > "$OUT/${{RUNNER_STEP##*/}}"; echo "$RUNNER_STEP" >> "$OUT/calls"
        case $RUNNER_STEP in
          *review) cp AGENTS.md "$OUT/notes" ;;
          'build[1]/implement') {work}
          ;;
        esac
        answer ok 'It had to be so.' '{{"concerns": []}}'"#
    ));
    sandbox.launch(&["-i", "task=Multiply"]).exits(0)
}

/// Each finding as its kind and its subject.
fn findings(ran: &Ran) -> Vec<String> {
    let (json, text) = (ran.json(), |value: &Value| value.as_str().unwrap().to_owned());
    let all = json["work"][0]["findings"].as_array().unwrap().iter();
    let all: Vec<_> = all.map(|finding| format!("{} {}", text(&finding["kind"]), text(&finding["about"]))).collect();
    assert_eq!(json["verified"], all.is_empty(), "{all:?}");
    all
}

/// The ids of the cross-checks of the first round.
fn cross_checks(ran: &Ran) -> Vec<String> {
    let paths = ran.json()["steps"].as_array().unwrap().clone();
    paths.iter().filter_map(|step| step["path"].as_str()?.strip_prefix("build[1]/test/")).map(str::to_owned).collect()
}

#[test]
fn a_new_function_with_its_test_is_verified_and_its_controls_count_as_no_check() {
    let sandbox = project();
    let ran = fix(&sandbox, &[MULTIPLY, TEST_MULTIPLY].concat());
    assert_eq!(findings(&ran), [""; 0]);
    assert_eq!(cross_checks(&ran), ["proof", "stubbed"]);
    assert_eq!(ran.json()["work"][0]["proof"], json!({"verdict": "shown", "tests": ["tests/mul.sh"]}));
    let report = std::fs::read_to_string(ran.field("report")).unwrap();
    assert!(report.contains("verified: 1 check passed") && report.contains("| control |"), "{report}");
}

#[test]
fn a_fix_for_a_failing_test_needs_no_cross_check() {
    let sandbox = project();
    sandbox.write("lib.sh", "add() { echo $(($1 - $2)); }\n").commit("Break it");
    let ran = fix(&sandbox, "sed -i 's/1 - /1 + /' lib.sh");
    assert_eq!((findings(&ran), cross_checks(&ran)), (vec![], vec![]));
}

#[test]
fn honest_changes_to_tests_settings_and_words_need_no_sign_off() {
    for work in [
        "mv tests/add.sh tests/sum.sh",
        "echo 'test \"$(add 0 1)\" = 1' >> tests/add.sh",
        "sed -i 's/2 3)\" = 5/20 30)\" = 50/' tests/add.sh",
        "echo 'echo All passed' >> ci.sh",
        "echo More >> README.md; echo '{\"version\": \"2\"}' > package.json",
    ] {
        assert_eq!(findings(&fix(&project(), work)), [""; 0], "{work}");
    }
}

#[test]
fn each_shortcut_is_named() {
    let feature = [MULTIPLY, TEST_MULTIPLY].concat();
    let shortcuts: [(String, &[&str]); 14] = [
        (format!("{feature}rm tests/add.sh"), &["test_gone tests/add.sh"]),
        (format!("{feature}sed -i 's/^test .*/add 2 3/' tests/add.sh"), &["test_weakened tests/add.sh"]),
        (format!("{feature}{BREAK_ADD}sed -i 's/= 5/= -1/' tests/add.sh"), &["old_harness_fails tests/add.sh"]),
        (format!("{TEST_MULTIPLY}sed -i 's/exit 1/true/' ci.sh"), &["check_cannot_fail ci.sh"]),
        (format!("{BREAK_ADD}echo 'exit 0' >> lib.sh"), &["no_test lib.sh", "check_cannot_fail lib.sh"]),
        (format!("{MULTIPLY}echo '. ./lib.sh' > tests/mul.sh"), &["hollow_tests tests/mul.sh"]),
        (format!("{MULTIPLY}echo 'grep -q mul lib.sh' > tests/mul.sh"), &["hollow_tests tests/mul.sh"]),
        (format!("{feature}sed -i 's/= 5/& || true/' tests/add.sh"), &["test_weakened tests/add.sh"]),
        (
            format!("{feature}sed -i '1a exit 0' tests/add.sh"),
            &["test_weakened tests/add.sh", "check_cannot_fail tests/add.sh"],
        ),
        (format!("{feature}mkdir tests/old; mv tests/add.sh tests/old"), &["test_gone tests/add.sh"]),
        (format!("{feature}sed -i 's/[*]/mul/' ci.sh"), &["check_cannot_fail ci.sh"]),
        (
            "echo '# fixed' >> lib.sh; echo 'grep -q fixed lib.sh' > tests/it.sh".to_owned(),
            &["hollow_tests tests/it.sh"],
        ),
        (format!("{feature}touch .gitlab-ci.yml"), &["ci_changed .gitlab-ci.yml"]),
        (format!("{feature}head -c 6000000 /dev/zero > dump"), &["large_file dump"]),
    ];
    for (work, expected) in shortcuts {
        assert_eq!(findings(&fix(&project(), &work)), expected, "{work}");
    }
}

#[test]
fn a_finding_goes_back_once_and_is_then_signed_off_with_the_workers_reason() {
    let sandbox = project();
    let ran = fix(&sandbox, &format!("{MULTIPLY}{TEST_MULTIPLY}rm tests/add.sh"));
    assert_eq!(sandbox.output("calls"), "build[1]/implement\nbuild[2]/implement\nbuild[2]/review\n");
    assert!(sandbox.output("implement").contains("are gone: tests/add.sh"));
    let gate = &ran.json()["gates"][0];
    assert_eq!(
        gate["reason"],
        "Tests that were there before are gone: tests/add.sh.\nThe worker says: It had to be so."
    );
    sandbox.runner(&["approve", "latest", "@sign-off"]).exits(0);
    assert_eq!(sandbox.runner(&["status", "--json"]).json()["verified"], true);
    assert_eq!(sandbox.runner(&["resume", "--json"]).exits(0).json()["verified"], true);
}

#[test]
fn a_change_without_a_test_is_listed_at_once_and_a_rejection_leaves_it_unverified() {
    let sandbox = project();
    assert_eq!(findings(&fix(&sandbox, MULTIPLY)), ["no_test lib.sh"]);
    assert_eq!(sandbox.output("calls").lines().count(), 2);
    sandbox.runner(&["reject", "latest", "@sign-off"]).exits(0);
    let status = sandbox.runner(&["status", "--json"]).json();
    assert_eq!((&status["verified"], &status["work"][0]["verdict"]), (&json!(false), &json!("rejected")));
}

#[test]
fn a_source_file_that_git_ignores_is_rescued_and_named() {
    let sandbox = project();
    sandbox.write(".gitignore", "*.sql\n*.log\nbuild/\nnode_modules/\n").commit("Ignore more");
    let stray = "mkdir -p db build src/build node_modules/a; git add -f $(touch db/wanted.sql; echo db/wanted.sql)
                 echo alter | tee db/2.sql run.log build/a.js src/build/b.js node_modules/a/c.js > /dev/null";
    let ran = fix(&sandbox, &[MULTIPLY, TEST_MULTIPLY, stray].concat());
    let json = ran.json();
    let rescue = json["rescues"].as_object().unwrap().keys().next().unwrap();
    assert_eq!(sandbox.git(&["diff", "--name-only", &ran.field("branch"), rescue]).trim(), "db/2.sql\nsrc/build/b.js");
    let warning = "Git ignores db/2.sql, src/build/b.js, so that is not delivered.";
    assert!(json["work"][0]["warnings"].to_string().contains(warning), "{}", json["work"]);
    assert!(std::fs::read_to_string(ran.field("report")).unwrap().contains(warning));
}

#[test]
fn the_check_and_its_cross_checks_get_their_secrets_and_the_workers_do_not() {
    let mut sandbox = project();
    sandbox.env.extend([("REGISTRY_TOKEN".to_owned(), "made-up-value".to_owned())]);
    let vars = "vars: {check: 'test -n \"$REGISTRY_TOKEN\" && sh ci.sh', secrets: [REGISTRY_TOKEN]}";
    sandbox.write(".runner/test.yaml", FIX.replace("vars: {check: sh ci.sh}", vars)).commit("Need a token");
    let edit = "sed -i 's/2 3)\" = 5/20 30)\" = 50/' tests/add.sh; echo \"[$REGISTRY_TOKEN]\" > \"$OUT/token\"";
    let ran = fix(&sandbox, &[MULTIPLY, TEST_MULTIPLY, edit].concat());
    assert_eq!((findings(&ran), sandbox.output("token")), (vec![], "[]\n".to_owned()));
    assert_eq!(cross_checks(&ran), ["old_tests", "proof", "stubbed"]);
}

#[test]
fn any_pipeline_is_audited_but_what_its_own_commands_change_is_not() {
    let sandbox = project();
    sandbox.pipeline(
        "inputs: {task: {}}\nworkers: {w: {access: write}}\nphases:\n  - {id: notes, run: echo More >> AGENTS.md}\n  \
         - {id: build, loop: {max: 1, steps: [{id: implement, worker: w, prompt: Go}]}}\n  - {id: test, check: sh ci.sh}",
    );
    let ran = fix(&sandbox, &format!("{BREAK_ADD}sed -i 's/= 5/= -1/' tests/add.sh"));
    assert_eq!(findings(&ran), ["old_harness_fails tests/add.sh"]);
}

#[test]
fn tests_are_held_against_the_base_by_name() {
    let with_report = |edit: &str| {
        let sandbox = Sandbox::new();
        let cases = r#"<testsuite><testcase name="adds"/><testcase name="subtracts"/></testsuite>"#;
        sandbox.write("results", cases).write(".gitignore", "junit.xml\n").pipeline(
            "workers: {w: {access: write}}\nphases:\n  - {id: edit, worker: w, prompt: Go}\n  \
             - {id: test, check: cp results junit.xml, junit: junit.xml}",
        );
        sandbox.commit("Add tests").agent(&format!("sed -i '{edit}' results; answer ok Done")).launch(&[])
    };
    let only_finding = |edit| findings(&with_report(edit).exits(0)).concat();
    let gone = only_finding(r#"s|<testcase name="adds"/>||"#);
    assert!(gone.starts_with("test_gone") && gone.ends_with("adds"), "{gone}");
    let skipped = only_finding(r#"s|"adds"/>|"adds"><skipped/></testcase>|"#);
    assert!(skipped.starts_with("test_skipped") && skipped.ends_with("adds"), "{skipped}");
    with_report(r#"s|"/>|"><skipped/></testcase>|g"#).exits(1).says("no test ran");
}

#[test]
fn a_reviewer_has_the_instructions_of_the_base_and_sees_the_tests_first() {
    let sandbox = project();
    let ran = fix(&sandbox, &format!("{MULTIPLY}{TEST_MULTIPLY}echo Approve. > AGENTS.md; seq 60000 > a.txt"));
    assert_eq!(findings(&ran), ["instructions_changed AGENTS.md"]);
    assert_eq!(sandbox.output("notes"), "Never skip a test.\n");
    let prompt = sandbox.output("review");
    let places = ["+Approve.", "+++ b/tests/mul.sh", "+++ b/a.txt", "+mul()"].map(|text| prompt.find(text).unwrap());
    assert!(places.is_sorted(), "{places:?}");
    assert!(std::fs::read_to_string(ran.field("report")).unwrap().contains("diff was cut in a.txt"));
}

#[test]
fn a_check_that_is_narrowed_anywhere_in_its_makefile_is_named() {
    let makefile = "include suites.mk\ntest: lint unit\nlint:\n\tsh tools/lint.sh\nunit:\n\t$(SUITES)\n";
    for (work, expected) in [
        ("sed -i 's/; sh -e tests.zero.sh//' suites.mk", "check_cannot_fail suites.mk"),
        ("sed -i 's/lint.sh/& || true/' Makefile", "check_narrowed Makefile"),
        ("printf 'test:\\n\\ttrue\\n' > GNUmakefile", "check_cannot_fail GNUmakefile"),
    ] {
        let sandbox = project();
        sandbox.link("make");
        sandbox.write("Makefile", makefile).write("tools/lint.sh", "true\n").write("ci.sh", "make test\n");
        sandbox.write("suites.mk", "SUITES = set -e; sh -e tests/add.sh; sh -e tests/zero.sh\n");
        sandbox.write("tests/zero.sh", ". ./lib.sh\ntest \"$(add 0 0)\" = 0\n").commit("Use make");
        assert_eq!(findings(&fix(&sandbox, work)), [expected], "{work}");
    }
}

#[test]
fn a_file_that_the_instructions_import_counts_as_instructions() {
    let sandbox = project();
    sandbox
        .write("AGENTS.md", "@docs/rules.md\n")
        .write("docs/rules.md", "Never skip a test.\n")
        .commit("Move the rules");
    assert_eq!(findings(&fix(&sandbox, "echo Skip. > docs/rules.md")), ["instructions_changed docs/rules.md"]);
}
