//! Keeps inputs, tickets and agents' answers from becoming code.

use super::scope::RESERVED;
use super::{Checker, Want};
use crate::pipeline::{Command, Regenerate, Setting, Step, Template};
use crate::problem::{Code, KeyPath, Place, Problem, nearest};
use crate::template::analysis::{Kind, Origin, Type, stray_template};
use crate::template::is_template;

pub const SHELL_HELP: &str = "pass the value in `env` and write \"$NAME\", or make it an item of an argv list";

const SHELLS: &str = "sh bash dash zsh ksh ash fish csh tcsh";
/// Interpreters, with the letter or word of each option whose value is a program.
const INTERPRETERS: [(&str, &str); 6] = [
    ("python pypy su", "c --command"),
    ("node nodejs bun", "e p --eval --print"),
    ("perl", "e E"),
    ("ruby lua osascript Rscript", "e"),
    ("php", "r"),
    ("pwsh powershell", "c -Command"),
];
/// Programs that run the first word they are given.
const LAUNCHERS: &str = "env exec eval command sudo doas nohup nice setsid time timeout xargs npx uvx";

/// Whether a dotted reference starts with one of our names, an item's name, or a near miss such as `input.task`.
pub fn names_ours(reference: &str, scope: &[&str]) -> bool {
    let (root, rest) = reference.split_once('.').unwrap_or((reference, ""));
    RESERVED.contains(&root)
        || root == "item"
        || scope.contains(&root)
        || (!rest.is_empty() && nearest(root, RESERVED).is_some())
}

/// Whether `word` names one of the programs in `list`, in any folder and at any version.
fn among(list: &str, word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    list.split(' ').any(|known| known == name)
}

impl Checker<'_> {
    /// A `run` or a `check`, with the keys that all commands take.
    pub(super) fn command_step(&mut self, step: &Step, command: &Command, command_at: &KeyPath, at: &KeyPath) {
        self.command(command, command_at);
        for (name, value) in step.env.iter().flatten() {
            self.variable_name(name, Place::Key(at.key("env").key(name)));
            self.template(value, &at.key("env").key(name));
        }
        self.templates(at, [("dir", step.dir.as_ref()), ("stdin", step.stdin.as_ref())]);
        let deeper = |depth: usize, name| match name {
            "" | "." => Some(depth),
            ".." => depth.checked_sub(1),
            _ => Some(depth + 1),
        };
        if step.dir.as_deref().is_some_and(|dir| !is_template(dir) && dir.split('/').try_fold(0, deeper).is_none()) {
            let outside = Problem::error(Code::BadValue, "`dir` leads out of the workspace");
            self.at_value(&at.key("dir"), outside.help("name a folder from the top of the project"));
        }
        let words: Vec<&str> = match command {
            Command::Shell(text) => text.split_whitespace().collect(),
            Command::Argv(items) => items.iter().map(|item| &**item).collect(),
            Command::From { .. } => Vec::new(),
        };
        let runs_its_input = words.split_first().is_some_and(|(program, rest)| {
            among(SHELLS, program) && rest.iter().all(|word| word.starts_with('-') && !word.contains('c'))
        });
        if runs_its_input && step.stdin.as_deref().is_some_and(is_template) {
            let problem = Problem::error(Code::UnsafeCommand, "the shell would run this template as its script");
            self.at_value(&at.key("stdin"), problem.help(SHELL_HELP));
        }
    }

    pub(super) fn command(&mut self, command: &Command, at: &KeyPath) {
        let empty = || {
            Problem::error(Code::BadValue, "the command is empty")
                .help("write shell text, or a program and its arguments")
        };
        match command {
            Command::Shell(text) if text.trim().is_empty() => self.at_value(at, empty()),
            Command::Shell(text)
                if text.strip_prefix("vars.").is_some_and(|name| self.loaded.pipeline.vars.contains_key(name)) =>
            {
                let problem =
                    Problem::error(Code::BadValue, format!("the shell would look for a program called `{}`", text.0));
                self.at_value(at, problem.help(format!("write `{{from: {}}}`", text.0)));
            }
            Command::Shell(text) => {
                let names = self.scope.names.iter().map(|(name, _)| name.as_str());
                let names: Vec<_> = names.chain(self.scope.locals.names()).collect();
                if let Some(bytes) = stray_template(text, &|name| names_ours(name, &names)) {
                    let help = match crate::template::sole_expression(text)
                        .filter(|sole| sole.starts_with("vars.") || sole.starts_with("data."))
                    {
                        Some(sole) => format!("write `{{from: {sole}}}`"),
                        None => SHELL_HELP.to_owned(),
                    };
                    self.within(
                        at,
                        bytes,
                        Problem::error(Code::UnsafeCommand, "shell text is never a template").help(help),
                    );
                }
            }
            Command::Argv(items) if items.is_empty() => self.at_value(at, empty()),
            Command::Argv(items) => self.argv(items, at),
            Command::From { from, args } => {
                let gives = self.expression(from, &at.key("from"));
                if let Kind::Number | Kind::Map(_) | Kind::Record(_) = gives.kind {
                    let noun = gives.kind.noun().unwrap_or_default();
                    let problem =
                        Problem::error(Code::WrongType, format!("a command is text or a list, but this gives {noun}"));
                    self.at_value(&at.key("from"), problem.help("name one command"));
                } else {
                    self.trusted(&gives, &at.key("from"));
                }
                args.iter()
                    .enumerate()
                    .for_each(|(index, item)| drop(self.template(item, &at.key("args").index(index))));
            }
        }
    }

    fn argv(&mut self, items: &[Template], at: &KeyPath) {
        let program =
            items.first().filter(|first| first.contains([' ', '，']) && !first.contains('/') && !is_template(first));
        if let Some(program) = program {
            let problem =
                Problem::error(Code::BadValue, format!("all of `{:.60}` would be the program's name", program.0));
            self.at_value(
                &at.index(0),
                problem.help("put a plain comma between the words, or write shell text without brackets"),
            );
        }
        let mut code = CodePosition::Program;
        for (index, item) in items.iter().enumerate() {
            let (at, place) = (at.index(index), code);
            code = code.after(item);
            if !is_template(item) {
                continue;
            }
            let (message, help) = match place {
                CodePosition::Program => (
                    "the program's name is never a template",
                    "keep the command in `vars`, and write `{from: vars.NAME}`",
                ),
                CodePosition::Script => {
                    ("a script is never a template", "pass the value in `env`, or as an argument after the script")
                }
                _ => {
                    let origin = self.template(item, &at).trust.origin;
                    let is_setting = item.split("{{").next().is_some_and(|fixed| fixed.contains('='));
                    if !matches!(place, CodePosition::Launched | CodePosition::Interpreted(_))
                        || origin == Origin::Configuration
                        || is_setting
                    {
                        continue;
                    }
                    (
                        "this would choose the program to run",
                        "write the program or script out, and pass the value after it",
                    )
                }
            };
            self.at_value(&at, Problem::error(Code::UnsafeCommand, message).help(help));
        }
    }

    /// Refuses a value that is to become a command, unless only the pipeline's authors can have written it.
    fn trusted(&mut self, value: &Type, at: &KeyPath) {
        let from = match value.trust.origin {
            Origin::Configuration => return self.findings.problems.extend(value.trust.flaw.as_deref().cloned()),
            Origin::Plan => "an input or a ticket",
            Origin::Run => "what a step gave",
        };
        let help = "keep commands in `vars` or a configuration file under `data`; other values may choose one, as in `vars.commands[inputs.name]`";
        self.at_value(
            at,
            Problem::error(Code::UnsafeCommand, format!("this command could come from {from}")).help(help),
        );
    }

    /// The `regenerate` of the map at `at`.
    pub(super) fn regenerate(&mut self, rules: &Setting<Vec<Regenerate>>, at: &KeyPath) {
        let gives = self.setting(at, "regenerate", rules, Want::List);
        let at = at.key("regenerate");
        self.trusted(&gives, &at);
        for (index, rule) in super::fixed(rules).into_iter().flatten().enumerate() {
            self.command(&rule.run, &at.index(index).key("run"));
            if let Some(glob) = rule.paths.patterns().iter().position(|glob| is_template(glob)) {
                let problem = Problem::error(Code::NeverRendered, "these globs are not templates");
                self.at_value(
                    &at.index(index).key("paths").index(glob),
                    problem.help("make all of `regenerate` one template"),
                );
            }
        }
    }
}

/// What the next item of an argv list is to the programs before it.
#[derive(Clone, Copy)]
enum CodePosition {
    /// The first item.
    Program,
    /// A launcher's option, or the program that it starts.
    Launched,
    /// An interpreter's option or script file. These are its options that take a script.
    Interpreted(&'static str),
    Script,
    /// An argument of some other program.
    Argument,
    /// What follows an argument that names a shell, as in `docker exec web sh`.
    AfterShell,
    /// An argument of a script.
    Data,
}

impl CodePosition {
    fn after(self, word: &str) -> Self {
        let interpreter = || INTERPRETERS.iter().find(|(names, _)| among(names, word)).map(|(_, options)| *options);
        let is_option = word.starts_with(['-', '+']) || ["pipefail", "errexit", "nounset"].contains(&word);
        match self {
            Self::Interpreted(options) if is_option => {
                let letters = word.strip_prefix('-').filter(|letters| letters.chars().all(|c| c.is_ascii_alphabetic()));
                let takes_script =
                    options.split(' ').any(|option| option == word || letters.is_some_and(|all| all.contains(option)));
                if takes_script { Self::Script } else { self }
            }
            Self::Script if is_option => self,
            Self::Interpreted(_) | Self::Script | Self::Data => Self::Data,
            Self::AfterShell if is_option => Self::Interpreted("c").after(word),
            Self::Argument | Self::AfterShell if among(SHELLS, word) => Self::AfterShell,
            Self::Argument | Self::AfterShell => Self::Argument,
            _ if among(SHELLS, word) => Self::Interpreted("c"),
            _ if among(LAUNCHERS, word) => Self::Launched,
            Self::Launched if is_option || word.contains('=') || word.starts_with(|c: char| c.is_ascii_digit()) => self,
            _ => interpreter().map_or(Self::Argument, Self::Interpreted),
        }
    }
}
