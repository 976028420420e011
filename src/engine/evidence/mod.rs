//! What stands between an agent's word and "verified". `docs/verified.md` says the same for users.

pub mod unfit_files;
