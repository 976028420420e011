use super::*;

#[test]
fn a_repeated_number_runs_under_its_file_and_cannot_be_named_by_number() {
    let disk = Disk::default().ticket("07-a.md", READY).ticket("07-b.md", READY).ticket("07a-c.md", READY);
    let disk = disk.ticket("08-d.md", format!("Blocked by: 07\n{READY}"));
    let tickets = disk.ticket("09-e.md", format!("Blocked by: 07-b.md, 07a\n{READY}")).backlog().tickets;
    assert!(tickets[3].held.is_some());
    assert_eq!(tickets[4].needs, ["07-b.md", "07a"]);
}

#[test]
fn the_source_has_one_id_and_a_report_is_neither_ticket_nor_spec() {
    let report = "# Report\nStatus: ready\n- [ ] Decide\n";
    let disk = Disk::default().ticket("01-a.md", READY).ticket("flock-report.md", report).ticket("README.md", report);
    let disk = disk.with(&format!("{FEATURE}/flock-report.md"), report).with(&format!("{FEATURE}/prd_v3.md"), "# Shop");
    let backlog = disk.backlog();
    assert_eq!((backlog.tickets.len(), &*backlog.title, &*backlog.id), (1, "Shop", FEATURE));
    for source in ["./.scratch//garden-shop/", ".scratch/garden-shop/issues/", ".scratch/garden-shop/prd_v3.md"] {
        assert_eq!(read(source, &disk).unwrap().value, json!(backlog), "{source}");
    }
    let flat = Disk::default().with("todo/01-a.md", READY).with("todo/flock-report.md", report);
    assert_eq!(read("todo", &flat).unwrap().value["tickets"].as_array().unwrap().len(), 1);
    assert!(read(".scratch", &disk).unwrap_err()[0].help.as_ref().unwrap().contains(FEATURE));
}

#[test]
fn a_file_is_read_or_warned_of() {
    for (file, is_read, warning) in [
        ("T6-write-openapi-spec.md", true, ""),
        ("issue-7-update-prd.md", true, ""),
        ("08-sales-report.md", true, ""),
        ("weekly-sales-report.md", false, "weekly-sales-report.md` is not read"),
        ("backend/04-api.md", false, "backend` is not read"),
        ("05-export/issue.md", false, "05-export` is not read"),
        ("later/web/06-cart.md", false, "later` is not read"),
        ("images/plan.png", false, ""),
        ("flock-report.md", false, ""),
    ] {
        for folder in ["todo", "todo/issues"] {
            let disk =
                Disk::default().with(&format!("{folder}/01-a.md"), READY).with(&format!("{folder}/{file}"), READY);
            let Reading { value, warnings, .. } = read("todo", &disk).unwrap();
            assert_eq!(value["tickets"].as_array().unwrap().len(), 1 + usize::from(is_read), "{folder}/{file}");
            assert!(value["spec_file"].is_null(), "{folder}/{file}");
            let said: String = warnings.into_iter().map(|warning| warning.message).collect();
            assert!(said.contains(warning) && said.is_empty() == warning.is_empty(), "{folder}/{file}: {said}");
        }
    }
    let problems = read(FEATURE, &Disk::default().ticket("backend/01-a.md", READY)).unwrap_err();
    assert!(problems[1].message.contains("backend` is not read"));
}
