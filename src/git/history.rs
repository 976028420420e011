//! Reading and writing refs, commits and trees.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use super::{Git, Repo, Result, recent};
use crate::ids::Oid;
use crate::retry::retry;

/// Who checkpoints are by, so that they need no identity of the user's.
const CHECKPOINTER: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "runner"),
    ("GIT_AUTHOR_EMAIL", "runner@localhost"),
    ("GIT_COMMITTER_NAME", "runner"),
    ("GIT_COMMITTER_EMAIL", "runner@localhost"),
];

static BRANCH_MOVES: AtomicU64 = AtomicU64::new(0);

/// How often this process has moved a branch. A copy of the refs is out of date once this has grown.
pub fn branch_moves() -> u64 {
    BRANCH_MOVES.load(Ordering::SeqCst)
}

impl Repo {
    /// The commit that `revision` names, if there is one.
    pub fn commit(&self, revision: &str) -> Result<Option<Oid>> {
        let verify = self.git(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        let (found, id) = verify.arg(format!("{revision}^{{commit}}")).ask()?;
        Ok(found.then(|| Oid::new(id)))
    }

    pub fn branch(&self, name: &str) -> Result<Option<Oid>> {
        self.commit(&format!("refs/heads/{name}"))
    }

    pub fn tree(&self, commit: &Oid) -> Result<Oid> {
        self.git(["rev-parse", &format!("{commit}^{{tree}}")]).text().map(Oid::new)
    }

    pub fn is_ancestor(&self, older: &Oid, newer: &Oid) -> Result<bool> {
        Ok(older == newer || self.git(["merge-base", "--is-ancestor", older.as_str(), newer.as_str()]).ask()?.0)
    }

    /// Those of the commits that no other one contains, each once.
    pub fn independent(&self, commits: Vec<Oid>) -> Result<Vec<Oid>> {
        if commits.len() < 2 {
            return Ok(commits);
        }
        let ask = commits.iter().map(Oid::as_str).fold(self.git(["merge-base", "--independent"]), Git::arg);
        Ok(ask.text()?.lines().map(Oid::new).collect())
    }

    /// Moves a branch by compare-and-swap. With no `from` the branch must not exist.
    pub fn move_branch(&self, name: &str, from: Option<&Oid>, to: &Oid) -> Result<()> {
        let reference = format!("refs/heads/{name}");
        let update = ["update-ref", "-m", "runner", &reference, to.as_str(), from.map_or("", Oid::as_str)];
        let moved = self.tamed_git(update)?.config("core.filesRefLockTimeout=5000").text();
        BRANCH_MOVES.fetch_add(1, Ordering::SeqCst);
        match moved {
            // The git of an owner that was killed may have made this very move a moment ago.
            Err(error) if self.branch(name)?.as_ref() != Some(to) => Err(error),
            _ => Ok(()),
        }
    }

    pub fn set_ref(&self, name: &str, to: &Oid) -> Result<()> {
        self.tamed_git(["update-ref", name, to.as_str()])?.text().map(drop)
    }

    /// Every path that differs. A renamed file counts under both its names.
    pub fn changed_files(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        if from == to {
            return Ok(Vec::new());
        }
        if let Some(files) = recent::recall(from, to) {
            return Ok(files);
        }
        let diff = self.git(["diff-tree", "-r", "-z", "--name-only", "--no-renames", from.as_str(), to.as_str()]);
        diff.fields().inspect(|files| recent::note(from, to, files))
    }

    /// The patch between two commits, made by git alone: no driver of the repository's runs.
    pub fn patch(&self, from: &Oid, to: &Oid) -> Result<String> {
        self.git(["diff-tree", "-p", "-M", "--no-ext-diff", "--no-textconv", from.as_str(), to.as_str()]).text()
    }

    /// Commits the files of `content`, a commit or tree, with no hook, signature or identity of the user's.
    pub fn checkpoint(&self, content: &Oid, parents: &[&Oid]) -> Result<Oid> {
        self.commit_tree(content, parents, "Checkpoint", &CHECKPOINTER)
    }

    /// Commits the files of `content` as the user, with no hook or signature.
    pub fn commit_as_user(&self, content: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        self.commit_tree(content, parents, message, &[])
    }

    fn commit_tree(&self, content: &Oid, parents: &[&Oid], message: &str, who: &[(&'static str, &str)]) -> Result<Oid> {
        let git = self.git(["commit-tree", "--no-gpg-sign", &format!("{content}^{{tree}}")]);
        let git = who.iter().fold(git, |git, (name, value)| git.env(name, value));
        let message = format!("{}\n", message.trim().replace('\0', ""));
        let git = parents.iter().fold(git, |git, parent| git.arg("-p").arg(parent.as_str()));
        let commit = Oid::new(git.stdin(message).text()?);
        for parent in parents {
            if let Some(files) = recent::recall(parent, content) {
                recent::note(parent, &commit, &files);
            }
        }
        Ok(commit)
    }

    /// The commits from `base` to `tip` along first parents, oldest first, each with its message.
    pub fn commits(&self, base: &Oid, tip: &Oid) -> Result<Vec<(Oid, String)>> {
        let log = ["log", "-z", "--reverse", "--first-parent", "--no-show-signature", "--format=%H %B"];
        let commits = self.git(log).arg(format!("{base}..{tip}")).fields()?;
        Ok(commits.iter().filter_map(|c| c.split_once(' ')).map(|(id, text)| (Oid::new(id), text.to_owned())).collect())
    }

    /// The messages of the latest commits that touch `files`, among those of `tip` that `base` lacks.
    pub fn messages_about(&self, base: &Oid, tip: &Oid, files: &[String]) -> Result<Vec<String>> {
        let log =
            ["--literal-pathspecs", "log", "-z", "--max-count=5", "--no-merges", "--no-show-signature", "--format=%B"];
        files
            .iter()
            .take(100)
            .fold(self.git(log).arg(format!("{base}..{tip}")).arg("--"), |log, file| log.arg(file))
            .fields()
    }

    /// The commits that were merged into the line of first parents from `base` to `tip`, less those that others hold.
    pub fn merged_between(&self, base: &Oid, tip: &Oid) -> Result<Vec<Oid>> {
        let merges = ["rev-list", "--first-parent", "--merges", "--parents", tip.as_str(), "--not", base.as_str()];
        let merges = self.git(merges).text()?;
        self.independent(merges.lines().flat_map(|line| line.split(' ').skip(2)).map(Oid::new).collect())
    }

    /// Whether any file of `commit` holds `text`, which is one line.
    pub fn holds_text(&self, commit: &Oid, text: &str) -> Result<bool> {
        Ok(self.git(["grep", "--quiet", "--fixed-strings", "-f", "-", commit.as_str()]).stdin(text).ask()?.0)
    }

    /// The files of `to` that hold `text`, and held it a different number of times in `from`.
    pub fn files_gaining(&self, from: &Oid, to: &Oid, text: &str) -> Result<Vec<String>> {
        let pickaxe = ["diff-tree", "-r", "-z", "--name-only", "--no-textconv", "--text", "-S", text];
        let mut gaining = Vec::new();
        for path in self.git(pickaxe).arg(from.as_str()).arg(to.as_str()).fields()? {
            let bytes = self.file(to, &path)?.unwrap_or_default();
            gaining.extend(bytes.windows(text.len()).any(|part| part == text.as_bytes()).then_some(path));
        }
        Ok(gaining)
    }

    pub fn message(&self, commit: &Oid) -> Result<String> {
        self.git(["log", "--max-count=1", "--no-show-signature", "--format=%B", commit.as_str()]).text()
    }

    /// The file at `path` in a commit.
    pub fn file(&self, commit: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(commit, path)?.filter(|entry| entry.kind == "blob");
        entry.map(|entry| self.git(["cat-file", "blob", &entry.id]).bytes()).transpose()
    }

    /// The names in the folder at `path` of a commit.
    pub fn folder(&self, commit: &Oid, path: &str) -> Result<Option<Vec<String>>> {
        let entry = self.entry(commit, path)?.filter(|entry| entry.kind == "tree");
        entry.map(|entry| self.git(["ls-tree", "-z", "--name-only", &entry.id]).fields()).transpose()
    }

    /// The symbolic link of a commit that `path` is or leads through, with its target.
    pub fn link(&self, commit: &Oid, path: &str) -> Result<Option<(String, String)>> {
        let levels: Vec<_> = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]).collect();
        let list = levels.iter().fold(self.git(["ls-tree", "-z", commit.as_str(), "--"]), Git::arg);
        let listed = list.env("GIT_LITERAL_PATHSPECS", "1").fields()?;
        let mut links = listed.iter().filter_map(|line| line.strip_prefix("120000 blob ")?.split_once('\t'));
        let link = links.find(|(_, name)| levels.contains(name));
        link.map(|(id, name)| Ok((name.to_owned(), self.git(["cat-file", "blob", id]).text()?))).transpose()
    }

    fn entry(&self, commit: &Oid, path: &str) -> Result<Option<Entry>> {
        let list = self.git(["ls-tree", "-z", commit.as_str(), "--", path]).env("GIT_LITERAL_PATHSPECS", "1");
        Ok(list.fields()?.first().and_then(|line| Entry::parse(line)))
    }

    /// The tree of `commit` with one file written.
    pub fn with_file(&self, commit: &Oid, path: &str, bytes: Vec<u8>) -> Result<Oid> {
        let mode = self.entry(commit, path)?.map_or("100644".to_owned(), |entry| entry.mode);
        let blob = self.git(["hash-object", "-w", "--stdin"]).stdin(bytes).text()?;
        self.with_entries(commit, format!("{mode} {blob}\t{path}\0"))
    }

    /// The tree of `commit` with the paths that `wanted` picks as they are in `from`, deleted ones included.
    pub fn with_files_from(&self, commit: &Oid, from: &Oid, wanted: impl Fn(&str) -> bool) -> Result<Oid> {
        let changes = self.git(["diff-tree", "-r", "-z", "--no-renames", commit.as_str(), from.as_str()]).bytes()?;
        let changes: Vec<_> = changes.split(|byte| *byte == 0).collect();
        let picked = changes.chunks_exact(2).filter(|change| wanted(&String::from_utf8_lossy(change[1])));
        let entries = picked.filter_map(|change| {
            let [_, mode, _, id, _] = change[0].split(|byte| *byte == b' ').collect::<Vec<_>>().try_into().ok()?;
            Some([mode, b" ", id, b"\t", change[1], b"\0"].concat())
        });
        self.with_entries(commit, entries.flatten().collect::<Vec<_>>())
    }

    fn with_entries(&self, commit: &Oid, entries: impl Into<Vec<u8>>) -> Result<Oid> {
        let (scratch, overrides) = (tempfile::tempdir()?, self.overrides()?);
        let git = |args: &[&str]| self.git(args).overridden(&overrides).index(scratch.path().join("index"));
        git(&["read-tree", commit.as_str()]).text()?;
        git(&["update-index", "-z", "--index-info"]).stdin(entries).text()?;
        git(&["write-tree"]).text().map(Oid::new)
    }

    /// Each branch that is checked out, with its checkout, or is being rebased, with the git folder of that.
    pub fn checked_out(&self) -> Result<Vec<(String, PathBuf)>> {
        let (mut folder, mut found) = (PathBuf::new(), Vec::new());
        // git gives up at a worktree that is just being added.
        for field in retry(|| self.git(["worktree", "list", "--porcelain", "-z"]).fields())? {
            match field.split_once(' ') {
                Some(("worktree", path)) => folder = path.into(),
                Some(("branch", name)) => found.push((name.trim_start_matches("refs/heads/").into(), folder.clone())),
                _ => {}
            }
        }
        let linked = fs::read_dir(self.dir.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path());
        for folder in linked.chain([self.dir.clone()]) {
            let rebased =
                ["rebase-merge", "rebase-apply"].map(|state| fs::read_to_string(folder.join(state).join("head-name")));
            let names = rebased.iter().flatten().filter_map(|name| name.trim_end().strip_prefix("refs/heads/"));
            found.extend(names.map(|name| (name.to_owned(), folder.clone())));
        }
        Ok(found)
    }
}

/// Whether the user's commits in `checkout` are signed.
pub fn signs_commits(checkout: &Path) -> Result<bool> {
    Ok(Git::new(checkout, ["config", "--type=bool", "commit.gpgSign"]).ask()?.1 == "true")
}

impl From<super::GitError> for io::Error {
    fn from(error: super::GitError) -> Self {
        Self::other(error)
    }
}

/// A line of `ls-tree`.
struct Entry {
    mode: String,
    kind: String,
    id: String,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split([' ', '\t']).map(str::to_owned);
        Some(Self { mode: words.next()?, kind: words.next()?, id: words.next()? })
    }
}
