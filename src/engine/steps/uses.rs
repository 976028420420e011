//! `use`: another pipeline's phases, run in this one's workspace.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::compound::{self, Body};
use crate::engine::context::run_view::Inputs;
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Break, Flow};
use crate::engine::interpreter;
use crate::pipeline::Pipeline;
use crate::pipeline::compiled::Use;
use crate::{plan, template};

pub async fn run(scope: &Scope<'_>, used: &Use) -> Flow<Body> {
    let unit = scope.engine.plan.units.get(&scope.path.definition());
    let unit = unit.ok_or_else(|| Break::Error("the plan did not expect this pipeline to be used".to_owned()))?;
    let (pipeline, resources) = (&unit.pipeline, unit.resources.as_ref().unwrap_or(scope.resources));
    let (inputs, stable) = scope.engine.view.render_with_stable_copy(|| {
        let given = used.with.iter().map(|(name, value)| Ok((name.clone(), template::fill(value, &scope.context)?)));
        Flow::Ok(plan::bind_inputs(pipeline, given.collect::<Flow<_>>()?, &scope.engine.constants(resources))?)
    })?;
    let mut inner = scope.in_pipeline(resources, &inputs);
    if let Some(Ok(stable)) = stable {
        let (given, stable) = (template::value(&inputs), template::value(&stable));
        let inputs = Inputs { given, stable, run: Arc::clone(&scope.engine.view) };
        inner.context = inner.context.with_changing("inputs", minijinja::Value::from_object(inputs));
    }
    inner.context = pipeline.define(inner.context, &scope.context);
    inner.commits.squashed |= compound::will_squash(&inner, &pipeline.commit, &unit.steps().phases);
    let mut body = interpreter::sequence(&inner, &unit.steps().phases).await?;
    match outputs(&inner, pipeline) {
        Ok(outputs) => body.result.outputs = Value::Object(outputs),
        Err(error) if body.result.status.passed() => return Err(error),
        Err(_) => {}
    }
    if body.result.status.passed() {
        body.commit = inner.render_optional(&pipeline.commit)?;
    }
    Ok(body)
}

/// Evaluates a pipeline's `outputs` at its end.
pub fn outputs(scope: &Scope<'_>, pipeline: &Pipeline) -> Flow<Map<String, Value>> {
    let evaluate = |(name, expression): (&String, &crate::pipeline::Expression)| {
        let value = expression.evaluate(&scope.context);
        Ok((name.clone(), value.map_err(|error| Break::Error(format!("output `{name}`: {error}")))?))
    };
    pipeline.outputs.iter().map(evaluate).collect()
}
