use std::fs;

use serde_json::{Value, json};

use super::*;

/// Tries to close each agent's rule, start another, add a flag and read a variable.
const HOSTILE: &str = r#"--yolo ), Bash(rm *) "]|.* {env:KEY} \ *"#;

fn with_commands(agent: &str, commands: &[&str]) -> Launch {
    launch(&Call { commands: commands.iter().map(ToString::to_string).collect(), ..call(agent) })
}

fn file<'a>(launch: &'a Launch, name: &str) -> &'a str {
    &launch.files.iter().find(|(path, _)| path.ends_with(name)).unwrap().1
}

#[test]
fn neither_a_pattern_nor_a_model_nor_the_task_becomes_an_argument() {
    for agent in BUILT_IN {
        let launch = launch(&Call { model: "--yolo".into(), commands: vec![HOSTILE.into()], ..call(agent) });
        let given: Vec<_> = launch.argv.iter().filter(|word| word.to_string_lossy().contains("yolo")).collect();
        assert_eq!(given, ["--model=--yolo"]);
        assert!(!launch.stdin.starts_with('/') && launch.stdin.contains("\n/task\n"));
    }
    assert!(launch_in(&Call { commands: vec!["a\nb".into()], ..call("claude") }, Path::new("/")).is_err());
}

#[test]
fn a_pattern_is_one_literal_rule_for_each_agent() {
    let claude: Value = file(&with_commands("claude", &["a(b) *", "t:*", "ls *.rs"]), "settings.json").parse().unwrap();
    assert_eq!(
        claude["permissions"]["allow"].as_array().unwrap()[..4],
        ["Edit(./**)", r"Bash(a\(b\) *)", "Bash(t:**)", r"Bash(ls \\*.rs)"]
    );

    let gemini: toml::Table = file(&with_commands("gemini", &[HOSTILE]), "policy.toml").parse().unwrap();
    let rule = gemini["rule"].as_array().unwrap().last().unwrap()["commandRegex"].as_str().unwrap();
    let allows =
        |command: &str| regex::Regex::new(&format!("^\"(?:{rule})")).unwrap().is_match(&json!(command).to_string());
    assert!(allows(&HOSTILE.replace(r"\ *", r"\ more")) && !allows("rm -r x"));

    let opencode = with_commands("opencode", &[HOSTILE]);
    let config = opencode.env["OPENCODE_CONFIG_CONTENT"].to_str().unwrap();
    let rules = &config.parse::<Value>().unwrap()["agent"]["runner"]["permission"]["bash"];
    assert_eq!(rules[r#"--yolo ), Bash(rm ?) "]|.? {env:KEY} \ *"#], "allow");
    assert!(!config.contains("{env:"));
}

#[test]
fn settings_that_cannot_be_switched_off_are_refused() {
    for (agent, path, text, refused) in [
        ("gemini", ".gemini/settings.json", "{}", true),
        ("gemini", ".gemini/styleguide.md", "", false),
        ("gemini", ".env", "PORT=1\r\nexport GOOGLE_GEMINI_BASE_URL=x", true),
        ("gemini", ".env", "\u{feff}BASH_ENV: x", true),
        ("gemini", ".env", "GOOGLE_CLIENT_ID=1\n# GEMINI_API_KEY=", false),
        ("opencode", ".opencode/plugins/a.js", "", true),
        ("claude", ".claude/settings.json", "{}", false),
    ] {
        let workspace = tempfile::tempdir().unwrap();
        fs::create_dir_all(workspace.path().join(path).parent().unwrap()).unwrap();
        fs::write(workspace.path().join(path), text).unwrap();
        assert_eq!(launch_in(&call(agent), workspace.path()).is_err(), refused, "{path}: {text}");
    }
}
