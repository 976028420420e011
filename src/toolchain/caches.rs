//! Where build tools keep things outside a project, and how each is sent to folders of `runner`'s instead.
//!
//! To support another tool, add a row to one of the tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The variables that move a cache, each with its place among a workspace's caches.
const CACHES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "xdg"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("BUNDLE_USER_CACHE", "bundler"),
    ("CARGO_HOME", "cargo"),
    ("CCACHE_DIR", "ccache"),
    ("COMPOSER_CACHE_DIR", "composer"),
    ("COREPACK_HOME", "corepack"),
    ("COURSIER_CACHE", "coursier"),
    ("DENO_DIR", "deno"),
    ("DOTNET_CLI_HOME", "dotnet"),
    ("GEM_SPEC_CACHE", "gem-specs"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("HEX_HOME", "hex"),
    ("MAVEN_USER_HOME", "maven"),
    ("MIX_HOME", "mix"),
    ("NUGET_HTTP_CACHE_PATH", "nuget/http"),
    ("NUGET_PACKAGES", "nuget/packages"),
    ("NUGET_PLUGINS_CACHE_PATH", "nuget/plugins"),
    ("PDM_CACHE_DIR", "pdm"),
    ("PIP_CACHE_DIR", "pip"),
    ("PIPENV_CACHE_DIR", "pipenv"),
    ("PNPM_HOME", "pnpm"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("PUB_CACHE", "pub"),
    ("PUPPETEER_CACHE_DIR", "puppeteer"),
    ("SCCACHE_DIR", "sccache"),
    ("UV_CACHE_DIR", "uv"),
    ("UV_PYTHON_INSTALL_DIR", "uv-python"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
];

/// pnpm reads these under two prefixes, by its version. npm warns of them, so only pnpm's projects get them.
const PNPM_SETTINGS: [(&str, &str); 3] =
    [("store_dir", "pnpm/store"), ("cache_dir", "pnpm/cache"), ("state_dir", "pnpm/state")];

/// The properties that move the caches of programs on the JVM.
const JVM_CACHES: [(&str, &str); 4] = [
    ("maven.repo.local", "maven/repository"),
    ("sbt.boot.directory", "sbt/boot"),
    ("sbt.global.base", "sbt/global"),
    ("sbt.ivy.home", "sbt/ivy"),
];

/// The variables that move tools which were installed with absolute paths in them, and so cannot be copied.
const INSTALLED_TOOLS: [(&str, &str); 2] = [("PRE_COMMIT_HOME", "pre-commit"), ("UV_TOOL_DIR", "uv-tools")];

/// The variables that move a project's own environment. In the user's checkout, the user's one is the right one.
const ENVIRONMENTS: [(&str, &str); 3] =
    [("POETRY_VIRTUALENVS_PATH", "poetry"), ("WORKON_HOME", "pipenv"), ("HATCH_DATA_DIR", "hatch")];

/// The variables with which a user sends build output out of the project. If one is set, it is set anew.
const BUILD_OUTPUT: [(&str, &str); 13] = [
    ("CARGO_TARGET_DIR", "cargo"),
    ("CARGO_BUILD_TARGET_DIR", "cargo"),
    ("CARGO_BUILD_BUILD_DIR", "cargo"),
    ("GOBIN", "go-bin"),
    ("GOTMPDIR", ""),
    ("MIX_BUILD_PATH", "mix"),
    ("MIX_DEPS_PATH", "mix-deps"),
    ("MYPY_CACHE_DIR", "mypy"),
    ("PYTHONPYCACHEPREFIX", "pycache"),
    ("RUFF_CACHE_DIR", "ruff"),
    ("TOX_WORK_DIR", "tox"),
    ("UV_PROJECT_ENVIRONMENT", "uv-environment"),
    ("YARN_CACHE_FOLDER", "yarn-cache"),
];

/// Files of the user's that a moved cache must still have. They are linked, so a step can read but not change them.
pub struct Borrowed {
    /// The variable with which the user may have moved the folder, and where it is otherwise, from the home folder.
    origin: (&'static str, &'static str),
    /// The folder's place among a workspace's caches.
    pub place: &'static str,
    /// Globs of what is linked: settings, programs, and downloads that never change.
    pub entries: &'static [&'static str],
    /// For long lists: a file without which the project has no use for them.
    pub sign: Option<&'static str>,
}

const fn borrow(
    origin: (&'static str, &'static str),
    place: &'static str,
    entries: &'static [&'static str],
) -> Borrowed {
    Borrowed { origin, place, entries, sign: None }
}

const CARGO: (&str, &str) = ("CARGO_HOME", ".cargo");
const CARGO_SETTINGS: &[&str] = &["config", "config.toml"];
const XDG: (&str, &str) = ("XDG_CACHE_HOME", ".cache");

const BORROWED: &[Borrowed] = &[
    borrow(XDG, "xdg", &["ms-playwright/*-*", "Cypress/*", "huggingface/hub/*--*", "torch/hub/checkpoints/*"]),
    borrow(("COREPACK_HOME", ".cache/node/corepack"), "corepack", &["v1/*/*"]),
    borrow(("PUPPETEER_CACHE_DIR", ".cache/puppeteer"), "puppeteer", &["*/*-*"]),
    borrow(("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"), "uv-python", &["*-*"]),
    borrow(CARGO, "cargo", CARGO_SETTINGS),
    borrow(CARGO, "cargo", &["credentials", "credentials.toml", "env", "bin/*"]),
    Borrowed {
        sign: Some("Cargo.toml"),
        ..borrow(
            CARGO,
            "cargo",
            &["registry/cache/*/*.crate", "registry/index/*/config.json", "registry/index/*/.cache/**"],
        )
    },
    borrow(("GOPATH", "go"), "go", &["bin/*"]),
    Borrowed {
        sign: Some("go.mod"),
        ..borrow(("GOPATH", "go"), "go", &["pkg/mod/cache/download/**/*.{zip,mod,info}"])
    },
    Borrowed { sign: Some("pom.xml"), ..borrow(("MAVEN_USER_HOME", ".m2"), "maven", &["repository/**/*.{jar,pom}"]) },
    borrow(
        ("GRADLE_USER_HOME", ".gradle"),
        "gradle",
        &["gradle.properties", "init.gradle", "init.gradle.kts", "init.d"],
    ),
    borrow(("DOTNET_CLI_HOME", ""), "dotnet", &[".nuget/NuGet/NuGet.Config", ".dotnet/tools"]),
    borrow(("HEX_HOME", ".hex"), "hex", &["hex.config"]),
    borrow(("MIX_HOME", ".mix"), "mix", &["archives/*", "elixir/*"]),
];

impl Borrowed {
    /// The user's own folder.
    pub fn folder(&self) -> PathBuf {
        users_folder(self.origin)
    }
}

/// What the caches of workspaces below `parent` borrow from the user.
pub fn borrowed(parent: &Path) -> impl Iterator<Item = &'static Borrowed> {
    // Cargo also reads the settings of every folder above a project, and would add their lists to themselves.
    let is_read_anyway = parent.ancestors().any(|folder| folder.join(".cargo") == users_folder(CARGO));
    BORROWED.iter().filter(move |borrowed| !(is_read_anyway && borrowed.entries == CARGO_SETTINGS))
}

/// Files that a build folder starts with, each with its place there. pre-commit's database names the hooks that the
/// user has installed, which it then uses where they are.
pub fn build_folder_files() -> [(PathBuf, &'static str); 1] {
    let home = env::var_os("PRE_COMMIT_HOME").map_or_else(|| users_folder(XDG).join("pre-commit"), PathBuf::from);
    [(home.join("db.db"), "pre-commit/db.db")]
}

fn users_folder((variable, default): (&str, &str)) -> PathBuf {
    let moved = env::var_os(variable).and_then(|folders| env::split_paths(&folders).next());
    moved.filter(|path| path.is_absolute()).unwrap_or_else(|| env::home_dir().unwrap_or_default().join(default))
}

/// The folders that take the place of the user's for one workspace.
#[derive(Debug, Clone)]
pub struct ToolFolders {
    /// Downloads and other caches, which can be copied to another workspace.
    pub caches: PathBuf,
    /// Build output and environments, which belong to this workspace alone.
    pub builds: PathBuf,
}

impl ToolFolders {
    /// The folders in which tools unpack the sources of a project's dependencies, whether or not they exist yet.
    pub fn source_folders(&self) -> Vec<PathBuf> {
        let caches = [
            "cargo/registry/src",
            "cargo/git/checkouts",
            "go/pkg/mod",
            "maven/repository",
            "gradle/caches",
            "nuget/packages",
            "pub",
            "deno",
        ];
        let environments = ENVIRONMENTS.iter().map(|(_, place)| *place).chain(["uv-environment", "mix-deps"]);
        caches
            .iter()
            .map(|place| self.caches.join(place))
            .chain(environments.map(|place| self.builds.join(place)))
            .collect()
    }

    /// The variables that send the tools there.
    pub fn variables(&self, workspace: &Path, is_checkout: bool) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        let mut set = |name: &str, path: PathBuf| variables.insert(name.to_owned(), path.display().to_string());
        for (name, place) in CACHES {
            set(name, self.caches.join(place));
        }
        if ["pnpm-lock.yaml", "pnpm-workspace.yaml"].iter().any(|sign| workspace.join(sign).exists()) {
            for (setting, place) in PNPM_SETTINGS {
                set(&format!("npm_config_{setting}"), self.caches.join(place));
                set(&format!("pnpm_config_{setting}"), self.caches.join(place));
            }
        }
        // npm reads its variables in either letter case.
        if env::var_os("NPM_CONFIG_CACHE").is_some() {
            set("NPM_CONFIG_CACHE", self.caches.join("npm"));
        }
        let environments = ENVIRONMENTS.iter().filter(|_| !is_checkout);
        let output = BUILD_OUTPUT.iter().filter(|(name, _)| is_sent_out_of_the_project(name));
        for (name, place) in INSTALLED_TOOLS.iter().chain(environments).chain(output) {
            set(name, self.builds.join(place));
        }
        variables
    }

    /// Options for every JVM, which heeds neither `TMPDIR` nor `XDG_CACHE_HOME`.
    pub fn jvm_options(&self, temporary: Option<&Path>) -> String {
        let caches = JVM_CACHES.iter().map(|(property, place)| (*property, self.caches.join(place)));
        let properties = caches.chain(temporary.map(|folder| ("java.io.tmpdir", folder.to_owned())));
        properties.map(|(property, path)| format!("-D{property}=\"{}\"", path.display())).collect::<Vec<_>>().join(" ")
    }
}

/// Whether the user has set this variable to an absolute path, or has done the same in Cargo's settings.
fn is_sent_out_of_the_project(variable: &str) -> bool {
    let in_cargo_settings = |key: &str| {
        let texts = CARGO_SETTINGS.iter().filter_map(|name| fs::read_to_string(users_folder(CARGO).join(name)).ok());
        let mut settings = texts.filter_map(|text| text.parse::<toml::Table>().ok());
        settings.any(|settings| settings.get("build").is_some_and(|build| build.get(key).is_some()))
    };
    match (env::var_os(variable), variable) {
        (Some(path), _) => Path::new(&path).is_absolute() || Path::new(&path).starts_with(".."),
        (None, "CARGO_TARGET_DIR") => in_cargo_settings("target-dir"),
        (None, "CARGO_BUILD_BUILD_DIR") => in_cargo_settings("build-dir"),
        (None, _) => false,
    }
}
