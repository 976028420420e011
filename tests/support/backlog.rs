//! A project with tickets, and a scripted agent that builds any of them.

use std::path::PathBuf;

use super::{Ran, Sandbox};

pub const FEATURE: &str = ".scratch/shop";

const PIPELINE: &str = "version: 1\nname: flock\nextends: flock\nvars: {check: sh test.sh}\n";
const CHECK: &str = "for file in tests/*.sh; do . \"./$file\" || { echo \"FAIL $file\"; exit 1; }; done\n";

/// Ticket KEY becomes `work/KEY`, with a test. `MORE` stands for a test's own shell, which sees `$step` and `$key`.
const AGENT: &str = r#"
key=${RUNNER_STEP#*[} key=${key%%]*} step=${RUNNER_STEP##*/}
echo "$step $key" >> "$OUT/calls"
if [ "$step" = implement ]; then
  mkdir -p work
  echo "$key" > "work/$key"
  echo "test -f work/$key" > "tests/$key.sh"
fi
MORE
case $step in
  size) answer ok Small "{\"ready\":true,\"tier\":\"fast\",\"files\":[${files:-}],\"needs_tests\":true}" ;;
  implement) answer ok Built "{\"commit_message\":\"Build $key\"}" ;;
  verify) answer ok Met '{"unmet_criteria":[],"stray_files":[]}' ;;
  *) answer failed "The two sides contradict each other" ;;
esac"#;

impl Sandbox {
    /// A committed project that extends `flock`, with ready tickets given as their ids and blockers.
    pub fn with_backlog(tickets: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        sandbox.write(".runner/flock.yaml", PIPELINE).write("test.sh", CHECK).write("tests/base.sh", "true\n");
        sandbox.write(&format!("{FEATURE}/spec.md"), "# The shop\n").write(".gitignore", "flock-report.md\n");
        for (id, blockers) in tickets {
            let text =
                format!("# {id} — Part {id}\n\nBlocked by: {blockers}\nStatus: ready-for-agent\n\n- [ ] {id} works\n");
            sandbox.write(&format!("{FEATURE}/issues/{id}-part.md"), text);
        }
        sandbox.commit("Add the backlog").builder("");
        sandbox
    }

    /// Makes the agent run `more` at every call, after it has built its ticket.
    pub fn builder(&self, more: &str) -> &Self {
        self.agent(&AGENT.replace("MORE", more))
    }

    /// Adds a bare `origin` that has `main`.
    pub fn add_origin(&self) -> PathBuf {
        let origin = self.out.join("origin.git");
        let path = origin.to_str().unwrap();
        self.git(&["init", "--quiet", "--bare", "--initial-branch=main", path]);
        self.git(&["remote", "add", "origin", path]);
        self.git(&["push", "--quiet", "origin", "main"]);
        origin
    }

    /// Launches `flock` on the folder, with `more` split at spaces.
    pub fn flock(&self, more: &str) -> Ran {
        let line = format!("launch flock --yes --json -i source={FEATURE} {more}");
        self.runner(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// The agent's calls so far, each as its step and its ticket, sorted.
    pub fn calls(&self) -> Vec<String> {
        let mut calls: Vec<_> = self.output("calls").lines().map(str::to_owned).collect();
        calls.sort();
        calls
    }

    /// The subjects of the commits that `branch` adds to `main`, oldest first.
    pub fn subjects(&self, branch: &str) -> Vec<String> {
        let log = self.git(&["log", "--reverse", "--no-merges", "--format=%s", &format!("main..{branch}")]);
        log.lines().map(str::to_owned).collect()
    }
}

impl Ran {
    /// The branch that this run gave a ticket.
    pub fn ticket_branch(&self, key: &str) -> String {
        format!("{}-build-{key}", self.field("branch"))
    }
}
