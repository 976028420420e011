//! Turns validated steps, as they are written, into compiled ones.
//!
//! Each written struct is taken apart field by field, so a new key does not build until it has been given a place.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    Action, AgentCall, Assert, Awaited, Check, ForEach, Gate, Integrate, Loop, Parallel, Process, Run, Step, Steps,
    Use, Wait,
};
use crate::pipeline::{self as written, Command, ConflictRules, Definitions, Kind, Pipeline, TierChoice};

pub(super) fn pipeline(pipeline: &Pipeline) -> Steps {
    Steps { phases: steps(&pipeline.phases), checkpoint: steps(&pipeline.checkpoint) }
}

fn steps(steps: &[written::Step]) -> Vec<Step> {
    steps.iter().map(written::Step::compile).collect()
}

impl written::Step {
    /// Compiles a step that has exactly one kind.
    pub fn compile(&self) -> Step {
        let Self {
            // Keys that several kinds share.
            id,
            name,
            r#let,
            when,
            timeout,
            on_failure,
            commit,
            artifacts,
            secrets,
            grant,
            on_withheld,
            on_interrupt,
            parks,
            needs,
            // Keys that belong to an action.
            env,
            stdin,
            dir,
            outputs,
            contained,
            service,
            junit,
            coverage,
            min_tests,
            expect,
            at,
            fresh,
            reruns,
            proof,
            test_paths,
            criteria,
            compare_with,
            covers,
            expires,
            prompt,
            continue_from,
            diff_from,
            diff_exclude,
            tier,
            effort,
            paths,
            protect,
            message,
            reason,
            who,
            options,
            needs_note,
            with,
            // The loader has read these into `prompt`, `run` and `check`.
            prompt_file: _,
            run_file: _,
            check_file: _,
            // `kind` gives the one of these that is set.
            run: _,
            check: _,
            worker: _,
            assert: _,
            gate: _,
            steps: _,
            parallel: _,
            r#loop: _,
            for_each: _,
            integrate: _,
            read: _,
            write: _,
            r#use: _,
            publish: _,
            wait: _,
        } = self;
        let process = |command: &Command| Process {
            command: command.clone(),
            env: env.clone().unwrap_or_default(),
            stdin: stdin.clone(),
            dir: dir.clone(),
            outputs: outputs.clone(),
            contained: *contained,
        };
        let mut grants: Vec<_> = grant.iter().cloned().collect();
        let action = match self.kind() {
            Kind::Run(command) => {
                Action::Run(Box::new(Run { process: process(command), service: service.unwrap_or_default() }))
            }
            Kind::Check(command) => Action::Check(Box::new(Check {
                process: process(command),
                junit: junit.clone(),
                coverage: coverage.clone(),
                min_tests: min_tests.clone(),
                expect: expect.clone(),
                at: at.as_deref().cloned(),
                fresh: fresh.unwrap_or_default(),
                reruns: reruns.clone(),
                proof: proof.clone(),
                test_paths: test_paths.clone(),
                criteria: criteria.clone(),
                compare_with: compare_with.clone(),
                covers: covers.clone(),
                expires: expires.clone(),
            })),
            Kind::Worker(worker) => Action::Worker(Box::new(AgentCall {
                worker: worker.clone(),
                prompt: prompt.clone().unwrap_or_default(),
                continue_from: continue_from.clone(),
                diff_from: diff_from.clone(),
                diff_exclude: diff_exclude.clone(),
                tier: tier.clone(),
                effort: effort.clone(),
                paths: paths.clone(),
                protect: protect.clone(),
                outputs: outputs.clone(),
            })),
            Kind::Assert(condition) => {
                Action::Assert(Assert { condition: condition.clone(), message: message.clone() })
            }
            Kind::Gate(kind) => Action::Gate(Box::new(Gate {
                kind: kind.clone(),
                reason: reason.clone(),
                who: who.clone(),
                options: options.clone(),
                needs_note: needs_note.unwrap_or_default(),
                covers: covers.clone(),
                expires: expires.clone(),
            })),
            Kind::Read(read) => Action::Read(Box::new(read.clone())),
            Kind::Write(write) => Action::Write(Box::new(write.clone())),
            Kind::Publish(publish) => {
                grants.extend(publish.grants().iter().map(ToString::to_string));
                Action::Publish(Box::new(publish.clone()))
            }
            Kind::Wait(wait) => {
                let written::Wait { r#for, until, pull_request, every, ci_within, reviews_within } = wait.clone();
                let awaited = match (r#for, until) {
                    (Some(time), _) => Awaited::Time(time),
                    (None, Some(command)) => Awaited::Command(Box::new(process(&command))),
                    (None, None) => {
                        Awaited::PullRequest { source: pull_request.unwrap_or_default(), ci_within, reviews_within }
                    }
                };
                Action::Wait(Box::new(Wait { awaited, every }))
            }
            Kind::Steps(inside) => Action::Sequence(steps(inside)),
            Kind::Parallel(inside) => Action::Parallel(parallel(inside)),
            Kind::Loop(rounds) => Action::Loop(Box::new(loop_of(rounds))),
            Kind::ForEach(each) => Action::ForEach(Box::new(for_each(each))),
            Kind::Integrate(landing) => Action::Integrate(Box::new(integrate(landing))),
            Kind::Use(name) => {
                Action::Use(Box::new(Use { pipeline: name.0.clone(), with: with.clone().unwrap_or_default() }))
            }
        };
        Step {
            id: id.clone(),
            name: name.clone(),
            r#let: r#let.clone(),
            when: when.clone(),
            timeout: timeout.clone(),
            on_failure: on_failure.clone(),
            commit: commit.clone(),
            artifacts: artifacts.clone(),
            secrets: secrets.clone(),
            grants,
            on_withheld: *on_withheld,
            on_interrupt: *on_interrupt,
            names_grant: grant.is_some(),
            parks: *parks,
            needs: needs.clone().unwrap_or_default(),
            action,
            definition: self.definition(),
        }
    }

    /// The keys that decide the step's result. A new key of the language counts unless it is cleared here.
    ///
    /// Titles and the keys that only say whether or when the step runs are left out, so that editing them costs no
    /// agent call.
    pub fn definition(&self) -> Value {
        if self.kind().name().is_compound() {
            return Value::Null;
        }
        let mut definition = Self {
            name: None,
            when: None,
            // Its values are among the inputs.
            r#let: Definitions::default(),
            needs: None,
            parks: None,
            on_withheld: None,
            on_interrupt: None,
            ..self.clone()
        };
        if let Some(TierChoice::Rules(rules)) = &mut definition.tier {
            rules.iter_mut().for_each(|rule| rule.reason = None);
        }
        json!(definition)
    }
}

fn parallel(siblings: &[written::Step]) -> Parallel {
    let index_of: HashMap<_, _> = siblings.iter().enumerate().map(|(index, step)| (&step.id, index)).collect();
    let needs_of =
        |step: &written::Step| step.needs.iter().flatten().filter_map(|id| index_of.get(id).copied()).collect();
    Parallel { steps: steps(siblings), needs: siblings.iter().map(needs_of).collect() }
}

fn loop_of(rounds: &written::Loop) -> Loop {
    let written::Loop { max, steps: inside, until, exhausted } = rounds;
    Loop { max: max.clone(), steps: steps(inside), until: until.clone(), exhausted: steps(exhausted) }
}

fn for_each(each: &written::ForEach) -> ForEach {
    let written::ForEach {
        items,
        name: _,
        r#let,
        alternatives,
        key,
        needs,
        conflicts,
        concurrency,
        worktree,
        base,
        merge,
        take_over,
        overlap,
        partial,
        steps: inside,
    } = each;
    ForEach {
        items: items.clone(),
        item_name: each.item_name().to_owned(),
        r#let: r#let.clone(),
        key: key.clone(),
        needs: needs.clone(),
        conflicts: conflicts.clone(),
        concurrency: concurrency.clone(),
        worktree: worktree.clone(),
        base: base.clone(),
        merge: merge.clone(),
        take_over: take_over.clone(),
        overlaps: each.source().filter(|_| *overlap).map(str::to_owned),
        partial: *partial,
        alternatives: *alternatives,
        steps: steps(inside),
    }
}

fn integrate(integrate: &written::Integrate) -> Integrate {
    let written::Integrate { from, pick, regenerate, resolve, check, secrets } = integrate.clone();
    let check_step = check.clone().map(|command| {
        let step = written::Step { id: "check".to_owned(), check: Some(command), ..written::Step::default() };
        written::Step { secrets: secrets.clone(), ..step }.compile()
    });
    Integrate { from, pick, merge: ConflictRules { regenerate, resolve, check, secrets }, check: check_step }
}
