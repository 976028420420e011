//! Credentials reach only the steps that list them, and no commit.

use super::*;

const TOKEN: &str = "dummy-Token-0123456789";

#[test]
fn a_credential_is_named_withheld_and_masked_unless_it_is_listed() {
    let mut sandbox = Sandbox::new();
    set(&mut sandbox, "REGISTRY_TOKEN", TOKEN);
    set(&mut sandbox, "CLOUD_SECRET", "another-0123456789");
    at_home(&sandbox, "saved", "another-0123456789");
    sandbox.pipeline(
        r#"setup: {run: 'echo "$REGISTRY_TOKEN$CLOUD_SECRET" > "$OUT/setup"', secrets: [REGISTRY_TOKEN]}
phases: [{id: test, check: 'echo "[$REGISTRY_TOKEN$CLOUD_SECRET]" "$(cat "$HOME/saved")"; exit 1'}]"#,
    );
    sandbox.runner(&["plan", "test"]).exits(0).says("CLOUD_SECRET");
    sandbox.launch(&[]).exits(1).says("[] ***");
    assert_eq!(sandbox.output("setup"), format!("{TOKEN}\n"));

    sandbox.env.clear();
    sandbox.launch(&[]).exits(2).says("the secret REGISTRY_TOKEN is not set");
}

/// Whether any object of the repository, reachable or not, holds `text`.
fn is_stored(sandbox: &Sandbox, text: &str) -> bool {
    sandbox.git(&["cat-file", "--batch-all-objects", "--batch"]).contains(text)
}

#[test]
fn a_value_from_a_copied_file_goes_back_to_its_worker_and_ordinary_settings_do_not() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", ".env\n").write(".env.example", "DEMO_KEY=public-0123456789\n").commit("Ignore it");
    sandbox.write(".env", format!("MODE=development\nDEMO_KEY=public-0123456789\nPAYMENT_KEY={TOKEN}\n"));
    sandbox.agent(
        r#"case $PROMPT in
          *"cannot be committed"*.env.test*) grep -v PAYMENT .env > .env.test ;;
          *) cp .env .env.test ;;
        esac; answer ok done"#,
    );
    let ran = sandbox.pipeline(&format!("{CODER}setup: {{copy: [.env]}}\nphases: [{WORK}]")).launch(&[]).exits(0);
    assert_eq!(sandbox.delivered(&ran, ".env.test"), "MODE=development\nDEMO_KEY=public-0123456789");
    assert!(!is_stored(&sandbox, TOKEN));
}

#[test]
fn a_run_step_that_writes_its_secret_fails_and_the_secret_is_stored_nowhere() {
    let mut sandbox = Sandbox::new();
    set(&mut sandbox, "DEPLOY", TOKEN);
    sandbox.pipeline("secrets: [DEPLOY]\nphases: [{id: work, run: 'echo $DEPLOY > notes', secrets: [DEPLOY]}]");
    sandbox.launch(&[]).exits(1).says("wrote a secret into notes");
    assert!(!is_stored(&sandbox, TOKEN));
}

#[test]
fn a_token_in_a_remote_or_in_a_copied_file_of_any_encoding_is_masked() {
    let sandbox = Sandbox::new();
    sandbox.git(&["remote", "add", "origin", &format!("https://me:{TOKEN}@example.invalid/a.git")]);
    sandbox
        .write(".gitignore", ".env\n")
        .commit("Ignore it")
        .write(".env", b"# Cl\xe9\nAPI_TOKEN=another-0123456789\n");
    sandbox.pipeline(
        "setup: {copy: [.env]}\nphases: [{id: test, check: 'git remote get-url origin; grep -a API .env; exit 1'}]",
    );
    sandbox.launch(&[]).exits(1).says("https://me:***@example.invalid").says("API_TOKEN=***");
}
