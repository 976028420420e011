//! The top-level keys of `autopilot.config.yaml`, with their defaults and ranges. The comments go into the schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::phases::Phases;
use super::routing::{ModelRouting, WordOr};

section! {
    /// The configuration of the `autopilot` pipeline: `.claude/autopilot.config.yaml`.
    #[schemars(title = "autopilot", extend("required" = ["version", "services", "phases", "test_suites"]))]
    Config {
        /// The version of this format, in quotes: "1.0".
        version: String = "1.0".into(),
        /// The mode when `-i mode=` names none.
        default_mode: Mode = Mode::Full,
        /// What must be running before the work starts.
        services: BTreeMap<String, Service>,
        /// Settings for each phase.
        phases: Phases,
        /// The commands that test the project.
        test_suites: BTreeMap<String, TestSuite>,
        /// The limit for one agent call outside phase 5.
        #[schemars(range(min = 1, max = 120))]
        background_agent_timeout_minutes: f64 = 30.0,
        /// Where a person is asked.
        gates: Gates,
        /// How the work is committed.
        context_management: ContextManagement,
        /// The mix of tests that phase 4 must design.
        test_pyramid: Pyramid,
        /// Compares the finished code with its specification.
        brownfield_validation: Brownfield,
        /// Static checks in phase 6.
        quality_scans: QualityScans,
        /// Slow scans that run beside phase 6.
        async_quality_scans: AsyncScans,
        /// Reviews by an agent in phase 6: the agent's name for each subject.
        quality_scans_agents: BTreeMap<String, String>,
        /// Rules that the diff is held against.
        code_constraints: Option<Constraints>,
        /// A tier for all phases, a tier for each, or the full form.
        #[serde(skip_serializing)]
        model_routing: Option<WordOr<ModelRouting>>,
        /// Facts about the project for the prompts.
        project_context: ProjectContext,
        /// Upkeep of documents and tests before the archive.
        engineering_auto_sync: Switch,
        /// Has no effect.
        recovery: Recovery,
        /// Has no effect.
        gui: Gui,
        /// A note of the setup wizard.
        model_strategy: Value,
        /// A note of the setup wizard.
        phase1_agent_strategy: Value,
        /// A note of the setup wizard.
        phase_agents_strategy: Value,
        /// A note of the setup wizard.
        domain_agents_strategy: Value,
    }

    /// Something that is off unless it is enabled.
    Switch {
        enabled: bool,
    }

    /// A service that the tests need.
    #[schemars(extend("required" = ["health_url"]))]
    Service {
        /// An http or https address that answers while it is well.
        health_url: String,
        /// What people call it.
        name: String,
    }

    /// One command that tests the project.
    #[schemars(extend("required" = ["command"]))]
    TestSuite {
        /// Shell text, run from the top of the project.
        command: String,
        /// What its tests count as.
        r#type: SuiteType = SuiteType::Unit,
        /// Which kind of report it can give.
        allure: Allure = Allure::None,
        /// A command that gathers its results for Allure.
        allure_post: String,
        /// The JUnit file that the command writes, or a glob. Common test runners need none.
        junit: String,
        /// The LCOV or Cobertura file that the command writes, or `auto` to have `runner` turn coverage on.
        coverage: String,
    }

    /// Where a person is asked.
    Gates {
        /// Pauses after a phase.
        user_confirmation: Confirmations,
        /// `false` pauses after phase 1, as `after_phase_1` does.
        auto_continue_after_requirement: bool = true,
        /// `false` asks before a ready change is archived.
        archive_auto_on_readiness: bool = true,
    }

    /// The phases after which the run waits for a person.
    Confirmations {
        after_phase_1: bool,
        after_phase_2: bool,
        after_phase_3: bool,
        after_phase_4: bool,
        after_phase_5: bool,
        after_phase_6: bool,
    }

    /// How the work is committed.
    ContextManagement {
        /// Keeps a commit for each phase and task. `false` leaves one commit.
        git_commit_per_phase: bool = true,
        /// Folds the run into one commit at the end.
        squash_on_archive: bool = true,
        /// Has no effect.
        autocompact_pct: f64 = 80.0,
    }

    /// The mix of the new tests.
    Pyramid {
        /// The least share of unit tests.
        #[schemars(range(min = 0, max = 100))]
        min_unit_pct: f64 = 50.0,
        /// The largest share of e2e and ui tests.
        #[schemars(range(min = 0, max = 100))]
        max_e2e_pct: f64 = 20.0,
        /// The fewest new tests.
        #[schemars(range(min = 1, max = 1000))]
        min_total_cases: u32 = 20,
        /// The least share of acceptance criteria that have a test.
        #[schemars(range(min = 0, max = 100))]
        traceability_floor: f64 = 80.0,
        /// A second set of limits. Where both speak, the stricter holds.
        hook_floors: Floors,
    }

    /// Limits that hold beside the pyramid's.
    Floors {
        #[schemars(range(min = 0, max = 100))]
        min_unit_pct: f64 = 30.0,
        #[schemars(range(min = 0, max = 100))]
        max_e2e_pct: f64 = 40.0,
        #[schemars(range(min = 1, max = 1000))]
        min_total_cases: u32 = 10,
        /// The least share of changed behaviours that have a test.
        #[schemars(range(min = 0, max = 100))]
        min_change_coverage_pct: f64 = 80.0,
        /// The least share of each type's tests that are about failure.
        #[schemars(range(min = 0, max = 100))]
        min_sad_path_ratio_pct: f64 = 20.0,
    }

    /// The search for drift between specification and code.
    Brownfield {
        enabled: bool,
        /// Drift blocks the archive. Otherwise it is a warning.
        strict_mode: bool,
        /// Globs of files to leave out.
        ignore_patterns: Vec<String>,
    }

    /// Static checks.
    QualityScans {
        /// They run in this order.
        tools: Vec<Tool>,
    }

    /// One static check.
    #[schemars(extend("required" = ["name", "command"]))]
    Tool {
        name: String,
        /// Shell text.
        command: String,
        /// Its failure blocks phase 6. Otherwise it is a warning.
        blocking: bool,
    }

    /// One slow scan.
    Scan {
        /// Passes if the tool is installed. If it fails, the scan is left out.
        check_command: String,
        /// Is shown when the tool is missing, and never run.
        install_command: String,
        /// Shell text. Its exit code is the verdict.
        command: String,
        /// Reaches the command as `$THRESHOLD`.
        #[schemars(extend("type" = ["string", "number"]))]
        threshold: Value,
        /// Its failure blocks the archive.
        block_on_critical: bool,
    }

    /// Rules for the code.
    Constraints {
        /// Names, ends of paths or globs of files that may not be changed.
        forbidden_files: Vec<String>,
        /// Regular expressions that no added line may match. One that does not compile is literal text.
        forbidden_patterns: Vec<WordOr<Pattern, String>>,
        /// The only folders in which code may change. Empty allows all.
        allowed_dirs: Vec<String>,
        /// No file may grow past this.
        #[schemars(range(min = 1))]
        max_file_lines: u32 = 800,
        /// Rules in words, for the prompts.
        semantic_rules: Vec<SemanticRule>,
        /// For the prompts.
        required_patterns: Value,
        /// For the prompts.
        style_guide: Value,
    }

    /// A forbidden pattern with its reason.
    #[schemars(extend("required" = ["pattern"]))]
    Pattern {
        pattern: String,
        message: String,
    }

    /// A rule in words.
    #[schemars(extend("required" = ["rule"]))]
    SemanticRule {
        rule: String,
        /// The folder that it applies to.
        scope: String,
        severity: Strength = Strength::Must,
    }

    /// Facts about the project.
    ProjectContext {
        project_structure: Structure,
        test_credentials: Credentials,
        playwright_login: Login,
    }

    /// Where things lie.
    Structure {
        backend_dir: String,
        frontend_dir: String,
        node_dir: String,
        /// The folder for each type of test. Files in them count as tests.
        test_dirs: BTreeMap<String, String>,
    }

    /// A test account.
    Credentials {
        /// A secret. The suites get it as `$AUTOPILOT_TEST_USERNAME`.
        #[serde(skip_serializing)]
        username: String,
        /// A secret. The suites get it as `$AUTOPILOT_TEST_PASSWORD`.
        #[serde(skip_serializing)]
        password: String,
        login_endpoint: String,
    }

    /// How a browser test signs in.
    Login {
        steps: String,
        known_testids: Vec<String>,
    }

    /// Settings of the original's recovery.
    Recovery {
        auto_continue_single_candidate: bool = true,
    }

    /// Settings of the original's dashboard.
    Gui {
        port: u32 = 9527,
        decision_poll_timeout: f64 = 300.0,
        auto_continue_on_gui_unavailable: bool = true,
    }
}

/// Slow scans by name, and their common limit.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AsyncScans {
    /// A scan that takes longer is stopped and reported, and the run goes on.
    #[schemars(range(min = 1, max = 120))]
    pub timeout_minutes: f64,
    #[serde(flatten, skip_serializing)]
    pub scans: BTreeMap<String, Scan>,
}

impl Default for AsyncScans {
    fn default() -> Self {
        Self { timeout_minutes: 10.0, scans: BTreeMap::new() }
    }
}

words! {
    Mode { Full, Lite, Minimal }
    SuiteType { Unit, Integration, Api, E2e, Ui, Typecheck }
    Allure { Pytest, Playwright, JunitXml, None }
    Strength { Must, Should, Prefer }
}
