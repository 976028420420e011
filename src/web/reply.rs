//! What the server answers, with the headers that keep a page from running or loading anything foreign.

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Response, StatusCode};

use crate::app::{self, ErrorKind};
use crate::problem::Problem;
use crate::redact::Redactor;
use crate::report::diagnostics;
use crate::{credentials, digest};

/// No inline script or style is allowed, so even a mistake in escaping could run nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// The static report has its styles inline, and no script at all.
const REPORT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; \
                             frame-ancestors 'none'";

pub struct Reply {
    status: StatusCode,
    media_type: &'static str,
    policy: &'static str,
    tag: Option<String>,
    body: Bytes,
}

impl Reply {
    pub fn new(media_type: &'static str, body: impl Into<Bytes>) -> Self {
        Self { status: StatusCode::OK, media_type, policy: POLICY, tag: None, body: body.into() }
    }

    pub fn html(page: String) -> Self {
        Self::new("text/html; charset=utf-8", page)
    }

    pub fn report(page: String) -> Self {
        Self { policy: REPORT_POLICY, ..Self::html(page) }
    }

    pub fn text(text: impl Into<Bytes>) -> Self {
        Self::new("text/plain; charset=utf-8", text)
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Gives the reply a tag, and leaves its body out if the client says that it has the one with that tag.
    pub fn unless_known(self, known: Option<&str>) -> Self {
        let tag = format!("\"{:.24}\"", digest::of_bytes(&self.body));
        match known == Some(tag.as_str()) {
            true => Self { status: StatusCode::NOT_MODIFIED, tag: Some(tag), body: Bytes::new(), ..self },
            false => Self { tag: Some(tag), ..self },
        }
    }

    pub fn into_response(self) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::new(self.body));
        *response.status_mut() = self.status;
        let headers = [
            ("content-type", self.media_type),
            ("content-security-policy", self.policy),
            ("x-content-type-options", "nosniff"),
            ("cross-origin-resource-policy", "same-origin"),
            ("cross-origin-opener-policy", "same-origin"),
            // Every address holds the token, so none may reach another site or the browser's cache.
            ("referrer-policy", "same-origin"),
            ("cache-control", "no-store"),
        ];
        for (name, value) in headers {
            response.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        }
        if let Some(tag) = self.tag.and_then(|tag| HeaderValue::try_from(tag).ok()) {
            response.headers_mut().insert(hyper::header::ETAG, tag);
        }
        response
    }
}

/// Why a request was not carried out, in words for a person.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// The page no longer shows things as they are.
    pub fn outdated(what: &str) -> Self {
        let message = format!("{what} has changed since this page was drawn, so nothing was done. Look at it again.");
        Self::new(StatusCode::CONFLICT, message)
    }
}

impl From<app::Error> for Refusal {
    fn from(error: app::Error) -> Self {
        let status = match error.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::PlanChanged => StatusCode::CONFLICT,
            ErrorKind::Broken => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let text = diagnostics::draw(&diagnostics::place(&error.problems), false);
        Self::new(status, Redactor::new(&credentials::to_mask(&Default::default())).mask(text.trim_end()))
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        app::Error::from(problem).into()
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        Self::text(refusal.message + "\n").with_status(refusal.status)
    }
}
