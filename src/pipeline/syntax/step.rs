//! A step: its common keys, and the one kind that it has.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ids::StepKind;
use crate::pipeline::Wait;
use crate::pipeline::*;
use crate::policy::{Effort, Globs};
use crate::shape::Fields;

/// The most times that a failing check is run again.
pub const MOST_RERUNS: u32 = 5;

/// One step. It has an `id` and exactly one kind.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Names the step: letters, digits and `_`, unique among its siblings.
    pub id: String,
    /// A title for people.
    pub name: Option<Template>,
    /// Named expressions for this step, its `when` and the steps inside it.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub r#let: Definitions,
    /// The step is skipped unless this is true.
    pub when: Option<Expression>,
    /// How long the step may take: 1h for a process unless set. Running over fails it.
    pub timeout: Option<Setting<Span>>,
    /// What a failure does. An error always stops.
    pub on_failure: Option<Setting<OnFailure>>,
    /// The commit message, which sees the step's own result. On a step with steps inside, their commits are squashed under it.
    pub commit: Option<Template>,
    /// Globs that must each match a file afterwards.
    pub artifacts: Option<Setting<Globs>>,
    /// The pipeline's secrets that this step, and those inside it, receive.
    pub secrets: Option<Setting<Vec<String>>>,
    /// A permission that must be given with `--allow`. Without it the step is withheld.
    pub grant: Option<String>,
    /// What happens when the grant, or a secret, is missing.
    pub on_withheld: Option<OnWithheld>,
    /// What `resume` does when the step was interrupted.
    pub on_interrupt: Option<OnInterrupt>,
    /// How much waits when this step, or one inside it, needs a person.
    pub parks: Option<Parks>,
    /// In a `parallel`: the siblings that must pass first.
    pub needs: Option<Vec<String>>,
    /// A command that does something. What it changes is committed.
    pub run: Option<Command>,
    /// A command that measures, is safe to repeat and is recorded as evidence. What it changes is undone.
    pub check: Option<Command>,
    /// A file beside the pipeline that holds the shell text of a `run`.
    pub run_file: Option<Text>,
    /// A file beside the pipeline that holds the shell text of a `check`.
    pub check_file: Option<Text>,
    /// Commands: environment variables, each a template.
    pub env: Option<Env>,
    /// Commands: the text on standard input.
    pub stdin: Option<Template>,
    /// Commands: the folder to run in, inside the workspace.
    pub dir: Option<Template>,
    /// Commands and workers: typed values, from JSON on standard output or from the envelope.
    pub outputs: Option<Fields>,
    /// Commands: with `false` it runs with all your rights, as a deploy may need. A `check` is contained unless it says
    /// so, and so is a `run` in a pipeline that has a writing worker.
    pub contained: Option<bool>,
    /// `run`: leaves the processes that the command started in the background alive, if it exits with 0.
    pub service: Option<bool>,
    /// `check`: the JUnit file that it writes, which gives `tests`. Blank means none.
    pub junit: Option<Template>,
    /// `check`: the LCOV or Cobertura file that it writes, which gives `coverage`. Blank means none.
    pub coverage: Option<Template>,
    /// `check` with `junit`: it fails if fewer tests ran. Left out, a report with no tests is an error.
    pub min_tests: Option<Setting<u64>>,
    /// `check`: whether the command should pass or fail.
    pub expect: Option<Setting<Expect>>,
    /// `check`: runs it on another commit.
    pub at: Option<Box<At>>,
    /// `check`: runs it in a fresh worktree, which has only what is committed and what `setup` makes.
    pub fresh: Option<bool>,
    /// `check`: how often a failure may be run again, 5 at most. One that then passes is reported as flaky.
    pub reruns: Option<Setting<u32>>,
    /// `check`: some test must fail without the change. This says what follows if none does.
    pub proof: Option<Setting<ProofRule>>,
    /// `check`: globs of files that are tests, although their names and folders do not say so.
    pub test_paths: Option<Setting<Globs>>,
    /// `check` with `proof`: what the change must do. Its reviewers say which test shows each.
    pub criteria: Option<Setting<Vec<String>>>,
    /// `check`: the `tests.id` of an earlier check. Its own `tests.changes` then compares the two by name.
    pub compare_with: Option<Template>,
    /// Checks and gates: the files that the result is about. Left out, all of them.
    pub covers: Option<Setting<Globs>>,
    /// Checks and gates: how long the result holds.
    pub expires: Option<Setting<Span>>,
    /// Starts an agent from this profile.
    pub worker: Option<Template>,
    /// `worker`: the task.
    pub prompt: Option<Template>,
    /// `worker`: a file that holds the task, beside the pipeline.
    pub prompt_file: Option<Text>,
    /// `worker`: the id of an earlier worker step, whose conversation this one continues. In a loop it may be its own.
    pub continue_from: Option<String>,
    /// `worker`: a commit. The changes since then are added to the prompt.
    pub diff_from: Option<Template>,
    /// `worker` with `diff_from`: globs of files that the diff leaves out, such as a workflow's own records.
    pub diff_exclude: Option<Setting<Globs>>,
    /// `worker`: the tier, instead of the profile's.
    pub tier: Option<TierChoice>,
    /// `worker`: the effort, instead of the profile's.
    pub effort: Option<Setting<Effort>>,
    /// `worker`: narrows the files that it may change.
    pub paths: Option<Setting<Globs>>,
    /// `worker`: more files that it may not change.
    pub protect: Option<Setting<Globs>>,
    /// An expression that must be true.
    pub assert: Option<Expression>,
    /// `assert`: what is wrong when it is not.
    pub message: Option<Template>,
    /// A decision for a person.
    pub gate: Option<Setting<GateKind>>,
    /// `gate`: what is to be decided, and why.
    pub reason: Option<Template>,
    /// `gate`: who decides.
    pub who: Option<Template>,
    /// `gate`: the answers to choose from with `--choose`.
    pub options: Option<Setting<Vec<String>>>,
    /// `gate`: an approval must give its reason with `--note`.
    pub needs_note: Option<bool>,

    /// A sequence. The first failure ends it.
    pub steps: Option<Vec<Step>>,
    /// Steps that run at once. Each starts the moment that its own `needs` have passed.
    pub parallel: Option<Vec<Step>>,
    /// Steps that repeat, with feedback, until they pass.
    pub r#loop: Option<Box<Loop>>,
    /// Steps that run once for each item of a list.
    pub for_each: Option<Box<ForEach>>,
    /// Lands the branches of a `for_each` on this one.
    pub integrate: Option<Box<Integrate>>,
    /// Reads data at run time. It becomes the step's `outputs`.
    pub read: Option<Box<Read>>,
    /// Edits a file atomically, keeping its comments.
    pub write: Option<Box<Write>>,
    /// Runs another pipeline, bundled or by relative path, and yields its `outputs`.
    pub r#use: Option<Text>,
    /// `use`: its inputs, each a template.
    #[schemars(with = "Option<IndexMap<String, InputValue>>")]
    pub with: Option<IndexMap<String, Value>>,
    /// Writes to the remote or the tracker, under the grant of the same name.
    pub publish: Option<Box<Publish>>,
    /// Waits for a time, for a command to pass or for a pull request.
    pub wait: Option<Box<Wait>>,
}

/// The key that gives a written step its kind, with its value.
#[derive(Debug, Clone, Copy)]
pub enum Kind<'a> {
    Run(&'a Command),
    Check(&'a Command),
    Worker(&'a Template),
    Assert(&'a Expression),
    Gate(&'a Setting<GateKind>),
    Steps(&'a [Step]),
    Parallel(&'a [Step]),
    Loop(&'a Loop),
    ForEach(&'a ForEach),
    Integrate(&'a Integrate),
    Read(&'a Read),
    Write(&'a Write),
    Use(&'a Text),
    Publish(&'a Publish),
    Wait(&'a Wait),
}

impl Step {
    /// Every kind that is set. A valid step has one.
    pub fn kinds(&self) -> impl Iterator<Item = Kind<'_>> {
        [
            self.run.as_ref().map(Kind::Run),
            self.check.as_ref().map(Kind::Check),
            self.worker.as_ref().map(Kind::Worker),
            self.assert.as_ref().map(Kind::Assert),
            self.gate.as_ref().map(Kind::Gate),
            self.steps.as_deref().map(Kind::Steps),
            self.parallel.as_deref().map(Kind::Parallel),
            self.r#loop.as_deref().map(Kind::Loop),
            self.for_each.as_deref().map(Kind::ForEach),
            self.integrate.as_deref().map(Kind::Integrate),
            self.read.as_deref().map(Kind::Read),
            self.write.as_deref().map(Kind::Write),
            self.r#use.as_ref().map(Kind::Use),
            self.publish.as_deref().map(Kind::Publish),
            self.wait.as_deref().map(Kind::Wait),
        ]
        .into_iter()
        .flatten()
    }

    /// The kind of a step that has been validated.
    pub fn kind(&self) -> Kind<'_> {
        self.kinds().next().expect("validation gives every step a kind")
    }

    /// The steps written directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &Step> {
        let rounds = self.r#loop.iter().flat_map(|rounds| rounds.steps.iter().chain(&rounds.exhausted));
        let items = self.for_each.iter().flat_map(|each| &each.steps);
        self.steps.iter().chain(&self.parallel).flatten().chain(rounds).chain(items)
    }
}

impl Kind<'_> {
    pub fn name(self) -> StepKind {
        match self {
            Self::Run(_) => StepKind::Run,
            Self::Check(_) => StepKind::Check,
            Self::Worker(_) => StepKind::Worker,
            Self::Assert(_) => StepKind::Assert,
            Self::Gate(_) => StepKind::Gate,
            Self::Steps(_) => StepKind::Steps,
            Self::Parallel(_) => StepKind::Parallel,
            Self::Loop(_) => StepKind::Loop,
            Self::ForEach(_) => StepKind::ForEach,
            Self::Integrate(_) => StepKind::Integrate,
            Self::Read(_) => StepKind::Read,
            Self::Write(_) => StepKind::Write,
            Self::Use(_) => StepKind::Use,
            Self::Publish(_) => StepKind::Publish,
            Self::Wait(_) => StepKind::Wait,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    /// The failure ends the sequence.
    #[default]
    Fail,
    /// The next step runs.
    Continue,
    /// The step's edits go to a rescue ref, the branch is restored, and the next step runs.
    Revert,
    /// The whole run ends as failed, whatever loop or list of items is around the step.
    Stop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnWithheld {
    /// The rest of the sequence is skipped.
    Skip,
    /// The run parks here until `resume --allow` gives the grant, or the secret is set.
    Wait,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnInterrupt {
    /// It starts again with its edits. This is the default for a step without a grant.
    Restart,
    /// It may have had its effect, so a person says `resume --done` or `--redo`.
    Reconcile,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Expect {
    #[default]
    Pass,
    Fail,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProofRule {
    /// A change that no test shows goes back to its worker, and then needs a sign-off.
    Required,
    /// A change without a test needs a sign-off. One with hollow tests goes back to its worker first.
    Expected,
    /// The report says whether a test shows the change.
    Optional,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GateKind {
    /// Parks its branch of the run until a person decides.
    Hard,
    /// Is listed for later sign-off, and the run goes on.
    Soft,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Parks {
    /// Only what depends on the step.
    Branch,
    /// The whole run: no other item or process starts.
    Run,
}
