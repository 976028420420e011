//! `for_each` and `integrate`: the items, their order, and how conflicts between them are settled.

use std::collections::HashMap;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::{Spot, Tally, Walker, shown};
use crate::pipeline::{ForEach, Integrate, Regenerate, Resolve, Setting, Step};
use crate::plan::{Calls, Case, Item, Node};
use crate::problem::{Problem, suggest};
use crate::template::{self, Context, TemplateError};
use crate::{digest, order};

/// The most items of one `for_each`.
pub const MOST_ITEMS: usize = 20_000;
/// The most steps of a plan, counting each once for every item that is known.
const MOST_VISITS: usize = 250_000;

/// The key of the item at `index`. `context` holds the item under its name.
pub fn item_key(each: &ForEach, index: usize, item: &Value, context: &Context) -> Result<String, TemplateError> {
    let Some(key) = &each.key else { return Ok(word(item).unwrap_or_else(|| (index + 1).to_string())) };
    let given = template::evaluate_shared(key, context)?;
    word(&given)
        .ok_or_else(|| TemplateError::new(format!("a key must be text or a number, but `{}` gave {given}", &**key)))
}

fn word(value: &Value) -> Option<String> {
    matches!(value.kind(), ValueKind::String | ValueKind::Number).then(|| value.to_string())
}

fn list(expression: &str, context: &Context) -> Result<Vec<Value>, TemplateError> {
    let value = template::evaluate_shared(expression, context)?;
    let items = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable).then(|| value.try_iter().ok()).flatten();
    let refused =
        || TemplateError::new(format!("`{}` must give a list, not {:.80}", expression.trim(), value.to_string()));
    let items: Vec<_> = items.ok_or_else(refused)?.take(MOST_ITEMS + 1).collect();
    if items.len() > MOST_ITEMS {
        return Err(TemplateError::new(format!("`{}` gives over {MOST_ITEMS} items, the limit", expression.trim())));
    }
    Ok(items)
}

impl Walker<'_> {
    pub(super) fn for_each(
        &mut self,
        step: &Step,
        each: &ForEach,
        spot: &Spot,
        case: &mut Case,
        node: &mut Node,
    ) -> Tally {
        let name = each.name.as_deref().unwrap_or("item");
        let items = self.known(spot, "items", |context| list(&each.items, context));
        // The items of an earlier list are not known yet, but their number is.
        let earlier = each.items.trim().strip_prefix("steps.").and_then(|rest| rest.strip_suffix(".items"));
        let count = items.as_ref().map(|items| items.len() as u64).or_else(|| *self.counts.get(earlier?)?);
        self.counts.insert(step.id.clone(), count);
        let worktree = self.setting(spot, "worktree", &each.worktree);
        let at_once = self.optional(spot, "concurrency", &each.concurrency).map_or(self.plan.concurrency, usize::from);

        let mut sum = Tally::default();
        match items {
            Some(items) => {
                case.headline = format!("{} item{}", items.len(), if items.len() == 1 { "" } else { "s" });
                for inner in self.ordered(each, name, items, spot, node) {
                    sum = sum.plus(self.sequence(&each.steps, &inner, &mut node.steps));
                    if self.visits > MOST_VISITS {
                        let message = format!("the items make over {MOST_VISITS} steps, which is the limit");
                        self.report(spot, "items", Problem::error("too-large", message));
                        break;
                    }
                }
            }
            None => {
                let inner = Spot { sight: spot.sight.clone().hiding(name), certain: false, ..spot.under("steps") };
                let once = self.sequence(&each.steps, &inner, &mut node.steps);
                case.headline = "items decided at run time".to_owned();
                case.details.push(format!("from {}", each.items.trim()));
                if once.calls.most > 0 && !once.calls.open {
                    case.details.push(format!("agent calls for each item: at most {}", once.calls.most));
                }
                sum = once.times(count);
            }
        }

        let several = count.is_none_or(|count| count > 1);
        if several {
            case.headline += &if at_once == 1 { ", one at a time".to_owned() } else { format!(", {at_once} at once") };
        }
        if worktree == Some(false) && sum.exclusive && several && at_once > 1 {
            let message = format!("the items of `{}` take turns wherever one of their steps writes", step.id);
            let help = "give each its own with `worktree: true`, or say `concurrency: 1`";
            self.report(spot, "items", Problem::warning("serialised", message).help(help));
        }
        if worktree != Some(false) {
            self.refuse_here(spot, "worktree", "gives each item a branch");
            case.headline += &match worktree {
                Some(_) => ", each on its own branch".to_owned(),
                None => format!(", on their own branches if {}", shown(worktree, &each.worktree)),
            };
            sum.exclusive = false;
        }
        case.details.extend(each.partial.then(|| "later steps go on with the items that passed".to_owned()));
        if let Some(merge) = &each.merge {
            let settled = self.settle(&merge.regenerate, merge.resolve.as_ref(), &spot.under("merge"), case, node);
            let take_overs = if each.take_over.is_some() { self.plan.earlier.len() } else { 0 };
            let merges = match count {
                // Each item may need all those before it.
                Some(count) if node.items.is_empty() && each.needs.is_some() => {
                    (0..count.saturating_sub(1) as usize).sum()
                }
                _ => node.items.iter().map(|item| item.needs.len().saturating_sub(1)).sum::<usize>(),
            } + take_overs;
            sum.calls = sum.calls.plus(settled.times(count.map(|_| merges as u64)));
        }
        sum
    }

    /// A spot for each item, in dependency order. The items are added to `node`.
    fn ordered<'a>(
        &mut self,
        each: &ForEach,
        name: &str,
        items: Vec<Value>,
        spot: &Spot<'a>,
        node: &mut Node,
    ) -> Vec<Spot<'a>> {
        let (mut spots, mut listed, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, item) in items.into_iter().enumerate() {
            let own = Spot { sight: spot.sight.clone().with(name, item.clone()), ..spot.clone() };
            let key = self.known(&own, "key", |context| item_key(each, index, &item, context));
            let key = key.unwrap_or_else(|| format!("#{}", index + 1));
            // An item that has no name of its own is known only by what it holds.
            let content = (each.key.is_none() && word(&item).is_none()).then(|| serde_json::to_value(&item).ok());
            self.found.items.push((spot.path.clone(), content.map_or_else(|| key.clone(), |it| digest::of_value(&it))));
            if places.insert(key.clone(), index).is_some() {
                self.would_fail(spot, "items", &TemplateError::new(format!("two items have the key `{key}`")));
            }
            let needs = each.needs.as_ref().and_then(|needs| {
                self.known(&own, "needs", |context| match template::evaluate_shared(needs, context)? {
                    none if none.is_none() => Ok(Vec::new()),
                    _ => list(needs, context),
                })
            });
            let needs: Vec<_> = needs.iter().flatten().map(Value::to_string).collect();
            let title =
                ["title", "name"].iter().find_map(|field| Some(item.get_attr(field).ok()?.as_str()?.to_owned()));
            let label = spot.item.as_ref().map_or(key.clone(), |outer| format!("{outer}/{key}"));
            spots.push(Some(Spot { path: spot.path.indexed(&key), item: Some(label), ..own.under("steps") }));
            listed.push(Item { key, title, needs, depth: 0 });
        }

        if let Some((item, need)) =
            listed.iter().find_map(|i| Some((i, i.needs.iter().find(|n| !places.contains_key(*n))?)))
        {
            let help = suggest(need, listed.iter().map(|item| item.key.as_str()));
            let message = format!("the item `{}` needs `{need}`, which is not among the items: {help}", item.key);
            self.would_fail(spot, "needs", &TemplateError::new(message));
        }
        let own = |item: &Item| item.needs.iter().filter_map(|key| places.get(key).copied()).collect();
        let needs: Vec<Vec<usize>> = listed.iter().map(own).collect();
        if let Some(cycle) = order::cycles(&needs).first() {
            let keys: Vec<_> = cycle.iter().map(|&index| listed[index].key.as_str()).collect();
            self.would_fail(
                spot,
                "needs",
                &TemplateError::new(format!("these items need one another: {}", keys.join(", "))),
            );
        }
        let sorted = order::sorted(&needs);
        for &index in &sorted {
            listed[index].depth = needs[index].iter().map(|&need| listed[need].depth + 1).max().unwrap_or(0);
        }
        // A list inside another's items differs from one to the next, so only the outer one is listed.
        if spot.item.is_none() {
            let mut listed: Vec<_> = listed.into_iter().map(Some).collect();
            node.items = sorted.iter().filter_map(|&index| listed[index].take()).collect();
        }
        sorted.iter().filter_map(|&index| spots[index].take()).collect()
    }

    pub(super) fn integrate(&mut self, integrate: &Integrate, spot: &Spot, case: &mut Case, node: &mut Node) -> Tally {
        self.refuse_here(spot, "integrate", "lands branches");
        self.found.commits = true;
        let spot = spot.under("integrate");
        case.headline = format!("the branches of {}, in dependency order", integrate.from);
        let calls = self.settle(&integrate.regenerate, integrate.resolve.as_ref(), &spot, case, node);
        if let Some(check) = &integrate.check {
            case.details.push(format!("checks the whole: {}", self.program(check, &spot, "check")));
        }
        let count = self.counts.get(&integrate.from).copied().flatten();
        Tally { calls: calls.times(count), exclusive: true, ..Tally::default() }
    }

    /// Describes how conflicts are settled, and gives the calls for one conflict.
    fn settle(
        &mut self,
        regenerate: &Setting<Vec<Regenerate>>,
        resolve: Option<&Resolve>,
        spot: &Spot,
        case: &mut Case,
        node: &mut Node,
    ) -> Calls {
        for rule in self.setting(spot, "regenerate", regenerate).unwrap_or_default() {
            let command = self.program(&rule.run, spot, "regenerate");
            case.details.push(format!("regenerates {}: {command}", rule.paths.patterns().join(", ")));
        }
        let Some(resolve) = resolve else { return Calls::default() };
        let step = Step { prompt: resolve.prompt.clone(), ..Step::default() };
        let mut call = Case::default();
        let calls =
            self.worker(&step, &resolve.worker, &Spot { rounds: 1, ..spot.under("resolve") }, &mut call, node).calls;
        case.details.push(format!("conflicts go to {}", call.headline));
        calls
    }
}
