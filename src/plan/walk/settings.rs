//! The keys that the plan's page does not show. They are evaluated all the same, so that a value which the run would
//! refuse is refused before any agent is paid.

use serde_json::Value;

use super::{Cursor, Walker};
use crate::pipeline::compiled::{Action, Step};
use crate::pipeline::{Publish, Template};
use crate::template;

impl Walker<'_> {
    pub(super) fn evaluate_unshown_keys(&mut self, step: &Step, cursor: &Cursor) {
        self.optional(cursor, "timeout", &step.timeout);
        self.optional(cursor, "artifacts", &step.artifacts);
        match &step.action {
            Action::Loop(rounds) => {
                if let Some(until) = &rounds.until {
                    self.known(&cursor.under("loop"), "until", |context| until.holds(context));
                }
            }
            Action::Read(read) => drop(self.setting(&cursor.under("read"), "from", &read.from)),
            Action::Write(write) => {
                let cursor = cursor.under("write");
                self.evaluate_templates(&cursor, [("select", write.select.as_ref()), ("text", write.text.as_ref())]);
                write.set.values().for_each(|value| self.evaluate_value(&cursor, "set", value));
                write.append.iter().for_each(|value| self.evaluate_value(&cursor, "append", value));
            }
            Action::Publish(publish) => self.evaluate_publish(publish, &cursor.under("publish")),
            // The functions that describe these evaluate all their keys.
            Action::Run(_)
            | Action::Check(_)
            | Action::Worker(_)
            | Action::Assert(_)
            | Action::Gate(_)
            | Action::Wait(_)
            | Action::Sequence(_)
            | Action::Parallel(_)
            | Action::ForEach(_)
            | Action::Integrate(_)
            | Action::Use(_) => {}
        }
    }

    fn evaluate_publish(&mut self, publish: &Publish, cursor: &Cursor) {
        match publish {
            Publish::Push(_) => {}
            Publish::Pr(request) => {
                let cursor = cursor.under("pr");
                let (branch, base) = (request.branch.as_ref(), request.base.as_ref());
                self.evaluate_templates(&cursor, [("body", Some(&request.body)), ("branch", branch), ("base", base)]);
                self.setting(&cursor, "draft", &request.draft);
                self.optional(&cursor, "labels", &request.labels);
                self.optional(&cursor, "reviewers", &request.reviewers);
            }
            Publish::Update(update) => {
                let cursor = cursor.under("update");
                self.evaluate_templates(&cursor, [("title", update.title.as_ref()), ("body", update.body.as_ref())]);
                self.optional(&cursor, "draft", &update.draft);
                self.optional(&cursor, "labels", &update.labels);
                self.optional(&cursor, "reviewers", &update.reviewers);
            }
            Publish::Reply(reply) => {
                let keys = [("thread", Some(&reply.thread)), ("body", Some(&reply.body))];
                self.evaluate_templates(&cursor.under("reply"), keys);
            }
            Publish::Comment(remark) | Publish::Close(remark) => {
                self.evaluate_templates(&cursor.under(publish.grants()[0]), [("body", Some(&remark.body))]);
            }
        }
    }

    pub(super) fn evaluate_templates<const N: usize>(&mut self, cursor: &Cursor, keys: [(&str, Option<&Template>); N]) {
        for (key, text) in keys {
            if let Some(text) = text {
                self.rendered(cursor, key, text);
            }
        }
    }

    fn evaluate_value(&mut self, cursor: &Cursor, key: &str, value: &Value) {
        self.known(cursor, key, |context| template::fill(value, context));
    }
}
