//! The names of things in a run, and the statuses that they can have.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name! {
    /// Names a run, such as `fix-1225-3fa9c1`. It is safe in a file name, a ref and a shell command.
    RunId
}

name! {
    /// The full id of a git commit or tree.
    Oid
}

name! {
    /// Names a step in a run, such as `build[03]/attempt[2]/review`. The empty path is the run itself.
    StepPath
}

impl Oid {
    /// The abbreviation that people are shown.
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

/// What an item's key cannot hold in a path, which is one word on one line of a command.
const ESCAPES: [(&str, &str); 6] =
    [("%", "%25"), ("/", "%2F"), ("[", "%5B"), ("]", "%5D"), ("\n", "%0A"), ("\r", "%0D")];

impl StepPath {
    /// What holds a pipeline's `checkpoint` steps. No id can start so.
    pub fn checkpoint() -> Self {
        Self::new("@checkpoint")
    }

    pub fn is_checkpoint(&self) -> bool {
        self.0.starts_with('@')
    }

    /// The path of the step `id` inside this one.
    pub fn child(&self, id: &str) -> Self {
        if self.0.is_empty() { Self::new(id) } else { Self(format!("{}/{id}", self.0)) }
    }

    /// The path of one round or item of this step. Characters that would end the index are percent-encoded.
    pub fn indexed(&self, index: impl fmt::Display) -> Self {
        let index = ESCAPES.iter().fold(index.to_string(), |index, (plain, escape)| index.replace(plain, escape));
        Self(format!("{}[{index}]", self.0))
    }

    /// The step's own id, without any index.
    pub fn id(&self) -> &str {
        let last = self.0.rsplit('/').next().unwrap_or_default();
        last.split('[').next().unwrap_or_default()
    }

    /// The round or item that the last segment names.
    pub fn index(&self) -> Option<&str> {
        self.0.strip_suffix(']')?.rsplit_once('[').map(|(_, index)| index)
    }

    /// The item's key as the pipeline gave it.
    pub fn key(&self) -> Option<String> {
        Some(ESCAPES.iter().rfold(self.index()?.to_owned(), |key, (plain, escape)| key.replace(escape, plain)))
    }

    /// One level up: `a[1]/b`, then `a[1]`, then `a`.
    pub fn parent(&self) -> Option<Self> {
        self.0.rfind(['/', '[']).map(|end| Self::new(&self.0[..end]))
    }

    /// Every level above this one, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// Whether this is `other` or lies inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        let inside = |rest: &str| rest.is_empty() || rest.starts_with(['/', '[']);
        other.0.is_empty() || self.0.strip_prefix(&other.0).is_some_and(inside)
    }

    /// The path without rounds and items, which names the step's definition: `build/attempt/review`.
    pub fn definition(&self) -> Self {
        let ids: Vec<_> = self.0.split('/').filter_map(|segment| segment.split('[').next()).collect();
        Self(ids.join("/"))
    }

    /// A file or ref name for this step: readable, short, and different for different paths.
    pub fn slug(&self) -> String {
        safe_name(&self.0)
    }
}

/// `text` as part of a file or ref name. Text that had to change gets a hash, so that two texts never share a name.
pub fn safe_name(text: &str) -> String {
    let mut name = slug::slugify(text);
    name.truncate(60);
    if name == text && !name.is_empty() {
        return name;
    }
    format!("{name}-{}", &crate::digest::of_bytes(text)[..8]).trim_start_matches('-').to_owned()
}

/// Gives an enum that serialises as a word a `Display` that prints the same word.
#[macro_export]
#[doc(hidden)]
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(serde_json::json!(self).as_str().ok_or(std::fmt::Error)?)
            }
        }
    )+};
}

/// Where a step stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Ok,
    Warning,
    /// It ran, and the work is not good.
    Failed,
    /// It could not run. No loop retries this, so no agent is paid to mend a broken tool.
    Error,
    #[default]
    Skipped,
    /// Its grant was not given.
    Withheld,
    Waiting,
    /// It was interrupted and may have had an effect outside.
    Indeterminate,
    Cancelled,
}

impl Status {
    pub fn passed(self) -> bool {
        matches!(self, Self::Ok | Self::Warning)
    }

    /// Whether the step needs a person before it can go on.
    pub fn is_parked(self) -> bool {
        matches!(self, Self::Waiting | Self::Indeterminate)
    }
}

/// Where a run stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    #[default]
    Running,
    Succeeded,
    Partial,
    Failed,
    Waiting,
    Interrupted,
    Cancelled,
}

/// What a step of a run is: a kind of the language, or one item of a `for_each` or an `integrate`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Run,
    Check,
    Worker,
    Assert,
    Gate,
    #[default]
    Steps,
    Parallel,
    Loop,
    ForEach,
    Item,
    Integrate,
    Read,
    Write,
    Use,
    Publish,
    Wait,
}

impl StepKind {
    /// Whether other steps lie inside it.
    pub fn is_compound(self) -> bool {
        matches!(
            self,
            Self::Steps | Self::Parallel | Self::Loop | Self::ForEach | Self::Item | Self::Integrate | Self::Use
        )
    }
}

display_as_serialized!(Status, RunStatus, StepKind);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_cannot_change_the_depth_of_a_path() {
        let path = StepPath::new("build").indexed("a/b]").child("test");
        let above: Vec<_> = path.ancestors().map(|path| path.to_string()).collect();
        assert_eq!(above, ["build[a%2Fb%5D]", "build"]);
        assert_eq!(path.definition().as_str(), "build/test");
        assert!(path.is_within(&StepPath::new("build")) && !path.is_within(&StepPath::new("bui")));
    }

    #[test]
    fn texts_with_one_slug_get_different_names() {
        assert_eq!(safe_name("03"), "03");
        assert_ne!(safe_name("Café"), safe_name("cafe"));
        assert_ne!(safe_name("…"), safe_name("!"));
    }
}
