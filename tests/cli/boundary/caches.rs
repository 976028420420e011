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

#[test]
fn no_variable_leads_a_check_to_the_checkout() {
    let mut sandbox = Sandbox::new();
    sandbox.write("src/app.py", "").commit("Add the code");
    let (checkout, link) = (sandbox.repo.clone(), sandbox.home.join("link"));
    std::os::unix::fs::symlink(&checkout, &link).unwrap();
    set(&mut sandbox, "PWD", checkout.display());
    set(&mut sandbox, "PYTHONPATH", link.join("src").display());
    let ran = sandbox.pipeline("phases: [{id: a, check: [env]}]").launch(&[]).exits(0);
    let seen = sandbox.runner(&["logs", &ran.field("run"), "a"]).stdout;
    let value = |name: &str| seen.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    assert_ne!(value("PWD="), checkout.to_str().unwrap());
    assert_eq!(value("PYTHONPATH=").rsplit(':').next().unwrap(), format!("{}/src", value("PWD=")));
}

#[test]
fn a_copied_environment_that_has_the_checkout_installed_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", ".venv\n").write("src/app.py", "").commit("Add the code").write(".venv/pyvenv.cfg", "");
    sandbox.pipeline("setup: {copy: [.venv]}\nphases: [{id: a, check: 'true'}]").launch(&[]).exits(0);
    sandbox.write(".venv/lib/python3.12/site-packages/app.pth", format!("{}/src\n", sandbox.repo.display()));
    sandbox.launch(&[]).exits(1).says("has your checkout installed");
}
