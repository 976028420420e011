//! Edits of a list: its items change, come, go and move.

use serde_json::Value;
use yaml_edit::{Sequence, YamlNode};

use super::{Splices, inline};

impl Splices<'_> {
    fn item(&mut self, item: &YamlNode, old: &Value, new: &Value, flow: bool) {
        if old != new && !self.inside(item, old, new, flow) {
            let line = self.respelled(item, old, new).unwrap_or_else(|| inline(new));
            self.edits.push((self.start(item)..self.end(item), line));
        }
    }

    /// Writes a list whose items go or move. Each one that stays takes its text and its comments with it.
    pub(super) fn rearrange(&mut self, node: &YamlNode, list: &Sequence, old: &[Value], new: &[Value], flow: bool) {
        let items: Vec<_> = list.values().collect();
        let (Some(first), true) = (items.first(), items.len() == old.len()) else { return };
        // Between brackets, items are moved by the line too if each one has a line of its own.
        let end = |item: &YamlNode| self.line_end(self.end(item));
        let by_line = !flow
            || items.windows(2).all(|pair| end(&pair[0]) < self.start(&pair[1]))
                && items.iter().all(|item| end(item) < self.end(node));
        // Otherwise a comment among them would be lost, so the edit is left undone, and refused.
        if !by_line && items.windows(2).any(|pair| self.text[self.end(&pair[0])..self.start(&pair[1])].contains('#')) {
            return;
        }
        let start = self.start(if flow { first } else { node });
        let margin = if by_line { format!("\n{}", " ".repeat(self.column(start))) } else { " ".to_owned() };
        let top = if by_line { self.comments_above(start) } else { start };
        let stop = |item: &YamlNode| if by_line { end(item) } else { self.end(item) };
        let parts = origins(old, new).into_iter().zip(new).map(|(origin, new)| {
            let Some(index) = origin else {
                return if flow {
                    format!("{margin}{},", inline(new))
                } else {
                    self.style.lines(&vec![new.clone()].into(), self.column(start))
                };
            };
            let (item, mut part) = (&items[index], Splices { edits: Vec::new(), ..*self });
            part.item(item, &old[index], new, flow);
            if flow && !self.text[self.end(item)..stop(item)].trim_start().starts_with(',') {
                part.insert(self.end(item), ",".to_owned());
            }
            match index.checked_sub(1).filter(|_| by_line) {
                Some(above) => part.applied(end(&items[above])..stop(item)),
                None => margin.clone() + &part.applied(if by_line { top } else { self.start(item) }..stop(item)),
            }
        });
        let whole: String = parts.collect();
        let whole = if by_line { whole.trim_start() } else { whole.trim_start().trim_end_matches(',') };
        self.edits.push((top..items.last().map_or(start, stop), whole.to_owned()));
    }

    pub(super) fn list(&mut self, node: &YamlNode, list: &Sequence, old: &[Value], new: &[Value], flow: bool) {
        list.values().zip(old).zip(new).for_each(|((item, old), new)| self.item(&item, old, new, flow));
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
}

/// For each new item, the old one that it is: an equal one, or else the one in its place, unless that has moved.
pub fn origins(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut origins: Vec<_> = (0..new.len()).map(|at| (old.get(at) == new.get(at)).then_some(at)).collect();
    let mut free: Vec<_> = (0..old.len()).filter(|&at| old.get(at) != new.get(at)).collect();
    for must_be_equal in [true, false] {
        for (at, origin) in origins.iter_mut().enumerate().filter(|(_, origin)| origin.is_none()) {
            let found = free.iter().position(|&from| if must_be_equal { old[from] == new[at] } else { from == at });
            *origin = found.map(|place| free.remove(place));
        }
    }
    origins
}
