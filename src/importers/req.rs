//! A requirement's checkpoint, `.ai-proj/req-ID.state.json`, which other agents and machines read and write too.
//!
//! Its commands are only ever text here: what another program left in the file is never run.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::formats::{Edit, generic};
use crate::ids::{Oid, Status};
use crate::problem::{Code, KeyPath, Place, Problem, Source};
use crate::yaml;

const CODE: Code = Code::Checkpoint;

/// How far a requirement has come, and what proves it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a checkpoint, with `req_id` and `stage`")]
pub struct Checkpoint {
    /// The requirement's number.
    req_id: u64,
    /// The stage that it is in.
    stage: Stage,
    /// When this was written, with an offset, such as `2026-11-01T10:20:00+08:00`.
    updated_at: String,
    /// What was run, and what came of it.
    evidence: Vec<Evidence>,
    /// The first command to run on resuming.
    next_command: String,
    /// What a person has yet to settle.
    blockers: Vec<Blocker>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Stage {
    Analysis,
    Design,
    Dev,
    Review,
    Integration,
    Testing,
    Staging,
    Released,
}

/// One command and its result.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "evidence, with `stage`, `command`, `result` and `artifact`")]
struct Evidence {
    /// The stage that it is evidence for.
    stage: Stage,
    /// The command, as it can be run again from the top of the project.
    command: String,
    /// What came of it, such as `pass`.
    result: String,
    /// Where to look.
    artifact: String,
}

/// Something that waits for a person.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a blocker, with `type`, `reason` and `needs`")]
struct Blocker {
    /// Nothing advances past a `hard` one. A `soft` one is only listed.
    r#type: Hardness,
    /// What is open, and why.
    reason: String,
    /// Who or what settles it.
    needs: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Hardness {
    Hard,
    Soft,
}

/// What a `write` step sets: the checkpoint's fields, with `run.evidence` and `run.gates` for its lists.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Update {
    req_id: u64,
    stage: Stage,
    updated_at: String,
    evidence: Vec<Check>,
    next_command: String,
    blockers: Vec<Gate>,
}

#[derive(Deserialize)]
struct Check {
    phase: String,
    rerun: String,
    status: Status,
    summary: String,
    commit: Oid,
    artifacts: Vec<String>,
}

#[derive(Deserialize)]
struct Gate {
    r#type: Hardness,
    title: String,
    reason: String,
    who: String,
}

impl Check {
    /// As evidence, if its phase is a stage.
    fn into_evidence(self) -> Option<Evidence> {
        let places = [format!("{} at commit {}", self.summary, self.commit.short())].into_iter().chain(self.artifacts);
        Some(Evidence {
            stage: serde_json::from_value(json!(self.phase)).ok()?,
            command: self.rerun,
            result: if self.status.passed() { "pass" } else { "fail" }.to_owned(),
            artifact: places.collect::<Vec<_>>().join("; "),
        })
    }
}

impl From<Gate> for Blocker {
    fn from(Gate { r#type, title, reason, who }: Gate) -> Self {
        // A soft one is asked again by the next run under a title of its own, and must not grow each time.
        Self {
            r#type,
            reason: if r#type == Hardness::Hard { format!("{title}: {reason}") } else { reason },
            needs: who,
        }
    }
}

impl Checkpoint {
    pub fn read(source: &Arc<Source>) -> Result<Self, Problem> {
        if source.text.len() > yaml::LARGEST {
            return Err(yaml::too_large().at(source, Place::File));
        }
        yaml::typed::<Self>(generic::json(source)?, source, CODE)?;
        // A parsed document has already lost the first of two equal keys.
        let checkpoint: Self = generic::json(source)?;
        if checkpoint.updated_at.parse::<jiff::Timestamp>().is_err() {
            return Err(Problem::error(CODE, format!("`{}` is not a time with an offset", checkpoint.updated_at))
                .help("write it like 2026-11-01T10:20:00+08:00")
                .at(source, Place::Value(KeyPath::default().key("updated_at"))));
        }
        Ok(checkpoint)
    }

    /// The new text of `file`. A `current` one that does not read, or is another requirement's, is not replaced.
    ///
    /// A run only knows its latest checks, so the file's evidence for an earlier stage stays until there is newer.
    pub fn edit(file: &str, current: Option<&Arc<Source>>, edit: &Edit) -> Result<String, Problem> {
        let refused = |why: &dyn std::fmt::Display| Problem::error(CODE, format!("cannot write {file}: {why}"));
        if edit.select.is_some() || edit.append.is_some() || edit.text.is_some() {
            return Err(refused(&"a checkpoint is written whole, with `set`"));
        }
        let update: Update = serde_path_to_error::deserialize(json!(edit.set)).map_err(|error| refused(&error))?;
        let current = current.map(Self::read).transpose()?;
        if let Some(other) = current.as_ref().map(|current| current.req_id).filter(|id| *id != update.req_id) {
            return Err(refused(&format!("it is the checkpoint of requirement {other}")));
        }

        let newer: Vec<_> = update.evidence.into_iter().filter_map(Check::into_evidence).collect();
        let mut evidence = current.map(|current| current.evidence).unwrap_or_default();
        evidence.retain(|old| old.stage < update.stage && newer.iter().all(|new| new.stage != old.stage));
        evidence.extend(newer);
        evidence.sort_by_key(|evidence| evidence.stage);
        let mut blockers = Vec::<Blocker>::new();
        for blocker in update.blockers.into_iter().map(Blocker::from) {
            if blockers.iter().all(|listed| listed.reason != blocker.reason) {
                blockers.push(blocker);
            }
        }

        let Update { req_id, stage, updated_at, next_command, .. } = update;
        let text = format!("{:#}\n", json!(Self { req_id, stage, updated_at, evidence, next_command, blockers }));
        Self::read(&Source::decode(file, text.as_bytes())).map_err(|problem| refused(&problem.message))?;
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn check(phase: &str, command: &str, status: &str) -> Value {
        json!({"phase": phase, "rerun": command, "status": status, "summary": "ran", "commit": "abc", "artifacts": []})
    }

    fn write(current: Option<&Value>, id: u64, stage: &str, evidence: &[Value]) -> Result<Value, Problem> {
        let set = json!({
            "req_id": id, "stage": stage, "updated_at": "2026-01-02T03:04:05+08:00", "evidence": evidence,
            "next_command": "runner resume", "blockers": [{"type": "hard", "title": "PRD", "reason": "new", "who": "Ops"}],
        });
        let edit = Edit { set: serde_json::from_value(set).unwrap(), ..Edit::default() };
        let current = current.map(|current| Source::decode("c.json", current.to_string().as_bytes()));
        let written = Checkpoint::edit("c.json", current.as_ref(), &edit)?;
        Ok(serde_json::from_str(&written).unwrap())
    }

    #[test]
    fn what_is_written_has_the_documented_shape_and_nothing_else() {
        let written = write(None, 7, "dev", &[check("start", "ls", "ok"), check("dev", "make", "failed")]).unwrap();
        assert_eq!(crate::shape::Shape::of::<Checkpoint>().take(&written, "checkpoint").unwrap(), written);
        let evidence = json!([{"stage": "dev", "command": "make", "result": "fail", "artifact": "ran at commit abc"}]);
        assert_eq!(written["evidence"], evidence);
        assert_eq!(written["blockers"], json!([{"type": "hard", "reason": "PRD: new", "needs": "Ops"}]));
    }

    #[test]
    fn evidence_stays_only_for_earlier_stages_that_have_no_newer() {
        let old = ["design", "dev", "review", "staging"].map(|stage| check(stage, "old", "ok"));
        let first = write(None, 7, "staging", &old).unwrap();
        let second = write(Some(&first), 7, "review", &[check("design", "new", "ok")]).unwrap();
        let kept: Vec<_> =
            second["evidence"].as_array().unwrap().iter().map(|e| json!([e["stage"], e["command"]])).collect();
        assert_eq!(kept, [json!(["design", "new"]), json!(["dev", "old"])]);
    }

    #[test]
    fn a_broken_file_or_another_requirements_is_not_replaced() {
        let mut current = write(None, 7, "dev", &[]).unwrap();
        assert!(write(Some(&current), 8, "dev", &[]).unwrap_err().message.contains("requirement 7"));
        current["stage"] = json!("qa");
        assert_eq!(write(Some(&current), 7, "dev", &[]).unwrap_err().message, "unknown value `qa`");
    }

    #[test]
    fn a_file_cut_anywhere_is_refused_with_a_place_inside_it() {
        let text = format!("{:#}", write(None, 7, "dev", &[check("dev", "检查", "ok")]).unwrap());
        for cut in 0..text.len() {
            let source = Source::decode("c.json", &text.as_bytes()[..cut]);
            let Place::Bytes(span) = Checkpoint::read(&source).unwrap_err().place else { panic!("cut at {cut}") };
            assert!(source.text.get(span).is_some(), "cut at {cut}");
        }
    }
}
