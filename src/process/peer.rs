//! Tells whether the other end of a local TCP connection is a process that a step started.

use std::fs;
use std::path::PathBuf;

use super::supervisor;

/// Whether a process below a step's supervisor has connected from `client_port` to `server_port`. The answer comes from
/// `/proc`, so it is always no on a system without that.
pub fn is_connection_of_step(client_port: u16, server_port: u16) -> bool {
    let supervisors = processes().filter(|process| name_of(process).as_bytes() == supervisor::NAME.to_bytes());
    let supervisors: Vec<_> = supervisors.collect();
    if supervisors.is_empty() {
        return false;
    }
    let Some(inode) = socket_inode(client_port, server_port) else { return false };
    let socket = PathBuf::from(format!("socket:[{inode}]"));
    let is_below_supervisor = |process: &String| {
        std::iter::successors(Some(process.clone()), |process| parent_of(process)).any(|it| supervisors.contains(&it))
    };
    processes().filter(is_below_supervisor).any(|process| {
        let mut files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target == socket))
    })
}

/// The id of every process.
fn processes() -> impl Iterator<Item = String> {
    let names =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
    names.filter(|name| name.bytes().all(|byte| byte.is_ascii_digit()))
}

fn name_of(process: &str) -> String {
    fs::read_to_string(format!("/proc/{process}/comm")).unwrap_or_default().trim_end().to_owned()
}

fn parent_of(process: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| Some(line.strip_prefix("PPid:")?.trim().to_owned()))
}

/// In these tables, a row's second and third fields are its two addresses and the tenth is its inode.
fn socket_inode(local_port: u16, remote_port: u16) -> Option<String> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| fs::read_to_string(table).unwrap_or_default());
    let (local, remote) = (format!(":{local_port:04X}"), format!(":{remote_port:04X}"));
    tables.iter().flat_map(|table| table.lines()).find_map(|row| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let inode = *fields.get(9)?;
        (fields[1].ends_with(&local) && fields[2].ends_with(&remote) && inode != "0").then(|| inode.to_owned())
    })
}
