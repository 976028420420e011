//! Python projects: uv, Poetry or pip for the packages, and pytest or unittest for the tests.

use serde_json::Value;

use super::{Toolchain, Top, owned, text_of};

const MANIFESTS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini"];
const REQUIREMENTS: [&str; 3] = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"];

pub fn read(top: &Top) -> Option<Toolchain> {
    let folder = top.present(&["tests", "test"]).into_iter().next();
    let tests = test_files(top, folder.as_deref());
    let manifest = top.present(&MANIFESTS).into_iter().next().or(tests.first().cloned())?;
    let project = top.toml("pyproject.toml").unwrap_or_default();
    let settings = [&MANIFESTS[..], &REQUIREMENTS, &["tox.ini"]].concat();
    let settings: String = settings.iter().filter_map(|file| top.text(file)).collect();
    let needs_pytest = |file: &String| top.text(file).is_some_and(|t| t.contains("pytest") || !t.contains("unittest"));
    let pytest = settings.contains("pytest") || top.has("conftest.py") || tests.iter().any(needs_pytest);

    let packages = packages(top, &project, pytest && !settings.contains("pytest"));
    // `-B` writes no bytecode, which a run might commit, and which goes stale unseen if a file is edited within a second.
    let (tool, setup, module) = if top.has("uv.lock") {
        ("uv", Some("uv sync --locked".to_owned()), "uv run")
    } else if top.has("poetry.lock") || project["tool"]["poetry"].is_object() {
        ("poetry", Some("poetry install".to_owned()), "poetry run")
    } else if let Some(packages) = packages {
        let venv = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/python -m pip install -q";
        ("pip", Some(format!("{venv} {packages}")), ".venv/bin/python -B -m")
    } else {
        ("python", None, "python3 -B -m")
    };
    // Nothing installs the project, so its tests would not find a package under `src`.
    let path = if setup.is_none() && top.has("src") { "PYTHONPATH=src " } else { "" };
    let test = if pytest {
        Some(format!("{path}{module} pytest"))
    } else {
        let python = if module.ends_with("-m") { "" } else { " python -m" };
        let inside = folder.filter(|_| tests.iter().any(|file| file.contains('/')));
        let start = inside.map(|folder| format!(" -s {folder}")).unwrap_or_default();
        (!tests.is_empty()).then(|| format!("{path}{module}{python} unittest discover{start}"))
    };
    let uses = |name: &str, arguments: &str| settings.contains(name).then(|| format!("{module} {name} {arguments}"));
    let (typecheck, lint) = (uses("mypy", "."), uses("ruff", "check"));
    let add = matches!(tool, "uv" | "poetry").then(|| format!("{tool} add *"));
    Some(Toolchain {
        tool: tool.to_owned(),
        language: Some("Python"),
        manifest,
        name: text_of(&project["project"]["name"]),
        description: text_of(&project["project"]["description"]),
        setup,
        test,
        commands: [&typecheck, &lint, &add].into_iter().flatten().cloned().collect(),
        test_paths: owned(["tests/**", "test/**", "**/test_*.py", "**/*_test.py", "**/conftest.py"]),
        litter: if module.ends_with("-B -m") { Vec::new() } else { owned(["__pycache__"]) },
        lock: top.lock("uv.lock", "uv lock").or(top.lock("poetry.lock", "poetry lock")),
        typecheck,
        lint,
        ..Toolchain::default()
    })
}

/// The test files at the top and directly in the test folder.
fn test_files(top: &Top, folder: Option<&str>) -> Vec<String> {
    let is_test = |name: &String| name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py");
    let inside = folder.into_iter().flat_map(|folder| {
        let names = top.files.list(folder).unwrap_or_default();
        names.into_iter().filter(is_test).map(move |name| format!("{folder}/{name}"))
    });
    top.names.iter().filter(|name| is_test(name)).cloned().chain(inside).collect()
}

/// The arguments for `pip install`, if the project declares any package.
fn packages(top: &Top, project: &Value, add_pytest: bool) -> Option<String> {
    let mut words: Vec<_> = top.present(&REQUIREMENTS).iter().map(|file| format!("-r {file}")).collect();
    let extra =
        ["test", "tests", "dev"].into_iter().find(|name| project["project"]["optional-dependencies"][name].is_array());
    let depends = project["project"]["dependencies"].as_array().is_some_and(|list| !list.is_empty())
        || top.text("setup.py").is_some_and(|text| text.contains("install_requires"));
    words.extend(extra.map(|extra| format!("-e '.[{extra}]'")).or(depends.then(|| "-e .".to_owned())));
    let groups = ["test", "dev"].into_iter().filter_map(|name| project["dependency-groups"][name].as_array());
    words.extend(groups.flatten().filter_map(|package| Some(shlex::try_quote(package.as_str()?).ok()?.into_owned())));
    (!words.is_empty()).then(|| words.join(" ") + if add_pytest { " pytest" } else { "" })
}
