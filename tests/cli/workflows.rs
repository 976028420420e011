//! The bundled workflows stay easy to read, and keep the steps and names that their pages promise.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::Sandbox;

const WORKFLOWS: [&str; 5] = ["fix", "flock", "ack", "req", "autopilot"];

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every text in a document, with the key that it stands under.
fn texts<'a>(key: &'a str, value: &'a Value) -> Vec<(&'a str, &'a str)> {
    match value {
        Value::String(text) => vec![(key, text)],
        Value::Array(items) => items.iter().flat_map(|item| texts(key, item)).collect(),
        Value::Object(map) => map.iter().flat_map(|(key, inner)| texts(key, inner)).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn no_expression_has_more_than_four_filters_and_no_shell_text_more_than_one_line() {
    let [tag, filter] = [r"(?s)\{\{.*?\}\}|\{%.*?%\}", r"\s\|\s*[a-z]"].map(|pattern| Regex::new(pattern).unwrap());
    let entries =
        WalkDir::new(top().join("pipelines")).into_iter().filter_entry(|entry| entry.file_name() != "scenarios");
    let (mut expressions, mut too_long) = (0, Vec::new());
    for path in entries.flatten().map(walkdir::DirEntry::into_path) {
        let document = match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") => serde_yaml::from_str(&fs::read_to_string(&path).unwrap()).unwrap(),
            Some("md") => json!(fs::read_to_string(&path).unwrap()),
            _ => continue,
        };
        for (key, text) in texts("prompt", &document) {
            let parts: Vec<_> = match key {
                "run" | "check" if text.trim().contains('\n') => {
                    too_long.push(format!("{}: {text}", path.display()));
                    continue;
                }
                _ if key == "prompt" || tag.is_match(text) => tag.find_iter(text).map(|found| found.as_str()).collect(),
                _ => vec![text],
            };
            expressions += parts.iter().filter(|part| filter.is_match(part)).count();
            let long = parts.into_iter().filter(|part| filter.find_iter(part).count() > 4);
            too_long.extend(long.map(|part| format!("{}: {part}", path.display())));
        }
    }
    assert!(expressions > 100);
    assert_eq!(too_long, [""; 0]);
}

#[test]
fn the_plan_of_each_example_fits_two_screens_and_shows_no_expression() {
    let inputs: [&[&str]; 5] =
        [&["task=Mend it"], &["source=.scratch/reports"], &[], &["id=1", "requirement=Add it"], &["request=Add it"]];
    let expression = Regex::new(r"\{\{|\{%|\b(steps|inputs|vars|data)\.[a-z]| [=!]= ").unwrap();
    for (name, inputs) in WORKFLOWS.into_iter().zip(inputs) {
        let sandbox = Sandbox::new();
        duct::cmd!("cp", "-R", top().join(format!("examples/{name}/project/.")), &sandbox.repo).run().unwrap();
        sandbox.commit("Add the project").agent("answer ok Done");
        let words: Vec<_> = ["plan", name].into_iter().chain(inputs.iter().flat_map(|input| ["-i", input])).collect();
        let page = sandbox.runner(&words).exits(0).stdout;
        // Warnings name the programs that this machine lacks.
        let page = page.split("\nWarnings\n").next().unwrap();
        assert!(page.lines().count() <= 120 && !expression.is_match(page), "{page}");
    }
}

#[test]
fn every_step_and_name_that_a_page_promises_exists() {
    let quoted = Regex::new("`([^`]+)`").unwrap();
    let words = |text: &str| quoted.captures_iter(text).map(|found| found[1].to_owned()).collect::<Vec<_>>();
    for name in WORKFLOWS {
        let page = fs::read_to_string(top().join(format!("docs/{name}.md"))).unwrap();
        let section = page.split("## Steps and names to rely on").nth(1).unwrap().split("\n## ").next().unwrap();
        let sentence = section.split("Every step sees").nth(1).unwrap().replace('\n', " ");
        let everywhere = words(sentence.split(". ").next().unwrap());
        let mut patches = Vec::new();
        for row in section.lines().filter(|line| line.starts_with("| `")) {
            let cells: Vec<_> = row.split('|').collect();
            let names = everywhere.iter().cloned().chain(words(cells[3])).filter(|name| !name.ends_with(".md"));
            let title: String = names.map(|name| format!("{{{{ {name} }}}}")).collect();
            let all = cells[2].contains("all: true");
            patches.extend(words(cells[1]).iter().map(|step| json!({"at": step, "all": all, "set": {"name": title}})));
        }
        assert!(patches.len() > 4);
        let sandbox = Sandbox::new();
        sandbox.write(".runner/own.yaml", json!({"extends": name, "patch": patches}).to_string());
        sandbox.runner(&["validate", "--strict"]).exits(0);
    }
}
