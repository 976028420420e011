//! Turns a pipeline that extends and patches others into files that stand on their own.
//!
//! The copy of each file is its original text with the smallest edits, so the comments stay.

use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::files::Location;
use super::load::{self, Loaded};
use crate::ids::StepPath;
use crate::problem::{Key, KeyPath, Problem, Problems, Source};
use crate::yaml;

/// What a loaded pipeline was made of. It is kept only for a copy.
#[derive(Debug, Clone, Default)]
pub(super) struct Makings {
    /// With its bases and patches merged in.
    pub document: Value,
    /// Whether a patch changed it, or anything that it uses.
    pub is_patched: bool,
    pub texts: Vec<TextFile>,
    /// The place of each `use`, with its step's definition path.
    pub uses: Vec<(KeyPath, StepPath)>,
}

/// A prompt or a script.
#[derive(Debug, Clone)]
pub(super) struct TextFile {
    /// The key that names it.
    pub at: KeyPath,
    pub location: Location,
    pub text: String,
    /// Whether a patch added to its text.
    pub is_patched: bool,
}

/// A full copy of a pipeline, not yet written.
pub struct Ejected {
    /// The text of the pipeline's own file.
    pub text: String,
    /// Its prompts, scripts and parts. No other file has any of these paths.
    pub files: IndexMap<PathBuf, String>,
    original: Loaded,
}

/// Copies the pipeline `name`, to stand at `file`. What it needs goes into a folder of the same name beside that.
///
/// It gives `None` for a file of the user's that extends and patches nothing.
pub fn eject(name: &str, file: &Path, project: &Path) -> Result<Option<Ejected>, Problems> {
    let original = load::load_with_makings(name, project)?;
    let is_own = matches!(original.origins.own.location, Location::Disk(_));
    if is_own && original.origins.bases.is_empty() && !original.makings.is_patched {
        return Ok(None);
    }
    let mut copier = Copier { folder: file.with_extension(""), files: IndexMap::new() };
    let text = copier.pipeline(&original, file)?;
    // The lines at the top of the user's file say what it is, and where an editor finds the schema.
    let own = &original.origins.own.source;
    let header: String =
        own.text.lines().take_while(|line| line.starts_with('#')).flat_map(|line| [line, "\n"]).collect();
    let text = if text.replace("\r\n", "\n").starts_with(&header) { text } else { header + &text };
    Ok(Some(Ejected { text, files: copier.files, original }))
}

impl Ejected {
    /// Whether `copy` would do exactly what the original does.
    pub fn is_same_as(&self, copy: &Loaded) -> bool {
        meaning(&self.original) == meaning(copy)
    }
}

/// A pipeline without the names of its files, and the order of its tiers, which maps do not compare.
fn meaning(loaded: &Loaded) -> (Value, String) {
    fn forget_file_names(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(forget_file_names),
            Value::Object(map) => {
                map.retain(|key, _| key != "use" && key != "extends");
                map.values_mut().for_each(forget_file_names);
            }
            _ => {}
        }
    }
    let mut own = serde_json::json!(loaded.pipeline);
    forget_file_names(&mut own);
    let tiers = own["models"].as_object().into_iter().flat_map(|tiers| tiers.keys().cloned()).collect();
    let uses: Vec<_> = loaded.uses.iter().map(|(path, used)| (path, meaning(used))).collect();
    (serde_json::json!((own, uses)), tiers)
}

struct Copier {
    folder: PathBuf,
    files: IndexMap<PathBuf, String>,
}

impl Copier {
    /// The text of a pipeline that will stand at `file`, or beside it.
    fn pipeline(&mut self, loaded: &Loaded, file: &Path) -> Result<String, Problem> {
        let mut document = loaded.makings.document.clone();
        let base = &loaded.origins.layer(&KeyPath::default().key("phases")).source;
        let mut text = base.text.clone();
        let mut point = |at: &KeyPath, to: &Path| {
            let (Some(name), Some(Key::Name(key))) = (at.find_mut(&mut document), at.0.last()) else { return };
            let new = relative(to, file.parent().unwrap_or(file));
            // A name that is changed in the text itself also changes inside an anchor, whose aliases can then stay.
            if let Some(old) =
                name.as_str().filter(|_| loaded.origins.layer(at).source.name == base.name && is_plain(&new))
            {
                for end in ["\n", "\r", ",", "}"] {
                    text = text.replace(&format!("{key}: {old}{end}"), &format!("{key}: {new}{end}"));
                }
            }
            *name = new.into();
        };
        for named in &loaded.makings.texts {
            match &named.location {
                Location::Disk(path) if !named.is_patched => point(&named.at, path),
                location => {
                    let wanted = self.place_for(location);
                    point(&named.at, &self.add(wanted, named.text.clone()));
                }
            }
        }
        for (at, path) in &loaded.makings.uses {
            let Some(used) = loaded.uses.get(path) else { continue };
            let is_named_by_user = matches!(loaded.origins.layer(at).location, Location::Disk(_));
            match &used.origins.own.location {
                Location::Disk(path) if !used.makings.is_patched => point(at, path),
                Location::Bundled(_) if is_named_by_user && !used.makings.is_patched => {}
                location => {
                    let wanted = self.place_for(location);
                    let text = self.pipeline(used, &wanted)?;
                    point(at, &self.add(wanted, text));
                }
            }
        }
        let base = &Source::decode(&base.name, text.as_bytes());
        let mut keys = document.as_object().cloned().unwrap_or_default();
        keys.shift_remove("extends");
        // Where an edit would reach through an anchor, the values are written out anew.
        edit_keeping_comments(base, &keys).or_else(|_| yaml::edit(&Source::decode(&base.name, b""), &keys.into()))
    }

    fn place_for(&self, location: &Location) -> PathBuf {
        match location {
            Location::Bundled(path) => self.folder.join(path.components().skip(1).collect::<PathBuf>()),
            Location::Disk(path) => self.folder.join(path.file_name().unwrap_or_default()),
        }
    }

    /// Adds a file at `wanted`, or under a number if another text has that name.
    fn add(&mut self, wanted: PathBuf, text: String) -> PathBuf {
        let stem = wanted.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let extension = wanted.extension().map(|it| format!(".{}", it.to_string_lossy())).unwrap_or_default();
        let (mut path, mut number) = (wanted, 1);
        while self.files.get(&path).map_or_else(|| path.symlink_metadata().is_ok(), |other| *other != text) {
            number += 1;
            path.set_file_name(format!("{stem}-{number}{extension}"));
        }
        self.files.insert(path.clone(), text);
        path
    }
}

fn edit_keeping_comments(base: &std::sync::Arc<Source>, keys: &Map<String, Value>) -> Result<String, Problem> {
    let old = yaml::parse(base)?;
    let anchors = old.as_object().into_iter().flatten().filter(|(key, _)| key.starts_with("x-"));
    let wanted: Map<_, _> = keys.iter().chain(anchors).map(|(key, value)| (key.clone(), value.clone())).collect();
    // The editor cannot tell a step that moved and changed from a new one, so steps come and go one at a time first.
    let (mut base, mut current) = (std::sync::Arc::clone(base), old.clone());
    while add_or_remove_one_step(&mut current, &Value::from(wanted.clone())) {
        base = Source::decode(&base.name, yaml::edit(&base, &current)?.as_bytes());
    }
    // An edit adds keys at the end of a map. The order of tiers counts, so those are taken out and written again.
    let mut without_tiers = wanted.clone();
    if wanted.get("models").map(Value::to_string) != old.get("models").map(Value::to_string) {
        without_tiers.shift_remove("models");
    }
    let text = yaml::edit(&base, &without_tiers.into())?;
    yaml::edit(&Source::decode(&base.name, text.as_bytes()), &wanted.into())
}

/// Brings the ids of one list of steps in `current` one change closer to those in `wanted`, if any differ.
fn add_or_remove_one_step(current: &mut Value, wanted: &Value) -> bool {
    let holds_steps =
        |key: &str| ["phases", "checkpoint", "steps", "parallel", "exhausted", "loop", "for_each"].contains(&key);
    match (current, wanted) {
        (Value::Object(current), Value::Object(wanted)) => current
            .iter_mut()
            .filter(|(key, _)| holds_steps(key))
            .any(|(key, inner)| wanted.get(key).is_some_and(|wanted| add_or_remove_one_step(inner, wanted))),
        (Value::Array(current), Value::Array(wanted)) => {
            let same = current.iter().zip(wanted).take_while(|(one, other)| one["id"] == other["id"]).count();
            let comes_later = |step: &Value| wanted[same..].iter().any(|other| other["id"] == step["id"]);
            match (current.get(same), wanted.get(same)) {
                (None, None) => {
                    return current.iter_mut().zip(wanted).any(|(one, other)| add_or_remove_one_step(one, other));
                }
                (Some(step), _) if !comes_later(step) => drop(current.remove(same)),
                (_, new) => current.insert(same, new.cloned().unwrap_or_default()),
            }
            true
        }
        _ => false,
    }
}

/// Whether a path needs no quotes in YAML.
fn is_plain(path: &str) -> bool {
    path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
}

/// The way from `folder` to `file`.
fn relative(file: &Path, folder: &Path) -> String {
    let shared = file.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(file.components().skip(shared)).collect::<PathBuf>().to_string_lossy().into_owned()
}
