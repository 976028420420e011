//! `runner ui`: a project's runs in a browser.
//!
//! A request passes through [`server`] (HTTP), [`guard`] (who may ask) and [`routes`], to one of the [`pages`] or
//! [`actions`]. Pages are drawn here from templates. The script in the browser only fetches the same page again and
//! updates what differs, sends forms, and keeps drafts.
//!
//! The server drives no run. It checks a request through `app` and then hands the run to a process of its own, so
//! closing the server stops nothing.

mod actions;
mod diff;
mod guard;
mod pages;
mod reply;
mod routes;
mod server;
mod site;
mod templates;
mod tickets;
mod version;

pub use self::server::Server;
pub use self::site::Continuation;
