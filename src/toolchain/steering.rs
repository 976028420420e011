//! The variables that change what a build tool, a test runner or a hook does. A plan shows and fingerprints them.

use std::collections::BTreeMap;
use std::env;

use crate::credentials;

/// Compared without regard to letter case. One that ends in `*` stands for every name that starts so.
const NAMES: &str = "\
    CI BASH_ENV ENV LD_PRELOAD LD_LIBRARY_PATH \
    MAKEFLAGS GNUMAKEFLAGS MAKEFILES MFLAGS CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CTEST_* GTEST_* \
    PYTEST_* PYTHONPATH PYTHONHOME PYTHONOPTIMIZE PYTHONWARNINGS PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX TOXENV \
    TOX_SKIP_ENV DJANGO_SETTINGS_MODULE UV_PYTHON UV_NO_SYNC UV_FROZEN \
    NODE_OPTIONS NODE_ENV NODE_PATH MOCHA_OPTIONS NPM_CONFIG_IGNORE_SCRIPTS NPM_CONFIG_SCRIPT_SHELL \
    NPM_CONFIG_IF_PRESENT NPM_CONFIG_OMIT NPM_CONFIG_NODE_OPTIONS \
    RUSTFLAGS RUSTDOCFLAGS RUSTC RUSTC_WRAPPER RUSTUP_TOOLCHAIN RUST_TEST_* CARGO_BUILD_* CARGO_TARGET_* \
    CARGO_PROFILE_* CARGO_ALIAS_* CARGO_ENCODED_RUSTFLAGS NEXTEST_* INSTA_* \
    GOFLAGS GOOS GOARCH GOWORK GOTOOLCHAIN GOEXPERIMENT CGO_ENABLED \
    JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS MAVEN_OPTS MAVEN_ARGS GRADLE_OPTS ORG_GRADLE_PROJECT_* \
    RUBYOPT SPEC_OPTS TESTOPTS RAILS_ENV BUNDLE_GEMFILE MIX_ENV \
    HUSKY SKIP LEFTHOOK LEFTHOOK_EXCLUDE";

/// Those that are set, with their values. Credentials are not among them, since steps do not inherit those.
pub fn variables() -> BTreeMap<String, String> {
    let withheld = credentials::in_environment();
    let all = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.display().to_string())));
    all.filter(|(name, _)| steers(name) && !withheld.contains_key(name)).collect()
}

fn steers(name: &str) -> bool {
    let name = name.to_uppercase();
    NAMES.split_whitespace().any(|known| known.strip_suffix('*').map_or(name == known, |start| name.starts_with(start)))
}
