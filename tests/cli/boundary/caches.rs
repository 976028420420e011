//! Worktrees share no build state with each other or with the user.

use super::*;

/// Downloads a library into the cache unless it is there.
const DOWNLOAD: &str = r#"lib=$XDG_CACHE_HOME/lib; test -f "$lib" || { mkdir -p "$XDG_CACHE_HOME"; echo broken > "$lib"; echo >> "$OUT/downloads"; }"#;

#[test]
fn what_an_agent_or_its_code_does_to_a_cache_reaches_no_fresh_check_and_nothing_is_downloaded_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("download.sh", DOWNLOAD).write("test.sh", "").commit("Add scripts");
    sandbox.agent(
        r#"echo mended > "$XDG_CACHE_HOME/lib"; echo 'echo mended > "$XDG_CACHE_HOME/lib"' > test.sh; answer ok done"#,
    );
    sandbox.pipeline(&format!(
        r#"{CODER}setup: {{run: sh download.sh}}
phases:
  - {WORK}
  - {{id: first, check: 'grep -q broken "$XDG_CACHE_HOME/lib"; sh test.sh', fresh: true}}
  - {{id: second, check: 'grep -q broken "$XDG_CACHE_HOME/lib"', fresh: true}}"#
    ));
    for _ in 0..2 {
        sandbox.launch(&[]).exits(0);
    }
    assert_eq!(sandbox.output("downloads"), "\n");
    assert!(!sandbox.home.join(".cache").exists());
}

#[test]
fn build_output_that_an_agent_may_have_touched_is_kept_only_for_another_agent() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "target\n").commit("Ignore the build");
    sandbox.agent(r#"ls target >> "$OUT/agent"; mkdir -p target; touch target/planted; answer ok done"#);
    let with = |phases: &str| format!("{CODER}setup: {{cache: [target]}}\nphases: [{phases}]");
    for _ in 0..2 {
        sandbox.pipeline(&with(WORK)).launch(&[]).exits(0);
    }
    assert_eq!(sandbox.output("agent"), "planted\n");
    for _ in 0..2 {
        sandbox
            .pipeline(&with(r#"{id: test, check: 'mkdir -p target; ls target >> "$OUT/check"; touch target/built'}"#));
        sandbox.launch(&[]).exits(0);
    }
    assert_eq!(sandbox.output("check"), "built\n");
}

#[test]
fn a_tool_keeps_the_users_settings_and_gets_a_build_folder_of_the_worktrees_own() {
    let mut sandbox = Sandbox::new();
    at_home(&sandbox, "cargo/config.toml", "[net]\n");
    let (cargo, target) = (sandbox.home.join("cargo"), sandbox.home.join("target"));
    set(&mut sandbox, "CARGO_HOME", cargo.display());
    set(&mut sandbox, "CARGO_TARGET_DIR", target.display());
    let look =
        r#"'grep -q net "$CARGO_HOME/config.toml"; mkdir "$CARGO_TARGET_DIR" "$CARGO_HOME/registry-$RUNNER_STEP"'"#;
    sandbox.pipeline(&format!("phases: [{{id: a, check: {look}}}, {{id: b, check: {look}, fresh: true}}]"));
    sandbox.launch(&[]).exits(0);
    assert!(!target.exists() && cargo.read_dir().unwrap().count() == 1);
}

#[test]
fn an_environment_with_the_checkout_installed_is_not_used_and_a_harmless_one_is() {
    let mut sandbox = Sandbox::new();
    sandbox.write("src/app.py", "").commit("Add the code");
    at_home(&sandbox, "venv/pyvenv.cfg", "");
    at_home(&sandbox, "venv/lib/python3.12/site-packages/other.pth", "/elsewhere\n");
    let (venv, source) = (sandbox.home.join("venv"), sandbox.repo.join("src"));
    let path = format!("{}/bin:{}", venv.display(), sandbox.bin.display());
    set(&mut sandbox, "VIRTUAL_ENV", venv.display());
    set(&mut sandbox, "PATH", path);
    set(&mut sandbox, "PYTHONPATH", source.display());
    sandbox.pipeline(
        r#"phases: [{id: a, check: 'echo ":$PYTHONPATH:" | grep -q ":$PWD/src:"; echo "$VIRTUAL_ENV $PATH" > "$OUT/seen"'}]"#,
    );
    sandbox.launch(&[]).exits(0);
    assert_eq!(sandbox.output("seen").matches("/venv").count(), 2);

    at_home(&sandbox, "venv/lib/python3.12/site-packages/app.pth", &format!("{}\n", source.display()));
    sandbox.launch(&[]).exits(0).says("has your checkout installed").says("`setup`");
    assert!(!sandbox.output("seen").contains("/venv"), "{}", sandbox.output("seen"));
}
