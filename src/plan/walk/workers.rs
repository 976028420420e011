//! Worker steps: who is started, on which model, and why.

use super::{Cursor, Tally, Walker};
use crate::pipeline::TierChoice;
use crate::pipeline::compiled::AgentCall;
use crate::plan::outline::Prompt;
use crate::plan::{Case, Node, PlannedWorker, Route, UpperBound, Worker, agents, route};
use crate::policy::{Access, Effort};
use crate::problem::Code;

impl Walker<'_> {
    pub(super) fn worker(&mut self, call: &AgentCall, cursor: &Cursor, case: &mut Case, node: &mut Node) -> Tally {
        let AgentCall {
            worker: name,
            prompt: template,
            continue_from,
            diff_from,
            diff_exclude,
            tier: _,
            effort,
            paths,
            protect,
            outputs: _,
        } = call;
        self.evaluate_templates(cursor, [("diff_from", diff_from.as_ref())]);
        self.optional(cursor, "diff_exclude", diff_exclude);
        if !template.is_empty() {
            self.rendered(cursor, "prompt", template);
            let prompt = node
                .prompt
                .get_or_insert_with(|| Prompt { template: template.0.clone(), partial_contexts: Vec::new() });
            prompt.partial_contexts.push((cursor.path.clone(), cursor.partial_context.clone()));
        }
        let profiles = &cursor.resources.workers;
        let effort = self.optional(cursor, "effort", effort);
        let possible: Vec<_> = match self.rendered(cursor, "worker", name) {
            None => {
                case.headline = format!("{}, decided at run time", name.trim());
                profiles.iter().map(|(name, worker)| (name.as_str(), worker)).collect()
            }
            Some(name) => match cursor.resources.worker(&name) {
                Ok((name, worker)) => {
                    self.describe(call, (name, worker), effort, cursor, case);
                    vec![(name, worker)]
                }
                Err(unknown) => {
                    self.would_fail(cursor, "worker", &unknown);
                    Vec::new()
                }
            },
        };
        for (key, label, globs) in [("paths", "may change only", paths), ("protect", "may not change", protect)] {
            let globs = self.optional(cursor, key, globs).filter(|globs| !globs.is_empty());
            case.details.extend(globs.map(|globs| format!("{label} {}", globs.patterns().join(", "))));
        }
        case.details.extend(continue_from.as_ref().map(|id| format!("continues the conversation of {id}")));
        for (name, worker) in &possible {
            self.enlist(name, worker, effort, cursor);
            for (name, fallback) in worker.fallback.iter().filter_map(|name| profiles.get_key_value(name)) {
                self.enlist(name, fallback, effort, cursor);
            }
        }
        let exclusive = possible.iter().any(|(_, worker)| worker.access == Access::Write);
        self.found.commits |= exclusive;
        Tally { calls: UpperBound::ONE.times(Some((!cursor.withheld).into())), exclusive, ..Tally::default() }
    }

    fn describe(
        &mut self,
        call: &AgentCall,
        (name, worker): (&str, &Worker),
        effort: Option<Effort>,
        cursor: &Cursor,
        case: &mut Case,
    ) {
        let Some(first) = self.route(worker, call.tier.as_ref(), effort, 0, cursor) else {
            case.headline = format!("{name}: {}, tier decided at run time", worker.agent);
            case.details.extend(call.tier.iter().chain(&worker.tier).take(1).flat_map(rules));
            case.details
                .extend((worker.escalate && cursor.rounds > 1).then(|| "one tier up after each failed round".into()));
            return;
        };
        self.enlist(name, worker, first.effort, cursor);
        case.headline = format!("{name}: {} {}", worker.agent, model(&first));
        case.tier = Some(format!("tier {}: {}", first.tier, first.reason));
        case.details.extend(case.tier.clone());
        let mut tier = first.tier;
        let climbs = if worker.escalate { cursor.rounds.min(cursor.resources.tiers.len() as u32) } else { 0 };
        for failed in 1..climbs {
            let next = self.route(worker, call.tier.as_ref(), effort, failed, cursor);
            let Some(next) = next.filter(|next| next.tier != tier) else { break };
            case.details.push(format!("escalates in round {} to {}: {}", failed + 1, next.tier, model(&next)));
            tier = next.tier;
        }
        for (name, fallback) in worker.fallback.iter().filter_map(|name| cursor.resources.workers.get_key_value(name)) {
            let chosen = self.route(fallback, call.tier.as_ref(), effort, 0, cursor);
            let chosen = chosen.map_or("(tier decided at run time)".to_owned(), |route| model(&route));
            case.details.push(format!("falls back to {name}: {} {chosen}", fallback.agent));
        }
    }

    fn route(
        &mut self,
        worker: &Worker,
        tier: Option<&TierChoice>,
        effort: Option<Effort>,
        failed: u32,
        cursor: &Cursor,
    ) -> Option<Route> {
        if worker.agent.is_empty() {
            return None;
        }
        let key = if tier.is_some() { "tier" } else { "worker" };
        self.known(cursor, key, |context| route(&cursor.resources.tiers, worker, tier, effort, failed, context))
    }

    /// Notes that a profile can be started.
    fn enlist(&mut self, name: &str, worker: &Worker, effort: Option<Effort>, cursor: &Cursor) {
        if worker.agent.is_empty() {
            if !self.problems.iter().any(|problem| problem.code == Code::NoAgent) {
                self.problems.push(agents::none_installed());
            }
            return;
        }
        let workers = &mut self.found.outline.workers;
        let index =
            workers.iter().position(|staff| staff.name == name && staff.profile == *worker).unwrap_or_else(|| {
                let (unenforced, billing, setup) = Default::default();
                workers.push(PlannedWorker {
                    name: name.to_owned(),
                    profile: worker.clone(),
                    effort: None,
                    variables: worker.pass_env.clone(),
                    unenforced,
                    billing,
                    setup,
                });
                workers.len() - 1
            });
        let variables = &mut workers[index].variables;
        variables.retain(|name| !cursor.secrets.contains(name));
        variables.extend_from_slice(&cursor.secrets);
        let of_any_tier = || cursor.resources.tiers.iter().filter_map(|tier| tier.effort).max();
        workers[index].effort = workers[index].effort.max(effort.or(worker.effort).or_else(of_any_tier));
    }
}

fn model(route: &Route) -> String {
    route.effort.map_or(route.model.clone(), |effort| format!("{}, effort {effort}", route.model))
}

/// A choice of tier as it was written, one line for each rule.
fn rules(choice: &TierChoice) -> Vec<String> {
    match choice {
        TierChoice::Named(name) => vec![format!("tier {}", name.trim())],
        TierChoice::Rules(rules) => rules
            .iter()
            .map(|rule| match &rule.when {
                Some(condition) => format!("tier {} if {}", rule.tier.trim(), condition.trim()),
                None => format!("tier {} otherwise", rule.tier.trim()),
            })
            .collect(),
    }
}
