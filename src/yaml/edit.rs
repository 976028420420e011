//! Edits in place: the smallest change to a file's text that makes it hold another value.
//!
//! `yaml-edit` says where each value lies, and only those bytes are replaced, so comments, order and quoting elsewhere
//! cannot change. The result is read again, and is refused unless it holds exactly the wanted value.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};
use yaml_edit::{Mapping, MappingEntry, Sequence, YamlFile, YamlNode};

use super::emit::{Style, inline};
use super::parse;
use crate::problem::{Place, Problem, Source};

/// The text of `source`, changed so that it holds `wanted`.
pub fn edit(source: &Arc<Source>, wanted: &Value) -> Result<String, Problem> {
    let old = parse(source)?;
    let document = YamlFile::parse(&source.text).tree().document();
    let root = document.and_then(|d| d.as_mapping().map(YamlNode::Mapping).or(d.as_sequence().map(YamlNode::Sequence)));
    // An indented comment below would become part of a block of text, so the second try quotes it.
    let attempts = [Style { blocks: true }, Style { blocks: false }].into_iter().map(|style| {
        let mut splices = Splices { text: &source.text, style, edits: Vec::new() };
        splices.document(root.as_ref(), &old, wanted);
        Source { name: source.name.clone(), text: splices.applied() }
    });
    let verified = attempts.map(Arc::new).find(|edited| parse(edited).is_ok_and(|value| value == *wanted));
    verified.map(|edited| edited.text.clone()).ok_or_else(|| {
        Problem::error("cannot-edit", "the file cannot be edited in place without changing something else in it")
            .help("it was left as it is; write out any anchor that the edited value shares with another")
            .at(source, Place::File)
    })
}

struct Splices<'a> {
    text: &'a str,
    style: Style,
    /// Where two start at the same place, the earlier one comes first.
    edits: Vec<(Range<usize>, String)>,
}

impl Splices<'_> {
    fn applied(mut self) -> String {
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.edits.sort_by_key(|(range, _)| range.start);
        let (mut result, mut from) = (String::new(), 0);
        for (range, new) in &self.edits {
            result += self.text.get(from..range.start).unwrap_or_default();
            result += &new.replace('\n', line_end);
            from = range.end;
        }
        result + self.text.get(from..).unwrap_or_default()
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

    /// Changes a map or list part by part, which works where nothing is taken out of it.
    fn inside(&mut self, node: &YamlNode, old: &Value, new: &Value, in_flow: bool) -> bool {
        match (node, old, new) {
            (YamlNode::Mapping(map), Value::Object(old), Value::Object(new))
                if !old.is_empty() && old.keys().all(|key| new.contains_key(key)) =>
            {
                self.map(node, map, old, new, in_flow || map.is_flow_style());
            }
            (YamlNode::Sequence(list), Value::Array(old), Value::Array(new))
                if !old.is_empty() && old.len() <= new.len() =>
            {
                self.list(node, list, old, new, in_flow || list.is_flow_style());
            }
            _ => return false,
        }
        true
    }

    fn map(&mut self, node: &YamlNode, map: &Mapping, old: &Map<String, Value>, new: &Map<String, Value>, flow: bool) {
        let mut added = Map::new();
        for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
            let is_named = |entry: &MappingEntry| {
                entry.key_node().is_some_and(|name| name.as_scalar().is_some_and(|name| name.as_string() == *key))
            };
            match map.entries().find(is_named).zip(old.get(key)) {
                Some((entry, old)) => self.entry(&entry, old, value, flow),
                // A key that `<<` brought is overridden.
                None => drop(added.insert(key.clone(), value.clone())),
            }
        }
        let Some(last) = map.entries().last().filter(|_| !added.is_empty()) else { return };
        if flow {
            let entries = inline(&Value::Object(added));
            self.insert(self.entry_end(&last), format!(", {}", &entries[1..entries.len() - 1]));
        } else {
            let lines = self.style.lines(&Value::Object(added), self.key_column(&last));
            self.insert(self.line_end(self.end(node)), lines);
        }
    }

    fn entry(&mut self, entry: &MappingEntry, old: &Value, new: &Value, flow: bool) {
        if entry.value_node().is_some_and(|node| self.inside(&node, old, new, flow)) {
            return;
        }
        let written = self.after_colon(entry)..self.entry_end(entry);
        let (beside, below) = self.style.value(new, self.key_column(entry) + 2);
        let line_end = self.line_end(written.end);
        self.edits.push((written, if flow { format!(" {}", inline(new)) } else { beside }));
        if !flow {
            self.insert(line_end, below);
        }
    }

    fn list(&mut self, node: &YamlNode, list: &Sequence, old: &[Value], new: &[Value], flow: bool) {
        for ((item, old), new) in list.values().zip(old).zip(new).filter(|((_, old), new)| old != new) {
            if !self.inside(&item, old, new, flow) {
                self.edits.push((self.start(&item)..self.end(&item), inline(new)));
            }
        }
        let added = &new[old.len()..];
        match list.last() {
            _ if added.is_empty() => {}
            Some(last) if flow => {
                self.insert(self.end(&last), added.iter().map(|item| format!(", {}", inline(item))).collect())
            }
            _ => {
                let lines = self.style.lines(&added.into(), self.column(self.start(node)));
                self.insert(self.line_end(self.end(node)), lines);
            }
        }
    }

    fn insert(&mut self, at: usize, text: String) {
        self.edits.push((at..at, text));
    }

    fn written(&self, node: &YamlNode) -> (usize, &str) {
        let range = node.byte_range();
        (range.start as usize, self.text.get(range.start as usize..range.end as usize).unwrap_or_default())
    }

    fn start(&self, node: &YamlNode) -> usize {
        self.past_blanks(self.written(node).0, "")
    }

    /// The end of a node's last value. The node itself also holds the comments and blank lines after it.
    fn end(&self, node: &YamlNode) -> usize {
        let (last, is_flow) = match node {
            YamlNode::Mapping(map) => (map.entries().last().map(|entry| self.entry_end(&entry)), map.is_flow_style()),
            YamlNode::Sequence(list) => (list.last().map(|item| self.end(&item)), list.is_flow_style()),
            _ => {
                let (start, text) = self.written(node);
                return start + text.trim_end_matches([' ', '\t', '\r', '\n']).len();
            }
        };
        let last = last.unwrap_or(self.start(node) + 1);
        if is_flow { self.past_blanks(last, ",") + 1 } else { last }
    }

    fn entry_end(&self, entry: &MappingEntry) -> usize {
        let value = entry.value_node().filter(|value| !self.written(value).1.trim().is_empty());
        value.map_or_else(|| self.after_colon(entry), |value| self.end(&value))
    }

    fn after_colon(&self, entry: &MappingEntry) -> usize {
        entry.key_node().map_or(0, |key| self.past_blanks(self.end(&key), "") + 1)
    }

    fn key_column(&self, entry: &MappingEntry) -> usize {
        entry.key_node().map_or(0, |key| self.column(self.start(&key)))
    }

    /// The first place from `at` that is not white space, a comment or one of `also`.
    fn past_blanks(&self, mut at: usize, also: &str) -> usize {
        while let Some(next) = self.text.get(at..).and_then(|rest| rest.chars().next()) {
            match next {
                '#' => at = self.line_end(at),
                _ if next.is_ascii_whitespace() || also.contains(next) => at += 1,
                _ => break,
            }
        }
        at
    }

    fn column(&self, at: usize) -> usize {
        self.text.get(..at).and_then(|before| before.rsplit('\n').next()).map_or(0, str::len)
    }

    fn line_end(&self, at: usize) -> usize {
        let rest = self.text.get(at..).unwrap_or_default();
        at + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }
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
        assert_eq!(edited(shared, |value| value["a"]["n"] = json!(2)).unwrap_err().code, "cannot-edit");
        assert_eq!(edited(shared, |value| value["c"]["n"] = json!(2)).unwrap(), format!("{shared}  n: 2\n"));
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
            let grown = edited(text, |old| {
                old["e"][0]["new"] = value.clone();
                old["i"]["new"] = value.clone();
                ["c", "e"].iter().for_each(|list| old[list].as_array_mut().unwrap().push(value.clone()));
            });
            prop_assert!(grown.is_ok());
        }
    }
}
