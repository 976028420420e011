//! The steps that hold no others, workers aside: commands, assertions, gates, and reads and writes.

use super::{Cursor, Tally, Walker, shown};
use crate::job::Program;
use crate::pipeline::compiled::{Assert, Awaited, Check, Gate, Process, Run, Wait};
use crate::pipeline::{Command, Expect, GateKind, Publish, Read, Side, Template, Workspace, Write};
use crate::plan::{Case, normalised, within_project};
use crate::problem::{Code, Problem};

/// Words that a shell understands without a program.
const BUILT_INS: &str = ". : [ alias break case cd command continue echo eval exec exit export false for getopts hash \
                         if kill printf pwd read readonly return set shift test trap true type ulimit umask unset \
                         until wait while";
/// The folders into which package managers install programs.
const INSTALLED_INTO: [&str; 5] = [".venv", "venv", "env", "node_modules", "vendor"];

impl Walker<'_> {
    pub(super) fn run(&mut self, run: &Run, cursor: &Cursor, case: &mut Case) -> Tally {
        let Run { process, service } = run;
        self.process(process, "run", cursor, case);
        case.details.extend(service.then(|| "what it starts stays running".to_owned()));
        self.found.commits = true;
        Tally { exclusive: self.plan.workspace == Workspace::Worktree, ..Tally::default() }
    }

    pub(super) fn check(&mut self, check: &Check, cursor: &Cursor, case: &mut Case) -> Tally {
        let Check {
            process,
            junit,
            coverage,
            min_tests,
            expect,
            at,
            fresh,
            reruns,
            proof,
            test_paths,
            criteria,
            compare_with,
            covers,
            expires,
        } = check;
        self.process(process, "check", cursor, case);
        self.evaluate_templates(cursor, [("junit", junit.as_ref()), ("coverage", coverage.as_ref())]);
        self.evaluate_templates(cursor, [("compare_with", compare_with.as_ref())]);
        self.optional(cursor, "min_tests", min_tests);
        self.optional(cursor, "reruns", reruns);
        self.optional(cursor, "proof", proof);
        self.optional(cursor, "test_paths", test_paths);
        self.optional(cursor, "criteria", criteria);
        self.optional(cursor, "covers", covers);
        self.optional(cursor, "expires", expires);
        if self.optional(cursor, "expect", expect) == Some(Expect::Fail) {
            case.details.push("must fail".to_owned());
        }
        if *fresh {
            self.refuse_here(cursor, "fresh", "makes a worktree");
            case.details.push("in a fresh worktree".to_owned());
        }
        if proof.is_some() {
            self.refuse_here(cursor, "proof", "checks another commit out");
            case.details.push("and again on the old source, where its tests should fail".to_owned());
        }
        if let Some(at) = at {
            self.refuse_here(cursor, "at", "checks another commit out");
            let keep = self.setting(cursor, "at", &at.keep).map(|globs| globs.patterns().join(", "));
            let keep = Some(shown(keep, &at.keep)).filter(|keep| !keep.is_empty());
            let keep = keep.map(|keep| format!(", with the current {keep}")).unwrap_or_default();
            case.details.push(format!("on the commit {}{keep}", self.text(cursor, "at", &at.commit)));
        }
        Tally::default()
    }

    /// Describes the command under `key`, which is `run` or `check`.
    fn process(&mut self, process: &Process, key: &str, cursor: &Cursor, case: &mut Case) {
        let Process { command, env, stdin, dir, contained, outputs: _ } = process;
        if dir.is_some() || env.contains_key("PATH") {
            // With a folder or a PATH of its own, nothing can be said about its program.
            self.reported.insert((cursor.path.definition().indexed("warning"), cursor.at.key(key)));
        }
        case.headline = self.program(command, cursor, key);
        case.script = cursor.loaded.script_files.get(&cursor.relative).cloned();
        for (name, value) in env {
            case.details.push(format!("{name}={}", self.text(cursor, "env", value)));
        }
        for (key, label, value) in [("dir", "in", dir), ("stdin", "reads", stdin)] {
            let value = value.as_ref().map(|value| self.text(cursor, key, value)).filter(|value| !value.is_empty());
            case.details.extend(value.map(|value| format!("{label} {value}")));
        }
        case.details.extend((*contained == Some(false)).then(|| "not contained: it has all your rights".to_owned()));
    }

    /// A command as shell text, with what is decided at run time left as written.
    pub(super) fn program(&mut self, command: &Command, cursor: &Cursor, key: &str) -> String {
        let resolved = match command {
            Command::Shell(text) => Some(Program::Shell(text.0.clone())),
            _ => self.known(cursor, key, |context| command.resolve(context)),
        };
        if let Some(program) = resolved {
            self.look_for(&program, cursor, key);
            return program.to_string();
        }
        let words = |items: &[Template]| items.iter().map(|item| cursor.partial_context.show(item)).collect::<Vec<_>>();
        match command {
            Command::From { from, args } => {
                let bare = Command::From { from: from.clone(), args: Vec::new() };
                let held = cursor.partial_context.known(|context| bare.resolve(context)).ok().flatten();
                let held = held.map_or_else(|| format!("the command in {}", from.trim()), |held| held.to_string());
                format!("{held} {}", Program::Argv(words(args))).trim_end().to_owned()
            }
            Command::Argv(items) => Program::Argv(words(items)).to_string(),
            Command::Shell(text) => text.0.clone(),
        }
    }

    /// Warns of a program that is not there. Of shell text, only the `&&` chain on its first line is sure to run.
    pub(super) fn look_for(&mut self, program: &Program, cursor: &Cursor, key: &str) {
        let commands: Vec<Vec<String>> = match program {
            Program::Argv(argv) => vec![argv.iter().take(1).cloned().collect()],
            Program::Shell(text) => {
                let mut lines = text.lines().map(str::trim);
                let line = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
                let words =
                    shlex::split(line).unwrap_or_else(|| line.split_whitespace().take(2).map(Into::into).collect());
                let is_setting = |word: &&String| word.contains('=') && !word.contains(['(', '`']);
                let command = |words: &[String]| words.iter().skip_while(is_setting).take(2).cloned().collect();
                words.split(|word| word == "&&").map(command).collect()
            }
        };
        let is_plain =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.+/".contains(c));
        let at = cursor.at.key(key);
        if self.reported.contains(&(cursor.path.definition().indexed("warning"), at.clone())) {
            return;
        }
        // The items of one step may each need another program, and each program is named once.
        let mut folder = self.plan.project.join(self.plan.dir.as_deref().unwrap_or_default());
        let setup = self.plan.setup.run.as_ref().map(ToString::to_string);
        let is_made_by_setup = |name: &str| {
            let mut folders = name
                .rsplit_once('/')
                .map_or("", |(folder, _)| folder)
                .split('/')
                .filter(|folder| !matches!(*folder, "" | "." | ".."));
            setup.as_ref().is_some_and(|setup| {
                let is_filled =
                    |folder: &str| INSTALLED_INTO.contains(&folder) || key != "setup" && setup.contains(folder);
                folders.next().is_some_and(is_filled)
            })
        };
        for command in &commands {
            let missing = match &command[..] {
                [cd, to] if cd == "cd" && is_plain(to) => {
                    folder.push(to);
                    continue;
                }
                [cd, ..] if cd == "cd" => return,
                [_, brackets] if brackets.starts_with('(') => continue,
                [name, ..] if !is_plain(name) || BUILT_INS.split(' ').any(|built_in| built_in == name) => continue,
                [name, ..] if is_made_by_setup(name) => continue,
                [name, ..] if name.contains('/') => {
                    let path = normalised(&folder.join(name));
                    let is_missing = self.programs.insert(path.display().to_string()) && !path.exists();
                    is_missing.then(|| format!("there is no program `{name}`"))
                }
                [name, ..] => (self.programs.insert(name.clone()) && which::which(name).is_err())
                    .then(|| format!("`{name}` is not on the PATH")),
                [] => continue,
            };
            let warning = |message| {
                Problem::warning(Code::NoProgram, message)
                    .help("install it before you launch, unless an earlier step does")
            };
            self.found.warnings.extend(missing.map(|message| cursor.loaded.locate(warning(message), &at)));
        }
    }

    pub(super) fn assert(&mut self, assert: &Assert, cursor: &Cursor, case: &mut Case) -> Tally {
        let Assert { condition, message } = assert;
        case.headline = condition.trim().to_owned();
        let fails = self.known(cursor, "assert", |context| condition.holds(context)) == Some(false);
        if fails {
            let message = message.as_ref().map(|message| format!(": {}", cursor.partial_context.show(message).trim()));
            case.details.push(format!("is false{}", message.clone().unwrap_or_default()));
            if cursor.certain {
                let message = format!("`{}` will fail{}", cursor.path, message.unwrap_or_default());
                self.report(cursor, "assert", Problem::warning(Code::WillFail, message));
            }
        }
        Tally { fails, ..Tally::default() }
    }

    pub(super) fn gate(&mut self, gate: &Gate, cursor: &Cursor, case: &mut Case) -> Tally {
        let Gate { kind, reason, who, options, needs_note: _, covers, expires } = gate;
        self.optional(cursor, "covers", covers);
        self.optional(cursor, "expires", expires);
        let known = self.setting(cursor, "gate", kind);
        let who = who.as_ref().map_or("a person".to_owned(), |who| self.text(cursor, "who", who));
        case.parks = known != Some(GateKind::Soft);
        case.headline = match known {
            Some(GateKind::Hard) => format!("hard: waits for {who}"),
            Some(GateKind::Soft) => format!("soft: {who} signs off later"),
            None => format!("{}: {who} decides", shown(None::<&str>, kind)),
        };
        case.details.extend(reason.as_ref().map(|reason| self.text(cursor, "reason", reason)));
        let options = self.optional(cursor, "options", options).filter(|options| !options.is_empty());
        case.details.extend(options.map(|options| format!("options: {}", options.join(", "))));
        Tally::default()
    }

    pub(super) fn wait(&mut self, wait: &Wait, cursor: &Cursor, case: &mut Case) -> Tally {
        match &wait.awaited {
            Awaited::Time(time) => case.headline = format!("for {}", shown(self.setting(cursor, "for", time), time)),
            Awaited::Command(process) => {
                self.process(process, "until", cursor, case);
                case.headline.insert_str(0, "until ");
            }
            Awaited::PullRequest { source, ci_within, reviews_within } => {
                case.headline = format!("for the pull request {}", self.text(cursor, "pull_request", source));
                self.optional(cursor, "ci_within", ci_within);
                let reviews = self.optional(cursor, "reviews_within", reviews_within).filter(|time| !time.0.is_zero());
                case.details.extend(reviews.map(|time| format!("waits {time} for a review")));
            }
        }
        case.details.extend(self.optional(cursor, "every", &wait.every).map(|time| format!("looks every {time}")));
        Tally::default()
    }

    pub(super) fn read(&mut self, read: &Read, cursor: &Cursor, case: &mut Case) -> Tally {
        case.headline = format!("{} as {}", self.text(cursor, "source", &read.source), read.format);
        Tally::default()
    }

    pub(super) fn write(&mut self, write: &Write, cursor: &Cursor, case: &mut Case) -> Tally {
        let to = self.setting(cursor, "to", &write.to);
        let in_checkout = to != Some(Side::Branch);
        let exclusive = to != Some(Side::Checkout) && self.plan.workspace == Workspace::Worktree;
        self.found.commits |= exclusive;
        match cursor
            .partial_context
            .render(&write.file)
            .map(|file| file.map(|file| within_project(&self.plan.project, &file)))
        {
            Ok(Some(Ok(file))) => {
                self.found.checkout_writes.extend(in_checkout.then(|| file.clone()));
                case.headline = file;
            }
            Ok(Some(Err(why))) => self.report(cursor, "file", Problem::error(Code::BadPath, why)),
            Ok(None) if in_checkout => {
                let unknown =
                    Problem::error(Code::BadPath, "a file of the checkout must be known at plan time to be written");
                self.report(
                    cursor,
                    "file",
                    unknown.help("name it from `inputs`, `vars` or `data`, or write to the branch"),
                );
            }
            Ok(None) => case.headline = cursor.partial_context.show(&write.file),
            Err(error) => self.would_fail(cursor, "file", &error),
        }
        if in_checkout {
            case.headline += ", in your checkout";
        }
        Tally { exclusive, ..Tally::default() }
    }

    pub(super) fn publish(&mut self, publish: &Publish, cursor: &Cursor, case: &mut Case) -> Tally {
        let mut text = |text: &Option<Template>, otherwise: &str| {
            text.as_ref().map_or(otherwise.to_owned(), |text| self.text(cursor, "publish", text))
        };
        case.headline = match publish {
            Publish::Push(push) if push.pr.is_some() => format!("push to the pull request {}", text(&push.pr, "")),
            Publish::Update(update) => format!("update the pull request {}", text(&Some(update.pr.clone()), "")),
            Publish::Reply(reply) => format!("reply in the pull request {}", text(&Some(reply.pr.clone()), "")),
            Publish::Push(push) if push.into.is_none() => format!("push {}", text(&push.branch, "the branch")),
            Publish::Push(push) => format!("merge {} into {}", text(&push.branch, "the branch"), text(&push.into, "")),
            Publish::Pr(pr) => format!("pull request: {}", text(&Some(pr.title.clone()), "")),
            Publish::Comment(remark) => format!("comment on {}", text(&remark.id, "the tickets' source")),
            Publish::Close(remark) => format!("close {}", text(&remark.id, "the tickets' source")),
        };
        let granted = publish.grants().iter().all(|grant| self.plan.request.grants.contains(*grant));
        if matches!(publish, Publish::Push(_) | Publish::Pr(_)) {
            self.refuse_here(cursor, "publish", "pushes a branch");
            if self.plan.remote.is_none() && !cursor.withheld && granted {
                let problem = Problem::error(Code::NoRemote, "the repository has no remote to push to");
                self.report(
                    cursor,
                    "publish",
                    problem.help("add one with `git remote add origin URL`, or leave out the grant"),
                );
            }
        }
        let publishes = &mut self.found.outline.needs.publishes;
        if granted && !cursor.withheld && !publishes.contains(publish) {
            publishes.push(publish.clone());
        }
        Tally::default()
    }
}
