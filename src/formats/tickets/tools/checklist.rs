//! The checklists of spec-kit, OpenSpec and Kiro. Their tasks are too small to be tickets and rely on their order, so a
//! ticket is a phase, a section or a top-level task, and waits for the one before it.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::item::{chain, comparable};
use super::tasks::{Heading, Mark, Outline, Task};
use super::{Item, Listing, Tool, cannot_close, markdown};
use crate::formats::tickets::folder::{join, split};
use crate::formats::tickets::layout::is_markdown;
use crate::formats::tickets::{Page, Standing, Status, Ticket};
use crate::formats::{Files, generic, pattern};
use crate::problem::{Code, Place, Problem, Source};

/// The most tasks in one list.
const MOST_TASKS: usize = 5000;
/// The documents beside a list that say what is wanted and how, the spec first.
const DOCUMENTS: [&str; 6] = ["spec.md", "proposal.md", "requirements.md", "bugfix.md", "plan.md", "design.md"];

/// The tasks of one ticket.
struct Group<'a> {
    id: String,
    title: String,
    /// Where its text lies.
    range: Range<usize>,
    tasks: Vec<&'a Task>,
}

pub fn read(tool: Tool, path: &str, files: &dyn Files) -> Result<Listing, Problem> {
    let source = markdown(path, files)?;
    let outline = outline(tool, &source)?;
    let groups = groups(tool, &outline, &source.text);
    let mut items: Vec<_> = groups.iter().map(|group| group.item(tool, &source)).collect();
    for (item, group) in items.iter_mut().zip(&groups) {
        item.blockers = group.prerequisites(&source.text, &groups);
    }
    chain(&mut items);
    let grouped: HashSet<_> = groups.iter().flat_map(|group| &group.tasks).map(|task| task.line).collect();
    let strays: Vec<_> =
        outline.tasks.iter().filter(|it| !grouped.contains(&it.line) && it.mark != Mark::Done).collect();
    let warnings = strays.first().map(|first| {
        let (line, others) = (first.line, strays.len() - 1);
        let others = if others > 0 { format!(" and {others} more") } else { String::new() };
        let message =
            format!("in `{path}`, the box at line {line}{others} belongs to no ticket: it has no task number");
        Problem::warning(Code::Tickets, message).at(&source, Place::Bytes(first.mark_range.clone()))
    });
    let folder = split(path).0;
    let (spec_file, spec) = spec(folder, files)?;
    let heading = Page::parse(&spec).heading;
    let is_generic =
        pattern!(r"(?i)^\W*(?:(?:requirements|design|proposal|bugfix|why)(?: \w+)?)?\W*$").is_match(&heading);
    Ok(Listing {
        id: folder.to_owned(),
        title: if is_generic { split(folder).1.to_owned() } else { heading },
        spec_file,
        spec,
        items,
        warnings: warnings.into_iter().collect(),
        ..Listing::default()
    })
}

/// The list with the tasks of `ticket` ticked, except those that are optional or were given up.
pub fn close(tool: Tool, source: &Arc<Source>, ticket: &Ticket) -> Result<String, Problem> {
    let outline = outline(tool, source)?;
    let groups = groups(tool, &outline, &source.text);
    // A task that was added since would be ticked without having been built.
    let group = groups.iter().find(|group| group.item(tool, source).version() == ticket.version);
    let group = group.ok_or_else(|| cannot_close(ticket, "its tasks have changed since the run was planned"))?;
    let in_upper_case = outline.tasks.iter().any(|task| &source.text[task.mark_range.clone()] == "X");
    let in_lower_case = outline.tasks.iter().any(|task| &source.text[task.mark_range.clone()] == "x");
    // spec-kit tells its agents to write `[X]`.
    let tick = if !in_lower_case && (in_upper_case || tool == Tool::SpecKit) { "X" } else { "x" };
    let mut text = source.text.clone();
    for task in group.tasks.iter().rev().filter(|task| task.mark != Mark::Done && !task.is_waived) {
        text.replace_range(task.mark_range.clone(), tick);
    }
    Ok(text)
}

fn outline(tool: Tool, source: &Arc<Source>) -> Result<Outline, Problem> {
    let refuse = |why: String| Problem::error(Code::Tickets, format!("cannot read `{}`: {why}", source.name));
    if let Some(conflict) = pattern!(r"(?m)^<{7} ").find(&source.text) {
        return Err(refuse("it has a merge conflict".to_owned()).at(source, Place::Bytes(conflict.range())));
    }
    if pattern!(r"\[.?\]").find_iter(&source.text).nth(2 * MOST_TASKS).is_some() {
        return Err(refuse(format!("it has more than {MOST_TASKS} tasks")).help("split it into several features"));
    }
    let outline = Outline::parse(tool, &source.text);
    if let Some(start) = outline.unclosed_fence {
        let problem = refuse("a block of code is never closed, which hides the tasks below it".to_owned());
        return Err(problem.at(source, Place::Bytes(start..start + "```".len())));
    }
    Ok(outline)
}

fn groups<'a>(tool: Tool, outline: &'a Outline, text: &str) -> Vec<Group<'a>> {
    let has_ids = outline.tasks.iter().any(|task| task.id.is_some());
    let mut groups =
        if tool == Tool::Kiro && has_ids { top_level_tasks(outline, text) } else { sections(outline, text) };
    // Boxes without numbers, in a section of their own, are a checklist about the list.
    if has_ids && tool != Tool::Openspec {
        groups.retain(|group| group.tasks.iter().any(|task| task.id.is_some()));
    }
    let mut taken = HashSet::new();
    let numbers: HashSet<_> = groups.iter().map(|group| comparable(&group.id)).collect();
    for (index, group) in groups.iter_mut().enumerate() {
        if group.id.is_empty() {
            let place = (index + 1).to_string();
            group.id = if numbers.contains(&place) { format!("section-{place}") } else { place };
        }
        if !taken.insert(comparable(&group.id)) {
            group.id = format!("{}-{}", group.id, index + 1);
        }
    }
    groups
}

/// A group for each phase or section: the outermost numbered heading above a task, or else the outermost that divides.
fn sections<'a>(outline: &'a Outline, text: &str) -> Vec<Group<'a>> {
    let Outline { headings, tasks, .. } = outline;
    let section_of = |task: &Task| {
        let is_common =
            |index: &&usize| [tasks.first(), tasks.last()].iter().flatten().all(|it| it.headings.contains(index));
        // A heading above all tasks is the list's title if it is the first, or if those below it count on their own.
        let is_title = |index: &&usize| {
            let own = format!("{}.", headings[**index].number.as_deref().unwrap_or_default());
            let mut below =
                task.headings.iter().filter(|other| other > index).filter_map(|&it| headings[it].number.as_ref());
            let is_first = **index == 0 && headings[0].level == 1 && task.headings.len() > 1;
            is_common(index) && (is_first || below.any(|number| !number.starts_with(&own)))
        };
        let numbered = task.headings.iter().find(|index| headings[**index].number.is_some() && !is_title(index));
        numbered.or(task.headings.iter().find(|index| !is_common(index))).or(task.headings.last()).copied()
    };
    let (mut groups, mut current) = (Vec::<Group>::new(), None);
    for task in tasks {
        let section = section_of(task);
        match groups.last_mut().filter(|_| section == current) {
            Some(group) => group.tasks.push(task),
            None => {
                let heading = section.map(|index| &headings[index]);
                let start = heading.map_or(task.start, |heading| heading.start);
                let ends_it =
                    |next: &&Heading| next.start > task.start && heading.is_none_or(|it| next.level <= it.level);
                end_last_at(&mut groups, start);
                groups.push(Group {
                    id: heading.and_then(|heading| heading.number.clone()).unwrap_or_default(),
                    title: heading.map_or(task.title.clone(), |heading| heading.title.clone()),
                    range: start..headings.iter().find(ends_it).map_or(text.len(), |next| next.start),
                    tasks: vec![task],
                });
            }
        }
        current = section;
    }
    groups
}

/// A group for each of Kiro's top-level tasks, which may be a box, a heading, or only the first number of its children.
fn top_level_tasks<'a>(outline: &'a Outline, text: &str) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for task in &outline.tasks {
        let number = task.id.as_deref().map(|id| id.split('.').next().unwrap_or(id));
        let is_top = task.id.as_deref() == number;
        let belongs = |group: &&mut Group| match number {
            Some(number) if !is_top => group.id == number,
            _ => {
                let first = group.tasks[0];
                task.indent > first.indent && task.headings == first.headings
                    || number.is_none() && task.start < group.range.end && task.indent >= first.indent
            }
        };
        let next_heading = outline.headings.iter().find(|next| next.start > task.start);
        let end = next_heading.map_or(text.len(), |next| next.start);
        if let Some(group) = groups.last_mut().filter(belongs) {
            group.tasks.push(task);
            group.range.end = end;
        } else if let Some(number) = number {
            let mut above = task.headings.iter().rev().map(|&index| &outline.headings[index]);
            let heading = above.find(|heading| !is_top && heading.number.as_deref() == Some(number));
            let (start, title) = heading.map_or((task.start, &task.title), |heading| (heading.start, &heading.title));
            end_last_at(&mut groups, start);
            groups.push(Group { id: number.to_owned(), title: title.clone(), range: start..end, tasks: vec![task] });
        }
    }
    groups
}

fn end_last_at(groups: &mut [Group], offset: usize) {
    if let Some(last) = groups.last_mut() {
        last.range.end = last.range.end.min(offset);
    }
}

impl Group<'_> {
    fn text<'t>(&self, text: &'t str) -> &'t str {
        text.get(self.range.clone()).unwrap_or_default()
    }

    fn item(&self, tool: Tool, source: &Source) -> Item {
        let mut required: Vec<_> = self.tasks.iter().filter(|task| !task.is_waived).collect();
        // In Kiro, a parent only holds its children.
        let is_parent = |task: &Task| task.id.as_ref() == Some(&self.id);
        if tool == Tool::Kiro && required.len() > 1 && is_parent(required[0]) {
            required.remove(0);
        }
        let (word, standing) = if required.iter().any(|task| task.mark != Mark::Done) {
            ("open", Standing::Open)
        } else if self.tasks.iter().any(|task| task.mark == Mark::Done) {
            ("done", Standing::Built)
        } else {
            ("skipped", Standing::Dropped)
        };
        let unknown = required.iter().find(|task| task.mark == Mark::Unknown);
        let text = self.text(&source.text).replace("\r\n", "\n");
        let criterion = |task: &&Task| task.id.iter().chain([&task.title]).cloned().collect::<Vec<_>>().join(" ");
        Item {
            criteria: required.iter().copied().map(criterion).collect(),
            body: pattern!(r"\n\s*\n").replace_all(text.trim().trim_end_matches("---").trim(), "\n\n").into_owned()
                + "\n",
            substance: pattern!(r"[\[［【]\s*\S?\x{FE0F}?\s*[\]］】]").replace_all(&text, "").into_owned(),
            flaw: unknown.map(|task| {
                format!("the mark `[{}]` at line {} is unknown", &source.text[task.mark_range.clone()], task.line)
            }),
            ..Item::new(&self.id, &source.name, &self.title, Status { word: word.to_owned(), standing })
        }
    }

    /// The other groups with an unfinished task that one of these says it depends on.
    fn prerequisites(&self, text: &str, groups: &[Self]) -> Vec<String> {
        let remark = pattern!(
            r"(?i)(?:\(depends on|_depends:|\*\*depends on:?\*\*:?)((?:\s*(?:T-?\d+[a-z]?|\d+(?:\.\d+)+|[,–-]|and\b))+)"
        );
        let lists: Vec<_> = remark.captures_iter(self.text(text)).map(|found| found.extract::<1>().1[0]).collect();
        let ids = lists.iter().flat_map(|list| pattern!(r"(?i)T-?\d+[a-z]?|[\d.]+").find_iter(list));
        let mut named: HashSet<_> = ids.map(|id| comparable(id.as_str())).collect();
        // A range, such as `T002-T005`, also names the tasks that stand between its ends.
        let in_order =
            || groups.iter().flat_map(|group| &group.tasks).filter_map(|task| task.id.as_deref().map(comparable));
        for range in lists
            .iter()
            .flat_map(|list| pattern!(r"(?i)(T-?\d+[a-z]?|[\d.]+)\s*[–-]\s*(T-?\d+[a-z]?|[\d.]+)").captures_iter(list))
        {
            let [first, last] = range.extract().1.map(comparable);
            if in_order().skip_while(|id| *id != first).any(|id| id == last) {
                named.extend(in_order().skip_while(|id| *id != first).take_while(|id| *id != last));
            }
        }
        let is_named = |task: &&Task| {
            task.mark != Mark::Done
                && !task.is_waived
                && task.id.as_ref().is_some_and(|id| named.contains(&comparable(id)))
        };
        let others =
            groups.iter().filter(|other| !named.is_empty() && other.id != self.id && other.tasks.iter().any(is_named));
        others.map(|other| other.id.clone()).collect()
    }
}

/// The path of the spec, and its text with that of the other documents beside the list.
fn spec(folder: &str, files: &dyn Files) -> Result<(Option<String>, String), Problem> {
    let names = files.list(folder).unwrap_or_default();
    let found = DOCUMENTS.iter().filter_map(|wanted| names.iter().find(|name| name.eq_ignore_ascii_case(wanted)));
    let mut paths: Vec<_> = found.map(|name| join(folder, name)).collect();
    // OpenSpec keeps the requirements of a change in `specs/CAPABILITY/spec.md`.
    paths.extend(markdown_below(&join(folder, "specs"), files, 3));
    let mut spec = String::new();
    for path in &paths {
        let from = if spec.is_empty() { String::new() } else { format!("\n---\n\nFrom {path}:\n\n") };
        spec += &format!("{from}{}\n", generic::source(path, files)?.with_lf().trim());
    }
    Ok((paths.into_iter().next(), spec))
}

fn markdown_below(folder: &str, files: &dyn Files, depth: usize) -> Vec<String> {
    let inside = |name: String| match join(folder, &name) {
        path if is_markdown(&name) => vec![path],
        path if depth > 1 => markdown_below(&path, files, depth - 1),
        _ => Vec::new(),
    };
    files.list(folder).unwrap_or_default().into_iter().flat_map(inside).collect()
}
