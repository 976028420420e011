//! What agents are given and how they are talked to, with scripts in the place of the real programs.

mod acp;
mod setup;
mod trailers;
