//! Where the parts of a document lie in its text.

use yaml_edit::{MappingEntry, YamlNode};

use super::Splices;

impl Splices<'_> {
    pub(super) fn written(&self, node: &YamlNode) -> (usize, &str) {
        let range = node.byte_range();
        (range.start as usize, self.text.get(range.start as usize..range.end as usize).unwrap_or_default())
    }

    pub(super) fn start(&self, node: &YamlNode) -> usize {
        self.past_blanks(self.written(node).0, "")
    }

    /// The end of a node's last value. The node itself also holds the comments and blank lines after it.
    pub(super) fn end(&self, node: &YamlNode) -> usize {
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

    pub(super) fn entry_end(&self, entry: &MappingEntry) -> usize {
        let value = entry.value_node().filter(|value| !self.written(value).1.trim().is_empty());
        value.map_or_else(|| self.after_colon(entry), |value| self.end(&value))
    }

    pub(super) fn after_colon(&self, entry: &MappingEntry) -> usize {
        entry.key_node().map_or(0, |key| self.past_blanks(self.end(&key), "") + 1)
    }

    pub(super) fn key_column(&self, entry: &MappingEntry) -> usize {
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

    /// Where the comments start that stand right above `at`, in its column. Those that open the file belong to no value.
    pub(super) fn comments_above(&self, at: usize) -> usize {
        let (indent, mut start) = (" ".repeat(self.column(at)), at);
        while let Some(above) = self.text.get(..start).and_then(|text| text.strip_suffix(&indent)?.strip_suffix('\n')) {
            let line = above.rfind('\n').map_or(0, |end| end + 1);
            if !above[line..].strip_prefix(&indent).is_some_and(|text| text.starts_with('#')) {
                break;
            }
            start = line + indent.len();
        }
        if start == indent.len() { at } else { start }
    }

    pub(super) fn column(&self, at: usize) -> usize {
        self.text.get(..at).and_then(|before| before.rsplit('\n').next()).map_or(0, str::len)
    }

    pub(super) fn line_end(&self, at: usize) -> usize {
        let rest = self.text.get(at..).unwrap_or_default();
        at + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }
}
