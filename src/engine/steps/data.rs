//! `read` and `write`: data at run time, on the branch or in the user's checkout.

use std::fs;
use std::io;
use std::path::Path;

use crate::data_format::Format;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::flow::{Break, Flow};
use crate::formats::{Edit, Files};
use crate::git::Repo;
use crate::ids::{Oid, Status};
use crate::journal::{Event, Start, StepResult, StepState};
use crate::pipeline::compiled::Step;
use crate::pipeline::{Read, Side, Write};
use crate::problem::Problems;
use crate::store::Staged;
use crate::{digest, plan, template};

const MOST_LINKS: usize = 40;

/// A commit, as formats see it.
struct Committed<'a>(&'a Repo, &'a Oid);

impl Committed<'_> {
    /// The path from the top of the commit, with links followed as long as they stay inside it.
    fn resolve(&self, path: &str) -> io::Result<String> {
        const TOP: &str = "/project";
        let mut path = Path::new(TOP).join(path);
        for _ in 0..MOST_LINKS {
            let plain = plan::normalised(&path);
            let inside = plain.strip_prefix(TOP).map_err(|_| io::ErrorKind::NotFound)?.to_string_lossy();
            let Some((link, target)) = self.0.link(self.1, &inside)? else { return Ok(inside.into_owned()) };
            let rest = inside[link.len()..].trim_start_matches('/');
            path = Path::new(TOP).join(&link).with_file_name("").join(target).join(rest);
        }
        Err(io::Error::other("its symbolic links go round in a circle"))
    }
}

impl Files for Committed<'_> {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.0.file(self.1, &self.resolve(path)?)?.ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.0.folder(self.1, &self.resolve(folder)?)?.ok_or(io::ErrorKind::NotFound.into())
    }
}

pub async fn read(scope: &Scope<'_>, step: &Step, read: &Read) -> Flow<VisitedStep> {
    let ((source, side), key) =
        scope.render_with_key(step, || Ok((scope.render(&read.source)?, read.from.resolve(&scope.context)?)))?;
    // The file is among what the step is given, and a step before it may have been done again.
    if side == Side::Branch && scope.commits.reverted_by.is_none() && is_overtaken(scope, &source) {
        let why = "a step before it has changed the file since".to_owned();
        scope.record(Event::Invalidated { paths: vec![scope.path.clone()], why });
    }
    if let Some(known) = scope.recall(&key) {
        return Ok(known);
    }
    let _shared = scope.share().await;
    let (store, head, summary) =
        (scope.engine.store.clone(), scope.head().filter(|_| side == Side::Branch), format!("read {source}"));
    let (format, optional) = (read.format, read.optional);
    let reading = scope.engine.blocking(move || match &head {
        Some(head) => plan::fetch(&store, format, &source, optional, &Committed(&store.objects(), head)),
        None => plan::fetch(&store, format, &source, optional, &plan::Folder(&store.project)),
    });
    let result = match reading.await {
        Ok(reading) => StepResult { outputs: reading.value, ..StepResult::new(Status::Ok, summary) },
        // What a worker wrote badly, or not at all, is work that the next round can mend.
        Err(problems) => StepResult::new(Status::Failed, crate::engine::flow::describe(&problems)),
    };
    Ok(scope.finish(&key, result))
}

/// Whether a step that comes before this one has changed `source` after it was read.
fn is_overtaken(scope: &Scope<'_>, source: &str) -> bool {
    let Some(read_at) = scope.state(|state| state.result.as_ref().map(|_| state.finished_at)) else { return false };
    let (since, branch) = (read_at + 1..=scope.schedule.last_edit.get(), scope.workspace.branch());
    let project = &scope.engine.plan.project;
    let source = plan::normalised(&project.join(source));
    let changed_it = |state: &StepState| {
        let mut files = state.result.iter().flat_map(|result| &result.changed_files);
        since.contains(&state.finished_at)
            && state.start.branch.as_deref() == branch
            && files.any(|file| project.join(file).starts_with(&source))
    };
    let state = scope.engine.ledger.state.read();
    !since.is_empty() && scope.engine.pass.editors().iter().filter_map(|path| state.steps.get(path)).any(changed_it)
}

pub async fn write(scope: &Scope<'_>, step: &Step, write: &Write) -> Flow<VisitedStep> {
    let context = &scope.context;
    let ((file, side, edit), key) = scope.render_with_key(step, || {
        let set = write.set.iter().map(|(name, value)| Ok((name.clone(), template::fill(value, context)?)));
        let edit = Edit {
            select: scope.render_optional(&write.select)?,
            set: set.collect::<Flow<_>>()?,
            append: write.append.as_ref().map(|value| template::fill(value, context)).transpose()?,
            text: write.text.as_ref().map(|text| scope.render(text)).transpose()?,
        };
        Ok((scope.render(&write.file)?, write.to.resolve(context)?, edit))
    })?;
    if let Some(known) = scope.recall(&key) {
        return Ok(known);
    }
    let plan = &scope.engine.plan;
    let file = plan::within_project(&plan.project, &file)?;
    if side == Side::Checkout && !plan.checkout_writes.contains(&file) {
        return Err(Break::Error(format!(
            "the plan does not list {file} among the files of the checkout that may be written"
        )));
    }
    let format = write.format.unwrap_or_else(|| Format::of_file(&file));
    let apply = |current: Option<&[u8]>| format.edit(&file, current, &edit);
    let result = StepResult::new(Status::Ok, format!("wrote {file}"));
    scope.engine.rechecks.note_work();
    if side == Side::Checkout || scope.workspace.is_here() {
        // In the current folder, a worker that ran meanwhile would be blamed for the edit.
        let _alone = if scope.workspace.is_here() { Some(scope.lock_exclusively().await?) } else { None };
        edit_checkout(scope, scope.start(step, &key)?, &file, apply).await?;
        return Ok(scope.finish(&key, result));
    }
    let _alone = scope.lock_exclusively().await?;
    let (head, path) = (scope.head_for("`write`")?, file.clone());
    let (base, name) = (head.clone(), path.clone());
    let (link, current) = scope.engine.git(move |git| Ok((git.link(&base, &name)?, git.file(&base, &name)?))).await?;
    // A worker could point a link at a file that it may not change itself.
    if let Some((link, target)) = link {
        return Err(Break::Error(format!(
            "{link} is a symbolic link to {target}, and `write` follows none: name the file itself"
        )));
    }
    if current.is_none() && plan.setup.copy.matches(&file) {
        return Err(Break::Error(format!(
            "`setup.copy` brings {file}, so it is never committed: edit it with a `run` step"
        )));
    }
    let bytes = apply(current.as_deref())?;
    let changes = current.as_ref() != Some(&bytes);
    let edits = scope
        .engine
        .git(move |git| changes.then(|| git.checkpoint(&git.with_file(&head, &path, bytes)?, &[&head])).transpose());
    scope.land(step, &key, result, edits.await?).await
}

/// Edits a file of the user's checkout exactly once, whether the run is killed or a person saves the file meanwhile.
pub async fn edit_checkout(
    scope: &Scope<'_>,
    start: Start,
    file: &str,
    apply: impl Fn(Option<&[u8]>) -> Result<Vec<u8>, Problems>,
) -> Flow<()> {
    let path = scope.engine.plan.project.join(file);
    let failed = |error: io::Error| Break::Error(format!("cannot write {file}: {error}"));
    let read = || match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(failed),
    };
    let intended = scope
        .state(|state| state.start.writes.clone().filter(|_| state.start.key == start.key && state.began.is_some()));
    let mut current = read()?;
    if intended.is_some() && intended == current.as_ref().map(digest::of_bytes) {
        return Ok(());
    }
    loop {
        let bytes = apply(current.as_deref())?;
        if current.as_ref() == Some(&bytes) {
            return Ok(());
        }
        scope.begin(Start { writes: Some(digest::of_bytes(&bytes)), ..start.clone() });
        scope.engine.ledger.synced().await?;
        let staged = Staged::new(&scope.engine.plan.project, file, &bytes).map_err(failed)?;
        let latest = read()?;
        if latest == current {
            return staged.replace().map_err(failed);
        }
        current = latest;
    }
}
