//! Which repository a project's issues and pull requests belong to, found as `gh` and `glab` find it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use super::{Product, Repository};
use crate::git::Git;
use crate::process::GuardedChild;

/// Without a default, the remote with the first of these names is taken, and then any other.
const PREFERRED: [&str; 4] = ["upstream", "github", "gitlab", "origin"];
const SSH_DEADLINE: Duration = Duration::from_secs(10);

/// A project's remotes, the preferred ones first.
pub struct Remotes(Vec<Remote>);

struct Remote {
    name: String,
    url: String,
    repository: Option<Repository>,
    /// Whether a `pushurl` sends its pushes to another repository.
    pushes_elsewhere: bool,
    /// What `gh repo set-default` or `glab` has noted: `base` for this repository, or another one's name.
    default: Option<String>,
}

impl Remotes {
    /// A folder that is no repository has none.
    pub fn of(project: &Path) -> Self {
        let pattern = r"^remote\..*\.(url|pushurl|gh-resolved|glab-resolved)$";
        let settings = Git::new(project, ["config", "--get-regexp", pattern]).text().unwrap_or_default();
        let settings: HashMap<_, _> = settings.lines().rev().filter_map(|line| line.split_once(' ')).collect();
        let listed = if settings.is_empty() { None } else { Git::new(project, ["remote", "--verbose"]).text().ok() };
        let listed = listed.unwrap_or_default();
        let fetched = listed
            .lines()
            .filter_map(|line| Some((line.split_once('\t')?.0, line.split_once('\t')?.1.split_once(" (fetch)")?.0)));
        let remote = |(name, rewritten): (&str, &str)| {
            let setting = |key: &str| settings.get(format!("remote.{name}.{key}").as_str()).copied();
            // `insteadOf` may expand a short form, or lead a forge's address to a mirror on disk.
            let url = if Repository::of_remote(rewritten).is_some() {
                rewritten
            } else {
                setting("url").unwrap_or(rewritten)
            };
            let repository = repository_at(url);
            let default = setting("gh-resolved").or(setting("glab-resolved")).filter(|it| !it.starts_with("head"));
            Remote {
                pushes_elsewhere: setting("pushurl").is_some_and(|url| repository_at(url) != repository),
                default: default.map(|it| it.trim_start_matches("base:").to_owned()),
                name: name.to_owned(),
                url: url.to_owned(),
                repository,
            }
        };
        let mut remotes: Vec<_> = fetched.map(remote).collect();
        remotes.sort_by_key(|remote| PREFERRED.iter().position(|name| *name == remote.name).unwrap_or(usize::MAX));
        Self(remotes)
    }

    /// The remote that decides which forge the project is on.
    fn home(&self) -> Option<&Remote> {
        let on_forge = || self.0.iter().filter(|remote| remote.repository.is_some());
        let chosen = on_forge().find(|remote| remote.default.is_some());
        chosen.or_else(|| on_forge().find(|remote| remote.name == "origin")).or_else(|| on_forge().next())
    }

    /// The repository that a bare number belongs to, and that pull requests are opened in.
    pub fn own(&self) -> Option<Repository> {
        let home = self.home();
        let host = home.and_then(|home| home.repository.as_ref()?.host.as_deref());
        if let Some(named) = std::env::var("GH_REPO").ok().filter(|named| !named.is_empty())
            && matches!(Product::at(host), Ok(Product::GitHub))
        {
            return Repository::of_remote(&named).or_else(|| match named.split_once('/')? {
                (host, name) if name.contains('/') => Some(Repository::new(Some(host), name)),
                _ => Some(Repository::new(None, &named)),
            });
        }
        match home?.default.as_deref() {
            Some("base") => home?.repository.clone(),
            Some(name) => Some(Repository::new(host, name)),
            None => self.repositories().find(|repository| repository.host.as_deref() == host).cloned(),
        }
    }

    fn repositories(&self) -> impl Iterator<Item = &Repository> {
        self.0.iter().filter_map(|remote| remote.repository.as_ref())
    }

    pub(super) fn has_host(&self, host: &str) -> bool {
        self.repositories().any(|repository| repository.host.as_deref() == Some(host))
    }

    /// What git calls a repository of the project's forge: a remote, or else an address of the same form as theirs.
    pub(super) fn git_name_of(&self, name: &str) -> Option<String> {
        let Some((home, known)) = self.home().and_then(|home| Some((home, home.repository.as_ref()?))) else {
            return self.0.first().map(|remote| remote.name.clone());
        };
        let wanted = Some(Repository { host: known.host.clone(), name: name.to_owned() });
        let remote = self.0.iter().find(|remote| remote.repository == wanted && !remote.pushes_elsewhere);
        remote.map(|remote| remote.name.clone()).or_else(|| {
            let start = home.url.to_ascii_lowercase().rfind(&known.name)?;
            Some(format!("{}{name}.git", &home.url[..start]))
        })
    }
}

/// The repository at a remote's address, with an alias from ssh's configuration resolved.
pub fn repository_at(url: &str) -> Option<Repository> {
    let written = Repository::of_remote(url)?;
    let may_be_alias = |host: &&str| !url.starts_with("http") && !["github.com", "gitlab.com"].contains(host);
    let resolved = written.host.as_deref().filter(may_be_alias).and_then(ssh_host_name);
    // A bare address says less about the forge than the name that was written.
    let resolved = resolved.filter(|host| host.contains('.') && host.parse::<IpAddr>().is_err());
    // Where ssh cannot be asked, an alias such as `github.com-work` still shows its host.
    let is_github = |host: &String| host.strip_prefix("github.com").is_some_and(|rest| rest.starts_with(['-', '_']));
    let resolved =
        resolved.or(written.host.clone()).map(|host| if is_github(&host) { "github.com".to_owned() } else { host });
    let repository = Repository::new(resolved.as_deref(), &written.name);
    let is_gitea = matches!(Product::at(repository.host.as_deref()), Ok(Product::Gitea));
    Some(if is_gitea { repository.without_prefix() } else { repository })
}

/// `ssh -G` prints the configuration for a host, and connects to nothing.
fn ssh_host_name(alias: &str) -> Option<String> {
    let ssh = duct::cmd("ssh", ["-G", "--", alias]).stdin_null().stdout_capture().stderr_null().unchecked();
    let child = GuardedChild::start(&ssh).ok()?;
    let Some(output) = child.process.wait_timeout(SSH_DEADLINE).ok()? else { return child.stop().ok().and(None) };
    String::from_utf8_lossy(&output.stdout).lines().find_map(|line| Some(line.strip_prefix("hostname ")?.to_owned()))
}
