//! Which address leads where. A GET only looks, and a POST acts.

use std::borrow::Cow;
use std::collections::HashMap;

use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde::de::DeserializeOwned;

use super::actions;
use super::pages::{launch, review, run, runs, step};
use super::reply::{Refusal, Reply};
use super::site::Site;
use super::templates;
use crate::ids::StepPath;

/// In this header the script names the diff that it shows, so that an update of the page can leave it out.
const SHOWN_DIFF: &str = "runner-shown-diff";

pub fn answer(site: &Site, request: &Parts, body: &[u8]) -> Reply {
    let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
    let query = Query(form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).collect());
    let path = request.uri.path();
    if request.method == Method::POST {
        return post(site, path, &query, body).unwrap_or_else(Reply::from);
    }
    if request.method != Method::GET && request.method != Method::HEAD {
        return Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "This server takes only GET and POST.").into();
    }
    match get(site, path, &query, header(SHOWN_DIFF)) {
        Ok(reply) => reply.unless_known(header("if-none-match")),
        Err(refusal) if header("accept").is_some_and(|types| types.contains("text/html")) => {
            let page = site.render("error.html", None, &refusal.message);
            page.map_or_else(Reply::from, |page| Reply::html(page).with_status(refusal.status))
        }
        Err(refusal) => refusal.into(),
    }
}

fn get(site: &Site, path: &str, query: &Query, shown_diff: Option<&str>) -> Result<Reply, Refusal> {
    let look = || site.look(query.text("run"));
    let (step, ticket) = (query.path("step").unwrap_or_default(), query.path("ticket"));
    let file = || -> Result<review::FileAddress, Refusal> {
        let ticket = ticket.clone().unwrap_or_default();
        Ok(review::FileAddress { ticket, version: query.text("version").to_owned(), file: query.number("file")? })
    };
    match path {
        "/" => runs::page(site),
        "/run" => run::page(site, &look()?),
        "/review" => review::page(site, &look()?, ticket.as_ref(), shown_diff),
        "/lines" => review::lines(site, &look()?, &file()?, query.number("from")?),
        "/patch" => review::patch(site, &look()?, &file()?),
        "/step" => step::page(site, &look()?, &step),
        "/log" => step::file(&look()?, &step, query.number("attempt")?, crate::job::LOG_FILE),
        "/prompt" => step::file(&look()?, &step, query.number("attempt")?, crate::job::PROMPT_FILE),
        "/report" => Ok(Reply::report(site.project.html_report(&look()?.stored)?)),
        "/new" => launch::page(site, query.text("pipeline")),
        _ => templates::asset(path).ok_or_else(no_such_page),
    }
}

fn post(site: &Site, path: &str, query: &Query, body: &[u8]) -> Result<Reply, Refusal> {
    let outcome = match path {
        "/plan" => return launch::plan(site, query.text("pipeline"), parse(body)?),
        "/launch" => actions::launch(site, query.text("fingerprint"))?,
        "/act" => {
            let subject = query.path("step").or(query.path("ticket"));
            actions::act(site, &site.look(query.text("run"))?, subject.as_ref(), parse(body)?)?
        }
        _ => return Err(no_such_page()),
    };
    Ok(Reply::new("application/json", serde_json::json!(outcome).to_string()))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| Refusal::invalid(format!("The request cannot be read: {error}.")))
}

fn no_such_page() -> Refusal {
    Refusal::not_found("There is no such page.")
}

struct Query<'a>(HashMap<Cow<'a, str>, Cow<'a, str>>);

impl Query<'_> {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value)
    }

    fn path(&self, name: &str) -> Option<StepPath> {
        self.0.get(name).map(|value| StepPath::new(value.as_ref()))
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Result<T, Refusal> {
        self.text(name).parse().map_err(|_| Refusal::invalid(format!("The address needs a number as `{name}`.")))
    }
}
