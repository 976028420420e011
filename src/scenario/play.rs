//! Takes a scenario's actions in turn, and stops at the first that misses its expectations.

use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::find::Target;
use super::judge::{self, Run, quote};
use super::world::{Ran, World, write_files};
use super::{Commit, Decision, Deed, Edit, Found, Request};
use crate::job::Program;
use crate::pipeline::{self, Loaded, Setting, Text};

/// What a scenario that passed left behind.
pub struct Played {
    pub(super) world: World,
    pub(super) run: Option<Run>,
    /// The pipeline, inputs and grants of the last plan, as arguments.
    pub(super) request: Vec<String>,
}

/// Plays `found` in the empty folder `root`. An error says what was expected and what happened.
pub fn play(found: &Found, root: &Path) -> Result<Played, String> {
    show(found, root, None)
}

/// The same, with each command and its output on `screen`. At a terminal, commands draw their progress live.
pub(super) fn show<'a>(found: &'a Found, root: &Path, screen: Option<&'a mut dyn Write>) -> Result<Played, String> {
    let mut played = Played { world: World::build(found, root)?, run: None, request: Vec::new() };
    let live = screen.is_some() && console::user_attended_stderr();
    let looks = ["TERM", "NO_COLOR"].into_iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
    let columns = ("COLUMNS".into(), console::Term::stderr().size().1.to_string().into());
    played.world.env.extend(looks.chain([columns]).filter(|_| live));
    let mut player = Player { found, played, screen, vars: json!(found.scenario.vars), reviewed: None, live };
    let outcome = player.stand_in().and_then(|()| player.take_actions(live));
    let Played { world, run, .. } = &player.played;
    let cleaned = found.scenario.cleanup.iter().try_for_each(|script| world.shell(script, &world.repo, run.as_ref()));
    outcome.and(cleaned.map_err(|why| format!("cleanup: {why}"))).map(|()| player.played)
}

/// `args` as a command that can be pasted into a shell.
pub(super) fn command_line(args: &[String]) -> String {
    Program::Argv(args.to_vec()).to_string()
}

struct Player<'a> {
    found: &'a Found,
    played: Played,
    screen: Option<&'a mut dyn Write>,
    vars: Value,
    /// The fingerprint from a `plan` action, for the next launch.
    reviewed: Option<String>,
    /// Whether this action leaves standard error to the terminal. One whose output is judged cannot.
    live: bool,
}

fn words<'a>(fixed: &[&str], more: impl IntoIterator<Item = &'a Text>) -> Vec<String> {
    fixed.iter().map(|word| (*word).to_owned()).chain(more.into_iter().map(|word| word.0.clone())).collect()
}

fn named_agents<'a>(loaded: &'a Loaded, names: &mut Vec<&'a str>) {
    if let Setting::Fixed(workers) = &loaded.pipeline.workers {
        for profile in workers.values() {
            if let Some(Setting::Fixed(agent)) = &profile.agent {
                names.push(agent);
            }
        }
    }
    loaded.uses.values().for_each(|used| named_agents(used, names));
}

impl Player<'_> {
    fn take_actions(&mut self, live: bool) -> Result<(), String> {
        for (index, action) in self.found.scenario.actions.iter().enumerate() {
            for (key, deed) in action.deeds() {
                let at = |why: String| format!("action {} ({key}): {why}", index + 1);
                action.say.iter().try_for_each(|line| self.print(&format!("# {}", line.trim_end())))?;
                self.live = live && action.expect.output.is_none();
                let ran = self.take(deed).map_err(at)?;
                let world = &self.played.world;
                if let Some(run) = latest_run(world).map_err(at)? {
                    self.played.run = Some(run);
                }
                let misses = judge::misses(&action.expect, &ran, self.played.run.as_ref(), world).map_err(at)?;
                if !misses.is_empty() {
                    let misses: String = misses.iter().map(|miss| format!("\n- {miss}")).collect();
                    return Err(at(format!("not as expected{misses}\nIt printed:{}", quote(&ran.output))));
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, deed: Deed<'_>) -> Result<Ran, String> {
        match deed {
            Deed::Plan(request) => self.plan(request, &request.flags, true),
            Deed::Launch(request) => self.launch(request),
            Deed::Approve(decision) => self.decide("approve", decision),
            Deed::Reject(decision) => self.decide("reject", decision),
            Deed::Resume(flags) => self.runner(&words(&["resume", self.run()?.run.as_str()], flags)),
            Deed::Commit(commit) => self.commit(commit).map(|()| Ran::default()),
            Deed::Edit(edit) => self.edit(edit).map(|()| Ran::default()),
            Deed::Runner(args) => {
                let run = self.played.run.as_ref().map_or("", |run| run.run.as_str());
                self.runner(&args.iter().map(|arg| arg.replace("$RUN", run)).collect::<Vec<_>>())
            }
        }
    }

    fn run(&self) -> Result<&Run, String> {
        self.played.run.as_ref().ok_or_else(|| "no run has been started".to_owned())
    }

    fn print(&mut self, line: &str) -> Result<(), String> {
        let Some(screen) = &mut self.screen else { return Ok(()) };
        writeln!(screen, "\n{}", console::style(line).bold()).map_err(|error| error.to_string())
    }

    fn runner(&mut self, args: &[String]) -> Result<Ran, String> {
        self.print(&format!("$ runner {}", command_line(args)))?;
        match &mut self.screen {
            Some(screen) => self.played.world.runner(args, screen, self.live),
            None => self.played.world.runner(args, &mut io::sink(), false),
        }
    }

    /// The `PIPELINE` argument. Where the scenario extends the pipeline, this writes the file that does.
    fn pipeline(&self) -> Result<String, String> {
        let (scenario, world) = (&self.found.scenario, &self.played.world);
        let extended = !scenario.extend.is_empty()
            || !scenario.vars.is_empty()
            || scenario.actions.iter().flat_map(|action| &action.edit).any(|edit| !edit.vars.is_empty());
        let base = match &self.found.target {
            Target::Name(name) => name.clone(),
            Target::File(file) => file.to_string_lossy().into_owned(),
            Target::InProject(file) => world.repo.join(file).to_string_lossy().into_owned(),
        };
        if !extended {
            return Ok(base);
        }
        let mut extension = scenario.extend.clone();
        extension.extend([("version".to_owned(), json!(1)), ("extends".to_owned(), json!(base))]);
        pipeline::lay_over(extension.entry("vars").or_insert_with(|| json!({})), self.vars.clone(), &|_| true);
        let file = world.root.join("pipeline.yaml");
        std::fs::write(&file, format!("{:#}\n", Value::Object(extension))).map_err(|error| error.to_string())?;
        Ok(file.to_string_lossy().into_owned())
    }

    fn stand_in(&self) -> Result<(), String> {
        let world = &self.played.world;
        // A pipeline that does not load is for `plan` to refuse, which a scenario may expect.
        let loaded = pipeline::load(&self.pipeline()?, &world.repo, &world.repo).ok();
        // Data may choose any of the built-in agents.
        let mut names: Vec<_> = ["scripted"]
            .into_iter()
            .chain(crate::config::BUILT_IN)
            .chain(self.found.scenario.agent.as_deref())
            .collect();
        loaded.iter().for_each(|loaded| named_agents(loaded, &mut names));
        loaded.iter().try_for_each(|loaded| super::selector::check_ids(&self.found.scenario, loaded))?;
        world.stand_in_for(names.into_iter()).map_err(|error| format!("cannot configure the scripted worker: {error}"))
    }

    /// Takes the fingerprint. The page for people is only made if it `is_read`, or says why there is no plan.
    fn plan(&mut self, request: &Request, flags: &[Text], is_read: bool) -> Result<Ran, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Planned {
            launch_fingerprint: String,
        }

        let scenario = &self.found.scenario;
        let mut inputs = scenario.inputs.clone();
        inputs.extend(request.inputs.clone());
        let mut args = vec![self.pipeline()?];
        for (name, value) in inputs {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            args.extend(["-i".to_owned(), format!("{name}={value}")]);
        }
        let grants = [&scenario.allow[..], &request.allow].concat();
        args.extend((!grants.is_empty()).then(|| ["--allow".to_owned(), grants.join(",")]).into_iter().flatten());
        self.played.request.clone_from(&args);
        args.extend(scenario.agent.iter().flat_map(|agent| ["--agent".to_owned(), agent.clone()]));
        let args = [words(&["plan"], []), args, words(&[], flags)].concat();

        let world = &self.played.world;
        let json = world.printed("runner", &[&args[..], &words(&["--json"], [])].concat(), &world.repo)?;
        self.reviewed = serde_json::from_str(&json).ok().map(|planned: Planned| planned.launch_fingerprint);
        if is_read || self.reviewed.is_none() { self.runner(&args) } else { Ok(Ran::default()) }
    }

    fn launch(&mut self, request: &Request) -> Result<Ran, String> {
        let (for_plan, for_launch) = split_flags(&request.flags);
        let needs_plan = self.reviewed.is_none() || !for_plan.is_empty();
        let planned = if needs_plan { self.plan(request, &for_plan, self.screen.is_some())? } else { Ran::default() };
        let Some(fingerprint) = self.reviewed.take() else {
            return if planned.code == 0 { Err("`plan --json` gave no fingerprint".to_owned()) } else { Ok(planned) };
        };
        self.runner(&words(&["launch", "--expected-launch-fingerprint", &fingerprint], &for_launch))
    }

    fn decide(&mut self, verb: &str, decision: &Decision) -> Result<Ran, String> {
        let (selector, note, choose, resume) = match decision {
            Decision::Gate(gate) => (gate, &None, &None, true),
            Decision::Full { gate, note, choose, resume } => (gate, note, choose, *resume != Some(false)),
        };
        let run = self.run()?;
        let Some(gate) = run.gates.iter().rfind(|gate| selector.selects(&gate.path)) else {
            let open: String = run.gates.iter().map(|gate| format!("{}\n", gate.path)).collect();
            return Err(format!("expected the gate `{selector}` to be open, found:{}", quote(&open)));
        };
        let mut args = words(&[verb, run.run.as_str(), gate.path.as_str()], []);
        args.extend(note.iter().map(|note| format!("--note={}", note.0)));
        args.extend(choose.iter().map(|choice| format!("--choose={}", choice.0)));
        args.extend(resume.then(|| "--resume".to_owned()));
        self.runner(&args)
    }

    /// Commits in the checkout if that has the branch, and otherwise in a worktree that is removed again.
    fn commit(&mut self, commit: &Commit) -> Result<(), String> {
        let branch = match &commit.branch {
            Some(branch) if branch.contains("$RUN") => branch.replace("$RUN", self.run()?.run.as_str()),
            Some(branch) => branch.clone(),
            None => self.run()?.branch.clone().ok_or("the run has no branch")?,
        };
        let message = commit.message.as_deref().unwrap_or("A person's commit");
        self.print(&format!("# A person commits on {branch}: {message}"))?;
        let Played { world, run, .. } = &self.played;
        let change = |folder: &Path| {
            write_files(folder, &commit.write)?;
            commit.run.iter().try_for_each(|script| world.shell(script, folder, run.as_ref()))?;
            world.commit(folder, message)
        };
        if world.git(&world.repo, &["branch", "--show-current"])?.trim() == branch {
            return change(&world.repo);
        }
        let folder = world.root.join("person");
        world.git(&world.repo, &["worktree", "add", "--quiet", "--", &folder.to_string_lossy(), &branch])?;
        change(&folder)?;
        world.git(&world.repo, &["worktree", "remove", "--force", &folder.to_string_lossy()]).map(drop)
    }

    fn edit(&mut self, edit: &Edit) -> Result<(), String> {
        pipeline::lay_over(&mut self.vars, json!(edit.vars), &|_| true);
        self.pipeline()?;
        let Played { world, run, .. } = &mut self.played;
        for (name, value) in &edit.env {
            match value {
                Some(value) => world.env.insert(name.into(), value.0.as_str().into()),
                None => world.env.remove(std::ffi::OsStr::new(name)),
            };
        }
        write_files(&world.repo, &edit.write)?;
        edit.run.iter().try_for_each(|script| world.shell(script, &world.repo, run.as_ref()))
    }
}

/// The latest run, if `status` knows one.
fn latest_run(world: &World) -> Result<Option<Run>, String> {
    let json = world.printed("runner", &["status", "--json"], &world.repo)?;
    let value: Value = serde_json::from_str(&json).map_err(|error| format!("status --json: {error}"))?;
    let known = value.get("run").is_some();
    known.then(|| serde_json::from_value(value)).transpose().map_err(|error| format!("status --json: {error}"))
}

/// The flags of a launch that decide its plan, with their values, and the others.
fn split_flags(flags: &[Text]) -> (Vec<Text>, Vec<Text>) {
    const FOR_PLAN: [&str; 7] = ["--executor", "--base", "--agent", "--allow", "--input", "-i", "--queue"];
    let (mut for_plan, mut for_launch, mut flags) = (Vec::new(), Vec::new(), flags.iter().cloned());
    while let Some(flag) = flags.next() {
        if FOR_PLAN.contains(&&*flag) {
            for_plan.push(flag);
            for_plan.extend(flags.next());
        } else if flag.split_once('=').is_some_and(|(name, _)| FOR_PLAN.contains(&name)) {
            for_plan.push(flag);
        } else {
            for_launch.push(flag);
        }
    }
    (for_plan, for_launch)
}
