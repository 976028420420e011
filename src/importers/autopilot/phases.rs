//! The keys under `phases`, with their defaults and ranges. The comments go into the schema.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::Switch;

/// A [`section!`] for a phase, with the keys that they all have.
macro_rules! phase {
    ($($(#[$attribute:meta])* $name:ident { $($fields:tt)* })*) => {$(
        section! {
            $(#[$attribute])*
            $name {
                /// A name whose `.claude/agents/NAME.md` becomes the role in the phase's prompts.
                agent: String,
                /// Files whose text is added to the phase's prompts as instructions.
                instruction_files: Vec<String>,
                /// Files whose text is added to the phase's prompts for reference.
                reference_files: Vec<String>,
                $($fields)*
            }
        }
    )*};
}

phase! {
    /// Phase 1.
    #[schemars(extend("required" = ["agent"]))]
    Requirements {
        /// The fewest rounds of discussion. Confirming the packet counts as one.
        #[schemars(range(min = 1, max = 10))]
        min_qa_rounds: u32 = 1,
        /// The discussion is cut off here.
        #[schemars(range(min = 3, max = 30))]
        max_rounds: u32 = 15,
        /// From this round on, each question says how long the discussion has become.
        #[schemars(range(min = 2, max = 20))]
        soft_warning_rounds: u32 = 8,
        /// The clarity that ends the discussion.
        #[schemars(range(min = 0.5, max = 1))]
        clarity_threshold: Option<f64>,
        /// The same by complexity. It wins over `clarity_threshold`.
        clarity_threshold_overrides: Clarity,
        challenge_agents: Critics,
        /// Asks one question at a time about a medium or large change.
        one_question_per_round: bool = true,
        /// The style of the questions.
        mode: Questioning = Questioning::Structured,
        /// Whether the analyst raises decisions that nobody asked about.
        decision_mode: Initiative = Initiative::Proactive,
        auto_scan: AutoScan,
        research: Research,
        complexity_routing: ComplexityRouting,
        /// Writes the requirement packet.
        synthesizer: Named,
    }

    /// A phase with no settings of its own.
    Plain {}

    /// Phase 4.
    #[schemars(extend("required" = ["agent", "gate"]))]
    Testing {
        gate: TestGate,
        /// Has no effect.
        parallel: Switch,
    }

    /// Phase 5.
    #[schemars(extend("required" = ["serial_task"]))]
    Implementation {
        serial_task: SerialTask,
        /// The limit for all tasks together.
        #[schemars(range(min = 0.1, max = 24))]
        wall_clock_timeout_hours: f64 = 2.0,
        /// In full mode, replaces phase 4 with RED, GREEN and REFACTOR for each task.
        tdd_mode: bool,
        /// Whether the cycle has a REFACTOR step.
        tdd_refactor: bool = true,
        /// The command for the cycle. Left empty, `test_suites` are used.
        tdd_test_command: String,
        /// Gives each task a worktree of its own.
        worktree: Switch,
        parallel: Parallel,
        /// The role of the critic who reads the implementation.
        review_agent: String,
    }

    /// Phase 5.5.
    RedTeam {
        enabled: bool = true,
    }

    /// Phase 6.
    #[schemars(extend("required" = ["coverage_target", "zero_skip_required"]))]
    Reporting {
        /// The least line coverage of each suite that reports it.
        #[schemars(range(min = 0, max = 100))]
        coverage_target: f64 = 80.0,
        /// A skipped test blocks.
        zero_skip_required: bool = true,
        /// `allure` runs `allure_generate`; `custom` runs `html` and `markdown`.
        format: ReportFormat = ReportFormat::Allure,
        report_commands: ReportCommands,
        /// Runs the suites at the same time.
        parallel: Switch,
    }

    /// Phase 6.5.
    CodeReview {
        enabled: bool = true,
        /// Has minor findings fixed, and undoes the fix if a test then fails.
        auto_fix_minor: bool,
        /// A critical finding blocks the archive.
        block_on_critical: bool = true,
        /// Globs of files that are not reviewed.
        skip_patterns: Vec<String> = ["*.md", "*.json", "openspec/**"].map(String::from).into(),
    }
}

section! {
    /// Settings for each phase.
    #[schemars(extend("required" = ["requirements", "testing", "implementation", "reporting"]))]
    Phases {
        requirements: Requirements,
        /// Phases 2 and 3.
        openspec: Plain,
        testing: Testing,
        implementation: Implementation,
        redteam: RedTeam,
        reporting: Reporting,
        code_review: CodeReview,
        /// Phase 7.
        archive: Plain,
    }

    /// Who does a piece of work.
    Named {
        /// A name whose `.claude/agents/NAME.md` becomes the role in the prompt.
        agent: String,
    }

    /// The clarity that ends the discussion, by complexity: 0.7, 0.8 and 0.85 unless set.
    Clarity {
        #[schemars(range(min = 0.5, max = 1))]
        small: Option<f64>,
        #[schemars(range(min = 0.5, max = 1))]
        medium: Option<f64>,
        #[schemars(range(min = 0.5, max = 1))]
        large: Option<f64>,
    }

    /// The rounds in which critics join a long discussion.
    Critics {
        enabled: bool = true,
        #[schemars(range(min = 2, max = 20))]
        contrarian_after_round: u32 = 4,
        #[schemars(range(min = 3, max = 20))]
        simplifier_after_round: u32 = 6,
        /// The simplifier joins only when the scope has more items than this.
        #[schemars(range(min = 2, max = 20))]
        simplifier_scope_threshold: u32 = 5,
        #[schemars(range(min = 4, max = 20))]
        ontologist_after_round: u32 = 8,
    }

    /// The scan of the repository.
    AutoScan {
        enabled: bool = true,
        /// How many levels of folders it maps.
        #[schemars(range(min = 1, max = 5))]
        max_depth: u32 = 2,
        agent: String,
    }

    /// The study of feasibility.
    Research {
        enabled: bool = true,
        agent: String,
        /// How far it goes. Once set, it searches the web only at the depth that `depth_trigger` names.
        depth: Option<Depth>,
        /// How often it may refine its searches.
        max_search_rounds: u32 = 3,
        /// How many searches it may make in a round.
        websearch_quota: u32 = 3,
        web_search_subtask: Option<WebSearch>,
        /// Obsolete: use `web_search_subtask`.
        web_search: Option<OldWebSearch>,
    }

    /// Whether research uses the web.
    WebSearch {
        enabled: bool = true,
        /// `deep` searches only when `depth` is `deep` or unset; `shallow` at every depth.
        depth_trigger: Trigger = Trigger::Deep,
    }

    /// The obsolete settings for the web.
    OldWebSearch {
        deprecated: bool,
        enabled: bool = true,
        max_queries: Value,
        agent: String,
        focus_areas: Vec<String>,
        search_policy: SearchPolicy,
    }

    /// The obsolete rules for when to search.
    SearchPolicy {
        default: Searching = Searching::Search,
        skip_keywords: Vec<String>,
        force_search_keywords: Vec<String>,
    }

    /// Sizes a change by the files that it touches. Off, every change is medium.
    ComplexityRouting {
        enabled: bool = true,
        thresholds: Sizes,
    }

    /// The most files that a change of each size touches.
    Sizes {
        #[schemars(range(min = 1, max = 20))]
        small: u32 = 2,
        #[schemars(range(min = 2, max = 50))]
        medium: u32 = 5,
    }

    /// What the gate from phase 4 to 5 demands of each type of test.
    #[schemars(extend("required" = ["min_test_count_per_type", "required_test_types"]))]
    TestGate {
        /// The fewest new tests of each required type.
        #[schemars(range(min = 1, max = 100))]
        min_test_count_per_type: u32 = 5,
        /// A suite counts for the type that it is named after, else for its `type`. `api` means `integration`.
        required_test_types: Vec<String> = ["unit", "api", "e2e", "ui"].map(String::from).into(),
    }

    /// Settings for one task.
    #[schemars(extend("required" = ["max_retries_per_task"]))]
    SerialTask {
        /// How often a task is tried again before a person is asked.
        #[schemars(range(min = 1, max = 10))]
        max_retries_per_task: u32 = 3,
        /// Has no effect.
        allow_background_parallel: bool = true,
    }

    /// Tasks side by side, each in a worktree.
    Parallel {
        enabled: bool,
        /// The most tasks at once.
        #[schemars(range(min = 1, max = 10))]
        max_agents: u32 = 8,
        /// Also orders tasks that share a file. Off, only `depends_on` does.
        dependency_analysis: bool = true,
        /// Has no effect.
        domain_detection: Detection = Detection::Auto,
        /// The role for a task that no domain claims.
        default_agent: String,
        /// The role of the critic who reads the implementation.
        review_agent: String,
        /// Roles by the start of a task's paths. The longest wins.
        domain_agents: BTreeMap<String, Named>,
    }

    /// Shell text that makes reports. `{change_name}` stands for the change.
    ReportCommands {
        html: String,
        markdown: String,
        allure_generate: String,
    }
}

words! {
    Questioning { Structured, Socratic }
    Initiative { Proactive, Reactive }
    Depth { Basic, Standard, Deep }
    Trigger { Deep, Shallow }
    Searching { Search, Skip }
    Detection { Auto, Explicit }
    ReportFormat { Allure, Custom }
}

impl Research {
    /// It searches the web unless the configuration says otherwise.
    pub fn uses_the_web(&self) -> bool {
        let is_deep = matches!(self.depth, None | Some(Depth::Deep));
        match (&self.web_search_subtask, &self.web_search) {
            (Some(web), _) => web.enabled && (is_deep || web.depth_trigger == Trigger::Shallow),
            (None, Some(old)) => old.enabled && is_deep && old.search_policy.default == Searching::Search,
            (None, None) => is_deep,
        }
    }
}

impl Requirements {
    /// Gives each complexity its threshold: its own, else the common one, else the default.
    pub fn fill_in_clarity(&mut self) {
        let Clarity { small, medium, large } = &mut self.clarity_threshold_overrides;
        for (threshold, default) in [(small, 0.7), (medium, 0.8), (large, 0.85)] {
            *threshold = threshold.or(self.clarity_threshold).or(Some(default));
        }
    }
}
