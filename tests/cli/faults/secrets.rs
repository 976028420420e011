//! Who gets which variables, and where their values can show.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;

use super::*;

const TOKEN: &str = "s3cr\"et-t0ken";

#[test]
fn secret_leak() {
    let mut sandbox = Sandbox::new();
    sandbox.env.extend([("TOKEN".into(), TOKEN.into()), ("KEY".into(), "BEGIN-KEY-PART\nsecond-part-of-key".into())]);
    sandbox.write(".gitignore", ".env\n").commit("Ignore").write(".env", "copied-value\n");
    sandbox.agent(
        r#"echo "whole $TOKEN"
        printf 'split s3cr'; sleep 0.2; printf '"et-t0ken\n'
        printf '%s\n' 'escaped s3cr\"et-t0ken' >&2
        echo "$KEY" | tail -n 1
        echo "$TOKEN" > "$OUT/received"
        : > .gitignore
        answer ok 'it is s3cr\"et-t0ken'"#,
    );
    sandbox.pipeline(&format!(
        r#"secrets: [TOKEN, KEY]
setup: {{copy: [.env]}}
{CODER}phases:
  - {{id: work, worker: coder, prompt: Go., secrets: [TOKEN, KEY]}}
  - {{id: force, run: 'grep -q copied .env; git add --force .env; git commit --quiet -m Force'}}
  - {{id: print, check: 'echo "$TOKEN" | tee shown.txt; exit 1', secrets: [TOKEN], artifacts: [shown.txt]}}"#
    ));
    let ran = sandbox.launch(&[]).exits(1);
    assert_eq!(sandbox.output("received").trim_end(), TOKEN);
    assert_eq!(ran.step("work")["summary"], "it is ***");
    assert_eq!(changed(&sandbox, &ran), [".gitignore"]);

    let files = files_in(&run_folder(&ran));
    assert!(files.iter().any(|file| file.ends_with("shown.txt")));
    let written = files.iter().map(|file| fs::read_to_string(file).unwrap());
    let all = written.chain([ran.stdout, ran.stderr, sandbox.git(&["log", "--all"])]).collect::<String>();
    assert!(["whole ***", "split ***", "escaped ***"].iter().all(|masked| all.contains(masked)));
    assert!(!all.contains("t0ken") && !all.contains("second-part"));
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", file.display());
    }
}

#[test]
fn each_child_gets_only_the_variables_that_are_meant_for_it() {
    let mut sandbox = Sandbox::new();
    let names = ["TOKEN", "OPENAI_API_KEY", "GIT_INDEX_FILE", "ORDINARY", "PASSED"];
    sandbox.env.extend(names.map(|name| (name.to_owned(), format!("/value-of-{name}"))));
    sandbox.agent(r#"env > "$OUT/worker"; answer ok done"#).pipeline(
        r#"
secrets: [TOKEN]
workers: {coder: {pass_env: [PASSED]}}
phases:
  - {id: worker, worker: coder, prompt: Go.}
  - {id: plain, run: 'env > "$OUT/plain"'}
  - {id: listed, run: 'env > "$OUT/listed"', secrets: [TOKEN]}
"#,
    );
    let run = sandbox.launch(&[]).exits(0).field("run");
    for (step, expected) in
        [("worker", &["PASSED"][..]), ("plain", &["ORDINARY", "PASSED"]), ("listed", &["TOKEN", "ORDINARY", "PASSED"])]
    {
        let env = sandbox.output(step);
        assert_eq!(
            Vec::from_iter(names.into_iter().filter(|name| env.contains(&format!("/value-of-{name}")))),
            expected
        );
        for line in [format!("RUNNER_RUN={run}"), format!("RUNNER_STEP={step}"), "RUNNER_SLOT=0".to_owned()] {
            assert!(env.lines().any(|found| found == line), "{step} lacks {line}");
        }
    }
}
