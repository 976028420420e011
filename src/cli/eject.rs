//! `eject`: replaces a pipeline that extends another with a full copy. It overwrites nothing that it does not keep.

use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::exit::{Exit, Failure};
use super::output;
use super::project::store;
use crate::pipeline::{self, Ejected, FOLDER};
use crate::problem::{Code, Problem};

#[derive(Debug, Args)]
pub struct EjectArgs {
    /// A pipeline in .runner/, or a bundled one
    name: String,
}

#[derive(Serialize)]
struct Written {
    pipeline: PathBuf,
    /// Its prompts, scripts and parts.
    files: Vec<PathBuf>,
    /// Where the file that it replaced now is.
    previous: Option<PathBuf>,
}

pub fn eject(args: &EjectArgs, json: bool) -> Result<Exit, Failure> {
    let project = store()?.project;
    let name = args.name.trim_start_matches("./").trim_start_matches(".runner/");
    let name = name.trim_end_matches(".yaml").trim_end_matches(".yml");
    if name.contains('/') {
        let problem =
            Problem::error(Code::Usage, format!("`{}` is not the name of a pipeline in {FOLDER}/", args.name));
        return Err(problem.help("`runner list` shows the names").into());
    }
    let [usual, other] = ["yaml", "yml"].map(|extension| project.join(FOLDER).join(format!("{name}.{extension}")));
    let file = if !usual.exists() && other.exists() { other } else { usual };
    let ejected = pipeline::eject(name, &file, &project)?.ok_or_else(|| {
        Problem::error(Code::Usage, format!("`{name}` extends and patches nothing, so it is a full copy already"))
            .help("edit it as it is")
    })?;

    let mut made = Vec::new();
    let previous = write(&ejected, &file, &project, &mut made)
        .inspect_err(|_| made.iter().for_each(|path| _ = fs::remove_file(path)))?;
    let short = |path: &PathBuf| path.strip_prefix(&project).unwrap_or(path).to_owned();
    let files = ejected.files.keys().map(short).collect();
    let written = Written { pipeline: short(&file), files, previous: previous.as_ref().map(short) };
    if json { output::json(&written) } else { output::text(&written.text()) }?;
    Ok(Exit::Succeeded)
}

/// Writes the copy, and puts it in the place of `file` only once it is known to mean the same.
fn write(ejected: &Ejected, file: &Path, project: &Path, made: &mut Vec<PathBuf>) -> Result<Option<PathBuf>, Failure> {
    let draft = unused_name(file, "new");
    for (path, text) in ejected.files.iter().chain([(&draft, &ejected.text)]) {
        fs::create_dir_all(path.parent().unwrap_or(project))?;
        let mut new = File::create_new(path)?;
        made.push(path.clone());
        new.write_all(text.as_bytes())?;
    }
    if !ejected.is_same_as(&pipeline::load(&draft.to_string_lossy(), project, project)?) {
        return Err(Failure::broken("the copy would not do the same as the pipeline, so nothing was changed"));
    }
    let previous = file.exists().then(|| unused_name(file, "before-eject"));
    if let Some(previous) = &previous {
        fs::copy(file, previous)?;
    }
    fs::rename(draft, file)?;
    Ok(previous)
}

/// A name beside `file` that nothing has, and that is not taken for a pipeline.
fn unused_name(file: &Path, suffix: &str) -> PathBuf {
    let (mut path, mut number) = (file.with_added_extension(suffix), 1);
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = file.with_added_extension(format!("{suffix}-{number}"));
    }
    path
}

impl Written {
    fn text(&self) -> String {
        let mut text = format!("Wrote {}, a full copy with your settings and patches.\n", self.pipeline.display());
        if !self.files.is_empty() {
            text += &format!("The files that it names are in {}/.\n", self.pipeline.with_extension("").display());
        }
        text.extend(self.previous.iter().map(|path| format!("Your earlier file is kept as {}.\n", path.display())));
        text + "New releases of runner will not change this copy.\n"
    }
}
