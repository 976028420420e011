//! `for_each` and `integrate`: the items, their order, and how conflicts between them are settled.

use minijinja::Value;

use super::{Cursor, Tally, Walker, shown};
use crate::ids::StepPath;
use crate::pipeline::compiled::{AgentCall, ForEach, Integrate, Step};
use crate::pipeline::{ConflictRules, StepId, Template};
use crate::plan::items::{self, Evaluator as _, Expansion, ListItem};
use crate::plan::{Case, Item, Node, UpperBound};
use crate::problem::{Code, Problem};
use crate::{digest, order};

/// The most steps of a plan, counting each once for every item that is known.
const MOST_VISITS: usize = 250_000;

/// The most items of a `for_each` or an `integrate`, when the walk last passed it.
pub(super) struct ItemCount {
    most: Option<u64>,
    /// The item of an outer list that the walk was in. For another one, the count says nothing.
    within: StepPath,
}

impl Walker<'_> {
    pub(super) fn for_each(
        &mut self,
        step: &Step,
        each: &ForEach,
        cursor: &Cursor,
        case: &mut Case,
        node: &mut Node,
    ) -> Tally {
        let id = cursor.step_id();
        let cursor = &cursor.under("for_each");
        let expansion =
            items::expand(each, &cursor.partial_context).map_err(|error| self.would_fail(cursor, "items", &error));
        let expansion = expansion.ok().flatten();
        let count = match &expansion {
            Some(expansion) => Some(expansion.items.len() as u64),
            None => self.inherited_count(&id, cursor),
        };
        self.note_count(id, count, cursor);
        let most_merges = most_merges(each, expansion.as_ref(), count);
        let worktree = self.setting(cursor, "worktree", &each.worktree);
        let at_once =
            self.optional(cursor, "concurrency", &each.concurrency).map_or(self.plan.concurrency, usize::from);

        let (mut sum, mut most_commits) = (Tally::default(), Some(0));
        match expansion {
            Some(expansion) => {
                let count = expansion.items.len();
                case.headline = format!("{count} item{}", if count == 1 { "" } else { "s" });
                for inner in self.item_cursors(each, expansion, cursor, node) {
                    let item = self.sequence(&each.steps, &inner, &mut node.steps);
                    most_commits = most_commits.zip(item.commits.known()).map(|(most, own)| own.max(most));
                    sum = sum.plus(item);
                    if self.visits > MOST_VISITS {
                        let message = format!("the items make over {MOST_VISITS} steps, which is the limit");
                        self.report(cursor, "items", Problem::error(Code::TooLarge, message));
                        break;
                    }
                }
            }
            None => {
                let inner = Cursor {
                    partial_context: cursor.partial_context.with_unknown_item(&each.item_name, &each.r#let),
                    certain: false,
                    ..cursor.under("steps")
                };
                let once = self.sequence(&each.steps, &inner, &mut node.steps);
                case.headline = "items decided at run time".to_owned();
                case.details.push(format!("from {}", each.items.trim()));
                if once.calls.most > 0 && !once.calls.open {
                    case.details.push(format!("agent calls for each item: at most {}", once.calls.most));
                }
                (sum, most_commits) = (once.times(count), once.commits.known());
            }
        }
        self.item_commits.insert(step.id.clone(), most_commits);

        let several = count.is_none_or(|count| count > 1);
        if several {
            case.headline += &if at_once == 1 { ", one at a time".to_owned() } else { format!(", {at_once} at once") };
        }
        if worktree == Some(false) && sum.exclusive && several && at_once > 1 {
            let message = format!("the items of `{}` take turns wherever one of their steps writes", step.id);
            let help = "give each its own with `worktree: true`, or say `concurrency: 1`";
            self.report(cursor, "items", Problem::warning(Code::Serialised, message).help(help));
        }
        if worktree != Some(false) {
            self.refuse_here(cursor, "worktree", "gives each item a branch");
            case.headline += &match worktree {
                Some(_) => ", each on its own branch".to_owned(),
                None => format!(", on their own branches if {}", shown(worktree, &each.worktree)),
            };
            sum.exclusive = false;
        }
        case.details.extend(each.partial.then(|| "later steps go on with the items that passed".to_owned()));
        case.details
            .extend(each.alternatives.then(|| "the items are alternatives: one that passes is enough".to_owned()));
        if let Some(merge) = &each.merge {
            let cursor = Cursor {
                partial_context: cursor.partial_context.with_unknown_item(&each.item_name, &each.r#let),
                ..cursor.under("merge")
            };
            let settled = self.conflict_rules(merge, &cursor, case, node);
            if let Some(check) = &merge.check {
                case.details.push(format!("checks a resolution: {}", self.program(check, &cursor, "check")));
            }
            let take_overs = if each.take_over.is_some() { self.plan.earlier.len() } else { 0 };
            let merges = most_merges.map(|merges| merges + take_overs as u64);
            sum.calls = sum.calls.plus(settled.times(merges));
        }
        sum
    }

    /// The most items of a step that goes through the items of an earlier one. They are not known yet, but their
    /// number may be.
    fn inherited_count(&self, step: &StepId, cursor: &Cursor) -> Option<u64> {
        let count_of = |source| self.item_counts.get(source).filter(|count| cursor.path.is_within(&count.within))?.most;
        let counts: Option<Vec<u64>> = self.references.item_sources(step)?.iter().map(count_of).collect();
        counts?.into_iter().max()
    }

    fn note_count(&mut self, step: StepId, most: Option<u64>, cursor: &Cursor) {
        self.item_counts.insert(step, ItemCount { most, within: cursor.item_path.clone() });
    }

    /// A cursor for each item, in dependency order. The items are added to `node`, and their mistakes are reported.
    fn item_cursors<'a>(
        &mut self,
        each: &ForEach,
        expansion: Expansion,
        cursor: &Cursor<'a>,
        node: &mut Node,
    ) -> Vec<Cursor<'a>> {
        for mistake in &expansion.mistakes {
            self.would_fail(cursor, mistake.field, &mistake.error);
        }
        for item in &expansion.items {
            // An item that has no name of its own is known only by what it holds.
            let name = match each.key.is_none() && items::as_name(&item.value).is_none() {
                true => digest::of_value(&serde_json::to_value(&item.value).ok()),
                false => item.key.clone(),
            };
            self.found.items.push((cursor.path.clone(), name));
        }
        let mut depths = vec![0; expansion.items.len()];
        let (mut cursors, mut listed) = (Vec::new(), Vec::new());
        for index in order::sorted(&expansion.graph()) {
            let ListItem { value, key, needs, need_indexes, .. } = &expansion.items[index];
            depths[index] = need_indexes.iter().map(|&need| depths[need] + 1).max().unwrap_or(0);
            listed.push(Item { key: key.clone(), title: title(value), needs: needs.clone(), depth: depths[index] });
            let inner = Cursor {
                partial_context: cursor.partial_context.with_item(each, value.clone()),
                path: cursor.path.indexed(key),
                item_path: cursor.path.indexed(key),
                item: Some(cursor.item.as_ref().map_or(key.clone(), |outer| format!("{outer}/{key}"))),
                ..cursor.clone()
            };
            if let Some(version) = &each.take_over {
                self.known(&inner, "take_over", |context| version.evaluate_shared(context));
            }
            cursors.push(Cursor { at: inner.at.key("steps"), ..inner });
        }
        // A list inside another's items differs from one to the next, so only the outer one is listed.
        if cursor.item.is_none() {
            node.items = listed;
        }
        cursors
    }

    pub(super) fn integrate(
        &mut self,
        integrate: &Integrate,
        cursor: &Cursor,
        case: &mut Case,
        node: &mut Node,
    ) -> Tally {
        self.refuse_here(cursor, "integrate", "lands branches");
        self.found.commits = true;
        let count = self.inherited_count(&cursor.step_id(), cursor);
        self.note_count(cursor.step_id(), count, cursor);
        let cursor = cursor.under("integrate");
        case.headline = match &integrate.pick {
            Some(pick) => match self.known(&cursor, "pick", |context| items::names(&integrate.pick, context)) {
                Some(keys) => format!("only {} of the branches of {}", keys.join(", "), integrate.from),
                None => format!("the branch of {} that {} names", integrate.from, pick.trim()),
            },
            None => format!("the branches of {}, in dependency order", integrate.from),
        };
        let calls = self.conflict_rules(&integrate.merge, &cursor, case, node);
        if let Some(check) = &integrate.merge.check {
            case.add_conflict_rule(format!("checks the whole: {}", self.program(check, &cursor, "check")));
        }
        let commits_of_item = self.item_commits.get(&integrate.from).copied().flatten();
        let commits = UpperBound::ONE.times(count.zip(commits_of_item).map(|(items, commits)| items * commits.max(1)));
        Tally { calls: calls.times(commits.known()), commits, exclusive: true, ..Tally::default() }
    }

    /// Describes how conflicts are settled, and gives the calls for one conflict.
    fn conflict_rules(
        &mut self,
        rules: &ConflictRules,
        cursor: &Cursor,
        case: &mut Case,
        node: &mut Node,
    ) -> UpperBound {
        self.optional(cursor, "secrets", &rules.secrets);
        for rule in self.setting(cursor, "regenerate", &rules.regenerate).unwrap_or_default() {
            let command = self.program(&rule.run, cursor, "regenerate");
            case.add_conflict_rule(format!("regenerates {}: {command}", rule.paths.patterns().join(", ")));
        }
        let Some(resolve) = &rules.resolve else { return UpperBound::default() };
        let cursor = cursor.under("resolve");
        let (calls, resolver) = self.conflict_worker(&resolve.worker, &resolve.prompt, &cursor, node);
        case.add_conflict_rule(format!("conflicts go to {resolver}"));
        let Some(review) = &resolve.review else { return calls };
        let (reviews, reviewer) = self.conflict_worker(&review.worker, &review.prompt, &cursor.under("review"), node);
        case.add_conflict_rule(format!("their resolution is reviewed by {reviewer}"));
        calls.plus(reviews)
    }

    /// The calls that a worker makes for one conflict, and a description of that worker.
    fn conflict_worker(
        &mut self,
        worker: &Template,
        prompt: &Option<Template>,
        cursor: &Cursor,
        node: &mut Node,
    ) -> (UpperBound, String) {
        let (worker, prompt) = (worker.clone(), prompt.clone().unwrap_or_default());
        let (call, mut case) = (AgentCall { worker, prompt, ..AgentCall::default() }, Case::default());
        let partial_context = cursor.partial_context.clone().hiding("conflicts").hiding("conflicting_commits");
        let calls = self.worker(&call, &Cursor { rounds: 1, partial_context, ..cursor.clone() }, &mut case, node).calls;
        (calls, case.headline)
    }
}

fn title(item: &Value) -> Option<String> {
    ["title", "name"].iter().find_map(|field| Some(item.get_attr(field).ok()?.as_str()?.to_owned()))
}

/// How often the branches of prerequisites may have to be merged: once for each of an item's needs after its first.
/// How many commits a `base` names is known only at run time.
fn most_merges(each: &ForEach, expansion: Option<&Expansion>, count: Option<u64>) -> Option<u64> {
    match expansion.filter(|expansion| expansion.is_exact) {
        _ if each.base.is_some() => None,
        Some(exact) => Some(exact.items.iter().map(|item| item.needs.len().saturating_sub(1) as u64).sum()),
        // Each item may need all those before it.
        None if each.needs.is_some() => count.map(|count| (0..count.saturating_sub(1)).sum()),
        None => count.map(|_| 0),
    }
}
