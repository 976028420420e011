//! Copies of what an alias or a `<<` brings. `3.10` and `yes` mean more to other readers than their values do here.

use serde_json::Value;
use yaml_edit::{MergedMapping, YamlNode};

use super::{Splices, inline, origins};

impl Splices<'_> {
    /// `new` on one line, with what it keeps of `old` spelled as `node` has it. Nothing, if that makes no difference.
    pub(super) fn respelled(&self, node: &YamlNode, old: &Value, new: &Value) -> Option<String> {
        let part = |node: Option<YamlNode>, old: Option<&Value>, new| {
            node.zip(old).and_then(|(node, old)| self.respelled(&node, old, new)).unwrap_or_else(|| inline(new))
        };
        let line = match (self.resolved(node)?, new) {
            (node, Value::Object(map)) => {
                let entries = map.iter().map(|(key, new)| {
                    format!("{}: {}", inline(&key.as_str().into()), part(self.child(&node, key), old.get(key), new))
                });
                format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
            (node, Value::Array(items)) => {
                let items = origins(old.as_array()?, items).into_iter().zip(items).map(|(from, new)| {
                    part(from.and_then(|from| node.get_item(from)), from.and_then(|from| old.get(from)), new)
                });
                format!("[{}]", items.collect::<Vec<_>>().join(", "))
            }
            (node, _) => {
                let written = self.written(&node).1.trim();
                let is_word =
                    !written.is_empty() && written.chars().all(|c| c.is_alphanumeric() || "+-._:".contains(c));
                (old == new && is_word).then(|| written.to_owned())?
            }
        };
        Some(line).filter(|line| *line != inline(new))
    }

    /// The value of a key, be it the map's own or one that `<<` brings.
    pub(super) fn child(&self, map: &YamlNode, key: &str) -> Option<YamlNode> {
        MergedMapping::new(map.as_mapping()?.clone(), self.anchors).ok()?.get(key)
    }

    fn resolved(&self, node: &YamlNode) -> Option<YamlNode> {
        node.as_alias().map_or(Some(node.clone()), |alias| self.anchors.resolve_alias(alias).ok())
    }
}
