//! Where pipelines and their prompts are: on disk, or carried in the binary.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read as _};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};

use super::Pipeline;
use crate::data_format::Format;
use crate::problem::{Code, Place, Problem, Source, suggest};
use crate::yaml;
use crate::yaml::is_yaml;

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/pipelines");

/// The folder of a repository's own pipelines.
pub const FOLDER: &str = ".runner";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Location {
    Disk(PathBuf),
    /// A path under `pipelines/`.
    Bundled(PathBuf),
}

/// A pipeline that can be started by its name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Available {
    pub name: String,
    /// Its file in the repository. A bundled one has none.
    pub path: Option<PathBuf>,
}

/// The nearest folder from `folder` up to `project` that has pipelines of its own: a package, or else the project.
pub fn home<'a>(folder: &'a Path, project: &'a Path) -> &'a Path {
    up_to(folder, project).find(|above| above.join(FOLDER).is_dir()).unwrap_or(project)
}

fn up_to<'a>(folder: &'a Path, project: &'a Path) -> impl Iterator<Item = &'a Path> {
    folder.ancestors().take_while(move |above| above.starts_with(project) && *above != project).chain([project])
}

/// The repository's pipelines, then the bundled ones that they do not hide. Parts and other YAML files are left out.
pub fn available(project: &Path) -> Vec<Available> {
    let mut paths: Vec<_> =
        fs::read_dir(project.join(FOLDER)).into_iter().flatten().flatten().map(|e| e.path()).collect();
    paths.sort();
    let own = paths
        .into_iter()
        .filter(|path| is_entry_point(path))
        .filter_map(|path| Some(Available { name: path.file_stem()?.to_str()?.to_owned(), path: Some(path) }));
    let mut all: Vec<_> = own.collect();
    for name in bundled_names() {
        if all.iter().all(|own| own.name != name) {
            all.push(Available { name: name.to_owned(), path: None });
        }
    }
    all
}

/// Whether a file that nobody named is meant as a pipeline of its own. One that cannot be read may well be.
pub fn is_entry_point(path: &Path) -> bool {
    let read = || yaml::parse(&Location::Disk(path.to_owned()).read(Path::new("")).ok()?).ok();
    is_yaml(path)
        && read().is_none_or(|top| {
            let has_steps = top["phases"].is_array() || top["extends"].is_string();
            // Without steps it is a base that others extend, unless `phases` is only misspelt.
            let is_broken = || top["version"] == 1 && top["name"].is_string() && Pipeline::from_document(&top).is_err();
            let is_scenario = top.get("pipeline").or(top.get("actions")).is_some();
            top["inherit"] != true && !is_scenario && (has_steps || is_broken())
        })
}

pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    BUNDLED.dirs().filter_map(|folder| folder.path().to_str()).filter(|name| Location::bundled(name).is_some())
}

/// The template of the `vars` that `runner init` writes for a bundled pipeline.
pub fn starter(name: &str) -> Option<&'static str> {
    BUNDLED.get_file(Path::new(name).join("starter.j2"))?.contents_utf8()
}

/// The formats of the `data` that a bundled pipeline reads. There are none if no bundled pipeline has this name.
pub fn bundled_data_formats(name: &str) -> Vec<Format> {
    let source = Location::bundled(name).and_then(|location| location.read(Path::new("")).ok());
    let document = source.and_then(|source| crate::yaml::parse(&source).ok()).unwrap_or_default();
    let sources = document["data"].as_object().into_iter().flat_map(|data| data.values());
    sources.filter_map(|source| serde_json::from_value(source["format"].clone()).ok()).collect()
}

impl Location {
    /// What `PIPELINE` on the command line means: a path from `folder`, a file in the nearest `.runner/` that has it,
    /// or a bundled name.
    pub fn find(name: &str, folder: &Path, project: &Path) -> Result<Self, Problem> {
        let (path, is_path) = (folder.join(name), name.contains('/') || is_yaml(Path::new(name)));
        let own = |file: String| {
            up_to(folder, project)
                .map(|above| above.join(FOLDER).join(&file))
                .find(|path| path.is_file())
                .map(Self::Disk)
        };
        let found = if is_path {
            path.exists().then(|| Self::Disk(normal(&path))).or_else(|| own(name.to_owned()))
        } else {
            own(format!("{name}.yaml")).or_else(|| own(format!("{name}.yml"))).or_else(|| Self::bundled(name))
        };
        found.or_else(|| path.is_file().then(|| Self::Disk(normal(&path)))).ok_or_else(|| {
            let what = if is_path { "file" } else { "pipeline" };
            let stem = Path::new(name).file_stem().and_then(|stem| stem.to_str()).unwrap_or(name);
            let help = suggest(stem, available(home(folder, project)).iter().map(|pipeline| pipeline.name.as_str()));
            Problem::error(Code::UnknownPipeline, format!("there is no {what} `{name}`")).help(help)
        })
    }

    fn bundled(name: &str) -> Option<Self> {
        let path = Path::new(name).join(format!("{name}.yaml"));
        BUNDLED.get_file(&path).map(|_| Self::Bundled(path))
    }

    /// What `extends` or `use` means in this file: a path from its folder, or a bundled name.
    pub fn refer(&self, name: &str) -> Result<Self, Problem> {
        if name.contains('/') || is_yaml(Path::new(name)) {
            return Ok(self.beside(name));
        }
        Self::bundled(name).ok_or_else(|| {
            let help = match self.beside(&format!("{name}.yaml")).bytes() {
                Ok(_) => format!("for the file beside this one, write `{name}.yaml`"),
                Err(_) => suggest(name, bundled_names()),
            };
            Problem::error(Code::UnknownPipeline, format!("there is no bundled pipeline `{name}`")).help(help)
        })
    }

    pub fn beside(&self, relative: &str) -> Self {
        let join = |file: &Path| normal(&file.parent().unwrap_or(file).join(relative));
        match self {
            Self::Disk(file) => Self::Disk(join(file)),
            Self::Bundled(file) => Self::Bundled(join(file)),
        }
    }

    /// How people in `folder` know it.
    pub fn name(&self, folder: &Path) -> String {
        match self {
            Self::Disk(path) => path.strip_prefix(folder).unwrap_or(path).display().to_string(),
            Self::Bundled(path) => format!("bundled:{}", path.display()),
        }
    }

    pub fn read(&self, folder: &Path) -> Result<Arc<Source>, Problem> {
        let name = self.name(folder);
        match self.bytes() {
            Ok(bytes) if bytes.len() > yaml::LARGEST => {
                Err(yaml::too_large().at(&Source::decode(name, b""), Place::File))
            }
            Ok(bytes) => Ok(Source::decode(name, &bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Problem::error(Code::MissingFile, format!("there is no file `{name}`")).help(self.neighbours()))
            }
            Err(error) => Err(Problem::error(Code::MissingFile, format!("cannot read `{name}`: {error}"))
                .help("name a file that you may read")),
        }
    }

    fn bytes(&self) -> io::Result<Cow<'static, [u8]>> {
        match self {
            Self::Bundled(path) => Ok(BUNDLED.get_file(path).ok_or(io::ErrorKind::NotFound)?.contents().into()),
            Self::Disk(path) => {
                let mut bytes = Vec::new();
                File::open(path)?.take(yaml::LARGEST as u64 + 1).read_to_end(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }

    /// A help line for a file that is missing.
    fn neighbours(&self) -> String {
        let (Self::Disk(path) | Self::Bundled(path)) = self;
        let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let wrong = path.file_name().unwrap_or_default().to_string_lossy();
        match crate::problem::nearest(&wrong, names.iter().map(String::as_str)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "a path counts from the folder of the file that names it".to_owned(),
        }
    }
}

/// The path without `.` and `..`, so that one file has one name.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() && !normal.is_symlink() => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal
}
