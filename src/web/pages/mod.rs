//! One file for each page. Each gathers what its template in `../templates` shows.

pub mod launch;
mod parts;
pub mod review;
pub mod run;
pub mod runs;
pub mod step;
