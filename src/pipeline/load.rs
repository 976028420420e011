//! From a name to a validated pipeline, with what it extends, its prompt files and the pipelines that it uses.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::files::Location;
use super::origins::{Layer, Origins};
use super::structure::{self, Damage};
use super::validate::Findings;
use super::{Pipeline, References, Step, Template, Text, rules, validate};
use crate::ids::StepPath;
use crate::problem::{KeyPath, Place, Problem, Problems, Source};
use crate::yaml;

/// The longest chain of `extends` and `use`.
const DEEPEST: usize = 16;
// These count a file each time that it is named, because each of ten files can use the next one ten times.
const MOST_FILES: usize = 2_000;
const MOST_BYTES: usize = 64 << 20;
const MOST_STEPS: usize = 50_000;

/// A pipeline with what it extends merged in, and each `prompt_file` read into `prompt`.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub pipeline: Pipeline,
    /// By the definition path of each `use` step. Checkpoint steps are under `@checkpoint`.
    pub uses: BTreeMap<StepPath, Loaded>,
    /// By the definition path of a step: the `prompt_file` that its prompt was read from.
    pub prompt_files: BTreeMap<StepPath, String>,
    /// Those of used pipelines are here too.
    pub warnings: Problems,
    /// Set on the root pipeline, for it and all that it uses.
    pub references: References,
    pub(super) origins: Origins,
    pub(super) damage: Damage,
}

impl Loaded {
    /// Puts a problem at the value that `path` leads to, in the file that gave that value.
    pub fn locate(&self, problem: Problem, path: &KeyPath) -> Problem {
        self.origins.locate(problem, Place::Value(path.clone()))
    }
}

/// Finds, extends and validates a pipeline. A path counts from `folder`, and a name is looked up in `project`.
pub fn load(name_or_path: &str, folder: &Path, project: &Path) -> Result<Loaded, Problems> {
    let location = Location::find(name_or_path, folder, project)?;
    let mut loader = Loader { folder, ..Loader::new() };
    let loaded = loader.pipeline(location).map_err(|problem| loader.problems.extend(problem));
    let mut problems = loader.problems;
    let Ok(loaded) = loaded else { return Err(problems) };
    let Findings { problems: found, references } = validate::check(&loaded);
    problems.extend(found);
    if problems.iter().any(Problem::is_error) {
        Err(problems)
    } else {
        Ok(Loaded { warnings: problems, references, ..loaded })
    }
}

struct Loader<'a> {
    folder: &'a Path,
    problems: Problems,
    /// The files that led to the one being read.
    chain: Vec<Location>,
    prompts: HashMap<Location, Arc<Source>>,
    files: usize,
    bytes: usize,
    steps: usize,
    past_limit: bool,
}

/// Why a file gave no pipeline. It is `None` where the reason has been reported already.
type Stopped = Option<Problem>;

impl Loader<'_> {
    fn new() -> Self {
        let (problems, chain, prompts) = Default::default();
        Self { folder: Path::new(""), problems, chain, prompts, files: 0, bytes: 0, steps: 0, past_limit: false }
    }

    fn pipeline(&mut self, location: Location) -> Result<Loaded, Stopped> {
        let (mut origins, mut document) = self.document(location.clone())?;
        self.count(0, 0, structure::count_steps(&document))
            .map_err(|stop| stop.map(|p| origins.locate(p, Place::File)))?;
        let (pipeline, damage) = structure::read(&mut document, &mut origins, &mut self.problems).ok_or(None)?;
        drop(document);

        let mut loaded = Loaded {
            pipeline: Pipeline::default(),
            uses: BTreeMap::new(),
            prompt_files: BTreeMap::new(),
            warnings: Vec::new(),
            references: References::default(),
            origins,
            damage,
        };
        let (mut pipeline, top) = (pipeline, KeyPath::default());
        self.chain.push(location);
        self.steps(&mut pipeline.phases, &top.key("phases"), &StepPath::default(), &mut loaded);
        self.steps(&mut pipeline.checkpoint, &top.key("checkpoint"), &StepPath::checkpoint(), &mut loaded);
        self.chain.pop();
        Ok(Loaded { pipeline, ..loaded })
    }

    /// A file laid over all that it extends.
    fn document(&mut self, location: Location) -> Result<(Origins, Value), Stopped> {
        self.refuse_cycle(&location)?;
        let source = self.read(&location)?;
        self.count(1, source.text.len(), 0)?;
        let (document, duplicates) = yaml::parse_past_duplicates(&source)?;
        self.problems.extend(duplicates);
        let mut top = match document {
            Value::Object(top) => top,
            other => return Err(Some(structure::not_a_pipeline(&source, &other))),
        };
        // A section whose entries are all commented out says nothing.
        let sections = ["inputs", "vars", "data", "workers", "budget", "plan", "outputs"];
        top.retain(|key, value| !(key.starts_with("x-") || value.is_null() && sections.contains(&key.as_str())));
        let document = Value::Object(top);
        let own = Layer::new(location.clone(), Arc::clone(&source), &document);

        let at = Place::Value(KeyPath::default().key("extends"));
        let base =
            match document.get("extends") {
                None => return Ok((Origins::new(own), document)),
                Some(Value::String(name)) => location.refer(name),
                Some(_) => Err(Problem::error("wrong-type", "`extends` must be text")
                    .help("name one bundled pipeline or one file")),
            };
        self.chain.push(location);
        let base = base.map_err(Some).and_then(|base| self.document(base));
        self.chain.pop();
        let (mut origins, mut merged) = base.map_err(|stop| {
            stop.map(|problem| if problem.source.is_some() { problem } else { problem.at(&source, at) })
        })?;
        origins.bases.insert(0, std::mem::replace(&mut origins.own, own));
        make_room_for_tiers(&mut merged, &document);
        lay_over(&mut merged, document, &|path| rules().is_data(path));
        Ok((origins, merged))
    }

    fn read(&mut self, location: &Location) -> Result<Arc<Source>, Problem> {
        let source = location.read(self.folder)?;
        if let Some(at) = source.text.find(char::REPLACEMENT_CHARACTER) {
            let problem = Problem::warning("encoding", "some of this file's text is not UTF-8, and is lost");
            self.problems.push(problem.help("save it as UTF-8").at(&source, Place::Bytes(at..at)));
        }
        Ok(source)
    }

    fn refuse_cycle(&self, location: &Location) -> Result<(), Problem> {
        if let Some(start) = self.chain.iter().position(|earlier| earlier == location) {
            let names: Vec<_> =
                self.chain[start..].iter().chain([location]).map(|file| file.name(self.folder)).collect();
            let problem = Problem::error("cycle", format!("these files name each other: {}", names.join(" → ")));
            return Err(problem.help("move what they share into a file that names neither"));
        }
        if self.chain.len() >= DEEPEST {
            let problem =
                Problem::error("limit", format!("`extends` and `use` go deeper than the limit of {DEEPEST} files"));
            return Err(problem.help("merge some of them"));
        }
        Ok(())
    }

    fn count(&mut self, files: usize, bytes: usize, steps: usize) -> Result<(), Stopped> {
        (self.files, self.bytes, self.steps) = (self.files + files, self.bytes + bytes, self.steps + steps);
        if self.files <= MOST_FILES && self.bytes <= MOST_BYTES && self.steps <= MOST_STEPS {
            return Ok(());
        }
        let message = "with all that it uses, the pipeline passes the limit of 50,000 steps, 2,000 files or 64 MiB";
        let first = !std::mem::replace(&mut self.past_limit, true);
        Err(first
            .then(|| Problem::error("limit", message).help("repeat steps with `for_each` instead of writing them out")))
    }

    /// Reads the files that some steps name.
    fn steps(&mut self, steps: &mut [Step], list: &KeyPath, parent: &StepPath, loaded: &mut Loaded) {
        for (index, step) in steps.iter_mut().enumerate() {
            if self.past_limit {
                return;
            }
            let (at, path) = (list.index(index), parent.child(&step.id));
            if step.worker.is_some() {
                loaded.prompt_files.extend(step.prompt_file.as_ref().map(|name| (path.clone(), name.0.clone())));
                self.prompt(&mut step.prompt, &mut step.prompt_file, &at, loaded);
            }
            let landing = step.integrate.as_mut().and_then(|integrate| integrate.resolve.as_mut());
            if let Some(resolve) = landing {
                self.prompt(&mut resolve.prompt, &mut resolve.prompt_file, &at.key("integrate").key("resolve"), loaded);
            }
            if let Some(resolve) = step.for_each.as_mut().and_then(|each| each.merge.as_mut()?.resolve.as_mut()) {
                let at = at.key("for_each").key("merge").key("resolve");
                self.prompt(&mut resolve.prompt, &mut resolve.prompt_file, &at, loaded);
            }
            if let Some(name) = &step.r#use {
                let at = at.key("use");
                let used =
                    loaded.origins.layer(&at).location.refer(name).map_err(Some).and_then(|used| self.pipeline(used));
                match used {
                    Ok(used) => drop(loaded.uses.insert(path.clone(), used)),
                    Err(stop) => self.report(stop, &at, loaded),
                }
            }
            let mut inside = |steps: &mut [Step], at: KeyPath| self.steps(steps, &at, &path, loaded);
            step.steps.iter_mut().for_each(|steps| inside(steps, at.key("steps")));
            step.parallel.iter_mut().for_each(|steps| inside(steps, at.key("parallel")));
            step.for_each.iter_mut().for_each(|each| inside(&mut each.steps, at.key("for_each").key("steps")));
            if let Some(rounds) = &mut step.r#loop {
                inside(&mut rounds.steps, at.key("loop").key("steps"));
                inside(&mut rounds.exhausted, at.key("loop").key("exhausted"));
            }
        }
    }

    /// Moves a `prompt_file` into `prompt`. Where both are set, or the file is missing, it stays for validation to see.
    fn prompt(&mut self, prompt: &mut Option<Template>, file: &mut Option<Text>, owner: &KeyPath, loaded: &mut Loaded) {
        let Some(name) = file.as_ref().filter(|_| prompt.is_none()) else { return };
        let at = owner.key("prompt_file");
        match self.prompt_source(loaded.origins.layer(&at).location.beside(name)) {
            Ok(source) => {
                (*prompt, *file) = (Some(Text(source.text.clone())), None);
                loaded.origins.prompts.insert(owner.key("prompt"), source);
            }
            Err(stop) => self.report(stop, &at, loaded),
        }
    }

    fn prompt_source(&mut self, location: Location) -> Result<Arc<Source>, Stopped> {
        let source = match self.prompts.get(&location) {
            Some(source) => Arc::clone(source),
            None => {
                let saved = self.read(&location)?;
                Arc::new(Source { name: saved.name.clone(), text: saved.with_lf() })
            }
        };
        self.count(0, source.text.len(), 0)?;
        self.prompts.insert(location, Arc::clone(&source));
        Ok(source)
    }

    /// Reports why the file named at `at` could not be read.
    fn report(&mut self, stop: Stopped, at: &KeyPath, loaded: &Loaded) {
        let placed = |problem: Problem| if problem.source.is_some() { problem } else { loaded.locate(problem, at) };
        self.problems.extend(stop.filter(|_| !loaded.damage.covers(at)).map(placed));
    }
}

/// The order of tiers counts. So a new one goes before the next that `over` lists and `base` has, or else last.
fn make_room_for_tiers(base: &mut Value, over: &Value) {
    let Some((tiers, own)) = base.get_mut("models").and_then(Value::as_object_mut).zip(over["models"].as_object())
    else {
        return;
    };
    let mut place = tiers.len();
    for name in own.keys().rev() {
        match tiers.keys().position(|known| known == name) {
            Some(known) => place = known,
            None => drop(tiers.shift_insert(place, name.clone(), Map::new().into())),
        }
    }
}

/// Maps merge key by key, and anything else replaces. A null takes a key away, except where `is_data` makes it a value.
pub fn lay_over(base: &mut Value, over: Value, is_data: &dyn Fn(&KeyPath) -> bool) {
    lay_over_at(&KeyPath::default(), base, over, is_data);
}

fn lay_over_at(at: &KeyPath, base: &mut Value, over: Value, is_data: &dyn Fn(&KeyPath) -> bool) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                let at = at.key(&key);
                match base.get_mut(&key) {
                    Some(_) if value.is_null() && !is_data(&at) => drop(base.shift_remove(&key)),
                    Some(below) => lay_over_at(&at, below, value, is_data),
                    None => drop(base.insert(key, value)),
                }
            }
        }
        (base, over) => *base = over,
    }
}
