//! The files of the black-box test. A retest is independent only if the Developer cannot rewrite them.

use std::collections::BTreeSet;

use super::Project;
use super::fact::Fact;
use super::overlay::Overlay;
use crate::formats::pattern;
use crate::policy::Globs;
use crate::problem::Source;

/// Where the usual tools for end-to-end tests look, although their commands name no path.
const CONVENTIONS: [(&str, &[&str]); 2] = [
    ("playwright", &["playwright.config.*", "e2e", "{test,tests}/e2e"]),
    ("cypress", &["cypress.config.*", "cypress"]),
];

/// Globs of what the black-box command reaches, and the white-box command does not.
pub fn files(overlay: &Overlay, project: &Project) -> Vec<String> {
    let globs = |fact| Globs::try_from(overlay.all(fact)).unwrap_or_default();
    let (sources, tests) = (globs(Fact::SourcePaths), globs(Fact::TestPaths));
    let is_test = |path: &str| {
        tests.matches(path)
            || pattern!(r"(?i)(?:^|[/_.-])(?:tests?|specs?|e2e|smoke|acceptance|black-?box)(?:$|[/_.-])").is_match(path)
    };
    let reach = |fact| Reach::of(&overlay.one(fact).unwrap_or_default(), project);
    let (blackbox, whitebox) = (reach(Fact::BlackBox), reach(Fact::WhiteBox));

    // The command may also name the product that it tries, which stays the Developer's.
    let scripts = blackbox.named.iter().filter(|path| is_test(path) || is_script(path) && !sources.matches(path));
    let own = scripts.chain(blackbox.indirect.iter().filter(|path| is_test(path)));
    let is_shared = |path: &&String| {
        let holds = |other: &String| other == *path || other.starts_with(&format!("{path}/"));
        whitebox.named.iter().chain(&whitebox.indirect).any(holds)
            || !path.contains('/') && ["test", "tests", "spec"].contains(&path.as_str())
    };
    let is_used = |tool: &str| blackbox.text.contains(tool) && !whitebox.text.contains(tool);
    let usual = CONVENTIONS.iter().filter(|(tool, _)| is_used(tool)).flat_map(|(_, globs)| globs.iter());
    own.filter(|path| !is_shared(path))
        .map(|path| globset::escape(path))
        .chain(usual.map(|&it| it.to_owned()))
        .collect()
}

fn is_script(path: &str) -> bool {
    pattern!(r"^(?:scripts?|tools|ci|\.ci)/|\.(?:bats|exp|feature|hurl)$").is_match(path)
}

/// The paths that a command leads to.
struct Reach {
    /// The command, with the package scripts and make recipes that it starts.
    text: String,
    /// The paths in that text.
    named: BTreeSet<String>,
    /// The paths in the shell scripts among those.
    indirect: BTreeSet<String>,
}

impl Reach {
    fn of(command: &str, project: &Project) -> Self {
        let read = |path: &str| {
            let bytes = project.files.read(&format!("{}{path}", project.top)).unwrap_or_default();
            Source::decode(path, &bytes).with_lf()
        };
        let mut text = command.to_owned();
        let manifest: serde_json::Value = serde_json::from_str(&read("package.json")).unwrap_or_default();
        for call in pattern!(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)").captures_iter(command) {
            text.extend(["\n", manifest["scripts"][&call[1]].as_str().unwrap_or_default()]);
        }
        for call in pattern!(r"\b(make|just) ([\w.-]+)").captures_iter(command) {
            let recipes = read(if &call[1] == "make" { "Makefile" } else { "justfile" });
            let after = recipes.lines().skip_while(|line| !line.starts_with(&format!("{}:", &call[2]))).skip(1);
            text.extend(after.take_while(|line| line.starts_with([' ', '\t'])).flat_map(|line| ["\n", line]));
        }
        let named = paths_in(&text, project);
        let scripts = named.iter().filter(|path| path.ends_with(".sh"));
        let indirect = scripts.flat_map(|script| paths_in(&read(script), project)).collect();
        Self { text, named, indirect }
    }
}

fn paths_in(text: &str, project: &Project) -> BTreeSet<String> {
    let words = pattern!(r"[\w./-]+").find_iter(text).map(|word| word.as_str().trim_start_matches("./"));
    let words = words.map(|word| word.trim_end_matches(['/', '.']));
    let paths = words.filter(|word| !word.is_empty() && !word.starts_with('/') && !word.contains(".."));
    paths.filter(|path| project.has(path)).map(str::to_owned).collect()
}
