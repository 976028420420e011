//! MCP servers for a worker. The user's `config.yaml` defines them, and a profile only names them.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::user_settings::shown_url;
use super::{Folders, probe};
use crate::config::{Config, McpServer, is_plain_name};
use crate::problem::suggest;

/// A server that a profile names.
pub struct Chosen<'a> {
    pub name: &'a str,
    pub settings: &'a McpServer,
    /// The only tools that the worker may call. Not set if it may call all.
    pub tools: Option<Vec<String>>,
}

/// A server as an agent is told of it.
#[derive(Debug, Clone)]
pub struct Server {
    pub name: String,
    pub tools: Option<Vec<String>>,
    pub transport: Transport,
}

#[derive(Debug, Clone)]
pub enum Transport {
    /// A script for [`SHELL`], which sets the server's variables and starts it. Each agent would expand or filter
    /// those in its own way, and some would put them on a command line.
    Script(String),
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

pub const SHELL: &str = "/bin/sh";

/// Splits an entry of a profile's `mcp`, which is `SERVER` or `SERVER/TOOL`.
pub fn parse_entry(entry: &str) -> Result<(&str, Option<&str>), String> {
    let (server, tool) = entry.split_once('/').map_or((entry, None), |(server, tool)| (server, Some(tool)));
    if is_plain_name(server) && tool.is_none_or(|tool| is_plain_name(&tool.replace('.', "_"))) {
        return Ok((server, tool));
    }
    Err(format!("{entry:?} cannot be in `mcp`: each entry is the name of a server, or SERVER/TOOL"))
}

pub fn choose<'a>(entries: &[String], defined: &'a BTreeMap<String, McpServer>) -> Result<Vec<Chosen<'a>>, String> {
    let mut chosen = IndexMap::new();
    for entry in entries {
        let (name, tool) = parse_entry(entry)?;
        let (name, settings) = defined.get_key_value(name).ok_or_else(|| {
            let help = suggest(name, defined.keys().map(String::as_str));
            format!("there is no MCP server `{name}` under `mcp` in {}: {help}", Config::file_name())
        })?;
        let server = chosen.entry(name).or_insert(Chosen { name, settings, tools: Some(Vec::new()) });
        match tool {
            Some(tool) => server.tools.iter_mut().for_each(|tools| tools.push(tool.to_owned())),
            None => server.tools = None,
        }
    }
    Ok(chosen.into_values().collect())
}

/// The servers in the form of a `.mcp.json` file, which many programs read.
pub fn usual_file(servers: &[Server]) -> Value {
    let entry = |server: &Server| {
        let mut entry = match &server.transport {
            Transport::Script(script) => json!({"command": SHELL, "args": [script]}),
            Transport::Http { url, headers } => json!({"type": "http", "url": url, "headers": headers}),
        };
        server.tools.iter().for_each(|tools| entry["includeTools"] = json!(tools));
        (server.name.clone(), entry)
    };
    json!({"mcpServers": servers.iter().map(entry).collect::<Value>()})
}

impl Chosen<'_> {
    /// Its program and arguments, if it is one that is started.
    pub fn argv(&self) -> Result<Vec<String>, String> {
        let Some((program, arguments)) = self.settings.command.split_first() else { return Ok(Vec::new()) };
        let missing =
            || format!("the MCP server `{}` is not installed: there is no program `{}`", self.name, program.0);
        let program = probe::locate(program.0.as_ref()).ok_or_else(missing)?.display().to_string();
        Ok([program].into_iter().chain(arguments.iter().map(|word| word.0.clone())).collect())
    }

    /// For the plan. Arguments are left out, as they may hold a key.
    pub fn describe(&self) -> Result<String, String> {
        let place = self.settings.url.as_deref().map(shown_url).or(self.argv()?.into_iter().next());
        let tools = self.tools.as_ref().map_or("all tools".to_owned(), |tools| format!("only {}", tools.join(", ")));
        Ok(format!("{} ({}; {tools})", self.name, place.unwrap_or_default()))
    }

    /// The server for one call, and the files that it needs. `needs_sandbox` says that it would start outside ours.
    pub fn prepare(
        &self,
        folders: &Folders<'_>,
        needs_sandbox: bool,
    ) -> Result<(Server, Option<(PathBuf, String)>), String> {
        let settings = self.settings;
        let texts = |words: &BTreeMap<String, crate::config::Word>| -> BTreeMap<_, _> {
            words.iter().map(|(name, word)| (name.clone(), word.0.clone())).collect()
        };
        let server = |transport| Server { name: self.name.to_owned(), tools: self.tools.clone(), transport };
        if let Some(url) = settings.url.clone() {
            return Ok((server(Transport::Http { url, headers: texts(&settings.headers) }), None));
        }
        let mut variables = folders.variables.clone();
        variables.extend(probe::telemetry_opt_outs());
        variables.extend(settings.pass_env.iter().filter_map(|name| Some((name.clone(), env::var(name).ok()?))));
        variables.extend(texts(&settings.env));
        let quote = |text: &str| shlex::try_quote(text).map(String::from).map_err(|error| error.to_string());
        let mut script = String::new();
        for (name, value) in &variables {
            script += &format!("export {}\n", quote(&format!("{name}={value}"))?);
        }
        script += "exec ";
        script += if needs_sandbox { folders.sandbox_command } else { "" };
        for word in self.argv()? {
            script += &format!(" {}", quote(&word)?);
        }
        let path = folders.scratch.join(format!("mcp-{}.sh", self.name));
        Ok((server(Transport::Script(path.display().to_string())), Some((path, script + "\n"))))
    }
}
