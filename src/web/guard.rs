//! Who may ask: only a browser that was given the printed address.
//!
//! The token travels in the query of every address. A cookie would not do, because browsers send a cookie of 127.0.0.1
//! to every port there, also to a server that an agent has started.

use hyper::StatusCode;
use hyper::header::{HOST, ORIGIN};
use hyper::http::request::Parts;

use super::reply::Refusal;
use crate::digest;

pub struct Guard {
    pub port: u16,
    /// It exists only in this process's memory, and in the address that was printed.
    pub token: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self, getrandom::Error> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)?;
        Ok(Self { port, token: hex::encode(random) })
    }

    /// `is_step` says that the request comes from a process which a step of a run has started.
    pub fn admit(&self, request: &Parts, is_step: bool) -> Result<(), Refusal> {
        let refuse = |message: &str| Err(Refusal::new(StatusCode::FORBIDDEN, message));
        let values = |name| request.headers.get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
        // A foreign name that resolves to 127.0.0.1 would make that site's pages the same origin as ours.
        if values(HOST).count() != 1 || !values(HOST).all(|host| self.is_own(host)) {
            return refuse("This server answers only under the address that `runner ui` printed.");
        }
        if !values(ORIGIN).all(|origin| origin.strip_prefix("http://").is_some_and(|host| self.is_own(host))) {
            return refuse("This server answers only its own pages.");
        }
        // A step could have found the address, for example in the browser's history.
        if is_step {
            return refuse("A step of a run cannot act for a person.");
        }
        let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        // Hashes are compared, so that the time which a comparison takes says nothing about the token.
        let expected = digest::of_bytes(&self.token);
        if !query.any(|(name, value)| name == "token" && digest::of_bytes(value.as_bytes()) == expected) {
            return refuse("Open the whole address that `runner ui` printed. It is a new one at each start.");
        }
        Ok(())
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port == self.port.to_string()
    }
}
