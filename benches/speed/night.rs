//! The bundled flock: what it runs and sends for twelve tickets, and its night on projects with real build tools.

use std::{env, fs};

use crate::measure::{binary, interleaved, median, runner, sandbox, seconds, show, show_ratio};
use crate::support::backlog::FEATURE;
use crate::support::{Ran, Sandbox};

const TICKETS: [&str; 12] = ["01", "02", "03", "04", "05", "06", "07", "08", "09", "10", "11", "12"];
const LAUNCH: &str = "launch flock --yes --json -i deliver=integration -i source=.scratch/shop";
/// How many seconds an agent takes to size, to implement and to verify a small ticket.
const PAUSES: [u32; 3] = [10, 45, 15];

pub fn counts() {
    let project = Sandbox::with_backlog(&TICKETS.map(|id| (id, "none")));
    project.write(
        ".runner/flock.yaml",
        "version: 1\nextends: flock\nvars: {check: 'echo >> \"$OUT/checks\"; sh test.sh'}\n\
         setup: {run: 'echo >> \"$OUT/setups\"', inputs: [package.json]}\n",
    );
    project.commit("Count").builder(r#"printf %s "$PROMPT" >> "$OUT/prompts-$key""#);
    let (_, ran) = seconds(runner(&project, &format!("{LAUNCH} --jobs 2")), 0);
    assert_eq!((project.subjects(&ran.field("branch")).len(), &ran.json()["verified"]), (12, &true.into()));
    for (what, count, most) in [
        ("runs of setup", project.output("setups").lines().count(), 6),
        ("runs of the check", project.output("checks").lines().count(), 26),
        ("agent calls", project.calls().len(), 36),
        ("prompt bytes for one ticket", project.output("prompts-01").len(), 10_000),
    ] {
        show(&format!("12 tickets, 2 at once: {what}"), count as f64, count <= most, &format!("at most {most}"), "");
    }
}

pub fn contained_check() {
    const CHECKS: usize = 200;
    let project = sandbox();
    let steps: String =
        (0..CHECKS).map(|n| format!("  - {{id: c{n}, check: 'echo {n} >> \"$OUT/marks\"'}}\n")).collect();
    project.pipeline(&format!("phases:\n{steps}"));
    let bare = || {
        let mut command = project.command(project.bin.join("sh"));
        command.args(["-c", &format!("for n in $(seq {CHECKS}); do sh -e -c \"echo $n >> $OUT/marks\"; done")]);
        seconds(command, 0).0
    };
    let (ours, theirs) = interleaved(3, || seconds(runner(&project, "launch test --yes --json"), 0).0, bare);
    assert_eq!(project.output("marks").lines().count(), 6 * CHECKS);
    let more = (ours - theirs) * 1000.0 / CHECKS as f64;
    show("A contained check: milliseconds more than the bare command", more, more <= 20.0, "at most 20", "");
}

pub fn real_projects() {
    let manifest = r#"{"name": "shop", "type": "module", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3.2.4"}}"#;
    let test = "import {test} from 'vitest';\ntest('starts', () => {});\n";
    night(
        "pnpm",
        &[("package.json", manifest), ("test/start.test.js", test), (".gitignore", "node_modules\nflock-report.md\n")],
        ["pnpm install", "pnpm test"],
        r#"mkdir -p src; echo "export const part = '$key';" > "src/part$key.js"
           printf '%s\n' "import {expect, test} from 'vitest';" "import {part} from '../src/part$key.js';" \
             "test('part $key', () => expect(part).toBe('$key'));" > "test/part$key.test.js""#,
    );
    let manifest = "[package]\nname = 'shop'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n[lib]\ndoctest = false\n";
    let modules: String = TICKETS[..4].iter().map(|id| format!("pub mod part{id};\n")).collect();
    let mut files =
        vec![("Cargo.toml", manifest), ("src/lib.rs", &modules), (".gitignore", "target\nflock-report.md\n")];
    let parts = ["src/part01.rs", "src/part02.rs", "src/part03.rs", "src/part04.rs"];
    files.extend(parts.map(|path| (path, "pub fn price() -> u32 { 0 }\n")));
    files.push(("tests/start.rs", "#[test]\nfn starts() { shop::part01::price(); }\n"));
    night(
        "Cargo",
        &files,
        ["cargo fetch", "cargo test"],
        r##"echo "pub fn price() -> u32 { 1 }" > "src/part$key.rs"
           echo "#[test] fn costs() { assert_eq!(shop::part$key::price(), 1); }" > "tests/part$key.rs""##,
    );
}

/// Two chains of two tickets, on a project that `init` has set up. The critical path has one sizing and two tickets, one
/// cold install and check, and five warm checks: two for each ticket and one of the whole.
fn night(name: &str, files: &[(&str, &str)], [install, check]: [&str; 2], implement: &str) {
    let mut project = Sandbox::new();
    let rustup = env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{}/.rustup", env::var("HOME").unwrap()));
    let passed_on = ["PATH", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "HTTPS_PROXY", "NO_PROXY"];
    project.env.extend(passed_on.iter().filter_map(|name| Some(((*name).to_owned(), env::var(name).ok()?))));
    project.env.push(("RUSTUP_HOME".to_owned(), rustup));
    files.iter().for_each(|(path, text)| _ = project.write(path, text));
    for (id, blocker) in [("01", "none"), ("02", "01"), ("03", "none"), ("04", "03")] {
        let text = format!("# Part {id}\n\nBlocked by: {blocker}\nStatus: ready-for-agent\n\n- [ ] It works\n");
        project.write(&format!("{FEATURE}/issues/{id}-part.md"), text);
    }
    let [size, build, verify] = PAUSES;
    project.agent(&format!(
        r#"key=${{RUNNER_STEP#*[}} key=${{key%%]*}}
        case ${{RUNNER_STEP##*/}} in
          size) sleep {size}; answer ok Small '{{"ready":true,"tier":"fast","files":[],"needs_tests":true}}' ;;
          implement) sleep {build}; {implement}
            answer ok Built '{{"commit_message":"Build a part"}}' ;;
          verify) sleep {verify}; answer ok Met '{{"unmet_criteria":[],"stray_files":[]}}' ;;
        esac"#
    ));
    let shell = |script: &str| {
        let mut command = project.command("sh");
        command.args(["-e", "-c", script]);
        seconds(command, 0).0
    };
    let cold = shell(&format!("{install}; {check}"));
    project.commit("Add the project");
    Ran::from(project.command(binary()).args(["init", "flock"]).output().unwrap()).exits(0);
    project.commit("Add runner");

    let (took, ran) = seconds(runner(&project, LAUNCH), 0);
    assert_eq!((project.subjects(&ran.field("branch")).len(), &ran.json()["verified"]), (4, &true.into()));
    let warm = TICKETS[..3].iter().map(|key| shell(&format!("key={key}; {implement}\n{check}")));
    let path = f64::from(size + 2 * (build + verify)) + cold + 5.0 * median(warm.collect());
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("part04"), "the report names the tests");
    show_ratio(&format!("A night on a {name} project, against its critical path"), (took, path), 1.1);
}
