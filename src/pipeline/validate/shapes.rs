//! The types of what the engine shows to templates: `run`, `round`, `earlier`, a step and an item.

use serde_json::{Value, json};

use crate::shape::Shape;
use crate::template::analysis::{Kind, Origin, Type};

const STATUS: &str = "running|ok|warning|failed|error|skipped|withheld|waiting|indeterminate|cancelled";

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

pub fn of_run(kind: Kind) -> Type {
    Type::new(kind, Origin::Run)
}

impl Shapes {
    pub fn new() -> Self {
        let typed_run = |shape| typed(shape, Origin::Run);
        let usage = json!({"input_tokens": "int", "output_tokens": "int", "usd": "number"});
        let step = typed_run(json!({
            "status": STATUS, "summary": "string", "outputs": {}, "stdout": "string", "exit_code": "int",
            "base": "string", "commit": "string", "changed_files": ["string"], "tests": {}, "coverage": {},
            "note": "string", "choice": "string", "risks": ["string"], "artifacts": ["string"], "rescue": "string",
            "url": "string", "feedback": "string", "rounds": [{}], "items": [{}],
            "violations": ["string"],
            "receipts": [{
                "id": "string", "step": "string", "attempt": "int", "worker": "string", "agent": "string",
                "tier": "string", "model": "string", "effort": "string", "reason": "string", "started": "string",
                "ended": "string", "usage": usage, "denials": ["string"],
            }],
        }));
        let (any, list) = (|| of_run(Kind::Any), || Type::list(of_run(Kind::Any)));
        Self {
            run: typed_run(json!({
                "id": "string", "base": "string", "branch": "string", "grants": ["string"], "phase": "string",
                "status": "running|succeeded|partial|failed|waiting|interrupted|cancelled",
                "now": "string", "next": "string", "report": "string", "usage": usage,
                "evidence": [{
                    "path": "string", "id": "string", "phase": "string", "command": "string", "status": STATUS,
                    "rerun": "string", "summary": "string", "commit": "string", "artifacts": ["string"],
                }],
                "work": [{
                    "key": "string", "title": "string", "branch": "string", "commit": "string", "landed": "bool",
                    "verified": "bool", "markdown": "string",
                }],
                "gates": [{
                    "path": "string", "id": "string", "phase": "string", "type": "hard|soft", "title": "string",
                    "reason": "string", "who": "string", "next": "string",
                }],
            })),
            planned_run: typed(json!({"grants": ["string"]}), Origin::Plan),
            earlier: {
                let item = json!({
                    "run": "string", "state": "unfinished|verified|merged", "version": "string", "branch": "string",
                    "base": "string", "commit": "string", "edits": "string", "unsigned": "bool",
                });
                Type::new(Kind::Map(typed(item, Origin::Plan).into()), Origin::Plan)
            },
            any_step: step.with([
                ("outputs", any()),
                ("tests", any()),
                ("coverage", any()),
                ("rounds", list()),
                ("items", list()),
            ]),
            step: step.with([
                ("outputs", of_run(Kind::Nothing("declare it under that step's `outputs`"))),
                ("tests", of_run(Kind::Nothing("only a `check` with `junit` counts tests"))),
                ("coverage", of_run(Kind::Nothing("only a `check` with `coverage` measures it"))),
                ("rounds", list()),
                ("items", list()),
            ]),
            enclosing: typed_run(json!({"base": "string", "status": STATUS})),
            tests: typed_run(json!({
                "total": "int", "passed": "int", "failed": "int", "errors": "int", "skipped": "int",
                "cases": [{"name": "string", "suite": "string", "result": "passed|failed|error|skipped"}],
            })),
            coverage: typed_run(json!({"lines": "int", "covered": "int", "percent": "number"})),
            item: typed_run(json!({
                "key": "string", "item": {}, "status": STATUS, "summary": "string", "branch": "string",
                "base": "string", "commit": "string", "steps": {},
            })),
            round: typed_run(json!({"number": "int", "max": "int", "feedback": "string", "history": [{}]})),
            past_round: typed_run(json!({"number": "int", "status": STATUS, "feedback": "string", "steps": {}})),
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
