//! Skills: folders with a `SKILL.md`, which a model reads when the skill's description fits its task.
//!
//! The built-in agents load skills only together with settings that must stay off, and a skill's own header can grant
//! tools and run hooks. So `runner` finds them where the agent would, and lists them in the prompt.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::WalkDir;

use super::adapter::Places;
use crate::digest;
use crate::problem::Source;

/// The longest description that the format allows.
const LONGEST_DESCRIPTION: usize = 1024;
/// A larger file of a skill is fingerprinted by its size.
const LARGEST_FILE_READ: u64 = 1 << 20;

pub struct Skill {
    pub name: String,
    description: String,
    /// Its `SKILL.md`, or the one file of a slash command.
    pub file: PathBuf,
    /// The folder that a worker must be able to read in order to use it.
    pub readable: PathBuf,
    pub is_users: bool,
    /// It is used only when a task names it.
    is_manual: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Header {
    name: Option<String>,
    description: Option<String>,
    disable_model_invocation: bool,
}

/// The skills in each of `projects` and then the user's, by name. The first one of a name counts.
pub fn find(places: &Places, projects: &[&Path], disabled: &BTreeSet<String>, only: Option<&[String]>) -> Vec<Skill> {
    let mut found = Vec::new();
    for top in projects.iter().filter_map(|top| top.canonicalize().ok()) {
        let skills = places.skills.iter().flat_map(|folder| in_folder(&top.join(folder), false));
        // A link must not let a repository have the user's files sent to a provider.
        found.extend(skills.filter(|skill| skill.file.starts_with(&top)));
    }
    found.extend(places.user_skills.iter().flat_map(|folder| in_folder(folder, true)));
    let mut by_name = BTreeMap::new();
    for skill in found {
        let is_off = ["*", &skill.name, &skill.file.to_string_lossy()].iter().any(|name| disabled.contains(*name));
        if !is_off && only.is_none_or(|names| names.contains(&skill.name)) {
            by_name.entry(skill.name.clone()).or_insert(skill);
        }
    }
    by_name.into_values().collect()
}

fn in_folder(folder: &Path, is_users: bool) -> Vec<Skill> {
    let Ok(root) = folder.canonicalize() else { return Vec::new() };
    let holds_commands = folder.ends_with("commands");
    let walk = WalkDir::new(&root).follow_links(true).max_depth(3).sort_by_file_name().into_iter();
    let entries =
        walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    let read = |path: &Path| {
        let name = match path.file_name()?.to_str()? {
            "SKILL.md" => path.parent()?.file_name()?.to_str()?,
            name => name.strip_suffix(".md").filter(|_| holds_commands)?,
        };
        let file = path.canonicalize().ok().filter(|file| file.is_file())?;
        let header = header(&Source::decode("", &fs::read(&file).ok()?).with_lf());
        let description = header.description.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Skill {
            name: header.name.unwrap_or_else(|| name.to_owned()),
            is_manual: header.disable_model_invocation || (holds_commands && description.is_empty()),
            description: description.chars().take(LONGEST_DESCRIPTION).collect(),
            readable: match file.parent()? {
                _ if file.starts_with(&root) => root.clone(),
                own if file.ends_with("SKILL.md") => own.to_owned(),
                _ => file.clone(),
            },
            file,
            is_users,
        })
    };
    entries.flatten().filter_map(|entry| read(entry.path())).collect()
}

/// The YAML between the first two `---` lines. People write descriptions with a bare `: ` in them, which agents accept.
fn header(text: &str) -> Header {
    let Some((yaml, _)) = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---")) else {
        return Header::default();
    };
    serde_yaml::from_str(yaml).unwrap_or_else(|_| {
        let value = |key: &str| yaml.lines().find_map(|line| line.strip_prefix(key)).map(|it| it.trim().to_owned());
        let disable_model_invocation = value("disable-model-invocation:").is_some_and(|value| value == "true");
        Header { name: value("name:"), description: value("description:"), disable_model_invocation }
    })
}

impl Skill {
    /// A hash of all its files.
    pub fn digest(&self) -> String {
        let top = self.file.parent().filter(|_| self.file.ends_with("SKILL.md")).unwrap_or(&self.file);
        let walk = WalkDir::new(top).sort_by_file_name().into_iter();
        let is_generated = |name: &str| [".git", "node_modules", "__pycache__", ".venv"].contains(&name);
        let entries = walk.filter_entry(|entry| !is_generated(&entry.file_name().to_string_lossy())).flatten();
        let hashes = entries.filter(|entry| entry.file_type().is_file()).map(|entry| {
            let content = match entry.metadata().map_or(0, |file| file.len()) {
                size if size > LARGEST_FILE_READ => size.to_string(),
                _ => digest::of_bytes(fs::read(entry.path()).unwrap_or_default()),
            };
            (entry.file_name().to_string_lossy().into_owned(), content)
        });
        digest::of_value(&hashes.collect::<Vec<_>>())
    }
}

/// The part of a prompt that offers these skills for `task`. It is empty if there is none to offer.
pub fn offer(skills: &[Skill], task: &str, workspace: &Path) -> String {
    let is_named = |skill: &Skill| ['/', '$'].iter().any(|sign| task.contains(&format!("{sign}{}", skill.name)));
    let line = |skill: &Skill| {
        let file = skill.file.strip_prefix(workspace).unwrap_or(&skill.file).display();
        let when = if skill.is_manual { " Use it only if the task tells you to." } else { "" };
        format!("- /{} ({file}): {}{when}\n", skill.name, skill.description)
    };
    let lines: String = skills.iter().filter(|skill| !skill.is_manual || is_named(skill)).map(line).collect();
    if lines.is_empty() {
        return lines;
    }
    format!(
        "You have these skills. When the task names one, or its description fits the work, first read its file and \
         follow it. Paths in that file count from its folder.\n{lines}\n"
    )
}
