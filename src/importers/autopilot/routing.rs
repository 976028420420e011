//! `model_routing` in its three forms, turned into one table: the tier of each attempt at each phase, and why.
//!
//! The configuration names Claude's models. Each stands for its tier, so that the same file serves every agent.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::policy::Effort;

/// The first attempt at a task and the most retries that it can have.
const ATTEMPTS: usize = 11;

/// A word, or the map that says more.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum WordOr<Map, Word = Level> {
    Word(Word),
    Map(Map),
}

impl<Map: JsonSchema, Word: JsonSchema> JsonSchema for WordOr<Map, Word> {
    fn schema_name() -> Cow<'static, str> {
        format!("WordOr{}", Map::schema_name()).into()
    }

    /// Unlike `anyOf`, this tells a validator which of the two was meant.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (word, map) = (generator.subschema_for::<Word>(), generator.subschema_for::<Map>());
        json_schema!({"if": {"type": "string"}, "then": word, "else": map})
    }
}

words! {
    /// A tier, a model that stands for its tier, or the old names `heavy` (deep) and `light` (standard).
    Level { Fast, Standard, Deep, Auto, Haiku, Sonnet, Opus, Opusplan, Heavy, Light }
    #[derive(PartialOrd, Ord)]
    Tier { Fast, Standard, Deep }
}

section! {
    /// Which model each phase gets.
    ModelRouting {
        /// `false` leaves each phase its default.
        enabled: bool = true,
        /// What `auto` stands for: standard unless set.
        default_session_model: Option<Level>,
        /// For phases that name none.
        default_subagent_model: Option<Level>,
        /// Takes over while a model is unavailable: sonnet unless set.
        fallback_model: Option<Level>,
        phases: ByPhase,
        /// For phase 6.5, which is deep unless set.
        code_review: Option<WordOr<Entry>>,
        phase_1: Option<Level>,
        phase_2: Option<Level>,
        phase_3: Option<Level>,
        phase_4: Option<Level>,
        phase_5: Option<Level>,
        phase_6: Option<Level>,
        phase_7: Option<Level>,
    }

    /// A tier, or more, for each phase. It wins over the flat `phase_N` keys.
    ByPhase {
        phase_1: Option<WordOr<Entry>>,
        phase_2: Option<WordOr<Entry>>,
        phase_3: Option<WordOr<Entry>>,
        phase_4: Option<WordOr<Entry>>,
        phase_5: Option<WordOr<Entry>>,
        phase_6: Option<WordOr<Entry>>,
        phase_7: Option<WordOr<Entry>>,
    }

    /// The routing of one phase.
    Entry {
        tier: Option<Level>,
        /// The model of the first attempt.
        model: Option<Level>,
        /// The effort of every attempt.
        effort: Option<Effort>,
        /// The least tier of a retry.
        escalate_on_failure_to: Option<Level>,
    }
}

/// A tier, and why.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Choice {
    tier: Tier,
    reason: String,
}

/// The routing of one phase. Its own choice is that of the first attempt at a medium change.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Route {
    #[serde(flatten)]
    first: Choice,
    effort: Option<Effort>,
    /// By the change's complexity, then by the number of failures so far.
    attempts: BTreeMap<&'static str, Vec<Choice>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Routing {
    /// `phase_1` to `phase_7`, with `phase_5_5` and `phase_6_5`.
    routing: BTreeMap<&'static str, Route>,
    fallback: Choice,
}

crate::display_as_serialized!(Level, Tier);

impl Routing {
    pub fn of(written: Option<&WordOr<ModelRouting>>) -> Self {
        let (rules, for_all) = match written {
            Some(WordOr::Map(rules)) if rules.enabled => (rules.clone(), "model_routing.default_subagent_model"),
            Some(WordOr::Word(level)) => {
                (ModelRouting { default_subagent_model: Some(*level), ..ModelRouting::default() }, "model_routing")
            }
            _ => (ModelRouting::default(), ""),
        };
        let common = rules.default_subagent_model.map(|level| (level, for_all.to_owned()));
        let by = &rules.phases;
        let numbered = [
            ("phase_1", &by.phase_1, rules.phase_1, Tier::Deep),
            ("phase_2", &by.phase_2, rules.phase_2, Tier::Fast),
            ("phase_3", &by.phase_3, rules.phase_3, Tier::Fast),
            ("phase_4", &by.phase_4, rules.phase_4, Tier::Standard),
            ("phase_5", &by.phase_5, rules.phase_5, Tier::Deep),
            ("phase_6", &by.phase_6, rules.phase_6, Tier::Fast),
            ("phase_7", &by.phase_7, rules.phase_7, Tier::Fast),
        ];
        let mut phases = BTreeMap::new();
        for (name, entry, flat, default) in numbered {
            let otherwise = flat.map(|level| (level, format!("model_routing.{name}"))).or(common.clone());
            let key = format!("model_routing.phases.{name}");
            phases.insert(name, rules.route(entry.as_ref(), &key, otherwise, default));
        }
        // The configuration has no keys of the phases' form for these two, and judging work takes the strongest model.
        phases.insert("phase_5_5", rules.route(None, "", None, Tier::Deep));
        phases.insert(
            "phase_6_5",
            rules.route(rules.code_review.as_ref(), "model_routing.code_review", None, Tier::Deep),
        );
        let fallback = match rules.fallback_model {
            Some(level) => rules.choose(level, "model_routing.fallback_model"),
            None => Choice { tier: Tier::Standard, reason: "the default fallback".to_owned() },
        };
        Self { routing: phases, fallback }
    }
}

impl ModelRouting {
    fn tier(&self, level: Level) -> Tier {
        match level {
            Level::Fast | Level::Haiku => Tier::Fast,
            Level::Standard | Level::Sonnet | Level::Light => Tier::Standard,
            Level::Deep | Level::Opus | Level::Opusplan | Level::Heavy => Tier::Deep,
            Level::Auto => self
                .default_session_model
                .filter(|level| *level != Level::Auto)
                .map_or(Tier::Standard, |l| self.tier(l)),
        }
    }

    fn choose(&self, level: Level, key: &str) -> Choice {
        Choice { tier: self.tier(level), reason: format!("{key} is {level}") }
    }

    fn route(
        &self,
        entry: Option<&WordOr<Entry>>,
        key: &str,
        otherwise: Option<(Level, String)>,
        default: Tier,
    ) -> Route {
        let entry = match entry {
            Some(WordOr::Word(level)) => Entry { tier: Some(*level), ..Entry::default() },
            Some(WordOr::Map(entry)) => entry.clone(),
            None => Entry::default(),
        };
        let set = entry.tier.or(entry.model).map(|level| (level, key.to_owned())).or(otherwise);
        let attempts = |complexity: &'static str| {
            let base = match (&set, default, complexity) {
                (Some((level, key)), ..) => self.choose(*level, key),
                (None, Tier::Fast, "large") => Choice { tier: Tier::Standard, reason: "a large change".to_owned() },
                (None, Tier::Standard, "small") => Choice { tier: Tier::Fast, reason: "a small change".to_owned() },
                (None, tier, _) => Choice { tier, reason: "the phase's default".to_owned() },
            };
            let escalates = !matches!(set, Some((Level::Auto, _)));
            let attempt = |failures| match entry.model {
                Some(model) if failures == 0 && self.tier(model) != base.tier => {
                    self.choose(model, &format!("{key}.model"))
                }
                _ if failures > 0 && escalates => self.escalate(&base, failures, entry.escalate_on_failure_to, key),
                _ => base.clone(),
            };
            (complexity, (0..ATTEMPTS).map(attempt).collect::<Vec<_>>())
        };
        let attempts = BTreeMap::from(["small", "medium", "large"].map(attempts));
        Route { first: attempts["medium"][0].clone(), effort: entry.effort, attempts }
    }

    fn escalate(&self, base: &Choice, failures: usize, asked: Option<Level>, key: &str) -> Choice {
        let earned = match (base.tier, failures) {
            (Tier::Fast, 1..=2) | (Tier::Standard, 1) => Tier::Standard,
            _ => Tier::Deep,
        };
        let after = if failures == 1 { "1 failure".to_owned() } else { format!("{failures} failures") };
        let from = format!("escalated from {} after {after}", base.tier);
        match asked.map(|level| self.tier(level)) {
            Some(tier) if tier > earned => Choice { tier, reason: format!("{from}, by {key}.escalate_on_failure_to") },
            _ if earned > base.tier => Choice { tier: earned, reason: from },
            _ => base.clone(),
        }
    }
}
