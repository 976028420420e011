//! `runner plan`, and the arguments that `launch` shares with it.

use clap::{Args, ValueEnum};
use serde_json::json;

use super::exit::{Exit, Failure};
use super::{host, output, project};
use crate::app;
use crate::plan::{Planned, Request};
use crate::problem::{Code, Problem};
use crate::report::mermaid;
use crate::report::preview::{self, Depth};

/// What decides a plan, besides its pipeline.
#[derive(Debug, Default, Args)]
pub struct PlanArgs {
    /// Give an input. Repeat it for each one; a map is `a=1,b=2`, JSON or YAML
    #[arg(short, long = "input", value_name = "NAME=VALUE")]
    pub inputs: Vec<String>,

    /// Allow the steps that need this grant, such as push, pr, comment or close
    #[arg(long, value_name = "GRANTS", value_delimiter = ',')]
    pub allow: Vec<String>,

    /// The agent of every worker that names none
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,

    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REVISION")]
    pub base: Option<String>,

    /// Where commands and agents run [default: local]
    #[arg(long, value_enum)]
    pub executor: Option<ExecutorKind>,

    /// The Temporal task queue that the hosts serve [default: runner]
    #[arg(long, value_name = "NAME", requires = "executor")]
    pub queue: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum ExecutorKind {
    /// On this machine
    Local,
    /// On the machines that run `runner host`. It needs the grant `fleet`
    Temporal,
}

#[derive(Debug, Args)]
pub struct ShowArgs {
    /// A path, or the name of a pipeline in .runner/ or of a bundled one
    pipeline: String,

    #[command(flatten)]
    plan: PlanArgs,

    /// Show every step of a long pipeline
    #[arg(long, short)]
    all: bool,
    /// Show every step and every prompt
    #[arg(long)]
    prompts: bool,

    /// How to show the plan
    #[arg(long, value_enum, default_value_t)]
    format: Layout,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum)]
enum Layout {
    /// A page to review
    #[default]
    Text,
    /// A Mermaid flowchart
    Mermaid,
}

impl PlanArgs {
    pub fn request(&self, pipeline: String) -> Result<Request, Problem> {
        let inputs = self.inputs.iter().map(|input| {
            let bad =
                || Problem::error(Code::BadInput, format!("`-i {input}` has no `=`")).help("write `-i NAME=VALUE`");
            input.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or_else(bad)
        });
        let lost = |error| Problem::error(Code::BadPath, format!("cannot find the current folder: {error}"));
        let on_fleet = self.executor == Some(ExecutorKind::Temporal);
        if on_fleet {
            app::require_fleet_support()?;
        }
        Ok(Request {
            queue: on_fleet.then(|| self.queue.as_deref().unwrap_or(host::QUEUE).to_owned()),
            pipeline,
            folder: std::env::current_dir().map_err(lost)?,
            inputs: inputs.collect::<Result<_, _>>()?,
            grants: self.allow.iter().map(|grant| grant.trim().to_owned()).filter(|grant| !grant.is_empty()).collect(),
            agent: self.agent.clone(),
            base: self.base.clone(),
        })
    }
}

pub fn plan(args: ShowArgs, json: bool) -> Result<Exit, Failure> {
    let planned = project::current()?.plan(&args.plan.request(args.pipeline)?)?;
    match args.format {
        _ if json => output::json(&document(&planned, args.prompts, args.format))?,
        Layout::Mermaid => output::text(&mermaid::mermaid(&planned))?,
        Layout::Text => {
            let depth = match (args.prompts, args.all) {
                (true, _) => Depth::Prompts,
                (false, true) => Depth::Steps,
                (false, false) => Depth::Short,
            };
            let (page, launch) = (preview::text(&planned, depth), preview::launch_command(&planned.plan));
            output::text(&format!("{page}\nTo launch exactly this plan:\n  {launch}\n"))?;
        }
    }
    Ok(Exit::Succeeded)
}

fn document(planned: &Planned, prompts: bool, layout: Layout) -> serde_json::Value {
    let Planned { plan, outline, warnings, uncommitted, .. } = planned;
    let warnings = warnings.iter().map(|w| json!({"code": w.code, "message": w.message, "help": w.help}));
    let mut document = json!({
        "launchFingerprint": plan.fingerprint,
        "launch": preview::launch_command(plan),
        "pipeline": plan.root().pipeline.name,
        "base": plan.base,
        "workspace": plan.workspace,
        "inputs": plan.inputs,
        "grants": plan.request.grants,
        "agents": plan.agents,
        "checkout_writes": plan.checkout_writes,
        "earlier": plan.earlier,
        "surroundings": plan.surroundings,
        "hidden_credentials": planned.credentials,
        "estimate": planned.estimate,
        "uncommitted": uncommitted,
        "warnings": warnings.collect::<Vec<_>>(),
        "outline": outline,
    });
    if prompts {
        document["prompts"] =
            outline.prompts().iter().map(|(path, text)| json!({"path": path, "text": text})).collect();
    }
    if layout == Layout::Mermaid {
        document["mermaid"] = mermaid::mermaid(planned).into();
    }
    document
}
