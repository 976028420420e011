//! Lanes: each has one worktree while it lasts, in which its jobs follow one another or, if they only look, sit together.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use tokio::sync::{Mutex, OwnedMutexGuard, RwLock};

use super::checkout::Desk;
use super::pool::Pool;
use crate::executor::boundary::Workplace;
use crate::executor::{Attempt, Broken, blocking};
use crate::ids::{Oid, StepPath};
use crate::job::{Action, Checkout, Edits, Ending, IGNORED_FOLDER, Outcome, Purpose, Salvage};

pub struct Lanes {
    pool: Arc<Pool>,
    open: std::sync::Mutex<HashMap<String, Arc<Lane>>>,
}

#[derive(Default)]
struct Lane {
    /// Held for the length of a job: alone by one whose edits count.
    turn: RwLock<()>,
    /// Held while a job comes or goes.
    seat: Arc<Mutex<Seat>>,
}

#[derive(Default)]
struct Seat {
    desk: Option<Desk>,
    /// The jobs that are running, and the base and carry that they share.
    company: usize,
    content: Option<(Oid, Option<Oid>)>,
    /// Whether a command has run since the files were laid, so that an edit need not be an agent's.
    had_command: bool,
}

type Held = OwnedMutexGuard<Seat>;

impl Lanes {
    pub fn new(pool: Pool) -> Self {
        Self { pool: Arc::new(pool), open: std::sync::Mutex::default() }
    }

    pub async fn run(&self, attempt: &Attempt<'_>, checkout: &Checkout) -> Result<Outcome, Broken> {
        let lane = self.lane(&checkout.lane);
        let _turn = match checkout.edits {
            Edits::Keep => (Some(lane.turn.write().await), None),
            Edits::Undo => (None, Some(lane.turn.read().await)),
        };
        let place = match self.enter(attempt, checkout, Arc::clone(&lane.seat).lock_owned().await).await {
            Ok(Ok(place)) => place,
            Ok(Err(instead)) => return Ok(*instead),
            Err(_) if attempt.cancel.is_cancelled() => return Ok(Outcome::ended(Ending::Cancelled)),
            Err(why) => return Err(why),
        };
        let mut outcome = attempt.in_folder(&place).await;

        let mut seat = Arc::clone(&lane.seat).lock_owned().await;
        seat.company -= 1;
        if is_check(attempt)
            && seat.company == 0
            && matches!(outcome.ending, Ending::Exited(_))
            && seat.has_clean_caches()
        {
            (seat, ()) = self.with(seat, |seat, pool| seat.desk().map(|desk| desk.share_caches(pool))).await?;
        }
        if matches!(attempt.job.action, Action::Agent(_)) && checkout.edits == Edits::Keep {
            let (archive, redactor) = (attempt.folder().join(IGNORED_FOLDER), attempt.local.redactor.clone());
            // A worktree that cannot be listed is reported when its edits are collected.
            let keep =
                move |seat: &mut Seat, _: &Pool| Ok(seat.desk()?.keep_ignored_source(&archive, &redactor).is_ok());
            (seat, _) = self.with(seat, keep).await?;
        }
        let is_command = matches!(attempt.job.action, Action::Command(_));
        let edits = match outcome.hook_edits.clone() {
            Some(hooks) => {
                let mended = move |seat: &mut Seat, pool: &Pool| seat.desk()?.as_hooks_left_it(pool, &hooks.files);
                outcome.candidate = self.with(seat, mended).await?.1;
                return Ok(outcome);
            }
            None if checkout.edits == Edits::Undo && seat.had_command => return Ok(outcome),
            None => self.with(seat, move |seat, pool| seat.collect(pool, is_command)).await,
        };
        let Salvage { edits, stranded } =
            edits.map_or_else(|why| Salvage { edits: None, stranded: Some(why.to_string()) }, |(_, edits)| edits);
        outcome.uncollected =
            stranded.is_some() && outcome.ending == Ending::Exited(0) && checkout.edits == Edits::Keep;
        (outcome.candidate, outcome.ending) = (edits, stranded.map_or(outcome.ending, Ending::Broken));
        Ok(outcome)
    }

    /// Readies the lane's worktree for the job, or gives what the job's outcome is if `setup` did not succeed.
    async fn enter(
        &self,
        attempt: &Attempt<'_>,
        checkout: &Checkout,
        mut seat: Held,
    ) -> Result<Result<Workplace, Box<Outcome>>, Broken> {
        let content = Some((checkout.base.clone(), checkout.carry.clone()));
        let is_agent = matches!(attempt.job.action, Action::Agent(_));
        if seat.company == 0 {
            let (job, wanted, cancel) = (attempt.job.clone(), checkout.clone(), attempt.cancel.clone());
            (seat, ()) = self
                .with(seat, move |seat, pool| {
                    seat.find(pool, &wanted.lane)?;
                    let mut desk = seat.desk.take().map_or_else(|| pool.take_free(is_agent).map(Desk::own), Ok)?;
                    desk.claim.tree.cancel = Some(cancel);
                    if let Err(why) = desk.lay(pool, &job, &wanted) {
                        // What is half laid holds nobody's work, and must not be left for the next job to trip over.
                        if desk.is_expendable() {
                            _ = pool.remove(&desk.claim);
                        }
                        return Err(format!("cannot prepare a worktree: {why}").into());
                    }
                    // Collecting the edits of a job that was cancelled must not be cancelled itself.
                    desk.claim.tree.cancel = None;
                    let desk = seat.desk.insert(desk);
                    desk.notice_changed_inputs(pool, job.dir.as_deref())?;
                    if !desk.needs(&wanted.setup) {
                        return desk.prepare_steps_git(pool, Some(&job));
                    }
                    desk.prepare_steps_git(pool, None)?;
                    desk.begin_setup(pool, &wanted.setup)
                })
                .await?;
            if seat.desk()?.needs(&checkout.setup) {
                let (setup, job) = (checkout.setup.clone(), attempt.job.clone());
                let succeeded = match attempt.setup(&setup, &seat.desk()?.workplace()).await {
                    Ok(()) => true,
                    Err(instead) if !instead.setup_failed || !seat.desk()?.was_prepared() => return Ok(Err(instead)),
                    // Work that broke the set-up fails its check. Any other job goes ahead, since it may mend that.
                    Err(instead) if is_check(attempt) => {
                        return Ok(Err(Outcome { setup_worked_before: true, ..*instead }.into()));
                    }
                    Err(_) => false,
                };
                let finish = move |seat: &mut Seat, pool: &Pool| {
                    seat.desk()?.end_setup(pool, &setup, succeeded)?;
                    if succeeded {
                        seat.desk()?.save_setup(&job, &setup)?;
                    }
                    seat.desk()?.prepare_steps_git(pool, Some(&job))
                };
                (seat, ()) = self.with(seat, finish).await?;
            }
            (seat.content, seat.had_command) = (content, false);
        } else if seat.content != content {
            return Err("steps that share a worktree must start from the same commit".into());
        }
        if is_agent {
            seat.desk()?.admit_agent()?;
        }
        let place = seat.desk()?.workplace();
        seat.company += 1;
        seat.had_command |= !is_agent;
        Ok(Ok(place))
    }

    pub async fn salvage(&self, name: &str, step: &StepPath) -> Result<Salvage, Broken> {
        let (lane, name, step) = (self.lane(name), name.to_owned(), step.clone());
        let salvage = move |seat: &mut Seat, pool: &Pool| {
            seat.find(pool, &name)?;
            let is_in_lane = seat
                .desk
                .as_ref()
                .and_then(|desk| desk.claim.record.writing.as_ref())
                .is_some_and(|it| it.step == step);
            if !is_in_lane && let Some(claim) = pool.take_back(&name, &step)? {
                seat.desk.take().map_or(Ok(()), |desk| desk.leave(None))?;
                seat.desk.insert(Desk::own(claim)).return_to(&name)?;
            }
            let writing = seat.desk.as_ref().and_then(|desk| desk.claim.record.writing.as_ref());
            if writing.is_none_or(|writing| writing.step != step) {
                return Ok(Salvage::default());
            }
            seat.collect(pool, false)
        };
        Ok(self.with(Arc::clone(&lane.seat).lock_owned().await, salvage).await?.1)
    }

    pub async fn release(&self, name: &str) -> Result<(), Broken> {
        let (lane, wanted) = (self.lane(name), name.to_owned());
        let _turn = lane.turn.write().await;
        let release = move |seat: &mut Seat, pool: &Pool| {
            seat.find(pool, &wanted)?;
            seat.desk.take().map_or(Ok(()), |desk| desk.leave(None))
        };
        let released = self.with(Arc::clone(&lane.seat).lock_owned().await, release).await;
        // Besides the map and this call, only a job that waits for the lane can hold it.
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if Arc::strong_count(&lane) == 2 {
            open.remove(name);
        }
        released.map(drop)
    }

    fn lane(&self, name: &str) -> Arc<Lane> {
        Arc::clone(self.open.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_default())
    }

    /// Works on a seat without holding up other jobs, and hands it back.
    async fn with<T: Send + 'static>(
        &self,
        mut seat: Held,
        work: impl FnOnce(&mut Seat, &Pool) -> Result<T, Broken> + Send + 'static,
    ) -> Result<(Held, T), Broken> {
        let pool = Arc::clone(&self.pool);
        blocking(move || work(&mut seat, &pool).map(|done| (seat, done))).await
    }
}

fn is_check(attempt: &Attempt<'_>) -> bool {
    matches!(&attempt.job.action, Action::Command(command) if command.purpose == Purpose::Measure)
}

impl Seat {
    fn desk(&mut self) -> Result<&mut Desk, Broken> {
        Ok(self.desk.as_mut().ok_or("the worktree was set aside while this step ran")?)
    }

    fn has_clean_caches(&self) -> bool {
        self.desk.as_ref().is_some_and(|desk| desk.claim.record.clean_caches)
    }

    /// Takes over the worktree that the lane had in an earlier process, if it has none in this one.
    fn find(&mut self, pool: &Pool, lane: &str) -> Result<(), Broken> {
        if self.desk.is_none() {
            self.desk = pool.take_over(lane)?.map(Desk::own);
        }
        Ok(())
    }

    /// The job's edits. If they are not all of its work, the worktree is set aside.
    fn collect(&mut self, pool: &Pool, is_command: bool) -> Result<Salvage, Broken> {
        let failed = |why| Salvage { edits: None, stranded: Some(format!("the edits cannot be committed: {why}")) };
        let mut found = self.desk()?.collect(pool, is_command).unwrap_or_else(failed);
        if let Some((why, desk)) = found.stranded.take().and_then(|why| Some((why, self.desk.take()?))) {
            found.stranded = Some(format!("{why}; they are kept in {}", desk.path().display()));
            desk.leave(Some(why))?;
        }
        Ok(found)
    }
}
