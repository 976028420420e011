//! Makes one attempt at a job on this machine, from checkout to outcome.
