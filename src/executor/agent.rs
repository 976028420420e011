//! The job that is an agent's call: its adapter's launch, contained and watched, with all that it says masked.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::boundary::{Scratch, Workplace};
use super::command::inside;
use super::environment::add_jvm_options;
use super::watch::{Listener, Watched};
use super::worktree::files;
use super::{Attempt, Broken};
use crate::agent::{self, Folders, Launch, News};
use crate::config::Config;
use crate::job::{Answer, Call, Ending, Fault, Outcome, PROMPT_FILE, Progress, Reply, Usage};
use crate::process::{self, Spec};
use crate::redact::Redactor;
use crate::sandbox::{self, Sandbox};

impl Attempt<'_> {
    pub(super) async fn agent(&self, call: &Call, place: &Workplace) -> Result<Outcome, Broken> {
        let (settings, redactor) = (&self.local.settings, &self.local.redactor);
        let agent = agent::find(&call.agent, &settings.config).map_err(explained)?;
        if let Some(why) = sandbox::availability().err().filter(|_| settings.config.contained) {
            return Ok(refused(format!(
                "an agent cannot be contained here: {why}; {}",
                Config::how_to_go_uncontained()
            )));
        }
        let (scratch, mut writable) = (Scratch::new()?, self.local.also_writable(place));
        // An agent's own sandbox may keep a git folder read-only unless that is named.
        writable.extend(place.worktree.iter().map(|worktree| worktree.steps_git_dir()));
        let temporary = scratch.path().join("tmp");
        fs::create_dir_all(&temporary)?;
        let for_servers = self.local.sandbox(place, [&writable[..], std::slice::from_ref(&temporary)].concat(), false);
        let for_servers = for_servers.filter(|_| !call.mcp.is_empty());
        let folders = Folders {
            workspace: &place.path,
            start: &place.path,
            scratch: scratch.path(),
            writable: &writable,
            checkout: &settings.project,
            downloads: &place.tools.source_folders(),
            variables: &self.agent_variables(&[], place, &temporary),
            sandbox_command: &for_servers
                .map(|it| it.shell_words(&process::own_program_for_shells()))
                .transpose()?
                .unwrap_or_default(),
        };
        let mut launch = match agent.launch(call, &folders) {
            Ok(launch) => launch,
            Err(why) => return Ok(refused(redactor.mask(&why).into_owned())),
        };
        let spec = self.agent_spec(call, &mut launch, scratch.path(), place)?;

        let mut reader = launch.reader;
        let report = |news: &News| {
            let action = news.action.as_ref().map(|action| Progress::Action(redactor.mask(action).into_owned()));
            // Whoever listened may have stopped, which is no concern of the job's.
            action.into_iter().chain(news.usage.map(Progress::Usage)).for_each(|news| _ = self.progress.send(news));
        };
        let listener = Listener { idle_timeout: call.idle_timeout, reader: &mut reader, report: &report };
        let Watched { mut outcome, stderr_tail, .. } = self.watch(spec, self.job.timeout, Some(listener)).await?;
        let exit = if let Ending::Exited(code) = outcome.ending { Some(code) } else { None };
        outcome.reply = Some(masked(reader.finish(exit, &stderr_tail), redactor));
        if self.local.contains() {
            self.explain_refusal(&mut outcome);
        }
        Ok(outcome)
    }

    /// What a worker inherits, with its build tools sent to the workplace's own folders.
    fn agent_variables(&self, pass_env: &[String], place: &Workplace, temporary: &Path) -> BTreeMap<String, String> {
        let mut env = self.worker_variables(pass_env);
        let changes = self.local.tool_variables(place, Some(temporary), self.has_setup());
        env.retain(|name, _| !changes.unset.contains(name));
        env.extend(changes.set);
        env
    }

    /// Writes the files that the launch needs, and describes its process.
    fn agent_spec(&self, call: &Call, launch: &mut Launch, scratch: &Path, place: &Workplace) -> Result<Spec, Broken> {
        for (path, text) in &launch.files {
            files::write_private(path, text.as_bytes())?;
        }
        for (link, target) in &launch.links {
            std::os::unix::fs::symlink(target, link)?;
        }
        for folder in launch.writable.iter().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder).map_err(|why| format!("cannot make {}: {why}", folder.display()))?;
        }
        self.local.redactor.mask_in_place(&mut launch.stdin);
        files::write_private(&self.folder().join(PROMPT_FILE), launch.stdin.as_bytes())?;

        let temporary = scratch.join("tmp");
        let text = |word: &OsString| word.to_str().map(str::to_owned).ok_or(format!("{word:?} is not UTF-8"));
        let mut env = self.agent_variables(&call.pass_env, place, &temporary);
        for (name, value) in &launch.env {
            let value = text(value)?;
            // A connection's variable may be one of the pipeline's secrets, which only a step that lists it receives.
            if self.local.settings.secrets.get(name) != Some(&value) {
                env.insert(name.clone(), value);
            }
        }
        add_jvm_options(&mut env, place, Some(&temporary));
        env.extend(self.own_variables());

        let sandbox = self.local.sandbox(place, [&launch.writable[..], &[scratch.to_owned()]].concat(), true);
        let opening = launch.reader.open(&launch.stdin);
        Ok(Spec {
            env,
            sealed: true,
            sandbox: sandbox.map(|ours| Sandbox { writable: ours.writable.filter(|_| !launch.own_sandbox), ..ours }),
            scratch: Some(scratch.to_owned()),
            interactive: opening.is_some(),
            stdin: opening.unwrap_or_else(|| std::mem::take(&mut launch.stdin)),
            ..self.spec(
                launch.argv.iter().map(text).collect::<Result<_, _>>()?,
                inside(&place.path, self.job.dir.as_deref())?,
            )
        })
    }
}

fn explained(problem: crate::problem::Problem) -> String {
    problem.help.into_iter().fold(problem.message, |message, help| format!("{message}: {help}"))
}

/// The outcome of a call that the adapter would not start. It is known to have cost nothing.
fn refused(why: String) -> Outcome {
    let usage = Usage { input_tokens: Some(0), output_tokens: Some(0), usd: Some(0.0) };
    let answer = Answer::Fault { fault: Fault::Launch, detail: why.clone() };
    let reply = Reply { answer, usage, denials: Vec::new(), conversation: None };
    Outcome { reply: Some(reply), ..Outcome::ended(Ending::Broken(why)) }
}

/// The events are read unmasked, as a mask could break their JSON. So the texts taken from them are masked here.
fn masked(mut reply: Reply, redactor: &Redactor) -> Reply {
    let mut texts: Vec<_> = reply.denials.iter_mut().collect();
    match &mut reply.answer {
        Answer::Envelope(envelope) => {
            envelope.outputs.values_mut().for_each(|value: &mut Value| redactor.mask_value(value));
            texts.extend(envelope.artifacts.iter_mut().chain(&mut envelope.risks).chain([&mut envelope.summary]));
        }
        Answer::Unfit { why, text } => texts.extend([why, text]),
        Answer::Fault { fault: Fault::Login { remedy }, detail } => texts.extend([remedy, detail]),
        Answer::Fault { detail, .. } => texts.push(detail),
        Answer::None => {}
    }
    texts.into_iter().for_each(|text| redactor.mask_in_place(text));
    reply
}
