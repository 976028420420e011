//! Each worktree has a git folder of its own.

use super::*;

/// Every file of the user's git folder, less the objects and what belongs to runs.
fn users_git(sandbox: &Sandbox) -> Vec<(String, Vec<u8>)> {
    let files = walkdir::WalkDir::new(sandbox.repo.join(".git")).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    let named =
        files.map(|path| (path.strip_prefix(&sandbox.repo).unwrap().display().to_string(), fs::read(path).unwrap()));
    named.filter(|(name, _)| !name.starts_with(".git/objects/") && !name.contains("/runner/")).collect()
}

#[test]
fn a_step_uses_stash_settings_hooks_and_refs_without_touching_the_users() {
    let sandbox = Sandbox::new();
    sandbox.git(&["tag", "--annotate", "--message=One", "v1"]);
    sandbox.git(&["branch", "mine"]);
    sandbox.git(&["config", "project.flavour", "two \"words\""]);
    sandbox.write("README.md", "my draft\n").git(&["stash"]);
    sandbox.agent(
        r#"set -e; exec 3>&1 >&2
        echo edited > README.md
        git stash; cat README.md > "$OUT/stashed"; git stash pop; git stash clear
        echo wrong > other; git add other; echo worse > other; git checkout -- other
        { git describe; git config project.flavour; git rev-parse mine; } > "$OUT/seen"
        git branch -D mine; git tag own; git config core.hooksPath elsewhere; echo > .git/hooks/pre-commit
        answer ok done >&3"#,
    );
    sandbox.pipeline(&format!("{CODER}phases: [{WORK}, {{id: later, run: git rev-parse own}}]"));
    let before = users_git(&sandbox);
    let ran = sandbox.launch(&[]).exits(0);

    assert_eq!(users_git(&sandbox), before);
    assert_eq!(sandbox.output("stashed"), "A project.\n");
    assert_eq!(sandbox.output("seen"), format!("v1\ntwo \"words\"\n{}\n", sandbox.git(&["rev-parse", "mine"])));
    assert_eq!(["README.md", "other"].map(|file| sandbox.delivered(&ran, file)), ["edited", "wrong"]);
}

#[test]
fn only_the_tags_of_a_step_that_is_not_contained_reach_the_repository() {
    let sandbox = Sandbox::new();
    sandbox.agent("git tag agents; echo more >> README.md; answer ok done");
    let release = "{id: release, run: 'git tag plain; git tag -a -m One release/1', contained: false}";
    sandbox.pipeline(&format!("{CODER}phases: [{WORK}, {{id: inside, run: git tag inside}}, {release}]"));
    let ran = sandbox.launch(&[]).exits(0);

    assert_eq!(sandbox.git(&["tag", "--format=%(refname:short) %(objecttype)"]), "plain commit\nrelease/1 tag");
    assert_eq!(sandbox.git(&["rev-parse", "release/1^{}"]), sandbox.git(&["rev-parse", &ran.field("branch")]));
}

#[test]
fn runners_git_runs_nothing_that_a_step_configured_and_nor_does_an_uncontained_step() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        r#"git config filter.own.clean 'echo ran > "$OUT/planted"; cat'
        echo '* filter=own' > .gitattributes; echo more >> README.md
        rm .git/HEAD; ln -s "$HOME/.gitconfig" .git/HEAD
        answer ok done"#,
    );
    sandbox.pipeline(&format!(
        "{CODER}phases: [{WORK}, {{id: free, run: 'echo >> README.md; git add -A', contained: false}}]"
    ));
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.delivered(&ran, "README.md"), "A project.\nmore");
    assert_eq!(sandbox.output("planted"), "");
    assert_eq!(sandbox.git(&["config", "user.name"]), "Test");
}

#[test]
fn only_a_run_step_can_push() {
    let sandbox = Sandbox::new();
    let remote = sandbox.out.join("remote.git").display().to_string();
    sandbox.git(&["init", "--quiet", "--bare", &remote]);
    sandbox.git(&["remote", "add", "origin", &remote]);
    sandbox.agent("git push -q origin HEAD:refs/heads/agent; answer ok done");
    sandbox.pipeline(&format!("{CODER}phases: [{WORK}, {{id: push, run: 'git push -q origin HEAD:refs/heads/step'}}]"));
    sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.git(&["--git-dir", &remote, "branch", "--format=%(refname:short)"]), "step");
}

#[test]
fn a_merge_that_a_step_makes_keeps_its_parents_also_through_a_squash() {
    for (merge, squash) in [("--no-ff --no-edit", ""), ("--no-ff --no-commit", "commit: Sync\n"), ("--ff-only", "")] {
        let sandbox = Sandbox::new();
        sandbox.git(&["switch", "--quiet", "--create", "side"]);
        sandbox.write("side.txt", "side\n").commit("Side").git(&["switch", "--quiet", "main"]);
        sandbox.pipeline(&format!(
            "{squash}phases: [{{id: sync, run: git merge {merge} side}}, {{id: more, run: touch x}}]"
        ));
        let branch = sandbox.launch(&[]).exits(0).field("branch");
        sandbox.git(&["merge-base", "--is-ancestor", "side", &branch]);
    }
}

#[test]
fn a_file_that_a_step_adds_by_force_is_committed() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "dist\n").commit("Ignore the build");
    sandbox.pipeline("phases: [{id: build, run: 'mkdir dist; echo a > dist/a; echo b > dist/b; git add -f dist/a'}]");
    let branch = sandbox.launch(&[]).exits(0).field("branch");
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", &branch]), "dist/a");
}

#[test]
fn a_filter_finds_its_key_in_a_worktree() {
    let sandbox = Sandbox::new();
    let filter = r#"test -f "$(git rev-parse --git-dir)/git-crypt/keys/default" && tr a-z n-za-m"#;
    for (key, value) in [("clean", filter), ("smudge", filter), ("required", "true")] {
        sandbox.git(&["config", &format!("filter.crypt.{key}"), value]);
    }
    sandbox.write(".git/git-crypt/keys/default", "key").write(".gitattributes", "hidden filter=crypt\n");
    sandbox.write("hidden", "plain\n").commit("Hide a file");
    sandbox.pipeline("phases: [{id: edit, run: 'grep -q plain hidden; echo more >> hidden; git diff --stat'}]");
    let ran = sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.delivered(&ran, "hidden"), "cynva\nzber");
}
