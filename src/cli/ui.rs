//! `ui`: serves the project's runs to a browser.

use clap::Args;

use super::exit::{Exit, Failure};
use super::{detach, output, project, resume};
use crate::app::{self, Session};
use crate::web::{Continuation, Server};

#[derive(Debug, Args)]
pub struct UiArgs {
    /// Print the address of this run's page: its id, a prefix or suffix of that, or `latest` [default: the list of runs]
    run: Option<String>,
    /// Listen on this port of 127.0.0.1, for example to forward it with ssh [default: a free one]
    #[arg(long, value_name = "PORT")]
    port: Option<u16>,
}

pub fn ui(args: &UiArgs, json: bool) -> Result<Exit, Failure> {
    app::refuse_step()?;
    let project = project::current()?;
    let run = args.run.as_deref().map(|name| project.find_run(Some(name))).transpose()?;
    let server = Server::bind(project, std::env::current_dir()?, args.port, hand_over)?;
    let url = server.address(run.as_ref().map(|run| &run.id));
    if json {
        output::text(&format!("{}\n", serde_json::json!({"url": url})))?;
    } else {
        let advice = "Whoever has this address can act for you, so keep it to yourself.";
        output::text(&format!("{url}\n"))?;
        eprintln!("Open it in a browser. {advice}\nCtrl-C stops the server, and leaves every run going.");
    }
    server.serve()?;
    Ok(Exit::Succeeded)
}

/// Has a `runner` in the background do what was asked on the page, so that the run does not depend on the server.
fn hand_over(session: Session, continuation: &Continuation) -> Result<(), app::Error> {
    let about_change = |item: &Option<String>, note: &str| -> Vec<String> {
        [format!("--note={note}"), "--".to_owned()].into_iter().chain(item.clone()).collect()
    };
    let (verb, arguments) = match continuation {
        Continuation::Resume(request) => ("resume", resume::to_arguments(request)),
        Continuation::Revise { item, note } => ("revise", about_change(item, note)),
        Continuation::Accept { item, note } => ("accept", about_change(item, note)),
        Continuation::Rebase { onto } => ("rebase", onto.iter().map(|onto| format!("--onto={onto}")).collect()),
        Continuation::Cancel => ("cancel", Vec::new()),
    };
    let mut child = detach::start(verb, session, arguments)?;
    // The server may live for days, and must not collect a zombie for each run.
    std::thread::spawn(move || child.wait());
    Ok(())
}
