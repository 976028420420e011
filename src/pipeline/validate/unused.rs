//! Warns of a var, worker or name that nothing uses. Under `extends`, that is how a misspelt one shows.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use super::{Checker, fixed};
use crate::problem::{Code, KeyPath, Place, Problem, nearest};

/// Which of a pipeline's vars and workers have been used so far, by it or by its parts.
#[derive(Default)]
pub struct Usage {
    pub vars: Used,
    pub workers: Used,
    /// The inputs of the part being checked that name a worker. Its caller knows which.
    pub worker_inputs: RefCell<Vec<String>>,
}

#[derive(Default)]
pub struct Used {
    names: RefCell<HashSet<String>>,
    all: Cell<bool>,
}

impl Used {
    /// Notes a use of `name`. Without one, only a run will tell which is used.
    pub fn note(&self, name: Option<&str>) {
        match name {
            Some(name) => drop(self.names.borrow_mut().insert(name.to_owned())),
            None => self.all.set(true),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.all.get() || self.names.borrow().contains(name)
    }
}

impl Checker<'_> {
    pub(super) fn unused_declarations(&mut self) {
        let (pipeline, usage) = (&self.loaded.pipeline, self.scope.usage.clone());
        let vars: Vec<_> = pipeline.vars.keys().map(String::as_str).collect();
        let workers = fixed(&pipeline.workers).into_iter().flat_map(|workers| workers.keys().map(String::as_str));
        let tables = [("vars", "var", vars, &usage.vars), ("workers", "worker", workers.collect(), &usage.workers)];
        for (key, noun, names, used) in tables {
            for name in names.iter().filter(|name| !used.has(name)).take(100) {
                let meant = nearest(name, names.iter().copied().filter(|other| used.has(other)).take(300));
                self.note_unused(&KeyPath::default().key(key).key(name), &format!("the {noun} `{name}`"), meant);
            }
        }
    }

    /// What a base or a part declares may be there for other pipelines, so only the user's own file is told of it.
    pub(super) fn note_unused(&mut self, at: &KeyPath, what: &str, meant: Option<&str>) {
        let origins = &self.loaded.origins;
        if origins.layer(at).location != origins.own.location {
            return;
        }
        let help = meant.map_or("remove it".to_owned(), |meant| format!("did you mean `{meant}`?"));
        let problem = Problem::warning(Code::Unused, format!("nothing uses {what}")).help(help);
        self.findings.unused.push(origins.locate(problem, Place::Key(at.clone())));
    }
}
