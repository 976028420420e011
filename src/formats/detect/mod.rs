//! What a project's own files say about it: its parts, their commands, and where its code and tests lie. Nothing is run,
//! and what the files do not say is left unset.
//!
//! The knowledge of each build tool is in `tools.yaml`.

mod ci;
mod folder;
mod manifest;
mod parts;
mod python;
mod recipes;
mod table;

use indexmap::IndexSet;
use serde::Serialize;

use self::ci::Ci;
use self::folder::Folder;
use self::parts::Parts;
use crate::formats::Files;

#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// One for each manifest at the top, and for each further part that is checked.
    pub toolchains: Vec<Toolchain>,
    pub left_out: Vec<LeftOut>,
    pub source_folders: Vec<String>,
    pub test_folders: Vec<String>,
    /// The files that define its CI.
    pub ci_files: Vec<String>,
    /// The command with which its CI starts what the tests need, such as a database.
    pub services: Option<String>,
}

/// One build tool in one folder, and the project's commands for it.
///
/// The commands are shell text that starts in the surveyed folder. Globs and the lock count from the top of the repository.
#[derive(Debug, Default, Serialize)]
pub struct Toolchain {
    /// Such as `cargo` or `pnpm`.
    pub tool: String,
    pub language: Option<&'static str>,
    /// The way to its folder from the surveyed one, for which it is empty.
    pub folder: String,
    /// The file that it was read from.
    pub manifest: String,
    pub name: Option<String>,
    pub description: Option<String>,
    /// Makes a fresh checkout usable.
    pub setup: Option<String>,
    /// Globs of the files that decide what `setup` makes. There are none if any file might.
    pub setup_inputs: Vec<String>,
    pub test: Option<String>,
    /// `test`, with the type check if the CI runs one. For a part without tests, what shows that it compiles.
    pub check: Option<String>,
    pub e2e: Option<String>,
    pub acceptance: Option<Acceptance>,
    /// Patterns for what it takes to use the product as its users do.
    pub usage: Vec<String>,
    pub build: Option<String>,
    pub typecheck: Option<String>,
    pub lint: Option<String>,
    /// Starts the program or its development server.
    pub start: Option<String>,
    /// Patterns for a profile's `commands`: what a developer would run while working.
    pub commands: Vec<String>,
    /// Globs of its test files.
    pub test_paths: Vec<String>,
    /// Folders of packages and build output that are worth keeping between worktrees.
    pub caches: Vec<String>,
    /// Folders that its commands fill, which git should ignore.
    pub litter: Vec<String>,
    pub lock: Option<Lock>,
}

/// A folder for black-box tests, which need not exist yet, and the command that runs only those.
#[derive(Debug, Serialize)]
pub struct Acceptance {
    pub folder: String,
    pub command: String,
}

/// A lock file, and the command that makes it again.
#[derive(Debug, PartialEq, Serialize)]
pub struct Lock {
    pub file: String,
    pub regenerate: String,
}

/// A part that no command checks, by the path of its manifest.
#[derive(Debug, Serialize)]
pub enum LeftOut {
    NoTests(String),
    /// The table has no commands for its tool.
    UnknownTool(String),
    /// It lies in a folder such as `docs` or `examples`.
    Companion(String),
    /// It is a second build beside or inside the one that is checked.
    Separate(String),
    /// The manifest has a syntax error. Its line follows the path.
    Unreadable(String),
}

impl Survey {
    pub fn of(files: &dyn Files) -> Self {
        Self::of_package(files, "", "")
    }

    /// The nearest folder from `folder` upwards that is a project of its own, or else the top, which is empty.
    pub fn package_around(files: &dyn Files, folder: &str) -> String {
        let is_package = |path: &&str| {
            // A folder of tests or documents may look like a Python project.
            let is_loose = |part: &Toolchain| {
                part.manifest.contains("test") || part.manifest == "requirements.txt" && !folder::is_product(path)
            };
            let is_project = |part: &Toolchain| part.folder.is_empty() && part.language.is_some() && !is_loose(part);
            Self::of_package(files, path, path).toolchains.iter().any(is_project)
        };
        let mut upwards = std::iter::successors(Some(folder), |path| Some(path.rsplit_once('/')?.0));
        upwards.find(|path| !path.is_empty() && is_package(path)).unwrap_or_default().to_owned()
    }

    /// Surveys one folder of a repository, which may be a member of a workspace further up. Its commands, and the paths
    /// of its parts, count from the folder `start`.
    pub fn of_package(files: &dyn Files, folder: &str, start: &str) -> Self {
        let (ci, top) = (Ci::read(files), Folder::open(files, start));
        let (toolchains, left_out) = Parts::find(files, folder, start, &ci).resolve();
        let own = folder::relative(start, folder);
        let folders = |names: &[&str]| {
            let parts: IndexSet<_> =
                [own.as_str()].into_iter().chain(toolchains.iter().map(|it| it.folder.as_str())).collect();
            let inside =
                |part: &str| top.child(part).present(names).iter().map(|name| folder::join(part, name)).collect();
            parts.into_iter().flat_map::<Vec<_>, _>(inside).collect()
        };
        let usual = ["src", "lib", "app", "cmd", "internal", "pkg", "crates", "packages"];
        let package = Folder::open(files, folder);
        let is_python_package = |name: &&str| !name.starts_with("test") && package.child(name).has("__init__.py");
        let packages = package.names.iter().map(String::as_str).filter(is_python_package);
        let sources: IndexSet<_> = usual.into_iter().chain(packages).collect();
        Self {
            source_folders: folders(&Vec::from_iter(sources)),
            test_folders: folders(&["tests", "test", "__tests__", "spec", "e2e"]),
            toolchains,
            left_out,
            services: ci.services(),
            ci_files: ci.files,
        }
    }

    /// One command for the whole project, such as `survey.command(|toolchain| &toolchain.test)`.
    pub fn command(&self, pick: impl Fn(&Toolchain) -> &Option<String>) -> Option<String> {
        let commands: IndexSet<_> = self.toolchains.iter().filter_map(|toolchain| pick(toolchain).clone()).collect();
        commands.into_iter().reduce(|all, next| format!("{all} && {next}"))
    }

    /// The files that decide what the whole set-up makes, or none if they are not known for each part.
    pub fn setup_inputs(&self) -> Vec<String> {
        let is_unknown = |toolchain: &Toolchain| toolchain.setup.is_some() && toolchain.setup_inputs.is_empty();
        if self.toolchains.iter().any(is_unknown) { Vec::new() } else { self.list(|toolchain| &toolchain.setup_inputs) }
    }

    /// One list for the whole project, such as `survey.list(|toolchain| &toolchain.test_paths)`.
    pub fn list(&self, pick: impl Fn(&Toolchain) -> &Vec<String>) -> Vec<String> {
        let entries: IndexSet<_> = self.toolchains.iter().flat_map(pick).cloned().collect();
        entries.into_iter().collect()
    }
}

/// Whether a file of this name says which packages a project needs: a manifest, a lock file or a list of requirements.
pub fn declares_dependencies(name: &str) -> bool {
    let others = super::pattern!(
        r"\.lockb?$|[-.]lock\.(?:json|yaml)$|requirements.*\.(?:txt|in)$|^go\.(?:sum|work)$|\.gemspec$|^libs\.versions\.toml$|\.props$"
    );
    let is_it = |glob: &String| glob.strip_prefix('*').map_or(glob == name, |ending| name.ends_with(ending));
    others.is_match(name) || table::TOOLS.iter().flat_map(|tool| &tool.manifests).any(is_it)
}

fn in_folder(folder: &str, command: &str) -> String {
    if folder.is_empty() { command.to_owned() } else { format!("(cd {} && {command})", quoted(folder)) }
}

/// A path or a requirement as one word of a command, which cannot be taken for an option.
fn quoted(word: &str) -> String {
    let word = if word.starts_with('-') { format!("./{word}") } else { word.to_owned() };
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}

/// Whether shell text names one of these programs.
fn mentions(text: &str, programs: &[String]) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    words.any(|word| programs.iter().any(|program| program == word))
}
