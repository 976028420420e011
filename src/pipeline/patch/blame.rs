//! Moves a mistake that shows in a patched file to the patch that caused it.
//!
//! Removing a step breaks the steps that read it, and those are in a file that the user did not write. The cause is
//! found by loading the pipeline again with fewer of its patches.

use std::collections::{HashMap, HashSet};

use super::Applied;
use crate::problem::{Code, Place, Problem, Problems};
use crate::yaml::Locator;

/// The most problems whose cause is looked for.
const MOST_TRACED: usize = 50;

/// `load` gives the problems with only so many patches, and the names of the files that were read.
pub fn blame(problems: &mut Problems, patches: &[Applied], load: impl Fn(usize) -> (Problems, HashSet<String>)) {
    let mut loads = HashMap::new();
    let is_foreign = |problem: &&mut Problem| {
        problem.source.as_ref().is_some_and(|file| patches.iter().all(|patch| patch.source.name != file.name))
    };
    for problem in problems.iter_mut().filter(is_foreign).take(MOST_TRACED) {
        let Some(file) = problem.source.clone() else { continue };
        // Whether the problem is there with so many patches, and whether its file is.
        let mut state = |count: usize| {
            let (found, files) = &*loads.entry(count).or_insert_with(|| load(count));
            let is_same = |other: &Problem| {
                (other.code, &other.place) == (problem.code, &problem.place)
                    && other.source.as_ref().is_some_and(|source| source.name == file.name)
            };
            (found.iter().any(is_same), files.contains(&file.name))
        };
        if patches.is_empty() || state(0).0 {
            continue;
        }
        let (mut without, mut with) = (0, patches.len());
        while with - without > 1 {
            let middle = without.midpoint(with);
            if state(middle).0 { with = middle } else { without = middle }
        }
        // A file that the patch itself brings in is the user's own.
        if !state(without).1 {
            continue;
        }
        let span = Locator::new(&file).span(&problem.place);
        let line = span.map(|span| format!(":{}", file.text[..span.start].matches('\n').count() + 1));
        let (patch, place) = (&patches[without], format!("{}{}", file.name, line.unwrap_or_default()));
        problem.message = format!("after this patch, {} ({place})", problem.message);
        if problem.code == Code::UnknownStep {
            problem.help =
                Some("patch the step that reads it too, or keep this one and skip it with `when`".to_owned());
        }
        (problem.source, problem.place) = (Some(patch.source.clone()), Place::Value(patch.at.clone()));
    }
}
