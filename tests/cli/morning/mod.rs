//! The morning after a run: asking for a change, taking over, rebasing and steering.

mod accept;
mod control;
mod crash;
mod pushed;
mod rebase;
mod revise;
mod steer;

use crate::support::{Ran, Sandbox};

/// One change on the run's own branch, in a loop with a check, a reviewer and a verdict.
const ONE_CHANGE: &str = r#"workers: {coder: {access: write}, reader: {access: read}}
phases:
  - id: build
    commit: Make the change
    loop:
      max: 2
      steps:
        - {id: code, worker: coder, prompt: "Change it from {{ run.base }}. {{ round.feedback }}"}
        - {id: test, check: 'echo checked >> "$OUT/checks"; sh check.sh'}
        - {id: review, worker: reader, prompt: Review it., diff_from: "{{ run.base }}", outputs: {good: bool}}
        - {id: verdict, assert: steps.review.outputs.good}
"#;

impl Sandbox {
    /// A project with [`ONE_CHANGE`] and `more` phases. `agent` is shell that sees `$step`, and may set `$good`.
    fn with_one_change(agent: &str, more: &str) -> Self {
        let project = Self::new();
        let script = format!(
            "step=${{RUNNER_STEP##*/}} good=true\necho $step >> \"$OUT/calls\"\nprintf %s \"$PROMPT\" > \"$OUT/$step\"\n\
             {agent}\nanswer ok Done \"{{\\\"good\\\":$good}}\""
        );
        project.agent(&script).pipeline(&format!("{ONE_CHANGE}{more}")).write("check.sh", "true\n").commit("Set up");
        project
    }

    /// Gives a command for the latest run with `--json`, and forgets the agent's earlier calls.
    fn morning(&self, command: &str, more: &[&str]) -> Ran {
        std::fs::write(self.out.join("calls"), "").unwrap();
        self.runner(&[&[command, "latest", "--json"], more].concat())
    }

    /// Commits one file on a branch, as a person would.
    fn commit_on(&self, branch: &str, path: &str, text: &str) {
        self.git(&["switch", "--quiet", branch]);
        self.write(path, text).commit("By hand");
        self.git(&["switch", "--quiet", "main"]);
    }

    #[track_caller]
    fn assert_contains(&self, branch: &str, commit: &str) {
        self.git(&["merge-base", "--is-ancestor", commit, branch]);
    }
}
