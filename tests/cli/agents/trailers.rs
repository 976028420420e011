//! The trailers that say who made a commit.

use crate::support::{Ran, Sandbox};

const WORKERS: &str =
    "workers: {quick: {access: write, tier: fast}, careful: {access: write, tier: deep}, reader: {}}\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $RUNNER_ACCESS = read ] || echo x > $RUNNER_MODEL; answer ok done");
    sandbox
}

/// The trailers of each delivered commit as git reads them, oldest first.
fn trailers(sandbox: &Sandbox, ran: &Ran) -> String {
    let range = format!("main..{}", ran.field("branch"));
    sandbox
        .git(&["log", "--reverse", "--format=%(trailers:only,separator=%x2C )", &range])
        .replace(&ran.field("run"), "RUN")
}

#[test]
fn each_commit_names_its_run_agent_and_model() {
    let sandbox = project();
    sandbox.pipeline(&format!(
        "{WORKERS}phases:\n  - {{id: a, worker: quick, prompt: x, commit: \"A\\n\\nRunner-Model: forged\\nTicket: 7\"}}\n  \
         - {{id: b, run: touch b}}\n"
    ));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(
        trailers(&sandbox, &ran),
        "Ticket: 7, Runner-Run: RUN, Runner-Agent: fake, Runner-Model: fast\nRunner-Run: RUN"
    );
}

#[test]
fn a_squashed_commit_names_all_who_wrote_and_no_reader() {
    let sandbox = project();
    sandbox.pipeline(&format!(
        "{WORKERS}commit: All\nphases:\n  - {{id: a, worker: quick, prompt: x}}\n  - {{id: b, worker: reader, prompt: x}}\n  \
         - {{id: c, worker: careful, prompt: x}}\n"
    ));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(trailers(&sandbox, &ran), "Runner-Run: RUN, Runner-Agent: fake, Runner-Model: fast, Runner-Model: deep");
}

#[test]
fn a_pipeline_can_turn_them_off() {
    let sandbox = project();
    sandbox.pipeline(&format!("{WORKERS}trailers: false\nphases: [{{id: a, worker: quick, prompt: x, commit: A}}]"));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.git(&["log", "-1", "--format=%B", &ran.field("branch")]), "A");
}
