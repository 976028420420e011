//! Node projects: the package manager by its lock file, and the commands by the scripts of `package.json`.

use serde_json::Value;

use super::{Toolchain, Top, owned, text_of};

/// A package manager, its lock file, and how it installs with that file, without one, and to write it again.
const MANAGERS: [[&str; 5]; 4] = [
    ["pnpm", "pnpm-lock.yaml", "install --frozen-lockfile", "install --no-lockfile", "install --lockfile-only"],
    ["yarn", "yarn.lock", "install --frozen-lockfile", "install", "install"],
    ["bun", "bun.lock", "install --frozen-lockfile", "install --no-save", "install --lockfile-only"],
    ["npm", "package-lock.json", "ci", "install --no-package-lock", "install --package-lock-only"],
];

pub fn read(top: &Top) -> Option<Toolchain> {
    let package: Value = serde_json::from_str(&top.text("package.json")?).unwrap_or_default();
    let declared = package["packageManager"].as_str().and_then(|pinned| pinned.split('@').next());
    let manager = MANAGERS.iter().find(|[tool, ..]| declared == Some(tool));
    let [.., npm] = &MANAGERS;
    let [tool, lock, locked, unlocked, relock] =
        *manager.or_else(|| MANAGERS.iter().find(|[_, lock, ..]| top.has(lock))).unwrap_or(npm);

    // `npm init` writes a test script that only says that there is none.
    let is_script = |name: &str| package["scripts"][name].as_str().is_some_and(|s| !s.contains("no test specified"));
    let script = |names: &[&str]| match *names.iter().find(|name| is_script(name))? {
        // `bun test` is bun's own test runner.
        "test" if tool != "bun" => Some(format!("{tool} test")),
        name => Some(format!("{tool} run {name}")),
    };
    let lists = ["dependencies", "devDependencies"].map(|key| package[key].as_object());
    let has_packages = lists.iter().flatten().any(|list| !list.is_empty())
        || !package["workspaces"].is_null()
        || top.has("pnpm-workspace.yaml");
    let typescript = top.has("tsconfig.json");
    let compiler = (typescript && lists.iter().flatten().any(|list| list.contains_key("typescript")))
        .then(|| "npx tsc --noEmit".to_owned());
    let typecheck = script(&["typecheck", "type-check", "check-types"]).or(compiler);
    let (build, lint) = (script(&["build"]), script(&["lint"]));
    let packages = [format!("{tool} install*"), format!("{tool} add *")];
    let modules = if has_packages { owned(["node_modules"]) } else { Vec::new() };
    Some(Toolchain {
        tool: tool.to_owned(),
        language: Some(if typescript { "TypeScript" } else { "JavaScript" }),
        manifest: "package.json".to_owned(),
        name: text_of(&package["name"]),
        description: text_of(&package["description"]).filter(|text| !text.is_empty()),
        setup: has_packages.then(|| format!("{tool} {}", if top.has(lock) { locked } else { unlocked })),
        test: script(&["test", "test:unit"]),
        e2e: script(&["test:e2e", "e2e"]),
        start: script(&["dev", "start"]),
        commands: [&build, &typecheck, &lint].into_iter().flatten().cloned().chain(packages).collect(),
        test_paths: owned(["test/**", "tests/**", "**/__tests__/**", "**/*.test.*", "**/*.spec.*"]),
        caches: modules.clone(),
        litter: modules,
        lock: top.lock(lock, &format!("{tool} {relock}")),
        build,
        typecheck,
        lint,
    })
}
