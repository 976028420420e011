//! What a plan needs to know of the repository. Nothing here changes a ref or a file.

use std::path::Path;

use super::{Plan, PushTarget, Remote, data};
use crate::forge::{Issue, PATIENCE, Pull};
use crate::git::{self, Git, GitError, Repo};
use crate::ids::Oid;
use crate::pipeline::Workspace;
use crate::problem::{Code, Problem, suggest};
use crate::store::Store;

/// Where a run starts from, and where its work can go.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub base: Option<Oid>,
    pub base_branch: Option<String>,
    pub default_branch: Option<String>,
    pub remote: Option<Remote>,
}

pub(super) fn git_failed(error: GitError) -> Problem {
    Problem::error(Code::Git, error.to_string())
}

impl Origin {
    pub fn read(store: &Store, base: Option<&str>, workspace: Workspace) -> Result<Self, Problem> {
        if workspace == Workspace::Here && base.is_some() {
            let refused = Problem::error(Code::Here, "`--base` cannot apply to a run in the current folder");
            return Err(refused.help("check that commit out, or use `workspace: worktree`"));
        }
        let Some(repo) = &store.repo else {
            return if workspace == Workspace::Here { Ok(Self::default()) } else { Err(no_repository(&store.project)) };
        };
        let mut origin = Self::of(repo, &store.project, base.unwrap_or("HEAD")).map_err(git_failed)?;
        // A bare number may be a misspelt commit, which is not worth a question to the forge.
        let names_pull_request = |name: &&str| Issue::parse(name).is_some() && name.parse::<u64>().is_err();
        if let Some(source) = base.filter(|_| origin.base.is_none()).filter(names_pull_request) {
            let fetched = Pull::connect(&store.project, source, PATIENCE).and_then(|pull| {
                let record = pull.open_record()?;
                Ok((Some(pull.fetch_head(repo, &record)?), Some(record.head_branch)))
            });
            (origin.base, origin.base_branch) = fetched
                .map_err(|error| Problem::error(Code::UnknownBase, format!("cannot start from {source}: {error}")))?;
        }
        if workspace == Workspace::Worktree && repo.branch("runner").map_err(git_failed)?.is_some() {
            let taken =
                Problem::error(Code::Git, "there is a branch called `runner`, so git can make none below `runner/`");
            return Err(taken.help("rename it: `git branch --move runner NAME`"));
        }
        match (&origin.base, base) {
            (None, Some(name)) => {
                let branches = repo.git(["for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags"]);
                let help = suggest(name, branches.text().map_err(git_failed)?.lines());
                Err(Problem::error(Code::UnknownBase, format!("`--base {name}` names no commit")).help(help))
            }
            (None, None) if workspace == Workspace::Worktree => {
                Err(Problem::error(Code::NoCommit, "the repository has no commit to start from")
                    .help("make the first one: `git add -A && git commit -m Start`"))
            }
            _ => Ok(origin),
        }
    }

    /// This origin, with the start of a run that is under way.
    pub fn kept_from(self, old: &Plan) -> Self {
        Self { base: old.base.clone(), base_branch: old.base_branch.clone(), ..self }
    }

    /// `HEAD` belongs to one checkout, so git is asked there and not in the common folder.
    fn of(repo: &Repo, project: &Path, revision: &str) -> Result<Self, GitError> {
        let ask = |args: &[&str]| -> Result<Option<String>, GitError> {
            let (found, text) = Git::new(project, args).ask()?;
            Ok(Some(text).filter(|text| found && !text.is_empty()))
        };
        let verify = ["rev-parse", "--quiet", "--verify"];
        let base = ask(&[&verify[..], &["--end-of-options", &format!("{revision}^{{commit}}")]].concat())?;
        let name = ask(&[&verify[..], &["--symbolic-full-name", "--end-of-options", revision]].concat())?;
        let name = name.unwrap_or_default();
        let (tracked, base_branch) = match name.strip_prefix("refs/remotes/").and_then(|rest| rest.split_once('/')) {
            Some((remote, branch)) => (Some(remote.to_owned()), Some(branch)),
            None => (None, name.strip_prefix("refs/heads/")),
        };

        let remotes = repo.git(["remote"]).text()?;
        let upstream = match (tracked, base_branch) {
            (None, Some(branch)) if !remotes.is_empty() => ask(&["config", &format!("branch.{branch}.remote")])?,
            (tracked, _) => tracked,
        };
        let preferred = upstream.as_deref().into_iter().chain(["origin"]);
        let name = preferred.chain(remotes.lines()).find(|name| remotes.lines().any(|remote| remote == *name));
        let mut remote = None;
        let mut default_branch = None;
        if let Some(name) = name {
            remote = Some(Remote { name: name.to_owned(), url: remote_url(project, name)? });
            let folder = format!("refs/remotes/{name}/");
            let head = ask(&["symbolic-ref", "--quiet", &format!("{folder}HEAD")])?;
            default_branch = head.and_then(|head| Some(head.strip_prefix(&folder)?.to_owned()));
        }
        if default_branch.is_none() {
            let usual = ["main", "master", "trunk"].map(|name| format!("refs/heads/{name}"));
            let found =
                repo.git(["for-each-ref", "--format=%(refname:lstrip=2)"].map(String::from).into_iter().chain(usual));
            default_branch = found.text()?.lines().next().or(base_branch).map(str::to_owned);
        }
        Ok(Self { base: base.map(Oid::new), base_branch: base_branch.map(str::to_owned), default_branch, remote })
    }
}

fn no_repository(folder: &Path) -> Problem {
    if which::which("git").is_err() {
        return Problem::error(Code::Git, "git is not installed").help("install git 2.39 or later");
    }
    Problem::error(Code::NoRepository, format!("{} is not in a git repository", folder.display()))
        .help("run `git init` and commit, or set `workspace: here` to work without git")
}

/// Where `git push` would send the base branch, which with a fork is not where it was fetched from.
pub(super) fn push_target(plan: &Plan, store: &Store) -> Result<Option<PushTarget>, GitError> {
    let (Some(repo), Some(fetched_from)) = (&store.repo, &plan.remote) else { return Ok(None) };
    let keys = plan.base_branch.iter().map(|branch| format!("branch.{branch}.pushRemote"));
    let mut remote = fetched_from.name.clone();
    for key in keys.chain(["remote.pushDefault".to_owned()]) {
        if let (true, name) = Git::new(&plan.project, ["config", &key]).ask()? {
            remote = name;
            break;
        }
    }
    // A setting may also hold an address in place of a remote's name.
    let urls = git::remote::Remote { repo, checkout: &plan.project, name: &remote }.push_urls();
    let urls = urls.unwrap_or_else(|_| vec![remote.clone()]).iter().map(|url| without_credentials(url)).collect();
    Ok(Some(PushTarget { remote: without_credentials(&remote), urls }))
}

/// Warns of the user's own commits that a push of the run's branches would publish with them.
pub(super) fn unpushed(plan: &Plan) -> Result<Option<Problem>, Problem> {
    const MOST_NAMED: usize = 5;
    let (Some(base), Some(fetched_from), Some(pushed_to)) = (&plan.base, &plan.remote, plan.push_remote()) else {
        return Ok(None);
    };
    let log = Git::new(&plan.project, ["log", "--no-show-signature", "--format=%h %s", base.as_str(), "--not"]);
    let log = log.arg(format!("--remotes={}", fetched_from.name)).arg(format!("--remotes={pushed_to}")).arg("--");
    let log = log.text().map_err(git_failed)?;
    let (count, named) = (log.lines().count(), log.lines().take(MOST_NAMED).collect::<Vec<_>>().join("; "));
    let more = if count > MOST_NAMED { format!("; and {} more", count - MOST_NAMED) } else { String::new() };
    let message =
        format!("a push would also publish your unpushed commits, which are not on {pushed_to}: {named}{more}");
    let help = format!("to leave them out, start from what is published, as with `--base {}/HEAD`", fetched_from.name);
    Ok((count > 0).then(|| Problem::warning(Code::Unpushed, message).help(help)))
}

/// A remote's address, as a plan stores it.
fn remote_url(project: &Path, name: &str) -> Result<String, GitError> {
    Ok(without_credentials(&Git::new(project, ["config", &format!("remote.{name}.url")]).ask()?.1))
}

/// A URL without its password, or over HTTP without its user, which is often a token.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let Some(at) = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@') else { return url.to_owned() };
    match rest[..at].split(':').next().filter(|_| !scheme.starts_with("http")) {
        Some(user) => format!("{scheme}://{user}{}", &rest[at..]),
        None => format!("{scheme}://{}", &rest[at + 1..]),
    }
}

pub(super) fn check_identity(project: &Path) -> Result<(), Problem> {
    let knows = |who| Git::new(project, ["var", who]).text().is_ok();
    if knows("GIT_AUTHOR_IDENT") && knows("GIT_COMMITTER_IDENT") {
        return Ok(());
    }
    Err(Problem::error(Code::NoIdentity, "git has no identity to commit the run's work under")
        .help("run `git config --global user.name NAME` and `git config --global user.email ADDRESS`"))
}

/// The checkout's changed and untracked files, less those that the plan itself read from disk or will write.
pub(super) fn uncommitted(plan: &Plan) -> Result<Vec<String>, Problem> {
    let status = Git::new(&plan.project, ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]);
    let resources = plan.units.values().filter_map(|unit| unit.resources.as_ref());
    let sources = resources.flat_map(|resources| resources.sources.values()).filter(|source| !source.is_empty());
    let of_package = format!("{}/.runner", plan.dir.as_deref().unwrap_or("."));
    let read = sources.chain(&plan.checkout_writes).map(String::as_str).chain([".runner", &of_package]);
    let mut read: Vec<_> = read.map(|path| data::normalised(&plan.project.join(path))).collect();
    read.push(data::normalised(&plan.request.folder.join(&plan.request.pipeline)));
    let entries = status.fields().map_err(git_failed)?;
    let mut paths = Vec::new();
    for path in entries.iter().filter_map(|entry| entry.get(3..)) {
        // git names a new folder as a whole, also where the plan has read all that is in it.
        if path.ends_with('/') && read.iter().any(|seen| seen.starts_with(plan.project.join(path))) {
            let inside = Git::new(&plan.project, ["ls-files", "-z", "--others", "--exclude-standard", "--", path]);
            paths.extend(inside.fields().map_err(git_failed)?);
        } else {
            paths.push(path.to_owned());
        }
    }
    paths.retain(|path| !read.iter().any(|seen| plan.project.join(path).starts_with(seen)));
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn a_remote_loses_its_credentials_and_nothing_else() {
        assert_eq!(without_credentials("https://token@example.com/o/r@1"), "https://example.com/o/r@1");
        assert_eq!(without_credentials("ssh://git:word@example.com/o/r"), "ssh://git@example.com/o/r");
        assert_eq!(without_credentials("git@example.com:o/r.git"), "git@example.com:o/r.git");
    }
}
