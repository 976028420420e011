//! `clean`.

use clap::Args;

use super::exit::{Exit, Failure};
use super::{output, project};
use crate::app::{CleanItem, CleanReport, CleanRequest};
use crate::report::text;

#[derive(Debug, Args)]
pub struct CleanArgs {
    /// The runs to clean up after [default: all]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Only say what would be removed
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Also remove the named runs' unmerged branches, rescued and unsaved edits, journals and logs. This loses work
    #[arg(long, requires = "runs")]
    discard: bool,
}

pub fn clean(CleanArgs { runs, dry_run, discard }: CleanArgs, json: bool) -> Result<Exit, Failure> {
    let report = project::current()?.clean(&CleanRequest { runs, dry_run, discard })?;
    if json { output::json(&report) } else { output::text(&page(&report)) }?;
    Ok(Exit::Succeeded)
}

fn page(report: &CleanReport) -> String {
    let (removed, kept) = if report.dry_run { ("Would remove", "Would keep") } else { ("Removed", "Kept") };
    let mut page =
        if report.removed.is_empty() { "Nothing to remove.\n".to_owned() } else { section(removed, &report.removed) };
    if !report.kept.is_empty() {
        page += &section(kept, &report.kept);
        page += "`runner clean --discard RUN` also removes a run's unmerged and unsaved work.\n";
    }
    page
}

fn section(title: &str, items: &[CleanItem]) -> String {
    let row =
        |item: &CleanItem| [format!("  {}", item.kind), text::printable(&item.name), text::printable(&item.reason)];
    format!("{title}:\n{}", text::columns(&items.iter().map(row).collect::<Vec<_>>()))
}
