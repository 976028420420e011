//! Which keys belong to which kind of step. A key that would have no effect is refused.

use super::{Checker, fixed};
use crate::ids::StepKind::{self, *};
use crate::pipeline::{Expect, GateKind, Side, Step};
use crate::problem::{Code, KeyPath, Problem};

const COMMANDS: &[StepKind] = &[Run, Check];
const WORK: &[StepKind] = &[Run, Check, Worker, Steps, Parallel, Loop, ForEach, Integrate, Use];
const COMMITTING: &[StepKind] = &[Run, Worker, Write, Steps, Parallel, Loop, ForEach, Integrate, Use];

/// The keys of `step` that not every kind takes, each with the kinds that do.
fn particular_keys(step: &Step) -> Vec<(&'static str, &'static [StepKind])> {
    let mut keys = Vec::new();
    let polls = step.wait.as_ref().is_some_and(|wait| wait.r#for.is_none());
    let runs_a_command = step.wait.as_ref().is_some_and(|wait| wait.until.is_some());
    macro_rules! only {
        ($($($key:ident)+ => $kinds:expr;)+) => {$($(
            keys.extend(step.$key.as_ref().map(|_| (stringify!($key), $kinds as &'static [StepKind])));
        )+)+};
    }
    only! {
        timeout secrets => if polls { &[Wait] } else { WORK };
        artifacts on_interrupt => WORK;
        commit => COMMITTING;
        env stdin dir contained => if runs_a_command { &[Wait] } else { COMMANDS };
        outputs => &[Run, Check, Worker];
        service => &[Run];
        junit coverage min_tests expect at fresh reruns proof test_paths criteria compare_with => &[Check];
        covers expires => &[Check, Gate];
        prompt prompt_file continue_from diff_from diff_exclude tier effort paths protect => &[Worker];
        message => &[Assert];
        reason who options needs_note => &[Gate];
        parks => &[Gate, Worker, Run, Check, Steps, Parallel, Loop, ForEach, Integrate, Use];
        with => &[Use];
    }
    keys
}

impl Checker<'_> {
    /// Checks that the step has one kind, and only keys that take effect on it.
    pub(super) fn keys(&mut self, step: &Step, at: &KeyPath, in_parallel: bool) {
        let (kinds, keys): (Vec<_>, _) = (step.kinds().map(|kind| kind.name()).collect(), particular_keys(step));
        let kind = match kinds[..] {
            [kind] => kind,
            [] if self.loaded.damage.explains_missing(at, "") => return,
            [] => {
                let help = match keys.iter().find(|(_, kinds)| kinds.len() == 1) {
                    Some((key, kinds)) => format!("with `{key}`, it needs `{}`", kinds[0]),
                    None => "add one of `run`, `check`, `worker`, `assert`, `gate`, `steps`, `parallel`, `loop`, `for_each`, \
                             `integrate`, `read`, `write`, `use`, `publish` and `wait`"
                        .to_owned(),
                };
                return self.at_key(
                    at,
                    Problem::error(Code::StepKind, format!("the step `{}` does nothing", step.id)).help(help),
                );
            }
            [first, second, ..] => {
                let problem =
                    Problem::error(Code::StepKind, format!("the step `{}` is both `{first}` and `{second}`", step.id));
                return self.at_key(&at.key(&second.to_string()), problem.help("make two steps of it"));
            }
        };
        for (key, kinds) in keys.into_iter().filter(|(_, kinds)| !kinds.contains(&kind)) {
            let problem = match kinds {
                _ if kind == Worker && ["env", "dir"].contains(&key) => crate::pipeline::structure::forbidden(key),
                _ => {
                    let names: Vec<_> = kinds.iter().take(3).map(|kind| format!("`{kind}`")).collect();
                    let more = if kinds.len() > 3 { ", and on steps with steps inside" } else { "" };
                    Problem::error(Code::MisplacedKey, format!("`{key}` has no effect on this `{kind}` step"))
                        .help(format!("it belongs on {}{more}", names.join(" or ")))
                }
            };
            self.at_key(&at.key(key), problem);
        }

        let is_soft = fixed(&step.gate) == Some(&GateKind::Soft);
        let can_be_withheld = step.grant.is_some()
            || step.secrets.is_some()
            || kind == Publish
            || kind.is_compound()
            || self.resources.inside_secrets;
        let soft = "a soft gate holds nothing up; write `gate: hard`";
        let idle = [
            (
                "needs",
                step.needs.is_some() && !in_parallel,
                "steps run in order, unless they are siblings in a `parallel`",
            ),
            (
                "min_tests",
                kind == Check && step.min_tests.is_some() && step.junit.is_none(),
                "tests are counted from the `junit` file; name it",
            ),
            (
                "on_withheld",
                step.on_withheld.is_some() && !can_be_withheld,
                "only a step with a `grant` or `secrets` can be withheld",
            ),
            (
                "fresh",
                kind == Check && step.fresh.is_some() && step.at.is_some(),
                "with `at`, the worktree is always fresh",
            ),
            (
                "proof",
                kind == Check
                    && step.proof.is_some()
                    && (step.at.is_some() || fixed(&step.expect) == Some(&Expect::Fail)),
                "only a check that should pass on the work itself is audited",
            ),
            (
                "criteria",
                kind == Check && step.criteria.is_some() && step.proof.is_none(),
                "a criterion is shown by a test that fails without the change; add `proof`",
            ),
            (
                "diff_exclude",
                kind == Worker && step.diff_exclude.is_some() && step.diff_from.is_none(),
                "there is no diff without `diff_from`",
            ),
            ("parks", is_soft && step.parks.is_some(), soft),
            ("covers", is_soft && step.covers.is_some(), soft),
            ("expires", is_soft && step.expires.is_some(), soft),
        ];
        for (key, _, help) in idle.into_iter().filter(|(_, is_idle, _)| *is_idle) {
            self.idle(at, key, help);
        }
        let own_branches = step.for_each.as_ref().is_some_and(|each| fixed(&each.worktree) == Some(&true));
        let in_checkout = step.write.as_ref().is_some_and(|write| fixed(&write.to) == Some(&Side::Checkout));
        let help = if in_checkout {
            "a file of the checkout is never committed"
        } else {
            "each item has a branch of its own; put it on a step inside"
        };
        let elsewhere = [
            ("commit", step.commit.is_some() && (own_branches || in_checkout)),
            ("artifacts", step.artifacts.is_some() && own_branches),
        ];
        for (key, _) in elsewhere.into_iter().filter(|(_, is_elsewhere)| *is_elsewhere) {
            let problem = Problem::warning(Code::NoEffect, format!("`{key}` does not apply to what this step changes"));
            self.at_key(&at.key(key), problem.help(help));
        }
    }

    /// Refuses a key that needs another, which the map at `at` does not have.
    pub(super) fn idle(&mut self, at: &KeyPath, key: &str, help: &str) {
        if !self.loaded.damage.explains_missing(at, "") {
            self.at_key(
                &at.key(key),
                Problem::error(Code::MisplacedKey, format!("`{key}` has no effect here")).help(help),
            );
        }
    }
}
