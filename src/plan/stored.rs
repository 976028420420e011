//! A plan's fingerprint, and plans on disk.

use std::path::Path;
use std::{fs, io};

use serde::Deserialize;

use super::{FORMAT, Plan};
use crate::digest;
use crate::pipeline::Workspace;
use crate::problem::{Code, Problem};
use crate::store::{self, Store};

/// The fewest digits that name a plan.
const SHORTEST_PREFIX: usize = 12;

impl Plan {
    /// The hash of all that decides a run. Every field is named, so a new one cannot be forgotten.
    pub(super) fn digest(&self) -> String {
        let Self {
            format: _,
            fingerprint: _,
            // The root unit's pipeline holds it.
            dir: _,
            runner,
            request,
            project,
            base,
            base_branch,
            default_branch,
            remote,
            workspace,
            setup,
            caps,
            concurrency,
            language,
            secrets,
            inputs,
            units,
            agents,
            checkout_writes,
            memory,
            earlier,
            item_order,
            surroundings,
        } = self;
        // Which checkout it is matters only to a run that writes there.
        let checkout = (*workspace == Workspace::Here || !checkout_writes.is_empty()).then_some(project);
        digest::of_value(&(
            (runner, &request.grants, &request.queue, checkout, base, base_branch, default_branch, remote),
            (workspace, setup, caps, concurrency, language, secrets),
            (inputs, units, agents, checkout_writes, memory, earlier, item_order, surroundings),
        ))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("planning refuses paths that are not text")
    }

    pub fn read(path: &Path) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let unreadable =
            |why: String| Problem::error(Code::StoredPlan, format!("cannot read {}: {why}", path.display()));
        let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        let plan = serde_json::from_slice::<Self>(&bytes);
        let format = plan.as_ref().map(|plan| plan.format).ok();
        let format = format.or_else(|| serde_json::from_slice::<Versioned>(&bytes).ok().map(|found| found.format));
        if let Some(format) = format.filter(|format| *format > FORMAT) {
            return Err(unreadable(format!("it has format {format}")).help("only a newer runner reads it"));
        }
        let plan = plan.map_err(|error| unreadable(format!("it is damaged: {error}")))?;
        if !plan.units.contains_key(&Default::default()) {
            return Err(unreadable("it is damaged: it holds no pipeline".to_owned()));
        }
        Ok(plan)
    }
}

/// Keeps a plan, so that `launch` can find its request and say what changed.
pub fn save(store: &Store, plan: &Plan) -> io::Result<()> {
    store::write_private(&store.plans().join(format!("{}.json", plan.fingerprint)), &plan.to_bytes())
}

/// The stored plan whose fingerprint is, or starts with, `prefix`.
pub fn find(store: &Store, prefix: &str) -> Result<Plan, Problem> {
    let prefix = prefix.trim().to_lowercase();
    let unknown = |message: String| {
        Problem::error(Code::UnknownPlan, message)
            .help("run `runner plan PIPELINE` here, and use the command that it prints")
    };
    if !(SHORTEST_PREFIX..=64).contains(&prefix.len()) || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(unknown(format!("`{prefix}` is not a fingerprint, which has {SHORTEST_PREFIX} to 64 hex digits")));
    }
    let files = fs::read_dir(store.plans()).into_iter().flatten().flatten();
    let fits: Vec<_> = files.filter(|file| file.file_name().to_string_lossy().starts_with(&prefix)).collect();
    match &fits[..] {
        [file] => Plan::read(&file.path()),
        [] => Err(unknown(format!("this project has no plan with the fingerprint {prefix}"))),
        _ => Err(unknown(format!("several plans have a fingerprint that starts with {prefix}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_FORMAT: &str = include_str!("../../tests/fixtures/plan-format-1.json");

    fn read(text: &str) -> Result<Plan, Problem> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        Plan::read(file.path())
    }

    #[test]
    fn a_plan_of_the_first_format_still_opens() {
        let plan = read(FIRST_FORMAT).unwrap();
        assert_eq!(plan.root().resources.as_ref().unwrap().workers["coder"].commands, ["cargo *"]);
        assert_eq!(read(std::str::from_utf8(&plan.to_bytes()).unwrap()).unwrap(), plan);
    }

    #[test]
    fn a_newer_or_damaged_plan_is_named() {
        assert!(read(r#"{"format": 2}"#).unwrap_err().help.unwrap().contains("newer runner"));
        assert!(read(&FIRST_FORMAT[..200]).unwrap_err().message.contains("damaged"));
    }
}
