//! What to tell people about a key or value that the language does not have.

use serde_json::{Map, Value};

use super::mistakes::Expected;
use super::subject;
use crate::policy::Globs;
use crate::problem::{Code, Key, KeyPath, Problem, nearest, suggest};
use crate::shape::Shape;

/// What other tools call our keys.
const OTHER_NAMES: [(&str, &str); 23] = [
    ("when", "if condition"),
    ("needs", "depends_on depends after requires"),
    ("phases", "steps jobs stages tasks"),
    ("run", "cmd command script shell sh bash exec"),
    ("dir", "cwd workdir working_directory"),
    ("env", "environment"),
    ("vars", "variables"),
    ("workers", "agents profiles"),
    ("worker", "agent"),
    ("tier", "model"),
    ("on_failure", "continue_on_error on_error"),
    ("timeout", "timeout_minutes"),
    ("max", "max_rounds rounds times retries"),
    ("items", "in over"),
    ("options", "choices enum"),
    ("commands", "allow allowed_tools tools"),
    ("use", "uses"),
    ("let", "locals computed"),
    ("patch", "patches overrides"),
    ("each", "for as"),
    ("where", "if when filter"),
    ("select", "map yield"),
    ("continue_from", "resume session continue_session conversation"),
];

/// Keys of other tools' steps that we write in another way, each with that way.
const OTHER_FORMS: [(&str, &str); 10] = [
    (
        "retry retries max_retries attempts max_attempts max_iterations repeat while",
        "to try again with feedback, put the steps in `loop: {max: 3, steps: […]}`; a flaky `check` takes `reruns: 2`",
    ),
    (
        "next then goto on_success transitions routes",
        "steps run in the order of their list; skip one with `when`, and go back with a `loop`",
    ),
    ("else otherwise switch branches", "write one step for each case, each with its own `when`"),
    (
        "matrix strategy foreach with_items fan_out",
        "write `for_each: {items: vars.NAME, steps: […]}`; the steps see each one as `item`",
    ),
    (
        "approval approve human manual confirm interactive",
        "a person decides at a step of its own: `{id: approve, gate: hard, reason: …}`",
    ),
    ("allow_failure ignore_errors continue_on_error continue_on_fail", "write `on_failure: continue`"),
    (
        "catch on_fail finally always",
        "give the step `on_failure: continue`, and a later one `when: steps.ID.status == 'failed'`",
    ),
    (
        "register output output_format output_schema schema",
        "declare types, as in `outputs: {files: [string]}`, and read them as `steps.ID.outputs.files`",
    ),
    (
        "system system_prompt instructions persona",
        "put it into the step's `prompt`; to add to a bundled prompt, use `append_prompt` in a `patch`",
    ),
    ("context fresh_context", "each worker starts a new conversation, unless `continue_from` names an earlier step"),
];

fn is_among(names: &str, key: &str) -> bool {
    names.split(' ').any(|name| letters(name) == letters(key))
}

/// Whether a key of a profile or tier asks for what only the user's own configuration can give, or for nothing that exists.
pub fn asks_for_too_much(key: &str) -> bool {
    const KEYS: &str = "command cmd args argv arguments extraargs flags options executable exec program bin binary shell \
                        env environment cwd dir directory workdir workingdirectory sandbox permissions permissionmode \
                        approval approvalmode approvalpolicy";
    KEYS.split_whitespace().any(|known| known == letters(key)) || lifts_limits(key)
}

fn lifts_limits(word: &str) -> bool {
    let word = letters(word);
    ["yolo", "bypass", "danger", "full", "unrestricted", "skippermission", "autoapprove"]
        .iter()
        .any(|part| word.contains(part))
}

fn letters(word: &str) -> String {
    word.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// The error for a worker that asks for `what`.
pub fn forbidden(what: &str) -> Problem {
    let (message, help) = if lifts_limits(what)
        || ["sandbox", "permission", "approval"].iter().any(|part| what.contains(part))
    {
        (
            "full access, bypass and YOLO modes cannot be expressed",
            "give `access: write`, and list what the agent may run under `commands`",
        )
    } else {
        (
            "a pipeline cannot set an agent's command, arguments, environment or directory",
            "executables belong under `agents` in your own config.yaml; `commands` lists what an agent may run, and \
             `pass_env` names variables for it",
        )
    };
    Problem::error(Code::ForbiddenSetting, format!("`{what}` is refused: {message}")).help(help)
}

fn is_profile(path: &[Key]) -> bool {
    matches!(path, [Key::Name(top), Key::Name(_)] if top == "workers")
}

/// The problem with `key` in `map`, and the key that it was surely meant to be.
pub fn unknown_key(
    path: &KeyPath,
    key: &str,
    choices: &[String],
    map: &Map<String, Value>,
    schema: &Value,
) -> (Problem, Option<String>) {
    let is_step = choices.iter().any(|choice| choice == "worker") && choices.iter().any(|choice| choice == "id");
    if (is_profile(&path.0) || is_step && map.contains_key("worker")) && asks_for_too_much(key) {
        return (forbidden(key), None);
    }
    let problem = Problem::error(
        Code::UnknownKey,
        format!("{} has no key `{key}`", if is_step { "a step".into() } else { subject(path) }),
    );
    if let Some((_, help)) = OTHER_FORMS.iter().find(|(names, _)| is_step && is_among(names, key)) {
        return (problem.help(*help), None);
    }
    let free = || choices.iter().map(String::as_str).filter(|choice| !map.contains_key(*choice));
    let renamed = OTHER_NAMES.iter().find(|(ours, names)| is_among(names, key) && free().any(|choice| choice == *ours));
    let home = home_of(key, is_step, schema);
    let spelt = nearest(key, free()).filter(|_| home.is_none());
    if let Some(meant) = renamed.map(|(ours, _)| *ours).or(spelt) {
        // Under another name, only these keep their meaning. `agent: claude` does not become a worker.
        let same = renamed.is_none() || !["worker", "tier", "commands"].contains(&meant);
        return (problem.help(format!("did you mean `{meant}`?")), same.then(|| meant.to_owned()));
    }
    let help = match home {
        _ if key.contains('：') => "write `: ` after the key, not a full-width `：`".to_owned(),
        Some(home) => format!("`{key}` belongs {home}; check its indentation"),
        None if map[key].is_null() && key.contains([' ', '.', '!', '?']) => {
            "inside `{…}`, put a value that holds a comma in quotes".to_owned()
        }
        None if is_step => "docs/language.md and `runner schema` list the keys of each kind of step".to_owned(),
        None => suggest(key, choices.iter().map(String::as_str)),
    };
    (problem.help(help), None)
}

/// Where the language does have `key`.
fn home_of(key: &str, in_step: bool, schema: &Value) -> Option<String> {
    let homes = [
        ("Step", "on a step"),
        ("Loop", "inside `loop`"),
        ("ForEach", "inside `for_each`"),
        ("Profile", "in a profile under `workers`"),
        ("Integrate", "inside `integrate`"),
        ("Write", "inside `write`"),
        ("Read", "inside `read`"),
        ("Budget", "inside `budget`"),
    ];
    let has = |rule: &Value| rule["properties"].get(key).is_some();
    let mut inner = homes.iter().skip(in_step.into()).filter(|(name, _)| has(&schema["definitions"][name]));
    inner.next().map(|(_, home)| (*home).to_owned()).or(has(schema).then(|| "at the top of the file".to_owned()))
}

pub fn missing_key(path: &KeyPath, key: &str) -> Problem {
    let help = match key {
        "id" => "name the step, as in `id: build`".to_owned(),
        "each" | "in" => "a list is written `{each: NAME, in: LIST, where: CONDITION, select: VALUE}`".to_owned(),
        "max" => "say how many rounds it may take, as in `max: 3`".to_owned(),
        "from" => {
            "a command is shell text, a list, or `{from: vars.NAME}`; `integrate` is `from` a `for_each`".to_owned()
        }
        key => format!("add `{key}: …`"),
    };
    Problem::error(Code::MissingKey, format!("{} needs `{key}`", subject(path))).help(help)
}

pub fn outdented_steps(body: &KeyPath) -> Problem {
    Problem::error(Code::MisplacedKey, format!("these `steps` stand beside {}, not in it", subject(body)))
        .help("indent them")
}

/// How to write the keys whose type people most often guess wrong.
fn example(path: &KeyPath) -> Option<&'static str> {
    let names: Vec<_> = path.0.iter().map(|key| if let Key::Name(name) = key { name.as_str() } else { "" }).collect();
    Some(match names[..] {
        ["inputs", _] => "write `{type: string}`, or `{default: …}`",
        ["models", _] => "name the agent, as in `{claude: sonnet}`",
        ["workers", _] => "write its settings, as in `{access: write}`, or `{}` for the defaults",
        [.., "publish"] | [.., "publish", "push"] => {
            "write `publish: {push: {}}`, or `pr`, `comment` or `close` with their keys"
        }
        [.., "for_each", "items"] => "it is an expression: name a list in `vars`, or write \"['a', 'b']\"",
        [.., "let", _] => {
            "it is an expression: write a list as \"['a', 'b']\" and text as \"'text'\", or put it in `vars`"
        }
        [.., "", "outputs"] => "give each name a type, as in `{files: [string]}`",
        [.., "", "id"] => "an id is a word, such as `build`",
        _ => return None,
    })
}

pub fn bad_value(path: &KeyPath, value: &Value, expected: &Expected) -> Problem {
    let (name, text) = (subject(path), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let bad = |message: String, help: &str| Problem::error(Code::BadValue, message).help(help);
    if value.is_null() {
        let help = "give it one, or leave the key out; text that starts with `#` needs quotes";
        return Problem::error(Code::WrongType, format!("{name} has no value")).help(example(path).unwrap_or(help));
    }
    match expected {
        Expected::Word(_)
            if name == "`access`" && (lifts_limits(&text) || ["all", "admin", "root"].contains(&&*text)) =>
        {
            forbidden(&if lifts_limits(&text) { format!("access: {text}") } else { "full access".to_owned() })
        }
        Expected::Word(words) => {
            bad(format!("{name} cannot be `{text:.60}`"), &suggest(&text, words.iter().map(String::as_str)))
        }
        Expected::AtLeast(least) => bad(format!("{name} cannot be {text}"), &format!("it must be at least {least}")),
        Expected::AtMost(most) => bad(format!("{name} cannot be {text}"), &format!("it can be at most {most}")),
        Expected::OneKey(keys) => {
            bad(format!("{name} takes exactly one of `{}`", keys.join("`, `")), "write one step for each")
        }
        Expected::Span => {
            bad(format!("`{text:.60}` is not a duration"), "write it like `90s`, `30m` or `8h`, up to a year")
        }
        Expected::Glob if value.is_string() => {
            let reason = Globs::try_from(vec![text.clone()]).err().map(|error| error.kind().to_string());
            bad(format!("`{text:.60}` is not a glob"), &reason.unwrap_or_default())
        }
        Expected::Glob => wrong_type(&name, value, &["string".to_owned()]),
        Expected::Shape => {
            let usual = [
                ("str text", "string"),
                ("integer", "int"),
                ("float", "number"),
                ("boolean", "bool"),
                ("list array", "[string]"),
            ];
            let meant =
                usual.iter().find(|(others, _)| others.split(' ').any(|other| other == text)).map(|(_, ours)| *ours);
            let help = match meant.or(nearest(&text, ["string", "int", "number", "bool"])) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("write {}", Shape::SPELLINGS),
            };
            bad(format!("`{text:.60}` is not a type"), &help)
        }
        Expected::Types(types) => example(path).into_iter().fold(wrong_type(&name, value, types), Problem::help),
    }
}

fn wrong_type(name: &str, value: &Value, types: &[String]) -> Problem {
    let words = types.iter().map(|kind| match kind.as_str() {
        "object" => "a map",
        "array" => "a list",
        "boolean" => "true or false",
        "integer" => "a whole number",
        "number" => "a number",
        _ => "text",
    });
    let expected = words.collect::<Vec<_>>().join(" or ");
    let help = match (types.first().map(String::as_str), value) {
        (Some("string"), Value::Number(_) | Value::Bool(_)) => "put it in quotes, which keeps its spelling".to_owned(),
        (Some("string"), Value::Object(_)) => "put text that holds `: ` in quotes".to_owned(),
        (Some("string"), Value::Array(_)) => "put text that starts with `[` in quotes".to_owned(),
        (Some("array"), Value::String(text)) => format!("write `[{:.60}]`", Value::from(text.trim()).to_string()),
        (Some("array"), Value::Object(_)) => "start each item with `- `".to_owned(),
        (Some("boolean"), _) => "write `true` or `false`, without quotes".to_owned(),
        (Some("integer" | "number"), Value::String(_)) => "write only the digits, without quotes".to_owned(),
        (Some("object"), _) => "write it as `key: value` lines".to_owned(),
        _ => format!("write {expected}"),
    };
    Problem::error(Code::WrongType, format!("{name} must be {expected}, not {}", kind_of(value))).help(help)
}

pub fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_f64() => "a decimal number",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
