//! Names of repositories and issues, as remotes and people write them.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

/// A repository on a forge.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Repository {
    /// Left out, it is the project's own, or else the one that `gh` takes by default.
    pub host: Option<String>,
    /// `OWNER/NAME`, in lower case, since forges ignore case. On GitLab the owner may be `GROUP/SUBGROUP`.
    pub name: String,
}

/// An issue or a pull request. On GitHub and Gitea the two share one sequence of numbers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Issue {
    /// Left out, it is the project's own.
    pub repository: Option<Repository>,
    pub number: u64,
    /// It was written as one of GitLab's merge requests, which have numbers of their own.
    pub is_merge_request: bool,
}

const NAME: &str = r"(\w[\w.-]*(?:/[\w.-]*?\w[\w.-]*?)+?)";

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i-u)^{}$", text.replace("NAME", NAME))).expect("the pattern is valid")
}

impl Repository {
    pub fn new(host: Option<&str>, name: &str) -> Self {
        let host = host.map(str::to_lowercase).map(|host| match host.as_str() {
            "www.github.com" | "ssh.github.com" => "github.com".to_owned(),
            "altssh.gitlab.com" => "gitlab.com".to_owned(),
            _ => host,
        });
        Self { host, name: name.to_lowercase() }
    }

    /// The repository of a git remote or of a web page, with its host as it is written. A path on disk has none.
    pub fn of_remote(url: &str) -> Option<Self> {
        static REMOTE: LazyLock<Regex> = LazyLock::new(|| {
            let user = r"(?:[\w.:%+~-]+@)?";
            pattern(&format!(r"(?:(?:https?|ssh|git)://{user}([\w.-]+)(?::\d+)?/|{user}([\w.-]+):)NAME(?:\.git)?/?"))
        });
        let found = REMOTE.captures(url.trim())?;
        Some(Self::new(found.get(1).or(found.get(2)).map(|host| host.as_str()), &found[3]))
    }

    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// Only `OWNER/NAME`, for a server that has no subgroups but may be served below a path.
    pub(super) fn without_prefix(&self) -> Self {
        let start = self.name.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1);
        Self { host: self.host.clone(), name: self.name[start..].to_owned() }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(f, "{host}/"))?;
        f.write_str(&self.name)
    }
}

impl Issue {
    /// The issue or pull request with this number in the repository that was connected to.
    pub fn own(number: u64) -> Self {
        Self { repository: None, number, is_merge_request: false }
    }

    /// Reads `12`, `#12`, `OWNER/NAME#12`, GitLab's `!12`, or the URL of an issue or pull request.
    pub fn parse(text: &str) -> Option<Self> {
        static SHORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:NAME?([#!]))?(\d+)"));
        static URL: LazyLock<Regex> = LazyLock::new(|| {
            let kinds = "issues|work_items|pulls?|merge_requests";
            pattern(&format!(r"https?://([\w.-]+)(?::\d+)?/NAME/(?:-/)?({kinds})/(\d+)(?:[/?#][!-~]*)?"))
        });
        let text = text.trim().replace('＃', "#").replace('！', "!");
        if let Some(found) = SHORT.captures(&text) {
            let repository = found.get(1).map(|name| Repository::new(None, name.as_str()));
            return Some(Self { repository, number: found[3].parse().ok()?, is_merge_request: text.contains('!') });
        }
        let found = URL.captures(&text)?;
        let repository = Some(Repository::new(Some(&found[1]), &found[2]));
        Some(Self { repository, number: found[4].parse().ok()?, is_merge_request: &found[3] == "merge_requests" })
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_merge_request { '!' } else { '#' };
        write!(f, "{}{sign}{}", self.repository.as_ref().map_or("", |repository| &repository.name), self.number)
    }
}

/// The product that a host belongs to, where its name shows that it is not supported.
pub fn foreign_product(host: &str) -> Option<&'static str> {
    let products = [
        ("bitbucket", "Bitbucket"),
        ("gitee", "Gitee"),
        ("linear", "Linear"),
        ("atlassian", "Jira"),
        ("jira", "Jira"),
        ("azure", "Azure DevOps"),
    ];
    products.into_iter().find(|(word, _)| host.split('.').any(|part| part == *word)).map(|(_, product)| product)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_names_the_same_repository() {
        let expected = Some(Repository::new(Some("github.com"), "acme/shop.js"));
        for url in [
            "https://github.com/acme/shop.js",
            "https://x-access-token:abc@github.com/Acme/shop.js.git/",
            "git@github.com:acme/shop.js.git",
            "ssh://git@ssh.github.com:443/acme/shop.js.git",
        ] {
            assert_eq!(Repository::of_remote(url), expected, "{url}");
        }
        assert_eq!(
            Repository::of_remote("work:acme/web/shop.git"),
            Some(Repository::new(Some("work"), "acme/web/shop"))
        );
        assert_eq!(Repository::of_remote("/srv/git/shop.git"), None);
        assert_eq!(Repository::of_remote("file:///srv/shop.git"), None);
    }

    #[test]
    fn an_issue_is_a_number_or_a_url() {
        let shown = |text| Issue::parse(text).map(|issue| issue.to_string());
        assert_eq!(shown(" #12 ").as_deref(), Some("#12"));
        assert_eq!(shown("acme/shop#12").as_deref(), Some("acme/shop#12"));
        assert_eq!(shown("https://github.com/acme/shop/issues/12#issuecomment-1").as_deref(), Some("acme/shop#12"));
        assert_eq!(
            shown("https://gitlab.com/acme/web/shop/-/merge_requests/12/diffs").as_deref(),
            Some("acme/web/shop!12")
        );
        assert_eq!(shown("http://localhost:3000/acme/shop/pulls/12").as_deref(), Some("acme/shop#12"));
        for text in [".scratch/12", "12a", "acme/..#1", "https://github.com/acme/shop", "99999999999999999999999"] {
            assert_eq!(shown(text), None, "{text}");
        }
    }
}
