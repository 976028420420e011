//! The templates, styles and script, which are all part of the binary.

use std::sync::LazyLock;

use minijinja::{Environment, Value};
use serde::Serialize;

use super::reply::Reply;
use crate::report::{self, printable};

const TEMPLATES: &[(&str, &str)] = &[
    ("diff.html", include_str!("templates/diff.html")),
    ("error.html", include_str!("templates/error.html")),
    ("forms.html", include_str!("templates/forms.html")),
    ("layout.html", include_str!("templates/layout.html")),
    ("lines.html", include_str!("templates/lines.html")),
    ("new.html", include_str!("templates/new.html")),
    ("plan.html", include_str!("templates/plan.html")),
    ("review.html", include_str!("templates/review.html")),
    ("run.html", include_str!("templates/run.html")),
    ("runs.html", include_str!("templates/runs.html")),
    ("step.html", include_str!("templates/step.html")),
    ("widgets.html", include_str!("templates/widgets.html")),
];

pub fn render(name: &str, context: &impl Serialize) -> Result<String, minijinja::Error> {
    static ENGINE: LazyLock<Environment<'static>> =
        LazyLock::new(|| engine().expect("the tests render every template"));
    ENGINE.get_template(name)?.render(crate::template::value(context))
}

/// The engine of the static report, which escapes every value, with our templates added.
fn engine() -> Result<Environment<'static>, minijinja::Error> {
    let mut engine = report::html::engine()?;
    engine.add_filter("encode", |text: &str| encode(text));
    // No template has to remember to take escape codes and reordering marks out of the text that it shows.
    engine.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() && !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) => {
            minijinja::escape_formatter(out, state, &Value::from(printable(text)))
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    for &(name, source) in TEMPLATES {
        engine.add_template(name, source)?;
    }
    Ok(engine)
}

/// `text` as a value in the query of an address.
pub fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// The file with this address, if it is one that pages load.
pub fn asset(path: &str) -> Option<Reply> {
    let (media_type, text) = match path {
        "/report.css" => ("text/css; charset=utf-8", report::html::STYLE),
        "/ui.css" => ("text/css; charset=utf-8", include_str!("assets/ui.css")),
        "/page.js" => ("text/javascript; charset=utf-8", include_str!("assets/page.js")),
        "/review.js" => ("text/javascript; charset=utf-8", include_str!("assets/review.js")),
        "/icon.svg" => ("image/svg+xml", include_str!("assets/icon.svg")),
        _ => return None,
    };
    Some(Reply::new(media_type, text))
}
