//! Keeps the fixtures, the manual, the schemas and the code in step.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use crate::support::Sandbox;

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files under `folder` whose names end in `ending`.
fn files(folder: &str, ending: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(top().join(folder)).sort_by_file_name().into_iter().flatten();
    entries.map(walkdir::DirEntry::into_path).filter(|path| path.to_str().unwrap().ends_with(ending)).collect()
}

fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn fixture_codes(ending: &str) -> BTreeSet<String> {
    let name = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().replace(ending, "");
    files("tests/fixtures/diagnostics", ending).iter().map(name).collect()
}

/// Under each line with a mistake, a bad fixture has `# => CODE | the text pointed at | words of the message or help`.
#[test]
fn each_bad_fixture_gives_exactly_the_problems_that_it_marks() {
    let (sandbox, mut wrong) = (Sandbox::new(), Vec::new());
    for path in files("tests/fixtures/diagnostics", ".bad.yaml") {
        let text = fs::read_to_string(&path).unwrap();
        let own_code = path.file_name().unwrap().to_str().unwrap().replace(".bad.yaml", "");
        assert!(text.contains(&format!("# => {own_code} |")), "{own_code} does not show its own code");
        let report = sandbox.runner(&["validate", "--strict", "--json", path.to_str().unwrap()]).exits(2).json();
        let mut found = report["diagnostics"].as_array().unwrap().clone();
        let mut marked = (0, "");
        for (number, line) in (1..).zip(text.lines()) {
            let Some(mark) = line.trim().strip_prefix("# => ") else {
                marked = (number, line);
                continue;
            };
            let [code, pointed_at, words] = mark.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{mark}") };
            let fits = |one: &Value| {
                let rest: String = marked.1.chars().skip(one["column"].as_u64().unwrap() as usize - 1).collect();
                let said = format!("{} {}", one["message"].as_str().unwrap(), one["help"].as_str().unwrap());
                one["code"] == code && one["line"] == marked.0 && rest.starts_with(pointed_at) && said.contains(words)
            };
            match found.iter().position(fits) {
                Some(index) => drop(found.remove(index)),
                None => wrong.push(format!("{own_code}:{} lacks {mark}", marked.0)),
            }
        }
        wrong.extend(found.iter().map(|one| format!("{own_code} also gives {one}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_good_fixture_is_valid_and_fits_the_schema() {
    let schema = serde_json::from_str(&fs::read_to_string(top().join("schema/pipeline.schema.json")).unwrap()).unwrap();
    let (schema, good) =
        (jsonschema::validator_for(&schema).unwrap(), files("tests/fixtures/diagnostics", ".good.yaml"));
    let names = good.iter().map(|path| path.to_str().unwrap());
    Sandbox::new().runner(&["validate", "--strict"].into_iter().chain(names).collect::<Vec<_>>()).exits(0);
    let fits = |name: &str| {
        let text = fs::read_to_string(top().join("tests/fixtures/diagnostics").join(name)).unwrap();
        schema.is_valid(&serde_yaml::from_str(&text).unwrap())
    };
    assert!(
        ["unsafe-command", "unknown-step", "plan-time", "unknown-pipeline"]
            .iter()
            .all(|code| fits(&format!("{code}.good.yaml")))
    );
    assert!(!fits("unknown-key.bad.yaml"));
}

/// The fixtures of one format. `tests/fixtures/diagnostics/data.yaml` explains them.
#[derive(Deserialize)]
struct DataFixtures {
    example: String,
    path: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    codes: BTreeMap<String, Spoiling>,
}

#[derive(Deserialize)]
struct Spoiling {
    file: String,
    good: Option<String>,
    bad: Option<String>,
    /// More replacements.
    #[serde(default)]
    also: BTreeMap<String, String>,
}

fn data_fixtures() -> BTreeMap<String, DataFixtures> {
    serde_yaml::from_str(include_str!("../../fixtures/diagnostics/data.yaml")).unwrap()
}

#[test]
fn each_code_of_another_format_comes_from_its_bad_fixture_alone() {
    let mut wrong = Vec::new();
    for DataFixtures { example, path, files, codes } in data_fixtures().into_values() {
        let sandbox = Sandbox::new();
        duct::cmd!("cp", "-R", top().join(format!("examples/{example}/project/.")), &sandbox.repo).run().unwrap();
        files.iter().for_each(|(file, text)| _ = sandbox.write(file, text));
        let validate = || sandbox.runner(&["validate", "--strict", "--json", &path]);
        validate().exits(0);
        for (code, Spoiling { file, good, bad, also }) in codes {
            let text = fs::read_to_string(sandbox.repo.join(&file)).unwrap();
            fs::remove_file(sandbox.repo.join(&file)).unwrap();
            if let Some(first) = good.zip(bad) {
                let edits = [first].into_iter().chain(also);
                sandbox.write(&file, edits.fold(text.clone(), |text, (good, bad)| text.replacen(&good, &bad, 1)));
            }
            let found = validate().json()["diagnostics"].take();
            if !matches!(&found.as_array().unwrap()[..], [one] if one["code"] == code) {
                wrong.push(format!("{code} gives {found}"));
            }
            sandbox.write(&file, text);
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn kebab_case(variant: String) -> String {
    regex::Regex::new(r"\B[A-Z]").unwrap().replace_all(&variant, "-$0").to_lowercase()
}

#[test]
fn every_code_is_in_the_manual_and_those_of_validate_have_fixtures() {
    let codes = |folders: &[&str]| -> BTreeSet<_> {
        let sources =
            folders.iter().flat_map(|folder| files(folder, ".rs")).map(|path| fs::read_to_string(path).unwrap());
        sources
            .flat_map(|text| captures(r"(?:Problem::error|Problem::warning|\.warn)\(\s*Code::(\w+)", &text))
            .map(kebab_case)
            .collect()
    };
    let manual =
        captures(r"(?m)^\| `([a-z][a-z-]*)` \|", &fs::read_to_string(top().join("docs/diagnostics.md")).unwrap());
    // The compiler warns of a variant that nothing gives.
    let variants = captures(r"(?m)^    ([A-Z]\w+),", &fs::read_to_string(top().join("src/problem/code.rs")).unwrap());
    let (all, nothing): (BTreeSet<_>, _) = (variants.into_iter().map(kebab_case).collect(), Vec::<&String>::new());
    assert_eq!(Vec::from_iter(all.difference(&manual)), nothing, "add these to docs/diagnostics.md");
    assert_eq!(Vec::from_iter(manual.difference(&all)), nothing, "nothing gives these");
    let of_validate = codes(&["src/pipeline", "src/template", "src/yaml/read.rs", "src/yaml/explain.rs"]);
    assert_eq!(fixture_codes(".bad.yaml"), of_validate);
    assert_eq!(fixture_codes(".good.yaml"), of_validate);
    // A file that cannot be read and an edit that does not fit are nothing that a fixture can hold.
    let mut covered: BTreeSet<_> = data_fixtures().into_values().flat_map(|format| format.codes.into_keys()).collect();
    covered.extend(of_validate.into_iter().chain(["unreadable-file", "bad-edit"].map(str::to_owned)));
    let of_formats = codes(&["src/importers"]);
    assert_eq!(Vec::from_iter(of_formats.difference(&covered)), nothing, "add these to data.yaml");
}

#[test]
fn the_schemas_are_not_stale() {
    let sandbox = Sandbox::new();
    let names = sandbox.runner(&["schema", "--list"]).exits(0).stdout;
    for name in names.lines() {
        let stored = fs::read_to_string(top().join(format!("schema/{name}.schema.json"))).unwrap_or_default();
        let is_current = sandbox.runner(&["schema", name]).exits(0).stdout == stored;
        assert!(is_current, "run: cargo run -- schema {name} > schema/{name}.schema.json");
    }
    assert_eq!(files("schema", ".schema.json").len(), names.lines().count());
    sandbox.runner(&["schema", "pipelin"]).exits(2).says("did you mean `pipeline`?");
}

#[test]
fn every_key_of_the_language_is_described_in_the_schema_and_in_the_manual() {
    let schema = Sandbox::new().runner(&["schema"]).exits(0).json();
    let manual = fs::read_to_string(top().join("docs/language.md")).unwrap();
    let rules = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys: Vec<_> = rules.filter_map(|rule| rule["properties"].as_object()).flatten().collect();
    assert!(keys.len() > 100);
    for (key, rule) in keys {
        assert!(rule["description"].is_string(), "`{key}` has no description");
        assert!(manual.contains(&format!("`{key}`")), "docs/language.md does not have `{key}`");
    }
}

#[test]
fn every_pipeline_that_we_ship_is_valid() {
    let [pipelines, examples] = ["pipelines", "examples"].map(|folder| top().join(folder).to_str().unwrap().to_owned());
    Sandbox::new().runner(&["validate", "--strict", &pipelines, &examples]).exits(0);
}

#[test]
fn every_pipeline_in_the_manual_is_valid() {
    let sandbox = Sandbox::new();
    let mut count = 0;
    for page in [files("README.md", ".md"), files("docs", ".md"), files("examples", "README.md")].concat() {
        let text = fs::read_to_string(&page).unwrap();
        for block in captures(r"(?s)```yaml\n((?:#[^\n]*\n)*version: 1\n.*?)```", &text) {
            // A block that starts with its file's name can be used by the others.
            let own = captures(r"^# (\.runner/\S+\.yaml)", &block).pop_first().map(|name| name.replace(".runner/", ""));
            let folder = format!(".runner/{}", page.strip_prefix(top()).unwrap().display());
            sandbox.write(&format!("{folder}/{}", own.unwrap_or(format!("{count}.yaml"))), &block);
            for prompt in captures(r"prompt_file: ([\w./-]+)", &block) {
                sandbox.write(&format!("{folder}/{prompt}"), "The task.\n");
            }
            count += 1;
        }
    }
    assert!(count > 3);
    sandbox.runner(&["validate", "--strict"]).exits(0);
}

#[test]
fn validation_knows_every_field_that_the_engine_shows() {
    fn references(name: &str, value: &Value) -> Vec<String> {
        match value {
            Value::Object(map) => {
                map.iter().flat_map(|(key, inner)| references(&format!("{name}.{key}"), inner)).collect()
            }
            Value::Array(items) if !items.is_empty() => references(&format!("{name}[0]"), &items[0]),
            _ => vec![format!("{{{{ {name} }}}}")],
        }
    }
    let pipeline = |shown: &str| {
        let steps = r#"workers: {reader: {}}
phases:
  - id: each
    for_each: {items: "[1]", steps: [{id: ask, worker: reader, prompt: Look.}]}
  - {id: note, gate: soft}
  - id: test
    check: echo '<testsuite><testcase name="a"/></testsuite>' > junit.xml
    junit: junit.xml
  - id: retry
    loop:
      max: 2
      until: round.number == 2
      steps:
        - {id: show, when: round.number == 2, run: 'cat > "$OUT/shown"', stdin: "SHOWN"}
"#;
        steps.replace("SHOWN", shown)
    };
    let sandbox = Sandbox::new();
    let all = "{{ [run, round, steps.each, steps.test] | tojson }}";
    sandbox.agent("answer ok seen").pipeline(&pipeline(all)).launch(&[]).exits(0);
    let shown: Vec<Value> = serde_json::from_str(&sandbox.output("shown")).unwrap();
    let names = ["run", "round", "steps.each", "steps.test"];
    let all: Vec<_> = names.iter().zip(&shown).flat_map(|(name, value)| references(name, value)).collect();
    assert!(all.len() > 100);
    sandbox.pipeline(&pipeline(&all.concat())).runner(&["validate", "--strict"]).exits(0);
}
