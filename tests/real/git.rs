//! The real Git LFS, under whichever git comes first on the PATH.

use crate::support::Sandbox;

#[test]
#[ignore = "needs git-lfs; run .ci/git"]
fn submodule_lfs_large_files_are_whole_in_a_worktree_and_pointers_in_its_commits() {
    let sandbox = Sandbox::new();
    sandbox.link("git-lfs");
    sandbox.git(&["lfs", "install"]);
    sandbox.git(&["lfs", "track", "*.bin"]);
    sandbox.write("old.bin", "large\n").commit("Add a large file");
    sandbox.agent(r#"cat old.bin old.bin > new.bin; git status --porcelain > "$OUT/status" 2>&1; answer ok done"#);
    sandbox.pipeline(
        r#"
workers: {coder: {access: write}}
phases:
  - {id: work, worker: coder, prompt: Go.}
  - {id: messy, check: 'grep -q large new.bin; echo small > old.bin; git diff --name-only > "$OUT/diff"'}
  - {id: whole, check: 'grep -q large old.bin; ls -A > "$OUT/files"'}
"#,
    );
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.output("status"), "?? new.bin\n");
    assert_eq!(sandbox.output("diff"), "old.bin\n");
    assert_eq!(sandbox.output("files"), ".git\n.gitattributes\nREADME.md\nnew.bin\nold.bin\n");
    assert!(sandbox.delivered(&ran, "new.bin").starts_with("version https://git-lfs"));
    sandbox.runner(&["clean"]).exits(0);
    sandbox.git(&["merge", &ran.field("branch")]);
    assert_eq!(std::fs::read_to_string(sandbox.repo.join("new.bin")).unwrap(), "large\nlarge\n");
}
