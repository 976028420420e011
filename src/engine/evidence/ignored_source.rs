//! Keeps the source files that a worker wrote and git ignores on a rescue ref, since no branch will have them.

use std::fs;

use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::ids::Oid;
use crate::job;
use crate::journal::IgnoredSource;

/// Rescues what the executor set aside in the step's attempt `number`, as one commit on `content`.
pub async fn rescue(scope: &Scope<'_>, number: u32, content: &Oid) -> Flow<Option<IgnoredSource>> {
    let folder = job::folder(&scope.engine.folder.path, &scope.path, number).join(job::IGNORED_FOLDER);
    let entries = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().flatten();
    let read = |entry: walkdir::DirEntry| {
        Some((entry.path().strip_prefix(&folder).ok()?.to_str()?.to_owned(), fs::read_to_string(entry.path()).ok()?))
    };
    let mut texts: Vec<_> = entries.filter(|entry| entry.file_type().is_file()).filter_map(read).collect();
    if texts.is_empty() {
        return Ok(None);
    }
    let content = content.clone();
    let kept = scope.engine.git(move |git| {
        // The worker may have added one in spite of the rule.
        let delivered = git.paths(&content)?;
        texts.retain(|(path, _)| !delivered.contains(path));
        let files: Vec<_> = texts.iter().map(|(path, _)| path.clone()).collect();
        Ok((super::change::commit_with(git, &content, texts, &content)?, files))
    });
    let (commit, files) = kept.await?;
    if files.is_empty() {
        return Ok(None);
    }
    Ok(Some(IgnoredSource { files, rescue: scope.rescue(&commit).await? }))
}
