//! The commands that a project's CI runs on every change.

use std::path::Path;

use serde_json::Value;

use super::Survey;
use super::folder::{Folder, join};
use super::table::{Fit, Project};
use crate::formats::{Files, pattern};
use crate::problem::Source;
use crate::yaml;

/// With more ways to test than this, a CI runs a matrix of variants, and the tool's plain command is the better check.
const MOST_COMMANDS: usize = 3;

#[derive(Debug, Default)]
pub struct Ci {
    pub files: Vec<String>,
    steps: Vec<Step>,
    /// The other commands, each cut off before its first variable, pipe or redirection.
    unread: Vec<Step>,
}

/// One command that stands by itself: it has no variable, pipe or redirection.
#[derive(Debug)]
struct Step {
    /// The index of its file, and that of its job in the file.
    job: (usize, usize),
    folder: String,
    command: String,
}

#[derive(Debug, Default)]
pub struct CiTests {
    pub test: Option<String>,
    pub e2e: Option<String>,
}

impl Ci {
    pub fn read(files: &dyn Files) -> Self {
        let top = Folder::open(files, "");
        let mut names = Vec::new();
        for folder in [".github/workflows", ".gitea/workflows", ".forgejo/workflows", ".circleci"] {
            names.extend(top.child(folder).matching("*.{yml,yaml}").map(|name| join(folder, &name)));
        }
        names.extend(top.present(&[".gitlab-ci.yml", "Jenkinsfile", "azure-pipelines.yml", ".travis.yml"]));
        let mut ci = Self { files: names.clone(), ..Self::default() };
        names.sort_by_key(|name| !pattern!(r"(?i)/(?:ci|tests?|build|main)\.ya?ml$").is_match(name));
        for (file, name) in names.iter().enumerate() {
            let source = top.text(name).map(|text| Source::decode(name, text.as_bytes()));
            let document = source.and_then(|source| yaml::parse(&source).ok()).unwrap_or_default();
            let triggers = document.get("on").map(Value::to_string);
            if triggers.is_some_and(|on| !pattern!("push|pull_request|merge_group|workflow_call").is_match(&on)) {
                continue;
            }
            let jobs = document.get("jobs").unwrap_or(&document).as_object().into_iter().flatten();
            for (job, (key, value)) in jobs.enumerate() {
                ci.collect(value, (file, job), working_folder(&document).unwrap_or_default(), key == "script");
            }
        }
        ci
    }

    fn collect(&mut self, value: &Value, job: (usize, usize), folder: &str, is_script: bool) {
        match value {
            Value::String(script) if is_script => self.add_script(script, job, folder),
            Value::Array(lines) if is_script && lines.iter().all(Value::is_string) => {
                self.add_script(&super::manifest::texts(value).join("\n"), job, folder);
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect(item, job, folder, false)),
            // What may fail without failing the CI says nothing of how to check the project.
            Value::Object(_) if value["continue-on-error"] == true || value["allow_failure"] == true => {}
            Value::Object(_) if value["if"] == false || value["if"] == "${{ false }}" => {}
            Value::Object(map) => {
                let folder = working_folder(value).unwrap_or(folder);
                for (key, inner) in map.iter().filter(|(key, _)| *key != "with") {
                    self.collect(inner, job, folder, matches!(key.as_str(), "run" | "script" | "command"));
                }
            }
            _ => {}
        }
    }

    fn add_script(&mut self, script: &str, job: (usize, usize), folder: &str) {
        let mut folder = Path::new(folder).to_owned();
        for command in script.replace("\\\n", " ").lines().flat_map(|line| line.split("&&")) {
            let command =
                command.split(" #").next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
            if let Some(to) = command.strip_prefix("cd ") {
                folder.push(to);
            } else if let Some(sign) = command.find(['$', '|', ';', '`', '<', '>', '&', '#', '{']) {
                let start = command[..sign].rsplit_once(' ').map(|(words, _)| words.to_owned());
                self.unread.extend(start.map(|command| Step { job, folder: plain(&folder), command }));
            } else if !command.is_empty() {
                self.steps.push(Step { job, folder: plain(&folder), command });
            }
        }
    }

    /// Whether a step in the project's folder runs one of its tool's programs.
    pub fn uses(&self, project: &Project) -> bool {
        self.steps_of(project).any(|step| super::mentions(&step.command, &project.tool.programs))
    }

    /// The commands with which the first workflow that tests `project` does so.
    pub fn tests(&self, project: &Project) -> Vec<Fit> {
        let mut found = self.test_steps(project);
        let file = found.first().map(|(step, _)| step.job.0);
        found.retain(|(step, _)| Some(step.job.0) == file);
        let mut tests: Vec<Fit> = Vec::new();
        for (_, test) in found {
            if tests.iter().all(|known| known.command != test.command) {
                tests.push(test);
            }
        }
        // If a run of tests could not be read, the others may be only a slice of the suite.
        let unread = self.unread.iter().filter(|step| Some(step.job.0) == file && step.folder == project.folder.path);
        let mut unread = unread.filter_map(|step| as_test(step, project));
        let is_incomplete = unread.any(|test| tests.iter().all(|known| known.command != test.command));
        if tests.len() > MOST_COMMANDS || is_incomplete { Vec::new() } else { tests }
    }

    /// Whether the CI installs every extra of a Python project, whose tests may then need any of them.
    pub fn installs_all_extras(&self, project: &Project) -> bool {
        let install = pattern!(r"^(?:uv sync|poetry (?:install|sync))\b.* --all-extras\b");
        let mut installs = self.steps_of(project).filter(|step| step.command.starts_with(&project.tool.tool));
        installs.any(|step| install.is_match(&step.command))
    }

    /// A command with which a job starts containers before it runs tests.
    pub fn services(&self) -> Option<String> {
        let starts = pattern!(r"^(?:docker|podman)[ -]compose\b.* up\b");
        let is_test = |step: &Step| pattern!(r"test").is_match(&step.command) && !is_end_to_end(&step.command);
        let precedes_tests = |(index, step): &(usize, &Step)| {
            starts.is_match(&step.command) && self.steps[index + 1..].iter().any(|it| it.job == step.job && is_test(it))
        };
        self.steps.iter().enumerate().find(precedes_tests).map(|(_, step)| step.command.clone())
    }

    /// Whether the CI runs `command` in the project's folder.
    pub fn runs(&self, project: &Project, command: &str) -> bool {
        self.steps_of(project).any(|step| is_same(&step.command, command))
    }

    /// Whether the job that tests the project runs `command` first.
    pub fn runs_before_tests(&self, project: &Project, command: &str) -> bool {
        let Some((test, _)) = self.test_steps(project).into_iter().next() else { return false };
        let mut before = self.steps_of(project).take_while(|step| !std::ptr::eq(*step, test));
        before.any(|step| step.job == test.job && is_same(&step.command, command))
    }

    fn test_steps(&self, project: &Project) -> Vec<(&Step, Fit)> {
        self.steps_of(project).filter_map(|step| Some((step, as_test(step, project)?))).collect()
    }

    fn steps_of(&self, project: &Project) -> impl Iterator<Item = &Step> {
        let folder = project.folder.path.clone();
        self.steps.iter().filter(move |step| step.folder == folder)
    }
}

impl Survey {
    /// Any commands that look like tests, for projects whose manifests name none.
    pub fn ci_tests(&self, files: &dyn Files) -> CiTests {
        let ci = Ci::read(files);
        let prepares = pattern!(r"^test |\b(?:install|build|echo|mkdir|cp|rm|chmod|export|git|cd|ls|cat)\b");
        let at_top = ci.steps.iter().filter(|step| step.folder.is_empty()).map(|step| &step.command);
        let (e2e, others): (Vec<_>, Vec<_>) =
            at_top.filter(|command| !prepares.is_match(command)).partition(|command| is_end_to_end(command));
        // A test runner, a tool's `test` command, or a script that is named so. The word alone, as in an address, is none.
        let is_test = pattern!(
            r"(?x) ^(?:\w+=\S*\ )*
              (?: (?:\S+\ ){0,3} (?:\S*/)? (?:pytest|rspec|ctest|phpunit|bats|tox|nox) (?:\ |$)
                | (?:\S+\ ){1,2} (?:tests?|unittest) (?:[\ :]|$)
                | (?:(?:sh|bash|python3?|node|ruby|perl)\ )? \S*(?:\b|_)tests?(?:\b|_)\S* (?:\ |$) )"
        );
        CiTests {
            test: others.into_iter().find(|command| is_test.is_match(command) && !is_partial(command)).cloned(),
            e2e: e2e.into_iter().next().cloned(),
        }
    }
}

/// The step as a command of `project`, if it runs that project's usual tests.
fn as_test(step: &Step, project: &Project) -> Option<Fit> {
    let is_usual = !is_end_to_end(&step.command) && !is_partial(&step.command);
    is_usual.then(|| project.translate(&without_reports(&step.command)))?
}

fn working_folder(value: &Value) -> Option<&str> {
    let places =
        [&value["working-directory"], &value["working_directory"], &value["defaults"]["run"]["working-directory"]];
    places.into_iter().find_map(Value::as_str)
}

/// A path without `.` and `..`.
fn plain(path: &Path) -> String {
    let mut names = Vec::new();
    for name in path.iter().filter(|name| *name != ".") {
        if name == ".." { drop(names.pop()) } else { names.push(name.to_string_lossy()) }
    }
    names.join("/")
}

/// `pnpm build` and `pnpm run build` are the same.
fn is_same(one: &str, other: &str) -> bool {
    let plain = |command: &str| without_reports(command).replace(" run ", " ");
    plain(one) == plain(other)
}

/// Whether a command tests the product from outside, which takes a browser or a running service.
fn is_end_to_end(command: &str) -> bool {
    let outside = pattern!(r"(?i)e2e|blackbox|acceptance|smoke|playwright|cypress|integration");
    // `-m "not integration"` leaves them out, and `tests/unit tests/integration` is the usual suite.
    let command = pattern!(r"not \w+|--(?:ignore|exclude|deselect)[= ]\S+").replace_all(command, "");
    outside.find_iter(&command).any(|word| word.as_str() != "integration" || !command.contains("unit"))
}

/// Whether a command runs only a slice of the tests, or something that is merely named like them.
fn is_partial(command: &str) -> bool {
    let partial = pattern!(
        r"(?x) \s(?: --(?:filter|package|shard|splits|test|testsuite|lib|bins?|doc|examples?|benches|no-run|target|ignored
                       |manifest-path|collect-only|only|partitions) | -(?:p|pl|k|run|bench|fuzz) )(?:[\s=]|$)
             | \bgo\ test\b.*\s-c\b | -DskipTests | test\.skip | -x\ test | \.py\b | \.rb\b
             | [:/-](?:lint|types?|format|size|watch|ui|bench\w*|perf\w*|mutation|visual|browser)\b"
    );
    let marker = pattern!(r#"pytest\b.* -m[ =]["']?(\w+)"#).captures(command);
    partial.is_match(command) || marker.is_some_and(|marker| &marker[1] != "not")
}

/// A command without the options that only shape its output, and whose plug-ins the set-up may not install.
fn without_reports(command: &str) -> String {
    let option = pattern!(
        r"(?x) \s(?: --(?:cov[\w-]*|junit-?xml|log-junit|html|reporter|color|durations|numprocesses|dist) (?:=\S+|\s[^-\s]\S*)?
                   | -(?:coverprofile|covermode|coverpkg|n) [=\s]\S+
                   | --(?:verbose|if-present|all|workspace|locked|frozen) | -(?:v+|cover|json) ) (\s|$)"
    );
    let mut command = command.to_owned();
    while option.is_match(&command) {
        command = option.replace(&command, "$1").into_owned();
    }
    command.trim_end_matches(" --").to_owned()
}
