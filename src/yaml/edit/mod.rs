//! Edits in place: the smallest change to a file's text that makes it hold another value.
//!
//! `yaml-edit` says where each value lies, and only those bytes are replaced, so comments, order and quoting elsewhere
//! cannot change. The result is read again, and is refused unless it holds exactly the wanted value.

mod lists;
mod places;
mod respell;

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};
use yaml_edit::{AnchorRegistry, Mapping, MappingEntry, YamlFile, YamlNode};

use self::lists::origins;
use super::emit::{Style, inline};
use super::parse;
use crate::problem::{Code, Place, Problem, Source};

/// The text of `source`, changed so that it holds `wanted`.
pub fn edit(source: &Arc<Source>, wanted: &Value) -> Result<String, Problem> {
    let old = parse(source)?;
    let document = YamlFile::parse(&source.text).tree().document();
    let anchors = document.as_ref().map(AnchorRegistry::from_document).unwrap_or_default();
    let root = document.and_then(|d| d.as_mapping().map(YamlNode::Mapping).or(d.as_sequence().map(YamlNode::Sequence)));
    // An indented comment below would become part of a block of text, so a later try quotes it.
    let attempts = [(true, false), (false, false), (true, true)].into_iter().map(|(blocks, strips)| {
        let mut splices = Splices { text: &source.text, anchors: &anchors, style: Style { blocks }, edits: Vec::new() };
        root.iter().filter(|_| strips).for_each(|root| splices.strip_last_block(root));
        splices.document(root.as_ref(), &old, wanted);
        let text = splices.applied(0..source.text.len());
        Source { name: source.name.clone(), text }
    });
    let verified = attempts.map(Arc::new).find(|edited| parse(edited).is_ok_and(|value| value == *wanted));
    verified.map(|edited| edited.text.clone()).ok_or_else(|| {
        Problem::error(Code::CannotEdit, "the file cannot be edited in place without changing something else in it")
            .help("it was left as it is; write out any anchor that the value shares, and give each item of a list with comments a line")
            .at(source, Place::File)
    })
}

struct Splices<'a> {
    text: &'a str,
    anchors: &'a AnchorRegistry,
    style: Style,
    /// Of two insertions at one place, the earlier one comes first.
    edits: Vec<(Range<usize>, String)>,
}

impl Splices<'_> {
    /// The part `within` of the text, with the edits made.
    fn applied(mut self, within: Range<usize>) -> String {
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut result, mut from) = (String::new(), within.start);
        for (range, new) in &self.edits {
            result += self.text.get(from..range.start).unwrap_or_default();
            result += &new.replace("\r\n", "\n").replace('\n', line_end);
            from = range.end;
        }
        result + self.text.get(from..within.end).unwrap_or_default()
    }

    /// A block of text that ends the file without a line break would gain one from any line after it, unless it is `|-`.
    fn strip_last_block(&mut self, node: &YamlNode) {
        let last = match node {
            YamlNode::Mapping(map) => map.entries().last().and_then(|entry| entry.value_node()),
            YamlNode::Sequence(list) => list.last(),
            _ => None,
        };
        let start = self.start(node);
        match (last, &self.text.as_bytes()[start.min(self.text.len())..]) {
            (Some(last), _) => self.strip_last_block(&last),
            (None, [b'|' | b'>', next, ..]) if !self.text.ends_with('\n') => {
                self.edits.push((start + 1..start + 1 + usize::from(*next == b'+'), "-".to_owned()));
            }
            _ => {}
        }
    }

    fn document(&mut self, root: Option<&YamlNode>, old: &Value, new: &Value) {
        if old == new || root.is_some_and(|root| self.inside(root, old, new, false)) {
            return;
        }
        let whole = self.style.document(new);
        match root {
            Some(root) => self.edits.push((self.start(root)..self.end(root), whole)),
            None => {
                let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
                self.insert(self.text.len(), format!("{gap}{whole}\n"));
            }
        }
    }

    /// Changes a map or list part by part, if it can be.
    fn inside(&mut self, node: &YamlNode, old: &Value, new: &Value, in_flow: bool) -> bool {
        match (node, old, new) {
            (YamlNode::Mapping(map), Value::Object(old), Value::Object(new))
                if old.keys().any(|key| new.contains_key(key)) =>
            {
                let flow = in_flow || map.is_flow_style();
                if !old.keys().all(|key| new.contains_key(key)) && !self.remove_entries(map, new, flow) {
                    return false;
                }
                self.map(node, map, old, new, flow);
            }
            (YamlNode::Sequence(list), Value::Array(old), Value::Array(new)) if !old.is_empty() && !new.is_empty() => {
                let (origins, flow) = (origins(old, new), in_flow || list.is_flow_style());
                if (0..old.len()).all(|index| origins.get(index) == Some(&Some(index))) {
                    self.list(node, list, old, new, flow);
                } else {
                    self.rearrange(node, list, old, new, flow);
                }
            }
            _ => return false,
        }
        true
    }

    /// Takes out the lines of the entries that `new` lacks, if each entry has lines of its own.
    fn remove_entries(&mut self, map: &Mapping, new: &Map<String, Value>, flow: bool) -> bool {
        if flow || map.entries().any(|entry| name(&entry).is_none_or(|name| name == "<<")) {
            return false;
        }
        let mut above = None;
        for entry in map.entries() {
            let (is_kept, end) =
                (name(&entry).is_some_and(|name| new.contains_key(&name)), self.line_end(self.entry_end(&entry)));
            match (above, entry.key_node()) {
                _ if is_kept => {}
                (Some(above), _) => self.edits.push((above..end, String::new())),
                (None, key) => {
                    let next = self.text.len() - self.text[end..].trim_start().len();
                    self.edits.extend(key.map(|key| (self.start(&key)..next, String::new())));
                    continue;
                }
            }
            above = Some(end);
        }
        true
    }

    fn map(&mut self, node: &YamlNode, map: &Mapping, old: &Map<String, Value>, new: &Map<String, Value>, flow: bool) {
        let Some(last) = map.entries().last() else { return };
        let mut added = String::new();
        for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
            let own = map.entries().find(|entry| name(entry).as_ref() == Some(key));
            if let Some((entry, old)) = own.zip(old.get(key)) {
                self.entry(&entry, old, value, flow);
                continue;
            }
            // A key that `<<` brought is overridden.
            let copy = old.get(key).and_then(|old| self.respelled(&self.child(node, key)?, old, value));
            let (column, name) = (self.key_column(&last), inline(&key.as_str().into()));
            added += &match copy {
                _ if flow => format!(", {name}: {}", copy.unwrap_or_else(|| inline(value))),
                Some(copy) => format!("\n{}{name}: {copy}", " ".repeat(column)),
                None => self.style.lines(&Value::from_iter([(key.clone(), value.clone())]), column),
            };
        }
        self.insert(if flow { self.entry_end(&last) } else { self.line_end(self.end(node)) }, added);
    }

    fn entry(&mut self, entry: &MappingEntry, old: &Value, new: &Value, flow: bool) {
        if entry.value_node().is_some_and(|node| self.inside(&node, old, new, flow)) {
            return;
        }
        let written = self.after_colon(entry)..self.entry_end(entry);
        let copy = entry.value_node().and_then(|node| self.respelled(&node, old, new));
        let (beside, below) = match copy.or_else(|| flow.then(|| inline(new))) {
            Some(line) => (format!(" {line}"), String::new()),
            None => self.style.value(new, self.key_column(entry) + 2),
        };
        let line_end = self.line_end(written.end);
        self.edits.push((written, beside));
        self.insert(line_end, below);
    }

    fn insert(&mut self, at: usize, text: String) {
        self.edits.push((at..at, text));
    }
}

fn name(entry: &MappingEntry) -> Option<String> {
    Some(entry.key_node()?.as_scalar()?.as_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn edited(text: &str, change: impl FnOnce(&mut Value)) -> Result<String, Problem> {
        let source = Source::decode("test.yaml", text.as_bytes());
        let mut wanted = parse(&source).unwrap();
        change(&mut wanted);
        edit(&source, &wanted)
    }

    #[test]
    fn only_the_edited_bytes_change() {
        let before = "# 任务\ntasks:\n- id: a  # 一\n  status: open  # 状态\n\n# next\n- {id: b, x: 1.10}\nlog: []  # 记录\nend:\n";
        let after = "# 任务\ntasks:\n- id: a  # 一\n  status: done  # 状态\n  note: |-\n    好\n    的\n\n# next\n\
                     - {id: b, x: 1.10, ok: \"no\"}\n- id: c\nlog:  # 记录\n  - at: \"12:30\"\n    by:\n      - me\nend: 1\n";
        for line_end in ["\n", "\r\n"] {
            let result = edited(&before.replace('\n', line_end), |board| {
                board["tasks"][0]["status"] = json!("done");
                board["tasks"][0]["note"] = json!("好\n的");
                board["tasks"][1]["ok"] = json!("no");
                board["tasks"].as_array_mut().unwrap().push(json!({"id": "c"}));
                (board["log"], board["end"]) = (json!([{"at": "12:30", "by": ["me"]}]), json!(1));
            });
            assert_eq!(result.unwrap(), after.replace('\n', line_end));
        }
    }

    #[test]
    fn a_file_of_comments_keeps_them() {
        assert_eq!(edited("# empty", |value| *value = json!({"a": [1]})).unwrap(), "# empty\na:\n  - 1\n");
    }

    #[test]
    fn an_edit_that_would_reach_through_an_anchor_is_refused() {
        let shared = "a: &x {n: 1}\nb: *x\nc:\n  <<: *x\n";
        assert_eq!(edited(shared, |value| value["a"]["n"] = json!(2)).unwrap_err().code, Code::CannotEdit);
        assert_eq!(edited(shared, |value| value["c"]["n"] = json!(2)).unwrap(), format!("{shared}  n: 2\n"));
    }

    #[test]
    fn what_stays_keeps_its_comments_and_its_spelling() {
        let list = "l:\n  - a  # 1\n  # 2\n  - b\n  # 3\n  - 3.10  # 4\nz: 1\n";
        let map = "m:\n  a: 1  # 1\n  # 2\n  b: 3.10\n  c: 3  # 3\n";
        let base = "b: &b\n  env:\n    py: 3.10\n    tty: yes\n";
        let (env, copy) = (json!({"py": 3.1, "tty": "yes", "ci": 1}), "env: {py: 3.10, tty: yes, ci: 1}");
        for (before, pointer, value, after) in [
            (list, "/l", json!(["a", 3.1]), "l:\n  - a  # 1\n  # 3\n  - 3.10  # 4\nz: 1\n"),
            (list, "/l", json!([3.1, "c", "a"]), "l:\n  # 3\n  - 3.10  # 4\n  # 2\n  - c\n  - a  # 1\nz: 1\n"),
            ("- a # 1\n- b # 2", "", json!(["c", "a", "b"]), "- c\n- a # 1\n- b # 2"),
            ("l:\n  # 1\n  - a\n  # 2\n  - b\n", "/l", json!(["b"]), "l:\n  # 2\n  - b\n"),
            ("l:\n# 1\n- a\n- b\n", "/l", json!(["b", "a"]), "l:\n- b\n# 1\n- a\n"),
            ("# file\n- a\n- b\n", "", json!(["b"]), "# file\n- b\n"),
            ("l: [a, b, 3.10] # 1\n", "/l", json!([3.1, "a"]), "l: [3.10, a] # 1\n"),
            ("l: [\n  a, # 1\n  b, # 2\n  c # 3\n]\n", "/l", json!(["c", "a"]), "l: [\n  c, # 3\n  a, # 1\n]\n"),
            (map, "/m", json!({"b": 3.1, "d": 4}), "m:\n  # 2\n  b: 3.10\n  d: 4\n"),
            (map, "/m", json!({"a": 2, "c": 3}), "m:\n  a: 2  # 1\n  c: 3  # 3\n"),
            ("m: {a: 1, b: 3.10}\n", "/m", json!({"b": 3.1}), "m: {b: 3.10}\n"),
            (&format!("{base}j:\n  <<: *b\n"), "/j/env", env.clone(), &format!("{base}j:\n  <<: *b\n  {copy}\n")),
            (&format!("{base}j: *b\n"), "/j/env", env, &format!("{base}j: {{{copy}}}\n")),
            ("a: |\n  text", "", json!({"a": "text", "b": 2}), "a: |-\n  text\nb: 2"),
            ("- a: >+\n    text", "", json!([{"a": "text"}, 2]), "- a: >-\n    text\n- 2"),
        ] {
            for line_end in ["\n", "\r\n"] {
                let result =
                    edited(&before.replace('\n', line_end), |old| *old.pointer_mut(pointer).unwrap() = value.clone());
                assert_eq!(result.ok(), Some(after.replace('\n', line_end)), "{before}");
            }
        }
    }

    fn values() -> impl Strategy<Value = Value> {
        let text = "(true|no|~|1\\.10|[ a\\-:#,'\"\\\\|>&*!%@\\[\\]{}中\n\t\r\u{85}\u{7f}\u{2028}]{0,8})";
        let leaf = prop_oneof![Just(Value::Null), any::<i8>().prop_map(Value::from), text.prop_map(Value::from)];
        leaf.prop_recursive(3, 12, 3, move |inner| {
            let map = prop::collection::vec((text, inner.clone()), 0..3).prop_map(|pairs| pairs.into_iter().collect());
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), map]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_value_can_replace_any_style_and_the_comments_stay(value in values()) {
            let text = "a: x # 1\nb: |\n  text\n# 2\nc: [1, {d: 2}] # 3\ne:\n  - f: 'g'\n    h:\n      # 4\ni: {\n  j: 1, # 5\n }\nk: z";
            for place in ["/a", "/b", "/c", "/c/1/d", "/e/0/f", "/e/0/h", "/i/j", "/k"] {
                let result = edited(text, |old| *old.pointer_mut(place).unwrap() = value.clone());
                prop_assert!(result.as_ref().is_ok_and(|text| (1..=5).all(|n| text.contains(&format!("# {n}")))), "{place}: {result:?}");
            }
            for list in ["/c", "/e"] {
                let shifted = edited(text, |old| old.pointer_mut(list).unwrap().as_array_mut().unwrap().insert(0, value.clone()));
                prop_assert!(shifted.is_ok(), "{list}");
            }
            let grown = edited(text, |old| {
                old["e"][0]["new"] = value.clone();
                old["i"]["new"] = value.clone();
                ["c", "e"].iter().for_each(|list| old[list].as_array_mut().unwrap().push(value.clone()));
            });
            prop_assert!(grown.is_ok());
        }
    }
}
