//! The board's version and `project.orchestration`: their checks, and the profiles and matrix that they give.

use indexmap::IndexMap;
use semver::Version;

use super::document::Document;
use super::fact::Fact;
use super::files::{Board, Orchestration, Role};
use super::overlay::Overlay;
use super::view::Worker;
use super::{FOLDER, KNOWLEDGE, OVERLAY, VERSION};
use crate::agent::{BUILT_IN, bundled_model};
use crate::policy::Access;
use crate::problem::{Code, Key, KeyPath, Problem, suggest};
use crate::template;

/// What no worker may change: ACK's own state, and the files that instruct agents.
const GUARDED: [&str; 4] = [
    FOLDER,
    "**/{AGENTS,CLAUDE,GEMINI,AGENTS.override,CLAUDE.local}.md",
    "**/.{claude,codex,gemini,opencode,cursor,cursorrules}",
    ".github/copilot-instructions.md",
];
/// What a Coordinator's profile is called while it may write product documents.
pub const PLANNING: &str = " (planning)";

fn routing() -> KeyPath {
    KeyPath::default().key("project").key("orchestration")
}

/// Refuses what would widen a worker, whether or not the rest of the board can be read.
pub fn refuse_widening(board: &mut Document) {
    board.refuse_authorisations(&KeyPath::default());
    board.refuse_authorisations(&KeyPath::default().key("project"));
    let is_name = |below: &[Key]| matches!(below, [Key::Name(map), _] if map == "profiles" || map == "defaultProfiles");
    board.refuse_free_launch(&routing(), is_name);
}

pub fn check(board: &Board, document: &mut Document) {
    let top = KeyPath::default();
    let is_current = version(board, document).is_some_and(|version| (version.major, version.minor) >= (0, 10));
    let orchestration = board.project.orchestration.as_ref();
    let parts =
        [("project.orchestration", orchestration.is_some()), ("workerReceipts", board.worker_receipts.is_some())];
    for (name, _) in parts.iter().filter(|(_, is_there)| is_current && !is_there) {
        let missing = Problem::error(Code::AckVersion, format!("from 0.10.0 a board needs `{name}`"));
        document
            .add(&top.key("ackVersion"), missing.help("give it both `project.orchestration` and `workerReceipts: []`; a key without a value counts as left out"));
    }
    for (key, given, name) in [
        ("overlayFile", &board.project.overlay_file, OVERLAY),
        ("knowledgeFile", &board.project.knowledge_file, KNOWLEDGE),
    ] {
        if given.as_ref().is_some_and(|given| given.trim_start_matches("./") != format!("{FOLDER}/{name}")) {
            let moved = Problem::error(Code::AckStructure, format!("`{key}` must be {FOLDER}/{name}"));
            document.add(&top.key("project").key(key), moved.help("a project keeps exactly three files there"));
        }
    }
    match orchestration {
        Some(orchestration) => check_profiles(orchestration, document),
        None if is_current => {}
        None => document.add(
            &top.key("project"),
            Problem::warning(
                Code::AckManual,
                "this board has no `project.orchestration`, so it is for manual use only",
            )
            .help("no worker is started from it; docs/ack.md shows the block to add"),
        ),
    }
}

fn version(board: &Board, document: &mut Document) -> Option<Version> {
    let at = |key| KeyPath::default().key(key);
    let Some(written) = &board.ack_version else {
        let help = format!("write `ackVersion: {VERSION}`, with `project.orchestration` and `workerReceipts: []`");
        let problem = match board.kit_version {
            Some(_) => Problem::warning(Code::AckVersion, "`kitVersion` is the old name: migrate to `ackVersion`"),
            None => Problem::error(Code::AckVersion, "the board has no `ackVersion`"),
        };
        document.add(&at("kitVersion"), problem.help(help));
        return None;
    };
    let version = written.as_str().and_then(|text| Version::parse(text).ok());
    let problem = match &version {
        None => Some(Problem::error(Code::AckVersion, format!("`ackVersion` is {written}, which is not SemVer"))),
        Some(version) if (version.major, version.minor) > (0, 10) => Some(Problem::warning(
            Code::AckVersion,
            format!("the board follows ACK {version}, and is read as {VERSION}"),
        )),
        Some(_) => None,
    };
    problem
        .into_iter()
        .for_each(|problem| document.add(&at("ackVersion"), problem.help(format!("runner follows {VERSION}"))));
    version
}

fn check_profiles(orchestration: &Orchestration, document: &mut Document) {
    let allowed = || orchestration.model_allowlist.iter().map(String::as_str);
    for (name, profile) in &orchestration.profiles {
        let at = routing().key("profiles").key(name);
        if !allowed().any(|model| model == profile.model) {
            let outside = format!("the model `{}` is not in `modelAllowlist`", profile.model);
            document.add(
                &at.key("model"),
                Problem::error(Code::AckProfile, outside).help(suggest(&profile.model, allowed())),
            );
        }
        if let Some(timeout) = profile.timeout.as_ref().filter(|text| humantime::parse_duration(text).is_err()) {
            let wrong = Problem::error(Code::AckProfile, format!("`{timeout}` is not a duration"));
            document.add(&at.key("timeout"), wrong.help("write it like 90s, 30m or 8h"));
        }
        for key in profile.unknown.keys().filter(|key| !["description", "note"].contains(&key.as_str())) {
            if !document.is_refused(&at.key(key)) {
                let help = suggest(key, ["role", "agent", "model", "effort", "timeout"]);
                document.add(
                    &at.key(key),
                    Problem::warning(Code::AckProfile, format!("`{key}` is kept, but has no effect")).help(help),
                );
            }
        }
    }
    for role in [Role::Coordinator, Role::Developer, Role::Test] {
        let at = routing().key("defaultProfiles").key(&role.to_string());
        let problem = match orchestration.default_profiles.get(&role) {
            Some(name) => misfit(orchestration, role, name),
            None => Some(Problem::error(Code::AckProfile, format!("`defaultProfiles` names no profile for `{role}`"))),
        };
        problem.into_iter().for_each(|problem| document.add(&at, problem));
    }
    if orchestration.allowed_worktrees.as_ref().is_some_and(Vec::is_empty) {
        let nowhere = Problem::error(Code::AckProfile, "`allowedWorktrees` leaves nowhere to work");
        document.add(&routing().key("allowedWorktrees"), nowhere.help("list `here`, `worktree` or both"));
    }
}

/// Why the profile `name` cannot play `role`.
pub fn misfit(orchestration: &Orchestration, role: Role, name: &str) -> Option<Problem> {
    let fitting =
        orchestration.profiles.iter().filter(|(_, profile)| profile.role == role).map(|(name, _)| name.as_str());
    let why = match orchestration.profiles.get(name) {
        Some(profile) if profile.role == role => return None,
        Some(profile) => format!("the profile `{name}` has the role `{}`, not `{role}`", profile.role),
        None => format!("there is no profile `{name}`"),
    };
    Some(Problem::error(Code::AckProfile, why).help(suggest(name, fitting)))
}

/// A tier for each allowed model. One named like a bundled tier is left empty, so that each agent gets its own.
pub fn models(orchestration: &Orchestration) -> IndexMap<String, IndexMap<&'static str, String>> {
    let tier = |model: &String| {
        let lacking = BUILT_IN.into_iter().filter(|agent| bundled_model(agent, model).is_none());
        lacking.map(|agent| (agent, model.clone())).collect()
    };
    orchestration.model_allowlist.iter().map(|model| (model.clone(), tier(model))).collect()
}

/// The board's profiles as a pipeline's workers, with the rights that `project.md` gives each role.
pub fn workers(
    orchestration: &Orchestration,
    overlay: &Overlay,
    product: &str,
    verifiers: &[String],
    blackbox_files: &[String],
) -> IndexMap<String, Worker> {
    let runnable = |facts: &[Fact], also: Fact| -> Vec<String> {
        let commands = facts.iter().flat_map(|fact| overlay.all(*fact));
        commands.flat_map(|command| template::runnable(&command)).chain(overlay.all(also)).collect()
    };
    let guarded = GUARDED.iter().map(|glob| (*glob).to_owned()).chain(overlay.all(Fact::Protected));
    let guarded: Vec<_> = guarded.chain(verifiers.iter().map(|path| globset::escape(path))).collect();
    let (theirs, tests) = (overlay.all(Fact::DeveloperPaths), overlay.all(Fact::TesterPaths));

    let mut workers = IndexMap::new();
    for (name, profile) in &orchestration.profiles {
        let worker = |commands, paths: Option<&[String]>, protect: &[&[String]]| Worker {
            agent: profile.agent.clone(),
            tier: profile.model.clone(),
            effort: profile.effort,
            timeout: profile.timeout.clone(),
            commands,
            access: paths.map(|_| Access::Write),
            // A `!` would take matches out of the guarded ones again.
            protect: paths.map(|_| protect.concat().into_iter().filter(|glob| !glob.starts_with('!')).collect()),
            paths: paths.filter(|paths| !paths.is_empty()).map(<[String]>::to_vec),
        };
        let documents = [product.to_owned()];
        let worker = match profile.role {
            Role::Developer => {
                let commands = runnable(&[Fact::WhiteBox, Fact::BlackBox], Fact::DeveloperCommands);
                worker(commands, Some(&theirs), &[&guarded, &tests, blackbox_files, &documents])
            }
            Role::Test => {
                let commands = runnable(&[Fact::BlackBox], Fact::TesterCommands);
                worker(commands, Some(&tests[..]).filter(|paths| !paths.is_empty()), &[&guarded, &documents])
            }
            Role::Coordinator => {
                workers.insert(format!("{name}{PLANNING}"), worker(Vec::new(), Some(&documents), &[&guarded]));
                worker(Vec::new(), None, &[])
            }
        };
        workers.insert(name.clone(), worker);
    }
    workers
}
