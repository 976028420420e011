//! Answers an agent's requests for permission from the worker's profile. What cannot be understood is refused.

use std::path::{Component, Path, PathBuf};

use agent_client_protocol_schema::v1::{ToolCallContent, ToolCallUpdateFields, ToolKind};
use serde_json::Value;

use super::shell::{self, Simple};
use crate::agent::adapter::Request;
use crate::agent::mcp::Server;
use crate::agent::pattern::Pattern;

/// Commands that only print. Agents put them around the ones that they need.
const PRINTING: [&str; 10] = ["cat *", "cd *", "echo *", "grep *", "head *", "ls *", "pwd", "tail *", "true", "wc *"];

pub struct Rights {
    may_write: bool,
    web: bool,
    commands: Vec<String>,
    everyday: Vec<&'static str>,
    servers: Vec<Server>,
    workspace: PathBuf,
    /// The folder from which relative paths count.
    start: PathBuf,
    scratch: PathBuf,
    readable: Vec<PathBuf>,
}

impl Rights {
    pub fn of(request: &Request) -> Self {
        Self {
            may_write: request.may_write(),
            web: request.call.web,
            commands: request.call.commands.clone(),
            everyday: request.everyday.clone(),
            servers: request.servers.clone(),
            workspace: request.workspace.to_owned(),
            start: request.start.to_owned(),
            scratch: request.scratch.join("tmp"),
            readable: request.readable.clone(),
        }
    }

    pub fn allow(&self, call: &ToolCallUpdateFields) -> bool {
        let paths = paths(call);
        match call.kind.unwrap_or_default() {
            ToolKind::Think => true,
            ToolKind::Read | ToolKind::Search if !paths.is_empty() => paths.iter().all(|path| self.may_read(path)),
            ToolKind::Search | ToolKind::Fetch => self.web,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => {
                self.may_write && paths.iter().all(|path| self.may_change(path))
            }
            ToolKind::Execute => shell::split(&command(call))
                .is_some_and(|commands| !commands.is_empty() && commands.iter().all(|command| self.may_run(command))),
            ToolKind::Other => self.is_named_mcp_tool(call),
            _ => false,
        }
    }

    fn may_run(&self, command: &Simple) -> bool {
        let fits = |pattern: &str| Pattern::parse(pattern).is_ok_and(|pattern| pattern.matches(&command.text));
        let mut words = shlex::Shlex::new(&command.text).skip(1);
        let is_allowed = if self.commands.iter().any(|pattern| fits(pattern)) {
            true
        } else if PRINTING.into_iter().any(fits) {
            // A bare `cd` goes to the home folder, and one to a folder of sources would let the next command change those.
            let is_cd = command.text.split(' ').next() == Some("cd");
            let reaches =
                |path: &Path| if is_cd { self.is_own(path) && path != Path::new("-") } else { self.may_read(path) };
            command.text != "cd" && words.all(|word| named_path(&word).is_some_and(reaches))
        } else {
            self.everyday.iter().any(|pattern| fits(pattern))
                && words
                    .all(|word| !word.starts_with("--output") && named_path(&word).is_some_and(|it| self.is_own(it)))
        };
        let files = |words: &[String], may: &dyn Fn(&Path) -> bool| {
            let unquoted = words.iter().flat_map(|word| shlex::Shlex::new(word));
            unquoted.into_iter().all(|word| word == "/dev/null" || named_path(&word).is_some_and(may))
        };
        is_allowed
            && files(&command.reads, &|path| self.may_read(path))
            && files(&command.writes, &|path| self.may_write && self.may_change(path))
    }

    /// Agents name a server's tool in many ways, such as `mcp__docs__search` or `search (docs MCP Server)`.
    fn is_named_mcp_tool(&self, call: &ToolCallUpdateFields) -> bool {
        let is_called = |server: &Server, label: &str| {
            let name = &server.name;
            let prefixes = [format!("mcp__{name}__"), format!("mcp_{name}_"), format!("{name}_"), format!("{name}/")];
            let tool = prefixes.iter().find_map(|prefix| label.strip_prefix(prefix));
            let tool = tool.or_else(|| label.strip_suffix(&format!(" ({name} MCP Server)")));
            tool.is_some_and(|tool| server.tools.as_ref().is_none_or(|tools| tools.iter().any(|it| it == tool)))
        };
        let label = call.name.as_ref().or(call.title.as_ref());
        label.is_some_and(|label| self.servers.iter().any(|server| is_called(server, label)))
    }

    fn is_own(&self, path: &Path) -> bool {
        self.is_within(path, [&self.workspace, &self.scratch])
    }

    fn may_read(&self, path: &Path) -> bool {
        self.is_own(path) || self.is_within(path, &self.readable)
    }

    fn may_change(&self, path: &Path) -> bool {
        self.is_own(path) && !self.is_within(path, [&self.workspace.join(".git")])
    }

    fn is_within<'a>(&self, path: &Path, folders: impl IntoIterator<Item = &'a PathBuf>) -> bool {
        let path = resolved(&self.start.join(path));
        let has_no_way_up = path.components().all(|part| part != Component::ParentDir);
        has_no_way_up && folders.into_iter().any(|folder| path.starts_with(resolved(folder)))
    }
}

/// The path without links, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let found =
        path.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    found.unwrap_or_else(|| path.to_owned())
}

/// The path that a word would name, unless the shell or an option could turn it into another.
fn named_path(word: &str) -> Option<&Path> {
    let is_option_with_path = word.starts_with('-') && word.contains('/') && !word.starts_with("--");
    let value = word.strip_prefix("--").and_then(|option| option.split_once('=')).map_or(word, |(_, value)| value);
    let is_expanded = value.starts_with('~') || value.contains('$') || (value.contains('{') && value.contains(','));
    (!is_option_with_path && !is_expanded).then(|| Path::new(value))
}

/// The shell text of a call. Some agents give it only as the title.
pub fn command(call: &ToolCallUpdateFields) -> String {
    let given = call.raw_input.as_ref().and_then(|input| input.get("command").or(input.get("cmd")));
    match given {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(words)) => match &words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
            [shell, "-c" | "-lc", text] if is_shell(shell) => (*text).to_owned(),
            words => shlex::try_join(words.iter().copied()).unwrap_or_default(),
        },
        // A title beside other arguments is a description, which says nothing of what would run.
        _ if call.raw_input.as_ref().and_then(Value::as_object).is_some_and(|input| !input.is_empty()) => String::new(),
        _ => call.title.clone().unwrap_or_default(),
    }
}

fn is_shell(program: &str) -> bool {
    ["sh", "bash", "zsh"].contains(&program.trim_start_matches("/usr").trim_start_matches("/bin/"))
}

/// Every file that a call says it touches.
pub fn paths(call: &ToolCallUpdateFields) -> Vec<PathBuf> {
    let located = call.locations.iter().flatten().map(|location| location.path.clone());
    let changed = call.content.iter().flatten().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(diff.path.clone()),
        _ => None,
    });
    let keys = ["path", "file_path", "filePath", "filepath", "fileName"];
    let given = keys.into_iter().filter_map(|key| Some(PathBuf::from(call.raw_input.as_ref()?.get(key)?.as_str()?)));
    located.chain(changed).chain(given).collect()
}
