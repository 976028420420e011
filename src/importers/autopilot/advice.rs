//! What a well-typed configuration can still get wrong, and which of its keys have no effect here.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::config::{Allure, Config};
use super::phases::ReportFormat;
use super::suites::{Kind, Suite};
use super::{coverage, is_placeholder, path};
use crate::problem::{Code, KeyPath, Place, Problem, Problems, Source};

/// Keys that `runner` accepts and does not act on, each with the reason.
const WITHOUT_EFFECT: &[(&str, &str)] = &[
    ("gui", "there is no dashboard: `runner status` shows a run, and a gate waits until a person answers"),
    ("recovery", "`runner resume` always goes on from the run's journal"),
    ("context_management.autocompact_pct", "each step is a fresh agent call, so no long conversation is compacted"),
    ("phases.requirements.research.web_search.max_queries", "obsolete: set `research.websearch_quota`"),
    ("phases.requirements.research.web_search.focus_areas", "obsolete: name them in the phase's `instruction_files`"),
    ("phases.requirements.research.web_search.search_policy.skip_keywords", "obsolete: no keyword decides on a search"),
    ("phases.requirements.research.web_search.search_policy.force_search_keywords", "obsolete, likewise"),
    ("phases.requirements.research.web_search.agent", "obsolete: `research.agent` does the searching"),
    ("phases.testing.parallel", "one designer writes all types, since the pyramid is about their shares"),
    ("phases.implementation.serial_task.allow_background_parallel", "tasks overlap only with `parallel.enabled`"),
    ("phases.implementation.parallel.domain_detection", "tasks are scheduled by their files, not by domain"),
    ("model_strategy", "a note of the original's setup wizard"),
    ("phase1_agent_strategy", "a note of the original's setup wizard"),
    ("phase_agents_strategy", "a note of the original's setup wizard"),
    ("domain_agents_strategy", "a note of the original's setup wizard"),
];

/// A key of the file that changes nothing.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Ignored {
    pub key: String,
    pub why: String,
}

/// The keys that `document` sets in vain, whether always or because of its other keys.
pub fn ignored(config: &Config, document: &Value) -> Vec<Ignored> {
    let mut keys: Vec<(String, &str)> = WITHOUT_EFFECT.iter().map(|(key, why)| ((*key).to_owned(), *why)).collect();
    let is_set = |key: &str| document.pointer(&format!("/{}", key.replace('.', "/"))).is_some_and(|value| value != "");
    let research = "phases.requirements.research";
    if config.phases.requirements.research.web_search_subtask.is_some() {
        keys.retain(|(key, _)| !key.starts_with(research));
        keys.push((format!("{research}.web_search"), "`web_search_subtask` replaces it"));
    }
    for phase in (1..=7).filter(|phase| is_set(&format!("model_routing.phases.phase_{phase}"))) {
        keys.push((format!("model_routing.phase_{phase}"), "the entry under `model_routing.phases` wins"));
    }
    if !document["model_routing"].to_string().contains("\"auto\"") {
        keys.push(("model_routing.default_session_model".into(), "no model orchestrates, and no phase is `auto`"));
    }
    let (unused, why): (&[&str], _) = match config.phases.reporting.format {
        ReportFormat::Allure => (&["html", "markdown"], "`reporting.format` is `allure`"),
        ReportFormat::Custom => (&["allure_generate"], "`reporting.format` is `custom`"),
    };
    keys.extend(unused.iter().map(|name| (format!("phases.reporting.report_commands.{name}"), why)));
    for (name, scan) in &config.async_quality_scans.scans {
        keys.push(if scan.command.trim().is_empty() {
            (format!("async_quality_scans.{name}"), "it has no `command`")
        } else {
            (format!("async_quality_scans.{name}.install_command"), "nothing is installed unasked; the report shows it")
        });
    }
    keys.into_iter().filter(|(key, _)| is_set(key)).map(|(key, why)| Ignored { key, why: why.to_owned() }).collect()
}

/// Gathers warnings about one file.
pub struct Advice<'a> {
    pub source: &'a Arc<Source>,
    pub problems: Problems,
}

impl Advice<'_> {
    pub fn warn(&mut self, code: Code, at: KeyPath, message: impl Into<String>, help: &str) {
        self.problems.push(Problem::warning(code, message).help(help).at(self.source, Place::Key(at)));
    }

    /// Settings that are valid one by one and make no sense together.
    pub fn contradictions(&mut self, config: &Config, suites: &[Suite]) {
        let (pyramid, asking) = (&config.test_pyramid, &config.phases.requirements);
        let (floors, critics, sizes) =
            (&pyramid.hook_floors, &asking.challenge_agents, &asking.complexity_routing.thresholds);
        let (parallel, reporting) = (&config.phases.implementation.parallel, &config.phases.reporting);
        let stricter = "a floor is stricter than the limit that it backs up";
        let found = [
            (
                pyramid.min_unit_pct + pyramid.max_e2e_pct > 100.0,
                "test_pyramid",
                "`min_unit_pct` and `max_e2e_pct` add up to over 100",
                "lower one of them",
            ),
            (
                floors.min_unit_pct > pyramid.min_unit_pct,
                "test_pyramid.min_unit_pct",
                stricter,
                "lower `hook_floors.min_unit_pct`, which is 30 unless set",
            ),
            (
                floors.max_e2e_pct < pyramid.max_e2e_pct,
                "test_pyramid.max_e2e_pct",
                stricter,
                "raise `hook_floors.max_e2e_pct`, which is 40 unless set",
            ),
            (
                floors.min_total_cases > pyramid.min_total_cases,
                "test_pyramid.min_total_cases",
                stricter,
                "lower `hook_floors.min_total_cases`, which is 10 unless set",
            ),
            (
                parallel.enabled && parallel.max_agents < 2,
                "phases.implementation.parallel",
                "parallel tasks have only one agent",
                "raise `max_agents`",
            ),
            (
                reporting.coverage_target == 0.0 && reporting.zero_skip_required,
                "phases.reporting.coverage_target",
                "no test may be skipped, yet no coverage is asked for",
                "set a target",
            ),
            (
                sizes.small >= sizes.medium,
                "phases.requirements.complexity_routing",
                "no change can be medium",
                "set `small` below `medium`",
            ),
            (
                asking.soft_warning_rounds >= asking.max_rounds,
                "phases.requirements.max_rounds",
                "the discussion ends before its reminder",
                "set `soft_warning_rounds` below `max_rounds`",
            ),
            (
                asking.min_qa_rounds > asking.max_rounds,
                "phases.requirements.min_qa_rounds",
                "the discussion is cut off before its fewest rounds",
                "raise `max_rounds`",
            ),
            (
                ![critics.contrarian_after_round, critics.simplifier_after_round, critics.ontologist_after_round]
                    .is_sorted_by(|a, b| a < b),
                "phases.requirements.challenge_agents",
                "the critics are out of order",
                "the contrarian comes first, then the simplifier, then the ontologist",
            ),
        ];
        let is_unmet = |suite: &&Suite| {
            suite.coverage.is_empty()
                && config.test_suites.get(&suite.id).is_some_and(|it| it.coverage == coverage::AUTO)
        };
        for suite in suites.iter().filter(is_unmet) {
            let message = format!("`runner` knows no way to turn on the coverage of `{}`", suite.id);
            let help = "have its command write LCOV or Cobertura, and name that file under `coverage`";
            self.warn(Code::Unmeasured, path("test_suites").key(&suite.id).key("coverage"), message, help);
        }
        for (_, key, message, help) in found.into_iter().filter(|(holds, ..)| *holds) {
            self.warn(Code::Contradiction, path(key), message, help);
        }
        if asking.research.web_search.is_some() {
            let at = path("phases.requirements.research.web_search");
            self.warn(
                Code::ObsoleteKey,
                at,
                "`web_search` is obsolete",
                "replace it with `web_search_subtask: {enabled: true}`",
            );
        }
    }

    pub fn services(&mut self, config: &Config) {
        for (id, service) in &config.services {
            let (url, at) = (service.health_url.to_lowercase(), path("services").key(id).key("health_url"));
            if is_placeholder(&url) {
                let help = "fill it in, or remove the service: a run stops at a service that does not answer";
                self.warn(Code::UnusableService, at, format!("the address of `{id}` still has a placeholder"), help);
            } else if !url.starts_with("http://") && !url.starts_with("https://") {
                let help = "write it like http://localhost:8080/health";
                self.warn(Code::UnusableService, at, format!("the address of `{id}` is not http or https"), help);
            }
        }
    }

    /// What will rest on an agent's word, for want of a report.
    pub fn unmeasured(&mut self, config: &Config, suites: &[Suite], kinds: &[Kind]) {
        if !suites.iter().any(|suite| suite.has_tests) {
            let help = "add one with a `command` that is not empty, and a `type`: without it a run stops in phase 0";
            return self.warn(Code::Unmeasured, path("test_suites"), "there is no test suite", help);
        }
        for suite in suites.iter().filter(|suite| suite.has_tests && !suite.may_be_counted()) {
            let help = "have it write JUnit XML, and name the file under `junit` in `test_suites`. Until then its exit \
                        code is checked, and its counts are the agent's claim";
            let at = match config.test_suites.contains_key(&suite.id) {
                true => path("test_suites").key(&suite.id),
                false => path("phases.implementation.tdd_test_command"),
            };
            self.warn(Code::Unmeasured, at, format!("the tests of `{}` cannot be counted", suite.id), help);
        }
        let lacks_a_suite = |kind: &&Kind| !suites.iter().any(|suite| suite.kind == kind.name);
        for kind in kinds.iter().filter(lacks_a_suite) {
            let at = path("phases.testing.gate.required_test_types");
            let help = "add a suite of that type or name, or drop the type. Until then such tests are never run";
            self.warn(Code::Unmeasured, at, format!("no suite runs the required `{}` tests", kind.name), help);
        }
        for (id, suite) in &config.test_suites {
            if !suite.allure_post.is_empty() && suite.allure != Allure::JunitXml {
                let at = path("test_suites").key(id).key("allure_post");
                self.warn(
                    Code::Contradiction,
                    at,
                    "`allure_post` is for `allure: junit_xml`",
                    "set that, or remove it",
                );
            }
        }
    }
}
