//! From a key path to the bytes of the file. This runs only when there is a problem to show.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use yaml_edit::{AnchorRegistry, YamlFile, YamlNode};

use crate::problem::{Key, KeyPath, Place, Source};

/// Finds places in one file. The file is parsed once, and each map or list is indexed when it is first entered.
pub struct Locator {
    source: Arc<Source>,
    tree: OnceCell<Option<(Node, AnchorRegistry)>>,
    value: OnceCell<Value>,
}

struct Node {
    key: Option<Range<usize>>,
    /// Not set for a key without a value.
    syntax: Option<YamlNode>,
    children: OnceCell<HashMap<Key, Node>>,
}

impl Locator {
    pub fn new(source: &Arc<Source>) -> Self {
        Self { source: Arc::clone(source), tree: OnceCell::new(), value: OnceCell::new() }
    }

    /// The bytes that `place` means. A path that is not in the file gives the last of its keys that is.
    pub fn span(&self, place: &Place) -> Option<Range<usize>> {
        let path = match place {
            Place::File => return None,
            Place::Bytes(bytes) => return Some(bytes.clone()),
            Place::Key(path) | Place::Value(path) | Place::Within(path, _) => path,
        };
        let (node, found, anchors) = self.nearest(path)?;
        let value = node.syntax.as_ref().map(bytes).and_then(|value| self.trimmed(value));
        match place {
            Place::Within(_, inner) if found => self.within(path, node, inner, anchors).or(value),
            Place::Value(_) if found => value.or(node.key.clone()),
            _ => node.key.clone().or(value),
        }
    }

    /// The number, boolean or word at `path` as it is written, also where an alias stands for it.
    pub fn plain_scalar(&self, path: &KeyPath) -> Option<&str> {
        let (node, _, anchors) = self.nearest(path).filter(|(_, found, _)| *found)?;
        let written = self.source.text.get(bytes(&resolved(node.syntax.clone()?, anchors)))?;
        // An anchor may stand before it.
        written.split_whitespace().last().filter(|word| !word.starts_with('*'))
    }

    /// The node at `path`, or else the last one on the way there, and whether it is the one at `path`.
    fn nearest(&self, path: &KeyPath) -> Option<(&Node, bool, &AnchorRegistry)> {
        let (root, anchors) = self.tree.get_or_init(|| tree(&self.source.text)).as_ref()?;
        let mut node = root;
        for key in &path.0 {
            match node.children.get_or_init(|| children(node.syntax.as_ref(), anchors, 0)).get(key) {
                Some(child) => node = child,
                None => return Some((node, false, anchors)),
            }
        }
        Some((node, true, anchors))
    }

    fn trimmed(&self, span: Range<usize>) -> Option<Range<usize>> {
        let text = self.source.text.get(span.clone())?;
        let start = span.end - text.trim_start().len();
        Some(start..start + text.trim().len()).filter(|span| !span.is_empty())
    }

    /// Indentation, folding and escapes all move a text's bytes, but its visible characters keep their order.
    fn within(
        &self,
        path: &KeyPath,
        node: &Node,
        inner: &Range<usize>,
        anchors: &AnchorRegistry,
    ) -> Option<Range<usize>> {
        let document = self.value.get_or_init(|| super::parse_past_duplicates(&self.source).unwrap_or_default().0);
        let text = path.find(document)?.as_str()?;
        let visible = |end: usize| Some(text.get(..end)?.chars().filter(|c| !c.is_whitespace()).count());
        let (first, end) = (visible(inner.start)?, visible(inner.end)?);
        let scalar = self.trimmed(bytes(&resolved(node.syntax.clone()?, anchors)))?;
        let mut written =
            visible_characters(&self.source.text[scalar.clone()]).skip(first).take(end.saturating_sub(first).max(1));
        let start = written.next()?;
        Some(scalar.start + start.start..scalar.start + written.last().unwrap_or(start).end)
    }
}

fn tree(text: &str) -> Option<(Node, AnchorRegistry)> {
    let document = YamlFile::parse(text).tree().document()?;
    let root = document.as_mapping().map(YamlNode::Mapping).or(document.as_sequence().map(YamlNode::Sequence));
    Some((Node { key: None, syntax: root, children: OnceCell::new() }, AnchorRegistry::from_document(&document)))
}

fn bytes(node: &YamlNode) -> Range<usize> {
    let range = node.byte_range();
    range.start as usize..range.end as usize
}

fn resolved(node: YamlNode, anchors: &AnchorRegistry) -> YamlNode {
    node.as_alias().and_then(|alias| anchors.resolve_alias(alias).ok()).unwrap_or(node)
}

/// The entries of a map, with those that `<<` brings, or the items of a list.
fn children(node: Option<&YamlNode>, anchors: &AnchorRegistry, merges: usize) -> HashMap<Key, Node> {
    let child = |key, syntax| Node { key, syntax, children: OnceCell::new() };
    let mut found = HashMap::new();
    match node.map(|node| resolved(node.clone(), anchors)) {
        Some(YamlNode::Sequence(list)) => {
            found.extend(list.values().enumerate().map(|(index, item)| (Key::Index(index), child(None, Some(item)))));
        }
        Some(YamlNode::Mapping(map)) => {
            for entry in map.entries() {
                if let Some(key) = entry.key_node()
                    && let Some(name) = key.as_scalar()
                {
                    found.entry(Key::Name(name.as_string())).or_insert(child(Some(bytes(&key)), entry.value_node()));
                }
            }
            let bases = match found.remove(&Key::Name("<<".into())).and_then(|merge| merge.syntax) {
                Some(YamlNode::Sequence(list)) => list.values().collect(),
                base => Vec::from_iter(base),
            };
            for base in bases.iter().filter(|_| merges < 16) {
                for (key, node) in children(Some(base), anchors, merges + 1) {
                    found.entry(key).or_insert(node);
                }
            }
        }
        _ => {}
    }
    found
}

/// Where each character of a scalar's text that is not white space is written.
fn visible_characters(written: &str) -> impl Iterator<Item = Range<usize>> {
    let style = written.chars().next();
    let mut at = match style {
        Some('|' | '>') => written.find('\n').unwrap_or(written.len()),
        Some('"' | '\'') => 1,
        _ => 0,
    };
    std::iter::from_fn(move || {
        loop {
            let mut rest = written.get(at..)?.chars();
            let (length, visible) = match (style, rest.next()?, rest.next()) {
                (Some('\''), '\'', Some('\'')) => (2, true),
                (Some('"'), '\\', Some('x')) => (4, true),
                (Some('"'), '\\', Some('u')) => (6, true),
                (Some('"'), '\\', Some('U')) => (10, true),
                (Some('"'), '\\', Some(escaped)) => (2, !escaped.is_whitespace() && !"ntrvfN_LP".contains(escaped)),
                (_, c, _) => (c.len_utf8(), !c.is_whitespace()),
            };
            at += length;
            if visible {
                return Some(at - length..at);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the file holds at the place of `needle` in the text under `a.b`.
    fn written(file: &str, needle: &str) -> (usize, String) {
        let source = Source::decode("test.yaml", file.as_bytes());
        let path = KeyPath::default().key("a").key("b");
        let start = path.find(&crate::yaml::parse(&source).unwrap()).unwrap().as_str().unwrap().rfind(needle).unwrap();
        let span = Locator::new(&source).span(&Place::Within(path, start..start + needle.len())).unwrap();
        (span.start, file[span].to_owned())
    }

    #[test]
    fn a_word_is_found_in_every_style_of_scalar() {
        for file in [
            "a:\n  b: word 中文\n    and word\n",
            "a: {名: 1, b: \"word \\\"\\n\\u4e2d word\"}\n",
            "a:\n  b: 'it''s word, word'\n",
            "a:\r\n  b: |- # x\r\n    word 中文\r\n\r\n      word\r\n",
            "a:\n  b: >\n    word\n    word\nc: 1\n",
            "x: &x {b: the word}\na:\n  <<: *x\n",
            "x: &x |\n  the word\na: {b: *x}\n",
            "---\n# title\na:\n  b: &y the word\n",
        ] {
            assert_eq!(written(file, "word"), (file.rfind("word").unwrap(), "word".to_owned()), "{file}");
        }
    }

    #[test]
    fn a_missing_key_gives_what_holds_it() {
        let locator = Locator::new(&Source::decode("test.yaml", b"a:\n- x\n- b:\n    c: 1\n"));
        assert_eq!(locator.span(&Place::Value(KeyPath::default().key("a").index(1).key("b").key("d"))), Some(9..10));
    }
}
