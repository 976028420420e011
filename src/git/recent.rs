//! The latest lists of changed files. One edit is compared with its base as a tree, as a candidate and as a commit, and
//! git need only be asked the first time. An id names its content, so an answer never goes stale.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::ids::Oid;

const MOST_LISTS: usize = 256;
const MOST_FILES: usize = 500;

struct Difference {
    from: Oid,
    to: Oid,
    files: Vec<String>,
}

fn latest() -> MutexGuard<'static, VecDeque<Difference>> {
    static LATEST: Mutex<VecDeque<Difference>> = Mutex::new(VecDeque::new());
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn recall(from: &Oid, to: &Oid) -> Option<Vec<String>> {
    latest().iter().find(|known| (&known.from, &known.to) == (from, to)).map(|known| known.files.clone())
}

pub fn note(from: &Oid, to: &Oid, files: &[String]) {
    if files.len() <= MOST_FILES {
        let mut latest = latest();
        latest.push_front(Difference { from: from.clone(), to: to.clone(), files: files.to_vec() });
        latest.truncate(MOST_LISTS);
    }
}
