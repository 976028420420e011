//! The `format` of a `data` source, a `read` or a `write`, and the reader and editor that each one stands for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::{Edit, Files, Reading, checklist, generic, tickets};
use crate::importers::{ack, autopilot, req};
use crate::problem::{Code, Problem, Problems};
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
    /// A backlog: a folder of Markdown tickets, or the number or URL of an issue.
    Tickets,
    /// A pull request by its number or URL: its branches, its checks and its unresolved review threads.
    #[serde(rename = "pull_request")]
    PullRequest,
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
            Self::PullRequest => Shape::of::<crate::forge::PullRequest>(),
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
            Self::PullRequest => Err(not_a_file().into()),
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
            Self::PullRequest => Err(not_a_file()),
            Self::Checklist => checklist::edit(source, edit),
            Self::Req => req::Checkpoint::edit(file, current.map(|_| source), edit),
        })?)
    }
}

fn not_a_file() -> Problem {
    Problem::error(Code::Data, "a pull request is no file").help("change it with `publish: {update: …}`")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn edit(select: Option<&str>, set: Value, append: Option<Value>) -> Edit {
        Edit { select: select.map(Into::into), set: serde_json::from_value(set).unwrap(), append, text: None }
    }

    #[test]
    fn an_edit_keeps_the_encoding_the_mark_and_the_line_ends() {
        let change = edit(Some("a[0]"), json!({"b": "好"}), Some(json!({"/log": "x", "more": [1, 2]})));
        let before = "\u{feff}a: # 注\r\n  - b: 1\r\nlog: []\r\n";
        let after = "\u{feff}a: # 注\r\n  - b: 好\r\n    more:\r\n      - 1\r\n      - 2\r\nlog:\r\n  - x\r\n";
        let encodings: [fn(&str) -> Vec<u8>; 2] =
            [|text| text.into(), |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
        for encode in encodings {
            assert_eq!(Format::Yaml.edit("f", Some(&encode(before)), &change).unwrap(), encode(after));
        }
    }

    #[test]
    fn items_that_trade_their_values_leave_their_comments_in_place() {
        let change = edit(None, json!({"l[0]": 2, "l[1]": 1}), None);
        let edited = Format::Yaml.edit("f", Some(b"l:\n  - 1 # a\n  - 2 # b\n"), &change).unwrap();
        assert_eq!(String::from_utf8(edited).unwrap(), "l:\n  - 2 # a\n  - 1 # b\n");
    }

    #[test]
    fn a_file_in_another_encoding_is_refused_and_not_mangled() {
        let problems =
            Format::Text.edit("f", Some(b"\xd6\xd0\n"), &edit(None, json!({}), Some(json!("x")))).unwrap_err();
        assert!(problems[0].message.contains("not UTF-8"));
    }

    #[test]
    fn json_keeps_its_order_and_indent_and_a_missing_file_is_made() {
        let change = edit(None, json!({"a.b": true}), None);
        let edited = Format::Json.edit("f", Some(b"{\n\t\"z\": 1\n}"), &change).unwrap();
        assert_eq!(String::from_utf8(edited).unwrap(), "{\n\t\"z\": 1,\n\t\"a\": {\n\t\t\"b\": true\n\t}\n}");
        assert_eq!(Format::Yaml.edit("f", None, &change).unwrap(), b"a:\n  b: true\n");
    }

    #[test]
    fn what_is_not_there_or_no_list_is_named() {
        let refusal = |edit| Format::Yaml.edit("f", Some(b"a: [1]\nb: 2\n"), &edit).unwrap_err().remove(0).message;
        assert_eq!(refusal(edit(Some("a[3]"), json!({"x": 1}), None)), "there is no `a[3]` to edit");
        assert!(refusal(edit(None, json!({}), Some(json!({"b": 1})))).contains("`b` is not a list"));
    }
}
