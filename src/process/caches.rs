//! The folders outside a workspace in which build tools keep what they download and compile.

use std::env;
use std::path::{Path, PathBuf};

struct Cache {
    /// The variable that moves it.
    variable: &'static str,
    /// Where it is otherwise, from the home folder.
    default: &'static str,
    /// The parts that are caches, where the folder also holds programs or settings.
    parts: &'static [&'static str],
    /// A file at the top of a workspace that says the tool is in use there.
    sign: Option<&'static str>,
}

const fn cache(variable: &'static str, default: &'static str, sign: Option<&'static str>) -> Cache {
    Cache { variable, default, parts: &[""], sign }
}

const CACHES: &[Cache] = &[
    cache("XDG_CACHE_HOME", ".cache", Some(".")),
    Cache { parts: &["registry", "git"], ..cache("CARGO_HOME", ".cargo", Some("Cargo.toml")) },
    Cache {
        parts: &[".package-cache", ".package-cache-mutate", ".global-cache"],
        ..cache("CARGO_HOME", ".cargo", None)
    },
    cache("CARGO_TARGET_DIR", ".cache", Some("Cargo.toml")),
    cache("npm_config_cache", ".npm", Some("package.json")),
    Cache { parts: &["store"], ..cache("PNPM_HOME", ".local/share/pnpm", Some("pnpm-lock.yaml")) },
    cache("YARN_GLOBAL_FOLDER", ".yarn/berry", Some(".yarnrc.yml")),
    cache("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", Some("bun.lock")),
    Cache { parts: &["pkg"], ..cache("GOPATH", "go", Some("go.mod")) },
    cache("GOMODCACHE", ".cache", Some("go.mod")),
    cache("GOCACHE", ".cache", Some("go.mod")),
    cache("PIP_CACHE_DIR", ".cache", None),
    cache("UV_CACHE_DIR", ".cache", None),
    Cache { parts: &["repository"], ..cache("MAVEN_USER_HOME", ".m2", Some("pom.xml")) },
    Cache {
        parts: &["caches", "daemon", "native", "wrapper", "workers", ".tmp"],
        ..cache("GRADLE_USER_HOME", ".gradle", Some("gradlew"))
    },
    cache("NUGET_PACKAGES", ".nuget/packages", None),
];

/// The build caches that exist. A contained process cannot make one, so those that `workspace` calls for are made.
pub fn build_caches(workspace: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for cache in CACHES {
        let moved = env::var_os(cache.variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let Some(folder) = moved.or_else(|| Some(env::home_dir()?.join(cache.default))) else { continue };
        let wanted = cache.sign.is_some_and(|sign| workspace.join(sign).exists());
        for path in cache.parts.iter().map(|part| folder.join(part)) {
            if !found.contains(&path) && (path.exists() || wanted && std::fs::create_dir_all(&path).is_ok()) {
                found.push(path);
            }
        }
    }
    found
}

/// The variables that move a cache. A worker inherits them, so that it uses the caches that it may write.
pub fn cache_variables() -> impl Iterator<Item = &'static str> {
    CACHES.iter().map(|cache| cache.variable)
}
