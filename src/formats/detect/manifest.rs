//! What the table's rules need to know of a manifest: its scripts, its packages and the members of its workspace.
//!
//! A manifest that cannot be parsed still names its tool, so it counts as an empty one.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::folder::{Folder, compile};
use super::python::{self, Installer};
use super::recipes::Recipes;
use crate::formats::pattern;
use crate::problem::Source;
use crate::yaml;

#[derive(Debug, Default)]
pub struct Manifest {
    pub file: String,
    pub text: String,
    pub name: Option<String>,
    pub description: Option<String>,
    /// Each script or target, with all that it runs.
    pub scripts: BTreeMap<String, String>,
    /// The packages that the set-up installs.
    pub packages: BTreeSet<String>,
    pub nothing_to_install: bool,
    /// Whether it is known to have no tests of its own, whatever test tools it installs.
    pub has_no_tests: bool,
    /// Whether its tests may call programs of its own, which are found only in the activated environment.
    pub needs_activation: bool,
    /// Globs of the folders in its workspace. One that starts with `!` takes folders out.
    pub members: Vec<String>,
    /// Values for the placeholders of the table.
    pub vars: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reader {
    /// Only the text is read, and every folder below counts as a member.
    #[default]
    Text,
    Cargo,
    Cmake,
    Composer,
    Go,
    Maven,
    Mix,
    Node,
    Pip,
    Pipenv,
    Poetry,
    Ruby,
    /// A Makefile or a justfile.
    Tasks,
    Uv,
}

impl Reader {
    pub fn read(self, folder: &Folder, file: &str) -> Manifest {
        let text = folder.text(file).unwrap_or_default();
        let manifest = match self {
            Self::Text => Manifest { members: vec!["**".to_owned()], ..Manifest::default() },
            Self::Cargo => cargo(&text),
            Self::Cmake => return Manifest { file: file.to_owned(), ..cmake(folder, text) },
            Self::Composer => composer(&text),
            Self::Go => {
                Manifest { name: captured(pattern!(r"(?m)^module (\S+)"), &text).next(), ..Manifest::default() }
            }
            Self::Maven => maven(&text),
            Self::Mix => mix(&text),
            Self::Node => node(folder, &text),
            Self::Pip => python::read(folder, Installer::Pip),
            Self::Pipenv => python::read(folder, Installer::Pipenv),
            Self::Poetry => python::read(folder, Installer::Poetry),
            Self::Ruby => ruby(folder, &text),
            Self::Tasks => Manifest { scripts: Recipes::parse(file, &text).scripts(), ..Manifest::default() },
            Self::Uv => python::read(folder, Installer::Uv),
        };
        Manifest { file: file.to_owned(), text, ..manifest }
    }
}

/// Whether the folder at `path` is among a workspace's `members`.
pub fn is_member(members: &[String], path: &str) -> bool {
    let fits = |glob: &str| {
        compile(glob.trim_start_matches("./").trim_end_matches('/')).is_some_and(|glob| glob.is_match(path))
    };
    members.iter().any(|glob| fits(glob)) && !members.iter().filter_map(|glob| glob.strip_prefix('!')).any(fits)
}

/// The globs under `members` and `exclude`, as Cargo and uv write them.
pub fn workspace_members(workspace: &Value) -> Vec<String> {
    let excluded = texts(&workspace["exclude"]).into_iter().map(|glob| format!("!{glob}"));
    texts(&workspace["members"]).into_iter().chain(excluded).collect()
}

fn cargo(text: &str) -> Manifest {
    let manifest: Value = toml::from_str(text).unwrap_or_default();
    let mut members = workspace_members(&manifest["workspace"]);
    if manifest["workspace"].is_object() {
        // A dependency inside the workspace's folder is a member without being listed.
        members.extend(captured(pattern!(r#"\bpath\s*=\s*"([^"]+)""#), text));
    }
    Manifest { members, ..named(&manifest["package"]) }
}

fn node(folder: &Folder, text: &str) -> Manifest {
    let package: Value = serde_json::from_str(text).unwrap_or_default();
    let mut scripts = scripts(&package["scripts"]);
    // `npm init` writes a test script that only says that there is none, and a script that watches never ends.
    let is_useless = pattern!(
        r"^$|no test specified|^echo [^&|;]*(?:(?:&&|;) *exit \d)?$|--watch(?:All)?(?:=true)?(?:$|\s)|vitest (?:watch|dev)\b"
    );
    let useless: Vec<_> =
        scripts.extract_if(.., |_, script| is_useless.is_match(script)).map(|(name, _)| name).collect();
    let only_runs_another = pattern!(r"^(?:npm|pnpm|yarn|bun) (?:run )?([\w:-]+)$");
    scripts.retain(|_, script| captured(only_runs_another, script).all(|other| !useless.contains(&other)));
    scripts.retain(|name, script| name != "test" || !only_drives_a_browser(folder, script));
    let pnpm = folder.text("pnpm-workspace.yaml").map(|text| Source::decode("pnpm-workspace.yaml", text.as_bytes()));
    let pnpm = pnpm.and_then(|source| yaml::parse(&source).ok()).unwrap_or_default();
    let members = [&package["workspaces"], &package["workspaces"]["packages"], &pnpm["packages"]].map(texts).concat();
    let packages = keys([&package["dependencies"], &package["devDependencies"]]);
    // Installing also runs `prepare`, which is how husky sets up its hooks.
    let nothing_to_install = packages.is_empty() && members.is_empty() && !scripts.contains_key("prepare");
    Manifest { scripts, packages, members, nothing_to_install, ..named(&package) }
}

/// Such a `test` script needs the running product, so it is no check. It may hand over to that of another package.
fn only_drives_a_browser(folder: &Folder, script: &str) -> bool {
    let drives_browser = |script: &str| pattern!(r"^(?:\w+ )?(?:playwright|cypress) [^&]*$").is_match(script);
    let inner_script = |inner: &str| {
        let package: Value = serde_json::from_str(&folder.text(&format!("{inner}/package.json"))?).ok()?;
        package["scripts"]["test"].as_str().map(str::to_owned)
    };
    match entered_folders(script).collect::<Vec<_>>()[..] {
        [inner] if script.ends_with(" test") => inner_script(inner).is_some_and(|script| drives_browser(&script)),
        _ => drives_browser(script),
    }
}

/// The folders that a script goes into, or has its tool go into.
pub fn entered_folders(script: &str) -> impl Iterator<Item = &str> {
    let entered = pattern!(r"(?:\bcd|-C|-w|--(?:prefix|cwd|dir|directory|workspace|filter))[ =]+(?:\./)?([\w./-]+)");
    entered.captures_iter(script).filter_map(|found| Some(found.get(1)?.as_str().trim_end_matches('/')))
}

/// The folders in which a script runs tests. It may go into others only to build them.
pub fn tested_folders(script: &str) -> Vec<&str> {
    let runs_tests = pattern!(r"test|check|verify|spec|\b(?:jest|mocha|tox|nox|phpunit)\b");
    let mut tested = Vec::new();
    for line in script.lines() {
        let mut current = None;
        for command in pattern!("&&|;").split(line) {
            let named: Vec<_> = entered_folders(command).collect();
            if pattern!(r"^\W*cd ").is_match(command) {
                current = named.first().copied();
            } else if runs_tests.is_match(command) {
                tested.extend(if named.is_empty() { Vec::from_iter(current) } else { named });
            }
        }
    }
    tested
}

/// The line of a manifest in JSON or TOML at which it cannot be parsed.
pub fn line_of_syntax_error(Manifest { file, text, .. }: &Manifest) -> Option<usize> {
    match file.rsplit('.').next()? {
        "json" => serde_json::from_str::<Value>(text).err().map(|error| error.line()),
        "toml" => Some(text[..toml::from_str::<Value>(text).err()?.span()?.start].matches('\n').count() + 1),
        _ => None,
    }
}

fn composer(text: &str) -> Manifest {
    let package: Value = serde_json::from_str(text).unwrap_or_default();
    let packages = keys([&package["require"], &package["require-dev"]]);
    Manifest { scripts: scripts(&package["scripts"]), packages, ..named(&package) }
}

fn maven(text: &str) -> Manifest {
    let modules = captured(pattern!(r"<module>\s*([^<\s]+)"), text);
    Manifest { members: modules.flat_map(|module| [format!("{module}/**"), module]).collect(), ..Manifest::default() }
}

fn mix(text: &str) -> Manifest {
    let apps = captured(pattern!(r#"apps_path:\s*"([^"]+)""#), text);
    Manifest { members: apps.map(|apps| format!("{apps}/*")).collect(), ..Manifest::default() }
}

fn ruby(folder: &Folder, gemfile: &str) -> Manifest {
    let gemspecs: String = folder.matching("*.gemspec").filter_map(|file| folder.text(&file)).collect();
    let declared = [gemfile, "\n", &gemspecs].concat();
    let packages = captured(pattern!(r#"(?m)^[^#\n]*(?:\bgem|_dependency)[ (]+(?:["']|%q<)([\w-]+)"#), &declared);
    let rakefile = folder.text("Rakefile").unwrap_or_default();
    let tasks = captured(pattern!(r#"(?m)^\s*task[ (]+[:"']?(\w+)"#), &rakefile);
    // These define their tasks without the word `task`.
    let helpers = [("TestTask", "test"), ("RSpec::Core::RakeTask", "spec")];
    let implied = helpers.into_iter().filter(|(helper, _)| rakefile.contains(helper)).map(|(_, task)| task.to_owned());
    let scripts = tasks.chain(implied).map(|task| (task, String::new())).collect();
    Manifest { scripts, packages: packages.collect(), ..Manifest::default() }
}

/// Its text takes in that of the tests' own `CMakeLists.txt`, where testing is often enabled.
fn cmake(folder: &Folder, mut text: String) -> Manifest {
    let options = captured(pattern!(r"(?i)option\s*\(\s*((?:\w+_)?(?:BUILD_|ENABLE_)?TEST(?:S|ING)?)\s"), &text);
    let options: BTreeSet<_> = options.map(|option| format!(" -D{option}=ON")).collect();
    text.extend(["test", "tests"].iter().filter_map(|tests| folder.text(&format!("{tests}/CMakeLists.txt"))));
    let vars = [("options".to_owned(), options.into_iter().collect())].into();
    Manifest { text, vars, members: vec!["**".to_owned()], ..Manifest::default() }
}

/// A manifest with the name and description that `package` gives.
pub fn named(package: &Value) -> Manifest {
    let [name, description] =
        ["name", "description"].map(|key| package[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned));
    Manifest { name, description, ..Manifest::default() }
}

/// A script is one command or, for Composer, a list of them.
fn scripts(map: &Value) -> BTreeMap<String, String> {
    let text = |script: &Value| script.as_str().map_or_else(|| texts(script).join(" && "), str::to_owned);
    map.as_object().into_iter().flatten().map(|(name, script)| (name.clone(), text(script))).collect()
}

pub fn keys<'a>(maps: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    maps.into_iter().filter_map(Value::as_object).flat_map(|map| map.keys().cloned()).collect()
}

pub fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn captured<'a>(pattern: &'static regex::Regex, text: &'a str) -> impl Iterator<Item = String> + 'a {
    pattern.captures_iter(text).map(|found| found[1].to_owned())
}
