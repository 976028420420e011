//! From a name to a validated pipeline, with what it extends, its prompt files and the pipelines that it uses.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::eject::{Makings, TextFile};
use super::files::Location;
use super::origins::{Layer, Origins};
use super::overlay::{lay_over, make_room_for_tiers};
use super::patch::{self, Applied, Change};
use super::structure::{self, Damage};
use super::validate::Findings;
use super::{Command, Pipeline, References, Step, Template, Text, rules, validate};
use crate::ids::StepPath;
use crate::problem::{Code, KeyPath, Place, Problem, Problems, Source};
use crate::yaml;

/// The longest chain of `extends` and `use`.
const DEEPEST: usize = 16;
// These count a file each time that it is named, because each of ten files can use the next one ten times.
const MOST_FILES: usize = 2_000;
const MOST_BYTES: usize = 64 << 20;
const MOST_STEPS: usize = 50_000;
const MOST_PATCHES: usize = 1_000;

/// A pipeline with what it extends merged in, and each `prompt_file` read into `prompt`.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub pipeline: Pipeline,
    /// By the definition path of each `use` step. Checkpoint steps are under `@checkpoint`.
    pub uses: BTreeMap<StepPath, Loaded>,
    /// By the definition path of a step: the `prompt_file` that its prompt was read from.
    pub prompt_files: BTreeMap<StepPath, String>,
    /// By the definition path of a step: the `run_file` or `check_file` that its command was read from.
    pub script_files: BTreeMap<StepPath, String>,
    /// Set on the root pipeline: the patches of all files, in the order in which they were applied.
    pub patches: Vec<Applied>,
    /// Those of used pipelines are here too.
    pub warnings: Problems,
    /// Set on the root pipeline, for it and all that it uses.
    pub references: References,
    pub(super) origins: Origins,
    pub(super) damage: Damage,
    pub(super) makings: Makings,
}

/// A file with what it extends merged in, before it is read as a pipeline.
pub(super) struct Draft {
    pub document: Value,
    pub origins: Origins,
    /// The files that it uses, by the definition path of each `use` step. They are read early only for a patch.
    pub parts: BTreeMap<StepPath, Result<Draft, Stopped>>,
    is_patched: bool,
}

impl Draft {
    pub fn part(&self, path: &StepPath) -> Option<&Self> {
        self.parts.get(path)?.as_ref().ok()
    }

    /// The draft that some `use` steps lead to, for a patch to change.
    pub fn part_mut(&mut self, uses: &[StepPath]) -> &mut Self {
        self.is_patched = true;
        let Some((first, rest)) = uses.split_first() else { return self };
        self.parts.get_mut(first).and_then(|part| part.as_mut().ok()).expect("a target lies in a draft").part_mut(rest)
    }
}

impl Loaded {
    /// Whether its phases are those of a bundled workflow, patched or not.
    pub fn is_bundled(&self) -> bool {
        matches!(self.origins.layer(&KeyPath::default().key("phases")).location, Location::Bundled(_))
    }

    /// Puts a problem at the value that `path` leads to, in the file that gave that value.
    pub fn locate(&self, problem: Problem, path: &KeyPath) -> Problem {
        self.origins.locate(problem, Place::Value(path.clone()))
    }
}

/// Finds, extends and validates a pipeline. A path counts from `folder`, and a name is looked up in `project`.
pub fn load(name_or_path: &str, folder: &Path, project: &Path) -> Result<Loaded, Problems> {
    load_from(Location::find(name_or_path, folder, project)?, Loader { folder, ..Loader::new() })
}

/// Loads a pipeline, and keeps what a copy of it needs.
pub(super) fn load_with_makings(name: &str, project: &Path) -> Result<Loaded, Problems> {
    load_from(Location::find(name, project, project)?, Loader { folder: project, keeps_makings: true, ..Loader::new() })
}

fn load_from(location: Location, mut loader: Loader) -> Result<Loaded, Problems> {
    let loaded = loader.validated(location.clone());
    let Loader { folder, mut problems, patches, .. } = loader;
    patch::blame(&mut problems, &patches, |patches_to_apply| {
        let mut again = Loader { folder, patches_to_apply, ..Loader::new() };
        again.validated(location.clone());
        (again.problems, again.names)
    });
    match loaded {
        Some(loaded) if !problems.iter().any(Problem::is_error) => Ok(Loaded { warnings: problems, patches, ..loaded }),
        _ => Err(problems),
    }
}

struct Loader<'a> {
    folder: &'a Path,
    problems: Problems,
    /// The files that led to the one being read.
    chain: Vec<Location>,
    prompts: HashMap<Location, Arc<Source>>,
    /// The names of the files that have been read.
    names: HashSet<String>,
    patches: Vec<Applied>,
    /// Fewer than all are applied to find the one that causes a problem.
    patches_to_apply: usize,
    keeps_makings: bool,
    files: usize,
    bytes: usize,
    steps: usize,
    past_limit: bool,
}

/// Why a file gave no pipeline. It is `None` where the reason has been reported already.
pub(super) type Stopped = Option<Problem>;

impl Loader<'_> {
    fn new() -> Self {
        Self {
            folder: Path::new(""),
            problems: Problems::new(),
            chain: Vec::new(),
            prompts: HashMap::new(),
            names: HashSet::new(),
            patches: Vec::new(),
            patches_to_apply: usize::MAX,
            keeps_makings: false,
            files: 0,
            bytes: 0,
            steps: 0,
            past_limit: false,
        }
    }

    /// The root pipeline, if it could be read. What is wrong with it is added to the problems.
    fn validated(&mut self, location: Location) -> Option<Loaded> {
        let loaded = self.document(location).and_then(|draft| self.pipeline(draft));
        let loaded = loaded.map_err(|problem| self.problems.extend(problem)).ok()?;
        let Findings { problems, references, .. } =
            validate::check(&loaded, !self.problems.iter().any(Problem::is_error));
        self.problems.extend(problems);
        Some(Loaded { references, ..loaded })
    }

    fn pipeline(&mut self, draft: Draft) -> Result<Loaded, Stopped> {
        let Draft { mut document, mut origins, mut parts, is_patched } = draft;
        let location = origins.own.location.clone();
        self.count(0, 0, structure::count_steps(&document))
            .map_err(|stop| stop.map(|p| origins.locate(p, Place::File)))?;
        let (pipeline, damage) = structure::read(&mut document, &mut origins, &mut self.problems).ok_or(None)?;
        let document = if self.keeps_makings { document } else { Value::Null };

        let mut loaded = Loaded {
            pipeline: Pipeline::default(),
            uses: BTreeMap::new(),
            prompt_files: BTreeMap::new(),
            script_files: BTreeMap::new(),
            patches: Vec::new(),
            warnings: Vec::new(),
            references: References::default(),
            origins,
            damage,
            makings: Makings { document, is_patched, ..Makings::default() },
        };
        let (mut pipeline, top) = (pipeline, KeyPath::default());
        self.chain.push(location);
        self.steps(&mut pipeline.phases, &top.key("phases"), &StepPath::default(), &mut parts, &mut loaded);
        self.steps(&mut pipeline.checkpoint, &top.key("checkpoint"), &StepPath::checkpoint(), &mut parts, &mut loaded);
        self.chain.pop();
        Ok(Loaded { pipeline, ..loaded })
    }

    /// A file laid over all that it extends, with its patches applied.
    fn document(&mut self, location: Location) -> Result<Draft, Stopped> {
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
        let sections = ["inputs", "vars", "data", "workers", "budget", "plan", "outputs", "let", "patch"];
        top.retain(|key, value| !(key.starts_with("x-") || value.is_null() && sections.contains(&key.as_str())));
        let patches = top.shift_remove("patch");
        let document = Value::Object(top);
        let own = Layer::new(location.clone(), Arc::clone(&source), &document);

        let changes = patches.map(|list| patch::read(list, &own, &mut self.problems)).unwrap_or_default();
        let mut draft = match document.get("extends") {
            None => Draft { document, origins: Origins::new(own), parts: BTreeMap::new(), is_patched: false },
            Some(_) => self.extend(own, document)?,
        };
        self.chain.push(location);
        changes.into_iter().for_each(|change| self.patch(&mut draft, change));
        self.chain.pop();
        Ok(draft)
    }

    fn extend(&mut self, own: Layer, document: Value) -> Result<Draft, Stopped> {
        let (source, top) = (Arc::clone(&own.source), KeyPath::default());
        let base =
            match document["extends"].as_str() {
                Some(name) => own.location.refer(name),
                None => Err(Problem::error(Code::WrongType, "`extends` must be text")
                    .help("name one bundled pipeline or one file")),
            };
        self.chain.push(own.location.clone());
        let base = base.map_err(Some).and_then(|base| self.document(base));
        self.chain.pop();
        let at = Place::Value(top.key("extends"));
        let mut draft = base.map_err(|stop| {
            stop.map(|problem| if problem.source.is_some() { problem } else { problem.at(&source, at) })
        })?;
        draft.origins.bases.insert(0, std::mem::replace(&mut draft.origins.own, own));
        for key in ["phases", "checkpoint"].into_iter().filter(|key| document.get(key).is_some()) {
            let warning = replaced_steps(key, &draft.document, &document);
            self.problems.extend(warning.map(|warning| warning.at(&source, Place::Key(top.key(key)))));
            draft.origins.forget(&top.key(key));
            draft.parts.retain(|path, _| path.is_checkpoint() != (key == "checkpoint"));
        }
        make_room_for_tiers(&mut draft.document, &document);
        lay_over(&mut draft.document, document, &|path| rules().is_data(path));
        Ok(draft)
    }

    fn patch(&mut self, draft: &mut Draft, change: Change) {
        if self.patches.len() >= self.patches_to_apply || self.past_limit {
            return;
        }
        if self.patches.len() >= MOST_PATCHES {
            self.past_limit = true;
            let problem = Problem::error(Code::Limit, "the pipeline has more patches than the limit of 1,000");
            return self.problems.push(change.locate(problem.help("`runner eject` makes a copy to edit instead")));
        }
        self.read_parts(draft);
        match change.apply(draft) {
            Ok(applied) => self.patches.push(applied),
            Err(problem) => self.problems.push(problem),
        }
    }

    /// Reads the files that `draft` uses, at any depth. Why one cannot be read is reported when its step is reached.
    fn read_parts(&mut self, draft: &mut Draft) {
        for (step, keys) in patch::steps_of(&draft.document) {
            let Some(name) = keys["use"].as_str() else { continue };
            let location = draft.origins.layer(&step.at.key("use")).location.refer(name);
            let read = || location.map_err(Some).and_then(|location| self.document(location));
            match draft.parts.entry(step.definition).or_insert_with(read) {
                Ok(part) => {
                    self.chain.push(part.origins.own.location.clone());
                    self.read_parts(part);
                    self.chain.pop();
                }
                // No step is reached after a limit.
                Err(stop) if self.past_limit => {
                    let at = Place::Value(step.at.key("use"));
                    self.problems.extend(stop.take().map(|problem| draft.origins.locate(problem, at)));
                }
                Err(_) => {}
            }
        }
    }

    fn read(&mut self, location: &Location) -> Result<Arc<Source>, Problem> {
        let source = location.read(self.folder)?;
        self.names.insert(source.name.clone());
        if let Some(at) = source.text.find(char::REPLACEMENT_CHARACTER) {
            let problem = Problem::warning(Code::Encoding, "some of this file's text is not UTF-8, and is lost");
            self.problems.push(problem.help("save it as UTF-8").at(&source, Place::Bytes(at..at)));
        }
        Ok(source)
    }

    fn refuse_cycle(&self, location: &Location) -> Result<(), Problem> {
        if let Some(start) = self.chain.iter().position(|earlier| earlier == location) {
            let names: Vec<_> =
                self.chain[start..].iter().chain([location]).map(|file| file.name(self.folder)).collect();
            let problem = Problem::error(Code::Cycle, format!("these files name each other: {}", names.join(" → ")));
            return Err(problem.help("move what they share into a file that names neither"));
        }
        if self.chain.len() >= DEEPEST {
            let problem =
                Problem::error(Code::Limit, format!("`extends` and `use` go deeper than the limit of {DEEPEST} files"));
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
        Err(first.then(|| {
            Problem::error(Code::Limit, message).help("repeat steps with `for_each` instead of writing them out")
        }))
    }

    /// Reads the files that some steps name.
    fn steps(
        &mut self,
        steps: &mut [Step],
        list: &KeyPath,
        parent: &StepPath,
        parts: &mut BTreeMap<StepPath, Result<Draft, Stopped>>,
        loaded: &mut Loaded,
    ) {
        for (index, step) in steps.iter_mut().enumerate() {
            if self.past_limit {
                return;
            }
            let (at, path) = (list.index(index), parent.child(&step.id));
            if step.worker.is_some() {
                loaded.prompt_files.extend(step.prompt_file.as_ref().map(|name| (path.clone(), name.0.clone())));
                self.prompt(&mut step.prompt, &mut step.prompt_file, &at, loaded);
                step.prompt.iter_mut().for_each(|prompt| add_to_prompt(prompt, &at, loaded));
            }
            for (key, command, file) in
                [("run", &mut step.run, &mut step.run_file), ("check", &mut step.check, &mut step.check_file)]
            {
                if let Some(name) = file.take() {
                    self.script(command, &name, (&at, key), loaded);
                    loaded.script_files.insert(path.clone(), name.0);
                }
            }
            let landing = step.integrate.as_mut().and_then(|integrate| integrate.resolve.as_mut());
            if let Some(resolve) = landing {
                self.resolver(resolve, &at.key("integrate").key("resolve"), loaded);
            }
            if let Some(resolve) = step.for_each.as_mut().and_then(|each| each.merge.as_mut()?.resolve.as_mut()) {
                let at = at.key("for_each").key("merge").key("resolve");
                self.resolver(resolve, &at, loaded);
            }
            if let Some(name) = &step.r#use {
                let at = at.key("use");
                let location = loaded.origins.layer(&at).location.refer(name).map_err(Some);
                // An `exhausted` step that repeats one of its loop's rounds uses the same pipeline.
                if !loaded.uses.contains_key(&path) {
                    let draft = parts.remove(&path).unwrap_or_else(|| location.and_then(|used| self.document(used)));
                    match draft.and_then(|draft| self.pipeline(draft)) {
                        Ok(used) => drop(loaded.uses.insert(path.clone(), used)),
                        Err(stop) => self.report(stop, &at, loaded),
                    }
                }
                loaded.makings.uses.extend(self.keeps_makings.then(|| (at, path.clone())));
            }
            let mut inside = |steps: &mut [Step], at: KeyPath| self.steps(steps, &at, &path, parts, loaded);
            step.steps.iter_mut().for_each(|steps| inside(steps, at.key("steps")));
            step.parallel.iter_mut().for_each(|steps| inside(steps, at.key("parallel")));
            step.for_each.iter_mut().for_each(|each| inside(&mut each.steps, at.key("for_each").key("steps")));
            if let Some(rounds) = &mut step.r#loop {
                inside(&mut rounds.steps, at.key("loop").key("steps"));
                inside(&mut rounds.exhausted, at.key("loop").key("exhausted"));
            }
        }
    }

    fn resolver(&mut self, resolve: &mut super::Resolve, at: &KeyPath, loaded: &mut Loaded) {
        self.prompt(&mut resolve.prompt, &mut resolve.prompt_file, at, loaded);
        if let Some(review) = &mut resolve.review {
            self.prompt(&mut review.prompt, &mut review.prompt_file, &at.key("review"), loaded);
        }
    }

    /// Moves a `prompt_file` into `prompt`. Where both are set, or the file is missing, it stays for validation to see.
    fn prompt(&mut self, prompt: &mut Option<Template>, file: &mut Option<Text>, owner: &KeyPath, loaded: &mut Loaded) {
        let Some(name) = file.as_ref().filter(|_| prompt.is_none()) else { return };
        let at = owner.key("prompt_file");
        match self.text_file(name, &at, loaded) {
            Ok(source) => {
                (*prompt, *file) = (Some(Template(source.text.clone())), None);
                loaded.origins.prompts.insert(owner.key("prompt"), source);
            }
            Err(stop) => self.report(stop, &at, loaded),
        }
    }

    /// Reads a `run_file` or a `check_file` into `command`, which is the `key` of the step at `owner`.
    fn script(
        &mut self,
        command: &mut Option<Command>,
        name: &str,
        (owner, key): (&KeyPath, &str),
        loaded: &mut Loaded,
    ) {
        let at = owner.key(&format!("{key}_file"));
        if command.is_some() {
            let problem = Problem::error(Code::MisplacedKey, format!("a step has `{key}` or `{key}_file`, not both"));
            return self.problems.push(loaded.origins.locate(problem.help("keep one"), Place::Key(at)));
        }
        let source = self.text_file(name, &at, loaded).map_err(|stop| self.report(stop, &at, loaded)).ok();
        // With a stand-in, a missing file causes no second mistake.
        *command = Some(Command::Shell(Text(source.as_ref().map_or("true".to_owned(), |source| source.text.clone()))));
        loaded.origins.prompts.extend(source.map(|source| (owner.key(key), source)));
    }

    /// The prompt or script that the key at `at` names.
    fn text_file(&mut self, name: &str, at: &KeyPath, loaded: &mut Loaded) -> Result<Arc<Source>, Stopped> {
        let location = loaded.origins.layer(at).location.beside(name);
        let source = match self.prompts.get(&location) {
            Some(source) => Arc::clone(source),
            None => {
                let saved = self.read(&location)?;
                Arc::new(Source { name: saved.name.clone(), text: saved.with_lf() })
            }
        };
        self.count(0, source.text.len(), 0)?;
        if self.keeps_makings {
            let (at, location, text) = (at.clone(), location.clone(), source.text.clone());
            loaded.makings.texts.push(TextFile { at, location, text, is_patched: false });
        }
        self.prompts.insert(location, Arc::clone(&source));
        Ok(source)
    }

    /// Reports why the file named at `at` could not be read.
    fn report(&mut self, stop: Stopped, at: &KeyPath, loaded: &Loaded) {
        let placed = |problem: Problem| if problem.source.is_some() { problem } else { loaded.locate(problem, at) };
        self.problems.extend(stop.filter(|_| !loaded.damage.covers(at)).map(placed));
    }
}

/// Appends what patches add to the prompt of the step at `step`.
fn add_to_prompt(prompt: &mut Template, step: &KeyPath, loaded: &mut Loaded) {
    let Some(additions) = loaded.origins.additions.get_mut(step) else { return };
    for addition in additions {
        prompt.0 = format!("{}\n\n", prompt.trim_end());
        addition.start = prompt.len();
        prompt.0 += &addition.text;
    }
    let Makings { document, texts, .. } = &mut loaded.makings;
    if let Some(file) = texts.last_mut().filter(|file| file.at == step.key("prompt_file")) {
        (file.text, file.is_patched) = (prompt.0.clone(), true);
    } else if let Some(inline) = step.key("prompt").find_mut(document) {
        *inline = prompt.0.clone().into();
    }
}

/// The warning for a file whose `phases` or `checkpoint` take the place of all those of its base.
fn replaced_steps(key: &str, base: &Value, own: &Value) -> Option<Problem> {
    own[key].as_array().filter(|steps| !steps.is_empty())?;
    let (last, name) = (base[key].as_array()?.last()?["id"].as_str()?, own["extends"].as_str()?);
    let problem =
        Problem::warning(Code::ReplacesSteps, format!("this replaces all the steps under `{key}` of `{name}`"));
    Some(problem.help(format!("to keep them, add yours with `patch: [{{after: {last}, insert: […]}}]`")))
}
