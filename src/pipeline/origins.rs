//! Which file each part of a pipeline came from, after `extends` and `prompt_file` have made one value of many.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::files::Location;
use crate::problem::{Key, KeyPath, Place, Problem, Source};

#[derive(Debug, Clone)]
pub struct Layer {
    pub location: Location,
    pub source: Arc<Source>,
    /// The file's maps. Whatever else it holds replaces what is below, so null stands for it.
    outline: Value,
}

impl Layer {
    pub fn new(location: Location, source: Arc<Source>, document: &Value) -> Self {
        fn outline(value: &Value) -> Value {
            value
                .as_object()
                .map_or(Value::Null, |map| map.iter().map(|(key, value)| (key.clone(), outline(value))).collect())
        }
        Self { location, source, outline: outline(document) }
    }

    /// How many keys of `path` this file gives.
    fn reach(&self, path: &KeyPath) -> usize {
        let mut here = &self.outline;
        for (depth, key) in path.0.iter().enumerate() {
            match (here, key) {
                (Value::Object(map), Key::Name(name)) if map.contains_key(name) => here = &map[name],
                (Value::Object(_), _) => return depth,
                _ => break,
            }
        }
        path.0.len()
    }
}

#[derive(Debug, Clone)]
pub struct Origins {
    /// The file itself.
    pub own: Layer,
    /// What it extends, nearest first.
    pub bases: Vec<Layer>,
    /// By the path of the `prompt` that each was read into.
    pub prompts: HashMap<KeyPath, Arc<Source>>,
    /// For a misspelt key that was read as the right one: how it is written.
    pub spellings: HashMap<KeyPath, String>,
    /// Keys that were read one level further in than they are written.
    pub indented: HashSet<KeyPath>,
}

impl Origins {
    pub fn new(own: Layer) -> Self {
        Self { own, bases: Vec::new(), prompts: HashMap::new(), spellings: HashMap::new(), indented: HashSet::new() }
    }

    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.own].into_iter().chain(&self.bases)
    }

    /// Whether any of the files has this top-level key.
    pub fn has(&self, key: &str) -> bool {
        self.layers().any(|layer| layer.outline.get(key).is_some())
    }

    /// The file that gave the value at `path`.
    pub fn layer(&self, path: &KeyPath) -> &Layer {
        let path = self.as_written(path);
        self.layers().min_by_key(|layer| std::cmp::Reverse(layer.reach(&path))).unwrap_or(&self.own)
    }

    /// Puts a problem at a place of the merged pipeline.
    pub fn locate(&self, problem: Problem, place: Place) -> Problem {
        let (Place::Key(path) | Place::Value(path) | Place::Within(path, _)) = &place else {
            return problem.at(&self.own.source, place);
        };
        let (source, written) = (&self.layer(path).source, self.as_written(path));
        match (self.prompts.get(path), place) {
            (Some(prompt), Place::Within(_, bytes)) => problem.at(prompt, Place::Bytes(bytes)),
            (Some(prompt), _) => problem.at(prompt, Place::File),
            (None, Place::Within(_, bytes)) => problem.at(source, Place::Within(written, bytes)),
            (None, Place::Key(_)) => problem.at(source, Place::Key(written)),
            (None, _) => problem.at(source, Place::Value(written)),
        }
    }

    /// `path` with its misspelt and misplaced keys as the file has them.
    pub fn as_written(&self, path: &KeyPath) -> KeyPath {
        let (mut read, mut written) = (KeyPath::default(), KeyPath::default());
        for key in &path.0 {
            read.0.push(key.clone());
            if self.indented.contains(&read) {
                written.0.pop();
            }
            written.0.push(self.spellings.get(&read).map_or(key.clone(), |name| Key::Name(name.clone())));
        }
        written
    }
}
