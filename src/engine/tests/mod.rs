//! The engine with a fake executor. Plans, git and the journal are real, but no job starts a process: each test's
//! script says how a job ends, and which other jobs it waits for.

mod budgets;
mod fake;
mod rechecks;
mod retries;
mod scheduling;

use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;

use self::fake::{FakeExecutor, Log, Script, Scripted};
use super::{Engine, EngineParts, Ledger, Observer, Reporter, ResumeOptions};
use crate::config::Config;
use crate::git::{Git, Repo};
use crate::ids::{RunId, RunStatus, Status, StepPath};
use crate::job::{Job, Progress, Secrets};
use crate::journal::{self, AskKind, Caps, Decision, Header, NextAction, Record, RunState, StepState};
use crate::plan::{self, Plan, Request};
use crate::store::{RunFolder, Store, write_private};

/// A planned run in a scratch repository. Its pipeline has the workers `reader`, `coder` and `spare`.
struct TestRun {
    _scratch: TempDir,
    store: Store,
    folder: RunFolder,
    plan: Arc<Plan>,
    script: Script,
    log: Log,
    /// As the last launch or resume left it.
    state: RunState,
}

const WORKERS: &str = "{reader: {fallback: [spare]}, coder: {access: write}, spare: {agent: second}}";

impl TestRun {
    /// `script` is given each job, and the number of jobs that its step has had before.
    fn new(pipeline: &str, script: impl Fn(&Job, usize) -> Scripted + Send + Sync + 'static) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = scratch.path().canonicalize().unwrap().join("project");
        fs::create_dir(&project).unwrap();
        fs::write(project.join("test.yaml"), format!("version: 1\nname: test\nworkers: {WORKERS}\n{pipeline}"))
            .unwrap();
        for command in [
            "init --quiet --template= --initial-branch=main",
            "config user.name Tester",
            "config user.email tester@example.com",
            "config commit.gpgsign false",
            "config core.hooksPath no-hooks",
            "add test.yaml",
            "commit --quiet --message Start",
        ] {
            Git::new(&project, command.split(' ')).text().unwrap();
        }
        let repo = Some(Repo { dir: project.join(".git") });
        let store = Store { project: project.clone(), repo, folder: scratch.path().join("state") };
        let agent = json!({"command": ["true"], "reports_cost": true});
        let config = json!({"default_agent": "first", "contained": false, "agents": {"first": agent, "second": agent}});
        let config: Config = serde_json::from_value(config).unwrap();
        let request = Request { pipeline: "./test.yaml".to_owned(), folder: project, ..Request::default() };
        let plan = plan::make(&request, &store, &config).unwrap().plan;

        let folder = store.run_folder(RunId::new("test"));
        write_private(&folder.plan(&plan.fingerprint), &plan.to_bytes()).unwrap();
        let header = Header {
            format: journal::FORMAT,
            run: folder.id.clone(),
            fingerprint: plan.fingerprint.clone(),
            base: plan.base.clone(),
            branch: Some("runner/test".to_owned()),
            caps: plan.caps,
            ..Header::default()
        };
        let state = Ledger::create(&folder.journal(), header).unwrap().into_state();
        let (plan, script, log) = (Arc::new(plan), Arc::new(script), Log::default());
        Self { _scratch: scratch, store, folder, plan, script, log, state }
    }

    fn launch(&mut self) -> RunStatus {
        self.drive(None)
    }

    fn resume(&mut self) -> RunStatus {
        self.resume_with(|_| {})
    }

    /// Resumes with the request that `change` makes of a plain one.
    fn resume_with(&mut self, change: impl FnOnce(&mut ResumeOptions)) -> RunStatus {
        let (by, made) = ("Tester".to_owned(), jiff::Timestamp::now());
        let mut resume_options = ResumeOptions {
            interventions: Vec::new(),
            adoption: super::Adoption::default(),
            grants: self.state.header.grants.clone(),
            caps: self.state.header.caps,
            redo: Vec::new(),
            done: Vec::new(),
            word: Decision { approved: true, note: None, choice: None, by, made, commit: None },
            remarks: Vec::new(),
        };
        change(&mut resume_options);
        self.drive(Some(resume_options))
    }

    fn resume_with_caps(&mut self, change: impl FnOnce(&mut Caps)) -> RunStatus {
        self.resume_with(|resume_options| change(&mut resume_options.caps))
    }

    fn drive(&mut self, resume_options: Option<ResumeOptions>) -> RunStatus {
        let executor = FakeExecutor::new(self.store.objects(), Arc::clone(&self.script), self.log.clone());
        let engine = Engine::new(EngineParts {
            plan: Arc::clone(&self.plan),
            store: self.store.clone(),
            folder: self.folder.clone(),
            ledger: Ledger::open(&self.folder.journal()).unwrap(),
            executor: Box::new(executor),
            secrets: Secrets::new(),
            observer: Rc::new(Silent),
            reporter: Arc::new(Silent),
            jobs: self.plan.concurrency,
            until: None,
            halt: Default::default(),
            abort: Default::default(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let status = runtime.block_on(engine.run(resume_options)).unwrap();
        self.state = engine.into_state();
        status
    }

    fn step(&self, path: &str) -> &StepState {
        self.state.steps.get(&StepPath::new(path)).unwrap_or_else(|| panic!("the run did not meet {path}"))
    }

    fn statuses<const N: usize>(&self, paths: [&str; N]) -> [Status; N] {
        paths.map(|path| self.step(path).status)
    }

    /// What the step waits for.
    fn asks(&self, path: &str) -> Option<AskKind> {
        self.step(path).ask.as_ref().map(|ask| ask.kind)
    }

    fn stop_reason(&self) -> String {
        self.state.stop.as_ref().and_then(|stop| stop.reason.clone()).unwrap_or_default()
    }

    fn is_verified(&self) -> bool {
        self.state.stop.as_ref().is_some_and(|stop| stop.verified)
    }
}

/// Watches nothing and reports nothing.
struct Silent;

impl Observer for Silent {
    fn recorded(&self, _: &Record, _: &RunState) {}

    fn progressed(&self, _: &StepPath, _: &Progress) {}
}

impl Reporter for Silent {
    fn report(&self, _: &RunState) -> String {
        String::new()
    }

    fn work(&self, _: &RunState) -> minijinja::Value {
        minijinja::Value::from(())
    }

    fn next(&self, _: &RunState) -> NextAction {
        NextAction::Resume
    }

    fn command(&self, _: &NextAction) -> String {
        String::new()
    }
}
