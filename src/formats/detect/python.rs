//! Python projects: which packages each installer brings by default, and what it must be told to bring the test tools.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::folder::Folder;
use super::manifest::{Manifest, is_member, keys, named, texts, workspace_members};
use super::quoted;
use crate::formats::pattern;

/// The names under which projects declare what their tests need, the likeliest first.
const FOR_TESTS: [&str; 5] = ["test", "tests", "testing", "dev", "development"];
/// Without a build system, pip would have to guess which folders are the package, and gives up if there are several. So
/// only the dependencies are installed. They are read at every set-up, because a worker may add one.
const LIST_DEPENDENCIES: &str = r#".venv/bin/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' > .venv/requirements.txt"#;
/// How many test files are read to see whether they need pytest.
const SAMPLE: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Installer {
    Uv,
    Poetry,
    Pipenv,
    Pip,
}

/// What a set-up installs.
#[derive(Default)]
struct Install {
    /// Commands that must run first.
    preparation: Vec<&'static str>,
    arguments: Vec<String>,
    packages: BTreeSet<String>,
    /// Whether the project itself is among it, so that its tests can import it.
    has_project: bool,
}

/// An extra, a group or a file of packages that is installed only on request.
struct Optional {
    name: String,
    argument: String,
    requirements: Vec<String>,
}

pub fn read(folder: &Folder, installer: Installer) -> Manifest {
    let project = toml_file(folder, "pyproject.toml");
    let legacy = ["setup.py", "setup.cfg"].map(|file| folder.text(file).unwrap_or_default()).concat();
    let members = workspace_members(&project["tool"]["uv"]["workspace"]);
    let tests = own_test_files(folder);
    let member_folders = folder.matching("**/pyproject.toml").filter_map(|file| Some(file.rsplit_once('/')?.0.into()));
    let member_folders: Vec<String> = member_folders.filter(|path: &String| is_member(&members, path)).collect();
    let member_folders: Vec<_> = member_folders.iter().map(|path| folder.child(path)).collect();
    let mut install = match installer {
        Installer::Uv => uv(&project, &member_folders),
        Installer::Poetry => poetry(&project),
        Installer::Pipenv => {
            let pipfile = toml_file(folder, "Pipfile");
            Install { packages: keys([&pipfile["packages"], &pipfile["dev-packages"]]), ..Install::default() }
        }
        Installer::Pip => pip(folder, &project, &legacy),
    };
    install.packages = install.packages.iter().map(|requirement| package_name(requirement)).collect();
    // A plug-in brings pytest with it.
    let has_pytest = install.packages.iter().any(|name| name == "pytest" || name.starts_with("pytest-"));
    let wants_pytest = needs_pytest(folder, &tests)
        || member_folders.iter().any(|member| needs_pytest(member, &own_test_files(member)));
    let add_pytest = match installer {
        _ if has_pytest || !wants_pytest => "",
        Installer::Uv => " && uv pip install --python .venv pytest",
        Installer::Poetry => " && poetry run python -m pip install -q pytest",
        Installer::Pipenv => " && .venv/bin/python -m pip install -q pytest",
        Installer::Pip => {
            install.arguments.push("pytest".to_owned());
            ""
        }
    };
    install.packages.extend((has_pytest || wants_pytest).then(|| "pytest".to_owned()));
    // Unless the project is installed, its tests would not find a package under `src`.
    let path = if !install.has_project && folder.has("src") { "PYTHONPATH=src " } else { "" };
    let arguments: String = install.arguments.iter().map(|argument| format!(" {argument}")).collect();
    let prepare: String = install.preparation.iter().map(|command| format!(" && {command}")).collect();
    let vars = [("install", arguments.as_str()), ("prepare", prepare.as_str()), ("pytest", add_pytest), ("path", path)];
    let has_programs = project["project"]["scripts"].is_object() || legacy.contains("console_scripts");
    Manifest {
        needs_activation: installer == Installer::Pip && install.has_project && has_programs,
        nothing_to_install: installer == Installer::Pip && install.arguments.is_empty(),
        has_no_tests: tests.is_empty() && (!members.is_empty() || !wants_pytest && !has_pytest),
        packages: install.packages,
        vars: BTreeMap::from(vars.map(|(name, value)| (name.to_owned(), value.to_owned()))),
        members,
        ..named(&project["project"])
    }
}

fn uv(root: &Value, members: &[Folder]) -> Install {
    let mut install = Install { has_project: true, ..Install::default() };
    install.arguments.extend((!members.is_empty()).then(|| "--all-packages".to_owned()));
    let members: Vec<_> = members.iter().map(|member| toml_file(member, "pyproject.toml")).collect();
    let mut optional = Vec::new();
    for project in [root].into_iter().chain(&members) {
        let settings = &project["tool"]["uv"];
        let groups = groups(project, |name| format!("--group {name}"));
        let is_default = |group: &Optional| match &settings["default-groups"] {
            Value::Null => group.name == "dev",
            listed => listed == "all" || texts(listed).contains(&group.name),
        };
        let (default, others): (Vec<_>, Vec<_>) = groups.into_iter().partition(is_default);
        install.packages.extend(default.into_iter().flat_map(|group| group.requirements));
        install
            .packages
            .extend([&project["project"]["dependencies"], &settings["dev-dependencies"]].map(texts).concat());
        optional.extend(others.into_iter().chain(extras(project, |name| format!("--extra {name}"))));
    }
    install.add_for_tests(optional);
    install
}

fn poetry(project: &Value) -> Install {
    let settings = &project["tool"]["poetry"];
    let mut install = Install { has_project: true, ..Install::default() };
    install.packages = keys([&settings["dependencies"], &settings["dev-dependencies"]]);
    install.packages.extend(texts(&project["project"]["dependencies"]));
    let own_groups = settings["group"].as_object().into_iter().flatten().map(|(name, group)| Optional {
        name: name.clone(),
        argument: format!("--with {}", quoted(name)),
        requirements: keys([&group["dependencies"]]).into_iter().collect(),
    });
    let all_groups = own_groups.chain(groups(project, |name| format!("--with {name}")));
    let (mut optional, default): (Vec<_>, Vec<_>) =
        all_groups.partition(|group| settings["group"][&group.name]["optional"] == true);
    install.packages.extend(default.into_iter().flat_map(|group| group.requirements));
    optional.extend(extras(project, |name| format!("--extras {name}")));
    install.add_for_tests(optional);
    install
}

/// `legacy` is the text of `setup.py` and `setup.cfg`.
fn pip(folder: &Folder, project: &Value, legacy: &str) -> Install {
    let mut install = Install::default();
    let files = ["*requirements*.{txt,in}", "requirements/*.{txt,in}", "{test,tests}/requirements*.txt"];
    let files: Vec<_> = files.iter().flat_map(|glob| folder.matching(glob)).collect();
    let is_main = |file: &&String| pattern!(r"^requirements(?:/(?:base|common|main|prod))?\.txt$").is_match(file);
    let mut optional = Vec::new();
    if let Some(file) = files.iter().find(is_main) {
        install.arguments.push(format!("-r {}", quoted(file)));
        install.packages.extend(requirements(folder, file, 3));
    }
    for file in files.iter().filter(|file| file.ends_with(".txt") && !is_main(file)) {
        let words = || file.split(|c: char| !c.is_alphanumeric());
        let name = words().find(|word| FOR_TESTS.contains(word)).unwrap_or(file).to_owned();
        optional.push(Optional {
            name,
            argument: format!("-r {}", quoted(file)),
            requirements: requirements(folder, file, 3),
        });
    }
    let dependencies = texts(&project["project"]["dependencies"]);
    install.has_project = folder.has("setup.py") || project["build-system"].is_object();
    let listed = |requirements: &[String]| requirements.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" ");
    let with_argument = |group: Optional| Optional { argument: listed(&group.requirements), ..group };
    let extras = extras(project, |name| format!("-e '.[{name}]'"));
    if install.has_project {
        optional.extend(extras.into_iter().chain(legacy_extras(legacy)));
    } else {
        optional.extend(extras.into_iter().map(with_argument));
        if !dependencies.is_empty() {
            install.preparation.push(LIST_DEPENDENCIES);
            install.arguments.push("-r .venv/requirements.txt".to_owned());
        }
    }
    optional.extend(groups(project, |name| format!("--group {name}")));
    install.packages.extend(dependencies);
    install.add_for_tests(optional);
    if install.arguments.iter().any(|argument| argument.starts_with("--group")) {
        install.preparation.push(".venv/bin/python -m pip install -q 'pip>=25.1'");
    }
    if install.has_project && !install.arguments.iter().any(|argument| argument.starts_with("-e")) {
        install.arguments.push("-e .".to_owned());
    }
    install
}

impl Install {
    /// Adds what is meant for tests, and if pytest is still missing then, the first that has it.
    fn add_for_tests(&mut self, mut optional: Vec<Optional>) {
        optional.retain(|group| !group.requirements.is_empty());
        optional.sort_by_key(|group| FOR_TESTS.iter().position(|name| *name == group.name).unwrap_or(FOR_TESTS.len()));
        let is_pytest = |requirement: &String| package_name(requirement).starts_with("pytest");
        for group in optional {
            let lacks_pytest = !self.packages.iter().any(is_pytest);
            let is_wanted = group.name.starts_with("test")
                || lacks_pytest
                    && (FOR_TESTS.contains(&group.name.as_str()) || group.requirements.iter().any(is_pytest));
            if is_wanted {
                self.arguments.extend(Some(group.argument).filter(|argument| !self.arguments.contains(argument)));
                self.packages.extend(group.requirements);
            }
        }
    }
}

fn extras(project: &Value, argument: impl Fn(&str) -> String) -> Vec<Optional> {
    let extras = project["project"]["optional-dependencies"].as_object().into_iter().flatten();
    let extras = extras.filter(|(name, _)| is_plain(name));
    extras
        .map(|(name, list)| Optional { name: name.clone(), argument: argument(name), requirements: texts(list) })
        .collect()
}

/// The extras for tests that `setup.py` or `setup.cfg` writes out.
fn legacy_extras(text: &str) -> Vec<Optional> {
    let extra =
        pattern!(r#"(?m)["'](tests?|testing|dev)["']\s*:\s*\[([^\]]*)|^(tests?|testing|dev)\s*=((?:.*\n[ \t]+)*.*)"#);
    let extras = text.split_once("extras_require").map_or("", |(_, extras)| extras);
    let optional = |found: regex::Captures| {
        let (_, [name, list]) = found.extract();
        let requirements = list.split([',', '\n']).map(|entry| entry.trim_matches([' ', '\t', '"', '\'']).to_owned());
        Optional { name: name.to_owned(), argument: format!("-e '.[{name}]'"), requirements: requirements.collect() }
    };
    extra.captures_iter(extras).map(optional).collect()
}

/// The dependency groups, each with those that it includes.
fn groups(project: &Value, argument: impl Fn(&str) -> String) -> Vec<Optional> {
    fn expand(groups: &Value, name: &str, depth: usize) -> Vec<String> {
        let included =
            groups[name].as_array().into_iter().flatten().filter_map(|entry| entry["include-group"].as_str());
        let included = included.filter(|_| depth > 0).flat_map(|name| expand(groups, name, depth - 1));
        included.chain(texts(&groups[name])).collect()
    }
    let groups = &project["dependency-groups"];
    let names = keys([groups]).into_iter().filter(|name| is_plain(name));
    names.map(|name| Optional { argument: argument(&name), requirements: expand(groups, &name, 3), name }).collect()
}

/// The lines of a requirements file, with those of the files that it includes.
fn requirements(folder: &Folder, file: &str, depth: usize) -> Vec<String> {
    let text = folder.text(file).unwrap_or_default();
    let beside = &file[..file.rfind('/').map_or(0, |slash| slash + 1)];
    let line = |line: &str| match line.strip_prefix("-r") {
        Some(other) if depth > 0 => requirements(folder, &format!("{beside}{}", other.trim()), depth - 1),
        _ => vec![line.to_owned()],
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).flat_map(line).collect()
}

/// The test files that belong to no project further down.
fn own_test_files(folder: &Folder) -> Vec<String> {
    let manifests = folder.matching("*/**/{pyproject.toml,setup.py}");
    let others: Vec<_> = manifests.filter_map(|file| Some(format!("{}/", file.rsplit_once('/')?.0))).collect();
    let is_own = |file: &String| !others.iter().any(|other| file.starts_with(other) && !other.starts_with("test"));
    folder.matching("**/{test*,*_test}.py").filter(is_own).collect()
}

fn needs_pytest(folder: &Folder, tests: &[String]) -> bool {
    let configures = |file: &str| folder.text(file).is_some_and(|text| text.contains("pytest"));
    let is_plain_unittest = |text: String| !text.contains("pytest") && pattern!("unittest|TestCase").is_match(&text);
    let has_cases = |text: &String| pattern!(r"def test|unittest|pytest").is_match(text);
    folder.has("conftest.py")
        || ["pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini"].into_iter().any(configures)
        || !tests.iter().take(SAMPLE).filter_map(|file| folder.text(file)).filter(has_cases).all(is_plain_unittest)
}

fn toml_file(folder: &Folder, file: &str) -> Value {
    folder.text(file).and_then(|text| toml::from_str(&text).ok()).unwrap_or_default()
}

/// The name that a requirement such as `Pytest_Cov[toml]>=4` starts with, in its normal form.
fn package_name(requirement: &str) -> String {
    let name = pattern!(r"^[\w.-]*").find(requirement.trim()).map_or("", |name| name.as_str());
    name.to_lowercase().replace(['_', '.'], "-")
}

/// Whether a name can stand in a command without quotes.
fn is_plain(name: &str) -> bool {
    pattern!(r"^\w[\w.-]*$").is_match(name)
}
