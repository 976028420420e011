//! The jobs by which the user's git hooks and signer have their say.
//!
//! Hooks run contained, in the worktree's own git folder, since they execute the project's code. The signer needs the
//! user's keys and runs none of that code, so it is a job of its own outside the boundary.

use std::collections::HashSet;
use std::fs;

use super::boundary::Workplace;
use super::command::Role;
use super::{Attempt, Broken};
use crate::ids::Oid;
use crate::job::{Ending, HookEdits, Outcome, Push};

/// Takes the commit whose files are staged, and the message's file if there is one. It lists in `$TMPDIR/changed` what
/// the hooks staged or, if they refused, what they edited.
const RUN_COMMIT_HOOKS: &str = r#"
hook() { git hook run --ignore-missing "$@"; }
list() { git diff --name-only --no-renames --no-relative -z --output="$TMPDIR/changed" "$@" --; }
hook pre-commit || { code=$?; list "$1"; exit $code; }
if [ -n "$2" ]; then hook prepare-commit-msg -- "$2" message; hook commit-msg -- "$2"; fi
list --cached "$1"
"#;

/// `git hook run` can feed a hook only from git 2.40 on, which is older than any git with hooks in its configuration.
const RUN_PUSH_HOOK: &str = r#"
git config --get-regexp '^hook\..*\.event$' '^pre-push$' > /dev/null || exec "$(git rev-parse --git-path hooks/pre-push)" "$@"
cat > "$TMPDIR/refs"
exec git hook run --ignore-missing --to-stdin="$TMPDIR/refs" pre-push -- "$@"
"#;

impl Attempt<'_> {
    /// Runs the commit hooks on `content`, which is staged.
    pub(super) async fn commit_hooks(
        &self,
        content: &Oid,
        message: Option<&str>,
        place: &Workplace,
    ) -> Result<Outcome, Broken> {
        let worktree = place.worktree.as_ref().ok_or("a run in the current folder never commits")?;
        let file = message.map(|message| worktree.propose_message(message)).transpose()?;
        let file_argument = file.as_ref().map(|file| file.display().to_string()).unwrap_or_default();
        let mut process =
            self.process(script(RUN_COMMIT_HOOKS, [content.to_string(), file_argument]), place, Role::Hook)?;
        process.spec.env.insert("GIT_EDITOR".to_owned(), ":".to_owned());
        let list = process.spec.scratch.clone().unwrap_or_default().join("changed");
        let (mut outcome, _scratch) = self.finish(process, self.job.timeout).await?;

        let read = |file: &std::path::Path| file.is_file().then(|| fs::read_to_string(file).ok()).flatten();
        let files: HashSet<_> = read(&list).unwrap_or_default().split_terminator('\0').map(str::to_owned).collect();
        let message = file.and_then(|file| read(&file)).map(|text| self.local.redactor.mask(&text).into_owned());
        outcome.hook_edits = Some(HookEdits { files, message });
        Ok(outcome)
    }

    pub(super) async fn push_hook(&self, push: &Push, place: &Workplace) -> Result<Outcome, Broken> {
        let mut process =
            self.process(script(RUN_PUSH_HOOK, [push.remote.clone(), push.url.clone()]), place, Role::Hook)?;
        let nothing = "0".repeat(push.commit.as_str().len());
        let (name, before) =
            (format!("refs/heads/{}", push.branch), push.before.as_ref().map_or(&*nothing, Oid::as_str));
        process.spec.stdin = format!("{name} {} {name} {before}\n", push.commit);
        // The push itself uploads large files, since it has the credentials for that.
        process.spec.env.insert("GIT_LFS_SKIP_PUSH".to_owned(), "1".to_owned());
        process.spec.env.extend(self.own_variables());
        Ok(self.finish(process, self.job.timeout).await?.0)
    }

    /// Makes a signed commit. There is no terminal, so a signer that would ask for a passphrase there fails at once.
    pub(super) async fn sign(&self, content: &Oid, parents: &[Oid], message: &str) -> Result<Outcome, Broken> {
        let mut argv = ["git", "commit-tree", "--gpg-sign", &format!("{content}^{{tree}}")].map(str::to_owned).to_vec();
        argv.extend(parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]));
        let mut spec = self.spec(argv, self.local.settings.project.clone());
        spec.stdin = format!("{}\n", message.trim().replace('\0', ""));
        let mut outcome = self.watch(spec, self.job.timeout, None).await?.outcome;
        outcome.candidate = (outcome.ending == Ending::Exited(0)).then(|| Oid::new(outcome.stdout.trim()));
        Ok(outcome)
    }
}

fn script(text: &str, arguments: [String; 2]) -> Vec<String> {
    ["sh", "-e", "-c", text, "hooks"].map(str::to_owned).into_iter().chain(arguments).collect()
}
