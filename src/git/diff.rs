//! The files in which two commits differ, with their sizes and contents.

use std::collections::HashMap;

use super::{Repo, Result};
use crate::ids::Oid;

/// One path that differs between two commits. A side is `None` where that commit has no file there.
#[derive(Debug, Clone)]
pub struct Difference {
    pub path: String,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

/// The content of a file or of a symbolic link.
#[derive(Debug, Clone)]
pub struct Blob {
    pub id: Oid,
    pub size: u64,
}

impl Repo {
    /// Every path that differs. A renamed file is one deletion and one addition, and a submodule has no blobs.
    pub fn differences(&self, from: &Oid, to: &Oid) -> Result<Vec<Difference>> {
        let fields = self.git(["diff-tree", "-r", "-z", "--no-renames", from.as_str(), to.as_str()]).fields()?;
        // Each is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and then the path.
        let entries = fields.chunks_exact(2).filter_map(|entry| {
            let [_, _, old, new, _] = entry[0].split(' ').collect::<Vec<_>>().try_into().ok()?;
            Some((&entry[1], old, new))
        });
        let entries: Vec<_> = entries.collect();
        let ids: String = entries.iter().map(|(_, old, new)| format!("{old}\n{new}\n")).collect();
        let listed = self.git(["cat-file", "--batch-check"]).stdin(ids).text()?;
        let sizes: HashMap<&str, u64> = listed
            .lines()
            .filter_map(|line| line.split_once(" blob "))
            .filter_map(|(id, size)| Some((id, size.parse().ok()?)))
            .collect();
        let blob = |id: &str| sizes.get(id).map(|&size| Blob { id: Oid::new(id), size });
        let difference =
            |(path, old, new): (&String, _, _)| Difference { path: path.clone(), old: blob(old), new: blob(new) };
        Ok(entries.into_iter().map(difference).collect())
    }

    /// The content of those of the blobs that are text.
    pub fn texts<'a>(&self, blobs: impl Iterator<Item = &'a Oid>) -> Result<HashMap<Oid, String>> {
        let ids: String = blobs.map(|id| format!("{id}\n")).collect();
        let output = self.git(["cat-file", "--batch"]).stdin(ids).bytes()?;
        let (mut texts, mut rest) = (HashMap::new(), &output[..]);
        // Each is `ID blob SIZE`, a line end, the content and another line end.
        while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            let blob = header.split_once(" blob ").and_then(|(id, size)| Some((id, rest.get(..size.parse().ok()?)?)));
            if let Some((id, content)) = blob {
                texts.extend(str::from_utf8(content).ok().map(|text| (Oid::new(id), text.to_owned())));
                rest = rest.get(content.len() + 1..).unwrap_or_default();
            }
        }
        Ok(texts)
    }

    /// The latest commit that both have in their history.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Oid> {
        self.git(["merge-base", one.as_str(), other.as_str()]).text().map(Oid::new)
    }

    /// The path of every file in a commit.
    pub fn paths(&self, commit: &Oid) -> Result<Vec<String>> {
        self.git(["ls-tree", "-r", "-z", "--name-only", commit.as_str()]).fields()
    }
}
