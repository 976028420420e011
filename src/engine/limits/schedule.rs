//! Starts each of a list of things the moment that its own prerequisites have passed and there is room for it.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use futures::StreamExt as _;
use futures::stream::FuturesUnordered;
use tokio::sync::{Notify, oneshot};

use crate::order;
use crate::policy::Globs;

/// One thing to schedule.
#[derive(Debug, Clone, Default)]
pub struct Task {
    pub needs: Vec<usize>,
    /// The tasks that must be over first, whether or not they pass.
    pub after: Vec<usize>,
    /// Tasks whose footprints overlap never run at the same time.
    pub footprint: Globs,
    pub history: History,
}

/// How far an earlier walk got with a task. Those that got further go first, which restores the earlier order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum History {
    Finished,
    Begun,
    #[default]
    New,
}

impl Task {
    pub fn overlaps(&self, other: &Self) -> bool {
        // A pattern stands for the files that it matches, and for the folder in which its first wildcard lies.
        let touches = |a: &Globs, b: &Globs| {
            a.patterns().iter().map(|pattern| pattern.trim_start_matches("./")).any(|pattern| {
                let fixed = pattern.find(['*', '?', '[', '{']).map(|wildcard| &pattern[..wildcard]);
                // A name without an extension is taken for a folder, which could hold any such file.
                let is_open = |other: &str| other.contains(['*', '?']) || Path::new(other).extension().is_none();
                let under = |other: &String| {
                    is_open(other) && fixed.is_some_and(|fixed| other.trim_start_matches("./").starts_with(fixed))
                };
                b.matches(pattern.trim_end_matches('/'))
                    || b.patterns().iter().any(|other| other == pattern || under(other))
            })
        };
        touches(&self.footprint, &other.footprint) || touches(&other.footprint, &self.footprint)
    }
}

/// A task's place among those that may run at once. It gives the place up while it waits for a person.
#[derive(Clone)]
pub struct Seat {
    room: Rc<Room>,
    task: usize,
    /// Its rank in the queue.
    chain: Reverse<usize>,
}

impl Seat {
    /// Gives the place up, and waits for one again with a footprint that was not known at first.
    pub async fn retake_with(&self, task: Task) {
        let history = task.history;
        self.room.seating.borrow_mut().replaced.insert(self.task, task);
        self.vacate();
        self.queue_as(history, self.chain).await;
    }

    pub fn vacate(&self) {
        self.room.seating.borrow_mut().seated.remove(&self.task);
        self.room.changed.notify_one();
    }

    pub async fn retake(&self) {
        self.queue_as(History::Begun, Reverse(0)).await;
    }

    async fn queue_as(&self, history: History, chain: Reverse<usize>) {
        let (sender, seated) = oneshot::channel();
        self.room.seating.borrow_mut().returning.insert(self.task, sender);
        self.room.seating.borrow_mut().queue.insert((history, chain, self.task));
        self.room.changed.notify_one();
        // The sender lives until it has sent, because the schedule outlives its tasks.
        let _ = seated.await;
    }
}

#[derive(Default)]
struct Room {
    seating: RefCell<Seating>,
    changed: Notify,
}

#[derive(Default)]
struct Seating {
    seated: BTreeSet<usize>,
    /// Who goes next: by history, then the longest chain of dependants, then list order.
    queue: BTreeSet<(History, Reverse<usize>, usize)>,
    returning: HashMap<usize, oneshot::Sender<()>>,
    /// The tasks whose footprints became known after they had started.
    replaced: HashMap<usize, Task>,
}

impl Seating {
    /// Seats whoever can be seated now, and gives those that have yet to start.
    fn fill(&mut self, tasks: &[Task], limit: usize) -> Vec<usize> {
        let mut admitted = Vec::new();
        let current = |task: usize| self.replaced.get(&task).unwrap_or(&tasks[task]);
        for &entry @ (history, _, task) in &self.queue {
            // What is only being recalled takes no time, and may free something that was begun before.
            let recalling = || self.seated.iter().any(|&other| tasks[other].history == History::Finished);
            if self.seated.len() >= limit || (history == History::New && recalling()) {
                break;
            }
            if current(task).footprint.is_empty()
                || !self.seated.iter().any(|&other| current(task).overlaps(current(other)))
            {
                self.seated.insert(task);
                admitted.push(entry);
            }
        }
        admitted.iter().for_each(|entry| _ = self.queue.remove(entry));
        let mut starts = |task: &usize| self.returning.remove(task).map(|seated| seated.send(())).is_none();
        admitted.into_iter().map(|(.., task)| task).filter(|task| starts(task)).collect()
    }
}

/// Runs the tasks, at most `limit` at once. `start` gives a task's result and whether it passed. A task with a
/// prerequisite that did not pass never starts, and has no result.
pub async fn run<T>(tasks: &[Task], limit: usize, start: impl AsyncFn(usize, Seat) -> (T, bool)) -> Vec<Option<T>> {
    let needs: Vec<_> = tasks.iter().map(|task| task.needs.clone()).collect();
    let (dependants, chains) = (order::dependants(&needs), order::chain_lengths(&needs));
    let followers = order::dependants(&tasks.iter().map(|task| task.after.clone()).collect::<Vec<_>>());
    let mut unmet: Vec<_> = tasks.iter().map(|task| task.needs.len() + task.after.len()).collect();
    let mut is_held = vec![false; tasks.len()];
    // One at a time, no order is quicker than another, and list order is what people expect.
    let entry = |task: usize| (tasks[task].history, Reverse(if limit == 1 { 0 } else { chains[task] }), task);
    let room = Rc::new(Room::default());
    room.seating.borrow_mut().queue.extend((0..tasks.len()).filter(|&task| unmet[task] == 0).map(entry));
    let mut results: Vec<_> = tasks.iter().map(|_| None).collect();
    let mut running = FuturesUnordered::new();
    let start = &start;
    loop {
        let admitted = room.seating.borrow_mut().fill(tasks, limit);
        for task in admitted {
            let seat = Seat { room: Rc::clone(&room), task, chain: entry(task).1 };
            running.push(async move { (task, start(task, seat).await) });
        }
        if running.is_empty() {
            return results;
        }
        tokio::select! {
            biased;
            Some((task, (result, passed))) = running.next() => {
                results[task] = Some(result);
                let mut seating = room.seating.borrow_mut();
                seating.seated.remove(&task);
                let mut freed: Vec<_> = dependants[task].iter().filter(|_| passed).collect();
                // A task that will never start is over too.
                let mut over = vec![task];
                while let Some(next) = over.pop() {
                    freed.extend(&followers[next]);
                    let held = dependants[next].iter().filter(|_| !passed);
                    over.extend(held.filter(|&&held| !std::mem::replace(&mut is_held[held], true)));
                }
                for &dependant in freed {
                    unmet[dependant] -= 1;
                    if unmet[dependant] == 0 {
                        seating.queue.insert(entry(dependant));
                    }
                }
            }
            () = room.changed.notified() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A task's needs, the files that it touches, how long it takes, whether it passes and whether it waits midway.
    type Sketch = (Vec<usize>, Vec<u8>, u8, bool, bool);

    fn footprint(patterns: &[&str]) -> Task {
        Task {
            footprint: patterns.iter().map(ToString::to_string).collect::<Vec<_>>().try_into().unwrap(),
            ..Task::default()
        }
    }

    #[test]
    fn footprints_overlap_by_file_folder_and_glob() {
        for (a, b) in [("src/a.rs", "src/a.rs"), ("src", "./src/a.rs"), ("src/*.rs", "src/a.rs"), ("src/**", "src/x/*")]
        {
            assert!(footprint(&[a]).overlaps(&footprint(&[b])), "{a} and {b}");
        }
        assert!(!footprint(&["src/a.rs", "docs/*"]).overlaps(&footprint(&["src/ab.rs", "tests/*"])));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn needs_limits_and_conflicts_hold_and_everything_else_runs(
            sketches in prop::collection::vec(
                (prop::collection::vec(0..20_usize, 0..3), prop::collection::vec(0..6_u8, 0..2), 0..5_u8, prop::bool::weighted(0.9), any::<bool>()),
                1..20,
            ),
            limit in 1..5_usize,
        ) {
            let sketches: Vec<Sketch> = sketches;
            let task = |(index, (needs, files, ..)): (usize, &Sketch)| Task {
                needs: needs.iter().copied().filter(|&need| need < index).collect(),
                footprint: files.iter().map(u8::to_string).collect::<Vec<_>>().try_into().unwrap(),
                after: Vec::new(),
                history: History::New,
            };
            let tasks: Vec<_> = sketches.iter().enumerate().map(task).collect();
            let (active, passed) = (RefCell::new(BTreeSet::<usize>::new()), RefCell::new(BTreeSet::new()));
            let work = async |index: usize| {
                assert!(active.borrow().len() < limit);
                assert!(active.borrow().iter().all(|&other| !sketches[other].1.iter().any(|file| sketches[index].1.contains(file))));
                active.borrow_mut().insert(index);
                for _ in 0..sketches[index].2 {
                    tokio::task::yield_now().await;
                }
                active.borrow_mut().remove(&index);
            };
            let scheduled = run(&tasks, limit, async |index, seat| {
                assert!(tasks[index].needs.iter().all(|need| passed.borrow().contains(need)));
                work(index).await;
                if sketches[index].4 {
                    seat.vacate();
                    seat.retake().await;
                    work(index).await;
                }
                passed.borrow_mut().extend(sketches[index].3.then_some(index));
                ((), sketches[index].3)
            });
            let results = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(scheduled);
            for (task, result) in tasks.iter().zip(results) {
                prop_assert_eq!(result.is_some(), task.needs.iter().all(|need| passed.borrow().contains(need)));
            }
        }
    }
}
