//! Finds the parts of a project, and decides which commands set up and check each.

use super::ci::Ci;
use super::folder::{Folder, Role, join, relative};
use super::manifest::{is_member, line_of_syntax_error, tested_folders};
use super::table::{Fit, Nested, Project, Rule, TOOLS};
use super::{Acceptance, LeftOut, Lock, Toolchain, in_folder, mentions, quoted};
use crate::formats::{Files, pattern};

/// A project in one of the folders.
struct Part<'a> {
    project: Project<'a>,
    role: Role,
    /// The index of the part whose workspace it is a member of.
    workspace: Option<usize>,
    /// Whether it lies above the folder that was asked about, and only matters as that folder's workspace.
    is_outside: bool,
    /// Its tests, from its own folder.
    tests: Vec<Fit>,
    /// Whether the command of another part runs its tests.
    is_covered: bool,
}

pub struct Parts<'a> {
    /// The folder that was asked about.
    base: &'a str,
    /// The folder in which all commands start.
    start: &'a str,
    ci: &'a Ci,
    /// A workspace comes before its members.
    all: Vec<Part<'a>>,
    /// The manifests of further builds, which no part's commands reach.
    separate: Vec<String>,
}

impl<'a> Parts<'a> {
    pub fn find(files: &'a dyn Files, base: &'a str, start: &'a str, ci: &'a Ci) -> Self {
        let mut parts = Self { base, start, ci, all: Vec::new(), separate: Vec::new() };
        let above = [""].into_iter().chain(base.match_indices('/').map(|(slash, _)| &base[..slash]));
        for path in above.filter(|_| !base.is_empty()) {
            parts.add(&Folder::open(files, path), Role::Product, true);
        }
        for (folder, role) in Folder::open(files, base).with_subfolders() {
            parts.add(&folder, role, false);
        }
        parts.leave_members_to_recursive_scripts();
        parts.choose_task_runners();
        parts
    }

    /// Adds the folder's project of each language.
    fn add(&mut self, folder: &Folder<'a>, role: Role, is_outside: bool) {
        let is_top = folder.path == self.base;
        let mut chosen: Vec<Project> = Vec::new();
        let tools = TOOLS.iter().filter(|tool| role != Role::Tests || tool.in_test_folders);
        for project in tools.filter_map(|tool| Project::read(tool, folder, is_top)).filter(Project::is_chosen) {
            match chosen.iter_mut().find(|other| other.tool.language == project.tool.language) {
                Some(other) if self.ci.uses(&project) && !self.ci.uses(other) => *other = project,
                Some(_) => {}
                None => chosen.push(project),
            }
        }
        // A Makefile by itself, below the top, mostly builds documents or images.
        if !is_top && chosen.iter().all(|project| project.tool.language.is_none()) {
            return;
        }
        for mut project in chosen {
            let workspace = self.workspace_of(&project);
            if !is_outside && role == Role::Product {
                self.note_separate_builds(&project, workspace);
            }
            if let Some(owner) = workspace.map(|index| &self.all[index]) {
                if owner.project.tool.nested == Nested::BuiltTogether && !owner.is_outside {
                    continue;
                }
                if owner.project.tool.nested == Nested::InstalledTogether {
                    // A member has no lock file that would tell its package manager, and may use the workspace's tools.
                    project = Project::read(owner.project.tool, folder, is_top).unwrap_or(project);
                    project.manifest.packages.extend(owner.project.manifest.packages.iter().cloned());
                }
            }
            if let Some(install) =
                project.manifest.vars.get("install").filter(|_| self.ci.installs_all_extras(&project))
            {
                let install = format!("{} --all-extras", pattern!(r" --extras? \S+").replace_all(install, ""));
                project.manifest.vars.insert("install".to_owned(), install);
            }
            let tests = self.tests_of(&project);
            self.all.push(Part { project, role, workspace, is_outside, tests, is_covered: false });
        }
    }

    fn note_separate_builds(&mut self, project: &Project, workspace: Option<usize>) {
        let (Project { tool, folder, manifest }, path) = (project, self.path_of(project));
        let files = match workspace.map(|index| &self.all[index]).filter(|owner| !owner.is_outside) {
            Some(Part { project: owner, .. }) => {
                let own_path = relative(&owner.folder.path, &folder.path);
                let names_it = |file: &String| owner.folder.text(file).is_some_and(|text| text.contains(&own_path));
                let is_included = own_path == "buildSrc" || tool.own_build.iter().any(names_it);
                tool.own_build.iter().filter(|file| folder.has(file) && !is_included).cloned().collect()
            }
            // Of several solutions in one folder, the commands name the first.
            None => {
                let globs = tool
                    .manifests
                    .iter()
                    .filter(|glob| glob.strip_prefix('*').is_some_and(|end| manifest.file.ends_with(end)));
                let alike =
                    globs.flat_map(|glob| folder.matching(glob)).filter(|_| tool.nested == Nested::BuiltTogether);
                alike.filter(|file| *file != manifest.file).collect::<Vec<_>>()
            }
        };
        self.separate.extend(files.iter().map(|file| join(&path, file)));
    }

    fn workspace_of(&self, project: &Project) -> Option<usize> {
        self.all.iter().position(|part| {
            let (owner, path) = (&part.project, relative(&part.project.folder.path, &project.folder.path));
            owner.tool.language == project.tool.language
                && owner.tool.nested != Nested::Separate
                && !path.is_empty()
                && !path.starts_with("..")
                && is_member(&owner.manifest.members, &path)
        })
    }

    /// What the CI runs, or else what the table says.
    fn tests_of(&self, project: &Project) -> Vec<Fit> {
        let (from_ci, usual) = (self.ci.tests(project), project.first(&project.tool.test));
        // The table's way to run a script may add what keeps it from watching for changes.
        let is_usual = |test: &Fit| project.tool.language.is_some() && test.script.as_deref() == Some("test");
        match &from_ci[..] {
            _ if project.manifest.has_no_tests => Vec::new(),
            [] => usual.into_iter().collect(),
            [only] if is_usual(only) => usual.into_iter().collect(),
            _ => from_ci,
        }
    }

    /// A script at the top, such as `turbo test` or `cd web && npm test`, may run the tests of the packages below.
    fn leave_members_to_recursive_scripts(&mut self) {
        let recursive = pattern!(r"\s(?:-r|--recursive|--workspaces|-ws)\b|\b(?:turbo|nx|lerna|workspaces|wireit)\b");
        let finds_test_files = pattern!(r"\b(?:vitest|jest|bun test)\b");
        for index in 0..self.all.len() {
            let (before, [part, ..]) = self.all.split_at_mut(index) else { break };
            let runs_it = |(place, other): (usize, &Part)| {
                let script = other.script_text();
                let path = relative(&other.project.folder.path, &part.project.folder.path);
                let has_script = part.tests.iter().any(|test| test.script.is_some());
                let reaches_member = if has_script { recursive } else { finds_test_files };
                !other.is_outside
                    && other.project.tool.language == part.project.tool.language
                    && other.project.tool.language.is_some()
                    && (part.workspace == Some(place)
                        && reaches_member.is_match(&script)
                        && passes_filters(&script, &path, part)
                        || tested_folders(&script).contains(&path.as_str()))
            };
            part.is_covered = before.iter().enumerate().any(runs_it);
        }
    }

    /// A task runner mostly wraps the other tools. Its target is the check where the CI runs it, where it tests a part
    /// that has no command of its own, and where there is nothing else. The parts that it tests are then left to it.
    fn choose_task_runners(&mut self) {
        for index in 0..self.all.len() {
            let runner = &self.all[index];
            if runner.project.tool.language.is_some() || runner.tests.is_empty() || runner.is_outside {
                continue;
            }
            let (recipe, folder) = (runner.script_text(), runner.project.folder.path.clone());
            let below = |part: &Part| !relative(&folder, &part.project.folder.path).starts_with("..");
            let others = || self.all.iter().enumerate().filter(|(other, part)| *other != index && below(part));
            let tests_it = |part: &Part| match relative(&folder, &part.project.folder.path) {
                path if path.is_empty() => mentions(&recipe, &part.project.tool.programs),
                path => tested_folders(&recipe).contains(&path.as_str()),
            };
            let tested: Vec<_> = others().filter(|(_, part)| tests_it(part)).map(|(other, _)| other).collect();
            let is_alone = others().all(|(_, part)| part.tests.is_empty() || part.role != Role::Product);
            let fills_gap = tested.iter().any(|&other| self.all[other].tests.is_empty());
            let is_wanted = !self.ci.tests(&runner.project).is_empty() || fills_gap;
            // A container would test its own copy of the code, and is out of a contained check's reach.
            if !runner.is_covered && (is_alone || is_wanted && !pattern!(r"\b(?:docker|podman)\b").is_match(&recipe)) {
                tested.into_iter().for_each(|other| self.all[other].is_covered = true);
            } else {
                self.all[index].is_covered = true;
            }
        }
    }

    /// The toolchains of the parts that are set up or checked, and the parts that are not checked.
    pub fn resolve(&self) -> (Vec<Toolchain>, Vec<LeftOut>) {
        let mut toolchains = Vec::new();
        let mut left_out: Vec<_> = self.separate.iter().cloned().map(LeftOut::Separate).collect();
        let has_tests =
            self.all.iter().any(|part| !part.is_outside && part.role != Role::Companion && !part.tests.is_empty());
        for (index, part) in self.all.iter().enumerate().filter(|(_, part)| !part.is_outside) {
            let manifest = join(&self.path_of(&part.project), &part.project.manifest.file);
            let has_language = part.project.tool.language.is_some();
            if part.role == Role::Companion {
                left_out.extend((has_language && !part.is_covered).then_some(LeftOut::Companion(manifest)));
                continue;
            }
            let toolchain = self.toolchain(part, has_tests);
            let has_members = self.all.iter().any(|other| other.workspace == Some(index));
            let is_checked = toolchain.check.is_some() || has_members || part.is_covered && has_language;
            if let Some(line) = line_of_syntax_error(&part.project.manifest) {
                left_out.push(LeftOut::Unreadable(format!("{manifest}:{line}")));
            } else if !is_checked && has_language {
                let is_known = !part.project.tool.test.is_empty();
                left_out.push(if is_known { LeftOut::NoTests(manifest) } else { LeftOut::UnknownTool(manifest) });
            }
            if is_checked || part.project.folder.path == self.base {
                toolchains.push(toolchain);
            }
        }
        (toolchains, left_out)
    }

    /// `has_tests` says whether any part has tests. Beside such a one, a part without them is at least compiled.
    fn toolchain(&self, part: &Part, has_tests: bool) -> Toolchain {
        let Project { tool, manifest, folder } = &part.project;
        let (project, path) = (&part.project, self.path_of(&part.project));
        let placed = |command: Option<String>| command.map(|command| in_folder(&path, &command));
        // A task runner adds only what the tools beside it lack.
        let own = |rules: fn(&Project) -> &'static Vec<Rule>| {
            let mut beside = self.beside(part).filter(|_| tool.language.is_none());
            project.command(rules(project)).filter(|_| beside.all(|other| other.command(rules(other)).is_none()))
        };
        let (build, typecheck, lint) = (own(|p| &p.tool.build), own(|p| &p.tool.typecheck), own(|p| &p.tool.lint));

        // Scripts are the one place where a project's CI builds or checks types apart from its tests.
        let has_scripts = tool.nested == Nested::InstalledTogether && !manifest.scripts.is_empty();
        let activate =
            self.beside(part).filter(|_| tool.language.is_none()).find_map(|other| other.tool.activate.as_ref());
        let activate = activate.or(tool.activate.as_ref().filter(|_| manifest.needs_activation));
        let tests = part.tests.iter().filter(|_| !part.is_covered);
        let mut test: Vec<_> = tests
            .map(|test| activate.map_or(test.command.clone(), |before| format!("{before} {}", test.command)))
            .collect();
        let builds_first =
            |build: &&String| has_scripts && !test.is_empty() && self.ci.runs_before_tests(project, build);
        let first = build.as_ref().filter(builds_first).cloned();
        let first = first.or_else(|| self.build_in_workspace(part).filter(|_| !test.is_empty()));
        test.splice(0..0, first);
        let mut check = test.clone();
        if has_scripts && !part.is_covered && (has_tests || !test.is_empty()) {
            let [checked, built] = [&typecheck, &build].map(|it| it.as_ref().filter(|it| self.ci.runs(project, it)));
            let is_script = |command: &&String| command.contains(" run ");
            let instead = typecheck.as_ref().filter(is_script).or(built).filter(|_| test.is_empty());
            check.splice(0..0, checked.or(instead).cloned());
        }
        let joined = |commands: Vec<String>| placed(Some(commands.join(" && ")).filter(|all| !all.is_empty()));
        let from_workspace = self.test_from_workspace(part);

        let installer = self.installer_of(part);
        let installs = installer.filter(|it| !it.manifest.nothing_to_install);
        let installs = installs.filter(|_| tool.language.is_some() || self.beside(part).next().is_none());
        let setup = installs.and_then(|it| Some(in_folder(&self.path_of(it), &it.command(&it.tool.setup)?)));
        let lock = installer.and_then(|it| {
            let Fit { command, file, .. } = it.first(&it.tool.locks)?;
            Some(Lock { file: join(&it.folder.path, &file?), regenerate: in_folder(&self.path_of(it), &command) })
        });
        let mut commands = project.commands(&tool.commands);
        for command in [&build, &typecheck, &lint].into_iter().flatten() {
            let is_allowed = commands.iter().filter_map(|it| it.strip_suffix(" *")).any(|it| command.starts_with(it));
            commands.extend((!is_allowed).then(|| command.clone()));
        }
        commands.extend((!path.is_empty()).then(|| format!("cd {}", quoted(&path))));
        let mut usage = project.commands(&tool.usage);
        usage.extend(project.command(&tool.start).into_iter().flat_map(|start| [format!("{start} *"), start]));
        usage.extend((!path.is_empty()).then(|| format!("cd {}", quoted(&path))));
        // Cargo finds tests only in `tests`.
        let is_singular = folder.has("test") && !folder.has("tests") && tool.tool != "cargo";
        let acceptance_folder = if is_singular { "test/acceptance" } else { "tests/acceptance" };
        let acceptance = project.command(&tool.acceptance).map(|command| Acceptance {
            folder: join(&folder.path, acceptance_folder),
            command: in_folder(&path, &command.replace("{acceptance}", acceptance_folder)),
        });
        let from_top = |globs: &[String], folder: &str| globs.iter().map(|glob| join(folder, glob)).collect();
        let filled = installer.filter(|it| !it.manifest.nothing_to_install);
        let is_typescript = tool.language.as_deref() == Some("JavaScript") && folder.has("tsconfig.json");
        Toolchain {
            tool: tool.tool.clone(),
            language: if is_typescript { Some("TypeScript") } else { tool.language.as_deref() },
            manifest: join(&path, &manifest.file),
            name: manifest.name.clone(),
            description: manifest.description.clone(),
            setup_inputs: installs.filter(|_| setup.is_some()).map(Project::setup_inputs).unwrap_or_default(),
            setup,
            test: from_workspace.clone().or(joined(test)),
            check: from_workspace.or(joined(check)),
            e2e: placed(own(|p| &p.tool.e2e)),
            acceptance,
            usage,
            start: placed(own(|p| &p.tool.start)),
            build: placed(build),
            typecheck: placed(typecheck),
            lint: placed(lint),
            commands,
            test_paths: from_top(&tool.test_paths, &folder.path),
            caches: filled.map(|it| from_top(&tool.caches, &it.folder.path)).unwrap_or_default(),
            litter: filled.map(|it| from_top(&tool.litter, &it.folder.path)).unwrap_or_default(),
            lock,
            folder: path,
        }
    }

    /// The project whose set-up installs `part`, unless that is another part's job.
    fn installer_of<'p>(&'p self, part: &'p Part) -> Option<&'p Project<'p>> {
        match part.workspace.map(|index| &self.all[index]) {
            Some(owner) if !owner.is_outside => None,
            Some(owner) if owner.project.tool.nested == Nested::InstalledTogether => Some(&owner.project),
            Some(owner) if !owner.project.tool.locks.is_empty() => Some(&owner.project),
            _ => Some(&part.project),
        }
    }

    /// What the workspace above a member builds before its own tests. The member's tests may import the result.
    fn build_in_workspace(&self, part: &Part) -> Option<String> {
        let owner = &Some(&self.all[part.workspace?]).filter(|owner| owner.is_outside)?.project;
        let build = owner.command(&owner.tool.build).filter(|_| owner.tool.nested == Nested::InstalledTogether)?;
        let is_pretest = owner.manifest.scripts.get("pretest").is_some_and(|script| script.contains("build"));
        let way_up = relative(&part.project.folder.path, &owner.folder.path);
        (is_pretest || self.ci.runs_before_tests(owner, &build)).then(|| in_folder(&way_up, &build))
    }

    /// The test command of a member that can only be tested from the top of its workspace.
    fn test_from_workspace(&self, part: &Part) -> Option<String> {
        let owner = &self.all[part.workspace?].project;
        let member = quoted(&relative(&owner.folder.path, &part.project.folder.path));
        Some(in_folder(&self.path_of(owner), &owner.command(&owner.tool.test_member)?.replace("{member}", &member)))
    }

    /// The other projects in the folder of `part`.
    fn beside(&self, part: &Part) -> impl Iterator<Item = &Project<'a>> {
        let projects = self.all.iter().map(|other| &other.project);
        let (folder, tool) = (part.project.folder.path.clone(), part.project.tool);
        projects.filter(move |other| other.folder.path == folder && !std::ptr::eq(other.tool, tool))
    }

    fn path_of(&self, project: &Project) -> String {
        relative(self.start, &project.folder.path)
    }
}

impl Part<'_> {
    /// What the scripts of its tests run, with the scripts that those name.
    fn script_text(&self) -> String {
        let scripts = &self.project.manifest.scripts;
        let own = self.tests.iter().filter_map(|test| scripts.get(test.script.as_ref()?));
        let text = own.cloned().collect::<Vec<_>>().join("\n");
        let called = pattern!(r"\brun ([\w:-]+)").captures_iter(&text).filter_map(|call| scripts.get(&call[1]));
        called.fold(text.clone(), |all, script| format!("{all}\n{script}"))
    }
}

/// Whether the member at `path` is among those that the `--filter` or `--scope` options of a script pick, if it has any.
fn passes_filters(script: &str, path: &str, member: &Part) -> bool {
    let filters = pattern!(r#"--(?:filter|scope)[ =]["']?(!?)(?:\./)?([^\s"']+)"#).captures_iter(script);
    let mut globs: Vec<_> = filters.map(|found| format!("{}{}", &found[1], found[2].trim_end_matches("..."))).collect();
    if globs.iter().all(|glob| glob.starts_with('!')) {
        globs.push("**".to_owned());
    }
    let names: Vec<_> = [path].into_iter().chain(member.project.manifest.name.as_deref()).collect();
    let excluded: Vec<_> = globs.iter().filter_map(|glob| glob.strip_prefix('!')).map(str::to_owned).collect();
    names.iter().any(|name| is_member(&globs, name)) && !names.iter().any(|name| is_member(&excluded, name))
}
