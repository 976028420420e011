//! The keys that the plan's page does not show. They are evaluated all the same, so that a value which the run would
//! refuse is refused before any agent is paid.

use serde_json::Value;

use super::{Spot, Walker};
use crate::pipeline::{Kind, Publish, Step, Template};
use crate::template;

impl Walker<'_> {
    pub(super) fn evaluate_unshown_keys(&mut self, step: &Step, spot: &Spot) {
        self.optional(spot, "timeout", &step.timeout);
        self.optional(spot, "artifacts", &step.artifacts);
        self.optional(spot, "covers", &step.covers);
        self.optional(spot, "expires", &step.expires);
        match step.kind() {
            Kind::Check(_) => {
                self.optional(spot, "min_tests", &step.min_tests);
                self.optional(spot, "reruns", &step.reruns);
                self.evaluate_templates(spot, [("junit", step.junit.as_ref()), ("coverage", step.coverage.as_ref())]);
            }
            Kind::Worker(_) => self.evaluate_templates(spot, [("diff_from", step.diff_from.as_ref())]),
            Kind::Loop(rounds) => {
                if let Some(until) = &rounds.until {
                    self.known(&spot.under("loop"), "until", |context| template::holds(until, context));
                }
            }
            Kind::Read(read) => drop(self.setting(&spot.under("read"), "from", &read.from)),
            Kind::Write(write) => {
                let spot = spot.under("write");
                self.evaluate_templates(&spot, [("select", write.select.as_ref()), ("text", write.text.as_ref())]);
                write.set.values().for_each(|value| self.evaluate_value(&spot, "set", value));
                write.append.iter().for_each(|value| self.evaluate_value(&spot, "append", value));
            }
            Kind::Publish(Publish::Pr(request)) => {
                let spot = spot.under("publish").under("pr");
                let (branch, base) = (request.branch.as_ref(), request.base.as_ref());
                self.evaluate_templates(&spot, [("body", Some(&request.body)), ("branch", branch), ("base", base)]);
                self.setting(&spot, "draft", &request.draft);
            }
            Kind::Publish(publish @ (Publish::Comment(remark) | Publish::Close(remark))) => {
                let spot = spot.under("publish").under(publish.grants()[0]);
                self.evaluate_templates(&spot, [("body", Some(&remark.body))]);
            }
            // The page shows all the keys of these.
            Kind::Run(_)
            | Kind::Assert(_)
            | Kind::Gate(_)
            | Kind::Steps(_)
            | Kind::Parallel(_)
            | Kind::ForEach(_)
            | Kind::Integrate(_)
            | Kind::Use(_)
            | Kind::Publish(Publish::Push(_)) => {}
        }
    }

    fn evaluate_templates<const N: usize>(&mut self, spot: &Spot, keys: [(&str, Option<&Template>); N]) {
        for (key, text) in keys {
            if let Some(text) = text {
                self.rendered(spot, key, text);
            }
        }
    }

    fn evaluate_value(&mut self, spot: &Spot, key: &str, value: &Value) {
        self.known(spot, key, |context| template::fill(value, context));
    }
}
