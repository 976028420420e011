//! Rebuilds the binary when a file that it carries is added or removed.

fn main() {
    println!("cargo::rerun-if-changed=pipelines");
    println!("cargo::rerun-if-changed=examples");
}
