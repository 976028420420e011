//! A plan as a page that a person can review in a minute.

mod abridged;

use std::collections::HashMap;
use std::fmt::Write as _;
use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};

use super::text::{brief, command, count, printable, wrap};
use crate::pipeline::{Span, Workspace};
use crate::plan::{Case, Estimate, Fate, Item, Node, Outline, Plan, Planned, PlannedWorker, Surroundings};
use crate::policy::Access;

const WIDTH: usize = 80;
/// The most columns of one remark on a step.
const DETAIL: usize = 130;
/// The most rows of one list. `--json` has them all.
const ROWS: usize = 24;
/// The most different things that are shown of one step.
const CASES: usize = 12;

/// How much of a plan is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Long phases are abridged.
    Short,
    Steps,
    Prompts,
}

/// The page, up to its fingerprint.
pub fn text(planned: &Planned, depth: Depth) -> String {
    let prompts = depth == Depth::Prompts;
    let (plan, outline) = (&planned.plan, &planned.outline);
    let mut page = Page { hides_code: depth == Depth::Short && outline.is_bundled, ..Page::default() };
    let pipeline = &plan.root().pipeline;
    page.wrapped("", &format!("Plan: {}", &*pipeline.name));
    pipeline.description.iter().for_each(|text| page.wrapped("", text));
    page.text.push('\n');
    page.facts(planned);
    if !plan.inputs.is_empty() {
        page.heading("Inputs");
        for (name, value) in &plan.inputs {
            let value = value.as_str().filter(|text| !text.is_empty()).map_or(value.to_string(), str::to_owned);
            page.wrapped(&format!("  {name}: "), &if prompts { value } else { brief(&value, 400) });
        }
    }
    for patches in outline.patches.chunk_by(|one, other| one.0 == other.0) {
        page.heading(&format!("Patched by {}", patches[0].0));
        patches.iter().for_each(|(_, description)| page.wrapped("  · ", description));
    }
    for (title, text) in &outline.notes {
        page.heading(title);
        text.trim_matches('\n').trim_end().lines().for_each(|line| page.indented(line));
    }
    let start = page.text.len();
    page.steps(outline, false);
    let most = if outline.is_bundled { abridged::MOST_BUNDLED_LINES } else { abridged::MOST_LINES };
    let has_parts = outline.phases.iter().chain(&outline.checkpoint).any(|node| !node.steps.is_empty());
    let is_abridged = depth == Depth::Short && has_parts && page.text[start..].lines().count() > most;
    if is_abridged {
        page.text.truncate(start);
        page.steps(outline, true);
    }
    if !outline.workers.is_empty() {
        page.heading("Workers");
        page.workers(&outline.workers, is_abridged);
        page.agents(planned);
    }
    for (path, prompt) in if prompts { outline.prompts() } else { Vec::new() } {
        page.heading(&format!("Prompt of {path}"));
        printable(&prompt).trim_end().lines().for_each(|line| page.line(&format!("  | {line}")));
    }
    page.warnings(planned);
    page.text + &format!("\nFingerprint: {}\n", plan.fingerprint)
}

/// The command that launches exactly this plan.
pub fn launch_command(plan: &Plan) -> String {
    command(&["launch", "--expected-launch-fingerprint", &plan.fingerprint])
}

#[derive(Default)]
struct Page {
    text: String,
    /// Scripts are shown by their names, and what only the run can fill in as `…`.
    hides_code: bool,
}

impl Page {
    fn facts(&mut self, planned: &Planned) {
        let (plan, outline) = (&planned.plan, &planned.outline);
        let mut fact = |label: &str, text: String| {
            if !text.is_empty() {
                self.wrapped(&format!("  {label:<11}"), &text);
            }
        };
        let branch = plan.base_branch.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        fact("Base", plan.base.as_ref().map(|base| format!("{}{branch}", base.short())).unwrap_or_default());
        let workspace = match plan.workspace {
            Workspace::Worktree => "a worktree and branch of the run's own".to_owned(),
            Workspace::Here => format!("{}, in place: nothing is committed or undone", plan.project.display()),
        };
        fact("Works in", workspace);
        fact("Starts in", plan.dir.clone().unwrap_or_default());
        fact("Set-up", plan.setup.run.as_ref().map(ToString::to_string).unwrap_or_default());
        let around = plan.surroundings.clone().unwrap_or_default();
        let found =
            if around.copied.is_empty() { "no file matches".to_owned() } else { listed(around.copied.keys(), ROWS) };
        let patterns = plan.setup.copy.patterns().join(", ");
        fact(
            "Copies",
            if patterns.is_empty() || patterns == found { patterns } else { format!("{patterns} ({found})") },
        );
        fact("Git hooks", listed(around.hooks.keys(), ROWS));
        fact("Boundary", boundary(plan, &around));
        fact("Variables", listed(around.variables.iter().map(|(name, value)| format!("{name}={value}")), ROWS));
        fact(
            "Hidden",
            suffixed(listed(planned.credentials.iter(), ROWS), " (credentials; a step gets one only as a secret)"),
        );
        fact("Writes", suffixed(listed(plan.checkout_writes.iter(), ROWS), " in your checkout"));
        if !outline.needs.grants.is_empty() || !plan.request.grants.is_empty() {
            let given = listed(plan.request.grants.iter(), ROWS);
            fact("Granted", if given.is_empty() { "nothing".to_owned() } else { given });
        }
        let withheld = outline.withheld.iter().map(|(path, grants)| format!("{path} (--allow {})", grants.join(",")));
        fact("Withheld", listed(withheld, ROWS));
        let queue = plan.request.queue.as_ref();
        fact(
            "Runs on",
            queue
                .map(|queue| format!("the hosts of the Temporal queue {queue}, with their own logins and secrets"))
                .unwrap_or_default(),
        );
        let remote = plan.remote.as_ref().filter(|_| queue.is_some() || !outline.needs.publishes.is_empty());
        fact("Remote", remote.map(|remote| format!("{} ({})", remote.name, remote.url)).unwrap_or_default());
        let push = around.push.as_ref().filter(|push| remote.is_some_and(|remote| push.urls != [remote.url.clone()]));
        fact("Pushes to", push.map(|push| format!("{} ({})", push.remote, push.urls.join(", "))).unwrap_or_default());
        fact("Secrets", listed(plan.secrets.iter(), ROWS));

        let (caps, calls) = (&plan.caps, outline.calls);
        let most = count(calls.most.min(caps.agent_calls) as usize, "agent call");
        let calls = match (calls.open, calls.most) {
            (false, 0) => "no agent calls".to_owned(),
            (false, _) => format!("at most {most}, retries after faults aside"),
            (true, 0) => format!("decided at run time; the budget stops at {}", caps.agent_calls),
            (true, _) if calls.most >= caps.agent_calls => format!("at most {most}, where the budget stops"),
            (true, _) => format!("up to {most}, and more for what is decided at run time"),
        };
        fact("Calls", calls);
        fact("Estimate", planned.estimate.as_ref().map(estimate).unwrap_or_default());
        let caps = [
            caps.usd.map(|usd| format!("${usd:.2}")),
            caps.tokens.map(|tokens| format!("{tokens} tokens")),
            caps.time.map(span),
            Some(count(caps.agent_calls as usize, "agent call")),
            Some(format!("{} at once", plan.concurrency)),
        ];
        fact("Budget", listed(caps.into_iter().flatten().collect::<Vec<_>>().iter(), ROWS));
    }

    fn steps(&mut self, outline: &Outline, is_abridged: bool) {
        for (title, nodes) in [("Phases", &outline.phases), ("After each phase and at every stop", &outline.checkpoint)]
        {
            if !nodes.is_empty() {
                self.heading(title);
                if is_abridged { self.abridged(nodes) } else { self.nodes(nodes, 1) }
            }
        }
        if is_abridged {
            self.line("  Not all of this will be needed. --all shows every step, condition and script.");
        }
    }

    fn nodes(&mut self, nodes: &[Node], depth: usize) {
        let margin = "  ".repeat(depth);
        let width = nodes.iter().map(|node| node.id.len()).max().unwrap_or(0).min(16);
        for node in nodes {
            let lead = format!("{margin}{:<width$}  ", node.id);
            let inner = format!("{margin}    ");
            if let Some((case, _)) = node.cases.first().filter(|_| node.cases.len() == 1) {
                let is_skipped = matches!(case.fate, Fate::Skipped(_));
                self.case(&if is_skipped { lead } else { format!("{lead}{} ", node.kind) }, &inner, case);
            } else {
                self.cases(&lead, &inner, node);
            }
            if !node.needs.is_empty() {
                self.wrapped(&format!("{inner}· "), &format!("after {}", node.needs.join(", ")));
            }
            self.items(&inner, &node.items);
            self.nodes(&node.steps, depth + 1);
            if !node.exhausted.is_empty() {
                self.line(&format!("{margin}  if the rounds run out:"));
                self.nodes(&node.exhausted, depth + 2);
            }
        }
    }

    /// A step that differs between items: what they share once, and then each difference.
    fn cases(&mut self, lead: &str, inner: &str, node: &Node) {
        let running = || node.cases.keys().filter(|case| !matches!(case.fate, Fate::Skipped(_)));
        let mut shared = running().next().cloned().unwrap_or_default();
        shared.details.retain(|detail| running().all(|case| case.details.contains(detail)));
        if running().any(|case| case.headline != shared.headline) {
            shared.headline.clear();
        }
        if running().any(|case| case.fate != shared.fate) {
            shared.fate = Fate::Runs;
        }
        self.case(&format!("{lead}{} ", node.kind), inner, &shared);
        for (case, items) in node.cases.iter().take(CASES) {
            let mut own = case.clone();
            own.details.retain(|detail| !shared.details.contains(detail));
            if own.fate == shared.fate {
                own.fate = Fate::Runs;
            }
            if !shared.headline.is_empty() {
                own.headline =
                    if own.details.is_empty() { String::new() } else { brief(&own.details.remove(0), DETAIL) };
            }
            if own.fate != Fate::Runs || !own.headline.is_empty() || !own.details.is_empty() {
                let lead = format!("{inner}for {}: ", brief(&listed(items.iter(), 4), 32));
                self.case(&lead, &format!("{inner}  "), &own);
            }
        }
        if node.cases.len() > CASES {
            self.line(&format!("{inner}and {} more like these; --json lists them", node.cases.len() - CASES));
        }
    }

    fn case(&mut self, lead: &str, inner: &str, case: &Case) {
        if let Fate::Skipped(condition) = &case.fate {
            let room = WIDTH.saturating_sub(measure_text_width(lead) + "skipped: needs ".len());
            return self.line(&format!("{lead}skipped: needs {}", brief(condition, room.max(20))));
        }
        if let Some(script) = case.script.as_ref().filter(|_| self.hides_code) {
            self.beside(lead, inner, &format!("the script {script}"));
        } else if case.headline.contains('\n') {
            self.line(lead);
            printable(&case.headline).lines().for_each(|line| self.line(&format!("{inner}| {line}")));
        } else {
            self.beside(lead, inner, &case.headline);
        }
        match &case.fate {
            Fate::RunsIf(condition) => self.detail(inner, &format!("decided at run time: only if {condition}")),
            Fate::Withheld { grants, waits } => {
                let effect = if *waits { "the run waits here for" } else { "it needs" };
                self.detail(inner, &format!("withheld: {effect} --allow {}", grants.join(",")));
            }
            Fate::Runs | Fate::Skipped(_) => {}
        }
        case.details.iter().for_each(|detail| self.detail(inner, detail));
    }

    /// A few items get a row each. Many are grouped by how long a chain they wait for.
    fn items(&mut self, margin: &str, items: &[Item]) {
        if items.len() <= ROWS && items.iter().any(|item| item.title.is_some() || !item.needs.is_empty()) {
            let width = items.iter().map(|item| measure_text_width(&item.key)).max().unwrap_or(0).min(24);
            for item in items {
                let key = brief(&item.key, WIDTH);
                let after =
                    if item.needs.is_empty() { String::new() } else { format!(" (after {})", item.needs.join(", ")) };
                let title = brief(item.title.as_deref().unwrap_or_default(), WIDTH);
                self.wrapped(&format!("{margin}- {} ", pad_str(&key, width, Alignment::Left, None)), &(title + &after));
            }
            return;
        }
        let depths = items.iter().map(|item| item.depth + 1).max().unwrap_or(0);
        for depth in 0..depths.min(CASES) {
            let last = depth + 1 == CASES;
            let keys = items.iter().filter(|item| item.depth == depth || last && item.depth > depth);
            let keys: Vec<_> = keys.map(|item| brief(&item.key, 40)).collect();
            let when = [(depths == 1, ""), (depth == 0, "first "), (true, "then ")].into_iter().find(|(fits, _)| *fits);
            self.wrapped(&format!("{margin}- {}", when.map_or("", |(_, word)| word)), &listed(keys.iter(), ROWS));
        }
    }

    /// On an abridged page, workers with the same rights share their lines, and long lists are cut.
    fn workers(&mut self, workers: &[PlannedWorker], is_abridged: bool) {
        let mut groups = indexmap::IndexMap::<_, (&PlannedWorker, Vec<&str>)>::new();
        for planned in workers {
            let mut alone = Self::default();
            alone.worker("", planned, usize::MAX, &mut HashMap::new());
            let key = (alone.text, (!is_abridged).then_some(&planned.name));
            groups.entry(key).or_insert((planned, Vec::new())).1.push(&planned.name);
        }
        let mut said = HashMap::new();
        for (planned, names) in groups.into_values() {
            self.worker(&names.join(", "), planned, if is_abridged { CASES } else { usize::MAX }, &mut said);
        }
    }

    /// `most` is the most commands to list. `said` has the lines so far, each with its worker, so that a long one is not repeated.
    fn worker<'a>(
        &mut self,
        names: &str,
        planned: &'a PlannedWorker,
        most: usize,
        said: &mut HashMap<String, &'a str>,
    ) {
        let worker = &planned.profile;
        let access = if worker.access == Access::Write { "may write" } else { "read only" };
        let web = if worker.web { ", may use the web" } else { "" };
        self.wrapped("  ", &format!("{names}: {}, {access}{web}, {} a call", worker.agent, span(worker.timeout)));
        let everyday = planned.setup.commands.iter().filter(|command| !worker.commands.iter().any(|it| it == *command));
        let everyday = listed(everyday.map(ToString::to_string).collect::<Vec<_>>().iter(), most);
        let has_none = worker.commands.is_empty() && everyday.is_empty();
        let commands = if has_none { "nothing".to_owned() } else { listed(worker.commands.iter(), most) };
        let lists = [
            ("may run", commands),
            ("may always run", everyday),
            ("may use the MCP servers", planned.setup.mcp.join(", ")),
            ("may change only", worker.paths.as_ref().map(|paths| paths.patterns().join(", ")).unwrap_or_default()),
            ("may not change", worker.protect.patterns().join(", ")),
            ("gets", worker.pass_env.join(", ")),
        ];
        for (label, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
            let line = format!("{label} {list}");
            match *said.entry(line.clone()).or_insert(&planned.name) {
                first if first != planned.name && line.len() > WIDTH => {
                    self.wrapped("    · ", &format!("{label} the same as {first}"))
                }
                _ => self.wrapped("    · ", &line),
            }
        }
    }

    /// Each agent once, with what its workers have in common.
    fn agents(&mut self, planned: &Planned) {
        self.heading("Agents");
        for (name, agent) in &planned.plan.agents {
            self.wrapped(
                &format!("  {name}: "),
                &format!("{} ({})", agent.program.display(), brief(&agent.version, 24)),
            );
            let planned = planned.outline.workers.iter().filter(|planned| planned.profile.agent == *name);
            let mut remarks = indexmap::IndexMap::<_, Vec<_>>::new();
            for planned in planned.clone() {
                let limits = planned.unenforced.iter().map(|limit| format!("not enforced: {limit}"));
                let setup = &planned.setup;
                let lists = [
                    ("connection", &setup.connection),
                    ("denied by your settings", &setup.denied),
                    ("instructions", &setup.instructions),
                    ("skills", &setup.skills),
                ];
                let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
                let lists = lists.map(|(label, list)| format!("{label}: {}", listed(list.iter(), ROWS)));
                for remark in [format!("billing: {}", planned.billing)].into_iter().chain(lists).chain(limits) {
                    remarks.entry(remark).or_default().push(planned.name.as_str());
                }
            }
            for (remark, names) in remarks {
                let some = if names.len() < planned.clone().count() {
                    format!(" ({})", names.join(", "))
                } else {
                    String::new()
                };
                self.wrapped("    · ", &(remark + &some));
            }
        }
    }

    fn warnings(&mut self, planned: &Planned) {
        if !planned.warnings.is_empty() || !planned.uncommitted.is_empty() {
            self.heading("Warnings");
        }
        if !planned.uncommitted.is_empty() {
            let files = listed(planned.uncommitted.iter(), 10);
            self.wrapped("  ! ", &format!("the run will not see your uncommitted changes to {files}"));
        }
        for warning in planned.warnings.iter().take(ROWS) {
            let file = warning.source.as_ref().map(|source| format!("{}: ", source.name)).unwrap_or_default();
            self.wrapped("  ! ", &format!("{file}{}", warning.message));
            warning.help.iter().for_each(|help| self.wrapped("    ", help));
        }
        if planned.warnings.len() > ROWS {
            self.line(&format!("  and {} more; --json lists them", planned.warnings.len() - ROWS));
        }
    }

    fn heading(&mut self, title: &str) {
        self.text.push('\n');
        self.wrapped("", title);
    }

    fn detail(&mut self, margin: &str, text: &str) {
        let text = if self.hides_code { abridged::without_templates(text) } else { text.into() };
        self.wrapped(&format!("{margin}· "), &brief(&text, DETAIL));
    }

    /// A line of a note, which keeps its own indent.
    fn indented(&mut self, line: &str) {
        let text = line.trim_start_matches([' ', '-']);
        self.wrapped(&format!("  {}", &line[..line.len() - text.len()]), text);
    }

    /// `text` whole and as it is, so that a command can be copied: beside `lead` if it fits, or else below.
    fn beside(&mut self, lead: &str, margin: &str, text: &str) {
        if measure_text_width(lead) + measure_text_width(text) <= WIDTH {
            return self.line(&format!("{lead}{text}"));
        }
        self.line(lead);
        self.line(&format!("{margin}{text}"));
    }

    /// `text` after `lead`, folded between words and aligned under its start.
    fn wrapped(&mut self, lead: &str, text: &str) {
        wrap(lead, text, WIDTH).iter().for_each(|line| self.line(line));
    }

    fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{}", printable(line).replace('\n', " ").trim_end());
    }
}

fn estimate(estimate: &Estimate) -> String {
    let time = super::text::duration(std::time::Duration::from_secs(estimate.seconds));
    let tokens = estimate.tokens.map(|tokens| format!("{} tokens", super::cost::tokens(tokens)));
    let cost = estimate.usd.map(super::cost::dollars).or(tokens).map(|cost| format!(" and {cost}"));
    format!("about {time}{}, going by {}", cost.unwrap_or_default(), count(estimate.runs, "earlier run"))
}

/// Where steps may write.
fn boundary(plan: &Plan, around: &Surroundings) -> String {
    if !around.contained {
        return "none: every step has all your rights".to_owned();
    }
    let who = if plan.contains_run_steps() { "steps" } else { "steps other than `run`" };
    let folders = listed(around.writable.iter().map(|folder| folder.display()), ROWS);
    let more = if folders.is_empty() { folders } else { format!(", and {folders}") };
    format!("{who} write only their workspace and runner's caches{more}")
}

/// The first `most` of `items`, and how many more there are.
fn listed(items: impl ExactSizeIterator<Item = impl ToString>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    let shown = items.take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

fn suffixed(text: String, suffix: &str) -> String {
    if text.is_empty() { text } else { text + suffix }
}

fn span(time: Duration) -> String {
    Span(time).to_string()
}
