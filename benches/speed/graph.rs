//! A night of tickets, against the shortest that it could be.

use serde_json::json;

use crate::measure::{interleaved, passed, runner, sandbox, seconds, show_ratio, tool};

const TICKETS: usize = 60;

/// For each ticket: how many seconds its worker sleeps, and up to three earlier tickets that it needs.
fn random_graph() -> Vec<(f64, Vec<usize>)> {
    let mut random = fastrand::Rng::with_seed(1);
    let ticket = |number: usize| {
        let mut needs: Vec<_> = (0..random.usize(..=number.min(3))).map(|_| random.usize(..number)).collect();
        needs.sort_unstable();
        needs.dedup();
        (f64::from(random.u8(5..=30)) / 10.0, needs)
    };
    (0..TICKETS).map(ticket).collect()
}

pub fn tickets() {
    let graph = random_graph();
    let mut ends = Vec::<f64>::new();
    for (sleep, needs) in &graph {
        ends.push(sleep + needs.iter().map(|&need| ends[need]).fold(0.0, f64::max));
    }
    let (critical_path, work) =
        (ends.into_iter().fold(0.0, f64::max), graph.iter().map(|(sleep, _)| sleep).sum::<f64>());
    let items: Vec<_> = graph
        .iter()
        .enumerate()
        .map(|(id, (sleep, needs))| json!({"id": id, "sleep": sleep, "needs": needs}))
        .collect();
    let rule = |(id, (sleep, needs)): (usize, &(f64, Vec<usize>))| {
        let needs: String = needs.iter().map(|need| format!(" t{need}")).collect();
        format!("all: t{id}\nt{id}:{needs}\n\t@sleep {sleep}; touch done-{id}\n")
    };
    let makefile: String = graph.iter().enumerate().map(rule).collect();

    for (jobs, bound, what, most) in
        [(32, critical_path, "the critical path", 1.05), (4, critical_path.max(work / 4.0), "the lower bound", 1.1)]
    {
        let ours = || {
            let project = sandbox();
            project.agent(r#"set -- ${PROMPT#*TICKET}; sleep "$2"; touch "done-$1"; answer ok done"#).pipeline(
                &format!(
                    r#"vars: {{tickets: {}}}
workers: {{coder: {{access: write}}}}
phases:
  - id: build
    for_each:
      items: vars.tickets
      key: item.id
      needs: item.needs
      worktree: true
      steps: [{{id: code, worker: coder, prompt: "TICKET {{{{ item.id }}}} {{{{ item.sleep }}}}"}}]"#,
                    json!(items)
                ),
            );
            let (took, ran) = seconds(runner(&project, &format!("launch test --yes --json --jobs {jobs}")), 0);
            let made = project.git(&["log", "--all", "--no-merges", "--format=", "--name-only"]);
            assert_eq!((passed(&ran, |id| id == "code"), made.matches("done-").count()), (TICKETS, TICKETS));
            took
        };
        let make = || {
            let project = sandbox();
            project.write("Makefile", format!(".SHELLFLAGS = -e -c\n{makefile}"));
            let (took, _) = seconds(tool(&project, &format!("make -j{jobs}")), 0);
            assert!((0..TICKETS).all(|id| project.repo.join(format!("done-{id}")).exists()));
            took
        };
        let (ours, make) = interleaved(3, ours, make);
        show_ratio(&format!("{TICKETS} tickets, {jobs} at once, against {what}"), (ours, bound), most);
        println!("  make, with no worktree or commit, takes {:.2} times that", make / bound);
    }
}
