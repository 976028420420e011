//! The `format` of a `data` source, a `read` or a `write`, and the reader and editor that each one stands for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::{Edit, Files, Reading, checklist, generic, tickets};
use crate::importers::{ack, autopilot, req};
use crate::problem::Problems;
use crate::shape::Shape;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Any YAML document.
    Yaml,
    /// Any JSON document.
    Json,
    /// A file as one text.
    Text,
    /// An ACK folder: its project facts, its task board and its knowledge.
    Ack,
    /// A backlog: a folder of Markdown tickets, or the number or URL of a GitHub issue.
    Tickets,
    /// A Markdown task list, such as OpenSpec's `tasks.md`.
    Checklist,
    /// The configuration of the spec-autopilot plugin.
    Autopilot,
    /// A requirement's checkpoint, `.ai-proj/req-ID.state.json`.
    Req,
}

crate::display_as_serialized!(Format);

impl Format {
    /// The format that a file's extension stands for.
    pub fn of_file(name: &str) -> Self {
        match name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
            Some("yaml" | "yml") => Self::Yaml,
            Some("json") => Self::Json,
            _ => Self::Text,
        }
    }

    /// The format that `validate` reads a file or folder as, because of its name. `path` is absolute.
    pub fn known_by_name(path: &str) -> Option<Self> {
        // Each is a glob for the end of the path, such as `docs/board` or `state-*.json`.
        const NAMES: &[(&str, Format)] = &[
            ("docs/ack", Format::Ack),
            ("docs/ack/tasks.yaml", Format::Ack),
            ("docs/ack/knowledge.yaml", Format::Ack),
            ("docs/ack/project.md", Format::Ack),
            ("autopilot.config.yaml", Format::Autopilot),
            ("req-*.state.json", Format::Req),
        ];
        let names =
            |glob: &str| globset::Glob::new(&format!("**/{glob}")).is_ok_and(|g| g.compile_matcher().is_match(path));
        let could_be = |glob: &str| path.ends_with(glob.rsplit('*').next().unwrap_or(glob));
        NAMES.iter().find(|(glob, _)| could_be(glob) && names(glob)).map(|(_, format)| *format)
    }

    /// The shape of what [`Format::read`] gives.
    pub fn shape(self) -> Shape {
        match self {
            Self::Yaml | Self::Json => Shape::Any,
            Self::Text => Shape::String,
            Self::Ack => ack::shape(),
            Self::Tickets => Shape::of::<tickets::Backlog>(),
            Self::Checklist => checklist::shape(),
            Self::Autopilot => autopilot::shape(),
            Self::Req => Shape::of::<req::Checkpoint>(),
        }
    }

    /// Whether [`Format::read`] can give secrets, which steps may then list without their being declared.
    pub fn can_hold_secrets(self) -> bool {
        self.is_configuration() && !matches!(self, Self::Yaml | Self::Json | Self::Ack)
    }

    /// Whether it is configuration, which a command may come from when it is read at plan time.
    pub fn is_configuration(self) -> bool {
        matches!(self, Self::Yaml | Self::Json | Self::Ack | Self::Autopilot)
    }

    pub fn read(self, source: &str, files: &dyn Files) -> Result<Reading, Problems> {
        let plain = |value| Reading { value, ..Reading::default() };
        match self {
            Self::Yaml => Ok(plain(crate::yaml::parse(&generic::source(source, files)?)?)),
            Self::Json => Ok(plain(generic::json(&generic::source(source, files)?)?)),
            Self::Text => Ok(plain(generic::source(source, files)?.with_lf().into())),
            Self::Ack => ack::read(source, files),
            Self::Tickets => tickets::read(source, files),
            Self::Checklist => checklist::read(&generic::source(source, files)?),
            Self::Autopilot => autopilot::read(source, files),
            Self::Req => Ok(plain(serde_json::json!(req::Checkpoint::read(&generic::source(source, files)?)?))),
        }
    }

    /// The new bytes of `file`, which holds `current`. The result has been read again and compared with the intent.
    pub fn edit(self, file: &str, current: Option<&[u8]>, edit: &Edit) -> Result<Vec<u8>, Problems> {
        Ok(generic::rewrite(file, current, |source| match self {
            Self::Yaml | Self::Autopilot => generic::edit_yaml(source, edit),
            Self::Json => generic::edit_json(source, edit),
            Self::Text => generic::edit_text(source, edit),
            Self::Ack => ack::edit(source, edit),
            Self::Tickets => Err(tickets::not_written()),
            Self::Checklist => checklist::edit(source, edit),
            Self::Req => req::Checkpoint::edit(file, current.map(|_| source), edit),
        })?)
    }
}
