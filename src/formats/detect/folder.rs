//! One folder of a project, and the search for those that may be parts of it.

use std::cell::OnceCell;
use std::rc::Rc;

use globset::GlobBuilder;

use crate::formats::Files;
use crate::problem::Source;

/// How many levels below the top a part may lie.
const PART_DEPTH: usize = 3;
/// How many levels a glob searches.
const GLOB_DEPTH: usize = 5;
/// Folders of other people's code, of build output and of test data.
const FOREIGN: &str = "node_modules vendor third_party third-party thirdparty external deps _build target dist build out \
                       venv env site-packages __pycache__ testdata fixtures __fixtures__ template templates";
/// Folders that hold the members of a workspace, and those of the foreign names that a member may well have.
const PACKAGES: &str = "packages apps crates libs modules services";
const PACKAGE_NAMES: &str = "build env template templates";
const TESTS: &str = "test tests __tests__ spec e2e";
/// Folders whose projects accompany the product.
const COMPANIONS: &str = "doc docs documentation website example examples sample samples demo demos playground bench \
                          benches benchmark benchmarks fuzz fuzzing";

#[derive(Clone)]
pub struct Folder<'a> {
    files: &'a dyn Files,
    /// From the top of the repository, which is itself empty.
    pub path: String,
    pub names: Vec<String>,
    below: Rc<OnceCell<Vec<String>>>,
}

/// What a folder is for, as far as the names on the way to it tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Product,
    Companion,
    Tests,
}

impl<'a> Folder<'a> {
    pub fn open(files: &'a dyn Files, path: &str) -> Self {
        Self { files, path: path.to_owned(), names: files.list(path).unwrap_or_default(), below: Rc::default() }
    }

    pub fn child(&self, name: &str) -> Self {
        Self::open(self.files, &join(&self.path, name))
    }

    /// This folder and those below it that may hold a part, each before its own subfolders.
    pub fn with_subfolders(&self) -> Vec<(Self, Role)> {
        let mut found = Vec::new();
        let mut stack = vec![(self.clone(), Role::Product, 0)];
        while let Some((folder, role, depth)) = stack.pop() {
            let holds_packages = is_among(PACKAGES, folder.path.rsplit('/').next().unwrap_or_default());
            let may_be_part = |name: &str| !is_foreign(name) || holds_packages && is_among(PACKAGE_NAMES, name);
            for name in folder.names.iter().rev().filter(|name| depth < PART_DEPTH && may_be_part(name)) {
                let child = folder.child(name);
                // A submodule is another project.
                if !child.names.is_empty() && !child.has(".git") {
                    stack.push((child, role.max(Role::of(name)), depth + 1));
                }
            }
            found.push((folder, role));
        }
        found
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|found| found == name)
    }

    pub fn present(&self, names: &[&str]) -> Vec<String> {
        names.iter().filter(|name| self.has(name)).map(|name| (*name).to_owned()).collect()
    }

    pub fn is_executable(&self, name: &str) -> bool {
        self.has(name) && self.files.is_executable(&join(&self.path, name))
    }

    pub fn text(&self, path: &str) -> Option<String> {
        Some(Source::decode(path, &self.files.read(&join(&self.path, path)).ok()?).with_lf())
    }

    /// The first path that `glob` matches.
    pub fn find(&self, glob: &str) -> Option<String> {
        if !glob.contains(['*', '{', '/']) {
            return self.has(glob).then(|| glob.to_owned());
        }
        self.matching(glob).next()
    }

    pub fn matching(&self, glob: &str) -> impl Iterator<Item = String> {
        let paths = if glob.contains('/') { self.below.get_or_init(|| self.walk("", GLOB_DEPTH)) } else { &self.names };
        // Most folders have no name with the glob's ending, and those need no matcher.
        let ending = glob.rsplit(['*', '}', ']', '?']).next().unwrap_or_default().trim_start_matches('/');
        let candidates: Vec<_> = paths.iter().filter(|path| path.ends_with(ending)).cloned().collect();
        let glob = glob.to_owned();
        let matcher = OnceCell::new();
        candidates.into_iter().filter(move |path| {
            matcher.get_or_init(|| compile(&glob)).as_ref().is_some_and(|matcher| matcher.is_match(path))
        })
    }

    fn walk(&self, inside: &str, depth: usize) -> Vec<String> {
        let mut paths = Vec::new();
        for name in self.files.list(&join(&self.path, inside)).unwrap_or_default() {
            let path = join(inside, &name);
            paths.push(path.clone());
            if depth > 1 && !is_foreign(&name) {
                paths.extend(self.walk(&path, depth - 1));
            }
        }
        paths
    }
}

impl Role {
    fn of(name: &str) -> Self {
        // Go's tools skip a folder such as `_examples`.
        let name = if is_among(TESTS, name) { name } else { name.trim_start_matches('_') };
        if is_among(TESTS, name) {
            Self::Tests
        } else if is_among(COMPANIONS, name) {
            Self::Companion
        } else {
            Self::Product
        }
    }
}

/// Whether no name on the way to a folder marks it as one of tests, documents or examples.
pub fn is_product(path: &str) -> bool {
    path.split('/').all(|name| Role::of(name) == Role::Product)
}

/// A glob in which `*` stays within one name.
pub fn compile(glob: &str) -> Option<globset::GlobMatcher> {
    Some(GlobBuilder::new(glob).literal_separator(true).build().ok()?.compile_matcher())
}

fn is_foreign(name: &str) -> bool {
    name.starts_with('.') || is_among(FOREIGN, name)
}

fn is_among(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() { [folder, name].concat() } else { format!("{folder}/{name}") }
}

/// The way from the folder `from` to `to`, which is empty if they are the same.
pub fn relative(from: &str, to: &str) -> String {
    let [from, to] = [from, to].map(|path| path.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>());
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    [vec![".."; from.len() - shared], to[shared..].to_vec()].concat().join("/")
}
