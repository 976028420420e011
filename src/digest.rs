//! SHA-256 in hex: the one hash behind fingerprints, step keys and evidence.

use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// The hash of some bytes.
pub fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The hash of a value's JSON with its keys sorted, so that key order does not count.
pub fn of_value(value: &impl Serialize) -> String {
    let mut json = serde_json::to_value(value).expect("our types have text keys");
    json.sort_all_objects();
    of_bytes(json.to_string())
}
