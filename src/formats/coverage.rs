//! Line coverage from an LCOV or Cobertura report.
//!
//! A report can name a line several times: under each test, or under a class and again under its method. Each line
//! counts once, as covered if any of them ran it.

use std::collections::HashMap;

use super::junit::{Node, attribute, walk};
use crate::job::Coverage;

/// For each source file, whether each of its lines ran.
pub type Lines = HashMap<String, HashMap<u64, bool>>;

/// Adds the lines of one report.
pub fn add(lines: &mut Lines, report: &str) -> Result<(), String> {
    if report.trim_start().starts_with('<') { cobertura(lines, report) } else { lcov(lines, report) }
}

/// With no lines to cover the share is 0, so that a threshold is never met by measuring nothing.
pub fn total(lines: &Lines) -> Coverage {
    let all = || lines.values().flat_map(HashMap::values);
    let (lines, covered) = (all().count() as u64, all().filter(|ran| **ran).count() as u64);
    Coverage { lines, covered, percent: (covered * 10_000 / lines.max(1)) as f64 / 100.0 }
}

fn note(file: &mut HashMap<u64, bool>, number: &str, hits: &str) -> Option<()> {
    let ran = hits.trim().parse::<f64>().ok()? > 0.0;
    *file.entry(number.trim().parse().ok()?).or_default() |= ran;
    Some(())
}

fn lcov(lines: &mut Lines, report: &str) -> Result<(), String> {
    let (mut file, mut any) = (None, false);
    for (index, line) in report.lines().map(str::trim).enumerate() {
        if let Some(name) = line.strip_prefix("SF:") {
            (file, any) = (Some(lines.entry(name.to_owned()).or_default()), true);
        } else if let Some(data) = line.strip_prefix("DA:") {
            let mut fields = data.split(',');
            let noted = file.as_mut().and_then(|file| note(file, fields.next()?, fields.next()?));
            noted.ok_or_else(|| format!("line {} is not `DA:LINE,HITS` within a file's record", index + 1))?;
        } else if line == "end_of_record" {
            file = None;
        }
    }
    match file {
        Some(_) => Err("it is cut off".to_owned()),
        None if any => Ok(()),
        None => Err("it is neither LCOV nor Cobertura".to_owned()),
    }
}

fn cobertura(lines: &mut Lines, report: &str) -> Result<(), String> {
    let (mut file, mut whole) = (String::new(), true);
    let root = walk(report, |node| match node {
        Node::Start("class", element) => file = attribute(element, "filename").unwrap_or_default(),
        Node::Start("line", element) => {
            let line = attribute(element, "number").zip(attribute(element, "hits"));
            whole &= line.and_then(|(at, hits)| note(lines.entry(file.clone()).or_default(), &at, &hits)).is_some();
        }
        _ => {}
    })?;
    // Clover and JaCoCo reports have lines too, with other attributes.
    if root == "coverage" && whole { Ok(()) } else { Err("it is XML, but not Cobertura".to_owned()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(report: &str) -> Result<(u64, u64, f64), String> {
        let mut lines = Lines::new();
        add(&mut lines, report).map(|()| total(&lines)).map(|total| (total.lines, total.covered, total.percent))
    }

    #[test]
    fn lcov_records_of_one_file_are_joined() {
        let report =
            "TN:a\r\nSF:a.js\r\nDA:1,0\r\nDA:2,3,abc\r\nDA:3,0\r\nend_of_record\r\nSF:a.js\nDA:1,1\nend_of_record";
        assert_eq!(read(report), Ok((3, 2, 66.66)));
    }

    #[test]
    fn a_cobertura_line_under_its_method_and_its_class_counts_once() {
        let report = r#"<?xml version="1.0" ?><!DOCTYPE coverage SYSTEM "coverage-04.dtd"><coverage><classes>
            <class filename="a.py"><methods><method><lines><line number="1" hits="2"/></lines></method></methods>
            <lines><line number="1" hits="2"/><line number="2" hits="0"/></lines></class></classes></coverage>"#;
        assert_eq!(read(report), Ok((2, 1, 50.0)));
    }

    #[test]
    fn other_formats_and_cut_reports_are_refused() {
        for report in
            ["", "mode: set", "SF:a\nDA:1,1", "SF:a\nDA:x\n", "<coverage><line num='1' count='1'/></coverage>"]
        {
            assert!(read(report).is_err(), "{report}");
        }
    }
}
