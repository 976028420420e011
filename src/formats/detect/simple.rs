//! Cargo, Go and Make, whose commands vary little from one project to the next.

use super::{Toolchain, Top, owned, text_of};

pub fn cargo(top: &Top) -> Option<Toolchain> {
    let manifest = top.toml("Cargo.toml")?;
    let scope = if manifest["workspace"].is_object() { " --workspace" } else { "" };
    let cargo = |verb: &str| Some(format!("cargo {verb}{scope}"));
    Some(Toolchain {
        tool: "cargo".to_owned(),
        language: Some("Rust"),
        manifest: "Cargo.toml".to_owned(),
        name: text_of(&manifest["package"]["name"]),
        description: text_of(&manifest["package"]["description"]),
        test: cargo("test"),
        build: cargo("build"),
        typecheck: cargo("check"),
        lint: cargo("clippy"),
        start: top.text("src/main.rs").map(|_| "cargo run".to_owned()),
        commands: owned(["cargo check*", "cargo build*", "cargo clippy*", "cargo fmt*", "cargo add *"]),
        test_paths: owned(["**/tests/**"]),
        caches: owned(["target"]),
        litter: owned(["target"]),
        lock: top.lock("Cargo.lock", "cargo update --workspace"),
        ..Toolchain::default()
    })
}

pub fn go(top: &Top) -> Option<Toolchain> {
    let manifest = top.text("go.mod")?;
    let go = |verb: &str| Some(format!("go {verb} ./..."));
    Some(Toolchain {
        tool: "go".to_owned(),
        language: Some("Go"),
        manifest: "go.mod".to_owned(),
        name: manifest.lines().find_map(|line| Some(line.strip_prefix("module ")?.trim().to_owned())),
        setup: top.has("go.sum").then(|| "go mod download".to_owned()),
        test: go("test"),
        build: go("build"),
        typecheck: go("vet"),
        start: top.has("main.go").then(|| "go run .".to_owned()),
        commands: owned(["go build*", "go vet*", "go fmt*", "go mod tidy", "go get *"]),
        test_paths: owned(["**/*_test.go", "**/testdata/**"]),
        lock: top.lock("go.sum", "go mod tidy"),
        ..Toolchain::default()
    })
}

pub fn make(top: &Top) -> Option<Toolchain> {
    let manifest = top.present(&["GNUmakefile", "makefile", "Makefile"]).into_iter().next()?;
    let text = top.text(&manifest)?;
    let rules = text.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let rules = rules.filter(|(names, rest)| !names.contains('=') && !rest.trim_start_matches(':').starts_with('='));
    let targets: Vec<_> = rules.flat_map(|(names, _)| names.split_whitespace()).collect();
    let make = |names: &[&str]| names.iter().find(|name| targets.contains(name)).map(|name| format!("make {name}"));
    let (build, typecheck, lint) = (make(&["build", "all"]), make(&["typecheck"]), make(&["lint"]));
    Some(Toolchain {
        tool: "make".to_owned(),
        manifest,
        // `install` is left out: by convention it installs the program on the machine.
        setup: make(&["setup", "deps", "bootstrap"]),
        test: make(&["test", "check", "tests"]),
        e2e: make(&["e2e", "test-e2e"]),
        start: make(&["run", "dev", "serve"]),
        commands: [&build, &typecheck, &lint].into_iter().flatten().cloned().collect(),
        test_paths: top.present(&["tests", "test"]).iter().map(|folder| format!("{folder}/**")).collect(),
        build,
        typecheck,
        lint,
        ..Toolchain::default()
    })
}
