//! Which file each part of a pipeline came from, after `extends`, `patch` and `prompt_file` have made one value of many.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::files::Location;
use crate::problem::{Key, KeyPath, Place, Problem, Source};

#[derive(Debug, Clone)]
pub struct Layer {
    pub location: Location,
    pub source: Arc<Source>,
    /// The file's maps. Whatever else it holds replaces what is below, so null stands for it.
    outline: Arc<Value>,
}

impl Layer {
    pub fn new(location: Location, source: Arc<Source>, document: &Value) -> Self {
        fn outline(value: &Value) -> Value {
            value
                .as_object()
                .map_or(Value::Null, |map| map.iter().map(|(key, value)| (key.clone(), outline(value))).collect())
        }
        Self { location, source, outline: Arc::new(outline(document)) }
    }

    /// How many keys of `path` this file gives.
    fn reach(&self, path: &KeyPath) -> usize {
        let mut here = &*self.outline;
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

/// Text that a patch adds to a prompt.
#[derive(Debug, Clone)]
pub struct Addition {
    pub text: String,
    pub source: Arc<Source>,
    pub written: KeyPath,
    /// Where it starts in the whole prompt, once that has been put together.
    pub start: usize,
}

#[derive(Debug, Clone)]
pub struct Origins {
    /// The file itself.
    pub own: Layer,
    /// What it extends, nearest first.
    pub bases: Vec<Layer>,
    /// The files whose patches put values into it.
    pub patchers: Vec<Layer>,
    /// The values that a patch put in or moved, each with its file and its path there.
    moved: HashMap<KeyPath, (Layer, KeyPath)>,
    /// By the path of a step: what patches add to its prompt.
    pub additions: HashMap<KeyPath, Vec<Addition>>,
    /// Prompt and script files, by the path of the key that each was read into.
    pub prompts: HashMap<KeyPath, Arc<Source>>,
    /// For a misspelt key that was read as the right one: how it is written.
    pub spellings: HashMap<KeyPath, String>,
    /// Keys that were read one level further in than they are written.
    pub indented: HashSet<KeyPath>,
}

impl Origins {
    pub fn new(own: Layer) -> Self {
        let (bases, patchers, moved, additions, prompts, spellings, indented) = Default::default();
        Self { own, bases, patchers, moved, additions, prompts, spellings, indented }
    }

    /// Notes that a patch in `layer` gave the value at `path`.
    pub fn replace(&mut self, path: KeyPath, layer: &Layer, written: KeyPath) {
        self.forget(&path);
        self.moved.insert(path, (layer.clone(), written));
        if self.patchers.iter().all(|known| known.location != layer.location) {
            self.patchers.push(layer.clone());
        }
    }

    /// Forgets what patches did at and inside `path`.
    pub fn forget(&mut self, path: &KeyPath) {
        self.moved.retain(|known, _| !known.0.starts_with(&path.0));
        self.additions.retain(|known, _| !known.0.starts_with(&path.0));
    }

    /// Notes that the items `removed` of a list of `length` make way for `added` new ones, which moves those after them.
    pub fn splice(&mut self, list: &KeyPath, length: usize, removed: Range<usize>, added: usize) {
        for item in (removed.end..length).map(|index| list.index(index)) {
            let (layer, written) = self.find(&item);
            let origin = (layer.clone(), written);
            self.moved.insert(item, origin);
        }
        let shift = |mut path: KeyPath| {
            let is_inside = path.0.starts_with(&list.0);
            match path.0.get_mut(list.0.len()).filter(|_| is_inside) {
                Some(Key::Index(index)) if *index >= removed.end => *index = *index + added - removed.len(),
                Some(Key::Index(index)) if *index >= removed.start => return None,
                _ => {}
            }
            Some(path)
        };
        self.moved = self.moved.drain().filter_map(|(path, origin)| Some((shift(path)?, origin))).collect();
        self.additions = self.additions.drain().filter_map(|(path, texts)| Some((shift(path)?, texts))).collect();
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
        self.find(path).0
    }

    /// The path of the value at `path` in the file that gave it.
    pub fn as_written(&self, path: &KeyPath) -> KeyPath {
        self.find(path).1
    }

    fn find(&self, path: &KeyPath) -> (&Layer, KeyPath) {
        let path = self.unmended(path);
        for depth in (1..=path.0.len()).rev().filter(|_| !self.moved.is_empty()) {
            if let Some((layer, written)) = self.moved.get(&KeyPath(path.0[..depth].to_vec())) {
                return (layer, KeyPath([&written.0[..], &path.0[depth..]].concat()));
            }
        }
        (self.layers().min_by_key(|layer| std::cmp::Reverse(layer.reach(&path))).unwrap_or(&self.own), path)
    }

    /// The patch's text that holds the byte `offset` of the prompt at `path`.
    fn addition(&self, path: &KeyPath, offset: usize) -> Option<&Addition> {
        let (_, step) = path.0.split_last().filter(|(last, _)| matches!(last, Key::Name(name) if name == "prompt"))?;
        self.additions.get(&KeyPath(step.to_vec()))?.iter().rfind(|addition| (1..=offset).contains(&addition.start))
    }

    /// Puts a problem at a place of the merged pipeline.
    pub fn locate(&self, problem: Problem, place: Place) -> Problem {
        let (Place::Key(path) | Place::Value(path) | Place::Within(path, _)) = &place else {
            return problem.at(&self.own.source, place);
        };
        if let Place::Within(_, bytes) = &place
            && let Some(addition) = self.addition(path, bytes.start)
        {
            let bytes = bytes.start - addition.start..bytes.end - addition.start;
            return problem.at(&addition.source, Place::Within(addition.written.clone(), bytes));
        }
        let (source, written) = (&self.layer(path).source, self.as_written(path));
        match (self.prompts.get(path), place) {
            (Some(prompt), Place::Within(_, bytes)) => {
                problem.at(prompt, Place::Bytes(bytes.start..bytes.end.min(prompt.text.len())))
            }
            (Some(prompt), _) => problem.at(prompt, Place::File),
            (None, Place::Within(_, bytes)) => problem.at(source, Place::Within(written, bytes)),
            (None, Place::Key(_)) => problem.at(source, Place::Key(written)),
            (None, _) => problem.at(source, Place::Value(written)),
        }
    }

    /// `path` with its misspelt and misplaced keys as the file has them.
    fn unmended(&self, path: &KeyPath) -> KeyPath {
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
