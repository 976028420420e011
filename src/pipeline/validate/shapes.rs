//! The types of what the engine shows to templates: `run`, `round`, `earlier`, a step and an item.

use serde_json::{Value, json};

use crate::pipeline::template_fields::{Field, ItemField, PastRoundField, RoundField, RunField, StepField};
use crate::shape::Shape;
use crate::template::analysis::{Kind, Origin, Type};

/// Each is built once, and shared by all the steps.
pub struct Shapes {
    pub run: Type,
    /// `run` before there is one.
    pub planned_run: Type,
    pub earlier: Type,
    /// A step that declares nothing.
    pub step: Type,
    /// A step of which only the run will tell which it is.
    pub any_step: Type,
    /// A step as those inside it see it.
    pub enclosing: Type,
    pub tests: Type,
    pub coverage: Type,
    item: Type,
    round: Type,
    past_round: Type,
}

fn typed(shape: Value, origin: Origin) -> Type {
    Type::of_shape(&Shape::try_from(shape).expect("the shapes here are well-formed"), &origin.into())
}

fn record<F: Field>() -> Type {
    Type::of_shape(&F::record_shape(), &Origin::Run.into())
}

fn field(field: impl Field) -> Type {
    Type::of_shape(&field.shape(), &Origin::Run.into())
}

pub fn of_run(kind: Kind) -> Type {
    Type::new(kind, Origin::Run)
}

impl Shapes {
    pub fn new() -> Self {
        let step = record::<StepField>();
        let any = || of_run(Kind::Any);
        Self {
            run: record::<RunField>(),
            planned_run: typed(json!({"grants": ["string"]}), Origin::Plan),
            earlier: {
                let item = json!({
                    "run": "string", "state": "unfinished|verified|merged", "version": "string", "branch": "string",
                    "base": "string", "commit": "string", "edits": "string", "unsigned": "bool",
                });
                Type::new(Kind::Map(typed(item, Origin::Plan).into()), Origin::Plan)
            },
            any_step: step.with([("tests", any()), ("coverage", any())]),
            step: step.with([
                ("outputs", of_run(Kind::Nothing("declare it under that step's `outputs`"))),
                ("tests", of_run(Kind::Nothing("only a `check` with `junit` counts tests"))),
                ("coverage", of_run(Kind::Nothing("only a `check` with `coverage` measures it"))),
            ]),
            enclosing: Type::record([("base", field(StepField::Base)), ("status", field(StepField::Status))]),
            tests: field(StepField::Tests),
            coverage: field(StepField::Coverage),
            item: record::<ItemField>(),
            round: record::<RoundField>(),
            past_round: record::<PastRoundField>(),
        }
    }

    /// `items` of a `for_each` over `item`, with `steps` inside.
    pub fn items(&self, item: Type, steps: Type) -> Type {
        Type::list(self.item.with([("item", item), ("steps", steps)]))
    }

    /// `rounds` of a loop with `steps` inside.
    pub fn rounds(&self, steps: Type) -> Type {
        Type::list(self.past_round.with([("steps", steps)]))
    }

    pub fn round(&self, steps: Type) -> Type {
        self.round.with([("history", self.rounds(steps))])
    }
}
