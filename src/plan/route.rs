//! Chooses the tier and model of a call, and says why.

use serde::Serialize;

use super::{ResolvedTier, Worker};
use crate::pipeline::TierChoice;
use crate::policy::Effort;
use crate::problem::suggest;
use crate::template::{self, Context, TemplateError};

const DEFAULT_TIER: &str = "standard";

/// The model for one call, and why.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Route {
    pub tier: String,
    pub model: String,
    pub effort: Option<Effort>,
    pub reason: String,
}

/// Chooses the model. `tier` and `effort` are the step's own, and `failed_rounds` is what `escalate` climbs by.
pub fn route(
    tiers: &[ResolvedTier],
    worker: &Worker,
    tier: Option<&TierChoice>,
    effort: Option<Effort>,
    failed_rounds: u32,
    context: &Context,
) -> Result<Route, TemplateError> {
    let (name, mut reason) = match choose(tier, "the step", context)? {
        Some(chosen) => chosen,
        None => choose(worker.tier.as_ref(), "the profile", context)?
            .unwrap_or_else(|| (DEFAULT_TIER.to_owned(), "the default tier".to_owned())),
    };
    let agent = &worker.agent;
    let start = position(tiers, agent, &name)?;
    let first = &tiers[start];
    let model = first.models.get(agent).ok_or_else(|| {
        let name = &first.name;
        TemplateError::new(format!("the tier `{name}` has no model for `{agent}`: set `models.{name}.{agent}`"))
    })?;
    let climb = if worker.escalate { failed_rounds as usize } else { 0 };
    let stronger = tiers[start + 1..].iter().filter_map(|tier| Some((tier, tier.models.get(agent)?)));
    let (chosen, model) = stronger.take(climb).last().unwrap_or((first, model));
    if chosen.name != first.name {
        let rounds = if failed_rounds == 1 { "round" } else { "rounds" };
        reason = format!("escalated from {} after {failed_rounds} failed {rounds}", first.name);
    }
    Ok(Route {
        tier: chosen.name.clone(),
        model: model.clone(),
        effort: effort.or(worker.effort).or(chosen.effort),
        reason,
    })
}

/// The name that a choice gives, with its reason. No matching rule, or a blank name, leaves the choice to the next.
fn choose(choice: Option<&TierChoice>, by: &str, context: &Context) -> Result<Option<(String, String)>, TemplateError> {
    let (name, reason) = match choice {
        None => return Ok(None),
        Some(TierChoice::Named(name)) if template::is_template(name) => (name, format!("from {}", name.trim())),
        Some(TierChoice::Named(name)) => (name, format!("set by {by}")),
        Some(TierChoice::Rules(rules)) => {
            let applies = |rule: &crate::pipeline::TierRule| {
                rule.when.as_ref().map_or(Ok(true), |condition| condition.holds(context))
            };
            let first = rules.iter().find_map(|rule| applies(rule).map(|yes| yes.then_some(rule)).transpose());
            let Some(rule) = first.transpose()? else { return Ok(None) };
            let reason = match (&rule.reason, &rule.when) {
                (Some(reason), _) => reason.render(context)?.trim().to_owned(),
                (None, Some(condition)) => format!("because {}", condition.trim()),
                (None, None) => "no earlier rule applies".to_owned(),
            };
            (&rule.tier, reason)
        }
    };
    let name = name.render(context)?.trim().to_owned();
    Ok((!name.is_empty()).then_some((name, reason)))
}

/// The tier with this name, or else the weakest that has this model. Another agent's model stands for its tier, so
/// that a choice still holds when a fallback takes over.
fn position(tiers: &[ResolvedTier], agent: &str, name: &str) -> Result<usize, TemplateError> {
    let find = |fits: &dyn Fn(&ResolvedTier) -> bool| tiers.iter().position(fits);
    let found = find(&|tier| tier.name == name)
        .or_else(|| find(&|tier| tier.models.get(agent).is_some_and(|model| model == name)))
        .or_else(|| find(&|tier| tier.models.values().any(|model| model == name)));
    found.ok_or_else(|| {
        let models = tiers.iter().filter_map(|tier| tier.models.get(agent).filter(|model| **model != tier.name));
        let choices = tiers.iter().map(|tier| &tier.name).chain(models).map(String::as_str);
        TemplateError::new(format!("`{name}` is neither a tier nor a model of the matrix: {}", suggest(name, choices)))
    })
}
