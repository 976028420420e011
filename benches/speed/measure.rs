//! Timing whole processes, and printing a ratio beside its target.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::{Ran, Sandbox};

/// The binary of this build, or another one to compare it with.
pub fn binary() -> PathBuf {
    std::env::var_os("RUNNER_BENCH_BINARY")
        .map_or_else(|| assert_cmd::cargo::cargo_bin!("runner").to_owned(), PathBuf::from)
}

pub fn sandbox() -> Sandbox {
    let project = Sandbox::new();
    ["make", "time"].into_iter().for_each(|tool| project.link(tool));
    project
}

pub fn runner(project: &Sandbox, arguments: &str) -> Command {
    let mut command = project.command(binary());
    command.args(arguments.split(' '));
    command
}

pub fn tool(project: &Sandbox, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = project.command(project.bin.join(words.next().unwrap()));
    command.args(words);
    command
}

/// The seconds that a command takes, which must end with `code`. Its progress goes to a file, as it does overnight.
pub fn seconds(mut command: Command, code: i32) -> (f64, Ran) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let began = Instant::now();
    let output = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).output().unwrap();
    let took = began.elapsed().as_secs_f64();
    (took, Ran { stderr: fs::read_to_string(log.path()).unwrap(), ..output.into() }.exits(code))
}

/// The seconds and the peak MiB of `runner`. The peak is that of its largest process, so at least its own.
pub fn seconds_and_memory(project: &Sandbox, arguments: &str, code: i32) -> (f64, f64, Ran) {
    let (mut command, peak) = (tool(project, "time --quiet --format=%M --output"), project.out.join("peak"));
    command.arg(&peak).arg(binary()).args(arguments.split(' '));
    let (took, ran) = seconds(command, code);
    (took, fs::read_to_string(peak).unwrap().trim().parse::<f64>().unwrap() / 1024.0, ran)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The medians of two measurements that take turns.
pub fn interleaved(runs: usize, mut ours: impl FnMut() -> f64, mut theirs: impl FnMut() -> f64) -> (f64, f64) {
    let (ours, theirs) = (0..runs).map(|_| (ours(), theirs())).unzip();
    (median(ours), median(theirs))
}

pub fn show(work: &str, value: f64, is_met: bool, target: &str, figures: &str) {
    println!("{work:<58} {value:>6.2}  {:<6} {target:<14} {figures}", if is_met { "met" } else { "MISSED" });
}

/// Shows how many times `theirs` we take, which should be at most `most`.
pub fn show_ratio(work: &str, (ours, theirs): (f64, f64), most: f64) {
    let figures = format!("{:.1} ms against {:.1} ms", ours * 1000.0, theirs * 1000.0);
    show(work, ours / theirs, ours / theirs <= most, &format!("at most {most}"), &figures);
}

/// How many steps of the JSON with this id passed.
pub fn passed(ran: &Ran, id: impl Fn(&str) -> bool) -> usize {
    ran.json()["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["status"] == "ok" && id(step["id"].as_str().unwrap()))
        .count()
}
