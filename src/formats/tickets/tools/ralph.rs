//! Ralph's `prd.json`: user stories that run one at a time, from priority 1 on.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::item::{blockers_first, chain};
use super::json::{self, List, Text};
use super::{Item, Listing};
use crate::formats::generic;
use crate::formats::tickets::{Standing, Status, Ticket, status};
use crate::problem::{Code, KeyPath, Place, Problem, Source};

#[derive(Deserialize)]
struct Story {
    id: Text,
    title: Text,
    #[serde(default)]
    description: String,
    #[serde(default, rename = "acceptancecriteria")]
    criteria: Vec<String>,
    #[serde(default)]
    passes: Value,
    #[serde(default)]
    notes: Value,
    /// Not Ralph's own, but its forks write it.
    #[serde(default, rename = "dependson", alias = "dependencies")]
    depends_on: Vec<Text>,
}

pub fn read(source: &Arc<Source>) -> Result<Listing, Problem> {
    let document = generic::json(source)?;
    let mut warnings = Vec::new();
    let (mut items, mut last_priority) = (Vec::new(), f64::MIN);
    let stories = stories(source, &document)?;
    for (story, entry) in stories.read::<Story>(&mut warnings).into_iter().zip(stories.entries()) {
        // A story without a priority stays behind the one above it.
        let priority = Text::deserialize(json::field(entry, "priority")).ok();
        let priority = priority.and_then(|text| text.0.trim_start_matches(['P', 'p']).parse().ok());
        last_priority = priority.unwrap_or(last_priority);
        items.push((last_priority, story.map_or_else(|unreadable| *unreadable, |story| item(story, &source.name))));
    }
    items.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let mut items = blockers_first(items.into_iter().map(|(_, item)| item).collect());
    chain(&mut items);
    let text = |name| json::field(&document, name).as_str().filter(|text| !text.trim().is_empty());
    let spec = text("description").unwrap_or_default().to_owned();
    Ok(Listing {
        id: source.name.clone(),
        title: text("project").or(text("branchName")).unwrap_or(&source.name).to_owned(),
        spec_file: (!spec.is_empty()).then(|| source.name.clone()),
        spec,
        items,
        warnings,
        ..Listing::default()
    })
}

pub fn close(source: &Arc<Source>, ticket: &Ticket) -> Result<String, Problem> {
    stories(source, &generic::json(source)?)?.set(ticket, "passes", true.into())
}

fn stories<'a>(source: &'a Arc<Source>, document: &'a Value) -> Result<List<'a>, Problem> {
    // Some of Ralph's forks shorten the name.
    let key = json::key(document, "userStories")
        .or(json::key(document, "stories"))
        .filter(|key| document[key].is_array())
        .ok_or_else(|| {
            let problem = Problem::error(Code::Tickets, format!("`{}` has no list `userStories`", source.name));
            problem.help("name Ralph's `prd.json`, or Task Master's `tasks.json`").at(source, Place::File)
        })?;
    Ok(List { source, document, at: KeyPath::default().key(key) })
}

fn item(story: Story, path: &str) -> Item {
    let (word, standing) = match &story.passes {
        Value::Bool(true) => ("passes".to_owned(), Standing::Built),
        Value::Bool(false) | Value::Null => ("open".to_owned(), Standing::Open),
        // People write a status in its place, such as `cancelled`.
        other => {
            let word = status::word(other.as_str().unwrap_or(&other.to_string()));
            (word.clone(), Standing::of(&word))
        }
    };
    let criteria: Vec<_> = story.criteria.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect();
    let listed: String = criteria.iter().map(|criterion| format!("- {criterion}\n")).collect();
    let mut item = Item::new(story.id.0, path, &story.title.0, Status { word, standing })
        .with_sections(&[("Description", &story.description), ("Acceptance criteria", &listed)]);
    // Notes record what happened, so they do not count as what the story asks for.
    item.body.extend(story.notes.as_str().filter(|notes| !notes.is_empty()).map(|it| format!("\n## Notes\n\n{it}\n")));
    Item { criteria, blockers: story.depends_on.into_iter().map(|id| id.0).collect(), ..item }
}
