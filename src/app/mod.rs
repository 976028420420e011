//! What a person can do with a project: plan, launch, resume, decide, review, steer, cancel, inspect and clean.
//!
//! Every front end goes through this module, so the rules here hold for all of them. It prints nothing, reads no
//! arguments and installs no signal handler: it takes typed requests and returns values for a front end to show.
//!
//! Start from a [`Project`]. Launching or resuming gives a [`Session`], which holds the run's lock, and
//! [`Session::drive`] takes the run as far as it can go.

mod cancel;
mod clean;
mod decide;
mod error;
mod executors;
mod inbox;
mod inspect;
mod items;
mod launch;
mod person;
mod preflight;
mod project;
mod resume;
mod review;
mod session;
mod steer;
mod watch;

pub use self::cancel::Cancellation;
pub use self::clean::{CleanItem, CleanReport, CleanRequest};
pub use self::decide::{Decided, GateAnswer, open_gates};
pub use self::error::{Error, ErrorKind};
pub use self::executors::require_fleet_support;
pub use self::inspect::{DamagedRun, RunList, StoredRun, all_runs};
pub use self::person::{refuse_step, require_person};
pub use self::project::Project;
pub use self::resume::{Replanned, ResumeRequest, Resumed};
pub use self::session::{DriveOptions, Session, StopTokens};
pub use self::steer::Delivered;
pub use self::watch::{WatchedRun, Watcher};
pub use crate::engine::Observer;
