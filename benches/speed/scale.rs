//! Each command at ten times the size.

use crate::measure::{median, passed, sandbox, seconds_and_memory, show};
use crate::steps;
use crate::support::Sandbox;

/// The median seconds and MiB of each command. A launch of tickets takes long enough to be measured once.
fn commands(project: &Sandbox, count: usize, launches: usize) -> Vec<(&'static str, f64, f64)> {
    let commands = [
        ("validate", "validate test", 5),
        ("plan", "plan test", 5),
        ("launch", "launch test --yes", launches),
        ("resume", "resume", 5),
        ("status", "status", 5),
        ("clean", "clean --dry-run", 5),
    ];
    let measure = |(name, arguments, runs): (&'static str, &str, usize)| {
        let once = |_| {
            let (took, peak, ran) = seconds_and_memory(project, &format!("{arguments} --json"), 0);
            steps::assert_marked(project, if name == "launch" { count } else { 0 });
            match name {
                "validate" => assert_eq!(ran.json()["ok"], true),
                "clean" => assert_eq!(ran.json()["dry_run"], true),
                "plan" => assert_eq!(ran.field("launchFingerprint").len(), 64),
                _ => assert_eq!(passed(&ran, |id| id.starts_with('s')), count),
            }
            (took, peak)
        };
        let (times, peaks) = (0..runs).map(once).unzip();
        (name, median(times), median(peaks))
    };
    commands.into_iter().map(measure).collect()
}

/// Tickets in chains of five, each built on a branch of its own.
fn backlog(count: usize) -> Sandbox {
    let project = sandbox();
    for number in 1..=count {
        let blocker = if number % 5 == 1 { "None".to_owned() } else { format!("{:04}", number - 1) };
        let ticket = format!(
            "# {number:04} — Part {number}\n\n**Blocked by:** {blocker}\n\n**Status:** ready-for-agent\n\n- [ ] Part {number} works\n"
        );
        project.write(&format!("tickets/{number:04}-part.md"), ticket);
    }
    project.pipeline(
        r#"data: {backlog: {source: tickets, format: tickets}}
phases:
  - id: build
    for_each:
      items: data.backlog.tickets
      key: item.id
      needs: item.blocked_by
      worktree: true
      steps: [{id: save, run: 'echo >> "$OUT/marks"; touch "$ID"', env: {ID: "{{ item.id }}"}}]"#,
    );
    project
}

/// Planning after `count` runs, each on a later base and each with a branch that was never merged.
fn long_history(count: usize) -> Vec<(&'static str, f64, f64)> {
    let project = sandbox();
    project.pipeline(
        r#"inputs: {key: {type: string}}
memory: history
phases:
  - id: build
    for_each:
      items: "[inputs.key]"
      worktree: true
      take_over: item
      steps: [{id: save, write: {file: "{{ item }}", text: x}}]"#,
    );
    for run in 0..count {
        (0..10).for_each(|commit| _ = project.write("log", format!("{run} {commit}\n").repeat(500)).commit("Go on"));
        project.launch(&["-i", &format!("key=k{run}")]).exits(0);
    }
    let once = |_| {
        let (took, peak, ran) = seconds_and_memory(&project, "plan test -i key=next --json", 0);
        assert_eq!(ran.field("launchFingerprint").len(), 64);
        (took, peak)
    };
    let (times, peaks) = (0..5).map(once).unzip();
    vec![("plan", median(times), median(peaks))]
}

pub fn tenfold() {
    let steps = |count| commands(&steps::project(count, "here", false), count, 3);
    let tickets = |count| commands(&backlog(count), count, 1);
    for (what, small, large) in [
        ("10,000 steps", steps(1000), steps(10_000)),
        ("2,000 tickets", tickets(200), tickets(2000)),
        ("a history of 50 runs", long_history(5), long_history(50)),
    ] {
        for ((name, time, peak), (_, long, high)) in small.into_iter().zip(large) {
            let figures = format!(
                "{:.0} ms against {:.0} ms; memory {:.1} times, {high:.0} MiB",
                long * 1000.0,
                time * 1000.0,
                high / peak
            );
            show(
                &format!("{name} of {what}, against a tenth"),
                long / time,
                (long / time).max(high / peak) <= 12.0,
                "at most 12",
                &figures,
            );
        }
    }
}
