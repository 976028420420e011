//! An executor that follows a script, and logs when each job starts and ends.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::git::Repo;
use crate::ids::StepPath;
use crate::job::{
    Action, Answer, Claim, Ending, Envelope, Executor, Job, Outcome, Progress, Reply, Salvage, Site, Usage,
};

/// No test takes this long. It only turns a job that would wait for ever into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub type Script = Arc<dyn Fn(&Job, usize) -> Scripted + Send + Sync>;

/// What one job does. By default a command exits with 0, and an agent answers `ok`.
#[derive(Default)]
pub struct Scripted {
    pub ending: Option<Ending>,
    pub stdout: String,
    pub answer: Option<Answer>,
    pub usage: Usage,
    /// A file to write, with its text.
    pub edit: Option<(&'static str, String)>,
    /// It does not end before the log has all of these entries.
    pub waits_for: Vec<&'static str>,
    /// It reports its usage while it runs, and then goes on until it is cancelled.
    pub runs_until_cancelled: bool,
}

impl Scripted {
    pub fn passes() -> Self {
        Self::default()
    }

    pub fn fails() -> Self {
        Self::ends(Ending::Exited(1))
    }

    pub fn ends(ending: Ending) -> Self {
        Self { ending: Some(ending), ..Self::default() }
    }

    pub fn answers(answer: Answer) -> Self {
        Self { answer: Some(answer), ..Self::default() }
    }

    pub fn writes(file: &'static str, text: impl ToString) -> Self {
        Self { edit: Some((file, text.to_string())), ..Self::default() }
    }

    pub fn after(entries: &[&'static str]) -> Self {
        Self { waits_for: entries.to_vec(), ..Self::default() }
    }
}

/// `start PATH` and `end PATH` for each job, in the order in which that happened, over resumes too.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn entries(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn add(&self, what: &str, step: &StepPath) {
        self.0.lock().unwrap().push(format!("{what} {step}"));
    }

    /// The step of each job.
    pub fn started(&self) -> Vec<String> {
        self.entries().iter().filter_map(|entry| entry.strip_prefix("start ")).map(str::to_owned).collect()
    }

    pub fn is_in_order(&self, first: &str, second: &str) -> bool {
        let position = |wanted| self.entries().iter().position(|entry| entry == wanted).expect(wanted);
        position(first) < position(second)
    }

    /// The most jobs that ran at one time.
    pub fn most_at_once(&self) -> usize {
        let (mut running, mut most) = (0, 0);
        for entry in self.entries() {
            running = if entry.starts_with("start ") { running + 1 } else { running - 1 };
            most = most.max(running);
        }
        most
    }
}

pub struct FakeExecutor {
    repo: Repo,
    script: Script,
    log: Log,
}

impl FakeExecutor {
    pub fn new(repo: Repo, script: Script, log: Log) -> Self {
        Self { repo, script, log }
    }

    async fn wait_for(&self, entry: &str) {
        let started = Instant::now();
        while !self.log.entries().iter().any(|logged| logged == entry) {
            assert!(started.elapsed() < PATIENCE, "`{entry}` never came: {:?}", self.log.entries());
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    fn outcome(&self, job: &Job, scripted: Scripted) -> Outcome {
        let mut outcome = Outcome::ended(scripted.ending.unwrap_or(Ending::Exited(0)));
        outcome.stdout = scripted.stdout;
        if let (Site::Worktree(checkout), Some((file, text))) = (&job.site, scripted.edit) {
            let content = self.repo.with_file(&checkout.base, file, text.into_bytes()).unwrap();
            outcome.candidate = Some(self.repo.checkpoint(&content, &[&checkout.base]).unwrap());
        }
        if matches!(job.action, Action::Agent(_)) {
            let (summary, artifacts, risks, outputs) = Default::default();
            let done = Answer::Envelope(Envelope { status: Claim::Ok, summary, artifacts, risks, outputs });
            let usual = if outcome.ending == Ending::Exited(0) { done } else { Answer::None };
            let (answer, conversation) = (scripted.answer.unwrap_or(usual), Some("talk".to_owned()));
            outcome.reply = Some(Reply { answer, usage: scripted.usage, denials: Vec::new(), conversation });
        }
        outcome
    }
}

impl Executor for FakeExecutor {
    fn run(&self, job: Job, cancel: CancellationToken, progress: UnboundedSender<Progress>) -> BoxFuture<'_, Outcome> {
        Box::pin(async move {
            let earlier = self.log.started().iter().filter(|step| *step == job.step.as_str()).count();
            let mut scripted = (self.script)(&job, earlier);
            self.log.add("start", &job.step);
            for entry in &scripted.waits_for {
                self.wait_for(entry).await;
            }
            if scripted.runs_until_cancelled {
                progress.send(Progress::Usage(scripted.usage)).unwrap();
                tokio::time::timeout(PATIENCE, cancel.cancelled()).await.expect("the job is cancelled");
                scripted.ending = Some(Ending::Cancelled);
            }
            // Lets whatever else may start do so.
            tokio::time::sleep(Duration::from_millis(2)).await;
            self.log.add("end", &job.step);
            self.outcome(&job, scripted)
        })
    }

    fn salvage<'a>(&'a self, _: &'a str, _: &'a StepPath) -> BoxFuture<'a, Result<Salvage, String>> {
        Box::pin(std::future::ready(Ok(Salvage::default())))
    }

    fn release<'a>(&'a self, _: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(std::future::ready(()))
    }
}
