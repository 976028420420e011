//! What `runner` knows about the ways in which build tools use the machine: their caches, their environments, and the
//! variables that change what they do.

pub mod caches;
pub mod python;
pub mod steering;
