//! The keys that the plan's page does not show. They are evaluated all the same, so that a value which the run would
//! refuse is refused before any agent is paid.

use serde_json::Value;

use super::{Spot, Walker};
use crate::pipeline::compiled::{Action, Step};
use crate::pipeline::{Publish, Template};
use crate::template;

impl Walker<'_> {
    pub(super) fn evaluate_unshown_keys(&mut self, step: &Step, spot: &Spot) {
        self.optional(spot, "timeout", &step.timeout);
        self.optional(spot, "artifacts", &step.artifacts);
        match &step.action {
            Action::Loop(rounds) => {
                if let Some(until) = &rounds.until {
                    self.known(&spot.under("loop"), "until", |context| until.holds(context));
                }
            }
            Action::Read(read) => drop(self.setting(&spot.under("read"), "from", &read.from)),
            Action::Write(write) => {
                let spot = spot.under("write");
                self.evaluate_templates(&spot, [("select", write.select.as_ref()), ("text", write.text.as_ref())]);
                write.set.values().for_each(|value| self.evaluate_value(&spot, "set", value));
                write.append.iter().for_each(|value| self.evaluate_value(&spot, "append", value));
            }
            Action::Publish(publish) => self.evaluate_publish(publish, &spot.under("publish")),
            // The functions that describe these evaluate all their keys.
            Action::Run(_)
            | Action::Check(_)
            | Action::Worker(_)
            | Action::Assert(_)
            | Action::Gate(_)
            | Action::Sequence(_)
            | Action::Parallel(_)
            | Action::ForEach(_)
            | Action::Integrate(_)
            | Action::Use(_) => {}
        }
    }

    fn evaluate_publish(&mut self, publish: &Publish, spot: &Spot) {
        match publish {
            Publish::Push(_) => {}
            Publish::Pr(request) => {
                let spot = spot.under("pr");
                let (branch, base) = (request.branch.as_ref(), request.base.as_ref());
                self.evaluate_templates(&spot, [("body", Some(&request.body)), ("branch", branch), ("base", base)]);
                self.setting(&spot, "draft", &request.draft);
            }
            Publish::Comment(remark) | Publish::Close(remark) => {
                self.evaluate_templates(&spot.under(publish.grants()[0]), [("body", Some(&remark.body))]);
            }
        }
    }

    pub(super) fn evaluate_templates<const N: usize>(&mut self, spot: &Spot, keys: [(&str, Option<&Template>); N]) {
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
