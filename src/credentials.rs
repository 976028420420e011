//! Tells credentials from other variables and settings, by their names and by the look of their values.

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;

use regex::Regex;

/// A shorter value is too likely to stand in ordinary text to be masked.
const SHORTEST_VALUE: usize = 8;
/// From this length on, even a value of small letters alone is no ordinary word.
const LONGER_THAN_A_WORD: usize = 14;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = r"PASSWORD|PASSWD|PASSPHRASE|API_?KEY|ACCESS_?KEY|PRIVATE_?KEY|CREDENTIAL|CONNECTION_?STRING";
    let ending_a_word = r"(TOKEN|SECRET)S?([^A-Z]|$)";
    let last_word = r"[^A-Z](KEYS?|PASS|PWD|PAT|AUTH|JWT|DSN|COOKIE|WEBHOOK(_URL)?)$|^(BW|OP)_SESSION";
    pattern(&format!("(?i-u){anywhere}|{ending_a_word}|{last_word}").replace("[^A-Z]", "[_:./0-9-]"))
});

/// The forms in which well-known services issue their keys.
static ISSUED_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let prefixes = "gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(live|test)_|xox[abprs]-|npm_|pypi-|hf_|AKIA|ASIA|AIza";
    pattern(&format!(r"(?-u)^({prefixes})[\w-]{{16,}}$|^eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+$|-----BEGIN [A-Z ]*PRIVATE KEY"))
});

static URL_WITH_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"://[^/:@\s]*:(?<password>[^/@\s]+)@(?<host>\[[^\]]*\]|[^/:?\s]*)"));

/// The variables of this process's environment that no step gets unless it lists them, with their values.
pub fn in_environment() -> BTreeMap<String, String> {
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables.filter(|(name, value)| is_credential(name, value)).collect()
}

/// The values that no output may show: those of `secrets`, and the credentials of the environment.
pub fn to_mask(secrets: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let found = variables.filter_map(|(name, value)| Some((name.clone(), secret_part(&name, &value)?.to_owned())));
    found.chain(secrets.clone()).collect()
}

pub fn is_credential(name: &str, value: &str) -> bool {
    // Numbers and switches, as in `MAX_TOKENS=4096` or `USE_AUTH=true`, are settings.
    let is_setting = value.len() < SHORTEST_VALUE
        && (value.bytes().all(|byte| byte.is_ascii_digit()) || ["true", "false"].contains(&&*value.to_lowercase()));
    // A database on this machine is one that checks are meant to reach, and without the proxy nothing is reached.
    let opens_another_machine = URL_WITH_PASSWORD.captures(value).is_some_and(|url| {
        !["", "localhost", "127.0.0.1", "[::1]"].contains(&&url["host"]) && !name.to_lowercase().ends_with("_proxy")
    });
    (NAME.is_match(name) && !is_setting) || ISSUED_KEY.is_match(value) || opens_another_machine
}

/// The part of a named value that is secret, unless it is too ordinary to be recognised elsewhere.
pub fn secret_part<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let password = URL_WITH_PASSWORD.captures(value).and_then(|url| url.name("password"));
    let secret = match password {
        Some(password) => password.as_str(),
        None if NAME.is_match(name) || ISSUED_KEY.is_match(value) => value,
        None => return None,
    };
    let is_word = secret.len() < LONGER_THAN_A_WORD && secret.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_path = secret.starts_with("./") || secret.starts_with("~/") || std::path::Path::new(secret).exists();
    (secret.len() >= SHORTEST_VALUE && !is_word && !is_path).then_some(secret)
}

/// The password or the token before the `@` of a URL.
pub fn in_login_of_url(url: &str) -> Option<&str> {
    let (login, _) = url.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    secret_part("", url).or(login.split(':').find(|part| looks_random(part)))
}

/// The keys in a URL's login, path or query.
fn in_url(url: &str) -> impl Iterator<Item = &str> {
    let after_host =
        url.split_once("://").and_then(|(_, rest)| rest.split_once(['/', '?'])).map_or("", |(_, rest)| rest);
    let is_key = |part: &&str| part.len() >= 16 && part.contains(|c: char| c.is_ascii_digit()) && looks_random(part);
    in_login_of_url(url).into_iter().chain(after_host.split(['/', '?', '&', '=']).filter(is_key))
}

/// The secret values in a file of settings. In a `.env` file, any value that looks made up at random counts.
pub fn in_file<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?<name>[\w:./-]+)["']?[ \t]*[=:][ \t]*(?:"(?<a>[^"\r\n]*)"|'(?<b>[^'\r\n]*)'|(?<c>[^\s,{\[]+))"#)
    });
    // In a `.env` file, a value without quotes may hold any sign.
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?<name>[\w:./-]+)["']?[ \t]*[=:][ \t]*(?:"(?<a>[^"\r\n]*)"|'(?<b>[^'\r\n]*)'|(?<c>[^\s{\[]\S*))"#)
    });
    static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[A-Za-z0-9+/=]{32,}"));
    let is_dotenv = name.rsplit('/').next().is_some_and(|file| file.split('.').any(|part| part.starts_with("env")));
    let mut found = Vec::new();
    for setting in if is_dotenv { &VARIABLE } else { &SETTING }.captures_iter(text) {
        let Some(value) = ["a", "b", "c"].iter().find_map(|quoting| setting.name(quoting)) else { continue };
        let random = Some(value.as_str()).filter(|value| is_dotenv && looks_random(value));
        match secret_part(&setting["name"], value.as_str()).or(random) {
            Some(secret) => found.push(secret),
            None => found.extend(in_url(value.as_str()).filter(|_| is_dotenv)),
        }
    }
    // A private key, or a file that holds nothing but one value.
    if text.contains("PRIVATE KEY") {
        found.extend(KEY_LINE.find_iter(text).map(|line| line.as_str()));
    } else if looks_random(text.trim()) && found.is_empty() && !SETTING.is_match(text.trim().trim_end_matches('=')) {
        found.push(text.trim());
    }
    found
}

/// Whether a value is unlike a word, a number, a version, an address or a path.
fn looks_random(value: &str) -> bool {
    let is_place = value.contains("://") || value.starts_with(['/', '.', '~', '$']) || value.contains(['.', '@']);
    let is_random = |run: &str| {
        let has = |kind: fn(&u8) -> bool| run.as_bytes().iter().any(kind);
        has(u8::is_ascii_alphabetic) && (run.len() >= 16 || has(u8::is_ascii_digit) && run.len() >= SHORTEST_VALUE)
    };
    !is_place
        && !value.contains(char::is_whitespace)
        && value.len() > 10
        && value.split(['-', '_', '/', ':']).any(is_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_known_by_name_or_by_value() {
        let names = "AWS_SECRET_ACCESS_KEY GITHUB_TOKEN PGPASSWORD OPENAI_API_KEY npm_config__authToken STRIPE_KEY \
                     GOOGLE_APPLICATION_CREDENTIALS MYSQL_PWD SENTRY_DSN SLACK_WEBHOOK_URL CLIENT_SECRET_2";
        for name in names.split(' ') {
            assert!(is_credential(name, "some value"), "{name}");
        }
        for name in "PWD PATH SSH_AUTH_SOCK GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM GIT_CONFIG_KEY_0 KEYMAP".split(' ') {
            assert!(!is_credential(name, "some value"), "{name}");
        }
        assert!(is_credential("MINE", "ghp_0123456789abcdefghij") && is_credential("DB", "pg://a:b@db.example/c"));
        assert!(!is_credential("MAX_TOKENS", "4096") && !is_credential("DB", "pg://a:b@localhost:5432/c"));
    }

    #[test]
    fn a_file_gives_its_secrets_and_none_of_its_ordinary_settings() {
        let dotenv = "\u{feff}NODE_ENV=development\r\nexport API_KEY=\"abc def 123\"\r\nURL=http://localhost:3000\n\
                      DB=postgres://me:s3cr3t-word@db/x\nREGION=eu-central-1\nSALT=hunter2hunter2 # mine\nPASSWORD=postgres\n";
        assert_eq!(in_file("app/.env.local", dotenv), ["abc def 123", "s3cr3t-word", "hunter2hunter2"]);
        assert_eq!(in_file("a.json", r#"{"name": "hunter2hunter2", "token": "t0ken-value"}"#), ["t0ken-value"]);
        let dotenv = "MODEL=text-embedding-3-small\nROLE=eyJhbGc.eyJyb2xl.c2ln\nDB_PASSWORD=k7{a,b-madeup\n\
                      RPC=https://rpc.example/v2?key=a1b2c3d4e5f6g7h8\nINDEX=https://madeUp123token@pypi.example/simple\n";
        assert_eq!(
            in_file(".env", dotenv),
            ["eyJhbGc.eyJyb2xl.c2ln", "k7{a,b-madeup", "a1b2c3d4e5f6g7h8", "madeUp123token"]
        );
        assert_eq!(in_file("master.key", "0123456789abcdef\n"), ["0123456789abcdef"]);
    }
}
