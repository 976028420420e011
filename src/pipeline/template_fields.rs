//! The fields that a run shows to templates: of a step, an item, a round and the run itself.
//!
//! Each record is declared once, here. Validation takes the names and types from these enums, and the engine gives each
//! field its value in a `match` on them, so neither can have a field that the other lacks.

use minijinja::Value;

use crate::job::{Coverage, Tests, Usage};
use crate::shape::Shape::{self, Any, Bool, Int, String};

/// The fields of one kind of record.
pub trait Field: Copy + 'static {
    const ALL: &[Self];
    /// The name of each of [`Field::ALL`].
    const NAMES: &[&str];

    fn named(name: &str) -> Option<Self>;

    /// The type of its value. It is [`Shape::Any`] where that differs from one step to the next.
    fn shape(self) -> Shape;

    /// The type of the whole record.
    fn record_shape() -> Shape {
        let fields = Self::NAMES.iter().zip(Self::ALL);
        Shape::Record(fields.map(|(name, field)| ((*name).to_owned(), field.shape())).collect())
    }

    /// A record with the value that `value_of` gives for each field.
    fn record(value_of: impl Fn(Self) -> Value) -> Value {
        Value::from_pairs(Self::NAMES.iter().zip(Self::ALL).map(|(name, field)| (*name, value_of(*field))))
    }
}

macro_rules! fields {
    ($(#[$doc:meta])* $record:ident { $($variant:ident = $name:literal: $shape:expr,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $record {
            $($variant,)+
        }

        impl Field for $record {
            const ALL: &[Self] = &[$(Self::$variant),+];
            const NAMES: &[&str] = &[$($name),+];

            fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }

            fn shape(self) -> Shape {
                match self {
                    $(Self::$variant => $shape,)+
                }
            }
        }
    };
}

fn list(item: Shape) -> Shape {
    Shape::List(Box::new(item))
}

fn choice(words: &str) -> Shape {
    Shape::Choice(words.split('|').map(str::to_owned).collect())
}

fn step_status() -> Shape {
    choice("running|ok|warning|failed|error|skipped|withheld|waiting|indeterminate|cancelled")
}

fields! {
    /// `steps.ID`.
    StepField {
        Status = "status": step_status(),
        Summary = "summary": String,
        Outputs = "outputs": Any,
        Stdout = "stdout": String,
        ExitCode = "exit_code": Int,
        Base = "base": String,
        Commit = "commit": String,
        ChangedFiles = "changed_files": list(String),
        Tests = "tests": Shape::of::<Tests>(),
        Coverage = "coverage": Shape::of::<Coverage>(),
        Note = "note": String,
        Choice = "choice": String,
        Risks = "risks": list(String),
        Artifacts = "artifacts": list(String),
        Rescue = "rescue": String,
        Violations = "violations": list(String),
        Url = "url": String,
        Feedback = "feedback": String,
        Receipts = "receipts": list(ReceiptField::record_shape()),
        Rounds = "rounds": list(Any),
        Items = "items": list(Any),
    }
}

fields! {
    /// One agent call, in `steps.ID.receipts`.
    ReceiptField {
        Id = "id": String,
        Step = "step": String,
        Attempt = "attempt": Int,
        Worker = "worker": String,
        Agent = "agent": String,
        Tier = "tier": String,
        Model = "model": String,
        Effort = "effort": String,
        Reason = "reason": String,
        Started = "started": String,
        Ended = "ended": String,
        Usage = "usage": Shape::of::<Usage>(),
        Denials = "denials": list(String),
    }
}

fields! {
    /// One of `steps.ID.items`.
    ItemField {
        Key = "key": String,
        Item = "item": Any,
        Status = "status": step_status(),
        Summary = "summary": String,
        Branch = "branch": String,
        Base = "base": String,
        Commit = "commit": String,
        Steps = "steps": Any,
    }
}

fields! {
    /// `round`, inside a loop.
    RoundField {
        Number = "number": Int,
        Max = "max": Int,
        Feedback = "feedback": String,
        History = "history": list(Any),
    }
}

fields! {
    /// One of `round.history` or of `steps.ID.rounds`.
    PastRoundField {
        Number = "number": Int,
        Status = "status": step_status(),
        Feedback = "feedback": String,
        Steps = "steps": Any,
    }
}

fields! {
    /// `run`.
    RunField {
        Id = "id": String,
        Base = "base": String,
        Branch = "branch": String,
        Phase = "phase": String,
        Grants = "grants": list(String),
        Status = "status": choice("running|succeeded|partial|failed|waiting|interrupted|cancelled"),
        Now = "now": String,
        Evidence = "evidence": list(EvidenceField::record_shape()),
        Gates = "gates": list(GateField::record_shape()),
        Next = "next": String,
        Usage = "usage": Shape::of::<Usage>(),
        Report = "report": String,
        Work = "work": list(WorkField::record_shape()),
    }
}

fields! {
    /// One check, in `run.evidence`.
    EvidenceField {
        Path = "path": String,
        Id = "id": String,
        Phase = "phase": String,
        Command = "command": String,
        Status = "status": step_status(),
        Rerun = "rerun": String,
        Summary = "summary": String,
        Commit = "commit": String,
        Artifacts = "artifacts": list(String),
    }
}

fields! {
    /// One of `run.gates`.
    GateField {
        Path = "path": String,
        Id = "id": String,
        Phase = "phase": String,
        Type = "type": choice("hard|soft"),
        Title = "title": String,
        Reason = "reason": String,
        Who = "who": String,
        Next = "next": String,
    }
}

fields! {
    /// One branch with work on it, in `run.work`.
    WorkField {
        Key = "key": String,
        Title = "title": String,
        Branch = "branch": String,
        Commit = "commit": String,
        Landed = "landed": Bool,
        Verified = "verified": Bool,
        Markdown = "markdown": String,
    }
}
