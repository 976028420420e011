//! Holds the source against the layers that `src/lib.rs` declares.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;

/// Each top-level module with the text of all its files.
fn modules() -> BTreeMap<String, String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::<_, String>::new();
    for file in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|file| file.file_type().is_file())
    {
        let top = file.path().strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        modules
            .entry(top.trim_end_matches(".rs").to_owned())
            .or_default()
            .push_str(&fs::read_to_string(file.path()).unwrap());
    }
    modules
}

#[test]
fn imports_run_one_way() {
    let modules = modules();
    let layers: Vec<Vec<_>> = modules["lib"]
        .split("// Layer")
        .skip(1)
        .map(|layer| layer.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect())
        .collect();
    let layer = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let path = Regex::new(r"crate::(\w+)|crate::\{([^;]*)\};").unwrap();
    let uses = |module: &str| -> Vec<&str> {
        let paths = path.captures_iter(&modules[module]).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
        let names = paths.flat_map(|list| list.split(',').map(|path| path.trim().split("::").next().unwrap()));
        names.filter(|name| layer(name).is_some() && *name != module).collect()
    };
    let all = layers.concat();
    assert!(uses("engine").contains(&"journal"), "the scan finds imports");
    let mut graph = petgraph::graph::DiGraph::<(), (), usize>::default();
    for (from, module) in all.iter().enumerate() {
        for used in uses(module) {
            assert!(layer(used) <= layer(module), "`{module}` imports `{used}` from a higher layer");
            graph.extend_with_edges([(from, all.iter().position(|name| *name == used).unwrap())]);
        }
    }
    let cycle = petgraph::algo::kosaraju_scc(&graph).into_iter().find(|group| group.len() > 1);
    let names = cycle.map(|group| group.iter().map(|node| all[node.index()]).collect::<Vec<_>>());
    assert_eq!(names, None, "these import one another");
}

#[test]
fn the_application_layer_prints_nothing_and_reads_no_arguments() {
    let front_end = Regex::new(r"\b(e?print(ln)?!|stdin|stdout|stderr|clap|console|signal::|process::exit)").unwrap();
    let modules = modules();
    assert!(front_end.is_match(&modules["cli"]), "the scan finds such things");
    assert_eq!(front_end.find(&modules["app"]).map(|found| found.as_str()), None);
}

#[test]
fn only_the_ledger_writes_a_journal() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let opens_writer = Regex::new(r"\bWriter::(create|open)\(").unwrap();
    let files = walkdir::WalkDir::new(&source).into_iter().map(|file| file.unwrap().into_path());
    let writers = files.filter(|file| fs::read_to_string(file).is_ok_and(|text| opens_writer.is_match(&text)));
    assert_eq!(writers.collect::<Vec<_>>(), [source.join("engine/ledger.rs")]);
}

#[test]
fn the_files_of_the_command_line_and_of_the_application_layer_import_one_way() {
    let sibling = Regex::new(r"super::(\w+)|super::\{([^;]*)\};").unwrap();
    for folder in ["cli", "app"] {
        let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder)).unwrap();
        let files: Vec<_> = files.map(|file| file.unwrap().path()).filter(|path| path.is_file()).collect();
        let index_of = |name: &str| files.iter().position(|file| file.file_stem().unwrap() == name.trim());
        let mut graph = petgraph::graph::DiGraph::<(), (), usize>::default();
        for (from, file) in files.iter().enumerate() {
            for found in sibling.captures_iter(&fs::read_to_string(file).unwrap()) {
                let names = found.get(1).or(found.get(2)).unwrap().as_str().split(',');
                graph.extend_with_edges(names.filter_map(index_of).map(|to| (from, to)));
            }
        }
        assert!(graph.edge_count() > 3, "the scan finds imports");
        let cycle = petgraph::algo::kosaraju_scc(&graph).into_iter().find(|group| group.len() > 1);
        assert_eq!(cycle.map(|group| group.iter().map(|node| &files[node.index()]).collect::<Vec<_>>()), None);
    }
}

#[test]
fn the_engine_names_no_workflow() {
    let (modules, workflow) = (modules(), Regex::new(r"(?i)\b(flock|autopilot|ack|req)\b").unwrap());
    for module in ["app", "engine", "executor", "job", "journal", "pipeline", "plan", "report", "store"] {
        assert_eq!(workflow.find(&modules[module]).map(|found| found.as_str()), None, "in `{module}`");
    }
}
