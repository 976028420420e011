//! Demos: the scenarios under `examples/` that the binary carries, played for a person to watch.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use super::find::DEMO;
use super::play::{Played, command_line, show};
use super::world::{shell_word, write_file};
use super::{Found, Scenario};
use crate::problem::{Code, Problem, Problems, Source, suggest};

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples");

/// An example that has a demo.
#[derive(serde::Serialize)]
pub struct Demo {
    pub name: String,
    pub description: String,
    #[serde(skip)]
    folder: &'static Dir<'static>,
}

pub fn all() -> Result<Vec<Demo>, Problems> {
    let demos = EXAMPLES.dirs().filter_map(|folder| Some((folder, folder.get_file(folder.path().join(DEMO))?)));
    demos
        .map(|(folder, file)| {
            let (scenario, _) = Scenario::keys(&Source::decode(file.path().to_string_lossy(), file.contents()))?;
            Ok(Demo { name: folder.path().to_string_lossy().into_owned(), description: scenario.description, folder })
        })
        .collect()
}

pub fn named(name: &str) -> Result<Demo, Problems> {
    let demos = all()?;
    let help = suggest(name, demos.iter().map(|demo| demo.name.as_str()));
    let unknown = || Problem::error(Code::UnknownDemo, format!("there is no demo `{name}`")).help(help).into();
    demos.into_iter().find(|demo| demo.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)
}

/// Where to find what a demo made.
#[derive(serde::Serialize)]
pub struct Remains {
    project: PathBuf,
    state_home: PathBuf,
    branch: Option<String>,
    report: Option<PathBuf>,
}

impl Demo {
    /// Plays the demo in the empty folder `root`.
    pub fn play(&self, root: &Path, screen: &mut dyn Write) -> Result<Remains, String> {
        let examples = root.join("examples");
        unpack(self.folder, &examples).map_err(|error| format!("cannot unpack the example: {error}"))?;
        let found = Found::read(&examples.join(&self.name).join(DEMO))
            .map_err(|problems| problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("\n"))?;
        let opening = "The workers are scripted, so no model is asked. The engine, git and the checks are real.";
        writeln!(screen, "{}\n{opening}", self.description.trim_end()).map_err(|error| error.to_string())?;
        let played = show(&found, root, Some(&mut *screen))?;
        let remains = Remains {
            project: played.world.repo.clone(),
            state_home: played.world.root.join("state"),
            branch: played.run.as_ref().and_then(|run| run.branch.clone()),
            report: played.run.as_ref().and_then(|run| run.report.clone()),
        };
        sign_off(&found, &played, &remains, screen).map_err(|error| error.to_string())?;
        Ok(remains)
    }
}

fn unpack(folder: &Dir<'_>, to: &Path) -> io::Result<()> {
    folder.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(inner) => unpack(inner, to),
        DirEntry::File(file) => write_file(&to.join(file.path()), file.contents()),
    })
}

fn sign_off(found: &Found, played: &Played, remains: &Remains, screen: &mut dyn Write) -> io::Result<()> {
    let word = |path: &Path| shell_word(&path.to_string_lossy());
    let this = std::env::current_exe()?;
    let installed = which::which("runner").and_then(which::CanonicalPath::new).is_ok_and(|path| path.as_path() == this);
    let runner = if installed { "runner".to_owned() } else { word(&this) };
    let (project, state) = (word(&remains.project), word(&remains.state_home));
    let heading = |text| console::style(text).bold();

    writeln!(screen, "\n{}\n  cd {project}", heading("# The scratch project is kept. Look at what happened:"))?;
    remains.branch.iter().try_for_each(|branch| writeln!(screen, "  git log --patch main..{branch}"))?;
    remains.report.iter().try_for_each(|report| writeln!(screen, "  cat {}", word(report)))?;
    writeln!(screen, "  XDG_STATE_HOME={state} {runner} status")?;
    writeln!(screen, "  XDG_STATE_HOME={state} {runner} report --html > ../report.html")?;

    writeln!(screen, "\n{}", heading("# Or review it in a browser, at the address that this prints:"))?;
    writeln!(screen, "  XDG_STATE_HOME={state} {runner} ui latest")?;

    writeln!(screen, "\n{}", heading("# Do the same there with a real agent, which `doctor` looks for:"))?;
    writeln!(screen, "  {runner} doctor\n  {runner} launch {}", command_line(&played.request))?;
    found.scenario.programs.keys().try_for_each(|name| writeln!(screen, "  # That needs the real `{name}`."))
}
