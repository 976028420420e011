//! What a person does on a page. Each action first makes sure that the page showed things as they are now.

use std::fmt::Write as _;

use serde::{Deserialize, Serialize};

use super::reply::Refusal;
use super::site::{Continuation, Site};
use super::tickets::{Ticket, Tickets};
use super::version;
use crate::app::{self, Cancellation, GateAnswer, ResumeRequest, WatchedRun};
use crate::ids::{RunStatus, StepPath};
use crate::journal::NextAction;
use crate::plan::Request;
use crate::report::View;
use crate::store::RunFolder;

/// A form as the script sends it.
#[derive(Debug, Deserialize)]
pub struct Form {
    action: Action,
    /// The version that the form was drawn with.
    seen: String,
    #[serde(default)]
    note: String,
    /// One of a gate's options, by its number.
    choice: Option<String>,
    /// Whether a parked run is resumed once its gate is answered.
    #[serde(default)]
    go_on: bool,
    #[serde(default)]
    onto: String,
    #[serde(default)]
    comments: Vec<LineComment>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Approve,
    Reject,
    Revise,
    Accept,
    Skip,
    Tell,
    Resume,
    /// Resumes, and vouches that an interrupted step did its work.
    Done,
    Rebase,
    Cancel,
}

#[derive(Debug, Deserialize)]
struct LineComment {
    file: String,
    line: usize,
    /// Whether the change removes the line, whose number is then that of the old file.
    removed: bool,
    code: String,
    text: String,
    /// The version of the diff on which it was written.
    version: String,
}

/// What came of an action.
#[derive(Debug, Serialize)]
pub struct Outcome {
    message: String,
    /// The page to go to.
    location: Option<String>,
}

/// Launches exactly the plan with this fingerprint, or nothing.
pub fn launch(site: &Site, fingerprint: &str) -> Result<Outcome, Refusal> {
    if fingerprint.len() != 64 || !fingerprint.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(Refusal::invalid("A launch needs the whole fingerprint of a plan."));
    }
    let launch = site.project.prepare_reviewed_launch(fingerprint, Request::default())?;
    launch.check_fleet_server()?;
    let session = launch.start()?;
    let run = session.folder().id.clone();
    (site.hand_over)(session, &Continuation::Resume(ResumeRequest::default()))?;
    Ok(Outcome { message: format!("{run} is launched."), location: Some(format!("/run?{}", site.query(Some(&run)))) })
}

/// Carries out a form about a run. `subject` is the step or the ticket that it is about, if it is about one.
pub fn act(site: &Site, run: &WatchedRun, subject: Option<&StepPath>, form: Form) -> Result<Outcome, Refusal> {
    let (facts, folder) = (run.stored.view(), &run.stored.folder);
    app::require_person(folder)?;
    let view = View::new(&facts);
    let task = Task { site, run, folder, form: &form };
    let path = || subject.ok_or_else(|| Refusal::invalid("The request does not say what it is about."));
    let message = match form.action {
        Action::Approve | Action::Reject => task.decide(path()?)?,
        Action::Revise | Action::Accept => task.review(Tickets::of(&view, run).find(path()?)?)?,
        Action::Skip => task.skip(Tickets::of(&view, run).find(path()?)?)?,
        Action::Tell => task.tell(path()?)?,
        Action::Resume | Action::Done => task.resume(&view, subject)?,
        Action::Rebase => task.rebase()?,
        Action::Cancel => task.cancel()?,
    };
    Ok(Outcome { message, location: None })
}

struct Task<'a> {
    site: &'a Site,
    run: &'a WatchedRun,
    folder: &'a RunFolder,
    form: &'a Form,
}

impl Task<'_> {
    fn require_seen(&self, version: &str, what: &str) -> Result<(), Refusal> {
        if self.form.seen == version { Ok(()) } else { Err(Refusal::outdated(what)) }
    }

    /// The note, with this process's secrets masked: it travels on as an argument, which others can read.
    fn note(&self) -> Option<String> {
        let note = self.form.note.trim();
        (!note.is_empty()).then(|| self.run.redactor.mask(note).into_owned())
    }

    fn decide(&self, gate: &StepPath) -> Result<String, Refusal> {
        self.require_seen(&version::gate(self.run, gate), "The question, or the work that it is about,")?;
        let approved = self.form.action == Action::Approve;
        let ask = self.run.stored.state.steps.get(gate).and_then(|step| step.ask.as_ref());
        let ask = ask.ok_or_else(|| Refusal::not_found("The run has no such gate."))?;
        let option = |number: &String| {
            let option = number.parse::<usize>().ok().and_then(|number| ask.options.get(number.checked_sub(1)?));
            option.cloned().ok_or_else(|| Refusal::invalid("The gate has no such option."))
        };
        let choice = self.form.choice.as_ref().filter(|_| approved).map(option).transpose()?;
        if approved && self.note().is_none() {
            if ask.needs_note {
                return Err(Refusal::invalid("This gate is approved only with a note."));
            } else if choice.is_none() && !ask.options.is_empty() {
                return Err(Refusal::invalid("Choose one of the options, or answer in a note."));
            }
        }
        let answer = GateAnswer { approved, note: self.note(), choice };
        let decided = self.site.project.decide(self.folder, gate.as_str(), answer)?;
        let verb = if approved { "Approved" } else { "Rejected" };
        Ok(match decided.next {
            None => format!("{verb}."),
            Some(_) if !self.form.go_on => format!("{verb}. The run acts on it when you resume it."),
            Some(_) => match self.go_on(ResumeRequest::default()) {
                Ok(()) => format!("{verb}, and the run goes on."),
                Err(refusal) => format!("{verb}, but the run did not go on:\n{}", refusal.message),
            },
        })
    }

    fn review(&self, ticket: &Ticket) -> Result<String, Refusal> {
        self.require_seen(&version::change(ticket), "The diff")?;
        let (project, folder) = (&self.site.project, self.folder.clone());
        let item = (!ticket.is_whole_run()).then(|| ticket.main.to_string());
        if self.form.action == Action::Accept {
            let note = self.note().ok_or_else(|| Refusal::invalid("Say why you accept the work."))?;
            let session = project.accept(folder, item.as_deref(), &note)?.session;
            (self.site.hand_over)(session, &Continuation::Accept { item, note })?;
            return Ok("Accepted. Its checks run again.".to_owned());
        }
        let note = self.run.redactor.mask(&revision_note(self.form)).into_owned();
        if note.is_empty() {
            return Err(Refusal::invalid("Comment on a line, or say what should change."));
        }
        let session = project.revise(folder, item.as_deref(), &note)?.session;
        (self.site.hand_over)(session, &Continuation::Revise { item, note })?;
        Ok("Your request is with the implementer. The work is then checked and reviewed again.".to_owned())
    }

    fn skip(&self, ticket: &Ticket) -> Result<String, Refusal> {
        self.require_seen(&version::progress(ticket), "The ticket")?;
        let item = if ticket.branch.is_some() { ticket.main.as_str() } else { &ticket.key };
        let skipped = self.site.project.skip(self.folder, item, self.note().as_deref())?;
        let more = if skipped.next.is_some() { " The run acts on it when you resume it." } else { "" };
        Ok(format!("{} is skipped, with the tickets that need it.{more}", ticket.key))
    }

    fn tell(&self, worker: &StepPath) -> Result<String, Refusal> {
        self.require_seen(&version::call(self.run, worker), "What the agent is doing")?;
        let text = self.note().ok_or_else(|| Refusal::invalid("Say what the agent should know."))?;
        self.site.project.tell(self.folder, Some(worker.as_str()), &text)?;
        Ok("The agent has your message, and keeps its edits.".to_owned())
    }

    /// Resumes the run. For a `step` that holds it up or has failed, it adds whatever that step needs.
    fn resume(&self, view: &View, step: Option<&StepPath>) -> Result<String, Refusal> {
        self.require_seen(&version::run(self.run), "The run")?;
        let gates = view.gates().into_iter().map(|gate| (gate.path, gate.action));
        let mut needs = gates.chain(view.failures().into_iter().map(|failure| (failure.path, failure.action)));
        let need = step.map(|step| needs.find(|(path, _)| *path == step).ok_or_else(|| Refusal::outdated("The step")));
        let mut request = ResumeRequest::default();
        match need.transpose()? {
            Some((path, _)) if self.form.action == Action::Done => {
                (request.done, request.note) = (vec![path.to_string()], self.note());
            }
            Some((_, NextAction::Redo { step })) => {
                (request.redo, request.note) = (vec![step.to_string()], self.note())
            }
            Some((_, NextAction::Allow { grants })) => request.allow = grants,
            Some((_, NextAction::RaiseBudget { cap })) => request.budget = vec![cap],
            Some((_, NextAction::Resume | NextAction::Approve { .. } | NextAction::ReadReport)) | None => {}
        }
        self.go_on(request)?;
        Ok("The run goes on.".to_owned())
    }

    fn go_on(&self, request: ResumeRequest) -> Result<(), Refusal> {
        let session = self.site.project.resume(self.folder.clone(), &request)?.session;
        Ok((self.site.hand_over)(session, &Continuation::Resume(request))?)
    }

    fn rebase(&self) -> Result<String, Refusal> {
        self.require_seen(&version::run(self.run), "The run")?;
        let onto = Some(self.form.onto.trim().to_owned()).filter(|onto| !onto.is_empty());
        let session = self.site.project.rebase(self.folder.clone(), onto.as_deref())?.session;
        (self.site.hand_over)(session, &Continuation::Rebase { onto })?;
        Ok("The work is being moved to its new base, and checked again.".to_owned())
    }

    fn cancel(&self) -> Result<String, Refusal> {
        self.require_seen(&version::run(self.run), "The run")?;
        match self.site.project.request_cancel(self.folder.clone())? {
            Cancellation::Over(run) if run.status() != RunStatus::Cancelled => {
                return Ok(format!("The run had already ended as {}.", run.status()));
            }
            Cancellation::Over(_) => {}
            Cancellation::Unfinished(session) => (self.site.hand_over)(*session, &Continuation::Cancel)?,
        }
        Ok("The run is cancelled, and its work is kept.".to_owned())
    }
}

/// A person's general note and all their comments on lines, as the one note of a `revise`.
fn revision_note(form: &Form) -> String {
    let mut note = form.note.trim().to_owned();
    for comment in form.comments.iter().filter(|comment| !comment.text.trim().is_empty()) {
        let LineComment { file, line, code, text, .. } = comment;
        let which = match (comment.version == form.seen, comment.removed) {
            (false, _) => " of an earlier version",
            (true, true) => " of the old file, which the change removes",
            (true, false) => "",
        };
        let _ = write!(note, "\n\n{file}, line {line}{which}:\n> {}\n{}", code.trim(), text.trim());
    }
    note.trim().to_owned()
}
