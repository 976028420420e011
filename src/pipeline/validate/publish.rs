//! The keys of a `publish` step.

use super::{Checker, Want};
use crate::pipeline::{Publish, PullUpdate, Reply};
use crate::problem::{Code, KeyPath, Problem, suggest};
use crate::template::analysis::{self, Names as _, Type};
use crate::template::is_template;

impl Checker<'_> {
    pub(super) fn publish(&mut self, publish: &Publish, at: &KeyPath) {
        match publish {
            Publish::Push(push) => {
                self.refuse_here(true, &at.key("push"), "has a branch to push");
                self.templates(&at.key("push"), [("branch", push.branch.as_ref()), ("into", push.into.as_ref())]);
                self.templates(&at.key("push"), [("pr", push.pr.as_ref())]);
                for (key, is_set) in [("branch", push.branch.is_some()), ("into", push.into.is_some())] {
                    if is_set && push.pr.is_some() {
                        self.idle(&at.key("push"), key, "with `pr`, the current branch goes to that pull request");
                    }
                }
            }
            Publish::Pr(pr) => {
                let at = at.key("pr");
                self.refuse_here(true, &at, "has a branch for a pull request");
                self.templates(
                    &at,
                    [
                        ("title", Some(&pr.title)),
                        ("body", Some(&pr.body)),
                        ("branch", pr.branch.as_ref()),
                        ("base", pr.base.as_ref()),
                    ],
                );
                self.setting(&at, "draft", &pr.draft, Want::Bool);
                self.setting(&at, "labels", &pr.labels, Want::List);
                self.setting(&at, "reviewers", &pr.reviewers, Want::List);
            }
            Publish::Update(update) => {
                let (at, PullUpdate { pr, title, body, draft, labels, reviewers }) = (at.key("update"), update);
                self.templates(&at, [("pr", Some(pr)), ("title", title.as_ref()), ("body", body.as_ref())]);
                self.setting(&at, "draft", draft, Want::Bool);
                self.setting(&at, "labels", labels, Want::List);
                self.setting(&at, "reviewers", reviewers, Want::List);
            }
            Publish::Reply(Reply { pr, thread, body }) => {
                self.templates(&at.key("reply"), [("pr", Some(pr)), ("thread", Some(thread)), ("body", Some(body))]);
            }
            Publish::Comment(remark) | Publish::Close(remark) => {
                let at = at.key(publish.grants()[0]);
                self.templates(&at, [("id", remark.id.as_ref()), ("body", Some(&remark.body))]);
                let Ok(Type { kind: analysis::Kind::Record(data), .. }) = self.scope.name("data") else { return };
                match &remark.data {
                    Some(name) if data.get(name).is_none() => {
                        let help = if is_template(name) {
                            "write the bare name".to_owned()
                        } else {
                            suggest(name, data.names())
                        };
                        self.at_value(
                            &at.key("data"),
                            Problem::error(Code::UnknownField, format!("`data` has no `{name}`")).help(help),
                        );
                    }
                    None if remark.id.is_none() => self.missing(
                        &at,
                        "id",
                        "this names no ticket",
                        "give an `id`, the `data` with the tickets, or both",
                    ),
                    _ => {}
                }
            }
        }
    }
}
