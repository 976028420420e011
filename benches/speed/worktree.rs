//! An item's worktree in a large repository, against making a new one.

use std::fs;

use crate::measure::{interleaved, median, runner, sandbox, seconds, show, tool};

const FILES: usize = 20_000;

pub fn reuse() {
    let project = sandbox();
    for number in 0..FILES {
        project.write(&format!("src/{}/{number}.txt", number % 200), format!("File {number}\n").repeat(20));
    }
    // Each item finds none of the last one's 100 edits, and notes when its command began and ended.
    project.commit("Add files").pipeline(
        r#"phases:
  - id: each
    for_each:
      items: range(6) | list
      worktree: true
      concurrency: 1
      steps:
        - id: edit
          run: |
            date +%s.%N >> "$OUT/moments"
            test ! -e added && ! grep -q edited src/0/0.txt
            for file in src/0/* added; do echo edited >> "$file"; done
            date +%s.%N >> "$OUT/moments""#,
    );
    // From one item's command to the next one's: the first is committed too, which `git worktree add` is spared.
    let ours = || {
        fs::write(project.out.join("moments"), "").unwrap();
        seconds(runner(&project, "launch test --yes"), 0);
        let moments: Vec<f64> = project.output("moments").lines().map(|moment| moment.parse().unwrap()).collect();
        assert_eq!(moments.len(), 12);
        median(moments[1..].chunks_exact(2).map(|gap| gap[1] - gap[0]).collect())
    };
    let mut made = 0;
    let git = || {
        made += 1;
        let (took, _) = seconds(tool(&project, &format!("git worktree add --quiet --detach ../new-{made}")), 0);
        assert!(project.root().join(format!("new-{made}/src/199/{}.txt", FILES - 1)).exists());
        took
    };
    let (ours, git) = interleaved(3, ours, git);
    let figures = format!("{:.0} ms against {:.0} ms", ours * 1000.0, git * 1000.0);
    show(
        "a reused worktree, times faster than git worktree add",
        git / ours,
        git / ours >= 3.0,
        "at least 3",
        &figures,
    );
}
