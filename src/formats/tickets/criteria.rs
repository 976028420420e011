//! Collects a ticket's acceptance criteria from its list items.

use super::lines::{Block, Form, item_text};
use super::status::{Standing, word};
use super::words::{self, Topic, fold, starts_with_reference};
use crate::formats::pattern;

#[derive(Default)]
pub struct Criteria {
    /// The items of the section's lists that have checkboxes.
    boxes: Vec<String>,
    /// The items of its plain lists.
    listed: Vec<String>,
    /// The checkboxes outside the section.
    loose: Vec<String>,
    /// The indent of the last criterion, and whether it went to `boxes`, as long as its list goes on.
    last: Option<(usize, bool)>,
    /// Whether the section was opened by a label and ended only by a paragraph, so that checkboxes still belong to it.
    pub is_paused: bool,
    /// Whether a rule has ended the criteria, so that a plain list is a footer.
    is_ruled_off: bool,
}

impl Criteria {
    /// Takes a block of the section.
    pub fn add(&mut self, block: &Block) {
        let is_nested = self.last.is_some_and(|(indent, _)| block.indent > indent + 1);
        let is_boxed = block.form == Form::Checkbox || self.last.is_some_and(|(_, is_boxed)| is_boxed);
        let list = if is_boxed { &mut self.boxes } else { &mut self.listed };
        match (block.form, list.last_mut()) {
            (Form::Bullet, _) if self.is_ruled_off && !is_nested => self.last = None,
            (Form::Bullet, Some(above)) if is_nested => above.extend([" ", &block.text]),
            (Form::Prose, Some(above)) if is_nested && !block.after_blank => above.extend([" ", &block.text]),
            (Form::Checkbox | Form::Bullet, _) => {
                list.push(block.text.clone());
                self.last = Some((block.indent, is_boxed));
            }
            _ if is_nested => {}
            _ => self.last = None,
        }
    }

    /// Takes a checkbox that no section claims.
    pub fn add_loose(&mut self, block: &Block) {
        let list = if self.is_paused && self.listed.is_empty() { &mut self.boxes } else { &mut self.loose };
        list.push(block.text.clone());
    }

    /// Notes whether `block` lies below a rule that follows criteria, with no heading since.
    pub fn note_rule(&mut self, block: &Block) {
        self.is_ruled_off |= block.after_rule && !(self.boxes.is_empty() && self.listed.is_empty());
        self.is_ruled_off &= !matches!(block.form, Form::Heading(_) | Form::Label(Topic::Criteria));
    }

    /// Notes a heading or a label.
    pub fn interrupt(&mut self) {
        (self.last, self.is_paused) = (None, false);
    }

    /// The criteria, without placeholders.
    pub fn finish(self) -> Vec<String> {
        let placeholder = pattern!(r"(?i)^[\W_]*(?:tb[acd]|todo|n/a|none|待定|待补充)?[\W_]*$");
        let list = [self.boxes, self.listed, self.loose].into_iter().find(|list| !list.is_empty());
        list.into_iter().flatten().filter(|criterion| !placeholder.is_match(criterion)).collect()
    }
}

/// An item among criteria that only looks like a label, such as `- Status: 404 for an unknown id`, as a plain item.
pub fn as_item(block: &Block, has_status: bool) -> Option<Block> {
    let Form::Label(topic) = block.form else { return None };
    let folded = fold(&block.text);
    let (_, value) = words::label(&folded)?;
    let is_label = match topic {
        Topic::Blockers | Topic::Criteria => true,
        Topic::Dependencies | Topic::Blocks => value.is_empty() || starts_with_reference(value),
        Topic::Status if has_status => false,
        _ => value.is_empty() || Standing::of(&word(value)) != Standing::Unknown,
    };
    let text = item_text(&block.text).filter(|_| !is_label)?;
    Some(Block { form: Form::Bullet, text, ..*block })
}

/// Whether a subheading of the criteria, such as `### History`, only names a group of them. `next` follows it.
pub fn is_group(heading: &Block, topic: Topic, next: Option<&Block>) -> bool {
    // Comments and logs are plain lists too.
    let is_criterion = |item: &Block| {
        (item.form == Form::Checkbox || item.form == Form::Bullet && topic != Topic::Log)
            && !pattern!(r"^\W*\d{4}-\d\d").is_match(&item.text)
    };
    matches!(heading.form, Form::Heading(3..))
        && !(topic.is_edge() || topic == Topic::Aside || pattern!(r"(?i)results|结果|记录").is_match(&heading.text))
        && next.is_some_and(is_criterion)
}
