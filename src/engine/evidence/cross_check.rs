//! Running a check's command on other content than its own: the base, or a commit that mixes the two sides of a change.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use crate::digest;
use crate::engine::branch::workspace::Workspace;
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Break, Flow};
use crate::engine::steps::command::{self, RenderedCommand};
use crate::engine::{Engine, attempt};
use crate::ids::{Oid, Status, StepKind};
use crate::job::{Edits, Ending, Outcome, TestOutcome, TestRun};
use crate::journal::{Evidence, Start, StepResult};
use crate::pipeline::Span;
use crate::pipeline::compiled::Step;

/// Old source may hang where new source does not. A cross-check gets this long, or ten times what its check took.
const LEAST_TIMEOUT: Duration = Duration::from_secs(600);

/// What a cross-check is for. Each is journalled as a step inside its check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Before,
    OldTests,
    Fresh,
    Proof,
    Stubbed,
    Canary,
    CanaryBefore,
    Merged,
    FirstSide,
    SecondSide,
}

impl Purpose {
    const OF_AUDIT: [Self; 7] =
        [Self::Before, Self::OldTests, Self::Fresh, Self::Proof, Self::Stubbed, Self::Canary, Self::CanaryBefore];

    /// The step's id, what it runs on, and whether the check should fail there.
    fn step(self) -> (&'static str, &'static str, bool) {
        match self {
            Self::Before => ("before", "the code from before the change", false),
            Self::OldTests => ("old_tests", "the new source with the old tests and settings", false),
            Self::Fresh => ("fresh", "a fresh checkout of the change", false),
            Self::Proof => ("proof", "the old source with the new tests", true),
            Self::Stubbed => ("stubbed", "the change with its new functions stubbed out", true),
            Self::Canary => ("canary", "the change with its tests made to fail", true),
            Self::CanaryBefore => ("canary_before", "the old settings with the tests made to fail", true),
            Self::Merged => ("merged", "the settled merge", false),
            Self::FirstSide => ("first_side", "the merge with the tests of its first side", false),
            Self::SecondSide => ("second_side", "the merge with the tests of its second side", false),
        }
    }
}

/// How one run of a check went.
#[derive(Debug, Clone)]
pub struct Measured {
    /// Whether it exited with 0.
    pub passed: bool,
    /// The tests by name, where the test runner gives them.
    pub tests: Option<TestRun>,
    /// The end of its output, if it failed.
    pub output: String,
}

impl Measured {
    /// What a check's recorded result says. It is `None` if the names that it had are lost.
    pub fn recall(engine: &Engine, result: &StepResult) -> Option<Self> {
        let tests = match &result.evidence.as_ref()?.test_names {
            Some(name) => Some(load_names(engine, name)?),
            None => None,
        };
        Some(Self { passed: result.exit_code == Some(0), tests, output: result.detail.clone() })
    }

    /// The names of the tests that ended in one of these ways.
    pub fn named(&self, outcomes: &[TestOutcome]) -> Vec<&str> {
        let tests = self.tests.iter().flat_map(|run| &run.tests);
        tests.filter(|test| outcomes.contains(&test.result)).map(|test| test.name.as_str()).collect()
    }

    pub fn failing(&self) -> Vec<&str> {
        self.named(&[TestOutcome::Failed, TestOutcome::Crashed, TestOutcome::NotLoaded])
    }

    pub fn passing(&self) -> Vec<&str> {
        self.named(&[TestOutcome::Passed])
    }
}

/// Keeps the names of a run's tests in the run's folder, and gives what to find them by. They stay out of the journal,
/// which would otherwise hold a large suite once for every check.
pub fn store_names(engine: &Engine, tests: Option<&TestRun>) -> Flow<Option<String>> {
    let Some(tests) = tests else { return Ok(None) };
    let name = digest::of_value(tests)[..24].to_owned();
    let file = names_file(engine, &name);
    fs::create_dir_all(engine.folder.path.join("tests"))?;
    crate::store::write_private(&file, &serde_json::to_vec(tests).map_err(|error| error.to_string())?)?;
    Ok(Some(name))
}

/// The tests that [`store_names`] stored under `name`.
pub fn load_names(engine: &Engine, name: &str) -> Option<TestRun> {
    let file = name.bytes().all(|digit| digit.is_ascii_hexdigit()).then(|| names_file(engine, name))?;
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn names_file(engine: &Engine, name: &str) -> PathBuf {
    engine.folder.path.join("tests").join(format!("{name}.json"))
}

/// Runs one check's command in fresh worktrees.
pub struct CrossChecker<'a, 'e> {
    scope: &'a Scope<'e>,
    command: RenderedCommand,
    identity: String,
    reruns: u32,
}

impl<'a, 'e> CrossChecker<'a, 'e> {
    /// `took` is how long the check itself ran, if it has.
    pub fn new(
        scope: &'a Scope<'e>,
        command: &RenderedCommand,
        identity: String,
        reruns: u32,
        took: Option<Duration>,
    ) -> Self {
        let mut command = command.clone();
        // On other content the command may well stop before it writes its reports and artifacts.
        (command.invocation.may_run_no_tests, command.invocation.coverage) = (true, None);
        command.artifacts = Default::default();
        if let Some(took) = took {
            let own = command.timeout.map_or(attempt::DEFAULT_TIMEOUT, |span| span.0);
            command.timeout = Some(Span(own.min(LEAST_TIMEOUT.max(took * 10))));
        }
        Self { scope, command, identity, reruns }
    }

    /// Withdraws the cross-checks that an earlier run of the check made, which were about other content.
    pub fn withdraw_earlier(check: &Scope<'_>) {
        for purpose in Purpose::OF_AUDIT.into_iter().filter(|purpose| *purpose != Purpose::Before) {
            let step = check.clone().at(check.path.child(purpose.step().0), StepKind::Check);
            if step.state(|_| Some(())).is_some() {
                step.finish("", StepResult::new(Status::Skipped, "its check ran again"));
            }
        }
    }

    /// How the check goes on `base`. It runs only if the run has not yet measured that content.
    pub async fn before(&self, base: &Oid) -> Flow<Measured> {
        let (engine, commit) = (self.scope.engine, base.clone());
        let tree = engine.git(move |git| git.tree(&commit)).await?;
        let known = engine.ledger.state.read().steps.values().rev().find_map(|step| {
            let result = step.result.as_ref().filter(|result| result.status != Status::Error)?;
            let evidence = result.evidence.as_ref().filter(|evidence| evidence.identity == self.identity)?;
            let is_base = evidence.commit == *base || result.audit.as_ref().is_some_and(|audit| audit.tree == tree);
            is_base.then(|| Measured::recall(engine, result))?
        });
        match known {
            Some(known) => Ok(known),
            None => self.run(Purpose::Before, base.clone()).await,
        }
    }

    pub async fn run(&self, purpose: Purpose, commit: Oid) -> Flow<Measured> {
        let (id, content, should_fail) = purpose.step();
        let scope = self.scope.clone().at(self.scope.path.child(id), StepKind::Check);
        let scope = Scope { workspace: Rc::new(Workspace::scratch(commit.clone(), scope.side_lease())), ..scope };
        let key = &digest::of_value(&(&self.identity, &commit))[..24];
        if attempt::next_number(&scope) > 1 {
            // What an interrupted attempt left there would not be fresh.
            scope.engine.release(&scope.workspace.lease).await;
        }
        let outcome = self.execute(&scope, key, if should_fail { 0 } else { self.reruns }).await;
        scope.engine.release(&scope.workspace.lease).await;
        let outcome = outcome?;
        let (passed, tests) = (outcome.ending == Ending::Exited(0), outcome.test_run.clone());
        if let Ending::Lost(why) = &outcome.ending {
            scope.finish(key, StepResult::new(Status::Error, why));
            return Err(Break::Error(format!("the check could not run on {content}: {why}")));
        }
        let evidence = Evidence {
            command: self.command.as_shell(),
            identity: self.identity.clone(),
            branch: None,
            commit,
            covers: None,
            expires_at: None,
            historical: true,
            flaky: false,
            fresh: true,
            test_names: store_names(scope.engine, tests.as_ref())?,
        };
        let result = StepResult {
            status: if passed != should_fail || purpose == Purpose::Before { Status::Ok } else { Status::Failed },
            summary: format!("the check {} on {content}", if passed { "passes" } else { "fails" }),
            stdout: String::new(),
            tests: None,
            evidence: Some(evidence),
            ..command::conclude(outcome)
        };
        let output = result.detail.clone();
        scope.finish(key, result);
        Ok(Measured { passed, tests, output })
    }

    async fn execute(&self, scope: &Scope<'_>, key: &str, mut reruns: u32) -> Flow<Outcome> {
        let permit = scope.admit(false).await?;
        scope.begin(Start { command: Some(self.command.as_shell()), ..scope.start(&Step::default(), key)? });
        loop {
            let outcome = self.command.execute(scope, &permit, scope.site(Edits::Undo, None)).await?;
            match outcome.ending {
                Ending::Cancelled => return attempt::interrupted(scope, false, None).await,
                Ending::Exited(1..) if reruns > 0 => reruns -= 1,
                _ => return Ok(outcome),
            }
        }
    }
}
