//! What the project adds to the prompts: roles, instruction and reference files, facts and rules.

use std::fmt::Write as _;

use schemars::JsonSchema;
use serde::Serialize;

use super::advice::{Advice, Ignored};
use super::config::{Config, Constraints};
use super::{is_placeholder, path};
use crate::formats::Files;
use crate::problem::{Code, KeyPath, Source};

/// Agents that Claude Code brings itself. They have no role beyond the task.
const BUILT_IN: [&str; 3] = ["general-purpose", "plan", "explore"];

/// Markdown for the end of each kind of prompt. It is blank where the project says nothing.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Guidance {
    scan: String,
    research: String,
    requirements: String,
    synthesis: String,
    openspec: String,
    testing: String,
    implementation: String,
    implementation_review: String,
    redteam: String,
    reporting: String,
    code_review: String,
    archive: String,
    /// The roles for tasks, the most specific first. The last one fits every task.
    domains: Vec<Role>,
    /// The roles of the agents that scan for quality.
    scans: Vec<Role>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Role {
    /// The start of a path, or the subject of a scan.
    name: String,
    text: String,
}

/// Reads what the configuration points at.
pub struct Gatherer<'a, 'b> {
    pub files: &'a dyn Files,
    pub advice: &'a mut Advice<'b>,
    pub ignored: &'a mut Vec<Ignored>,
}

impl Gatherer<'_, '_> {
    pub fn gather(&mut self, config: &Config) -> Guidance {
        let (phases, facts) = (&config.phases, facts(config));
        let rules = config.code_constraints.as_ref().map(rules).unwrap_or_default();
        macro_rules! of_phase {
            ($phase:ident) => {{
                let (name, phase) = (stringify!($phase), &phases.$phase);
                let role = self.role(&format!("phases.{name}.agent"), &phase.agent);
                let documents = self.documents(name, "instruction_files", &phase.instruction_files)
                    + &self.documents(name, "reference_files", &phase.reference_files);
                (role, documents + &facts)
            }};
        }
        let whole = |(role, rest): (String, String)| role + &rest;
        let ((analyst, asked), asking) = (of_phase!(requirements), &phases.requirements);
        let ((implementer, built), parallel) = (of_phase!(implementation), &phases.implementation.parallel);
        let key = "phases.implementation.parallel";
        let mut domains = Vec::new();
        for (prefix, domain) in parallel.domain_agents.iter().rev() {
            let text = self.role(&format!("{key}.domain_agents.{prefix}"), &domain.agent);
            domains.extend((!text.is_empty()).then(|| Role { name: prefix.clone(), text }));
        }
        let otherwise = self.role(&format!("{key}.default_agent"), &parallel.default_agent);
        domains.push(Role { name: String::new(), text: implementer + &otherwise });
        let reviewer = self.role(&format!("{key}.review_agent"), &parallel.review_agent)
            + &self.role("phases.implementation.review_agent", &phases.implementation.review_agent);
        let scans = config.quality_scans_agents.iter().map(|(name, agent)| Role {
            name: name.clone(),
            text: self.role(&format!("quality_scans_agents.{name}"), agent),
        });
        Guidance {
            scans: scans.collect(),
            scan: self.role("phases.requirements.auto_scan.agent", &asking.auto_scan.agent) + &asked,
            research: self.role("phases.requirements.research.agent", &asking.research.agent) + &asked,
            synthesis: self.role("phases.requirements.synthesizer.agent", &asking.synthesizer.agent) + &asked,
            requirements: analyst + &asked,
            openspec: whole(of_phase!(openspec)) + &rules,
            testing: whole(of_phase!(testing)) + &rules,
            implementation: built + &rules,
            implementation_review: reviewer + &rules,
            redteam: whole(of_phase!(redteam)) + &rules,
            reporting: whole(of_phase!(reporting)),
            code_review: whole(of_phase!(code_review)) + &rules,
            archive: whole(of_phase!(archive)),
            domains,
        }
    }

    /// The body of the project's definition of a Claude Code subagent. Its tools and model do not carry over.
    fn role(&mut self, key: &str, agent: &str) -> String {
        if agent.is_empty() || BUILT_IN.contains(&agent.to_lowercase().as_str()) {
            return String::new();
        }
        let file = format!(".claude/agents/{}.md", agent.rsplit([':', '/']).next().unwrap_or(agent));
        let Ok(text) = self.text(&file) else {
            let why = format!("there is no {file}, so the built-in prompt stands alone");
            self.ignored.push(Ignored { key: key.to_owned(), why });
            return String::new();
        };
        let body =
            text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).map_or(&*text, |(_, body)| body);
        format!("\n## Your role in this project\n\n{}\n", body.trim())
    }

    fn documents(&mut self, phase: &str, key: &str, names: &[String]) -> String {
        let title = if key == "instruction_files" { "The project's instructions" } else { "For reference" };
        let document = |(index, name): (usize, &String)| {
            let at: KeyPath = path("phases").key(phase).key(key).index(index);
            let is_outside = name.starts_with(['/', '~']) || name.split('/').any(|part| part == "..");
            let text = if is_outside { Err("it lies outside the project".to_owned()) } else { self.text(name) };
            let help = "give a path from the top of the project. Until then the prompts go without it";
            text.map(|text| format!("\n## {title}: {name}\n\n{}\n", text.trim()))
                .map_err(|why| {
                    self.advice.warn(Code::UnreadableGuidance, at, format!("cannot use `{name}`: {why}"), help)
                })
                .ok()
        };
        names.iter().enumerate().filter_map(document).collect()
    }

    fn text(&self, file: &str) -> Result<String, String> {
        let bytes = self.files.read(file).map_err(|error| error.to_string())?;
        Ok(Source::decode(file, &bytes).with_lf())
    }
}

fn facts(config: &Config) -> String {
    let context = &config.project_context;
    let (layout, account, login) = (&context.project_structure, &context.test_credentials, &context.playwright_login);
    let variables = "in the variables AUTOPILOT_TEST_USERNAME and AUTOPILOT_TEST_PASSWORD while the suites are \
                     measured. Have tests read them there, and never write the values into a file";
    let steps = login.steps.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n  ");
    let known = [
        ("Back end", layout.backend_dir.clone()),
        ("Front end", layout.frontend_dir.clone()),
        ("Node service", layout.node_dir.clone()),
        ("The test account", if account.secrets().is_empty() { String::new() } else { variables.to_owned() }),
        ("Signing in to the API", account.login_endpoint.clone()),
        ("Signing in with a browser", steps),
        ("Known test ids", login.known_testids.join(", ")),
    ];
    let folders = layout.test_dirs.iter().map(|(kind, folder)| (format!("{kind} tests"), folder.clone()));
    let services = config.services.iter().map(|(id, service)| (format!("Service {id}"), service.health_url.clone()));
    listed("The project", known.map(|(name, text)| (name.to_owned(), text)).into_iter().chain(folders).chain(services))
}

fn rules(constraints: &Constraints) -> String {
    let written = |value: &serde_json::Value| match value {
        serde_json::Value::Null => String::new(),
        other => other.as_str().map_or_else(|| other.to_string(), str::to_owned),
    };
    let patterns = constraints.patterns().into_iter().map(|rule| format!("`{}` {}", rule.pattern, rule.message));
    let held = [
        ("Never change", constraints.forbidden_files.join(", ")),
        ("Change code only in", constraints.allowed_dirs.join(", ")),
        ("Add no line that matches", patterns.collect::<Vec<_>>().join("; ")),
        ("The most lines in a file", constraints.max_file_lines.to_string()),
        ("Required patterns", written(&constraints.required_patterns)),
        ("Style", written(&constraints.style_guide)),
    ];
    let in_words = constraints.semantic_rules.iter().map(|rule| {
        let scope = if rule.scope.is_empty() { "everywhere".to_owned() } else { format!("in {}", rule.scope) };
        (format!("{:?}, {scope}", rule.severity), rule.rule.clone())
    });
    listed("The project's rules for code", held.map(|(name, text)| (name.to_owned(), text)).into_iter().chain(in_words))
}

/// A section with a line for each entry that says something, or nothing if none does.
fn listed(title: &str, entries: impl Iterator<Item = (String, String)>) -> String {
    let mut lines = String::new();
    for (name, text) in entries.filter(|(_, text)| !text.trim().is_empty() && !is_placeholder(text)) {
        let _ = writeln!(lines, "- {name}: {}", text.trim());
    }
    if lines.is_empty() { lines } else { format!("\n## {title}\n\n{lines}") }
}
