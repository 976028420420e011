//! Line coverage from an LCOV report, a Cobertura report or Go's coverage profile.
//!
//! A report can name a line several times, such as under each test. Each line counts once, as covered if any of them ran
//! it. A file is known by its whole path, since packages share short names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::junit::{Node, attribute, walk};
use crate::job::Coverage;

/// For each source file, whether each of its lines ran.
pub type Lines = HashMap<PathBuf, HashMap<u64, bool>>;

/// Adds the lines of a report that lies in `folder`. Its names count from the nearest folder that has such a file. A
/// file that is not found is known by its name alone.
pub fn add(lines: &mut Lines, report: &str, folder: &Path, exists: &dyn Fn(&Path) -> bool) -> Result<(), String> {
    let locate = |name: &Path| {
        folder.ancestors().map(|top| top.join(name)).find(|path| exists(path)).unwrap_or_else(|| name.to_owned())
    };
    if report.trim_start().starts_with('<') {
        cobertura(lines, report, &locate, exists)
    } else if report.starts_with("mode: ") {
        go_profile(lines, report)
    } else {
        lcov(lines, report, &locate)
    }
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

fn lcov(lines: &mut Lines, report: &str, locate: &dyn Fn(&Path) -> PathBuf) -> Result<(), String> {
    let (mut file, mut any) = (None, false);
    for (index, line) in report.lines().map(str::trim).enumerate() {
        if let Some(name) = line.strip_prefix("SF:") {
            (file, any) = (Some(lines.entry(locate(Path::new(name.trim_start_matches("./")))).or_default()), true);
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

/// After the first, each line is a block of statements: `FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS HITS`.
fn go_profile(lines: &mut Lines, report: &str) -> Result<(), String> {
    let blocks = report.lines().enumerate().filter(|(_, line)| !line.trim().is_empty() && !line.starts_with("mode: "));
    let mut any = false;
    for (index, line) in blocks {
        let block = super::pattern!(r"^(.+):(\d{1,6})\.\d+,(\d{1,6})\.\d+ \d+ (\d+)\s*$").captures(line);
        let (_, [file, first, last, hits]) = block.ok_or_else(|| format!("line {} is no block", index + 1))?.extract();
        let file = lines.entry(file.into()).or_default();
        for number in first.parse().unwrap_or(1)..=last.parse::<u64>().unwrap_or(0) {
            *file.entry(number).or_default() |= hits != "0";
        }
        any = true;
    }
    if any { Ok(()) } else { Err("it lists no statements".to_owned()) }
}

fn cobertura(
    lines: &mut Lines,
    report: &str,
    locate: &dyn Fn(&Path) -> PathBuf,
    exists: &dyn Fn(&Path) -> bool,
) -> Result<(), String> {
    let (mut file, mut whole, mut in_method) = (PathBuf::new(), true, false);
    let (mut sources, mut text, mut seen) = (Vec::<PathBuf>::new(), String::new(), HashMap::<_, usize>::new());
    let root = walk(report, |node| match node {
        Node::Start("source", _) => text.clear(),
        Node::Text(more) => text.push_str(more),
        Node::End("source") => sources.push(text.trim().into()),
        Node::Start("class", element) => {
            let name = attribute(element, "filename").unwrap_or_default();
            file = if let [] | [_] = sources[..] {
                locate(&sources.iter().collect::<PathBuf>().join(name))
            } else {
                // A class does not say which source it is from. One that comes again is from the next that has it.
                let class = (attribute(element, "name"), name.clone());
                let nth = *seen.entry(class).and_modify(|nth| *nth += 1).or_default();
                let found = sources.iter().map(|source| locate(&source.join(&name))).filter(|it| exists(it)).nth(nth);
                found.unwrap_or_else(|| format!("{sources:?} {nth} {name}").into())
            };
        }
        // A class lists all its lines itself. Under a method, Istanbul gives the declaration, which its totals leave out.
        Node::Start("method", _) => in_method = true,
        Node::End("method") => in_method = false,
        Node::Start("line", element) if !in_method => {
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
        add(&mut lines, report, Path::new(""), &|_| false)
            .map(|()| total(&lines))
            .map(|total| (total.lines, total.covered, total.percent))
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
    fn istanbul_counts_as_its_header_does() {
        let report = r#"<coverage lines-valid="2" lines-covered="1"><class filename="a.js">
            <methods><method name="f" hits="3"><lines><line number="1" hits="3"/></lines></method>
            <method name="g" hits="1"><lines><line number="3" hits="1"/></lines></method></methods>
            <lines><line number="2" hits="3"/><line number="3" hits="0"/></lines></class></coverage>"#;
        assert_eq!(read(report), Ok((2, 1, 50.0)));
    }

    #[test]
    fn the_blocks_of_a_go_profile_cover_their_lines() {
        assert_eq!(read("mode: set\nm/a.go:3.20,4.11 1 1\nm/a.go:4.11,6.3 1 0\n"), Ok((4, 2, 50.0)));
    }

    #[test]
    fn other_formats_and_cut_reports_are_refused() {
        for report in
            ["", "mode: set", "SF:a\nDA:1,1", "SF:a\nDA:x\n", "<coverage><line num='1' count='1'/></coverage>"]
        {
            assert!(read(report).is_err(), "{report}");
        }
    }

    #[test]
    fn files_that_share_a_name_stay_apart_and_suites_over_one_file_unite() {
        let lcov = |name: &str, hits: u8| format!("SF:{name}\nDA:1,{hits}\nend_of_record\n");
        let xml = |sources: &[&str], classes: &[(&str, u8)]| {
            let sources: String = sources.iter().map(|source| format!("<source>{source}</source>")).collect();
            let class = |(name, hits): &(&str, u8)| {
                format!("<class name='{name}' filename='u.py'><line number='1' hits='{hits}'/></class>")
            };
            format!(
                "<coverage><sources>{sources}</sources>{}</coverage>",
                classes.iter().map(class).collect::<String>()
            )
        };
        let both = |first, second| xml(&["/p/a", "/p/b"], &[("u", first), ("u", second)]);
        let exists = |path: &Path| ["/p/a/u.py", "/p/b/u.py"].iter().any(|file| path == Path::new(file));
        for (reports, expected) in [
            (vec![("/p", both(1, 0))], (2, 1)),
            (vec![("/p", both(1, 0)), ("/p/e2e", both(0, 1))], (2, 2)),
            (vec![("/p", both(1, 0)), ("/p", xml(&["/p/b"], &[("u", 1)]))], (2, 2)),
            (vec![("/p", xml(&["/q/a", "/q/b"], &[("u", 1), ("u", 0)]))], (2, 1)),
            (vec![("/p", xml(&["/p/a", "/p/b"], &[("Outer", 1), ("Outer$Inner", 0)]))], (1, 1)),
            (vec![("/p", xml(&["/p/a"], &[("u", 1)])), ("/p", xml(&["/p/b"], &[("u", 0)]))], (2, 1)),
            (vec![("/p/a/coverage", lcov("u.py", 1)), ("/p/b/coverage", lcov("u.py", 0))], (2, 1)),
            (vec![("/p/a/unit", lcov("u.py", 1)), ("/p/a/e2e", lcov("./u.py", 0))], (1, 1)),
            (vec![("/p/unit", lcov("a/u.py", 1)), ("/p/e2e", lcov("/p/a/u.py", 0))], (1, 1)),
            (vec![("/p/unit", lcov("lost.py", 1)), ("/p/e2e", lcov("lost.py", 0))], (1, 1)),
        ] {
            let mut lines = Lines::new();
            for (folder, report) in &reports {
                add(&mut lines, report, Path::new(folder), &exists).unwrap();
            }
            assert_eq!((total(&lines).lines, total(&lines).covered), expected, "{reports:?}");
        }
    }
}
