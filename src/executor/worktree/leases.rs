//! Leases: each has one worktree while it lasts, in which its jobs follow one another or, if they only look, sit together.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use tokio::sync::{Mutex, OwnedMutexGuard, RwLock};

use super::checkout::OpenWorktree;
use super::pool::Pool;
use crate::executor::boundary::Workplace;
use crate::executor::{Attempt, Broken, blocking};
use crate::ids::{Oid, StepPath};
use crate::job::{Action, Checkout, Edits, Ending, IGNORED_FOLDER, Outcome, Purpose, Salvage};

pub struct Leases {
    pool: Arc<Pool>,
    open: std::sync::Mutex<HashMap<String, Arc<Lease>>>,
}

#[derive(Default)]
struct Lease {
    /// Held for the length of a job: alone by one whose edits count.
    turn: RwLock<()>,
    /// Held while a job comes or goes.
    occupancy: Arc<Mutex<Occupancy>>,
}

#[derive(Default)]
struct Occupancy {
    worktree: Option<OpenWorktree>,
    /// The jobs that are running, and the base and carry that they share.
    running_jobs: usize,
    content: Option<(Oid, Option<Oid>)>,
    /// Whether a command has run since the files were laid, so that an edit need not be an agent's.
    had_command: bool,
}

type Held = OwnedMutexGuard<Occupancy>;

impl Leases {
    pub fn new(pool: Pool) -> Self {
        Self { pool: Arc::new(pool), open: std::sync::Mutex::default() }
    }

    pub async fn run(&self, attempt: &Attempt<'_>, checkout: &Checkout) -> Result<Outcome, Broken> {
        let lease = self.lease(&checkout.lease);
        let _turn = match checkout.edits {
            Edits::Keep => (Some(lease.turn.write().await), None),
            Edits::Undo => (None, Some(lease.turn.read().await)),
        };
        let place = match self.enter(attempt, checkout, Arc::clone(&lease.occupancy).lock_owned().await).await {
            Ok(Ok(place)) => place,
            Ok(Err(instead)) => return Ok(*instead),
            Err(_) if attempt.cancel.is_cancelled() => return Ok(Outcome::ended(Ending::Cancelled)),
            Err(why) => return Err(why),
        };
        let mut outcome = attempt.in_folder(&place).await;

        let mut occupancy = Arc::clone(&lease.occupancy).lock_owned().await;
        occupancy.running_jobs -= 1;
        if is_check(attempt)
            && occupancy.running_jobs == 0
            && matches!(outcome.ending, Ending::Exited(_))
            && occupancy.has_clean_caches()
        {
            (occupancy, ()) = self
                .with(occupancy, |occupancy, pool| occupancy.worktree().map(|worktree| worktree.share_caches(pool)))
                .await?;
        }
        if matches!(attempt.job.action, Action::Agent(_)) && checkout.edits == Edits::Keep {
            let (archive, redactor) = (attempt.folder().join(IGNORED_FOLDER), attempt.local.redactor.clone());
            // A worktree that cannot be listed is reported when its edits are collected.
            let keep = move |occupancy: &mut Occupancy, _: &Pool| {
                Ok(occupancy.worktree()?.keep_ignored_source(&archive, &redactor).is_ok())
            };
            (occupancy, _) = self.with(occupancy, keep).await?;
        }
        let is_command = matches!(attempt.job.action, Action::Command(_));
        let edits = match outcome.hook_edits.clone() {
            Some(hooks) => {
                let mended = move |occupancy: &mut Occupancy, pool: &Pool| {
                    occupancy.worktree()?.as_hooks_left_it(pool, &hooks.files)
                };
                outcome.candidate = self.with(occupancy, mended).await?.1;
                return Ok(outcome);
            }
            None if checkout.edits == Edits::Undo && occupancy.had_command => return Ok(outcome),
            None => self.with(occupancy, move |occupancy, pool| occupancy.collect(pool, is_command)).await,
        };
        let Salvage { edits, stranded } =
            edits.map_or_else(|why| Salvage { edits: None, stranded: Some(why.to_string()) }, |(_, edits)| edits);
        outcome.uncollected =
            stranded.is_some() && outcome.ending == Ending::Exited(0) && checkout.edits == Edits::Keep;
        (outcome.candidate, outcome.ending) = (edits, stranded.map_or(outcome.ending, Ending::Broken));
        Ok(outcome)
    }

    /// Readies the lease's worktree for the job, or gives what the job's outcome is if `setup` did not succeed.
    async fn enter(
        &self,
        attempt: &Attempt<'_>,
        checkout: &Checkout,
        mut occupancy: Held,
    ) -> Result<Result<Workplace, Box<Outcome>>, Broken> {
        let content = Some((checkout.base.clone(), checkout.carry.clone()));
        let is_agent = matches!(attempt.job.action, Action::Agent(_));
        if occupancy.running_jobs == 0 {
            let (job, wanted, cancel) = (attempt.job.clone(), checkout.clone(), attempt.cancel.clone());
            (occupancy, ()) = self
                .with(occupancy, move |occupancy, pool| {
                    occupancy.find(pool, &wanted.lease)?;
                    let mut worktree = occupancy
                        .worktree
                        .take()
                        .map_or_else(|| pool.take_free(is_agent).map(OpenWorktree::own), Ok)?;
                    worktree.claim.tree.cancel = Some(cancel);
                    if let Err(why) = worktree.lay(pool, &job, &wanted) {
                        // What is half laid holds nobody's work, and must not be left for the next job to trip over.
                        if worktree.is_expendable() {
                            _ = pool.remove(&worktree.claim);
                        }
                        return Err(format!("cannot prepare a worktree: {why}").into());
                    }
                    // Collecting the edits of a job that was cancelled must not be cancelled itself.
                    worktree.claim.tree.cancel = None;
                    let worktree = occupancy.worktree.insert(worktree);
                    worktree.notice_changed_inputs(pool, job.dir.as_deref())?;
                    if !worktree.needs(&wanted.setup) {
                        return worktree.prepare_steps_git(pool, Some(&job));
                    }
                    worktree.prepare_steps_git(pool, None)?;
                    worktree.begin_setup(pool, &wanted.setup)
                })
                .await?;
            if occupancy.worktree()?.needs(&checkout.setup) {
                let (setup, job) = (checkout.setup.clone(), attempt.job.clone());
                let succeeded = match attempt.setup(&setup, &occupancy.worktree()?.workplace()).await {
                    Ok(()) => true,
                    Err(instead) if !instead.setup_failed || !occupancy.worktree()?.was_prepared() => {
                        return Ok(Err(instead));
                    }
                    // Work that broke the set-up fails its check. Any other job goes ahead, since it may mend that.
                    Err(instead) if is_check(attempt) => {
                        return Ok(Err(Outcome { setup_worked_before: true, ..*instead }.into()));
                    }
                    Err(_) => false,
                };
                let finish = move |occupancy: &mut Occupancy, pool: &Pool| {
                    occupancy.worktree()?.end_setup(pool, &setup, succeeded)?;
                    if succeeded {
                        occupancy.worktree()?.save_setup(&job, &setup)?;
                    }
                    occupancy.worktree()?.prepare_steps_git(pool, Some(&job))
                };
                (occupancy, ()) = self.with(occupancy, finish).await?;
            }
            (occupancy.content, occupancy.had_command) = (content, false);
        } else if occupancy.content != content {
            return Err("steps that share a worktree must start from the same commit".into());
        }
        if is_agent {
            occupancy.worktree()?.admit_agent()?;
        }
        let place = occupancy.worktree()?.workplace();
        occupancy.running_jobs += 1;
        occupancy.had_command |= !is_agent;
        Ok(Ok(place))
    }

    pub async fn salvage(&self, name: &str, step: &StepPath) -> Result<Salvage, Broken> {
        let (lease, name, step) = (self.lease(name), name.to_owned(), step.clone());
        let salvage = move |occupancy: &mut Occupancy, pool: &Pool| {
            occupancy.find(pool, &name)?;
            let is_in_lane = occupancy
                .worktree
                .as_ref()
                .and_then(|worktree| worktree.claim.record.writing.as_ref())
                .is_some_and(|it| it.step == step);
            if !is_in_lane && let Some(claim) = pool.take_back(&name, &step)? {
                occupancy.worktree.take().map_or(Ok(()), |worktree| worktree.leave(None))?;
                occupancy.worktree.insert(OpenWorktree::own(claim)).return_to(&name)?;
            }
            let writing = occupancy.worktree.as_ref().and_then(|worktree| worktree.claim.record.writing.as_ref());
            if writing.is_none_or(|writing| writing.step != step) {
                return Ok(Salvage::default());
            }
            occupancy.collect(pool, false)
        };
        Ok(self.with(Arc::clone(&lease.occupancy).lock_owned().await, salvage).await?.1)
    }

    pub async fn release(&self, name: &str) -> Result<(), Broken> {
        let (lease, wanted) = (self.lease(name), name.to_owned());
        let _turn = lease.turn.write().await;
        let release = move |occupancy: &mut Occupancy, pool: &Pool| {
            occupancy.find(pool, &wanted)?;
            occupancy.worktree.take().map_or(Ok(()), |worktree| worktree.leave(None))
        };
        let released = self.with(Arc::clone(&lease.occupancy).lock_owned().await, release).await;
        // Besides the map and this call, only a job that waits for the lease can hold it.
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if Arc::strong_count(&lease) == 2 {
            open.remove(name);
        }
        released.map(drop)
    }

    fn lease(&self, name: &str) -> Arc<Lease> {
        Arc::clone(self.open.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_default())
    }

    /// Works on a seat without holding up other jobs, and hands it back.
    async fn with<T: Send + 'static>(
        &self,
        mut occupancy: Held,
        work: impl FnOnce(&mut Occupancy, &Pool) -> Result<T, Broken> + Send + 'static,
    ) -> Result<(Held, T), Broken> {
        let pool = Arc::clone(&self.pool);
        blocking(move || work(&mut occupancy, &pool).map(|done| (occupancy, done))).await
    }
}

fn is_check(attempt: &Attempt<'_>) -> bool {
    matches!(&attempt.job.action, Action::Command(command) if command.purpose == Purpose::Measure)
}

impl Occupancy {
    fn worktree(&mut self) -> Result<&mut OpenWorktree, Broken> {
        Ok(self.worktree.as_mut().ok_or("the worktree was set aside while this step ran")?)
    }

    fn has_clean_caches(&self) -> bool {
        self.worktree.as_ref().is_some_and(|worktree| worktree.claim.record.clean_caches)
    }

    /// Takes over the worktree that the lease had in an earlier process, if it has none in this one.
    fn find(&mut self, pool: &Pool, lease: &str) -> Result<(), Broken> {
        if self.worktree.is_none() {
            self.worktree = pool.take_over(lease)?.map(OpenWorktree::own);
        }
        Ok(())
    }

    /// The job's edits. If they are not all of its work, the worktree is set aside.
    fn collect(&mut self, pool: &Pool, is_command: bool) -> Result<Salvage, Broken> {
        let failed = |why| Salvage { edits: None, stranded: Some(format!("the edits cannot be committed: {why}")) };
        let mut found = self.worktree()?.collect(pool, is_command).unwrap_or_else(failed);
        if let Some((why, worktree)) = found.stranded.take().and_then(|why| Some((why, self.worktree.take()?))) {
            found.stranded = Some(format!("{why}; they are kept in {}", worktree.path().display()));
            worktree.leave(Some(why))?;
        }
        Ok(found)
    }
}
