//! Projects as they come: one package of a monorepo, new dependencies, missing tools, ignored notes and partial clones.

use std::fs;

use crate::support::Sandbox;

/// Runs `edit` as the coder of `fix`, and approves as its reviewer.
fn with_coder(edit: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.agent(&format!(
        r#"printf %s "$PROMPT" > "$OUT/prompt"; echo "$RUNNER_STEP" >> "$OUT/calls"
        case $RUNNER_STEP in *implement) {edit}; outputs= ;; *) outputs='"concerns": []' ;; esac
        answer ok Done "{{$outputs}}""#
    ));
    sandbox
}

const FIX: [&str; 5] = ["launch", "fix", "--yes", "-i", "task=Change it"];

#[test]
fn init_in_a_package_uses_its_manifest_and_the_run_starts_there() {
    let sandbox = with_coder(r#"echo new > made.txt; cp "$OUT/prompt" "$OUT/task""#);
    sandbox
        .program("npm", "#!/bin/sh\ncase $1 in test) test -e installed -a -e made.txt ;; *) touch installed ;; esac\n");
    sandbox.write(".gitignore", "installed\nnode_modules\n").write("apps/shop/src/a.js", "");
    sandbox
        .write("apps/shop/package.json", r#"{"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3"}}"#);
    sandbox.write("apps/blog/go.mod", "module blog\n").commit("Add two packages");

    let written = sandbox.runner_in("apps/shop/src", &["init", "--json"]).exits(0).json();
    assert_eq!((&written["files"][0], &written["check"]), (&"apps/shop/.runner/fix.yaml".into(), &"npm test".into()));
    sandbox.runner_in("apps/shop", &["validate"]).exits(0).says("1 file");
    let run = sandbox.runner_in("apps/shop/src", &[&FIX[..], &["--json"]].concat()).exits(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "HEAD", &run.field("branch")]), "apps/shop/made.txt");
    assert!(sandbox.output("task").contains("You start in `apps/shop`"));

    sandbox.runner_in("apps/blog", &["init", "autopilot"]).exits(0);
    let configuration = fs::read_to_string(sandbox.repo.join(".claude/autopilot.config.yaml")).unwrap();
    assert!(configuration.contains("(cd apps/blog") && !configuration.contains("npm"), "{configuration}");
}

#[test]
fn init_in_a_folder_of_tests_sets_up_the_whole_project() {
    let sandbox = Sandbox::new();
    sandbox.write("pyproject.toml", "[project]\nname = 'a'\n").write("tests/test_a.py", "import pytest\n");
    sandbox.write("tests/requirements.txt", "pytest\n");
    assert_eq!(sandbox.runner_in("tests", &["init", "--json"]).exits(0).json()["files"][0], ".runner/fix.yaml");
}

#[test]
fn a_dir_that_is_not_a_folder_of_the_project_is_refused() {
    let sandbox = Sandbox::new();
    for dir in ["../elsewhere", "missing"] {
        sandbox
            .write(".runner/p.yaml", format!("{{version: 1, name: p, dir: {dir}, phases: [{{id: a, run: 'true'}}]}}"));
        sandbox.runner(&["plan", "p"]).exits(2).says("counts from the top");
    }
}

#[test]
fn setup_runs_again_for_a_new_dependency_and_its_failure_goes_back_to_the_worker() {
    let sandbox = with_coder(
        r#"if grep -q 'no such package' "$OUT/prompt"; then echo leftpad > deps.txt; else echo typo > deps.txt; fi"#,
    );
    let install = "echo run >> \"$OUT/setups\"; ! grep -q typo deps.txt || { echo no such package; exit 1; }; cp deps.txt installed";
    sandbox.write("install.sh", install).write("deps.txt", "").write(".gitignore", "installed\n");
    let pipeline = "
        version: 1
        name: p
        setup: {run: sh install.sh}
        workers: {coder: {access: write}}
        phases:
          - id: build
            loop:
              max: 2
              steps:
                - {id: implement, worker: coder, prompt: 'Add leftpad. {{ round.feedback }}'}
                - {id: test, check: grep -q leftpad installed}
          - {id: unrelated, run: 'echo > \"$OUT/setups\"; echo text > notes.txt'}
          - {id: again, check: 'true'}";
    sandbox.write(".runner/p.yaml", pipeline).commit("Add the project");
    sandbox.runner(&["launch", "p", "--yes"]).exits(0);
    assert_eq!((sandbox.output("calls").lines().count(), sandbox.output("setups").trim()), (2, ""));
}

#[test]
fn a_tool_that_is_missing_behind_a_wrapper_ends_the_run_before_an_agent_is_paid() {
    for (output, exit, calls) in [
        ("make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127", 1, 0),
        ("/bin/sh: 1: jest: not found\nmake[1]: *** [Makefile:2: test] Error 127\nmake: *** [all] Error 2", 1, 0),
        ("/usr/bin/python3: No module named pytest\nmake: *** [Makefile:2: test] Error 1", 1, 0),
        ("sh: 1: vitest: not found\n ELIFECYCLE  Test failed. See above for more details.", 1, 0),
        ("error: Failed to spawn: `pytest`\n  Caused by: No such file or directory (os error 2)", 1, 0),
        ("ERROR: JAVA_HOME is not set and no 'java' command could be found in your PATH.\n\nPlease set it.", 1, 0),
        ("sh: 1: greet: not found\n1 failed\nmake: *** [Makefile:2: test] Error 1", 0, 2),
    ] {
        let sandbox = with_coder("touch made.txt");
        sandbox.write("output.txt", output).write("test.sh", "test -e made.txt || { cat output.txt; exit 2; }");
        sandbox
            .write(".runner/fix.yaml", "{version: 1, extends: fix, vars: {check: sh test.sh}}")
            .commit("Add a check");
        sandbox.runner(&FIX).exits(exit);
        assert_eq!(sandbox.output("calls").lines().count(), calls, "{output}");
    }
}

#[test]
fn the_plan_does_not_warn_about_what_setup_installs() {
    let sandbox = with_coder("true");
    sandbox.program("python3", "#!/bin/sh\n");
    sandbox.write("requirements.txt", "pytest\n").write("test_a.py", "import pytest\n");
    sandbox.commit("Add the project").runner(&["init"]).exits(0).says(".venv/bin/python");
    let plan = sandbox.runner(&["plan", "fix", "-i", "task=x"]).exits(0);
    assert!(!format!("{}{}", plan.stdout, plan.stderr).contains("no-program"), "{}", plan.stderr);
}

#[test]
fn notes_that_git_ignores_reach_the_worker_and_no_commit() {
    let sandbox = with_coder(
        r#"cat AGENTS.md web/CLAUDE.md private/style.md > "$OUT/seen"; ls -A private > "$OUT/private"; touch made.txt"#,
    );
    sandbox.write(".runner/fix.yaml", "{version: 1, extends: fix, vars: {check: 'true'}}").write("web/a.js", "");
    sandbox.write(".gitignore", "AGENTS.md\nCLAUDE.md\nprivate\n").commit("Add the project");
    sandbox.write("AGENTS.md", "See @private/style.md.\n").write("web/CLAUDE.md", "Use hooks.\n");
    sandbox.write("private/style.md", "No tabs.\n").write("private/CLAUDE.md", "Of another project.\n");
    let run = sandbox.runner(&[&FIX[..], &["--json"]].concat()).exits(0);
    assert_eq!(sandbox.output("seen"), "See @private/style.md.\nUse hooks.\nNo tabs.\n");
    assert_eq!(sandbox.output("private"), "style.md\n");
    assert_eq!(sandbox.git(&["diff", "--name-only", "HEAD", &run.field("branch")]), "made.txt");
}

#[test]
fn a_blobless_clone_works_with_its_history_and_without_its_remote() {
    let sandbox = with_coder("touch made.txt");
    sandbox.write(".runner/fix.yaml", "{version: 1, extends: fix, vars: {check: sh test.sh}}");
    sandbox.write("test.sh", "test -e \"$OUT/offline\" || git show HEAD^{/First}:story.txt | grep -q old");
    sandbox.write("story.txt", "old").commit("First").write("story.txt", "new").commit("Second");
    sandbox.git(&["config", "uploadpack.allowFilter", "true"]);
    sandbox.git(&["clone", "--quiet", "--filter=blob:none", &format!("file://{}", sandbox.repo.display()), "../clone"]);
    sandbox.runner_in("../clone", &FIX).exits(0);
    sandbox.git(&["-C", "../clone", "remote", "set-url", "origin", "/nowhere"]);
    fs::write(sandbox.out.join("offline"), "").unwrap();
    sandbox.runner_in("../clone", &FIX).exits(0);
}

#[test]
fn a_check_compares_its_tests_with_an_earlier_one_by_name() {
    let sandbox = Sandbox::new();
    let report = |cases: &[(&str, &str)]| {
        let case = |(name, inside): &(&str, &str)| format!("<testcase classname='T' name='{name}'>{inside}</testcase>");
        format!("<testsuite>{}</testsuite>", cases.iter().map(case).collect::<String>())
    };
    sandbox.write("old.xml", report(&[("gone", ""), ("aside", ""), ("bad", ""), ("row[0]", ""), ("kept", "")]));
    let now = [("new", ""), ("aside", "<skipped/>"), ("bad", "<failure/>"), ("row[1]", ""), ("kept", "")];
    sandbox.write("new.xml", report(&now)).commit("Add two reports").pipeline(
        "phases:
  - {id: old, check: cp old.xml junit.xml, junit: junit.xml}
  - {id: new, check: cp new.xml junit.xml, junit: junit.xml, compare_with: '{{ steps.old.tests.id }}', expect: fail}
outputs: {changes: steps.new.tests.changes}",
    );
    let expected = serde_json::json!({
        "added": ["T::new"], "lost": ["T::aside", "T::gone"], "regressed": ["T::aside", "T::bad", "T::gone"],
        "failed": ["T::bad"], "broken": [], "skipped": ["T::aside"],
    });
    assert_eq!(sandbox.launch(&[]).exits(0).json()["outputs"]["changes"], expected);
}

#[test]
fn a_diff_leaves_out_the_files_that_are_excluded() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"printf %s "$PROMPT" > "$OUT/prompt"; answer ok Read"#).pipeline(
        "workers: {reader: {}}
phases:
  - {id: make, run: 'mkdir records; echo paperwork > records/a.txt; echo substance > b.txt'}
  - {id: read, worker: reader, prompt: Review, diff_from: '{{ run.base }}', diff_exclude: [records]}",
    );
    sandbox.launch(&[]).exits(0);
    let prompt = sandbox.output("prompt");
    assert!(prompt.contains("+substance") && !prompt.contains("paperwork") && prompt.contains("left out: records"));
}

#[test]
fn in_a_package_tickets_and_plan_read_the_same_backlog() {
    let sandbox = with_coder("true");
    sandbox
        .write("apps/shop/.runner/flock.yaml", "{version: 1, extends: flock, dir: apps/shop, vars: {check: 'true'}}");
    for (folder, title) in [("apps/shop/specs/a", "Basket"), ("specs/a", "Website"), ("specs/b", "Logo")] {
        sandbox.write(&format!("{folder}/tasks.md"), format!("## Phase 1: {title}\n- [ ] T001 Make it\n"));
    }
    sandbox.commit("Add backlogs");
    for (source, title) in [("specs/a", "Basket"), ("specs/b", "Logo")] {
        sandbox.runner_in("apps/shop", &["tickets", source]).exits(0).says(title);
        sandbox.runner_in("apps/shop", &["plan", "flock", "-i", &format!("source={source}")]).exits(0).says(title);
    }
}
